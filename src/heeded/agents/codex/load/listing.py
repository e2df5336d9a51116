"""The skill listing and its budget, which counts four bytes as a token, line by line."""

from collections import Counter
from typing import NamedTuple

from heeded.agents.codex.load.config import Config
from heeded.agents.codex.load.models import context_window
from heeded.agents.codex.load.skills import listed_path, spelled
from heeded.agents.shared.definitions import (
    Definition,
    SourceFolder,
)
from heeded.agents.shared.ledger import Ledger
from heeded.system.paths import inside, join, relative
from heeded.system.world import World

LONGEST_DESCRIPTION = 1024
ELLIPSIS = "..."
_LARGEST_SETTING = 10_000
_PERCENT_OF_WINDOW = 2
# Bytes of fixed wording in a listing with full paths, and in one with a table of roots. Only the excess is charged.
_WORDING = {"with descriptions": (451, 310), "names only": (437, 296)}


class _Fit(NamedTuple):
    """How well one way of writing the listing fits. Codex chooses the one that compares as less."""

    omitted: int
    characters_lost: int
    tokens: int
    kept: tuple[int | None, ...]
    """For each skill, how many characters of its description stay; None if it is left out."""


def list_skills(
    world: World, config: Config, ledger: Ledger, roots: list[SourceFolder], enabled: list[Definition]
) -> None:
    skills = []
    for skill in enabled:
        if skill.header.by_name_only:
            ledger.skip(skill.path, "skill", "model_invocation_disabled")
        elif config.get("skills", "include_instructions", default=True):
            skills.append(skill)
        else:
            ledger.skip(skill.path, "skill", "skill_listing_off", by=config.set_by("skills", "include_instructions"))
    if not any(skill.on_disk for skill in skills):
        return
    names_only = config.feature("omit_skill_descriptions", True)
    descriptions = ["" if names_only else _capped(skill.header.description) for skill in skills]
    limit = _limit(world, config)
    forms = _forms(world, roots, skills, names_only)
    fit = min(_fit(sizes, descriptions, table, limit) for sizes, table in forms if table < limit)
    first_loser = None
    over = f"The listing may take {limit:,} tokens (skills.max_context_tokens)."
    bare = "Only its name is listed; features.omit_skill_descriptions = false adds the description."
    for skill, description, kept in zip(skills, descriptions, fit.kept, strict=True):
        if not skill.on_disk:
            continue
        if kept != len(description) and skill.source.origin != "bundled":
            first_loser = first_loser or skill.path
        if kept is None:
            ledger.skip(skill.path, "skill", "skill_listing_budget", detail=over)
            continue
        reason, detail = "skill_body_on_demand", bare if names_only else None
        if kept < len(description):
            reason, detail = "skill_listing_budget", over
        elif description and description != skill.header.description:
            reason, detail = "truncated", f"A description is cut at {LONGEST_DESCRIPTION:,} characters."
        ledger.list_entry(skill.path, "skill", skill.name, description[:kept], reason, detail=detail)
    asked = min(table + sum(map(_line_tokens, sizes, descriptions)) for sizes, table in forms)
    ledger.budget("skill listing", asked, limit, "tokens", first_loser)


def _limit(world: World, config: Config) -> int:
    chosen: int = config.get("skills", "max_context_tokens", default=0)
    if chosen > 0:
        return min(chosen, _LARGEST_SETTING)
    return max(1, context_window(world, config) * _PERCENT_OF_WINDOW // 100)


def _capped(description: str) -> str:
    if len(description) <= LONGEST_DESCRIPTION:
        return description
    return description[: LONGEST_DESCRIPTION - len(ELLIPSIS)] + ELLIPSIS


def _forms(
    world: World, roots: list[SourceFolder], skills: list[Definition], names_only: bool
) -> list[tuple[list[int], int]]:
    """Return, for full and for short paths, the bytes of each line less its description and the table's tokens."""
    disk = world.disk
    used = Counter(skill.source for skill in skills)
    in_plugin = Counter(skill.source.plugin_folder for skill in skills)
    folders = [
        disk.real(join(root.plugin_folder, "..", ".."))  # Its marketplace.
        if root.plugin and in_plugin[root.plugin_folder] == 1
        else spelled(world, root)
        for root in roots
        if used[root]
    ]
    aliases = {folder: f"r{number}" for number, folder in enumerate(dict.fromkeys(folders))}
    longest_first = sorted(aliases, key=len, reverse=True)

    def shortened(path: str) -> str:
        folder = next((each for each in longest_first if inside(path, each)), None)
        return f"{aliases[folder]}/{relative(path, folder)}" if folder else path

    def sizes(paths: list[str]) -> list[int]:
        return [_size(f"- {skill.name}: (file: {path})\n") for skill, path in zip(skills, paths, strict=True)]

    plain, with_table = _WORDING["names only" if names_only else "with descriptions"]
    table = with_table + sum(_size(f"- `{alias}` = `{folder}`\n") for folder, alias in aliases.items())
    paths = [listed_path(world, skill) for skill in skills]
    return [(sizes(paths), 0), (sizes([*map(shortened, paths)]), max(0, _tokens(table) - _tokens(plain)))]


def _fit(sizes: list[int], descriptions: list[str], table: int, limit: int) -> _Fit:
    room = limit - table
    kept: list[int | None] = []
    if sum(map(_line_tokens, sizes, descriptions)) <= room:
        kept += map(len, descriptions)
    elif sum(map(_tokens, sizes)) <= room:
        kept += _share(sizes, descriptions, room - sum(map(_tokens, sizes)))
    else:
        for tokens in map(_tokens, sizes):
            kept.append(0 if tokens <= room else None)
            room -= tokens if tokens <= room else 0
    lines = [(size, text[: length or 0]) for size, text, length in zip(sizes, descriptions, kept, strict=True)]
    tokens = sum(_line_tokens(*line) for line, length in zip(lines, kept, strict=True) if length is not None)
    lost = sum(map(len, descriptions)) - sum(len(text) for _, text in lines)
    return _Fit(kept.count(None), lost, table + tokens, tuple(kept))


def _share(sizes: list[int], descriptions: list[str], spare: int) -> list[int]:
    """Return the characters kept of each description: each gains one in turn while there are spare tokens."""
    kept = [0] * len(sizes)
    sizes = list(sizes)
    growing = [index for index, text in enumerate(descriptions) if text]
    while growing:
        still = []
        for index in growing:
            grown = sizes[index] + _size(descriptions[index][kept[index]]) + (0 if kept[index] else len(" "))
            price = _tokens(grown) - _tokens(sizes[index])
            if price <= spare:
                spare -= price
                sizes[index] = grown
                kept[index] += 1
                if kept[index] < len(descriptions[index]):
                    still.append(index)
        growing = still
    return kept


def _line_tokens(size: int, description: str) -> int:
    return _tokens(size + (_size(f"{description} ") if description else 0))


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _tokens(size: int) -> int:
    return (size + 3) // 4
