"""Noticing that a rule's instruction was reworded or removed, and confirming the rule for the new wording."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from heeded.followed.rules.tables import config_path
from heeded.followed.rules.wording import in_words
from heeded.followed.rules.written import real_path, written_rules
from heeded.loaded.instruction_files import instruction_files
from heeded.loaded.survey import Project
from heeded.model.errors import InputError
from heeded.model.record import SCHEMA
from heeded.model.rules import Rule
from heeded.on_disk.anchors import holders, line_of
from heeded.on_disk.files import ParsedInstruction, is_personal_file, parts_of
from heeded.project.config import CONFIG_FILE
from heeded.project.setup import DEFAULT, Setup, edited, from_folder
from heeded.system.paths import StrPath
from heeded.system.world import World
from heeded.system.writing import locked_files, write_atomically
from heeded.text.encodings import is_utf8
from heeded.text.lines import split
from heeded.text.secrets import redact, redact_all
from heeded.text.settings import require_known
from heeded.text.words import plain, terms

_DIGEST_LENGTH = 12
_ANCHOR_WORDS = 12
_LEAST_SHARED = 0.4
"""Of a lost text's words, the share that an instruction must have to be offered as its new wording."""


class Outdated(NamedTuple):
    """Why a rule is out of date, and where its instruction seems to be."""

    is_lost: bool
    """Its text is not in its file, so no session is held to it."""
    file: str
    line: int | None


class Confirmation(Struct, frozen=True, kw_only=True):
    """A rule, tied anew to an instruction."""

    id: str
    file: str
    line: int
    instruction: str
    """The instruction's words as they are today."""
    in_words: str
    text: str
    wording: str


class Confirmations(Struct, frozen=True, kw_only=True):
    """The rules that were out of date."""

    schema: int = SCHEMA
    rules: tuple[Confirmation, ...]
    lost: tuple[str, ...] = ()
    """The ids of those whose instruction was not found. They stay out of date."""


def part_at(text: str, line: int) -> ParsedInstruction:
    """Return the instruction at a line. A line that is in none, such as a heading, stands for itself."""
    for part in parts_of("", text):
        if any(first <= line <= last for first, last in part.lines):
            return part
    return ParsedInstruction("paragraph", ((line, line),), "", split(text)[line - 1].lstrip("# ").strip())


def wording_at(text: str, line: int) -> str:
    """Return a digest of the words of the instruction at a line, whatever their case, markup and wrapping."""
    return _digest(part_at(text, line))


def _digest(part: ParsedInstruction) -> str:
    # A link's address and a tag are markup.
    words = re.sub(r"(?<=\])\([^()\s]*\)|</?(?:b|i|u|em|strong|code|br)\s?/?>", " ", part.text)
    return hashlib.sha256(ascii((terms(words), terms(part.code))).encode()).hexdigest()[:_DIGEST_LENGTH]


def outdated(world: World, rule: Rule) -> Outdated | None:
    """Return how a rule is out of date, if it is. A personal file that is not on this machine cannot tell."""
    if is_personal_file(rule.file) and not world.disk.exists(world.absolute(rule.file)):
        return None
    text = world.readable(rule.file)
    if (line := line_of(text, rule.text)) is None:
        return Outdated(True, *_likely_place(world, rule))
    if rule.wording is None or rule.wording in map(_digest, [*holders(text, rule.text), part_at(text, line)]):
        return None
    return Outdated(False, rule.file, line)


def _likely_place(world: World, rule: Rule) -> tuple[str, int | None]:
    """Return where a lost text has moved to, or else the instruction of its file that has most of its words."""
    for file in instruction_files(Project(world)):
        if not is_personal_file(file.path) and (line := line_of(world.readable(file.path), rule.text)):
            return file.path, line
    wanted = set(plain(rule.text).split())
    parts = parts_of("", world.readable(rule.file))
    shares = {part.lines[0][0]: len(wanted & set(plain(part.text).split())) / len(wanted) for part in parts}
    best = max(shares, key=shares.__getitem__, default=None)
    return rule.file, best if best and shares[best] >= _LEAST_SHARED else None


def anchor_for(text: str, line: int) -> str:
    """Return the first words of the instruction at a line: enough of them to be found there, and not elsewhere."""
    part = part_at(text, line)
    words = part.text.split()
    for count in range(_ANCHOR_WORDS, len(words), _ANCHOR_WORDS):
        if holders(text, start := " ".join(words[:count]))[:1] == [part]:
            return start
    return " ".join(words)


def confirm_rules(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    ids: Sequence[str] = (),
    place: str | None = None,
    write: bool = False,
) -> Confirmations:
    """Tie rules that are out of date to their instructions as they are worded today. `write` edits `heeded.toml`.

    A rule whose text is gone needs its id, and the instruction's `place`, as FILE:LINE.
    """
    world = setup.open(folder)
    if place and not ids:
        raise InputError(f"give --id too, to say which rule stands at {place}")
    with locked_files([config_path(world)] if write else []):
        world = edited(world, {})
        rules = written_rules(world).rules
        for identity in ids:
            if not rules:
                raise InputError(f"{CONFIG_FILE} has no rule {identity!r}")
            require_known("rule", identity, [rule.id for rule in rules.values()], "--id")
        chosen = {index: rule for index, rule in rules.items() if rule.id in ids or not ids}
        found = dict(_confirmations(world, chosen, _named_place(world, place) if place else None))
        confirmed = {index: one for index, one in found.items() if one}
        if write and confirmed:
            _rewrite(world, confirmed)
    lost = tuple(rules[index].id for index in found if index not in confirmed)
    shown: Confirmations = redact_all(Confirmations(rules=tuple(confirmed.values()), lost=lost), world.to_mask)
    return shown


def _named_place(world: World, place: str) -> tuple[str, int]:
    name, _, number = place.rpartition(":")
    if not (name and number.isdecimal()):
        raise InputError(f"{place}: give the instruction's place as FILE:LINE")
    file, line = real_path(world, from_folder(world, name)), int(number[:9])
    text = world.readable(file)
    if not (1 <= line <= len(split(text)) and plain(part_at(text, line).text)):
        raise InputError(f"{place}: there is no instruction in that line")
    return file, line


def _confirmations(
    world: World, rules: dict[int, Rule], place: tuple[str, int] | None
) -> Iterator[tuple[int, Confirmation | None]]:
    for index, rule in rules.items():
        if place:
            file, line = place
        elif (state := outdated(world, rule)) is None:
            continue
        elif state.is_lost or state.line is None:
            yield index, None
            continue
        else:
            file, line = state.file, state.line
        text = world.readable(file)
        part, found = part_at(text, line), line_of(text, rule.text)
        anchor = rule.text if found and part_at(text, found) == part else anchor_for(text, line)
        if redact(anchor, world.to_mask) != anchor:
            raise InputError(f"{file}:{line} begins with a secret; set the text of {rule.id!r} to other words of it")
        yield (
            index,
            Confirmation(
                id=rule.id,
                file=file,
                line=part.lines[0][0],
                instruction=part.text,
                in_words=in_words(rule),
                text=anchor,
                wording=_digest(part),
            ),
        )


def _rewrite(world: World, confirmed: dict[int, Confirmation]) -> None:
    fields = {index: {"file": one.file, "text": one.text, "wording": one.wording} for index, one in confirmed.items()}
    write_atomically(config_path(world), with_rule_fields(world, fields))


def with_rule_fields(world: World, fields: dict[int, dict[str, str]]) -> bytes:
    """Return `heeded.toml` with new values in some `[[rule]]` tables, by their index. The rest stays as it is."""
    import tomlkit

    before = world.disk.read(config_path(world))
    if not is_utf8(before):
        raise InputError(f"{CONFIG_FILE} is not saved as UTF-8; save it so. Nothing was changed")
    text = before.decode()
    body = text.removeprefix("\ufeff")
    document = tomlkit.parse(re.sub("\r\n?", "\n", body))
    tables = document["rule"]
    assert isinstance(tables, list)
    for index, values in fields.items():
        for key, value in values.items():
            if tables[index].get(key) != value:
                tables[index][key] = value
    after = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in body else "\n")
    return (text.removesuffix(body) + after).encode(errors="replace")
