"""The exact cause, and its fix, behind the reasons that have several."""

import os
import re

from msgspec.structs import replace

from heeded.agents.shared.reasons import Skip
from heeded.model.record import Kind
from heeded.system.paths import join, relative
from heeded.system.places import SKILL_FILE
from heeded.system.world import World
from heeded.text.front_matter import Parsed, buried_header, parse_yaml, split_header
from heeded.text.lines import BOM

INVALID = "invalid_front_matter"
MOVE_HEADER_UP = "Make --- the first line, and move what stands above it below the front matter."
_QUOTE_VALUE = "Put that value in quotes, on one line."


def exact_cause(world: World, path: str, kind: Kind, given: Skip) -> Skip:
    """Return what the file itself shows to be the cause. Otherwise the resolver's own account stands."""
    if given.reason == INVALID:
        text = world.disk.text_or_empty(path)
        found = _of_fences(text) or (given if given.detail else _of_yaml(world, path, given))
        return replace(found, fix=yaml_fix(text, _QUOTE_VALUE)) if found.fix == _QUOTE_VALUE else found
    if given.reason == "broken_symlink" and world.disk.is_link(path):
        return _of_link(world, path)
    if given.reason == "skill_layout" and kind == "skill" and not given.detail:
        return _of_layout(world, path)
    return given


def lacks(*keys: str) -> Skip:
    """Return the cause for front matter without these keys."""
    lines = " and ".join(f"`{key}: …`" for key in keys)
    return Skip(INVALID, None, f"Its front matter has no {' and no '.join(keys)}.", f"Add {lines} to it.")


def not_yaml(parsed: Parsed | None) -> Skip:
    if parsed is None or parsed.error is None:
        return Skip(INVALID, None, "Its front matter is not a list of keys and values.", "Write it as `key: value`.")
    cause = f"Its front matter is not valid YAML in line {(parsed.line or 1) + 1} ({parsed.error})."
    fix = "Keep one of the two." if "duplicate" in parsed.error else _QUOTE_VALUE
    return Skip(INVALID, None, cause, fix)


def yaml_fix(text: str, usual: str) -> str:
    """Return the fix for a file's broken front matter: `usual`, unless quotes around a value would not mend it."""
    header = split_header(text)
    parsed = parse_yaml(header.yaml) if header else None
    if not (header and parsed and parsed.error and parsed.line):
        return usual
    *above, line = header.yaml.split("\n")[: parsed.line]
    if "duplicate" in parsed.error:
        return "Keep one of the two."
    # The parser stumbles only in the next line.
    if unspaced := re.search(r"(?m)^([\w-]+):(?:\xa0|[^\s/])", "\n".join([*above[-1:], line])):
        return f"Put a plain space right after `{unspaced[1]}:`."
    if re.match(r" *\t", line):
        return "Indent with spaces, not tabs."
    if re.match(r" *[*@`%][^:]*:(?:\s|$)", line):
        return "Put the key in quotes."
    before = next((each for each in reversed(above) if each.strip()), "")
    key, entry = re.match(r"( *)[\w-]+:(?:\s|$)", line), re.match(r"( *)[\w-]+: +[^\s|>#]", before)
    # A key that is valid where it stands leaves its value to blame.
    if key and entry and key[1] != entry[1] and parse_yaml("\n".join([*above, f"{key[0]} x"])).error:
        return "Align the key with the one above it. If the line is part of that key's value, quote the value."
    return usual


def _of_fences(text: str) -> Skip | None:
    if split_header(text):
        return None
    if re.match(r"\ufeff?---\r(?!\n)", text):
        return Skip(INVALID, None, "Its lines end in a carriage return alone.", "Save it with LF line ends.")
    if buried := buried_header(text):
        return Skip(INVALID, None, f"{buried.above.capitalize()} stands above its front matter.", MOVE_HEADER_UP)
    if text.removeprefix(BOM).partition("\n")[0].rstrip() == "---":
        return Skip(INVALID, None, "Its front matter is not closed.", "End it with --- on a line of its own.")
    return Skip(INVALID, None, "It does not start with front matter.")


def _of_yaml(world: World, path: str, given: Skip) -> Skip:
    header = split_header(world.disk.text_or_empty(path))
    parsed = parse_yaml(header.yaml) if header else None
    return not_yaml(parsed) if parsed and parsed.error else given


def _of_link(world: World, path: str) -> Skip:
    disk = world.disk
    target, folder = disk.link_target(path), os.path.dirname(path)
    real, as_seen = disk.real(folder), join(folder, target)
    if real != folder and disk.exists(as_seen):
        cause = f"It is a link to {target}, which leads nowhere from its real folder, {world.shown(real)}."
        return Skip("broken_symlink", None, cause, f"Point the link at {relative(disk.real(as_seen), real)}.")
    cause = f"It is a link to {target}, which does not exist."
    return Skip(
        "broken_symlink", None, cause, "Correct the link, whose target starts from its own folder, or remove it."
    )


def _of_layout(world: World, path: str) -> Skip:
    folder, name = os.path.split(path)
    parts = world.shown(path).split("/")
    top = max((index for index, part in enumerate(parts[:-1]) if part in ("skills", "skill")), default=None)
    if top is None:
        return Skip("skill_layout")
    skills, depth = "/".join(parts[: top + 1]), len(parts) - top - 2
    if depth == 0:
        own = "NAME" if name.lower() == SKILL_FILE.lower() else name.partition(".")[0]
        cause, fix = "A skill needs a folder of its own.", f"Move it to {skills}/{own}/{SKILL_FILE}."
        return Skip("skill_layout", None, cause, fix)
    if depth > 1 and name.lower() == SKILL_FILE.lower():
        fix = f"Move its folder to {skills}/{os.path.basename(folder)}, or put a link to it there."
        return Skip("skill_layout", None, f"It lies {depth} folders below {skills}, where it is not looked for.", fix)
    return Skip("skill_layout")
