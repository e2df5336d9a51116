"""The commands that the instructions prescribe, and the sessions in which they failed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from heeded.on_disk.files import STANDING_KINDS, InstructionFile
from heeded.read.entries import Entry, Run
from heeded.read.outcomes import ending
from heeded.read.timeline import Timeline
from heeded.shell.argv import Words, usual_spelling
from heeded.shell.summaries import plain_lines, purposes
from heeded.system.world import World
from heeded.text.outline import blocks

MAX_PRESCRIBED = 500
_SHELL_FENCE = re.compile(r"(?i)[`~]{3}\s*(?:(?:ba|z)?sh|shell|console|terminal|powershell|pwsh)?\s*$")
_BAN = re.compile(r"(?i)\b(?:never|not|don['’]t|avoid|wrong|bad|incorrect|instead of|deprecated)\b|[❌✗]")
_WORD = re.compile(r"[\w./@:=-]+")
_WRAPPED = ("git", "gh", "npm", "pnpm", "yarn", "bun", "cargo", "go", "make", "pytest", "docker", "python")
_NAME = r"""[`'"“]?(?P<name{}>[\w./@:=-]+)"""
# What a shell or a runner says when it does not know what it was told to run.
_NOT_STARTED = re.compile(
    "|".join(
        each.replace("NAME", _NAME.format(index))
        for index, each in enumerate(
            (
                r"(?:command not found|no such file or directory|permission denied): NAME",
                (
                    r"(?:^|: | term )NAME['\"]?(?:: (?:command not found|not found|No such file or directory)| is "
                    r"not recognized)"
                ),
                r"(?:Missing script:|Script not found|No rule to make target|contain recipe|Failed to spawn:) NAME",
                r"(?:Command|no task|Could not find task) NAME\W* (?:not found|found|in project)",
                (
                    r"(?:[Uu]nrecognized|[Uu]nknown|[Uu]nexpected|[Nn]o such) (?:(?:sub)?command|option|flag|"
                    r"arguments?):? NAME"
                ),
                r"python[\d.]*: No module named NAME",
            )
        )
    )
)
# Each of those holds one of these, which are far quicker to look for.
_SIGNS = (
    *("found", " such ", "permission denied", "recognized", "Missing script", "No rule to make", "contain recipe"),
    *("Failed to spawn", "in project", "nknown ", "nexpected ", "No module named"),
)
_ERROR_CHARACTERS = 3000


class Prescribed(NamedTuple):
    words: Words
    file: str
    line: int
    is_prefix: bool = False
    """It is to stand before other commands."""

    @property
    def command(self) -> str:
        return " ".join(self.words)


class Failure(NamedTuple):
    entry: Entry
    error: str | None
    """The line that says why it could not start; None if it ran, and never passed."""


def prescribed_commands(world: World, files: Iterable[InstructionFile]) -> tuple[Prescribed, ...]:
    """Return the commands in the standing instructions, each once. All that share a prefix count as that prefix."""
    found = [
        Prescribed(words, file.path, line)
        for file in files
        if file.kind in STANDING_KINDS
        for line, words in commands_in(world.ungarbled(file.path))
    ]
    wrapping = {each.words[:2] for each in found if each.words[1:2] and each.words[1] in _WRAPPED}
    counts = Counter(program for program, _ in wrapping if program not in ("sudo", "npx", "which", *_WRAPPED))
    by_words: dict[Words, Prescribed] = {}
    for each in found:
        if counts[each.words[0]] > 1 or each.words[1:] == ("…",):
            by_words.setdefault(each.words[:1], each._replace(words=each.words[:1], is_prefix=True))
        elif len(each.words) > 1 or purposes(each.words) or each.words[0].startswith("./"):
            by_words.setdefault(each.words, each)
    return tuple(by_words.values())[:MAX_PRESCRIBED]


def commands_in(text: str) -> Iterator[tuple[int, Words]]:
    """Yield the commands that a text says to run, each with its line."""
    lines = text.split("\n")
    for block in blocks(text):
        numbered = list(enumerate(lines[block.first - 1 : block.last], block.first))
        if block.form != "code":
            for number, line in numbered:
                for span in re.finditer(r"`([^`]+)`", line):
                    if not _BAN.search(re.split(r"[.;] ", line[max(0, span.start() - 80) : span.start()])[-1]):
                        is_prefix = " " not in span[1].strip() and re.search(r"(?i)prefix.{0,30}commands?", line)
                        yield from ((number, (*words, "…") if is_prefix else words) for words in _split(span[1]))
        elif numbered and _SHELL_FENCE.search(numbered[0][1]):
            is_banned = False
            for number, line in numbered[1:]:
                command, _, comment = line.partition("#")
                is_banned = is_banned if command.strip() else bool(_BAN.search(comment))
                if not is_banned and not _BAN.search(comment):
                    yield from ((number, words) for words in _split(command.strip().removeprefix("$ ")))


def _split(line: str) -> Iterator[Words]:
    """Yield each command's words up to the first that is a placeholder or needs a shell."""
    for part in re.split(r"&&|;", line[:1000]):
        words: list[str] = []
        for word in part.split():
            if not _WORD.fullmatch(word):
                break
            if words or "=" not in word:
                words.append(word)
        if words and not words[0].startswith("-") and words[0] != "cd":
            yield tuple(words)


def tried(prescribed: Prescribed, timeline: Timeline) -> list[Run]:
    """Return a session's runs of the command as it is prescribed, with or without more arguments."""
    if prescribed.command not in timeline.all_commands:
        return []
    size = len(prescribed.words)
    return [
        Run(entry, command, usual_spelling(command.words), script, order)
        for entry, line in timeline.shell_calls
        if prescribed.command in line and not entry.refused
        for script in [timeline.script(entry)]
        for order, command in enumerate(script.commands)
        if command.words[:size] == prescribed.words
    ]


def failure(prescribed: Prescribed, runs: list[Run]) -> Failure | None:
    """Return the first run that could not start for what is prescribed, or the last of runs that all failed."""
    for run in runs:
        if error := _not_started(run, run.command.words if prescribed.is_prefix else prescribed.words):
            return Failure(run.entry, error)
    exact = [run for run in runs if run.command.words == prescribed.words]
    # A linter that fails has found something, which is its job.
    is_judged = exact and purposes(prescribed.words) not in (None, {"lint"})
    if is_judged and all(ending(run) == "failed" for run in reversed(exact)):
        return Failure(exact[-1].entry, None)
    return None


def _not_started(run: Run, words: Words) -> str | None:
    output = run.entry.output
    if run.passed or len(output) > _ERROR_CHARACTERS:
        return None
    signs = [sign for sign in _SIGNS if sign in output or "\x1b" in output]
    for line in plain_lines(output) if signs else ():
        if any(map(line.__contains__, signs)) and (found := _NOT_STARTED.search(line)):
            name = next(filter(None, found.groups())).rstrip(".:")
            # A file that is missing is the fault of the command only if it is the program.
            own = words[:1] if "uch file" in found[0] else words
            if any(name in (word, word.partition("=")[0]) for word in own):
                return line.strip()
    return None
