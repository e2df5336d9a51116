"""Starting `copilot -p` offline, with the recorder as its model provider."""

import os

from heeded.agents.copilot import SPEC
from heeded.agents.copilot.load import instructions, skills
from heeded.agents.copilot.load.layout import Locations, find_layout, is_trusted, listed_folders, project_skill_folders
from heeded.agents.copilot.load.subagents import BUILT_IN, named, subagents
from heeded.agents.copilot.probe.package import package_cache
from heeded.agents.copilot.probe.temp_home import build_home
from heeded.agents.shared import arguments
from heeded.agents.shared.definitions import (
    Definition,
)
from heeded.agents.shared.launching import PLACEHOLDER_KEY, Launch, ProbeRun, base_env, refuse_options
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.steps import StepTool, call_for, step_for
from heeded.agents.shared.temp_home import TempFolder
from heeded.model.errors import MeasureError
from heeded.model.resolution import Scenario, Step, ToolCall
from heeded.system.paths import inside, join
from heeded.system.world import World

_MANAGED = "/etc/github-copilot"
_KEPT = (instructions.EXTRA_FOLDERS, skills.EXTRA_FOLDERS, skills.BUDGET_VARIABLE)
_TRUSTING = ("COPILOT_ALLOW_ALL", "GITHUB_COPILOT_PROMPT_MODE_*")
_REFUSED_OPTIONS = (
    *("-r", "--resume", "--continue", "--connect"),
    *("--remote", "--remote-export", "--acp", "-w", "--worktree"),
)
_REPLACED_OPTIONS = (
    *("--config-dir", "--plugin-dir", "--output-format", "-i", "--interactive"),
    *("--log-dir", "--usage-output-file", "-p", "--prompt"),
)
_STARTS_SERVERS = ("--additional-mcp-config", "--enable-mcp-server")
_ANY_MODEL = "heeded-probe"
_TOOLS = (
    StepTool("view", "read", "path", {"forceReadLargeFiles": True}),
    StepTool("skill", "skill", "skill"),
    StepTool("task", "subagent", "agent_type", {"name": "probe", "description": "Probe", "prompt": "Answer briefly."}),
)


def command(run: ProbeRun) -> Launch:
    world = run.world
    layout = find_layout(world)
    _refuse_policy_hooks(run)
    env = base_env(run, (*_KEPT, *(_TRUSTING if run.run_hooks else ())))
    stand_in = os.path.join(run.scratch, "home")
    home = os.path.join(stand_in, ".copilot")
    plugin_folders = build_home(run, layout, home)
    aliases = {home: layout.home}
    # COPILOT_HOME turns ~/.agents/skills off, and another HOME changes the search for skills if that passes home.
    if layout.moved_by or world.home in (layout.cwd, *layout.inherited):
        env["COPILOT_HOME"] = home
    else:
        TempFolder(world, world.home, stand_in).link(".agents/skills")
        env |= dict.fromkeys(("HOME", "USERPROFILE"), stand_in)
    cache = package_cache(run)
    env |= _provider(run, layout) | {"COPILOT_PKG_CACHE_HOME": cache}
    env |= dict.fromkeys(("COPILOT_CACHE_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"), join(run.scratch, "cache"))
    changed = [
        "~/.copilot was a scratch folder with copies of the settings and instructions, and no login.",
        "It ran offline with the recorder as its provider.",
        *([] if inside(cache, run.scratch) else [f"It unpacked itself in {cache}, which is kept for the next probe."]),
    ]
    unseen = [
        "What signing in adds: an organisation's instructions and agents, and memories.",
        "A newer version that the agent has downloaded for itself.",
    ]
    options = [*_user_arguments(run), *(f"--plugin-dir={folder}" for folder in plugin_folders)]
    if not run.run_hooks:
        changed.append("Hooks, MCP servers and extensions were off; plugins gave only skills, agents and commands.")
        unseen.append("Text from hooks, MCP servers and extensions.")
        options += [f"--disable-mcp-server={name}" for name in _servers_of_agents(world, layout)]
        if is_trusted(world, layout):
            changed.append("The folder was not trusted; its skillDirectories were passed as a variable.")
            folders = [*listed_folders(world, layout, skills.EXTRA_FOLDERS), *project_skill_folders(world, layout)[1]]
            env[skills.EXTRA_FOLDERS] = ",".join(folders)
    if run.scenario.steps:
        options.append("--allow-all-paths")
    managed = world.disk.is_file(world.system(f"{_MANAGED}/managed-settings.json"))
    return Launch(
        argv=(run.program, *options, "--no-auto-update", "--output-format=json", f"--prompt={run.scenario.prompt}"),
        env=env,
        changed=tuple(changed),
        unseen=tuple(unseen),
        aliases=aliases,
        needs_sandbox="its managed settings can name endpoints that a probe cannot override" if managed else None,
    )


def tool_call(world: World, step: Step) -> ToolCall:
    if step.kind == "list":
        step = Step("read", step.target)
    elif step.kind == "subagent":
        agents = _subagents(world, find_layout(world))
        if agent := named(agents, step.target):
            step = Step("subagent", agent.name)
        elif step.target not in BUILT_IN:
            known = ", ".join([*(each.name for each in agents), *BUILT_IN])
            raise MeasureError(f"Copilot CLI has no subagent {step.target!r}: choose from {known}")
    return call_for(_TOOLS, step, "Copilot CLI")


def step(world: World, call: ToolCall) -> Step:
    found = step_for(_TOOLS, call, lambda path: join(find_layout(world).cwd, path))
    return Step("list", found.target) if found.kind == "read" and world.disk.is_folder(found.target) else found


def _user_arguments(run: ProbeRun) -> list[str]:
    sharing = [each.partition("=")[0] for each in run.world.args if each.startswith(("--share", "--environment-"))]
    refuse_options(run, "Copilot CLI", (*_REFUSED_OPTIONS, *sharing))
    given = arguments.without(run.world.args, *_REPLACED_OPTIONS)
    if run.run_hooks:
        return given
    return [each for each in arguments.without(given, *_STARTS_SERVERS) if each != "--trust-folder"]


def _provider(run: ProbeRun, layout: Locations) -> dict[str, str]:
    """Return variables that make the recorder its provider, with a model, since a custom provider has no default."""
    model = run.world.env.get("COPILOT_MODEL") or layout.settings.get("model")
    env = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_BASE_URL": f"{run.url}/v1",
        "COPILOT_PROVIDER_API_KEY": PLACEHOLDER_KEY,
        "COPILOT_PROVIDER_WIRE_API": "completions",
    }
    if isinstance(model, str) and model != "auto":
        return env | {"COPILOT_MODEL": model}
    return env | {"COPILOT_MODEL": _ANY_MODEL, "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "1000000"}


def _subagents(world: World, layout: Locations) -> list[Definition]:
    return subagents(world, layout, Ledger(world, SPEC, Scenario()))


def _servers_of_agents(world: World, layout: Locations) -> list[str]:
    """Return the MCP servers of custom agents, which start whether or not the folder is trusted."""
    tables = (
        agent.header.fields.get(key) for agent in _subagents(world, layout) for key in ("mcp-servers", "mcpServers")
    )
    return sorted({str(name) for table in tables if isinstance(table, dict) for name in table})


def _refuse_policy_hooks(run: ProbeRun) -> None:
    world = run.world
    policies = [
        *world.disk.walk(world.system(f"{_MANAGED}/policy.d")),
        world.system(f"{_MANAGED}/managed-settings.json"),
    ]
    for path in () if run.run_hooks else policies:
        if '"hooks"' in world.disk.text_or_empty(path):
            raise MeasureError(f"refusing to probe Copilot CLI: the hooks in {world.shown(path)} cannot be turned off")
