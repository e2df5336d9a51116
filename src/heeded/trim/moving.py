"""Following the advice on a simulated disk, one part at a time. An edit that cannot be proved safe is held back."""

from collections.abc import Iterator

from msgspec.structs import replace

from heeded.followed.rules.outdated import with_rule_fields
from heeded.followed.rules.tables import config_path
from heeded.followed.rules.written import written_rules
from heeded.loaded.fix.objections import WritePolicy, losses
from heeded.loaded.scan import cost_of
from heeded.loaded.survey import Project, View, view_of
from heeded.model.findings import Edit
from heeded.on_disk.anchors import line_of
from heeded.on_disk.files import is_personal_file, parts_of
from heeded.project.config import CONFIG_FILE
from heeded.project.setup import edited
from heeded.project.wording import listed
from heeded.system.paths import in_work_tree
from heeded.system.places import SHARED_FOLDER
from heeded.system.world import World
from heeded.text.lines import to_ranges
from heeded.trim.advice import Recommendation
from heeded.trim.cutting import lines_to_cut, without, words_of
from heeded.trim.proof import arrives, objections
from heeded.trim.results import SectionMove
from heeded.trim.routes import Route, routes


class _HeldBack(Exception):
    """Why a part is left where it is."""


class Mover:
    def __init__(self, project: Project) -> None:
        self._start, self._policy = project.world, WritePolicy(project.world)
        self.project = project
        """As it is with all moves made."""
        self.made: Route = {}
        self._cut: dict[str, set[int]] = {}

    def move(self, decision: Recommendation) -> SectionMove:
        part = decision.part
        move = SectionMove(path=part.file.path, lines=part.lines, heading=part.heading, advice=decision.advice)
        try:
            return replace(move, to=self._make(decision), stays=to_ranges(decision.stays))
        except _HeldBack as cause:
            return replace(move, held_back=str(cause))

    def _make(self, decision: Recommendation) -> tuple[str, ...]:
        """Make the edits if they are safe, and name the files that take the text."""
        file, before = decision.part.file, self.project
        source = self._start.absolute(file.path)
        content = self._start.disk.read(source)
        self._require_editable(decision, content)
        cut = self._cut.get(source, set()) | lines_to_cut(decision.part, decision.stays)
        left = without(file, content, cut)
        is_spent = file.kind == "rule" and not parts_of("", left.decode(errors="replace"))
        edits: Route = {source: None if is_spent else left}
        places = self._places(decision, edits, words_of(decision.part, content)) if decision.advice != "delete" else {}
        edits |= places
        edits |= self._rules_following(edited(before.world, edits), file.path, list(places))
        after = _varied(before, edited(before.world, edits))
        if objection := next(self._objections(after, decision, list(edits)), None):
            raise _HeldBack(objection)
        self.project, self._cut[source] = after, cut
        self.made |= edits
        return tuple(map(self._start.shown, places))

    def _require_editable(self, decision: Recommendation, content: bytes) -> None:
        file = decision.part.file
        if is_personal_file(file.path) and decision.advice != "delete":
            raise _HeldBack(f"{file.path} is personal, and its new place would be shared")
        if file.is_a_document:
            raise _HeldBack(f"{file.path} is a document for people too. Edit it, or move its import, by hand")
        if b"\0" in content:
            raise _HeldBack(f"{file.path} is not saved as UTF-8")
        if not is_personal_file(file.path) and (cause := self._unwritable({self._start.absolute(file.path): content})):
            raise _HeldBack(cause)

    def _unwritable(self, route: Route) -> str | None:
        world = self.project.world
        for path, content in route.items():
            if not in_work_tree(path, world.root) or world.disk.problem(path) not in (None, "missing"):
                return f"{world.shown(path)} is no plain file of the repository"
            if world.disk.is_file(path) and b"\0" in world.disk.read(path):
                return f"{world.shown(path)} is not saved as UTF-8"
            if objection := self._policy.objection(Edit(path, content)):
                return objection
        return None

    def _places(self, decision: Recommendation, edits: Route, words: bytes) -> Route:
        """Return the files that bring a part to each of its readers, with as few copies as will do."""
        places: Route = {}
        readers = {view.name for view in decision.part.file.readers}
        waiting = [view for view in self.project.checked if view.name in readers]
        # Of equally good places, the one that agents share comes first.
        waiting.sort(key=lambda view: SHARED_FOLDER not in (view.agent.spec.skill_folder or ""))
        while True:
            world = edited(self.project.world, edits | places)
            if not (waiting := [view for view in waiting if not arrives(view, world, decision)]):
                return places
            options = [
                each
                for view in waiting
                for each in routes(world, view, decision, words, places, self._policy.has_links)
            ]
            serving = [(each, _served(waiting, edited(world, each), decision)) for each in options]
            allowed = [pair for pair in serving if pair[1] and not self._unwritable(pair[0])]
            if not allowed:
                causes = (self._unwritable(route) for route, served in serving if served)
                raise _HeldBack(next(causes, None) or _no_route(waiting, decision))
            places |= max(allowed, key=lambda pair: pair[1])[0]

    def _rules_following(self, world: World, source: str, places: list[str]) -> Route:
        """Return `heeded.toml` with each rule whose words have moved tied to their new file."""
        before, fields = self.project, {}
        others = [load.path for view in before.checked for load in view.loads.values() if load.status == "loaded"]
        for index, rule in written_rules(before.world)[0].items():
            is_lost = rule.file == source and not line_of(world.ungarbled(source), rule.text)
            if is_lost and line_of(before.world.ungarbled(source), rule.text):
                shared = (path for path in (*map(world.shown, places), *others) if not is_personal_file(path))
                if not (new := next((path for path in shared if line_of(world.ungarbled(path), rule.text)), None)):
                    raise _HeldBack(f"{CONFIG_FILE} has the check {rule.id} of it. Remove that first")
                fields[index] = {"file": new}
        return {config_path(world): with_rule_fields(world, fields)} if fields else {}

    def _objections(self, after: Project, decision: Recommendation, paths: list[str]) -> Iterator[str]:
        before = self.project
        yield from objections(before, after, decision)
        yield from (f"an agent would get less of {path}" for path in losses(before, after, paths))
        saved = (
            startup_tokens(old) - startup_tokens(new) for old, new in zip(before.checked, after.checked, strict=True)
        )
        is_cut = any(view.loads[decision.part.file.path].cut_line for view in decision.part.file.readers)
        # Under a budget, other text takes its place.
        if decision.advice != "delete" and not is_cut and max(saved) <= 0:
            yield "its entry in the listing would take as much as it saves"


def startup_tokens(view: View) -> int:
    return cost_of(view.world, view.resolution).tokens


def _varied(project: Project, world: World) -> Project:
    """Return the project in another world. The same agents are in use, whatever files have been added."""
    changed = {"disk": world.disk, "inventory": world.inventory, "candidates": world.candidates}
    views = [view_of(view.agent, replace(view.world, **changed), view.ceiling) for view in project.views]
    return Project(world, project.config, views)


def _served(views: list[View], world: World, decision: Recommendation) -> int:
    return sum(arrives(view, world, decision) for view in views)


def _no_route(views: list[View], decision: Recommendation) -> str:
    titles = listed([view.title for view in views])
    if decision.advice == "skill":
        cause = f"{titles} would not be offered the skill"
    else:
        cause = f"{titles} {'has' if len(views) == 1 else 'have'} no path rules or nested files that would bring it"
    return f"{cause}. If that agent is not used here, name those that are under `agents` in {CONFIG_FILE}"
