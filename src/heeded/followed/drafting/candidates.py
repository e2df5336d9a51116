"""A check that a clause seems to ask for, and the reading of the things that a clause lists."""

import re
from typing import Any, NamedTuple

from heeded.followed.drafting.clauses import Clause, Sentence
from heeded.followed.drafting.scopes import UNHELD, Scope
from heeded.model.rules import RuleKind

_MORE_CASES = r",? (?:or|and) (?:any )?(?:other|similar)[\w ]*|,? etc"
_THING = r"§\d+|[a-z][\w+-]*"
_JOINER = r",? (?:or|and|nor|and then|then) |, | ?[/&+] ?| (?=§)"
_ARTICLE = r"(?:(?:the|a|an|any|bare|plain|just|raw|both|either|no|use|run|using) )*"
_NOUN = (
    r"(?: (?:commands?|flags?|options?|scripts?|cli|files?|folders?|director(?:y|ies)|tool|types?|calls?|macros?|"
    r"statements?|methods?|functions?|keyword|assertions?|casts?|comments?|prefix))?"
)


class Candidate(NamedTuple):
    kind: RuleKind
    fields: dict[str, Any]
    confident: bool
    example: str = ""
    """Some text that breaks it, for a check by pattern."""

    def repeats(self, earlier: "Candidate") -> bool:
        """Return whether it only says in general what the earlier one names: "run `make test`; tests must pass"."""
        subject = {"order": "commands", "protect_branch": "branches"}.get(self.kind)
        return (
            subject is not None
            and self.kind == earlier.kind
            and {**self.fields, subject: ()} == {**earlier.fields, subject: ()}
            and set(earlier.fields[subject]) <= set(self.fields[subject])
        )


class Listed(NamedTuple):
    """The things that a text starts with, and the words after them."""

    things: list[str]
    rest: str


def listed(sentence: Sentence, text: str, *, bare_programs: bool = True) -> Listed:
    """Read a list of spans, and of programs that are named without backticks."""
    things: list[str] = []
    end = position = 0
    while found := re.compile(rf"{_ARTICLE}({_THING})\b").match(text, position):
        if found[1][0] == "§":
            things += sentence.spans_in(found[1])
        elif bare_programs and sentence.vocabulary.is_program(found[1]):
            # "npm install" is one command, and "npm for" is not.
            action = re.compile(r" (?:install|add|run|test|publish|push|commit)\b").match(text, found.end())
            things.append(found[1] + (action[0] if action else ""))
            found = action or found
        else:
            break
        noun = re.compile(rf"{_NOUN}\b").match(text, found.end())
        end = noun.end() if noun else found.end()
        if not (joiner := re.compile(_JOINER).match(text, end)):
            break
        position = joiner.end()
    return Listed(things, text[end:].strip())


def instances(sentence: Sentence, clause: Clause, text: str, noun: str) -> Listed:
    """Read the spans that stand for some things in words: "risky commands such as `a`", or with `a` in brackets."""
    if not (found := re.match(rf"(?:[\w-]+ ){{0,4}}?(?:{noun})\b", text)):
        return Listed([], text)
    rest = text[found.end() :]
    if link := re.match(r",? (?:such as|like|including|e\.g\.,?) |: ", rest):
        return listed(sentence, rest[link.end() :])
    for aside in clause.asides[:1]:
        things, tail = listed(sentence, re.sub(r"^(?:such as|like|e\.g\.,?) ", "", aside))
        if things and re.fullmatch(rf"(?:{_MORE_CASES})?\.?", f" {tail}".replace(" ,", ",").rstrip()):
            return Listed(things, rest.strip())
    return Listed([], text)


def scope_after(sentence: Sentence, clause: Clause, rest: str) -> Scope:
    """Return a clause's whole scope, given the words after its object."""
    scope = sentence.scope(rest).within(clause.scope)
    # "`a`, or other generated files" has more cases, and leaves those that it names as they are.
    if not scope.held and re.fullmatch(_MORE_CASES, f" {rest}".replace(" ,", ",")):
        return clause.scope
    is_narrowed = any(re.match(r"(?:in|for|on|when|not|non|but|outside)\b", aside) for aside in clause.asides)
    return (
        scope.within(UNHELD) if is_narrowed and not any(aside.startswith("not ") for aside in clause.asides) else scope
    )
