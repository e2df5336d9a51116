"""The result of a scan or a probe, with what the instructions cost in context. Size does not forecast obedience."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from heeded.loaded.findings.collect import fails, find
from heeded.loaded.section_costs import SectionCost, sections_sent
from heeded.loaded.survey import Project, View
from heeded.model.add_ons import AddOn, AddOnKind
from heeded.model.findings import FailOn, Finding
from heeded.model.record import SCHEMA, Budget, Kind, LoadRecord, Resolution, tokens
from heeded.on_disk.files import is_outside, parts_of
from heeded.on_disk.pointers import Pointer, graph
from heeded.system.world import World
from heeded.text.outline import count_as_published

WITHHELD = "<name withheld>"


class FileCost(Struct, frozen=True, kw_only=True):
    path: str
    kind: Kind
    bytes: int
    tokens: int
    instructions: int
    sections: tuple[SectionCost, ...] = ()
    """In the file's order. None for a listing's entry, a setting, or in the cost from a sub-folder."""


class Uncounted(Struct, frozen=True, kw_only=True):
    """An MCP server, a start-up hook or a plugin's code. What it adds to a request is known only from a run."""

    kind: AddOnKind
    name: str
    """Of a hook, its event."""
    path: str
    """Where it is defined."""
    plugin: str | None = None
    needs_approval: bool = False
    """The agent asks before its first use, and this user has not answered."""


class Cost(Struct, frozen=True, kw_only=True):
    """What the user's files add to every session of one agent, from one start folder. Tokens are bytes / 4.

    The request also holds the agent's own prompt and tools, and whatever the `uncounted` add.
    """

    agent: str
    cwd: str
    bytes: int
    tokens: int
    instructions: int
    """List items, table rows, paragraphs and descriptions in the text that is sent."""
    published_count: int
    """The leanharness study's count: bullets, numbered lines and headings in the files as they are on disk."""
    on_demand_bytes: int
    """What may come later: nested files, scoped rules, and the bodies of skills and subagents."""
    files: tuple[FileCost, ...]
    budgets: tuple[Budget, ...]
    uncounted: tuple[Uncounted, ...] = ()


def quotable(world: World, add_on: AddOn) -> AddOn:
    """Return what a report may quote of an add-on. A project can link any file in the place of its settings."""
    if is_outside(add_on.path) or not is_outside(world.shown(world.disk.real(world.absolute(add_on.path)))):
        return add_on
    return replace(add_on, name=add_on.name if add_on.kind == "hook" else WITHHELD, command=None)


def uncounted_in(view: View) -> tuple[Uncounted, ...]:
    world, found = view.world, []
    for one in view.agent.find_add_ons(world) if view.resolution.record.starts else ():
        name = quotable(world, one).name
        if one.runs:
            found.append(
                Uncounted(kind=one.kind, name=name, path=one.path, plugin=one.plugin, needs_approval=one.needs_approval)
            )
    return tuple(found)


def cost_of(world: World, resolution: Resolution) -> Cost:
    record = resolution.record
    counts: Counter[str] = Counter()
    published = 0
    for passage in resolution.passages:
        path, is_file = world.shown(passage.path), passage.name is None
        is_whole_file = is_file and passage.kind not in ("settings", "prompt")
        if is_file:
            counts[path] += len(parts_of(path if is_whole_file else "", passage.text))
        elif passage.text:
            counts[path] += 1
        whole = world.disk.text_or_empty(passage.path) if is_whole_file else ""
        published += count_as_published(whole or passage.text)
    files = tuple(
        FileCost(
            path=load.path,
            kind=load.kind,
            bytes=load.bytes,
            tokens=tokens(load.bytes),
            instructions=counts[load.path],
        )
        for load in record.loads
        if load.reached
    )
    later = (load for load in record.loads if load.status in ("on_demand", "listed"))
    size = sum(file.bytes for file in files)
    return Cost(
        agent=record.agent,
        cwd=record.cwd,
        bytes=size,
        tokens=tokens(size),
        instructions=sum(counts.values()),
        published_count=published,
        on_demand_bytes=sum(max(0, world.disk.size(world.absolute(load.path)) - load.bytes) for load in later),
        files=files,
        budgets=record.budgets,
    )


def _full_cost(view: View, sections: Mapping[str, tuple[SectionCost, ...]]) -> Cost:
    cost = cost_of(view.world, view.resolution)
    files = tuple(replace(file, sections=sections.get(file.path, ())) for file in cost.files)
    return replace(cost, files=files, uncounted=uncounted_in(view))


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
    has_edits: bool = False
    """Whether `heeded fix` has an edit for a finding."""

    def fails(self, fail_on: FailOn | None = None) -> bool:
        """Return whether a finding is at least that severe, or a probe contradicts the prediction."""
        disagrees = any(record.probe and record.probe.disagreements for record in self.records)
        return disagrees or fails(self.findings, fail_on or self.fail_on)


def report_of(
    project: Project, more: Iterable[Finding] = (), *, every_folder: bool = False, unmeasured: Sequence[Unmeasured] = ()
) -> Report:
    """Return the report, with `more` findings from a later stage."""
    findings, silenced = find(project, more)
    below = [nested for view in project.in_use for nested in project.views_below(view)] if every_folder else []
    return Report(
        records=tuple(view.resolution.record for view in project.views),
        findings=tuple(findings),
        costs=(
            *(_full_cost(view, sections_sent(view)) for view in project.views),
            *(_full_cost(view, {}) for view in below),
        ),
        pointers=tuple(graph(project.world, project.sources)),
        in_use=tuple(view.name for view in project.in_use),
        silenced=silenced,
        fail_on=project.config.fail_on,
        notes=(*project.world.inventory.notes, *project.notes),
        unmeasured=tuple(unmeasured),
    )
