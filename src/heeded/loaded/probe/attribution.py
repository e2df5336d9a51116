"""Matching the text in requests to the files on disk, and building the load record that this shows.

The prediction only ever breaks a tie between files that hold the same text; it never stands in for the request.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents.protocol import Agent
from heeded.agents.shared.launching import Excerpt
from heeded.agents.shared.ledger import Ledger
from heeded.model.record import Disagreement, Load, Passage, Resolution, Scenario
from heeded.system.paths import inside
from heeded.system.world import World
from heeded.text.front_matter import parse_yaml, split_header
from heeded.text.lines import cut_line, describe, squeeze, trim
from heeded.text.secrets import redact

_LISTED_KINDS = ("skill", "command", "subagent", "rule")
_MATCHED_START = 40
_DISTINCTIVE_LENGTH = 24
_LINES_TRIED = 5


class FileMatch(Struct, frozen=True, kw_only=True):
    passage: Passage
    found_as: str
    cut: bool = False
    twins: tuple[str, ...] = ()
    """Other files with the same text, where nothing says which was sent."""


class Attribution:
    """The files that the excerpts of one conversation came from."""

    def __init__(self, world: World, predicted: Resolution) -> None:
        self.matches: list[FileMatch] = []
        self.unattributed: list[str] = []
        self._world = world
        self._earlier: Counter[Excerpt] = Counter()
        self._files: dict[Excerpt, list[str]] = {}
        self._expected = list(predicted.passages)
        paths = (world.absolute(load.path) for load in predicted.record.loads)
        self._pool = [path for path in paths if not path.startswith("<") and world.disk.is_file(path)]

    def add_turn(self, excerpts: Sequence[Excerpt], step: int) -> None:
        """Match a request's new excerpts to files. Each request repeats the ones before it."""
        now: Counter[Excerpt] = Counter()
        for excerpt in excerpts:
            now[excerpt] += 1
            repeats_a_listing = excerpt.name is not None and self._earlier[excerpt]
            if now[excerpt] > self._earlier[excerpt] and not repeats_a_listing:
                known = len(self.matches)
                self._add(excerpt, step)
                self._files[excerpt] = [match.passage.path for match in self.matches[known:]]
        self._earlier |= now

    def files_in(self, excerpts: Sequence[Excerpt]) -> set[str]:
        """Return the files that excerpts of an added turn came from."""
        return {path for excerpt in excerpts for path in self._files.get(excerpt, ())}

    def add_embedded(self, texts: Sequence[str], step: int) -> None:
        """Search for the predicted values of settings and arguments, which are part of the agent's own prompt."""
        for passage in list(self._expected):
            is_value = passage.kind in ("settings", "prompt") and passage.name is None and passage.step <= step
            if is_value and any(trim(passage.text) in text for text in texts):
                self._take(passage, step)

    def _add(self, excerpt: Excerpt, step: int) -> None:
        if excerpt.name is not None:
            paths = [excerpt.path] if excerpt.path else self._listed_files(excerpt, excerpt.name)
            if paths:
                self._found(paths, excerpt, excerpt.text, step)
        elif excerpt.path is not None:
            self._found([excerpt.path], excerpt, excerpt.text, step)
        elif not self._split_as_expected(excerpt, step):
            self._split_by_longest_match(excerpt, step)

    def _found(self, paths: Sequence[str], excerpt: Excerpt, text: str, step: int) -> None:
        real = paths[0] if paths[0].startswith("<") else self._world.disk.real(paths[0])
        is_listing = excerpt.name is not None
        same_file = [one for one in self._expected if one.path == real and (one.name is not None) == is_listing]
        expected = min(same_file, key=lambda one: trim(one.text) != trim(text), default=None)
        if expected:
            self._expected.remove(expected)
        kind = expected.kind if expected else excerpt.kind
        passage = Passage(path=real, kind=kind, text=text, name=excerpt.name, step=step)
        cut = not is_listing and (excerpt.cut or self._ends_early(passage, expected))
        self.matches.append(FileMatch(passage=passage, found_as=paths[0], cut=cut, twins=tuple(paths[1:])))

    def _ends_early(self, passage: Passage, expected: Passage | None) -> bool:
        if passage.path.startswith("<") or (expected and trim(expected.text) == trim(passage.text)):
            return False
        return cut_line(self._world.disk.text_or_empty(passage.path), passage.text) is not None

    def _take(self, expected: Passage, step: int) -> None:
        self._found([expected.path], Excerpt(text=expected.text, kind=expected.kind), expected.text, step)

    def _split_as_expected(self, excerpt: Excerpt, step: int) -> bool:
        """Match the text to predicted passages, if in their order they make up all of it. Return whether they do."""
        waiting = [passage for passage in self._expected if passage.name is None and trim(passage.text)]
        whole = trim(excerpt.text)
        for first in range(len(waiting)):
            rest, used = whole, []
            for passage in waiting[first:]:
                if not rest or not _starts_with_lines(rest, trim(passage.text)):
                    break
                used.append(passage)
                rest = trim(rest[len(trim(passage.text)) :])
            if not rest:
                for passage in used:
                    self._take(passage, step)
                return True
        return not whole

    def _split_by_longest_match(self, excerpt: Excerpt, step: int) -> None:
        rest = trim(excerpt.text)
        stray: list[str] = []
        while rest:
            options = list(self._options(rest))
            length = max((size for size, _, _ in options), default=0)
            if length:
                best = [(path, expected) for size, path, expected in options if size == length]
                paths = [path for path, expected in best if expected][:1] or [*dict.fromkeys(path for path, _ in best)]
                # White space before a cut is the file's own.
                ending = excerpt.text[len(excerpt.text.rstrip()) :] if length == len(rest) else ""
                is_own = rest[:length] + ending in self._world.disk.text_or_empty(paths[0])
                self._found(paths, excerpt, rest[:length] + (ending if is_own else ""), step)
            else:
                length = len(rest.partition("\n")[0])
                stray.append(rest[:length])
            rest = trim(rest[length:])
        if stray:
            self.unattributed.append("\n".join(stray))

    def _options(self, rest: str) -> Iterator[tuple[int, str, bool]]:
        """Yield (length, path, whether predicted) for each text that `rest` starts with, or is the cut-off start of."""
        expected = [(trim(one.text), one.path, True) for one in self._expected if one.name is None]
        whole = [(trim(self._world.disk.text_or_empty(path)), path, False) for path in self._pool]
        for text, path, is_expected in (*expected, *whole):
            if text and _starts_with_lines(rest, text):
                yield len(text), path, is_expected
            elif text.startswith(rest.removesuffix("\ufffd") or rest):
                yield len(rest), path, is_expected

    def _listed_files(self, excerpt: Excerpt, name: str) -> list[str]:
        for passage in self._expected:
            if passage.name == name and squeeze(passage.text) == squeeze(excerpt.text):
                return [passage.path]
        named = [path for path in self._pool if self._may_be_named(path, name)]
        start = squeeze(excerpt.text)[:_MATCHED_START].rstrip(".…")
        fitting = [path for path in named if start in squeeze(self._world.disk.text_or_empty(path))]
        expected = [passage.path for passage in self._expected if passage.name == name]
        return [path for path in expected if path in fitting or not fitting][:1] or fitting

    def _may_be_named(self, path: str, name: str) -> bool:
        if self._world.places.kind_of(path) not in _LISTED_KINDS:
            return False
        header = split_header(self._world.disk.text_or_empty(path))
        fields = parse_yaml(header.yaml).value if header else None
        folder, file = os.path.split(path)
        declared = fields.get("name") if isinstance(fields, dict) else None
        return declared == name or name.rpartition(":")[2] in (os.path.basename(folder), file.partition(".")[0])


def _starts_with_lines(text: str, start: str) -> bool:
    return text.startswith(start) and not trim(text[len(start) :].partition("\n")[0])


def observed(
    world: World,
    agent: Agent,
    scenario: Scenario,
    predicted: Resolution,
    matches: Sequence[FileMatch],
    of_subagent: bool,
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
    # A secret that is cut in two is not recognised.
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
