"""Findings, the checks that raise them, and the edits that fix them. `docs/findings.md` has an entry for each check."""

from typing import Literal

from msgspec import Struct

Severity = Literal["error", "warning", "info"]
FailOn = Literal["error", "warning", "info", "never"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")
CHECKS: dict[str, Severity] = {
    # The gate
    "lock": "error",
    "growth": "warning",
    "requirement": "error",
    "size-cap": "error",
    "broken-rule": "error",
    "outdated-rule": "error",
    "broken-guard": "error",
    # Lost
    "does-not-start": "error",
    "shadowed": "error",
    "cut": "error",
    "turned-off": "error",
    "wrong-name": "error",
    "unreadable": "error",
    "import-lost": "error",
    "import-unresolved": "error",
    "front-matter": "error",
    "broken-settings": "error",
    "over-limit": "error",
    "subfolder-loss": "warning",
    "no-instructions": "warning",
    "rule-scope": "warning",
    "manual-rule": "warning",
    "ignored-key": "warning",
    "ignored-setting": "warning",
    "skill-unseen": "warning",
    "skill-listing": "warning",
    "left-out": "info",
    # Fragile
    "front-matter-fragile": "warning",
    "remote-flag": "warning",
    "machine-dependent": "warning",
    "personal-file": "warning",
    "budget-near": "warning",
    "diverged": "warning",
    "skill-name": "info",
    # Pointers
    "dead-pointer": "warning",
    "stale-reference": "warning",
    "pointer-only": "info",
    "standards-conflict": "info",
    # Together
    "conflict": "warning",
    "duplicate": "warning",
}


class Finding(Struct, frozen=True, kw_only=True):
    """A loss of instructions, or a risk of one, with its place and its fix."""

    check: str
    severity: Severity
    agents: tuple[str, ...]
    path: str
    line: int | None = None
    message: str
    fix: str
    reason: str | None = None
    cwd: str | None = None
    """The start folder from which it happens, if that is not the scanned one."""
    cause: str | None = None
    """Findings that share it have one cause, and are shown as one item."""


class Notice(Struct, frozen=True):
    """A fault that a resolver met and that no file's status expresses, such as an import of a missing file."""

    check: str
    path: str
    line: int | None
    message: str
    fix: str
    missing: str | None = None
    """The path that it finds nothing for, as it is written."""


class Link(Struct, frozen=True):
    """A symbolic link, as the content of a file."""

    target: str


class Edit(Struct, frozen=True):
    """New content for an absolute path; None removes the file."""

    path: str
    content: bytes | Link | None
    moved_from: str | None = None


class Remedy(Struct, frozen=True):
    """Edits that together are meant to end one loss."""

    summary: str
    edits: tuple[Edit, ...]
