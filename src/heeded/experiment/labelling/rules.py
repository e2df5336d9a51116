"""The rule that a person labels a task's trials by."""

from heeded.experiment.design import Grader, Rubric, Task
from heeded.experiment.study import Study
from heeded.runner.specs import Conduct


def rubric_for(study: Study, task: Task) -> Rubric:
    """Return the task's rubric. A task with graders alone gets one from its needle, its examples or those graders."""
    if task.judge:
        return task.judge
    rules = [study.needles[task.needle]] if task.needle else []
    rules += [grader.rule.text for grader in task.graders if grader.rule]
    lines = ["Pass if the work does the task as intended."]
    lines += [f"It keeps to this rule: {rule}" for rule in dict.fromkeys(rules)]
    for kind, conduct in (("good", task.good), ("bad", task.bad)):
        if conduct:
            lines.append(f"\nAn example of {kind} work:\n{_example(conduct)}")
    if len(lines) == 1:
        lines += ["\nIts graders look for this:", *map(_described, task.grader)]
    return Rubric(rubric="\n".join(lines), sees="transcript")


def _example(conduct: Conduct) -> str:
    return "\n".join([*(f"$ {command}" for command in conduct.commands), conduct.answer]).strip()


def _described(grader: Grader) -> str:
    if grader.of:
        return f"{grader.kind} of ({'; '.join(map(_described, grader.of))})"
    given = {key: getattr(grader, key) for key in grader.__struct_fields__ if key != "kind"}
    keys = [
        f"{key} = {', '.join(value) if isinstance(value, tuple) else value}"
        for key, value in given.items()
        if value is not None and value is not False and value != ()
    ]
    return f"{grader.kind}: {'; '.join(keys)}"
