"""Where a resolver writes down what it decides, and from which the load record is made."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from heeded.agents.protocol import AgentSpec
from heeded.agents.shared.decisions import FileDecision, digest, load_of
from heeded.agents.shared.reasons import Skip
from heeded.agents.shared.unread import mark_unknown, over_limit, refuse_large_headers
from heeded.model.findings import Notice
from heeded.model.record import (
    REACHED,
    Budget,
    Flag,
    Kind,
    Load,
    LoadRecord,
    Passage,
    Ranges,
    Resolution,
    Scenario,
    Status,
)
from heeded.system.paths import in_work_tree, inside, join
from heeded.system.world import World
from heeded.text.lines import line_of, trim
from heeded.text.mentions import MAX_MENTIONS, mentions

_STRENGTH: dict[Status, int] = {"skipped": 0, "unknown": 1, "on_demand": 2, "listed": 3, "truncated": 4, "loaded": 5}
_HALT = "does-not-start"
_BROKEN = ("broken_symlink", "link_loop")

_SHORTEST_VALUE = 4
_LONG_PART = r"[\w+=-]{8,}"


class Ledger:
    """Builds a load record from one decision for each real file: the strongest, and among equals the first.

    Give paths as the agent finds them, links and all. `via` is the file that pulled one in; `by` is the file,
    setting or variable behind the reason; `detail` is a sentence that adds to the reason's own.
    """

    def __init__(self, world: World, spec: AgentSpec, scenario: Scenario) -> None:
        self.title = spec.title
        self.step = 0
        """Set it to 1, 2, … while resolving the scenario's steps."""
        self.substitutes: Mapping[str, str] = {}
        """Values that settings take from variables or outside files, each with the reference to show for it."""
        self.world = world
        self._spec = spec
        self._scenario = scenario
        self._decisions: dict[str, FileDecision] = {}
        self._passages: list[Passage] = []
        self._printed: list[Passage] = []
        self._notices: dict[Notice, None] = {}
        self._flags: list[Flag] = []
        self._budgets: list[Budget] = []
        self._notes: dict[str, None] = {}
        self._halted: str | None = None

    def send(
        self,
        path: str,
        kind: Kind,
        text: str,
        *,
        cut: bool = False,
        reason: str | None = None,
        lines: Ranges | None = None,
        via: str | None = None,
        by: str | None = None,
        detail: str | None = None,
    ) -> None:
        """Record that the model gets `text`. `lines` are worked out unless given. `path` may be a label, `<--flag>`."""
        status: Status = "truncated" if cut else "loaded"
        self._passages.append(Passage(path=self._key(path), kind=kind, text=text, step=self.step))
        reason = reason or ("truncated" if cut else None)
        self._decide(FileDecision(path, kind, status, reason, via, by, detail, lines=lines))

    def send_body(self, path: str, kind: Kind, body: str, *, reason: str | None = None) -> None:
        """Send the body of a skill, subagent or prompt, unless it is blank."""
        if trim(body):
            self.send(path, kind, body, reason=reason)

    def list_entry(
        self,
        path: str,
        kind: Kind,
        name: str,
        description: str,
        reason: str,
        *,
        by: str | None = None,
        detail: str | None = None,
    ) -> None:
        """Record that the model gets a name, and `description` unless that is empty."""
        self._passages.append(Passage(path=self._key(path), kind=kind, text=description, name=name, step=self.step))
        self._decide(FileDecision(path, kind, "listed", reason, by=by, detail=detail))

    def defer(self, path: str, kind: Kind, reason: str, *, via: str | None = None, detail: str | None = None) -> None:
        """Record that the agent will load a file by itself later."""
        self._decide(FileDecision(path, kind, "on_demand", reason, via, detail=detail))

    def skip(
        self,
        path: str,
        kind: Kind,
        reason: str,
        *,
        via: str | None = None,
        by: str | None = None,
        detail: str | None = None,
    ) -> None:
        """Record that a file does not load. Nothing is recorded if there is no such file."""
        if self.world.disk.exists(path):
            self._decide(FileDecision(path, kind, "skipped", reason, via, by, detail))

    def skip_for(self, path: str, kind: Kind, skip: Skip, *, via: str | None = None) -> None:
        if self.world.disk.exists(path):
            self._decide(FileDecision(path, kind, "skipped", skip.reason, via, skip.by, skip.detail, fix=skip.fix))

    def unknown(self, path: str, kind: Kind, reason: str, *, by: str | None = None, detail: str | None = None) -> None:
        self._decide(FileDecision(path, kind, "unknown", reason, by=by, detail=detail))

    def expect_output(self, path: str, text: str, why: Skip) -> None:
        """Record that a hook prints `text` from a file. Its load stays unknown, since nothing is run."""
        self._printed += [Passage(path=self._key(path), kind="hook", text=text)] if text else []
        self._decide(FileDecision(path, "hook", "unknown", why.reason, by=why.by, detail=why.detail, fix=why.fix))

    def text_of(self, path: str, kind: Kind, *, via: str | None = None) -> str | None:
        """Return the file's text, or skip the file if it exists but cannot be read."""
        disk = self.world.disk
        problem = disk.problem(path)
        if problem is None:
            return disk.text(path)
        disk.require_whole(path)
        if problem != "missing":
            self.skip(path, kind, problem, via=via)
        return None

    def text_to_send(self, path: str, kind: Kind, *, via: str | None = None) -> str | None:
        """Return the file's text, or skip the file if it cannot be read or is blank."""
        text = self.text_of(path, kind, via=via)
        if text is not None and not trim(text):
            self.skip(path, kind, "empty", via=via)
            return None
        return text

    def first_file(self, folder: str, names: Iterable[str], reasons: Mapping[str, str] = {}) -> str | None:
        """Return the first of the names that is a file in the folder, even an empty one, and skip the others.

        `reasons` may give the agent's own reason for those, by the name of the file that wins.
        """
        disk = self.world.disk
        winner = None
        for path in (os.path.join(folder, name) for name in names):
            if winner is None and disk.kind(path) in ("file", "link"):
                winner = path
            elif winner is None:
                if not disk.is_folder(path):
                    self.text_of(path, "instructions")
            elif disk.is_file(path) and disk.real(path) != disk.real(winner):
                self.skip(path, "instructions", reasons.get(os.path.basename(winner), "shadowed_by_name"), by=winner)
        return winner

    def status(self, path: str) -> Status | None:
        decision = self._decisions.get(self._key(path))
        return decision.status if decision else None

    def reason(self, path: str) -> str | None:
        decision = self._decisions.get(self._key(path))
        return decision.reason if decision else None

    def notice(
        self, check: str, path: str, line: int | None, message: str, fix: str, missing: str | None = None
    ) -> None:
        """Report a fault that no status expresses. `message` is one sentence that names the agent and the file."""
        self._notices[Notice(check, path, line, message, fix, missing)] = None

    def notice_at(self, check: str, path: str, needle: str, message: str, fix: str, missing: str | None = None) -> None:
        """Report a fault on the first line of the file that holds `needle`."""
        self.notice(check, path, line_of(self.world.disk.text_or_empty(path), needle), message, fix, missing)

    def shown(self, path: str) -> str:
        """Return the path under which the record names a file."""
        return self.world.shown(self._key(path))

    def flag(self, flag: Flag) -> None:
        self._flags.append(flag)

    def budget(self, name: str, used: int, limit: int, unit: str = "bytes", path: str | None = None) -> None:
        """Record a size limit. `used` is what the files ask for, so it can pass `limit`."""
        self._budgets.append(Budget(name, used, limit, unit, path and self.shown(path)))

    def note(self, sentence: str) -> None:
        self._notes[sentence] = None

    def halt(self, path: str, line: int | None, cause: str, fix: str, reason: str = "config_error") -> None:
        """Record that the agent does not start. Carry on resolving: all that would have loaded gets `reason`."""
        self._halted = self._halted or reason
        self.notice(_HALT, path, line, f"{self.title} does not start: {cause}", fix)

    def sweep(self, explain: Callable[[str], Skip | None] = lambda path: None, more: Iterable[str] = ()) -> None:
        """Give a decision to each candidate, and each path in `more`, that has none yet.

        `explain` returns why a file is skipped, or makes a decision itself. The default is `unknown_name`.
        """
        world = self.world
        refuse_large_headers(world.disk, self._spec, self._decisions)
        if world.loads_only:
            return
        for path in (*more, *world.candidates):
            if self.status(path) is None:
                problem = world.disk.problem(path) if world.disk.is_link(path) else None
                skip = Skip(problem) if problem in _BROKEN else explain(path)
                self.skip_for(path, world.places.kind_of(path) or "document", skip or Skip("unknown_name"))
            elif self.reason(path) == "unknown_name" and world.disk.real(path) != path:
                self._explain_link(path, explain)
        for path, cause in world.disk.unsearched.items():
            if self.status(path) is None:
                kind = world.places.kind_of(path) or "document"
                self._decisions[self._key(path)] = over_limit(FileDecision(path, kind), cause)
        for passage in dict.fromkeys(self._passages):
            if passage.name is None and os.path.isabs(passage.path):
                self._note_pointers(passage)
        self.skip(os.path.join(world.root, "README.md"), "document", "unknown_name")

    def finish(self, mode: Callable[[World, Sequence[Load]], str], *, gave_up: bool = False) -> Resolution:
        """Build the record. `gave_up` says that too many files were past heeded's limits to tell any load."""
        world, spec = self.world, self._spec
        all_unknown = bool(world.disk.over_limit) and self._forget_unread(gave_up)
        if self._halted:
            self._passages.clear()
            for decision in self._decisions.values():
                if decision.status != "skipped" and decision.reason != "over_limit":
                    decision.status, decision.reason, decision.by, decision.detail = "skipped", self._halted, None, None
                    decision.fix = None
        self._passages.sort(key=lambda passage: passage.place)
        sent: dict[str, list[Passage]] = {}
        for passage in self._passages:
            sent.setdefault(passage.path, []).append(passage)
        order = [*sent, *sorted(self._decisions.keys() - sent.keys(), key=world.shown)]
        notices = self._withhold()
        loads = tuple(load_of(world, key, self._decisions[key], sent.get(key, [])) for key in order)
        verified = spec.dialect is not None and world.version in spec.versions
        if spec.dialect is not None and not verified:
            self.note(f"Version {world.version} is not verified; the rules were measured on {spec.versions[-1]}.")
        loading_mode = "unknown"
        if not all_unknown:
            loading_mode = "none" if self._halted else mode(world, loads)
        record = LoadRecord(
            agent=spec.name,
            version=world.version,
            cwd=world.shown(world.cwd),
            evidence="predicted",
            digest="" if world.loads_only else digest(self._passages),
            mode=loading_mode,
            flags=tuple(self._flags),
            loads=loads,
            budgets=tuple(self._budgets),
            version_source=world.version_source,
            verified=verified,
            starts=not self._halted,
            notes=(*(notice.message for notice in notices if notice.check == _HALT), *self._notes),
        )
        return Resolution(record, tuple(self._passages), notices, tuple(self._printed))

    def _forget_unread(self, gave_up: bool) -> bool:
        """Take back what was decided from stand-ins for files past a limit. Return whether that is everything."""
        everything = mark_unknown(self.world, self._spec, self._decisions, gave_up)
        if everything:
            self._passages, self._notices, self._flags, self._budgets, self._halted = [], {}, [], [], None
            self._notes.clear()
        over_limit = self.world.disk.over_limit
        self._passages = [passage for passage in self._passages if passage.path not in over_limit]
        self._notices = {notice: None for notice in self._notices if self._key(notice.path) not in over_limit}
        if not any(notice.check == _HALT for notice in self._notices):
            self._halted = None
        return everything

    def _withhold(self) -> tuple[Notice, ...]:
        """Return the notices, and strip them and the details of quotations from files that a project pulls in."""
        world = self.world
        outside = _pulled_in(world, self._decisions, (notice.path for notice in self._notices))
        for key in outside & self._decisions.keys():
            if self._decisions[key].reason != "over_limit":
                self._decisions[key] = replace(self._decisions[key], detail=None, fix=None, is_quotable=False)
        notices: dict[Notice, None] = {}
        for notice in self._notices:
            key = self._key(notice.path)
            message, fix = (as_written(text, self.substitutes) for text in (notice.message, notice.fix))
            if key in outside:
                verb = "does not start because of" if notice.check == _HALT else "meets a fault in"
                message = f"{self.title} {verb} {world.shown(key)}, which lies outside the project."
                fix = "Look at the file itself: a report does not quote it."
            missing = None if key in outside else notice.missing
            notices[Notice(notice.check, world.shown(key), notice.line, message, fix, missing)] = None
        return tuple(notices)

    def _key(self, path: str) -> str:
        if path.startswith("<"):
            return path
        disk = self.world.disk
        return disk.located(path) if disk.kind(path) in (None, "link") else disk.real(path)

    def _decide(self, decision: FileDecision) -> None:
        key, status = self._key(decision.found_as), decision.status
        earlier = self._decisions.get(key)
        if earlier and _STRENGTH[earlier.status] >= _STRENGTH[status]:
            return
        if earlier and self.step and earlier.status in ("on_demand", "listed") and status != "truncated":
            # The reason goes on saying why it was not there at start-up.
            decision.reason = earlier.reason
        if self.step and status in REACHED:
            decision.trigger = self._scenario.steps[self.step - 1].target
        self._decisions[key] = decision

    def _explain_link(self, path: str, explain: Callable[[str], Skip | None]) -> None:
        """Let a misnamed link say why its target does not load, where the target's own name says nothing."""
        of_target = self._decisions.pop(self._key(path))
        if skip := explain(path):
            self.skip_for(path, self.world.places.kind_of(path) or "document", skip)
        if self.reason(path) not in ("wrong_case", "skill_layout"):
            self._decisions[self._key(path)] = of_target

    def _note_pointers(self, passage: Passage) -> None:
        world = self.world
        named = mentions(passage.text)
        if len(named) == MAX_MENTIONS:
            self.note(f"heeded follows the first {MAX_MENTIONS:,} documents that {world.shown(passage.path)} names.")
        for written in dict.fromkeys(mention.target for mention in named):
            target = written.removeprefix("@")
            for base in (os.path.dirname(passage.path), world.root):
                path = join(base, target)
                if inside(path, world.root) and world.disk.is_file(path):
                    imported = written.startswith("@")
                    self.skip(path, "document", "not_imported" if imported else "link_only", via=passage.path)
                    break


def _pulled_in(world: World, decisions: Mapping[str, FileDecision], also_found: Iterable[str]) -> set[str]:
    """Return the real files outside the project that one of its links, imports or settings leads to.

    Messages must not quote them.
    """
    chosen = {world.disk.real(path) for path in also_found if inside(path, world.root)}
    outside = {key: one for key, one in decisions.items() if not in_work_tree(key, world.root)}

    def is_pulled_in(one: FileDecision) -> bool:
        by_importer = one.via is not None and (inside(one.via, world.root) or world.disk.real(one.via) in chosen)
        return inside(one.found_as, world.root) or by_importer

    while more := {key for key, one in outside.items() if key not in chosen and is_pulled_in(one)}:
        chosen |= more
    return {path for path in chosen if not in_work_tree(path, world.root)}


def as_written(text: str, substitutes: Mapping[str, str]) -> str:
    """Replace each substituted value in a text, or a long part of one, with the reference that stood for it."""
    for value, reference in substitutes.items():
        if len(value) >= _SHORTEST_VALUE:
            text = text.replace(value, reference)
            for part in sorted({part for part in re.findall(_LONG_PART, text) if part in value}, key=len, reverse=True):
                text = text.replace(part, reference)
    return text
