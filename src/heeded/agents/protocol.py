"""What an agent's folder provides. Each part is a module, imported on first use."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

from msgspec import Struct

from heeded.agents.shared.reasons import OVER_LIMIT, REASONS, Reason
from heeded.agents.shared.unread import around_limits
from heeded.model.errors import OverLimit
from heeded.model.findings import Remedy
from heeded.model.record import Load
from heeded.model.resolution import Resolution
from heeded.model.scenario import Scenario, Step, ToolCall
from heeded.system.disk import Overlay
from heeded.system.places import Places
from heeded.system.world import World

if TYPE_CHECKING:
    from random import Random

    from heeded.agents.shared.launching import Command, Excerpt, Run
    from heeded.model.case import Case
    from heeded.wire.exchange import Request


class AgentSpec(Struct, frozen=True, kw_only=True):
    """`SPEC` in the folder's `__init__.py`."""

    name: str
    title: str
    rank: int = 100
    """Its place in tables."""
    versions: tuple[str, ...]
    """The versions that its cases were measured on, oldest first."""
    places: Places
    main_file: str
    """The instruction file that a project would write for it."""
    signs: tuple[str, ...] = ()
    """Names of files and folders that show that a project uses this agent."""
    settings_files: tuple[str, ...] = ()
    """Names of files outside its config folders that can change what it loads from their folder."""
    load_keys: Mapping[str, tuple[str, ...]] = {}
    """For settings files that it passes over when they are broken, by name: the keys that can change what loads."""
    personal_file: str | None = None
    """The instruction file that one person would write for it in a project, and not commit."""
    expands_imports: bool = False
    """Whether `@path` in an instruction file brings that file's text."""
    skill_folder: str | None = None
    """Where a project puts skills for it."""
    reasons: Mapping[str, Reason] = {}
    """Its own reason codes, and its own wording of shared ones."""
    dialect: str | None = None
    """A module of `heeded.wire`; None if the agent cannot be probed."""
    executable: str | None = None
    package: str | None = None
    """On npm."""
    native: str | None = None
    """The real program under `node_modules`, with `{os}` and `{arch}` as Node spells them."""
    case_env: Mapping[str, str] = {}
    """Variables with which its cases were recorded."""


class Resolver(Protocol):
    """`resolve.py`: the prediction. It reads through `world.disk` alone and starts nothing."""

    def resolve(self, world: World, scenario: Scenario) -> Resolution: ...

    def mode(self, world: World, loads: Sequence[Load]) -> str:
        """The loading mode that these loads, predicted or probed, amount to."""


class Launcher(Protocol):
    """`launch.py`: running the real agent."""

    def command(self, run: "Run") -> "Command":
        """Fill `run.scratch` and say what to start. Raise MeasureError if that cannot be done safely."""

    def tool_call(self, world: World, step: Step) -> ToolCall:
        """The call that makes the agent take a step. Raise MeasureError if it has none."""

    def step(self, world: World, call: ToolCall) -> Step:
        """What a call in a case amounts to."""


class RequestReader(Protocol):
    """`requests.py`: taking the agent's wrapping off what it sent."""

    def excerpts(self, run: "Run", turn: "Request") -> Iterator["Excerpt"]:
        """All user text in one request, history included, in order. It never consults the prediction."""


class Fixer(Protocol):
    """`remedies.py`, optional."""

    def remedies(self, world: World, load: Load) -> Iterator[Remedy]:
        """Ways to make a lost file of the project reach this agent, best first."""


class _CautiousFixer(Struct, frozen=True):
    """Offers no more remedies once one needs a file that is past a limit."""

    fixer: Fixer

    def remedies(self, world: World, load: Load) -> Iterator[Remedy]:
        with contextlib.suppress(OverLimit):
            yield from self.fixer.remedies(world, load) if load.reason not in OVER_LIMIT else ()


class Condition(Struct, frozen=True, kw_only=True):
    """A way in which one teammate's machine differs from another's, as changes to a world."""

    name: str
    about: str
    env: Mapping[str, str | None] = {}
    """None unsets a variable."""
    files: Overlay = {}
    args: tuple[str, ...] = ()
    flag: str | None = None
    """The remote flag whose value it changes, if that is all it does."""


class Varier(Protocol):
    """`conditions.py`, optional."""

    def conditions(self, world: World) -> Iterator[Condition]:
        """What splits teams for this agent. A fresh install and each version are added for every agent."""


class Confidant(Protocol):
    """`confidential.py`, optional."""

    def settings(self, world: World) -> list[Any]:
        """Its settings as data, with MCP servers and variables from files: what heeded quotes hides their secrets."""


class TreeMaker(Protocol):
    """`trees.py`: input for differential testing."""

    def random_case(self, random: "Random") -> "Case": ...


class Agent(Struct, frozen=True):
    spec: AgentSpec

    @property
    def resolver(self) -> Resolver:
        return cast(Resolver, self.part("resolve"))

    @property
    def launcher(self) -> Launcher:
        return cast(Launcher, self.part("launch"))

    @property
    def reader(self) -> RequestReader:
        return cast(RequestReader, self.part("requests"))

    @property
    def trees(self) -> TreeMaker:
        return cast(TreeMaker, self.part("trees"))

    @property
    def fixer(self) -> Fixer | None:
        return _CautiousFixer(self.part("remedies")) if self.has("remedies") else None

    def resolve(self, world: World, scenario: Scenario) -> Resolution:
        """The prediction. A file past one of heeded's limits makes only the loads that depend on it unknown."""

        def all_unknown(partial: World) -> Resolution:
            from heeded.agents.shared.ledger import Ledger

            ledger = Ledger(partial, self.spec, scenario)
            ledger.sweep()
            return ledger.finish(self.mode, gave_up=True)

        return around_limits(world, self.spec.name, lambda each: self.resolver.resolve(each, scenario), all_unknown)

    def mode(self, world: World, loads: Sequence[Load]) -> str:
        return around_limits(world, self.spec.name, lambda each: self.resolver.mode(each, loads), lambda _: "unknown")

    def conditions(self, world: World) -> list[Condition]:
        """Empty where its settings are past a limit, which the prediction reports."""
        try:
            return list(cast(Varier, self.part("conditions")).conditions(world)) if self.has("conditions") else []
        except OverLimit:
            return []

    def confidential_settings(self, world: World) -> list[Any]:
        if not self.has("confidential"):
            return []
        return around_limits(world, self.spec.name, cast(Confidant, self.part("confidential")).settings)

    @property
    def folder(self) -> str:
        return str(import_module(f"{__package__}.{self.spec.name}").__path__[0])

    def reason(self, code: str) -> Reason:
        return self.spec.reasons.get(code) or REASONS[code]

    def has(self, name: str) -> bool:
        """Whether its folder has an optional module."""
        return os.path.exists(os.path.join(self.folder, *self._module(name).split(".")) + ".py")

    def part(self, name: str) -> Any:
        return import_module(f"{__package__}.{self.spec.name}.{self._module(name)}")

    def _module(self, name: str) -> str:
        nested = (each for each in ("load", "probe") if os.path.exists(f"{self.folder}/{each}/{name}.py"))
        return ".".join((*nested, name))
