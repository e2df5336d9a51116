"""The user's own text in the model's context, in order."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from heeded.model.errors import InputError
from heeded.model.record import SCHEMA, LoadRecord, Passage, Resolution, Scenario, Step
from heeded.project.setup import Setup, for_agent, from_folder
from heeded.system.paths import StrPath
from heeded.system.world import World
from heeded.text.secrets import masked_file


class Shown(Struct, frozen=True, kw_only=True):
    """The user's own text in one agent's context, in order. Paths are spelt as in records."""

    schema: int = SCHEMA
    record: LoadRecord
    passages: tuple[Passage, ...]


def show(
    folder: StrPath,
    setup: Setup,
    *,
    touch: Sequence[StrPath] = (),
    shell: Sequence[str] = (),
    prompt: str | None = None,
) -> Shown:
    """Predict the text that reaches one agent's model, after it has read `touch` and run `shell`. Nothing is run."""
    agent = setup.single()
    world = for_agent(setup.open(folder), agent, setup.version)
    scenario = scenario_of(world, touch, shell, prompt)
    resolution = agent.resolve(world, scenario)
    passages = (replace(one, path=world.shown(one.path)) for one in context(world, scenario, resolution))
    variables = world.to_mask
    masked = tuple(replace(one, text=masked_file(one.path, one.text, variables)) for one in passages)
    return Shown(record=resolution.record, passages=masked)


def context(world: World, scenario: Scenario, resolution: Resolution) -> list[Passage]:
    """Return the start-up passages; then, for each step, the file read and what that made the agent load."""
    if not resolution.record.starts:
        return []
    read = [
        Passage(path=step.target, kind="document", text=world.disk.text_or_empty(step.target), step=number)
        for number, step in enumerate(scenario.steps, 1)
        if step.kind == "read"
    ]
    return sorted([*read, *resolution.passages, *resolution.printed], key=lambda passage: passage.step)


def scenario_of(world: World, touch: Sequence[StrPath], shell: Sequence[str], prompt: str | None) -> Scenario:
    steps = []
    for name in touch:
        path = from_folder(world, name)
        if not world.disk.exists(path):
            raise InputError(f"{name}: no such file to touch")
        if not world.disk.is_folder(path) and (problem := world.disk.problem(path)):
            raise InputError(f"{name} cannot be touched: {problem.replace('_', ' ')}")
        steps.append(Step("list" if world.disk.is_folder(path) else "read", path))
    steps += [Step("shell", command) for command in shell]
    return Scenario(tuple(steps), prompt) if prompt else Scenario(tuple(steps))
