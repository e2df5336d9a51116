"""The two glob dialects that agents use, for `/`-separated paths. A pattern that does not parse matches nothing."""

import re
from collections.abc import Callable
from functools import lru_cache

MAX_EXPANSIONS = 1000

Matcher = Callable[[str], bool]


def expand_braces(pattern: str) -> list[str]:
    if "{" not in pattern:
        return [pattern]
    import bracex

    try:
        return bracex.expand(pattern, keep_escapes=True, limit=MAX_EXPANSIONS)
    except (bracex.ExpansionLimitException, RecursionError):
        return []


def split_commas(patterns: str) -> list[str]:
    """Split at the commas outside braces."""
    parts = [""]
    depth = 0
    for character in patterns:
        depth += (character == "{") - (character == "}")
        if character == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += character
    return [text for part in parts if (text := part.strip())]


def literal_words(pattern: str) -> list[str]:
    """Words that every match holds, longest first. From a class, group or negation on, nothing is certain."""
    certain = re.split(r"[\[({\\!]", pattern, maxsplit=1)[0]
    return sorted(re.findall(r"\.?[\w-]+(?:[./][\w-]+)*", certain, re.ASCII), key=len, reverse=True)


@lru_cache(maxsize=1024)
def shell_matcher(patterns: tuple[str, ...], *, dot: bool = True, ignore_case: bool = False) -> Matcher:
    """As minimatch and picomatch: braces and `**` work, and `*.ts` does not match `src/a.ts`."""
    if dot and all(map(_is_plain, patterns)):
        quick = _plain_matcher([_plain_regex(pattern) for pattern in patterns], ignore_case)
        return lambda path: (quick if _is_tidy(path) else shell_matcher_of_library(patterns, dot, ignore_case))(path)
    return shell_matcher_of_library(patterns, dot, ignore_case)


@lru_cache(maxsize=1024)
def shell_matcher_of_library(patterns: tuple[str, ...], dot: bool, ignore_case: bool) -> Matcher:
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.EXTGLOB | glob.FORCEUNIX | (glob.DOTGLOB if dot else 0)
    flags |= glob.IGNORECASE if ignore_case else glob.CASE
    expanded = [each for pattern in patterns for each in expand_braces(pattern)]
    return glob.compile(expanded, flags=flags, limit=0).match if expanded else lambda _: False


@lru_cache(maxsize=1024)
def gitignore_matcher(patterns: tuple[str, ...], *, ignore_case: bool = False) -> Matcher:
    """As .gitignore: no braces, and `*.ts` matches `src/a.ts`."""
    if all(map(_is_plain, patterns)):
        anchored = (pattern if "/" in pattern else f"**/{pattern}" for pattern in patterns)
        quick = _plain_matcher([f"{_plain_regex(pattern)}(?:/.*)?" for pattern in anchored], ignore_case)
        return lambda path: (quick if _is_tidy(path) else gitignore_matcher_of_library(patterns, ignore_case))(path)
    return gitignore_matcher_of_library(patterns, ignore_case)


@lru_cache(maxsize=1024)
def gitignore_matcher_of_library(patterns: tuple[str, ...], ignore_case: bool) -> Matcher:
    from pathspec import GitIgnoreSpec

    def parses(pattern: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([pattern])
        except (ValueError, re.error):
            return False
        return True

    fold = str.lower if ignore_case else str
    spec = GitIgnoreSpec.from_lines([fold(pattern) for pattern in patterns if parses(fold(pattern))])
    return lambda path: spec.match_file(fold(path))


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
