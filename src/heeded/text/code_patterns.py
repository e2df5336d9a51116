"""Structural patterns in code, through ast-grep. The code may be a piece of a file that does not parse alone."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from textwrap import dedent
from typing import Any, NamedTuple

from heeded.model.errors import InputError

_SCRIPT = {"js": "javascript", "jsx": "javascript", "mjs": "javascript", "cjs": "javascript"}
_TYPED = {"ts": "typescript", "mts": "typescript", "cts": "typescript", "tsx": "tsx"}
_SUFFIXES = {
    **{name: name for name in ("c", "css", "dart", "go", "java", "lua", "php", "scala", "swift")},
    "bash": "sh bash",
    "cpp": "cc cpp cxx hpp h",
    "csharp": "cs",
    "elixir": "ex exs",
    "haskell": "hs",
    "html": "html",
    "kotlin": "kt kts",
    "python": "py pyi",
    "ruby": "rb",
    "rust": "rs",
    "solidity": "sol",
}
LANGUAGES: dict[str, dict[str, str]] = {
    **{name: dict.fromkeys(suffixes.split(), name) for name, suffixes in _SUFFIXES.items()},
    "javascript": _SCRIPT,
    "typescript": _TYPED,
    "tsx": {"tsx": "tsx"},
}
"""For each language, the grammar of each suffix of its files."""
_KIND = re.compile(r"kind:\s*(\w+)(?:([=~])(.+))?", re.DOTALL)
_IN_SCRIPT = ("function f(){\n%\n}", "class C{\n%\n}", "x={\n%\n}", "x=<>\n%\n</>", "switch(x){\n%\n}")
_IN_TYPED = (*_IN_SCRIPT, "interface I{\n%\n}", "function f(\n%\n){}")
# What a piece may stand in.
_SURROUNDINGS = {
    "javascript": _IN_SCRIPT,
    "typescript": _IN_TYPED,
    "tsx": _IN_TYPED,
    "go": ("func f(){\n%\n}", "type T struct{\n%\n}", "func f(){switch{\n%\n}}", "var x=T{\n%\n}"),
    "rust": ("fn f(){\n%\n}", "struct S{\n%\n}", "fn f(){match x{\n%\n}}", "fn f(){S{\n%\n}}"),
    **dict.fromkeys(("c", "cpp", "dart"), ("void f(){\n%\n}",)),
    **dict.fromkeys(("java", "csharp"), ("class C{\n%\n}", "class C{void f(){\n%\n}}")),
    "php": ("<?php\n%", "<?php class C{\n%\n}"),
    "css": ("a{\n%\n}",),
    "python": ("try:\n pass\n%", "if x:\n pass\n%", "f(\n%\n)", "{\n%\n}"),
}
# A call alone is read as a declaration or a conversion there.
_CALL_IN = {"go": "func f(){ % }", "c": "void f(){ %; }", "cpp": "void f(){ %; }"}
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_NO_CODE = re.compile(r"""//.*|/\*(?s:.*?)\*/|(?<!\S)# .*|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|`[^`]*+`""")
_MAX_BRACKETS = 50
_LEADS_UP = re.compile("comment|decorator|attribute_(?:item|list)|annotation$|^modifiers$")


class Matches(NamedTuple):
    texts: list[str]
    is_certain: bool
    """False if the code did not parse, so that there may be more."""


def grammar_for(language: str, path: str) -> str | None:
    """Return the grammar for a file of a language; None for a file of another."""
    grammars = {**_SCRIPT, **_TYPED} if language == "javascript" else LANGUAGES[language]
    return grammars.get(path.rpartition(".")[2].lower())


def check(language: str, pattern: str) -> None:
    """Raise `InputError` for a language or a pattern that ast-grep does not take."""
    # It panics on a language that it does not know.
    if language not in LANGUAGES:
        raise InputError(f"the language {language!r} is not one of {', '.join(sorted(LANGUAGES))}")
    if not _is_valid(language, pattern):
        raise InputError(f"`{pattern[:80]}` is neither one piece of {language} nor `kind:` and a kind of its nodes")


@lru_cache(maxsize=512)
def _is_valid(grammar: str, pattern: str) -> bool:
    return len(pattern) <= 2000 and _matcher(grammar, pattern) is not None


@lru_cache(maxsize=512)
def _matcher(grammar: str, pattern: str) -> Any:
    """Return ast-grep's rule for a pattern; None if the grammar has no such code."""
    rules: list[dict[str, Any]] = [{"pattern": pattern}]
    if kind := _KIND.fullmatch(pattern):
        exact = re.sub(r"[][\\.+*?(){}|^$]", r"\\\g<0>", kind[3] or "")
        rules = [{"kind": kind[1], **({"regex": kind[3] if kind[2] == "~" else f"^{exact}$"} if kind[2] else {})}]
    elif grammar in _CALL_IN and re.fullmatch(r"[\w.$:]+\(.*\)", pattern):
        rules.insert(
            0, {"pattern": {"context": _CALL_IN[grammar].replace("%", pattern), "selector": "call_expression"}}
        )
    for rule in rules:
        try:
            _root("", grammar).find(**rule)
        except (RuntimeError, UnicodeError):
            continue
        return rule
    return None


def _root(code: str, grammar: str) -> Any:
    from ast_grep_py import SgRoot

    return SgRoot(code.encode(errors="replace").decode(), grammar).root()


@lru_cache(maxsize=512)
def telling_text(pattern: str) -> str:
    """Return text that every match of a pattern holds. Looking for it spares the parser."""
    if kind := _KIND.fullmatch(pattern):
        pattern = kind[3] if kind[2] == "=" else ""
    literal = re.sub(r"\$\$\$[A-Z_\d]*|\$\$?[A-Z_][A-Z_\d]*", " ", pattern)
    return str(max(re.findall(r"\w+", literal) or re.findall(r"[!=?<>&|]+", literal), key=len, default=""))


def matches_in(code: str, grammar: str, pattern: str, is_whole: bool) -> Matches:
    """Return the code that matches. A piece is tried in each surrounding in which it parses."""
    rule = _matcher(grammar, pattern)
    if rule is None or telling_text(pattern) not in code or not code.strip():
        return Matches([], True)
    if not is_whole and _is_cut_in_a_string(code, grammar):
        return Matches([], False)
    if grammar == "rust" and "!" not in pattern and not pattern.startswith("kind:"):
        # A macro's arguments are not parsed, and most read as a function's.
        code = re.sub(r"(?<=\w)!\(", " (", code)
    parsed: list[list[str]] = []
    broken: list[list[str]] = []
    for before, piece, after in [("", code, "")] if is_whole else _readings(code, grammar):
        root = _root(before + piece + after, grammar)
        # What was put around the piece is not its own.
        own = [node for node in root.find_all(**rule) if 0 <= node.range().start.index - len(before) < len(piece)]
        (parsed if _is_parsed(root, grammar, pattern) else broken).append([node.text() for node in own])
    texts = max(parsed or broken, key=len)
    if is_whole and not (parsed or texts):
        return matches_in(code, grammar, pattern, False)
    return Matches(texts, bool(parsed) or _is_explained(pattern, texts, code))


def placed_matches(
    code: str, grammar: str, patterns: Sequence[str], inside: Sequence[str], outside: Sequence[str]
) -> list[tuple[str, str]] | None:
    """Return the matches in a whole file that stand in such code, each with what is written right above it.

    It is None if the file does not parse.
    """
    wanted, within, without = (
        [rule for each in group if (rule := _matcher(grammar, each))] for group in (patterns, inside, outside)
    )
    if not (wanted and code.strip() and any(telling_text(each) in code for each in patterns)) or (
        inside and not within
    ):
        return []
    root = _root(code, grammar)
    if root.find(any=[{"kind": "ERROR"}, {"regex": "^$"}]):
        return None
    placed: dict[str, Any] = {"any": wanted}
    if within:
        placed["inside"] = {"any": within, "stopBy": "end"}
    if without:
        placed["not"] = {"inside": {"any": without, "stopBy": "end"}}
    return [(node.text(), _above(node)) for node in root.find_all(**placed)]


def _above(node: Any) -> str:
    """Return the comments, decorators and attributes that lead up to a node, or to the statement that it is in."""
    # Some grammars make a decorator a part of what it is on.
    found = list(takewhile(lambda each: _LEADS_UP.search(each.kind()), node.children()))[::-1]
    line = node.range().start.line
    while node is not None and node.range().start.line >= line:
        previous = node.prev()
        while previous is not None and _LEADS_UP.search(previous.kind()) and previous.range().end.line >= line - 1:
            found.append(previous)
            line, previous = previous.range().start.line, previous.prev()
        node = node.parent()
    return "\n".join(each.text() for each in reversed(found))


def _is_parsed(root: Any, grammar: str, pattern: str) -> bool:
    """Return whether a tree has no error, no token that the parser made up, and no macro that may hide a match."""
    flaws: list[dict[str, str]] = [{"kind": "ERROR"}, {"regex": "^$"}]
    if grammar == "rust" and (word := telling_text(pattern)).isidentifier():
        flaws.append({"kind": "token_tree", "regex": rf"\b{word}\b"})
    return root.find(any=flaws) is None


def _is_cut_in_a_string(piece: str, grammar: str) -> bool:
    """Return whether a piece starts or ends inside a string of several lines. Which of the two cannot be told."""
    if grammar in ("javascript", "typescript", "tsx", "go"):
        return "`" in _NO_CODE.sub("", _with_whole_comments(piece))
    return any(piece.count(mark) % 2 for mark in ('"""', "'''"))


def _is_explained(pattern: str, matches: list[str], code: str) -> bool:
    """Return whether each time that the pattern's word stands in the code is in a match, a comment or a string."""
    word = telling_text(pattern)
    standing = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)" if word.isidentifier() else re.escape(word))
    return bool(word) and len(standing.findall(_NO_CODE.sub(" ", code))) <= len(matches)


def _with_whole_comments(piece: str) -> str:
    if re.match(r"\s*\*(?:\s|$)", piece) or re.search(r"(?:^|\s)\*/", piece.partition("/*")[0]):
        piece = f"/*{piece}"
    return f"{piece}*/" if re.search(r"(?:^|\s)/\*", piece.rpartition("*/")[2]) else piece


def _readings(piece: str, grammar: str) -> Iterator[tuple[str, str, str]]:
    """Yield a piece of code between each start and end that may make it parse."""
    piece = dedent(piece if grammar == "python" else _with_whole_comments(piece))
    if re.match(r"\s*\??\.\w", piece) and grammar != "css":
        piece = f"x{piece.lstrip()}"
    start, end = _missing_brackets(piece)
    if grammar == "python" and piece.rstrip().endswith(":"):
        piece, end = piece.rstrip(), " pass"
    for surrounding in ("%", *_SURROUNDINGS.get(grammar, ())):
        before, _, after = surrounding.partition("%")
        yield from dict.fromkeys([(before, piece, after), (before + start, piece, end + after)])


def _missing_brackets(piece: str) -> tuple[str, str]:
    """Return the code that opens the brackets which a piece closes, and that closes those which it opens."""
    opening = {")": "f(", "]": "[", "}": "if(x){"}
    before, unclosed = [], []
    for mark in re.findall(r"[][(){}]", _NO_CODE.sub(" ", piece)):
        if mark in _BRACKETS:
            unclosed.append(_BRACKETS[mark])
        elif unclosed:
            unclosed.pop()
        else:
            before.append(opening[mark])
    if len(before) + len(unclosed) > _MAX_BRACKETS:
        return "", ""
    start = "".join(reversed(before)).replace("(if(x){", "(()=>{")
    return start, "\n" + "".join(reversed(unclosed)) if unclosed else ""
