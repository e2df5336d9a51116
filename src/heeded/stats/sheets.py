"""Reading, selecting from and writing CSV files, as spreadsheets and people save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple

from msgspec import Struct

from heeded.model.errors import InputError
from heeded.text.encodings import decode_saved

MAX_BYTES = 100_000_000
MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384
"""A spreadsheet's own limits."""
_MAX_CELLS = 30_000_000
_DELIMITERS = ",;\t|"
_HEADER_ROWS, _HEADER_BYTES = 50, 1 << 20
_END = "\x1a"
_PASS = "1 true t yes y pass passed p ok success wahr vrai verdadero verdadeiro vero waar ja oui ✓ ✔ ✅"
_FAIL = "0 false f no n fail failed failure falsch faux falso onwaar nein non ✗ ✘ ❌"
_FLAGS = dict.fromkeys(_PASS.split(), True) | dict.fromkeys(_FAIL.split(), False)
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "\\n", "-", "–", "—", "?"}
_TOTALS = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean)\b:?")
_MAX_LISTED = 12
_STOPS = ".,;: "


class SheetRow(NamedTuple):
    line: int
    cells: dict[str, str]
    """By the column names that were asked for."""


class PassedOver(Struct, frozen=True):
    """A row below the header that was not taken as data."""

    line: int
    start: str
    taken_for: Literal["a total", "a note", "a repeated header"]


class Sheet(NamedTuple):
    rows: list[SheetRow]
    passed_over: list[PassedOver]


@lru_cache(maxsize=4096)
def normalised(text: str) -> str:
    """Strip what saving and typing add to a cell: spaces, case, a text marker, decimals on a whole number."""
    text = " ".join(unicodedata.normalize("NFKC", text).replace("\u200b", "").replace("\ufeff", "").split())
    text = re.sub(r'^="(.*)"$', r"\1", text).removeprefix("'").casefold()
    # Three zeros can be a thousand as well.
    return re.sub(r"^\+?(-?\d+)[.,](?!000$)0+$", r"\1", text)


def is_missing(text: str) -> bool:
    return normalised(text) in _MISSING


def as_flag(text: str) -> bool | None:
    """Read pass or fail in any usual spelling. Return None for anything else."""
    return _FLAGS.get(normalised(text))


def flag(row: SheetRow, column: str, path: str) -> bool | None:
    """Read a row's cell as pass or fail, or as None if it is empty. Refuse anything else."""
    text = row.cells[column]
    if as_flag(text) is None and not is_missing(text):
        raise InputError(f"{path}:{row.line}: {column} is {text[:40]!r}; write 1 or 0, pass or fail, or leave it empty")
    return as_flag(text)


def read_sheet(path: str, columns: Sequence[str], optional: Sequence[str] = ()) -> Sheet:
    """Return the rows below the header that names `columns`, with notes, totals and repeated headers set apart."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB; save only the columns that are needed")
    return parse_sheet(data, path, columns, optional)


def parse_sheet(saved: bytes, path: str, columns: Sequence[str], optional: Sequence[str] = ()) -> Sheet:
    data = _as_utf8(saved, path)
    delimiter, start, header = _find_header(path, data, columns)
    _check_size(path, data, delimiter)
    keys = [_key(name) for name in header]
    wanted = [*columns, *(name for name in optional if _key(name) in keys)]
    if twice := [name for name in wanted if keys.count(_key(name)) > 1]:
        raise InputError(f"{path}:{start}: two columns are named {twice[0]}; rename one")
    places = {name: keys.index(_key(name)) for name in wanted}
    first = next((index for index, key in enumerate(keys) if key), 0)
    rows, leads, passed_over = [], [], []
    for line, cells in _records(data, delimiter):
        if cells and cells[-1].endswith(f"\n{_END}"):
            raise InputError(f"{path}:{line}: a quotation mark is never closed")
        if line <= start or not "".join(cells).strip():
            continue
        _check_row(cells, header, delimiter, f"{path}:{line}")
        size = len(cells)
        row = SheetRow(line, {name: cells[place].strip() if place < size else "" for name, place in places.items()})
        lead = cells[first].strip() if first < size else cells[0].strip()
        # A task can be called "sum", and an answer can start with a heading, so such a row must have gaps too.
        has_gaps = not all(row.cells[name] for name in columns)
        if size == 1 < len(header) or (has_gaps and lead.startswith("# ")):
            passed_over.append(PassedOver(line, lead[:40], "a note"))
        elif has_gaps and _is_total(lead):
            passed_over.append(PassedOver(line, lead, "a total"))
        elif all(_key(row.cells[name]) == keys[place] for name, place in places.items()):
            passed_over.append(PassedOver(line, lead[:40], "a repeated header"))
        else:
            rows.append(row)
            leads.append(normalised(lead) if _is_total(lead) else "")
    while leads and leads[-1] and leads.count(leads[-1]) == 1:
        passed_over.append(PassedOver(rows.pop().line, leads.pop(), "a total"))
    return Sheet(rows, sorted(passed_over, key=lambda row: row.line))


def inert(cell: str) -> str:
    """Return the cell, marked as text if a spreadsheet could run it as a formula."""
    could_run = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if could_run else cell


def unmarked(cell: str) -> str:
    """Return the cell as it was before `inert`, whether or not a spreadsheet kept the mark."""
    return cell[1:] if inert(cell[1:]) == cell else cell


def write_sheet(rows: Sequence[Sequence[str]]) -> bytes:
    """Return the rows as CSV, with a BOM so that Excel reads UTF-8, and with formulas escaped."""
    text = io.StringIO()
    # Reading drops the space, which tells such a cell from rows between ditto marks.
    csv.writer(text).writerows(
        [f"{inert(cell)} " if _is_like_rows(cell, _DELIMITERS) else inert(cell) for cell in row] for row in rows
    )
    return text.getvalue().encode("utf-8-sig", "replace")


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", normalised(name).removeprefix("#").strip())


@lru_cache(maxsize=4096)
def _is_total(cell: str) -> bool:
    return len(cell) < 40 and _TOTALS.fullmatch(normalised(cell)) is not None


def _check_row(cells: list[str], header: list[str], delimiter: str, place: str) -> None:
    """Refuse a row that does not fit the header."""
    if len(cells) == 1 < len(header):
        for other in _DELIMITERS:
            parts = cells[0].split(other, len(header))
            if len(parts) == len(header) and any(as_flag(part) is not None for part in parts):
                raise InputError(f"{place}: the whole row is in one cell; separate its cells with {delimiter!r}")
        return
    whole = "".join(cells)
    for cell in cells if "\n" in whole else ():
        # Two ditto marks make one cell of all the rows between them.
        if _is_like_rows(cell, delimiter) and cell.count(delimiter) == cell.count("\n") * (len(header) - 1) > 0:
            raise InputError(f"{place}: a lone quotation mark joins the next rows into one cell; write out its value")
    if len(cells) > len(header) and "".join(cells[len(header) :]).strip():
        raise InputError(
            f"{place}: {len(cells)} cells under {len(header)} headings; quote a cell that holds {delimiter!r}"
        )


def _is_like_rows(cell: str, delimiters: str) -> bool:
    return "\n" in cell and {cell[0], cell[-1]} <= {*delimiters, "\n"}


def _as_utf8(saved: bytes, path: str) -> bytes:
    """Return the sheet as UTF-8, smaller than a `str` with emoji, with a last line that reveals an open quotation."""
    if saved.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or an archive; save the sheet as CSV")
    data = decode_saved(saved).encode(errors="replace").removesuffix(_END.encode())
    if b"\0" in data:
        raise InputError(f"{path} is not text in an encoding that can be told; save it as CSV in UTF-8")
    if not data or data.isspace():
        raise InputError(f"{path} is empty")
    return data + f"\n{_END}".encode()


def _records(data: bytes, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's first line number and its cells."""
    csv.field_size_limit(max(csv.field_size_limit(), len(data)))
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace")
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    for cells in reader:
        yield line, [] if cells == [_END] else cells
        line = reader.line_num + 1


def _check_size(path: str, data: bytes, delimiter: str) -> None:
    if data.count(delimiter.encode()) > _MAX_CELLS:
        raise InputError(f"{path} has over {_MAX_CELLS:,} cells; save only the columns that are needed")
    may_be_long = data.count(b"\n") + data.count(b"\r") > MAX_ROWS
    if may_be_long and next(islice(_records(data, delimiter), MAX_ROWS + 2, None), None):
        raise InputError(f"{path} has over {MAX_ROWS:,} rows; split it")


def _find_header(path: str, data: bytes, columns: Sequence[str]) -> tuple[str, int, list[str]]:
    wanted = {_key(name) for name in columns}
    candidates = [
        (len(wanted & {_key(cell) for cell in cells}), sum(map(bool, cells)), -line, delimiter, cells)
        for delimiter in _DELIMITERS
        for line, cells in islice(_records(data[:_HEADER_BYTES], delimiter), _HEADER_ROWS)
        if len(cells) <= MAX_COLUMNS
    ]
    found, _, line, delimiter, header = max(candidates, default=(0, 0, 0, ",", []))
    if found == len(wanted) and header:
        return delimiter, -line, header
    names = [name.strip()[:80] for name in header if name.strip()]
    absent = next((name for name in columns if _key(name) not in map(_key, names)), columns[0])
    hint = "".join(f"; did you mean {near}?" for near in get_close_matches(absent, names, 1))
    raise InputError(f"{path} has no column {absent}{hint}\nIts columns: {', '.join(names)[:400]}")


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


def spellings(rows: Sequence[SheetRow], column: str) -> dict[str, str]:
    """Return each value of the column, as it is first spelt."""
    return {value_of(text): text for text in reversed(dict.fromkeys(row.cells[column] for row in rows))}


def listed(rows: Sequence[SheetRow], column: str) -> str:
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
