"""The @ imports of a context file."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache

from msgspec import Struct

from heeded.agents.gemini import SPEC
from heeded.agents.shared.ledger import Ledger
from heeded.model.errors import OverLimit
from heeded.model.record import Kind
from heeded.system.disk import Disk
from heeded.system.paths import inside, join
from heeded.system.world import World
from heeded.text.mentions import may_import, mentions

MAX_HOPS = 5
MAX_COPIES = 10_000
MAX_COPIED_CHARACTERS = 16 * 1024 * 1024
"""A file is sent once for each way to it, so a web of imports multiplies."""

_WORD = r"(?<!\w)@([^ \t\r\n]+)"
_CODE = r"(?s)(`{1,64}).*?\1"


class Reference(Struct, frozen=True):
    """A word after an @. `obstacle` is the reason why it is no import."""

    target: str
    offset: int
    line: int
    obstacle: str | None


def references(disk: Disk, path: str) -> tuple[Reference, ...]:
    text = disk.text_or_empty(path)
    if not may_import(text):
        return ()
    edges = [edge for span in re.finditer(_CODE, text) for edge in span.span()]
    found = []
    line, counted = 1, 0
    for word in re.finditer(_WORD, text):
        start = word.start()
        line, counted = line + text.count("\n", counted, start), start
        well_formed = text[start - 1 : start] in " \t\r\n" and re.match(r"[A-Za-z./]", word[1])
        obstacle = None if well_formed else "import_not_parsed"
        in_code = bisect_right(edges, start) % 2 == 1
        found.append(Reference(word[1], start, line, "import_in_code" if in_code else obstacle))
    return tuple(found)


class Importer:
    """Sends one context file with all that it imports. `root` is the folder that imports may not leave."""

    def __init__(self, world: World, ledger: Ledger, root: str, *, flat: bool, in_system_prompt: bool) -> None:
        self._world = world
        self._ledger = ledger
        self._root = world.disk.real(root)
        self._flat = flat
        self._in_system_prompt = in_system_prompt
        self._targets = cache(lambda path: tuple(self._find_targets(path)))
        self._too_deep: set[str] = set()

    def send(self, top: str, kind: Kind) -> None:
        ledger = self._ledger
        visited: set[str] = set()
        pending: list[tuple[str, tuple[str, ...]]] = [(top, ())]
        copies = size = 0
        while pending:
            path, chain = pending.pop()
            via = chain[-1] if chain else None
            # The top file is not remembered, so an import that leads back sends it again.
            if via and path in (visited if self._flat else chain[1:]):
                continue
            if via:
                visited.add(path)
            role: Kind = "import" if via else kind
            text = ledger.text_to_send(path, role, via=via)
            if text is None:
                continue
            copies, size = copies + 1, size + len(text)
            if copies > MAX_COPIES or size > MAX_COPIED_CHARACTERS or len(pending) > 10 * MAX_COPIES:
                limits = f"{MAX_COPIES:,} files or {MAX_COPIED_CHARACTERS >> 20} MiB"
                raise OverLimit(f"{SPEC.title} would send over {limits} for it, since its imports multiply", file=top)
            ledger.send(path, role, as_in_system_prompt(text) if self._in_system_prompt else text, via=via)
            if self._flat:
                pending += [(target, (path,)) for target in self._targets(path)]
            elif len(chain) < MAX_HOPS:
                pending += [(target, (*chain, path)) for target in reversed(self._targets(path))]
            else:
                self._note_too_deep(path)

    def _find_targets(self, path: str) -> Iterator[str]:
        disk, folder = self._world.disk, os.path.dirname(path)
        for reference in disk.memo(references, path):
            target = join(folder, reference.target)
            if reference.obstacle or not disk.exists(target):
                if not self._world.loads_only:
                    self._note_miss(path, reference)
            elif disk.is_folder(target):
                continue
            elif inside(disk.real(target), self._root):
                yield target
            else:
                self._ledger.skip(target, "import", "import_outside_root", via=path)

    def _note_miss(self, path: str, reference: Reference) -> None:
        world, word = self._world, reference.target
        bare = re.split(r"[`)\]>\"'*#]", word)[0].rstrip(".,;:!?")
        meant = world.expand(bare, os.path.dirname(path))
        if world.disk.is_file(meant):
            self._ledger.skip(meant, "import", reference.obstacle or "import_not_parsed", via=path)
        elif (
            not reference.obstacle
            and (mentions(bare) or bare.startswith(("./", "../")))
            and not world.disk.is_folder(meant)
        ):
            for base in (os.path.dirname(world.disk.real(path)), world.root):
                if world.disk.is_file(nearby := join(base, bare)):
                    self._ledger.skip(nearby, "document", "not_imported", via=path)
            message = f"{SPEC.title} finds no file for @{word} in {world.shown(path)}."
            fix = f"Correct the path, which starts from the folder of {world.shown(path)}, or remove the @."
            self._ledger.notice("import-unresolved", path, reference.line, message, fix, bare)

    def _note_too_deep(self, last: str) -> None:
        lost = [last]
        for path in lost:
            if path not in self._too_deep:
                self._too_deep.add(path)
                for target in self._targets(path):
                    self._ledger.skip(target, "import", "import_too_deep", via=path)
                    lost.append(target)


def as_in_system_prompt(text: str) -> str:
    """Shrink each run of blank lines to one, as the system prompt does."""
    return re.sub(r"\n{3,}", "\n\n", text)
