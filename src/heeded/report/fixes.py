"""Planned changes, as a diff."""

from collections.abc import Sequence
from difflib import unified_diff

from heeded.documents.encodings import decode_saved
from heeded.fixing.plan import Change
from heeded.machine.paths import relative
from heeded.model.findings import Link
from heeded.report.style import Style, safe


def diff_lines(changes: Sequence[Change], root: str) -> list[str]:
    moved = {change.moved_from for change in changes}
    return [line for change in changes if change.path not in moved for line in _diff(change, root)]


def changes_text(sentences: Sequence[str], changes: Sequence[Change], root: str, style: Style) -> list[str]:
    lines = [line for sentence in sentences for line in style.wrap(f"{sentence.rstrip('.')}.", 2, "-")]
    tones = {"+": "good", "-": "error", "@": "info"}
    return [*lines, "", *(style.paint(safe(line), tones.get(line[:1])) for line in diff_lines(changes, root)), ""]


def _diff(change: Change, root: str) -> list[str]:
    path = relative(change.path, root)
    if change.moved_from:
        return [f"rename {relative(change.moved_from, root)} to {path}"]
    names = [
        f"a/{path}" if change.before is not None else "/dev/null",
        f"b/{path}" if change.after is not None else "/dev/null",
    ]
    lines = list(unified_diff(_lines(change.before), _lines(change.after), names[0], names[1], n=2, lineterm=""))
    return lines or [f"re-encode {path} as UTF-8 without a byte-order mark"]


def _lines(content: bytes | Link | None) -> list[str]:
    if isinstance(content, Link):
        return [f"(a link to {content.target})"]
    return decode_saved(content or b"").splitlines()
