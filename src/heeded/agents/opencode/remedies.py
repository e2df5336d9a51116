"""Edits that bring a lost file to OpenCode."""

import json
import re
from collections.abc import Iterator

from heeded.agents.opencode.config import FILE_NAMES, Settings
from heeded.model.findings import Edit, Remedy
from heeded.model.record import Load
from heeded.system.paths import join, relative
from heeded.system.world import World
from heeded.text.settings import blank_comments

_LISTABLE = ("unknown_name", "shadowed_by_agents_md", "shadowed_by_claude_md", "imports_unsupported")
_NEW_FILE = '{\n  "$schema": "https://opencode.ai/config.json"\n}\n'


def remedies(world: World, load: Load) -> Iterator[Remedy]:
    """Yield an entry under `instructions`. That is sent in every session, so it suits no rule or nested file."""
    path = world.absolute(load.link or load.path)
    config = Settings(world)
    holder = path.rpartition("/")[0].removesuffix("/.claude").removesuffix("/.github").removesuffix("/.opencode")
    suits = load.kind == "import" or (load.kind == "instructions" and holder == world.root)
    if load.reason not in _LISTABLE or not suits:
        return
    source = next(iter(config.read_in(world.root)), None)
    if source and (source.error or "\ufffd" in world.disk.text(source.path)):
        return
    target = source.path if source else join(world.root, FILE_NAMES[0])
    text = (world.disk.text(target) if source else "") or _NEW_FILE
    entry = json.dumps(re.sub(r"([*?\[\]{}()])", r"\\\1", relative(path, world.root)), ensure_ascii=False)
    edited = _with_entry(text, entry, bool(source and "instructions" in source.values))
    summary = f"List {load.path} under instructions in {world.shown(target)}"
    yield Remedy(summary, (Edit(world.disk.real(target), edited.encode()),))


def _with_entry(text: str, entry: str, has_list: bool) -> str:
    """Put the entry first in its list, or a new list first in the file. All else stays as written."""
    plain = blank_comments(text)
    opening = re.search(r'"instructions"\s*:\s*\[' if has_list else r"\{", plain)
    if opening is None:
        return text
    rest = plain[opening.end() :]
    gap = re.search(r"\r?\n[ \t]*\Z", rest[: len(rest) - len(rest.lstrip())])
    item = entry if has_list else f'"instructions": [{entry}]'
    if not rest.lstrip().startswith(("]", "}")):
        item += "," if gap else ", "
    return f"{text[: opening.end()]}{gap[0] if gap else ''}{item}{text[opening.end() :]}"
