"""From what each session used, to each item's cost against its use."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

from heeded.agents import agent_names
from heeded.followed.audit.results import Analysis, Session
from heeded.followed.audit.targets import AuditScope
from heeded.followed.usage.advice import advised
from heeded.followed.usage.configured import ConfiguredItem, Names, configured, files_naming
from heeded.followed.usage.presence import Circumstances, Presence
from heeded.followed.usage.results import ItemUsage, SessionUsage, Way
from heeded.loaded.survey import View
from heeded.model.record import tokens
from heeded.system.world import World
from heeded.system.writing import state_folder
from heeded.text.secrets import redact_all


class _UseTally:
    """The uses of one item."""

    def __init__(self) -> None:
        self.ways: dict[tuple[int, int], Way] = {}
        """By the session's number and the use's."""
        self.last: str | None = None

    def add(self, session: int, ids: Sequence[int], way: Way, last: str | None) -> None:
        self.ways |= {(session, each): way for each in ids}
        self.last = max(filter(None, (self.last, last)), default=None)


def usage_of(scope: AuditScope, analyses: Sequence[Analysis], sessions: Sequence[Session]) -> tuple[ItemUsage, ...]:
    """Return the items of each agent that has sessions here. Of one agent's, the costliest come first."""
    logged = {analysis.session.path: analysis.usage for analysis in analyses}
    by_agent: dict[str, list[Session]] = {}
    for session in sessions:
        by_agent.setdefault(session.agent, []).append(session)
    found: list[ItemUsage] = []
    for view in scope.project.every_view if by_agent.keys() & agent_names() else ():
        if view.name in by_agent and (items := configured(scope.project, view)):
            usages = _usages(scope, view, items, by_agent[view.name], logged)
            ranked = sorted(usages, key=lambda one: (-(one.tokens or 0), one.kind, one.name))
            found += advised(view.agent.spec, ranked, cache(partial(files_naming, view, items)))
    return tuple(redact_all(found, scope.world.to_mask))


def _usages(
    scope: AuditScope,
    view: View,
    items: list[ConfiguredItem],
    sessions: list[Session],
    logged: Mapping[str, SessionUsage],
) -> Iterator[ItemUsage]:
    names = Names(items, view.agent.spec.server_tools)
    presence = Presence(scope.world, scope.history, items, names)
    # The audit has followed the text of the project's own skills, which tells more than a name does.
    followed = {item.path: item for item in items if item.path in scope.targets.skills}
    tallies = _tallies(items, names, followed, sessions, logged)
    circumstances = [presence.circumstances(session.started, logged[session.path]) for session in sessions]
    listed: dict[str, set[int]] = {path: set() for path in followed}
    for number, session in enumerate(sessions):
        for use in session.uses:
            if use.offered and use.path in listed:
                listed[use.path].add(number)
    measured = _measured_servers(scope.world, view.name) if any(item.kind == "mcp" for item in items) else {}
    every = Counter(circumstances)
    for item in items:
        tally = tallies[item]
        using = {session for session, _ in tally.ways}
        had: Counter[bool | None] = Counter()
        if item.path in followed and item.tokens:
            had.update(None if item.kind in circumstances[each].unseen else True for each in listed[item.path] - using)
        else:
            for given, count in (every - Counter(circumstances[each] for each in using)).items():
                had[_shows_no_use(presence, item, given)] += count
        size, when = measured.get(item.name, (None, None)) if item.kind == "mcp" else (item.tokens, None)
        yield ItemUsage(
            agent=view.name,
            kind=item.kind,
            name=item.name,
            path=item.path,
            scope=item.scope,
            plugin=item.plugin,
            tokens=size,
            measured=when,
            times_used=len(tally.ways) if using or had[True] else None,
            times_typed=sum(way == "typed" for way in tally.ways.values()),
            sessions_used=len(using),
            sessions_offered=len(using) + had[True],
            sessions_unknown=had[None],
            last_used=tally.last,
        )


def _shows_no_use(presence: Presence, item: ConfiguredItem, given: Circumstances) -> bool | None:
    """Return True if such a session had the item and would show its use, and False if it did not have it."""
    had = presence.had(item, given)
    return None if had and item.kind in given.unseen else had


def _tallies(
    items: list[ConfiguredItem],
    names: Names,
    followed: Mapping[str, ConfiguredItem],
    sessions: list[Session],
    logged: Mapping[str, SessionUsage],
) -> dict[ConfiguredItem, _UseTally]:
    tallies = {item: _UseTally() for item in items}
    for number, session in enumerate(sessions):
        opened = {use.path for use in session.uses if use.opened and use.path in followed}
        used = set()
        for each in (each for log in (session.path, *session.joined) for each in logged[log].invocations):
            item = names.used(each.way, each.name)
            if item and not (each.way == "read" and item.path in followed and item.path not in opened):
                used.add(item.path)
                tallies[item].add(number, each.ids, each.way, each.last)
                if each.way != "read" and item.runs_in and (subagent := names.used("subagent", item.runs_in)):
                    tallies[subagent].add(number, each.ids, "subagent", each.last)
        for path in opened - used:
            tallies[followed[path]].add(number, [0], "read", session.started)
    return tallies


def _measured_servers(world: World, agent: str) -> dict[str, tuple[int | None, str | None]]:
    """Return each server's tokens in the latest stored run of this project that had it, and when that began."""
    if not os.path.isdir(state_folder(world.env)):
        return {}
    from heeded.loaded.record.store import Store, StoredRecord

    stored = [each for each in Store(world.env).each() if isinstance(each, StoredRecord) and each.record.agent == agent]
    found: dict[str, tuple[int | None, str | None]] = {}
    for each in sorted(stored, key=lambda each: each.started):
        sizes: Counter[str] = Counter()
        if each.record.run and each.record.run.project == os.path.basename(world.root):
            for part in each.record.context:
                sizes[part.name] += part.bytes if part.source == "mcp" else 0
        found |= {name: (tokens(size), each.started) for name, size in sizes.items() if size}
    return found
