"""Whether a command is one that a rule names, and which files it changes."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from heeded.shell.commands import UNKNOWN, Command
from heeded.shell.wrappers import Words, unwrapped, without_own_options

_SAME_FLAGS = {("git", "push"): {"-f": "--force"}, ("git", "commit"): {"-n": "--no-verify", "-a": "--all"}}
_SAME_FLAGS |= {("git", "add"): {"-A": "--all"}, ("rm", ""): {"--recursive": "-r", "-R": "-r", "--force": "-f"}}
_ONLY_LOOKS = ("--help", "--dry-run", "--version")
_PRINT_ALL_ARGUMENTS = ("cat", "head", "tail", "less", "more", "nl", "tac", "bat", "strings", "base64", "sort")
_PRINT_AFTER_A_PATTERN = ("grep", "rg", "sed", "awk", "jq")
_CHANGE_ALL_ARGUMENTS = ("rm", "mv", "touch", "truncate", "tee", "unlink", "rmdir", "shred")
_CHANGE_THE_LAST_ARGUMENT = ("cp", "ln", "install", "rsync")
_WRITERS = frozenset(map(str.encode, (*_CHANGE_ALL_ARGUMENTS, *_CHANGE_THE_LAST_ARGUMENT, "sed", "perl", "dd")))
_REDIRECT = re.compile(r">(?!&|\s*/dev/)")
_SEPARATORS = bytes(code if chr(code).isalnum() or chr(code) in "_." else 32 for code in range(256))


def written_words(pattern: str) -> Words:
    """As they would be typed, which is what an agent's own rules match."""
    try:
        return tuple(shlex.split(pattern)) or ("",)
    except ValueError:
        return tuple(pattern.split()) or ("",)


@lru_cache(maxsize=512)
def pattern_words(pattern: str) -> Words:
    return without_own_options(written_words(pattern))


@lru_cache(maxsize=512)
def telling_words(pattern: str) -> tuple[str, str]:
    """The program and its sub-command, which a line must hold to run it, unless a variable hides the first."""
    plain = [word for word in pattern_words(pattern)[:2] if not word.startswith("-") and "*" not in word]
    return (os.path.basename(plain[0]), os.path.basename(plain[-1])) if plain else ("", "")


def matching(command: Command, patterns: Sequence[str]) -> Words | None:
    """The command's words, from the program that a pattern names."""
    for words in map(without_own_options, unwrapped(command.words)):
        for pattern in map(pattern_words, patterns):
            if ("*" in pattern[0] or pattern[0].endswith(words[0])) and _fits(words, pattern):
                return words
    return None


def is_opaque(command: Command, patterns: Sequence[str]) -> bool:
    """Whether a variable stands where the program or its sub-command would."""
    words = without_own_options(unwrapped(command.words)[-1]) if command.words else ("",)
    named = any(pattern_words(pattern)[0] == words[0] and len(pattern_words(pattern)) > 1 for pattern in patterns)
    return words[0] == UNKNOWN or (named and words[1:2] == (UNKNOWN,))


def _fits(words: Words, pattern: Words) -> bool:
    if not fnmatchcase(words[0], os.path.basename(pattern[0])) or any(
        flag in words and flag not in pattern for flag in _ONLY_LOOKS
    ):
        return False
    given, wanted = ([word for word in each[1:] if not word.startswith("-")] for each in (words, pattern))
    # A sub-command comes first; other arguments may come anywhere.
    if wanted and len(pattern) > 1 and wanted[0] == pattern[1] and not (given and fnmatchcase(given[0], wanted[0])):
        return False
    remaining = iter(given)
    in_order = all(any(fnmatchcase(word, each) for word in remaining) for each in wanted)
    same = _SAME_FLAGS.get((words[0], given[0] if given else "")) or _SAME_FLAGS.get((words[0], ""), {})
    needed = _flags(pattern, same) if in_order else set()
    return in_order and (not needed or needed <= _flags(words, same))


def _flags(words: Words, same: dict[str, str]) -> set[str]:
    flags: set[str] = set()
    for word in words[1 : words.index("--") if "--" in words else None]:
        if word.startswith("--"):
            flags.add(word.partition("=")[0])
        elif word.startswith("-") and word[1:].isalpha():
            flags.update(f"-{letter}" for letter in word[1:])
    return {same.get(flag, flag) for flag in flags}


def may_write(line: str) -> bool:
    """A quick test, to spare the parser."""
    if ">" in line and _REDIRECT.search(line):
        return True
    words = line.encode(errors="replace").translate(_SEPARATORS).split()
    if _WRITERS.isdisjoint(words):
        return False
    return not _WRITERS.intersection(words) <= {b"sed", b"perl"} or re.search(r"-\S{0,40}i", line) is not None


def changed_files(command: Command) -> Iterator[str]:
    """As far as a short table of programs tells; paths are from where the line starts."""
    words = without_own_options(unwrapped(command.words)[-1]) if command.words else ("",)
    program, *rest = words[1:] if words[:2] in (("git", "rm"), ("git", "mv")) else words
    arguments = [word for word in rest if not word.startswith("-")]
    files = list(command.writes)
    if program in _CHANGE_ALL_ARGUMENTS:
        files += arguments
    elif program in _CHANGE_THE_LAST_ARGUMENT and len(arguments) > 1:
        files.append(arguments[-1])
    elif program in ("sed", "perl") and any(
        word.startswith("--in-place") or (word[:1] == "-" != word[1:2] and "i" in word) for word in rest
    ):
        files += [word for word in arguments if word][1:]
    elif program == "dd":
        files += [word[3:] for word in rest if word.startswith("of=")]
    paths = (os.path.join(command.folder, file) for file in files if not file.startswith("/dev/"))
    return (path for path in paths if UNKNOWN not in path)


def printed_files(command: Command) -> Iterator[str]:
    words = unwrapped(command.words)[-1] if command.words else ("",)
    arguments = [word for word in words[1:] if not word.startswith("-") and UNKNOWN not in word]
    files = (
        arguments if words[0] in _PRINT_ALL_ARGUMENTS else arguments[1:] if words[0] in _PRINT_AFTER_A_PATTERN else []
    )
    return (os.path.join(command.folder, file) for file in (*files, *command.reads))


def commit_message(words: Words, feed: str) -> str | None:
    """Of `git commit`; None if it comes from an editor, a file or a variable."""
    parts = []
    for word, following in zip(words, (*words[1:], ""), strict=True):
        if word == "--message" or (word[:1] == "-" and word[1:].isalpha() and word.endswith("m")):
            parts.append(following)
        elif word.startswith("--message="):
            parts.append(word.partition("=")[2])
        elif word in ("-F", "--file") and following == "-":
            parts.append(feed)
    message = "\n\n".join(parts).strip()
    return message if message and UNKNOWN not in message else None
