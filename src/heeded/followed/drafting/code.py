"""Checks on the code that the model adds."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from heeded.followed.drafting.candidates import Candidate, listed
from heeded.followed.drafting.clauses import Clause, Sentence
from heeded.followed.drafting.vocabulary import CODE_FILES, LANGUAGES, TEST_FILES, TEST_FOLDERS


class _Construct(NamedTuple):
    """Something that one language has. Without patterns of ast-grep, it is a comment, and is found as text."""

    language: str
    patterns: tuple[str, ...]
    example: str


_ANY = _Construct("typescript", ("kind:predefined_type=any",), "let a: any = 1")
_DEFAULT_EXPORT = _Construct("typescript", ("export default $A",), "export default a")
_CONSTRUCTS = {
    "any": _ANY,
    "as any": _Construct("typescript", ("$A as any",), "a as any"),
    "export default": _DEFAULT_EXPORT,
    "enum": _Construct("typescript", ("enum $A { $$$ }",), "enum A { B }"),
    "var": _Construct("typescript", ("kind:variable_declaration",), "var a = 1"),
    "!": _Construct("typescript", ("kind:non_null_expression",), "a!.b"),
    "import": _Construct("typescript", ("import($$$)",), 'import("a")'),
    "require": _Construct("typescript", ("require($$$)",), 'require("a")'),
    **{
        name: _Construct(
            "typescript", tuple(f"{each}.{name}($$$)" for each in ("it", "test", "describe")), f"it.{name}(a)"
        )
        for name in ("only", "skip")
    },
    "print": _Construct("python", ("print($$$)",), "print(a)"),
    "except:": _Construct("python", ("try:\n    $$$A\nexcept:\n    $$$B",), "try:\n    a()\nexcept:\n    pass"),
    "import *": _Construct("python", ("from $A import *",), "from a import *"),
    **{
        name: _Construct("python", (f"kind:identifier={name}",), f"a = {name}[int]")
        for name in ("Optional", "Union", "List", "Dict", "Tuple")
    },
    **{name: _Construct("rust", (f"$A.{name}($$$)",), f"fn a() {{ b.{name}(); }}") for name in ("unwrap", "expect")},
    **{
        f"{name}!": _Construct("rust", (f"{name}!($$$)",), f"fn a() {{ {name}!(); }}")
        for name in ("panic", "println", "eprintln", "dbg", "todo")
    },
    **{
        name: _Construct("typescript", (), f"// {name}")
        for name in ("@ts-ignore", "@ts-nocheck", "@ts-expect-error", "eslint-disable", "biome-ignore")
    },
    **{name: _Construct("python", (), f"a = 1  # {name}") for name in ("type: ignore", "noqa", "pragma: no cover")},
}
_IN_WORDS = {
    r"(?:explicit )?any types?": "any",
    r"default exports?": "export default",
    r"(?:typescript )?enums": "enum",
    r"non-null assertions?(?: operators?)?": "!",
    r"dynamic imports": "import",
    r"(?:wildcard|star) imports": "import *",
    r"console\.log(?: statements| calls)?": "console.log",
}
_OF_JAVASCRIPT = re.compile(r"(?:console|JSON|Math|Date)\.[a-z]\w+$")
_IN_PLACE_OF = re.compile(
    r"use (?:(?:[\w ]*§\d+(?:,? (?:or|and) |, )?)+|named exports|the logger),? ?(?:instead of|rather than|not) (?=.)"
)
_RUST_TESTS = (r"kind:mod_item~^(pub )?mod \w*test",)
_RUST_NOT_SHIPPED = ("*tests.rs", "**/benches/**", "**/examples/**", "build.rs")
_CALL = re.compile(r"\.?[A-Za-z_]\w*(?:\.\w+){0,3}")
_MORE_BANS = re.compile(r"^(?:,|and|or) (?!.*\b(?:in|on|for|when|if|unless|except|without|where|to|that)\b).*")
_PRODUCTION = re.compile(r"\bin (?:production|library|non-test)(?: (?:code|paths|files))?\b|\boutside (?:of )?tests\b")
_FOR_ITS_JOB = re.compile(
    r"^in committed code|^(?:for|as) (?:a |the )?(?:logging|debugging|output|types?|type (?:hints|annotations))\b"
)


def banned_code(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    if clause.force == "ban":
        text = re.sub(r"^(?:use of|use|using|add|adding|call|calling|leave|write|introduce) (?:new )?", "", clause.text)
    elif found := _IN_PLACE_OF.match(clause.text):
        text = clause.text[found.end() :]
    else:
        return
    if imported := re.match(r"import(?:ing)? (?:directly )?from (?=§)", text):
        yield from _imports(sentence, clause, text[imported.end() :])
        return
    things, rest = listed(sentence, re.sub(r"^(?:the )?(?:typescript|python|rust) ", "", text), bare_programs=False)
    for pattern, name in _IN_WORDS.items() if not things else ():
        if found := re.match(rf"{pattern}\b", text):
            things, rest = [name], text[found.end() :].strip()
    if things == ["except"] and "bare" in text:
        things = ["except:"]
    rest, in_production = _PRODUCTION.subn("", _FOR_ITS_JOB.sub("", rest))
    # "No `any`, no implicit returns" goes on with other bans.
    scope = sentence.scope(re.sub(_MORE_BANS, "", rest)).within(clause.scope)
    in_tests = any(re.search(r"\btest", topic) for topic in sentence.topics) and not scope.paths
    is_narrowed = any(re.match(r"(?:in|for|on|when|outside)\b", aside) for aside in clause.asides)
    for thing in things:
        if not (construct := _construct(sentence, thing, scope.language)):
            continue
        language = construct.language
        own = LANGUAGES[language]
        paths = own if scope.paths in ((), CODE_FILES) or scope.language else scope.paths
        paths += tuple(f"!{each}" for each in scope.excluded)
        if in_production:
            paths += tuple(
                f"!**/{each}**" if each.endswith("/") else f"!{each}" for each in (*TEST_FILES, *TEST_FOLDERS)
            )
        # Rust keeps its tests in the files of the code.
        outside = _RUST_TESTS if in_production and language == "rust" else ()
        paths += tuple(f"!{each}" for each in _RUST_NOT_SHIPPED) if outside else ()
        is_sure = scope.held and not (scope.asked or scope.gates or is_narrowed)
        is_sure &= not in_tests or construct.example.startswith("it.")
        # A ban on some other function is usually for one purpose, which the check cannot hold.
        is_known = construct in _CONSTRUCTS.values() or re.match(r"console\.\w+|eval\b", thing)
        is_sure &= bool(is_known) or (_is_for_all_code(sentence) and "." in thing.strip(".()"))
        if construct.patterns:
            fields = {
                "code": construct.patterns,
                "language": language,
                "paths": () if paths == own else paths,
                "outside": outside,
            }
            yield Candidate("code_pattern", fields, is_sure, construct.example)
        else:
            mark = construct.example.rpartition("# ")[2].removeprefix("// ")
            fields = {"forbid": rf"(?:#|//|/\*) ?{re.escape(mark).replace(chr(92) + ' ', ' ?')}", "paths": paths}
            yield Candidate("content_pattern", fields, is_sure, construct.example)


def _is_for_all_code(sentence: Sentence) -> bool:
    return sentence.is_general and not (sentence.label or sentence.statement.earlier or sentence.statement.lead_ins)


def _imports(sentence: Sentence, clause: Clause, text: str) -> Iterator[Candidate]:
    """Read "never import from `lodash`"."""
    things, rest = listed(sentence, text, bare_programs=False)
    scope = sentence.scope(rest).within(clause.scope)
    language = scope.language or next(iter(sentence.vocabulary.languages), None)
    if language in ("typescript", "javascript") and things and all(re.fullmatch(r"[\w@:/-]+", each) for each in things):
        paths = () if scope.language else scope.paths
        fields = {
            "code": (f"kind:import_statement~['\"]({'|'.join(things)})['\"]",),
            "language": language,
            "paths": paths,
        }
        is_sure = scope.held and not (scope.asked or scope.gates or scope.by_hand) and _is_for_all_code(sentence)
        yield Candidate("code_pattern", fields, is_sure, f'import a from "{things[0]}"')


def _construct(sentence: Sentence, span: str, language: str | None) -> _Construct | None:
    name = re.sub(r"^(?:# ?|// ?|: |typing\.)|\((?:\.\.\.|…)?\)$|\[.*\]$", "", span)
    if known := _CONSTRUCTS.get(name.removeprefix(".")):
        # Rust's `expect` is not Vitest's.
        used = [language] if language else sentence.vocabulary.languages or [known.language]
        is_used = known.language in used or ("script" in known.language and any("script" in each for each in used))
        return known if is_used or not (language or re.fullmatch(r"\w+|import \*", name)) or name == "any" else None
    is_call = span.endswith(("()", "(...)")) or bool(_OF_JAVASCRIPT.match(name)) or name == "eval"
    if not is_call or not _CALL.fullmatch(name):
        return None
    languages = sentence.vocabulary.languages
    if _OF_JAVASCRIPT.match(name):
        language = "javascript" if languages[:1] == ["javascript"] else "typescript"
    language = language or (languages[0] if len(languages) == 1 else None)
    if language not in ("typescript", "javascript", "python"):
        return None
    callee = f"$A{name}" if name.startswith(".") else name
    if any(other != span and other.startswith(f"{name}(") for other in sentence.spans):
        # "Not `now()`, but `now(UTC)`".
        return _Construct(language, (f"{callee}()",), f"{callee.replace('$A', 'a')}()")
    return _Construct(language, (f"{callee}($$$)",), f"{callee.replace('$A', 'a')}(1)")
