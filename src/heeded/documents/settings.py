"""Settings files: JSON, JSON with comments, and TOML."""

import re
from typing import Any

_STRING = r'"(?:[^"\\\n]|\\.)*"'


class SettingsError(ValueError):
    """Names the cause and the line, and never quotes the file: settings hold secrets."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def blank_comments(text: str) -> str:
    """JSON with its comments turned into spaces, so that every offset stays."""
    if "/" not in text:
        return text
    return re.sub(
        rf"{_STRING}|(//[^\n]*|/\*(?s:.*?)(?:\*/|\Z))",
        lambda match: re.sub(r"[^\n]", " ", match[1]) if match[1] else match[0],
        text,
    )


def parse_json(text: str, *, comments: bool = False, trailing_commas: bool = False) -> Any:
    """A BOM is an error: strip it first if the agent does."""
    import json

    if comments:
        text = blank_comments(text)
    if trailing_commas:
        text = re.sub(rf"{_STRING}|(,)(?=\s*[\]}}])", lambda match: " " if match[1] else match[0], text)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise SettingsError(f"not valid JSON ({error.msg.partition(' (')[0]})", error.lineno) from None
    except (RecursionError, ValueError):
        raise SettingsError("nested too deeply, or a number is too long") from None


def parse_toml(text: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        cause = str(error).partition(" (at ")[0]
        raise SettingsError(f"not valid TOML ({cause})", int(line[1]) if line else None) from None
    except (RecursionError, ValueError):
        raise SettingsError("nested too deeply, or a number is too long") from None


def lookup(settings: Any, *keys: str) -> Any:
    """The value under nested keys, or None where one is missing or not a table."""
    for key in keys:
        if not isinstance(settings, dict):
            return None
        settings = settings.get(key)
    return settings


def strings(value: Any) -> list[str]:
    """A string or a list of strings, as a list; anything else is left out."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def merged(lower: dict[str, Any], higher: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key; any other value replaces the lower one."""
    result = dict(lower)
    for key, value in higher.items():
        both_tables = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_tables else value
    return result
