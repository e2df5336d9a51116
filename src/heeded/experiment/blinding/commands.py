"""A line of shell as it would be without the commands that open the guidance."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from heeded.experiment.blinding.carriers import PATH, ArmView, is_file_name
from heeded.shell.argv import Words, arguments_of, unwrapped, without_own_options
from heeded.shell.commands import UNKNOWN, Command, Pipeline, parse, pipelines
from heeded.shell.files import changed, printed

_SEARCHES = ("grep", "egrep", "fgrep", "rg")
_LISTS = ("ls", "tree", "find", "fd", "du", "wc", "git", *_SEARCHES)
_LOOKS = ("ls", "tree", "du", "wc", "stat", "file", "test", "realpath", "readlink", "glow", "batcat", "Get-Content")
_GIT_LOOKS = ("show", "cat-file", "diff", "log", "blame", "ls-files", "status")
_FILTERS = ("cat", "head", "tail", "nl", "sort", "uniq", "cut", "tr", "sed", "awk", "less", "fold", "read")
_IDLE = ("echo", "printf", "true", ":", "cd", "pwd")
_INTERPRETER = r"python[\d.]*|node|perl|ruby"
_MISSING = re.compile(r"No such file|cannot (?:access|open|stat)|does not exist")


class Shortened(NamedTuple):
    command: str
    """Empty if it did nothing else."""
    exit_code: int | None
    echoed: tuple[str, ...] = ()
    """What the parts that were taken out printed as headings."""


def lists_files(line: str) -> bool:
    return any(_words(command)[0] in _LISTS for command in parse(line).commands)


def is_one_program(line: str) -> bool:
    """Return whether a line runs one program, perhaps through filters, and is not known to change a file."""
    commands = parse(line).commands
    working = [command for command in commands if _words(command)[0] not in (*_FILTERS, *_IDLE)]
    return len(working) <= 1 and not any(any(changed(command)) for command in commands)


def sweeps_files(line: str) -> bool:
    """Return whether a line may print files that it does not name, as `grep -r`, `cat *` and `find | xargs head` do."""
    for command in parse(line).commands:
        words = _words(command)
        given = arguments_of(words)
        if words[0] in ("find", "fd", "rg") or words[:2] == ("git", "grep"):
            return True
        if words[0] in _SEARCHES and given.has("-r -R --recursive"):
            return True
        is_open_ended = "xargs" in command.words or any("*" in word or UNKNOWN in word for word in given.operands)
        if words[0] in (*_FILTERS, *_SEARCHES) and is_open_ended:
            return True
    return False


def only_looks(line: str) -> bool:
    """Return whether a line runs nothing but programs that list, search and print files."""
    return all(_words(command)[0] in (*_LISTS, *_FILTERS, *_IDLE) for command in parse(line).commands)


def code_without_matches(line: str) -> int:
    """Return the exit code of a line that finds nothing: 0, unless it ends with a search."""
    for command in parse(line).commands[-1:]:
        if _words(command)[0] in _SEARCHES or _words(command)[:2] == ("git", "grep"):
            return 123 if "xargs" in command.words else 1
    return 0


def misses_hidden_file(line: str, view: ArmView) -> bool:
    return bool(_MISSING.search(line)) and any(map(view.hides, re.findall(PATH, line)))


def without_delivery(line: str, exit_code: int | None, output: str, printed_guidance: bool, view: ArmView) -> Shortened:
    """Return a line less its parts that only look at hidden files, with the exit code that the rest had."""
    parts = pipelines(line)
    complaints = [row for row in output.splitlines() if _MISSING.search(row)]
    missed = [row for row in complaints if misses_hidden_file(row, view)]
    gone: set[int] = set()
    never_ran: set[int] = set()
    for index, part in enumerate(parts):
        if index not in gone and (opened := _opened(part.text, view, printed_guidance)):
            is_quiet = "2>/dev/null" in part.text or part.text.startswith(("test ", "["))
            failed = bool(missed or is_quiet) and not printed_guidance and not all(map(view.exists, opened))
            never_ran.update(_skipped(parts, index, failed))
            gone |= {index, *never_ran}
    trimmings = _trimmings(parts, gone)
    echoed = tuple(_echoed(parts[index].text) for index in sorted(trimmings - never_ran))
    gone |= trimmings
    command = _joined([part._replace(text=_without_operands(part.text, view)) for part in parts], gone)
    if command == line:
        return Shortened(line, exit_code)
    if all(_is_idle(part.text) for part in pipelines(command)):
        return Shortened("", None)
    last_kept = max(index for index in range(len(parts)) if index not in gone)
    after = [part.joiner.strip() for index, part in enumerate(parts) if index > last_kept and part.text]
    if any(joiner != "&&" for joiner in after):
        # The code is that of a part that was taken out.
        exit_code = None
    elif exit_code and missed and missed == complaints and not command.endswith(parts[-1].text):
        # Only the hidden file was missing.
        exit_code = 0
    return Shortened(command, exit_code, echoed)


def _words(command: Command) -> Words:
    return without_own_options(unwrapped(command.words)[-1]) if command.words else (":",)


def _opened(text: str, view: ArmView, printed_guidance: bool) -> list[str]:
    """Return the hidden paths that a pipeline looks at or changes, if that is all that it does."""
    commands, paths = parse(text).commands, []
    for command in commands:
        written = [target.path for target in changed(command)]
        looked_at = written or _looked_at(command, view, printed_guidance)
        if looked_at is None or not all(map(view.is_unmentionable, written)):
            return []
        paths += looked_at
    if text.startswith("[") or any(UNKNOWN in path for path in paths):
        # A test, or a loop over the files that it names.
        named = (word for word in re.findall(PATH, text) if is_file_name(word) and word != "/dev/null")
        paths = [*(path for path in paths if UNKNOWN not in path), *named]
    return paths if all(map(view.hides, paths)) else []


def _looked_at(command: Command, view: ArmView, printed_guidance: bool) -> list[str] | None:
    """Return the paths that a command reads or lists; None if it may do more than that."""
    words = _words(command)
    program, operands = words[0], arguments_of(words).operands
    if program == "find":
        names = [value for test, value in pairwise(words) if test in ("-name", "-iname", "-path")]
        if names and all(view.hides(f"**/{name}") for name in names) and {"!", "-not", "-prune"}.isdisjoint(words):
            return [f"**/{name}" for name in names]
        paths = operands[:1] or ["."]
    elif program in _SEARCHES:
        given = arguments_of(words)
        seeks_name = operands and is_file_name(operands[0]) and view.tells(operands[0]) and not given.has("-v")
        files = operands if given.has("-e -f") else operands[1:]
        paths = operands[:1] if seeks_name else files
    elif program == "git" and words[1:2] and words[1] in _GIT_LOOKS:
        named = (word.rpartition(":")[2] for word in operands[1:])
        paths = [word for word in named if view.hides(word) or view.shows(word)] or ["."]
    elif program in _LOOKS:
        paths = operands or ([] if program == "wc" else ["."])
    elif re.fullmatch(_INTERPRETER, program) and printed_guidance and ({"-c", "-e"} & set(words) or command.feed):
        named = (word for word in re.findall(PATH, " ".join((*words, command.feed))) if is_file_name(word))
        paths = [word for word in named if view.hides(word) or view.shows(word)]
    elif (files := [target.path for target in printed(command)]) or program in (*_FILTERS, *_IDLE):
        return files
    else:
        return None
    return [os.path.join(command.folder, path) for path in (*paths, *command.reads)]


def _skipped(parts: list[Pipeline], index: int, failed: bool) -> Iterator[int]:
    """Yield the parts that the shell passed over because of how this one ended."""
    for later in range(index + 1, len(parts)):
        if parts[later].joiner.strip() != ("&&" if failed else "||"):
            return
        yield later


def _trimmings(parts: list[Pipeline], gone: set[int]) -> set[int]:
    """Return the headings and comments beside what was taken out, and a `cd` there and back around it."""
    found = set()
    for index in sorted(gone):
        beside = [at for at in (index - 1, index + 1) if 0 <= at < len(parts) and at not in gone]
        texts = [parts[at].text for at in beside]
        if len(texts) == 2 and texts[0].startswith("cd ") and texts[1] in ("cd ..", "cd -"):
            found.update(beside)
        for side in (range(index - 1, -1, -1), range(index + 1, len(parts))):
            found.update(takewhile(lambda at: at not in gone and _is_heading(parts[at].text), side))
    return found


def _is_heading(text: str) -> bool:
    return text.startswith(("#", "echo", "printf", "true", ":")) and _is_idle(text)


def _is_idle(text: str) -> bool:
    commands = parse(text).commands
    return all(_words(one)[0] in _IDLE and not one.writes and UNKNOWN not in "".join(one.words) for one in commands)


def _echoed(text: str) -> str:
    words = [word for command in parse(text).commands for word in command.words[1:] if word not in ("-e", "-n")]
    return " ".join(words).replace("\\n", "\n")


def _without_operands(text: str, view: ArmView) -> str:
    """Return a command without those files: `cat README.md GUIDE.md` becomes `cat README.md`."""
    for command in parse(text).commands[:1]:
        is_staging = _words(command)[:2] == ("git", "add")
        paths = _words(command)[2:] if is_staging else _looked_at(command, view, False) or ()
        hidden = [os.path.normpath(path) for path in paths if view.hides(path) and not any(changed(command))]
        for path in hidden if len(hidden) < len(paths) else ():
            text = re.sub(rf""" +(['"]?)(?:\./)?{re.escape(path)}/?\1(?!\S)""", "", text, count=1)
    return text


def _joined(parts: list[Pipeline], gone: set[int]) -> str:
    line, between = "", []
    for index, part in enumerate(parts):
        between.append(part.joiner)
        if index not in gone:
            # `a && X; b` and `a; X && b` are both `a; b`.
            joiner = next((one for one in between if one.strip() not in ("&&", "||")), between[0])
            line += (joiner if line or not gone else "") + part.text
            between = []
    return line
