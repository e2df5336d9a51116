"""CSV files as spreadsheets and people save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from heeded.documents.encodings import decode_saved
from heeded.model.errors import InputError

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_PASS = "1 true t yes y pass passed p ok success wahr vrai verdadero verdadeiro vero waar ja oui ✓ ✔ ✅"
_FAIL = "0 false f no n fail failed failure falsch faux falso onwaar nein non ✗ ✘ ❌"
_FLAGS = dict.fromkeys(_PASS.split(), True) | dict.fromkeys(_FAIL.split(), False)
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "\\n", "-", "–", "—", "?"}
_TOTALS = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean)\b:?")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    """By the column names that were asked for."""


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """A cell without what saving and typing add to it: spaces, case, a text marker, decimals on a whole number."""
    text = " ".join(unicodedata.normalize("NFKC", text).replace("\u200b", "").replace("\ufeff", "").split())
    text = re.sub(r'^="(.*)"$', r"\1", text).removeprefix("'").casefold()
    # Three zeros can be a thousand as well.
    return re.sub(r"^\+?(-?\d+)[.,](?!000$)0+$", r"\1", text)


def is_missing(text: str) -> bool:
    return plain(text) in _MISSING


def as_flag(text: str) -> bool | None:
    """Pass or fail in any usual spelling; None for anything else."""
    return _FLAGS.get(plain(text))


def flag(row: Row, column: str, path: str) -> bool | None:
    """None for an empty cell."""
    text = row.cells[column]
    if as_flag(text) is None and not is_missing(text):
        raise InputError(f"{path}:{row.line}: {column} is {text[:40]!r}; write 1 or 0, pass or fail, or leave it empty")
    return as_flag(text)


def read_sheet(path: str, columns: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows below the header that names `columns`, less empty rows, notes, totals and repeated headers."""
    text = _text(path)
    delimiter, start, header = _find_header(path, text, columns)
    keys = [_key(name) for name in header]
    wanted = [*columns, *(name for name in optional if _key(name) in keys)]
    if twice := [name for name in wanted if keys.count(_key(name)) > 1]:
        raise InputError(f"{path}:{start}: two columns are named {twice[0]}; rename one")
    places = {name: keys.index(_key(name)) for name in wanted}
    first = next(index for index, key in enumerate(keys) if key)
    rows, leads = [], []
    for line, cells in _records(path, text, delimiter):
        if line <= start or not "".join(cells).strip() or len(cells) == 1 < len(header):
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{path}:{line}: {len(cells)} cells under {len(header)} headings; quote a cell that holds {delimiter!r}"
            )
        cells += [""] * (len(header) - len(cells))
        row, lead = Row(line, {name: cells[place].strip() for name, place in places.items()}), cells[first].strip()
        # A task can be called "sum", and an answer can start with a heading, so such a row must have gaps too.
        is_aside = (lead.startswith("# ") or _TOTALS.fullmatch(plain(lead))) and not all(row.cells[c] for c in columns)
        if not is_aside and any(_key(cells[place]) != keys[place] for place in places.values()):
            rows.append(row)
            leads.append(plain(lead))
    while leads and _TOTALS.fullmatch(leads[-1]) and leads.count(leads[-1]) == 1:
        del rows[-1], leads[-1]
    return rows


def inert(cell: str) -> str:
    """The cell, marked as text if a spreadsheet could run it as a formula."""
    could_run = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if could_run else cell


def write_sheet(rows: Sequence[Sequence[str]]) -> bytes:
    """With a BOM, so that Excel reads UTF-8, and with no cell that a spreadsheet would run as a formula."""
    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", "replace")


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", plain(name).removeprefix("#").strip())


def _text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or an archive; save the sheet as CSV")
    text = decode_saved(data).removesuffix("\x1a")
    if "\x00" in text:
        raise InputError(f"{path} is not text in an encoding that can be told; save it as CSV in UTF-8")
    if not text.strip():
        raise InputError(f"{path} is empty")
    return text


def _records(path: str, text: str, delimiter: str, most: int | None = None) -> list[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    # The mark at the end shows whether the last quotation was closed.
    reader = csv.reader(io.StringIO(f"{text}\n\x1a", newline=None), delimiter=delimiter, skipinitialspace=True)
    records: list[tuple[int, list[str]]] = []
    line = 1
    for cells in reader:
        records.append((line, cells))
        line = reader.line_num + 1
        if len(records) == most:
            return records
    if records[-1][1] != ["\x1a"] and most is None:
        raise InputError(f"{path}:{records[-1][0]}: a quotation mark is never closed")
    return records[:-1]


def _find_header(path: str, text: str, columns: Sequence[str]) -> tuple[str, int, list[str]]:
    wanted = {_key(name) for name in columns}
    candidates = [
        (len(wanted & {_key(cell) for cell in cells}), sum(map(bool, cells)), -line, delimiter, cells)
        for delimiter in _DELIMITERS
        for line, cells in _records(path, text, delimiter, _HEADER_WITHIN)
    ]
    found, _, line, delimiter, header = max(candidates, default=(0, 0, 0, ",", []))
    if found == len(wanted):
        return delimiter, -line, header
    names = [name.strip() for name in header if name.strip()]
    absent = next(name for name in columns if _key(name) not in map(_key, names))
    hint = "".join(f"; did you mean {near}?" for near in get_close_matches(absent, names, 1))
    raise InputError(f"{path} has no column {absent}{hint}\nIts columns: {', '.join(names)[:400]}")
