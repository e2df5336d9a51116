"""Findings in the formats that CI systems read."""

import json
import re
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from heeded.loaded.compare.check import Check
from heeded.loaded.findings.collect import by_cause, fails
from heeded.loaded.scan import Report
from heeded.model.findings import CHECKS, FailOn, Finding
from heeded.model.release import __version__
from heeded.render.scans import likewise, summary
from heeded.render.style import markdown_text, safe

_SARIF_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_ANNOTATIONS = {"error": "error", "warning": "warning", "info": "notice"}
_MAX_ROWS, _MAX_PLACES = 100, 30


def rendered(form: str, result: Report | Check, fail_on: FailOn | None, checked: str = "") -> list[str]:
    """Return a result in one of the formats. Its notes say what was not checked, and `checked` says what was."""
    if form == "sarif":
        return [json.dumps(_sarif(result, checked), indent=2)]
    if form == "junit":
        return _junit(result, fail_on or result.fail_on, checked)
    return _annotations(result, checked) if form == "github" else _markdown(result, checked)


def _text(finding: Finding) -> str:
    return safe(f"{finding.message} Fix: {finding.fix}" if finding.fix else finding.message)


def _sarif_message(text: str) -> dict[str, str]:
    # Brackets would be read as links.
    return {"text": re.sub(r"([\[\]])", r"\\\1", safe(text))}


def _sarif(result: Report | Check, checked: str) -> dict[str, Any]:
    checks = list(dict.fromkeys(finding.check for finding in result.findings))
    rules = [{"id": check, "defaultConfiguration": {"level": _SARIF_LEVELS[CHECKS[check]]}} for check in checks]
    results = []
    for finding in result.findings:
        place = {"artifactLocation": {"uri": quote(finding.path)}, "region": {"startLine": finding.line or 1}}
        results.append(
            {
                "ruleId": finding.check,
                "ruleIndex": checks.index(finding.check),
                "level": _SARIF_LEVELS[finding.severity],
                "message": _sarif_message(_text(finding)),
                "locations": [{"physicalLocation": place}],
                "properties": {"agents": finding.agents},
            }
        )
    notifications = [{"level": "note", "message": _sarif_message(checked)}] if checked else []
    notifications += [{"level": "warning", "message": _sarif_message(note)} for note in result.notes]
    invocation = {"executionSuccessful": True, "toolExecutionNotifications": notifications}
    driver = {"name": "heeded", "version": __version__, "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "invocations": [invocation], "results": results}],
    }


def _junit(result: Report | Check, fail_on: FailOn, checked: str) -> list[str]:
    """Write a case for each finding, failing if it would fail the command, and a passing one for each clean agent."""
    suite = Element("testsuite", name="heeded", errors="0")
    failing = [finding for finding in result.findings if fails([finding], fail_on)]
    for finding in result.findings:
        name = safe(f"{finding.path}{f':{finding.line}' if finding.line else ''} ({', '.join(finding.agents)})")
        case = SubElement(suite, "testcase", classname=f"heeded.{finding.check}", name=name)
        if fails([finding], fail_on):
            SubElement(case, "failure", message=safe(finding.message), type=finding.check).text = _text(finding)
        else:
            SubElement(case, "system-out").text = _text(finding)
    for record in result.records:
        if not any(record.agent in finding.agents for finding in failing):
            SubElement(suite, "testcase", classname="heeded.loads", name=record.agent)
    for note in result.notes:
        case = SubElement(suite, "testcase", classname="heeded.unchecked", name=safe(note))
        SubElement(case, "skipped", message=safe(note))
    suite.attrib |= {"tests": str(len(suite)), "failures": str(len(failing)), "skipped": str(len(result.notes))}
    if checked:
        SubElement(suite, "system-out").text = checked
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    return ['<?xml version="1.0" encoding="UTF-8"?>', tostring(root, encoding="us-ascii").decode()]


def _annotations(result: Report | Check, checked: str) -> list[str]:
    def escaped(text: str, more: str = "") -> str:
        return re.sub(f"[%{more}]", lambda match: f"%{ord(match[0]):02X}", safe(text))

    lines = []
    for finding, *others in by_cause(result.findings):
        text = " ".join([_text(finding), *likewise(finding, others, _MAX_PLACES)])
        is_outside = finding.path.startswith(("~", "/", "<"))
        place = "" if is_outside else f"file={escaped(finding.path, ':,')},line={finding.line or 1},"
        lines.append(f"::{_ANNOTATIONS[finding.severity]} {place}title=heeded {finding.check}::{escaped(text)}")
    lines += [f"::notice title=heeded::{escaped(note)}" for note in result.notes]
    return [*lines, f"{summary(result.findings)} {checked}".rstrip()]


def _markdown(result: Report | Check, checked: str) -> list[str]:
    lines = [f"### heeded: {summary(result.findings)}", ""]
    if checked:
        lines += [checked, ""]
    if result.notes:
        lines += [*(f"- {markdown_text(note)}" for note in result.notes), ""]
    serious = [finding for finding in result.findings if finding.severity != "info"]
    if serious:
        lines += ["| severity | check | place | what happens | fix |", "|---|---|---|---|---|"]
        for one in serious[:_MAX_ROWS]:
            place = markdown_text(one.path) + (f":{one.line}" if one.line else "")
            lines.append(
                f"| {one.severity} | {one.check} | {place} | {markdown_text(one.message)} | {markdown_text(one.fix)} |"
            )
        lines += ["", f"And {len(serious) - _MAX_ROWS} more.", ""] if len(serious) > _MAX_ROWS else [""]
    lines += ["| agent | version | evidence | mode | files | bytes in every session |", "|---|---|---|---|--:|--:|"]
    for record in result.records:
        sizes = [load.bytes for load in record.loads if load.reached]
        version, size = markdown_text(record.version), sum(sizes)
        lines.append(f"| {record.agent} | {version} | {record.evidence} | {record.mode} | {len(sizes)} | {size:,} |")
    return lines
