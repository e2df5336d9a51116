"""`heeded stats` on counts, on a published study's figures, and on sheets as people save them."""

import json

import pytest
from pytest import approx

from heeded.cli import main


@pytest.fixture
def stats(capsysbinary):
    def run(*arguments, code=0, text=False):
        assert main(["stats", *map(str, arguments), *([] if text else ["--format", "json"])]) == code
        out, err = capsysbinary.readouterr()
        return err.decode() if code else " ".join(out.decode().split()) if text else json.loads(out)

    return run


def test_counts(stats):
    result = stats("compare", "7/12", "12/12")
    assert [result["p"], result["difference"], *result["interval"]] == approx(
        [0.03727, 0.4167, 0.0869, 0.6805], abs=5e-5
    )
    result = stats("power", "80%", "14/15", "--cost", "0.1")
    assert [result["n"], result["power"], result["cost"]] == approx([111, 0.804, 22.2], abs=5e-5)
    assert stats("compare", "12/15", "14/15", text=True).startswith("Inconclusive")


@pytest.mark.parametrize(
    ("cells", "kappa", "interval"),
    [
        ((21, 2, 0, 13), 0.8835, [0.8186, 0.9846]),
        ((122, 6, 16, 36), 0.6845, [0.8219, 0.9179]),
        ((45, 3, 16, 8), 0.3133, [0.6242, 0.8241]),
        ((10, 3, 2, 1), 0.0909, [0.4440, 0.8584]),
        ((7, 2, 5, 2), 0.0667, [0.3318, 0.7690]),
    ],
)
def test_agreement_from_counts(stats, cells, kappa, interval):
    result = stats("agreement", *cells)
    assert [result["kappa"], *result["interval"]] == approx([kappa, *interval], abs=5e-5)


def sheet_of(folder, tasks):
    """Write a row for each trial. `tasks` has the passes and trials of both arms for each task, as in `1/3 3/3`."""
    rows = ["task,arm,passed"]
    for task, counts in enumerate(tasks.split(", ")):
        for arm, count in zip(("pointer", "skill"), counts.split(), strict=True):
            passes, trials = map(int, count.split("/"))
            rows += [f"T{task},{arm},{int(trial < passes)}" for trial in range(trials)]
    (folder / "trials.csv").write_text("\n".join(rows))
    return [folder / "trials.csv", "passed", "arm", "pointer", "skill"]


def counts_of(result):
    return tuple(result[side][key] for side in ("first", "second") for key in ("passes", "trials"))


# The counts are those of John Z. Rioflorido's study, "Written but Unread".
@pytest.mark.parametrize(
    ("tasks", "counts", "p", "interval", "by_task"),
    [
        ("0/69 69/69", (0, 69, 69, 69), 8.466e-41, [0.9254, 1], None),
        ("3/3 3/3, 1/3 3/3, 2/3 3/3, 0/3 0/3, 0/3 3/3", (6, 15, 12, 15), 0.06043, [-0.0175, 0.6398], (0.01, 0.25)),
        ("3/3 3/3, 3/3 3/3, 3/3 3/3, 3/3 2/3, 0/3 3/3", (12, 15, 14, 15), 0.5977, [-0.1319, 0.3911], (0.55, 1)),
        ("1/3 3/3, 0/3 2/3, 3/3 3/3, 3/3 3/3", (7, 12, 11, 12), 0.1550, [-0.0175, 0.6059], (0.08, 0.5)),
        ("0/3 3/3, 1/3 3/3, 3/3 3/3, 3/3 3/3", (7, 12, 12, 12), 0.03727, [0.0869, 0.6805], (0.02, 0.5)),
        ("6/12 12/12", (6, 12, 12, 12), 0.01373, [0.1544, 0.7462], None),
        ("6/12 9/12", (6, 12, 9, 12), 0.4003, [-0.1246, 0.5442], None),
        ("0/21 24/24", (0, 21, 24, 24), 2.650e-13, [0.7928, 1], None),
    ],
)
def test_published_comparisons(stats, tmp_path, tasks, counts, p, interval, by_task):
    arguments = ["compare", *sheet_of(tmp_path, tasks)]
    result = stats(*arguments)
    assert counts_of(result) == counts
    assert result["p"] == approx(p, rel=5e-4, abs=0)
    assert result["interval"] == approx(interval, abs=5e-5)
    if by_task:
        result = stats(*arguments, "--task", "task")
        assert (result["p"], result["general"]["sign_p"]) == approx(by_task, abs=5e-3)


@pytest.mark.parametrize(("counts", "difference", "met"), [("12/15 14/15", 2 / 15, False), ("12/15 15/15", 0.2, True)])
def test_the_published_rule_is_missed_then_met(stats, tmp_path, counts, difference, met):
    result = stats("compare", *sheet_of(tmp_path, counts), "--lead", 15)
    assert (result["difference"], result["lead_met"]) == (approx(difference), met)


@pytest.mark.parametrize(
    ("where", "counts"),
    [("task!=T0", (6, 9, 3, 6)), ("task=T0,T2", (5, 7, 3, 6)), ("task=T0,T2 task!=T0", (4, 5, 2, 4))],
)
def test_rows_are_chosen_by_their_values(stats, tmp_path, where, counts):
    sheet = sheet_of(tmp_path, "1/2 1/2, 2/4 1/2, 4/5 2/4")
    assert counts_of(stats("compare", *sheet, *(f"--where={each}" for each in where.split()))) == counts


def test_a_group_may_join_an_empty_cell_with_a_value(stats, tmp_path):
    (tmp_path / "t.csv").write_text("task,loaded,passed\na,,0\na,0,1\na,0,0\na,1,1\n")
    assert counts_of(stats("compare", tmp_path / "t.csv", "passed", "loaded", "0,", "1")) == (1, 3, 1, 1)


@pytest.mark.parametrize(("rater", "agree"), [("judge", 2), ("revised|judge", 4)])
def test_a_second_column_fills_the_gaps_of_the_first(stats, tmp_path, rater, agree):
    (tmp_path / "l.csv").write_text("judge,revised,human\n1,,1\n0,,0\n0,1,1\n1,0,0\n")
    result = stats("agreement", tmp_path / "l.csv", rater, "human")
    assert (result["agree"], result["n"]) == (agree, 4)


SHEET = 'arm,note,passed\nold,"a, b",1\nold,"two\nlines",0\nold,,0\nnéw,,1\nnéw,,1\nnéw,,\n'


@pytest.mark.parametrize(
    "saved",
    [
        SHEET.encode(),
        SHEET.replace("\n", "\r\n").encode("utf-8-sig"),
        SHEET.replace("\n", "\r").encode("cp1252"),
        SHEET.replace(",", "\t").encode("utf-16"),
        ("sep=;\n" + SHEET.replace(",", ";").replace("1\n", "1,0\n").replace(";0", ";0,0")).encode(),
        f"Trials, by arm,,\n,,\n{SHEET},,\nTotal,,3\n\nexported today\n".encode(),
        SHEET.replace(",1", ",WAHR").replace(",0", ", Fail ").replace("arm,", " Arm ,").encode(),
        SHEET.replace("néw,,1\n", "arm,note,passed\nNe\u0301w ,,1\n", 1).replace(",,\n", ",,#N/A\n").encode(),
    ],
)
def test_sheets_as_they_are_saved(stats, tmp_path, saved):
    (tmp_path / "t.csv").write_bytes(saved)
    result = stats("compare", tmp_path / "t.csv", "passed", "arm", "old", "néw")
    assert [result[side][key] for side in ("first", "second") for key in ("passes", "trials")] == [1, 3, 2, 2]
    assert result["missing"] == 1


@pytest.mark.parametrize(
    ("encoding", "old", "new"),
    [
        *(("cp1252", "old", name) for name in ("José", "João", "Åsa", "Søren", "Peña", "it’s")),
        ("cp1251", "старый", "новый"),
        ("cp932", "旧版", "新しい版"),
        ("utf-16", "旧版", "новый"),
    ],
)
def test_a_short_sheet_in_a_windows_encoding_keeps_its_names(stats, tmp_path, encoding, old, new):
    (tmp_path / "t.csv").write_bytes(f"arm|passed\r\n{old}|0\r\n{old}|0\r\n{new}|1\r\n".encode(encoding))
    result = stats("compare", tmp_path / "t.csv", "passed", "arm", old, new)
    assert [result[side][key] for side in ("first", "second") for key in ("passes", "trials")] == [0, 2, 1, 1]


@pytest.mark.parametrize(
    ("saved", "arguments", "message"),
    [
        (SHEET, "pased arm", "no column pased; did you mean passed?"),
        (SHEET, "passed arm old new", "no row has arm new; it has néw, old"),
        (SHEET, "passed arm --where note!=typo", "no row has note typo"),
        (SHEET + "old,,0.5\n", "passed arm", "t.csv:9: passed is '0.5'"),
        (SHEET + ",,1\n", "passed arm", "t.csv:9: arm is empty"),
        (SHEET + "old,a,b,1\n", "passed arm", "t.csv:9: 4 cells under 3 headings"),
        (SHEET + 'old,",0\nold,x,0\nold,",1\n', "passed arm", "t.csv:9: a lone quotation mark joins"),
        (SHEET + '",x,0\r\n",y,1\r\n', "passed arm", "t.csv:9: a lone quotation mark joins"),
        (SHEET + 'old,"open,1\nold,,1\n', "passed arm", "t.csv:9: a quotation mark is never closed"),
        ("arm,passed,passed\n", "passed arm", "two columns are named passed"),
        ("PK\x03\x04", "passed arm", "save the sheet as CSV"),
        ("", "passed arm", "is empty"),
    ],
)
def test_a_doubtful_sheet_is_refused_with_its_cause(stats, tmp_path, saved, arguments, message):
    (tmp_path / "t.csv").write_text(saved)
    assert message in stats("compare", tmp_path / "t.csv", *arguments.split(), code=2)


@pytest.mark.parametrize(
    "arguments",
    ["compare 13/12 1/2", "compare 0/0 1/2", "compare 1/2", "compare 1/2 1/2 --alpha 5", "power 0.5 0.5",
     "power 80 90", "power nan 0.5", "power 1/0 1", "power 0.1 0.2 --n 0", "agreement 0 0 0 0"],
)  # fmt: skip
def test_bad_usage(stats, arguments):
    assert stats(*arguments.split(), code=2).startswith("heeded: ")


def test_data_that_looks_like_a_total_or_a_comment_is_kept(stats, tmp_path):
    (tmp_path / "t.csv").write_text("task,arm,passed\n# Title,a,1\n# Title,b,1\nsum,a,0\nsum,b,1\nTotal,,3\n")
    result = stats("compare", tmp_path / "t.csv", "passed", "arm")
    assert (result["first"]["trials"], result["second"]["trials"]) == (2, 2)


def test_every_row_that_is_passed_over_is_named(stats, tree, tmp_path):
    rows = "task,arm,passed\na,x,1\n\nsecond run\ntask,arm,passed\nb,y,0\nTotal,,1\nmean,y,1\n"
    (tmp_path / "t.csv").write_text(rows)
    expected = [(4, "a note"), (5, "a repeated header"), (7, "a total"), (8, "a total")]
    for action in ("compare", "agreement"):
        result = stats(action, tmp_path / "t.csv", "passed", "arm")
        assert [(row["line"], row["taken_for"]) for row in result["passed_over"]] == expected
        said = tree.run("stats", action, tmp_path / "t.csv", "passed", "arm").stdout
        assert "line 8 (mean), taken for a total" in " ".join(said.split())


def test_a_stratified_sample_is_weighted(stats, tmp_path):
    (tmp_path / "l.csv").write_text("kind,a,b\nrare,1,fail\nrare,0,pass\ncommon,1,yes\ncommon,0,no\ncommon,1,\n")
    result = stats("agreement", tmp_path / "l.csv", "a", "b", "--stratum=kind", "--size=rare=10", "--size=common=90")
    assert (result["rate"], result["missing"]) == (0.5, 1)
    assert (result["weighted"]["rate"], result["weighted"]["kappa"]) == approx((0.9, 0.8))
