"""The two glob dialects that agents use, for `/`-separated paths. A pattern that does not parse matches nothing.

wcmatch translates the globs of both. It is imported, and a glob compiled, when a path is first matched against it.
"""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache

from msgspec import Struct

from heeded.model.errors import OverLimit
from heeded.text import patterns as user_patterns

MAX_EXPANSIONS = 1000
"""For all the patterns of one list together."""
MAX_CHARACTERS = 1024

Matcher = Callable[[str], bool]

# An agent is resolved many times in a scan, and each would wait again.
_too_slow: set[tuple[str, str]] = set()


def expand_braces(*patterns: str) -> list[str]:
    """Return the patterns with each `{a,b}` written out."""
    expanded: list[str] = []
    for pattern in map(_within_limit, patterns):
        expanded += _alternatives(pattern) if "{" in pattern else [pattern]
        if len(expanded) > MAX_EXPANSIONS:
            raise _too_many(pattern, patterns)
    return expanded


def _alternatives(pattern: str) -> list[str]:
    import bracex

    try:
        return bracex.expand(pattern, keep_escapes=True, limit=MAX_EXPANSIONS)
    except (bracex.ExpansionLimitException, RecursionError):
        raise _too_many(pattern) from None


def _too_many(pattern: str, listed: tuple[str, ...] = ()) -> OverLimit:
    cause = f"a list of patterns has over {MAX_EXPANSIONS:,} alternatives, counting those in braces"
    return OverLimit(cause, pattern, beside=listed[:MAX_EXPANSIONS])


def _within_limit(pattern: str) -> str:
    if len(pattern) > MAX_CHARACTERS:
        raise OverLimit(f"a pattern has over {MAX_CHARACTERS:,} characters", pattern)
    return pattern


def fits_stars(pattern: str, text: str) -> bool:
    """Return whether the text matches, where `*` stands for any characters, slashes too, and `?` for one."""
    return fnmatchcase(text, _within_limit(pattern).replace("[", "[[]"))


def split_commas(patterns: str) -> list[str]:
    """Split at the commas outside braces."""
    parts = []
    start = depth = 0
    for mark in re.finditer("[{},]", patterns):
        depth += {"{": 1, "}": -1, ",": 0}[mark[0]]
        if mark[0] == "," and depth <= 0:
            parts.append(patterns[start : mark.start()])
            start = mark.end()
    return [text for part in (*parts, patterns[start:]) if (text := part.strip())]


def literal_words(pattern: str) -> list[str]:
    """Return words that every match holds, longest first. From a class, group or negation on, none is certain."""
    certain = re.split(r"[\[({\\!]", pattern, maxsplit=1)[0]
    return sorted(re.findall(r"\.?[\w-]+(?:[./][\w-]+)*", certain, re.ASCII), key=len, reverse=True)


class _Glob(Struct, frozen=True):
    """One glob without braces. `written` is the pattern that it comes from, for messages."""

    text: str
    written: str
    extended: bool = False
    dot: bool = True
    ignore_case: bool = False

    def matches(self, path: str) -> bool:
        return bool(path) and bool(_compiled(self)(path))


class _IgnoreRule(Struct, frozen=True):
    """One line of a .gitignore."""

    glob: _Glob
    negated: bool
    anchored: bool
    folders_only: bool

    def matches(self, path: str) -> bool:
        return self.glob.matches(path if self.anchored else path.rpartition("/")[2])


@lru_cache(maxsize=1024)
def shell_matcher(patterns: tuple[str, ...], *, dot: bool = True) -> Matcher:
    """Return a matcher like minimatch and picomatch: braces and `**` work, and `*.ts` does not match `src/a.ts`."""
    expand_braces(*patterns)  # The limit is on the whole list.
    globs = [_Glob(text, pattern, extended=True, dot=dot) for pattern in patterns for text in expand_braces(pattern)]
    return lambda path: any(glob.matches(path) for glob in globs)


@lru_cache(maxsize=1024)
def gitignore_matcher(patterns: tuple[str, ...], *, ignore_case: bool = False, folders_win: bool = False) -> Matcher:
    """Return a matcher like .gitignore: no braces, and `*.ts` matches `src/a.ts`. A folder's path ends in `/`.

    The last pattern that matches the file decides; if none does, the last that matches one of its folders.
    With `folders_win`, as in git itself, no `!` takes a file back out of a folder that matches.
    """
    rules = [rule for pattern in reversed(patterns) if (rule := _ignore_rule(pattern, ignore_case))]

    def last_match(paths: list[str], are_folders: bool) -> bool | None:
        fitting = (rule for rule in rules if (are_folders or not rule.folders_only) and any(map(rule.matches, paths)))
        return next((not rule.negated for rule in fitting), None)

    def matches(given: str) -> bool:
        path = given.removeprefix("./").removeprefix("/")
        folders = [path[: slash.start()] for slash in re.finditer("/", path)]
        own = None if path.endswith("/") else last_match([path], False)
        if folders_win:
            return own or any(last_match([folder], True) for folder in folders)
        return bool(last_match(folders, True)) if own is None else own

    return matches


def _ignore_rule(pattern: str, ignore_case: bool) -> _IgnoreRule | None:
    """Return None for a comment, and for a line that ends in half an escape."""
    line = _within_limit(pattern) if pattern.endswith("\\ ") else _within_limit(pattern).rstrip()
    text = line.removeprefix("!").removesuffix("/")
    if line.startswith("#") or text.replace("\\\\", "").endswith("\\"):
        return None
    glob = _Glob(text.removeprefix("/"), pattern, ignore_case=ignore_case)
    return _IgnoreRule(glob, negated=line.startswith("!"), anchored="/" in text, folders_only=line.endswith("/"))


@lru_cache(maxsize=8192)
def _compiled(glob: _Glob) -> Callable[[str], object]:
    from wcmatch.glob import CASE, DOTGLOB, EXTGLOB, FORCEUNIX, GLOBSTAR, IGNORECASE, translate

    flags = GLOBSTAR | FORCEUNIX | (IGNORECASE if glob.ignore_case else CASE)
    flags |= (EXTGLOB if glob.extended else 0) | (DOTGLOB if glob.dot else 0)
    try:
        expression = "|".join(translate(glob.text, flags=flags)[0]) or "(?!)"
        if _may_be_slow(glob.text):
            return lambda path: _timed_match(expression, glob.written, path)
        return re.compile(expression).match
    except (RecursionError, re.error):
        return lambda path: False


def _may_be_slow(pattern: str) -> bool:
    """Return whether matching needs a time limit, which the standard library cannot set."""
    return "(" in pattern or pattern.count("*") > 4 or len(re.findall(r"\*+", pattern)) > 2


def _timed_match(expression: str, pattern: str, path: str) -> object:
    if (expression, path) not in _too_slow:
        try:
            return user_patterns.first_match(expression, path)
        except user_patterns.PatternTooSlow:
            _too_slow.add((expression, path))
        except user_patterns.PatternError:
            return None
    raise OverLimit(f"a pattern takes over {user_patterns.MAX_SECONDS} s on one path", pattern)
