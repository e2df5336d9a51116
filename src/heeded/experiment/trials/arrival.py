"""Whether an arm's guidance reached the model in a trial, and whether anything did that should not have."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import msgspec

from heeded.documents.lines import numbers
from heeded.documents.words import plain
from heeded.experiment.specs import Guidance
from heeded.experiment.trials.happened import Happened
from heeded.machine.paths import inside
from heeded.model.events import Injected, Result
from heeded.model.resolution import Passage

READ_SHARE = 0.5


class Arrival:
    """The log is believed. The prediction stands in for what an agent does not log."""

    def __init__(self, guidance: Guidance, happened: Happened, predicted: Sequence[Passage]) -> None:
        self._guidance, self._happened, self._predicted = guidance, happened, predicted
        self._injected = [event for event in happened.events if isinstance(event, Injected)]
        self._logs_files = any(header.logs_instructions for header in happened.headers)
        self._listings = [event.text for event in self._injected if event.kind == "listing"]

    @property
    def evidence(self) -> str:
        return "transcript" if (self._listings if self._guidance.skill else self._logs_files) else "predicted"

    @cached_property
    def loaded(self) -> bool | None:
        guidance = self._guidance
        if guidance.skill:
            return self._lists(guidance.skill)
        if guidance.sign:
            return plain(guidance.sign) in self._context or self._in_context(self._document_lines)
        return self.read

    @cached_property
    def read(self) -> bool | None:
        """With needles, all of them arrived; without, at least half of the document's lines."""
        guidance, document = self._guidance, self._guidance.document
        if guidance.needles:
            return all(self._arrived(needle) for needle in guidance.needles)
        if document is None:
            return None
        if self._in_context(self._document_lines):
            return True
        # A skill's body is the document under another path.
        reads = [read for path in (document.path, "SKILL.md") for read in self._happened.reads(path, document.text)]
        got = set().union(*(numbers(read.lines) for read in reads))
        wanted = [number for number, line in enumerate(document.text.split("\n"), 1) if line.strip()]
        return sum(number in got for number in wanted) >= READ_SHARE * len(wanted)

    def contamination(self, root: str, hidden: Sequence[str], unseen: Sequence[str]) -> Iterator[str]:
        """`unseen` are the folders that the sandbox kept from the agent."""
        for folder in hidden:
            named = re.compile(rf"(?<![\w./-]){re.escape(folder)}(?![\w.-])".encode())
            if any(named.search(msgspec.json.encode((call.input, call.target))) for call in self._happened.calls):
                yield "a tool call named the experiment's folder or repository"
                break
        paths = [event.path for event in self._injected if event.kind == "instructions"]
        paths += [one.path for one in self._predicted if not any(inside(one.path, folder) for folder in unseen)]
        for path in dict.fromkeys(paths):
            if path and path.startswith("/") and not inside(path, root):
                yield f"instructions were loaded from outside the trial: {path}"
        for needle in self._guidance.foreign:
            if self._holds(self._context, needle):
                yield f"another arm's needle was in the context: {needle[:60]}"
        if (skill := self._guidance.foreign_skill) and self._lists(skill):
            yield f"another arm's skill was listed: {skill}"

    def _lists(self, skill: str) -> bool:
        if self._listings:
            return any(re.search(rf"(?m)^- {re.escape(skill)}(?![\w-])", listing) for listing in self._listings)
        return any(passage.name == skill for passage in self._predicted)

    def _arrived(self, needle: str) -> bool:
        return self._holds(self._context, needle) or self._holds(self._tool_results, needle)

    def _in_context(self, lines: list[str]) -> bool:
        return sum(line in self._context for line in lines) >= READ_SHARE * len(lines) > 0

    @staticmethod
    def _holds(words: str, needle: str) -> bool:
        return f" {plain(needle)} " in f" {words} "

    @cached_property
    def _document_lines(self) -> list[str]:
        """Less those that a pointer or a listing repeats."""
        document = self._guidance.document
        lines = map(plain, document.text.split("\n")) if document else ()
        return [line for line in lines if document and line not in plain(document.summary)]

    @cached_property
    def _context(self) -> str:
        texts = [event.text for event in self._injected]
        texts += [one.text for one in self._predicted if not (self._listings if one.name else self._logs_files)]
        return plain("\n".join(texts))

    @cached_property
    def _tool_results(self) -> str:
        results = (event.text for event in self._happened.events if isinstance(event, Result))
        return plain(re.sub(r"(?m)^ *\d+[:\t→] ?", "", "\n".join(results)))
