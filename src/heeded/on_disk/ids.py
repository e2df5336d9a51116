"""Ids for instructions that stay the same through moves and edits.

An id is a hash of the instruction's first wording. The files' history is replayed, and a wording that appears takes
over the id of one that vanishes in the same commit, if the two are clearly more alike than any other pair.
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from heeded.on_disk.files import Wording

_ID_LENGTH = 12
_LEAST_SIMILARITY = 0.6
_LEAST_LEAD = 0.1
MAX_PAIRS = 250_000
"""In a larger rewrite, only instructions whose words are unchanged keep their ids."""

Change = Mapping[str, Collection[Wording]]
"""The new wordings of each file that a commit changes."""
_Words = tuple[int, int, int, int]
"""Two sets of words, each followed by its size."""


def assign_ids(changes: Iterable[Change]) -> dict[Wording, str]:
    """Return the last id of every wording that the files have had. `changes` is oldest first."""
    ids: dict[Wording, str] = {}
    files: dict[str, Collection[Wording]] = {}
    live: Counter[Wording] = Counter()
    taken: set[str] = set()
    for change in changes:
        before = [wording for path in change for wording in files.get(path, ())]
        after = [wording for wordings in change.values() for wording in wordings]
        added = [wording for wording in dict.fromkeys(after) if not live[wording]]
        files.update(change)
        live.subtract(before)
        live.update(after)
        removed = [wording for wording in dict.fromkeys(before) if not live[wording]]
        taken.difference_update(ids[wording] for wording in removed)

        # A wording that comes back, as after a revert or on another branch, is the instruction that it was.
        new = []
        for wording in added:
            if wording in ids and ids[wording] not in taken:
                taken.add(ids[wording])
            else:
                new.append(wording)
        successors = dict(matches(new, [wording for wording in removed if ids[wording] not in taken]))
        taken.update(ids[old] for old in successors.values())
        for wording in new:
            ids[wording] = ids[successors[wording]] if wording in successors else _new_id(wording, taken)
            taken.add(ids[wording])
    return ids


def _new_id(wording: Wording, taken: set[str]) -> str:
    digest = hashlib.sha256(ascii(tuple(wording)).encode())
    while (identity := digest.hexdigest()[:_ID_LENGTH]) in taken:
        digest.update(b"+")
    return identity


def matches(added: list[Wording], removed: list[Wording]) -> Iterator[tuple[Wording, Wording]]:
    """Yield each added wording with the removed one that it surely is: first the moved, then the edited."""
    by_words: dict[str, list[Wording]] = {}
    for old in removed:
        by_words.setdefault(old.words, []).append(old)
    edited = []
    for new in added:
        if by_words.get(new.words):
            yield new, by_words[new.words].pop(0)
        else:
            edited.append(new)
    rest = [old for same in by_words.values() for old in same]
    if len(edited) * len(rest) <= MAX_PAIRS:
        yield from _edits(edited, rest)


def _edits(added: list[Wording], removed: list[Wording]) -> Iterator[tuple[Wording, Wording]]:
    if not (added and removed):
        return
    new_terms, old_terms = (
        {*" ".join(one.words for one in side).replace("|", " ").split()} for side in (added, removed)
    )
    bits = {word: 1 << number for number, word in enumerate(new_terms & old_terms)}
    old_words = [_word_sets(old, bits) for old in removed]
    scores = [_similarities(_word_sets(new, bits), old_words) for new in added]
    for new, row in zip(added, scores, strict=True):
        best = max(row, default=0)
        if best >= _LEAST_SIMILARITY:
            index = row.index(best)
            # The pair itself stands once in its row and once in its column.
            close = [score for score in (*row, *(other[index] for other in scores)) if score > best - _LEAST_LEAD]
            if len(close) == 2:
                yield new, removed[index]


def _word_sets(wording: Wording, bits: dict[str, int]) -> _Words:
    """Return its words without and with its code. Both count, so that long code does not outweigh its sentence.

    A set is a number with the `bits` of its words, which is quick to compare. Words that one side lacks have none.
    """
    text, _, code = wording.words.partition("|")
    own, whole = set(text.split()), {*text.split(), *code.split()}
    return sum([bits.get(word, 0) for word in own]), len(own), sum([bits.get(word, 0) for word in whole]), len(whole)


def _similarities(words: _Words, others: list[_Words]) -> list[float]:
    """Return the share of their words that an instruction has in common with each other: the mean of both sets."""
    text, in_text, whole, in_whole = words
    return [
        (text & other_text).bit_count() / (in_text + in_other_text or 1)
        + (whole & other_whole).bit_count() / (in_whole + in_other_whole or 1)
        for other_text, in_other_text, other_whole, in_other_whole in others
    ]
