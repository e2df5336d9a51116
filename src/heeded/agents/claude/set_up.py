"""Parts of a set-up that look as if they gave Claude Code some text, and do not."""

import re

from heeded.agents.claude.config import Settings
from heeded.agents.claude.definitions import MANIFEST, Plugin, chosen_plugins, source_folders
from heeded.agents.claude.listing import BUILT_IN
from heeded.agents.claude.steps import Simulation, find_styles, skills_to_preload, style_name
from heeded.agents.shared.definitions import SourceFolder
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.reasons import Skip
from heeded.agents.shared.strays import (
    dead_link,
    notice_added_folder,
    notice_wrong_file,
    notice_wrong_folders,
    skip_stray_skills,
)
from heeded.system.paths import inside, join
from heeded.system.places import CONTENT_FOLDERS

_RIGHT_FOLDERS = {"skill": "skills", "agent": "agents", "subagents": "agents", "sub-agents": "agents"}
_RIGHT_FOLDERS |= {"rule": "rules", "command": "commands", "output-style": "output-styles"}
_PLUGIN_PARTS = {f".claude-plugin/{part}": part for part in ("skills", "agents", "commands", "output-styles")}
_BUILT_IN_STYLES = ("default", "explanatory", "learning", "proactive", "concise")
_WITH_VARIABLE = (
    "If it should apply, give the folder to --add-dir and set CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD=1."
)
_FOR_ADDED = {
    **dict.fromkeys(("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules"), _WITH_VARIABLE),
    **dict.fromkeys(
        (".claude/skills", ".claude/agents", ".claude/commands"),
        "If it should be listed, give the folder to --add-dir.",
    ),
}


def skip_strays(config: Settings, ledger: Ledger) -> None:
    own = (plugin for plugin in chosen_plugins(config) if _is_the_users(config, plugin) and not plugin.fault)
    of_plugins = [SourceFolder(place) for plugin in own for place in plugin.places("skills") if place != plugin.folder]
    skip_stray_skills(ledger, [*source_folders(config, "skills"), *of_plugins])
    for folder in (join(config.world.cwd, ".claude"), config.folder):
        for name in ("rules", "agents", "commands"):
            if skip := dead_link(config.world.disk, join(folder, name)):
                ledger.skip_for(join(folder, name), CONTENT_FOLDERS[name], skip)


def check_set_up(simulation: Simulation, ledger: Ledger) -> None:
    config = simulation.config
    if config.stripped:
        return
    for folder in dict.fromkeys((join(config.world.root, ".claude"), config.folder)):
        notice_wrong_folders(ledger, folder, _RIGHT_FOLDERS)
        for name in config.world.disk.names(folder):
            if name.lower() in ("rules.md", "instructions.md"):
                notice_wrong_file(ledger, join(folder, name), join(folder, "CLAUDE.md"))
    _check_added_folders(config, ledger)
    _check_plugins(config, ledger)
    _check_style(config, ledger)
    _check_preloads(simulation, ledger)


def _check_added_folders(config: Settings, ledger: Ledger) -> None:
    world = config.world
    folders = {
        world.expand(each): "additionalDirectories" for each, _ in config.each("permissions", "additionalDirectories")
    }
    for folder, by in (folders | dict.fromkeys(config.added, "--add-dir")).items():
        fixes = dict(_FOR_ADDED)
        if not world.disk.exists(join(folder, "CLAUDE.md")):
            fixes["AGENTS.md"] = f"{_WITH_VARIABLE} It also needs a CLAUDE.md beside it that is a link to it."
        notice_added_folder(ledger, folder, by, fixes)


def _is_the_users(config: Settings, plugin: Plugin) -> bool:
    """Return whether the user can change a plugin, unlike one that is installed from elsewhere."""
    return not inside(plugin.folder, config.plugin_store)


def _check_plugins(config: Settings, ledger: Ledger) -> None:
    disk, chosen = config.world.disk, chosen_plugins(config)
    for plugin in chosen:
        if fault := plugin.fault:
            message = f"Claude Code drops the whole plugin because of {ledger.shown(fault.path)}: {fault.cause}."
            ledger.notice("broken-settings", fault.path, fault.line, message, fault.fix)
            continue
        standing = [path for path in disk.walk(join(plugin.folder, "rules"), depth=2) if path.endswith(".md")]
        if _is_the_users(config, plugin):
            notice_wrong_folders(ledger, plugin.folder, _PLUGIN_PARTS)
            _check_unlisted(config, ledger, plugin)
            standing += filter(disk.is_file, (join(plugin.folder, name) for name in ("CLAUDE.md", "AGENTS.md")))
        for path in standing:
            if ledger.status(path) != "loaded":
                message = (
                    f"Claude Code does not load {ledger.shown(path)} with the plugin: a "
                    f"plugin brings no rules or CLAUDE.md."
                )
                fix = "If it is for the plugin's users, make it a skill, or copy it into their .claude/rules."
                ledger.notice("left-out", path, None, message, fix)
    for name in disk.names(config.plugin_store):
        folder = join(config.plugin_store, name)
        if disk.is_file(path := join(folder, MANIFEST)) and all(
            disk.real(each.folder) != disk.real(folder) for each in chosen
        ):
            message = f"Claude Code does not load the plugin of {ledger.shown(path)}: lying there does not install it."
            ledger.notice(
                "left-out", path, None, message, "Give its folder to --plugin-dir, or move it into ~/.claude/skills."
            )


def _check_unlisted(config: Settings, ledger: Ledger, plugin: Plugin) -> None:
    for part in ("agents", "commands"):
        for path in config.world.disk.walk(join(plugin.folder, part), depth=0):
            if path.endswith(".md") and not any(inside(path, place) for place in plugin.places(part)):
                cause = f"the list under {part} in the plugin's manifest replaces that folder"
                message = f"Claude Code does not load {ledger.shown(path)}: {cause}."
                ledger.notice("left-out", path, None, message, "If it should be offered, add it to the list.")


def _check_style(config: Settings, ledger: Ledger) -> None:
    layer = config.setter("outputStyle")
    chosen = layer.values["outputStyle"] if layer else ""
    if not (layer and chosen) or chosen.lower() in _BUILT_IN_STYLES:
        return
    styles = find_styles(config)
    if any(style_name(style) == chosen for style in styles):
        return
    says = f"Claude Code sends no output style for outputStyle in {ledger.shown(layer.path)}"
    meant = next(
        (each for each in styles if _loosely(chosen) in (_loosely(each.name), _loosely(style_name(each)))), None
    )
    if meant:
        message = f"{says}: the style in {ledger.shown(meant.path)} goes by the name {style_name(meant)}."
        ledger.notice_at("ignored-setting", layer.path, '"outputStyle"', message, f'Set it to "{style_name(meant)}".')
    else:
        fix = "Name a style from .claude/output-styles, or add this one there."
        ledger.notice_at("left-out", layer.path, '"outputStyle"', f"{says}: no style here has that name.", fix)


def _loosely(name: str) -> str:
    """Return a name without its plugin, folder, ending, case and punctuation."""
    return re.sub(r"[\W_]", "", re.split(r"[:/]", name)[-1].lower().removesuffix(".md"))


def _check_preloads(simulation: Simulation, ledger: Ledger) -> None:
    config = simulation.config
    for subagent in simulation.subagents.values():
        path = subagent.path
        for name in () if path.startswith("<") or inside(path, config.plugin_store) else skills_to_preload(subagent):
            says = f"Claude Code does not preload the skill {name} for {ledger.shown(path)}"
            found = simulation.skills.preloaded(name)
            if isinstance(found, Skip):
                check = "ignored-key" if found.reason == "model_invocation_disabled" else "left-out"
                ledger.notice_at(check, path, "skills:", f"{says}: {found.detail}.", found.fix or "")
            elif found is None and name not in BUILT_IN:
                fix = "Name the skill's folder, or install the skill."
                ledger.notice_at("left-out", path, "skills:", f"{says}: no skill here has that name.", fix)
            elif subagent.name == config.main_agent:
                message = f"{says}: skills counts only for a subagent, and this runs as the main conversation."
                ledger.notice_at("left-out", path, "skills:", message, "Move the skill's text into the file.")
