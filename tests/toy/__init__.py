"""A toy agent: it sends the user's TOY.md and one for each folder from the root down, and lists skills."""

from typing import TYPE_CHECKING

from heeded.agents.protocol import Agent, AgentSpec, LazyModules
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


if TYPE_CHECKING:
    from heeded.agents import toy as _modules

    from . import load, probe  # noqa: F401
else:
    _modules = LazyModules(__name__)

# It has no settings, and so no secrets in them.
AGENT = Agent(spec=SPEC, loader=lambda: _modules.load, secret_sources=lambda world: [], probe=lambda: _modules.probe)
