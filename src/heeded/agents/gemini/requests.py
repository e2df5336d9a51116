"""Taking Gemini CLI's wrapping off the user's text."""

import os
import re
from collections.abc import Iterator

from heeded.agents.gemini.imports import as_in_system_prompt
from heeded.agents.gemini.listing import BUILT_IN_SUBAGENTS
from heeded.agents.gemini.settings import Settings
from heeded.agents.gemini.wrapping import CONTEXT, NESTED, sure_part, unwrap
from heeded.agents.launching import Excerpt, Run, up_to
from heeded.documents.lines import trim
from heeded.wire.exchange import Request
from heeded.wire.generate_content import messages

_ENTRY = rf"\s*<name>{up_to('</name>', '<name>')}\s*<description>"
_SKILL = re.compile(
    rf"<skill>{_ENTRY}" + up_to(r"</description>\s*<location>", r"<skill>\s*<name>") + "(.*)</location>"
)
_SUBAGENT = re.compile(f"<subagent>{_ENTRY}" + up_to(r"</description>\s*</subagent>", r"<subagent>\s*<name>"))
_AVAILABLE = "The following sub-agents are available:\n"
_SUBAGENT_LIST = re.compile(_AVAILABLE + up_to("\nRemember that the closest", _AVAILABLE))
_ACTIVATED = re.compile(r'<activated_skill name="([^\n]*)">\s*<instructions>(.*)</instructions>', re.DOTALL)
_CUT = "\n... [Tool output truncated to conserve memory"
_COLLAPSED = "\n... [Tool output collapsed from previous turn"


def excerpts(run: Run, turn: Request) -> Iterator[Excerpt]:
    skills: dict[str, str] = {}
    for role, sent in messages(turn):
        text = sent.replace(run.mirror_root, "")
        if role == "system":
            own = CONTEXT.sub("", text)
            yield from _system_prompt(run, own)
            for name, description, path in _SKILL.findall(own):
                if "skills" in path.replace(os.sep, "/").split("/")[-3:-1]:
                    skills[name] = path
                    yield Excerpt(text=description, kind="skill", name=name, path=path)
            yield from _subagents(own)
        elif role == "tool":
            if (skill := _ACTIVATED.match(text)) and skill[1] in skills and trim(skill[2]):
                yield Excerpt(text=skill[2], kind="skill", path=skills[skill[1]])
            text = "" if _COLLAPSED in text else (sure_part(text) if _CUT in text else text).partition(NESTED)[2]
        for piece in unwrap(run.world.disk, text):
            yield Excerpt(text=piece.text, kind="import" if piece.via else "instructions", path=piece.path)


def _system_prompt(run: Run, text: str) -> Iterator[Excerpt]:
    """Neither a subagent's prompt nor a replacement for the built-in one has a wrapping."""
    prompt, is_subagent, _ = text.partition("\n\n# Environment Context\n")
    if is_subagent and run.scenario.steps and run.scenario.steps[-1].kind == "subagent":
        if run.scenario.steps[-1].target not in BUILT_IN_SUBAGENTS:
            yield Excerpt(
                text=re.split(
                    r"\n+(?:# Available Agent Skills|# Contextual Instructions|---\n\n<loaded_context>)", prompt
                )[0],
                kind="subagent",
            )
    elif path := Settings(run.world).system_prompt():
        template = as_in_system_prompt(run.world.disk.text_or_empty(path))
        if trim(template) and all(trim(piece) in text for piece in re.split(r"\$\{\w+\}", template)):
            yield Excerpt(text=template, path=path)


def _subagents(text: str) -> Iterator[Excerpt]:
    """Newer models get tags, older ones a list."""
    entries = _SUBAGENT.findall(text)
    if listing := _SUBAGENT_LIST.search(text):
        parts = re.split(r"(?m)^- ([a-z0-9_-]+) -> ", listing[1])
        entries += zip(parts[1::2], parts[2::2], strict=True)
    for name, description in entries:
        if name not in BUILT_IN_SUBAGENTS:
            yield Excerpt(text=trim(description), kind="subagent", name=name)
