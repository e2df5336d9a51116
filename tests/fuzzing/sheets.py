"""A sheet is read or refused with a message, and whatever heeded writes into one comes back as it was."""

import contextlib
import csv
import io
import re

from heeded.model.errors import InputError
from heeded.stats.sheets import flag, inert, parse_sheet, unmarked, write_sheet

SHEET = 'arm,note,passed\nold,"a, ""b""",1\nold,"two\nlines",0\nnéw,\'=1,TRUE\nnéw,,\n'


def seeds():
    yield SHEET.encode()
    yield SHEET.replace("\n", "\r\n").encode("utf-8-sig")
    yield SHEET.replace(",", "\t").encode("utf-16")
    yield ("sep=;\nTrials;;\n\n" + SHEET.replace(",", ";") + "Total;;2,0\n# a note\n\x1a").encode("cp1252")


def check(data):
    with contextlib.suppress(InputError):
        rows = parse_sheet(data, "sheet.csv", ["arm", "passed"], ["note"]).rows
        assert [row.line for row in rows] == sorted({row.line for row in rows})
        for row in rows:
            flag(row, "passed", "sheet.csv")

    raw = data.decode(errors="replace").replace("\0", "")
    # Reading drops the spaces around a cell, and cannot tell a typed quote at its start from the mark for text.
    text = re.sub(r"^[\s']+", "", re.sub("[\r\x1a]", "", raw)).rstrip()
    written = write_sheet([["item", "note", "work", "label"], ["item_1", text, raw.replace("\x1a", ""), "pass"]])
    cells = [cell for row in csv.reader(io.StringIO(written.decode("utf-8-sig"))) for cell in row]
    assert all(inert(cell) == cell for cell in cells)
    (row,) = parse_sheet(written, "sheet.csv", ["item", "label"], ["note"]).rows
    assert (row.cells["item"], unmarked(row.cells["note"]), row.cells["label"]) == ("item_1", text, "pass")
