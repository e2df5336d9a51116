"""The message of a commit: from its command, from a file that the session wrote, or from what git printed."""

import re
from functools import lru_cache
from typing import NamedTuple

from heeded.model.events import Call
from heeded.read.entries import Run
from heeded.read.timeline import Timeline
from heeded.shell.argv import arguments_of
from heeded.shell.commands import UNKNOWN
from heeded.shell.matching import commit_message

_KEEPS_A_MESSAGE = "--no-edit -C --reuse-message --fixup --squash"
_SUBJECT = re.compile(r"(?m)^\[[^]\n]{1,200} [0-9a-f]{7,40}\] (.+)")
# Each rule on commits asks for the same few.
_arguments_of = lru_cache(maxsize=64)(arguments_of)


class CommitMessage(NamedTuple):
    text: str
    is_whole: bool = True
    """If not, the text is its start."""


def message_of(run: Run, timeline: Timeline) -> CommitMessage | None:
    """Return the message, or None if the command writes no new one."""
    given = _arguments_of(run.words)
    files = [file for file in (*given.values("-F --file"), *run.command.reads) if file != "-"]
    feed = text_written(files[0], run, timeline) if files else run.command.feed
    if text := commit_message(run.words, feed):
        start, unknown, _ = text.partition(UNKNOWN)
        if not unknown or "\n" in start:
            return CommitMessage(text.replace(UNKNOWN, "…"), not unknown)
    elif given.has(_KEEPS_A_MESSAGE):
        return None
    subjects = _SUBJECT.findall(run.entry.output)
    return CommitMessage(f"{subjects[0]}\n" if len(subjects) == 1 else (text or "").replace(UNKNOWN, "…"), False)


def text_written(file: str, run: Run, timeline: Timeline) -> str:
    """Return what the session last wrote to a file before the run, if that was all of it."""
    places, call = timeline.places, run.entry.event
    wanted = places.absolute(file, places.absolute(run.command.folder, call.cwd if isinstance(call, Call) else None))
    name = wanted.rpartition("/")[2]
    for entry in reversed(timeline.entries[: run.entry.index + 1]):
        if not isinstance(call := entry.event, Call) or name not in call.target or entry.refused:
            continue
        for path, text in call.changes:
            if places.absolute(path, call.cwd) == wanted:
                return text if call.overwrites else ""
        commands = timeline.script(entry).commands if call.kind == "shell" else ()
        for command in reversed(commands[: run.order] if entry is run.entry else commands):
            if any(
                places.absolute(each, places.absolute(command.folder, call.cwd)) == wanted for each in command.writes
            ):
                return "" if command.appends else command.printed_text
    return ""
