"""From each session's objections to the corrections that recur, each with its instruction or with a draft of one."""

from collections.abc import Sequence

from heeded.followed.audit.results import Analysis, Session
from heeded.followed.audit.targets import AuditScope
from heeded.followed.corrections.grouping import FEWEST_SESSIONS, Said, distinct, groups_of, session_count
from heeded.followed.corrections.results import Correction

MAX_CORRECTIONS = 50


def all_said(analyses: Sequence[Analysis], sessions: Sequence[Session]) -> list[Said]:
    """Return the objections of some sessions, oldest first."""
    owners = {path: session.path for session in sessions for path in (session.path, *session.joined)}
    return distinct(Said(each, one.session, owners[one.session.path]) for one in analyses for each in one.objections)


def recurring_corrections(
    scope: AuditScope, said: Sequence[Said], sessions: Sequence[Session]
) -> tuple[Correction, ...]:
    """Return the corrections, the most frequent first. A new line must reach the agents of `sessions`."""
    groups = [group for group in groups_of(said) if session_count(each for each, _ in group) >= FEWEST_SESSIONS]
    if not groups:
        return ()
    from heeded.followed.corrections.advice import CorrectionAdviser

    adviser = CorrectionAdviser(scope, sorted({session.agent for session in sessions}))
    groups.sort(key=lambda group: -session_count(each for each, _ in group))
    return tuple(map(adviser.of_keywords, groups[:MAX_CORRECTIONS]))
