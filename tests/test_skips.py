"""A test that does not run fails the suite, unless it is listed and its data is absent."""

import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support import CHECKOUT, TESTS
from support.skips import ALLOWED

WAYS_NOT_TO_RUN = """import pytest
@pytest.fixture
def tool(): pytest.importorskip("no_such_module")
def test_fixture(tool): pass
def test_call(): pytest.skip("no tool")
@pytest.mark.skipif(True, reason="no tool")
def test_mark(): pass
@pytest.mark.parametrize("value", [])
def test_no_parameters(value): pass
@pytest.mark.xfail
def test_expected_failure(): assert False
"""
LISTED = """import pytest
@pytest.mark.parametrize("name", [])
def test_the_public_transcripts(name): pass
def test_the_public_transcripts_too(): pytest.skip("not listed")
def test_that_runs(): pass
"""


def outcome_of(case):
    if case.find("skipped") is not None:
        return "skipped"
    return "refused" if any("skips.py does not allow" in (each.text or "") for each in case) else "ran"


@pytest.mark.parametrize(
    ("data", "option", "listed"), [("other", "--numprocesses=1", "skipped"), ("transcripts", "-q", "refused")]
)
def test_only_a_listed_test_without_its_data_may_skip(tree, data, option, listed):
    files = {"pytest.ini": "", "tests/test_ways.py": WAYS_NOT_TO_RUN, "tests/followed/audit/test_audit.py": LISTED}
    files["tests/test_module.py"] = "import pytest\npytest.skip('no tool', allow_module_level=True)\n"
    tree.write(files | {f"public/{data}/file": ""})
    shutil.copy(TESTS / "conftest.py", tree.repo / "tests")
    env = tree.env | {"PYTHONPATH": str(TESTS), "HEEDED_PUBLIC_DATA": str(tree.repo / "public")}
    command = [sys.executable, "-m", "pytest", option, "--continue-on-collection-errors", "--junitxml=results.xml"]
    done = subprocess.run(command, cwd=tree.repo, env=env, capture_output=True, text=True)
    cases = ElementTree.parse(tree.repo / "results.xml").iter("testcase")
    assert {case.get("name").partition("[")[0]: outcome_of(case) for case in cases} == {
        "tests.test_module": "refused",
        "test_fixture": "refused",
        "test_call": "refused",
        "test_mark": "refused",
        "test_no_parameters": "refused",
        "test_expected_failure": "refused",
        "test_the_public_transcripts": listed,
        "test_the_public_transcripts_too": "refused",
        "test_that_runs": "ran",
    }, done.stdout
    assert done.returncode == 1


@pytest.mark.parametrize("entry", ALLOWED, ids=lambda entry: entry.test)
def test_each_listed_test_exists(entry):
    file, _, function = entry.test.partition("::")
    source = (CHECKOUT / file).read_text()
    assert not function or f"def {function}(" in source
