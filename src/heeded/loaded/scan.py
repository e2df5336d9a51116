"""The result of a scan or a probe."""

from collections.abc import Sequence

from msgspec import Struct

from heeded.loaded.cost import Cost, cost_of
from heeded.loaded.findings.collect import fails, find
from heeded.loaded.survey import Project, survey
from heeded.model.findings import FailOn, Finding
from heeded.model.record import SCHEMA, LoadRecord
from heeded.on_disk.pointers import Pointer, graph
from heeded.project.setup import DEFAULT, Setup
from heeded.system.paths import StrPath


class Unmeasured(Struct, frozen=True):
    agent: str
    cause: str


class Report(Struct, frozen=True, kw_only=True):
    """What each agent loads, what it loses, and what that costs."""

    schema: int = SCHEMA
    records: tuple[LoadRecord, ...]
    findings: tuple[Finding, ...]
    costs: tuple[Cost, ...] = ()
    pointers: tuple[Pointer, ...] = ()
    in_use: tuple[str, ...] = ()
    """The agents whose losses count."""
    silenced: int = 0
    fail_on: FailOn = "error"
    """From `heeded.toml`."""
    notes: tuple[str, ...] = ()
    unmeasured: tuple[Unmeasured, ...] = ()

    def fails(self, fail_on: FailOn | None = None) -> bool:
        """Return whether a finding is at least that severe, or a probe contradicts the prediction."""
        disagrees = any(record.probe and record.probe.disagreements for record in self.records)
        return disagrees or fails(self.findings, fail_on or self.fail_on)


def scan(folder: StrPath = ".", setup: Setup = DEFAULT, *, every_folder: bool = False) -> Report:
    """Predict each agent's loads. With `every_folder`, costs cover each sub-folder with instructions of its own."""
    agents = setup.chosen()
    # Importing the resolvers takes about as long as git does.
    world = setup.open(folder, while_waiting=lambda: [agent.loader() for agent in agents])
    return report_of(survey(world, setup), every_folder=every_folder)


def report_of(project: Project, *, every_folder: bool = False, unmeasured: Sequence[Unmeasured] = ()) -> Report:
    findings, silenced = find(project)
    views = list(project.views)
    if every_folder:
        views += [nested for view in project.in_use for nested in project.views_below(view)]
    return Report(
        records=tuple(view.resolution.record for view in project.views),
        findings=tuple(findings),
        costs=tuple(cost_of(view.world, view.resolution) for view in views),
        pointers=tuple(graph(project.world, project.sources)),
        in_use=tuple(view.name for view in project.in_use),
        silenced=silenced,
        fail_on=project.config.fail_on,
        notes=(*project.world.inventory.notes, *project.notes),
        unmeasured=tuple(unmeasured),
    )
