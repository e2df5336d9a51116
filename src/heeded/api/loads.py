"""What each agent loads: predicted, probed and fixed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from heeded.loaded.scan import Report, Unmeasured, report_of
from heeded.loaded.survey import survey
from heeded.model.errors import Announce, InputError, MeasureError
from heeded.model.record import SCHEMA, LoadRecord
from heeded.model.resolution import Passage
from heeded.model.scenario import Scenario, Step
from heeded.project.secrets import masked_file
from heeded.project.setup import DEFAULT, Setup, from_folder
from heeded.project.worlds import for_agent
from heeded.system.paths import StrPath
from heeded.system.world import World
from heeded.text.secrets import redact_all

if TYPE_CHECKING:
    from heeded.loaded.compare.costs import Comparison
    from heeded.loaded.fix.plan import FixPlan
    from heeded.loaded.selfcheck.run import SelfCheck
    from heeded.trace.why import Explanation


class Shown(Struct, frozen=True, kw_only=True):
    """The user's own text in one agent's context, in order. Paths are spelt as in records."""

    schema: int = SCHEMA
    record: LoadRecord
    passages: tuple[Passage, ...]


def scan(folder: StrPath = ".", setup: Setup = DEFAULT, *, every_folder: bool = False) -> Report:
    """Predict each agent's loads. With `every_folder`, costs cover each sub-folder with instructions of its own."""
    agents = setup.chosen()
    # Importing the resolvers takes about as long as git does.
    world = setup.open(folder, meanwhile=lambda: [agent.resolver for agent in agents])
    return report_of(survey(world, setup), every_folder=every_folder)


def compare(subject: StrPath, baseline: StrPath, setup: Setup = DEFAULT) -> "Comparison":
    """Scan two folders or git revisions, and set their context costs side by side."""
    from heeded.loaded.compare.costs import compare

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
    from heeded.loaded.show import context

    agent = setup.single()
    world = for_agent(setup.open(folder), agent, setup.version)
    scenario = _scenario(world, touch, shell, prompt)
    resolution = agent.resolve(world, scenario)
    passages = (replace(one, path=world.shown(one.path)) for one in context(world, scenario, resolution))
    variables = world.to_mask
    masked = tuple(replace(one, text=masked_file(one.path, one.text, variables)) for one in passages)
    return Shown(record=resolution.record, passages=masked)


def why(query: str, folder: StrPath = ".", setup: Setup = DEFAULT, *, sessions: bool = True) -> "Explanation":
    """Trace `FILE`, `FILE:LINE` or a few remembered words through each agent, and through its past `sessions`."""
    from heeded.trace.why import explain

    world = setup.open(folder)
    explanation: Explanation = redact_all(explain(survey(world, setup), query), world.to_mask)
    if not sessions or not explanation.matches:
        return explanation
    from heeded.api.audits import audit
    from heeded.trace.stages import with_sessions

    files = (world.absolute(trace.path) for trace in explanation.matches)
    documents = [path for path in files if world.disk.problem(path) is None]
    return with_sessions(world, explanation, audit(folder, setup, documents=documents))


def probe(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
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
    from heeded.loaded.probe.capture import ProbeOptions
    from heeded.loaded.probe.run import probe_all

    world = setup.open(folder)
    scenario = _scenario(world, touch, shell, prompt)
    calls = [Step("skill", skill)] if skill else []
    calls += [Step("subagent", subagent)] if subagent else []
    scenario = replace(scenario, steps=(*scenario.steps, *calls))
    options = ProbeOptions(run_hooks=run_hooks, timeout=timeout)
    project, unmeasured = probe_all(world, setup, scenario, options, program, announce)
    return report_of(project, unmeasured=unmeasured)


def selfcheck(
    setup: Setup = DEFAULT,
    *,
    program: str | None = None,
    cases: Sequence[str] = (),
    jobs: int = 2,
    announce: Announce | None = None,
    progress: Announce | None = None,
) -> "SelfCheck":
    """Replay the recorded cases, or those with the given ids, on the installed agents."""
    import tempfile

    from heeded.loaded.probe.run import agents_to_run, ready
    from heeded.loaded.selfcheck.cases import read_cases
    from heeded.loaded.selfcheck.run import SelfCheck, check_agent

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


def plan_fixes(folder: StrPath = ".", setup: Setup = DEFAULT, *, checks: Sequence[str] = ()) -> "FixPlan":
    """Work out the edits that end findings, of all checks or the given ones. Nothing is written."""
    from heeded.loaded.fix.plan import plan_fixes
    from heeded.model.checks import CHECKS
    from heeded.text.shapes import require_known

    for check in checks:
        require_known("check", check, CHECKS, "--check")
    world = setup.open(folder)
    world.inventory.require_git("a fix")
    return plan_fixes(world, setup, checks)


def apply_fixes(plan: "FixPlan", folder: StrPath = ".", setup: Setup = DEFAULT) -> None:
    """Make a plan's changes and scan again. If that does not confirm them, they are undone."""
    from heeded.loaded.fix.apply import apply_plan

    apply_plan(plan, folder, setup)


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
