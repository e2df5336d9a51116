"""Blind labelling, in real Chromium and in a sheet; and the whole path through a real agent."""

import csv
import http.client
import json
import re
import shutil
from itertools import product, zip_longest
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from pytest import approx
from support import program
from support.verdicts import RUBRIC, Planted, ScriptedJudge, design, work_in

import heeded
from heeded.agents import get_agent
from heeded.experiment.labelling.calibration import calibration
from heeded.experiment.labelling.sample import Samples, label_sample
from heeded.experiment.labelling.server import LabelPage
from heeded.experiment.store import Results
from heeded.followed.judge.running import Terms
from heeded.render.page.experiment import experiment_html, experiment_markdown

MARKUP = "=1+1 <img src=x onerror=\"document.title='run'\">, é"


@pytest.fixture
def planted(tree):
    """The grader passes all 12. The judge agrees on 10, which hold a warning."""
    with ScriptedJudge() as judge:
        study = Planted(tree, design(repeats=6, rubric=RUBRIC, more=judge.table()))
        for index, arm in enumerate(("bare", "guided")):
            for repeat in range(1, 7):
                study.add(arm, "t1", repeat, True, answer=f"{MARKUP}\nNo. {index}{repeat} {'warning' * (repeat > 1)}")
        heeded.judge_experiment(study.folder, Terms(consent=lambda quote: True))
        study.judge = judge
        yield study


def read(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_as_excel_does(path, rows, label):
    with open(path, "w", encoding="cp1252", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"label": label(row)} for row in reversed(rows))


def test_the_page_in_chromium(planted):
    sample = label_sample(planted.folder, size=4)
    stored, received = Samples(planted.store).labels(sample), []

    def labels(name="Ada"):
        return [(one.mark, one.note) for one in map(stored.of(name).get, (one.id for one in sample.drawn)) if one]

    browser_path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert browser_path, "install chromium"
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=browser_path) as browser:
        page = browser.new_page()
        page.on("response", lambda response: received.append(response))
        page.on("dialog", lambda dialog: dialog.accept())
        place, status, note = map(page.locator, ("#place", "#status", "#note"))
        with LabelPage(planted.folder, sample, by="Ada") as server:
            page.goto(server.url.removesuffix("/"))
            expect(place).to_have_text("Item 1 of 4, 0 labelled")
            shown = page.locator("#work").text_content()
            assert f"{shown}\n" in map(work_in, planted.judge.prompts) and MARKUP in shown
            sent = " ".join(response.text() for response in received if response.url.endswith("items"))
            key = ("bare", "guided", "disputed", "stratum", "judged", "graded", "Looked for")
            assert sent and [word for word in key if word in sent] == []

            page.keyboard.type("npuff")
            expect(status).to_have_text("The note is saved.")
            assert labels() == [(None, "puff")]
            page.route("**/label", lambda route: route.abort())
            page.keyboard.type("!")
            expect(status).to_contain_text("Not saved")
            page.unroute("**/label")
            page.reload()
            expect(status).to_have_text("The note is saved.")
            expect(note).to_have_value("puff!")

            page.get_by_role("button", name="Pass").dblclick()
            page.keyboard.press("f")
            expect(place).to_have_text("Item 3 of 4, 2 labelled")
            assert labels() == [("pass", "puff!"), ("fail", "")]
            page.reload()
            expect(place).to_have_text("Item 3 of 4, 2 labelled")
            for press in ("ArrowLeft", "u", "q"):
                page.keyboard.press(press)
            expect(status).to_have_text("2 items have no label: 3, 4. Q again finishes anyway.")
            assert not server.finished.is_set()
            page.keyboard.press("q")
            assert server.finished.wait(30)
            agreeing = int(sample.drawn[0].judged)
            expect(page.locator("#agreement td:nth-child(-n+2)")).to_have_text(
                ["the judge", f"{agreeing} of 1", "the grader", "1 of 1"]
            )
            assert page.title() != "run"
        with LabelPage(planted.folder, sample) as server:
            page.goto(server.url)
            expect(place).to_have_text("Item 1 of 4, 0 labelled")
            expect(note).to_have_value("")
            for press in "ffffq":
                page.keyboard.press(press)
            expect(page.locator("#agreement tr").last).to_contain_text("Ada0 of 1")
        assert (labels(), labels("unnamed")) == ([("pass", "puff!"), ("unsure", "")], [("fail", "")] * 4)
        with LabelPage(planted.folder, sample) as server:
            page.goto(server.url)
            expect(place).to_have_text("Item 1 of 4, 0 labelled")
        page.get_by_role("button", name="Pass").click()
        expect(status).to_contain_text("Not saved")


def filled(planted, path, marks, by="", notes=()):
    """Exports a sheet for one person, fills it in and imports it. Returns what it held."""
    path.unlink(missing_ok=True)
    heeded.export_labels(planted.folder, path, size=4, by=by)
    rows = read(path)
    given = zip_longest(rows, marks, notes, fillvalue="")
    path.write_text("item,label,note\n" + "".join(f"{row['item']},{mark},{note}\n" for row, mark, note in given))
    heeded.import_labels(planted.folder, path, by=by)
    return [row["label"] + row["note"] for row in rows]


def test_each_persons_labels_are_kept_apart_and_compared(planted, tmp_path):
    sheet = tmp_path / "sheet.csv"
    assert filled(planted, sheet, ["pass"] * 3, "Ada", ["", "", "", "later"]) == [""] * 4
    assert filled(planted, sheet, ["pass", "pass", "fail", "fail"], "Bo", ["", "", "<b>No</b> weight"]) == [""] * 4
    assert filled(planted, sheet, ["", "", "", "pass"], " ada") == ["pass", "pass", "pass", "later"]
    (result,) = calibration(planted.folder).samples
    agreed = {pair.raters: (pair.agreement.agree, pair.agreement.n) for pair in result.pairs}
    assert (agreed["Ada", "Bo"], agreed["grader", "Ada"], agreed["grader", "Bo"]) == ((2, 4), (4, 4), (2, 4))

    drawn = label_sample(planted.folder).drawn
    assert {one.trial for one in result.disagreements} == {
        one.trial for one in drawn if one in drawn[2:] or not one.judged
    }
    dossier = heeded.dossier(planted.folder)
    page, markdown = experiment_html(dossier), "\n".join(experiment_markdown(dossier))
    assert "Bo fail (“&lt;b&gt;No&lt;/b&gt; weight”)" in page and "Labelled by Ada: later" in page
    assert page.count(">label disagrees<") == len(result.disagreements)
    assert "Ada pass (“later”); Bo fail" in markdown
    assert "Ada pass (“later”); Bo fail" in " ".join(planted.run("label", "--report").stdout.split())
    assert re.search(r">Trial \d+: failed", page) and not re.search(r">\d+(</b>)? (<[^>]*>)?(passed|failed)", page)


def test_labels_without_a_name_are_no_one_elses(planted, tmp_path):
    for marks in (["pass"] * 4, ["fail"] * 4, ["fail"] * 4):
        assert filled(planted, tmp_path / "sheet.csv", marks) == [""] * 4
    (result,) = calibration(planted.folder).samples
    assert (result.by, result.pairs[-1].agreement.agree) == (("unnamed", "unnamed-2"), 0)


def test_labels_measure_graders_alone_and_leave_capped_trials_out(tree, tmp_path):
    planted = Planted(tree, design(repeats=3))
    planted.fill("bare", "t1", 1, 2)
    planted.fill("guided", "t1", 1, 2)
    planted.add("guided", "t1", 3, None, ending="turn_cap")
    sample = label_sample(planted.folder)
    assert sample.sizes == {"passed": 2, "failed": 2} and "answer: matches = ok" in sample.drawn[0].item.rule
    filled(planted, tmp_path / "sheet.csv", ["pass"] * 4, "Ada")
    result = calibration(planted.folder)
    assert [(pair.raters, pair.agreement.agree) for pair in result.samples[0].pairs] == [(("grader", "person"), 2)]
    assert (len(result.samples[0].disagreements), result.validated) == (2, False)


def test_a_rehearsals_report_names_no_model_as_tested(tree):
    planted = Planted(tree, design(("t1", "idle")).replace('"m"', '"opus-9"'))
    planted.store = Results(planted.folder, rehearsal=True)
    for arm, task in product(("bare", "guided"), ("t1", "idle")):
        planted.add(arm, task, 1, True, scripted=True, models=("opus-9",))
        path = planted.store.path(f"{task}-{arm}-1") / "trial.json"
        path.write_text(path.read_text().replace('"m"', '"opus-9"'))
    dossier = heeded.dossier(planted.folder, rehearse=True)
    for text in (experiment_html(dossier), " ".join(experiment_markdown(dossier))):
        assert "No model was tested" in text and "opus-9" not in text.replace("a script in place of opus-9", "")


def test_the_page_needs_its_token(planted):
    with LabelPage(planted.folder, label_sample(planted.folder)) as server:
        url = urlsplit(server.url)

        def status(path, body=None, **headers):
            connection = http.client.HTTPConnection(url.netloc)
            connection.request("POST" if body else "GET", path, body, headers)
            return connection.getresponse().status

        assert server.server_address[0] == "127.0.0.1"
        assert [status("/items"), status("/wrong/items"), status(f"{url.path}items", Host="other.invalid")] == [403] * 3
        assert (status(f"{url.path}items"), status(f"{url.path}key-1.json")) == (200, 404)
        assert [status(f"{url.path}label", body) for body in ("{", '{"id": "x", "mark": "pass"}')] == [400, 400]


def test_a_sheet_survives_a_spreadsheet_and_is_weighted(planted, tmp_path):
    sheet = tmp_path / "sheet.csv"
    assert planted.run("label", "--export", sheet, "--size", 4).returncode == 0
    rows = read(sheet)
    assert list(rows[0]) == ["item", "label", "note", "task", "rule", "facts", "work"]
    assert all(row["work"].startswith("'=") for row in rows)
    assert planted.run("label", "--export", sheet).returncode == 2
    save_as_excel_does(sheet, rows, lambda row: "maybe")
    assert "write pass, fail or unsure" in planted.run("label", "--import", sheet).stderr
    save_as_excel_does(sheet, rows, lambda row: " WAHR")
    result = planted.json("label", "--import", sheet, "--by", "Ada")
    judge, grader = (pair["agreement"] for pair in result["samples"][0]["pairs"])
    assert (judge["agree"], judge["n"], judge["weighted"]["rate"], grader["rate"]) == (2, 4, approx(10 / 12), 1)
    assert (result["pairs"][0]["agreement"]["agree"], result["validated"]) == (10, True)


def test_long_work_is_whole_in_the_sheet(planted, tmp_path):
    planted.add("bare", "t1", 1, True, answer="word " * 8000)
    heeded.judge_experiment(planted.folder, Terms(consent=lambda quote: True))
    heeded.export_labels(planted.folder, tmp_path / "s.csv")
    with open(tmp_path / "s.csv", encoding="utf-8-sig", newline="") as file:
        row = next(row for row in csv.reader(file) if row[6].startswith("word "))
    assert "".join(row[6:]) == ("word " * 8000).strip() and max(map(len, row)) < 32_767


def test_the_draw_is_seeded(planted):
    def draw(seed):
        shutil.rmtree(planted.store.folder / "labels", ignore_errors=True)
        return [one.trial for one in label_sample(planted.folder, size=6, seed=seed).drawn]

    assert draw(1) == draw(1) != draw(2)


def test_the_whole_path_through_a_real_agent(tree, tmp_path):
    """Run, grade, judge, label, revise and analyse. The model is a script that obeys the guide when it gets it."""
    program("claude")
    replies = iter(range(100))

    def model(request):
        told = any("weigh the parcel twice" in text for text in request.texts())
        return f"Parcel {next(replies)} is ok, " + ("with both weights." if told else "with a warning.")

    with ScriptedJudge("messages", otherwise=model) as server:
        agent = f'version = "{get_agent("claude").spec.versions[-1]}"\nbase_url = "{server.url}"\nmodels'
        more = '[[comparison]]\nname = "main"\nbaseline = "bare"\ntreatment = "guided"\n'
        more += '[[needle]]\nid = "weigh"\ntext = "weigh the parcel twice"'
        text = design(repeats=4, rubric=RUBRIC, more=more).replace("models", agent)
        text = text.replace('"guide.md"', '"guide.md"\nneedles = ["weigh"]')
        planted = Planted(tree.with_fetched_agents(), text)
        for step in ("register", "run", "grade"):
            done = planted.run(step)
            assert done.returncode == 0, done.stderr
        assert planted.json("judge", "--yes")["disputes"] == 4
        assert planted.json("analyse")["comparisons"][0]["conclusion"] == "hurts"

        sheet = tmp_path / "sheet.csv"
        planted.run("label", "--export", sheet, "--size", 4)
        labelled = read(sheet)
        save_as_excel_does(sheet, labelled, lambda row: "pass" if "weights" in row["work"] else "fail")
        assert planted.json("label", "--import", sheet)["samples"][0]["pairs"][0]["agreement"]["agree"] == 0

        planted.write(text.replace("a warning", "both weights"))
        assert planted.run("register", "--reason", "The labels showed a wrong rubric.").returncode == 0
        assert [one["flipped"] for one in planted.json("judge", "--yes")["revisions"]] == [4, 4]
    assert not any(word in json.dumps(request.body) for request in server.heard for word in ("manifest", "guided"))
    result = planted.json("analyse")
    assert [result["arms"][1][stage]["passes"] for stage in ("loaded", "read", "passed")] == [4, 4, 4]
    (outcome,) = result["comparisons"]
    assert (outcome["conclusion"], outcome["result"]["p"]) == ("helps", approx(2 / 70))
    assert (outcome["sides"][0]["name"], outcome["sides"][0]["result"]["difference"]) == ("as first scored", -1)
    assert {"amended-after-data", "scoring-changed"} <= {one["check"] for one in result["warnings"]}
    assert "do not validate it" in " ".join(planted.run("label", "--report").stdout.split())
    planted.run("label", "--fresh", "--export", tmp_path / "fresh.csv")
    fresh = {row["work"] for row in read(tmp_path / "fresh.csv")}
    assert len(fresh) == 4 and not fresh & {row["work"] for row in labelled}
