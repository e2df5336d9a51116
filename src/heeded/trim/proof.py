"""Proving with the agents' resolvers that they can still get each instruction."""

from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from heeded.loaded.compare.requirements import outcome
from heeded.loaded.survey import Project, View
from heeded.model.record import Passage, Scenario, Step
from heeded.on_disk.files import parts_of
from heeded.project.config import CONFIG_FILE
from heeded.system.paths import join
from heeded.system.world import World
from heeded.trim.advice import Recommendation
from heeded.trim.deleting import sentences_of

_FILES_TRIED = 20


def _said_in(texts: Iterable[str]) -> set[str]:
    return {each for text in texts for instruction in parts_of("", text) for each in sentences_of(instruction)}


def _sent(passages: Iterable[Passage]) -> set[str]:
    return _said_in(passage.text for passage in passages if passage.name is None)


def arrives(view: View, world: World, decision: Recommendation) -> bool:
    """Return whether, in another world, an agent gets all of a moved part when it is needed."""
    wanted = {each for instruction in decision.part.instructions for each in sentences_of(instruction)}
    there = replace(view.world, disk=world.disk, inventory=world.inventory, candidates=world.candidates)
    if decision.advice == "skill":
        passages = view.agent.resolve(there, Scenario()).passages
        offered = (each.path for each in passages if each.kind == "skill" and each.name)
        return any(
            wanted <= _said_in([world.disk.text_or_empty(path)]) for path in offered if path in world.disk.overlay
        )
    steps = [Step("read", path) for pattern in decision.paths if (path := file_under(world, decision, pattern))]
    on_reading = (view.agent.resolve(there, Scenario((step,))).passages for step in steps)
    return len(steps) == len(decision.paths) and all(wanted <= _sent(passages) for passages in on_reading)


def file_under(world: World, decision: Recommendation, pattern: str) -> str | None:
    """Return a file that a pattern matches and any agent would read: a small one, and no instructions."""
    fitting = decision.part.file.paths.matching(pattern)
    plain = (join(world.root, path) for path in fitting if path.rpartition("/")[2].lower() not in world.places.names)
    texts = (path for path in plain if world.disk.problem(path) is None and b"\0" not in world.disk.read(path))
    return min(
        islice(texts, _FILES_TRIED), key=lambda path: (not world.disk.size(path), world.disk.size(path)), default=None
    )


def objections(before: Project, after: Project, decision: Recommendation) -> Iterator[str]:
    """Yield what an edit takes from the start of a session, other than what it is meant to."""
    own = {each for instruction in decision.part.instructions for each in sentences_of(instruction)}
    may_go = set() if decision.is_a_repeat else own
    views = {view.name: view for view in after.views}
    for view in before.checked:
        passages = view.resolution.passages
        # Half a sentence, where a budget ends, is not in its file.
        whole = _sent(passages) & _said_in(
            before.text(before.world.shown(each.path)) for each in passages if not each.name
        )
        if whole - may_go - _sent(views[view.name].resolution.passages):
            yield f"{view.title} would lose other text too"
        for wanted in (each for each in before.config.require if view.name in (each.agents or [view.name])):
            start = before.world.absolute(join(before.world.root, wanted.cwd))
            old, new = (each.view_from(one, start) for each, one in ((before, view), (after, views[view.name])))
            if outcome(before, old, wanted).met and not (result := outcome(after, new, wanted)).met:
                yield f"{CONFIG_FILE} requires {result.requirement} to reach {view.title}"
