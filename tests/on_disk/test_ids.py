"""An instruction keeps its id through edits and moves, and no other gets it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import heeded
from heeded.on_disk.files import Wording
from heeded.on_disk.ids import assign_ids

FIRST = "- Run the zebra tests before you commit.\n"
SECOND = "- Run all the zebra tests before you commit or push.\n"
THIRD = "- Run all the zebra tests and the linter before you commit or push.\n"
OTHER = "- Write short sentences.\n"


def id_of(tree, words="zebra"):
    return heeded.why(words, tree.repo, tree.setup("claude"), sessions=False).matches[0].instruction.id


def change(tree, files):
    for path in files:
        (tree.repo / path).unlink(missing_ok=True)
    tree.write({path: text for path, text in files.items() if text is not None})


@pytest.mark.parametrize(
    "files",
    [
        {"CLAUDE.md": "# New\n\n" + OTHER + "\n1. **Run** the zebra tests\n   before you commit!\n"},
        {"CLAUDE.md": None, ".claude/rules/tests.md": FIRST},
        {"CLAUDE.md": "@docs/rules.md\n", "docs/rules.md": FIRST},
    ],
)
def test_without_git_it_survives_wrapping_markup_and_moves(tree, files):
    before = id_of(tree.write({"CLAUDE.md": FIRST + OTHER}))
    change(tree, files)
    assert id_of(tree) == before


@pytest.mark.parametrize(
    "steps",
    [
        [{"CLAUDE.md": OTHER + THIRD}],
        [{"CLAUDE.md": SECOND + "```\nmake -j4 a b c d e f g h i j k l m n o p\n```\n"}],
        [{"CLAUDE.md": None, "AGENTS.md": THIRD}],
        [{"CLAUDE.md": {"symlink": "AGENTS.md"}, "AGENTS.md": SECOND}],
        [{"CLAUDE.md": OTHER, "pkg/CLAUDE.md": SECOND}],
        [{"CLAUDE.md": OTHER, ".claude/skills/test/SKILL.md": "---\ndescription: Tests\n---\n" + SECOND}],
        [{"CLAUDE.md": "Read a.md.\n", "a.md": SECOND}, {"CLAUDE.md": "Read b.md.\n", "a.md": None, "b.md": SECOND}],
        [{"AGENTS.md": SECOND}, {"CLAUDE.md": OTHER}],
    ],
)
def test_with_git_it_survives_edits_and_moves_before_and_after_they_are_committed(tree, steps):
    tree.write({"CLAUDE.md": FIRST + OTHER}).commit()
    before = id_of(tree)
    for files in [{"CLAUDE.md": SECOND + OTHER}, *steps]:
        change(tree, files)
        assert id_of(tree) == before
        tree.commit()
        assert id_of(tree) == before


def test_it_survives_an_edit_in_a_script_without_spaces(tree):
    tree.write({"CLAUDE.md": "- 提交之前必须运行单元测试和代码检查。\n"}).commit()
    before = id_of(tree, "CLAUDE.md:1")
    assert id_of(tree.write({"CLAUDE.md": "- 提交之前必须运行所有单元测试和代码检查。\n"}), "CLAUDE.md:1") == before


def test_it_comes_back_with_a_revert(tree):
    ids = []
    for text in (FIRST, SECOND, OTHER, SECOND):
        tree.write({"CLAUDE.md": text}).commit()
        ids.append(id_of(tree, "CLAUDE.md:1"))
    assert ids[0] == ids[1] == ids[3] != ids[2]


def test_an_unclear_match_gets_a_new_id(tree):
    tree.write({"CLAUDE.md": "- Never push to the main branch.\n"}).commit()
    before = id_of(tree, "CLAUDE.md:1")
    tree.write({"CLAUDE.md": "- Never push to the release branch.\n- Never push to the staging branch.\n"})
    assert len({before, id_of(tree, "CLAUDE.md:1"), id_of(tree, "CLAUDE.md:2")}) == 3


def test_a_similar_line_above_does_not_take_it(tree):
    tree.write({"CLAUDE.md": FIRST}).commit()
    before = id_of(tree)
    tree.write({"CLAUDE.md": SECOND + FIRST})
    assert id_of(tree, "CLAUDE.md:1") != id_of(tree, "CLAUDE.md:2") == before


WORDINGS = st.builds(
    Wording,
    st.sampled_from(["", "pkg"]),
    st.lists(st.sampled_from("abcd"), min_size=1, max_size=4).map(" ".join),
    st.just(0),
)


@given(st.lists(st.dictionaries(st.sampled_from("xy"), st.lists(WORDINGS, max_size=4, unique=True)), max_size=8))
def test_no_two_instructions_share_an_id_and_one_that_stays_keeps_its_own(changes):
    files, before = {}, {}
    for number, commit in enumerate(changes, 1):
        files |= commit
        ids = assign_ids(changes[:number])
        live = {wording: ids[wording] for wordings in files.values() for wording in wordings}
        assert len(set(live.values())) == len(live)
        assert all(live[wording] == before[wording] for wording in live.keys() & before.keys())
        before = live
