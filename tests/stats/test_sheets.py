import pytest

from heeded.stats.sheets import inert, parse_sheet, write_sheet


@pytest.mark.parametrize("cell", ["=1", "+1", "-1", "@a", " =1", "\n=1", "\ta", "\ra"])
def test_a_cell_that_could_run_is_marked_as_text(cell):
    assert inert(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["", " ", "1", "a=1"])
def test_other_cells_stay(cell):
    assert inert(cell) == cell


def test_a_written_cell_that_looks_like_rows_comes_back():
    (row,) = parse_sheet(write_sheet([["item", "work"], ["a", ",\n"]]), "sheet.csv", ["item", "work"]).rows
    assert row.cells["work"] == ","
