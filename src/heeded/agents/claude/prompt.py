"""Text that reaches the prompt from settings, arguments, output styles, hooks and auto memory."""

import os
import re

from heeded.agents.claude.config import Layer, Permissions, Settings
from heeded.agents.claude.definitions import documents_in, hooks_off, plugin_folders, source_folders
from heeded.agents.claude.files import sent_text
from heeded.agents.claude.markup import shortened
from heeded.agents.shared import arguments
from heeded.agents.shared.definitions import Definition
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.reasons import Skip
from heeded.agents.shared.settings import hook_commands
from heeded.system.paths import join
from heeded.text.encodings import utf16_length
from heeded.text.lines import trim
from heeded.text.settings import lookup, strings

MAX_HOOK_OUTPUT = 10_000
_EVENTS_THAT_SPEAK = ("SessionStart", "UserPromptSubmit")
_PRINTS_A_FILE = r"""cat "?(?:\$\{?CLAUDE_PROJECT_DIR\}?"?/)?([\w./~-]+)"?"""
_STYLE_STRENGTH = ("plugin", "user", "project", "managed")

MEMORY_INDEX = "MEMORY.md"
QUOTE = "<warning about MEMORY.md>"
MAX_MEMORY_LINES = 200
MAX_MEMORY_SIZE = 25_000
NO_INDEX_FLAG = "tengu_moth_copse"
_MEMORY_SWITCH = "CLAUDE_CODE_DISABLE_AUTO_MEMORY"
_LONGEST_SLUG = 200
_LONGEST_QUOTE = 80


def resolve_arguments(config: Settings, ledger: Ledger) -> None:
    world = config.world
    for option in ("--system-prompt", "--append-system-prompt"):
        if text := arguments.last(world.args, option):
            ledger.send(f"<{option}>", "prompt", text)
        if name := arguments.last(world.args, f"{option}-file"):
            path = join(world.cwd, name)
            if not world.disk.is_file(path):
                ledger.halt(path, None, f"the file given to {option}-file is missing.", "Correct the path.")
            elif text := trim(world.disk.text_or_empty(path)):
                ledger.send(path, "prompt", text)


def resolve_settings(config: Settings, permissions: Permissions, ledger: Ledger) -> None:
    is_bare = config.stripped and config.stripped.reason == "bare_mode"
    values: list[tuple[str, ...]] = [] if is_bare else [("language",)]
    no_git = config.is_on("CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS") or config.get("includeGitInstructions") is False
    if not (is_bare or no_git or permissions.withholds("Bash")):
        values += [("attribution", "commit"), ("attribution", "pr")]
    for keys in values:
        if (layer := config.setter(*keys)) and (text := lookup(layer.values, *keys)):
            ledger.send(layer.path, "settings", text, reason="settings_not_sent")
    managed = config.setter("claudeMd", sources=("managed",))
    if managed and trim(managed.values["claudeMd"]) and not config.instructions_off:
        ledger.send(managed.path, "settings", managed.values["claudeMd"])
    for layer in () if config.world.loads_only else config.layers:
        ledger.skip(layer.path, "settings", "settings_not_sent")


def find_styles(config: Settings) -> list[Definition]:
    """Return the output styles, weakest first."""
    usual = [source for source in reversed(source_folders(config, "output-styles")) if source.origin != "added"]
    ordered = sorted(
        plugin_folders(config, "output-styles") + usual, key=lambda each: _STYLE_STRENGTH.index(each.origin)
    )
    return [style for source in ordered for style in documents_in(config, source) if not style.off]


def resolve_style(config: Settings, ledger: Ledger) -> None:
    chosen = config.get("outputStyle")
    if chosen and not config.stripped:
        styles = [style for style in find_styles(config) if style_name(style) == chosen]
        if styles and trim(styles[-1].header.body):
            header = styles[-1].header
            ledger.send(styles[-1].path, "instructions", header.body, reason="front_matter" if header.present else None)


def resolve_hooks(config: Settings, ledger: Ledger) -> None:
    """Decide on the file of each hook that is only `cat FILE`. What other hooks print cannot be predicted."""
    if config.stripped:
        return
    world = config.world
    for layer in config.layers:
        commands = _hook_commands(layer)
        for event, command in commands if commands and not hooks_off(config, layer.source) else ():
            printed = re.fullmatch(_PRINTS_A_FILE, command.strip())
            if not printed or not world.disk.is_file(path := world.expand(printed[1])):
                continue
            if event not in _EVENTS_THAT_SPEAK:
                ledger.skip(path, "hook", "hook_output_not_sent", by=layer.path)
            elif utf16_length(trim(world.disk.text_or_empty(path))) > MAX_HOOK_OUTPUT:
                detail = f"Past {MAX_HOOK_OUTPUT:,} characters, the model gets a 2 KB preview of a hook's output."
                ledger.unknown(path, "hook", "truncated", by=layer.path, detail=detail)
            else:
                ledger.unknown(path, "hook", "hook_output", by=layer.path)


def _hook_commands(layer: Layer) -> list[tuple[str, str]]:
    events = layer.values.get("hooks")
    names = events if isinstance(events, dict) else ()
    return [(event, text) for event in names for each in hook_commands(layer.values, event) for text in strings(each)]


def style_name(style: Definition) -> str:
    name = style.header.text("name") or os.path.basename(style.path).removesuffix(".md")
    return f"{style.source.plugin}:{name}" if style.source.plugin else name


def memory_folder(config: Settings) -> str:
    chosen = config.get("autoMemoryDirectory")
    if chosen and re.match(r"~/[^.]|~/\.[^./]|/..|[A-Za-z]:[\\/].", chosen):
        return config.world.expand(chosen)
    return join(config.folder, "projects", project_slug(config), "memory")


def project_slug(config: Settings) -> str:
    slug = re.sub(r"[^a-zA-Z0-9]", lambda other: "-" * utf16_length(other[0]), config.project)
    if len(slug) <= _LONGEST_SLUG:
        return slug
    # A longer one is cut and ends in a hash, which the folder on disk tells us.
    start = slug[:_LONGEST_SLUG] + "-"
    names = config.world.disk.names(join(config.folder, "projects"))
    return next((name for name in names if name.startswith(start)), start)


def resolve_memory(config: Settings, ledger: Ledger) -> None:
    """Send the index of auto memory up to a limit. The files that it lists do not load."""
    world, folder = config.world, memory_folder(config)
    index, off = join(folder, MEMORY_INDEX), _memory_off(config)
    if off:
        ledger.skip_for(index, "memory", off)
    elif ledger.status(index) is None and ledger.text_of(index, "memory") is not None:
        _send_index(config, ledger, index)
    for path in () if world.loads_only else world.disk.walk(folder, depth=2):
        if path.endswith(".md"):
            ledger.skip_for(path, "memory", off or Skip("memory_on_demand"))


def _send_index(config: Settings, ledger: Ledger, index: str) -> None:
    whole = trim(sent_text(config.world, index))
    if not whole:
        ledger.skip(index, "memory", "empty")
        return
    kept = "\n".join(whole.split("\n", MAX_MEMORY_LINES)[:MAX_MEMORY_LINES])
    if utf16_length(kept) > MAX_MEMORY_SIZE:
        kept = shortened(kept, MAX_MEMORY_SIZE + 1).rpartition("\n")[0] or shortened(kept, MAX_MEMORY_SIZE)
    ledger.send(index, "memory", kept, cut=kept != whole)
    if whole.startswith("\n", len(kept)) and (first_lost := whole[len(kept) + 1 :].partition("\n")[0].strip()):
        ledger.send(QUOTE, "prompt", _quoted(first_lost))
    ledger.budget("memory lines", whole.count("\n") + 1, MAX_MEMORY_LINES, "lines", index)
    ledger.budget("memory size", utf16_length(whole), MAX_MEMORY_SIZE, "characters", index)


def _quoted(line: str) -> str:
    """Return what the warning about a cut quotes of the first lost line: whole words, if that leaves enough."""
    if utf16_length(line) <= _LONGEST_QUOTE:
        return line
    start = shortened(line, _LONGEST_QUOTE - 1)
    words = start.rpartition(" ")[0]
    return words if utf16_length(words) > _LONGEST_QUOTE // 2 else start


def _memory_off(config: Settings) -> Skip | None:
    if cause := config.instructions_off or config.stripped:
        return cause
    if config.is_on(_MEMORY_SWITCH):
        return Skip("disabled_by_env", _MEMORY_SWITCH)
    if "--restricted" in config.world.args:
        return Skip("disabled_by_flag", "--restricted")
    forced_on = config.env.get(_MEMORY_SWITCH, "").lower() in ("0", "false", "no", "off")
    layer = config.setter("autoMemoryEnabled")
    if layer and not layer.values["autoMemoryEnabled"] and not forced_on:
        return Skip("excluded", layer.path)
    return Skip("flag_off", NO_INDEX_FLAG) if config.flag(NO_INDEX_FLAG).state == "on" else None
