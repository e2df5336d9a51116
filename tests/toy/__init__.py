"""A toy agent: it sends TOY.md, up to 100 bytes."""

from heeded.agents.protocol import Agent, AgentSpec, Loader, ProbeDriver
from heeded.system.places import Places

SPEC = AgentSpec(
    name="toy",
    title="Toy",
    versions=("1.0.0",),
    places=Places(frozenset({"TOY.md"})),
    main_file="TOY.md",
    signs=("TOY.md",),
    dialect="chat",
    executable="toy",
    package="toy",
)


def _loader() -> Loader:
    from . import resolve

    return resolve


def _probe() -> ProbeDriver:
    from . import probe

    return probe


# It has no settings, and so no secrets in them.
AGENT = Agent(spec=SPEC, loader=_loader, secret_sources=lambda world: [], probe=_probe)
