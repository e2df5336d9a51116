"""What an adapter provides so that its transcripts can be judged blind: `results.py`, optional."""

from typing import Protocol

from heeded.model.events import Call

CUT = "[output truncated]"
"""Takes the place of an agent's own notice, whose sizes and file names would tell how much came before."""


class ResultReader(Protocol):
    def bare(self, call: Call, text: str) -> str:
        """Return a tool's own output, without what the agent adds: ids, counts, notices and instruction files.

        A count or an id would show that a file or a call was left out before it.
        """
