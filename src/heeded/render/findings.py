"""Findings, gravest first, each as a sentence with its fix."""

from collections.abc import Sequence

from heeded.model.findings import SEVERITIES, Finding
from heeded.project.wording import counted, listed
from heeded.render.style import Style

_MARGIN = 9
_MAX_OF_ONE_CHECK = 5
_NOUNS = {"error": "error", "warning": "warning", "info": "note"}


def findings_text(findings: Sequence[Finding], style: Style, every_one: bool = False) -> list[str]:
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        if every_one or finding.severity != "info":
            alike = (finding.severity, finding.check, finding.reason, finding.agents)
            groups.setdefault(id(finding) if every_one else alike, []).append(finding)
    lines = []
    for group in groups.values():
        # Where only the file differs, one sentence serves for all.
        shown = 1 if group[0].reason and group[0].check != "cut" and len(group) > 2 else _MAX_OF_ONE_CHECK
        for finding in group[:shown]:
            lines += ["", *_finding(finding, style)]
        if rest := group[shown:]:
            lines += style.wrap(f"Likewise: {listed([_place(one) for one in rest], 6)}.", _MARGIN)
    return lines


def summary(findings: Sequence[Finding], silenced: int = 0) -> str:
    counts = {severity: sum(one.severity == severity for one in findings) for severity in SEVERITIES}
    parts = [counted(count, _NOUNS[severity]) for severity, count in counts.items() if count]
    return (", ".join(parts) or "No findings") + (f"; {silenced} silenced in heeded.toml." if silenced else ".")


def _place(finding: Finding) -> str:
    return finding.path + (f":{finding.line}" if finding.line else "")


def _finding(finding: Finding, style: Style) -> list[str]:
    says_where = not finding.line or f"{finding.line:,}" in finding.message
    tag = f"[{finding.check}]" if says_where else f"[{finding.check}, line {finding.line}]"
    return [
        *style.wrap(f"{finding.message} {tag}", _MARGIN, _NOUNS[finding.severity], finding.severity),
        *(style.wrap(f"Fix: {finding.fix}", _MARGIN) if finding.fix else ()),
    ]
