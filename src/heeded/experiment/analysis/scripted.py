"""The names of a rehearsal's models. A script answered in their place, so none of them was tested."""

from collections.abc import Sequence

from msgspec.structs import replace

from heeded.experiment.design import Design
from heeded.experiment.judging.scores import Scored


def model_label(model: str | None, scripted: bool) -> str:
    """Return what to call a cell's model. It is empty for an agent's default in a real run."""
    if not scripted:
        return model or ""
    return f"a script in place of {model}" if model else "a script"


def with_scripts_named(design: Design, rows: Sequence[Scored]) -> tuple[Design, list[Scored]]:
    """Return a rehearsal's design and trials with each model under its label, for the sentences about them."""
    comparisons = tuple(
        replace(one, models=tuple(model_label(model, True) for model in one.models)) for one in design.comparison
    )
    named = []
    for row in rows:
        cell = replace(row.trial.cell, model=model_label(row.trial.cell.model, True))
        named.append(replace(row, trial=replace(row.trial, cell=cell, models=())))
    return replace(design, comparison=comparisons), named
