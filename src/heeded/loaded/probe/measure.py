"""One probe: from the captured requests to a load record, set against the prediction."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents.protocol import Agent
from heeded.loaded.probe.attribute import Attribution
from heeded.loaded.probe.capture import Capture, ProbeOptions, capture
from heeded.loaded.probe.observed import disagreements, observed, only_predicted, with_doubts
from heeded.model.errors import MeasureError, OverLimit
from heeded.model.record import ProbeNotes
from heeded.model.resolution import Resolution
from heeded.model.scenario import Scenario
from heeded.system.world import World
from heeded.text.secrets import redact

_EXCERPT_LENGTH = 300
_ISOLATION = {
    "namespace": "The agent had no network but the recorder.",
    "proxy": "All traffic but the recorder's went to a proxy that refused it; no network namespace was used.",
}


class Measurement(Struct, frozen=True):
    probed: Resolution
    predicted: Resolution
    capture: Capture


def measure(world: World, agent: Agent, program: str, scenario: Scenario, options: ProbeOptions) -> Measurement:
    """Probe one agent. If the last step starts a subagent, the record is of what that subagent gets."""
    predicted = agent.resolve(world, scenario)
    try:
        with world.naming_files():
            seen = capture(world, agent, program, scenario, options, predicted.record.loads)
            return interpret(world, agent, scenario, predicted, seen)
    except OverLimit as error:
        # A probe must read all settings, to keep their hooks from running and their endpoints from being used.
        cause = f"{error.file or 'a file'} is past one of heeded's limits: {error.cause}"
        raise MeasureError(f"{agent.spec.title} cannot be probed, since {cause}") from None


def interpret(world: World, agent: Agent, scenario: Scenario, predicted: Resolution, seen: Capture) -> Measurement:
    if seen.exit_code is not None:
        raise MeasureError(_ended_early(world, agent, predicted, seen))
    subagent = scenario.steps[-1].target if scenario.steps and scenario.steps[-1].kind == "subagent" else None
    first = len(scenario.steps) if subagent else 0
    attribution = Attribution(world, predicted)
    for step, excerpts in enumerate(seen.excerpts[first:], first):
        attribution.add_turn(excerpts, step)
    for step, turn in enumerate(seen.turns[first:], first):
        attribution.add_embedded(list(turn.texts()), step)
    probed = observed(world, agent, scenario, predicted, attribution.matches, subagent is not None)
    if not subagent:
        probed = with_doubts(world, probed, "\n".join(seen.turns[0].texts()), seen.command.out_of_sight)
    unnamed = (load.path for load in probed.record.loads if load.reason == "sent_unnamed")
    doubts = [f"How the text of {path} came into the request." for path in unnamed]
    notes = ProbeNotes(
        isolation=seen.isolation,
        changed=(_ISOLATION[seen.isolation], *seen.command.changed),
        unseen=(*seen.command.unseen, *doubts, *(() if subagent else _idle_skills(scenario, probed))),
        disagreements=() if subagent else tuple(disagreements(world, predicted, probed, quote=True)),
        unattributed=tuple(redact(text, world.to_mask)[:_EXCERPT_LENGTH] for text in attribution.unattributed),
        subagent=subagent,
        predicted=tuple(only_predicted(probed.record.loads, seen.left_out)),
    )
    record = replace(
        probed.record,
        evidence="probed",
        flags=predicted.record.flags,
        budgets=predicted.record.budgets,
        notes=predicted.record.notes if predicted.record.starts else (),
        probe=notes,
    )
    return Measurement(Resolution(record, probed.passages, predicted.notices), predicted, seen)


def _idle_skills(scenario: Scenario, probed: Resolution) -> Iterator[str]:
    """Yield a note on each called skill that brought no text. An agent tells only the model that one is missing."""
    fruitful = {passage.step for passage in probed.passages}
    for number, step in enumerate(scenario.steps, 1):
        if step.kind == "skill" and number not in fruitful:
            yield f"Any text of the skill {step.target}: calling it brought none from your files."


def _ended_early(world: World, agent: Agent, predicted: Resolution, seen: Capture) -> str:
    when = f"after {len(seen.turns)} requests" if seen.turns else "before its first request"
    lines = [f"{agent.spec.title} exited with code {seen.exit_code} {when}."]
    lines += [notice.message for notice in predicted.notices if notice.check == "does-not-start"]
    said = [line[:_EXCERPT_LENGTH] for line in redact(seen.output, world.to_mask).splitlines() if line.strip()][-6:]
    return "\n".join([*lines, *(["It said:"] if said else []), *(f"  {line}" for line in said)])
