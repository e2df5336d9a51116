"""What one session loaded, read and followed."""

import os
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial

from msgspec.structs import replace

from heeded.followed.audit.results import Analysis, DocumentRead, LogSummary, Remark, Session, Use
from heeded.followed.audit.targets import Subject
from heeded.followed.rules.judge import judge
from heeded.model.events import MAIN, Call
from heeded.model.record import Evidence, Ranges
from heeded.model.rules import Rule
from heeded.on_disk.anchors import line_of_rule
from heeded.on_disk.history import UNTRACKED, History, seconds
from heeded.project.config import Document
from heeded.read.committed import committed_text
from heeded.read.digest import Digest, cached_plain
from heeded.read.discovery import checkouts
from heeded.read.files import MatchedFiles
from heeded.read.loads import Loaded, Loads
from heeded.read.reads import Read, ReadFinder
from heeded.read.timeline import Entry, Timeline
from heeded.system.paths import inside, relative
from heeded.system.world import World
from heeded.text.lines import numbers, to_ranges
from heeded.text.secrets import redact
from heeded.text.words import plain

_LONGEST_NAME = 1000
_line = lru_cache(maxsize=1024)(line_of_rule)


class _Period:
    """The project's files between two changes, made ready once for all sessions of that time."""

    def __init__(self, subject: Subject, history: History, time: float | None) -> None:
        sought = dict.fromkeys([*(each.path for each in subject.documents), *(rule.file for rule in subject.rules)])
        self.time = time
        self.finder = ReadFinder(list(sought), history, time)
        self.rule_lines = {rule.id: _line(history.text_at(rule.file, time) or "", rule) for rule in subject.rules}
        self.doubts = {path: doubt for path in history.versions if (doubt := history.doubt(path, time))}
        self._sources = {path: history.likely_texts(path, time) for path in subject.sources}

    @cached_property
    def edges(self) -> tuple[tuple[str, str], ...]:
        """Some logs hold no file names, so a file counts as loaded if the start or the end of its text is there."""
        texts = ((path, cached_plain(text)) for path, versions in self._sources.items() for text in versions)
        return tuple({(path, edge): None for path, text in texts if text for edge in (text[:80], text[-80:])})


class Analyser:
    def __init__(self, world: World, subject: Subject, history: History) -> None:
        self._world = world
        self._env = world.to_mask
        self._subject = subject
        self._history = history
        self._roots = checkouts(world)
        self._loads = Loads(world, (*subject.sources, *subject.skills), history)
        self._period = lru_cache(maxsize=4)(partial(_Period, subject, history))
        self._masked = lru_cache(maxsize=1024)(
            lambda name: redact(name[: 4 * _LONGEST_NAME], self._env)[:_LONGEST_NAME]
        )
        self._matched_files = cache(lambda patterns: MatchedFiles(patterns, world.inventory.files))
        self._file_names = tuple((each.path, plain(os.path.basename(each.path))) for each in subject.documents)
        self._wanted = {document.path for document in subject.documents}
        self._with_edited_text = any(rule.kind == "content_pattern" for rule in subject.rules)

    def analyse(self, logs: Sequence[str], started: str | None) -> Analysis:
        """The first log is the session's own; the others are its subagents'."""
        period = self._period(self._history.last_change(seconds(started)))
        timeline, digests, loaded = self._read(logs, period)
        main = digests[0].header
        evidence: Evidence = "transcript" if main.logs_instructions else loaded.evidence
        in_context = (timeline.at_start, *(text for digest in digests for text in digest.instructions))
        session = Session(
            path=digests[0].log,
            agent=main.agent,
            started=main.started,
            branch=main.branch and self._masked(main.branch),
            loads_evidence=evidence,
            loaded=tuple(_found_in(period.edges, in_context) if main.logs_instructions else loaded.texts),
            uses=tuple(self._uses(timeline, digests, in_context, loaded)),
            verdicts=tuple([judge(rule, timeline, self._env) for rule in self._subject.rules]),
        )
        summaries = [self._summary(digest, session.path) for digest in digests]
        return Analysis(session, tuple(summaries), tuple(digests[0].keys))

    def timeline(self, logs: Sequence[str], started: str | None) -> Timeline:
        return self._read(logs, self._period(self._history.last_change(seconds(started))))[0]

    def _read(self, logs: Sequence[str], period: _Period) -> tuple[Timeline, list[Digest], Loaded]:
        shown, with_text = self._world.shown, self._with_edited_text
        digests = [
            Digest(log, shown(log), period.finder, is_main=not index, with_edited_text=with_text)
            for index, log in enumerate(logs)
        ]
        header, entries = digests[0].header, digests[0].entries
        if len(digests) > 1:
            entries = [entry for digest in digests for entry in digest.entries]
            if all(entry.event.time for entry in entries):
                entries.sort(key=lambda entry: entry.event.time or "")
        cwd = header.cwd
        root = max(
            (each for each in self._roots if cwd and inside(cwd, each)), key=len, default=cwd or self._world.root
        )
        timeline = Timeline(entries, root, cwd)
        first_message = timeline.prompts[0][1] if timeline.prompts else ""
        loaded = self._loads.of(header, relative(cwd, root) if cwd else ".", first_message, period.time)
        timeline.at_start = "" if header.logs_instructions else loaded.at_start
        timeline.on_demand = lambda: "" if header.logs_nested else loaded.on_demand
        timeline.matched_files, timeline.home = self._matched_files, self._world.home
        timeline.text_before = cache(partial(committed_text, self._world, seconds(header.started)))
        timeline.rule_lines = period.rule_lines
        doubts = period.doubts
        if not any(cwd and inside(cwd, each) for each in self._roots):
            # When a file was written here says nothing of a session that ran elsewhere.
            doubts = {path: doubt for path, doubt in doubts.items() if doubt != UNTRACKED}
        if doubts and not header.logs_instructions:
            timeline.doubt = cache(partial(_doubt_about, doubts, period, loaded))
        timeline.unclear_reads = self._unclear_reads(timeline, digests, doubts)
        timeline.logging_threads = {thread for digest in digests for thread in digest.logging_threads}
        return timeline, digests, loaded

    def _unclear_reads(
        self, timeline: Timeline, digests: list[Digest], doubts: dict[str, str]
    ) -> dict[str, list[Entry]]:
        unanswered = [entry for digest in digests for entry in digest.unanswered]
        if not (unanswered or doubts):
            return {}
        found = {}
        for path in self._wanted:
            # What a call returned cannot be matched to a text that is unknown.
            calls, name = timeline.entries if path in doubts else unanswered, os.path.basename(path)
            found[path] = [entry for entry in calls if _may_have_read(entry, name)]
        return found

    def _uses(
        self, timeline: Timeline, digests: list[Digest], in_context: tuple[str, ...], loaded: Loaded
    ) -> Iterator[Use]:
        subject = self._subject
        invoked = {name.rpartition(":")[2] for digest in digests for name in digest.skills}
        opened = {*timeline.reads, *(path for path, name in subject.skills.items() if name in invoked)}
        reached = {pointer.target for pointer in subject.pointers if pointer.source in opened}
        named = _found_in(self._file_names, in_context)
        listings = tuple(text for digest in digests for text in digest.listings if text)
        listed = _found_in(tuple(subject.skills.items()), listings) if listings or not subject.skills else loaded.listed
        for document in subject.documents:
            path = document.path
            offered = path in listed if path in subject.skills else path in reached or path in named
            if not offered and path not in opened:
                continue
            own, work = timeline.reads.get(path, []), _work_for(document, timeline)
            yield Use(
                path=path,
                offered=offered,
                relevant=work is not None,
                opened=path in opened,
                whole=_is_whole([read for _, read in own], self._history) if own else path in opened,
                furthest_line=max([read.lines[-1][1] for _, read in own], default=0),
                unknown=not own and bool(timeline.unclear_reads.get(path)),
                remarks=tuple(_remarks(timeline, own, work or [])) if own else (),
            )

    def _summary(self, digest: Digest, session: str) -> LogSummary:
        masked, header = self._masked, digest.header
        by_document: dict[str, list[Read]] = {}
        for read in digest.reads:
            if read.document in self._wanted:
                by_document.setdefault(read.document, []).append(replace(read, thread=masked(read.thread)))
        documents = [
            DocumentRead(
                path=path,
                lines=_lines(reads),
                total_lines=reads[-1].total_lines,
                via=tuple(dict.fromkeys(read.via for read in reads)),
                whole=_is_whole(reads, self._history),
                reads=tuple(reads),
            )
            for path, reads in by_document.items()
        ]
        return LogSummary(
            path=digest.log,
            agent=header.agent,
            version=header.version and masked(header.version),
            format=header.format,
            session=session,
            models=tuple(map(masked, header.models)),
            tool_calls=digest.tool_calls,
            shell_commands=digest.shell_commands,
            compactions=digest.compactions,
            unparsed_lines=digest.skipped.total(),
            skipped={masked(cause): count for cause, count in digest.skipped.items()},
            skills=tuple(map(masked, digest.skills)),
            documents=tuple(documents),
        )


def _doubt_about(doubts: dict[str, str], period: _Period, loaded: Loaded, rule: Rule) -> str | None:
    paths = [rule.file]
    if rule.file not in doubts and period.rule_lines[rule.id]:
        paths = loaded.deciding(rule.file)
    return next((f"what {path} held then is unknown: {doubts[path]}" for path in paths if path in doubts), None)


def _may_have_read(entry: Entry, name: str) -> bool:
    call = entry.event
    return isinstance(call, Call) and name in call.target and not (entry.result and entry.result.error)


@lru_cache(maxsize=32)
def _found_in(needles: tuple[tuple[str, str], ...], texts: tuple[str, ...]) -> dict[str, None]:
    """The paths whose needle is there. Most sessions have the same texts."""
    whole = " ".join(texts)
    return {path: None for path, needle in needles if needle in whole}


def _work_for(document: Document, timeline: Timeline) -> list[Entry] | None:
    """The events that the document governs; None if the session is not one that it is relevant to."""
    if not (document.paths or document.commands or document.words):
        return []
    work = [change.entry for change in timeline.changes(document.paths)] if document.paths else []
    work += [run.entry for run in timeline.runs(document.commands)]
    said = (plain(word) in text for word in document.words for text in timeline.plain_prompts)
    return work if work or any(said) else None


def _remarks(timeline: Timeline, reads: list[tuple[Entry, Read]], work: list[Entry]) -> Iterator[Remark]:
    # With no word on what it governs, it came late only if every change was already made.
    begun = min(work, key=lambda entry: entry.index) if work else timeline.last_change
    if begun is not None and reads[0][0].index > begun.index:
        yield "after_the_work"
    in_main = [entry.index for entry, read in reads if read.thread == MAIN and read.via != "import"]
    if not any(read.thread == MAIN for _, read in reads):
        yield "only_by_subagent"
    elif in_main and timeline.compacted(MAIN, in_main[-1], len(timeline.entries)):
        yield "dropped_by_compaction"


def _lines(reads: Sequence[Read]) -> Ranges:
    distinct = {read.lines for read in reads}
    return reads[0].lines if len(distinct) == 1 else to_ranges(set().union(*map(numbers, distinct)))


def _is_whole(reads: Sequence[Read], history: History) -> bool:
    """Also in several parts, whose edges may fall on blank lines."""
    if any(read.whole for read in reads):
        return True
    got = numbers(_lines(reads))
    texts = (version.text for version in history.of(reads[0].document) if version.text)
    fitting = (text.split("\n") for text in texts if abs(text.count("\n") + 1 - reads[0].total_lines) <= 1)
    return any(all(number in got for number, line in enumerate(lines, 1) if line.strip()) for lines in fitting)
