"""Which objections are about the same thing. The time is linear in their number."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from heeded.followed.corrections.results import Objection, Subject

if TYPE_CHECKING:
    from heeded.followed.audit.results import Session

FEWEST_SESSIONS = 2
_MAX_COMPARED = 20
_SHARE_OF_TERMS = 0.6


class Said(NamedTuple):
    """An objection, with the session whose own log has it."""

    objection: Objection
    session: "Session"
    conversation: str
    """The same for a session and those that resume or fork it."""


Group = list[tuple[Said, Subject]]


def distinct(said: Iterable[Said]) -> list[Said]:
    """Return each message once, though a forked session or a script repeats it."""
    first: dict[str, Said] = {}
    owners: dict[str, str] = {}
    for each in said:
        template = each.objection.template
        if not template or owners.setdefault(template, each.conversation) == each.conversation:
            first.setdefault(each.objection.id, each)
    return list(first.values())


def session_count(said: Iterable[Said]) -> int:
    return len({each.conversation for each in said})


def recurs(group: Group) -> bool:
    """Return whether a group is a recurring correction. Asides add to its count, but cannot make one of mere words."""
    said = [each for each, _ in group]
    pointed = session_count(each for each in said if not each.objection.is_aside)
    return session_count(said) >= FEWEST_SESSIONS and pointed >= (FEWEST_SESSIONS if group[0][1].kind == "words" else 1)


def groups_of(said: Sequence[Said]) -> list[Group]:
    """Return the objections by their subjects, also those that are alone."""
    known = [(each, each.objection.subject) for each in said if each.objection.subject]
    # "Don't use npm" goes with "use pnpm".
    wanted = {subject.instead_of: subject.name for _, subject in known if subject.kind == "tool"}
    named: dict[tuple[str, str], Group] = {}
    for each, subject in known:
        better = wanted.get(subject.name) or wanted.get(subject.name.partition(" ")[0])
        if subject.kind == "command" and better and (subject.name in wanted or not subject.is_firm):
            named.setdefault(("tool", better), []).append((each, subject))
        elif subject.kind != "words":
            named.setdefault((subject.kind, subject.name), []).append((each, subject))
    return [*named.values(), *_by_words([pair for pair in known if pair[1].kind == "words"])]


def _by_words(said: Group) -> Iterator[Group]:
    """Yield groups in which each sentence is like the first, so that no chain of likenesses can drift."""
    groups: list[Group] = []
    by_key: dict[tuple[object, ...], list[Group]] = {}
    for each, subject in said:
        terms = sorted(subject.terms)
        alone = combinations(terms, 1) if len(terms) == 1 or each.objection.cites_file else ()
        keys = [(subject.is_ban, *pair) for pair in (*combinations(terms, 2), *alone)]
        near = (group for key in keys for group in by_key.get(key, ())[-_MAX_COMPARED:])
        if group := next((group for group in near if _are_alike(group[0], (each, subject))), None):
            group.append((each, subject))
            continue
        groups.append([(each, subject)])
        for key in keys:
            by_key.setdefault(key, []).append(groups[-1])
    yield from groups


def _are_alike(one: tuple[Said, Subject], other: tuple[Said, Subject]) -> bool:
    ours, theirs = set(one[1].terms), set(other[1].terms)
    shared, firm = len(ours & theirs), one[1].is_firm + other[1].is_firm
    if one[0].objection.cites_file and other[0].objection.cites_file:
        return 2 * shared >= min(len(ours), len(theirs))
    if shared == 1:
        return ours == theirs and firm == 2
    # Two wishes in much the same words are often one task that took two sessions.
    return shared >= _SHARE_OF_TERMS * (min if firm else max)(len(ours), len(theirs)) and 3 * shared > len(
        ours | theirs
    )


def shared_terms(group: Group) -> tuple[str, ...]:
    counts = Counter(term for _, subject in group for term in subject.terms)
    return tuple(term for term, count in counts.items() if count > 1 and 2 * count >= len(group))
