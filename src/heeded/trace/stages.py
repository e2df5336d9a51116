"""The last two stages of `why`: read and followed."""

from msgspec.structs import replace

from heeded.followed.audit.results import Audit
from heeded.loaded.status import AgentTrace, Count
from heeded.on_disk.anchors import units
from heeded.system.world import World
from heeded.text.lines import covers
from heeded.trace.why import Explanation, Trace


def with_sessions(world: World, explanation: Explanation, audit: Audit) -> Explanation:
    traces = (
        replace(one, agents=tuple(_staged(world, one, verdict, audit) for verdict in one.agents))
        for one in explanation.matches
    )
    return replace(explanation, matches=tuple(traces), notes=(*explanation.notes, *audit.notes))


def _staged(world: World, trace: Trace, verdict: AgentTrace, audit: Audit) -> AgentTrace:
    sessions = [session for session in audit.conversations if session.agent == verdict.agent]
    if not sessions:
        return verdict
    reading = {
        log.session
        for log in audit.sessions
        for document in log.documents
        if document.path == trace.path
        and (trace.line is None or any(covers(read.today, trace.line) for read in document.reads))
    }
    # Text that loads at start-up needs no reading.
    loaded = verdict.status == "loaded" or (trace.line is None and verdict.status == "truncated")
    read = sum(
        not reading.isdisjoint((session.path, *session.joined)) or (loaded and trace.path in session.loaded)
        for session in sessions
    )
    starts = [line for line, _ in units(world.disk.text_or_empty(world.absolute(trace.path)))]

    def unit_of(line: int) -> int:
        return max((start for start in starts if start <= line), default=0)

    own = [rule for rule in audit.rules if rule.file == trace.path and rule.line]
    rules = {rule.id for rule in own if trace.line is None or unit_of(rule.line or 0) == unit_of(trace.line)}
    outcomes = [{one.outcome for one in session.verdicts if one.rule in rules} for session in sessions]
    decided = ["violated" not in each for each in outcomes if each & {"followed", "violated"}]
    return replace(
        verdict, read=Count(read, len(sessions)), followed=Count(sum(decided), len(decided)) if rules else None
    )
