"""The bans in a part. One on an act must be in the context before the act is thought of, so it never moves away."""

import re
from collections.abc import Sequence

from heeded.model.rules import Rule
from heeded.text.lines import covers, numbers
from heeded.trim.parts import FilePart

_NOT = (
    r"(?:\b(?:never|do not|don['’]t|must not|may not|should not)|(?:^|: )\W*no)\b\W*"
    r"(?:(?:ever|manually|directly|hand)\W+)?"
)
_RISKY_ACT = (
    r"(?:(?:cut|release|publish|deploy|push|force|tag|merge|bump|delete|drop|truncate|wipe|reset|commit|run|apply)\b|"
    r"(?:edit|modify|touch|change|create|write)\b.{0,60}?"
    r"(?:`[^` ]*[/.]|\bby hand|\bmanual|\bdirectly|generated|migration))"
)
_BANS_AN_ACT = re.compile(
    rf"{_NOT}{_RISKY_ACT}|\bonly {_RISKY_ACT}.{{0,60}}?\b(?:ask|request|approv|told)|\bask (?:\w+ ){{0,3}}before|"
    r"\b(?:without|requires?|needs?) (?:\w+ ){0,3}(?:approval|permission)|禁止|严禁|してはいけ|금지|нельзя"
)
_OF_ACTS = ("forbid_command", "ask_first", "protect_path", "protect_branch", "forbid_tool")


def has_a_ban(part: FilePart) -> bool:
    return bool(re.search(r"(?i)\b(?:never|do not|don['’]t|must not|forbidden|prohibited|avoid)\b", part.text))


def lines_that_stay(part: FilePart, checks: Sequence[tuple[int, Rule]]) -> frozenset[int]:
    """Return the lines of the instructions that ban an act. `checks` are the part's, each with its line."""
    lines = {line for line, rule in checks if rule.kind in _OF_ACTS}
    for statement in part.statements:
        said = ": ".join([*statement.headings[-1:], *statement.lead_ins[-1:], statement.text]).lower()
        if _BANS_AN_ACT.search(said):
            lines.add(statement.line)
    # A list and the sentence that introduces it mean nothing apart.
    held_items = [each for each in part.statements if each.line in lines]
    lead_ins = {lead_in for each in held_items for lead_in in each.lead_ins}
    bans = {each.text for each in held_items}
    lines.update(each.line for each in part.statements if each.text in lead_ins or not bans.isdisjoint(each.lead_ins))
    held = (each for each in part.instructions if any(covers(each.lines, line) for line in lines))
    return frozenset(line for each in held for line in numbers(each.lines))
