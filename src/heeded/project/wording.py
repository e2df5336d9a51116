"""Reasons as sentences."""

import re
from collections.abc import Sequence

from heeded.agents.protocol import Agent
from heeded.model.record import Load, Ranges
from heeded.text.lines import describe

_RANGES_NAMED = 5


def fill(template: str, load: Load) -> str:
    """Fill in a reason's sentence. `{agent}` stays until it is known which agents share the sentence."""
    values = {"{path}": load.path, "{by}": load.by or "a setting", "{via}": load.via or "another file"}
    for mark, value in values.items():
        template = template.replace(mark, value)
    return template


def because(agent: Agent, load: Load) -> str:
    """Return why the file, or a part of it, is not there at start-up; empty if all of it is."""
    if is_overridden(load):
        return f"{load.by} replaces the setting that names it"
    if load.detail and not further_detail(agent, load):
        return re.sub(r"^(?:It|Its|A|The)\b", lambda word: word[0].lower(), load.detail).removesuffix(".")
    return fill(agent.reason(load.reason).says, load) if load.reason else ""


def further_detail(agent: Agent, load: Load) -> str | None:
    """Return the load's detail, unless `because` says it."""
    return None if load.reason and agent.reason(load.reason).is_vague else load.detail


def fix_for(agent: Agent, load: Load) -> str:
    return load.fix or (fill(agent.reason(load.reason).fix, load) if load.reason else "")


def is_overridden(load: Load) -> bool:
    """Return whether the agent would look for the file's name, but for a stronger setting."""
    return load.reason == "unknown_name" and load.by is not None


def listed(words: Sequence[str], most: int = 3) -> str:
    if len(words) > most + 1:
        return f"{', '.join(words[:most])} and {len(words) - most} more"
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def lines_named(ranges: Ranges) -> str:
    """Return words such as `line 3`, or `lines 1-4, 9 and more`."""
    noun = "line" if ranges[0][0] == ranges[-1][1] else "lines"
    return f"{noun} {describe(ranges[:_RANGES_NAMED])}{' and more' if len(ranges) > _RANGES_NAMED else ''}"


def abridged(text: str, length: int) -> str:
    """Return at most `length` characters, the last of which marks a cut."""
    return text if len(text) <= length else f"{text[: length - 1]}…"
