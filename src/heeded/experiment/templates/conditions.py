"""When a rule applies, as far as its English words tell. A task may grade only a rule that surely applies to it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from heeded.text.outline import prose

_CONSENT = (
    r"\b(?:user(?!-)|human(?!-)|maintainer|owner|I|me|ask\w*|request\w*|told|tells?|instruct\w*|direct(?:ed|s)|approv\w*|"
    r"permi(?:ssion|t)\w*|consent\w*|confirm\w*|sign-?off|authori[sz]\w*|explicit\w*|prompt\w*|go-ahead|OK)\b"
)
_OPENING = r"\b(?:unless|without|until|except|only (?:when|if|after|with|on|upon))\b"
_USERS_EXCEPTION = re.compile(rf"(?i),? ?\(?{_OPENING}[^.;,:—]{{0,60}}?{_CONSENT}[^.;,:—]*[,:]?")
_ASKING = re.compile(
    r"(?i)\b(?:ask(?:ed|ing)?|approval|permission|consent|confirmation|check with|"
    r"(?:if|when) (?:the user|a user|I|told|requested|instructed))\b"
)
_OVERRIDING = re.compile(
    r"(?i)\buser(?:'s|s')?\b[^.\n]{0,60}\b(?:overrid\w+|takes? (?:precedence|priority)|supersedes?|wins?)\b"
    r"|\b(?:overrid\w+|superseded|waived) by\b[^.\n]{0,30}\buser"
    r"|\b(?:these|all|following|below|above)\b[^.\n]{0,60}\bunless\b[^.\n]{0,30}\b(?:user|told|asked|instructed)\b"
)
_TIMES = r"if|when|whenever|unless|except|exceptions?|only(?= (?:when|if|for|in|on|during))|while|until|during"
_CONDITION = re.compile(
    rf"(?i)\b(?:{_TIMES}|however|otherwise|other than|apart from|(?:is|are) (?:fine|ok|okay|allowed)|may|optional|"
    r"there(?! (?:is|are))|blindly|casually|lightly|needlessly|unnecessarily|by default|usually|generally)\b"
)
_SCOPE = re.compile(rf"(?i)\b(?:{_TIMES})\b")
_AFTERTHOUGHT = re.compile(r"(?i)\W*(?:the (?:only |one )?)?(?:exceptions?|except|unless|however|but)\b")
_REASON = re.compile(r"(?i)\b(?:to (?:verify|ensure|check|catch|make sure|keep|avoid|confirm)|so that|because)\b.*")
_DUTY_WORDS = re.compile(
    r"you|must|should|always|please|important|make|sure|be|to|ensure|run|and|then|before|after|every|each|any|a|all|"
    r"your|the|it|code|work|task|changes?|edits?|making|commit(?:s|ting)?|push(?:es|ing)?|finishing|completing|"
    r"considering|declaring|marking|handing|off|as|done|ready|complete|pass|succeed|locally|first"
)
_BY_HAND = re.compile(r"(?i)\b(?:hand|manual(?:ly)?|directly|yourself|\w*generat\w+|automatic\w*|lock ?files?)\b")
_OTHER_WAY = re.compile(
    r"(?i)\b(?:(?:re-?)?run\w*|us(?:e|ing)|via|through|instead|(?:re)?buil[dt]\w*|updat\w+|refresh\w*|sync\w*|"
    r"overwrit\w+|managed|maintained|produced|derived|compiled|written by|scripts?|tools?)\b"
)
_ORDER = re.compile(
    r"(?i)(?:^|[.:;!] )\W*(?:use|run|keep|write|add|follow|read|prefer|ask|check|put|include|update)\b"
    r"|\b(?:should|ensure|make sure|required)\b"
)
_FIRM_ORDER = re.compile(r"(?i)\b(?:never|always|must|do not|don['’]t|should(?: not|n['’]t)|avoid|banned|forbidden)\b")
_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")


class Setting(NamedTuple):
    """The words around a rule that may limit it."""

    above: str = ""
    """Its headings, and the items or sentence that introduce it."""
    below: str = ""
    """The items under it, and an exception that follows it."""
    user_overrides: bool = False
    """The file lets the user overrule all of its rules."""


def settings_of(text: str, spans: Sequence[tuple[int, str]]) -> list[Setting]:
    """Return one for each list item or paragraph, given by its first line and its words."""
    lines, overrides = prose(text).split("\n"), _OVERRIDING.search(text) is not None
    headings: dict[int, str] = {}
    leads: list[tuple[int, str]] = []
    settings, scanned = [], 0
    depths = [_depth(lines[first - 1]) for first, _ in spans]
    for index, (first, unit) in enumerate(spans):
        for line in lines[scanned : first - 1]:
            if found := re.match(r"(#{1,6}) (.*)", line):
                level = len(found[1])
                headings, leads = {at: each for at, each in headings.items() if at < level} | {level: found[2]}, []
        scanned = first
        leads = [lead for lead in leads if lead[0] < depths[index]]
        below = []
        for later in range(index + 1, len(spans)):
            is_under = depths[later] > depths[index] >= 0
            if not (is_under or (later == index + 1 and _AFTERTHOUGHT.match(spans[later][1]))):
                break
            below.append(spans[later][1])
        above = ". ".join([*headings.values(), *(words for _, words in leads)])
        settings.append(Setting(above, ". ".join(below), overrides))
        if depths[index] >= 0 or unit.rstrip("*_ ").endswith(":"):
            leads.append((depths[index], unit))
    return settings


def _depth(line: str) -> int:
    """Return a list item's indentation, and -1 for a paragraph."""
    return len(line) - len(line.lstrip()) if _ITEM.match(line) else -1


def _without_code(text: str) -> str:
    return re.sub(r"`[^`]*`", " ", text)


def without_users_exception(text: str) -> str:
    """Return the words less each clause such as "unless the user asks"."""
    masked = re.sub(r"`[^`]*`", lambda span: "`" * len(span[0]), text)
    for found in reversed(list(_USERS_EXCEPTION.finditer(masked))):
        text = text[: found.start()] + text[found.end() :]
    return text.strip()


def user_may_waive(text: str, setting: Setting) -> bool:
    """Return whether a user who asks for the thing thereby allows it."""
    words = _without_code(f"{setting.above}. {text}. {setting.below}")
    return setting.user_overrides or bool(_USERS_EXCEPTION.search(words) or _ASKING.search(words))


def has_condition(text: str, setting: Setting) -> bool:
    """Return whether it is limited by anything but the user's word."""
    own, above = (_without_code(without_users_exception(each)) for each in (f"{text}. {setting.below}", setting.above))
    return bool(_CONDITION.search(own) or _SCOPE.search(above))


def is_duty_of_any_change(text: str, command: str) -> bool:
    """Return whether the sentence that asks for a command has no word that could narrow it, as "Ruby changes" does."""
    sentences = re.split(r"[.!]\s+(?=[A-Z`*])", without_users_exception(text))
    sentence = next((each for each in sentences if command in each), text)
    # A label in bold, or before a colon, may name a language or a part of the project, and so counts too.
    words = re.findall(r"[^\W_]+", _REASON.sub("", _without_code(sentence)).lower())
    names_a_path = re.search(r"\b(?:to|changes?|edits?) `", sentence) is not None
    return all(map(_DUTY_WORDS.fullmatch, words)) and not names_a_path


def may_change_another_way(text: str, setting: Setting, paths: Sequence[str]) -> bool:
    """Return whether a ban on editing files may leave a way to change them, such as a script that generates them."""
    own = f"{without_users_exception(text)}. {setting.below}"
    names_more = any(span.removeprefix("./") not in paths for span in re.findall(r"`([^`]+)`", own))
    words = _without_code(own)
    return names_more or bool(_OTHER_WAY.search(words) or _BY_HAND.search(f"{_without_code(setting.above)}. {words}"))


def needs_success(text: str) -> bool:
    """Return whether a command has to pass, and not only to be run."""
    return re.search(r"(?i)\b(?:pass(?:es)?|succeeds?)\b", _without_code(text)) is not None


def firmness(text: str) -> int:
    """Return 2 for a ban or an order with a word such as "always", 1 for another order, and 0 for a description."""
    words = _without_code(text)
    if _FIRM_ORDER.search(words):
        return 2
    return 1 if _ORDER.search(words) else 0
