"""The load record that the requests show: what they confirm, what they leave open, and what they contradict."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from heeded.agents.protocol import Agent
from heeded.agents.shared.ledger import Ledger
from heeded.loaded.probe.attribute import Match
from heeded.model.record import Disagreement, Load
from heeded.model.resolution import Resolution
from heeded.model.scenario import Scenario
from heeded.system.paths import inside
from heeded.system.world import World
from heeded.text.lines import describe, squeeze
from heeded.text.secrets import redact

_DISTINCTIVE_LENGTH = 24
_LINES_TRIED = 5


def observed(
    world: World, agent: Agent, scenario: Scenario, predicted: Resolution, matches: Sequence[Match], of_subagent: bool
) -> Resolution:
    """Return the loads that the requests show. The reasons for what did not arrive come from the prediction."""
    ledger = Ledger(world, agent.spec, scenario)
    for match in matches:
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
    measured = ledger.finish(agent.mode)
    before = {load.path: load for load in predicted.record.loads}
    expected, found = _texts(world, predicted), _texts(world, measured)
    loads = []
    for load in measured.record.loads:
        confirmed = load.reached and found.get(load.path) == expected.get(load.path)
        was = before.pop(load.path, load)
        loads.append(was if confirmed else load)
    loads += [_absent(load, of_subagent) if load.reached else load for load in before.values()]
    record = replace(measured.record, loads=tuple(loads), mode=agent.mode(world, loads))
    return Resolution(record, measured.passages)


def _absent(load: Load, of_subagent: bool) -> Load:
    reason = "not_in_subagent" if of_subagent else "not_sent"
    return replace(load, status="skipped", reason=reason, lines=(), bytes=0, trigger=None, cut_line=None, detail=None)


def _texts(world: World, resolution: Resolution) -> dict[str, list[tuple[int, str]]]:
    texts: dict[str, list[tuple[int, str]]] = {}
    for passage in resolution.passages:
        texts.setdefault(world.shown(passage.path), []).append((passage.step, passage.comparable))
    return texts


def disagreements(world: World, predicted: Resolution, sent: Resolution, *, quote: bool) -> Iterator[Disagreement]:
    """Yield where the prediction and the requests differ. Only with `quote` may they hold the user's text."""
    before = {load.path: load for load in predicted.record.loads}
    expected, found = _texts(world, predicted), _texts(world, sent)
    for load in sent.record.loads:
        was = before.get(load.path)
        is_unknown = load.reason == "not_probed" or (was is not None and was.status == "unknown")
        if expected.get(load.path) != found.get(load.path) and not is_unknown:
            wording = [_summary(was), _summary(load)]
            if wording[0] == wording[1]:
                quoted = _first_difference(world, expected[load.path], found[load.path]) if quote else None
                wording = quoted or [wording[0], "the same, with other text"]
            yield Disagreement(load.path, *(redact(text, world.to_mask) for text in wording))
    if expected == found and predicted.record.digest != sent.record.digest:
        pairs = zip(predicted.passages, sent.passages, strict=True)
        first, second = next((one.path, other.path) for one, other in pairs if one.comparable != other.comparable)
        yield Disagreement(world.shown(first), f"before {world.shown(second)}", f"after {world.shown(second)}")


def _summary(load: Load | None) -> str:
    if load is None:
        return "not known"
    if not load.reached:
        return f"{load.status} ({load.reason})"
    lines = f", lines {describe(load.lines)}" if load.lines else ""
    return f"{load.status}{lines}, {load.bytes} bytes" + (f", after {load.trigger}" if load.trigger else "")


def _first_difference(world: World, *sides: list[tuple[int, str]]) -> list[str]:
    # A secret that is cut in two can no longer be told.
    texts = [redact("\n".join(text for _, text in side), world.to_mask) for side in sides]
    same = next((index for index, pair in enumerate(zip(*texts, strict=False)) if pair[0] != pair[1]), None)
    start = max(0, (min(map(len, texts)) if same is None else same) - 10)
    return [f"text {text[start : start + 50]!r}" for text in texts]


def with_doubts(world: World, probed: Resolution, sent: str, out_of_sight: Sequence[str]) -> Resolution:
    """Mark a file as unknown where its absence proves nothing.

    That is a file that the launch keeps from loading, and one whose text is somewhere in the first request, `sent`. The
    second search owes nothing to the agent's request reader, so it also finds what that reader passes over.
    """
    sent, attributed = squeeze(sent), squeeze("\n".join(passage.sent for passage in probed.passages))

    def checked(load: Load) -> Load:
        if load.status not in ("skipped", "on_demand") or load.kind in ("settings", "document", "hook", "prompt"):
            return load
        found_as = world.absolute(load.link or load.path)
        if load.reason == "not_sent" and any(inside(found_as, path) for path in out_of_sight):
            return replace(load, status="unknown", reason="not_probed")
        if not found_as.startswith("<") and _has_text_in(world.disk.text_or_empty(found_as), sent, attributed):
            return replace(load, status="unknown", reason="sent_unnamed", by=None, detail=None)
        return load

    return replace(probed, record=replace(probed.record, loads=tuple(map(checked, probed.record.loads))))


def _has_text_in(source: str, sent: str, attributed: str) -> bool:
    """Return whether its description, or each of its first long lines, was sent and belongs to no other file."""
    long_lines = (line for line in map(squeeze, source.split("\n", 200)[:200]) if len(line) >= _DISTINCTIVE_LENGTH)
    lines = list(islice(long_lines, _LINES_TRIED))
    described = [line.removeprefix("description:").strip(" \"'") for line in lines if line.startswith("description:")]
    own = [line for line in described or lines if len(line) >= _DISTINCTIVE_LENGTH and line not in attributed]
    return bool(own) and all(line in sent for line in own)


def only_predicted(loads: Sequence[Load], left_out: Collection[str]) -> Iterator[str]:
    """Yield the files that did not arrive, and whose status the probe therefore cannot confirm.

    No request shows that a file would load later or from another folder. Settings are searched only for the values that
    were predicted. A file that was `left_out` of the agent's copy of its configuration could not have arrived.
    """
    for load in loads:
        is_deferred = load.status == "on_demand" or load.reason == "nested_not_loaded"
        is_untried = load.status == "skipped" and (load.kind == "settings" or load.path in left_out)
        if is_deferred or (is_untried and load.reason != "not_sent"):
            yield load.path
