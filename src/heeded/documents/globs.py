"""The two glob dialects that agents use, for `/`-separated paths. A pattern that does not parse matches nothing."""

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


@lru_cache(maxsize=1024)
def shell_matcher(patterns: tuple[str, ...], *, dot: bool = True, ignore_case: bool = False) -> Matcher:
    """As minimatch and picomatch: braces and `**` work, and `*.ts` does not match `src/a.ts`."""
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.EXTGLOB | glob.FORCEUNIX | (glob.DOTGLOB if dot else 0)
    flags |= glob.IGNORECASE if ignore_case else glob.CASE
    expanded = [each for pattern in patterns for each in expand_braces(pattern)]
    return glob.compile(expanded, flags=flags, limit=0).match if expanded else lambda _: False


@lru_cache(maxsize=1024)
def gitignore_matcher(patterns: tuple[str, ...], *, ignore_case: bool = False) -> Matcher:
    """As .gitignore: no braces, and `*.ts` matches `src/a.ts`."""
    import re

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
