"""One file, line or remembered phrase, traced through each agent."""

import os
import re
from collections.abc import Iterator

from msgspec import Struct

from heeded.followed.audit.run import audit
from heeded.loaded.status import AgentTrace, verdict_on
from heeded.loaded.survey import Project, survey
from heeded.model.errors import InputError
from heeded.model.record import SCHEMA
from heeded.on_disk.pointers import graph
from heeded.project.secrets import masked_file
from heeded.project.setup import DEFAULT, Setup, from_folder
from heeded.system.paths import StrPath
from heeded.text import lines as text_lines
from heeded.text.secrets import redact_all

MAX_MATCHES = 10
_WINDOW_LINES = 3
_ENOUGH_OF_THE_WORDS = 0.6


class Trace(Struct, frozen=True, kw_only=True):
    path: str
    line: int | None
    text: str | None
    exact: bool = True
    """False if the line has only most of the remembered words."""
    agents: tuple[AgentTrace, ...]


class Explanation(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    query: str
    matches: tuple[Trace, ...]
    more: int = 0
    """How many further lines match."""
    notes: tuple[str, ...] = ()
    """What is unknown, and why."""


def why(query: str, folder: StrPath = ".", setup: Setup = DEFAULT, *, sessions: bool = True) -> Explanation:
    """Trace `FILE`, `FILE:LINE` or a few remembered words through each agent, and through its past `sessions`."""
    world = setup.open(folder)
    explanation: Explanation = redact_all(explain(survey(world, setup), query), world.to_mask)
    if not sessions or not explanation.matches:
        return explanation

    from heeded.trace.stages import with_sessions

    files = (world.absolute(trace.path) for trace in explanation.matches)
    documents = [path for path in files if world.disk.problem(path) is None]
    return with_sessions(world, explanation, audit(folder, setup, documents=documents))


def explain(project: Project, query: str) -> Explanation:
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
        return Explanation(query=query, matches=(_trace(project, shown, line),), notes=world.inventory.notes)
    found = _search(project, query)
    is_a_name = " " not in name and (os.path.splitext(name)[1] or "/" in name)
    if is_a_name and not any(exact for _, _, exact in found):
        raise InputError(f"{name}: no such file, and no instruction file has those words")
    traces = (_trace(project, path, number, exact, query) for path, number, exact in found[:MAX_MATCHES])
    more = max(0, len(found) - MAX_MATCHES)
    return Explanation(query=query, matches=tuple(traces), more=more, notes=world.inventory.notes)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _stems(text: str) -> set[str]:
    return {re.sub(r"(?<=...)(?:ing|ed|es|s|e)$", "", word) for word in _words(text)}


def _search(project: Project, query: str) -> list[tuple[str, int, bool]]:
    """Lines with the words in order, across line breaks and markup; failing that, with most of them."""
    loads = [load for view in project.views for load in view.loads.values()]
    # Settings hold secrets, so only those that send text are searched.
    paths = [load.path for load in loads if not load.path.startswith("<") and (load.kind != "settings" or load.reached)]
    paths += [pointer.target for pointer in graph(project.world, project.sources)]
    texts = {path: project.world.readable(path) for path in paths}
    if not _words(query):
        raise InputError("give a file, FILE:LINE, or a few words")
    phrase = re.compile(r"[\W_]{1,20}".join(map(re.escape, _words(query))), re.IGNORECASE)
    exact = [(path, line, True) for path, text in texts.items() for line in _matching_lines(phrase, text)]
    if exact:
        return exact
    wanted = _stems(query)
    scored = [(score, path, line) for path, text in texts.items() for score, line in _scores(text, wanted)]
    best = max((score for score, _, _ in scored), default=0.0)
    return [(path, line, False) for score, path, line in scored if score == best >= _ENOUGH_OF_THE_WORDS]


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


def _trace(project: Project, path: str, line: int | None, exact: bool = True, query: str = "") -> Trace:
    text = None
    if line:
        # Other lines can show what is secret in this one.
        source = masked_file(path, project.world.readable(path), project.world.to_mask)
        text = text_lines.split(source)[line - 1].strip()[:500]
    verdicts = tuple(verdict_on(project, view, path, line, query if exact else "") for view in project.views)
    return Trace(path=path, line=line, text=text, exact=exact, agents=verdicts)
