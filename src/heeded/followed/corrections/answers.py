"""Reading a model's answer on corrections. It names messages by their ids, so each quotation is one from the logs."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from heeded.followed.audit.results import Session
from heeded.followed.audit.targets import AuditScope
from heeded.followed.authoring.answers import Proposal, json_objects
from heeded.followed.authoring.brief import quotable_files
from heeded.followed.authoring.vetting import Refusal, vet
from heeded.followed.corrections.advice import CorrectionAdviser, with_only_line
from heeded.followed.corrections.grouping import FEWEST_SESSIONS, Said, session_count
from heeded.followed.corrections.kept import KeptAnswers, KeptGroup
from heeded.followed.corrections.recurring import MAX_CORRECTIONS
from heeded.followed.drafting.statements import sentences
from heeded.model.errors import InputError
from heeded.model.rules import Rule
from heeded.text.secrets import MASK, redact
from heeded.text.words import plain

_OUR_OBJECT = re.compile(r'\{\s*"(?:corrections|messages|not_corrections)"')
_LONGEST_LINE, _ANCHOR_WORDS = 300, 12


class VettedAnswer(NamedTuple):
    taken: KeptAnswers
    refused: list[str]
    """Why each other part was not, masked."""
    is_readable: bool


class AnswerReader:
    def __init__(self, scope: AuditScope, said: Sequence[Said], sessions: Sequence[Session]) -> None:
        self._scope, self._world = scope, scope.world
        self._said = {each.objection.id: each for each in said}
        self._adviser = CorrectionAdviser(scope, sessions)
        self._quotable = quotable_files(scope.world, scope.instructions, ())

    def read(self, answer: str | bytes, source: str) -> VettedAnswer:
        """Return what is valid of an answer. An entry with a wrong check is taken without it."""
        values, refused = json_objects(answer, source, _OUR_OBJECT)
        entries = [entry for value in values for entry in _entries(value)]
        groups: list[KeptGroup] = []
        used: set[str] = set()
        for number, entry in enumerate(entries[:MAX_CORRECTIONS], 1):
            try:
                groups.append(self._group(entry, used, faults := list[str]()))
                used.update(groups[-1].messages)
                refused += [f"the check of correction {number}: {why}" for why in faults]
            except InputError as error:
                refused.append(f"correction {number}: {error}")
        if len(entries) > MAX_CORRECTIONS:
            refused.append(f"only the first {MAX_CORRECTIONS} corrections were read")
        dismissed = {each for value in values for each in _texts(value.get("not_corrections"))}
        if unknown := sorted(dismissed - self._said.keys()):
            refused.append(f'"not_corrections" names {unknown[0]!r}, which is no message of these sessions')
        taken = KeptAnswers(groups=tuple(groups), not_corrections=frozenset(dismissed & self._said.keys()) - used)
        is_readable = bool(entries) or any({"corrections", "not_corrections"} & value.keys() for value in values)
        return VettedAnswer(taken, [redact(why, self._world.to_mask)[:1000] for why in refused], is_readable)

    def _group(self, entry: Any, used: set[str], faults: list[str]) -> KeptGroup:
        if not isinstance(entry, dict):
            raise InputError("it is no object")
        messages = tuple(dict.fromkeys(_texts(entry.get("messages"))))
        if unknown := [each for each in messages if each not in self._said]:
            raise InputError(f"{unknown[0]!r} is no message of these sessions; copy each id from the brief")
        if twice := [each for each in messages if each in used]:
            raise InputError(f"{twice[0]} is in an earlier correction too")
        if session_count(self._said[each] for each in messages) < FEWEST_SESSIONS:
            raise InputError(f'its "messages" must be of at least {FEWEST_SESSIONS} sessions')
        if not plain(sentences(line := self._text(entry, "line"))[0]):
            raise InputError('it needs a "line"')
        if entry.get("covered_by"):
            return KeptGroup(messages=messages, line=line, instruction=self._instruction(entry["covered_by"]))
        folder, section = self._text(entry, "folder").removeprefix("./").strip("/."), self._text(entry, "section")
        if folder and not any(path.startswith(f"{folder}/") for path in self._world.inventory.files):
            raise InputError('"folder" is no folder of the project')
        check = self._check(entry["check"], line, folder, faults) if entry.get("check") else None
        return KeptGroup(messages=messages, line=line, section=section.lstrip("# "), folder=folder, check=check)

    def _text(self, entry: dict[str, Any], key: str) -> str:
        value = entry.get(key) or ""
        text = " ".join(value.split()) if isinstance(value, str) else None
        if text is None or len(text) > _LONGEST_LINE or not text.isprintable():
            raise InputError(f'"{key}" must be plain text of at most {_LONGEST_LINE} characters')
        if MASK in text or redact(text, self._world.to_mask) != text:
            raise InputError(f'"{key}" holds what looks like a secret')
        return text

    def _instruction(self, place: Any) -> str:
        fields = place if isinstance(place, dict) else {}
        number = fields.get("line") if type(fields.get("line")) is int else None
        named = Proposal(str(fields.get("file")), number, str(fields.get("text") or ""), "judgement", {})
        if isinstance(found := vet(self._world, self._quotable, named), Refusal):
            raise InputError(f'in "covered_by", {found.why}')
        instructions, (file, line) = self._scope.instructions, found.proposal[:2]
        if not (instruction := instructions.at(file, line) or instructions.below(file, line or 0)):
            raise InputError('"covered_by" names no instruction')
        return instruction.id

    def _check(self, fields: Any, line: str, folder: str, faults: list[str]) -> Rule | None:
        """Return the check if it passes what any other must, with its line in its place."""
        if not (places := self._adviser.placer.places(folder, "")):
            faults.append("no file was found that the agents would load")
            return None
        file, anchor = places[0].file, " ".join(line.split()[:_ANCHOR_WORDS])
        proposal = Proposal(file, 1, anchor, "check", fields if isinstance(fields, dict) else {})
        if isinstance(found := vet(with_only_line(self._world, file, line), {file}, proposal), Refusal):
            faults.append(found.why)
            return None
        return found.rule


def _entries(value: dict[str, Any]) -> list[Any]:
    """Return an object's corrections. In an answer that breaks off, they stand alone."""
    listed = value.get("corrections")
    return listed if isinstance(listed, list) else [value] if "messages" in value else []


def _texts(value: Any) -> Iterator[str]:
    return (str(each)[:40] for each in (value if isinstance(value, list) else ()))
