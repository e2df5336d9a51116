"""Checks on files that must not be changed, read or made, and on new dependencies."""

import re
from collections.abc import Iterator

from heeded.followed.drafting.candidates import Candidate, listed, scope_after
from heeded.followed.drafting.clauses import Clause, Sentence
from heeded.model.rules import SessionCondition

_CHANGE = (
    r"(?:hand-edit|edit|modify|modifie|chang|touch|alter|updat|overwrit|rewrit|delet|remov)(?:e|ing|ed|d)?|write to"
)
_READ = r"(?:read|open|access|print|view|cat|display)(?:ing)?"
_VERBS = re.compile(
    rf"(?:(manually|directly) )?((?:(?:{_CHANGE}|{_READ}|commit|log|expose)\b(?:,? or |,? and |, |/)?)+) ?"
)
_IN_FOLDER = re.compile(
    r"(?:the |any |all )?(?:contents of )?(?:(?:(?:auto-?)?generated|vendored|"
    r"built|compiled|translated) (?:\w+ ){0,2}?)?"
    r"(?:(?:files?|docs|documentation|code|anything|output|sources?|"
    r"lock ?files?) (?:(?:in|under|inside|within|like|such as|"
    r"matching) )?)?(?=(?:the )?§)"
)
_GENERATED = r"(?:auto-?|machine-)?generated"
_PASSIVE = re.compile(rf"(.+?) (?:must|should) (?:not|never) be ((?:manually |directly )?(?:{_CHANGE}))\b(.*)")
_DOCUMENT = r"(?:documentation|markdown|readme)(?: files?)?"
_DOCUMENTS = re.compile(rf"(?:any |new |additional )*(?=.*\bfiles)(?:{_DOCUMENT})(?: (?:or|and) {_DOCUMENT})?")
_ASKS_FOR_DOCUMENTS = ("doc", "docs", "document", "documentation", "readme", "markdown", "md", "plan", "report")
_SAID_OF_IT = r"(?:them|it|these(?: files)?|those(?: files)?|this (?:file|folder|directory))\b"


def protected(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    # In "it is generated and should not be edited", the subject stands in the clause before.
    text = clause.text.removeprefix("be ")
    if clause.force == "plain" and (passive := _PASSIVE.fullmatch(text)):
        text = f"{passive[2]} {passive[1]}{passive[3]}"
    elif clause.force not in ("ban", "ask"):
        return
    if not (verbs := _VERBS.match(text)) or not re.search(rf"{_CHANGE}|{_READ}", verbs[2]):
        return
    is_read = re.search(rf"\b(?:{_READ})\b", verbs[2]) is not None
    paths, rest, is_existing, is_sure = _paths(sentence, clause, text[verbs.end() :])
    scope = scope_after(sentence, clause, rest)
    if not paths:
        return
    by_hand = scope.by_hand or verbs[1] or "hand-" in verbs[2]
    fields: dict[str, object] = {"paths": paths, "reading": is_read, "existing": is_existing, "by_hand": bool(by_hand)}
    # A ban on deleting leaves other changes free, and one on reading is held together with one on writing.
    is_sure &= bool(re.search(r"edit|modif|chang|touch|alter|updat|writ", verbs[2])) or (
        is_read and all(".env" in each for each in paths)
    )
    is_sure &= scope.held and not (scope.paths or scope.gates or scope.branches)
    if scope.asked or clause.force == "ask":
        names = (max(re.findall(r"[\w.-]+", path), key=len, default="") for path in paths)
        fields["unless"] = SessionCondition(words=tuple(filter(None, names)))
    fields["paths"] = (*paths, *(f"!{each}" for each in scope.excluded))
    yield Candidate("protect_path", fields, is_sure)


def _paths(sentence: Sentence, clause: Clause, text: str) -> tuple[tuple[str, ...], str, bool, bool]:
    """Return the files that a text names, the words after them, whether new ones are free, and whether that is sure."""
    vocabulary = sentence.vocabulary
    in_brackets = _as_paths(sentence, [span for aside in clause.asides for span in sentence.spans_in(aside)])
    if found := re.match(
        (
            r"(?:the |an? |any )?(?:(?:existing|old|applied|merged|committed|past|released|already[- ]\w+|"
            r"previous) )+(?:database )?migrations?(?: files?)?"
        ),
        text,
    ):
        things, rest = listed(sentence, re.sub(r"^ (?:in|under) ", "", text[found.end() :]), bare_programs=False)
        return _as_paths(sentence, things) or in_brackets or vocabulary.migration_folders, rest, True, True
    if intro := _IN_FOLDER.match(text):
        things, rest = listed(sentence, text[intro.end() :], bare_programs=False)
        paths = _as_paths(sentence, things)
        if ".env" in paths and "files" in text:
            paths = (".env", ".env.*", "!.env.example", "!.env.sample", *(each for each in paths if each != ".env"))
        return paths, rest, False, len(paths) >= len(things)
    if found := re.match(r"(?:the )?changelog\b", text):
        return in_brackets or ("CHANGELOG.md",), text[found.end() :], False, True
    if found := re.match(r"(?:the |any )?lock ?files?", text):
        return in_brackets or vocabulary.lock_files, text[found.end() :], False, True
    if found := re.match(rf"(?:the |any )?{_GENERATED} (?:files?|code|output)", text):
        named = in_brackets or _below(sentence)
        # After "`shared/` has generated types", it is about those.
        is_about_all = "`" not in " ".join(sentence.statement.earlier)
        return named or vocabulary.generated_files, text[found.end() :], False, bool(named) or is_about_all
    found = re.match(_SAID_OF_IT, text)
    if found or re.fullmatch(r"(?:directly|manually|by hand)?", text):
        subject = _subject(sentence, clause)
        return subject or _below(sentence), text[found.end() if found else 0 :], False, len(subject) <= 2
    return (), text, False, False


def _as_paths(sentence: Sentence, spans: list[str]) -> tuple[str, ...]:
    paths = (
        sentence.vocabulary.path(span) or sentence.vocabulary.only_folder(span) for span in spans if " " not in span
    )
    return tuple(each for path in paths if path for each in _alternatives(path))


def _alternatives(path: str) -> list[str]:
    """Spell out `{a,b}`, which a pattern of .gitignore does not know."""
    found = re.fullmatch(r"([^{}]*)\{([^{}]*)\}([^{}]*)", path)
    if not found:
        return [path]
    return (
        [f"{found[1]}{each}{found[3]}" for each in found[2].split(",")]
        if "," in found[2]
        else [f"{found[1]}*{found[3]}"]
    )


def _subject(sentence: Sentence, clause: Clause) -> tuple[str, ...]:
    """Return the files that open the sentence or the one before it, which "do not edit it" is about."""
    before = [sentence.whole] if clause is not sentence.clauses[0] or sentence.label else []
    before += [sentence.marked(each) for each in sentence.statement.earlier[-1:]]
    for text in before:
        text = text.removeprefix(f"{sentence.label}: ") if "§" not in sentence.label else text
        opening = re.sub(r"^(?:the |all |everything |files? |in |under |generated )*", "", text)
        things, rest = listed(sentence, opening, bare_programs=False)
        is_explained = re.search(rf"{_GENERATED}|vendored|read-only|managed by|built", text) or text in sentence.whole
        if things and is_explained and re.match(r"[:—–(-]|$|(?:is|are|contains?|holds?)\b", rest):
            return _as_paths(sentence, things)
    return ()


def _below(sentence: Sentence) -> tuple[str, ...]:
    """Return the files with which the items of the list that it introduces start."""
    items = sentence.statement.items if sentence.statement.text.rstrip("*").endswith(":") else ()
    starts = (listed(sentence, sentence.marked(item), bare_programs=False).things for item in items)
    return _as_paths(sentence, [thing for things in starts for thing in things])


def not_made(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    found = re.match(r"(proactively )?(?:creat|add|introduc|install|generat)(?:e|ing)? |(?=new §)", clause.text)
    if not found:
        return
    text = clause.text[found.end() :]
    if named := re.match(
        r"(?:any |an? )?(?:new )?(?:external |third-party |npm )?(?:dependenc(?:y|ies)|packages)\b", text
    ):
        scope = scope_after(sentence, clause, text[named.end() :])
        is_sure = scope.held and not scope.paths and ("dependenc" in named[0] or "install" in found[0])
        yield Candidate("new_dependency", {}, is_sure)
    elif documents := _DOCUMENTS.match(text):
        rest, at_root = re.subn(
            r"(?:in|at) the (?:(?:project|repo|repository) )?root(?: directory| folder)?", "", text[documents.end() :]
        )
        scope = scope_after(sentence, clause, rest.strip())
        fields: dict[str, object] = {"paths": ("/*.md" if at_root else "*.md",)}
        if scope.asked or found[1] or clause.force == "ask":
            fields["unless"] = SessionCondition(words=_ASKS_FOR_DOCUMENTS)
        yield Candidate("file_location", fields, scope.held and not scope.paths)
    elif clause.force == "ban" and (found[0].startswith("creat") or (not found[0] and "files" in text)):
        things, rest = listed(sentence, re.sub(r"^(?:any |new )+", "", text), bare_programs=False)
        if paths := _as_paths(sentence, things):
            scope = scope_after(sentence, clause, rest)
            yield Candidate("file_location", {"paths": paths}, scope.held and not (scope.asked or scope.paths))
