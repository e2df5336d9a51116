"""The user's own text in the model's context, in order."""

from heeded.model.resolution import Passage, Resolution
from heeded.model.scenario import Scenario
from heeded.system.world import World


def context(world: World, scenario: Scenario, resolution: Resolution) -> list[Passage]:
    """The start-up passages; then, for each step, the file that it read and what that made the agent load."""
    if not resolution.record.starts:
        return []
    read = [
        Passage(path=step.target, kind="document", text=world.disk.text_or_empty(step.target), step=number)
        for number, step in enumerate(scenario.steps, 1)
        if step.kind == "read"
    ]
    return sorted([*read, *resolution.passages], key=lambda passage: passage.step)
