"""Gemini CLI."""

from typing import TYPE_CHECKING

from heeded.agents.protocol import Agent, AgentSpec, LazyModules, Switch
from heeded.agents.shared.reasons import Reason
from heeded.system.places import Places

SPEC = AgentSpec(
    name="gemini",
    title="Gemini CLI",
    rank=3,
    versions=("0.72.0",),
    places=Places(
        frozenset({"GEMINI.md", "GEMINI.local.md", "CONTEXT.md", "MEMORY.md"}),
        frozenset({".gemini"}),
        frozenset({"/etc/gemini-cli"}),
    ),
    main_file="GEMINI.md",
    signs=("GEMINI.md", ".gemini"),
    no_signs=(".gemini/config.yaml", ".gemini/style*guide.md"),
    commit_mark=r"gemini[- ]cli|co-authored-by: gemini\b(?!-code-assist)",
    settings_files=(".env", ".geminiignore"),
    expands_imports=True,
    deletes_logs_after=(30, "general.sessionRetention"),
    skill_folder=".agents/skills",
    dialect="generate_content",
    executable="gemini",
    package="@google/gemini-cli",
    case_env={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
    server_tools=("mcp_{}_", "{}__"),
    switches={
        "skill": Switch('add "NAME" to skills.disabled in .gemini/settings.json'),
        "subagent": Switch("set agents.overrides.NAME.enabled to false in .gemini/settings.json"),
        "mcp": Switch('add "NAME" to mcp.excluded in .gemini/settings.json'),
    },
    reasons={
        "untrusted_folder": Reason("the folder is not trusted, so a headless run stops", is_switch=True),
        "untrusted_settings": Reason(
            "--skip-trust leaves out {by}, which names it",
            "Set GEMINI_CLI_TRUST_WORKSPACE=true in place of --skip-trust.",
            "ignored-setting",
        ),
        "system_md_not_enabled": Reason("it is the system prompt only where GEMINI_SYSTEM_MD says so"),
        "system_prompt_replaced": Reason("{by} replaces the system prompt, which holds the listing", is_switch=True),
        "subagent_unapproved": Reason(
            "a project's subagent is offered only once you have approved its present text", is_switch=True
        ),
        "subagent_link": Reason("a subagent's file may not be a link", "Replace the link with a copy.", "unreadable"),
        "remote_subagent": Reason("it is listed only if its server answers"),
        "command_on_demand": Reason("it is sent when the user types the command"),
        "skill_listing_off": Reason("{by} turns skills off", is_switch=True),
        "plugin_disabled": Reason("{by} turns its extension off", is_switch=True),
        "invalid_manifest": Reason(
            "{by} is missing or lacks a valid name or version",
            "Give it a version, and a name of letters, digits and hyphens.",
            "broken-settings",
        ),
    },
)


if TYPE_CHECKING:
    from heeded.agents import gemini as _modules
    from heeded.agents.gemini import add_ons, origins, probe, remedies, resolve, sessions, settings, trial  # noqa: F401
else:
    _modules = LazyModules(__name__)

AGENT = Agent(
    spec=SPEC,
    loader=lambda: _modules.resolve,
    secret_sources=lambda world: _modules.settings.secret_sources(world),
    add_ons=lambda world: _modules.add_ons.add_ons(world),
    conditions=lambda world: _modules.settings.conditions(world),
    remedies=lambda world, load: _modules.remedies.remedies(world, load),
    probe=lambda: _modules.probe,
    origins=lambda: _modules.origins,
    sessions=lambda: _modules.sessions,
    log_store=lambda world: _modules.settings.log_store(world),
    trial=lambda: _modules.trial,
)
