"""An experiment's analysis together with the trials behind it, for a report."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from heeded.experiment.analysis.analyse import analyse
from heeded.experiment.analysis.results import Analysed
from heeded.experiment.design import PlannedComparison
from heeded.experiment.judging.prompt import Item
from heeded.experiment.judging.records import Ruling
from heeded.experiment.judging.scores import Scored, scores
from heeded.experiment.labelling.sample import Samples
from heeded.experiment.records import Registration
from heeded.experiment.store import DIFF_FILE, TRANSCRIPT_FILE
from heeded.experiment.study import Study
from heeded.experiment.upgrading import updated_trials
from heeded.model.record import SCHEMA
from heeded.system.paths import StrPath, shortener
from heeded.text.secrets import redact_all

MAX_TOLD = 500
"""Trials whose transcript and diff are included."""
MAX_CHARACTERS, MAX_IN_ALL = 40_000, 10_000_000
_WITHHELD = "Left out: this trial reached outside its workspace."
T = TypeVar("T")


class Entry(Struct, frozen=True, kw_only=True):
    """One trial. The texts are None for one that is not among those told in full."""

    scored: Scored
    transcript: str | None = None
    diff: str | None = None


class Dossier(Struct, frozen=True, kw_only=True):
    """Secrets are masked, and paths start from the experiment, a trial's workspace or the home folder."""

    schema: int = SCHEMA
    name: str
    hypotheses: tuple[str, ...]
    alpha: float
    planned: tuple[PlannedComparison, ...]
    registration: Registration | None
    analysis: Analysed
    trials: tuple[Entry, ...]
    labelled: dict[int, tuple[str, ...]]
    """The trials of each calibration sample that have a label."""


def dossier(folder: StrPath = ".", *, rehearse: bool = False, env: Mapping[str, str] | None = None) -> Dossier:
    """An experiment's analysis, with each trial's verdicts, transcript and diff."""
    study = Study(folder, env)
    store, home = updated_trials(study, folder, rehearse), study.env.get("HOME") or os.path.expanduser("~")
    design, samples = study.design, Samples(store)
    rows = list(scores(design, store))
    analysis, told = analyse(study, store, rows), _told_in_full(rows)
    room = min(MAX_CHARACTERS, MAX_IN_ALL // (2 * len(told)))
    shorten = shortener({str(study.folder): "", home: "~/"})

    def private(value: T, workspace: str = "") -> T:
        own = shortener({workspace: ""})
        masked: T = redact_all(value, study.variables, lambda text: shorten(own(text)))
        return masked

    def entry(row: Scored) -> Entry:
        trial = row.trial
        if trial.id not in told:
            return Entry(scored=private(_without_texts(row), trial.workspace))
        # Masked first, so that no cut leaves half a secret behind.
        texts = (private(store.text(trial.id, name), trial.workspace) for name in (TRANSCRIPT_FILE, DIFF_FILE))
        transcript, diff = (_WITHHELD if trial.contamination else _middle_cut(text, room) for text in texts)
        scored = private(_without_texts(row) if trial.contamination else row, trial.workspace)
        return Entry(scored=scored, transcript=transcript, diff=diff)

    return Dossier(
        name=study.folder.name,
        hypotheses=private(design.hypotheses),
        alpha=design.analysis.alpha,
        planned=private(design.comparisons),
        registration=private(store.registration()),
        analysis=private(analysis),
        trials=tuple(map(entry, rows)),
        labelled={sample.number: samples.labelled_trials(sample) for sample in samples.all()},
    )


def _told_in_full(rows: Sequence[Scored]) -> set[str]:
    """One of each cell and verdict before a second of any. Ids are hashes, so their order favours nothing."""
    seen: Counter[object] = Counter()
    ranked = []
    for row in rows:
        seen[kind := (row.trial.cell, row.passed, row.disputed)] += 1
        ranked.append((seen[kind], row.trial.id))
    return {identity for _, identity in sorted(ranked)[:MAX_TOLD]}


def _without_texts(row: Scored) -> Scored:
    def brief(ruling: Ruling) -> Ruling:
        return replace(ruling, item=Item(task="", rule=ruling.item.rule, work=""))

    return replace(
        row,
        trial=replace(row.trial, prompts=(), answer="", commands=(), changed=(), skills=()),
        grades=tuple(replace(grade, facts={}) for grade in row.grades),
        rulings=tuple(map(brief, row.rulings)),
        ruling=row.ruling and brief(row.ruling),
    )


def _middle_cut(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    return f"{text[: room // 2]}\n[… {len(text) - room:,} characters are left out …]\n{text[-room // 2 :]}"
