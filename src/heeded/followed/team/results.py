"""What summaries add to an audit."""

from msgspec import Struct


class SessionGroup(Struct, frozen=True, kw_only=True):
    """The sessions of one machine, agent, version and model. `followed` and `violated` count their verdicts."""

    machine: str
    agent: str
    version: str | None
    model: str | None
    sessions: int
    followed: int
    violated: int
    last_day: str | None


class LoadDifference(Struct, frozen=True, kw_only=True):
    """Instructions of one file that an agent loads on some machines, and never on others."""

    agent: str
    path: str
    instructions: int
    of: int
    """All that the file has."""
    loaded_on: tuple[str, ...]
    missing_on: tuple[str, ...]
    versions_with: tuple[str, ...]
    versions_without: tuple[str, ...]
    sessions_without: int


class OtherProject(Struct, frozen=True, kw_only=True):
    """A project in the summaries that is not the audited one."""

    name: str
    sessions: int
    followed: int
    violated: int


class Team(Struct, frozen=True, kw_only=True):
    """A machine is named by the first summary that has it."""

    summaries: int
    repeated: int
    """Sessions that were given more than once. Each counts once."""
    groups: tuple[SessionGroup, ...]
    differences: tuple[LoadDifference, ...]
    other_projects: tuple[OtherProject, ...]
