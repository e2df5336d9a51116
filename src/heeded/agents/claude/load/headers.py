"""Front matter as Claude Code reads it: loosely fenced, and given a second try with its values quoted."""

import re
from functools import lru_cache

from heeded.agents.claude import Since
from heeded.agents.shared.definitions import (
    FileHeader,
)
from heeded.model.errors import OverLimit
from heeded.system.paths import inside, relative
from heeded.system.world import World
from heeded.text.front_matter import Parsed, excess, parse_yaml
from heeded.text.globs import expand_braces, gitignore_matcher, split_commas
from heeded.text.lines import BOM, trim
from heeded.text.settings import strings

_OPENING = re.compile(rf"{BOM}?---[^\S\n]*\n")
_PAIR = re.compile(r"^([a-zA-Z_-]+):[ \t]++([^\r\n]+)$", re.MULTILINE)
# A line that ends in CRLF is not repaired if its value opens a tag, or a list that does not end with it.
_REPAIRABLE_CRLF = r"(?m)^([a-zA-Z_-]+:[ \t]++(?:[^\s!\[][^\r\n]*|\[[^\r\n]*\]))\r$"
_NEEDS_QUOTES = re.compile(r"[{}\[\]*&#!|>%@`]|: ")


def read_header(world: World, path: str) -> FileHeader:
    return parse_header(world.disk.text_or_empty(path), world.at_least(Since.CRLF_HEADERS_REPAIRED))


@lru_cache(maxsize=4096)
def parse_header(text: str, repairs_crlf: bool) -> FileHeader:
    opening = _OPENING.match(text)
    # Any three dashes close it, also in the middle of a value.
    end = text.find("---", opening.end()) if opening else -1
    if opening is None or end < 0:
        return FileHeader({}, text)
    yaml, body = text[opening.end() : end], text[end + 3 :].lstrip()
    parsed = _parse(yaml)
    if parsed.error and not excess(yaml):
        quoted = _PAIR.sub(_quote, re.sub(_REPAIRABLE_CRLF, r"\1", yaml) if repairs_crlf else yaml)
        parsed = _parse(re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), quoted))
    fields = parsed.value if isinstance(parsed.value, dict) else {}
    return FileHeader(fields, body, broken=bool(parsed.error), present=True)


def scope_patterns(header: FileHeader) -> tuple[str, ...]:
    """Return the patterns that `paths` limits a file to; none if it always applies."""
    return _patterns(tuple(strings(header.fields.get("paths"))))


def is_unread(header: FileHeader) -> bool:
    """Return whether the file seems to have front matter that Claude Code cannot read."""
    return header.broken or (not header.present and trim(header.body).startswith("---"))


def in_scope(patterns: tuple[str, ...], base: str, path: str) -> bool:
    return inside(path, base) and path != base and scope_matches(patterns, relative(path, base))


def scope_matches(patterns: tuple[str, ...], name: str) -> bool:
    usable = tuple(pattern for pattern in patterns if not pattern.startswith("./"))
    return gitignore_matcher(usable, ignore_case=True, folders_win=True)(name)


@lru_cache(maxsize=1024)
def _patterns(written: tuple[str, ...]) -> tuple[str, ...]:
    listed = {_tidied(part): part for item in written for part in split_commas(item)}
    try:
        patterns = tuple(filter(None, (each.removesuffix("/**") for each in expand_braces(*listed))))
    except OverLimit as error:
        beside = tuple(listed[pattern] for pattern in error.beside)
        raise OverLimit(error.cause, listed[error.text], beside=beside) from None
    return () if set(patterns) == {"**"} else patterns


def _tidied(pattern: str) -> str:
    """Remove the braces around a single word, and the spaces after commas in braces."""
    tidy = re.sub(r"\{([^{}]+)\}", lambda group: "{" + ",".join(map(str.strip, group[1].split(","))) + "}", pattern)
    return re.sub(r"\{([^{},]+)\}", r"\1", tidy)


def _parse(yaml: str) -> Parsed:
    """Parse YAML in which the last of a repeated key counts."""
    parsed = parse_yaml(yaml)
    if not (parsed.error and "duplicate key" in parsed.error):
        return parsed
    entries = {entry.partition(":")[0]: entry for entry in re.split(r"(?m)^(?=\w[\w-]*:)", yaml)}
    return parse_yaml("".join(entries.values()))


def _quote(pair: re.Match[str]) -> str:
    key, value = pair.groups()
    already_quoted = value[0] in "\"'" and value.endswith(value[0])
    is_list = value.startswith("[") and value.endswith("]") and isinstance(parse_yaml(value).value, list)
    if already_quoted or is_list or not _NEEDS_QUOTES.search(value):
        return pair[0]
    return "{}: '{}'".format(key, value.replace("'", "''"))
