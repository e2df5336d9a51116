"""The messages of one session in which the user may have corrected the agent."""

import hashlib
import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from msgspec.structs import replace

from heeded.followed.corrections.results import Objection, Prompted
from heeded.followed.corrections.stances import clauses, is_reproach, stances, usual_spelling
from heeded.followed.corrections.subjects import Corrected, rejected_command, subjects_in
from heeded.followed.corrections.turns import LastTurn, command_name, commands_of
from heeded.model.events import MAIN, Call, Message, Result, checked_time
from heeded.model.record import Ranges
from heeded.project.wording import abridged
from heeded.read.entries import Entry
from heeded.read.timeline import Timeline
from heeded.system.places import SKILL_FILE
from heeded.text.lines import numbers, to_ranges
from heeded.text.secrets import OF_PASSWORDS, redact
from heeded.text.words import is_command, plain

MAX_MESSAGES = 200
"""Of one session, that are looked at closely."""
_LONGEST_TYPED, _LONGEST_QUOTATION, _LONGEST_CALL = 800, 200, 100
_MAX_SUBJECTS, _MAX_ITEMS, _WORDS_TYPED_TWICE, _REPEATS_OF_A_LOOP, _WORDS_OF_A_BRUSH_OFF = 3, 5, 14, 3, 5
_CUE = re.compile(
    r"(?i)\b(?:no+|not|nope|never|always|stop|quit|avoid|why|instead|rather|told|said|again|forgot|remember|keep"
    r"|us(?:e|ing)"
    r"|should|supposed|must|wrong|remove|drop|rid|generated|next time|from now|going forward|in (?:the )?future"
    r"|p?npm|yarn|bun|uv|dont|didnt|doesnt|shouldnt)\b|n['’]t\b|\.md\b"
)
_MAY_CORRECT = (
    r"(?i)^\W*(?:no+|nope|stop|wrong)\b|\b(?:never|always|instead|forgot|told you|i said|why (?:did|are|do"
    r"|would) (?:you|we)"
    r"|(?<!\bi )do not|you (?:did|should|must|keep|are not)|should not)\b"
)
_NOT_TYPED = (
    r"(?s)```.*?(?:```|\Z)|<([a-z][\w-]{2,40})[^<>]{0,200}>.*?(?:</\1>|\Z)|(?m:^[>$❯⏺⎿][^\n]*)|[\"“][^\"“”]{60,}[\"”]"
)
_GO_ON = r"(?i)\b(?:continue|go on|go ahead|sorry|again|retry|keep going|proceed|wait|first|yes)\b|\?"


class _Utterance(NamedTuple):
    entry: Entry
    """The message, or the call whose result holds it."""
    event: Message | Result
    text: str
    prompted: Prompted
    calls: list[Entry]
    rejected: Entry | None


def objections_in(
    timeline: Timeline, at_start: Container[str], env: Mapping[str, str], names: Set[str]
) -> tuple[Objection, ...]:
    """Return a session's candidates, masked.

    `at_start` are the files that it loaded without logging them, and `names` those of instruction files, in lower case.
    """
    said = list(_utterances(timeline))
    repeats = Counter(each.text for each in said if not each.rejected)
    typed = [
        each._replace(text=text)
        for each in said
        if (each.rejected or repeats[each.text] < _REPEATS_OF_A_LOOP or len(each.text.split()) < _WORDS_TYPED_TWICE)
        and (text := _typed(each.text)) is not None
        and (each.prompted != "message" or _CUE.search(text))
        and not _may_give_a_password(text)
    ]
    found: dict[str, Objection] = {}
    for each in typed[-MAX_MESSAGES:]:
        for objection in _objections(each._replace(text=redact(each.text, env)), timeline, env, names):
            found[objection.id] = replace(objection, read_later=_read_later(timeline, each.entry, at_start))
    return tuple(found.values())


def _utterances(timeline: Timeline) -> Iterator[_Utterance]:
    """Yield what the user said once the agent had begun. A call that is rejected in silence takes the next message."""
    calls: list[Entry] = []
    silent: Entry | None = None
    has_begun = is_at_work = is_new_turn = False
    for entry in timeline.entries:
        event = entry.event
        if event.thread != MAIN or not isinstance(event, Call | Message):
            continue
        if isinstance(event, Message) and event.role == "user":
            if has_begun and not is_command(event.text):
                prompted: Prompted = "rejection" if silent else "interruption" if is_at_work else "message"
                yield _Utterance(entry, event, event.text, prompted, calls, silent)
                silent = None
            is_at_work, is_new_turn = False, True
            continue
        has_begun, is_at_work = True, isinstance(event, Call)
        if not isinstance(event, Call):
            continue
        reason = entry.result.rejection if entry.result and event.kind != "question" else None
        if silent and reason is None:
            yield from _rejection(silent, calls)
            silent = None
        if is_new_turn:
            calls, is_new_turn = [], False
        calls.append(entry)
        if reason:
            yield from _rejection(entry, calls)
            silent, is_new_turn = None, True
        elif reason is not None:
            # The calls that were made beside it are rejected with it.
            silent = silent or entry
    if silent:
        yield from _rejection(silent, calls)


def _rejection(call: Entry, calls: list[Entry]) -> Iterator[_Utterance]:
    if call.result:
        yield _Utterance(call, call.result, call.result.rejection or "", "rejection", calls, call)


def _typed(message: str) -> str | None:
    """Return a message without what is pasted into it; None if the rest is a plan, a review or a log."""
    text = re.sub(_NOT_TYPED, "\n", message).strip()
    items = re.findall(r"(?m)^\s*(?:[-*•|]|\d+[.)]) ", text[:_LONGEST_TYPED])
    is_document = len(text) > _LONGEST_TYPED or len(items) > _MAX_ITEMS or re.search(r"(?m)^#{1,4} |^\*\*\w", text)
    return None if is_document or (message.strip() and not text) else text


def _may_give_a_password(text: str) -> bool:
    """Return whether a message speaks of one, other than to forbid something."""
    parts = (part for part in re.split(r"[.!?]\s|\n", text) if re.search(OF_PASSWORDS, part))
    bans = ([each.about for each in stances(usual_spelling(part)) if each.is_ban] for part in parts)
    return any(not re.search(rf"(?:{OF_PASSWORDS})s?(?: (?:in|to|into) |$)", "\n".join(each[-1:])) for each in bans)


def _objections(said: _Utterance, timeline: Timeline, env: Mapping[str, str], names: Set[str]) -> Iterator[Objection]:
    turn = LastTurn(timeline, said.calls)
    sentences = [each for each in re.split(r"(?<=[.!?])(?<!\.\.)(?<!e\.g\.)\s+|\s*\n\s*", said.text) if each]
    found: dict[object, tuple[str, Corrected | None]] = {}
    for sentence in sentences:
        for corrected in subjects_in(usual_spelling(sentence), turn, said.rejected, _cites_file(sentence, names)):
            found.setdefault((corrected.subject.kind, corrected.subject.name), (sentence, corrected))
    if not found and (brushed_off := _brushed_off(said, timeline)):
        found[None] = (said.text, brushed_off)
    telling = next((each for each in sentences if re.search(_MAY_CORRECT, usual_spelling(each))), "")
    if not found and said.text and (telling or _cites_file(said.text, names) or said.prompted != "message"):
        found[None] = (telling or said.text, None)
    event = said.event
    for number, (sentence, own) in enumerate(list(found.values())[:_MAX_SUBJECTS]):
        call = (own and own.call) or said.rejected or next(reversed(turn.calls), None)
        subject = own and own.subject
        if subject and redact(words := f"{subject.name} {subject.instead_of}", env) != words:
            subject = None
        yield Objection(
            id=_digest(event.key or event.time or f"{said.entry.log}:{event.line}", said.text, number),
            line=event.line,
            time=checked_time(event.time),
            quotation=_shortened(said.text if len(said.text) <= _LONGEST_QUOTATION else sentence, _LONGEST_QUOTATION),
            prompted=said.prompted,
            after=_shortened(redact(turn.describe(call)[:10_000], env), _LONGEST_CALL) if call else "",
            subject=subject,
            cites_file=(cites := _cites_file(sentence, names)),
            is_aside=not (said.rejected or cites or (own and own.call) or _stands_out(sentence, sentences)),
            template=_digest(plain(said.text)) if len(said.text.split()) > _WORDS_TYPED_TWICE else "",
            folder=redact(turn.folder, env),
        )


def _cites_file(text: str, names: Set[str]) -> bool:
    return not (names - {SKILL_FILE.lower()}).isdisjoint(re.findall(r"[\w.-]+\.md\b", text.lower()))


def _stands_out(sentence: str, sentences: Sequence[str]) -> bool:
    """Return whether a sentence is a reproach, or opens its message with what it forbids or demands."""
    first = next((part for each in sentences for part in clauses(usual_spelling(each)) if " " in part), "")
    opens = first in usual_spelling(sentence) and (any(stances(first)) or re.match(r"(?i)(?:use|remove|drop) ", first))
    return bool(opens) or is_reproach(usual_spelling(sentence))


def _brushed_off(said: _Utterance, timeline: Timeline) -> Corrected | None:
    """Return a command that was rejected with no reason to speak of, if the session never came to run it."""
    if not said.rejected or len(said.text.split()) > _WORDS_OF_A_BRUSH_OFF or re.search(_GO_ON, said.text):
        return None
    if not (corrected := rejected_command(said.rejected, is_firm=False)):
        return None
    name = [name for words in commands_of(said.rejected) if (name := command_name(words))][-1]
    last = name.rpartition(" ")[2]
    others = (entry for entry, line in timeline.shell_calls if last in line and not entry.refused)
    return None if any(name in map(command_name, commands_of(entry)) for entry in others) else corrected


def _read_later(timeline: Timeline, message: Entry, at_start: Container[str]) -> dict[str, Ranges]:
    """Return the lines that had not reached the main thread: told off, an agent often opens the file."""
    later = {}
    for path, reads in timeline.reads.items():
        is_before = [entry.index < message.index and read.thread == MAIN for entry, read in reads]
        if path not in at_start and not all(is_before):
            lines: dict[bool, set[int]] = {True: set(), False: set()}
            for (_, read), side in zip(reads, is_before, strict=True):
                lines[side] |= numbers(read.today)
            later[path] = to_ranges(lines[False] - lines[True])
    return {path: ranges for path, ranges in later.items() if ranges}


def _shortened(text: str, length: int) -> str:
    return abridged(" ".join(text.split()).encode(errors="replace").decode(), length)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:10]
