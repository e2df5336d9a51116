"""The ways in which teammates' machines differ for Claude Code."""

import json
from collections.abc import Iterator

from heeded.agents.claude.load.agents_md import FLAG
from heeded.agents.claude.load.config import FLAG_CACHE, FLAG_GATES, PROVIDERS, Config
from heeded.agents.protocol import MachineCondition
from heeded.system.paths import join
from heeded.system.world import World


def conditions(world: World) -> Iterator[MachineCondition]:
    config = Config(world)
    direct: dict[str, str | None] = dict.fromkeys((*FLAG_GATES, *PROVIDERS))
    for name, value, about in (
        ("flag on", True, "The remote AGENTS.md flag is cached as on."),
        ("flag off", False, "The remote AGENTS.md flag is cached as off."),
        ("flag unavailable", None, "The remote AGENTS.md flag has never been fetched."),
    ):
        yield MachineCondition(name=name, about=about, env=direct, files=_with_flag(config, value), flag=FLAG)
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
    flags = {name: each for name, each in cached.items() if name != FLAG} if isinstance(cached, dict) else {}
    state = config.state | {FLAG_CACHE: flags if value is None else flags | {FLAG: value}}
    return {config.world.disk.real(config.state_file): json.dumps(state).encode()}
