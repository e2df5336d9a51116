"""The layout of the page's graph of pointers."""

from collections.abc import Sequence
from typing import NamedTuple

from heeded.on_disk.pointers import Pointer

MAX_POINTERS = 24
WIDTH, HEIGHT, MARGIN = 290, 46, 32
_ACROSS, _DOWN = 380, 58


class Graph(NamedTuple):
    nodes: dict[str, tuple[int, int]]
    """Each file's top left corner."""
    edges: list[str]
    """SVG paths."""
    width: int
    height: int


def lay_out(pointers: Sequence[Pointer]) -> Graph:
    """Lay out the pointer graph, with a column for each hop. A file is no higher than the first that points to it."""
    shown = sorted(pointers, key=lambda one: (one.hops, one.source.count("/")))[:MAX_POINTERS]
    sources = {one.source for one in shown if one.hops == 1}
    cells: dict[str, tuple[int, int]] = {}
    free: dict[int, int] = {}

    def place(path: str, column: int, least: int) -> None:
        if path not in cells:
            cells[path] = column, max(least, free.get(column, 0))
            free[column] = cells[path][1] + 1

    for one in shown:
        place(one.source, 0, free.get(1, 0))
        place(one.target, 0 if one.target in sources else one.hops, cells[one.source][1])
    nodes = {path: (MARGIN + column * _ACROSS, 2 + row * _DOWN) for path, (column, row) in cells.items()}
    return Graph(
        nodes,
        [_curve(nodes[one.source], nodes[one.target]) for one in shown],
        max((x for x, _ in nodes.values()), default=0) + WIDTH + 2,
        max((y for _, y in nodes.values()), default=0) + HEIGHT + 2,
    )


def _curve(source: tuple[int, int], target: tuple[int, int]) -> str:
    """Return an arrow's path. Within a column, or back to an earlier one, it leaves on the left."""
    x, y, end_y = source[0] + WIDTH, source[1] + HEIGHT // 2, target[1] + HEIGHT // 2
    if target[0] > source[0]:
        return f"M{x} {y}C{x + 45} {y} {target[0] - 45} {end_y} {target[0] - 2} {end_y}"
    end_x, bend = (target[0] - 2, -36) if target[0] == source[0] else (target[0] + WIDTH + 2, 36)
    return f"M{source[0]} {y + 10}C{source[0] - 36} {y + 10} {end_x + bend} {end_y - 10} {end_x} {end_y - 10}"
