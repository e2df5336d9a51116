"""Front matter as strict YAML 1.2. Each agent has its own rules for where it lies and which errors it repairs."""

import contextlib
import math
import re
from bisect import bisect_left
from collections import Counter
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct

MAX_CHARACTERS = 64 * 1024
MAX_ITEMS = 2000

_TOO_LONG = f"it is longer than heeded's limit of {MAX_CHARACTERS:,} characters"
_TOO_LONG_WITH_ALIASES = f"with its aliases {_TOO_LONG}"
_REWORDED = {
    "recursion limit exceeded": "it is nested deeper than heeded's limit of 128 levels",
    "repetition limit exceeded": _TOO_LONG_WITH_ALIASES,
    "did not find expected alphabetic or numeric character, while scanning an alias": "an unquoted * starts an alias",
}
_DUPLICATE = "duplicate mapping key"
# The parser takes these for line breaks, as YAML 1.1 did. They pass through it as private-use characters.
_OLD_BREAKS = str.maketrans("\x85\u2028\u2029", "\U0010fffb\U0010fffc\U0010fffd")
_OLD_BREAKS_BACK = {stand_in: character for character, stand_in in _OLD_BREAKS.items()}
_HEADER = re.compile(r"\ufeff?---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)
_LEAD_IN = r"(?s)\ufeff?(?:[ \t]*+(?><!--.*?-->|#[^\n]*+)?[ \t\r]*+\n)++(?=---)"


class FrontMatter(Struct, frozen=True):
    """A document, split at the end of its front matter."""

    yaml: str
    body: str
    lines: int
    """How many lines the front matter takes, with both fences."""


class Parsed(NamedTuple):
    """The value of some YAML, or its error. Callers share `value`: do not change it."""

    value: Any
    error: str | None = None
    line: int | None = None
    """Counted from the YAML's first line."""


def split_header(text: str) -> FrontMatter | None:
    """Split off front matter of the usual form: `---` on the first line (after a BOM, if any) and on a later one."""
    match = _HEADER.match(text)
    if match is None:
        return None
    return FrontMatter(match[1], text[match.end() :], match[1].count("\n") + 2)


class BuriedHeader(NamedTuple):
    """Front matter that counts for nothing, because something stands above it."""

    above: str
    """Such as "a comment"."""
    keys: frozenset[str]


def buried_header(text: str) -> BuriedHeader | None:
    """Return front matter that has nothing but blank lines, comments or a title above it."""
    lead_in = None if split_header(text) else re.match(_LEAD_IN, text[:4000])
    header = lead_in and split_header(text[lead_in.end() :])
    if not (lead_in and header):
        return None
    # Its values need not be valid YAML for it to be meant as front matter.
    keys = frozenset(re.findall(r"(?m)^([a-z][\w-]*+):", header.yaml))
    above = "a comment" if "<!--" in lead_in[0] else "a heading" if "#" in lead_in[0] else "a blank line"
    return BuriedHeader(above, keys) if keys else None


def excess(yaml: str) -> str | None:
    """Return the size limit that the text passes, if any."""
    if len(yaml) > MAX_CHARACTERS:
        return _TOO_LONG
    if sum(map(yaml.count, ("\n", "\r", ",", "- ", "? "))) > MAX_ITEMS:
        return f"it has more than heeded's limit of {MAX_ITEMS:,} lines and list items"
    # The parser's time grows with the square of the open brackets.
    if yaml.count("[") + yaml.count("{") > MAX_ITEMS:
        return f"it has more than heeded's limit of {MAX_ITEMS:,} opening brackets"
    return None


def passed_limit(yaml: str) -> str | None:
    """Return the limit that the YAML passes, if any, counting those on aliases and depth, which need parsing."""
    error = parse_yaml(yaml).error
    return error if error and "heeded's limit" in error else None


@lru_cache(maxsize=4096)
def parse_yaml(yaml: str, *, old_breaks: bool = False) -> Parsed:
    """Parse one YAML document. YAML past one of heeded's limits is an error too.

    With `old_breaks`, U+0085, U+2028 and U+2029 end a line, as in libyaml.
    """
    if cause := excess(yaml):
        return Parsed(None, cause, 1)
    # The parser copies what an alias names, so it must not start on what could fill the memory.
    growth = _most_growth(yaml)
    if len(yaml) * growth > 100 * MAX_CHARACTERS:
        return Parsed(None, _TOO_LONG_WITH_ALIASES, 1)
    given = yaml if old_breaks else yaml.translate(_OLD_BREAKS)
    parsed = _load(given)
    if parsed.error:
        return parsed if parsed.line else _with_line(given, parsed.error)
    if growth > 1 and len(str(parsed.value)) > MAX_CHARACTERS:
        return Parsed(None, _TOO_LONG_WITH_ALIASES, 1)
    return Parsed(_completed(parsed.value)) if "<<" in yaml or given != yaml else parsed


def with_dates(value: Any, yaml: str) -> dict[str, Any]:
    """Return the top-level fields with each unquoted date as a date, as parsers with YAML 1.1's types read it."""
    fields = dict(value) if isinstance(value, dict) else {}
    for key, written in re.findall(r"(?m)^([\w-]+):[ \t]++(\d{4}-\d\d-\d\d(?:[Tt ]\d\d?:\d\d:\d\d\S*)?)", yaml):
        if fields.get(key) == written:
            with contextlib.suppress(ValueError):
                fields[key] = date.fromisoformat(written[:10])
    return fields


def _most_growth(yaml: str) -> int:
    """Return the most times longer that its aliases can make it: each might copy all that came before."""
    if "&" not in yaml:
        return 1
    uses = Counter(re.findall(r"\*([\w-]+)", yaml, re.ASCII))
    return math.prod(1 + uses[anchor] for anchor in re.findall(r"&([\w-]+)", yaml, re.ASCII))


def _load(yaml: str) -> Parsed:
    import oryaml

    try:
        return Parsed(oryaml.loads(yaml))
    except (ValueError, TypeError) as error:
        message = str(error).removeprefix("YAML Parse Error: ")
    line = re.search(r" at line (\d+) column", message)
    cause = re.sub(r" at (line \d+ column|position) \d+", "", message)
    if cause.endswith(_DUPLICATE):
        # Its line, if there is one, is where the mapping starts.
        return Parsed(None, _DUPLICATE)
    return Parsed(None, _REWORDED.get(cause, cause), int(line[1]) if line else None)


def _with_line(yaml: str, cause: str) -> Parsed:
    """Place an error that the parser does not, on the last line of the shortest beginning that has it."""
    lines = yaml.split("\n")
    index = bisect_left(range(len(lines) - 1), True, key=lambda end: _load("\n".join(lines[: end + 1])).error == cause)
    if cause == _DUPLICATE:
        key = re.match(r"[\s-]*([\w-]+):", lines[index])
        cause = f'found duplicate key "{key[1]}"' if key else "found a duplicate key"
    return Parsed(None, cause, index + 1)


def _completed(value: Any) -> Any:
    """Put back the old line breaks, and apply the merge keys, `<<`, which most agents' parsers know."""
    if isinstance(value, str):
        return value.translate(_OLD_BREAKS_BACK)
    if isinstance(value, list):
        return [_completed(item) for item in value]
    if not isinstance(value, dict):
        return value
    own = {key: _completed(item) for key, item in value.items()}
    bases = own["<<"] if isinstance(own.get("<<"), list) else [own.get("<<")]
    if not all(isinstance(base, dict) for base in bases):
        return own
    del own["<<"]
    return {key: item for mapping in (*reversed(bases), own) for key, item in mapping.items()}
