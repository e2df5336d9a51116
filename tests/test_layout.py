"""The tests mirror the source, and share code only through their helpers."""

import re

from support import CHECKOUT, TESTS

TEST_FILES = sorted(TESTS.rglob("test_*.py"))


def test_each_folder_of_tests_is_a_package_of_the_source():
    folders = {file.parent.relative_to(TESTS) for file in TEST_FILES}
    assert [folder for folder in folders if not (CHECKOUT / "src/heeded" / folder / "__init__.py").exists()] == []


def test_no_file_imports_a_test_file():
    imports_a_test = re.compile(r"^ *(?:from|import) [\w. ]*\btest_", re.MULTILINE)
    assert [file for file in TESTS.rglob("*.py") if imports_a_test.search(file.read_text())] == []
