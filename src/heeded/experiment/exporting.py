"""Trials as flat rows, for other tools."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict

from heeded.experiment.analysis.describing import verdict
from heeded.experiment.judging.scores import Scored, scores
from heeded.experiment.store import Store
from heeded.experiment.study import Env, Study
from heeded.experiment.upgrading import updated_trials
from heeded.model.record import SCHEMA
from heeded.system.paths import StrPath
from heeded.text.secrets import redact


def export_experiment(folder: StrPath = ".", *, rehearse: bool = False, env: Env = None) -> Iterator[dict[str, Any]]:
    """One flat row for each trial."""
    study = Study(folder, env)
    return rows(study, updated_trials(study, folder, rehearse))


def rows(study: Study, store: Store) -> Iterator[dict[str, Any]]:
    """One for each stored trial, with its answer. A trial that is still running is not stored."""
    for scored in scores(study.design, store):
        yield {**row_of(scored), "answer": redact(scored.trial.answer, study.variables)}


def row_of(scored: Scored) -> dict[str, Any]:
    trial, tokens = scored.trial, scored.trial.tokens
    return {
        "schema": SCHEMA,
        "trial": trial.id,
        **asdict(trial.cell),
        **{name: getattr(trial, name) for name in ("repeat", "kind", "ending", "scripted", "loaded", "read")},
        "exploratory": trial.registration is None,
        "contaminated": bool(trial.contamination),
        "verdict": verdict(scored),
        **{name: getattr(scored, name) for name in ("passed", "originally", "graded", "judged")},
        "grading": scored.grades[-1].version if scored.grades else None,
        **{name: getattr(trial, name) for name in ("cost", "turns", "seconds", "first_request_tokens", "version")},
        "input_tokens": tokens and tokens.sent,
        "output_tokens": tokens and tokens.output,
        "models": " ".join(trial.models),
        "isolation": trial.isolation,
        "capped": trial.capped,
        "cost_estimated": trial.cost_estimated,
        "fired": trial.fired,
    }
