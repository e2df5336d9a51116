"""Taking Gemini CLI's wrapping off the user's text."""

import os
import re
from collections.abc import Iterator

from heeded.agents.gemini.load.extensions import installed
from heeded.agents.gemini.load.imports import as_in_system_prompt
from heeded.agents.gemini.load.listing import BUILT_IN_SUBAGENTS
from heeded.agents.gemini.load.settings import Settings
from heeded.agents.gemini.load.wrapping import CONTEXT, NESTED, sure_part, unwrap
from heeded.agents.shared.launching import Excerpt, ProbeRun, up_to
from heeded.text.lines import trim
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


def excerpts(run: ProbeRun, turn: Request) -> Iterator[Excerpt]:
    skills: dict[str, str] = {}
    for role, sent in messages(turn):
        text = _with_users_paths(run, sent)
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
            if _COLLAPSED in text:
                continue
            text = (sure_part(text) if _CUT in text else text).partition(NESTED)[2]
        for piece in unwrap(run.world.disk, text):
            yield Excerpt(text=piece.text, kind="import" if piece.via else "instructions", path=piece.path)


def _with_users_paths(run: ProbeRun, sent: str) -> str:
    """Restore the user's paths, and the order of extensions, which are sorted by path and only partly copied."""
    blocks = {match[1]: match[0] for match in CONTEXT.finditer(sent)}
    if len({path.startswith(run.temp_root) for path in blocks}) == 2:
        theirs = {path for extension in installed(Settings(run.world)) for path in extension.context_files}
        real = {path: own for path in blocks if (own := path.removeprefix(run.temp_root)) in theirs}
        if len({path == own for path, own in real.items()}) == 2:
            places = dict(zip(real, sorted(real, key=real.__getitem__), strict=True))
            sent = CONTEXT.sub(lambda match: blocks[places[match[1]]] if match[1] in places else match[0], sent)
    return sent.replace(run.temp_root, "")


def _system_prompt(run: ProbeRun, text: str) -> Iterator[Excerpt]:
    """Yield a subagent's prompt or a replacement for the built-in one. Neither has a wrapping."""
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
    """Yield the listed subagents. Newer models get tags, older ones a list."""
    entries = _SUBAGENT.findall(text)
    if listing := _SUBAGENT_LIST.search(text):
        parts = re.split(r"(?m)^- ([a-z0-9_-]+) -> ", listing[1])
        entries += zip(parts[1::2], parts[2::2], strict=True)
    for name, description in entries:
        if name not in BUILT_IN_SUBAGENTS:
            yield Excerpt(text=trim(description), kind="subagent", name=name)
