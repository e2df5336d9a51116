"""The two glob dialects that agents use, for `/`-separated paths. A pattern that does not parse matches nothing."""

import contextlib
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from typing import Any

from heeded.model.errors import OverLimit
from heeded.text import patterns as user_patterns

MAX_EXPANSIONS = 1000
"""For all the patterns of one list together."""
MAX_CHARACTERS = 1024

Matcher = Callable[[str], bool]

# An agent is resolved many times in a scan, and each would wait again.
_too_slow: set[tuple[Any, str]] = set()


def expand_braces(*patterns: str) -> list[str]:
    expanded: list[str] = []
    for pattern in map(_short, patterns):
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


def _short(pattern: str) -> str:
    if len(pattern) > MAX_CHARACTERS:
        raise OverLimit(f"a pattern has over {MAX_CHARACTERS:,} characters", pattern)
    return pattern


def fits_stars(pattern: str, text: str) -> bool:
    """`*` stands for any characters, slashes too, and `?` for one."""
    return fnmatchcase(text, _short(pattern).replace("[", "[[]"))


def split_commas(patterns: str) -> list[str]:
    """Split at the commas outside braces."""
    parts = []
    start = depth = 0
    for mark in re.finditer("[{},]", patterns):
        depth += (mark[0] == "{") - (mark[0] == "}")
        if mark[0] == "," and depth <= 0:
            parts.append(patterns[start : mark.start()])
            start = mark.end()
    return [text for part in (*parts, patterns[start:]) if (text := part.strip())]


def literal_words(pattern: str) -> list[str]:
    """Words that every match holds, longest first. From a class, group or negation on, nothing is certain."""
    certain = re.split(r"[\[({\\!]", pattern, maxsplit=1)[0]
    return sorted(re.findall(r"\.?[\w-]+(?:[./][\w-]+)*", certain, re.ASCII), key=len, reverse=True)


@lru_cache(maxsize=1024)
def shell_matcher(patterns: tuple[str, ...], *, dot: bool = True, ignore_case: bool = False) -> Matcher:
    """As minimatch and picomatch: braces and `**` work, and `*.ts` does not match `src/a.ts`."""
    if dot and all(map(_is_plain, expanded := expand_braces(*patterns))):
        quick = _plain_matcher([_plain_regex(pattern) for pattern in expanded], ignore_case)
        return lambda path: (quick if _is_tidy(path) else shell_matcher_of_library(patterns, dot, ignore_case))(path)
    return shell_matcher_of_library(patterns, dot, ignore_case)


@lru_cache(maxsize=1024)
def shell_matcher_of_library(patterns: tuple[str, ...], dot: bool, ignore_case: bool) -> Matcher:
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.EXTGLOB | glob.FORCEUNIX | (glob.DOTGLOB if dot else 0)
    flags |= glob.IGNORECASE if ignore_case else glob.CASE
    tests: list[Callable[[str], Any]] = []
    for pattern in patterns:
        with contextlib.suppress(RecursionError, re.error):
            if _may_be_slow(pattern):
                expressions = glob.translate(expand_braces(pattern), flags=flags, limit=0)[0]
                tests += [partial(_timed_match, expression, pattern) for expression in expressions]
            else:
                tests.append(glob.compile(expand_braces(pattern), flags=flags, limit=0).match)
    return lambda path: bool(path) and any(test(path) for test in tests)


@lru_cache(maxsize=1024)
def gitignore_matcher(patterns: tuple[str, ...], *, ignore_case: bool = False) -> Matcher:
    """As .gitignore: no braces, and `*.ts` matches `src/a.ts`."""
    if all(map(_is_plain, map(_short, patterns))):
        anchored = (pattern if "/" in pattern else f"**/{pattern}" for pattern in patterns)
        quick = _plain_matcher([f"{_plain_regex(pattern)}(?:/.*)?" for pattern in anchored], ignore_case)
        return lambda path: (quick if _is_tidy(path) else gitignore_matcher_of_library(patterns, ignore_case))(path)
    return gitignore_matcher_of_library(patterns, ignore_case)


@lru_cache(maxsize=1024)
def gitignore_matcher_of_library(patterns: tuple[str, ...], ignore_case: bool) -> Matcher:
    from pathspec import GitIgnoreSpec
    from pathspec.pattern import RegexMatchResult
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    fold = str.lower if ignore_case else str

    class Timed(GitIgnoreSpecPattern):
        def __init__(self, written: str) -> None:
            super().__init__(fold(written))
            self.written = written

        def match_file(self, file: Any) -> RegexMatchResult | None:
            found = self.regex and _timed_match(self.regex.pattern, self.written, file)
            return RegexMatchResult(found) if found else None

    usable: list[Any] = []
    for pattern in map(_short, patterns):
        with contextlib.suppress(ValueError, re.error):
            usable.append(Timed(pattern) if _may_be_slow(pattern) else GitIgnoreSpecPattern(fold(pattern)))
    spec = GitIgnoreSpec(usable, backend="simple")
    return lambda path: spec.match_file(fold(path))


def _may_be_slow(pattern: str) -> bool:
    return "(" in pattern or pattern.count("*") > 4 or len(re.findall(r"\*+", pattern)) > 2


def _timed_match(expression: Any, pattern: str, path: str) -> Any:
    if (expression, path) not in _too_slow:
        try:
            return user_patterns.first_match(expression, path)
        except user_patterns.PatternTooSlow:
            _too_slow.add((expression, path))
        except user_patterns.PatternError:
            return None
    raise OverLimit(f"a pattern takes over {user_patterns.MAX_SECONDS} s on one path", pattern)


def _is_plain(pattern: str) -> bool:
    """Most patterns are names and a few stars, and importing either library costs a fifth of a scan."""
    parts = pattern.split("/")
    is_simple = all(part == "**" or (re.fullmatch(r"[\w.-]*\*?[\w.-]*", part) and part.strip(".")) for part in parts)
    return is_simple and pattern.isascii() and parts.count("**") <= 2


def _is_tidy(path: str) -> bool:
    wrapped = f"/{path}/"
    return "//" not in wrapped and "./" not in wrapped


def _plain_regex(pattern: str) -> str:
    *folders, last = pattern.split("/")

    def name(part: str) -> str:
        return "(?=[^/])" + re.escape(part).replace(r"\*", "[^/]*")

    return "".join("(?:[^/]+/)*" if part == "**" else f"{name(part)}/" for part in folders) + (
        ".+" if last == "**" else name(last)
    )


def _plain_matcher(regexes: list[str], ignore_case: bool) -> Matcher:
    compiled = re.compile("|".join(regexes) or "(?!)", re.DOTALL | (re.IGNORECASE if ignore_case else 0))
    return lambda path: compiled.fullmatch(path) is not None
