"""The first request of a probed or recorded run by source, for a terminal."""

from collections.abc import Sequence

from heeded.model.record import ContextPart, LoadRecord, tokens
from heeded.project.wording import counted, listed
from heeded.render.style import Style

MAX_ROWS = 14
COUNTING = "Bytes are of the request's body, with the agent's wrapping of each part. Tokens are estimated as bytes / 4."
_NOT_SEEN = {
    "predicted": "no request was seen",
    "transcript": "a session log does not hold the whole request",
}


def context_text(record: LoadRecord, style: Style, every_part: bool = False) -> list[str]:
    """Return the table of sources, largest first, and what it lacks."""
    total = sum(part.bytes for part in record.context)
    if total <= 0:
        why = _NOT_SEEN.get(record.evidence, "the first request was not seen whole, or not by this version of heeded")
        return style.wrap(f"The size of its context is unknown: {why}. `heeded probe --run-hooks` measures it.")
    named = [(f"{part.source}: {part.name}", part.bytes) for part in record.context]
    if not every_part:
        named = _shortened(record.context)
    named.append(("this request, which lacks those below" if _lacks(record) else "the whole request", total))
    rows = [[name, f"{size:,}", f"{tokens(size):,}", _share(size, total)] for name, size in named]
    whose = f"the subagent {record.probe.subagent}" if record.probe and record.probe.subagent else record.agent
    lines = style.table([[f"first request of {whose}", "bytes", "≈ tokens", "share"], *rows], right=True)
    return [*lines, *(line for sentence in _lacks(record) for line in style.wrap(sentence, 2))]


def total_cell(record: LoadRecord) -> str:
    """Return the tokens of the first request, as a lower bound if a source was left out."""
    size = tokens(sum(part.bytes for part in record.context))
    return f"{'≥ ' if _lacks(record) else ''}{size:,}" if size > 0 else "?"


def _shortened(parts: Sequence[ContextPart]) -> list[tuple[str, int]]:
    """Give one row to all listed files, and one to the smallest parts. Hooks, servers and plugins keep theirs."""
    entries = [part for part in parts if part.source == "listing"]
    if len(entries) > 1:
        together = ContextPart("listing", counted(len(entries), "file"), sum(part.bytes for part in entries))
        parts = sorted([together, *(part for part in parts if part.source != "listing")], key=lambda part: -part.bytes)
    small = {part for part in parts[MAX_ROWS:] if part.source not in ("hook", "mcp", "plugin")}
    small = small if len(small) > 1 else set()
    named = [(f"{part.source}: {part.name}", part.bytes) for part in parts if part not in small]
    more = [(f"{len(small)} more", sum(part.bytes for part in small))] if small else []
    return named + more


def _share(size: int, total: int) -> str:
    return f"{size / total:.1%}" if size * 1000 >= total else "<0.1%"


def _lacks(record: LoadRecord) -> list[str]:
    sentences = []
    if record.probe and record.probe.turned_off:
        names = listed(record.probe.turned_off, 8)
        sentences.append(f"Turned off: {names}. --run-hooks runs and counts them, if you trust their code.")
    if record.absent:
        why = (
            "A probe has no network, login or secrets, and nobody to approve one; `heeded record` measures a real run."
            if record.probe
            else "A server that is slow to start can join a later request."
        )
        sentences.append(f"Nothing came from: {listed(record.absent, 8)}. {why}")
    return sentences
