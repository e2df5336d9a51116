"""Each command as a function. `heeded` exports these names; the modules below them are not public."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from heeded.machine.world import World
from heeded.model.errors import InputError, MeasureError
from heeded.model.record import SCHEMA, LoadRecord
from heeded.model.resolution import Passage
from heeded.model.scenario import Scenario, Step
from heeded.scanning.report import Report, Unmeasured, report_of
from heeded.scanning.setup import Setup, from_folder, survey
from heeded.scanning.worlds import StrPath, for_agent

if TYPE_CHECKING:
    from heeded.fixing.plan import FixPlan
    from heeded.gating.check import Check
    from heeded.gating.diff import Diff
    from heeded.gating.lock import Lock
    from heeded.gating.matrix import Matrix
    from heeded.recording.install import HookChange
    from heeded.recording.relay import Recording
    from heeded.recording.store import Stored
    from heeded.scanning.compare import Comparison
    from heeded.scanning.why import Explanation
    from heeded.verify.selfcheck import SelfCheck

Announce = Callable[[str], None]
_DEFAULT = Setup()


class Shown(Struct, frozen=True, kw_only=True):
    """The user's own text in one agent's context, in order. Paths are spelt as in records."""

    schema: int = SCHEMA
    record: LoadRecord
    passages: tuple[Passage, ...]


def scan(folder: StrPath = ".", setup: Setup = _DEFAULT, *, every_folder: bool = False) -> Report:
    """Predict each agent's loads. With `every_folder`, costs cover each sub-folder with instructions of its own."""
    return report_of(survey(setup.open(folder), setup), every_folder=every_folder)


def compare(subject: StrPath, baseline: StrPath, setup: Setup = _DEFAULT) -> "Comparison":
    """Scan two folders or git revisions, and set their context costs side by side."""
    from heeded.scanning.compare import compare

    return compare(subject, baseline, setup)


def show(
    folder: StrPath,
    setup: Setup,
    *,
    touch: Sequence[StrPath] = (),
    shell: Sequence[str] = (),
    prompt: str | None = None,
) -> Shown:
    """Predict the text that reaches one agent's model, after it has read `touch` and run `shell`. Nothing is run."""
    from heeded.scanning.context import context

    agent = setup.single()
    world = for_agent(setup.open(folder), agent, setup.version)
    scenario = _scenario(world, touch, shell, prompt)
    resolution = agent.resolver.resolve(world, scenario)
    passages = (replace(one, path=world.shown(one.path)) for one in context(world, scenario, resolution))
    return Shown(record=resolution.record, passages=tuple(passages))


def why(query: str, folder: StrPath = ".", setup: Setup = _DEFAULT) -> "Explanation":
    """Trace `FILE`, `FILE:LINE` or a few remembered words through each agent."""
    from heeded.scanning.why import explain

    return explain(survey(setup.open(folder), setup), query)


def probe(
    folder: StrPath = ".",
    setup: Setup = _DEFAULT,
    *,
    program: str | None = None,
    touch: Sequence[StrPath] = (),
    shell: Sequence[str] = (),
    prompt: str | None = None,
    skill: str | None = None,
    subagent: str | None = None,
    run_hooks: bool = False,
    timeout: float = 60.0,
    announce: Announce | None = None,
) -> Report:
    """Measure the loads with the real agents, against a loopback recorder. `shell` commands really run."""
    from heeded.probing.capture import Conditions
    from heeded.probing.survey import probe_all

    world = setup.open(folder)
    scenario = _scenario(world, touch, shell, prompt)
    calls = [Step("skill", skill)] if skill else []
    calls += [Step("subagent", subagent)] if subagent else []
    scenario = replace(scenario, steps=(*scenario.steps, *calls))
    conditions = Conditions(run_hooks=run_hooks, timeout=timeout)
    project, unmeasured = probe_all(world, setup, scenario, conditions, program, announce)
    return report_of(project, unmeasured=unmeasured)


def selfcheck(
    setup: Setup = _DEFAULT,
    *,
    program: str | None = None,
    cases: Sequence[str] = (),
    jobs: int = 2,
    announce: Announce | None = None,
    progress: Announce | None = None,
) -> "SelfCheck":
    """Replay the recorded cases, or those with the given ids, on the installed agents."""
    import tempfile

    from heeded.probing.survey import agents_to_run, ready
    from heeded.verify.cases import read_cases
    from heeded.verify.selfcheck import SelfCheck, check_agent

    with tempfile.TemporaryDirectory() as empty:
        world = setup.open(empty)
    agents = agents_to_run(setup, world, program)
    recorded = {agent.spec.name: read_cases(agent) for agent in agents}
    if unknown := set(cases) - {case.id for each in recorded.values() for case in each}:
        raise InputError(f"no case has the id {min(unknown)!r}")
    checked, unmeasured = [], []
    for agent in agents:
        try:
            own, found = ready(world, agent, setup, program, announce)
        except MeasureError as error:
            unmeasured.append(Unmeasured(agent.spec.name, str(error)))
            continue
        chosen = [case for case in recorded[agent.spec.name] if not cases or case.id in cases]
        checked.append(check_agent(agent, found, own.version, chosen, jobs, progress))
    if not checked:
        raise MeasureError("\n".join(one.cause for one in unmeasured))
    return SelfCheck(agents=tuple(checked), unmeasured=tuple(unmeasured))


def plan_fixes(folder: StrPath = ".", setup: Setup = _DEFAULT, *, checks: Sequence[str] = ()) -> "FixPlan":
    """Work out the edits that end findings, of all checks or the given ones. Nothing is written."""
    from heeded.fixing.plan import plan_fixes
    from heeded.scanning.checks.catalogue import CHECKS
    from heeded.scanning.config import require_known

    for check in checks:
        require_known("check", check, CHECKS, "--check")
    return plan_fixes(setup.open(folder), setup, checks)


def apply_fixes(plan: "FixPlan", folder: StrPath = ".", setup: Setup = _DEFAULT) -> None:
    """Make a plan's changes and scan again. If that does not confirm them, they are undone."""
    from heeded.fixing.apply import apply_plan

    apply_plan(plan, folder, setup)


def record(
    command: Sequence[str],
    folder: StrPath = ".",
    setup: Setup = _DEFAULT,
    *,
    keep_text: bool = False,
    announce: Announce | None = None,
) -> "Recording":
    """Run an agent's command through a loopback proxy, and store a record. A failure to record never stops the run."""
    from heeded.recording.relay import record_run

    return record_run(command, folder, setup, keep_text, announce)


def set_hooks(
    folder: StrPath = ".",
    setup: Setup = _DEFAULT,
    *,
    install: bool = True,
    in_project: bool = False,
    edits: bool = False,
) -> "list[HookChange]":
    """Install or remove the hooks that record each session: of the given agents, else of those found here."""
    from heeded.agents.installation import find_program
    from heeded.recording.install import set_hooks

    world = setup.open(folder)
    able = [agent for agent in setup.chosen() if agent.has("hooks")]
    if setup.agents and len(able) < len(setup.chosen()):
        raise InputError("heeded has no hooks for that agent; `heeded record` can record its runs")
    agents = [agent for agent in able if setup.agents or not install or find_program(agent.spec, world.env)]
    if not agents:
        raise MeasureError("no agent with hooks is installed; name one with --agent to install them anyway")
    return [set_hooks(world, agent, install=install, in_project=in_project, edits=edits) for agent in agents]


def records(setup: Setup = _DEFAULT, *, announce: Announce | None = None) -> "list[Stored]":
    """The stored records of runs, newest first. A damaged one is announced and passed over."""
    from heeded.recording.store import Store

    found = []
    for entry in Store(setup.variables).each():
        if not isinstance(entry, InputError):
            found += [entry] if not setup.agents or entry.record.agent in setup.agents else []
        elif announce:
            announce(str(entry))
    return sorted(found, key=lambda stored: stored.started, reverse=True)


def prune_records(setup: Setup = _DEFAULT, *, keep: int | None = None, days: float | None = None) -> "list[Stored]":
    """Remove the records that are beyond the newest `keep` and older than `days`, and return them."""
    import time

    from heeded.recording.store import TIME_FORMAT, Store

    if keep is None and days is None:
        raise InputError("say which records stay: --keep N, --days D, or both")
    limit = time.strftime(TIME_FORMAT, time.gmtime(max(0, time.time() - (days or 0) * 86400)))
    doomed = [stored for stored in records(setup)[keep or 0 :] if stored.started <= limit]
    for stored in doomed:
        Store(setup.variables).remove(stored)
    return doomed


def diff(a: StrPath | LoadRecord, b: StrPath | LoadRecord, setup: Setup = _DEFAULT) -> "Diff":
    """Compare two records. Each may also be a record file, a stored record's id, a folder or a git revision."""
    from heeded.gating.sides import diff_named

    return diff_named(a, b, setup)


def matrix(
    folder: StrPath = ".",
    setup: Setup = _DEFAULT,
    *,
    probed: bool = False,
    program: str | None = None,
    timeout: float = 60.0,
    announce: Announce | None = None,
) -> "Matrix":
    """The loads under each condition that splits teams. If `probed`, other versions are fetched from npm."""
    from heeded.gating.matrix import matrix_of

    world = setup.open(folder)
    if not probed:
        return matrix_of(survey(world, setup))
    from heeded.probing.survey import Prober

    prober = Prober(setup, program, timeout, announce)
    return matrix_of(prober.survey(world), lambda varied, agent: prober.measure(varied, agent).record)


def lock(
    folder: StrPath = ".", setup: Setup = _DEFAULT, *, hashes: bool | None = None, baseline: bool = True
) -> "Lock":
    """Write `heeded.lock`. With `baseline`, today's findings do not fail later checks."""
    from heeded.gating.check import make_lock
    from heeded.gating.lock import LOCK_FILE, lock_text
    from heeded.machine.paths import join
    from heeded.machine.writing import write_atomically

    world = setup.open(folder)
    made = make_lock(world, setup, hashes, baseline)
    write_atomically(join(world.root, LOCK_FILE), lock_text(made).encode())
    return made


def check(
    folder: StrPath = ".",
    setup: Setup = _DEFAULT,
    *,
    probed: bool = False,
    program: str | None = None,
    timeout: float = 60.0,
    announce: Announce | None = None,
) -> "Check":
    """Hold the repository to `heeded.lock` and `heeded.toml`; if `probed`, with the real agents."""
    from heeded.gating.check import run_check

    if not probed:
        return run_check(setup.open(folder), setup)
    from heeded.probing.survey import Prober

    return run_check(setup.open(folder), setup, Prober(setup, program, timeout, announce).probe_view)


def _scenario(world: World, touch: Sequence[StrPath], shell: Sequence[str], prompt: str | None) -> Scenario:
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
