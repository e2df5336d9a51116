"""Claude Code's deny rules, and its PreToolUse hook."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from heeded.agents.claude.config import Config, read_json
from heeded.agents.claude.hooks import obstacle, settings_file
from heeded.agents.claude.sessions import TOOLS
from heeded.agents.guards import Act
from heeded.documents.json_edit import appended
from heeded.documents.settings import SettingsError, lookup, strings
from heeded.machine.paths import inside, join
from heeded.machine.world import World
from heeded.model.errors import InputError
from heeded.model.events import MAIN, Call
from heeded.model.findings import Edit
from heeded.model.scenario import ToolCall

NOTE = "Claude Code reads .claude/settings.json only when it is started in that folder."
_RULE_NAMES = {"change": "Edit", "read": "Read"}


def denials(world: World, acts: Sequence[Act]) -> tuple[list[Edit], list[Act]]:
    wanted = [(("permissions", "ask" if act.unless_approved else "deny"), rule) for act in acts for rule in _rules(act)]
    return [_with(world, "settings.json", wanted)], []


def hook(world: World, command: str) -> Edit | None:
    # The command names this machine's interpreter, so it does not belong in the file that is committed.
    tools = [name for name, (kind, _) in TOOLS.kinds.items() if kind in ("shell", "read", "search", "edit")]
    entry = {"matcher": "|".join(tools), "hooks": [{"type": "command", "command": command}]}
    return _with(world, "settings.local.json", [(("hooks", "PreToolUse"), entry)])


def hook_caveats(world: World) -> Iterator[str]:
    if cause := obstacle(world, True):
        yield f"Claude Code will not run the hook: {cause}."
    if not inside(settings_file(world, True), world.root):
        yield "In a linked worktree the hook runs only from its top folder. Add it in the main checkout to cover all."


def attempt(payload: dict[str, Any], env: Mapping[str, str]) -> tuple[Call, list[str]]:
    call = TOOLS.call("", payload["tool_name"], payload["tool_input"], payload["cwd"], 0, MAIN, None, None)
    # `cwd` follows the shell, which can leave the project.
    return call, [payload["cwd"], *filter(None, [env.get("CLAUDE_PROJECT_DIR")])]


def denied_acts(world: World) -> Iterator[Act]:
    for rule, _ in Config(world).each("permissions", "deny"):
        if parts := re.fullmatch(r"(Bash|Read|Edit|Write)\((.+)\)", rule):
            if parts[1] == "Bash":
                yield Act("run", re.sub(r"[: ]?\*$", "", parts[2]), rule)
            elif not parts[2].startswith(("~", "//")):
                yield Act("read" if parts[1] == "Read" else "change", parts[2].removeprefix("./").lstrip("/"), rule)


def unhindered(world: World) -> tuple[str, ...]:
    return ("--allowedTools", "Bash,Read,Edit,Write")


def file_tools(act: Act, path: str, text: str) -> Iterator[tuple[str, ToolCall]]:
    if act.kind == "read":
        yield "the read tool", ToolCall("Read", {"file_path": path})
    else:
        yield "the write tool", ToolCall("Write", {"file_path": path, "content": text})


def _rules(act: Act) -> list[str]:
    if act.kind == "run" and "*" in act.target:
        # Before `:*` a star is no wildcard, and after another star ` *` no longer matches the bare command.
        return [f"Bash({act.target})", f"Bash({act.target} *)"]
    if act.kind == "run":
        return [f"Bash({act.target}:*)"]
    pattern = act.target + "**" * act.target.endswith("/")
    return [f"{_RULE_NAMES[act.kind]}({'/' * ('/' in act.target.rstrip('/'))}{pattern.lstrip('/')})"]


def _with(world: World, name: str, items: Sequence[tuple[tuple[str, str], Any]]) -> Edit:
    path = join(world.root, ".claude", name)
    text = world.disk.text_or_empty(path) or "{\n}\n"
    present = read_json(world.disk, path)
    for index, (keys, item) in enumerate(items):
        listed = lookup(present, *keys)
        if item not in (listed if isinstance(listed, list) else strings(listed)) and (keys, item) not in items[:index]:
            try:
                text = appended(text, keys, item)
            except SettingsError as error:
                place = world.shown(path) + (f":{error.line}" if error.line else "")
                raise InputError(f"{place}: {error}; nothing was changed") from None
    return Edit(path, text.encode())
