"""Where the parts of a Codex request come from."""

import os
import re
from collections.abc import Iterator

from heeded.agents.codex.config import codex_home
from heeded.agents.codex.instructions import MEMORY_SUMMARY
from heeded.agents.codex.listing import BUILT_IN
from heeded.agents.codex.probe import AFTER_USER_FILE, AGENTS_MD, NAMED_SKILL, ROLE, ROLES, SKILL_ENTRY, SKILL_ROOT
from heeded.agents.codex.skills import BUNDLED_FOLDER
from heeded.agents.shared.origins import (
    ALL_SERVERS,
    BUILT_IN_ENTRY,
    FILES,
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
from heeded.system.paths import join
from heeded.system.world import World
from heeded.wire.contents import BodyText

_FOR_SERVERS = ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource")
_OWN_TAG = re.compile(
    r"<(?:permissions instructions|\w+_instructions|environment_context|multi_agent_\w+|collaboration_mode|tools"
    r"|personality_spec|model_switch|recommended_plugins)>"
)
_NAMESPACE = re.compile(r"\n- (\w+)(?::.*)?")
# Where tools are called from code, one tool's description declares the others.
_DECLARATION = re.compile(r"\n\n(?:## (mcp__\w+|\w+(?=\n.*\n\n### `))\n|### `(\w+)`)")


def of_tool(name: str) -> Origin:
    if name.startswith("mcp__"):
        return Origin("server", name.removeprefix("mcp__").partition("__")[0])
    return ALL_SERVERS if name in _FOR_SERVERS else TOOLS


def spans(world: World, text: BodyText) -> Iterator[TextSpan]:
    whole = text.text
    if text.role == "tool":
        yield from _in_tool(whole)
    elif whole.startswith("<skills_instructions>"):
        yield from _skills(whole)
    elif whole.startswith("<tools>"):
        yield from (TextSpan(*line.span(), of_tool(line[1])) for line in _NAMESPACE.finditer(whole))
    elif _OWN_TAG.match(whole):
        yield TextSpan(0, len(whole), PROMPT)
    elif text.role == "user":
        yield from _from_user(whole)
    elif text.users_before:
        event = "SessionStart" if text.users_after else "UserPromptSubmit"
        yield TextSpan(0, len(whole), Origin("hook", event, is_ordered=True))
    elif whole.startswith("## Memory"):
        yield TextSpan(0, len(whole), Origin("file", path=join(codex_home(world), MEMORY_SUMMARY)))
    elif text.message and not whole.startswith("<"):
        yield TextSpan(0, len(whole), FILES)


def _from_user(text: str) -> Iterator[TextSpan]:
    if files := AGENTS_MD.fullmatch(text):
        yield from wrapped(files.span(), files.span(1), FILES)
        if (gap := text.find(AFTER_USER_FILE)) >= 0:
            yield TextSpan(gap, gap + len(AFTER_USER_FILE), OPENING)
    elif skill := NAMED_SKILL.fullmatch(text):
        yield TextSpan(0, len(text), Origin("file", path=skill[1]))


def _skills(text: str) -> Iterator[TextSpan]:
    roots = {root[1]: root for root in SKILL_ROOT.finditer(text)}
    unclaimed = set(roots)
    for skill in SKILL_ENTRY.finditer(text):
        alias, _, rest = skill[3].partition("/")
        path = join(roots[alias][2], rest) if alias in roots else skill[3]
        is_bundled = os.path.basename(BUNDLED_FOLDER) in path.split(os.sep)
        origin = BUILT_IN_ENTRY if is_bundled else entry(skill[1], path)
        yield TextSpan(skill.start() - 1, skill.end(), origin)
        # A folder's line in the table of roots goes with its first skill.
        if alias in unclaimed:
            unclaimed.remove(alias)
            yield TextSpan(roots[alias].start() - 1, roots[alias].end(), origin)


def _in_tool(text: str) -> Iterator[TextSpan]:
    for declared, end in items(_DECLARATION, text, 0, len(text)):
        origin = of_tool(declared[1] or declared[2])
        # This declares the tools for resources whether or not there is a server.
        yield TextSpan(declared.start(), end, origin if origin.name else TOOLS)
    if (start := text.find(ROLES)) >= 0:
        for role in ROLE.finditer(text, start + len(ROLES), text.rfind("\n}") + 2):
            yield TextSpan(role.start() - 1, role.end(), subagent(role[1], is_built_in=role[1] in BUILT_IN))
