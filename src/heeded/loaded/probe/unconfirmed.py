"""The verdicts in a probe's record that the requests do not confirm."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from heeded.model.record import Load
from heeded.model.resolution import Resolution
from heeded.system.paths import inside
from heeded.system.world import World
from heeded.text.lines import squeeze

_DISTINCTIVE_LENGTH = 24
_LINES_TRIED = 5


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
