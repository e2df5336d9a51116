"""Whether a line reaches one agent's model."""

import re

from msgspec import Struct

from heeded.agents.shared.decisions import garbling
from heeded.loaded.findings.links import RESTORE_LINK
from heeded.loaded.survey import Project, View
from heeded.model.record import Evidence, Load, Status
from heeded.project.wording import because, fill, lines_named
from heeded.system.link_files import link_files
from heeded.text import lines as text_lines
from heeded.text.front_matter import split_header


class Count(Struct, frozen=True):
    sessions: int
    of: int


class AgentTrace(Struct, frozen=True, kw_only=True):
    """What one agent does with the file or line."""

    agent: str
    version: str
    evidence: Evidence
    status: Status
    reason: str | None
    explanation: str
    fix: str | None = None
    read: Count | None = None
    """The past sessions in which it reached the model; None if there are none of this agent."""
    followed: Count | None = None
    """Of the sessions in which its rule applied; None if no rule checks it."""


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def verdict_on(project: Project, view: View, path: str, line: int | None, words: str) -> AgentTrace:
    load = view.loads.get(path) or Load(path=path, kind="document", status="skipped", reason="unknown_name")
    status, reason, explanation = _of_line(project, view, load, line, words) if line else _of_file(view, load)
    fix = (
        fill(view.agent.reason(reason).fix, load)
        if reason and reason in (load.reason, "encoding", "stray_bytes")
        else ""
    )
    if fix and link_files(project.world, map(project.world.absolute, filter(None, [path, load.by]))):
        fix = f"{load.by or path} stands for a link. {RESTORE_LINK}"
    record = view.resolution.record
    return AgentTrace(
        agent=view.name,
        version=record.version,
        evidence=record.evidence,
        status=status,
        reason=reason,
        explanation=explanation.replace("{agent}", view.title),
        fix=fix.replace("{agent}", view.title) or None,
    )


def _of_file(view: View, load: Load) -> tuple[Status, str | None, str]:
    parts = []
    if load.status in ("loaded", "truncated") and load.lines:
        via = f" through {load.via}" if load.via else ""
        parts.append(f"lines {text_lines.describe(load.lines)} of {load.total_lines} are sent at start-up{via}")
    if load.garbled:
        parts.append(f"bytes that are not UTF-8 garble {lines_named(load.garbled)}")
    if load.reason not in ("encoding", "stray_bytes"):
        parts += filter(None, [because(view.agent, load), load.detail])
    return load.status, load.reason, "; ".join(parts).removesuffix(".")


def _of_line(project: Project, view: View, load: Load, line: int, words: str) -> tuple[Status, str | None, str]:
    if text_lines.covers(load.garbled, line):
        reason = garbling(project.world.disk, project.world.absolute(load.path))
        return "skipped", reason, "this line has bytes that are not UTF-8, so it arrives garbled"
    sent = " ".join(one.sent for one in view.resolution.passages if project.world.shown(one.path) == load.path)
    # A line can arrive in part, as with a cut or a comment, so remembered words are looked for in what is sent.
    words_arrive = " ".join(_words(words)) in " ".join(_words(sent))
    whole = text_lines.covers(load.lines, line)
    if load.reached and words_arrive and (whole or (words and line == load.cut_line)):
        where = "in the listing" if load.status == "listed" else f"through {load.via}" if load.via else ""
        return "loaded", None, f"it is sent at start-up {where}".strip()
    if not load.reached:
        return _of_file(view, load)
    if load.cut_line and line >= load.cut_line:
        status: Status = "truncated" if line == load.cut_line else "skipped"
        return status, load.reason, f"the text stops in line {load.cut_line}: {because(view.agent, load)}"
    header = split_header(project.text(load.path))
    in_header = header is not None and line <= header.lines
    if load.status == "listed":
        if in_header:
            lost = load.reason not in ("skill_body_on_demand", "subagent_body_on_demand")
            return "skipped", load.reason, because(view.agent, load) if lost else "this line is not in the listing"
        return "on_demand", load.reason, "the body loads only when it is used"
    stripped = None if load.garbled else load.reason
    reason = "front_matter" if in_header else stripped or "html_comment"
    return "skipped", reason, fill(view.agent.reason(reason).says, load)
