"""Selects a sheet's rows by the values in its columns, however a spreadsheet has spelt them."""

from collections.abc import Sequence
from functools import lru_cache

from heeded.model.errors import InputError
from heeded.stats.sheets import Row, is_missing, normalised, read_sheet

_MAX_LISTED = 12
_STOPS = ".,;: "


@lru_cache(maxsize=4096)
def value_of(cell: str) -> str:
    """Return a cell as a name. A spreadsheet may have turned 1 and 0 into TRUE and FALSE."""
    return "" if is_missing(cell) else {"true": "1", "false": "0"}.get(normalised(cell), normalised(cell))


class Selection:
    """The rows that meet each of `where`: `COLUMN=A,B` or `COLUMN!=A,B`."""

    def __init__(self, path: str, columns: Sequence[str], where: Sequence[str]) -> None:
        conditions = [_condition(each) for each in where]
        self._path = path
        self.rows, self.passed_over = read_sheet(path, [*columns, *(column for column, _, _ in conditions)])
        self._all = self.rows
        if not self._all:
            raise InputError(f"{path} has no rows below its header")
        for column, keep, text in conditions:
            chosen = self.values(column, text)
            self.rows = [row for row in self.rows if (value_of(row.cells[column]) in chosen) == keep]
        if not self.rows:
            raise InputError(f"{path}: no row meets every condition")

    def values(self, column: str, text: str) -> set[str]:
        """Return the column's values that `text` names. Refuse a typo in either, which would change the selection."""
        present, chosen = spellings(self._all, column), set()
        for name in [text] if value_of(text) in present else text.split(","):
            if not value_of(name) or value_of(name) in present:
                chosen.add(value_of(name))
            elif (number := _number(name)) is not None and (same := [v for v in present if _number(v) == number]):
                chosen.update(same)
            else:
                raise InputError(f"{self._path}: no row has {column} {name}; it has {listed(self._all, column)}")
        for value, spelt in present.items():
            if value not in chosen and (meant := value.rstrip(_STOPS)) and meant in chosen:
                line = next(row.line for row in self._all if row.cells[column] == spelt)
                fix = f"correct it, or name it beside {present[meant]}"
                raise InputError(f"{self._path}:{line}: {column} is {spelt!r}, which looks like a slip; {fix}")
        return chosen


def spellings(rows: Sequence[Row], column: str) -> dict[str, str]:
    """Return each value of the column, as it is first spelt."""
    return {value_of(text): text for text in reversed(dict.fromkeys(row.cells[column] for row in rows))}


def listed(rows: Sequence[Row], column: str) -> str:
    names = sorted(name[:40] or "(empty)" for name in spellings(rows, column).values())
    return ", ".join(names if len(names) <= _MAX_LISTED else [*names[:_MAX_LISTED], "…"])


def _condition(text: str) -> tuple[str, bool, str]:
    column, equals, values = text.partition("=")
    if not equals or not column.rstrip("! "):
        raise InputError(f"--where {text}: write COLUMN=A,B or COLUMN!=A,B")
    return column.rstrip("! "), not column.endswith("!"), values


def _number(text: str) -> float | None:
    """Read a number. A spreadsheet writes 0.50 as 0.5, 0,5 or 5E-01, and 007 as 7."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None
