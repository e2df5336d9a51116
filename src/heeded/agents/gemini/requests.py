"""Taking Gemini CLI's wrapping off the user's text."""

import os
import re
from collections.abc import Iterator

from heeded.agents.gemini.imports import as_in_system_prompt
from heeded.agents.gemini.listings import BUILT_IN_SUBAGENTS
from heeded.agents.gemini.mirror import mirror_root
from heeded.agents.gemini.settings import Settings
from heeded.agents.launching import Excerpt, Run
from heeded.documents.lines import trim
from heeded.machine.paths import join
from heeded.model.record import Kind
from heeded.wire.exchange import Request
from heeded.wire.generate_content import messages

_CONTEXT = re.compile(r"^--- Context from: ([^\n]+) ---\n(.*?)\n--- End of Context from: \1 ---$", re.DOTALL | re.M)
_FLAT_FILE = re.compile(r"^--- File: ([^\n]+) ---\n(.*?)\n?--- End of File: \1 ---$", re.DOTALL | re.M)
_MARK = re.compile(r"<!-- (Imported from|Import failed|File already processed): (\S+)(?: - [^\n]*?)? -->")
_SKILL = re.compile(
    r"<skill>\s*<name>(.*?)</name>\s*<description>(.*?)</description>\s*<location>([^\n]*)</location>", re.DOTALL
)
_SUBAGENT = re.compile(r"<subagent>\s*<name>(.*?)</name>\s*<description>(.*?)</description>\s*</subagent>", re.DOTALL)
_SUBAGENT_LIST = re.compile(r"The following sub-agents are available:\n(.*?)\nRemember that the closest", re.DOTALL)
_ACTIVATED = re.compile(r'<activated_skill name="([^\n]*)">\s*<instructions>(.*)</instructions>', re.DOTALL)
_NESTED = "--- Newly Discovered Project Context ---"


def excerpts(run: Run, turn: Request) -> Iterator[Excerpt]:
    skills: dict[str, str] = {}
    for role, sent in messages(turn):
        text = sent.replace(mirror_root(run.scratch), "")
        if role == "system":
            own = _CONTEXT.sub("", text)
            yield from _system_prompt(run, own)
            for name, description, path in _SKILL.findall(own):
                if "skills" in path.replace(os.sep, "/").split("/")[-3:-1]:
                    skills[name] = path
                    yield Excerpt(text=description, kind="skill", name=name, path=path)
            yield from _subagents(own)
        elif role == "tool":
            if (skill := _ACTIVATED.match(text)) and skill[1] in skills and trim(skill[2]):
                yield Excerpt(text=skill[2], kind="skill", path=skills[skill[1]])
            text = text.rpartition(_NESTED)[2] if _NESTED in text else ""
        for path, content in _CONTEXT.findall(text):
            yield from (excerpt for excerpt in _context_file(run, path, content) if trim(excerpt.text))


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


def _context_file(run: Run, path: str, content: str) -> list[Excerpt]:
    if content.startswith(f"--- File: {os.path.dirname(path)} ---\n"):
        (_, top), *imported = _FLAT_FILE.findall(content)
        return [
            Excerpt(text=top, path=path),
            *(Excerpt(text=text, kind="import", path=each) for each, text in imported),
        ]
    return _unfold(run, path, content, 0, None)[0]


def _unfold(run: Run, path: str, content: str, start: int, closing: str | None) -> tuple[list[Excerpt], int]:
    """A file with its @ words put back, then the files that stood in their place; and where it ends."""
    source = run.world.disk.text_or_empty(path)
    own: list[str] = []
    imported: list[Excerpt] = []
    while True:
        found = content.find(closing, start) if closing else -1
        end = len(content) if found < 0 else found
        mark = _MARK.search(content, start, end)
        if mark is None:
            break
        # A document about imports may quote the marks.
        quoted = mark[0] in source
        own.append(content[start : mark.start()] + (mark[0] if quoted else f"@{mark[2]}"))
        start = mark.end()
        if mark[1] == "Imported from" and not quoted:
            target = join(os.path.dirname(path), mark[2])
            inner, start = _unfold(run, target, content, start, f"<!-- End of import from: {mark[2]} -->")
            imported += inner
    kind: Kind = "import" if closing else "instructions"
    return [Excerpt(text="".join(own) + content[start:end], kind=kind, path=path), *imported], end + len(closing or "")
