"""Where the parts of a Copilot CLI request come from."""

import re
from collections.abc import Iterator
from html import unescape

from heeded.agents.copilot.listing import BUILT_IN_SKILLS
from heeded.agents.copilot.probe import BARE_SKILLS, CUSTOM_AGENT, CUSTOM_AGENTS, IMPORT_TAG, ROW, TABLE
from heeded.agents.shared.origins import (
    BUILT_IN_ENTRY,
    FILES,
    PROMPT,
    TOOLS,
    Origin,
    TextSpan,
    entry,
    subagent,
    tagged,
    wrapped,
)
from heeded.system.world import World
from heeded.wire.contents import BodyText

_OWN_TOOLS = re.compile(
    r"(?:(?:read|write|stop|list)_)?(?:bash|powershell|agents?)|view|create|edit|apply_patch|str_replace_editor|grep|rg"
    r"|glob|lsp|skill|task|task_complete|sql|session_store_sql|ask_user|report_intent|show_file|exit_plan_mode"
    r"|web_fetch|web_search|fetch_copilot_cli_documentation|\w+_memory|manage_schedule|extensions_\w+|tool_search\w*"
)
_DATE = "<current_datetime>"


def of_tool(name: str) -> Origin:
    if _OWN_TOOLS.fullmatch(name):
        return TOOLS
    return Origin("server" if "-" in name else "tool", name)


def spans(world: World, text: BodyText) -> Iterator[TextSpan]:
    whole = text.text
    if text.role == "tool" and (start := whole.find(CUSTOM_AGENTS)) >= 0:
        for agent in CUSTOM_AGENT.finditer(whole, start):
            yield TextSpan(agent.start() - 1, min(agent.end() + 1, len(whole)), subagent(agent[1]))
    elif text.role == "system":
        yield from _system_prompt(whole)
    elif text.role == "user" and text.users_after and _DATE not in whole:
        yield TextSpan(0, len(whole), Origin("hook", "sessionStart", is_joined=True))
    elif text.role == "user":
        for date, _, after in tagged(whole, _DATE, "</current_datetime>\n\n"):
            yield TextSpan(date.start(), after, PROMPT)
        for reminder, end, after in tagged(whole, r"\n{0,2}<system_reminder>\n", "\n</system_reminder>"):
            yield from wrapped((reminder.start(), after), (reminder.end(), end), PROMPT)
            yield TextSpan(reminder.end(), end, Origin("hook", "userPromptSubmitted", is_doubtful=True, is_joined=True))


def _system_prompt(text: str) -> Iterator[TextSpan]:
    tools = text.partition("</tools>")[0]
    for server, _, after in tagged(tools, r"\n<([^<>\n/]+)-\*>", "</\\1-*>"):
        yield TextSpan(server.start(), after, Origin("server", server[1]))
    for skill, _, after in tagged(tools, r"\n<skill>\n  <name>(.*)</name>", "\n</skill>"):
        is_built_in = tools.endswith("<location>builtin</location>\n</skill>", 0, after)
        yield TextSpan(skill.start(), after, BUILT_IN_ENTRY if is_built_in else entry(unescape(skill[1])))
    for bare in BARE_SKILLS.finditer(tools):
        for name in re.finditer(r"(?:^|, )([^,]+)", bare[1]):
            place = bare.start(1) + name.start(), bare.start(1) + name.end()
            yield TextSpan(*place, BUILT_IN_ENTRY)
            yield TextSpan(*place, entry(name[1], is_built_in=any(name[1] == each.name for each in BUILT_IN_SKILLS)))
    start = len(tools) + len("</tools>")
    if (end := text.rfind("<system_notifications>", start)) >= 0:
        yield from _instructions(text, start, end)
    else:
        # A subagent's prompt has the agent's own text around the files.
        yield from _named_files(text, 0, len(text))


def _instructions(text: str, start: int, end: int) -> Iterator[TextSpan]:
    tables = table.start() if (table := TABLE.search(text, start, end)) else end
    yield TextSpan(start, tables, FILES)
    yield from _named_files(text, start, tables)
    for row in ROW.finditer(text, tables, end):
        yield TextSpan(row.start(), row.end() + 1, entry(row[1].replace("\\|", "|"), row[2], is_built_in=True))


def _named_files(text: str, start: int, end: int) -> Iterator[TextSpan]:
    for file, close, after in tagged(text[start:end], "<custom_instruction>\n", "</custom_instruction>\n"):
        yield from wrapped((start + file.start(), start + after), (start + file.end(), start + close), FILES)
    imported, around = [], []
    for tag in IMPORT_TAG.finditer(text, start, end):
        if tag[2] == ">\n":
            around.append(tag)
        elif tag[2]:
            imported.append(TextSpan(*tag.span(), PROMPT))
        elif around:
            opening = around.pop()
            imported.append(TextSpan(opening.start(), tag.end(), Origin("file", path=unescape(opening[1]))))
    yield from reversed(imported)
