"""Measure which of your instructions coding agents really load. `docs/api.md` describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "api.audits": ("audit", "export_atif", "suggest_rules"),
    "api.gates": ("check", "diff", "lock", "matrix"),
    "api.guards": ("GuardReport", "enforce", "probe_guards"),
    "api.loads": ("Shown", "apply_fixes", "compare", "plan_fixes", "probe", "scan", "selfcheck", "show", "why"),
    "api.runs": ("prune_records", "record", "records", "set_hooks"),
    "auditing.audit": ("Filter",),
    "auditing.results": ("Audit",),
    "auditing.subject": ("Suggestions",),
    "fixing.plan": ("FixPlan",),
    "gating.check": ("Check",),
    "gating.diff": ("Diff",),
    "gating.lock": ("Lock",),
    "gating.matrix": ("Matrix",),
    "guarding.enforce": ("GuardPlan",),
    "model.errors": ("HeededError", "InputError", "MeasureError"),
    "model.findings": ("Finding",),
    "model.record": ("Flag", "Load", "LoadRecord"),
    "model.rules": ("Rule",),
    "recording.relay": ("Recording",),
    "scanning.compare": ("Comparison",),
    "scanning.report": ("Report",),
    "scanning.setup": ("Setup",),
    "scanning.why": ("Explanation",),
    "verify.selfcheck": ("SelfCheck",),
}

if TYPE_CHECKING:
    from heeded.api.audits import audit, export_atif, suggest_rules
    from heeded.api.gates import check, diff, lock, matrix
    from heeded.api.guards import GuardReport, enforce, probe_guards
    from heeded.api.loads import Shown, apply_fixes, compare, plan_fixes, probe, scan, selfcheck, show, why
    from heeded.api.runs import prune_records, record, records, set_hooks
    from heeded.auditing.audit import Filter
    from heeded.auditing.results import Audit
    from heeded.auditing.subject import Suggestions
    from heeded.fixing.plan import FixPlan
    from heeded.gating.check import Check
    from heeded.gating.diff import Diff
    from heeded.gating.lock import Lock
    from heeded.gating.matrix import Matrix
    from heeded.guarding.enforce import GuardPlan
    from heeded.model.errors import HeededError, InputError, MeasureError
    from heeded.model.findings import Finding
    from heeded.model.record import Flag, Load, LoadRecord
    from heeded.model.rules import Rule
    from heeded.recording.relay import Recording
    from heeded.scanning.compare import Comparison
    from heeded.scanning.report import Report
    from heeded.scanning.setup import Setup
    from heeded.scanning.why import Explanation
    from heeded.verify.selfcheck import SelfCheck

__all__ = [
    "Audit",
    "Check",
    "Comparison",
    "Diff",
    "Explanation",
    "Filter",
    "Finding",
    "FixPlan",
    "Flag",
    "GuardPlan",
    "GuardReport",
    "HeededError",
    "InputError",
    "Load",
    "LoadRecord",
    "Lock",
    "Matrix",
    "MeasureError",
    "Recording",
    "Report",
    "Rule",
    "SelfCheck",
    "Setup",
    "Shown",
    "Suggestions",
    "apply_fixes",
    "audit",
    "check",
    "compare",
    "diff",
    "enforce",
    "export_atif",
    "lock",
    "matrix",
    "plan_fixes",
    "probe",
    "probe_guards",
    "prune_records",
    "record",
    "records",
    "scan",
    "selfcheck",
    "set_hooks",
    "show",
    "suggest_rules",
    "why",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
