"""What an adapter provides so that the demo has sessions in its log format (`samples.py`, optional)."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Protocol

from heeded.agents.shared.logs import Row


class Move(NamedTuple):
    kind: Literal["user", "reply", "shell", "edit"]
    text: str
    """The message, the command, or the path of the edited file."""
    result: str = ""
    """The command's output, or the text put into the file."""


class SampleSession(NamedTuple):
    id: str
    cwd: str
    version: str
    model: str
    time: str
    instructions: dict[str, str]
    """The text that is loaded at start-up, by its file's path."""
    moves: list[Move]


class SampleWriter(Protocol):
    def rows(self, script: SampleSession) -> Iterator[Row]:
        """The records of a log that the agent's `sessions.py` reads as this session."""
