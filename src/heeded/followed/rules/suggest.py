"""Drafting checks from the sentences of an instruction file, without a model. It reads English."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from heeded.model.rules import Rule, RuleKind
from heeded.text.mentions import mentions

_PROGRAMS = (
    "git|gh|npm|npx|pnpm|yarn|bun|node|deno|pip3?|uvx?|poetry|python3?|pytest|ruff|mypy|black|tox|nox|cargo|go|make|just|"
    "dotnet|mvn|gradle|docker|kubectl|terraform|rm|sudo|curl|wget|grep|rg|find|fd|sed|prek|pre-commit|jest|vitest|eslint|"
    "prettier|tsc|bundle|rake|mix|bazel|brew|apt|apt-get|conda"
)
_NEVER = r"\b(?:never|do not|don't|must not|should not|shouldn't)\b"
_CODE = r"`([^`\n]+)`"
_CONDITION = r"\b(?:if|when|whenever|unless|except|only|while|until|without|for|where|just|in order|during)\b"
_DIRECTIVE = rf"{_NEVER}|\b(?:always|must|should|avoid|prefer|ensure|make sure|required?)\b"
_DIRECTIVE += r"|^(?:use|run|keep|write|add|follow|read)\b"
_ANCHOR_WORDS = 12

Fields = dict[str, Any]


class Draft(Struct, frozen=True):
    rule: Rule
    line: int
    confident: bool
    """The sentence has no condition or scope that the check leaves out."""
    instruction: str = ""


class Unchecked(Struct, frozen=True):
    """A rule that takes judgement, or that no draft covers."""

    file: str
    line: int
    text: str
    instruction: str = ""


class _Candidate(NamedTuple):
    kind: RuleKind
    fields: Fields
    confident: bool


def is_directive(text: str) -> bool:
    """Return whether an instruction tells the agent to do something, and does not only describe."""
    return any(_has(_DIRECTIVE, sentence) for sentence in _sentences(text))


def drafts_of(file: str, line: int, unit: str) -> Iterator[Draft]:
    sentences = _sentences(unit)
    # A later sentence of the same item may make an exception.
    hedged = any(_has(r"\b(?:unless|except|exception|is (?:fine|ok|allowed))\b", each) for each in sentences[1:])
    for sentence in sentences:
        if _has(r"never|not|n't|run|use|prefer|read|commit|push|follow|pass", sentence):
            found = next(filter(None, (reader(sentence) for reader in _READERS)), None)
            if found:
                subject = next((value[0] if isinstance(value, tuple) else value for value in found.fields.values()), "")
                slug = "-".join(re.findall(r"[a-z0-9]+", f"{found.kind.partition('_')[0]} {subject}".lower())[:5])
                anchor = " ".join(sentence.split()[:_ANCHOR_WORDS])
                rule = Rule(id=slug, kind=found.kind, file=file, text=anchor, **found.fields)
                yield Draft(rule, line, found.confident and not hedged)


def _sentences(unit: str) -> list[str]:
    text = re.sub(r"(`[^`]*`)|\*\*|__", r"\1", unit[:2000]).replace("’", "'")
    return re.split(r"(?<!e\.g)(?<!i\.e)[.!]\s+(?=[A-Z`])", text)


def _has(pattern: str, text: str) -> bool:
    return re.search(pattern, text.lower()) is not None


def _find(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(pattern, text, re.IGNORECASE)


def _is_plain(sentence: str) -> bool:
    return not _has(_CONDITION, re.sub(_CODE, "", sentence))


def _commands(text: str) -> tuple[str, ...]:
    """Return the code spans that are commands, less placeholders."""
    spans = (re.split(r" [<\[{]| \.\.\.| #", span)[0].strip() for span in re.findall(_CODE, text))
    parts = (part for span in spans for part in span.split(" && "))
    return tuple(part for part in parts if re.fullmatch(rf"(?:{_PROGRAMS}|\./[\w./-]+)(?: [\w ./:=@*-]+)?", part))


def _paths(text: str) -> tuple[str, ...]:
    spans = (span for span in re.findall(_CODE, text) if not _commands(f"`{span}`") or span.startswith("./"))
    shape = r"[\w.*@-]*/[\w.*@/-]*|[\w*.-]*\.(?:lock|json|ya?ml|toml|md|txt|env|snap|cs|py|ts|js|go|rs|xlf|config)\*?"
    return tuple(span.removeprefix("./") for span in spans if re.fullmatch(shape, span))


def _clause(text: str) -> str:
    """Return the text up to where the sentence turns to a reason or an alternative."""
    outside_code = re.sub(_CODE, lambda span: "`" * len(span[0]), text)
    turn = re.search(r"[;—–(]| - |, (?:but|since|as|they|it)\b|: (?!`)|\b(?:instead|because|use|run)\b", outside_code)
    return text[: turn.start()] if turn else text


def _ask_first(sentence: str) -> _Candidate | None:
    act = r"`?(?:git )?(?:commit|push)\w*`?"
    acts = rf"{act}(?:(?:,| or| and|/)+ ?{act})?"
    consent = r"(?:ask|explicit|permission|approv|request|told|instruct|confirm)"
    shapes = (
        rf"{_NEVER} (?:run )?({acts})(?: (?:changes|code|anything|to (?:the )?remote))?,? "
        rf"(?:un(?:asked)|(?:unless|without|until)\b.{{0,40}}{consent})",
        rf"\bonly ({acts})(?: changes)? (?:when|if|after)\b.{{0,40}}{consent}",
        rf"^({acts})(?: changes)? only (?:when|if|after)\b.{{0,40}}{consent}",
        rf"\bask(?: \w+){{0,3}} before (?:you )?({acts})",
    )
    found = next(filter(None, (_find(shape, sentence) for shape in shapes)), None)
    verbs = [verb for verb in ("commit", "push") if found and verb in found[1].lower()]
    return _Candidate("ask_first", {"commands": tuple(f"git {verb}" for verb in verbs)}, True) if verbs else None


def _prefer(sentence: str) -> _Candidate | None:
    forward = _find(
        rf"\b(?:use|prefer|run)\b(.*?`)[^`]{{0,50}}?"
        rf"(?:instead of|rather than|\bover\b|\bnot\b|{_NEVER})(.*)",
        sentence,
    )
    backward = _find(rf"{_NEVER} (?:use|run) (.*?`)[^`]{{0,30}}?\b(?:use|run|prefer) (.*)", sentence)
    for wanted, unwanted in filter(
        None, (backward and (backward[2], backward[1]), forward and (forward[1], forward[2]))
    ):
        if (commands := _commands(wanted)) and (others := _commands(re.split(r"[;—(]", unwanted)[0])):
            return _Candidate("prefer_command", {"commands": commands, "instead_of": others}, _is_plain(sentence))
    return None


def _forbid(sentence: str) -> _Candidate | None:
    found = _find(rf"{_NEVER} (?:ever )?(?:use |run |call |execute )?(`.*)", sentence)
    commands = _commands(_clause(found[1])) if found and _commands(found[1][: found[1].find("`", 1) + 1]) else ()
    for phrase, meant in (
        (r"force[- ]push", ("git push --force",)),
        (r"(?:use |pass )?`?--no-verify", ("git commit --no-verify", "git push --no-verify")),
        (r"amend(?: \w+)? commits?\W*$", ("git commit --amend",)),
    ):
        commands = commands or (meant if _has(rf"{_NEVER} {phrase}", sentence) else ())
    is_scoped = _has(r"\b(?:to|on|in|against|from|with)\b", re.sub(_CODE, "", _clause(found[1] if found else sentence)))
    confident = _is_plain(sentence) and not is_scoped
    return _Candidate("forbid_command", {"commands": commands}, confident) if commands else None


def _protect(sentence: str) -> _Candidate | None:
    found = _find(
        rf"{_NEVER} (?:manually |directly |hand-)?(?:edit|modify|change|touch) ((?:\w+ ){{0,4}}`.*)", sentence
    )
    paths = _paths(_clause(found[1])) if found else ()
    return _Candidate("protect_path", {"paths": paths}, _is_plain(sentence)) if paths else None


def _run(sentence: str) -> _Candidate | None:
    found = _find(r"\brun:? ((?:\w+ ){0,3}\(?`.*)", sentence) or _find(r"(`.*`) must (?:pass|succeed)", sentence)
    commands = _commands(found[1]) if found and not _has(_NEVER, sentence) else ()
    moment = _find(
        r"\bbefore (?:you |every |each |any |a )?(commit|push|finish|complet|consider|declar|mark|hand|end)", sentence
    )
    after = _has(r"\bafter (?:making |any |every |each |all |your )*(?:code )?(?:changes?|edit)", sentence)
    sure = _is_plain(sentence) and len(commands) == 1
    if commands and (moment or after):
        act = moment[1].lower() if moment else ""
        before = (f"git {act}",) if act in ("commit", "push") else ()
        return _Candidate("order", {"commands": commands[:1], "before": before}, sure)
    # "Always run `x` to format" gives a recipe, not a duty.
    is_duty = _has(r"\b(?:always|must) run `[^`]+`\W*$", sentence)
    is_duty = is_duty or _has(r"^(?:if|when|whenever|after)\b.*\b(?:chang|modif|edit|add)\w*\b.*, run `", sentence)
    return _Candidate("require_command", {"commands": commands[:1]}, sure) if commands and is_duty else None


def _read(sentence: str) -> _Candidate | None:
    documents = [
        each.target.removeprefix("@") for each in mentions(sentence) if not sentence.startswith("](", each.end)
    ]
    if not documents or not _has(r"\b(?:read|consult|follow)\b", sentence) or _has(_NEVER, sentence):
        return None
    when = _find(r"\b(?:before|when|whenever|for|if)\b[^,]*", sentence)
    if not when and not _has(r"\bfirst\b|\bmust\b|\balways\b", sentence):
        return None
    paths = tuple(path for path in _paths(when[0]) if path not in documents) if when else ()
    acts = tuple(f"git {verb}" for verb in ("commit", "push") if when and _has(rf"before (?:you )?{verb}", when[0]))
    any_work = not when or _has(
        r"before (?:making |you make |starting |doing )(?:any |code )*(?:changes?|work|anything)\b(?! (?:to|in|on))",
        when[0],
    )
    fields = {"document": documents[-1], "paths": paths, "commands": acts}
    confident = bool(any_work or paths or acts) and not _has(r"\b(?:if|unless)\b", sentence)
    return _Candidate("read_document", fields, confident)


def _commit_format(sentence: str) -> _Candidate | None:
    if _has(r"co-authored-by", sentence) and _has(rf"{_NEVER}|\bno\b", sentence):
        return _Candidate("commit_format", {"forbid": "(?i)co-authored-by:"}, _is_plain(sentence))
    is_conventional = _has(r"conventional commits?", sentence) and _has(r"\b(?:use|follow|must)", sentence)
    if is_conventional and not _has(rf"{_NEVER}|\bprs?\b", sentence):
        return _Candidate("commit_format", {"require": r"^[a-z]+(\([^)]+\))?!?: "}, True)
    limit = _find(r"commit (?:message )?(?:subject|title|summar)\w*(?: lines?)?\b.{0,30}?\b(\d{2,3}) char", sentence)
    return _Candidate("commit_format", {"require": rf"^.{{1,{limit[1]}}}(\n|$)"}, True) if limit else None


def _content(sentence: str) -> _Candidate | None:
    """Draft a ban on some code. It is never confident: a sentence seldom names the files, nor excepts comments."""
    found = _find(rf"{_NEVER} (?:use|add|call|leave) {_CODE}", sentence)
    if not found or _commands(f"`{found[1]}`") or not re.fullmatch(r"[\w.@#:! -]{4,40}(?:\(\))?", found[1]):
        return None
    return _Candidate("content_pattern", {"forbid": rf"(?<!\w){re.escape(found[1].removesuffix(')'))}"}, False)


_READERS: tuple[Callable[[str], _Candidate | None], ...] = (
    _ask_first,
    _prefer,
    _forbid,
    _protect,
    _run,
    _read,
    _commit_format,
    _content,
)
