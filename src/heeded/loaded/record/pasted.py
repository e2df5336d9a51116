"""Finding record files in text that has been through a chat, a mail or a terminal."""

import json
import re
from collections.abc import Iterator
from typing import Any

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


class NoRecord(ValueError):
    """Names the cause, and never quotes the text."""


def documents_in(text: str) -> list[dict[str, Any]]:
    """Each record file or bare record. Words, code fences and other JSON around them are passed over."""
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
    """The text with ever more damage undone, and whether its line numbers still hold."""
    yield text, True
    if len(text) > MAX_PASTED:
        return
    if "&quot;" in text:
        import html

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
    """A mail program wraps at spaces. In a sentence that can be undone; in a name or path it would be a guess."""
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
    """To JSON Schema, and to some languages, 3.0 is an integer."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _cause(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :]
    if error.msg.startswith("Unterminated") or not ('"' in rest or "}" in rest):
        return f"it is cut short in line {error.lineno}; a chat may have a limit, so send it as a file"
    if error.msg.startswith("Invalid control") and rest.startswith("\n"):
        return f"line {error.lineno} was wrapped or cut inside a string; paste it in a code fence, or send it as a file"
    return f"its JSON is broken in line {error.lineno}, column {error.colno}"
