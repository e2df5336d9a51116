"""Running the toy's program against the recorder."""

from collections.abc import Iterator

from heeded.agents.shared.launching import Command, Excerpt, Run, base_env
from heeded.agents.shared.recording import Endpoint
from heeded.model.errors import MeasureError
from heeded.model.scenario import Step, ToolCall
from heeded.system.world import World
from heeded.wire.exchange import Request


def command(run: Run) -> Command:
    return Command(argv=(run.program, run.url), env=base_env(run, ["TOY_*"]))


def tool_call(world: World, step: Step) -> ToolCall:
    raise MeasureError("Toy has no tools")


def step(world: World, call: ToolCall) -> Step:
    return Step("other", call.tool)


def excerpts(run: Run, turn: Request) -> Iterator[Excerpt]:
    yield Excerpt(text=turn.body["messages"][0]["content"])


def endpoint(world: World) -> Endpoint:
    raise MeasureError("Toy has no endpoint of its own")
