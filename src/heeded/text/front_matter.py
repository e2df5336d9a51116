"""Strict YAML 1.2 for front matter. Where the header lies, and what is forgiven, differs by agent."""

import re
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec import Struct

MAX_CHARACTERS = 64 * 1024
MAX_ITEMS = 2000
MAX_DEPTH = 100

_TOO_LONG = f"it is longer than heeded's limit of {MAX_CHARACTERS:,} characters"
_TOO_DEEP = f"it is nested deeper than heeded's limit of {MAX_DEPTH} levels"
_HEADER = re.compile(r"\ufeff?---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"( *)(?:([A-Za-z][\w-]*):|(-))(?: ++(.*[^ ])?)? *+")
_PLAIN = re.compile(r"[^\W\d_](?:[^:#]|:(?=\S)|(?<=\S)#)*")
_QUOTED = re.compile(r"\"([^\"\\]*)\"|'([^']*)'")
_WORDS = {
    spelling: value
    for word, value in (("true", True), ("false", False), ("null", None))
    for spelling in (word, word.title(), word.upper())
}


class Header(Struct, frozen=True):
    yaml: str
    body: str
    lines: int
    """How many lines the header takes, with both fences."""


class Parsed(NamedTuple):
    """`value` is shared between callers: do not change it. `line` counts from the YAML's first line."""

    value: Any
    error: str | None = None
    line: int | None = None


class _NotSimple(Exception):
    pass


def split_header(text: str) -> Header | None:
    """The usual form: `---` on the first line (after a BOM, if any) and on a later one."""
    match = _HEADER.match(text)
    if match is None:
        return None
    return Header(match[1], text[match.end() :], match[1].count("\n") + 2)


def excess(yaml: str) -> str | None:
    """The limit that it passes, if any."""
    if len(yaml) > MAX_CHARACTERS:
        return _TOO_LONG
    if len(yaml) > MAX_ITEMS and sum(map(yaml.count, ("\n", "\r", ",", "- ", "? "))) > MAX_ITEMS:
        return f"it has more than heeded's limit of {MAX_ITEMS:,} lines and list items"
    if yaml.count("[") + yaml.count("{") > MAX_DEPTH:
        steps = (1 if bracket in "[{" else -1 for bracket in re.findall(r"[\[\]{}]", yaml))
        if max(accumulate(steps, lambda depth, step: max(0, depth + step))) > MAX_DEPTH:
            return _TOO_DEEP
    return None


def passed_limit(yaml: str) -> str | None:
    """As `excess`, with the limits that only parsing shows: aliases that multiply, and deep blocks."""
    may_grow = ("&" in yaml and "*" in yaml) or yaml.count("- ") + yaml.count("\n") > MAX_DEPTH
    error = parse_yaml(yaml).error if may_grow else excess(yaml)
    return error if error and "heeded's limit" in error else None


@lru_cache(maxsize=4096)
def parse_yaml(yaml: str) -> Parsed:
    if cause := excess(yaml):
        return Parsed(None, cause, 1)
    try:
        return Parsed(_parse_simple(yaml))
    except _NotSimple:
        return _starred_value(yaml) or parse_with_library(yaml)


def _starred_value(yaml: str) -> Parsed | None:
    """The commonest fault, `globs: *.ts`, which YAML reads as an alias."""
    found = re.search(r"(?m)^[a-z]+: \*([\w./*-]+)\r?$", yaml)
    if found is None or "&" in yaml:
        return None
    try:
        _parse_simple(yaml.replace(found[0], found[0].replace("*", "x")))
    except _NotSimple:
        return None
    return Parsed(None, f"found undefined alias {found[1]!r}", yaml.count("\n", 0, found.start()) + 1)


def parse_with_library(yaml: str) -> Parsed:
    import warnings

    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        with warnings.catch_warnings(action="ignore"):
            reader = YAML(typ="safe", pure=True)
            if "&" in yaml and "*" in yaml and _written_out(reader.compose(yaml), {}) > MAX_CHARACTERS:
                return Parsed(None, f"with its aliases {_TOO_LONG}", 1)
            return Parsed(reader.load(yaml))
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        return Parsed(None, problem.partition(" with value ")[0], mark.line + 1 if mark else 1)
    except RecursionError:
        return Parsed(None, _TOO_DEEP, 1)
    except (ValueError, TypeError, KeyError, AssertionError, OverflowError) as error:
        return Parsed(None, str(error), 1)


def _written_out(node: Any, sizes: dict[int, int]) -> int:
    """Its length with each alias replaced. One that holds itself has no end."""
    if node is None or isinstance(node.value, str):
        return 1 + len(node.value) if node else 0
    if id(node) not in sizes:
        sizes[id(node)] = MAX_CHARACTERS
        parts = (part for item in node.value for part in (item if isinstance(item, tuple) else [item]))
        sizes[id(node)] = 1 + sum(_written_out(part, sizes) for part in parts)
    return sizes[id(node)]


def _parse_simple(yaml: str) -> dict[str, Any]:
    """Nearly every header is a few plain keys, and importing the library costs a quarter of a scan."""
    lines = yaml.replace("\r\n", "\n").split("\n")
    if not all(line.isprintable() for line in lines):
        raise _NotSimple
    result: dict[str, Any] = {}
    index = 0
    while index < len(lines):
        line = lines[index]
        index += 1
        if not line or line.startswith("#"):
            continue
        entry = _ENTRY.fullmatch(line)
        if entry is None or entry[1] or not entry[2] or entry[2] in result or entry[2] in _WORDS:
            raise _NotSimple
        start = index
        while index < len(lines) and lines[index].startswith((" ", "- ")):
            index += 1
        nested = lines[start:index]
        # A block's ending depends on what follows it.
        if nested and index >= len(lines):
            raise _NotSimple
        result[entry[2]] = _nested(entry[4], nested) if nested else _scalar(entry[4])
    if not result:
        raise _NotSimple
    return result


def _nested(opener: str | None, lines: list[str]) -> Any:
    indent = len(lines[0]) - len(lines[0].lstrip(" "))
    texts = [line[indent:] for line in lines]
    if any(line[:indent].strip() or text[:1] in ("", " ") for line, text in zip(lines, texts, strict=True)):
        raise _NotSimple
    if indent and opener in (">", ">-", "|", "|-"):
        return (" " if opener[0] == ">" else "\n").join(texts) + ("" if opener.endswith("-") else "\n")
    joined = " ".join(text.strip(" ") for text in (opener or "", *texts)).strip(" ")
    if indent and _PLAIN.fullmatch(joined):
        return _scalar(joined)
    entries = [entry for text in texts if (entry := _ENTRY.fullmatch(text))]
    if opener or len(entries) != len(texts):
        raise _NotSimple
    if all(entry[3] for entry in entries):
        return [_scalar(entry[4]) for entry in entries]
    mapping = {entry[2]: _scalar(entry[4]) for entry in entries}
    if not indent or None in mapping or len(mapping) != len(entries) or _WORDS.keys() & mapping.keys():
        raise _NotSimple
    return mapping


def _scalar(text: str | None) -> Any:
    if not text:
        return None
    if text in _WORDS:
        return _WORDS[text]
    if _PLAIN.fullmatch(text):
        return text
    if quoted := _QUOTED.fullmatch(text):
        return quoted[1] or quoted[2] or ""
    if _PLAIN.fullmatch(uncommented := text.partition(" #")[0].rstrip(" ")):
        return _scalar(uncommented)
    if re.fullmatch(r"\[[\w ,.-]*[\w]\]", text) and all(items := [item.strip(" ") for item in text[1:-1].split(",")]):
        return [_scalar(item) for item in items]
    raise _NotSimple
