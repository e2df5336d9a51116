"""The lines of one file that only one of two loads sends."""

from difflib import SequenceMatcher

from heeded.model.record import Load, Ranges
from heeded.text.lines import numbers, to_ranges

# Aligning two texts takes quadratic time.
_MAX_ALIGNED_LINES = 1500


def differing_lines(
    one: Load | None, other: Load | None, ours: str | None, theirs: str | None
) -> tuple[Ranges, Ranges]:
    """Return the lines of one file that reach the model only in A, and only in B."""
    sent = [load.lines if load else () for load in (one, other)]
    if not (sent[0] and sent[1]) or (ours == theirs and one and other and one.total_lines == other.total_lines):
        return _less(sent[0], sent[1]), _less(sent[1], sent[0])
    pairs = None if ours is None or theirs is None else _same_lines(ours, theirs)
    if pairs is None:
        return (), ()
    left, right = map(numbers, sent)
    both = [(i, j) for i, j in pairs if i in left and j in right]
    return to_ranges(left - {i for i, _ in both}), to_ranges(right - {j for _, j in both})


def _less(ranges: Ranges, removed: Ranges) -> Ranges:
    """Subtract ranges by their edges alone, since a record may claim millions of lines."""
    edges: dict[int, list[int]] = {}
    for side, each in enumerate((ranges, removed)):
        for first, last in each:
            edges.setdefault(first, [0, 0])[side] += 1
            edges.setdefault(last + 1, [0, 0])[side] -= 1
    kept = []
    inside = gone = start = 0
    for line, (opened, closed) in sorted(edges.items()):
        inside, gone = inside + opened, gone + closed
        if inside and not gone:
            start = start or line
        elif start:
            kept.append((start, line - 1))
            start = 0
    return tuple(kept)


def _same_lines(ours: str, theirs: str) -> list[tuple[int, int]] | None:
    """Pair the numbers of equal lines; None if too much lies between the first difference and the last."""
    left, right = ([line.rstrip("\r") for line in text.split("\n")] for text in (ours, theirs))
    head = _same_start(left, right)
    tail = _same_start(left[head:][::-1], right[head:][::-1])
    middles = left[head : len(left) - tail], right[head : len(right) - tail]
    if min(map(len, middles)) > _MAX_ALIGNED_LINES:
        return None
    blocks = [(head + i, head + j, size) for i, j, size in SequenceMatcher(None, *middles).get_matching_blocks()]
    blocks += [(0, 0, head), (len(left) - tail, len(right) - tail, tail)]
    return [(i + k + 1, j + k + 1) for i, j, size in blocks for k in range(size)]


def _same_start(left: list[str], right: list[str]) -> int:
    differing = (index for index, (one, other) in enumerate(zip(left, right, strict=False)) if one != other)
    return next(differing, min(len(left), len(right)))
