"""What differs between two load records, and why."""

from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import Struct

from heeded.agents import agent_names, get_agent, meaning
from heeded.loaded.compare.changed_lines import differing_lines
from heeded.loaded.record.sharing import FOREIGN, OUT_OF_REACH
from heeded.model.record import SCHEMA, Load, LoadRecord, Ranges, Scope
from heeded.project.wording import because
from heeded.system.places import is_agents_own

Verdict = Literal["different_set", "different_mode", "same"]
ChangeKind = Literal["only_a", "only_b", "lines", "content", "line_endings", "timing", "moved", "reason"]
CauseKind = Literal["agent", "version", "flag", "local_override", "setting", "start_folder", "edit"]
# One agent not looking for another's file, or not following a link, says nothing about a machine.
_UNTELLING = (None, *FOREIGN, "settings_not_sent")
_CHANGES_THE_SET = ("only_a", "only_b", "lines", "content", "line_endings", "timing")


class Side(Struct, frozen=True):
    record: LoadRecord
    sources: Mapping[str, str] = {}
    """The text of its files, where that is at hand."""


class FileChange(Struct, frozen=True, kw_only=True):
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
    project: tuple[FileChange, ...]
    personal: tuple[FileChange, ...]
    """Files outside the repository, or that git ignores."""
    causes: tuple[Cause, ...]
    elsewhere: tuple[str, ...]
    """What else differs between the two runs."""


class Diff(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    verdict: Verdict
    diffs: tuple[RecordDiff, ...]


def diff_records(a: Side, b: Side) -> RecordDiff:
    first, second = a.record, b.record
    changes = list(_changes(a, b))
    of_the_set = [change for change in changes if change.change in _CHANGES_THE_SET]
    verdict: Verdict = "same"
    summary = "The same record: look elsewhere."
    if of_the_set or (first.digest != second.digest and not _has_later_loads(first, second)):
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
    )


def state_of(record: LoadRecord, load: Load | None) -> str:
    if load is None:
        return "no such file"
    if load.status == "truncated":
        return f"cut in line {load.cut_line}" if load.cut_line else "cut"
    if load.reached:
        return load.status + (f" at turn {load.turn}" if load.turn else "")
    return f"{load.status.replace('_', ' ')} ({load.reason}){_in_words(record, load)}"


def _in_words(record: LoadRecord, load: Load) -> str:
    """Another harness, or a later heeded, may use codes that this one does not know."""
    try:
        return f": {because(get_agent(record.agent), load)}" if record.agent in agent_names() and load.reason else ""
    except KeyError:
        return ""


def _is_late(load: Load | None) -> bool:
    return load is not None and bool(load.turn or load.trigger)


def _has_later_loads(*records: LoadRecord) -> bool:
    return any(load.trigger for record in records for load in record.loads)


def _changes(a: Side, b: Side) -> Iterator[FileChange]:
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
            yield FileChange(
                path=path,
                scope=next(load.scope for load in (one, other) if load),
                change=change,
                a=state_of(a.record, one),
                b=state_of(b.record, other),
                only_a=only_a,
                only_b=only_b,
            )


def _hashes_of_own(loads: Mapping[str, Load], others: Mapping[str, Load]) -> set[str]:
    """Of the files that the other side does not get under the same path."""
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
    for load, rival, change in ((one, other, "only_a"), (other, one, "only_b")):
        if load and load.reached:
            could_come = _is_late(load) and (rival is None or rival.status == "on_demand")
            return None if could_come else "only_a" if change == "only_a" else "only_b"
    reasons = [load.reason if load and meaning(load.reason) not in _UNTELLING else None for load in (one, other)]
    # A stored record leaves out the files that were out of reach.
    if None in (one, other) and {*reasons} & {*OUT_OF_REACH}:
        return None
    return "reason" if reasons[0] != reasons[1] else None


def _causes(a: LoadRecord, b: LoadRecord, changes: list[FileChange]) -> Iterator[Cause]:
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
