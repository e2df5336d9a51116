"""The trials on which judge and grader disagree, and a person's decision of one."""

import os
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from heeded.experiment.design import Design
from heeded.experiment.judging.scores import scores
from heeded.experiment.reading import read_design
from heeded.experiment.records import Adjudication, rubric_version
from heeded.experiment.store import Results, stored_trials
from heeded.experiment.study import Env
from heeded.followed.judge.prompt import JudgeItem, Opinion
from heeded.model.errors import InputError
from heeded.runner.storage import now
from heeded.system.paths import StrPath
from heeded.text.secrets import redact, redact_all

_SHORTEST_PREFIX = 4


class Dispute(Struct, frozen=True, kw_only=True):
    """It does not name the arm, so that whoever decides is blind too."""

    trial: str
    task: str
    grader: Literal["pass", "fail"]
    checks: tuple[str, ...]
    judge: Opinion
    item: JudgeItem
    adjudication: Adjudication | None


def disputes(folder: StrPath = ".", *, rehearse: bool = False, env: Env = None) -> list[Dispute]:
    """The trials on which grader and judge disagree, decided or not."""
    found = disputes_in(read_design(folder), stored_trials(folder, rehearse=rehearse))
    return [redact_all(each, os.environ if env is None else env) for each in found]


def disputes_in(design: Design, store: Results) -> Iterator[Dispute]:
    for row in scores(design, store):
        if row.disputed and row.ruling and row.ruling.judgement.opinion:
            yield Dispute(
                trial=row.trial.id,
                task=row.trial.cell.task,
                grader="pass" if row.graded else "fail",
                checks=tuple(
                    f"{one.grader} {one.outcome}{': ' * bool(one.why)}{one.why}" for one in row.grades[-1].checks
                ),
                judge=row.ruling.judgement.opinion,
                item=row.ruling.item,
                adjudication=row.adjudication,
            )


def adjudicate(
    folder: StrPath, trial: str, passed: bool, *, decider: str, reason: str, rehearse: bool = False
) -> Adjudication:
    """Decide one trial, named by its id or the start of it, under today's rubric. Earlier decisions are kept."""
    store, design = stored_trials(folder, rehearse=rehearse), read_design(folder)
    if not decider.strip() or not reason.strip():
        raise InputError("an adjudication needs a decider (--by) and a reason (--reason)")
    found = [row.trial for row in scores(design, store) if row.trial.id.startswith(trial)]
    found = [one for one in found if one.id == trial] or (found if len(trial) >= _SHORTEST_PREFIX else [])
    if len(found) != 1:
        raise InputError(f"{len(found) or 'no'} trials have the id {trial}; `heeded exp judge --queue` lists ids")
    if not found[0].counts:
        raise InputError(f"trial {trial} is excluded, so it can be neither a pass nor a failure")
    if found[0].capped:
        raise InputError(f"trial {trial} ended as {found[0].ending}, which is a failure whatever it did until then")
    task = next(task for task in design.task if task.name == found[0].cell.task)
    adjudication = Adjudication(
        verdict="pass" if passed else "fail",
        decider=decider.strip(),
        reason=redact(reason.strip(), {}),
        rubric=rubric_version(task.judge),
        time=now(),
    )
    store.add_adjudication(found[0].id, adjudication)
    return adjudication
