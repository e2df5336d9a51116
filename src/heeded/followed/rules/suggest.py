"""The drafts of one statement: each way of reading its clauses is tried, and the checks are named."""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from heeded.followed.drafting import code, commands, conventions, duties, files, messages
from heeded.followed.drafting.candidates import Candidate
from heeded.followed.drafting.clauses import Clause, Sentence
from heeded.followed.drafting.samples import examples_for
from heeded.followed.drafting.statements import Statement, statements
from heeded.followed.drafting.vocabulary import Vocabulary
from heeded.model.rules import Rule

_ANCHOR_WORDS = 12
_Reader = Callable[[Sentence, Clause], Iterator[Candidate]]
_OF_BANS: tuple[_Reader, ...] = (
    conventions.banned_tool,
    commands.banned_variable,
    commands.banned,
    files.protected,
    files.not_made,
    code.banned_code,
    messages.banned_characters,
    messages.claims,
)
_OF_QUESTIONS: tuple[_Reader, ...] = (commands.banned, files.protected, files.not_made)
_OF_ORDERS: tuple[_Reader, ...] = (
    *(
        commands.only_when_asked,
        commands.in_a_folder,
        duties.to_use,
        commands.preferred,
        duties.to_run,
        duties.to_read,
        duties.to_update,
    ),
    *(duties.to_place, commands.on_a_branch, files.protected, code.banned_code, conventions.file_length),
)
_READERS = {"ban": _OF_BANS, "ask": _OF_QUESTIONS, "duty": _OF_ORDERS, "plain": _OF_ORDERS}
# Most statements have none of these, and need no parsing.
_MAY_DRAFT = re.compile(
    r"(?i)never|not|n['’]t|\bno\b|avoid|run|use|prefer|read|commit|push|follow|pass|updat|must|ask|requir|need|always|"
    r"before|after|forbid|prohibit|manager|branch|lines|import|test|repl|respon|sync|[^\x00-\u2fff]"
)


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


def drafts_of(file: str, line: int, unit: str) -> Iterator[Draft]:
    """Yield the drafts of an instruction that is taken out of its file and its project."""
    for statement in statements(unit):
        yield from drafts_in(file, statement._replace(line=line), Vocabulary())


def drafts_in(file: str, statement: Statement, vocabulary: Vocabulary) -> Iterator[Draft]:
    heads = (head for head, _ in statement.columns)
    if not _MAY_DRAFT.search(" ".join([statement.text, *statement.lead_ins, *statement.headings[-1:], *heads])):
        return
    sentence = Sentence(statement, vocabulary)
    found = [*messages.commit_messages(sentence), *messages.replies(sentence), *conventions.branch_names(sentence)]
    for clause in sentence.clauses:
        own = next(filter(None, (list(reader(sentence, clause)) for reader in _READERS[clause.force])), [])
        found += [each for each in own if not any(map(each.repeats, found))]
    anchor = " ".join((statement.text or " ".join(statement.code[:1])).split()[:_ANCHOR_WORDS])
    for each in found:
        subject = next((value[0] if isinstance(value, tuple) else value for value in each.fields.values() if value), "")
        slug = "-".join(re.findall(r"[a-z0-9]+", f"{each.kind.partition('_')[0]} {subject}".lower())[:5])
        rule = Rule(id=slug, kind=each.kind, file=file, text=anchor, **each.fields)
        yield Draft(replace(rule, breaks=((each.example,),) if each.example else ()), statement.line, each.confident)


def with_examples(rule: Rule) -> Rule:
    """Return a draft with its examples, once its paths are final. Until then it holds only the breaking text."""
    breaking, keeping = examples_for(rule, rule.breaks[0][0] if rule.breaks else "")
    return replace(rule, breaks=(breaking,), keeps=(keeping,))
