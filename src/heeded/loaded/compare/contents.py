"""Files as the gate compares them: a fingerprint and a size for each instruction, which is all that a lock keeps."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from heeded.model.record import Ranges
from heeded.on_disk.files import STANDING_KINDS, InstructionFile, is_outside, worded
from heeded.system.world import World
from heeded.text.words import terms

SECTION = r"^\d{1,9}(?: [0-9a-f]{8})+$"
"""A section in a lock: the size of its instructions in bytes, and their fingerprints."""


class Fingerprinted(NamedTuple):
    """One instruction. From a lock, it has only a fingerprint and an estimate of its size."""

    fingerprint: str
    size: int
    words: str = ""
    text: str = ""
    lines: Ranges = ()
    section: str = ""


Contents = Mapping[str, Sequence[Fingerprinted]]


def entries_in(world: World, file: InstructionFile) -> list[Fingerprinted]:
    """Return a file's instructions. Unlike an id, a fingerprint needs no history, so every clone gives the same."""
    if file.kind == "settings" or is_outside(file.path):
        # Neither is a shared text, so one entry stands for whatever it sends.
        return [Fingerprinted(_fingerprint(file.path), 1)]
    text = world.ungarbled(file.path)
    if file.path.endswith((".toml", ".json", ".yaml", ".yml")):
        return [Fingerprinted(_fingerprint(terms(text)), len(" ".join(text.split()).encode(errors="replace")))]
    entries = []
    for wording, part in worded(file, text).items():
        size = len(" ".join(f"{part.text} {part.code}".split()).encode(errors="replace"))
        section = part.heading if file.kind in STANDING_KINDS else str(part.form == "description")
        entries.append(Fingerprinted(_fingerprint(wording.words), size, wording.words, part.text, part.lines, section))
    return _numbered(entries)


def _numbered(entries: Iterable[Fingerprinted]) -> list[Fingerprinted]:
    """Tell the repeats in a file apart, by a number after their fingerprint."""
    seen: Counter[str] = Counter()
    numbered = []
    for entry in entries:
        repeat = seen[entry.fingerprint]
        seen[entry.fingerprint] += 1
        numbered.append(entry._replace(fingerprint=f"{entry.fingerprint}+{repeat}") if repeat else entry)
    return numbered


def unnumbered(fingerprint: str) -> str:
    return fingerprint.partition("+")[0]


def _fingerprint(words: str) -> str:
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:8]


def sections_of(entries: Iterable[Fingerprinted]) -> tuple[str, ...]:
    sections = (list(own) for _, own in groupby(entries, key=lambda entry: entry.section))
    return tuple(f"{size_of(own)} {' '.join(unnumbered(entry.fingerprint) for entry in own)}" for own in sections)


def from_sections(locked: Mapping[str, Sequence[str]], today: Contents) -> Contents:
    """Read a lock's sections. Instructions that are no longer written share the rest of their section's size."""
    sizes = {entry.fingerprint: entry.size for entries in today.values() for entry in entries}
    contents: dict[str, list[Fingerprinted]] = {path: [] for path in locked}
    for path, sections in locked.items():
        for size, *fingerprints in map(str.split, sections):
            known = [sizes[each] for each in fingerprints if each in sizes]
            share = max(1, (int(size) - sum(known)) // max(1, len(fingerprints) - len(known)))
            contents[path] += [Fingerprinted(each, sizes.get(each, share)) for each in fingerprints]
    return {path: _numbered(entries) for path, entries in contents.items()}


def size_of(entries: Iterable[Fingerprinted]) -> int:
    return sum(entry.size for entry in entries)
