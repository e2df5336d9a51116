"""Checks on the length of files, the names of branches, and the tools that are not to be used."""

import re
from collections.abc import Iterator

from heeded.followed.drafting.candidates import Candidate, scope_after
from heeded.followed.drafting.clauses import Clause, Sentence
from heeded.followed.drafting.vocabulary import LANGUAGES

_FILES = r"(?:all |each |every |source |code )*files?"
_LINES = r"(\d[\d,]{1,5}) (?:lines(?: of code)?|loc)"
_LENGTHS = re.compile(
    rf"(?:keep )?{_FILES} (?:(?:must|should) (?:be|stay) )?(?:under|below|at most|(?:less|fewer|shorter) than|[<≤]=?) ?"
    rf"{_LINES}|{_FILES} (?:must|should) (?:not|never) exceed {_LINES}|max(?:imum)?(?: of)? {_LINES} per file"
)
_ON_BRANCH_NAMES = re.compile(r"branch(?:es)? (?:nam|prefix|format)\w*|^branch(?:es)?$|name (?:your )?branches")
_PREFIXED = re.compile(r"([a-z][\w-]*)/\S*")
_IS_OPEN = re.compile(r"\betc\b|e\.g\.|such as|\blike\b|\.\.\.|…|example|prefer|usually|typically|unless|recommend")


def file_length(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    if found := _LENGTHS.fullmatch(clause.text):
        # Data and lock files are as long as they come.
        code = tuple(each for name in sentence.vocabulary.languages for each in LANGUAGES[name])
        paths = clause.scope.paths or code
        fields = {"max_lines": int(found[found.lastindex or 1].replace(",", "")), "paths": paths}
        yield Candidate("file_length", fields, clause.scope.held and bool(paths) and sentence.is_general)


def branch_names(sentence: Sentence) -> Iterator[Candidate]:
    """Read "branch names: `feat/…` or `fix/…`"."""
    found = [_PREFIXED.fullmatch(span) for span in sentence.spans_in(sentence.whole)]
    if found and all(found) and any(map(_ON_BRANCH_NAMES.search, (sentence.whole, sentence.label))):
        prefixes = "|".join(dict.fromkeys(each[1] for each in found if each))
        is_all = not _IS_OPEN.search(" ".join([sentence.whole, *sentence.statement.later]))
        is_all &= not re.search(r"\b(?:type|user\w*|name|your\w*|author|initials|prefix|category)\b", prefixes)
        is_all &= all(each.scope.held for each in sentence.clauses)
        if not re.search(r"\b(?:no|not|never|don't|without|avoid)\b", sentence.whole):
            yield Candidate("branch_format", {"require": f"^(?:{prefixes})/"}, is_all)
        elif len(found) == 1 and re.search(
            r"(?:without|never use|not use|no) (?:an? |the )?§\d+ prefix", sentence.whole
        ):
            yield Candidate("branch_format", {"forbid": f"^(?:{prefixes})/"}, is_all)


def banned_tool(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    found = re.match(r"(?:use|call|invoke) (?:the )?(§\d+) (?:(?:mcp )?tool|skill|sub-?agent)\b", clause.text)
    if found and re.fullmatch(r"[\w:*-]+", name := sentence.spans_in(found[1])[0]):
        scope = scope_after(sentence, clause, clause.text[found.end() :].strip())
        is_sure = scope.held and sentence.is_general and not (scope.paths or scope.asked or scope.gates)
        yield Candidate("forbid_tool", {"tools": (name,)}, is_sure and not sentence.vocabulary.command(name))
