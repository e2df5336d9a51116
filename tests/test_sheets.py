import pytest

from heeded.documents.sheets import inert


@pytest.mark.parametrize("cell", ["=1", "+1", "-1", "@a", " =1", "\n=1", "\ta", "\ra"])
def test_a_cell_that_could_run_is_marked_as_text(cell):
    assert inert(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["", " ", "1", "a=1"])
def test_other_cells_stay(cell):
    assert inert(cell) == cell
