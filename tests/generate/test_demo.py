import json

from support import snapshot


def test_the_tour_shows_a_fault_at_each_stage_and_nothing_of_the_users(tree):
    tree.write({"home/.claude/CLAUDE.md": "Mine\n"})
    home = snapshot(tree.home)
    done = tree.run("demo", tree.root / "tour")
    said = " ".join(done.stdout.split())
    assert done.returncode == 0 and snapshot(tree.home) == home and "~/.claude" not in said
    for words in (
        "Codex stops reading AGENTS.md",
        "never opened",
        "broken in 3 of",
        "without having it loaded",
        "scripted",
    ):
        assert words in said
    assert "scripted" in (tree.root / "tour/report.html").read_text()
    again = tree.run("audit", "../sessions", "--format", "json", cwd=tree.root / "tour/till")
    sessions = json.loads(again.stdout)["sessions"]
    assert len(sessions) == 30 and {(*one["models"], one["unparsed_lines"]) for one in sessions} == {("scripted", 0)}


def test_committing_the_files_after_their_sessions_does_not_make_a_load_a_read(tree):
    tree.run("demo", "tour")
    tree.repo /= "tour/till"

    def rates():
        found = tree.json("report", "--logs", "../sessions")
        return [one["read"] for one in found["funnels"]], [one["path"] for one in found["documents"]]

    before = rates()
    tree.commit()
    assert rates() == before and "AGENTS.md" not in before[1]


def test_a_folder_in_use_is_left_alone(tree):
    tree.write({"tour/mine.txt": "x"})
    before = snapshot(tree.repo)
    done = tree.run("demo", "tour")
    assert done.returncode == 2 and "not an empty folder" in done.stderr and snapshot(tree.repo) == before
