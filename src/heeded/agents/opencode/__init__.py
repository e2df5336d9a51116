"""OpenCode."""

from typing import TYPE_CHECKING

from heeded.agents.protocol import Agent, AgentSpec, LazyModules, Switch
from heeded.agents.shared.reasons import Reason
from heeded.system.places import Places

_SHADOWED = Reason(
    "{by} hides it", "Move its text into {by}, or list it under instructions in opencode.json.", "shadowed"
)

SPEC = AgentSpec(
    name="opencode",
    title="OpenCode",
    rank=4,
    versions=("1.19.5",),
    places=Places(
        frozenset({"AGENTS.md", "CLAUDE.md", "CONTEXT.md"}),
        frozenset({".opencode", ".config/opencode", ".claude"}),
        frozenset({"/etc/opencode"}),
    ),
    main_file="AGENTS.md",
    signs=(".opencode", "opencode.json", "opencode.jsonc"),
    commit_mark=r": opencode\b|@opencode\.ai",
    settings_files=("opencode.json", "opencode.jsonc"),
    skill_folder=".agents/skills",
    dialect="chat",
    executable="opencode",
    package="opencode-ai",
    native="opencode-{os}-{arch}/bin/opencode",
    server_tools=("{}_",),
    switches={
        "skill": Switch('put "NAME": "deny" under permission.skill in opencode.json'),
        "subagent": Switch('put "NAME": "deny" under permission.task in opencode.json'),
        "mcp": Switch('put "NAME": {"enabled": false} under mcp in opencode.json'),
    },
    reasons={
        "shadowed_by_agents_md": _SHADOWED,
        "shadowed_by_claude_md": _SHADOWED,
        "glob_not_matched": Reason("no entry under instructions in {by} matches it"),
        "setting_overridden": Reason(
            "the instructions list in {by} replaces the one that names it", "Merge the two lists.", "shadowed"
        ),
        "same_name_race": Reason(
            "{by} has the same name, and either may win in a given run", "Rename one of the two.", "shadowed"
        ),
        "search_cut_short": Reason("heeded follows a ** through 20,000 folders, and there are more"),
        "remote_source": Reason("it is fetched at each start"),
        "agent_not_selected": Reason("it is the prompt of the primary agent {by}, which is not the one in use"),
        "command_on_demand": Reason("it is sent when the user types the command"),
    },
)


if TYPE_CHECKING:
    from heeded.agents import opencode as _modules
    from heeded.agents.opencode import add_ons, config, origins, probe, remedies, resolve, sessions, trial  # noqa: F401
else:
    _modules = LazyModules(__name__)

AGENT = Agent(
    spec=SPEC,
    loader=lambda: _modules.resolve,
    secret_sources=lambda world: _modules.config.secret_sources(world),
    add_ons=lambda world: _modules.add_ons.add_ons(world),
    conditions=lambda world: _modules.config.conditions(world),
    remedies=lambda world, load: _modules.remedies.remedies(world, load),
    probe=lambda: _modules.probe,
    origins=lambda: _modules.origins,
    sessions=lambda: _modules.sessions,
    log_store=lambda world: _modules.config.log_store(world),
    database=lambda: _modules.sessions,
    trial=lambda: _modules.trial,
)
