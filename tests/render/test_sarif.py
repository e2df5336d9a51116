"""SARIF as GitHub's code scanning takes it."""

import json
import runpy

from support import CHECKOUT

from heeded.model.findings import CHECKS, Finding
from heeded.render.sarif import DESCRIPTIONS, MAX_RESULTS, sarif


def finding(check="cut", severity="error", message="Lost."):
    return Finding(check=check, severity=severity, agents=("codex",), path="AGENTS.md", message=message, fix="Mend it.")


def run_of(report):
    return sarif(report.findings, report.records, report.notes, "")["runs"][0]


def test_each_check_is_described_as_in_the_docs():
    from_docs = runpy.run_path(str(CHECKOUT / "scripts/generate_docs.py"))["check_descriptions"]()
    odd = CHECKS.keys() ^ json.loads(from_docs).keys()
    assert not odd, f"{sorted(odd)}: each check needs an entry in CHECKS and a row in docs/findings.md"
    assert DESCRIPTIONS.read_text() == from_docs, "docs/findings.md has changed: run scripts/generate_docs.py"
    for rule in sarif([finding(check) for check in CHECKS], (), (), "")["runs"][0]["tool"]["driver"]["rules"]:
        texts = [rule[name]["text"] for name in ("shortDescription", "fullDescription", "help")]
        assert all(0 < len(text) <= 1000 for text in texts), f"{rule['id']}: GitHub takes 1,000 characters"


def test_no_path_outside_the_repository_is_named(tree):
    files = {
        "home/.claude/CLAUDE.md": "@./gone.md\n",
        "home/notes.md": "Mine.\n",
        "CLAUDE.md": "@~/notes.md\n@~/gone.md\n",
    }
    report = tree.write(files).scan("claude")
    assert any(one.path.startswith("~/") for one in report.findings)
    assert any("~/" in one.message for one in report.findings if one.path == "CLAUDE.md")
    text = json.dumps(run_of(report))
    assert ("~/" in text, str(tree.root) in text, "Left out: 1 finding" in text) == (False, False, True)


def test_fingerprints_follow_a_finding_and_tell_two_apart(tree):
    def fingerprints(text):
        results = run_of(tree.write({"CLAUDE.md": text}).scan("claude"))["results"]
        return [one["partialFingerprints"]["primaryLocationLineHash"] for one in results]

    first, second = fingerprints("@docs/one.md\n@docs/two.md\n")
    assert (first != second, fingerprints("# Title\n\nNow also @docs/two.md here.\n")) == (True, [second])


def test_the_gravest_results_are_kept_within_the_limits():
    many = [*[finding("skill-name", "info")] * MAX_RESULTS, finding(message="Long. " * 9000)]
    (run,) = sarif(many, (), (), "")["runs"]
    first = run["results"][0]
    assert (len(run["results"]), first["level"], len(first["message"]["text"]) <= 1000) == (MAX_RESULTS, "error", True)
    assert "Left out: 1 finding" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]
