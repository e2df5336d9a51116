"""From each session's objections to the corrections that recur, each with its instruction or with a draft of one."""

from collections.abc import Sequence

from heeded.followed.audit.results import Analysis, Session
from heeded.followed.audit.targets import AuditScope
from heeded.followed.corrections.grouping import FEWEST_SESSIONS, Said, distinct, groups_of, recurs, session_count
from heeded.followed.corrections.kept import KeptAnswers
from heeded.followed.corrections.results import Correction

MAX_CORRECTIONS = 50


def all_said(analyses: Sequence[Analysis], sessions: Sequence[Session]) -> list[Said]:
    """Return the objections of some sessions, oldest first."""
    owners = {path: session.path for session in sessions for path in (session.path, *session.joined)}
    return distinct(Said(each, one.session, owners[one.session.path]) for one in analyses for each in one.objections)


def recurring_corrections(
    scope: AuditScope, said: Sequence[Said], sessions: Sequence[Session], kept: KeptAnswers
) -> tuple[Correction, ...]:
    """Return the corrections, the most frequent first. A model's grouping goes before that by keywords."""
    said = [each for each in said if each.objection.id not in kept.not_corrections]
    owners = {message: number for number, one in enumerate(kept.groups) for message in one.messages}
    groups = []
    for group in groups_of(said):
        # A later message goes with those that are like it.
        owner = next((owners[each.objection.id] for each, _ in group if each.objection.id in owners), None)
        if owner is not None:
            owners |= {each.objection.id: owner for each, _ in group if each.objection.id not in owners}
        elif recurs(group):
            groups.append(group)
    members: dict[int, list[Said]] = {}
    for each in (each for each in said if each.objection.id in owners):
        members.setdefault(owners[each.objection.id], []).append(each)
    refined = [(kept.groups[number], own) for number, own in members.items() if session_count(own) >= FEWEST_SESSIONS]
    if not (groups or refined):
        return ()
    from heeded.followed.corrections.advice import CorrectionAdviser

    adviser = CorrectionAdviser(scope, sessions)
    groups.sort(key=lambda group: -session_count(each for each, _ in group))
    found = [*(adviser.of_model(*each) for each in refined), *map(adviser.of_keywords, groups[:MAX_CORRECTIONS])]
    return tuple(sorted(found, key=lambda one: -one.sessions))
