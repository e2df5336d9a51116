"""Whether an instruction tells the agent to do something, or only describes the project."""

import re

from heeded.followed.drafting.statements import Statement

_VERBS = frozenset(
    """add address adhere aim annotate append apply ask assume avoid batch begin branch bump call catch check choose
    clean clone close commit compare configure confirm consider consult copy cover create declare default define delete
    deploy describe design document don't edit emit end ensure escalate execute explain export extend extract fail favor
    favour fetch finish fix flag focus follow format generate give group guard handle implement import include inline
    inspect install invoke isolate keep label leave let limit link lint load look maintain make mark match mention merge
    minimize minimise mirror mock modify move name note omit open organize pass pick pin place plan prefer prefix
    preserve prioritize propagate propose provide push put raise re-check re-run read rebase rebuild record reduce
    refactor refer regenerate register rely remember remove rename replace reply report request rerun resolve respect
    respond restart return reuse review run save search send separate set show skip split stage start state stay stick
    stop store strive submit summarize surface sync tell test think throw track treat trust try update upgrade use
    validate verify wait watch wire work wrap write be do abort refresh resist""".split()  # noqa: SIM905
)
_ALSO_NOUNS = frozenset(
    """branch default design document export format import label link name note open plan record report request review
    search set state store sync test update build end group mock place separate match track""".split()  # noqa: SIM905
)
_MODAL = re.compile(
    r"\b(?:must|should|shall|do not|don't|avoid|prefer(?:red)?|ensure|make sure|(?:is|are) required|mandatory|"
    r"forbidden|prohibited|not allowed|; no |before (?:each|every) (?:commit|push|pr)|(?:every|each) \w+ needs|"
    r"needs? to|changes need|have to|please|requires? (?:an? |updat|explicit)|"
    r"(?:go|goes|belongs?) (?:in|under|through))\b|^required|"
    # "It always works" and "they are never demoted" say how things are.
    r"(?<!can )\b(?:never|always)\b(?!-| \w+(?:[^su]s|ed|wn)\b)"
)
_NOT_ITS_OWN = re.compile(r'"[^"]*"|\[[^\]]*\]\(#[^)]*\)|\]\([^)]*\)')
"""Quotations, entries of a table of contents, and the addresses of links."""
_POINTER = re.compile(
    r"(?:check|consult|review|see|use|look at) §(?: for| to (?:see|understand|learn))\b|.* lives? in §\W*$"
)
_AFTER_A_VERB = frozenset(
    ("§", "the", "a", "an", "all", "your", "it", "them", "every", "each", "any", "only", "in", "to", "with", "from")
)
_IN_OTHER_LANGUAGES = re.compile(
    r"必须|必須|不要|不得|禁止|严禁|请|請|应当|应该|應該|避免|务必|优先|確保|确保|保持|遵循|需要|不能|不允许|"
    r"してください|すること|しないこと|しない[。\s]|ください|べき|必ず|使用する|従う|従って|避け|"
    r"해야|하세요|하십시오|말 것|마세요|금지|반드시|사용한다|합니다만|할 것|않는다|"
    r"\b(?:должн\w+|нельзя|всегда|никогда|обязательно|используй\w*|не \w+(?:й|йте|ть)|следу\w+|нужно|"
    r"nunca|siempre|sempre|debes?|deben|deve[m]?|evit[ae]r?|usa|utili[sz][ae][rz]?|não|toujours|jamais|doit|doivent|"
    r"éviter|immer|niemals|muss|müssen|sollte?n?|verwende\w*|vermeide\w*|nicht)\b"
)
_RULES_TOPIC = re.compile(
    r"(?i)convention|style|rule|guideline|guardrail|principle|standard|polic|practice|requirement|constraint|naming|"
    r"definition of done|checklist|before|"
    r"pre-(?:commit|push|pr)|anti-pattern|not to do|don'?t|always|never|ask first|mandatory|etiquette|"
    r"规范|规则|约定|规约|原则|指南|注意|規約|ルール|方針|規則|규칙|컨벤션|원칙|правил|соглашен|regla|regra|règle|regel"
)
_CONDITION = re.compile(r"(?:when|whenever|if|before|after|for|to|in|once|while|unless|on)\b")


def is_directive(statement: Statement) -> bool:
    text = re.sub(r"`[^`]*`", "§", statement.text).replace("’", "'")
    text = re.sub(r"[*_\[\]]", "", _NOT_ITS_OWN.sub("", text)).lower()
    if statement.is_heading or _MODAL.search(text) or _IN_OTHER_LANGUAGES.search(text):
        return True
    if _POINTER.match(text) and not text.startswith("use § for"):
        return False
    # A table is more often an index than a list of rules.
    topics = (*statement.headings[-1 if statement.columns else -2 :], *statement.lead_ins)
    if any(map(_RULES_TOPIC.search, topics)) and (statement.is_item or statement.code or statement.columns):
        return True
    if statement.lead_ins and _MODAL.search(statement.lead_ins[-1].lower()):
        return True
    parts = re.split(r": |; | [—–→|-] ", text)
    starts = [*parts, *(after for part in parts if _CONDITION.match(part) for after in part.split(", ")[1:])]
    if re.match(r"\W*no\b", text):
        # After other sentences, it goes on with what they describe.
        return len(parts[0].split()) < 12 and not statement.earlier
    return is_order(starts[0], first=True) or any(is_order(each, first=False) for each in starts[1:])


def is_order(text: str, first: bool = True) -> bool:
    words = re.findall(r"§|[\w'-]+", re.sub(r"^\W*(?:(?:then|also|only|and|first|just) )*", "", text))
    if len(words) < 2 or words[0] not in _VERBS:
        return False
    # "Test files" and "Review comments" are nouns, but an article or code follows a verb.
    if words[0] in _ALSO_NOUNS or not first:
        return words[1] in _AFTER_A_VERB or words[0] in ("use", "keep", "prefer", "stop", "abort")
    return True
