"""What a sentence corrects: a common habit, a choice of tool, a command, a file, or failing those its own words."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from heeded.followed.corrections.behaviours import BEHAVIOURS, Behaviour
from heeded.followed.corrections.results import Subject
from heeded.followed.corrections.stances import MAX_TERMS, Stance, clauses, is_about_one_task, stances, stems
from heeded.followed.corrections.turns import LastTurn, command_name, commands_of
from heeded.read.entries import Entry

_RIVALS = (
    ("npm", "pnpm", "yarn", "bun"),
    ("npx", "bunx", "pnpx"),
    ("pip", "uv", "poetry", "pipenv", "conda", "pdm"),
    ("python", "uv", "poetry"),
    ("pytest", "uv", "poetry"),
    ("docker", "podman"),
    ("grep", "rg"),
    ("find", "fd"),
    ("git", "jj"),
    ("terraform", "tofu"),
    ("jest", "vitest"),
)
_TOOLS = frozenset(tool for family in _RIVALS for tool in family)
_RUNNERS = _TOOLS | {"make", "just", "mise", "task", "cargo", "go", "gh", "deno", "turbo", "nx"}
_NAME = r"(?:`[^`]{1,60}`|[\w./:-]+(?: [\w./:-]+){0,2}?)"
_CHOICE = (
    rf"(?i)\b(?:use|using|run|with|via|prefer) ({_NAME}),? (?:and )?(?:not|never|instead of|rather than"
    r"|over) `?([\w.-]+)"
)
_WANTED = (
    r"(?:^|\b(?:use|uses|run|prefer|switch to|stick (?:to|with)|(?:we(?:'re| are)|be|not) using|we(?:'re| are) on"
    r"|it(?:'s| is)|this is an?|should be) )(?:only )?{0}(?![\w-])|\b{0} instead\b"
)
_UNWANTED = (
    r"\b(?:not|never|no|stop|instead of|rather than|why (?:\w+ )you)(?: (?:use|using|run|running))? {0}(?![\w-])"
)
_BY_NAME = (
    r"\b[Uu]s(?:e|ing) (?:the )?`?(/?[a-z]+(?:-[a-z]+)+(?= tool| skill|`|[.!?]?$)"
    r"|(?:[A-Z][a-z]+){2,})`?(?![\w/-])"
)
_UNDO = r"(?i)(?:(?:can|could) (?:you|we) |let's )?(?:remove|drop|delete|strip|get rid of|take out) (.+)"
_RUNS = r"(?i)(?:(?:run|us|call|execut|do|try|start)\w* )?(?:the |a |an |any )?"
_CHANGES = r"(?i)(?:\w+ly )?(?:hand-)?(?:edit|touch|modif|chang|overwrit|updat|writ\w+ (?:to|in))\w*"
_ONLY_THAT = r"(?i)(?:do|doing|run|running) (?:that|this|it)(?: again| command| yourself)?$"
_AGAINST_THE_CALL = (
    r"(?i)^\W*(?:no+|nope|stop|do not|never)\W*$|\btoo (?:slow|long|expensive|dangerous|risky)\b"
    r"|\btakes (?:forever|ages)"
    r"|\bi(?:'ll| will| can)? (?:\w+ ){1,3}myself\b|\bleave (?:\w+ ){1,2}to me\b|^what are you doing|\bnot allowed\b"
)
_GENERATED = r"(?i)\b(?:is|are|it's|that's|they're) (?:auto-?)?(?:generated|vendored)\b"
_MADE_FOLDERS = r"(?:^|/)(?:_*generated_*|gen|dist|build|vendor|third_party|migrations)(?=/)"


class Corrected(NamedTuple):
    subject: Subject
    call: Entry | None = None
    """The one that it is about."""


def subjects_in(sentence: str, turn: LastTurn, rejected: Entry | None, is_firm: bool) -> Iterator[Corrected]:
    """Yield what a sentence corrects. It is in its `usual_spelling`, and `is_firm` if it cites an instruction file."""
    if is_about_one_task(sentence):
        return
    taken = [each._replace(is_firm=each.is_firm or is_firm) for each in stances(sentence)]
    if choice := _tool(sentence, turn, rejected, is_firm) or (rejected and _step_before(sentence, rejected)):
        yield choice
        return
    if re.search(_GENERATED, sentence) and (file := _file(sentence, turn, rejected, is_generated=True)):
        yield file
        return
    if named := _named_tool(sentence, is_firm or rejected is not None or any(each.is_firm for each in taken)):
        yield named
        return
    for stance in taken:
        if behaviour := _behaviour_in(stance):
            yield from _if_it_happened(behaviour, stance, turn)
        elif found := _of_a_call(stance, turn, rejected) or _words(stance):
            yield found
    if rejected and not taken and (found := _addition(sentence)):
        yield found
    for undone in (re.match(_UNDO, clause) for clause in clauses(sentence)):
        if undone and (behaviour := _behaviour_in(Stance(undone[1], True, False, "noun"))) and behaviour.can_be_undone:
            yield Corrected(Subject(kind="behaviour", name=behaviour.id))
    if rejected and re.search(_AGAINST_THE_CALL, sentence) and (found := rejected_command(rejected, is_firm=True)):
        yield found


def rejected_command(entry: Entry, is_firm: bool) -> Corrected | None:
    """Return a call's last command that does more than look: the others only lead up to it."""
    names = [name for words in commands_of(entry) if (name := command_name(words))]
    return Corrected(_command(names[-1], is_firm), entry) if names else None


def _command(name: str, is_firm: bool) -> Subject:
    """Return a command as a subject. To turn down `git commit` is to say "do not commit"."""
    as_said = name.removeprefix("gh pr ")
    same = next((each for each in BEHAVIOURS if each.is_ban and re.search(each.said, as_said)), None)
    return Subject(kind="behaviour" if same else "command", name=same.id if same else name, is_firm=is_firm)


def _behaviour_in(stance: Stance) -> Behaviour | None:
    about = stance.about.lower()
    return next((each for each in BEHAVIOURS if each.is_ban == stance.is_ban and re.search(each.said, about)), None)


def _if_it_happened(behaviour: Behaviour, stance: Stance, turn: LastTurn) -> Iterator[Corrected]:
    runs = (entry for entry, words in turn.commands if re.match(behaviour.done, command_name(words) or ""))
    call = next(runs, None) if behaviour.done else None
    # "You need to add a test" is the next step of a task as often as a reproach.
    if stance.is_firm or call or (behaviour.is_ban and not behaviour.done):
        yield Corrected(Subject(kind="behaviour", name=behaviour.id, is_firm=stance.is_firm), call)


def _tool(sentence: str, turn: LastTurn, rejected: Entry | None, is_firm: bool) -> Corrected | None:
    """Return the tool that the user wants in the place of one that the agent has just run."""
    said = sentence.lower().replace("`", "")
    named = _TOOLS.intersection(re.findall(r"[a-z]+", said))
    choice = re.search(_CHOICE, sentence)
    wish = re.match(r"(?i)(?:no\W+|just )*(?:use|run) (`[^`]{1,60}`|[\w./-]+ [\w:-]+)(?: instead\b.*|\W*)$", sentence)
    if not (named or choice or (wish and rejected)):
        return None
    ran = {re.sub(r"(?<=[pn])3$", "", words[0]): entry for entry, words in reversed(turn.commands)}
    if found := _rival(said, named, ran, is_firm):
        return found
    if choice and (call := ran.get(choice[2].lower())) and _is_command(choice[1]):
        return _choice(choice[1], choice[2].lower(), call)
    if wish and rejected and _is_command(wish[1]):
        unwanted = next(filter(None, map(command_name, reversed(commands_of(rejected)))), None)
        return _choice(wish[1], unwanted, rejected) if unwanted else None
    return None


def _rival(said: str, named: frozenset[str], ran: dict[str, Entry], is_firm: bool) -> Corrected | None:
    banned = {tool for tool in named if re.search(_UNWANTED.format(tool), said)}
    # In a question, "not using" asks for the tool.
    asked = {tool for tool in named if re.search(rf"\bwhy \w+ (?:not you|you not) us\w+ {tool}\b", said)}
    parts = [part for part in clauses(said) if not part.endswith("?") or banned or is_firm]
    wanted = asked | {tool for tool in named - banned if any(re.search(_WANTED.format(tool), each) for each in parts)}
    for family in _RIVALS:
        for tool in (each for each in family if each in wanted):
            rivals = [each for each in family if each not in wanted and (each in ran or each in banned)]
            if rival := max(rivals, key=lambda each: (each in banned, each in ran), default=None):
                is_plain = rival in banned or (tool not in ran and re.search(rf"\b(?!^){tool}|^{tool}\W*$", said))
                return _choice(tool, rival, ran.get(rival)) if is_plain else None
    return None


def _named_tool(sentence: str, is_firm: bool) -> Corrected | None:
    """Return a tool or skill that the user asks for by name. With a purpose after it, that is only a task."""
    found = re.search(_BY_NAME, sentence)
    if not found or re.search(r"(?i)(?:(?<!why )\bnot|never|stop|why (?:\w+ )?you)\W*$", sentence[: found.start()]):
        return None
    is_bare = re.fullmatch(r"(?: tool| skill)?[.! ]*", sentence[found.end() :]) and not found.start()
    if not (is_firm or is_bare or re.search(r"(?i)\b(?:instead|rather)\b", sentence)):
        return None
    line = f"Use `{found[1]}` wherever it applies, without being told to."
    return Corrected(Subject(kind="words", name=line, terms=tuple(stems(found[1])), is_ban=False, is_firm=True))


def _is_command(name: str) -> bool:
    return name.startswith(("`", "./")) or name.partition(" ")[0].lower() in _RUNNERS


def _choice(wanted: str, unwanted: str, call: Entry | None) -> Corrected | None:
    subject = Subject(kind="tool", name=wanted.strip("`"), instead_of=unwanted, is_firm=True)
    return Corrected(subject, call) if subject.name != unwanted else None


def _of_a_call(stance: Stance, turn: LastTurn, rejected: Entry | None) -> Corrected | None:
    """Return the command or the file that a ban names, if the agent has just run or changed it."""
    if not stance.is_ban:
        return None
    if re.match(_CHANGES, stance.about):
        return _file(stance.about, turn, rejected)
    if rejected and re.match(_ONLY_THAT, stance.about):
        return rejected_command(rejected, is_firm=True)
    lead = re.match(_RUNS, stance.about)
    said = stems(stance.about[lead.end() if lead else 0 :].replace(":", " "))
    for entry, words in turn.commands if said else ():
        own = stems((name := command_name(words) or "").replace(":", " "))
        if said[0] in own and _names_command(said, own, entry is rejected):
            is_program = said[0] == own[0] and words[0] in _TOOLS and not set(said[1:]) & set(own)
            return Corrected(_command(words[0] if is_program else name, is_firm=True), entry)
    return None


def _names_command(said: Sequence[str], own: Sequence[str], was_rejected: bool) -> bool:
    """Return whether the words are about a command as such: "do not commit the logs" is about the logs."""
    others = set(said) - set(own)
    is_whole = set(own) <= set(said) and len(others) <= 2
    return not others or is_whole or (was_rejected and len(set(said) & set(own)) > 1)


def _file(said: str, turn: LastTurn, rejected: Entry | None, is_generated: bool = False) -> Corrected | None:
    words = {word.strip("./@").lower() for word in re.findall(r"[\w./@-]+", said)}
    for entry, path in turn.files:
        folders = [path[: found.start()] for found in re.finditer("/", path)]
        is_named = not words.isdisjoint({path.lower(), posixpath.basename(path).lower()})
        is_pointed_at = entry is rejected and (is_generated or re.search(r"(?i) th(?:at|is) file$", said))
        made = re.search(_MADE_FOLDERS, path)
        if made and (is_named or is_pointed_at or is_generated or made[0].strip("/_") in words):
            return Corrected(Subject(kind="file", name=f"{path[: made.end()]}/", is_firm=True), entry)
        if is_named or is_pointed_at:
            return Corrected(Subject(kind="file", name=path, is_firm=True), entry)
        for folder in folders:
            name = re.escape(posixpath.basename(folder))
            if re.search(rf"(?i)(?<![\w-]){name}(?:/(?!\w)|`? (?:folder|dir))|\b(?:in|under) `?\S*{name}`?$", said):
                return Corrected(Subject(kind="file", name=f"{folder}/", is_firm=True), entry)
    return None


def _first_clause(sentence: str) -> str:
    return next(iter(clauses(sentence)), "").removeprefix("let's ").rstrip(".!")


def _step_before(sentence: str, rejected: Entry) -> Corrected | None:
    """Return the step that a user puts before a rejected command."""
    clause = _first_clause(sentence)
    names = [name for words in commands_of(rejected) if (name := command_name(words))]
    step = re.fullmatch(r"(?i)(?:you (?:need to|have to|must|should) )?([a-z].{0,60}?) (?:first|before \w+ing)", clause)
    if step and names and (terms := stems(step[1])[: MAX_TERMS - 1]):
        line = f"Before `{names[-1]}`, always {step[1][0].lower()}{step[1][1:]}."
        return Corrected(
            Subject(kind="words", name=line, terms=(*terms, names[-1].split()[-1]), is_ban=False), rejected
        )
    return None


def _addition(sentence: str) -> Corrected | None:
    """Return what a user misses in a rejected plan or edit."""
    clause = _first_clause(sentence)
    is_addition = re.match(r"(?i)(?:add|include|write|update|create) ", clause)
    return _words(Stance(clause[0].lower() + clause[1:], False, False, "order")) if is_addition else None


def _words(stance: Stance) -> Corrected | None:
    terms = tuple(stems(stance.about))
    # "Why did you remove it?" is about something else each time.
    only_points = len(terms) == 1 and re.search(r"(?i)\b(?:it|this|that|them|these|those)\b", stance.about)
    if only_points or not 0 < len(terms) <= MAX_TERMS:
        return None
    line, is_ban = stance.as_order, stance.is_ban
    return Corrected(Subject(kind="words", name=line, terms=terms, is_ban=is_ban, is_firm=stance.is_firm))
