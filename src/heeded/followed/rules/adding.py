"""Drafts as text for `heeded.toml`, less what the file has already."""

import json
import os
import re
from collections.abc import Container, Sequence

import msgspec
from msgspec.structs import replace

from heeded.followed.rules.drafts import Suggestions, check_of, drafts_for, free_id, masked
from heeded.followed.rules.suggest import Draft, Unchecked
from heeded.followed.rules.written import real_path, written_rules
from heeded.loaded.instruction_files import instruction_files, with_ids
from heeded.loaded.survey import Project
from heeded.model.errors import InputError
from heeded.on_disk.files import InstructionFile, home_folder, is_personal_file
from heeded.project.config import CONFIG_FILE, rule_tables
from heeded.project.setup import DEFAULT, Setup, edited, from_folder
from heeded.project.wording import counted
from heeded.system.paths import StrPath, join
from heeded.system.world import World
from heeded.system.writing import locked_files, write_atomically
from heeded.text.words import plain

_QUOTED = 70
# TOML allows no control character, and a terminal must not be sent one.
_CONTROL = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


def suggest_rules(
    folder: StrPath = ".", setup: Setup = DEFAULT, *, files: Sequence[StrPath] = (), write: bool = False
) -> Suggestions:
    """Draft the checks that `heeded.toml` lacks, from the instruction files or from `files`. `write` adds them."""
    world = setup.open(folder)
    paths = [from_folder(world, name) for name in files]
    if missing := [path for path in paths if world.disk.problem(path)]:
        raise InputError(f"{world.shown(missing[0])}: no such file")
    named = list(map(world.shown, paths))
    found = instruction_files(Project(world))
    known = {file.path for file in found}
    found += [InstructionFile(path, "instructions", home_folder(path)) for path in named if path not in known]
    drafts = masked(world, drafts_for(world, with_ids(world, found), named or None))
    suggestions = _not_yet_written(world, drafts, named)
    if write:
        with locked_files([world.disk.real(join(world.root, CONFIG_FILE))]):
            # Read anew, so that what another process has just added stays.
            world = edited(world, {})
            suggestions = _not_yet_written(world, drafts, named)
            if suggestions.toml:
                add_to_config(world, suggestions.toml)
    return suggestions


def _not_yet_written(world: World, suggestions: Suggestions, named: Container[str]) -> Suggestions:
    """Return the drafts that `heeded.toml` lacks, under ids that it does not use, with the text to add for them.

    That file is for the whole team, so the text has nothing from the user's own files, unless they are `named`.
    """
    tables = rule_tables(world)
    # A rule that the user has edited, or even broken, still stands for its sentence.
    sentences = {(real_path(world, str(each.get("file"))), plain(str(each.get("text")))) for each in tables}
    checks = {(home_folder(rule.file), check_of(rule)) for rule in written_rules(world).rules.values()}
    taken = {str(each.get("id")) for each in tables}
    drafts = []
    for draft in suggestions.drafts:
        rule = draft.rule
        if (rule.file, plain(rule.text)) not in sentences and (home_folder(rule.file), check_of(rule)) not in checks:
            if rule.id in taken:
                rule = replace(rule, id=free_id(rule, taken))
            taken.add(rule.id)
            drafts.append(replace(draft, rule=rule))
    files = [*(draft.rule.file for draft in drafts), *(one.file for one in suggestions.unchecked)]
    personal = tuple(path for path in dict.fromkeys(files) if is_personal_file(path) and path not in named)
    present = world.readable(CONFIG_FILE)
    lines = [
        line
        for draft in drafts
        if draft.rule.file not in personal
        if draft.confident or f"# text = {_value(draft.rule.text)}" not in present
        for line in _table(draft)
    ]
    if unchecked := [
        one for one in suggestions.unchecked if one.file not in personal and _quotation(one) not in present
    ]:
        lines.append(f"# No check for {counted(len(unchecked), 'other rule')}:")
        lines += [f"#   {_escaped(one.file)}:{one.line}  {_quotation(one)}" for one in unchecked]
    toml = "".join(f"{line}\n" for line in lines)
    known = len(suggestions.drafts) - len(drafts)
    return replace(suggestions, drafts=tuple(drafts), known=known, personal=personal, toml=toml)


def add_to_config(world: World, toml: str) -> None:
    """Append to `heeded.toml`, with its own line ends. The caller holds the file's lock."""
    path = world.disk.real(join(world.root, CONFIG_FILE))
    before = world.disk.read(path) if os.path.lexists(path) else b""
    newline = b"\r\n" if b"\r\n" in before else b"\n"
    addition = toml.encode(errors="replace").replace(b"\n", newline)
    if before.decode(errors="replace").encode() != before and (b"\0" in before or not addition.isascii()):
        raise InputError(f"{CONFIG_FILE} is not saved as UTF-8; save it so. Nothing was changed")
    if before:
        addition = (newline if before.endswith(b"\n") else newline + newline) + addition
    try:
        rule_tables(edited(world, {path: before + addition}))
    except InputError:
        raise InputError(
            f"{CONFIG_FILE} has its rules in a list; write each as [[rule]]. Nothing was changed"
        ) from None
    write_atomically(path, before + addition)


def _table(draft: Draft) -> list[str]:
    """Return a `[[rule]]`, commented out if the draft is not confident."""
    lines = ["[[rule]]", *(f"{key} = {_value(value)}" for key, value in msgspec.to_builtins(draft.rule).items())]
    place = f"# {_escaped(draft.rule.file)}:{draft.line}"
    if draft.confident:
        return [place, *lines, ""]
    return [f"{place}: its sentence has a condition or scope that this leaves out", *(f"# {one}" for one in lines), ""]


def _quotation(rule: Unchecked) -> str:
    return _escaped(rule.text[:_QUOTED].rstrip())


def _value(value: object) -> str:
    return _escaped(json.dumps(value, ensure_ascii=False))


def _escaped(text: str) -> str:
    return re.sub(_CONTROL, lambda match: f"\\u{ord(match[0]):04x}", text)
