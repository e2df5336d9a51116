"""Data goes to stdout; progress and warnings go to stderr."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import msgspec

from heeded.cli import FINDINGS, FINE
from heeded.report.style import Style, safe, safe_lines

if TYPE_CHECKING:
    from heeded.gating.matrix import Matrix

_WIDEST = 120
_CONTROL_BYTES = rb"\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]"


def style() -> Style:
    width = 80
    with contextlib.suppress(OSError, ValueError):
        width = int(os.environ.get("COLUMNS") or os.get_terminal_size(sys.stdout.fileno()).columns) or width
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Style(min(width, _WIDEST), colour)


def write(lines: Iterable[str]) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write("".join(f"{line}\n" for line in lines).encode(encoding, "replace").decode(encoding))


def write_json(data: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(json_bytes(data)) + b"\n")


def json_bytes(data: object) -> bytes:
    try:
        encoded = msgspec.json.encode(data)
    except UnicodeEncodeError:
        import json

        # File names and YAML escapes can hold lone surrogates.
        encoded = json.dumps(msgspec.to_builtins(data), ensure_ascii=False).encode(errors="replace")
    # JSON itself escapes only the first 32 control characters.
    if not encoded.isascii():
        encoded = re.sub(_CONTROL_BYTES, lambda match: b"\\u%04x" % ord(match[0].decode()), encoded)
    return encoded


def write_matrix(matrix: "Matrix", form: str) -> int:
    from heeded.report.gates import matrix_text

    if form == "json":
        write_json(matrix)
    else:
        write(matrix_text(matrix, style()))
    return FINDINGS if matrix.fails() else FINE


def warn(message: str) -> None:
    print(f"heeded: {safe_lines(message)}", file=sys.stderr)


def progress(message: str) -> None:
    """A line that the next one overwrites, on a terminal alone. An empty message clears it."""
    if sys.stderr.isatty():
        print(f"\r\x1b[K{safe(message)}", end="", file=sys.stderr, flush=True)


def progress_bar(done: int, total: int) -> None:
    filled = 30 * done // max(1, total)
    progress(f"[{'#' * filled:<30}] {done / 1e6:,.0f} of {total / 1e6:,.0f} MB")


def confirmed(question: str = "Apply these changes?") -> bool:
    sys.stdout.flush()
    print(f"{question} [y/N] ", end="" if sys.stdin.isatty() else "\n", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
