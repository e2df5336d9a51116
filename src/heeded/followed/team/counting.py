"""From a project's sessions to their counts, and from counts back to sessions as today's files would have them."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from functools import cache

import msgspec

from heeded.followed.audit.results import Analysis, Session, Use
from heeded.followed.audit.targets import AuditScope
from heeded.followed.rules.drafts import check_of
from heeded.followed.team.counts import LETTERS, CountedCheck, CountedSession, ProjectCounts, Received, key_of
from heeded.model.events import checked_time
from heeded.model.record import Ranges
from heeded.model.rules import Rule, Verdict
from heeded.on_disk.files import is_personal_file
from heeded.read.checkpoints import is_stored
from heeded.read.clones import Clones
from heeded.system.world import World
from heeded.text.lines import numbers, to_ranges
from heeded.text.secrets import redact
from heeded.text.words import terms

_LETTER_OF = {meaning: letter for letter, meaning in LETTERS.items()}
_LONGEST_NAME = 80
NO_EVIDENCE = "only its counts are at hand, and no log"


def this_machine(world: World) -> str:
    return key_of(f"{platform.node()} {world.home}")


def _name(text: str | None) -> str | None:
    """Return the name of a model or version. That of a local model may be a path, or hold an account."""
    return text and re.sub(r"[^\w.+\[\]:-]", "_", re.split(r"[/\\]", text)[-1])[:_LONGEST_NAME]


class SessionCounter:
    def __init__(self, scope: AuditScope) -> None:
        self._world = world = scope.world
        self._rules, self._searched = scope.targets.rules, scope.targets.searched
        remote = next((each for each in Clones(world).addresses if not each.startswith("/")), None)
        name = redact(os.path.basename(remote or world.root), world.to_mask)
        self.empty = ProjectCounts(name=name, address=remote and key_of(remote.lower()))
        self.is_shared = cache(lambda path: not (is_personal_file(path) or world.inventory.ignores(path)))
        self._checks = [self._check(scope, rule) for rule in self._rules]
        self.wordings: dict[str, list[tuple[str, set[int]]]] = {}
        """For each shared file, the digest and the lines of each of its instructions."""
        for instruction in scope.instructions:
            key = key_of(f"{instruction.scope} {terms(instruction.text)}")[:8]
            for place in (each for each in instruction.places if self.is_shared(each.path)):
                self.wordings.setdefault(place.path, []).append((key, numbers(place.lines)))
        self._received, self._lines = cache(self._find_received), cache(self._find_lines)
        self._verdict = cache(self._make_verdict)

    def _check(self, scope: AuditScope, rule: Rule) -> CountedCheck:
        instruction = scope.instruction_of(rule)
        key = key_of([instruction.scope if instruction else "", key_of(ascii(_set_fields(check_of(rule))))])
        return CountedCheck(
            key=key, kind=rule.kind, file=rule.file, instruction=instruction.id if instruction else None
        )

    def knows(self, project: ProjectCounts) -> bool:
        """Return whether some counts are of this project, under whatever name it was cloned."""
        if project.address and self.empty.address:
            return project.address == self.empty.address
        ours = {key for own in self.wordings.values() for key, _ in own}
        theirs = {key for each in project.received.values() for key in each.instructions.split()}
        if ours and theirs:
            return 2 * len(ours & theirs) > min(len(ours), len(theirs))
        same_checks = {each.key for each in self._checks} & {
            one.key for each in project.checks.values() for one in each
        }
        return project.name == self.empty.name or bool(same_checks)

    def counts(
        self, sessions: Sequence[Session], analyses: Sequence[Analysis], ids: Mapping[str, str]
    ) -> ProjectCounts:
        """Return the counts of sessions that were read from logs. `ids` has the agent's id for each log."""
        logs, machine = {each.session.path: each.logs for each in analyses}, this_machine(self._world)
        shared, own = (
            [n for n, each in enumerate(self._checks) if self.is_shared(each.file) == side] for side in (True, False)
        )
        tables = [tuple(self._checks[number] for number in side) for side in (shared, own)]
        shared_key, own_key = (key_of(table) if table else "" for table in tables)
        rows, received = [], {}
        for session in sessions:
            uses = [use for use in session.uses if self.is_shared(use.path)]
            offered = tuple(use.path for use in uses if use == Use(path=use.path, offered=True))
            key, received[key] = self._received(tuple(session.lines.items()), session.loaded, session.unsure, offered)
            letters = [
                _LETTER_OF.get((one.outcome, one.asked, one.blocked, one.not_loaded), "?") for one in session.verdicts
            ]
            paths, main = (session.path, *session.joined), logs[session.path][0]
            row = CountedSession(
                ids=tuple(key_of(f"{session.agent} {ids[path]}") for path in paths),
                machine="" if is_stored(session.path) else machine,
                agent=_name(session.agent) or "",
                version=_name(main.version),
                model=_name(next(iter(main.models), None)),
                day=checked_time(session.started) and (session.started or "")[:10],
                calls=sum(log.tool_calls for path in paths for log in logs[path]),
                evidence="predicted" if session.loads_evidence == "probed" else session.loads_evidence,
                received=key,
                uses=tuple(use for use in uses if use.path not in offered),
                checks=shared_key,
                verdicts="".join([letters[number] for number in shared]),
                own_checks=own_key,
                own_verdicts="".join([letters[number] for number in own]),
            )
            rows.append(row)
        checks = {key: table for key, table in zip((shared_key, own_key), tables, strict=True) if key}
        return ProjectCounts(
            name=self.empty.name, address=self.empty.address, sessions=tuple(rows), checks=checks, received=received
        )

    def _find_received(
        self,
        lines: tuple[tuple[str, Ranges], ...],
        loaded: tuple[str, ...],
        unsure: tuple[str, ...],
        offered: tuple[str, ...],
    ) -> tuple[str, Received]:
        got = {path: numbers(ranges) for path, ranges in lines}
        whole = (key for path in got for key, own in self.wordings.get(path, ()) if own <= got[path])
        received = Received(
            known=tuple(path for path in self._searched if path not in unsure and self.is_shared(path)),
            loaded=tuple(filter(self.is_shared, loaded)),
            offered=offered,
            instructions=" ".join(sorted(set(whole))),
        )
        return key_of(ascii(received)), received

    def sessions(self, project: ProjectCounts, rows: Sequence[CountedSession], source: str) -> list[Session]:
        """Return counted sessions. One has a verdict of a check only if it was counted with the very same."""
        places = {key: {each.key: number for number, each in enumerate(table)} for key, table in project.checks.items()}
        found = []
        for row in rows:
            received = project.received.get(row.received, Received())
            shared, own = places.get(row.checks, {}), places.get(row.own_checks, {})
            letters = (
                row.verdicts[shared[key]] if key in shared else row.own_verdicts[own[key]] if key in own else "?"
                for key in (each.key for each in self._checks)
            )
            lines, unsure = self._lines(received.instructions, received.known)
            session = Session(
                path=f"{source}#{row.ids[0]}",
                agent=row.agent,
                started=row.day,
                branch=None,
                loads_evidence=row.evidence,
                loaded=received.loaded,
                uses=(*(Use(path=path, offered=True) for path in received.offered), *row.uses),
                verdicts=tuple(map(self._verdict, range(len(self._rules)), letters)),
                lines=lines,
                unsure=unsure,
                summary=source,
            )
            found.append(session)
        return found

    def _find_lines(self, instructions: str, known: tuple[str, ...]) -> tuple[dict[str, Ranges], tuple[str, ...]]:
        keys = set(instructions.split())
        lines = {
            path: to_ranges(n for key, own in each if key in keys for n in own) for path, each in self.wordings.items()
        }
        unsure = set(self._searched).difference(known)
        return {path: ranges for path, ranges in lines.items() if ranges}, tuple(sorted(unsure))

    def _make_verdict(self, number: int, letter: str) -> Verdict:
        outcome, asked, blocked, not_loaded = LETTERS[letter]
        why = NO_EVIDENCE if letter != "-" else ""
        return Verdict(
            rule=self._rules[number].id, outcome=outcome, why=why, asked=asked, blocked=blocked, not_loaded=not_loaded
        )


def _set_fields(rule: Rule) -> object:
    """Return the fields that are not at their default, so that a later release's new fields change no digest."""
    return msgspec.to_builtins(rule, order="sorted")
