"""The tests that may skip, and the pytest hooks that turn any other skip into a failure."""

from pathlib import Path
from typing import NamedTuple

import pytest

from support import PUBLIC, STUDIES


class AllowedSkip(NamedTuple):
    """A test file or function that may skip while the folder `data`, of other people's files, is absent."""

    test: str
    data: Path
    reason: str


ALLOWED = [
    AllowedSkip(
        "tests/loaded/test_public_repos.py",
        PUBLIC / "repos",
        "It scans eight public repositories, which scripts/fetch_public_repos.py fetches from GitHub.",
    ),
    AllowedSkip(
        "tests/trace/test_agreement.py::test_all_views_agree_on_a_public_repository",
        PUBLIC / "repos",
        "It reads the same eight repositories.",
    ),
    AllowedSkip(
        "tests/render/test_page_browser.py::test_the_page_of_a_public_repository",
        PUBLIC / "repos",
        "It opens the pages of four of those repositories.",
    ),
    AllowedSkip(
        "tests/trace/test_agreement.py::test_all_views_agree_on_a_masked_project",
        PUBLIC / "projects",
        "It reads copies of other people's projects that were masked, so no commit holds the same files.",
    ),
    AllowedSkip(
        "tests/followed/audit/test_audit.py::test_the_public_transcripts",
        PUBLIC / "transcripts",
        "It reads other people's transcripts with personal details replaced, so no commit holds the same files.",
    ),
    AllowedSkip(
        "tests/cli/test_cli.py::test_the_published_count_is_reproduced",
        STUDIES,
        "It counts the instructions in the leanharness study's own files.",
    ),
    AllowedSkip(
        "tests/experiment/grading/test_graders.py::test_the_golden_replies_of_the_leanharness_study",
        STUDIES,
        "It grades the leanharness study's own replies.",
    ),
]


def _fail_unless_allowed(report):
    if not report.skipped:
        return report
    function = report.nodeid.partition("[")[0]
    file = function.partition("::")[0]
    if any(each.test in (file, function) and not each.data.exists() for each in ALLOWED):
        return report
    # An expected failure is reported as a skip too, and pytest does not count a failure that keeps this mark.
    cause = vars(report).pop("wasxfail") if hasattr(report, "wasxfail") else report.longrepr[2]
    report.outcome = "failed"
    report.longrepr = f"{report.nodeid} did not run, and tests/support/skips.py does not allow that here. {cause}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_unless_allowed((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_unless_allowed((yield))
