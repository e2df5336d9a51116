"""Cutting the user's text out of Codex's requests."""

import os
import re
from collections.abc import Iterator

from heeded.agents.codex.load.config import codex_home
from heeded.agents.codex.load.settings_text import MEMORY_GAP, MEMORY_SUMMARY
from heeded.agents.codex.load.skills import BUNDLED_FOLDER
from heeded.agents.shared.launching import Excerpt, ProbeRun
from heeded.system.paths import join
from heeded.wire.exchange import Request
from heeded.wire.responses import messages

_AGENTS_MD = re.compile(r"# AGENTS\.md instructions[^\n]*\n\n<INSTRUCTIONS>\n(.*)\n</INSTRUCTIONS>", re.DOTALL)
_AFTER_USER_FILE = "\n\n--- project-doc ---\n\n"
_NAMED_SKILL = re.compile(r"<skill>\n<name>[^\n]*</name>\n<path>([^\n]*)</path>\n(.*)\n</skill>", re.DOTALL)
_ROOT = re.compile(r"^- `(r\d+)` = `(.*)`$", re.MULTILINE)
_ENTRY = re.compile(r"^- (?=.*\)$)((?:(?!: ).)*+): (.*)\(file: (.*)\)$", re.MULTILINE)
_MEMORY = re.compile(r"MEMORY_SUMMARY BEGINS =+\n(.*)\n=+ MEMORY_SUMMARY ENDS", re.DOTALL)
_ROLES = "Available roles:\n"
_ROLE = re.compile(r"^([^\n]+): \{\n(.*?)(?:\n- This role's [^\n]*)*\n\}$", re.DOTALL | re.MULTILINE)


def excerpts(run: ProbeRun, turn: Request) -> Iterator[Excerpt]:
    # The first message is the base prompt; a replacement for it is found by searching.
    for role, parts in list(messages(turn))[1:]:
        for part in parts:
            yield from _from_developer(run, part) if role == "developer" else _from_user(run, part)
    roles = next((text.partition(_ROLES)[2] for text in turn.texts() if _ROLES in text), "")
    for name, description in _ROLE.findall(roles, 0, roles.rfind("\n}") + 2):
        yield Excerpt(text=description, kind="subagent", name=name)


def _from_developer(run: ProbeRun, part: str) -> Iterator[Excerpt]:
    if part.startswith("<skills_instructions>"):
        roots = dict(_ROOT.findall(part))
        for name, description, path in _ENTRY.findall(part):
            alias, _, rest = path.partition("/")
            path = join(roots[alias], rest) if alias in roots else path
            if not _is_installed_by_this_run(run, path):
                yield Excerpt(text=description.strip(), kind="skill", name=name, path=path)
    elif part.startswith("## Memory") and (memory := _MEMORY.search(part)):
        text, cuts = re.subn(r"…\d+ tokens truncated…", MEMORY_GAP, memory[1])
        yield Excerpt(text=text, kind="memory", path=join(codex_home(run.world), MEMORY_SUMMARY), cut=bool(cuts))
    elif not part.startswith("<"):
        # Codex wraps its own text in tags. What is bare comes from developer_instructions or a hook.
        yield Excerpt(text=part, kind="settings")


def _from_user(run: ProbeRun, part: str) -> Iterator[Excerpt]:
    if files := _AGENTS_MD.fullmatch(part):
        yield Excerpt(text=files[1].replace(_AFTER_USER_FILE, "\n\n", 1))
    elif (skill := _NAMED_SKILL.fullmatch(part)) and not _is_installed_by_this_run(run, skill[1]):
        yield Excerpt(text=skill[2], kind="skill", path=skill[1])


def _is_installed_by_this_run(run: ProbeRun, path: str) -> bool:
    """Return whether it is one of Codex's own skills that the user's folder does not hold yet."""
    _, is_bundled, rest = path.rpartition(f"{os.sep}{os.path.basename(BUNDLED_FOLDER)}{os.sep}")
    return bool(is_bundled) and not run.world.disk.is_file(join(codex_home(run.world), BUNDLED_FOLDER, rest))
