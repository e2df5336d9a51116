"""Text that settings put before the model: a base prompt, developer instructions, memory, and what hooks print."""

import os
import re

from heeded.agents.codex.load.config import FLAGS, Config, Layer, read_toml
from heeded.agents.codex.load.hook_files import (
    HOOKS_FILE,
    hooks_off_by,
    in_main_checkout,
    read_hooks,
    requirements_file,
)
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.settings import hook_commands
from heeded.system.world import World
from heeded.text.lines import line_at, line_of
from heeded.text.settings import lookup, strings

BASE_FILE_KEY = "model_instructions_file"
MEMORY_SUMMARY = os.path.join("memories", "memory_summary.md")
MEMORY_GAP = "\n…\n"
_MEMORY_BYTES = 10_000
_SPEAKING_EVENTS = ("SessionStart", "UserPromptSubmit")


def send_settings(world: World, config: Config, ledger: Ledger) -> None:
    base_file = config.origin(BASE_FILE_KEY)
    winners = {
        "developer_instructions": config.origin("developer_instructions"),
        "instructions": base_file or config.origin("instructions"),
    }
    for layer in config.active:
        texts = {key: text for key in winners if isinstance(text := layer.values.get(key), str) and text.strip()}
        lost = [key for key in texts if winners[key] is not layer or (key == "instructions" and base_file)]
        winner = winners[lost[0]] if lost else None
        reason, by = ("config_overridden", winner.path) if winner else (None, None)
        for key in (key for key in texts if key not in lost):
            ledger.send(layer.path, "prompt" if layer.path == FLAGS else "settings", texts[key], reason=reason, by=by)
        if reason:
            ledger.skip(layer.path, "settings", reason, by=by)
    if base_file:
        _send_base_file(world, config, ledger, base_file)
    required = lookup(read_toml(world.disk, requirements_file(world)), "additional_developer_instructions")
    if isinstance(required, str) and required.strip():
        ledger.send(requirements_file(world), "settings", required)


def _send_base_file(world: World, config: Config, ledger: Ledger, winner: Layer) -> None:
    for layer in config.layers:
        name = layer.values.get(BASE_FILE_KEY)
        if not isinstance(name, str):
            continue
        path = world.expand(name, config.base_of(layer))
        if layer is not winner:
            ledger.skip(path, "prompt", layer.off or "config_overridden", by=winner.path)
        elif problem := _base_file_problem(world, path):
            line = None if layer.path == FLAGS else line_of(world.disk.text_or_empty(layer.path), BASE_FILE_KEY)
            cause = f"{BASE_FILE_KEY} names {world.shown(path)}, which {problem}."
            ledger.halt(layer.path, line, cause, "Name a text file, by its path from the folder of config.toml.")
        else:
            ledger.send(path, "prompt", world.disk.text(path).strip(), via=layer.path)


def _base_file_problem(world: World, path: str) -> str | None:
    if world.disk.problem(path):
        return "cannot be read" if world.disk.exists(path) else "does not exist"
    try:
        return None if world.disk.read(path).decode().strip() else "is empty"
    except UnicodeDecodeError:
        return "is not UTF-8 text"


def send_memory(world: World, config: Config, ledger: Ledger) -> None:
    summary = os.path.join(config.home, MEMORY_SUMMARY)
    index = os.path.join(os.path.dirname(summary), "MEMORY.md")
    if not (config.feature("memories", False) and config.get("memories", "use_memories", default=True)):
        for path in (summary, index):
            ledger.skip(path, "memory", "memory_off")
        return
    ledger.skip(index, "memory", "memory_on_demand")
    text = (ledger.text_of(summary, "memory") or "").strip()
    data = text.encode()
    if not text:
        ledger.skip(summary, "memory", "empty")
    elif data not in world.disk.read(summary):
        # Decoding replaced some of its bytes.
        ledger.skip(summary, "memory", "not_utf8")
    elif len(data) <= _MEMORY_BYTES:
        ledger.send(summary, "memory", text)
    else:
        head, tail = (
            part.decode(errors="ignore") for part in (data[: _MEMORY_BYTES // 2], data[-_MEMORY_BYTES // 2 :])
        )
        source = world.disk.text(summary)
        start = source.index(text)
        first, last = line_at(source, start + len(head)), line_at(source, start + len(text) - len(tail) - 1)
        ranges = ((1, first - 1), (last + 1, line_at(source, start + len(text))))
        detail = f"Over {_MEMORY_BYTES:,} bytes the middle is left out: lines {first} to {last}."
        kept = tuple((low, high) for low, high in ranges if low <= high)
        ledger.send(summary, "memory", head + MEMORY_GAP + tail, reason="truncated", lines=kept, detail=detail)


def note_hooks(world: World, config: Config, ledger: Ledger) -> None:
    """Decide on hook files and the files that their commands name, which are what a hook probably prints."""
    reviewed = [key for key, state in config.get("hooks", "state", default={}).items() if lookup(state, "trusted_hash")]
    for layer in config.layers:
        if layer.source == "flags":
            continue
        own = in_main_checkout(world, config.cwd, layer.path) if layer.source == "project" else layer.path
        sources = {own: read_toml(world.disk, own)}
        if layer.source != "managed":
            path = os.path.join(os.path.dirname(own), HOOKS_FILE)
            sources[path] = read_hooks(world, path)
        is_managed = layer.source in ("system", "managed")
        for source, values in sources.items():
            commands = strings([command for event in _SPEAKING_EVENTS for command in hook_commands(values, event)])
            if not commands:
                continue
            runs = is_managed or "--dangerously-bypass-hook-trust" in world.args
            runs = runs or any(key.startswith(f"{source}:") for key in reviewed)
            off = layer.off if layer.source == "project" or source == own else None
            if switch := hooks_off_by(world, config, managed=is_managed):
                off = "disabled_by_flag"
            words = (word for command in commands for word in re.findall(r"[^\s\"';|&<>()]+", command))
            for path in (source, *filter(world.disk.is_file, (world.expand(word, config.cwd) for word in words))):
                if off:
                    ledger.skip(path, "hook", off, by=switch)
                elif runs:
                    ledger.unknown(path, "hook", "hook_output", by=source)
                else:
                    ledger.skip(path, "hook", "hook_not_trusted", by=source)
