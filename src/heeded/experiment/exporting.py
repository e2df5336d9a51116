"""Stored trials as flat rows, for other tools."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import asdict

from heeded.documents.secrets import redact
from heeded.experiment.records import Grade, Trial, verdict_of
from heeded.experiment.store import Store
from heeded.model.record import SCHEMA


def rows(store: Store, env: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """One for each stored trial. A trial that is still running is not stored, so it is never published."""
    return (_row(trial, store.grades(trial.id), env) for trial in store.trials())


def _row(trial: Trial, grades: list[Grade], env: Mapping[str, str]) -> dict[str, Any]:
    first, last = (grades[0], grades[-1]) if grades and trial.counts else (None, None)
    tokens = trial.tokens
    return {
        "schema": SCHEMA,
        "trial": trial.id,
        **asdict(trial.cell),
        **{name: getattr(trial, name) for name in ("repeat", "kind", "ending", "scripted", "loaded", "read")},
        "exploratory": trial.registration is None,
        "contaminated": bool(trial.contamination),
        "passed": verdict_of(last),
        "passed_first": verdict_of(first),
        "grading": grades[-1].version if grades else None,
        **{name: getattr(trial, name) for name in ("cost", "turns", "seconds", "first_request_tokens", "version")},
        "input_tokens": tokens and tokens.sent,
        "output_tokens": tokens and tokens.output,
        "models": " ".join(trial.models),
        "isolation": trial.isolation,
        "answer": redact(trial.answer, env),
    }
