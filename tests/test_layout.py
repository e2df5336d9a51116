"""The tests mirror the source and share code only through their helpers, and each class has a name of its own."""

import re

from support import CHECKOUT, TESTS

from heeded.agents import agent_names

TEST_FILES = sorted(TESTS.rglob("test_*.py"))


def test_each_folder_of_tests_is_a_package_of_the_source():
    folders = {file.parent.relative_to(TESTS) for file in TEST_FILES}
    assert [folder for folder in folders if not (CHECKOUT / "src/heeded" / folder / "__init__.py").exists()] == []


def test_no_file_imports_a_test_file():
    imports_a_test = re.compile(r"^ *(?:from|import) [\w. ]*\btest_", re.MULTILINE)
    assert [file for file in TESTS.rglob("*.py") if imports_a_test.search(file.read_text())] == []


def test_classes_share_a_name_only_for_the_same_job_in_several_agents():
    source = CHECKOUT / "src/heeded"
    homes = {}
    for file in source.rglob("*.py"):
        for name in re.findall(r"^class _?(\w+)", file.read_text(), re.MULTILINE):
            homes.setdefault(name, []).append(file.parent)
    shared = {name: folders for name, folders in homes.items() if len(folders) > 1}
    agents = {source / "agents" / name for name in agent_names()}
    assert [name for name, folders in shared.items() if len(agents.intersection(folders)) < len(folders)] == []
