"""Whether the words of an instruction were in a thread's context at some point of a session."""

from bisect import bisect_right
from collections.abc import Container, Mapping
from typing import Literal, NamedTuple

from heeded.model.events import MAIN, Header
from heeded.read.loads import SessionLoads
from heeded.read.timeline import Timeline
from heeded.text.lines import covers

Presence = Literal["yes", "no", "unknown"]


class Sought(NamedTuple):
    """Some words of an instruction, and where they stood at the session's time."""

    file: str
    words: str
    """As `plain` gives them."""
    line: int | None
    only_in_others: bool = False
    """The words stood in other instructions alone, so to find them shows nothing."""


class Context:
    """The log is believed. What the agent does not log comes from `loads`.

    `doubts` says for some files why their text of that time is unknown. `sought` has what can be asked for, by an id.
    """

    def __init__(
        self,
        timeline: Timeline,
        header: Header,
        loads: SessionLoads,
        doubts: Mapping[str, str],
        logging_threads: Container[str],
        sought: Mapping[str, Sought],
    ) -> None:
        self._sought = sought
        self._timeline, self._header, self._loads = timeline, header, loads
        self._doubts = {} if header.logs_instructions else doubts
        self._logging_threads = logging_threads
        self._arrivals: dict[tuple[str, str], tuple[int | None, list[int]]] = {}

    def presence(self, identity: str, thread: str, index: int) -> Presence:
        """Return whether a thread had the words at an entry of the timeline."""
        sought = self._sought[identity]
        if (identity, thread) not in self._arrivals:
            self._arrivals[identity, thread] = self._arrivals_of(identity, thread)
        loaded, reads = self._arrivals[identity, thread]
        if loaded is not None and loaded <= index:
            return "yes"
        if (count := bisect_right(reads, index)) and not self._timeline.compacted(thread, reads[count - 1], index):
            return "yes"
        if (thread != MAIN and thread not in self._logging_threads) or self.doubt(identity):
            return "unknown"
        return "unknown" if not self._header.logs_nested and sought.words in self._loads.on_demand_words else "no"

    def doubt(self, identity: str) -> str | None:
        """Return why it is unknown whether the start-up instructions held the words, if it is."""
        sought = self._sought[identity]
        return self.doubt_about(sought.file, with_deciding=sought.line is not None)

    def doubt_about(self, file: str, with_deciding: bool = True) -> str | None:
        """Return why it is unknown what a file brought at start-up. Files that import it or keep it out count too."""
        doubts = self._doubts
        paths = self._loads.basis(file) if doubts and with_deciding and file not in doubts else [file]
        return next((f"what {path} held then is unknown: {doubts[path]}" for path in paths if path in doubts), None)

    def _arrivals_of(self, identity: str, thread: str) -> tuple[int | None, list[int]]:
        """Return when the agent put the words into the context, and each time that the model read them."""
        sought = self._sought[identity]
        if sought.only_in_others:
            return None, []
        is_predicted = thread == MAIN and not self._header.logs_instructions
        if is_predicted and sought.words in self._loads.start_words and not self.doubt(identity):
            return 0, []
        injected = (index for index, words in self._timeline.injected.get(thread, ()) if sought.words in words)
        reads = [
            entry.index
            for entry, read in self._timeline.reads.get(sought.file, ())
            if read.thread == thread and read.via != "import" and covers(read.lines, sought.line or 0)
        ]
        return next(injected, None), reads
