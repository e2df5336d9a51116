"""Planned changes, as a diff."""

from collections.abc import Sequence
from difflib import unified_diff

from heeded.loaded.fix.plan import Change
from heeded.model.findings import Link
from heeded.render.style import Style, masked, safe
from heeded.system.paths import relative
from heeded.text.encodings import decode_saved
from heeded.text.secrets import masked_file


def diff_lines(changes: Sequence[Change], root: str) -> list[str]:
    moved = {change.moved_from for change in changes}
    return [line for change in changes if change.path not in moved for line in _diff(change, root)]


def changes_text(sentences: Sequence[str], changes: Sequence[Change], root: str, style: Style) -> list[str]:
    lines = style.bullets(f"{sentence.rstrip('.')}." for sentence in sentences)
    tones = {"+": "good", "-": "error", "@": "info"}
    return [*lines, "", *(style.paint(safe(line), tones.get(line[:1])) for line in diff_lines(changes, root)), ""]


def _diff(change: Change, root: str) -> list[str]:
    path = relative(change.path, root)
    if change.moved_from:
        return [f"rename {relative(change.moved_from, root)} to {path}"]
    old_name = f"a/{path}" if change.before is not None else "/dev/null"
    new_name = f"b/{path}" if change.after is not None else "/dev/null"
    before, after = _lines(path, change.before), _lines(path, change.after)
    lines = list(unified_diff(before, after, old_name, new_name, n=2, lineterm=""))
    return lines or [f"re-encode {path} as UTF-8 without a byte-order mark"]


def _lines(path: str, content: bytes | Link | None) -> list[str]:
    if isinstance(content, Link):
        return [f"(a link to {content.target})"]
    # The few lines of a diff may not show that a value is secret.
    return masked(masked_file(path, decode_saved(content or b""), {})).splitlines()


def how_to_apply(options: str) -> str:
    """Return the step after a diff. A command spelt out would lose the user's options, and make other edits."""
    return f"To apply this, run the same command with `{options}`, and no `--dry-run`."
