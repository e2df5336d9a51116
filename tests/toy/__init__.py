"""A toy agent: it sends the user's TOY.md and one for each folder from the root down, and lists skills."""

from heeded.agents.protocol import Agent, AgentSpec, Loader, ProbeDriver
from heeded.system.places import Places

SPEC = AgentSpec(
    name="toy",
    title="Toy",
    versions=("1.0.0",),
    places=Places(frozenset({"TOY.md", "TOYS.md"}), frozenset({".toy"})),
    main_file="TOY.md",
    signs=("TOY.md",),
    skill_folder=".agents/skills",
    dialect="chat",
    executable="toy",
    package="toy",
)


def _loader() -> Loader:
    from . import load

    return load


def _probe() -> ProbeDriver:
    from . import probe

    return probe


# It has no settings, and so no secrets in them.
AGENT = Agent(spec=SPEC, loader=_loader, secret_sources=lambda world: [], probe=_probe)
