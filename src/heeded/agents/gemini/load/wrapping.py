"""The marks that Gemini CLI puts around context files and their imports."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from heeded.system.disk import Disk
from heeded.system.paths import join
from heeded.text.lines import trim

NESTED = "\n\n--- Newly Discovered Project Context ---\n"
RESULT_LIMIT = 64 * 1024
"""A tool's result, nested files included, is cut to this many bytes."""
SURE_BYTES = RESULT_LIMIT - 512
"""What survives a cut in every run: the agent's note on the cut takes room too, and its length varies."""

CONTEXT = re.compile(
    r"^--- Context from: ([^\n]+) ---\n(.*?)(?:\n--- End of Context from: \1 ---$|\Z)", re.DOTALL | re.M
)
_FLAT_FILE = re.compile(r"^--- File: ([^\n]+) ---\n(.*?)\n?--- End of File: \1 ---$", re.DOTALL | re.M)
_MARK = re.compile(r"<!-- (Imported from|Import failed|File already processed): (\S+)(?: - [^\n]*?)? -->")


class Piece(NamedTuple):
    """One file's own text, with its @ words as it wrote them."""

    path: str
    text: str
    via: str | None = None


def wrap(path: str, content: str) -> str:
    return f"--- Context from: {path} ---\n{trim(content)}\n--- End of Context from: {path} ---"


def sure_part(result: str) -> str:
    return result.encode(errors="replace")[:SURE_BYTES].decode(errors="ignore")


def unwrap(disk: Disk, text: str) -> Iterator[Piece]:
    """Yield each file that has text, before those that it imports."""
    for path, content in CONTEXT.findall(text):
        if content.startswith(f"--- File: {os.path.dirname(path)} ---\n"):
            files = _FLAT_FILE.findall(content)
            pieces = [Piece(each, own, path) if index else Piece(path, own) for index, (each, own) in enumerate(files)]
        else:
            pieces = _unfold(disk, Piece(path, ""), content, 0, None)[0]
        yield from (piece for piece in pieces if trim(piece.text))


def _unfold(disk: Disk, file: Piece, content: str, start: int, closing: str | None) -> tuple[list[Piece], int]:
    """Return the file that begins at `start`, followed by those that it imports, and where it ends."""
    source = disk.text_or_empty(file.path)
    own: list[str] = []
    imported: list[Piece] = []
    while True:
        found = content.find(closing, start) if closing else -1
        end = len(content) if found < 0 else found
        mark = _MARK.search(content, start, end)
        if mark is None:
            return [file._replace(text="".join(own) + content[start:end]), *imported], end + len(closing or "")
        # A document about imports may quote the marks.
        quoted = mark[0] in source
        own.append(content[start : mark.start()] + (mark[0] if quoted else f"@{mark[2]}"))
        start = mark.end()
        if mark[1] == "Imported from" and not quoted:
            target = Piece(join(os.path.dirname(file.path), mark[2]), "", file.path)
            inner, start = _unfold(disk, target, content, start, f"<!-- End of import from: {mark[2]} -->")
            imported += inner
