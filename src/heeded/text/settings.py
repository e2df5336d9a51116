"""Settings files: parsing JSON, JSON with comments and TOML, and turning what a user wrote into typed values."""

import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from heeded.model.errors import InputError, OverLimit

if TYPE_CHECKING:
    from msgspec.inspect import Type

SUFFIXES = (".json", ".jsonc", ".toml")
MAX_VALUES = 1_000_000
MAX_DEPTH = 100

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_LONG_KEY = rf"""(?m)(?:^|[{{,])[ \t\[]*+(?:(?:[\w-]++|{_STRING}|'[^'\n]*+'?)[ \t]*+\.[ \t]*+){{{MAX_DEPTH}}}"""
_TOO_DEEP = f"its values are nested too deeply, over {MAX_DEPTH} levels"

T = TypeVar("T", bound=msgspec.Struct)


class SettingsError(ValueError):
    """A fault in a settings file, with its line. It never quotes the file, since settings hold secrets."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def blank_comments(text: str) -> str:
    """Replace the comments in JSON by spaces, so that every offset stays."""
    if "/" not in text:
        return text
    return re.sub(
        rf'(?:[^"/]++|{_STRING})++|(//[^\n]*|/\*(?s:.*?)(?:\*/|\Z))',
        lambda match: "\n".join(" " * len(line) for line in match[1].split("\n")) if match[1] else match[0],
        text,
    )


def parse_json(text: str, *, comments: bool = False, trailing_commas: bool = False) -> Any:
    """Parse JSON within the limits. A BOM is an error: strip it first if the agent does."""
    import json

    _refuse_many_values(text, (",", "[", "{", "/*"))
    plain = blank_comments(text) if comments else text
    if trailing_commas:
        last_comma = rf'(?:[^",]++|{_STRING})++|(,)(?=\s*+[\]}}])'
        plain = re.sub(last_comma, lambda match: " " if match[1] else match[0], plain)
    try:
        return _shallow(json.loads(plain), text)
    except json.JSONDecodeError as error:
        raise SettingsError(f"not valid JSON ({error.msg.partition(' (')[0]})", error.lineno) from None
    except RecursionError:
        raise OverLimit(_TOO_DEEP, text) from None
    except ValueError:
        raise SettingsError("not valid JSON (a number is too long)") from None


def parse_toml(text: str) -> dict[str, Any]:
    import tomllib

    _refuse_many_values(text, ",[{=.\\")
    if text.count(".") >= MAX_DEPTH and re.search(_LONG_KEY, text):
        raise OverLimit(_TOO_DEEP, text)
    try:
        return dict(_shallow(tomllib.loads(text), text))
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        cause = str(error).partition(" (at ")[0]
        raise SettingsError(f"not valid TOML ({cause})", int(line[1]) if line else None) from None
    except RecursionError:
        raise OverLimit(_TOO_DEEP, text) from None
    except ValueError:
        raise SettingsError("not valid TOML (a number is too long)") from None


def _refuse_many_values(text: str, marks: Iterable[str]) -> None:
    if len(text) > MAX_VALUES and sum(map(text.count, marks)) > MAX_VALUES:
        raise OverLimit(f"it has over {MAX_VALUES:,} values", text)


def _shallow(value: Any, text: str) -> Any:
    if is_deeper_than(value, MAX_DEPTH):
        raise OverLimit(_TOO_DEEP, text)
    return value


def is_deeper_than(value: Any, depth: int) -> bool:
    """Return whether any value lies inside more than `depth` lists and tables."""
    level = [value]
    for _ in range(depth + 1):
        holders = (each for each in level if isinstance(each, dict | list))
        if not (level := [item for each in holders for item in (each.values() if isinstance(each, dict) else each)]):
            return False
    return True


def lookup(settings: Any, *keys: str) -> Any:
    """Return the value under nested keys, or None where one is missing or not a table."""
    for key in keys:
        if not isinstance(settings, dict):
            return None
        settings = settings.get(key)
    return settings


def strings(value: Any) -> list[str]:
    """Return a string or a list of strings, as a list; anything else is left out."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def merged(lower: dict[str, Any], higher: dict[str, Any]) -> dict[str, Any]:
    """Merge two tables key by key. Any other value replaces the lower one."""
    result = dict(lower)
    for key, value in higher.items():
        both_tables = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_tables else value
    return result


def convert(data: Any, shape: type[T], source: str) -> T:
    """Return the data as a typed value. The error for an unknown word suggests the nearest known one."""
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        from msgspec.inspect import type_info

        if "unknown field" in str(error) or "enum value" in str(error):
            _check_words(data, type_info(shape), source, "")
        raise InputError(f"{source}: {str(error).replace('$.', '')}") from None


def require_known(what: str, name: str, known: Collection[str], source: str) -> None:
    if name not in known:
        from difflib import get_close_matches

        near = get_close_matches(name[:100].lower(), known, 1)
        hint = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(sorted(known))}"
        raise InputError(f"{source}: unknown {what} {name[:100]!r}; {hint}")


def _check_words(value: object, shape: "Type", source: str, key: str) -> None:
    """Raise an error for the unknown key or choice, with a suggestion from those of its own table."""
    from msgspec import inspect

    place = f"{source}: {key}" if key else source
    if isinstance(shape, inspect.UnionType):
        for each in shape.types:
            _check_words(value, each, source, key)
    elif isinstance(shape, inspect.LiteralType) and isinstance(value, str):
        require_known("value", value, [str(each) for each in shape.values], place)
    elif isinstance(shape, inspect.CollectionType) and isinstance(value, list):
        for index, item in enumerate(value):
            _check_words(item, shape.item_type, source, f"{key}[{index}]")
    elif isinstance(shape, inspect.DictType) and isinstance(value, dict):
        for name, item in value.items():
            _check_words(item, shape.value_type, source, f"{key}.{name}")
    elif isinstance(shape, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in shape.fields}
        for name, item in value.items():
            require_known("key", name, fields, place)
            _check_words(item, fields[name], source, f"{key}.{name}".lstrip("."))
