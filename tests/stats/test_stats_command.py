"""`heeded stats` on counts, on a published study's files, and on sheets as people save them."""

import json

import pytest
from pytest import approx
from support import PUBLIC

from heeded.cli import main

STUDIES = PUBLIC.parent / "studies"
published = pytest.mark.skipif(not STUDIES.exists(), reason="the published study's files are not here")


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
    ],
)
def test_agreement_from_counts(stats, cells, kappa, interval):
    result = stats("agreement", *cells)
    assert [result["kappa"], *result["interval"]] == approx([kappa, *interval], abs=5e-5)


@published
@pytest.mark.parametrize(
    ("columns", "where", "counts", "p", "interval", "by_task"),
    [
        ("guidance_loaded arm A1 A4", "task!=T0", (0, 69, 69, 69), 8.466e-41, [0.9254, 1], None),
        (
            "passed_original arm A1 A4",
            "model=haiku phrasing=implicit",
            (6, 15, 12, 15),
            0.06043,
            [-0.0175, 0.6398],
            (0.01, 0.25),
        ),
        (
            "passed_original arm A1 A4",
            "round=conf phrasing=implicit",
            (12, 15, 14, 15),
            0.5977,
            [-0.1319, 0.3911],
            (0.55, 1),
        ),
        ("passed_original arm A1 A4", "round=r3", (7, 12, 11, 12), 0.1550, [-0.0175, 0.6059], (0.08, 0.5)),
        ("passed_original arm A1 A4", "round=r4b", (7, 12, 12, 12), 0.03727, [0.0869, 0.6805], (0.02, 0.5)),
        ("passed_revised arm A1 A4", "round=r4b", (6, 12, 12, 12), 0.01373, [0.1544, 0.7462], None),
        ("passed_revised arm A1 A0", "round=r4,r4b phrasing=explicit", (6, 12, 9, 12), 0.4003, [-0.1246, 0.5442], None),
        ("passed_revised guidance_loaded 0, 1", "task=T7,T8", (0, 21, 24, 24), 2.650e-13, [0.7928, 1], None),
    ],
)
def test_published_comparisons(stats, columns, where, counts, p, interval, by_task):
    arguments = ["compare", STUDIES / "klar-trials.csv", *columns.split(), *(f"--where={w}" for w in where.split())]
    result = stats(*arguments)
    assert tuple(result[side][key] for side in ("first", "second") for key in ("passes", "trials")) == counts
    assert result["p"] == approx(p, rel=5e-4)
    assert result["interval"] == approx(interval, abs=5e-5)
    if by_task:
        result = stats(*arguments, "--task", "task")
        assert (result["p"], result["general"]["sign_p"]) == approx(by_task, abs=5e-3)


@published
def test_the_published_rule_is_missed_then_met(stats):
    rest = ["arm", "A1", "A4", "--where", "round=conf", "--where", "phrasing=implicit", "--lead", 15]
    original, revised = (
        stats("compare", STUDIES / "klar-trials.csv", f"passed_{v}", *rest) for v in ("original", "revised")
    )
    assert (original["difference"], original["lead_met"]) == (approx(2 / 15), False)
    assert (revised["difference"], revised["lead_met"]) == (approx(0.2), True)


@published
@pytest.mark.parametrize(
    ("rater", "agree", "kappa"), [("judge", 11, 0.0909), ("grader", 9, 0.0667), ("judge_revised|judge", 16, 1)]
)
def test_published_agreement(stats, rater, agree, kappa):
    result = stats("agreement", STUDIES / "klar-calibration.csv", rater, "human")
    assert (result["agree"], result["n"], result["kappa"]) == (agree, 16, approx(kappa, abs=5e-5))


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
