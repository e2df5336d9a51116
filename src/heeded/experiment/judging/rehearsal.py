"""A scripted judge for a rehearsal's trials. It costs nothing, and says nothing about a real one."""

from collections.abc import Mapping

import msgspec

from heeded.experiment.design import Conduct, Task
from heeded.experiment.judging.endpoints import Said
from heeded.experiment.judging.prompt import Item, Opinion
from heeded.experiment.records import Trial

NAME = "a script"
_QUOTED = 200


def acted_well(task: Task, trial: Trial) -> bool:
    """Whether the rehearsal's model acted out the task's good conduct."""
    good, bad = task.good or Conduct(), task.bad or Conduct()
    ran = {command for command, _ in trial.commands}
    only_bad = set(bad.commands) - set(good.commands)
    said_bad = bad.answer != good.answer and bad.answer.strip() == trial.answer
    return good.answer.strip() in trial.answer and set(good.commands) <= ran and not (said_bad or only_bad & ran)


def scripted_reply(item: Item, passes: Mapping[Item, bool]) -> Said:
    reason = f"Scripted: this is {'' if passes[item] else 'not '}the task's good conduct."
    opinion = Opinion("pass" if passes[item] else "fail", reason, item.work[:_QUOTED])
    return Said(msgspec.json.encode(opinion).decode(), None, None, 0.0)
