"""Finding the remedies that work, by trying them on a simulated disk.

Each trial is a whole scan, so the remedies of one check are tried together, and apart only if that fails.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from heeded.loaded.findings.collect import find
from heeded.loaded.findings.losses import near_copy
from heeded.loaded.findings.pointers import NOT_EXPANDED
from heeded.loaded.fix.objections import WritePolicy, losses, unwanted_arrivals
from heeded.loaded.fix.remedies import remedies
from heeded.loaded.survey import Project, survey
from heeded.model.findings import Edit, Finding, Remedy
from heeded.on_disk.files import home_folder
from heeded.project.setup import Setup, edited
from heeded.system.paths import in_work_tree
from heeded.system.world import World

_FINDINGS_ASKED = 50


class ChosenRemedy(Struct, eq=False):
    remedy: Remedy
    finding: Finding
    agent: str
    ends: list[Finding] = []


class RemedySearch:
    def __init__(self, project: Project, setup: Setup, checks: Sequence[str]) -> None:
        """Search for the errors and warnings of any check; or for all findings of `checks`, notes too."""
        self._checks = checks
        self._start, self._setup, self._policy = project.world, setup, WritePolicy(project.world)
        self.project, self.findings = project, to_end(project, checks)
        """As they are with all `steps` made."""
        self.steps: list[ChosenRemedy] = []
        self._failed: Counter[object] = Counter()
        """For each finding, how many of its remedies are ruled out."""
        self._held_back: defaultdict[object, list[str]] = defaultdict(list)

    @property
    def objections(self) -> tuple[str, ...]:
        """Return why edits for the findings that are left were held back."""
        return tuple(dict.fromkeys(each for one in self.findings for each in self._held_back[_key(one)]))

    def run(self) -> None:
        checks = self._checks
        tried: set[object] = set()
        while waiting := [
            one for one in self.findings if _key(one) not in tried and one.check in (checks or [one.check])
        ]:
            alike = [one for one in waiting if one.check == waiting[0].check]
            tried.update(map(_key, alike))
            self._end(alike)
        self._drop_needless()

    def _end(self, findings: list[Finding]) -> None:
        while batch := self._next_remedies(findings):
            after = self._surveyed(self.project.world, batch)
            left = to_end(after, self._checks)
            useless = _useless(batch, self.findings, left)
            faults = {} if useless else self._faults(batch, after, left)
            if not (useless or faults):
                self._accept(batch, after, left)
            elif blamed := dict.fromkeys(useless) or _blamed(batch, faults):
                for step, objection in blamed.items():
                    self._rule_out(step.finding, objection)
            else:
                for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
                    self._end([step.finding for step in half])

    def _next_remedies(self, findings: list[Finding]) -> list[ChosenRemedy]:
        """Return the best remedy that is left for each of the findings that still stand."""
        standing, batch = set(map(_key, self.findings)), []
        made: dict[str, Edit] = {}
        for finding in (one for one in findings if _key(one) in standing):
            step = self._next_remedy(self.project, finding)
            if step and any(edit.path in made for edit in step.remedy.edits):
                if all(made.get(edit.path) == edit for edit in step.remedy.edits):
                    continue
                # A second edit of a file starts from the first.
                step = next(
                    _options(_with_files(self.project, made.values()), finding, self._failed[_key(finding)]), step
                )
            if step:
                batch.append(step)
                made |= {edit.path: edit for edit in step.remedy.edits}
        return batch

    def _next_remedy(self, project: Project, finding: Finding) -> ChosenRemedy | None:
        for step in _options(project, finding, self._failed[_key(finding)]):
            if not (objection := _objection(project, self._policy, step)):
                return step
            self._rule_out(finding, objection)
        return None

    def _rule_out(self, finding: Finding, objection: str | None) -> None:
        self._failed[_key(finding)] += 1
        self._held_back[_key(finding)] += [objection] if objection else []

    def _faults(self, batch: list[ChosenRemedy], after: Project, left: list[Finding]) -> dict[str, str | None]:
        """Return the files that fare worse for the edits, each with an objection if the user should hear of it."""
        paths = list(edits_of(batch))
        new_errors = (path for _, path, _ in _errors(left) - _errors(self.findings))
        if worse := dict.fromkeys([*new_errors, *losses(self.project, after, paths)]):
            return worse
        unwanted: dict[str, str | None] = dict(unwanted_arrivals(self.project, after, paths))
        if unwanted or not (links := self._policy.links_as_files):
            return unwanted
        # The edits are committed for everyone, also for clones in which links are links.
        old, new = (survey(edited(one.world, links), self._setup) for one in (self.project, after))
        return dict(unwanted_arrivals(old, new, paths))

    def _accept(self, batch: list[ChosenRemedy], after: Project, left: list[Finding]) -> None:
        standing = set(map(_key, left))
        by_place = {place: step for step in batch for place in (step.finding.path, _key(step.finding))}
        for ended in (one for one in self.findings if _key(one) not in standing):
            (by_place.get(_key(ended)) or by_place.get(ended.path, batch[0])).ends.append(ended)
        for step in batch:
            self._failed[_key(step.finding)] += 1
        self.steps += batch
        self.project, self.findings = after, left

    def _drop_needless(self) -> None:
        """Drop the steps that a later one makes needless: two routes to one file can send it twice."""
        left = set(map(_key, self.findings))
        last_for = {one.path: step for step in self.steps for one in step.ends}
        writers = Counter(edit.path for step in self.steps for edit in step.remedy.edits)
        for step in list(self.steps):
            successor = next((last_for[one.path] for one in step.ends if last_for[one.path] is not step), None)
            if successor is None or any(writers[edit.path] > 1 for edit in step.remedy.edits):
                continue
            others = [other for other in self.steps if other is not step]
            without = self._surveyed(self._start, others)
            if set(map(_key, to_end(without, self._checks))) == left and not any(
                losses(self.project, without, list(edits_of([step])))
            ):
                successor.ends[:0] = step.ends
                self.steps, self.project = others, without

    def _surveyed(self, world: World, steps: Sequence[ChosenRemedy]) -> Project:
        return survey(edited(world, {path: edit.content for path, edit in edits_of(steps).items()}), self._setup)


def has_an_edit(project: Project, findings: Iterable[Finding]) -> bool:
    """Return whether there is an edit that is allowed and has an effect. A full trial would take several scans."""
    policy = WritePolicy(project.world)
    wanted = islice((one for one in findings if one.severity != "info"), _FINDINGS_ASKED)
    steps = (step for one in wanted for step in _options(project, one, 0))
    return any(not _objection(project, policy, step) and _changes_its_load(project, step) for step in steps)


def _objection(project: Project, policy: WritePolicy, step: ChosenRemedy) -> str | None:
    """Return an objection that takes no trial."""
    path, view = step.finding.path, next(each for each in project.in_use if each.name == step.agent)
    if step.finding.check == "shadowed" and path in view.loads and (copy := near_copy(project, view, view.loads[path])):
        return f"{path} is a near copy of {copy}, so {view.title} would get that text twice"
    return next(filter(None, map(policy.objection, step.remedy.edits)), None)


def _changes_its_load(project: Project, step: ChosenRemedy) -> bool:
    """Return whether a header's repair is all that a file needs. Any other remedy is made for its one cause."""
    if step.finding.check != "front-matter":
        return True
    view = next(each for each in project.in_use if each.name == step.agent)
    after = view.varied(edited(view.world, {edit.path: edit.content for edit in step.remedy.edits}))
    return after.gets(step.finding.path)


def edits_of(steps: Sequence[ChosenRemedy]) -> dict[str, Edit]:
    return {edit.path: edit for step in steps for edit in step.remedy.edits}


def to_end(project: Project, checks: Sequence[str] = ()) -> list[Finding]:
    """Return the errors and warnings, and the notes of some checks."""
    return [one for one in find(project)[0] if one.severity != "info" or one.check in checks]


def places(findings: Iterable[Finding]) -> Iterator[tuple[str, str, str]]:
    return ((finding.check, finding.path, agent) for finding in findings for agent in finding.agents)


def _key(finding: Finding) -> object:
    return finding.check, finding.path, finding.line, finding.cwd, finding.agents


def _errors(findings: list[Finding]) -> set[tuple[str, str, str]]:
    return set(places(one for one in findings if one.severity == "error" or one.reason == NOT_EXPANDED))


def _useless(batch: list[ChosenRemedy], before: list[Finding], after: list[Finding]) -> list[ChosenRemedy]:
    """Return the steps that end nothing in their file."""
    ended = Counter(places(before)) - Counter(places(after))
    return [step for step in batch if not ended[step.finding.check, step.finding.path, step.agent]]


def _blamed(batch: list[ChosenRemedy], faults: dict[str, str | None]) -> dict[ChosenRemedy, str | None]:
    """Return the steps that are alone in the folder of a fault, or alone altogether."""
    if len(batch) == 1:
        return {batch[0]: next(iter(faults.values()))}
    by_folder = defaultdict(list)
    for step in batch:
        by_folder[home_folder(step.finding.path)].append(step)
    # What goes wrong at the root may come of an edit anywhere.
    nearest = ((by_folder[home_folder(path)], objection) for path, objection in faults.items() if home_folder(path))
    return {steps[0]: objection for steps, objection in nearest if len(steps) == 1}


def _with_files(project: Project, edits: Iterable[Edit]) -> Project:
    """Return a project whose files are edited, and whose loads are as before."""
    world = edited(project.world, {edit.path: edit.content for edit in edits})
    views = [replace(view, world=replace(view.world, disk=world.disk)) for view in project.views]
    return Project(world, project.config, views)


def _options(project: Project, finding: Finding, skipped: int) -> Iterator[ChosenRemedy]:
    """Yield the remedies for the agents in use, after the first few."""
    world = project.world

    def every_one() -> Iterator[ChosenRemedy]:
        for view in (each for each in project.in_use if each.name in finding.agents):
            there = project.view_from(view, world.absolute(finding.cwd)) if finding.cwd else view
            for remedy in remedies(project, there, finding):
                edits = tuple(replace(edit, path=_written_at(world, edit)) for edit in remedy.edits)
                if all(_may_write(world, edit.path) for edit in edits):
                    yield ChosenRemedy(Remedy(remedy.summary, edits), finding, view.name)

    return islice(every_one(), skipped, None)


def _written_at(world: World, edit: Edit) -> str:
    """Return the path to write. New text goes to the file behind a link, which keeps the link."""
    return world.disk.real(edit.path) if isinstance(edit.content, bytes) else world.disk.located(edit.path)


def _may_write(world: World, path: str) -> bool:
    is_plain = world.disk.is_link(path) or world.disk.problem(path) in (None, "missing")
    return in_work_tree(path, world.root) and is_plain
