"""Record files: small, free of home paths and secrets, and readable after a trip through a chat."""

import json
import re
import sys
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from heeded.documents.encodings import decode_saved
from heeded.documents.secrets import redact_all
from heeded.machine.disk import MAX_FILE_BYTES
from heeded.machine.world import World
from heeded.model.errors import InputError
from heeded.model.record import SCHEMA, Load, LoadRecord

# Another agent's files, documents pointed to, and files far from the start folder would be most of a record.
_NOISE = (
    "unknown_name",
    "not_recognised",
    "link_only",
    "not_imported",
    "outside_walk",
    "nested_not_loaded",
    "nested_on_demand",
)
_CONTRACT = ("reason", "lines", "total_lines", "bytes", "via")
_CHAT_CHARACTERS = str.maketrans({"“": '"', "”": '"', "\u00a0": " ", "\u200b": ""})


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


def shareable(record: LoadRecord, world: World) -> LoadRecord:
    kept = replace(record, loads=tuple(load for load in record.loads if load.reached or load.reason not in _NOISE))
    # An agent may also name a folder after the project's path, with dashes for the slashes.
    homes = {world.home: "~", re.sub(r"[^A-Za-z0-9]", "-", world.home) + "-": "HOME-"} if len(world.home) > 1 else {}

    def without_home(text: str) -> str:
        for home, stand_in in homes.items():
            text = text.replace(home, stand_in)
        return text

    return msgspec.convert(redact_all(msgspec.to_builtins(kept), world.env, without_home), LoadRecord)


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
    """The output of scan, probe or record; or one bare record. `-` is standard input."""
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES // 2**20} MiB, which no record is")
    found = _json_within(decode_saved(data), path)
    if isinstance(found.get("schema"), int) and found["schema"] > SCHEMA:
        raise InputError(f"{path} has schema {found['schema']}, which needs a newer heeded")
    try:
        records = msgspec.convert(found if "records" in found else {"records": [found]}, _File).records
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not a load record: {error}") from None
    if any(
        not 0 < first <= last <= MAX_FILE_BYTES for one in records for load in one.loads for first, last in load.lines
    ):
        raise InputError(f"{path} is not a load record: it has a line range that no file has")
    return records


def _json_within(text: str, path: str) -> dict[str, Any]:
    """Words and code fences around the JSON are passed over, as are quote marks and curled quotes."""
    cause = "it holds no JSON object"
    for form in (text, re.sub(r"(?m)^>+ ?", "", text).translate(_CHAT_CHARACTERS)):
        if start := re.search(r'\{\s*"(?:schema|records|agent)"', form) or re.search(r'\{\s*"', form):
            try:
                found: dict[str, Any] = json.JSONDecoder().raw_decode(form, start.start())[0]
                return found
            except json.JSONDecodeError as error:
                cause = f"its JSON is broken or cut short in line {error.lineno}"
            except (RecursionError, ValueError):
                cause = "its JSON is nested too deeply"
    raise InputError(f"{path} is not a load record: {cause}")
