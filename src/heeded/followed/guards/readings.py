"""What a call plainly means, where the parser alone cannot tell. The hook judges each reading."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from msgspec.structs import replace

from heeded.model.events import Call
from heeded.shell.commands import UNKNOWN, parse
from heeded.shell.wrappers import Words, unwrapped

_MAX_READINGS = 200
_LONGEST_VALUE = 1000
_VALUES = r"""\b(\w{1,100})=("[^"]*"|'[^']*'|[^\s;&|]+)|\bfor (\w{1,100}) in ([^;\n]+)"""


def readings(call: Call, patterns: Sequence[Words], programs: set[str]) -> Iterator[Call]:
    """The call, and the others that it may amount to. The rule names `patterns`, and `programs` can break it."""
    yield call
    if call.kind == "shell":
        lines = islice(_lines(call.target, patterns, programs), _MAX_READINGS)
        yield from (replace(call, target=line) for line in lines)
    else:
        changes = tuple((_behind_links(call, file), text) for file, text in call.changes)
        yield replace(call, target=_behind_links(call, call.target), changes=changes)


def _behind_links(call: Call, file: str) -> str:
    return file if "\0" in file else os.path.realpath(os.path.join(call.cwd or "", file))


def _lines(line: str, patterns: Sequence[Words], programs: set[str]) -> Iterator[str]:
    script = parse(line)
    if "$" in line:
        yield _with_values(line)
    if not script.complete:
        # Each piece that mentions a program, in case the part that could not be parsed hides it.
        pieces = re.split(r"[;&|()`\n]", line)
        yield from (piece for piece in pieces if not programs.isdisjoint(map(os.path.basename, piece.split())))
    for command in script.commands:
        if command.words[:1] == (UNKNOWN,):
            # `$GIT push` is a push, but `$TOOL x` is no more `sudo` than any other program.
            named = {words[0] for words in patterns if len(words) > 1 and not words[1].startswith("-")}
            yield from (shlex.join([program, *command.words[1:]]) for program in sorted(named))
    for source, command in pairwise(script.commands):
        if command.words[:1] == ("xargs",):
            inner = [word for word in unwrapped(command.words)[-1] if word != "{}"]
            start = f"cd {shlex.quote(command.folder)} &&"
            if source.words[:1] == ("find",):
                yield f"{start} {shlex.join(source.words)} -exec {shlex.join(inner)} {{}} +"
            elif source.words[:1] in (("ls",), ("echo",)) or source.words[:2] == ("git", "ls-files"):
                files = [word for word in source.words[1:] if not word.startswith("-") and word != "ls-files"]
                yield f"{start} {shlex.join([*inner, *files])}"


def _with_values(line: str) -> str:
    """The line with the variables that it sets itself written out."""
    values: dict[str, tuple[str, bool]] = {}
    for name, assigned, loop_name, listed in re.findall(_VALUES, line):
        text = assigned.strip("'\"") or re.sub("['\"]", "", listed)
        if len(text) <= _LONGEST_VALUE and not re.search(r"[$`\n]", text):
            values[name or loop_name] = (text, bool(loop_name))

    def value(found: re.Match[str]) -> str:
        if (name := found[2] or found[3]) not in values:
            return found[0]
        text, is_list = values[name]
        return shlex.join([text] if found[1] and not is_list else text.split())

    return re.sub(r'("?)\$(?:(\w+)|\{(\w+)\})\1', value, line)
