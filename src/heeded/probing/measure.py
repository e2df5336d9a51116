"""One probe: from the captured requests to a load record, set against the prediction."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents.ledger import Ledger
from heeded.agents.protocol import Agent
from heeded.documents.lines import describe
from heeded.documents.secrets import redact
from heeded.machine.world import World
from heeded.model.errors import MeasureError
from heeded.model.record import Disagreement, Load, ProbeNotes
from heeded.model.resolution import Resolution
from heeded.model.scenario import Scenario
from heeded.probing.attribute import Attribution
from heeded.probing.capture import Capture, Conditions, capture

_EXCERPT_LENGTH = 300
_ISOLATION = {
    "namespace": "The agent had no network but the recorder.",
    "proxy": "All traffic but the recorder's went to a proxy that refused it; no network namespace was used.",
}


class Measurement(Struct, frozen=True):
    probed: Resolution
    predicted: Resolution
    capture: Capture


def measure(world: World, agent: Agent, program: str, scenario: Scenario, conditions: Conditions) -> Measurement:
    """If the last step starts a subagent, the record is of what that subagent gets."""
    predicted = agent.resolver.resolve(world, scenario)
    return interpret(world, agent, scenario, predicted, capture(world, agent, program, scenario, conditions))


def interpret(world: World, agent: Agent, scenario: Scenario, predicted: Resolution, seen: Capture) -> Measurement:
    if seen.exit_code is not None:
        raise MeasureError(_ended_early(world, agent, predicted, seen))
    subagent = scenario.steps[-1].target if scenario.steps and scenario.steps[-1].kind == "subagent" else None
    first = len(scenario.steps) if subagent else 0
    attribution = Attribution(world, predicted)
    attribution.add_turns(seen.excerpts[first:], first)
    for step, turn in enumerate(seen.turns[first:], first):
        attribution.add_embedded(list(turn.texts()), step)
    probed = _resolution(world, agent, scenario, predicted, attribution, subagent is not None)
    notes = ProbeNotes(
        isolation=seen.isolation,
        changed=(_ISOLATION[seen.isolation], *seen.command.changed),
        unseen=seen.command.unseen,
        disagreements=() if subagent else tuple(_disagreements(world, predicted, probed)),
        unattributed=tuple(redact(text, world.env)[:_EXCERPT_LENGTH] for text in attribution.unattributed),
        subagent=subagent,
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


def _ended_early(world: World, agent: Agent, predicted: Resolution, seen: Capture) -> str:
    when = f"after {len(seen.turns)} requests" if seen.turns else "before its first request"
    lines = [f"{agent.spec.title} exited with code {seen.exit_code} {when}."]
    lines += [notice.message for notice in predicted.notices if notice.check == "does-not-start"]
    said = [line[:_EXCERPT_LENGTH] for line in redact(seen.output, world.env).splitlines() if line.strip()][-6:]
    return "\n".join([*lines, *(["It said:"] if said else []), *(f"  {line}" for line in said)])


def _resolution(
    world: World, agent: Agent, scenario: Scenario, predicted: Resolution, attribution: Attribution, of_subagent: bool
) -> Resolution:
    """What arrived comes from the wire; the reasons for what did not can only come from the prediction."""
    ledger = Ledger(world, agent.spec, scenario)
    for match in attribution.matches:
        passage, ledger.step = match.passage, match.passage.step
        if match.twins:
            twins = (passage.path, *match.twins)
            for path in twins:
                ledger.unknown(path, passage.kind, "identical_text", by=next(each for each in twins if each != path))
        elif passage.name is not None:
            reason = "subagent_body_on_demand" if passage.kind == "subagent" else "skill_body_on_demand"
            ledger.list_entry(match.found_as, passage.kind, passage.name, passage.text, reason)
        else:
            ledger.send(match.found_as, passage.kind, passage.text, cut=match.cut)
    measured = ledger.finish(agent.resolver.mode)
    before = {load.path: load for load in predicted.record.loads}
    expected, found = _texts(world, predicted), _texts(world, measured)
    loads = []
    for load in measured.record.loads:
        confirmed = load.reached and found.get(load.path) == expected.get(load.path)
        was = before.pop(load.path, load)
        loads.append(was if confirmed else load)
    loads += [_absent(load, of_subagent) if load.reached else load for load in before.values()]
    record = replace(measured.record, loads=tuple(loads), mode=agent.resolver.mode(world, loads))
    return Resolution(record, measured.passages)


def _absent(load: Load, of_subagent: bool) -> Load:
    reason = "not_in_subagent" if of_subagent else "not_sent"
    return replace(load, status="skipped", reason=reason, lines=(), bytes=0, trigger=None, cut_line=None, detail=None)


def _texts(world: World, resolution: Resolution) -> dict[str, list[tuple[int, str]]]:
    texts: dict[str, list[tuple[int, str]]] = {}
    for passage in resolution.passages:
        texts.setdefault(world.shown(passage.path), []).append((passage.step, passage.comparable))
    return texts


def _disagreements(world: World, predicted: Resolution, probed: Resolution) -> Iterator[Disagreement]:
    before = {load.path: load for load in predicted.record.loads}
    expected, found = _texts(world, predicted), _texts(world, probed)
    for load in probed.record.loads:
        was = before.get(load.path)
        if expected.get(load.path) != found.get(load.path) and not (was and was.status == "unknown"):
            wording = [_summary(was), _summary(load)]
            if wording[0] == wording[1]:
                wording = _first_difference(expected[load.path], found[load.path])
            yield Disagreement(load.path, *(redact(text, world.env) for text in wording))
    if expected == found and predicted.record.digest != probed.record.digest:
        pairs = zip(predicted.passages, probed.passages, strict=True)
        first, second = next((one.path, other.path) for one, other in pairs if one.comparable != other.comparable)
        yield Disagreement(world.shown(first), f"before {world.shown(second)}", f"after {world.shown(second)}")


def _summary(load: Load | None) -> str:
    if load is None:
        return "not known"
    if not load.reached:
        return f"{load.status} ({load.reason})"
    lines = f", lines {describe(load.lines)}" if load.lines else ""
    return f"{load.status}{lines}, {load.bytes} bytes" + (f", after {load.trigger}" if load.trigger else "")


def _first_difference(*sides: list[tuple[int, str]]) -> list[str]:
    texts = ["\n".join(text for _, text in side) for side in sides]
    same = next((index for index, pair in enumerate(zip(*texts, strict=False)) if pair[0] != pair[1]), None)
    start = max(0, (min(map(len, texts)) if same is None else same) - 10)
    return [f"text {text[start : start + 50]!r}" for text in texts]
