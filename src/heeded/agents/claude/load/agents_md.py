"""Whether and how Claude Code reads AGENTS.md, which a built-in plugin behind a remote flag decides."""

from msgspec import Struct

from heeded.agents.claude import Since
from heeded.agents.claude.load.config import Config
from heeded.agents.claude.load.settings import Source
from heeded.agents.shared.reasons import Skip
from heeded.model.record import Flag
from heeded.text.settings import lookup

FLAG = "tengu_agents_md_mod"
PLUGIN = "agents-md@builtin"
OPTIONS = ("pluginConfigs", PLUGIN, "options")
FALLBACK, BOTH = "claude-md-or-agents-md", "claude-md-and-agents-md"
CHOICES = (FALLBACK, BOTH, "claude-md", "managed-only")
_OLD_CHOICES = {"agents-fallback": FALLBACK, "both": BOTH, "none": "managed-only"}
_TRUSTED: tuple[Source, ...] = ("user", "flag", "managed")


class Policy(Struct, frozen=True):
    flag: Flag
    choice: str
    off: Skip | None = None
    """Why no AGENTS.md loads, whatever lies beside it."""


def policy(config: Config) -> Policy:
    world, flag = config.world, config.flag(FLAG)
    choice, by = _chosen(config)
    if not world.at_least(Since.AGENTS_MD) and (by is None or flag.state != "on"):
        return Policy(Flag(FLAG, "not_applicable", "version"), "claude-md", Skip("version_too_old"))
    if flag.state == "off":
        return Policy(flag, "claude-md", Skip("flag_off", FLAG))
    if flag.state != "on" and not world.at_least(Since.AGENTS_MD_WITHOUT_FLAG):
        return Policy(flag, "claude-md", Skip("flag_unavailable", flag.gate))
    switch = config.setter("enabledPlugins", PLUGIN)
    if switch and config.get("enabledPlugins", PLUGIN) is False:
        return Policy(flag, "claude-md", Skip("plugin_disabled", switch.path))
    hooks = config.setter("disableAllHooks")
    if hooks and config.get("disableAllHooks") and not world.at_least(Since.AGENTS_MD_WITHOUT_HOOKS):
        return Policy(flag, "claude-md", Skip("plugin_disabled", hooks.path))
    off = {"claude-md": "mode_claude_md", "managed-only": "mode_managed_only"}.get(choice)
    return Policy(flag, choice, Skip(off, by) if off else None)


def _chosen(config: Config) -> tuple[str, str | None]:
    """Return the choice and the file that makes it. The option's older name counts unless the newer is changed."""
    layer = config.setter(*OPTIONS, "instructionFiles", sources=_TRUSTED)
    if layer and config.world.at_least(Since.AGENTS_MD):
        choice = lookup(layer.values, *OPTIONS, "instructionFiles")
        if choice in CHOICES and choice != FALLBACK:
            return choice, layer.path
    if layer := config.setter(*OPTIONS, "projectInstructions", sources=_TRUSTED):
        return _OLD_CHOICES.get(str(lookup(layer.values, *OPTIONS, "projectInstructions")), "claude-md"), layer.path
    return FALLBACK, None
