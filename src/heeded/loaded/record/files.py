"""Writing and reading record files."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from heeded.loaded.record.pasted import NoRecord, documents_in
from heeded.model.errors import InputError
from heeded.model.record import SCHEMA, Load, LoadRecord
from heeded.text.encodings import decode_saved
from heeded.text.secrets import redact

MAX_RECORD_BYTES = 32 * 1024 * 1024
_MAX_LINES = 1 << 30
_CONTRACT = ("reason", "lines", "total_lines", "bytes", "via")


class _File(msgspec.Struct):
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
    """JSON with one load a line."""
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
    """The output of scan, probe or record; or bare records. `-` is standard input."""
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
        return [record for found in documents_in(decode_saved(data)) for record in _records_of(found, name)]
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
    records = msgspec.convert({"records": [found]} if "digest" in found or "loads" in found else found, _File).records
    ranges = (pair for record in records for load in record.loads for pair in load.lines)
    if any(not 0 < first <= last <= _MAX_LINES for first, last in ranges):
        raise NoRecord("it has a line range that no file has")
    return records
