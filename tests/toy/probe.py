"""Running the toy's program against the recorder."""

from collections.abc import Iterator

from heeded.agents.shared.launching import Excerpt, Launch, ProbeRun, base_env
from heeded.agents.shared.recording import ProxyTarget
from heeded.model.errors import MeasureError
from heeded.model.record import Step, ToolCall
from heeded.system.world import World
from heeded.wire.exchange import Request


def command(run: ProbeRun) -> Launch:
    return Launch(argv=(run.program, run.url), env=base_env(run, ["TOY_*"]))


def tool_call(world: World, step: Step) -> ToolCall:
    raise MeasureError("Toy has no tools")


def step(world: World, call: ToolCall) -> Step:
    return Step("other", call.name)


def excerpts(run: ProbeRun, turn: Request) -> Iterator[Excerpt]:
    yield Excerpt(text=turn.body["messages"][0]["content"])


def endpoint(world: World) -> ProxyTarget:
    raise MeasureError("Toy has no endpoint of its own")
