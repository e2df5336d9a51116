"""Starting Claude Code so that it loads what it always does, and does nothing else."""

import json
import os
import re
from typing import Any, NamedTuple

import msgspec

from heeded.agents.claude import Since
from heeded.agents.claude.config import LOAD_KEYS, PROVIDERS, Settings, read_json
from heeded.agents.claude.definitions import CATALOGUE, INSTALLED, MARKETPLACES, chosen_plugins, marketplace_folders
from heeded.agents.claude.instructions import AGENTS_MD_FLAG
from heeded.agents.claude.requests import endpoint, excerpts
from heeded.agents.claude.steps import MEMORY_INDEX, memory_folder
from heeded.agents.claude.subagents import find_subagents
from heeded.agents.shared import arguments
from heeded.agents.shared.launching import (
    PLACEHOLDER_KEY,
    SERVER_WAIT_MS,
    WAITED_FOR_SERVERS,
    Launch,
    ProbeRun,
    base_env,
    proxy_env,
    refuse_options,
)
from heeded.agents.shared.steps import StepTool, call_for, step_for
from heeded.agents.shared.temp_home import TempDisk, TempFolder, write_private
from heeded.model.errors import MeasureError
from heeded.model.record import Step, ToolCall
from heeded.system.paths import inside, join, relative
from heeded.system.world import World
from heeded.text.secrets import is_secret
from heeded.text.settings import SettingsError, merged

__all__ = ["command", "endpoint", "excerpts", "step", "tool_call"]

_BEARS_ON_LOADS = re.compile(
    r"CLAUDE_CODE_(?:DISABLE_\w+|ADDITIONAL_DIRECTORIES_CLAUDE_MD|SIMPLE|SAFE_MODE|GB_DISK_CACHE_\w+|MAX_CONTEXT_TOKENS)"
    r"|CLAUDE_CODE_PLUGIN_DIRS"
    r"|DISABLE_\w+|DO_NOT_TRACK|SLASH_COMMAND_TOOL_CHAR_BUDGET|ANTHROPIC_(?:\w+_)?MODEL|ENABLE_TOOL_SEARCH|IS_SANDBOX"
)
_STEERS_TRAFFIC = re.compile(r"(?i)ANTHROPIC_|CLAUDE_|AWS_|AZURE_|GOOGLE_|CLOUD|OTEL_|BUN_|NODE_|.*(?:PROXY|ENDPOINT)")
_HELPERS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "otelHeadersHelper")
_MORE_HELPERS = ("proxyAuthHelper", "processWrapper")
_MANAGED_CODE = ("hooks", "managedMcpServers", "policyHelper", "policyHelpers", *_HELPERS[1:], *_MORE_HELPERS)
_REFUSED_OPTIONS = (
    *("-c", "--continue", "-r", "--resume", "--from-pr", "-w", "--worktree", "--tmux", "--bg", "--background"),
    *("--remote", "--cloud", "--teleport", "--remote-control", "--sdk-url", "--plugin-url", "--debug-file", "--file"),
    *("--environment", "--desktop", "--ide", "--chrome"),
)
_REPLACED_OPTIONS = ("--settings", "--output-format", "--input-format", "--max-turns", "--permission-prompt-tool")
# It refuses to start with these unless its input or output is a stream.
_STREAM_SWITCHES = (
    *("--include-partial-messages", "--include-hook-events", "--forward-subagent-text"),
    *("--replay-user-messages", "--prompt-suggestions"),
)
_TASK = {"description": "Probe", "prompt": "Reply with the word ok.", "run_in_background": False}
_TOOLS = (
    StepTool("Read", "read", "file_path"),
    StepTool("Write", "write", "file_path"),
    StepTool("Edit", "write", "file_path"),
    StepTool("Bash", "shell", "command"),
    StepTool("Skill", "skill", "skill"),
    StepTool("Agent", "subagent", "subagent_type", _TASK),
    StepTool("Task", "subagent", "subagent_type"),
)
_READ_WHOLE_BYTES = 20_000
_HOOKS_OFF = "Hooks, MCP servers, key helpers and shell commands in skills were turned off."

_LINKED = ("CLAUDE.md", "rules", "skills", "commands", "agents", "output-styles", "workflows")
_NOT_COPIED = (".git", "node_modules", ".venv")
_PLUGIN_CODE = (".lsp.json", ".mcp.json", "hooks", "monitors")
_SECRET_STATE = ("primaryApiKey", "oauthAccount", "customApiKeyResponses")


def command(run: ProbeRun) -> Launch:
    config = Settings(run.world)
    _refuse_if_unsafe(run, config)
    copy = copy_config(run, config)
    steered = [
        name
        for layer in config.layers
        for name in layer.values.get("env", ())
        if layer.source == "managed" and _STEERS_TRAFFIC.match(name) and not _BEARS_ON_LOADS.fullmatch(name)
    ]
    env = _environment(run, config) | {"CLAUDE_CONFIG_DIR": copy.folder}
    # This makes the process's endpoint win over all settings. It would also bring remote flags to other providers.
    if not config.provider or steered or config.setter("apiKeyHelper", sources=("managed",)):
        env["CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"] = "1"
        env |= {"DISABLE_GROWTHBOOK": "1"} if config.provider else {}
    settings_file = join(run.scratch, "settings.json")
    write_private(settings_file, json.dumps(_settings(run, config, env, copy.settings)))
    argv = [run.program, "-p", run.scenario.prompt, "--settings", settings_file]
    # Its log, which goes to the copy of its folder, tells which hook printed what.
    argv += [] if run.run_hooks else ["--no-session-persistence"]
    argv += _arguments(run, config)
    changed = [
        "Requests went to the recorder, with a placeholder key.",
        "It ran with -p, from a temporary copy of its configuration folder.",
    ]
    fixed = f"managed settings set {steered[0]}, which a launch cannot override" if steered else None
    return Launch(
        argv=tuple(argv),
        env=env,
        changed=(*changed, WAITED_FOR_SERVERS if run.run_hooks else _HOOKS_OFF),
        unseen=tuple(_unseen(run, config)),
        out_of_sight=_project_files_of_home(config),
        aliases=copy.aliases,
        needs_sandbox=fixed or _writes(run, config),
    )


def tool_call(world: World, step: Step) -> ToolCall:
    # Reading a large file whole is an error.
    if step.kind == "read" and world.disk.size(step.target) > _READ_WHOLE_BYTES:
        return ToolCall("Read", {"file_path": step.target, "limit": 1})
    return call_for(_TOOLS, step, "Claude Code")


def step(world: World, call: ToolCall) -> Step:
    return step_for(_TOOLS, call, world.expand)


def _refuse_if_unsafe(run: ProbeRun, config: Settings) -> None:
    refuse_options(run, "Claude Code", _REFUSED_OPTIONS)
    if run.run_hooks:
        return
    managed = [layer.values for layer in config.layers if layer.source == "managed"]
    keys = [key for values in managed for key in _MANAGED_CODE if values.get(key)]
    keys += ["MCP servers"] if read_json(run.world.disk, _managed_servers(config)).get("mcpServers") else []
    if keys:
        raise MeasureError(
            f"refusing to probe Claude Code: managed settings hold {keys[0]}, which a probe cannot keep from running. "
            "Probe with hooks allowed to accept that."
        )


def _managed_servers(config: Settings) -> str:
    return join(config.managed_folder, "managed-mcp.json")


def _writes(run: ProbeRun, config: Settings) -> str | None:
    """Return what would make it write outside the scratch folder."""
    if config.setter("autoMemoryDirectory", sources=("managed",)):
        return "managed settings name a memory folder, which it would create"
    started = {step.target for step in run.scenario.steps if step.kind == "subagent"}
    started |= {config.main_agent}
    for subagent in find_subagents(config) if any(started) else ():
        fields = subagent.header.fields
        if subagent.name in started and (fields.get("isolation") or fields.get("memory") in ("project", "local")):
            return f"the subagent {subagent.name} would create a worktree or a memory folder in the repository"
    return None


def _environment(run: ProbeRun, config: Settings) -> dict[str, str]:
    kept = {name: value for name, value in config.env.items() if _BEARS_ON_LOADS.fullmatch(name)}
    # These two count only in the process's own environment.
    for name in ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"):
        kept[name] = run.world.env.get(name, "")
    own = {
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "DISABLE_AUTOUPDATER": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "METADATA_SERVER_DETECTION": "none",
        "XDG_CACHE_HOME": join(run.scratch, "cache"),
        "CLAUDE_CODE_TMPDIR": join(run.scratch, "tmp"),
    }
    if run.run_hooks:
        # Otherwise its first request goes out while slow servers are still connecting.
        own |= {"MCP_CONNECTION_NONBLOCKING": "0", "MCP_CONNECT_TIMEOUT_MS": str(SERVER_WAIT_MS)}
    return base_env(run) | kept | own | _endpoint(run, config)


def _endpoint(run: ProbeRun, config: Settings) -> dict[str, str]:
    """Return variables that point it at the recorder. The provider stays, as it decides whether remote flags count."""
    providers = {
        None: {"ANTHROPIC_API_KEY": PLACEHOLDER_KEY},
        "CLAUDE_CODE_USE_BEDROCK": {
            "ANTHROPIC_BEDROCK_BASE_URL": run.url,
            "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1",
            "AWS_REGION": config.env.get("AWS_REGION") or "us-east-1",
        },
        "CLAUDE_CODE_USE_VERTEX": {
            "ANTHROPIC_VERTEX_BASE_URL": f"{run.url}/v1",
            "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
            "CLOUD_ML_REGION": config.env.get("CLOUD_ML_REGION") or "global",
            "ANTHROPIC_VERTEX_PROJECT_ID": "heeded-probe",
        },
        "CLAUDE_CODE_USE_FOUNDRY": {
            "ANTHROPIC_FOUNDRY_BASE_URL": run.url,
            "ANTHROPIC_FOUNDRY_API_KEY": PLACEHOLDER_KEY,
        },
    }
    if config.provider not in providers:
        raise MeasureError(f"refusing to probe Claude Code: heeded cannot stand in for the provider {config.provider}")
    switches = {name: "1" for name in PROVIDERS if name == config.provider}
    return {"ANTHROPIC_BASE_URL": run.url} | switches | providers[config.provider]


def _settings(run: ProbeRun, config: Settings, env: dict[str, str], needed: dict[str, Any]) -> dict[str, Any]:
    """Return the probe's settings, with only checked keys of the user's --settings: one invalid value voids all."""
    given = next((layer.values for layer in config.layers if layer.source == "flag"), {})
    carried = {key: value for key, value in given.items() if key in LOAD_KEYS or (key == "hooks" and run.run_hooks)}
    if "permissions" in carried:
        lists = ("allow", "deny", "ask", "additionalDirectories")
        carried["permissions"] = {key: value for key, value in given["permissions"].items() if key in lists}
    # Variables in settings beat the process's, so each is set back.
    spared = {name for name in config.settings_env if not (is_secret(name) or _STEERS_TRAFFIC.match(name))}
    reset = {name: env.get(name, "") for name in config.settings_env if not (run.run_hooks and name in spared)}
    own: dict[str, Any] = dict.fromkeys((*_HELPERS, *_MORE_HELPERS), "")
    own |= {} if run.run_hooks else {"disableSkillShellExecution": True}
    own |= {"disableAllHooks": True} if _must_disable_hooks(run, config) else {}
    own |= needed | {"env": reset | proxy_env(run.url) | _endpoint(run, config)}
    own["claudeMdExcludes"] = carried.get("claudeMdExcludes", []) + needed["claudeMdExcludes"]
    return merged(carried, own)


def _must_disable_hooks(run: ProbeRun, config: Settings) -> bool:
    """Return whether to set disableAllHooks, a last resort in releases where that also turns AGENTS.md off."""
    if run.run_hooks or run.world.at_least(Since.AGENTS_MD_WITHOUT_HOOKS):
        return not run.run_hooks
    calls_a_skill = run.scenario.prompt.startswith("/") or any(step.kind == "skill" for step in run.scenario.steps)
    holders = [layer.values for layer in config.layers] + [each.header.fields for each in find_subagents(config)]
    may_have_hooks = calls_a_skill or bool(chosen_plugins(config)) or any("hooks" in each for each in holders)
    # A file that heeded takes for broken may not be so to every version.
    may_have_hooks = may_have_hooks or any(layer.problem for layer in config.layers)
    if may_have_hooks and config.flag(AGENTS_MD_FLAG).state == "on":
        raise MeasureError(
            f"refusing to probe Claude Code {run.world.version}: turning hooks off would also turn AGENTS.md off. "
            "Probe with hooks allowed, or use a later version."
        )
    return may_have_hooks


def _arguments(run: ProbeRun, config: Settings) -> list[str]:
    given = [each for each in arguments.without(run.world.args, *_REPLACED_OPTIONS) if each not in _STREAM_SWITCHES]
    # A missing file stops the user's runs, and so the probe.
    for layer in config.layers:
        if layer.source == "flag" and not layer.path.startswith("<") and not run.world.disk.exists(layer.path):
            return ["--settings", layer.path]
    if run.run_hooks:
        return given
    strict = [] if run.world.disk.exists(_managed_servers(config)) else ["--strict-mcp-config"]
    return strict + arguments.without(given, "--mcp-config", many=True)


def _unseen(run: ProbeRun, config: Settings) -> list[str]:
    world = run.world
    unseen = ["Remote flags that are not cached, and skills and policy that come with a login."]
    if not run.run_hooks:
        unseen.append("Text that hooks and MCP servers add.")
    return unseen + [
        f"{world.shown(path)} as a project file of the home folder, which it is not once the folder is copied."
        for path in _project_files_of_home(config)
    ]


def _project_files_of_home(config: Settings) -> tuple[str, ...]:
    """Return what loads from the user's folder only because that lies on the walk from the start folder."""
    world = config.world
    if not inside(world.cwd, world.home) or config.folder != config.default_folder:
        return ()
    names = ["AGENTS.md"] if "user" in config.sources else ["AGENTS.md", "CLAUDE.md", "rules"]
    return tuple(path for name in names if world.disk.exists(path := join(config.folder, name)))


class ConfigCopy(NamedTuple):
    """A temporary copy of the user's configuration folder, which Claude Code writes to on every run."""

    folder: str
    aliases: dict[str, str]
    settings: dict[str, Any]
    """What must be set for the same files to load from here."""


def copy_config(run: ProbeRun, config: Settings) -> ConfigCopy:
    world = run.world
    # Below the scratch folder each path is spelled in full, so that patterns such as **/.claude/CLAUDE.md still match.
    disk = TempDisk(world, run.temp_root)
    home = TempFolder(world, config.folder, disk.at(config.folder))
    os.makedirs(home.path)
    home.link(*_LINKED)
    home.copy("settings.json", "agent-memory")
    if isinstance(config.state_error, SettingsError):
        if world.disk.problem(config.state_file) is None:
            home.write(".claude.json", world.disk.read(config.state_file))
    elif config.state:
        state = {key: value for key, value in config.state.items() if key not in _SECRET_STATE}
        # Unlike msgspec, `json` can write the lone surrogates that it read.
        home.write(".claude.json", json.dumps(state))
    store = TempFolder(world, config.plugin_store, join(home.path, "plugins"))
    _copy_plugins(run, config, store)

    memory = memory_folder(config)
    memories = TempFolder(world, memory, disk.at(memory))
    memories.copy(MEMORY_INDEX)
    settings: dict[str, Any] = {"claudeMdExcludes": _excludes(config, disk.root)}
    if config.get("autoMemoryDirectory"):
        settings["autoMemoryDirectory"] = memories.path
    return ConfigCopy(home.path, {each.path: each.source for each in (home, store, memories)}, settings)


def _excludes(config: Settings, top: str) -> list[str]:
    patterns = [top + pattern for pattern, _ in config.each("claudeMdExcludes") if pattern.startswith("/")]
    world = config.world
    # Once the folder is moved, older versions would take the user's own file for that of a project in the home folder.
    if config.folder == config.default_folder and not world.at_least(Since.MOVED_CONFIG_HIDES_HOME):
        patterns += [join(config.folder, "CLAUDE.md")] if "user" in config.sources else []
    return patterns


def _copy_plugins(run: ProbeRun, config: Settings, copy: TempFolder) -> None:
    """Copy only the plugins in use, since a marketplace is a whole repository."""
    world, store = run.world, copy.source
    old, new = (msgspec.json.encode(path)[1:-1] for path in (store, copy.path))
    for name in (MARKETPLACES, INSTALLED):
        if world.disk.problem(join(store, name)) is None:
            copy.write(name, world.disk.read(join(store, name)).replace(old, new))
    left_out = _NOT_COPIED if run.run_hooks else (*_NOT_COPIED, *_PLUGIN_CODE)
    paths = {join(location, CATALOGUE) for location in marketplace_folders(config).values()}
    for plugin in chosen_plugins(config):
        if inside(plugin.folder, store):
            found = world.disk.walk(plugin.folder, enter=lambda each: os.path.basename(each) not in _NOT_COPIED)
            paths.update(path for path in found if relative(path, plugin.folder).partition("/")[0] not in left_out)
    for path in paths:
        if inside(path, store) and world.disk.problem(path) is None:
            copy.copy(name := relative(path, store))
            os.chmod(join(copy.path, name), os.stat(path).st_mode & 0o700 | 0o600)
