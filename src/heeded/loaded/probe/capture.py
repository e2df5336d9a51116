"""Running a real agent until it has sent what the scenario asks for."""

import os
import threading
import time
from collections.abc import Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from heeded.agents.protocol import Agent
from heeded.agents.shared.launching import Excerpt, Launch, ProbeRun, original_path
from heeded.model.errors import InputError, MeasureError
from heeded.model.record import Load
from heeded.model.scenario import Scenario
from heeded.system.folders import scratch_folder
from heeded.system.paths import inside, join, relative
from heeded.system.spawn import Process, Sandbox, SandboxUnavailable
from heeded.system.world import World
from heeded.wire.exchange import Request, dialect
from heeded.wire.recorder import Recorder

DEFAULT_TIMEOUT = 60.0


class ProbeOptions(Struct, frozen=True, kw_only=True):
    run_hooks: bool = False
    timeout: float = DEFAULT_TIMEOUT
    sandbox: bool = True
    """Use Linux namespaces where the system allows it."""
    writable_root: bool = False
    cancelled: threading.Event = field(default_factory=threading.Event)
    """Set from another thread, it stops the agent."""


class Capture(Struct, frozen=True, kw_only=True):
    command: Launch
    isolation: str
    requests: tuple[Request, ...]
    turns: tuple[Request, ...]
    excerpts: tuple[tuple[Excerpt, ...], ...]
    """For each turn, with the user's own paths."""
    refused: tuple[str, ...]
    """Hosts that it tried to reach through the proxy."""
    exit_code: int | None
    """Set if the agent ended by itself, before the scenario did."""
    output: str
    left_out: frozenset[str] = frozenset()
    """Of the user's files that were asked about, those that the agent's copy of their folder lacked."""


def capture(
    world: World, agent: Agent, program: str, scenario: Scenario, options: ProbeOptions, loads: Sequence[Load] = ()
) -> Capture:
    driver = agent.require_probe()
    if scenario.prompt.startswith("-"):
        raise InputError("an agent would take a prompt that starts with a dash for an option")
    script = [step.call or driver.tool_call(world, step) for step in scenario.steps]
    with scratch_folder() as folder, Recorder(dialect(agent.spec.dialect or ""), script) as recorder:
        run = ProbeRun(
            world=world,
            scenario=scenario,
            program=program,
            url=recorder.url,
            scratch=folder,
            run_hooks=options.run_hooks,
        )
        try:
            command = driver.command(run)
            left_out = frozenset(load.path for load in loads if _is_left_out(world, command, load))
            script[:] = command.script or script
            process, isolation = _start(agent, run, command, recorder.port, options)
        except OSError as error:
            where = os.path.dirname(folder)
            raise MeasureError(f"a probe of {agent.spec.title} cannot be set up in {where}: {error.strerror}") from None
        started = time.monotonic()
        with process:
            if process.listener:
                recorder.serve(process.listener)
            while not recorder.finished.wait(0.01) and process.exit_code() is None:
                if options.cancelled.is_set():
                    raise MeasureError(f"the probe of {agent.spec.title} was interrupted")
                if time.monotonic() - started > options.timeout:
                    raise MeasureError(
                        f"{agent.spec.title} sent {len(recorder.turns)} of {len(script) + 1} requests "
                        f"in {options.timeout:g} s and was stopped; --timeout allows more"
                    )
            if recorder.unreadable:
                raise MeasureError(f"heeded cannot read what {agent.spec.title} sent: {recorder.unreadable}")
            exit_code = None if recorder.finished.is_set() else process.exit_code()
        return Capture(
            command=command,
            isolation=isolation,
            requests=tuple(recorder.requests),
            turns=tuple(recorder.turns),
            excerpts=tuple(_user_text(agent, run, command, turn) for turn in recorder.turns),
            refused=tuple(dict.fromkeys(recorder.refused)),
            exit_code=exit_code,
            output=process.output(),
            left_out=left_out,
        )


def _is_left_out(world: World, command: Launch, load: Load) -> bool:
    """Return whether a personal file lies in a folder that the launch replaces with a copy, and not in that copy."""
    path = world.absolute(load.link or load.path)
    if path.startswith("<") or inside(path, world.root):
        return False
    copies = [join(copy, relative(path, real)) for copy, real in command.aliases.items() if inside(path, real)]
    return bool(copies) and not any(map(os.path.lexists, copies))


def _user_text(agent: Agent, run: ProbeRun, command: Launch, turn: Request) -> tuple[Excerpt, ...]:
    found = []
    for excerpt in agent.require_probe().excerpts(run, turn):
        if excerpt.path and not excerpt.path.startswith("<"):
            excerpt = replace(excerpt, path=original_path(run.world, command, excerpt.path))
        # What still lies in the scratch folder, the agent put there itself.
        if not (excerpt.path and inside(excerpt.path, run.scratch)):
            found.append(excerpt)
    return tuple(found)


def _start(agent: Agent, run: ProbeRun, command: Launch, port: int, options: ProbeOptions) -> tuple[Process, str]:
    world = run.world
    log = os.path.join(run.scratch, "agent.log")
    replaced = _replaced_system_folders(agent, world)
    cause = "they were turned off"
    if options.sandbox:
        writes = options.writable_root or any(step.kind == "write" for step in run.scenario.steps)
        folders = [] if run.run_hooks else [world.home, world.root]
        protected = [
            each
            for each in folders
            if each != os.sep and os.path.isdir(each) and not (writes and inside(world.root, each))
        ]
        sandbox = Sandbox(port=port, scratch=run.scratch, read_only=tuple(protected), replaced=replaced)
        try:
            return Process(command.argv, command.env, world.cwd, log, sandbox, run.scratch), "namespace"
        except SandboxUnavailable as error:
            cause = str(error)
    need = command.needs_sandbox or ("--system-root replaces its managed files" if replaced else None)
    if need:
        raise MeasureError(
            f"refusing to probe {agent.spec.title}: {need.rstrip('.')}. "
            f"That is safe only inside Linux namespaces, which are not available ({cause})."
        )
    return Process(command.argv, command.env, world.cwd, log, private=run.scratch), "proxy"


def _replaced_system_folders(agent: Agent, world: World) -> dict[str, str | None]:
    replaced: dict[str, str | None] = {}
    for folder in sorted(agent.spec.places.system_folders):
        stand_in = world.system(folder)
        if stand_in != folder and os.path.isabs(folder) and os.path.isdir(os.path.dirname(folder)):
            if os.path.isdir(stand_in):
                replaced[folder] = stand_in
            elif os.path.exists(folder):
                replaced[folder] = None
    return replaced
