"""Auto memory: the index MEMORY.md loads up to a limit, and the files that it lists do not."""

import re

from heeded.agents.claude.load.config import Config
from heeded.agents.claude.load.files import sent_text
from heeded.agents.claude.load.measures import shortened
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.reasons import Skip
from heeded.system.paths import join
from heeded.text.encodings import utf16_length
from heeded.text.lines import trim

INDEX = "MEMORY.md"
QUOTE = "<warning about MEMORY.md>"
MAX_LINES = 200
MAX_CHARACTERS = 25_000
NO_INDEX_FLAG = "tengu_moth_copse"
_SWITCH = "CLAUDE_CODE_DISABLE_AUTO_MEMORY"
_LONGEST_SLUG = 200
_LONGEST_QUOTE = 80


def memory_folder(config: Config) -> str:
    chosen = config.get("autoMemoryDirectory")
    if chosen and re.match(r"~/[^.]|~/\.[^./]|/..|[A-Za-z]:[\\/].", chosen):
        return config.world.expand(chosen)
    return join(config.folder, "projects", project_slug(config), "memory")


def project_slug(config: Config) -> str:
    slug = re.sub(r"[^a-zA-Z0-9]", lambda other: "-" * utf16_length(other[0]), config.project)
    if len(slug) <= _LONGEST_SLUG:
        return slug
    # A longer one is cut and ends in a hash, which the folder on disk tells us.
    start = slug[:_LONGEST_SLUG] + "-"
    names = config.world.disk.names(join(config.folder, "projects"))
    return next((name for name in names if name.startswith(start)), start)


def resolve_memory(config: Config, ledger: Ledger) -> None:
    world, folder = config.world, memory_folder(config)
    index, off = join(folder, INDEX), _off(config)
    if off:
        ledger.skip_for(index, "memory", off)
    elif ledger.status(index) is None and ledger.text_of(index, "memory") is not None:
        _send_index(config, ledger, index)
    for path in () if world.loads_only else world.disk.walk(folder, depth=2):
        if path.endswith(".md"):
            ledger.skip_for(path, "memory", off or Skip("memory_on_demand"))


def _send_index(config: Config, ledger: Ledger, index: str) -> None:
    whole = trim(sent_text(config.world, index))
    if not whole:
        ledger.skip(index, "memory", "empty")
        return
    kept = "\n".join(whole.split("\n", MAX_LINES)[:MAX_LINES])
    if utf16_length(kept) > MAX_CHARACTERS:
        kept = shortened(kept, MAX_CHARACTERS + 1).rpartition("\n")[0] or shortened(kept, MAX_CHARACTERS)
    ledger.send(index, "memory", kept, cut=kept != whole)
    if whole.startswith("\n", len(kept)) and (first_lost := whole[len(kept) + 1 :].partition("\n")[0].strip()):
        ledger.send(QUOTE, "prompt", _quoted(first_lost))
    ledger.budget("memory lines", whole.count("\n") + 1, MAX_LINES, "lines", index)
    ledger.budget("memory size", utf16_length(whole), MAX_CHARACTERS, "characters", index)


def _quoted(line: str) -> str:
    """Return what the warning about a cut quotes of the first lost line: whole words, if that leaves enough."""
    if utf16_length(line) <= _LONGEST_QUOTE:
        return line
    start = shortened(line, _LONGEST_QUOTE - 1)
    words = start.rpartition(" ")[0]
    return words if utf16_length(words) > _LONGEST_QUOTE // 2 else start


def _off(config: Config) -> Skip | None:
    if cause := config.instructions_off or config.stripped:
        return cause
    if config.is_on(_SWITCH):
        return Skip("disabled_by_env", _SWITCH)
    if "--restricted" in config.world.args:
        return Skip("disabled_by_flag", "--restricted")
    forced_on = config.env.get(_SWITCH, "").lower() in ("0", "false", "no", "off")
    layer = config.setter("autoMemoryEnabled")
    if layer and not layer.values["autoMemoryEnabled"] and not forced_on:
        return Skip("excluded", layer.path)
    return Skip("flag_off", NO_INDEX_FLAG) if config.flag(NO_INDEX_FLAG).state == "on" else None
