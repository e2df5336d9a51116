"""The parts of a run that a rule can be about, as text. `UNKNOWN` stands for what the log does not show."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from heeded.model.events import Call
from heeded.read.commits import text_written
from heeded.read.entries import Entry, Run
from heeded.read.timeline import Timeline
from heeded.shell.argv import Words, arguments_of
from heeded.shell.commands import UNKNOWN
from heeded.shell.matching import matching, pattern_words, same_flags
from heeded.shell.windows_shells import POWERSHELL
from heeded.text.log_paths import portable

PARTS = ("arguments", "variables", "pipe", "folder", "line")
"""Beside these, an option names its value."""
MAKING_A_BRANCH = ("git checkout", "git switch", "git branch", "git worktree add")

_GH_FLAGS = (("--title", "-t"), ("--body", "-b"), ("--base", "-B"), ("--label", "-l"))
_TO_A_FOLDER = ("-C", "--cwd", "--dir", "--directory", "--prefix", "--project", "--working-directory", "--cd")
_TO_A_PACKAGE = ("--filter", "-F", "--workspace", "-w", "workspace", "--manifest-path", "--package", "-execdir")
_MAX_LOOKED_BACK = 200
_MOVES = re.compile(r"(?i)\b(?:cd|pushd|popd|set-location)\b")
_FAILED_MOVE = re.compile(r"(?i)\bcd:.{0,300}no such file")
_UNFOLLOWED_MOVE = re.compile(r"\bpopd\b|\bcd(?: +-)? *(?:$|[;&|)\n])")


def readings_of(part: str, run: Run, patterns: Sequence[str], timeline: Timeline) -> list[str]:
    """Return each text that the part may be. There is none for an option that is not given."""
    typed = run.script.commands[run.order]
    match part:
        case "arguments":
            fed = (UNKNOWN,) if "xargs" in typed.words else ()
            return [" ".join((*_arguments(run, patterns), *fed))]
        case "variables":
            # `env` and `make` take them as arguments.
            given = [word for word in typed.words if re.match(r"[A-Z_][A-Z\d_]*=\S*$", word)]
            given = given if run.words[0] == "make" else [word for word in given if word not in run.words]
            hidden = [UNKNOWN] if "$env:" in run.entry.command_line else []
            return ["\n".join((*typed.variables, *given, *hidden))]
        case "pipe":
            return ["\n".join(" ".join(words) for words in typed.filters)]
        case "line":
            return [run.entry.command_line.removeprefix(POWERSHELL)]
        case "folder":
            return _folders(run, timeline)
    return _option(part, run, timeline)


def _arguments(run: Run, patterns: Sequence[str]) -> list[str]:
    """Return the words after the program, less the sub-commands by which a rule names it."""
    named = max((pattern_words(each) for each in patterns if matching(run.command, [each])), key=len, default=())
    words = list(run.words[1:])
    for word in named[1:]:
        if not word.startswith("-") and word in words:
            words.remove(word)
    return words


def _values(words: Words, options: Sequence[str]) -> list[str]:
    joined = [word.partition("=")[2] for word in words if "=" in word and word.partition("=")[0] in options]
    return [value for word, value in pairwise(words) if word in options] + joined


def _option(part: str, run: Run, timeline: Timeline) -> list[str]:
    is_gh, options = run.words[0] == "gh", part.split()
    known = _GH_FLAGS if is_gh else same_flags(run.words)
    options += [each for group in known if options[0] in group for each in group]
    values = _values(run.words, options) or arguments_of(run.words).values(" ".join(dict.fromkeys(options)))
    if is_gh and "--body" in options:
        for file in _values(run.words, ("--body-file", "-F")):
            text = run.command.feed if file == "-" else text_written(file, run, timeline)
            # The shell may have filled in a here-document.
            values.append(text if text and "$(" not in text else UNKNOWN)
    if values:
        return ["\n".join(values).strip()]
    is_filled_in = is_gh and "create" in run.words[:3] and not {"--title", "--body"}.isdisjoint(options)
    return [UNKNOWN] if is_filled_in or UNKNOWN in run.words else []


def _folders(run: Run, timeline: Timeline) -> list[str]:
    """Return where the shell may have been, and where an option such as `-C` sends the program."""
    typed = run.script.commands[run.order]
    is_unsure = any(each.conditional and each.words[:1] == ("cd",) for each in run.script.commands[: run.order])
    if is_unsure or _UNFOLLOWED_MOVE.search(run.entry.command_line):
        return [UNKNOWN]
    folders = [typed.folder, *(posixpath.join(typed.folder, each) for each in _values(typed.words, _TO_A_FOLDER))]
    if any(word.partition("=")[0] in _TO_A_PACKAGE for word in typed.words):
        folders.append(UNKNOWN)
    starts = _starts(run.entry, timeline)
    # A `cd src` from within `src` fails.
    if _FAILED_MOVE.search(run.entry.output) or any(
        each and portable(each).endswith(f"/{typed.folder}") for each in starts
    ):
        return [UNKNOWN]
    return list(dict.fromkeys(_from_root(folder, start, timeline) for folder in folders for start in starts))


def _starts(entry: Entry, timeline: Timeline) -> list[str | None]:
    """Return the folders in which a line may have started. Some shells stay where the last line left them."""
    cwd = _cwd(entry)
    calls = timeline.shell_calls
    count = bisect_left(calls, entry.index, key=lambda call: call[0].index)
    earlier = (calls[number][0] for number in range(count - 1, max(count - _MAX_LOOKED_BACK, 0) - 1, -1))
    if cwd is None:
        may_have_moved = count > _MAX_LOOKED_BACK or any(_MOVES.search(each.command_line) for each in earlier)
        return [UNKNOWN if may_have_moved else None]
    last = next((each for each in earlier if each.event.thread == entry.event.thread), None)
    if last is None or _cwd(last) != cwd or not _MOVES.search(last.command_line):
        return [cwd]
    # Calls that are sent together are logged with one folder.
    moves = [each for each in timeline.script(last).commands if each.words[:1] in (("cd",), ("pushd",))]
    return [cwd, *(timeline.places.absolute(posixpath.join(each.folder, each.words[-1]), cwd) for each in moves[-1:])]


def _cwd(entry: Entry) -> str | None:
    return entry.event.cwd if isinstance(entry.event, Call) else None


def _from_root(folder: str, start: str | None, timeline: Timeline) -> str:
    if UNKNOWN in folder or (start and UNKNOWN in start and not folder.startswith("/")):
        return UNKNOWN
    path, folders = timeline.places.in_project(folder, start), timeline.files.layout.folders
    if path in ("", "."):
        return "."
    # A `cd` to a folder that is not there has failed, and one outside may be another checkout.
    return UNKNOWN if path is None or (folders and path.lower() not in folders) else path


def new_branch(run: Run) -> str | None:
    """Return the name that a git command gives to a branch. One that it takes from a remote is not its choice."""
    words = run.words
    if words[1] == "branch":
        options = {word for word in words if word.startswith("-")}
        names = [word for word in words[2:] if word not in options]
        if options & {"-m", "-M", "--move", "-c", "-C", "--copy"}:
            names = names[-1:]
        elif options - {"-f", "--force", "-t", "--track", "--no-track"}:
            names = []
    else:
        naming = ("-c", "-C", "--create", "--force-create") if words[1] == "switch" else ("-b", "-B")
        names = _values(words, (*naming, "--orphan"))
    if not names or any(word == f"{remote}/{names[0]}" for word in words for remote in ("origin", "upstream")):
        return None
    return names[0]
