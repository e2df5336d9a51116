"""One file, line or remembered phrase, traced through each agent."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from heeded.followed.audit.run import audit_of
from heeded.followed.audit.targets import AuditScope
from heeded.followed.rules.inventory import current_inventory
from heeded.loaded.findings.links import RESTORE_LINK, link_files
from heeded.loaded.instruction_files import instruction_files, with_ids
from heeded.loaded.survey import Project, View, survey
from heeded.model.errors import InputError
from heeded.model.instructions import Instruction, InstructionStatus, Place, SessionCount
from heeded.model.inventory import InventoryEntry, RuleInventory
from heeded.model.record import SCHEMA, Evidence, Status
from heeded.on_disk.pointers import graph
from heeded.project.setup import DEFAULT, Setup, from_folder
from heeded.project.wording import fill
from heeded.read.discovery import SessionFilter
from heeded.system.paths import StrPath
from heeded.text import lines as text_lines
from heeded.text.secrets import redact_all
from heeded.trace.status import Tracer

MAX_MATCHES = 10
_WINDOW_LINES = 3
_ENOUGH_OF_THE_WORDS = 0.6


class AgentTrace(Struct, frozen=True, kw_only=True):
    """What one agent does with the file or line."""

    agent: str
    version: str
    evidence: Evidence
    status: Status
    reason: str | None
    explanation: str
    fix: str | None = None
    read: SessionCount | None = None
    """The past sessions in which it reached the model; None if there are none of this agent."""
    searched: int = 0
    """The past sessions that did not open its file, and in which a search returned some of that file's lines."""
    followed: SessionCount | None = None
    """Of the sessions in which its rule applied; None if no rule checks it."""
    instruction: InstructionStatus | None = None
    """The status of the whole instruction that the line is a part of."""


class Trace(Struct, frozen=True, kw_only=True):
    path: str
    line: int | None
    text: str | None
    exact: bool = True
    """False if the line has only most of the remembered words."""
    instruction: Instruction | None = None
    agents: tuple[AgentTrace, ...]
    rule: InventoryEntry | None = None
    """How the line is checked; None if it is no rule."""


class Explanation(Struct, frozen=True, kw_only=True):
    """The lines that a query matches, each traced through every agent."""

    schema: int = SCHEMA
    query: str
    matches: tuple[Trace, ...]
    more: int = 0
    """How many further lines match."""
    notes: tuple[str, ...] = ()
    """What is unknown, and why."""
    inventory: RuleInventory = RuleInventory()
    """The counts of the project's rules, without their list."""


class Match(NamedTuple):
    path: str
    line: int | None
    exact: bool = True
    words: str = ""


def why(
    query: str,
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    sessions: bool = True,
    logs: Sequence[StrPath] = (),
    only: SessionFilter | None = None,
) -> Explanation:
    """Trace `FILE`, `FILE:LINE` or a few remembered words through each agent, and through its past `sessions`.

    `logs` and `only` choose the sessions, as for `audit`.
    """
    if not sessions and (logs or (only or SessionFilter()) != SessionFilter()):
        raise InputError("logs or days were given, but sessions are to be left unread; drop one of the two")
    world = setup.open(folder)
    project = survey(world, setup)
    found = _matches(project, query)
    shown, notes = found[:MAX_MATCHES], world.inventory.notes
    if sessions and shown:
        readable = [path for path in (world.absolute(each.path) for each in shown) if not world.disk.problem(path)]
        scope = AuditScope(project, also_searched=readable)
        audit = audit_of(scope, setup, logs, only)
        inventory = audit.inventory
        tracer, notes = (
            Tracer(project, scope.instructions, audit),
            (*notes, *audit.notes, *(audit.unread if logs else ())),
        )
    else:
        tracer = Tracer(project, with_ids(world, instruction_files(project)), None)
        inventory = current_inventory(world, tracer.instructions)
    entries = {entry.instruction or (entry.file, entry.line): entry for entry in inventory.directives}
    traces = tuple(
        replace(trace, rule=entries.get(trace.instruction.id if trace.instruction else (trace.path, trace.line or 0)))
        for trace in (trace_of(project, tracer, match) for match in shown)
    )
    counts = replace(inventory, directives=())
    explanation = Explanation(query=query, matches=traces, more=len(found) - len(shown), notes=notes, inventory=counts)
    result: Explanation = redact_all(explanation, world.to_mask)
    return result


def _matches(project: Project, query: str) -> list[Match]:
    world = project.world
    place = re.fullmatch(r"(.+?):(\d{1,9})", query)
    name, line = (place[1], int(place[2])) if place else (query, None)
    path = from_folder(world, name)
    if world.disk.exists(path) and not world.disk.is_folder(path):
        real = world.disk.real(path) if world.disk.is_file(path) else world.disk.located(path)
        shown = world.shown(real)
        total = text_lines.count(project.world.readable(shown))
        if line is not None and not 1 <= line <= total:
            raise InputError(f"{shown} has {total:,} lines, so there is no line {line}")
        return [Match(shown, line)]
    found = _search(project, query)
    is_a_name = " " not in name and (os.path.splitext(name)[1] or "/" in name)
    if is_a_name and not any(match.exact for match in found):
        raise InputError(f"{name}: no such file, and no instruction file has those words")
    return found


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _stems(text: str) -> set[str]:
    return {re.sub(r"(?<=...)(?:ing|ed|es|s|e)$", "", word) for word in _words(text)}


def _search(project: Project, query: str) -> list[Match]:
    """Return the lines with the words in order, across line breaks and markup; failing that, with most of them."""
    loads = [load for view in project.views for load in view.loads.values()]
    # Settings hold secrets, so only those that send text are searched.
    paths = [load.path for load in loads if not load.path.startswith("<") and (load.kind != "settings" or load.reached)]
    paths += [pointer.target for pointer in graph(project.world, project.sources)]
    texts = {path: project.world.readable(path) for path in paths}
    if not _words(query):
        raise InputError("give a file, FILE:LINE, or a few words")
    phrase = re.compile(r"[\W_]{1,20}".join(map(re.escape, _words(query))), re.IGNORECASE)
    exact = [Match(path, line, True, query) for path, text in texts.items() for line in _matching_lines(phrase, text)]
    if exact:
        return exact
    wanted = _stems(query)
    scored = [(score, path, line) for path, text in texts.items() for score, line in _scores(text, wanted)]
    best = max((score for score, _, _ in scored), default=0.0)
    return [Match(path, line, False) for score, path, line in scored if score == best >= _ENOUGH_OF_THE_WORDS]


def _matching_lines(phrase: re.Pattern[str], text: str) -> list[int]:
    lines, line, position = {}, 1, 0
    for match in phrase.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        lines[line] = True
    return list(lines)


def _scores(text: str, wanted: set[str]) -> Iterator[tuple[float, int]]:
    found = [_stems(line) & wanted for line in text_lines.split(text)]
    for index, own in enumerate(found):
        if own:
            nearby = set().union(*found[index : index + _WINDOW_LINES])
            # Words on the next lines count, but a little less.
            yield (len(own) + 0.9 * len(nearby - own)) / len(wanted), index + 1


def trace_of(project: Project, tracer: Tracer, match: Match) -> Trace:
    path, line = match.path, match.line
    instruction = tracer.instructions.at(path, line)
    agents = tuple(_for_agent(project, tracer, view, match, instruction) for view in project.views)
    if line is None:
        return Trace(path=path, line=None, text=None, agents=agents)
    text = tracer.masked_lines(path)[line - 1].strip()[:500]
    instruction = instruction and tracer.masked(instruction)
    return Trace(path=path, line=line, text=text, exact=match.exact, instruction=instruction, agents=agents)


def _for_agent(
    project: Project, tracer: Tracer, view: View, match: Match, instruction: Instruction | None
) -> AgentTrace:
    world, path, line = project.world, match.path, match.line
    file, sessions = tracer.loaded(view.name, path), tracer.sessions(view.name)
    status, reason, sentence = file.explain(line, match.words)
    fix = ""
    if reason and reason in (file.load.reason, "encoding", "stray_bytes"):
        fix = file.load.fix or fill(view.agent.reason(reason).fix, file.load)
    if fix and link_files(world, map(world.absolute, filter(None, [path, file.load.by]))):
        fix = f"{file.load.by or path} stands for a link. {RESTORE_LINK}"
    read = sessions.having([Place(path, ((line, line),))]) if line else sessions.opening(path)
    record = view.resolution.record
    return AgentTrace(
        agent=view.name,
        version=record.version,
        evidence=record.evidence,
        status=status,
        reason=reason,
        explanation=sentence.replace("{agent}", view.title),
        fix=fix.replace("{agent}", view.title) or None,
        read=read if sessions.total else None,
        searched=sessions.searching[path],
        followed=sessions.following(tracer.checks_at(path, line)),
        instruction=tracer.status(instruction, view) if instruction else None,
    )
