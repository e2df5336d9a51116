"""GitHub Copilot CLI."""

from typing import TYPE_CHECKING

from heeded.agents.protocol import Agent, AgentSpec, LazyModules, PathRule, Switch
from heeded.agents.shared.reasons import Reason
from heeded.system.places import Places

_UNLIST = Switch("put `disable-model-invocation: true` in its front matter", keeps_typing=True)
_DISABLE = Switch('add "NAME" to disabledSkills in ~/.copilot/settings.json')

SPEC = AgentSpec(
    name="copilot",
    title="Copilot CLI",
    rank=5,
    versions=("1.0.102",),
    places=Places(
        frozenset({"copilot-instructions.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md"}),
        frozenset({".github", ".copilot", ".claude"}),
        frozenset({"/etc/github-copilot"}),
    ),
    main_file=".github/copilot-instructions.md",
    signs=(".github/copilot-instructions.md", ".github/instructions", ".github/skills", ".github/agents"),
    # Its reviews and its cloud agent commit under other accounts.
    commit_mark=r"223556219\+copilot@|: (?:github )?copilot(?: cli)? <copilot@github\.com>",
    expands_imports=True,
    skill_folder=".github/skills",
    path_rule=PathRule(".github/instructions/{name}.instructions.md", 'applyTo: "{commas}"'),
    server_tools=("{}-",),
    switches={
        **dict.fromkeys(("skill", "command"), _UNLIST),
        **dict.fromkeys(("skill of a plugin", "command of a plugin"), _DISABLE),
        "subagent": Switch('add "NAME" to subagents.disabledSubagents in ~/.copilot/settings.json'),
        "mcp": Switch("run `copilot mcp disable NAME`"),
    },
    reasons={
        "middle_folder": Reason("rule folders between the repository's root and the start folder are passed over"),
        "link_outside_root": Reason(
            "a nested instruction file may not be a link out of the repository",
            "Move its target into the repository.",
            "wrong-name",
        ),
        "import_outside_root": Reason(
            "{via} imports it from outside the folder that imports must stay in",
            "Move it into the repository, or beside the user's instruction file.",
            "import-lost",
        ),
        "import_limit": Reason(
            "an instruction file may import at most 64 files and 512 KiB",
            "Import fewer or smaller files.",
            "import-lost",
        ),
        "description_too_long": Reason(
            "its description is over 1,024 characters", "Shorten the description.", "front-matter"
        ),
        "plugin_disabled": Reason("its plugin is not enabled", is_switch=True),
        "untrusted_settings": Reason("{by} names its folder, and counts only in a trusted project", is_switch=True),
    },
    dialect="chat",
    executable="copilot",
    package="@github/copilot",
    native="@github/copilot-{os}-{arch}/copilot",
    case_env={"COPILOT_MODEL": "gpt-4.1"},
)


if TYPE_CHECKING:
    from heeded.agents import copilot as _modules
    from heeded.agents.copilot import add_ons, layout, origins, probe, remedies, resolve, sessions, trial  # noqa: F401
else:
    _modules = LazyModules(__name__)

AGENT = Agent(
    spec=SPEC,
    loader=lambda: _modules.resolve,
    secret_sources=lambda world: _modules.layout.secret_sources(world),
    add_ons=lambda world: _modules.add_ons.add_ons(world),
    remedies=lambda world, load: _modules.remedies.remedies(world, load),
    probe=lambda: _modules.probe,
    origins=lambda: _modules.origins,
    sessions=lambda: _modules.sessions,
    log_store=lambda world: _modules.layout.log_store(world),
    trial=lambda: _modules.trial,
)
