"""What the instructions cost in context. Size is a cost, not a forecast of obedience."""

from collections import Counter

from msgspec import Struct

from heeded.model.record import Budget, Kind
from heeded.model.resolution import Resolution
from heeded.on_disk.files import parts_of
from heeded.system.world import World
from heeded.text.outline import count_as_published

BYTES_PER_TOKEN = 4


class FileCost(Struct, frozen=True, kw_only=True):
    path: str
    kind: Kind
    bytes: int
    tokens: int
    instructions: int


class Cost(Struct, frozen=True, kw_only=True):
    """What one agent sends in every session from one start folder. Tokens are an estimate: bytes / 4."""

    agent: str
    cwd: str
    bytes: int
    tokens: int
    instructions: int
    """List items, table rows, paragraphs and descriptions in the text that is sent."""
    published_count: int
    """The leanharness study's count: bullets, numbered lines and headings in the files as they are on disk."""
    on_demand_bytes: int
    """What may come later: nested files, scoped rules, and the bodies of skills and subagents."""
    files: tuple[FileCost, ...]
    budgets: tuple[Budget, ...]


def tokens(size: int) -> int:
    return -(-size // BYTES_PER_TOKEN)


def cost_of(world: World, resolution: Resolution) -> Cost:
    record = resolution.record
    counts: Counter[str] = Counter()
    published = 0
    for passage in resolution.passages:
        path, is_file = world.shown(passage.path), passage.name is None
        is_whole_file = is_file and passage.kind not in ("settings", "prompt")
        if is_file:
            counts[path] += len(parts_of(path if is_whole_file else "", passage.text))
        elif passage.text:
            counts[path] += 1
        whole = world.disk.text_or_empty(passage.path) if is_whole_file else ""
        published += count_as_published(whole or passage.text)
    files = tuple(
        FileCost(
            path=load.path, kind=load.kind, bytes=load.bytes, tokens=tokens(load.bytes), instructions=counts[load.path]
        )
        for load in record.loads
        if load.reached
    )
    later = (load for load in record.loads if load.status in ("on_demand", "listed"))
    size = sum(file.bytes for file in files)
    return Cost(
        agent=record.agent,
        cwd=record.cwd,
        bytes=size,
        tokens=tokens(size),
        instructions=sum(counts.values()),
        published_count=published,
        on_demand_bytes=sum(max(0, world.disk.size(world.absolute(load.path)) - load.bytes) for load in later),
        files=files,
        budgets=record.budgets,
    )
