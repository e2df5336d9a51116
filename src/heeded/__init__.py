"""Measure which of your instructions coding agents really load. `docs/api.md` describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from heeded.model.release import __version__ as __version__

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "api.audits": ("audit", "export_atif", "suggest_rules"),
    "api.authoring": ("init", "install_skill", "make_skill"),
    "api.experiments": (
        "Graded",
        "Ran",
        "export_experiment",
        "grade_experiment",
        "init_experiment",
        "plan_experiment",
        "register_experiment",
        "run_experiment",
    ),
    "api.gates": ("check", "diff", "lock", "matrix"),
    "api.guards": ("GuardReport", "enforce", "probe_guards"),
    "api.loads": ("Shown", "apply_fixes", "compare", "plan_fixes", "probe", "scan", "selfcheck", "show", "why"),
    "api.pages": ("dossier", "overview"),
    "api.runs": ("prune_records", "record", "records", "set_hooks"),
    "stats.commands": (
        "Agreed",
        "Compared",
        "Power",
        "agreement_of_counts",
        "agreement_of_sheet",
        "compare_counts",
        "compare_sheet",
        "plan_power",
    ),
    "api.verdicts": (
        "adjudicate",
        "analyse_experiment",
        "disputes",
        "export_labels",
        "import_labels",
        "judge_audit",
        "judge_experiment",
    ),
    "read.selection": ("SessionFilter",),
    "trace.overview": ("Overview",),
    "followed.audit.results": ("Audit",),
    "followed.rules.drafts": ("Suggestions",),
    "generate.install": ("InstalledSkill",),
    "generate.settings": ("FirstSettings",),
    "generate.skill": ("MadeSkill",),
    "experiment.analysis.results": ("Analysed",),
    "experiment.design": ("Judge", "Prices"),
    "experiment.dossier": ("Dossier",),
    "experiment.judging.bench": ("Quote", "Terms"),
    "experiment.judging.disputes": ("Dispute",),
    "experiment.judging.records": ("Adjudication",),
    "experiment.judging.sessions": ("JudgedRules",),
    "experiment.judging.trials": ("Judged",),
    "experiment.planning.plan": ("ExperimentPlan",),
    "experiment.records": ("Trial",),
    "experiment.registration": ("Registered",),
    "experiment.running.run": ("Progress",),
    "loaded.fix.plan": ("FixPlan",),
    "loaded.compare.check": ("Check",),
    "loaded.compare.diff": ("Diff",),
    "loaded.compare.lock": ("Lock",),
    "loaded.compare.matrix": ("Matrix",),
    "followed.guards.enforce": ("GuardPlan",),
    "model.errors": ("HeededError", "InputError", "MeasureError"),
    "model.findings": ("Finding",),
    "model.record": ("Flag", "Load", "LoadRecord"),
    "model.rules": ("Rule",),
    "loaded.record.install": ("HookChange",),
    "loaded.record.proxied": ("Recording",),
    "loaded.record.store": ("StoredRecord",),
    "render.page.experiment": ("experiment_html",),
    "render.page.project": ("project_html",),
    "loaded.compare.costs": ("Comparison",),
    "loaded.scan": ("Report",),
    "project.setup": ("Setup",),
    "trace.why": ("Explanation",),
    "loaded.selfcheck.run": ("SelfCheck",),
}

if TYPE_CHECKING:
    from heeded.api.audits import audit, export_atif, suggest_rules
    from heeded.api.authoring import init, install_skill, make_skill
    from heeded.api.experiments import (
        Graded,
        Ran,
        export_experiment,
        grade_experiment,
        init_experiment,
        plan_experiment,
        register_experiment,
        run_experiment,
    )
    from heeded.api.gates import check, diff, lock, matrix
    from heeded.api.guards import GuardReport, enforce, probe_guards
    from heeded.api.loads import Shown, apply_fixes, compare, plan_fixes, probe, scan, selfcheck, show, why
    from heeded.api.pages import dossier, overview
    from heeded.api.runs import prune_records, record, records, set_hooks
    from heeded.api.verdicts import (
        adjudicate,
        analyse_experiment,
        disputes,
        export_labels,
        import_labels,
        judge_audit,
        judge_experiment,
    )
    from heeded.experiment.analysis.results import Analysed
    from heeded.experiment.design import Judge, Prices
    from heeded.experiment.dossier import Dossier
    from heeded.experiment.judging.bench import Quote, Terms
    from heeded.experiment.judging.disputes import Dispute
    from heeded.experiment.judging.records import Adjudication
    from heeded.experiment.judging.sessions import JudgedRules
    from heeded.experiment.judging.trials import Judged
    from heeded.experiment.planning.plan import ExperimentPlan
    from heeded.experiment.records import Trial
    from heeded.experiment.registration import Registered
    from heeded.experiment.running.run import Progress
    from heeded.followed.audit.results import Audit
    from heeded.followed.guards.enforce import GuardPlan
    from heeded.followed.rules.drafts import Suggestions
    from heeded.generate.install import InstalledSkill
    from heeded.generate.settings import FirstSettings
    from heeded.generate.skill import MadeSkill
    from heeded.loaded.compare.check import Check
    from heeded.loaded.compare.costs import Comparison
    from heeded.loaded.compare.diff import Diff
    from heeded.loaded.compare.lock import Lock
    from heeded.loaded.compare.matrix import Matrix
    from heeded.loaded.fix.plan import FixPlan
    from heeded.loaded.record.install import HookChange
    from heeded.loaded.record.proxied import Recording
    from heeded.loaded.record.store import StoredRecord
    from heeded.loaded.scan import Report
    from heeded.loaded.selfcheck.run import SelfCheck
    from heeded.model.errors import HeededError, InputError, MeasureError
    from heeded.model.findings import Finding
    from heeded.model.record import Flag, Load, LoadRecord
    from heeded.model.rules import Rule
    from heeded.project.setup import Setup
    from heeded.read.selection import SessionFilter
    from heeded.render.page.experiment import experiment_html
    from heeded.render.page.project import project_html
    from heeded.stats.commands import (
        Agreed,
        Compared,
        Power,
        agreement_of_counts,
        agreement_of_sheet,
        compare_counts,
        compare_sheet,
        plan_power,
    )
    from heeded.trace.overview import Overview
    from heeded.trace.why import Explanation

__all__ = [
    "Adjudication",
    "Agreed",
    "Analysed",
    "Audit",
    "Check",
    "Compared",
    "Comparison",
    "Diff",
    "Dispute",
    "Dossier",
    "ExperimentPlan",
    "Explanation",
    "Finding",
    "FirstSettings",
    "FixPlan",
    "Flag",
    "Graded",
    "GuardPlan",
    "GuardReport",
    "HeededError",
    "HookChange",
    "InputError",
    "InstalledSkill",
    "Judge",
    "Judged",
    "JudgedRules",
    "Load",
    "LoadRecord",
    "Lock",
    "MadeSkill",
    "Matrix",
    "MeasureError",
    "Overview",
    "Power",
    "Prices",
    "Progress",
    "Quote",
    "Ran",
    "Recording",
    "Registered",
    "Report",
    "Rule",
    "SelfCheck",
    "SessionFilter",
    "Setup",
    "Shown",
    "StoredRecord",
    "Suggestions",
    "Terms",
    "Trial",
    "adjudicate",
    "agreement_of_counts",
    "agreement_of_sheet",
    "analyse_experiment",
    "apply_fixes",
    "audit",
    "check",
    "compare",
    "compare_counts",
    "compare_sheet",
    "diff",
    "disputes",
    "dossier",
    "enforce",
    "experiment_html",
    "export_atif",
    "export_experiment",
    "export_labels",
    "grade_experiment",
    "import_labels",
    "init",
    "init_experiment",
    "install_skill",
    "judge_audit",
    "judge_experiment",
    "lock",
    "make_skill",
    "matrix",
    "overview",
    "plan_experiment",
    "plan_fixes",
    "plan_power",
    "probe",
    "probe_guards",
    "project_html",
    "prune_records",
    "record",
    "records",
    "register_experiment",
    "run_experiment",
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
