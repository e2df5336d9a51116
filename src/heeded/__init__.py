"""Measure which of your instructions coding agents really load. `docs/api.md` describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "api": (
        "Shown",
        "apply_fixes",
        "check",
        "compare",
        "diff",
        "lock",
        "matrix",
        "plan_fixes",
        "probe",
        "prune_records",
        "record",
        "records",
        "scan",
        "selfcheck",
        "set_hooks",
        "show",
        "why",
    ),
    "fixing.plan": ("FixPlan",),
    "gating.check": ("Check",),
    "gating.diff": ("Diff",),
    "gating.lock": ("Lock",),
    "gating.matrix": ("Matrix",),
    "model.errors": ("HeededError", "InputError", "MeasureError"),
    "model.findings": ("Finding",),
    "model.record": ("Flag", "Load", "LoadRecord"),
    "recording.relay": ("Recording",),
    "scanning.compare": ("Comparison",),
    "scanning.report": ("Report",),
    "scanning.setup": ("Setup",),
    "scanning.why": ("Explanation",),
    "verify.selfcheck": ("SelfCheck",),
}

if TYPE_CHECKING:
    from heeded.api import (
        Shown,
        apply_fixes,
        check,
        compare,
        diff,
        lock,
        matrix,
        plan_fixes,
        probe,
        prune_records,
        record,
        records,
        scan,
        selfcheck,
        set_hooks,
        show,
        why,
    )
    from heeded.fixing.plan import FixPlan
    from heeded.gating.check import Check
    from heeded.gating.diff import Diff
    from heeded.gating.lock import Lock
    from heeded.gating.matrix import Matrix
    from heeded.model.errors import HeededError, InputError, MeasureError
    from heeded.model.findings import Finding
    from heeded.model.record import Flag, Load, LoadRecord
    from heeded.recording.relay import Recording
    from heeded.scanning.compare import Comparison
    from heeded.scanning.report import Report
    from heeded.scanning.setup import Setup
    from heeded.scanning.why import Explanation
    from heeded.verify.selfcheck import SelfCheck

__all__ = [
    "Check",
    "Comparison",
    "Diff",
    "Explanation",
    "Finding",
    "FixPlan",
    "Flag",
    "HeededError",
    "InputError",
    "Load",
    "LoadRecord",
    "Lock",
    "Matrix",
    "MeasureError",
    "Recording",
    "Report",
    "SelfCheck",
    "Setup",
    "Shown",
    "apply_fixes",
    "check",
    "compare",
    "diff",
    "lock",
    "matrix",
    "plan_fixes",
    "probe",
    "prune_records",
    "record",
    "records",
    "scan",
    "selfcheck",
    "set_hooks",
    "show",
    "why",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
