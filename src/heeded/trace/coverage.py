"""Instruction coverage: each line of each file, with who loads it and how often it was read."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from heeded.agents import get_agent
from heeded.followed.audit.results import Audit
from heeded.loaded.scan import Report
from heeded.loaded.survey import Project
from heeded.model.record import Kind, Load, Ranges
from heeded.project.config import Config
from heeded.project.wording import because
from heeded.read.reads import Read
from heeded.system.paths import in_work_tree
from heeded.system.world import World
from heeded.text.lines import BOM, count, numbers, split
from heeded.text.secrets import MASK, redact

Mark = Literal["yes", "listed", "later", "cut", "no", "unknown"]
"""Sent at start-up, repeated in a listing, sent on demand, lost to a budget, not sent, or not known."""

MAX_LINES_OF_A_FILE = 5_000
MAX_LINES = 50_000
MAX_COLUMNS = 2_000
INSTRUCTIONS: tuple[Kind, ...] = ("instructions", "import", "rule", "memory")
_WHOLE: Ranges = ((1, MAX_LINES_OF_A_FILE),)


class Line(Struct, frozen=True, gc=False):
    number: int
    text: str
    marks: tuple[Mark, ...]
    """One for each of the overview's agents."""
    read: int
    """The sessions in whose context it came, whether the agent loaded it or the model opened it."""


class FileCoverage(Struct, frozen=True, kw_only=True):
    path: str
    kind: Kind
    total_lines: int | None
    lines: tuple[Line, ...]
    withheld: str | None
    """Why its text, or the rest of it, is not here."""
    reasons: dict[str, str]
    """For each agent, why the file or a part of it is not there at start-up."""
    cuts: dict[str, int]
    """For each agent whose budget cuts it, the first line that does not arrive whole."""


def covered_files(world: World, scan: Report, audit: Audit, agents: Sequence[str]) -> Iterator[FileCoverage]:
    """Instruction files first, then documents, then skills and the like."""
    loads: dict[str, dict[str, Load]] = {}
    is_meant = Project(world, Config(), []).is_meant
    for record in scan.records:
        for load in record.loads if record.agent in agents else ():
            is_used = load.reached or load.status == "on_demand"
            if is_used or (load.scope == "project" and load.kind not in ("settings", "hook") and is_meant(load.path)):
                loads.setdefault(load.path, {})[record.agent] = load
    for path in (*(one.target for one in scan.pointers), *(one.path for one in audit.documents)):
        loads.setdefault(path, {})
    for rule in audit.rules:
        loads.setdefault(rule.file, {})
    kinds = {path: _kind(own) for path, own in loads.items()}
    readings, room = _readings(audit, loads), MAX_LINES
    for path in sorted(loads, key=lambda path: _place(path, kinds[path], loads[path])):
        own = loads[path]
        withheld = _why_withheld(world, path, kinds[path])
        text = "" if withheld else world.disk.text_or_empty(world.absolute(path))
        texts = _masked(text, world.to_mask)[: min(room, MAX_LINES_OF_A_FILE)]
        room -= len(texts)
        if len(texts) < count(text):
            withheld = f"The text stops after line {len(texts):,}, to keep the report small."
        cuts = _cuts(scan, path, own)
        marks = [_marks(own.get(agent), len(texts), cuts.get(agent)) for agent in agents]
        read = _read_counts(readings.get(path, Counter()), len(texts))
        yield FileCoverage(
            path=path,
            kind=kinds[path],
            total_lines=count(text) if text else next((load.total_lines for load in own.values()), None),
            lines=tuple(
                Line(index + 1, line, tuple(each[index] for each in marks), read[index + 1])
                for index, line in enumerate(texts)
            ),
            withheld=withheld,
            reasons={
                agent: because(get_agent(agent), load).replace("{agent}", "it")
                for agent, load in own.items()
                if load.reason
            },
            cuts=cuts,
        )


def marks_of_all_lines(
    world: World, scan: Report, files: Sequence[FileCoverage], agent: str
) -> Iterator[tuple[str, Mark]]:
    """Each line of the repository's instruction files with one agent's mark, also past the lines that are shown."""
    loads = {load.path: load for record in scan.records if record.agent == agent for load in record.loads}
    for file in files:
        if file.kind in INSTRUCTIONS and not _why_withheld(world, file.path, file.kind):
            lines = split(world.disk.text_or_empty(world.absolute(file.path)).removeprefix(BOM))
            yield from zip(lines, _marks(loads.get(file.path), len(lines), file.cuts.get(agent)), strict=True)


def _kind(loads: Mapping[str, Load]) -> Kind:
    best = min(loads.values(), key=lambda load: (not load.reached, load.kind in ("document", "import")), default=None)
    return best.kind if best else "document"


def _place(path: str, kind: Kind, loads: Mapping[str, Load]) -> tuple[bool, int, bool, int, str]:
    group = 0 if kind in INSTRUCTIONS else 1 if kind == "document" else 2
    at_start = any(load.reached for load in loads.values())
    return path.startswith(("~", "/", "<")), group, not at_start, path.count("/"), path


def is_withheld(world: World, path: str) -> bool:
    real = world.disk.real(world.absolute(path))
    return path.startswith("<") or not in_work_tree(real, world.root) or world.scope(real) == "user"


def _why_withheld(world: World, path: str, kind: Kind) -> str | None:
    real = world.disk.real(world.absolute(path))
    if is_withheld(world, path):
        return "It lies outside the repository, so its text is left out."
    if kind in ("settings", "hook") or real.rpartition("/")[2].startswith(".env"):
        return "Settings can hold secrets, so its text is left out."
    problem = world.disk.problem(real)
    return f"It cannot be read: {problem.replace('_', ' ')}." if problem else None


def _masked(text: str, env: Mapping[str, str]) -> list[str]:
    """The lines without secrets, each still at its number."""
    lines, masked = split(text), split(redact(text, env))
    if len(masked) != len(lines):
        # A secret spanned lines. Whatever does not stand so in the masked text was a part of it.
        kept = {"", *masked}
        masked = [own if (own := line if line in kept else redact(line, env)) in kept else MASK for line in lines]
    trimmed = (line.removeprefix(BOM).removesuffix("\r") for line in masked)
    return [line if len(line) <= MAX_COLUMNS else f"{line[:MAX_COLUMNS]}…" for line in trimmed]


def _cuts(scan: Report, path: str, loads: Mapping[str, Load]) -> dict[str, int]:
    """A file that loads only from its own folder is shown as it is cut from there."""
    below = (one for one in scan.findings if one.check == "cut" and one.cwd and one.path == path)
    cuts = {agent: one.line for one in below for agent in one.agents if agent in loads and not loads[agent].reached}
    cuts |= {agent: load.cut_line for agent, load in loads.items() if load.status == "truncated"}
    return {agent: line for agent, line in cuts.items() if line}


def _marks(load: Load | None, total: int, cut_line: int | None) -> list[Mark]:
    if load is None:
        return ["no"] * total
    rest: dict[str, Mark] = {"listed": "later", "on_demand": "later", "unknown": "unknown"}
    sent: Mark = "listed" if load.status == "listed" else "yes"
    arrived, cut = numbers(load.lines) if load.reached else set(), cut_line or total + 1
    other: Mark = "later" if load.reason == "nested_not_loaded" else rest.get(load.status, "no")
    return [sent if line in arrived else "cut" if line >= cut else other for line in range(1, total + 1)]


def _readings(audit: Audit, loads: Mapping[str, Mapping[str, Load]]) -> dict[str, Counter[Ranges]]:
    """For each file, how many sessions got each selection of its lines."""
    opened: dict[str, list[Read]] = {}
    for log in audit.sessions:
        opened.setdefault(log.session, []).extend(read for document in log.documents for read in document.reads)
    readings: dict[str, Counter[Ranges]] = {}
    for session in audit.conversations:
        reads = [read for path in (session.path, *session.joined) for read in opened.get(path, ())]
        got: dict[str, Ranges] = {}
        for path, ranges in dict.fromkeys((read.document, read.today) for read in reads):
            got[path] = got.get(path, ()) + ranges
        for path in session.loaded:
            load = loads.get(path, {}).get(session.agent)
            got[path] = got.get(path, ()) + (load.lines if load and load.status in ("loaded", "truncated") else _WHOLE)
        changed = {read.document for read in reads if read.lines_today is not None}
        got |= {use.path: _WHOLE for use in session.uses if use.whole and use.path not in changed}
        for path, ranges in got.items():
            readings.setdefault(path, Counter())[ranges] += 1
    return readings


def _read_counts(selections: Counter[Ranges], total: int) -> Counter[int]:
    read: Counter[int] = Counter()
    for ranges, sessions in selections.items():
        for line in numbers(tuple((first, min(last, total)) for first, last in ranges)):
            read[line] += sessions
    return read
