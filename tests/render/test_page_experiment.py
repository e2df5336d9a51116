import csv
import io

from support.pages import MARKUP, faults, opened
from support.verdicts import RUBRIC, Planted, ScriptedJudge, design

COMPARISON = '[[comparison]]\nname = "main"\nbaseline = "bare"\ntreatment = "guided"\n'
KEY = "sk-" + "a1B2" * 8


def test_each_figure_leads_to_its_trials_and_each_trial_to_its_transcript(tree):
    with ScriptedJudge() as judge:

        def text(rubric):
            return f"question = '''{MARKUP}?'''\n" + design(("t1", "idle"), 4, COMPARISON + judge.table(), rubric)

        planted = Planted(tree, text(RUBRIC))
        tree.commit()
        assert planted.run("register").returncode == 0
        planted.fill("bare", "t1", 1, 4, transcript=f"{MARKUP} {KEY} {tree.home}/x", detail=MARKUP)
        planted.fill("guided", "t1", 4, 4, answer=f"A warning {MARKUP}")
        planted.add("guided", "idle", 1, None, transcript="OUTSIDE", contamination=("named a file",))
        (planted.store.path("t1-bare-2") / "workspace.diff").write_text(f"+the change {MARKUP}\n")
        for rubric in (RUBRIC, f"{MARKUP} Pass if it is a Reply"):
            planted.write(text(rubric))
            done = planted.run("judge", "--yes")
            assert done.returncode in (0, 1), done.stderr
        assert planted.run("register", "--reason", MARKUP).returncode == 0
    done = tree.run("report", "study")
    assert done.returncode == 0, done.stderr
    analysed = planted.json("analyse")
    with opened(tree.repo / "heeded-report.html") as page:
        assert page.locator(".lead").inner_text() == analysed["conclusion"]
        assert "after 9 trials" in page.locator("#registration").inner_text()
        first, second = page.locator("#scoring .pair .card").all_inner_texts()
        assert (
            RUBRIC in first
            and "bare 0/4, guided 4/4" in first
            and MARKUP in second
            and "bare 4/4, guided 0/4" in second
        )
        page.locator("#grid tr", has_text="t1").get_by_role("link").first.click()
        trials = page.locator(":target").get_by_role("link")
        assert trials.count() == 4
        trials.nth(1).click()
        trial = page.locator(":target").inner_text()
        assert "t1-bare-2" in trial and f"{MARKUP} [redacted] ~/x" in trial and f"+the change {MARKUP}" in trial
        assert "OUTSIDE" not in page.content() and faults(page) == []
    rows = list(csv.DictReader(io.StringIO(tree.run("report", "study", "--format", "csv").stdout)))
    for arm in analysed["arms"]:
        assert sum(row["arm"] == arm["arm"] and row["verdict"] == "passed" for row in rows) == arm["passed"]["passes"]
    markdown = tree.run("report", "study", "--format", "markdown").stdout.partition("## Analysis")[0]
    assert "\\<img" in markdown and "<" not in markdown.replace("\\<", "")


def test_an_experiment_without_trials_says_so(tree):
    Planted(tree, design())
    done = tree.run("report", "study")
    assert done.returncode in (2, 3) and "heeded exp run" in done.stderr
    assert not (tree.repo / "heeded-report.html").exists()
