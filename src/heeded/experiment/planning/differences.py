"""Everything in which arms differ, once their set-up has run."""

import os
from collections.abc import Iterator, Mapping

from msgspec import Struct

from heeded.agents import all_places
from heeded.experiment.design import Arm
from heeded.runner.files import Blob, digest
from heeded.text.settings import SettingsError, parse_json, parse_toml

INSTRUCTIONS = "instructions"
_ABSENT = "absent"
_SETTINGS_FACTORS = {"hooks": "hooks", "permissions": "permissions", "permission": "permissions"}
_KIND_FACTORS = {"skill": "skills", "subagent": "subagents", "command": "commands"}
Trait = tuple[str, str]
"""A factor, and the thing of that kind."""


class Difference(Struct, frozen=True):
    factor: str
    what: str
    arms: dict[str, list[str]]
    """Each state, with the arms that are in it."""


def traits(arm: Arm, files: Mapping[str, Blob]) -> dict[Trait, str]:
    found: dict[Trait, str] = {}
    if arm.delivery:
        found["channel", "delivery"] = arm.delivery
    if arm.delivery in ("pointer", "thin_skill"):
        found["wording", "wording"] = arm.wording
    found |= {("arguments", f"arguments of {agent}"): " ".join(args) for agent, args in arm.args.items() if args}
    found |= {("variables", name): f"set ({digest(value)[:6]})" for name, value in arm.env.items()}
    found |= {("set-up", f"`{command}`"): "run" for command in arm.setup}
    for path, file in files.items():
        found |= _of_file(path, file)
    return found


def differences(arms: Mapping[str, Mapping[Trait, str]]) -> Iterator[Difference]:
    for trait in sorted({trait for each in arms.values() for trait in each}):
        states: dict[str, list[str]] = {}
        for name, each in arms.items():
            states.setdefault(each.get(trait, _ABSENT), []).append(name)
        if len(states) > 1:
            yield Difference(*trait, states)


def factors_between(one: Mapping[Trait, str], other: Mapping[Trait, str]) -> list[str]:
    """A set-up command counts by what it does, and a delivery's files count as that delivery."""
    factors = {each.factor for each in differences({"one": one, "other": other})} - {"set-up"}
    if ("wording", "wording") not in one.keys() & other.keys():
        factors.discard("wording")
    if factors & {"channel", "wording"}:
        factors -= {INSTRUCTIONS, "skills"}
    return sorted(factors)


def _of_file(path: str, file: Blob) -> dict[Trait, str]:
    places, state = all_places(), f"{len(file.content):,} bytes ({digest(file)[:6]})"
    if path.endswith((".json", ".jsonc", ".toml")):
        try:
            values = parse_toml(file.text) if path.endswith(".toml") else parse_json(file.text, comments=True)
        except SettingsError:
            values = None
        if isinstance(values, dict) and values:
            return {
                (_SETTINGS_FACTORS.get(key, "settings"), f"{key} in {path}"): f"set ({digest(repr(value))[:6]})"
                for key, value in values.items()
            }
    kind = places.kind_of(os.sep + path) or ("skill" if "/skills/" in path else None)
    is_text = kind or path.endswith((".md", ".mdc", ".markdown"))
    factor = _KIND_FACTORS.get(kind or "") or (INSTRUCTIONS if is_text else "hooks" if "/hooks/" in path else "files")
    return {(factor, path): state}
