"""Whether a turn ends without what a rule requires, so surely that the agent is to be sent back."""

import os
import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from heeded.followed.rules.consent import says, waives
from heeded.followed.rules.judge import judge
from heeded.followed.rules.occasions import unlogged_subagents
from heeded.followed.rules.sequence import steps_of
from heeded.model.events import MAIN
from heeded.model.rules import Rule, Verdict
from heeded.read.context import Context
from heeded.read.timeline import Timeline
from heeded.shell.matching import pattern_words
from heeded.shell.summaries import purposes

_END_OF_REPLY = 600
_CODE_OR_LINK = r"(?s)```.*?```|`[^`\n]*`|https?://\S+"
_SENTENCE_END = r"(?<=[.!?])[*_)\"]*\s+|(?<=[。？！])|\n"
# Such a question follows work that the model takes for finished.
_OFFER = (
    r"(?i)\banything else\b|\b(?:(?:want|like) me to|shall I|should I|ready to) (?:also|commit|push|"
    r"(?:open|create) (?:a|the) (?:PR|pull request))\b"
)
_LEAVING_OUT = r"(?i)\b(?:no need|don['’]?t (?:bother|worry|need)|never ?mind|forget|ignore|later|myself)\b|\balone\b"
_TELLING_NOTHING = frozenset(("run", "exec", "git", "src", "all", "the", "mcp"))


class EndingTurn:
    """What a session did since the user last spoke."""

    def __init__(self, timeline: Timeline, context: Context, env: Mapping[str, str]) -> None:
        self._timeline, self._context, self._env = timeline, context, env
        self._start = timeline.prompts[-1][0].index if timeline.prompts else 0

    @property
    def is_finished(self) -> bool:
        """Return whether it ends in a reply that leaves the user nothing to answer, and the log shows all its work."""
        timeline = self._timeline
        if not (timeline.prompts and timeline.replies) or timeline.ends_in_mid_turn:
            return False
        entry, reply = timeline.replies[-1]
        is_hidden = any(each.index > self._start for each in unlogged_subagents(timeline))
        return entry.index > self._start and not (is_hidden or entry.clipped or _asks_the_user(reply))

    def lapse(self, rule: Rule) -> Verdict | None:
        """Return the violation that this turn leaves open. `rule` is a mendable part."""
        if not self._calls_for(rule) or self._was_refused(rule) or self._is_waived(rule):
            return None
        verdict = self._verdict(rule)
        return verdict if verdict.outcome == "violated" and not verdict.asked and not self.has_met(rule) else None

    def has_met(self, rule: Rule) -> bool:
        """Return whether what a rule requires has been done by now, or may have been, even if late."""
        timeline = self._timeline
        if rule.kind == "read_document":
            return bool(timeline.reads.get(rule.document or "") or timeline.unclear_reads(rule.document or ""))
        if rule.kind == "claim_evidence":
            # The first claim stays unsupported, whatever follows it.
            end = timeline.replies[-1][0].index if timeline.replies else 0
            latest = judge(rule, timeline, self._env, self._context, end)
            return latest.outcome in ("followed", "unknown")
        verdict = judge(replace(rule, before=()), timeline, self._env, self._context)
        return verdict.outcome in ("followed", "unknown")

    def _verdict(self, rule: Rule) -> Verdict:
        # A document is missed where the work began, which may be in an earlier turn.
        since = 0 if rule.kind == "read_document" else self._start
        return judge(rule, self._timeline, self._env, self._context, since)

    def _calls_for(self, rule: Rule) -> bool:
        """Return whether this turn did such work as the rule is about."""
        timeline = self._timeline
        if rule.kind == "run_after":
            return any(run.entry.index > self._start and not run.entry.refused for run in timeline.runs(rule.after))
        changes = [each for each in timeline.changes(rule.paths) if not each.entry.refused]
        paths = [change.path for change in changes if change.entry.index > self._start]
        # For these the last change decides, and clearing up after a run calls for no new one.
        return any(map(self._is_the_projects, paths[-1:] if rule.kind in ("order", "claim_evidence") else set(paths)))

    def _is_the_projects(self, path: str) -> bool:
        """Return False for a file that git ignores, or that the session made and removed."""
        files = self._timeline.files
        return path.lower() in files.layout.files or bool(files.existed(path))

    def _was_refused(self, rule: Rule) -> bool:
        """Return whether the agent tried to do it and was not allowed to."""
        timeline = self._timeline
        tried = [run.entry for run in timeline.runs(timeline.with_spelt_out(steps_of(rule.commands)))]
        tried += [change.entry for change in timeline.changes(rule.also)] if rule.also else []
        return any(entry.refused for entry in tried)

    def _is_waived(self, rule: Rule) -> bool:
        """Return whether the user asked to leave it out: in this turn in any words, or earlier by its name."""
        timeline, names = self._timeline, tuple(dict.fromkeys(_names_of(rule)))
        if waives(timeline.prompts[-1][1]):
            return True
        answers = [(entry, entry.result.text) for entry, _ in timeline.questions if entry.result]
        for entry, text in sorted([*timeline.prompts, *answers], key=lambda each: -each[0].index):
            sentences = re.split(_SENTENCE_END, text) if entry.event.thread == MAIN else []
            said = [(each, wanted) for each in sentences if (wanted := says(each, names)) is not None]
            if any(not wanted or waives(each) or re.search(_LEAVING_OUT, each) for each, wanted in said):
                return True
            if any(re.search(r"(?i)\b(?:run|update|read|use)\b", each) for each, _ in said):
                return False
        return False


def _asks_the_user(reply: str) -> bool:
    end = re.sub(_CODE_OR_LINK, "code", reply)[-_END_OF_REPLY:]
    sentences = [each.strip() for each in re.split(_SENTENCE_END, end) if each.strip()]
    questions = [each for each in sentences if each.rstrip('*_)"').endswith(("?", "？"))]
    return bool(questions) and (questions == sentences or not all(re.search(_OFFER, each) for each in questions))


def _names_of(rule: Rule) -> Iterator[str]:
    """Yield the words by which a user would speak of what a rule requires."""
    commands = steps_of(rule.commands)
    files = [os.path.splitext(each)[0] for each in (*rule.also, rule.document or "")]
    words = re.findall(r"[a-z]{3,}", " ".join([*commands, *files, *rule.tools]).lower())
    yield from (word.removesuffix("s") for word in words if word not in _TELLING_NOTHING)
    yield from (purpose for each in commands for purpose in sorted(purposes(pattern_words(each)) or ()))
    if rule.kind == "claim_evidence" and not commands:
        yield "test"
