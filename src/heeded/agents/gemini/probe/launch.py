"""Starting Gemini CLI against the recorder."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from heeded.agents.gemini.load.extensions import Extension, installed
from heeded.agents.gemini.load.headers import remote_names
from heeded.agents.gemini.load.listing import ACKNOWLEDGED, subagent_files
from heeded.agents.gemini.load.resolve import MEMORY_INDEX
from heeded.agents.gemini.load.settings import TRUST_VARIABLE, VARIABLE, Settings, combined
from heeded.agents.gemini.probe.temp_home import CopiedHome
from heeded.agents.shared import arguments
from heeded.agents.shared.launching import PLACEHOLDER_KEY, Launch, ProbeRun, base_env, refuse_options
from heeded.agents.shared.steps import StepTool, call_for, step_for
from heeded.model.errors import MeasureError
from heeded.model.resolution import Step, ToolCall
from heeded.system.paths import ancestors, inside, join
from heeded.system.world import World
from heeded.text.secrets import is_secret
from heeded.text.settings import lookup, merged, strings

_MODEL = "gemini-2.5-flash"
_VARIABLES = (
    *("GEMINI_SYSTEM_MD", "GEMINI_PROMPT_AGENTSKILLS", "GEMINI_PROMPT_AGENTCONTEXTS", "GEMINI_RESTRICTED_MODE"),
    *("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH", "GEMINI_CLI_IDE_WORKSPACE_PATH"),
    TRUST_VARIABLE,
)
_TOOLS = (
    StepTool("read_file", "read", "file_path"),
    StepTool("list_directory", "list", "dir_path"),
    StepTool("write_file", "write", "file_path"),
    StepTool("replace", "write", "file_path"),
    StepTool("run_shell_command", "shell", "command"),
    StepTool("activate_skill", "skill", "name"),
    StepTool("invoke_agent", "subagent", "agent_name", {"prompt": "Reply with ok."}),
)
_ALWAYS_OFF: dict[str, Any] = {
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "ide": {"enabled": False},
    "general": {"enableAutoUpdate": False, "checkpointing": {"enabled": False}},
    "experimental": {"autoMemory": False, "worktrees": False, "gemmaModelRouter": {"enabled": False}},
    "security": {"enableConseca": False},
}
_CODE_OFF: dict[str, Any] = {
    "hooksConfig": {"enabled": False},
    "tools": {"discoveryCommand": "", "callCommand": ""},
    "experimental": {"extensionConfig": False},
}
_INERT_PROJECT_KEYS = frozenset({"$schema", "context", "contextFileName", "skills"})
_REPLACED_OPTIONS = ("-p", "--prompt", "-i", "--prompt-interactive", "-m", "--model", "-o", "--output-format")
_REFUSED_OPTIONS = (
    *("-w", "--worktree", "--record-responses", "-r", "--resume", "--session-file"),
    *("--acp", "--experimental-acp", "--delete-session"),
)


def command(run: ProbeRun) -> Launch:
    settings = Settings(run.world)
    extensions = installed(settings)
    overrides = _overrides(run, settings, extensions)
    merging = _must_merge_project(settings)
    _refuse_if_unsafe(run, settings, overrides, merging)
    home = CopiedHome(settings, run.temp_root)
    _fill_home(home, settings, extensions, _user_settings(settings, overrides, merging), merging)
    changed = [
        "It ran with a copy of the files that it reads in the home folder, without history or login.",
        f"It used an API key and the model {_MODEL}; telemetry, the sandbox and remote subagents were off.",
    ]
    unseen = ["What an administrator's controls turn off after a Google sign-in."]
    if settings.trust == "undecided":
        changed.append("The folder, on which you have not decided, was trusted for this run.")
    if merging and settings.project.values:
        changed.append("The project's settings were merged into the copy of yours, less what runs code or sends data.")
    if not run.run_hooks:
        changed.append("Hooks, MCP servers and tool discovery commands were off.")
        unseen.append("Text from hooks and MCP servers.")
    managed = {*settings.system.values, *settings.defaults.values}
    return Launch(
        argv=(run.program, *_arguments(run, settings, merging)),
        env=_environment(run, settings, home, merging),
        changed=tuple(changed),
        unseen=tuple(unseen),
        aliases=home.aliases,
        needs_sandbox="its managed settings can name another endpoint"
        if managed & {"modelConfigs", "agents"}
        else None,
    )


def tool_call(world: World, step: Step) -> ToolCall:
    return call_for(_TOOLS, step, "Gemini CLI")


def step(world: World, call: ToolCall) -> Step:
    return step_for(_TOOLS, call, lambda path: join(world.cwd, path))


def _must_merge_project(settings: Settings) -> bool:
    """Return whether to keep the agent from the project's settings file, which would beat the probe's own settings.

    It can start programs and name endpoints, and the agent rewrites it when it holds old keys.
    """
    if settings.trust not in ("trusted", "undecided"):
        return False
    project = settings.user if settings.in_home else settings.project
    context = json.dumps(project.values.get("context"))
    return bool(project.error or project.values.keys() - _INERT_PROJECT_KEYS or re.search(r'"~|"disable', context))


def _overrides(run: ProbeRun, settings: Settings, extensions: list[Extension]) -> dict[str, Any]:
    disk = run.world.disk
    uses_vertex = "vertex-ai" in (settings.get("security", "auth", key) for key in ("selectedType", "enforcedType"))
    login = "vertex-ai" if uses_vertex else "gemini-api-key"
    # Checking the login would make it read, and rewrite, the settings files a second time.
    auth = {"selectedType": login, "enforcedType": login, "useExternal": True}
    files = [path for path, _ in subagent_files(settings, extensions) if disk.problem(path) is None]
    remote = {name: {"enabled": False} for path in files for name in remote_names(disk, path)}
    overrides = merged(_ALWAYS_OFF, {"security": {"auth": auth}, "agents": {"overrides": remote}})
    return overrides if run.run_hooks else merged(overrides, _CODE_OFF)


def _refuse_if_unsafe(run: ProbeRun, settings: Settings, overrides: dict[str, Any], merging: bool) -> None:
    world, managed = run.world, settings.system
    refuse_options(run, "Gemini CLI", _REFUSED_OPTIONS)
    if settings.user.error and settings.user.error.line is None:
        raise MeasureError(f"refusing to probe Gemini CLI: {world.shown(settings.user.path)} is {settings.user.error}")
    needed = {key: value for key, value in overrides.items() if key not in ("telemetry", "privacy", "general")}
    if merging:
        needed = merged(needed, {"security": {"folderTrust": {"enabled": True}}})
    for keys, value in _leaves(needed):
        if lookup(managed.values, *keys) not in (None, value):
            raise MeasureError(
                f"refusing to probe Gemini CLI: {world.shown(managed.path)} sets {'.'.join(keys)}, "
                "and a probe cannot override managed settings"
            )


def _leaves(table: dict[str, Any], *above: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        yield from _leaves(value, *above, key) if isinstance(value, dict) else [((*above, key), value)]


def _user_settings(settings: Settings, overrides: dict[str, Any], merging: bool) -> str:
    if settings.user.error:
        return settings.world.disk.text(settings.user.path)
    values = settings.user.values
    if merging:
        values = merged(combined(values, settings.project.values), {"security": {"folderTrust": {"enabled": True}}})
    # A model's configuration can carry an endpoint and headers.
    values = {key: value for key, value in values.items() if key not in ("modelConfigs", "telemetry")}
    if isinstance(subagents := lookup(values, "agents", "overrides"), dict):
        values = merged(values, {"agents": {"overrides": {name: {"modelConfig": None} for name in subagents}}})
    if folders := strings(lookup(values, "context", "includeDirectories")):
        values = merged(values, {"context": {"includeDirectories": [_from_home(settings, each) for each in folders]}})
    return json.dumps(merged(values, overrides))


def _from_home(settings: Settings, path: str) -> str:
    return settings.absolute(path) if path.startswith("~") else path


def _fill_home(
    home: CopiedHome, settings: Settings, extensions: list[Extension], user_settings: str, merging: bool
) -> None:
    folder, memory = settings.folder, settings.memory_folder()
    home.write(settings.user.path, user_settings)
    rules = (
        settings.world.disk.text_or_empty(settings.trust_file)
        if settings.world.disk.kind(settings.trust_file)
        else "{}"
    )
    home.write(join(folder, "trustedFolders.json"), "{}" if merging else rules)
    home.write(join(folder, "projects.json"), json.dumps({"projects": {settings.world.cwd: memory.split(os.sep)[-2]}}))
    for path in (
        *(join(base, name) for base in (folder, memory) for name in settings.file_names()),
        join(memory, MEMORY_INDEX),
        *(path for extension in extensions if inside(extension.folder, folder) for path in extension.context_files),
    ):
        home.copy_context(path)
    home.copy(join(folder, ACKNOWLEDGED))
    for path, _ in subagent_files(settings, extensions):
        if inside(path, folder) and not settings.world.disk.is_link(path):
            home.copy(path)
    for name in ("skills", "extensions", "policies", "../.agents/skills"):
        home.link(join(folder, name))
    # Managed settings are read where they lie, so their ~ is the copy of the home folder.
    for entry, layer in settings.gathered("context", "includeDirectories"):
        path = settings.absolute(entry)
        is_managed = layer in (settings.system, settings.defaults)
        if is_managed and entry.startswith("~") and not inside(folder, path) and not inside(path, folder):
            home.link(path)


def _arguments(run: ProbeRun, settings: Settings, merging: bool) -> list[str]:
    own = ["-p", run.scenario.prompt, "-m", _MODEL, "-o", "stream-json"]
    given = arguments.without(run.world.args, *_REPLACED_OPTIONS, "--include-directories")
    given = [argument for argument in given if argument.partition("=")[0] not in ("-s", "--sandbox")]
    for folder in settings.listed_arguments("--include-directories"):
        own += ["--include-directories", _from_home(settings, folder)]
    if not run.run_hooks:
        given = arguments.without(given, "--allowed-mcp-server-names")
        own += ["--allowed-mcp-server-names", f"none-{os.urandom(8).hex()}"]
    for each in run.scenario.steps:
        if each.call is None and each.kind == "skill":
            own += ["--allowed-tools", "activate_skill"]
    return [*own, *(["--skip-trust"] if merging and "--skip-trust" not in given else []), *given]


def _environment(run: ProbeRun, settings: Settings, home: CopiedHome, merging: bool) -> dict[str, str]:
    world = run.world
    read = json.dumps([lookup(layer.values, key) for layer in settings.layers for key in ("context", "skills")])
    wanted = [*_VARIABLES, *(match[1] or match[2] for match in re.finditer(VARIABLE, read))]
    env = base_env(run, wanted)
    # The agent takes from a .env file only what is not yet set. It reads the file itself where it can.
    reads_it = not merging and settings.trust != "skipped" and settings.env_file in _env_files_above(world)
    for name, value in settings.file_variables.items():
        if name not in wanted or is_secret(name):
            env.setdefault(name, "")
        elif not reads_it and name != TRUST_VARIABLE:
            env.setdefault(name, value)
    if settings.env.get("GEMINI_SYSTEM_MD", "").startswith("~"):
        env["GEMINI_SYSTEM_MD"] = settings.system_prompt() or ""
    if merging or settings.trust == "undecided":
        env[TRUST_VARIABLE] = "" if merging else "true"
    return env | {
        **dict.fromkeys(("GEMINI_API_KEY", "GOOGLE_API_KEY"), PLACEHOLDER_KEY),
        **dict.fromkeys(("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"), run.url),
        **dict.fromkeys(("GEMINI_SANDBOX", "GEMINI_TELEMETRY_ENABLED"), "false"),
        **dict.fromkeys(("GEMINI_CLI_NO_RELAUNCH", "GEMINI_FORCE_FILE_STORAGE"), "true"),
        "GEMINI_CLI_HOME": home.at(settings.home),
    }


def _env_files_above(world: World) -> list[str]:
    return [join(folder, name) for folder in ancestors(world.cwd) for name in (".gemini/.env", ".env")]
