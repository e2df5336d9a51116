"""Findings as SARIF, in the form and within the limits that GitHub's code scanning takes."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from heeded.model.findings import CHECKS, SEVERITIES, Finding
from heeded.model.record import LoadRecord
from heeded.model.release import __version__
from heeded.on_disk.files import is_outside
from heeded.project.wording import counted
from heeded.render.style import safe, shorten

DESCRIPTIONS = Path(__file__).with_name("checks.json")
"""What each check means, and its fix. `scripts/generate_docs.py` takes them from `docs/findings.md`."""
MAX_RESULTS = 5000
"""GitHub shows no more, and refuses a run with five times as many."""
_LONGEST_MESSAGE = 1000
_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_OUTSIDE = "a file outside the repository"


def sarif(
    findings: Sequence[Finding], records: Sequence[LoadRecord], notes: Sequence[str], checked: str
) -> dict[str, Any]:
    inside = sorted(
        (one for one in findings if not is_outside(one.path)), key=lambda one: SEVERITIES.index(one.severity)
    )
    notes = list(notes)
    if outside := len(findings) - len(inside):
        notes.append(f"Left out: {counted(outside, 'finding')} on files outside the repository. `heeded` shows them.")
    if inside[MAX_RESULTS:]:
        notes.append(f"Left out: {counted(len(inside) - MAX_RESULTS, 'finding')} beyond the gravest {MAX_RESULTS:,}.")
    shown, private = inside[:MAX_RESULTS], _outside_paths(findings, records)

    def message(text: str) -> dict[str, str]:
        text = shorten(private.sub(_OUTSIDE, safe(text)), _LONGEST_MESSAGE)
        # Brackets would be read as links.
        return {"text": re.sub(r"[\[\]\\]", r"\\\g<0>", text)}

    checks = list(dict.fromkeys(finding.check for finding in shown))
    seen: Counter[str] = Counter()
    results = []
    for finding in shown:
        seen[fingerprint := _fingerprint(finding)] += 1
        region = {"startLine": finding.line or 1, "startColumn": 1, "endLine": finding.line or 1}
        results.append(
            {
                "ruleId": finding.check,
                "ruleIndex": checks.index(finding.check),
                "level": _LEVELS[finding.severity],
                "message": message(f"{finding.message} Fix: {finding.fix}" if finding.fix else finding.message),
                "locations": [
                    {"physicalLocation": {"artifactLocation": {"uri": quote(finding.path)}, "region": region}}
                ],
                "partialFingerprints": {"primaryLocationLineHash": f"{fingerprint}:{seen[fingerprint]}"},
                "properties": {"agents": finding.agents},
            }
        )
    notifications = [{"level": "note", "message": message(checked)}] if checked else []
    notifications += [{"level": "warning", "message": message(note)} for note in notes]
    invocation = {"executionSuccessful": True, "toolExecutionNotifications": notifications}
    described = json.loads(DESCRIPTIONS.read_text(encoding="utf-8"))
    driver = {"name": "heeded", "version": __version__, "rules": [_rule(check, *described[check]) for check in checks]}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "invocations": [invocation], "results": results}],
    }


def _rule(check: str, means: str, fix: str) -> dict[str, Any]:
    advice = f'{means}\n\nFix: {fix}\n\nTo silence it, add `[[ignore]]` with `check = "{check}"` to `heeded.toml`.'
    plain = means.replace("`", "")
    return {
        "id": check,
        "shortDescription": {"text": re.split(r"(?<=\.) (?=[A-Z])", plain)[0]},
        "fullDescription": {"text": plain},
        "help": {"text": advice.replace("`", ""), "markdown": advice},
        "defaultConfiguration": {"level": _LEVELS[CHECKS[check]]},
    }


def _outside_paths(findings: Sequence[Finding], records: Sequence[LoadRecord]) -> re.Pattern[str]:
    """Return a pattern for the paths of this machine that a message may name."""
    named = {name for record in records for load in record.loads for name in (load.path, load.by, load.via) if name}
    paths = {path for path in named | {one.path for one in findings} if is_outside(path) and "/" in path}
    known = "".join(f"{re.escape(path)}|" for path in sorted(paths, key=len, reverse=True))
    return re.compile(rf"""{known}~/(?:[^\s`"]*[^\s`".,;:)])?""")


def _fingerprint(finding: Finding) -> str:
    """Hash what a finding is about: the files and keys that it names, but no line, count, heading or agent."""
    names = re.findall(r"[\w@*./-]*[A-Za-z*][./_][\w*./-]*[\w*]", re.sub(r'"[^"]*"', "", finding.message))
    about = [finding.check, finding.path, finding.reason, sorted(set(names))]
    return hashlib.sha256(json.dumps(about).encode()).hexdigest()[:16]
