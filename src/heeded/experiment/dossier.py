"""An experiment's analysis together with the trials behind it, for a report."""

from collections.abc import Mapping

from msgspec import Struct

from heeded.auditing.overview import private
from heeded.experiment.analysis.results import Analysed
from heeded.experiment.analysis.selection import comparisons
from heeded.experiment.design import Comparison, Design
from heeded.experiment.judging.scores import Scored, scores
from heeded.experiment.labelling.sample import Samples
from heeded.experiment.records import Registration
from heeded.experiment.store import Store
from heeded.model.record import SCHEMA

MAX_CHARACTERS, MAX_IN_ALL = 40_000, 10_000_000
_WITHHELD = "Left out: this trial reached outside its workspace."


class Account(Struct, frozen=True, kw_only=True):
    """One trial."""

    scored: Scored
    transcript: str
    diff: str


class Dossier(Struct, frozen=True, kw_only=True):
    """Secrets are masked, and paths start from the experiment, a trial's workspace or the home folder."""

    schema: int = SCHEMA
    name: str
    hypotheses: tuple[str, ...]
    alpha: float
    planned: tuple[Comparison, ...]
    registration: Registration | None
    analysis: Analysed
    trials: tuple[Account, ...]
    labelled: dict[int, tuple[str, ...]]
    """The trials of each calibration sample that have a label."""


def dossier_of(design: Design, store: Store, analysis: Analysed, env: Mapping[str, str], home: str) -> Dossier:
    rows, samples = list(scores(design, store)), Samples(store)
    room = min(MAX_CHARACTERS, MAX_IN_ALL // (2 * len(rows) or 1))
    folders = {str(store.experiment.resolve()): "", home: "~/"}
    accounts = []
    for row in rows:
        diff = store.path(row.trial.id) / "workspace.diff"
        texts = [store.transcript(row.trial.id), diff.read_text("utf-8", "replace") if diff.is_file() else ""]
        own = folders | {row.trial.workspace: ""}
        # Masked first, so that no cut leaves half a secret behind.
        shown = [
            _WITHHELD if row.trial.contamination else _middle_cut(private(each, str, env, own), room) for each in texts
        ]
        accounts.append(Account(scored=private(row, Scored, env, own), transcript=shown[0], diff=shown[1]))
    return Dossier(
        name=store.experiment.resolve().name,
        hypotheses=private(design.hypotheses, tuple[str, ...], env, folders),
        alpha=design.analysis.alpha,
        planned=private(comparisons(design), tuple[Comparison, ...], env, folders),
        registration=private(found, Registration, env, folders) if (found := store.registration()) else None,
        analysis=private(analysis, Analysed, env, folders),
        trials=tuple(accounts),
        labelled={sample.number: tuple(samples.labels(sample)) for sample in samples.all()},
    )


def _middle_cut(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    return f"{text[: room // 2]}\n[… {len(text) - room:,} characters are left out …]\n{text[-room // 2 :]}"
