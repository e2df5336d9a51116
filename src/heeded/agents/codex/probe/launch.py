"""Starting `codex exec` against the recorder."""

import contextlib
import glob
import json
import os
import shlex
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from heeded.agents.codex import SPEC
from heeded.agents.codex.load.config import Config, load_config, read_toml
from heeded.agents.codex.load.hook_files import requirements_file
from heeded.agents.codex.load.models import model_name, subagent_tools
from heeded.agents.codex.load.plugins import plugins
from heeded.agents.codex.load.subagents import BUILT_IN, subagents
from heeded.agents.codex.probe.temp_home import build_home
from heeded.agents.shared import arguments
from heeded.agents.shared.launching import PLACEHOLDER_KEY, Launch, ProbeRun, base_env, refuse_options
from heeded.agents.shared.ledger import Ledger
from heeded.model.errors import MeasureError
from heeded.model.resolution import Scenario, Step, ToolCall
from heeded.system.disk import Disk
from heeded.system.paths import join
from heeded.system.world import World
from heeded.text.settings import lookup
from heeded.wire.responses import hand_over

_PROVIDER = "heeded"
_KEY_VARIABLE = "HEEDED_PROBE_KEY"
_REFUSED_OPTIONS = ("--cloud", "--env", "--remote", "--oss", "--local-provider", "--worktree", "resume", "fork")
_REPLACED_OPTIONS = ("-o", "--output-last-message", "-a", "--ask-for-approval")
_MAY_BE_OUTRANKED = ("analytics", "approval_policy")
_SWITCHES = ("--json", "--skip-git-repo-check", "--ephemeral")
_INTERACTIVE_SWITCHES = ("--search", "--no-alt-screen", "--no-daemon")
_WITHOUT_VALUE = (
    *(*_SWITCHES, *_INTERACTIVE_SWITCHES),
    *("--strict-config", "--approve-for-me", "--trust", "--yolo", "--dangerously-", "--ignore-"),
)


def command(run: ProbeRun) -> Launch:
    world = run.world
    refuse_options(run, "Codex", _REFUSED_OPTIONS)
    config = load_config(world)
    user_arguments = _user_arguments(world)
    home, aliases = build_home(run, config)
    if world.env.get("CODEX_HOME") and not world.disk.is_folder(config.home):
        home = os.path.join(run.scratch, "missing")
    # With its home moved, Codex can take ~/.codex for a project's folder, so the layers are read again.
    moved = load_config(replace(world, disk=Disk(), env={**world.env, "CODEX_HOME": home}))
    overrides = _overrides(run, moved)
    _refuse_if_outranked(world, moved, overrides)
    settings = [part for key, value in overrides.items() for part in ("-c", f"{key}={inline_toml(value)}")]
    # --enable outranks -c, and --disable outranks both.
    settings += [part for key in overrides if key.startswith("features.") for part in ("--disable", key[9:])]
    changed = [
        "CODEX_HOME was a scratch folder with a copy of the settings, links to the instructions, and no login.",
        "The model provider was the recorder; telemetry, apps and the shell snapshot were off.",
    ]
    unseen = ["What a ChatGPT sign-in adds: cloud settings, skills and plugins, and another list of models."]
    if not run.run_hooks:
        changed.append("Hooks, MCP servers and the notify command were off; plugins gave only their skills.")
        unseen.append("Text from hooks and MCP servers.")
    if len(os.fsencode(home)) != len(os.fsencode(world.disk.real(config.home))):
        unseen.append("The exact end of a full skill listing, whose budget counts the scratch folder's longer path.")
    unread = [layer.path for layer in moved.active if not isinstance(read_toml(Disk(), layer.path), dict)]
    return Launch(
        argv=(native_binary(run.program), "exec", *_SWITCHES, *user_arguments, *settings, "--", run.scenario.prompt),
        env=base_env(run) | {"CODEX_HOME": home, _KEY_VARIABLE: PLACEHOLDER_KEY},
        changed=tuple(changed),
        unseen=tuple(unseen),
        aliases=aliases,
        needs_sandbox=f"its {os.path.basename(unread[0])} cannot be read to see what it starts" if unread else None,
    )


def tool_call(world: World, step: Step) -> ToolCall:
    if step.kind == "subagent":
        _check_subagent(world, step.target)
        task = {"agent_type": step.target, "task_name": "probe", "message": "Say ok.", "fork_turns": "none"}
        return hand_over(ToolCall("collaboration.spawn_agent", task), "collaboration.wait_agent")
    target = shlex.quote(step.target)
    line = {"read": f"cat {target}", "list": f"ls {target}", "shell": step.target}.get(step.kind)
    if line is None:
        hint = "; name it in the prompt as $NAME" if step.kind == "skill" else ""
        raise MeasureError(f"a {step.kind} step cannot be scripted for Codex{hint}")
    # bash would read ~/.bashrc even so.
    return ToolCall(
        "exec_command", {"cmd": line, "login": False} | ({"shell": "/bin/sh"} if os.name == "posix" else {})
    )


def step(world: World, call: ToolCall) -> Step:
    if "spawn_agent" in call.name:
        return Step("subagent", str(call.input.get("agent_type") or "default"))
    if call.name != "exec_command":
        return Step("other", call.name)
    line = str(call.input.get("cmd", ""))
    # A here-document or a comment can hold a lone quote.
    with contextlib.suppress(ValueError):
        if line.startswith("cat ") and len(words := shlex.split(line)) == 2:
            return Step("read", join(load_config(world).cwd, str(call.input.get("workdir") or ""), words[1]))
    return Step("shell", line)


def _check_subagent(world: World, name: str) -> None:
    config = load_config(world)
    if subagent_tools(world, config) != "v2":
        raise MeasureError(f"a subagent cannot be scripted for Codex with {model_name(world, config)} or agents off")
    known = [*subagents(world, config, Ledger(world, SPEC, Scenario())), *BUILT_IN]
    if name not in known:
        raise MeasureError(f"Codex has no subagent {name!r}: choose from {', '.join(known)}")


def _user_arguments(world: World) -> list[str]:
    """Return the user's arguments without `exec` and their prompt, since Codex takes only one."""
    kept: list[str] = []
    option = None
    for argument in takewhile("--".__ne__, arguments.without(world.args, *_REPLACED_OPTIONS)):
        if argument.startswith("-") and argument != "-":
            has_value = "=" in argument or (not argument.startswith("--") and len(argument) > len("-c"))
            option = None if has_value or argument.startswith(_WITHOUT_VALUE) else argument
        elif option or argument == "review":
            option = option if option in ("-i", "--image") else None
        else:
            continue
        kept.append(argument)
    return [argument for argument in kept if argument not in (*_SWITCHES, *_INTERACTIVE_SWITCHES)]


def _overrides(run: ProbeRun, config: Config) -> dict[str, Any]:
    provider = {"name": _PROVIDER, "base_url": f"{run.url}/v1", "wire_api": "responses", "env_key": _KEY_VARIABLE}
    overrides: dict[str, Any] = {
        f"model_providers.{_PROVIDER}": provider,
        "model_provider": _PROVIDER,
        "chatgpt_base_url": f"{run.url}/backend-api/",
        "cli_auth_credentials_store": "ephemeral",
        "sqlite_home": config.home,
        "log_dir": os.path.join(config.home, "log"),
        "analytics.enabled": False,
        **{f"otel.{signal}exporter": "none" for signal in ("", "trace_", "metrics_")},
        **{f"features.{name}": False for name in ("shell_snapshot", "apps", "remote_plugin")},
    }
    if not any(plugin.enabled for plugin in plugins(replace(run.world, disk=Disk()), config)):
        overrides["features.plugins"] = False
    if run.scenario.steps:
        overrides["approval_policy"] = "never"
    if not run.run_hooks:
        overrides |= {"features.hooks": False, "notify": [], "features.skill_mcp_dependency_install": False}
        # An empty table stops nothing, and naming a server that no layer defines is an error.
        if servers := config.get("mcp_servers", default={}):
            overrides["mcp_servers"] = {name: {"enabled": False} for name in servers}
    return overrides


def _refuse_if_outranked(world: World, config: Config, overrides: dict[str, Any]) -> None:
    """Raise if a managed file beats a needed override. Analytics and the like go to the refusing proxy anyway."""
    required = read_toml(world.disk, requirements_file(world))
    managed = [(layer.path, layer.values) for layer in config.active if layer.source == "managed"]
    wanted = {
        key: value for key, value in overrides.items() if key.split(".")[0] not in (*_MAY_BE_OUTRANKED, "mcp_servers")
    }
    wanted |= {f"mcp_servers\0{name}\0enabled": False for name in overrides.get("mcp_servers", ())}
    for path, values in (*managed, (requirements_file(world), required)):
        for key, value in wanted.items():
            keys = key.split("\0" if "\0" in key else ".")
            if lookup(values, *keys) not in (None, value):
                raise MeasureError(
                    f"refusing to probe Codex: {world.shown(path)} sets {'.'.join(keys)}, which a probe must override"
                )


def inline_toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{inline_toml(key)}={inline_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def native_binary(program: str) -> str:
    """Return the binary behind npm's launcher, which saves starting Node. Its folder is named after the platform."""
    package = os.path.dirname(os.path.dirname(os.path.realpath(program)))
    if not os.path.realpath(program).endswith(".js"):
        return program
    for holder in (os.path.dirname(package), os.path.join(package, "node_modules", "@openai")):
        found = glob.glob(os.path.join(glob.escape(holder), "codex-*", "vendor", "*", "bin", "codex"))
        if len(found) == 1:
            return found[0]
    return program
