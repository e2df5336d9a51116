"""The shell commands that count as reading a file, and so load the instruction files around it."""

import re
import shlex

from heeded.system.world import World

_OPTIONS = {
    "cat": r"(?:-n |--number )?",
    "nl": "",
    "head": r"(?:-n ?\d+ |-\d+ |--lines=\d+ )?",
    "tail": r"(?:-n ?\d+ |-\d+ |--lines=\d+ )?",
    "sed": r"-n \d+(?:,\d+)?p ",
}
_SEARCH_OPTION = re.compile(r"-[niEFGPwxHh]+|-[ABC]\d+")
_SILENT = ("echo", "printf", "true", ":")


def files_read(world: World, command: str) -> list[str]:
    """Return the files that a line reads; none unless each command reads one file plainly or prints a constant."""
    if re.search(r"[|<>$`]", command):
        return []
    lexer = shlex.shlex(command, posix=True, punctuation_chars=";&")
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in (";", "&&"):
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:
        return []
    reads = [words for words in commands if words and words[0] not in _SILENT]
    return [world.expand(words[-1]) for words in reads] if all(_reads(world, words) for words in reads) else []


def _reads(world: World, words: list[str]) -> bool:
    program, between, path = words[0], words[1:-1], world.expand(words[-1])
    if not world.disk.is_file(path):
        return False
    if program in _OPTIONS:
        return len(words) > 1 and bool(re.fullmatch(_OPTIONS[program], "".join(f"{word} " for word in between)))
    if program not in ("grep", "egrep", "fgrep", "rg") or not between:
        return False
    *options, pattern = between
    if pattern.startswith("-") or not all(map(_SEARCH_OPTION.fullmatch, options)):
        return False
    # A search that finds nothing fails, and then loads nothing. Only a plain word is looked for here.
    text = world.disk.text_or_empty(path)
    if any("i" in option for option in options):
        pattern, text = pattern.lower(), text.lower()
    return pattern in text or not re.fullmatch(r"[\w ]+", pattern)
