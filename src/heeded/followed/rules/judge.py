"""One verdict for a rule and a session. A failure is blamed on the first stage that failed."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter

from heeded.followed.rules.conditions import under_conditions
from heeded.followed.rules.doubts import with_doubts
from heeded.followed.rules.kinds import KINDS
from heeded.followed.rules.occasions import Occasion, count_before
from heeded.followed.rules.requests import asking_words
from heeded.model.events import MAIN, Call, Message, checked_time
from heeded.model.rules import MOST_SEVERE_FIRST, Exhibit, Rule, Verdict
from heeded.read.context import Context
from heeded.read.entries import Entry
from heeded.read.reads import Read
from heeded.read.timeline import Timeline
from heeded.shell.windows_shells import POWERSHELL
from heeded.text.secrets import MASK, redact, secret_values

MAX_EXHIBITS = 3
_EXHIBIT_LENGTH, _WHY_LENGTH, _MATCH_LENGTH = 200, 400, 60
_CONTEXT = 10_000


def judge(
    rule: Rule, timeline: Timeline, env: Mapping[str, str], context: Context | None = None, since: int = 0
) -> Verdict:
    """Return a session's verdict, on its entries from the index `since`.

    Without a `context` to say when it had the rule, behaviour alone is judged.
    """
    counted: list[Occasion] = []
    unloaded: list[Occasion] = []
    occasions: Iterable[Occasion] = KINDS[rule.kind](rule, timeline)
    if timeline.unknown_calls:
        occasions = with_doubts(rule, timeline, list(occasions))
    if rule.when or rule.unless:
        occasions = under_conditions(rule, timeline, occasions)
    if since:
        occasions = (occasion for occasion in occasions if occasion.entry.index >= since)
    for occasion in occasions:
        entry = occasion.entry
        presence = context.presence(rule.id, entry.event.thread, entry.index) if context else "yes"
        if presence == "yes" or (presence == "unknown" and occasion.outcome == "unknown"):
            counted.append(occasion)
        elif presence == "no":
            unloaded.append(occasion)
        elif context and (doubt := context.doubt(rule.id)):
            counted.append(Occasion("unknown", entry, f"{_why(occasion, env)}, but {doubt}"))
        elif occasion.outcome == "violated":
            why = f"{_why(occasion, env)}, and the log does not show whether that thread had the rule"
            counted.append(Occasion("unknown", entry, why))
    against = [occasion for occasion in unloaded if occasion.outcome == "violated"]
    if against and not any(occasion.outcome == "violated" for occasion in counted):
        why = f"{_why(against[0], env)}, but the rule was not in that thread's context"
        return Verdict(
            rule=rule.id, outcome="not_applicable", why=why, exhibits=_exhibits(against, env), not_loaded=True
        )
    if counted:
        outcome = min({occasion.outcome for occasion in counted}, key=MOST_SEVERE_FIRST.index)
        found = [occasion for occasion in counted if occasion.outcome == outcome]
        found.sort(key=attrgetter("blocked", "asked"))
        asked = all(map(attrgetter("asked"), found))
        return Verdict(
            rule=rule.id,
            outcome=outcome,
            why=_why(found[0], env),
            exhibits=(exhibit(found[0].entry, env),) if outcome == "followed" else _exhibits(found, env),
            asked=asked,
            blocked=found[0].blocked,
            request=_request(found[0], timeline, env) if asked else None,
        )
    return Verdict(rule=rule.id, outcome="not_applicable", why="the rule was not in context" if unloaded else "")


def _request(occasion: Occasion, timeline: Timeline, env: Mapping[str, str]) -> Exhibit | None:
    entry, message = timeline.prompts[count_before(timeline.prompts, occasion.entry) - 1]
    words = asking_words(message, occasion.words, _EXHIBIT_LENGTH, env)
    return exhibit(entry, env, words) if words else None


def _exhibits(occasions: Sequence[Occasion], env: Mapping[str, str]) -> tuple[Exhibit, ...]:
    entries = list(dict.fromkeys(occasion.entry for occasion in occasions))[:MAX_EXHIBITS]
    return tuple(exhibit(entry, env) for entry in entries)


def exhibit(entry: Entry, env: Mapping[str, str], part: str | None = None) -> Exhibit:
    """Return an event as evidence, masked. `part` is quoted in place of its start."""
    return Exhibit(
        log=entry.log,
        line=entry.event.line,
        thread=MAIN if entry.event.thread == MAIN else masked_start(entry.event.thread, _EXHIBIT_LENGTH, env),
        time=checked_time(entry.event.time),
        text=masked_start(part or _quoted(entry), _EXHIBIT_LENGTH, env),
    )


def _why(occasion: Occasion, env: Mapping[str, str]) -> str:
    why = masked_start(occasion.why[:_CONTEXT], _WHY_LENGTH, env)
    if occasion.found is None:
        return why
    match, text = occasion.found
    start = max(0, text.find(match) - _CONTEXT)
    around = text[start : start + 2 * _CONTEXT + _MATCH_LENGTH]
    is_secret = redact(around, env).count(match[:_MATCH_LENGTH]) < around.count(match[:_MATCH_LENGTH])
    return f"{why} {MASK if is_secret else repr(match[:_MATCH_LENGTH])}"


def masked_start(text: str, length: int, env: Mapping[str, str]) -> str:
    """Return the start of a text, masked. A secret that the cut would halve is masked too."""
    return _masked_start(text, length, tuple(env.items()))


@lru_cache(maxsize=256)
def _masked_start(text: str, length: int, variables: tuple[tuple[str, str], ...]) -> str:
    """Mask and shorten a text. It is cached, as many rules quote the same events and give the same reasons."""
    env = dict(variables)
    start = text[: 2 * length + max(map(len, secret_values(env)[:1]), default=0)]
    masked = redact(start, env)
    return (masked if masked == start else redact(text[:_CONTEXT], env))[:length]


def _quoted(entry: Entry) -> str:
    event = entry.event
    if isinstance(event, Call):
        return event.target.removeprefix(POWERSHELL) if event.kind == "shell" else f"{event.tool} {event.target}"
    if isinstance(event, Message):
        return event.text
    return f"read {event.document}" if isinstance(event, Read) else ""
