"""Which of the project's skills a logged listing has an entry for."""

import html
import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from heeded.text.front_matter import parse_yaml, split_header
from heeded.text.words import plain

_ENTRY = re.compile(
    r"^- (?P<name>[^\s:]{1,200}(?::[^\s:]{1,200}){0,3})(?::|$)(?P<rest>.*)"
    r"|<name>(?P<tagged>[^<\n]{1,200})</name>\s*(?:<description>(?P<description>[^<]*))?",
    re.MULTILINE,
)
_COMPARED = 60
"""Characters of a description. An agent may cut the rest."""


class SkillNames(NamedTuple):
    names: frozenset[str]
    """Its folder's, and the one in its front matter."""
    description: str
    """As `plain` gives it."""


@lru_cache(maxsize=1024)
def skill_names(path: str, text: str) -> SkillNames:
    header = split_header(text)
    value = parse_yaml(header.yaml).value if header else None
    fields = value if isinstance(value, dict) else {}
    folder = path.split("/")[-2]
    return SkillNames(frozenset((folder, str(fields.get("name", folder)))), plain(str(fields.get("description", ""))))


def listed_skills(
    listings: Sequence[str], skills: Mapping[str, SkillNames], predicted: Callable[[], Container[str]]
) -> Iterator[str]:
    """Yield the skills that have an entry. Where its text does not tell which, the `predicted` ones count."""
    entries: dict[str, list[tuple[str, str]]] = {}
    for name, description in (entry for listing in listings for entry in _entries(listing)):
        entries.setdefault(name.rpartition(":")[2], []).append((name, description))
    by_name: dict[str, list[str]] = {}
    for path, skill in skills.items():
        for name in skill.names & entries.keys():
            by_name.setdefault(name, []).append(path)
    for name, paths in by_name.items():
        described = [
            path
            for path in paths
            if (start := skills[path].description[:_COMPARED]) and any(start in text for _, text in entries[name])
        ]
        if len(described) == 1:
            yield described[0]
        elif any(whole == name for whole, _ in entries[name]):
            yield from (path for path in paths if path in predicted())


def listed_names(listing: str) -> list[str]:
    return [name for name, _ in _entries(listing)]


@lru_cache(maxsize=64)
def _entries(listing: str) -> list[tuple[str, str]]:
    """Return each entry's name, and the `plain` words of its first line or its description."""
    return [
        (found["name"] or found["tagged"], plain(found["rest"] or html.unescape(found["description"] or "")))
        for found in _ENTRY.finditer(listing)
    ]
