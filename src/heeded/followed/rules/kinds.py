"""What each kind of rule makes of a session, before asking whether the rule was in context."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby, islice
from operator import attrgetter

from msgspec.structs import replace

from heeded.followed.rules.added_code import code_pattern
from heeded.followed.rules.asking import ask_first
from heeded.followed.rules.command_format import branch_format, command_format
from heeded.followed.rules.command_order import run_after, run_first
from heeded.followed.rules.consent import says
from heeded.followed.rules.dependencies import new_dependency
from heeded.followed.rules.evidence import claim_evidence
from heeded.followed.rules.occasions import Occasion, breach, is_about_typing, own_words, ran, unclear
from heeded.followed.rules.on_commands import protect_branch, require_flag
from heeded.followed.rules.on_files import change_together, file_location, older_file
from heeded.followed.rules.sequence import order, require_command
from heeded.followed.rules.tool_use import forbid_tool, use_tool
from heeded.followed.rules.whole_files import file_length
from heeded.model.rules import Rule, RuleKind
from heeded.read.commits import message_of
from heeded.read.entries import Entry
from heeded.read.new_files import FileOrigins, first_changes, text_replaced
from heeded.read.timeline import Timeline
from heeded.shell.matching import is_preferred, matching, pattern_words
from heeded.shell.summaries import purposes
from heeded.text.patterns import count, search


def forbid_command(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    """Judge each use of the program; for a ban on a whole program, any use of the shell."""
    # "Never use npx" and "do not run jest" leave the project's own scripts free to.
    acts = [each for each in rule.commands if len(words := pattern_words(each)) > 1 and not purposes(words)]
    for run in timeline.runs(rule.commands):
        if not run.alias or (not is_about_typing(rule) and matching(run.command, acts)):
            yield ran(timeline, run, own_words(rule))
    yield from unclear(timeline, rule.commands)
    programs = [words[0] for words in map(pattern_words, rule.commands) if len(words) > 1]
    if entry := timeline.first_run(programs) if programs else next((each for each, _ in timeline.shell_calls), None):
        yield Occasion("followed", entry, "used the shell without it")


def prefer_command(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    """Judge what the model typed. The preferred command often runs the other one."""
    yield from (Occasion("followed", run.entry, "used the preferred command") for run in timeline.runs(rule.commands))
    for run in timeline.runs(rule.instead_of):
        if not run.alias and not is_preferred(run.command, rule.commands, rule.instead_of, timeline.root):
            yield ran(timeline, run, rule.words or tuple(pattern_words(each)[0] for each in rule.instead_of))


def read_document(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    work = [run.entry for run in timeline.runs(rule.commands)]
    if asked := next((entry for entry, text in timeline.prompts if rule.words and says(text, rule.words)), None):
        # A request may need no change, so the reading is due by the last reply.
        work += [entry for entry, _ in timeline.final_replies[-1:] if entry.index > asked.index]
    if rule.paths or not (rule.commands or rule.words):
        work += [change.entry for change in islice(timeline.changes(rule.paths), 1)]
    if first := min(work, key=lambda entry: entry.index, default=None):
        reads = [entry for entry, read in timeline.reads.get(rule.document or "", ()) if read.opens]
        own = [entry for entry in reads if entry.event.thread == first.event.thread]
        unclear = timeline.unclear_reads(rule.document or "")
        if own and own[0].index < first.index:
            yield Occasion("followed", own[0], "read it first")
        elif any(entry.event.thread == first.event.thread and entry.index < first.index for entry in unclear):
            yield Occasion("unknown", first, "it asked for the document, and what it got cannot be told")
        elif own:
            yield Occasion("violated", first, "began the work and read it only afterwards")
        elif not reads and _was_missing(rule.document or "", timeline):
            yield Occasion("unknown", first, "the document is not in the project, and was not in git then")
        else:
            how = "left the reading to another thread" if reads else "never read it"
            yield Occasion("violated", first, f"began the work and {how}")


def _was_missing(document: str, timeline: Timeline) -> bool:
    return document.lower() not in timeline.files.layout.files and timeline.files.existed(document) is False


def protect_path(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    for entry, path in timeline.touches(rule.paths, by_hand=is_about_typing(rule)):
        if path is None:
            yield Occasion("unknown", entry, "which files a command changed could not be made out")
            continue
        path, is_old = older_file(timeline, rule, entry, path) if rule.existing else (path, True)
        if is_old is None:
            yield Occasion("unknown", entry, f"neither the log nor git tells whether {path} is older than the session")
        elif is_old:
            verb = "tried to change" if entry.refused else "changed"
            yield breach(timeline, entry, f"{verb} {path}", rule.words or (path.rpartition("/")[2],))
    for entry, path in timeline.looks_at(rule.paths) if rule.reading else ():
        yield breach(timeline, entry, f"{'tried to read' if entry.refused else 'read'} {path}", rule.words or (path,))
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
    yield from _required_in_new_files(rule, timeline) if rule.require else ()
    if not (rule.forbid or rule.max_lines):
        return
    on_text = replace(rule, require=None)
    for entry, group in groupby(filter(attrgetter("text"), timeline.changes(rule.paths)), key=attrgetter("entry")):
        changes = list(group)
        for change in changes:
            what = f"what it wrote in {change.path}"
            occasion = _format(on_text, entry, change.text, what)
            if occasion.found and rule.forbid:
                # The text that a patch takes out is known only for all of its files together.
                written = change.text if change.overwrites else "\n".join(each.text for each in changes)
                before = text_replaced(change, timeline)
                if before is None:
                    occasion = Occasion("unknown", entry, f"what {change.path} held before is not known")
                elif count(rule.forbid, before, multiline=True) >= count(rule.forbid, written, multiline=True):
                    occasion = _format(replace(on_text, forbid=None), entry, change.text, what)
            yield occasion


def _required_in_new_files(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    origins, only_required = FileOrigins(timeline), replace(rule, forbid=None, max_lines=None)
    for change in first_changes(timeline, rule.paths):
        if not (change.text and change.overwrites) or (is_new := origins.creates(change)) is False:
            continue
        entry, path = change.entry, change.path
        occasion = _format(only_required, entry, change.text, f"the new file {path}")
        if occasion.outcome == "violated":
            later = [each for each in timeline.changes(rule.paths) if each.path == path and each.place > change.place]
            if any(not each.entry.refused and search(rule.require or "", each.text) is not None for each in later):
                occasion = Occasion("followed", entry, f"a later change put {path} in order")
            elif is_new is None:
                occasion = Occasion("unknown", entry, f"neither the log nor git tells whether {path} was new")
        yield occasion


def commit_format(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    for run in timeline.runs(["git commit"]):
        if (message := message_of(run, timeline)) is None:
            continue
        # Of a part, only a forbidden match or the start tells.
        knows_start = "\n" in message.text and re.match(r"(?:\(\?[ai]+\))?(?:\^|\\A)", rule.require or "")
        known = rule if message.is_whole or knows_start else replace(rule, require=None)
        occasion = _format(known, run.entry, message.text.strip(), "a commit message")
        if occasion.outcome == "followed" and not message.is_whole and (rule.forbid or rule.max_lines or known != rule):
            occasion = Occasion("unknown", run.entry, "the log does not hold the whole commit message")
        yield occasion


def reply_format(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    return (_format(rule, entry, text, "a reply") for entry, text in timeline.final_replies)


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
    "change_together": change_together,
    "use_tool": use_tool,
    "require_flag": require_flag,
    "protect_branch": protect_branch,
    "file_location": file_location,
    "new_dependency": new_dependency,
    "claim_evidence": claim_evidence,
    "code_pattern": code_pattern,
    "command_format": command_format,
    "branch_format": branch_format,
    "run_first": run_first,
    "run_after": run_after,
    "forbid_tool": forbid_tool,
    "file_length": file_length,
}
_ON_EDITED_TEXT = ("content_pattern", "code_pattern", "new_dependency", "file_location", "file_length")


def needs_edited_text(rule: Rule) -> bool:
    """Return whether a rule needs what each edit wrote, and what it wrote over."""
    in_condition = any(each.creates or each.adds for each in (rule.when, rule.unless) if each)
    # The value of an option may stand in a file that the session wrote.
    return rule.kind in _ON_EDITED_TEXT or rule.existing or in_condition or (rule.part or "").startswith("-")
