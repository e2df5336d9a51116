"""Reading an assistant's answer to the brief: JSON among prose and fences, of which a part may be broken."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from heeded.model.errors import InputError
from heeded.text.encodings import decode_saved
from heeded.text.settings import is_deeper_than

MAX_BYTES = 4 << 20
MAX_PROPOSALS = 3000
_MAX_FAILURES, _MAX_DEPTH = 300, 12
# Assistants leave a regular expression's backslashes single, and never mean a backspace by `\b`.
_BACKSLASH = re.compile(r'(\\(?:["\\/fnrt]|u[0-9a-fA-F]{4}))|\\')
_LAST_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|,(?=\s*+[\]}])')
_OUR_OBJECT = re.compile(r'\{\s*"(?:instructions|file|line|text)"')
_PLACE_KEYS = ("file", "line", "text")
AnswerKind = Literal["check", "judgement", "not_a_rule", "none"]
_ANSWERS: dict[str, AnswerKind] = {"judgement": "judgement", "judgment": "judgement", "notarule": "not_a_rule"}


class Proposal(NamedTuple):
    """One thing that an answer says of one instruction. Nothing in it has been checked."""

    file: str
    line: int | None
    text: str
    answer: AnswerKind
    check: dict[str, Any]


class ParsedAnswer(NamedTuple):
    proposals: list[Proposal]
    damage: list[str]
    """Why some parts could not be read."""


def read_answer(answer: str | bytes, source: str = "the answer") -> ParsedAnswer:
    """Return what an answer proposes. An entry that is not valid JSON is named, and the others are read."""
    values, damage = json_objects(answer, source, _OUR_OBJECT)
    proposals = list(_proposals(values, ""))
    if len(proposals) > MAX_PROPOSALS:
        raise InputError(f"{source} has over {MAX_PROPOSALS:,} entries; import it in parts")
    return ParsedAnswer(proposals, damage)


def json_objects(answer: str | bytes, source: str, ours: re.Pattern[str]) -> tuple[list[Any], list[str]]:
    """Return the outermost objects that can be read, and why others that start like `ours` cannot."""
    if len(answer) > MAX_BYTES:
        raise InputError(f"{source} is over {MAX_BYTES >> 20} MiB; import it in parts")
    text = decode_saved(answer) if isinstance(answer, bytes) else answer
    text = _BACKSLASH.sub(lambda match: match[1] or "\\\\", re.sub("\r\n?", "\n", text))
    text = _LAST_COMMA.sub(lambda match: match[1] or " ", text)
    decoder, end, failures = json.JSONDecoder(strict=False), 0, 0
    values: list[Any] = []
    damage: dict[str, None] = {}
    for start in (match.start() for match in re.finditer(r'\{\s*+"', text)):
        if start < end:
            continue
        try:
            value, end = decoder.raw_decode(text, start)
            if is_deeper_than(value, _MAX_DEPTH):
                raise RecursionError
        except (ValueError, RecursionError) as error:
            if ours.match(text, start):
                damage[_cause(error)] = None
            if (failures := failures + 1) > _MAX_FAILURES:
                damage["so much of the answer is not valid JSON that the rest was not read"] = None
                break
            continue
        values.append(_encodable(value))
    return values, list(damage)


def _cause(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "a part of the answer is nested too deeply, or has too long a number"
    if error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip("`\n "):
        return "the answer breaks off; send the entries from there on"
    return f"line {error.lineno} of the answer is not valid JSON ({error.msg}); send its entry again"


def _encodable(value: Any) -> Any:
    """Return the value without lone surrogates, which JSON can spell and no file can hold."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _proposals(value: Any, file: str) -> Iterator[Proposal]:
    """Yield the proposals of the entries in a value, whatever they are wrapped in."""
    if isinstance(value, list):
        for item in value:
            yield from _proposals(item, file)
    elif isinstance(value, dict):
        file = value["file"] if isinstance(value.get("file"), str) else file
        if (file and "line" in value) or ("text" in value and {"file", "checks", "answer", "kind"} & value.keys()):
            yield from _of_entry(value, file)
        else:
            yield from _proposals(list(value.values()), file)


def _of_entry(entry: dict[str, Any], file: str) -> Iterator[Proposal]:
    number = re.match(r"\d{1,9}", str(entry.get("line")))
    line, text = int(number[0]) if number else None, entry.get("text")
    start = Proposal(file, line, text if isinstance(text, str) else "", "none", {})
    checks = [entry] if "kind" in entry else entry.get("checks") or []
    for check in checks if isinstance(checks, list) else [checks]:
        fields = check if isinstance(check, dict) else {}
        yield start._replace(answer="check", check={key: fields[key] for key in fields if key not in _PLACE_KEYS})
    if not checks:
        words = (str(entry.get("answer")), *(key for key in entry if entry[key] is True))
        answers = (_ANSWERS.get(re.sub("[^a-z]", "", word.lower())) for word in words)
        yield start._replace(answer=next(filter(None, answers), "none"))


def as_answer(proposals: Iterable[Proposal]) -> str:
    """Return proposals as an answer that `read_answer` reads."""
    entries = []
    for one in proposals:
        said = {"checks": [one.check]} if one.answer == "check" else {"answer": one.answer}
        entries.append(json.dumps({"file": one.file, "line": one.line, "text": one.text, **said}, ensure_ascii=False))
    return '{"instructions": [\n' + ",\n".join(entries) + "\n]}"
