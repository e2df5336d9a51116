"""Writing and reading record files, also those pasted through a chat, a mail or a terminal."""

import html
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from heeded.model.errors import InputError
from heeded.model.record import SCHEMA, Load, LoadRecord
from heeded.text.encodings import decode_saved
from heeded.text.secrets import redact

MAX_RECORD_BYTES = 32 * 1024 * 1024
_MAX_LINES = 1 << 30
_CONTRACT = ("reason", "lines", "total_lines", "bytes", "via")
MAX_VALUES = 2_000_000
MAX_PASTED = 2 * 1024 * 1024
"""In a longer text, damage is not undone: no chat carries that much, and undoing it takes many copies."""
_MAX_FALSE_STARTS = 200
_MAX_OBJECTS_IF_LONG = 10
_NARROWEST_TERMINAL = 40
_OPENING = re.compile(r'\{\s*+"')
_COLOUR = re.compile(r"\x1b\[[0-9;]*+m")
_OWN_KEY = re.compile(r'"(?:schema|records|agent|loads)"\s*+:')
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("“”„‟«»", '"')
    | dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", "")
)


class _RecordFile(msgspec.Struct):
    records: list[LoadRecord]


def record_schema() -> dict[str, Any]:
    (shape,), parts = msgspec.json.schema_components([LoadRecord])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "heeded load records",
        "type": "object",
        "required": ["schema", "records"],
        "properties": {"schema": {"const": SCHEMA}, "records": {"type": "array", "items": shape}},
        "$defs": parts,
    }


def records_text(records: Sequence[LoadRecord]) -> str:
    """Return the records as JSON, with one load a line."""
    defaults = msgspec.to_builtins(Load(path="", kind="document", status="unknown"))
    optional = defaults.keys() - {"path", "kind", "status", *_CONTRACT}

    def text(value: Any, indent: str) -> str:
        if isinstance(value, dict) and "status" in value:
            value = {key: each for key, each in value.items() if key not in optional or each != defaults[key]}
        elif isinstance(value, dict) and any(isinstance(each, list | tuple | dict) and each for each in value.values()):
            members = (f'{indent} "{key}": {text(each, indent + " ")}' for key, each in value.items())
            return "{\n" + ",\n".join(members) + f"\n{indent}}}"
        elif isinstance(value, list | tuple) and value:
            return "[\n" + ",\n".join(f"{indent} {text(each, indent + ' ')}" for each in value) + f"\n{indent}]"
        return json.dumps(value)

    return text({"schema": SCHEMA, "records": msgspec.to_builtins(records), "findings": []}, "") + "\n"


def read_records(path: str) -> list[LoadRecord]:
    """Read the output of scan, probe or record, or bare records. `-` is standard input."""
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(MAX_RECORD_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return parse_records(data, "standard input" if path == "-" else path)


def parse_records(data: bytes, name: str) -> list[LoadRecord]:
    if len(data) > MAX_RECORD_BYTES:
        raise InputError(f"{name} is over {MAX_RECORD_BYTES // 2**20} MiB, which no record is")
    try:
        return [record for found in _documents_in(decode_saved(data)) for record in _records_of(found, name)]
    except (NoRecord, msgspec.ValidationError) as error:
        raise InputError(f"{name} is not a load record: {redact(str(error)[:2000], {})[:200]}") from None
    except UnicodeError:
        raise InputError(f"{name} is not a load record: it has half of a surrogate pair") from None


def _records_of(found: dict[str, Any], name: str) -> list[LoadRecord]:
    schema = found.get("schema", SCHEMA)
    if isinstance(schema, int | float) and schema > SCHEMA:
        raise InputError(f"{name} has schema {schema}, and this heeded reads {SCHEMA}: it needs a newer heeded")
    if schema != SCHEMA:
        raise NoRecord(f"its schema is not the number {SCHEMA}")
    records = msgspec.convert(
        {"records": [found]} if "digest" in found or "loads" in found else found, _RecordFile
    ).records
    ranges = (pair for record in records for load in record.loads for pair in load.lines)
    if any(not 0 < first <= last <= _MAX_LINES for first, last in ranges):
        raise NoRecord("it has a line range that no file has")
    return records


class NoRecord(ValueError):
    """A text holds no record. The message names the cause, and never quotes the text."""


def _documents_in(text: str) -> list[dict[str, Any]]:
    """Find each record file or bare record, skipping the words, code fences and other JSON around them."""
    if sum(map(text.count, ",[{")) > MAX_VALUES:
        raise NoRecord(f"it has over {MAX_VALUES:,} commas and brackets")
    failure = NoRecord("it is empty" if not text.strip() else "it holds no JSON object with `records` or `agent`")
    for form, lines_hold in _forms(text.replace("\r\n", "\n").replace("\r", "\n")):
        try:
            if found := list(_documents(form)):
                return found
        except json.JSONDecodeError as error:
            failure = NoRecord(_cause(error)) if lines_hold else failure
        except RecursionError:
            raise NoRecord("its JSON is nested too deeply") from None
        except NoRecord as error:
            failure = error if lines_hold else failure
        except ValueError:
            raise NoRecord("it has a number that is too long") from None
    raise failure


def _forms(text: str) -> Iterator[tuple[str, bool]]:
    """Yield the text with more and more damage undone, and whether its line numbers still hold."""
    yield text, True
    if len(text) > MAX_PASTED:
        return
    if "&quot;" in text:
        text = html.unescape(text)
    text = re.sub(r"(?m)^(?:[ \t]{0,3}> ?)++", "", _COLOUR.sub("", text).translate(_TYPOGRAPHY))
    yield text, True
    # A terminal cuts each long line at one width, wherever that falls.
    lines = text.split("\n")
    if (width := max(map(len, lines))) >= _NARROWEST_TERMINAL:
        yield "".join(line if len(line) == width else f"{line}\n" for line in lines), False
    if opening := _OPENING.search(text):
        yield re.sub(r'(?s)"(?:[^"\\]++|\\.)*+"?', _unwrapped, text[opening.start() :]), False


def _unwrapped(string: re.Match[str]) -> str:
    """Undo a mail program's wrapping in a sentence. In a name or path that would be a guess."""
    is_sentence = string[0].rstrip('"').endswith(".") and "\n\n" not in string[0]
    return re.sub(r"\n *", " ", string[0].replace(" \n", "\n")) if is_sentence else string[0]


def _documents(text: str) -> Iterator[dict[str, Any]]:
    decode = json.JSONDecoder(parse_float=_number).raw_decode
    position = false_starts = objects = 0
    while opening := _OPENING.search(text, position):
        objects += 1
        if objects > _MAX_OBJECTS_IF_LONG and len(text) > MAX_PASTED:
            raise NoRecord(f"it is over {MAX_PASTED >> 20} MiB and holds many JSON objects; save the record alone")
        try:
            value, position = decode(text, opening.start())
        except json.JSONDecodeError as error:
            false_starts += 1
            if false_starts > _MAX_FALSE_STARTS or _OWN_KEY.search(text, opening.start(), error.pos + 1):
                raise
            position = max(error.pos, opening.end())
            continue
        if value.keys() & {"records", "schema"} or ("agent" in value and value.keys() & {"digest", "loads"}):
            yield value
        elif value.keys() >= {"path", "status", "kind"}:
            raise NoRecord("its start is missing, or the line before its first load is damaged")


def _number(text: str) -> float:
    """Parse a number. To JSON Schema, and to some languages, 3.0 is an integer."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _cause(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :]
    if error.msg.startswith("Unterminated") or not ('"' in rest or "}" in rest):
        return f"it is cut short in line {error.lineno}; a chat may have a limit, so send it as a file"
    if error.msg.startswith("Invalid control") and rest.startswith("\n"):
        return f"line {error.lineno} was wrapped or cut inside a string; paste it in a code fence, or send it as a file"
    return f"its JSON is broken in line {error.lineno}, column {error.colno}"
