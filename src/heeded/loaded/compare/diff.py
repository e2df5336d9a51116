"""What differs between two records, folders or revisions, in loads and in cost, and why."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import Struct

from heeded.agents import agent_names, get_agent, meaning
from heeded.loaded.compare.aligning import differing_lines
from heeded.loaded.compare.changes import AgentChanges, Transition, renames_in, transitions
from heeded.loaded.compare.pinning import snapshot_of
from heeded.loaded.record.files import read_records
from heeded.loaded.record.store import FOREIGN, OUT_OF_REACH, Store
from heeded.loaded.scan import Cost, Report, Uncounted, report_of
from heeded.loaded.survey import Project, survey
from heeded.model.errors import HeededError, InputError
from heeded.model.findings import Finding
from heeded.model.record import SCHEMA, Load, LoadRecord, Ranges, Scope, tokens
from heeded.project.revisions import at_revision, commit_of
from heeded.project.setup import DEFAULT, Setup
from heeded.project.wording import because
from heeded.system.paths import StrPath
from heeded.system.places import is_agents_own
from heeded.system.world import World

Verdict = Literal["different_set", "different_mode", "same"]
ChangeKind = Literal["only_a", "only_b", "lines", "content", "line_endings", "timing", "moved", "reason"]
CauseKind = Literal["agent", "version", "flag", "local_override", "setting", "start_folder", "edit"]
# One agent not looking for another's file, or not following a link, says nothing about a machine.
_IRRELEVANT = (None, *FOREIGN, "settings_not_sent")
_CHANGES_THE_SET = ("only_a", "only_b", "lines", "content", "line_endings", "timing")
_BY_SEVERITY: tuple[Verdict, ...] = ("different_set", "different_mode", "same")


class Side(Struct, frozen=True):
    record: LoadRecord
    sources: Mapping[str, str] = {}
    """The text of its files, where that is at hand."""


class LoadChange(Struct, frozen=True, kw_only=True):
    path: str
    scope: Scope
    change: ChangeKind
    a: str
    b: str
    only_a: Ranges = ()
    only_b: Ranges = ()
    """The lines that one side gets and the other does not, where they are known."""


class Cause(Struct, frozen=True):
    kind: CauseKind
    text: str


class RecordDiff(Struct, frozen=True, kw_only=True):
    agent: str
    verdict: Verdict
    summary: str
    modes: tuple[str, str]
    project: tuple[LoadChange, ...]
    personal: tuple[LoadChange, ...]
    """Files outside the repository, or that git ignores."""
    causes: tuple[Cause, ...]
    elsewhere: tuple[str, ...]
    """What else differs between the two runs."""
    tokens_gained: int = 0
    """What B sends in every session, less what A does."""


class Diff(Struct, frozen=True, kw_only=True):
    """What differs between two sides' load records, and why."""

    schema: int = SCHEMA
    verdict: Verdict
    diffs: tuple[RecordDiff, ...]
    changes: tuple[AgentChanges, ...] = ()
    """From A to B, if both are folders or revisions. A record holds no instructions."""


class CostChange(Struct, frozen=True, kw_only=True):
    """One agent's cost. Differences are the subject's figure less the baseline's."""

    agent: str
    bytes: int
    tokens: int
    instructions: int
    subject: Cost
    baseline: Cost


class Comparison(Struct, frozen=True, kw_only=True):
    """The scans of two folders or revisions, and how their context costs differ."""

    schema: int = SCHEMA
    subject: Report
    baseline: Report
    changes: tuple[CostChange, ...]
    new_findings: tuple[Finding, ...]
    instruction_changes: tuple[AgentChanges, ...] = ()
    """For the agents that either side uses."""
    new_uncounted: dict[str, tuple[Uncounted, ...]] = {}
    """For each agent, the servers, hooks and plugins that only the subject has."""


def diff(a: StrPath | LoadRecord, b: StrPath | LoadRecord, setup: Setup = DEFAULT) -> Diff:
    """Compare two records. Each may also be a record file, a stored record's id, a folder or a git revision."""
    if a == b == "-":
        raise InputError("only one side can come from standard input")
    (first, before), (second, now) = (_sides(named, setup) for named in (a, b))
    by_agent = {side.record.agent: side for side in second}
    pairs = [(one, by_agent[one.record.agent]) for one in first if one.record.agent in by_agent]
    if not pairs and len(first) == len(second) == 1:
        pairs = [(first[0], second[0])]
    if not pairs:
        raise InputError("the two sides have no agent in common")
    diffs = tuple(diff_records(one, other) for one, other in pairs)
    changes = tuple(each.changes() for each in transitions_between(before, now)) if before and now else ()
    return Diff(verdict=min((diff.verdict for diff in diffs), key=_BY_SEVERITY.index), diffs=diffs, changes=changes)


def compare(subject: StrPath, baseline: StrPath, setup: Setup = DEFAULT) -> Comparison:
    """Scan two folders or git revisions, and set their context costs side by side."""
    repository = next((side for side in (subject, baseline) if os.path.isdir(side)), ".")
    today, before = (survey(_open_side(side, setup, repository), setup) for side in (subject, baseline))
    new, old, moves = report_of(today), report_of(before), transitions_between(before, today)
    changes = tuple(
        CostChange(
            agent=now.agent,
            bytes=now.bytes - was.bytes,
            tokens=now.tokens - was.tokens,
            instructions=now.instructions - was.instructions,
            subject=now,
            baseline=was,
        )
        for now, was in zip(new.costs, old.costs, strict=True)
    )
    renames = renames_in(moves)
    known = {(one.check, renames.get(one.path, one.path), one.agents) for one in old.findings}
    added = tuple(one for one in new.findings if (one.check, one.path, one.agents) not in known)
    return Comparison(
        subject=new,
        baseline=old,
        changes=changes,
        new_findings=added,
        instruction_changes=tuple(each.changes() for each in moves),
        new_uncounted={one.agent: gained for one in changes if (gained := _only_in_subject(one))},
    )


def _only_in_subject(change: CostChange) -> tuple[Uncounted, ...]:
    # One that has moved to another file, or was approved for one of the two folders, is not new.
    had = Counter((one.kind, one.name) for one in change.baseline.uncounted)
    gained = []
    for one in sorted(change.subject.uncounted, key=lambda one: one not in change.baseline.uncounted):
        had[one.kind, one.name] -= 1
        gained += [one] if had[one.kind, one.name] < 0 else []
    return tuple(gained)


def transitions_between(before: Project, now: Project) -> list[Transition]:
    """Follow the instructions for each agent that either side uses, or for all if neither uses any."""
    used = {view.name for project in (before, now) for view in project.in_use}
    old, new = (
        snapshot_of(each, [one for one in each.views if one.name in used or not used]) for each in (before, now)
    )
    return transitions(old, new)


def _open_side(side: StrPath, setup: Setup, repository: StrPath = ".") -> World:
    """Open the folder of that name if there is one, else that revision of the repository."""
    return setup.open(side) if os.path.isdir(side) else at_revision(setup.open(repository), os.fspath(side))


def _sides(named: StrPath | LoadRecord, setup: Setup) -> tuple[list[Side], Project | None]:
    if isinstance(named, LoadRecord):
        return [Side(named)], None
    name = os.fspath(named)
    path = name if name == "-" or (os.path.exists(name) and not os.path.isdir(name)) else None
    if path is None and not os.path.isdir(name):
        world = setup.open(".")
        try:
            commit_of(world, name, f"{name} is not a record file, a stored record's id, a folder or a git revision")
        except HeededError:
            if (path := Store(world.env).find(name)) is None:
                raise
    if path is None:
        project = survey(_open_side(name, setup), setup)
        return [
            Side(view.resolution.record, {path: project.text(path) for path, load in view.loads.items() if load.lines})
            for view in project.views
        ], project
    records = [record for record in read_records(path) if not setup.agents or record.agent in setup.agents]
    if not records:
        raise InputError(f"{name} holds no record{' of that agent' if setup.agents else ''}")
    agent, count = Counter(record.agent for record in records).most_common(1)[0]
    if count > 1:
        raise InputError(f"{name} holds {count} records of {agent[:40]}; keep the one to compare")
    return [Side(record) for record in records], None


def diff_records(a: Side, b: Side) -> RecordDiff:
    first, second = a.record, b.record
    changes = list(_changes(a, b))
    of_the_set = [change for change in changes if change.change in _CHANGES_THE_SET]
    verdict: Verdict = "same"
    summary = "The same record: look elsewhere."
    has_later_loads = any(load.trigger for load in (*first.loads, *second.loads))
    if of_the_set or (first.digest != second.digest and not has_later_loads):
        verdict, summary = "different_set", "Different instruction set."
        if of_the_set and all(change.change == "line_endings" for change in of_the_set):
            summary = "Different instruction set, but only in line endings."
        elif of_the_set and all(change.scope != "project" for change in of_the_set):
            summary = "Different instruction set, but only in personal files."
        elif not of_the_set and all(load.sha for load in (*first.loads, *second.loads) if load.reached):
            summary = "Different instruction set, but only in its order."
    elif changes or first.mode != second.mode:
        verdict, summary = "different_mode", "The same instruction set, but a different mode or skip reason."
    return RecordDiff(
        agent=first.agent if first.agent == second.agent else f"{first.agent}, {second.agent}",
        verdict=verdict,
        summary=summary,
        modes=(first.mode, second.mode),
        project=tuple(change for change in changes if change.scope == "project"),
        personal=tuple(change for change in changes if change.scope != "project"),
        causes=tuple(dict.fromkeys(_causes(first, second, changes))) if verdict != "same" else (),
        elsewhere=tuple(_elsewhere(first, second)),
        tokens_gained=_tokens_sent(second) - _tokens_sent(first),
    )


def _tokens_sent(record: LoadRecord) -> int:
    return tokens(sum(load.bytes for load in record.loads if load.reached and not _is_late(load)))


def state_of(record: LoadRecord, load: Load | None) -> str:
    if load is None:
        return "no such file"
    if load.status == "truncated":
        return f"cut in line {load.cut_line}" if load.cut_line else "cut"
    if load.reached:
        return load.status + (f" at turn {load.turn}" if load.turn else "")
    return f"{load.status.replace('_', ' ')} ({load.reason}){_in_words(record, load)}"


def _in_words(record: LoadRecord, load: Load) -> str:
    """Return the reason in words. Another harness, or a later heeded, may use codes that this one does not know."""
    try:
        return f": {because(get_agent(record.agent), load)}" if record.agent in agent_names() and load.reason else ""
    except KeyError:
        return ""


def _is_late(load: Load | None) -> bool:
    return load is not None and bool(load.turn or load.trigger)


def _changes(a: Side, b: Side) -> Iterator[LoadChange]:
    ours, theirs = ({load.path: load for load in side.record.loads if not is_agents_own(load.path)} for side in (a, b))
    only_ours, only_theirs = _hashes_of_own(ours, theirs), _hashes_of_own(theirs, ours)
    for path in ours | theirs:
        one, other = ours.get(path), theirs.get(path)
        change = _kind_of_change(one, other)
        if change in ("only_a", "only_b"):
            arrived, elsewhere = (one, only_theirs) if change == "only_a" else (other, only_ours)
            change = "moved" if arrived and arrived.sha in elsewhere else change
        if change:
            only_a, only_b = differing_lines(one, other, a.sources.get(path), b.sources.get(path))
            yield LoadChange(
                path=path,
                scope=next(load.scope for load in (one, other) if load),
                change=change,
                a=state_of(a.record, one),
                b=state_of(b.record, other),
                only_a=only_a,
                only_b=only_b,
            )


def _hashes_of_own(loads: Mapping[str, Load], others: Mapping[str, Load]) -> set[str]:
    """Return the hashes of the files that the other side does not get under the same path."""
    return {load.sha for path, load in loads.items() if load.sha and not (path in others and others[path].reached)}


def _kind_of_change(one: Load | None, other: Load | None) -> ChangeKind | None:
    if one and other and one.reached and other.reached:
        if _is_late(one) or _is_late(other):
            # Whether a session happened to open a folder or use a skill is not a difference between machines.
            if one.status == other.status and _is_late(one) != _is_late(other):
                return "timing"
            if one.status != other.status:
                return None
        # Another harness may write no hashes.
        if one.sha != other.sha if one.sha and other.sha else one.lines != other.lines:
            same_file = one.total_lines == other.total_lines and one.status != "listed"
            return "lines" if same_file and one.lines != other.lines else "content"
        return "line_endings" if one.sha and other.sha and one.crlf != other.crlf else None
    for load, rival in ((one, other), (other, one)):
        if load and load.reached:
            if _is_late(load) and (rival is None or rival.status == "on_demand"):
                return None
            return "only_a" if load is one else "only_b"
    reasons = [load.reason if load and meaning(load.reason) not in _IRRELEVANT else None for load in (one, other)]
    # A stored record leaves out the files that were out of reach.
    if None in (one, other) and {*reasons} & {*OUT_OF_REACH}:
        return None
    return "reason" if reasons[0] != reasons[1] else None


def _causes(a: LoadRecord, b: LoadRecord, changes: list[LoadChange]) -> Iterator[Cause]:
    if a.agent != b.agent:
        yield Cause("agent", f"A is of {a.agent} and B of {b.agent}.")
        return
    sides = [{load.path: load for load in record.loads} for record in (a, b)]
    explained = False
    for change in changes:
        for label, loads in zip("AB", sides, strict=True):
            load = loads.get(change.path)
            if load and load.by and load.reason and not load.reason.startswith("flag_"):
                rival = loads.get(load.by)
                overrides = rival is not None and rival.scope != "project" and rival.kind != "settings"
                kind: CauseKind = "local_override" if overrides or "override" in load.by else "setting"
                explained = True
                yield Cause(kind, f"In {label}, {load.by} decides over {change.path} ({load.reason}).")
        if change.change == "content" or "no such file" in (change.a, change.b):
            explained = True
            if change.scope == "project":
                yield Cause("edit", _edit_cause(a, b))
    yield from _budget_causes(a, b)
    reasons = {loads[change.path].reason or "" for change in changes for loads in sides if change.path in loads}
    if any(reason.startswith("flag_") for reason in reasons) or not explained:
        yield from (Cause("flag", text) for text in _flag_differences(a, b))
    if a.cwd != b.cwd:
        yield Cause("start_folder", f"A started in {a.cwd}/ and B in {b.cwd}/.")
    if a.version != b.version:
        yield Cause("version", f"A ran {a.version} and B {b.version}.")


def _edit_cause(a: LoadRecord, b: LoadRecord) -> str:
    if a.run and b.run and a.run.commit and a.run.commit == b.run.commit:
        return "The commit is the same, so the project's files have uncommitted changes."
    return "The project's files differ."


def _budget_causes(a: LoadRecord, b: LoadRecord) -> Iterator[Cause]:
    limits = {budget.name: budget.limit for budget in b.budgets}
    for budget in a.budgets:
        if limits.get(budget.name, budget.limit) != budget.limit:
            yield Cause(
                "setting", f"The limit of {budget.name} is {budget.limit:,} in A and {limits[budget.name]:,} in B."
            )


def _flag_differences(a: LoadRecord, b: LoadRecord) -> Iterator[str]:
    theirs = {flag.name: flag for flag in b.flags}
    for flag in a.flags:
        other = theirs.get(flag.name)
        if other and (flag.state, flag.gate) != (other.state, other.gate):
            states = [one.state + (f" (gate: {one.gate})" if one.gate else "") for one in (flag, other)]
            yield f"The remote flag {flag.name} is {states[0]} in A and {states[1]} in B."


def _elsewhere(a: LoadRecord, b: LoadRecord) -> Iterator[str]:
    facts: list[tuple[str, object, object]] = []
    if a.run and b.run:
        facts += [(name, getattr(a.run, name), getattr(b.run, name)) for name in ("model", "brief", "commit", "dirty")]
        facts.append(("compactions", len(a.run.compactions), len(b.run.compactions)))
        facts.append(("resumptions", len(a.run.resumptions), len(b.run.resumptions)))
        late = [", ".join(sorted(load.path for load in record.loads if load.turn)) or "none" for record in (a, b)]
        facts.append(("later loads", late[0], late[1]))
    facts += [("version", a.version, b.version), ("start folder", a.cwd, b.cwd), ("evidence", a.evidence, b.evidence)]
    for name, ours, theirs in facts:
        if ours != theirs:
            yield f"{name}: {'unknown' if ours is None else ours} in A, {'unknown' if theirs is None else theirs} in B"
