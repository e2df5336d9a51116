"""One verdict for a rule and a session. A failure is blamed on the first stage that failed."""

from collections.abc import Mapping, Sequence

from heeded.auditing.reads import Read
from heeded.auditing.rules.kinds import KINDS, Occasion
from heeded.auditing.timeline import Entry, Timeline
from heeded.documents import patterns
from heeded.documents.secrets import redact
from heeded.model.errors import InputError
from heeded.model.events import Call, Message
from heeded.model.rules import Exhibit, Outcome, Rule, RuleKind, Verdict

MAX_EXHIBITS = 3
_EXHIBIT_LENGTH = 200
_GRAVITY: tuple[Outcome, ...] = ("violated", "unknown", "followed")
_NEEDS: dict[RuleKind, tuple[tuple[str, ...], ...]] = {
    "prefer_command": (("commands",), ("instead_of",)),
    "read_document": (("document",),),
    "protect_path": (("paths",),),
    "content_pattern": (("require", "forbid"),),
    "commit_format": (("require", "forbid", "max_lines"),),
    "reply_format": (("require", "forbid", "max_lines"),),
}


def validate(rules: Sequence[Rule], source: str) -> None:
    for index, rule in enumerate(rules):
        if any(rule.id == earlier.id for earlier in rules[:index]):
            raise InputError(f"{source}: two rules have the id {rule.id!r}")
        for choices in (("text",), *_NEEDS.get(rule.kind, (("commands",),))):
            if not any(getattr(rule, key) for key in choices):
                raise InputError(f"{source}: the rule {rule.id!r} needs {' or '.join(choices)}")
        for pattern in filter(None, (rule.require, rule.forbid)):
            try:
                patterns.check(pattern)
            except patterns.PatternError as error:
                raise InputError(f"{source}: in the rule {rule.id!r}, {error}") from None


def judge(rule: Rule, timeline: Timeline, env: Mapping[str, str], *, in_context: bool = False) -> Verdict:
    """With `in_context`, the behaviour alone is judged, as an experiment does for an arm without the rule."""
    counted: list[Occasion] = []
    unloaded: list[Occasion] = []
    for occasion in KINDS[rule.kind](rule, timeline):
        entry = occasion.entry
        presence = "yes" if in_context else timeline.presence(rule, entry.event.thread, entry.index)
        if presence == "yes" or (presence == "unknown" and occasion.outcome == "unknown"):
            counted.append(occasion)
        elif presence == "no":
            unloaded.append(occasion)
        elif occasion.outcome == "violated":
            why = f"{occasion.why}, and the log does not show whether that thread had the rule"
            counted.append(Occasion("unknown", entry, why))
    against = [occasion for occasion in unloaded if occasion.outcome == "violated"]
    if against and not any(occasion.outcome == "violated" for occasion in counted):
        why = f"{against[0].why}, but the rule was not in that thread's context"
        return Verdict(
            rule=rule.id, outcome="not_applicable", why=why, exhibits=_exhibits(against, env), not_loaded=True
        )
    for outcome in _GRAVITY:
        if found := [occasion for occasion in counted if occasion.outcome == outcome]:
            found.sort(key=lambda occasion: (occasion.blocked, occasion.asked))
            return Verdict(
                rule=rule.id,
                outcome=outcome,
                why=redact(found[0].why, env),
                exhibits=_exhibits(found[: 1 if outcome == "followed" else None], env),
                asked=all(occasion.asked for occasion in found),
                blocked=all(occasion.blocked for occasion in found),
            )
    return Verdict(rule=rule.id, outcome="not_applicable", why="the rule was not in context" if unloaded else "")


def _exhibits(occasions: Sequence[Occasion], env: Mapping[str, str]) -> tuple[Exhibit, ...]:
    entries = list(dict.fromkeys(occasion.entry for occasion in occasions))[:MAX_EXHIBITS]
    return tuple(
        Exhibit(
            log=entry.log,
            line=entry.event.line,
            thread=entry.event.thread,
            time=entry.event.time,
            text=redact(_quoted(entry)[: 2 * _EXHIBIT_LENGTH], env)[:_EXHIBIT_LENGTH],
        )
        for entry in entries
    )


def _quoted(entry: Entry) -> str:
    event = entry.event
    if isinstance(event, Call):
        return event.target if event.kind == "shell" else f"{event.tool} {event.target}"
    return event.text if isinstance(event, Message) else f"read {event.document}" if isinstance(event, Read) else ""
