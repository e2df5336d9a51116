"""Taking OpenCode's wrapping off the user's text."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from html import unescape
from itertools import groupby

from heeded.agents.opencode.load.config import Config
from heeded.agents.opencode.load.headers import read_document
from heeded.agents.opencode.load.listing import skill_files
from heeded.agents.opencode.load.not_loaded import usable_names, user_files
from heeded.agents.opencode.load.profiles import Profiles
from heeded.agents.opencode.load.search import listed_files
from heeded.agents.shared.launching import Excerpt, ProbeRun, up_to
from heeded.system.places import SKILL_FILE
from heeded.text.lines import trim
from heeded.wire.chat import messages, tool_descriptions
from heeded.wire.exchange import Request

_HEADING = re.compile(r"^Instructions from: (.+)\n", re.MULTILINE)
_SKILLS = "\nSkills provide specialized instructions and workflows for specific tasks.\nUse the skill tool"
_SKILL = re.compile(
    f"<name>{up_to('</name>', '<name>')}\n *<description>"
    + up_to("</description>\n *<location>", "</name>\n *<description>")
    + up_to("</location>", "<location>")
)
_BODY = re.compile(r"<skill_content [^\n]*\n# Skill: [^\n]*\n(.*)\nBase directory for this skill: ([^\n]*)", re.DOTALL)
_AGENTS = "Available agent types and the tools they have access to:"
_UNDESCRIBED = "This subagent should only be called manually by the user."


def excerpts(run: ProbeRun, turn: Request) -> Iterator[Excerpt]:
    config = Config(run.world)
    copied = _copied_skills(config)
    for role, sent in messages(turn):
        text = sent.replace(run.temp_root, "")
        if role == "system":
            files, listed, skills = text.rpartition(_SKILLS)
            files = (files if listed else text).partition("</env>")[2].partition("\n<mcp_instructions>\n  <server")[0]
            yield from _in_steady_order(config, list(_files(config, files, "\n")))
            for name, description, location in _SKILL.findall(skills if listed else ""):
                if os.path.isabs(location):
                    yield Excerpt(
                        text=description,
                        kind="skill",
                        name=name,
                        path=None if (name, description) in copied else unescape(location),
                    )
        elif role == "tool" and (body := _BODY.match(text)) and trim(body[1]):
            yield Excerpt(text=body[1], kind="skill", path=os.path.join(body[2], SKILL_FILE))
        elif role == "tool":
            nested = text.partition("\n</content>\n\n<system-reminder>\n")[2]
            yield from _files(config, nested.removesuffix("\n</system-reminder>"), "\n\n")
    yield from _subagents(config, tool_descriptions(turn).get("task", "").partition(_AGENTS)[2])


def _copied_skills(config: Config) -> set[tuple[str, str]]:
    """Return the entries that several files give word for word. Which of the files the agent names is chance."""
    disk = config.world.disk
    headers = (disk.memo(read_document, path).fields for path in set(map(disk.real, skill_files(config))))
    entries = Counter((str(fields.get("name")), str(fields.get("description"))) for fields in headers)
    return {entry for entry, count in entries.items() if count > 1}


def _files(config: Config, text: str, separator: str) -> Iterator[Excerpt]:
    """Split text into files. No mark ends a file, and a file may quote the mark that begins one."""
    path, start = None, 0
    for heading in (*_HEADING.finditer(text), None):
        if heading and path and heading[0] in config.world.disk.text_or_empty(path):
            continue
        content = text[start : heading.start() - len(separator) if heading else None]
        if path and trim(content):
            yield Excerpt(text=content, path=path)
        if heading:
            path, start = heading[1], heading.end()


def _in_steady_order(config: Config, files: list[Excerpt]) -> Iterator[Excerpt]:
    """Sort the files of each pattern, which arrive in the disk's own order, and so differ between checkouts."""
    found_by = {path: search for path, search, _ in reversed(list(listed_files(config)))}
    # Those found by name come before, in an order that means something, whichever pattern also fits them.
    names = () if config.no_project else usable_names(config)[0]
    on_walk = [file.path for file in files if file.path and os.path.dirname(file.path) in config.walk]
    first = [file.path for file in files[:1] if file.path and file.path in user_files(config)]
    chosen = next((name for path in on_walk if (name := os.path.basename(path)) in names), None)
    for path in (*(path for path in on_walk if os.path.basename(path) == chosen), *first):
        found_by.pop(path, None)
    for _, group in groupby(files, key=lambda file: found_by.get(config.absolute(file.path or "", config.cwd), file)):
        yield from sorted(group, key=lambda file: file.path or "")


def _subagents(config: Config, listing: str) -> Iterator[Excerpt]:
    """Yield the listed subagents. A description may hold a list of its own, whose items look like entries."""
    described = "\n" + "\n".join(fields.get("description", "") for fields in Profiles(config).fields.values())
    starts = [start for start in re.finditer(r"\n- ([^\n]+?): ", listing) if start[0] not in described]
    for start, following in zip(starts, [*starts[1:], None], strict=False):
        description = trim(listing[start.end() : following.start() if following else None])
        yield Excerpt(text="" if description == _UNDESCRIBED else description, kind="subagent", name=start[1])
