"""One piece of advice for each section, from the files and from past sessions."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from heeded.agents import agent_names, get_agent
from heeded.followed.audit.results import Audit
from heeded.followed.audit.targets import AuditScope
from heeded.followed.guards.guarded import hook_action, mendable_part
from heeded.followed.guards.state import read_state
from heeded.loaded.survey import Project
from heeded.model.rules import Rule
from heeded.project.wording import counted, listed
from heeded.trim.bans import has_a_ban, lines_that_stay
from heeded.trim.deleting import GoneThings, Repeats
from heeded.trim.parts import FilePart, StandingFile
from heeded.trim.procedures import Procedure, procedure_in
from heeded.trim.relevance import Activity, sessions_with
from heeded.trim.results import LONG_SECTION, Advice, CheckCounts, SectionAdvice
from heeded.trim.scoping import PathScope, scope_of

FEW_SESSIONS = 5
"""With fewer, a share of them says nothing."""
_MANY_SESSIONS = 10
_OFTEN, _MOSTLY, _RARELY = 1 / 3, 2 / 3, 1 / 10
_LEAST_BROKEN, _SHARE_BROKEN, _BROKEN_MANY_TIMES = 2, 1 / 5, 5
_IMPORT = re.compile(r"(?m)(?:^|\s)@[\w~.][\w./~-]*\.\w+")


class Recommendation(NamedTuple):
    part: FilePart
    advice: Advice
    evidence: str
    paths: tuple[str, ...] = ()
    stays: frozenset[int] = frozenset()
    """The lines that a move leaves in place."""
    command: str | None = None
    is_a_repeat: bool = False


class Adviser:
    def __init__(
        self, project: Project, files: Sequence[StandingFile], scope: AuditScope, audit: Audit, index: bool
    ) -> None:
        self._project, self._files, self._sessions = project, files, audit.conversations
        self._repeats, self._gone = Repeats(files), GoneThings(project)
        self._checks: dict[str, list[tuple[int, int, Rule]]] = {}
        """For each file: the line of a check, its place among a session's verdicts, and its rule."""
        for number, rule in enumerate(scope.targets.rules):
            line, instruction = scope.targets.rule_lines[rule.id], scope.instruction_of(rule)
            copies = [(each.path, each.lines[0][0]) for each in instruction.places] if instruction else []
            for path, at in {**dict(copies), rule.file: line}.items():
                self._checks.setdefault(path, []).extend([(at, number, rule)] if at else [])
        movable = [tree for file in files for tree in file.trees if _may_move(tree)]
        self._procedures = {tree: found for tree in movable if (found := procedure_in(tree))}
        self._scopes = {tree: own for tree in movable if (own := scope_of(tree))}
        activities = [_activity(section) for file in files for section in file.sections]
        activities += [_task(*each) for each in self._procedures.items()]
        activities += [Activity(paths=_anchored(each.patterns)) for each in self._scopes.values()]
        self._showing = sessions_with(scope, audit, activities, index) if self._sessions else {}

    def decisions(self) -> Iterator[Recommendation]:
        # The text that a deleted copy repeats must stay.
        origins = {origin for each in self._repeats.origins.values() for origin in each}
        for file in self._files:
            own = {section.first: self._deleting(section) or self._guarding(section) for section in file.sections}
            moved_until = 0
            for section, tree in zip(file.sections, file.trees, strict=True):
                if section.first <= moved_until:
                    continue
                is_free = not any(own[each.first] or each in origins for each in file.sections_of(tree))
                move = self._moving(tree) if is_free else None
                if move and move.advice != "keep":
                    moved_until = tree.last
                    yield move
                    continue
                yield own[section.first] or Recommendation(section, "keep", self._why_kept(section, move))

    def advice(self, decision: Recommendation) -> Iterator[SectionAdvice]:
        """Yield the advice for each section that a decision covers."""
        part = decision.part
        for section in part.file.sections_of(part):
            relevant = self._relevant(section)
            yield SectionAdvice(
                path=part.file.path,
                lines=section.lines,
                heading=section.heading,
                level=section.level,
                tokens=section.tokens,
                agents=section.agents,
                relevant=None if relevant is None else len(relevant),
                verdicts=tuple(self._counts(line, number, rule) for line, number, rule in self._checks_of(section)),
                advice=decision.advice,
                evidence=decision.evidence,
                part_of=part.first if section.first != part.first else None,
                paths=decision.paths,
                command=decision.command,
            )

    def _checks_of(self, part: FilePart) -> list[tuple[int, int, Rule]]:
        return [each for each in self._checks.get(part.file.path, ()) if part.holds(each[0])]

    def _counts(self, line: int, number: int, rule: Rule) -> CheckCounts:
        outcomes = Counter(session.verdicts[number].outcome for session in self._sessions)
        return CheckCounts(
            rule=rule.id,
            line=line,
            followed=outcomes["followed"],
            violated=outcomes["violated"],
            unknown=outcomes["unknown"],
        )

    def _applied(self, part: FilePart) -> set[int]:
        """Return the sessions in which one of its checks applied, whether or not it was loaded then."""
        return {
            index
            for _, number, _ in self._checks_of(part)
            for index, session in enumerate(self._sessions)
            if (verdict := session.verdicts[number]).outcome in ("followed", "violated") or verdict.not_loaded
        }

    def _relevant(self, section: FilePart) -> set[int] | None:
        if not self._sessions or not (any(_activity(section)) or self._checks_of(section)):
            return None
        return self._showing[_activity(section)] | self._applied(section)

    def _of_all(self, sessions: set[int]) -> str:
        return f"{len(sessions):,} of {counted(len(self._sessions), 'session')}"

    def _deleting(self, section: FilePart) -> Recommendation | None:
        if not section.file.is_the_projects or _is_a_tools(section) or _IMPORT.search(section.text):
            return None
        if origins := self._repeats.origins.get(section):
            places = listed([each.place for each in origins])
            evidence = f"It repeats {places}, which the same agents get in every session."
            return Recommendation(section, "delete", evidence, is_a_repeat=True)
        gone = self._gone.evidence(section)
        return Recommendation(section, "delete", gone) if gone else None

    def _often_broken(self, section: FilePart) -> Iterator[tuple[Rule, list[str], str]]:
        """Yield each such check, with the agents that broke it and a sentence on it."""
        for line, number, rule in self._checks_of(section):
            verdicts = [(session.agent, session.verdicts[number]) for session in self._sessions]
            agents = [agent for agent, one in verdicts if one.outcome == "violated" and not (one.asked or one.blocked)]
            applied = sum(one.outcome in ("followed", "violated") for _, one in verdicts)
            if len(agents) >= max(_LEAST_BROKEN, min(_SHARE_BROKEN * applied, _BROKEN_MANY_TIMES)):
                sessions = f"{len(agents):,} of the {applied:,} sessions in which it applied"
                yield rule, agents, f"The rule in line {line} ({rule.id}) was broken in {sessions}"

    def _guarding(self, section: FilePart) -> Recommendation | None:
        held = [(rule, said) for rule, agents, said in self._often_broken(section) if self._may_guard(rule, agents)]
        if not held:
            return None
        commands = []
        for at_end in (False, True):
            if ids := [word for rule, _ in held if bool(mendable_part(rule)) == at_end for word in ("--id", rule.id)]:
                commands.append(shlex.join(["heeded", "rules", "enforce", *(["--at-end"] if at_end else []), *ids]))
        evidence = " ".join(
            f"{said}, and {'a check at the end of each turn' if mendable_part(rule) else 'a guard'} can hold it."
            for rule, said in held
        )
        return Recommendation(section, "guard", evidence, command=" && ".join(commands))

    def _may_guard(self, rule: Rule, agents: Sequence[str]) -> bool:
        """Return whether an agent that broke a rule could have a guard for it, and has none."""
        parts = (get_agent(name).guards for name in set(agents) if name in agent_names())
        states = [read_state(self._project.world, guards()) for guards in parts if guards]
        chosen = [state.at_end if state and mendable_part(rule) else state for state in states]
        return bool(hook_action(rule) or mendable_part(rule)) and any(
            not (each and (each.all_rules or any(one.id == rule.id for one in each.rules))) for each in chosen
        )

    def _moving(self, tree: FilePart) -> Recommendation | None:
        """Return the advice to move it, or why it stays although it looks as if it could move."""
        procedure, scope = self._procedures.get(tree), self._scopes.get(tree)
        if not (procedure or scope) or any(self._often_broken(tree)):
            return None
        stays = lines_that_stay(tree, [(line, rule) for line, _, rule in self._checks_of(tree)])
        if 2 * sum(len(tree.file.lines[line - 1]) for line in stays) > len(tree.text):
            return Recommendation(tree, "keep", "It is mostly bans, which must be there before the task is thought of.")
        options = [procedure and self._as_skill(tree, procedure), scope and self._as_scope(tree, scope)]
        found = [each._replace(stays=stays) for each in options if each]
        return min(found, key=lambda each: each.advice == "keep", default=None)

    def _as_skill(self, tree: FilePart, procedure: Procedure) -> Recommendation | None:
        is_known = any(task := _task(tree, procedure)) and len(self._sessions) >= FEW_SESSIONS
        if not is_known:
            return Recommendation(tree, "skill", procedure.evidence) if procedure.is_occasional else None
        came_up = self._showing[task]
        share, sign = len(came_up) / len(self._sessions), "commands ran" if task.commands else "files were worked on"
        seen = f"Its {sign} in {self._of_all(came_up)}."
        if not procedure.is_occasional:
            # One that never came up may be for every session, and ignored.
            is_rare = len(self._sessions) >= _MANY_SESSIONS and 0 < share <= _RARELY
            return Recommendation(tree, "skill", f"{procedure.evidence} {seen}") if is_rare else None
        if share > (_OFTEN if task.commands else _MOSTLY):
            return Recommendation(tree, "keep", f"It is a procedure, and a frequent one here. {seen}")
        return Recommendation(tree, "skill", f"{procedure.evidence} {seen}")

    def _as_scope(self, tree: FilePart, scope: PathScope) -> Recommendation:
        if len(self._sessions) < FEW_SESSIONS:
            return Recommendation(tree, "scope", scope.evidence, scope.patterns)
        there, where = self._showing[Activity(paths=_anchored(scope.patterns))], listed(scope.patterns)
        if len(there) > _MOSTLY * len(self._sessions):
            return Recommendation(tree, "keep", f"It is about {where}, and {self._of_all(there)} worked there.")
        broken_elsewhere = {
            index
            for _, number, _ in self._checks_of(tree)
            for index, session in enumerate(self._sessions)
            if index not in there and session.verdicts[number].outcome == "violated"
        }
        if broken_elsewhere:
            others = counted(len(broken_elsewhere), "session")
            return Recommendation(
                tree, "keep", f"It is about {where}, but was broken in {others} that did not work there."
            )
        return Recommendation(tree, "scope", f"{scope.evidence} {self._of_all(there)} worked there.", scope.patterns)

    def _why_kept(self, section: FilePart, no_move: Recommendation | None) -> str:
        if not section.instructions:
            return "It has no text of its own."
        if section.file.kind == "memory":
            return "It is the agent's own memory, which the agent keeps."
        if not section.file.is_the_projects:
            return "It holds for your other projects too, so this one is too little evidence."
        said = [no_move.evidence if no_move else self._use_of(section)]
        said += [f"{each}, and no further guard can hold it." for _, _, each in self._often_broken(section)]
        if section.tokens >= LONG_SECTION:
            said.append("It is long: with a heading for each of its topics, each would get advice of its own.")
        if _is_a_tools(section):
            said.append("A tool writes it between its markers, so change it there.")
        if share := self._repeats.shares.get(section):
            said.append(f"It repeats {counted(share[0], 'sentence')} of other text, as at {share[1].place}.")
        return " ".join(filter(None, [*said, self._gone.remark(section)]))

    def _use_of(self, section: FilePart) -> str:
        relevant = self._relevant(section)
        if not self._sessions:
            return "Too little evidence: there are no sessions, and the files give no reason to move it."
        if relevant is None:
            return "Too little evidence: it has no check, command or path by which a session could show its use."
        counted_in = f"It was relevant in {self._of_all(relevant)}"
        if len(self._sessions) < FEW_SESSIONS:
            return f"Too little evidence: it was relevant in {self._of_all(relevant)}, and those are too few."
        if len(relevant) >= _OFTEN * len(self._sessions):
            return f"{counted_in}."
        if has_a_ban(section):
            return f"{counted_in}. A ban that is seldom needed may be working, or matter on the one bad day."
        return f"{counted_in}, which is too little evidence that it can go."


def _is_a_tools(part: FilePart) -> bool:
    return any(each.lines[0][0] in part.file.lines_of_tools for each in part.instructions)


def _may_move(tree: FilePart) -> bool:
    """Return whether it is a section of the project's own, and not all of an agent's main file."""
    file = tree.file
    is_everything = not tree.above and all(tree.holds(each.first) or not each.instructions for each in file.sections)
    is_main = file.kind == "instructions" or file.has_an_agents_name
    if not (tree.level and file.is_the_projects) or (is_everything and is_main):
        return False
    return not _is_a_tools(tree) and not _IMPORT.search(tree.text)


def _anchored(patterns: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"/{pattern}" for pattern in patterns)


def _literal(path: str) -> str:
    return "/" + re.sub(r"[][*?\\]", r"\\\g<0>", path)


def _activity(part: FilePart) -> Activity:
    paths = dict.fromkeys(_literal(each.path) for each in part.named)
    return Activity(tuple(" ".join(words) for words in part.commands), tuple(paths))


def _task(tree: FilePart, procedure: Procedure) -> Activity:
    """Return what shows that a session did the task: its own commands, or failing those its files."""
    files = tuple(path for path in _activity(tree).paths if path.count("/") > 1)
    return Activity(commands=procedure.commands) if procedure.commands else Activity(paths=files)
