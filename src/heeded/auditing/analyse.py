"""One pass over a session's logs."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from heeded.auditing.history import History, seconds
from heeded.auditing.loads import Loaded, Loads
from heeded.auditing.logs import read_log
from heeded.auditing.reads import Read, ReadFinder
from heeded.auditing.results import Analysis, DocumentRead, LogSummary, Remark, Session, Use
from heeded.auditing.rules.judge import judge
from heeded.auditing.subject import Subject, line_of_rule
from heeded.auditing.timeline import Entry, Timeline, plain
from heeded.documents.lines import numbers, to_ranges
from heeded.machine.paths import inside, relative
from heeded.machine.world import World
from heeded.model.events import MAIN, Call, Compaction, Header, Injected, Message, Result
from heeded.model.record import Evidence
from heeded.scanning.config import Document

_KEPT_CHARACTERS = 20_000
_plain = lru_cache(maxsize=256)(plain)
_line = lru_cache(maxsize=1024)(line_of_rule)


class Analyser:
    def __init__(self, world: World, subject: Subject, roots: Sequence[str]) -> None:
        self._world = world
        self._subject = subject
        self._roots = roots
        self._paths = list(
            dict.fromkeys([*(each.path for each in subject.documents), *(rule.file for rule in subject.rules)])
        )
        self._history = History(world, [*self._paths, *subject.sources])
        self._loads = Loads(world, subject, self._history)
        self._finders: dict[tuple[int, ...], ReadFinder] = {}

    def analyse(self, logs: Sequence[Header]) -> Analysis:
        """The first log is the session's own; the others are its subagents'."""
        timeline, scans, loaded = self.timeline(logs)
        main, subject = scans[0], self._subject
        evidence: Evidence = "transcript" if main.header.logs_instructions else loaded.evidence
        in_context = " ".join([timeline.at_start, *(text for scan in scans for text in scan.instructions)])
        files = self._loaded_files(in_context, main.header) if evidence == "transcript" else tuple(loaded.texts)
        session = Session(
            path=self._world.shown(main.header.path),
            agent=main.header.agent,
            started=main.header.started,
            branch=main.header.branch,
            loads_evidence=evidence,
            loaded=files,
            uses=tuple(self._uses(timeline, scans, in_context, loaded)),
            verdicts=tuple(judge(rule, timeline, self._world.env) for rule in subject.rules),
            keys=tuple(main.keys),
        )
        wanted = {document.path for document in subject.documents}
        return Analysis(session, tuple(scan.summary(session.path, wanted) for scan in scans))

    def timeline(self, logs: Sequence[Header]) -> tuple[Timeline, list["_Scan"], Loaded]:
        time = seconds(logs[0].started)
        state = tuple(self._history.index_at(path, time) for path in self._paths)
        if state not in self._finders:
            self._finders[state] = ReadFinder(self._paths, self._history, time)
        scans = [
            _Scan(self._world, log.path, self._finders[state], self._history, own=not index)
            for index, log in enumerate(logs)
        ]
        header = scans[0].header
        entries = [entry for scan in scans for entry in scan.entries]
        if len(scans) > 1 and all(entry.event.time for entry in entries):
            entries.sort(key=lambda entry: entry.event.time or "")
        cwd = header.cwd
        root = max(
            (each for each in self._roots if cwd and inside(cwd, each)), key=len, default=cwd or self._world.root
        )
        timeline = Timeline(entries, root, cwd)
        first_message = timeline.prompts[0][1] if timeline.prompts else ""
        loaded = self._loads.of(header, relative(cwd, root) if cwd else ".", first_message)
        timeline.at_start = "" if header.logs_instructions else " ".join(loaded.texts.values())
        timeline.on_demand = "" if header.logs_nested else loaded.on_demand
        timeline.rule_lines = {
            rule.id: _line(self._history.text_at(rule.file, time) or "", rule) for rule in self._subject.rules
        }
        timeline.logging_threads = {thread for scan in scans for thread in scan.logging_threads}
        return timeline, scans, loaded

    def _loaded_files(self, in_context: str, header: Header) -> tuple[str, ...]:
        """Some logs hold no file names, so a file counts as loaded if a part of its text is there."""
        time = seconds(header.started)
        texts = {path: _plain(self._history.text_at(path, time) or "") for path in self._subject.sources}
        return tuple(
            path for path, text in texts.items() if text and any(part in in_context for part in (text[:80], text[-80:]))
        )

    def _uses(self, timeline: Timeline, scans: list["_Scan"], in_context: str, loaded: Loaded) -> Iterator[Use]:
        subject = self._subject
        reads: dict[str, list[tuple[Entry, Read]]] = {}
        for entry in timeline.entries:
            if isinstance(entry.event, Read):
                reads.setdefault(entry.event.document, []).append((entry, entry.event))
        invoked = {name.rpartition(":")[2] for scan in scans for name in scan.skills}
        opened = {*reads, *(path for path, name in subject.skills.items() if name in invoked)}
        reached = {pointer.target for pointer in subject.pointers if pointer.source in opened}
        listing = " ".join(text for scan in scans for text in scan.listings)
        for document in subject.documents:
            path, own = document.path, reads.get(document.path, [])
            if path in subject.skills:
                offered = subject.skills[path] in listing if listing else path in loaded.listed
            else:
                offered = path in reached or _plain(os.path.basename(path)) in in_context
            work = _work_for(document, timeline)
            lines = set().union(*(numbers(read.lines) for _, read in own))
            unanswered = not own and any(
                os.path.basename(path) in target for scan in scans for target in scan.unanswered
            )
            if offered or path in opened:
                yield Use(
                    path=path,
                    offered=offered,
                    relevant=work is not None,
                    opened=path in opened,
                    whole=_is_whole([read for _, read in own], self._history) if own else path in opened,
                    furthest_line=max(lines, default=0),
                    unknown=unanswered,
                    remarks=tuple(_remarks(timeline, own, work or [])),
                )


def _work_for(document: Document, timeline: Timeline) -> list[Entry] | None:
    """The events that the document governs; None if the session is not one that it is relevant to."""
    if not (document.paths or document.commands or document.words):
        return []
    work = [change.entry for change in timeline.changes_to(document.paths)] if document.paths else []
    work += [run.entry for run in timeline.runs(document.commands)]
    said = any(plain(word) in plain(text) for _, text in timeline.prompts for word in document.words)
    return work if work or said else None


def _remarks(timeline: Timeline, reads: list[tuple[Entry, Read]], work: list[Entry]) -> Iterator[Remark]:
    if not reads:
        return
    # With no word on what it governs, it came late only if every change was already made.
    begun = min((entry.index for entry in work), default=timeline.changes[-1].entry.index if timeline.changes else None)
    if begun is not None and reads[0][0].index > begun:
        yield "after_the_work"
    in_main = [entry.index for entry, read in reads if read.thread == MAIN and read.via != "import"]
    if not any(read.thread == MAIN for _, read in reads):
        yield "only_by_subagent"
    elif in_main and any(
        isinstance(each.event, Compaction) and each.event.thread == MAIN for each in timeline.entries[in_main[-1] :]
    ):
        yield "dropped_by_compaction"


def _is_whole(reads: Sequence[Read], history: History) -> bool:
    """Also in several parts, whose edges may fall on blank lines."""
    if any(read.whole for read in reads):
        return True
    got = set().union(*(numbers(read.lines) for read in reads))
    texts = (version.text.split("\n") for version in history.of(reads[0].document) if version.text)
    fitting = (lines for lines in texts if abs(len(lines) - reads[0].total_lines) <= 1)
    return any(all(number in got for number, line in enumerate(lines, 1) if line.strip()) for lines in fitting)


class _Scan:
    """One log, read once. Results' text is matched against the documents and then let go."""

    def __init__(self, world: World, path: str, finder: ReadFinder, history: History, own: bool) -> None:
        self.header = Header(path=path)
        self.entries: list[Entry] = []
        self.skills: list[str] = []
        self.keys: list[str] = []
        self.instructions: list[str] = []
        self.listings: list[str] = []
        self.unanswered: list[str] = []
        self.logging_threads: set[str] = set()
        self._log = world.shown(path)
        self._finder = finder
        self._history = history
        self._skipped: Counter[str] = Counter()
        self._malformed = 0
        self._calls: dict[str, tuple[Entry, Call]] = {}
        self._counts: Counter[str] = Counter()
        self._seen: set[object] = set()
        renamed: str | None = None
        for event in read_log(self.header):
            if event.thread == MAIN and not own:
                event = replace(event, thread=(renamed := renamed or self.header.id or path))
            if isinstance(event, Call):
                self._call(event)
            elif isinstance(event, Result):
                self._result(event)
            elif isinstance(event, Message):
                self._message(event)
            elif isinstance(event, Injected):
                self._injected(event)
            elif isinstance(event, Compaction):
                self._counts["compactions"] += 1
                self.entries.append(Entry(event, self._log))
            else:
                self._skipped[event.cause] += 1
                self._malformed += event.malformed

    def _call(self, call: Call) -> None:
        if call.id in self._seen:
            return
        self._seen.add(call.id)
        self._counts["calls"] += call.within is None
        self._counts["shell"] += call.kind == "shell"
        kept = replace(
            call, input={}, changes=tuple((file, text[: _KEPT_CHARACTERS * 10]) for file, text in call.changes)
        )
        self.entries.append(entry := Entry(kept, self._log))
        self._calls[call.id] = (entry, call if call.kind not in ("edit", "shell", "read") else kept)

    def _result(self, result: Result) -> None:
        if result.id not in self._calls:
            return
        entry, call = self._calls[result.id]
        is_first = entry.result is None
        entry.result = replace(result, text=result.text[:500] if call.kind == "other" else "")
        if not is_first:
            return
        if call.kind == "skill" and not result.error:
            self.skills.append(call.target)
        if not result.as_sent and not result.error and not result.text:
            self.unanswered.append(call.target)
        self.entries += [Entry(read, self._log) for read in self._finder.in_result(call, result)]

    def _message(self, message: Message) -> None:
        identity = (message.key, hash(message.text))
        if message.key and identity in self._seen:
            return
        self._seen.add(identity)
        if message.key and message.role == "user" and not self.keys:
            self.keys.append(message.key)
        last = self.entries[-1].event if self.entries else None
        # A reply may be split over many lines of the log.
        if (
            isinstance(last, Message)
            and (last.role, last.thread) == ("assistant", message.thread)
            and message.role == "assistant"
        ):
            self.entries[-1].event = replace(last, text=(last.text + "\n" + message.text)[: _KEPT_CHARACTERS * 10])
        else:
            self.entries.append(Entry(replace(message, text=message.text[:_KEPT_CHARACTERS]), self._log))

    def _injected(self, event: Injected) -> None:
        if event.kind == "listing":
            self.listings.append(event.text)
        elif event.kind == "summary" and event.key:
            self.keys.append(event.key)
        elif event.kind in ("instructions", "skill"):
            words = _plain(event.text)
            self.instructions.append(words)
            self.entries.append(Entry(replace(event, text=words), self._log))
            self.logging_threads |= (
                {event.thread} if event.kind == "instructions" and self.header.logs_instructions else set()
            )
            if event.name and event.name not in [name.rpartition(":")[2] for name in self.skills[-1:]]:
                self.skills.append(event.name)
        self.entries += [Entry(read, self._log) for read in self._finder.in_injected(event)]

    def summary(self, session: str, wanted: set[str]) -> LogSummary:
        by_document: dict[str, list[Read]] = {}
        for entry in self.entries:
            if isinstance(entry.event, Read) and entry.event.document in wanted:
                by_document.setdefault(entry.event.document, []).append(entry.event)
        documents = tuple(
            DocumentRead(
                path=path,
                lines=to_ranges(set().union(*(numbers(read.lines) for read in reads))),
                total_lines=reads[-1].total_lines,
                via=tuple(dict.fromkeys(read.via for read in reads)),
                whole=_is_whole(reads, self._history),
                reads=tuple(reads),
            )
            for path, reads in by_document.items()
        )
        header = self.header
        return LogSummary(
            path=self._log,
            agent=header.agent,
            version=header.version,
            format=header.format,
            session=session,
            models=tuple(header.models),
            tool_calls=self._counts["calls"],
            shell_commands=self._counts["shell"],
            compactions=self._counts["compactions"],
            unparsed_lines=self._skipped.total(),
            skipped=dict(self._skipped),
            skills=tuple(self.skills),
            documents=documents,
        )
