"""Text that reaches the prompt from settings, arguments, output styles and hooks."""

import os
import re

from heeded.agents.claude.load.config import Config
from heeded.agents.claude.load.definitions import documents_in, hooks_off, plugin_folders, source_folders
from heeded.agents.claude.load.permissions import Permissions
from heeded.agents.claude.load.settings import Layer
from heeded.agents.shared import arguments
from heeded.agents.shared.definitions import (
    Definition,
)
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.settings import hook_commands
from heeded.system.paths import join
from heeded.text.encodings import utf16_length
from heeded.text.lines import trim
from heeded.text.settings import lookup, strings

MAX_HOOK_OUTPUT = 10_000
_EVENTS_THAT_SPEAK = ("SessionStart", "UserPromptSubmit")
_PRINTS_A_FILE = r"""cat "?(?:\$\{?CLAUDE_PROJECT_DIR\}?"?/)?([\w./~-]+)"?"""
_STYLE_STRENGTH = ("plugin", "user", "project", "managed")


def resolve_arguments(config: Config, ledger: Ledger) -> None:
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


def resolve_settings(config: Config, permissions: Permissions, ledger: Ledger) -> None:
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


def find_styles(config: Config) -> list[Definition]:
    """Return the output styles, weakest first."""
    usual = [source for source in reversed(source_folders(config, "output-styles")) if source.origin != "added"]
    ordered = sorted(
        plugin_folders(config, "output-styles") + usual, key=lambda each: _STYLE_STRENGTH.index(each.origin)
    )
    return [style for source in ordered for style in documents_in(config, source) if not style.off]


def resolve_style(config: Config, ledger: Ledger) -> None:
    chosen = config.get("outputStyle")
    if chosen and not config.stripped:
        styles = [style for style in find_styles(config) if style_name(style) == chosen]
        if styles and trim(styles[-1].header.body):
            header = styles[-1].header
            ledger.send(styles[-1].path, "instructions", header.body, reason="front_matter" if header.present else None)


def resolve_hooks(config: Config, ledger: Ledger) -> None:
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
