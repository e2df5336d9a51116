"""Where the parts of a Claude Code request come from."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator
from itertools import islice

from heeded.agents.claude.config import log_store
from heeded.agents.claude.listing import BUILT_IN
from heeded.agents.claude.requests import FILE_HEADING, REMINDER_END, SKILL_ENTRY, is_heading
from heeded.agents.shared.origins import (
    ALL_SERVERS,
    BUILT_IN_ENTRY,
    OPENING,
    PROMPT,
    TOOLS,
    Origin,
    TextSpan,
    entry,
    items,
    subagent,
    wrapped,
)
from heeded.system.world import World
from heeded.text.settings import lookup
from heeded.wire.contents import BodyText
from heeded.wire.exchange import MAX_BYTES, Request, parse_body, string

_FOR_SERVERS = ("ListMcpResourcesTool", "ReadMcpResourceTool", "ReadMcpResourceDirTool", "WaitForMcpServers")
_BUILT_IN_SUBAGENTS = ("claude", "claude-code-guide", "Explore", "general-purpose", "Plan", "statusline-setup", "fork")
_FIRST_ROWS = 200
_REMINDER = "<system-reminder>\n"
_HOOK = re.compile(r"([\w.]+)(?::\S*)? hook (success|additional context): ")
_DEFERRED = "The following deferred tools"
_SERVER_STATES = "The following MCP servers "
_INSTRUCTIONS = "# MCP Server Instructions\n"
_SUBAGENTS = "Available agent types for the Agent tool:\n"
_SKILLS = "The following skills are available for use with the Skill tool:\n"
# Newer models get all reminders as one text, where nothing but the next one's first words ends each.
_STARTS = (
    *(_DEFERRED, _INSTRUCTIONS, _SUBAGENTS, _SKILLS, "# Environment\nYou have been invoked", "# Output Style: "),
    *("You are powered by the model", "Today's date is ", "<total_tokens>", "Plan mode is active", "## Auto Mode"),
    *("While auto mode is active", "While bypass permissions mode is active", "Called the Read tool with"),
    *("Attribution for git commits", "Codebase and user instructions are shown", "Auto-memory is shown below"),
)
_NEXT_REMINDER = re.compile(
    rf"\A|\n\n(?={'|'.join(map(re.escape, _STARTS))}|{_SERVER_STATES}(?!have provided)|{_HOOK.pattern})"
)
_LINE = re.compile(r"\n(.+)")
_SERVER_HEADING = re.compile(r"\n\n## (.+)")
_SUBAGENT = re.compile(r"\n- ((?:(?!: ).)++): ")
_SUBAGENT_END = re.compile(r" \(Tools: [^\n]*\)$", re.MULTILINE)
_SKILL = re.compile(rf"\n{SKILL_ENTRY.pattern}$", re.MULTILINE)


def of_tool(name: str) -> Origin:
    if name.startswith("mcp__"):
        return Origin("server", name.removeprefix("mcp__").rpartition("__")[0])
    return ALL_SERVERS if name in _FOR_SERVERS else TOOLS


def spans(world: World, text: BodyText) -> Iterator[TextSpan]:
    whole, position = text.text, 0
    if text.role == "tool" or (text.role == "system" and not text.users_before):
        return
    while whole.startswith(_REMINDER, start := position + (len("\n\n") if position else 0)):
        if not (end := REMINDER_END.search(whole, start)):
            break
        inner, after = (start + len(_REMINDER), end.start()), end.end()
        after = len(whole) if len(whole) - after <= len("\n\n") else after
        yield from wrapped((position, after), inner, PROMPT)
        yield from _reminder(world, whole, *inner)
        position = after
    if text.role == "system" and not position:
        for start_mark, stop in items(_NEXT_REMINDER, whole, 0, len(whole)):
            yield TextSpan(*start_mark.span(), OPENING)
            yield from _reminder(world, whole, start_mark.end(), stop)


def hook_outputs(world: World, request: Request) -> dict[str, str] | None:
    session = request.headers.get("x-claude-code-session-id", "")
    pattern = os.path.join(glob.escape(log_store(world)), "*", f"{session}.jsonl")
    outputs: dict[str, str] = {}
    for path in glob.glob(pattern)[:1] if re.fullmatch(r"[\w-]+", session) else ():
        with contextlib.suppress(OSError), open(path, "rb") as file:
            for row in map(parse_body, islice(iter(lambda: file.readline(MAX_BYTES), b""), _FIRST_ROWS)):
                command, printed = (string(lookup(row, "attachment", key)) for key in ("command", "stdout"))
                given = lookup(parse_body(printed.encode()), "hookSpecificOutput", "additionalContext")
                if command and printed:
                    outputs[command] = f"{outputs.get(command, '')}\n{string(given) or printed}"
    return outputs or None


def _reminder(world: World, text: str, start: int, end: int) -> Iterator[TextSpan]:
    hook = _HOOK.match(text, start, end)
    # The built-in plugin for AGENTS.md sends files as a hook would.
    if hook and "." not in hook[1]:
        yield from wrapped((start, end), (hook.end(), end), Origin("hook", hook[1], is_joined=hook[2] != "success"))
    elif text.startswith(_DEFERRED, start):
        yield from (TextSpan(*line.span(), of_tool(line[1])) for line in _LINE.finditer(text, start, end))
    elif text.startswith(_INSTRUCTIONS, start):
        yield TextSpan(start, end, ALL_SERVERS)
        for number, heading in enumerate(_SERVER_HEADING.finditer(text, start, end)):
            # A server's own text may have headings too.
            yield TextSpan(heading.start(), end, Origin("server", heading[1], is_doubtful=bool(number)))
    elif text.startswith(_SERVER_STATES, start):
        yield TextSpan(start, end, Origin("other", "a notice of MCP servers that are not connected"))
    elif text.startswith(_SUBAGENTS, start):
        yield from _subagents(text, start, end)
    elif text.startswith(_SKILLS, start):
        yield from _skills(text, start, end)
    else:
        yield from _files(world, text, start, end)


def _subagents(text: str, start: int, end: int) -> Iterator[TextSpan]:
    position = start + len(_SUBAGENTS) - 1
    while (named := _SUBAGENT.match(text, position, end)) and (last := _SUBAGENT_END.search(text, named.end(), end)):
        yield TextSpan(position, last.end(), BUILT_IN_ENTRY)
        yield TextSpan(position, last.end(), subagent(named[1], is_built_in=named[1] in _BUILT_IN_SUBAGENTS))
        position = last.end()


def _skills(text: str, start: int, end: int) -> Iterator[TextSpan]:
    for skill, stop in items(_SKILL, text, start, end):
        if stop == end and (gap := text.find("\n\n", skill.end(), end)) >= 0:
            stop = gap
        yield TextSpan(skill.start(), stop, BUILT_IN_ENTRY)
        yield TextSpan(skill.start(), stop, entry(skill[1], is_built_in=skill[1] in BUILT_IN))


def _files(world: World, text: str, start: int, end: int) -> Iterator[TextSpan]:
    headings = [each for each in FILE_HEADING.finditer(text, start, end) if is_heading(world, each)]
    starts = [max(start, heading.start() - len("\n\n")) for heading in headings]
    for heading, first, stop in zip(headings, starts, [*starts[1:], end], strict=False):
        yield TextSpan(first, stop, Origin("file", path=heading["path"]))
