"""When a sentence holds: before which command, for which files, with which exception.

Every word of a condition must be understood. One that is not makes the scope unheld, and the draft unconfident.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from heeded.followed.drafting.vocabulary import CODE_FILES, LANGUAGES, TEST_FILES, Vocabulary

SPAN = re.compile(r"§(\d+)")
"""Stands in a sentence for a span of code, by its number."""
CONSENT = (
    r"(?:ask|request|told|tells?|instruct|approv|permi[st]|confirm|consent|"
    r"discuss|sign.?off|authori[sz]|go-ahead|say so)"
)
_EXCEPT_ASKED = re.compile(
    rf"\b(?:unless|until|except|without|only(?= (?:when|if|after|once|with|on|upon|at)\b)|"
    rf"before (?:getting|receiving))\b[\w' /-]{{0,40}}?\b{CONSENT}[\w' -]*|"
    r"\bun(?:asked|prompted)\b|\b(?:automatically|autonomously|proactively|on your own)\b"
)
_BY_HAND = re.compile(r"\b(?:directly|manually|by hand)\b")
_BRANCH = r"(?:origin/)?(?:main|master|develop|dev|trunk|production|staging|release|beta|next|canary)"
_GATES = {
    "git commit": r"commit(?:s|ting)?",
    "git push": r"push(?:es|ing)?",
    "gh pr create": r"(?:(?:open|creat|submit|rais|send|mak)\w* (?:\w+ ){0,2})?(?:prs?|pull requests?)",
    "": (
        r"finish\w*|finali[sz]\w*|complet\w*|done|hand\w*(?: |-)?(?:off|back|over)|submit\w*|conclud\w*|"
        r"(?:mark|declar|consider|call|report|claim)\w* (?:\w+ ){0,3}(?:complete|done|ready|finished|success)|"
        r"end\w* (?:\w+ ){0,2}(?:turn|task|session)"
    ),
}
_AT_THE_END = re.compile(
    r"\b(?:after|once|when) (?:the )?(?:implementation|work|task) is (?:complete|done)|definition of done"
)
_CHANGING = re.compile(
    r"\b(?:chang(?:e[sd]?|ing)|edit(?:s|ing|ed)?|modif(?:y|ies|ied|ying|ications?)|touch(?:es|ed|ing)?|"
    r"writ(?:e|ing)|updat(?:e[sd]?|ing)|work(?:ing)? (?:on|in|with|under|inside)|implement(?:ing|ations?)?|coding|"
    r"affect(?:s|ing)?)\b"
)
_CODE = re.compile(r"\b(?:code|source|features?|runtime|application)\b")
_STARTING = re.compile(r"\b(?:start(?:ing)?|begin(?:ning)?|first|doing|anything)\b")
_NAMES = {"ts": "typescript", "js": "javascript", "golang": "go", "c#": "csharp", **{name: name for name in LANGUAGES}}
_FILLER = frozenset(
    """a an the any all each every now your you you've you're you'll we our this these that its it them they is are be
    been have has to of in on at for from under inside within with and or after before prior when whenever if once
    always ever never again also then too immediately locally first make makes making made file files folder folders
    directory directories dir time times repo repository repo's project project's codebase work task tasks session new
    successfully cleanly following below here circumstances reason anywhere anything else everywhere whatsoever please
    required mandatory checklist checks check gate gates steps rules critical important verification validation quality
    pre post sequence order running commands flow workflow full fully entirely carefully s instead
    strictly exclusively yourself series exact exactly responses""".split()  # noqa: SIM905
)


class Scope(NamedTuple):
    gates: tuple[str, ...] = ()
    """The commands that it comes before. `""` is the end of the work."""
    paths: tuple[str, ...] = ()
    on_change: bool = False
    at_start: bool = False
    asked: bool = False
    """It does not hold if the user asks."""
    by_hand: bool = False
    branches: tuple[str, ...] = ()
    language: str | None = None
    held: bool = True
    """Whether all of it was understood."""
    excluded: tuple[str, ...] = ()
    """The files that it makes an exception for."""

    def within(self, outer: "Scope") -> "Scope":
        """Return this scope, with what it leaves open taken from the one around it."""
        joined = Scope._make(own or other for own, other in zip(self, outer, strict=True))
        return joined._replace(held=self.held and outer.held)


ANYWHERE, UNHELD = Scope(), Scope(held=False)


def scope_of(phrase: str, spans: Sequence[str], vocabulary: Vocabulary) -> Scope:
    """Return the scope that some words give. Of several cases joined by "or", those that are understood will do."""
    if found := re.fullmatch(r"(.*?),? ?\bexcept (?:in |for )?(§[§\d, ]*(?:(?:and|or) §\d+)?)(?: files)?", phrase):
        rest, left_out = (_one_scope(each, spans, vocabulary) for each in found.groups())
        return rest._replace(excluded=left_out.paths, held=rest.held and left_out.held)
    whole = _one_scope(phrase, spans, vocabulary)
    if whole.held or not re.search(r"\bor\b", phrase) or re.search(r"\b(?:unless|except|only|not|but|and)\b", phrase):
        return whole
    first, *others = re.split(r",? or |, ", phrase)
    opening = "before " if re.search(r"\b(?:before|prior to)\b", first) else ""
    cases = [_one_scope(each, spans, vocabulary) for each in (first, *(opening + other for other in others))]
    # The last case may end in words that narrow all of them, as in "`a` or `b` that the API uses".
    known = [each for each in cases if each.held and (each.paths or each.gates)]
    if re.search(r"\b(?:that|which|with|in a way|whose)\b", phrase):
        return whole
    if not known:
        return cases[-1] if cases[-1].held and cases[-1].on_change and "any" in phrase else whole
    paths = tuple(dict.fromkeys(path for each in known for path in each.paths))
    gates = tuple(dict.fromkeys(gate for each in known for gate in each.gates))
    return known[0]._replace(paths=paths, gates=gates, on_change=whole.on_change)


def _one_scope(phrase: str, spans: Sequence[str], vocabulary: Vocabulary) -> Scope:
    phrase, asked = _EXCEPT_ASKED.subn(" ", phrase)
    phrase, by_hand = _BY_HAND.subn(" ", phrase)
    phrase, branches = _branches(phrase, spans)
    phrase, gates = _gates(phrase)
    # What "working on them" is about stands elsewhere.
    held = not re.search(rf"{_CHANGING.pattern} (?:it|them|these|those)\b(?! \w)", phrase)
    phrase, changes = _CHANGING.subn(" ", phrase)
    phrase, starts = _STARTING.subn(" ", phrase)
    paths: list[str] = []
    languages: list[str] = []
    # "Changes to the CLI under `cli/`" says the same twice.
    in_paths = re.findall(r"\w+", " ".join(spans[int(number)] for number in SPAN.findall(phrase)).lower())
    for word in re.findall(r"§\d+|[\w#']+", phrase):
        span = spans[int(word[1:])] if word[0] == "§" else None
        if span is not None and (path := vocabulary.path(span)):
            paths.append(f"*{path}" if re.fullmatch(r"\.\w{1,4}", path) and path != ".env" else path)
        elif word in _NAMES:
            languages.append(_NAMES[word])
        elif word in ("tests", "test") and (changes or re.search(r"\bin\b", phrase)):
            paths += TEST_FILES
        elif word not in _FILLER and not _CODE.fullmatch(word) and word not in in_paths:
            held = False
    language = languages[0] if languages else None
    if language and paths:
        held = False
    if not paths and language:
        paths += (each for name in languages for each in LANGUAGES[name])
    elif not paths and changes and _CODE.search(phrase):
        paths += CODE_FILES
    unique = tuple(dict.fromkeys(paths))
    return Scope(gates, unique, bool(changes), bool(starts), bool(asked), bool(by_hand), branches, language, held)


def _gates(phrase: str) -> tuple[str, tuple[str, ...]]:
    phrase = re.sub(r"\bgit operations?\b", "before commit push", phrase)
    phrase = _AT_THE_END.sub("before done", phrase)
    moment = (
        r"\b(?:when|whenever|for) (?:you(?:'re| are)? )?(?=done|finish|commit(?:ting)?\b(?! \w)|pushing$|(?:creat|"
        r"open)\w* (?:a )?(?:pr|pull))"
    )
    if not (opening := re.search(rf"\b(?:before|prior to|pre)\b|{moment}|^(?=committing$)", phrase)):
        return phrase, ()
    start, rest = phrase[: opening.end()], phrase[opening.end() :]
    found = []
    for gate, pattern in _GATES.items():
        rest, count = re.subn(rf"\b(?:{pattern})\b", " ", rest)
        found += [gate] if count else []
    # "The CI checks before a push" are run here, and not in CI.
    return re.sub(r"(?<!in )(?<!on )\bci\b", " ", start + rest) if found else phrase, tuple(found)


def _branches(phrase: str, spans: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    def spelt(found: re.Match[str]) -> str:
        return span if re.fullmatch(_BRANCH, span := spans[int(found[1])]) else found[0]

    named = SPAN.sub(spelt, phrase)
    pattern = (
        rf"\b(?:to|on|onto|into|against) (?:the )?((?:{_BRANCH}(?:(?:,? or |,? and |, |/)(?:the )?)?)+)(?: "
        r"branch(?:es)?)?(?![\w-])"
    )
    if found := re.search(pattern, named):
        names = tuple(each.removeprefix("origin/") for each in re.findall(_BRANCH, found[1]))
        return named.replace(found[0], " "), names
    if found := re.search(r"\b(?:to|on) (?:the )?§(\d+) branch\b", phrase):
        return phrase.replace(found[0], " "), (spans[int(found[1])],)
    phrase, count = re.subn(r"\b(?:to|on) (?:the )?default branch\b", " ", phrase)
    return phrase, ("main", "master") if count else ()
