"""Predicting what Claude Code loads, and the ways in which teammates' machines differ for it."""

import json
import os
from collections.abc import Iterator, Sequence

from heeded.agents.claude import SPEC
from heeded.agents.claude.load.config import FLAG_CACHE, FLAG_GATES, PROVIDERS, Config
from heeded.agents.claude.load.instructions import AGENTS_MD_FLAG, agents_md_policy
from heeded.agents.claude.load.not_loaded import Notices, NotLoaded
from heeded.agents.claude.load.steps import Simulation
from heeded.agents.protocol import MachineCondition
from heeded.agents.shared.ledger import Ledger
from heeded.model.errors import OverLimit
from heeded.model.record import Load
from heeded.model.resolution import Resolution, Scenario
from heeded.system.paths import inside, join
from heeded.system.world import World


def resolve(world: World, scenario: Scenario) -> Resolution:
    ledger, config = Ledger(world, SPEC, scenario), Config(world)
    _check_it_starts(config, ledger)
    simulation = Simulation(config, ledger)
    simulation.start()
    simulation.ask(scenario.prompt)
    not_loaded = NotLoaded(simulation, ledger)
    if not world.loads_only:
        not_loaded.defer_nested()
    for ledger.step, step in enumerate(scenario.steps, 1):
        simulation.take(step)
    not_loaded.explain_losses()
    if not world.loads_only:
        not_loaded.sweep()
        notices = Notices(config, ledger)
        notices.about_settings()
        notices.about_files([*simulation.files, *not_loaded.waiting])
        notices.about_scopes(simulation.instructions.scoped)
        notices.about_definitions([*simulation.skills.known, *not_loaded.nested_skills, *simulation.subagents.values()])
    return ledger.finish(mode)


def mode(world: World, loads: Sequence[Load]) -> str:
    """Name the mode after the project's own files at start-up. The user's and managed files do not count."""
    config = Config(world)
    if agents_md_policy(config).choice == "managed-only" and not config.instructions_off:
        return "managed-only"
    names: set[str] = set()
    imported: set[str] = set()
    for load in loads:
        found_as = world.absolute(load.link or load.path)
        is_personal = found_as == join(config.folder, "CLAUDE.md") or inside(found_as, config.managed_folder)
        if load.reached and load.trigger is None and not is_personal:
            (imported if load.kind == "import" else names).add(os.path.basename(found_as))
    has_claude_md = not names.isdisjoint(("CLAUDE.md", "CLAUDE.local.md"))
    if "AGENTS.md" in names:
        return "both" if has_claude_md else "agents-md"
    if "AGENTS.md" in imported:
        return "import"
    return "claude-md" if has_claude_md else "none"


def _check_it_starts(config: Config, ledger: Ledger) -> None:
    shown = config.world.shown
    if isinstance(error := config.state_error, OverLimit):
        ledger.note(f"The approvals and flags in {shown(config.state_file)} are left out: {error.cause}.")
    elif error:
        cause = f"{shown(config.state_file)} is {error}."
        ledger.halt(config.state_file, error.line, cause, "Correct the file, or move it aside.")
    for layer in config.layers:
        if layer.source == "flag" and not layer.path.startswith("<") and not config.world.disk.exists(layer.path):
            ledger.halt(layer.path, None, f"{shown(layer.path)}, given to --settings, is missing.", "Correct the path.")
    if unknown := sorted(config.sources - {"user", "project", "local", "flag", "managed"}):
        ledger.halt("<--setting-sources>", None, f"{unknown[0]} is no setting source.", "Use user, project or local.")


def conditions(world: World) -> Iterator[MachineCondition]:
    config = Config(world)
    direct: dict[str, str | None] = dict.fromkeys((*FLAG_GATES, *PROVIDERS))
    for name, value, about in (
        ("flag on", True, "The remote AGENTS.md flag is cached as on."),
        ("flag off", False, "The remote AGENTS.md flag is cached as off."),
        ("flag unavailable", None, "The remote AGENTS.md flag has never been fetched."),
    ):
        yield MachineCondition(name=name, about=about, env=direct, files=_with_flag(config, value), flag=AGENTS_MD_FLAG)
    for name, variable, about in (
        ("telemetry off", "DISABLE_TELEMETRY", "Telemetry is off, and with it remote flags."),
        ("Bedrock", "CLAUDE_CODE_USE_BEDROCK", "The model comes from Amazon Bedrock, which has no remote flags."),
        ("Vertex", "CLAUDE_CODE_USE_VERTEX", "The model comes from Google Vertex AI, which has no remote flags."),
    ):
        yield MachineCondition(name=name, about=about, env=direct | {variable: "1"})
    yield MachineCondition(
        name="gateway",
        about="All traffic goes through a gateway, from which no remote flag was ever fetched.",
        env=direct | {"ANTHROPIC_BASE_URL": "https://gateway.invalid"},
        files=_with_flag(config, None),
    )
    yield MachineCondition(
        name="200k model",
        about="The model has a 200,000-token window, which leaves less room for skill descriptions.",
        args=("--model", "claude-haiku-4-5"),
    )
    personal = join(world.root, "CLAUDE.local.md")
    if not world.disk.exists(personal):
        yield MachineCondition(
            name="local override", about="A teammate keeps a CLAUDE.local.md.", files={personal: b"Personal notes.\n"}
        )


def _with_flag(config: Config, value: bool | None) -> dict[str, bytes]:
    cached = config.state.get(FLAG_CACHE)
    flags = {name: each for name, each in cached.items() if name != AGENTS_MD_FLAG} if isinstance(cached, dict) else {}
    state = config.state | {FLAG_CACHE: flags if value is None else flags | {AGENTS_MD_FLAG: value}}
    return {config.world.disk.real(config.state_file): json.dumps(state).encode()}
