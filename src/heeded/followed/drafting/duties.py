"""Checks on what must be done: run a command, read a document, change another file, or use a skill."""

import re
from collections.abc import Iterator, Sequence

from heeded.followed.drafting.candidates import Candidate, listed, scope_after
from heeded.followed.drafting.checks import named_checks
from heeded.followed.drafting.clauses import Clause, Sentence
from heeded.followed.drafting.scopes import UNHELD, Scope
from heeded.followed.drafting.vocabulary import CODE_FILES, TEST_FILES, TEST_FOLDERS, gist
from heeded.model.rules import SessionCondition
from heeded.shell.summaries import purposes

_POINTS_BELOW = re.compile(
    r"(?:(?:all|the|these|this|both|following|of|three|two|four|full|complete|local|quality|same|in order|\d) ?)*"
    r"(?:(?:ci |checks?|commands?|pipeline|steps?|suite|gates?|verification|validation|sequence) ?)*"
)
_PASSING = re.compile(
    r"(?:(?:ensure|make sure|verify|confirm|check) (?:that )?)?(.+?) (?:must |should |all )*(?:pass(?:es)?|"
    r"succeeds?|(?:is|are|be) (?:green|clean))\b(.*)"
)
_AND_MEND = re.compile(r",? and (?:fix|ensure|make sure|verify|confirm|address|resolve|commit the)\b.*?(?= before |$)")
_NOT_EVERY_TIME = re.compile(
    r"(?i)\b(?:optional|if|or|only|when|single|specific|alternative\w*|one-time|watch|for|manually)\b"
)
_NO_CHECK = re.compile(r"^(?:git(?! (?:status|diff|log))|gh|cd|echo|cat|ls|source|export)\b|install|\bdev\b|watch")
_SETTING_UP = re.compile(r"install|setup|bootstrap|\b(?:init|sync|ci|cd|cp|source|export|dev)\b")
_STRICTER = re.compile(r"(?<!\S)(?:--all-files|-- -D warnings|--max-warnings)\b")
"""A run without these options proves less."""
_DOCUMENT = re.compile(r"\.(?:mdx?|mdc|rst|txt)$")


def to_run(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    text, is_order = _AND_MEND.sub("", clause.text), True
    if verb := re.match(r"(?:re-?run|run|execute)(?::? |$)", text):
        text = _with_its_object(sentence, clause, text[verb.end() :])
    elif re.match(r"use §\d+ (?:before|after)\b", text) and sentence.vocabulary.command(sentence.spans_in(text)[0]):
        text = text.removeprefix("use ")
    elif unfinished := re.fullmatch(
        r"(?:the )?(?:work|task|session) is not (?:complete|done) until (§\d+) (?:succeeds|passes)", text
    ):
        for commands in _groups(sentence, sentence.spans_in(unfinished[1])):
            yield Candidate("order", {"commands": commands}, not clause.scope.paths)
        return
    elif (passing := _PASSING.fullmatch(text)) and (
        passing[1] != text[: len(passing[1])] or "must" in text or _is_on_a_checklist(sentence, clause)
    ):
        text = f"{passing[1]}{passing[2]}"
    else:
        # Under "Before committing", a command alone is an order.
        is_order = False
        is_first = clause is sentence.clauses[0] and not sentence.statement.earlier
        if not re.fullmatch(r"(?:§\d+(?:,? and |, )?)*", text) or not is_first:
            return
        if sentence.statement.text and not text and not clause.asides:
            return
    groups, rest, is_sure = _wanted(sentence, text, clause)
    scope = scope_after(sentence, clause, rest)
    is_early = not scope.gates and _is_before_the_work(sentence, clause, scope)
    is_timed = bool(scope.gates or scope.on_change or is_early)
    if not is_timed and not (is_order and clause.force == "duty" and not rest and not sentence.statement.code):
        return
    is_sure &= scope.held and (is_early or not scope.at_start) and not (scope.asked or scope.branches)
    is_sure &= bool(scope.gates or is_early) or not any(
        re.search(r"\bbefore\b", each) for each in (sentence.whole, *sentence.topics)
    )
    # A section on the hooks only says what they run.
    is_sure &= is_order or not any(re.search(r"\bhooks?\b|^pre-commit$", each) for each in sentence.topics[-1:])
    moved = re.match(r"cd ([\w./-]+) &&", " ".join([*sentence.spans_in(text), *sentence.statement.code[:1]]))
    if moved and not scope.paths:
        scope = scope._replace(paths=(f"{moved[1].strip('./')}/",))
    is_sure &= bool(scope.paths) or (sentence.is_general and not sentence.names_a_part)
    is_sure &= not scope.excluded and sum(line.startswith("cd ") for line in sentence.statement.code) < 2
    for commands in map(tuple, map(dict.fromkeys, groups)):
        fields = {"commands": commands, "paths": scope.paths}
        words = commands[0].split()
        is_check = not _NO_CHECK.search(commands[0])
        if is_early:
            # What sets a machine up is done once, and not in each session.
            yield Candidate("run_first", fields, is_sure and is_order and not _SETTING_UP.search(commands[0]))
            continue
        if not is_timed:
            yield Candidate(
                "require_command", fields, is_sure and bool(purposes(tuple(words))) and not sentence.topics[1:]
            )
        for gate in scope.gates or ("",) if is_timed else ():
            before = {"before": (gate,)} if gate else {}
            yield Candidate("order", {"commands": commands, **before, "paths": scope.paths}, is_sure and is_check)


def _is_before_the_work(sentence: Sentence, clause: Clause, scope: Scope) -> bool:
    said = " ".join([sentence.whole, *sentence.topics[-1:]])
    is_first = re.search(
        r"\bbefore (?:you )?(?:start|begin|mak|chang|edit|modif|writ|doing|any)|\bat the start\b", said
    )
    return bool(is_first) and (scope.at_start or scope.on_change) and "after" not in said


def _is_on_a_checklist(sentence: Sentence, clause: Clause) -> bool:
    return sentence.statement.is_item and bool(clause.scope.gates)


def _with_its_object(sentence: Sentence, clause: Clause, text: str) -> str:
    """Put in what "run it before…" is about: the command that its item starts with, or the tests just named."""
    found = re.match(r"(?:(it|them|this) )?(?=before|prior to|after)", text)
    if not found or sentence.statement.code:
        return text
    first = sentence.marked(sentence.statement.earlier[0]) if sentence.statement.earlier else sentence.whole
    if (span := re.match(r"§\d+", first)) and sentence.vocabulary.command(sentence.spans_in(span[0])[0]):
        return f"{span[0]} {text[found.end() :]}"
    return f"tests {text[found.end() :]}" if found[1] == "them" and first.endswith(" tests") else text


def _wanted(sentence: Sentence, text: str, clause: Clause) -> tuple[list[tuple[str, ...]], str, bool]:
    """Return groups of commands, of each of which one must run; the words after them; and whether that is sure."""
    vocabulary = sentence.vocabulary
    things, rest = listed(sentence, text)
    if things:
        rest = rest.removeprefix("hooks")
        # A bare word is a command only after "run".
        if not re.match(r"(?:re-?run|run|execute|use)\b", clause.text) and not all(
            " " in each or "/" in each or vocabulary.command(each) for each in things
        ):
            return [], rest, False
        is_choice = bool(re.search(r"§\d+,? or §", text))
        groups = _groups(sentence, things)
        return ([tuple(each for group in groups for each in group)] if is_choice and groups else groups), rest, True
    kinds, text = named_checks(text)
    if not kinds and (below := _POINTS_BELOW.match(text)):
        text = text[below.end() :]
    # The commands may be given after all: "with `x`", ": `x`", in brackets, or in the block below.
    given = re.search(r"(?:^ ?|\b)(?:with|using|via|by running) (§.*)|: (§.*)", text)
    if given:
        things, tail = listed(sentence, given[1] or given[2], bare_programs=False)
        return _groups(sentence, things), f"{text[: given.start()]} {tail}".strip(), True
    if things := [span for aside in clause.asides if re.fullmatch(r"§\d+", aside) for span in sentence.spans_in(aside)]:
        return _groups(sentence, things), text.strip(), True
    if code := sentence.statement.code:
        code = _without_setup(code)
        lines = [line for line in code if not line.startswith("#")]
        comments = re.sub(r"\([^()]*\)", "", " ".join(line.partition("#")[2] for line in code))
        is_sure = not _NOT_EVERY_TIME.search(comments) and not any(re.search(r"[<|$]", line) for line in lines)
        groups = _groups(sentence, [line.partition(" #")[0] for line in lines])
        # Several spellings of one command are a menu, not a list of steps.
        return list(dict.fromkeys(groups)), text.strip(), is_sure and len(set(groups)) == len(groups) <= 6
    # The rest of the instruction, or the list below it, may say which are meant.
    is_all_said = not any(map(vocabulary.command, sentence.spans)) and not sentence.statement.text.endswith(":")
    return [found for kind in kinds if (found := vocabulary.commands_for(kind))], text.strip(), is_all_said


def _without_setup(code: tuple[str, ...]) -> tuple[str, ...]:
    """Leave out what a comment marks as done once."""
    kept, is_setup = [], False
    for line in code:
        is_marked = bool(re.search(r"(?i)#.*\b(?:one-time|once|first time)\b", line))
        is_setup = is_marked if line.startswith("#") else is_setup
        kept += [] if is_setup or is_marked else [line]
    return tuple(kept)


def _groups(sentence: Sentence, things: Sequence[str]) -> list[tuple[str, ...]]:
    parts = (part.strip() for thing in things for part in re.split(r"&&|;", thing))
    found = (sentence.vocabulary.command(part, is_run=True) for part in parts if not part.startswith("cd "))
    return [(" ".join([gist(words), *_STRICTER.findall(" ".join(words))]),) for words in found if words]


def to_read(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    verb = re.match(
        (
            r"(?:carefully |fully )?(read(?: and (?:follow|understand))?|consult|follow|review|see|check|start "
            r"with) (?:through )?"
        ),
        clause.text,
    )
    if not verb:
        return
    things, rest = listed(
        sentence, re.sub(r"^(?:the )?(?:\w+ ){0,2}(?:in|at) (?=§)", "", clause.text[verb.end() :]), bare_programs=False
    )
    if not things and verb[1] == "read" and rest.startswith(("before", "first")) and sentence.statement.earlier:
        # "`guide.md`: how it works. Read before any task."
        things = listed(sentence, sentence.marked(sentence.statement.earlier[0]), bare_programs=False).things[:1]
    documents = [
        thing.removeprefix("@").removeprefix("./")
        for thing in things
        if _DOCUMENT.search(thing) and not re.search(r"[*<{ ]", thing)
    ]
    scope = scope_after(
        sentence,
        clause,
        re.sub(
            (
                r"\bfor (?:the )?(?:\w+ )?(?:details|guidelines|requirements|rules|conventions|"
                r"context)\b|(?<=first) for .*|\bin full\b|"
                r" ?\band (?:follow|"
                r"verify|keep|apply)\b.*"
            ),
            "",
            rest,
        ),
    )
    is_early = scope.at_start or "before" in sentence.whole or bool(scope.gates)
    is_firm = verb[1].startswith(("read", "consult")) or (is_early and (clause.force == "duty" or bool(scope.paths)))
    if not is_firm or not (scope.paths or scope.on_change or is_early or clause.force == "duty"):
        return
    gates = tuple(filter(None, scope.gates))
    is_sure = scope.held and not scope.asked and "" not in scope.gates and not re.search(r"§\d+,? or §", clause.text)
    for document in documents:
        yield Candidate("read_document", {"document": document, "paths": scope.paths, "commands": gates}, is_sure)


def to_update(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    """Read "when you change X, update Y", "a change to X needs Y" and "keep X and Y in sync"."""
    text, outer = clause.text, clause.scope
    if needs := re.fullmatch(
        (
            r"((?:any |all |every )?changes? (?:to|in|under) .+?) (?:needs?|requires?|must (?:also )?(?:update|"
            r"include|come with|be (?:reflected|mirrored) in)) (.+)"
        ),
        text,
    ):
        text, outer = f"update {needs[2]}", sentence.scope(needs[1]).within(outer)
    if synced := re.fullmatch(r"keep (§\d+) (?:and (§\d+) in sync|in sync with (§\d+))", text):
        first, second = map(sentence.vocabulary.path, sentence.spans_in(synced[0]))
        if first and second:
            # Only a translation must follow every change of the other file.
            is_translation = bool(_DOCUMENT.search(first)) and first.partition(".")[0] == second.partition(".")[0]
            yield Candidate("change_together", {"paths": (second,), "also": (first,)}, outer.held and is_translation)
        return
    if needs := re.fullmatch(
        r"(?:every|each|all) (?:prs?|changes?) (?:needs?|requires?|must (?:have|include)) (.+)", text
    ):
        text = f"add {needs[1]} {'before every pr' if re.match(r'[a-z]+ pr', text) else 'for every change'}"
    if not (verb := re.match(r"(?:update|add|include|create) ", text)):
        return
    also, rest = _updated(sentence, text[verb.end() :], verb[0] == "update ")
    scope = sentence.scope(re.sub(r"\b(?:accordingly|as well|to match|in the same \w+)\b", "", rest)).within(outer)
    is_for_all = clause.force == "duty" or re.search(r"\b(?:every|each|all)\b", rest)
    paths = scope.paths or (CODE_FILES if is_for_all and re.search("change(?:log|set)", str(also).lower()) else ())
    if also and paths and (scope.on_change or scope.gates) and not set(also) & set(paths):
        gates = tuple(filter(None, scope.gates))
        when = SessionCondition(commands=gates) if gates and "" not in scope.gates else None
        yield Candidate("change_together", {"paths": paths, "also": also, "when": when}, scope.held and not scope.asked)


def _updated(sentence: Sentence, text: str, is_update: bool) -> tuple[tuple[str, ...], str]:
    text, is_entry = re.subn(r"^(?:an? )?(?:new )?(?:changelog )?entry (?:to|in) ", "", text)
    if named := re.match(r"(?:[\w ]+ and )?(?:the |an? )?(changelog|changeset)(?: entry)?\b", text):
        return ("CHANGELOG*" if named[1] == "changelog" else ".changeset/",), text[named.end() :]
    things, rest = listed(sentence, text, bare_programs=False)
    paths = [sentence.vocabulary.path(thing) for thing in things]
    is_all = (is_update or is_entry) and all(paths) and not re.search(r"§\d+,? or §", text)
    return (tuple(filter(None, paths)) if is_all else ()), rest


def to_use(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    text = clause.text
    if re.fullmatch(r"§\d+", sentence.label):
        text = text.replace("this skill", f"{sentence.label} skill")
    found = re.match(
        (
            r"(?:use|invoke|load|run|call|activate|read) (?:the )?(?:(skill|subagent) )?(§\d+)(?: (skill|sub-?agent|"
            r"agent|(?:mcp )?tool))?(.*)"
        ),
        text,
    )
    if not found or (text.startswith("read") and not (found[1] or found[3])):
        return
    span = sentence.spans_in(found[2])[0]
    name = span.lstrip("/$")
    is_tool = found[1] or found[3] or re.fullmatch(r"\$\w+(?:-\w+)+", span) or name in sentence.vocabulary.tools
    scope = scope_after(sentence, clause, found[4])
    if is_tool and re.fullmatch(r"[\w:.-]+", name) and (scope.paths or scope.gates or scope.on_change):
        fields = {"tools": (name,), "paths": scope.paths, "commands": tuple(filter(None, scope.gates))}
        # "When editing" leaves open what is edited.
        is_named = scope.paths or scope.gates or re.search(r"\b(?:any|all|every)\b", sentence.whole)
        yield Candidate("use_tool", fields, scope.held and bool(is_named) and not scope.asked)


def to_place(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    """Read "tests go in `test/`", and "put new tests under `test/`"."""
    subject = r"(?:all |new |the )*(?:tests|test files)"
    found = re.fullmatch(
        rf"(?:(?:put|place|add|keep|create|write) {subject}|{subject} (?:must |should )?(?:go|belong|be placed)) "
        r"(?:in|under|into|inside) (?:the )?(§\d+)(?: (?:folder|directory))?(?: with §\d+ (?:extension|suffix))?",
        clause.text,
    )
    folder = found and sentence.vocabulary.path(sentence.spans_in(found[1])[0])
    if folder and folder.endswith("/"):
        scope: Scope = clause.scope if not sentence.statement.later else clause.scope.within(UNHELD)
        is_usual = folder in TEST_FOLDERS
        yield Candidate("file_location", {"paths": TEST_FILES, "within": (folder,)}, scope.held and is_usual)
