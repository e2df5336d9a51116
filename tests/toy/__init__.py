"""A toy agent: it sends TOY.md, up to 100 bytes."""

from heeded.agents.protocol import AgentSpec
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
