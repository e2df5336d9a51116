"""What fills each agent's context at start-up, by source."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from heeded.loaded.record.store import Store, StoredRecord
from heeded.loaded.scan import Cost
from heeded.model.record import ContextPart, Kind, LoadRecord, Source
from heeded.system import git
from heeded.system.world import World
from heeded.trace.coverage import is_withheld

_SOURCES: dict[Kind, Source] = {"skill": "listing", "command": "listing", "subagent": "listing", "memory": "memory"}
_UNNAMED = "those from outside the repository"


class StartupContext(Struct, frozen=True, kw_only=True):
    """One agent's context. Only a recorded one is a whole request; a predicted one has the files and listings."""

    agent: str
    recorded: str | None
    """When the run began whose first request this is; None if it is predicted."""
    parts: tuple[ContextPart, ...]
    """Largest first. A hook is named by its event alone, and a server or plugin only if the repository defines it."""
    absent: int = 0
    """The servers and the like that added nothing to the recorded request, and may have joined a later one."""


def startup_contexts(world: World, costs: Sequence[Cost]) -> Iterator[StartupContext]:
    stored = (each for each in Store(world.env).each() if isinstance(each, StoredRecord) and each.record.context)
    newest_first = sorted(stored, key=lambda each: each.started, reverse=True)
    for cost in costs:
        run = next((each for each in newest_first if _is_a_run_of(world, cost, each.record)), None)
        if run:
            named = {each.name for each in cost.uncounted if not (is_withheld(world, each.path) or each.plugin)}
            parts = _summed((part.source, _shown_name(part, named), part.bytes) for part in run.record.context)
            yield StartupContext(agent=cost.agent, recorded=run.started, parts=parts, absent=len(run.record.absent))
        else:
            files = ((_SOURCES.get(file.kind, "instructions"), file.path, file.bytes) for file in cost.files)
            yield StartupContext(agent=cost.agent, recorded=None, parts=_summed(files))


def _is_a_run_of(world: World, cost: Cost, record: LoadRecord) -> bool:
    run = record.run
    if not run or (record.agent, record.cwd, run.project) != (cost.agent, cost.cwd, os.path.basename(world.root)):
        return False
    if run.commit is None:
        return True
    # A record names its project by the folder, and another project's folder may have that name too.
    if not re.fullmatch("[0-9a-f]+", run.commit):
        return False
    return bool(git.output(git.start(world.root, world.env, "cat-file", "-t", run.commit)))


def _shown_name(part: ContextPart, named: set[str]) -> str:
    if part.source == "hook":
        return re.split("[:,]", part.name)[0]
    return _UNNAMED if part.source in ("mcp", "plugin") and part.name not in named else part.name


def _summed(parts: Iterable[tuple[Source, str, int]]) -> tuple[ContextPart, ...]:
    sizes: Counter[tuple[Source, str]] = Counter()
    for source, name, size in parts:
        sizes[source, name] += size
    return tuple(ContextPart(*key, size) for key, size in sizes.most_common() if size > 0)
