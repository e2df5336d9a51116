"""Starting OpenCode against the recorder.

Left alone it edits each settings file that it reads, installs packages in each settings folder, imports the tools
that it finds there and leaves a file in `.git`. So it gets copies of all those.
"""

import json
import os
import re
from typing import Any

from msgspec.structs import replace

from heeded.agents.opencode.load.config import (
    CONTENT,
    FILE_NAMES,
    MANAGED_VARIABLE,
    NO_PROJECT,
    OWN_FOLDER,
    Config,
    is_url,
)
from heeded.agents.opencode.load.headers import runs_code
from heeded.agents.opencode.load.listing import skill_files
from heeded.agents.opencode.load.profiles import Profiles, markdown_files
from heeded.agents.opencode.load.search import below, name_matches, searches
from heeded.agents.opencode.probe.temp_home import LinkedDisk
from heeded.agents.shared import arguments
from heeded.agents.shared.launching import PLACEHOLDER_KEY, Launch, ProbeRun, base_env, refuse_options
from heeded.agents.shared.steps import StepTool, call_for, step_for
from heeded.agents.shared.temp_home import link_in, write_private
from heeded.model.errors import MeasureError
from heeded.model.resolution import Step, ToolCall
from heeded.system.paths import ancestors, join
from heeded.system.world import World
from heeded.text.globs import expand_braces
from heeded.text.secrets import is_secret
from heeded.text.settings import lookup, merged

_MODEL = "heeded/probe"
_RIPGREP = "opencode/bin/rg"
_VARIABLES = ("OPENCODE_DISABLE_CLAUDE_CODE*", "OPENCODE_DISABLE_EXTERNAL_SKILLS", "OPENCODE_PERMISSION", NO_PROJECT)
_SWITCHED_ON = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
_SENDING_KEYS = ("provider", "providers", "disabled_providers", "references", "reference", "enterprise", "experimental")
_CODE_KEYS = ("mcp", "plugin", "plugins", "lsp", "formatter", "shell")
_CODE_FOLDERS = ("tool", "tools", "plugin", "plugins")
_REPLACED_OPTIONS = ("-m", "--model", "--format", "--title", "--dir", "--variant", "--port")
# `run` does not take these.
_INTERACTIVE_OPTIONS = ("--prompt", "--hostname", "--mdns-domain", "--cors", "--replay-limit")
_INTERACTIVE_SWITCHES = ("-i", "--interactive", "--mdns", "--mini", "--no-replay")
_REFUSED_OPTIONS = ("--attach", "--share", "--command", "-c", "--continue", "-s", "--session")
_TOOLS = (
    StepTool("read", "read", "filePath"),
    StepTool("write", "write", "filePath"),
    StepTool("edit", "write", "filePath"),
    StepTool("bash", "shell", "command", {"description": "Probe"}),
    StepTool("skill", "skill", "name"),
    StepTool("task", "subagent", "subagent_type", {"description": "Probe", "prompt": "Reply with ok."}),
)


def command(run: ProbeRun) -> Launch:
    world = run.world
    config = Config(replace(world, env={name: value for name, value in world.env.items() if not is_secret(name)}))
    _refuse_if_unsafe(run, config)
    links = LinkedDisk(run)
    in_links = any(world.disk.kind(join(folder, name)) for folder in config.walk for name in (OWN_FOLDER, *FILE_NAMES))
    _copy_settings(run, config, links, in_links)
    _open_for_patterns(config, links, in_links)
    # Its skill tool needs ripgrep, which it downloads if there is none.
    cache = world.env.get("XDG_CACHE_HOME") or join(world.home, ".cache")
    link_in(world, join(cache, _RIPGREP), join(run.scratch, "cache", _RIPGREP))
    start = links.at(config.cwd) if in_links else config.cwd
    changed = [
        "It ran with copies of the settings, without history or login, and with a provider of the probe's own.",
        "Nothing was fetched: no URL under instructions or skills, no reference, no organisation's settings.",
    ]
    unseen = ["What a URL, an organisation's remote settings or macOS managed preferences would add."]
    if in_links:
        changed.append("It started in a mirror of the project made of links, since it edits a project's settings.")
    if not run.run_hooks:
        changed.append("Plugins, custom tools, MCP servers, language servers and formatters were off.")
        unseen.append("Text from plugins and MCP servers.")
    options = world.args[1:] if world.args[:1] == ("run",) else world.args
    given = arguments.without(options, *_REPLACED_OPTIONS, *_INTERACTIVE_OPTIONS)
    given = [argument for argument in given if argument not in _INTERACTIVE_SWITCHES]
    own = ("run", run.scenario.prompt, "-m", _MODEL, "--format", "json", "--title", "probe", "--dir", start)
    return Launch(
        argv=(run.program, *own, *given),
        env=_environment(run, config, links) | _git_environment(run, config, links, in_links) | {"PWD": start},
        changed=tuple(changed),
        unseen=tuple(unseen),
        aliases=links.aliases,
        script=tuple(_moved(each.call or tool_call(world, each), links) for each in run.scenario.steps if in_links),
    )


def tool_call(world: World, step: Step) -> ToolCall:
    if step.kind in ("read", "list"):
        step = Step("read", os.path.relpath(step.target, Config(world).cwd))
    return call_for(_TOOLS, step, "OpenCode")


def step(world: World, call: ToolCall) -> Step:
    return step_for(_TOOLS, call, lambda path: join(world.cwd, path))


def _moved(call: ToolCall, links: LinkedDisk) -> ToolCall:
    path = str(call.input.get("filePath", ""))
    return ToolCall(call.name, call.input | {"filePath": links.at(path)}) if os.path.isabs(path) else call


def _refuse_if_unsafe(run: ProbeRun, config: Config) -> None:
    world = run.world
    refuse_options(run, "OpenCode", _REFUSED_OPTIONS)
    for folder in () if config.worktree else ancestors(run.scratch):
        if any(world.disk.kind(join(folder, name)) for name in (OWN_FOLDER, *FILE_NAMES)):
            raise MeasureError(
                f"refusing to probe OpenCode: it would edit the settings in {folder}; set TMPDIR elsewhere"
            )
    if run.run_hooks:
        return
    kinds = ("agent", "mode", "command")
    defined = [path for folder in config.folders for kind in kinds for path, _ in markdown_files(config, folder, kind)]
    loose = [path for path in world.candidates if world.places.kind_of(path) == "skill" and OWN_FOLDER in path]
    for path in (*defined, *loose, *skill_files(config)):
        if runs_code(world.disk, path):
            raise MeasureError(f"refusing to probe OpenCode: it would run the JavaScript header of {world.shown(path)}")


def _copy_settings(run: ProbeRun, config: Config, links: LinkedDisk, in_links: bool) -> None:
    links.open(run.world.home)
    links.open(config.managed_folder)
    folders, sources = list(config.folders), list(config.sources)
    if in_links:
        links.open(config.cwd)
        # Part of the agent reads these even where it is told to leave the project's settings alone.
        own = [folder for base in config.walk if run.world.disk.kind(folder := join(base, OWN_FOLDER))]
        folders += own
        sources += [source for folder in (*config.walk, *own) for source in config.read_in(folder)]
    for folder in dict.fromkeys(folders):
        links.open(folder, without=("package.json", "config", *(() if run.run_hooks else _CODE_FOLDERS)))
        # With these three in place it finds nothing to install.
        links.write(join(folder, ".gitignore"), "")
        links.write(join(folder, "package-lock.json"), '{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}')
        if not run.world.disk.is_folder(join(folder, "node_modules")):
            links.open(join(folder, "node_modules"))
        sources += config.read_in(folder, "config.json")
    for source in sources:
        if source.path != CONTENT:
            links.write(source.path, _safe_settings(run, source.written, {}))


def _safe_settings(run: ProbeRun, written: Any, own: dict[str, Any]) -> str:
    """Rewrite settings so that the agent cannot read into them what heeded did not. Broken ones stay broken."""
    if not isinstance(written, dict):
        return "{"
    dropped = (*_SENDING_KEYS, "enabled_providers", "share", "autoshare", *(() if run.run_hooks else _CODE_KEYS))
    values = {key: value for key, value in written.items() if key not in dropped}
    for key in ("instructions", "skills"):
        if isinstance(values.get(key), list):
            values[key] = [entry for entry in values[key] if not is_url(str(entry).lower())]
    if lookup(values, "skills", "urls"):
        values = merged(values, {"skills": {"urls": []}})
    return re.sub(r"\{(?=env:|file:)", r"\\u007b", json.dumps(merged(values, own)))


def _open_for_patterns(config: Config, links: LinkedDisk, in_links: bool) -> None:
    """Make real each folder that has a file which a `**` may match, since `**` stops at links."""
    disk = config.world.disk
    for entry, _ in config.instructions() if in_links else ():
        for search in searches(config, entry):
            if "**" not in search.pattern:
                continue
            endings = [pattern.rpartition("/")[2] for pattern in expand_braces(search.pattern)]
            for folder in below(disk, search.fixed_start(), hidden=True, links=False):
                if disk.is_link(folder):
                    links.open(os.path.dirname(folder))
                elif any(name_matches(ending, name, True) for ending in endings for name in disk.names(folder)):
                    links.open(folder)


def _environment(run: ProbeRun, config: Config, links: LinkedDisk) -> dict[str, str]:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{run.url}/v1", "apiKey": PLACEHOLDER_KEY},
        "models": {"probe": {}},
    }
    write_private(catalogue := join(run.scratch, "models.json"), "{}")
    called = [each.target for each in run.scenario.steps if each.kind == "subagent"]
    own = {
        "provider": {"heeded": provider},
        "enabled_providers": ["heeded"],
        "small_model": _MODEL,
        "snapshot": False,
        "agent": {name: {"model": _MODEL} for name in called if name in Profiles(config).enabled},
    }
    given: Any = next((source.written for source in config.sources if source.path == CONTENT), {})
    places = {
        "HOME": run.world.home,
        "XDG_CONFIG_HOME": os.path.dirname(config.user_folder),
        "OPENCODE_CONFIG": config.extra_file,
        "OPENCODE_CONFIG_DIR": config.extra_folder,
        MANAGED_VARIABLE: config.managed_folder,
    }
    return {
        **base_env(run, _VARIABLES),
        **{variable: links.at(path) for variable, path in places.items() if path},
        **{f"XDG_{kind}_HOME": join(run.scratch, kind.lower()) for kind in ("DATA", "STATE", "CACHE")},
        **{f"OPENCODE_DISABLE_{feature}": "1" for feature in _SWITCHED_ON},
        **({} if run.run_hooks else {"OPENCODE_PURE": "1"}),
        # Together these two cut its start-up to a third.
        "OPENCODE_MODELS_PATH": catalogue,
        "BUN_JSC_useDFGJIT": "0",
        "npm_config_cache": join(run.scratch, "npm"),
        CONTENT.strip("<>"): _safe_settings(run, given, own),
    }


def _git_environment(run: ProbeRun, config: Config, links: LinkedDisk, in_links: bool) -> dict[str, str]:
    """Return variables for an empty stand-in repository, since the agent leaves the project's id in its own."""
    if config.worktree is None:
        return {}
    stand_in = join(run.scratch, "git")
    write_private(join(stand_in, "HEAD"), "ref: refs/heads/main\n")
    for name in ("objects", "refs"):
        os.mkdir(join(stand_in, name))
    return {"GIT_DIR": stand_in, "GIT_WORK_TREE": links.at(config.worktree) if in_links else config.worktree}
