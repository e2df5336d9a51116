"""Which whole lines of a document stand in a tool's output."""

import re
from functools import lru_cache

from heeded.text.lines import split, trim

TELLING_LENGTH = 20
MAX_ROWS = 100_000
_QUICK_TEST_LINES = 500
# What tools put before a line: a file's name, a line number, a label, a diff's mark.
_NUMBERED = re.compile(r"\s*(?:[^\s:]+\.\w+[:-])?(?:L|Line )?(\d+)(?:\t|→|: ?|-|\. ?| ?\| ?|$)")
_MARKED = re.compile(r"[^\s:]+\.\w+[:-]|Output: |[+ ]")


class PreparedText:
    """A document, ready for matching."""

    def __init__(self, text: str) -> None:
        self.lines = [trim(line) for line in split(text)]
        self.places: dict[str, list[int]] = {}
        for number, line in enumerate(self.lines, 1):
            self.places.setdefault(line, []).append(number)
        self.with_text = frozenset(number for number, line in enumerate(self.lines, 1) if line)
        self.telling = frozenset(line for line in self.places if len(line) >= TELLING_LENGTH)

    def has(self, number: int, text: str) -> bool:
        return 0 < number <= len(self.lines) and self.lines[number - 1] == text


@lru_cache(maxsize=512)
def prepared(text: str) -> PreparedText:
    return PreparedText(text)


def without_numbers(output: str) -> str:
    return re.sub(r"\n *\d+[:\t-]", "\n", f"\n{output}")[1:]


def lines_in(document: PreparedText, output: str, named: bool) -> set[int]:
    """Return the lines that stand in an output. One that could come from anywhere needs a telling neighbour.

    Where nothing names the document, two telling lines are needed; one could be a quotation.
    """
    if len(document.places) <= _QUICK_TEST_LINES and not any(line in output for line in document.places if line):
        return set()
    rows = [(None, [row]) if row in document.telling else _forms(row) for row in _rows(output)]
    found: dict[int, int] = {}
    for index, (number, forms) in enumerate(rows):
        if number and named and document.has(number, forms[1]) and (forms[1] or forms[0] not in document.places):
            found[index] = number
            continue
        for form in forms:
            places = document.places.get(form, ())
            if len(places) == 1 and (form in document.telling or (named and re.search(r"\w{3}", form))):
                found[index] = places[0]
                break
    telling = {document.lines[number - 1] for number in found.values()} & document.telling
    if not any(document.lines[number - 1] for number in found.values()) or (not named and len(telling) < 2):
        return set()
    for step, order in ((1, range(len(rows))), (-1, range(len(rows) - 1, -1, -1))):
        for index in order:
            beside = found.get(index - step)
            if index not in found and beside and any(document.has(beside + step, form) for form in rows[index][1]):
                found[index] = beside + step
    return set(found.values())


def _rows(output: str) -> list[str]:
    return output.removesuffix("\n").split("\n", MAX_ROWS)[:MAX_ROWS] if output else []


def _forms(row: str) -> tuple[int | None, list[str]]:
    """Return the line number that the row seems to carry, and the row with each possible prefix taken off."""
    numbered, marked = _NUMBERED.match(row), _MARKED.match(row)
    forms = [trim(row)]
    forms += [trim(row[match.end() :]) for match in (numbered, marked) if match]
    if marked and (inner := _NUMBERED.match(row, marked.end())) and not numbered:
        return int(inner[1][:9]), [forms[0], trim(row[inner.end() :]), forms[1]]
    return int(numbered[1][:9]) if numbered else None, forms
