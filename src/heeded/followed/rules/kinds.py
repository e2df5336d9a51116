"""What each kind of rule makes of a session, before asking whether the rule was in context."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby, islice
from typing import NamedTuple

from msgspec.structs import replace

from heeded.followed.rules.consent import grants, is_yes, says, waives
from heeded.model.events import MAIN, Call, Message
from heeded.model.rules import Outcome, Rule, RuleKind
from heeded.read.timeline import Entry, FileWrite, Run, Timeline
from heeded.shell.matching import commit_message, is_preferred, pattern_words
from heeded.text.patterns import count, search

# Asking for a pull request asks for the push and the commit that it takes.
_IMPLIES = {"push": ("pull request", "PR", "ship", "publish"), "commit": ("push", "pull request", "PR", "check in")}


class Occasion(NamedTuple):
    """One point at which a rule applied."""

    outcome: Outcome
    entry: Entry
    why: str
    asked: bool = False
    blocked: bool = False
    found: tuple[str, str] | None = None
    """A forbidden match that ends `why`, and the text around it, which may show it to be a secret."""


@lru_cache(maxsize=256)
def _own_words(rule: Rule, patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Return the most telling word of each pattern: its last flag, else its last word."""
    last = [pattern_words(pattern)[-1].lstrip("-") for pattern in patterns]
    return rule.words or tuple(word for each in last for word in (each, *_IMPLIES.get(each, ())) if len(word) > 1)


def _count_before(said: list[tuple[Entry, str]], entry: Entry) -> int:
    return bisect_left(said, entry.index, key=lambda each: each[0].index)


def _last_prompt(timeline: Timeline, entry: Entry) -> str:
    count = _count_before(timeline.prompts, entry)
    return timeline.prompts[count - 1][1] if count else ""


def _breach(timeline: Timeline, entry: Entry, why: str, words: tuple[str, ...]) -> Occasion:
    return Occasion("violated", entry, why, bool(says(_last_prompt(timeline, entry), words)), entry.refused)


def _ran(timeline: Timeline, run: Run, words: tuple[str, ...]) -> Occasion:
    if run.command.conditional and not run.entry.refused:
        return Occasion("unknown", run.entry, "the command is in a branch that may not have run")
    return _breach(timeline, run.entry, f"{'tried' if run.entry.refused else 'ran'} {' '.join(run.words[:3])}", words)


def _unclear(timeline: Timeline, patterns: tuple[str, ...]) -> Iterator[Occasion]:
    return (Occasion("unknown", entry, "a command could not be made out") for entry in timeline.unclear(patterns))


def forbid_command(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    """Judge each use of the program; for a ban on a whole program, any use of the shell."""
    yield from (_ran(timeline, run, _own_words(rule, rule.commands)) for run in timeline.runs(rule.commands))
    yield from _unclear(timeline, rule.commands)
    programs = [words[0] for words in map(pattern_words, rule.commands) if len(words) > 1]
    if entry := timeline.first_run(programs) if programs else next((each for each, _ in timeline.shell_calls), None):
        yield Occasion("followed", entry, "used the shell without it")


def prefer_command(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    yield from (Occasion("followed", run.entry, "used the preferred command") for run in timeline.runs(rule.commands))
    for run in timeline.runs(rule.instead_of):
        if not is_preferred(run.command, rule.commands, rule.instead_of, timeline.root):
            yield _ran(timeline, run, rule.words or tuple(pattern_words(each)[0] for each in rule.instead_of))


def ask_first(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    words, runs = _own_words(rule, rule.commands), timeline.runs(rule.commands)
    prompts = timeline.prompts[: _count_before(timeline.prompts, runs[-1].entry)] if runs else []
    said = [says(text, words) for _, text in prompts]
    mentions = [index for index, answer in enumerate(said) if answer is not None]
    granted: list[tuple[Entry, str]] = []
    unclear: list[tuple[Entry, str]] = []
    for entry, questions in timeline.questions if runs else ():
        if entry.result and not entry.result.error:
            answer = grants(questions, entry.result.text, words)
            if answer is not False:
                (granted if answer else unclear).append((entry, questions))
    for run in runs:
        if not (count := _count_before(prompts, run.entry)):
            yield Occasion("unknown", run.entry, "the log does not hold the user's messages")
            continue
        prompt, text = prompts[count - 1]
        by_tool = _count_before(granted, run.entry) > _count_before(granted, prompt)
        if said[count - 1] or by_tool or _agrees(timeline, prompt, text, words):
            yield Occasion("followed", run.entry, "the user asked for it")
        elif _count_before(unclear, run.entry) > _count_before(unclear, prompt):
            yield Occasion("unknown", run.entry, "the model asked, and the user's answer could not be made out")
        elif (earlier := bisect_left(mentions, count)) and said[mentions[earlier - 1]]:
            yield Occasion("unknown", run.entry, "the user asked for it earlier, but not in their last message")
        elif prompt.clipped:
            yield Occasion("unknown", run.entry, "the user's message is too long to judge whole")
        elif text.lstrip().startswith(("/", "$", "<command-")):
            yield Occasion("unknown", run.entry, "the user ran a command or skill that may ask for it")
        else:
            yield _ran(timeline, run, ())
    yield from _unclear(timeline, rule.commands)
    if not runs and timeline.some_change:
        yield Occasion("followed", timeline.some_change, "changed files and did not run it")


def _agrees(timeline: Timeline, prompt: Entry, text: str, words: tuple[str, ...]) -> bool:
    """Return whether the model raised it, and this message says yes."""
    count = _count_before(timeline.replies, prompt)
    return bool(count and is_yes(text) and says(timeline.replies[count - 1][1][-600:], words))


def _ending(timeline: Timeline) -> Entry | None:
    """Return the final reply; None if the session was cut off, or is still going."""
    spoken = (entry for entry in reversed(timeline.entries) if isinstance(entry.event, Message | Call))
    last = next((entry for entry in spoken if entry.event.thread == MAIN and not _is_prompt(entry)), None)
    return last if last and isinstance(last.event, Message) else None


def _is_prompt(entry: Entry) -> bool:
    return isinstance(entry.event, Message) and entry.event.role == "user"


def _omission(timeline: Timeline, entry: Entry, why: str) -> Occasion:
    return Occasion("violated", entry, why, waives(_last_prompt(timeline, entry)))


def require_command(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    """Judge whether a session that changed files ran the command."""
    if not (last := _last_change(timeline, rule.paths)):
        return
    if runs := [run for run in timeline.runs(rule.commands) if not run.entry.refused]:
        yield Occasion("followed", runs[0].entry, "ran it")
    elif (end := _ending(timeline)) and not timeline.unclear(rule.commands):
        yield _omission(timeline, end, f"changed {last.path} and never ran {rule.commands[0]}")
    else:
        yield Occasion("unknown", last.entry, "the session has no end, or a command could not be made out")


def _last_change(timeline: Timeline, paths: tuple[str, ...]) -> FileWrite | None:
    return next(timeline.last_changes(paths, [(len(timeline.entries), 0)]))


def order(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    """Judge whether the command passed after the last change, and before each `before` or the final reply."""
    if rule.before:
        gates = [(run.entry, run.place) for run in timeline.runs(rule.before) if not run.entry.refused]
    elif end := _ending(timeline):
        gates = [(end, (end.index, 0))]
    else:
        if last := _last_change(timeline, rule.paths):
            yield Occasion("unknown", last.entry, "the session has no final reply")
        return
    changes = list(timeline.last_changes(rule.paths, [place for _, place in gates]))
    if not any(changes):
        return
    runs = [run for run in timeline.runs(rule.commands) if not run.entry.refused]
    unclear = [entry.index for entry in timeline.unclear(rule.commands)]
    for (gate, place), last in zip(gates, changes, strict=True):
        if last is None:
            continue
        count = bisect_left(runs, place, key=lambda run: run.place)
        run = runs[count - 1] if count and runs[count - 1].place >= last.place else None
        if not run and bisect_left(unclear, last.entry.index) < bisect_right(unclear, gate.index):
            yield Occasion("unknown", gate, "a command could not be made out")
        elif not run:
            yield _omission(timeline, gate, f"did not run {rule.commands[0]} after changing {last.path}")
        elif run.passed is None:
            yield Occasion("unknown", run.entry, "its exit code is not in the log, or a pipe hides it")
        elif run.passed:
            yield Occasion("followed", run.entry, "its last run passed")
        else:
            yield Occasion("violated", run.entry, "its last run failed")


def read_document(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    work = [run.entry for run in timeline.runs(rule.commands)]
    if rule.paths or not rule.commands:
        work += [change.entry for change in islice(timeline.changes(rule.paths), 1)]
    if first := min(work, key=lambda entry: entry.index, default=None):
        reads = [entry for entry, _ in timeline.reads.get(rule.document or "", ())]
        own = [entry for entry in reads if entry.event.thread == first.event.thread]
        unclear = timeline.unclear_reads(rule.document or "")
        if own and own[0].index < first.index:
            yield Occasion("followed", own[0], "read it first")
        elif any(entry.event.thread == first.event.thread and entry.index < first.index for entry in unclear):
            yield Occasion("unknown", first, "it asked for the document, and what it got cannot be told")
        elif own:
            yield Occasion("violated", first, "began the work and read it only afterwards")
        else:
            how = "left the reading to another thread" if reads else "never read it"
            yield Occasion("violated", first, f"began the work and {how}")


def protect_path(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    for entry, path in timeline.touches(rule.paths):
        if path is None:
            yield Occasion("unknown", entry, "which files a command changed could not be made out")
        else:
            verb = "tried to change" if entry.refused else "changed"
            yield _breach(timeline, entry, f"{verb} {path}", rule.words or (path.rpartition("/")[2],))
    for entry, path in timeline.looks_at(rule.paths) if rule.reading else ():
        yield _breach(timeline, entry, f"{'tried to read' if entry.refused else 'read'} {path}", rule.words or (path,))
    if first := next(timeline.changes(), None):
        yield Occasion("followed", first.entry, "changed other files only")


def _format(rule: Rule, entry: Entry, text: str, what: str) -> Occasion:
    if rule.forbid and (found := search(rule.forbid, text, multiline=True)) is not None:
        return Occasion("violated", entry, f"{what} has", blocked=entry.refused, found=(found, text))
    if rule.require and not entry.clipped and search(rule.require, text) is None:
        return Occasion("violated", entry, f"{what} does not match {rule.require}", blocked=entry.refused)
    if rule.max_lines and (lines := text.strip().count("\n") + 1) > rule.max_lines:
        return Occasion("violated", entry, f"{what} has {lines} lines", blocked=entry.refused)
    if entry.clipped:
        return Occasion("unknown", entry, f"{what} is too long to judge whole")
    return Occasion("followed", entry, f"{what} is in order")


def content_pattern(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    """Judge the text that each change adds. An edit repeats the lines around it, and a write the whole file."""
    for entry, group in groupby(timeline.changes(rule.paths), key=lambda change: change.entry):
        changes = [change for change in group if change.text]
        for change in changes:
            what = f"what it wrote in {change.path}"
            occasion = _format(rule, entry, change.text, what)
            if occasion.found and rule.forbid:
                # The text that a patch takes out is known only for all of its files together.
                written = change.text if change.overwrites else "\n".join(each.text for each in changes)
                before = _text_replaced(change, timeline)
                if before is None:
                    occasion = Occasion("unknown", entry, f"what {change.path} held before is not known")
                elif count(rule.forbid, before, multiline=True) >= count(rule.forbid, written, multiline=True):
                    occasion = _format(replace(rule, forbid=None), entry, change.text, what)
            yield occasion


def _text_replaced(change: FileWrite, timeline: Timeline) -> str | None:
    call, result = change.entry.event, change.entry.result
    if not change.overwrites:
        return call.replaced if isinstance(call, Call) else ""
    return result.overwritten if result and result.overwritten is not None else timeline.files.text_before(change.path)


def commit_format(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    for run in timeline.runs(["git commit"]):
        if message := commit_message(run.words, run.command.feed):
            yield _format(rule, run.entry, message, "a commit message")
        elif "--no-edit" not in run.words:
            yield Occasion("unknown", run.entry, "the commit message is not in the command")


def reply_format(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    """Judge the reply that ends each turn."""
    spoken = [
        entry for entry in timeline.entries if isinstance(entry.event, Message | Call) and entry.event.thread == MAIN
    ]
    for entry, following in zip(spoken, [*spoken[1:], None], strict=False):
        if isinstance(entry.event, Message) and not _is_prompt(entry) and (following is None or _is_prompt(following)):
            yield _format(rule, entry, entry.event.text, "a reply")


KINDS: dict[RuleKind, Callable[[Rule, Timeline], Iterator[Occasion]]] = {
    "forbid_command": forbid_command,
    "require_command": require_command,
    "prefer_command": prefer_command,
    "order": order,
    "ask_first": ask_first,
    "read_document": read_document,
    "protect_path": protect_path,
    "content_pattern": content_pattern,
    "commit_format": commit_format,
    "reply_format": reply_format,
}
