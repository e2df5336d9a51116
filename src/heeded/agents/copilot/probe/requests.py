"""Cutting the user's text out of Copilot CLI's requests."""

import html
import re
from collections.abc import Iterator

from heeded.agents.copilot.load.layout import find_layout
from heeded.agents.copilot.load.subagents import BUILT_IN
from heeded.agents.shared.launching import Excerpt, ProbeRun, up_to
from heeded.system.paths import join
from heeded.wire.chat import messages, tool_descriptions
from heeded.wire.exchange import Request

_CHOSEN_AGENT = re.compile(r"(?>.*?<agent_instructions>\n.*?\n\n)(.*)\n</agent_instructions>", re.DOTALL)
_NAMED_FILE = re.compile(r"<custom_instruction>\n(.*?)\n?</custom_instruction>(?=\n|\Z)", re.DOTALL)
_IMPORT_TAG = re.compile(
    r'\n\n<imported_custom_instruction source="([^"\n]*)"( skipped="[^"\n]*" />|>\n)|\n</imported_custom_instruction>'
)
_TABLE = re.compile(r"^Here is a list of (instruction|nested AGENTS\.md) files that contain ", re.MULTILINE)
_IN_SUBAGENT = re.compile(
    r"(?:\A(?=\s*+(?:<custom_instruction>|[^<*]))|\*\*CRITICAL[^\n]*\n(?:- [^\n]*\n)*)"
    r"(.*?)^<(?:session|environment)_context>",
    re.DOTALL | re.MULTILINE,
)
_ROW = re.compile(r"^\| (.*?) \| '(.*?)' \| (.*) \|$", re.MULTILINE)
_SKILL = re.compile(
    rf"<name>{up_to('</name>', '<name>')}\s*<description>{up_to('</description>', '<description>')}\s*<location>(\w+)"
)
_BARE_SKILLS = re.compile(r"^Additional skills available \(invoke by name\): (.*)$", re.MULTILINE)
_AGENT = re.compile(r"^- \*\*(.*?)\*\*: (.*?)(?=\n\n- \*\*|\Z)", re.DOTALL | re.MULTILINE)
_REMINDER = re.compile(
    r"<system_reminder>\nCustom instructions from ([^\n]*)\. Apply [^\n]*\n\n"
    + up_to("\n</system_reminder>", "<system_reminder>\n")
)
_USED_SKILL = re.compile(
    r'<skill-context name="[^\n]*">\nBase directory[^\n]*\n\n'
    r"(?:Related files[^\n]*\n(?: +- [^\n]*\n)*\n)?(.*)</skill-context>",
    re.DOTALL,
)


def excerpts(run: ProbeRun, turn: Request) -> Iterator[Excerpt]:
    said = list(messages(turn))
    system = "\n".join(text for role, text in said if role in ("system", "developer"))
    from_user = [text for role, text in said if role == "user"]
    before_tools, _, after_tools = system.partition("</tools>")
    is_subagent = not any(run.scenario.prompt in text for text in from_user)
    if is_subagent:
        has_end = re.search("(?m)^<(?:session|environment)_context>", after_tools)
        yield from _instructions(run, match[1] if has_end and (match := _IN_SUBAGENT.search(after_tools)) else "")
        if run.scenario.steps and run.scenario.steps[-1].target not in BUILT_IN:
            yield Excerpt(text=before_tools.partition("<tools>")[0], kind="subagent")
    else:
        yield from _instructions(run, after_tools.rpartition("<system_notifications>")[0] or after_tools)
    if chosen := _CHOSEN_AGENT.match(system):
        yield Excerpt(text=chosen[1], kind="subagent")
    yield from _skills(before_tools.rpartition("<available_skills>")[2].partition("</available_skills>")[0])
    custom = tool_descriptions(turn).get("task", "").partition("User-provided custom agents:\n")[2]
    for name, description in _AGENT.findall(custom):
        yield Excerpt(text=description, kind="subagent", name=name)
    for text in from_user:
        for path, escaped in _REMINDER.findall(text):
            yield from _with_imports(html.unescape(escaped), _locate(run, html.unescape(path)))
        if skill := _USED_SKILL.search(text):
            yield Excerpt(text=skill[1], kind="skill")


def _instructions(run: ProbeRun, section: str) -> Iterator[Excerpt]:
    """Yield the named files, which are wrapped, then the unwrapped rules, then the table of rules with a scope."""
    end = 0
    for block in _NAMED_FILE.finditer(section):
        if section[end : block.start()].strip():
            break
        yield from _with_imports(block[1], None)
        end = block.end()
    bare, *tables = _TABLE.split(section[end:])
    yield Excerpt(text=bare, kind="rule")
    for subject, table in zip(tables[::2], tables[1::2], strict=True):
        for scope, path, description in _ROW.findall(table) if subject == "instruction" else ():
            name, text = (cell.replace("\\|", "|") for cell in (scope, description))
            yield Excerpt(text=text, kind="rule", name=name, path=_locate(run, path))


def _with_imports(text: str, path: str | None) -> Iterator[Excerpt]:
    """Yield a file's text without its imports, then that of each import in the same way."""
    files: list[tuple[str | None, list[str]]] = [(path, [])]
    open_files = [files[0]]
    position = 0
    for tag in _IMPORT_TAG.finditer(text):
        open_files[-1][1].append(text[position : tag.start()])
        position = tag.end()
        if tag[2] == ">\n":
            files.append((html.unescape(tag[1]), []))
            open_files.append(files[-1])
        elif tag[1] is None and len(open_files) > 1:
            open_files.pop()
    open_files[-1][1].append(text[position:])
    for index, (source, pieces) in enumerate(files):
        if (whole := "".join(pieces)).strip():
            yield Excerpt(text=whole, kind="import" if index else "instructions", path=source)


def _skills(listing: str) -> Iterator[Excerpt]:
    for name, description, location in _SKILL.findall(listing):
        if location != "builtin":
            yield Excerpt(text=html.unescape(description), kind="skill", name=name)
    for names in _BARE_SKILLS.findall(listing):
        yield from (Excerpt(text="", kind="skill", name=name) for name in names.split(", "))


def _locate(run: ProbeRun, path: str) -> str | None:
    """Return the file at a path from the root or the start folder. Return None if both fit, so the text decides."""
    found = {join(folder, path) for folder in find_layout(run.world).ends}
    found = set(filter(run.world.disk.is_file, found)) if len(found) > 1 else found
    return found.pop() if len(found) == 1 else None
