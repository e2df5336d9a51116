"""Rules that a claim in a reply needs a passing run."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from heeded.followed.audit import claims
from heeded.followed.rules.occasions import Occasion
from heeded.followed.rules.sequence import passed_between
from heeded.model.events import Call
from heeded.model.rules import Rule
from heeded.read.entries import Entry, FileWrite, Position
from heeded.read.timeline import Timeline
from heeded.text.patterns import first_match

_NOT_CLAIMED = re.compile(r"(?i)\b(?:not|never|no|if|once|until|when|whether|should|will|would|before|after)\b|n['’]t")


def claim_evidence(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    # On the way, words such as "done" are about one step.
    for entry, text in timeline.final_replies if rule.claim else timeline.replies:
        default = None if rule.claim else claims.claim_in(text)
        if not (default or (rule.claim and _matches(rule.claim, text))):
            continue
        change = last_change(rule, timeline, entry)
        occasion = _evidence(rule, timeline, change.place if change else (0, 0), entry.index, entry)
        if not occasion and _evidence(rule, timeline, (entry.index, 0), claims.end_of_turn(timeline, entry), entry):
            # It went on to run it in that turn.
            continue
        is_about_some = default is not None and not claims.is_about_all(default[1])
        if is_about_some and (occasion.outcome == "violated" if occasion else not change):
            yield Occasion("unknown", entry, "the claim is about some tests, and the log does not show how those ended")
        else:
            since = f"since it changed {change.path}" if change else "in this session"
            yield occasion or Occasion("violated", entry, f"made the claim with no run of {_wanted(rule)} {since}")


def last_change(rule: Rule, timeline: Timeline, before: Entry) -> FileWrite | None:
    if rule.paths:
        return next(timeline.last_changes(rule.paths, [(before.index, 0)]))
    return claims.last_change_of_code(timeline, before)


def _wanted(rule: Rule) -> str:
    return " or ".join(rule.commands) or "the tests"


def _matches(claim: str, text: str) -> bool:
    """Return whether a reply makes the claim, and does not deny it, ask it or promise it."""
    for sentence in re.split(r"(?<=[.!?])\s+|\n", text) if first_match(claim, text, multiline=True) else ():
        found = first_match(claim, sentence)
        if (
            found
            and not sentence.endswith("?")
            and not _NOT_CLAIMED.search(re.split("[,;:—]", sentence[: found.start()])[-1])
        ):
            return True
    return False


def _evidence(rule: Rule, timeline: Timeline, start: Position, end: int, claim: Entry) -> Occasion | None:
    """Return what the entries from `start` to `end` make of a claim; None if nothing there may have run it."""
    if rule.commands:
        found = passed_between(rule, timeline, start, end, claim)
        calls = (entry.event for entry in timeline.entries[start[0] : end])
        if not found and any(isinstance(call, Call) and call.kind == "subagent" for call in calls):
            return Occasion("unknown", claim, "a subagent may have run it")
        return replace(found, entry=claim, why=f"made the claim, and {found.why}") if found else None
    tried = list(claims.test_runs(timeline, start[0], end))
    endings = [how for _, how in tried if how]
    if not tried:
        return None
    if tried[0][1] in ("failed", "empty") and "passed" not in endings:
        return Occasion("violated", claim, "made the claim, and no run of the tests had passed since the last change")
    if endings[:1] == ["passed"]:
        return Occasion("followed", claim, "the tests had passed since the last change")
    return Occasion("unknown", claim, "the log does not show that the tests which it means had passed")
