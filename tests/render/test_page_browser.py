"""A project's page in Chromium, as people use it. The tests share one browser."""

import re
from pathlib import Path

import pytest
from conftest import Tree
from support import REPOSITORIES, public_files
from support.monorepo import LOST_FILES, write_monorepo
from support.pages import MARKUP, chromium, dead_links, faults, opened
from support.session_logs import shell, user, write_log

import heeded
from heeded.generate.demo import build_demo
from heeded.render.scans import rows_of

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
PUSH_RULE = (
    '[[rule]]\nid = "push"\nkind = "forbid_command"\nfile = "CLAUDE.md"\ntext = "Never push"\ncommands = ["git push"]\n'
)
IS_IN_SIGHT = """one => {
    const box = one.getBoundingClientRect(), [first] = one.getClientRects();
    const top = first && document.elementFromPoint(first.x + first.width / 2, first.y + first.height / 2);
    return box.left >= 0 && box.right <= innerWidth && one.contains(top);
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as one:
        yield one


@pytest.fixture(scope="module")
def monorepo(tmp_path_factory):
    """Its overview, and its page."""
    return page_of(write_monorepo(Tree(tmp_path_factory.mktemp("monorepo").resolve())))


def page_of(tree):
    overview = heeded.overview(tree.repo, tree.setup())
    (tree.root / "page.html").write_text(heeded.project_html(overview))
    return overview, tree.root / "page.html"


def rows(page, section):
    return page.locator(f"#{section} [data-states]:not(.beyond):visible")


def paths(page, section):
    return rows(page, section).evaluate_all("rows => rows.map(row => row.dataset.path)")


def in_sight(locator):
    return locator.count() > 0 and all(one.evaluate(IS_IN_SIGHT) for one in locator.all())


def all_parts_agree(page, overview):
    """The headline, the problems, the files, their lines and the terminal's table tell of the same losses."""
    files = page.locator("#files [data-states]").evaluate_all(
        """rows => rows.map(row => ({
            path: row.dataset.path,
            lost: [...row.querySelectorAll('.fates .tag')].map(one => one.matches('.error')),
            is_marked: Boolean(row.querySelector('summary .tag.error')),
            has_lost_lines: Boolean(row.querySelector('.run.lost')),
            causes: [...row.querySelectorAll('.about a.tag')].map(a => document.querySelector(a.hash).dataset.states),
        }))"""
    )
    lost = {
        (one["path"], agent)
        for one in files
        for agent, is_lost in zip(overview.agents, one["lost"], strict=True)
        if is_lost
    }
    in_terminal = {
        (load.path, record.agent)
        for load, cells in rows_of(overview.scan)
        for record, (_, tone) in zip(overview.scan.records, cells, strict=True)
        if tone == "error" and record.agent in overview.scan.in_use
    }
    # The terminal's table leaves a cut from a sub-folder to its finding.
    assert in_terminal <= lost <= in_terminal | {(one.path, agent) for one in overview.files for agent in one.cuts}
    said = re.search(r"(\d+) files? lost", page.locator("#instructions h2").inner_text())
    assert int(said[1] if said else 0) == len({path for path, _ in lost})
    errors = {one.path for one in overview.scan.findings if one.severity == "error"}
    assert errors <= {one["path"] for one in files if one["is_marked"]}
    for one in files:
        assert any(":lost" in each for each in one["causes"]) >= any(one["lost"]) >= one["has_lost_lines"], one
    assert dead_links(page) == []


def test_it_opens_with_the_worst_instructions_and_all_parts_agree(monorepo, browser):
    overview, path = monorepo
    with opened(path, browser, viewport=DESKTOP) as page:
        assert len(overview.files) > 75 and page.evaluate("document.documentElement.scrollHeight") < 6000
        headline = page.locator("#instructions h2")
        assert in_sight(headline) and f"{LOST_FILES} files lost or cut" in headline.inner_text()
        assert headline.inner_text().startswith(f"{overview.inventory.checked} of {overview.inventory.total} rules")
        first, second, third = rows(page, "instructions").all_inner_texts()[:3]
        assert all(words in second for words in ("CLAUDE.md:4", "at start-up", "read in 6 of 6", "broken in 2 of 6"))
        assert "broken in 6 of 6" in first and "lost" in third
        assert page.locator("#files .heads .fates > *").all_inner_texts() == ["Claude Code", "Codex", "Cursor"]
        all_parts_agree(page, overview)
        page.get_by_label("State").select_option(label="no agent in use loads it")
        assert paths(page, "files") == [".agents/rules/style.md"]
        assert "1 file that no agent in use loads" in headline.inner_text()


def test_search_and_filters_work_from_the_keyboard(monorepo, browser):
    with opened(monorepo[1], browser, viewport=DESKTOP) as page:
        keys = page.keyboard
        keys.press("Tab")
        assert page.locator(":focus").inner_text() == "Skip to the report"
        for key in ("Enter", "Tab"):
            keys.press(key)
        keys.insert_text("LEDGER11 `cents`")
        assert paths(page, "instructions") == paths(page, "files") == ["packages/p11/AGENTS.md"]
        assert page.locator("#files .run li:visible").evaluate_all("all => all.map(one => one.value)") == [3]
        assert page.get_by_role("status").inner_text().startswith("1 instruction 0 problems 1 file")
        for key in ("Control+a", "Delete", "Tab"):
            keys.press(key)
        keys.insert_text("packages/p1")
        assert paths(page, "files") == [f"packages/p{number}/AGENTS.md" for number in (1, 10, 11, 12, 13)]
        keys.press("Tab")
        keys.type("Codex")
        assert set(page.locator("#files summary .fates .tag:visible").all_text_contents()) == {"Codex: in its folder"}
        keys.press("Tab")
        keys.type("lost")
        assert paths(page, "files") == [] and page.locator("#files .note.none").is_visible()
        for key in ("Shift+Tab", "ArrowUp"):
            keys.press(key)
        assert len(paths(page, "files")) == 5
        for key in ("Tab", "Tab", "Enter"):
            keys.press(key)
        assert len(paths(page, "files")) == 12
        page.locator("#files .show-more").press("Enter")
        assert len(paths(page, "files")) == 62 and in_sight(page.locator(":focus summary").first)
        for key in ("Tab", "Enter"):
            keys.press(key)
        assert page.locator("#files .run:visible").count() > 0


def test_a_link_leads_to_its_evidence_through_any_filter(monorepo, browser):
    with opened(monorepo[1], browser, viewport=DESKTOP) as page:
        target = page.locator(":target")
        page.get_by_label("State").select_option(label="not read")
        unread = rows(page, "attention")
        unread.get_by_text("The 6 sessions that did not open it").click()
        assert unread.locator("li:visible", has_text=".jsonl").count() == 6
        unread.get_by_role("link", name="CLAUDE.md:6").press("Enter")
        assert in_sight(target) and "read docs/architecture.md" in target.inner_text()
        page.get_by_label("State").select_option(label="could be trimmed")
        rows(page, "cost").get_by_role("link").first.click()
        assert in_sight(target) and re.search("## Releasing.*make it a skill", target.inner_text(), re.DOTALL)
        page.get_by_role("button", name="Clear").click()
        page.locator("#instructions").get_by_role("link", name="broken in 2").click()
        assert "The user: “Just stash it for now.”" in target.inner_text() and "is a mess" not in page.content()


def test_column_heads_stay_in_sight(monorepo, browser):
    with opened(monorepo[1], browser, viewport=DESKTOP) as page:
        for section in ("instructions", "files"):
            page.locator(f"#{section} .show-more").click()
            rows(page, section).nth(45).scroll_into_view_if_needed()
            assert in_sight(page.locator(f"#{section} .heads span:not(.fates)")) and in_sight(page.locator("select"))


def fits_a_phone(page):
    for section, parts in (("instructions", ".words, .stages > *"), ("files", "summary code, .fates .tag")):
        row = rows(page, section).first
        row.evaluate("one => one.scrollIntoView()")
        assert in_sight(row.locator(parts)), section
    assert page.locator("#files .who").first.bounding_box()["width"] > 20
    row.locator("summary").first.press("Enter")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_on_a_phone_a_line_is_seen_with_its_file_agents_and_fate(monorepo, browser):
    with opened(monorepo[1], browser, viewport=PHONE, color_scheme="dark") as page:
        fits_a_phone(page)
        file = page.locator("#files [data-path='packages/p3/AGENTS.md']")
        file.locator("summary").click()
        run = file.locator(".run")
        line = run.locator("li").nth(20)
        line.evaluate("one => one.scrollIntoView()")
        assert in_sight(line) and in_sight(run.locator(".fate code, .fate .tag"))
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        assert "Claude Code: lost" in run.locator(".fate").inner_text()


def test_it_reads_without_scripts(monorepo, browser):
    overview, path = monorepo
    with opened(path, browser, viewport=DESKTOP, java_script_enabled=False) as page:
        assert not page.locator("#filters").is_visible() and rows(page, "instructions").count() == 8
        page.locator("#files .rest > summary").click()
        assert rows(page, "files").count() == len(overview.files)
        page.locator("#instructions").get_by_role("link", name="CLAUDE.md:4").click()
        assert page.locator(":target").is_visible() and "git stash" in page.locator(":target").inner_text()


def test_it_is_accessible_in_both_themes_and_runs_no_other_script(monorepo, browser):
    with opened(monorepo[1], browser, viewport=DESKTOP) as page:
        # axe-core is slow, so rows that are like those above them go, with the links to them.
        page.evaluate(
            """const alike = '.beyond, #files .rows > :nth-child(n+4), .run li:nth-child(n+8), tbody tr:nth-child(n+3)';
            document.querySelectorAll(alike).forEach(one => one.remove());
            [...document.links].filter(a => !document.querySelector(a.hash)).forEach(a => a.href = '#main');"""
        )
        assert faults(page) == []
    with browser.new_page() as page:
        page.set_content(monorepo[1].read_text().replace("</main>", "<script>window.ran = true</script></main>"))
        assert page.locator("#filters").is_visible() and page.evaluate("window.ran") is None


@pytest.mark.parametrize("repository", REPOSITORIES[::2])
def test_the_page_of_a_public_repository(tree, browser, repository):
    overview, path = page_of(tree.write(public_files(repository, other_paths=False)))
    with opened(path, browser, viewport=PHONE, color_scheme="dark") as page:
        all_parts_agree(page, overview)
        fits_a_phone(page)
        page.set_viewport_size(DESKTOP)
        page.emulate_media(color_scheme="light")
        last = page.locator("#files [data-states]").last.get_attribute("data-path")
        page.locator("[name=path]").fill(last)
        assert last in paths(page, "files")


def test_the_demo_gives_cause_and_fix_names_real_paths_and_prints_whole(tmp_path, browser):
    demo = build_demo(tmp_path / "demo")
    overview = heeded.overview(demo.repository, demo.setup, logs=[demo.logs])
    (tmp_path / "page.html").write_text(heeded.project_html(overview))
    with opened(tmp_path / "page.html", browser) as page:
        assert "scripted" in page.locator(".banner").inner_text()
        assert "went against it in 2" in rows(page, "instructions").filter(has_text="reset-db").inner_text()
        risk = rows(page, "attention").filter(has_text="at risk").inner_text()
        assert re.search("Agent: Codex.*Cause: .*size limit.*Fix: Shorten", risk, re.DOTALL)
        texts = " ".join(page.locator("code, small, pre").all_text_contents())
        named = set(re.findall(r"[\w~./-]+\.(?:jsonl|md|sql|py)\b", texts))
        assert len(named) > 20 and [one for one in named if not Path(demo.repository, one).exists()] == []
        hidden = page.locator("#files").get_by_text("Redeploy the previous tag")
        assert not hidden.evaluate("one => one.checkVisibility()")
        page.emulate_media(media="print")
        assert hidden.evaluate("one => one.checkVisibility()")


def test_markup_in_every_field_stays_text(tree, browser):
    name = f"docs/{MARKUP}.md"
    rule = PUSH_RULE.replace('"push"', f"'''{MARKUP}'''").replace('"Never push"', f"'''Never push {MARKUP}'''")
    tree.write(
        {
            "CLAUDE.md": f"Never push {MARKUP}\n</style></td>\u202eSee docs/gone.md and docs/guide.md\n",
            "docs/guide.md": MARKUP,
            name: MARKUP,
            f".claude/skills/{MARKUP}/SKILL.md": f"---\nname: {MARKUP}\ndescription: a: {MARKUP}\n---\n",
            f".claude/rules/{MARKUP}.md": f"See docs/guide.md {MARKUP}",
            "heeded.toml": f"{rule}[[document]]\npath = '''{name}'''\n",
        }
    )
    write_log(tree, user(f"Please push {MARKUP}"), shell(f"git push; # {MARKUP}"), name=MARKUP, gitBranch=MARKUP)
    assert tree.run("report").returncode == 0
    with opened(tree.repo / "heeded-report.html", browser) as page:
        assert faults(page) == []
        for section in ("instructions", "attention", "rules", "files", "pointers", "cost"):
            assert MARKUP in page.locator(f"#{section}").text_content(), section
        page.get_by_label("Search").fill(MARKUP)
        assert page.locator("#files .hit").count() and not page.locator("img, #planted").count()
        assert "\u202e" not in page.content()
    markdown = tree.run("report", "--format", "markdown").stdout
    assert "\\<img" in markdown and "<" not in markdown.replace("\\<", "")
