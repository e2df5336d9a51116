"""What a session had loaded, where its log does not say: from a stored record, else from the files of that time."""

from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents import get_agent
from heeded.auditing.history import History, seconds
from heeded.auditing.subject import Subject
from heeded.auditing.timeline import plain
from heeded.machine.paths import join
from heeded.machine.world import World
from heeded.model.events import Header
from heeded.model.record import Evidence, LoadRecord
from heeded.model.scenario import Scenario
from heeded.recording.store import Store, Stored, brief_hash, run_id
from heeded.scanning.worlds import edited, for_agent

_SAME_RUN_SECONDS = 12 * 3600


class Loaded(Struct, frozen=True):
    evidence: Evidence
    texts: dict[str, str]
    """Each start-up file, as `plain` words."""
    on_demand: str
    listed: frozenset[str]


class Loads:
    def __init__(self, world: World, subject: Subject, history: History) -> None:
        self._world = world
        self._files = [path for path in (*subject.sources, *subject.skills) if not path.startswith(("~", "/"))]
        self._history = history
        self._predicted: dict[object, Loaded] = {}

    def of(self, header: Header, folder: str, first_message: str) -> Loaded:
        """`folder` is where the session started, from the project's root."""
        time = seconds(header.started)
        key = (header.agent, header.version, folder, tuple(self._history.index_at(path, time) for path in self._files))
        if key not in self._predicted:
            self._predicted[key] = self._predict(header, folder, time)
        predicted = self._predicted[key]
        record = self._stored(header, first_message, time)
        if record is None:
            return predicted
        texts = {}
        for load in (load for load in record.loads if load.status in ("loaded", "truncated") and not load.turn):
            lines = (self._history.text_at(load.path, time) or "").split("\n")
            texts[load.path] = plain(" ".join(line for first, last in load.lines for line in lines[first - 1 : last]))
        listed = frozenset(load.path for load in record.loads if load.reached and load.kind == "skill")
        return Loaded(record.evidence, texts, predicted.on_demand, listed)

    def _predict(self, header: Header, folder: str, time: float | None) -> Loaded:
        world, agent = self._world, get_agent(header.agent)
        then = {world.absolute(path): self._history.text_at(path, time) for path in self._files}
        changed = {
            path: text if text is None else text.encode()
            for path, text in then.items()
            if text != world.disk.text_or_empty(path)
        }
        world = replace(edited(world, changed) if changed else world, cwd=join(world.root, folder))
        world = for_agent(world, agent)
        resolution = agent.resolver.resolve(replace(world, version=header.version or world.version), Scenario())
        texts = {world.shown(one.path): plain(one.text) for one in resolution.passages if one.name is None}
        later = (load.path for load in resolution.record.loads if load.status in ("on_demand", "unknown"))
        on_demand = " ".join(plain(world.disk.text_or_empty(world.absolute(path))) for path in later)
        listed = frozenset(world.shown(one.path) for one in resolution.passages if one.name is not None)
        return Loaded("predicted", texts, on_demand, listed)

    @cached_property
    def _records(self) -> list[LoadRecord]:
        stored = (entry.record for entry in Store(self._world.env).each() if isinstance(entry, Stored))
        return [record for record in stored if record.evidence != "predicted"]

    def _stored(self, header: Header, first_message: str, time: float | None) -> LoadRecord | None:
        identity, brief = run_id(header.id or ""), brief_hash(first_message)
        best: tuple[float, LoadRecord | None] = (_SAME_RUN_SECONDS, None)
        for record in self._records:
            if record.run and record.run.id == identity:
                return record
            # A proxy does not learn the session's id, but it starts just before it and sees the same first message.
            if record.run and time and (record.agent, record.run.brief) == (header.agent, brief):
                gap = time - (seconds(record.run.started) or 0)
                best = (gap, record) if -1 <= gap < best[0] else best
        return best[1]
