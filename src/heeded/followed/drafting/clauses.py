"""A statement as clauses: what each bans or orders, of what, and when."""

import re
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from heeded.followed.drafting.directives import is_order
from heeded.followed.drafting.restating import Force, restated
from heeded.followed.drafting.scopes import ANYWHERE, CONSENT, SPAN, UNHELD, Scope, scope_of
from heeded.followed.drafting.statements import Statement, sentences
from heeded.followed.drafting.vocabulary import Vocabulary

_MARKED = re.compile(
    r"`(?P<code>[^`]+)`|\[(?P<label>[^\]]{0,200})\]\((?P<target>[^)\s]{1,300})\)|(?P<quoted>\"[^\"]{3,80}\")|"
    r"(?<![\w/-])(?P<bare>--[a-z][\w-]+|@?\.?[\w*.-]*\w/[\w*./-]*(?:\.\w{1,5}|/|\*)|\.env\b[\w.*]*(?<!\.)|"
    r"[\w.-]*\w\.(?:md|json|lock|toml|ya?ml|txt)|\w[\w.]*\(\))(?![\w/-])"
)
_NEVER = (
    r"never|do not|don't|dont|must not|must never|mustn't|should not|should never|shouldn't|may not|shall not|avoid|"
    r"(?:are|is) not allowed to|no"
)
_OPENING = re.compile(
    r"^(?:(?:and|also|then|so|but|now|please|you|we|agents?|the agent|ai agents?|most importantly|importantly|finally|"
    r"additionally|in general|generally|absolutely|note that|remember to|remember|it is|it's),? )*"
)
_BANNING = re.compile(rf"(?:{_NEVER}),? (?:ever,? )?(?:try to |attempt to )?")
_INSISTING = re.compile(
    r"(?:(?:always|must|should|need to|have to|are required to|be sure to|make sure to|make sure you|ensure you|"
    r"(?:do not|don't|never) forget to|also|first|only) )+"
)
_ASKING = re.compile(
    rf"(?:always |must |should )*(?:stop and )?(?:(?:ask|check with|confirm)(?: \w+){{0,4}}|"
    rf"(?:get|obtain|wait for|seek|require)(?: [\w']+){{0,4}} {CONSENT}\w*(?: from(?: \w+){{1,2}})?) before (?:you )?"
)
_NEEDS_ASKING = re.compile(rf" (?:needs?|requires?) (?:[\w']+ ){{0,3}}{CONSENT}\w*(?: first| from(?: \w+){{1,2}})?$")
_CONDITION = r"(?:when|whenever|if|before|prior to|after|once|for|in|inside|on|while|during|unless|to|every time|under)"
_BREAK = re.compile(
    rf"; | ?[—–→] ?| -+>? |,? but |(?:,? and|,) (?=(?:{_NEVER}|always)\b)|, (?=use |run |prefer |regenerate |"
    r"re-?run |edit |update |change )"
)
_PURPOSE = (
    r"(?:in order )?to (?:avoid|ensure|verify|keep|catch|prevent|make sure|confirm|check|validate|maintain|lint|format|"
    r"fix|regenerate|understand|learn|update|decide)"
)
_REASON = re.compile(
    # In "run it to check the style before committing", the time is that of the run.
    rf" {_PURPOSE}[\w' -]{{0,60}}?(?= before (?:\w+ )?(?:commit|push)\w*$)|"
    r",? (?:because|since|as (?:it|they|this|these)|so(?: that)?|which|otherwise|even (?:if|when|for)|regardless|"
    rf"{_PURPOSE})\b.*|, (?:it|they|this|these)\b.*"
)
_HEDGE = re.compile(
    r"\b(?:unless|except|(?<!no )exceptions?|only (?:if|when|for|in)|(?:is|"
    r"are) (?:fine|ok|okay|allowed|acceptable|permitted)|"
    r"(?:if|when|where|whenever|as) (?:possible|practical|needed|necessary|applicable|appropriate|available|relevant)|"
    r"optional(?:ly)?|can skip|may skip|you (?:can|may)|recommended|not (?:required|needed|necessary))\b"
)
_NARROW_TOPIC = re.compile(
    r"^(?:when|whenever|if|while|for|during|after|before|on(?!-)|how to|step \d|phase \d|to|in)\b|"
    r"^(?:add|creat|updat|upgrad|bump|debugg|fix|review|publish|deploy|migrat|port|resolv|handl|remov)ing\b|"
    r"\b(?:releas\w+|review(?:s|ers?)?|ci|deploy\w*|troubleshoot\w*|windows|examples?|subagents?|mode|hotfix|cloud|"
    r"sandbox|docker|only|optional|recommended)\b"
)
_GENERAL_TOPIC = re.compile(
    r"\b(?:rules?|conventions?|guidelines?|guidance|git|commit\w*|branch\w*|prs?|pull|workflows?|commands?|test\w*|"
    r"style|notes?|important|critical|general|develop\w*|cod(?:e|ing)|quality|verif\w+|validat\w+|checks?|checklist|"
    r"lint\w*|format\w*|build\w*|safety|security|boundaries|constraints|guardrails|requirements|practices|principles|"
    r"instructions|agents?|contribut\w+|never|always|not|don'ts?|dos?|ask|must|process|polic\w+|standards|gotchas|"
    r"hygiene|version control|done|etiquette|preferences|tool\w*|finish\w*|complet\w+|before|after|run|"
    r"overview|reminders|typescript|python|javascript|rust|patterns|package manage\w*|"
    r"dependenc\w+|imports?|types?|logging|exports?)\b"
)
_PART = re.compile(r"\b(?:back-?end|front-?end|server|client|web|api|mobile|desktop|ios|android|docs|e2e|ui|cli|sdk)\b")
_BAN_TOPIC = re.compile(
    rf"(?:(?:what|things) (?:not to do|to avoid)|forbidden|prohibited|banned|don'ts|{_NEVER})(?: do)?"
    r"(?: this| these| any of the following| the following| actions| commands| patterns| operations)?"
)
_ASK_TOPIC = re.compile(rf"(?:always )?ask(?: \w+){{0,2}} (?:first|before)|(?:requires?|needs?) (?:\w+ )?{CONSENT}\w*")
_ASIDE = re.compile(r" ?\(([^()]*)\)")
_HANDS_OFF = re.compile(r"\b(?:do not|don't|never) ((?:hand-)?(?:edit|modify)(?: directly| manually| by hand)?)$")
_RUN_BEFORE = re.compile(r"(?:always |must )*run (?:this |it |these )?(?:before|prior to)\b")
_ASK_INSTEAD = re.compile(r"(?:always )?ask (?:the user |me )?(?:instead|first)")
_ABSOLUTE = re.compile(r"(?i)no-verify|force.push")
"""Nobody bans these for one occasion alone."""
_CALL_OUTS = ("important", "critical", "note", "warning", "rule", "mandatory", "required", "remember", "always", "do")


class Clause(NamedTuple):
    force: Force
    text: str
    """In lower case from its verb on, without its reason. `§2` stands for the span of that number."""
    scope: Scope
    """What its sentence's opening and its surroundings say of when it holds."""
    asides: tuple[str, ...] = ()
    """What stands in brackets."""


class Sentence:
    """A statement, parsed."""

    def __init__(self, statement: Statement, vocabulary: Vocabulary) -> None:
        self.statement, self.vocabulary = statement, vocabulary
        self.spans: list[str] = []
        self.whole = self.marked(_as_sentence(statement))
        self.label, body = self._labelled(self.whole)
        self.topics = [_bare(self.marked(each)) for each in (*statement.headings, *statement.lead_ins)]
        """Its headings and lead-ins, from the outermost, and then its own label."""
        self.topics += [_bare(self.label)] if self.label else []
        self.clauses = list(self._clauses(body))

    @property
    def is_general(self) -> bool:
        """Return whether its topics are those of any work, and not of one part of the project or of one task."""
        if _ABSOLUTE.search(self.statement.text):
            return True
        headings = len(self.statement.headings)
        nearest = self.topics[max(0, headings - 1) :]
        return all(_GENERAL_TOPIC.search(each) or self.scope(each).held or is_order(each) for each in nearest)

    def marked(self, text: str) -> str:
        """Return text in lower case and without markup, with a number in the place of each span of code."""

        def mark(found: re.Match[str]) -> str:
            target = (found["target"] or "").partition("#")[0]
            if found["target"] and ("://" in target or "." not in target[1:]):
                return _MARKED.sub(mark, found["label"])
            self.spans.append((found["code"] or target or found["quoted"] or found["bare"]).strip())
            return f"§{len(self.spans) - 1}§"

        text = _MARKED.sub(mark, re.sub("[§‹›]", "", text).replace("’", "'").replace("❌", " never "))
        # A digit after a span must not become a part of its number.
        text = re.sub(r"(§\d+)§(\d?)", lambda end: f"{end[1]} {end[2]}".rstrip(), re.sub(r"[*_]", "", text))
        text = re.sub(r"^[^\w§(]+(?:[ x]\] )?", "", text.lower())
        return re.sub(r"^never\W+(?=never|do not|don't|no |avoid)", "", " ".join(text.split())).rstrip(".!: ")

    def spans_in(self, text: str) -> list[str]:
        return [self.spans[int(number)] for number in SPAN.findall(text)]

    def scope(self, phrase: str) -> Scope:
        return scope_of(phrase, self.spans, self.vocabulary)

    @property
    def names_a_part(self) -> bool:
        return any(_PART.search(topic) for topic in self.topics)

    def _labelled(self, text: str) -> tuple[str, str]:
        """Split off a few words before a colon that only name the topic or the occasion."""
        found = re.match(r"((?:[^:(]|\([^)]*\)){1,70}?): (.+)", text)
        if not found or (_BANNING.match(found[1] + " x") and len(found[1].split()) > 2):
            return "", text
        has_verb = re.search(r"\b(?:run|use|read|must|should|update|never|not use|pass|follow)\b ", found[1] + " x")
        if has_verb and not _BAN_TOPIC.fullmatch(found[1]):
            return "", text
        return self._labelled(found[2]) if found[1] in _CALL_OUTS else (found[1], found[2])

    def _clauses(self, body: str) -> Iterator[Clause]:
        outer, force, verb = self._surroundings()
        if _ABSOLUTE.search(self.statement.text):
            outer = ANYWHERE
        others = " ".join(self.statement.later[:2]).lower()
        if _HEDGE.search(re.sub(rf"unless[\w' ]{{0,30}}{CONSENT}|`[^`]*`", "", others)):
            outer = outer.within(UNHELD)
        asides, numbers = _ASIDE.findall(body), count()
        opening, body = self._without_opening(_ASIDE.sub(lambda _: f"‹{next(numbers)}›", body))
        parts = _BREAK.split(body)
        if opening:
            outer = self._opened_by(opening).within(outer)
        elif not _ABSOLUTE.search(self.statement.text):
            # The condition that opens an item holds for its later sentences too.
            for earlier in self.statement.earlier[:1]:
                label, rest = self._labelled(_ASIDE.sub("", self.marked(earlier)))
                condition = self._without_opening(rest)[0] or (label if _NARROW_TOPIC.search(label) else "")
                outer = self._opened_by(condition).within(outer) if condition else outer
        if len(parts) > 1 and parts[-1].startswith("except") and (exception := self.scope(_plain(parts[-1]))).held:
            outer, parts = exception.within(outer), parts[:-1]
        if len(parts) > 1 and re.fullmatch(r"§\d+", parts[0]) and re.match(r"(?:before|after)\b", parts[1]):
            # "`make lint`: before each commit".
            parts[:2] = [f"run {parts[0]} {parts[1]}"]
        # What qualifies one clause may well qualify the one before it.
        is_hedged = any(map(_HEDGE.search, (*asides, *(each for each in parts[1:] if not _has_order(each)))))
        for number, part in enumerate(parts):
            own = tuple(asides[int(index)] for index in re.findall(r"‹(\d+)›", part))
            own_opening, part = self._without_opening(part)
            scope = self._opened_by(own_opening).within(outer) if own_opening else outer
            if number and re.match(r"(?:must|should) (?!\w+ be )", part) and not _has_order(parts[0]):
                # In "the fixer edits files but must ask first", the duty is someone else's.
                scope = scope.within(UNHELD)
            own_force, text = _force(_REASON.sub("", _plain(part)))
            if own_force == "plain" and force != "plain" and not number:
                own_force, text = force, f"{verb} {text}".strip()
            if own_force == "ban" and any(map(_ASK_INSTEAD.fullmatch, parts[number + 1 :])):
                own_force = "ask"
            yield Clause(*restated(own_force, text), scope.within(UNHELD) if is_hedged else scope, own)
        for aside in asides:
            if hands_off := _HANDS_OFF.search(aside):
                yield Clause("ban", hands_off[1], outer)
            elif _RUN_BEFORE.match(aside):
                yield Clause(*_force(aside), outer)

    def _opened_by(self, condition: str) -> Scope:
        """Return the scope of a sentence's opening. "To build, run x" gives a recipe, and no rule."""
        return UNHELD if condition.startswith("to ") else self.scope(_plain(condition))

    def _without_opening(self, text: str) -> tuple[str, str]:
        """Split off a condition that opens a sentence. It ends at the comma before the order."""
        text = _OPENING.sub("", text)
        if arrow := re.match(rf"((?:{_CONDITION}|\w+ing)\b[^→]*?) ?→ ?(.*)", text):
            return arrow[1], arrow[2]
        if re.match(rf"{_CONDITION}\b", text):
            for comma in re.finditer(r"[,:] | (?=you must |always |run |never )", text):
                if _has_order(text[comma.end() :]):
                    return text[: comma.start()], text[comma.end() :]
        return "", text

    def _surroundings(self) -> tuple[Scope, Force, str]:
        """Return the scope that its topics give, and the force and verb of one that it completes, as "Never run:"."""
        scope, verb = ANYWHERE, ""
        force: Force = "plain"
        for number, topic in enumerate(self.topics):
            is_lead_in = number >= len(self.statement.headings)
            opening, order = self._without_opening(topic)
            own_force, rest = _force(_REASON.sub("", order))
            condition = re.search(rf"\b(?:pre-|{_CONDITION}\b).*", rest) if is_lead_in or "before" in rest else None
            if _BAN_TOPIC.fullmatch(order):
                force, verb = "ban", ""
            elif _ASK_TOPIC.fullmatch(order):
                force, verb = "ask", ""
                continue
            elif is_lead_in and (named := re.match(r"(?:run|use|edit|modify|read|update|execute)\b(?! it\b)", rest)):
                force, verb = "duty" if own_force == "plain" else own_force, named[0]
            words = f"{opening} {condition[0] if condition else ''}".strip()
            own = self.scope(words or topic)
            if own.held and (words or own.gates or own.paths):
                scope = own.within(scope)
            elif folder := _PART.fullmatch(topic) and self.vocabulary.folder(topic):
                scope = Scope(paths=(folder,)).within(scope)
            elif opening or _NARROW_TOPIC.search(topic) or _HEDGE.search(topic) or (words and is_lead_in):
                scope = scope.within(UNHELD)
        return scope, force, verb


def _has_order(text: str) -> bool:
    verbs = (
        r"run|use|read|update|consult|follow|add|ensure|make sure|regenerate|invoke|prefer|ask|keep|verify|see|start|"
        r"format|lint|rebuild|check"
    )
    force, rest = _force(text)
    return force != "plain" or re.match(rf"(?:{verbs})\b", rest) is not None


def _force(text: str) -> tuple[Force, str]:
    text = _OPENING.sub("", text)
    if asking := _ASKING.match(text):
        return "ask", text[asking.end() :]
    if needs := _NEEDS_ASKING.search(text):
        return "ask", text[: needs.start()]
    if (insisting := _INSISTING.match(text)) and not _BANNING.match(text.replace("forget", "", 1) + " x", 0):
        rest = text[insisting.end() :]
        return _force(rest) if _BANNING.match(rest) else ("duty", rest)
    if "forget to" in text and insisting:
        return "duty", text[insisting.end() :]
    if banning := _BANNING.match(text):
        return "ban", text[banning.end() :]
    return "plain", text


def _plain(text: str) -> str:
    return re.sub(r"‹\d+›", "", text).strip(" ,.")


def _bare(topic: str) -> str:
    """Return a heading without its number and what it has in brackets, unless that is a condition."""
    without_number = re.sub(r"^\d+[.)]? ", "", topic)
    return _ASIDE.sub(
        lambda found: f" {found[1]}" if _HEDGE.search(found[1]) or "before" in found[1] else "", without_number
    )


def _as_sentence(statement: Statement) -> str:
    """Return a statement's text. A row is worded by what its columns are called."""
    if not statement.columns:
        return statement.text
    said: dict[str, str] = {}
    for head, cell in statement.columns:
        name = re.sub(r"[^\w' ]", "", head).strip().lower()
        role = next((role for role, pattern in _COLUMNS.items() if re.fullmatch(pattern, name)), None)
        if role and cell:
            said.setdefault(role, cell)
    first, *others = (cell for _, cell in statement.columns)
    if re.match(r"(?i)\W*(?:never|do not|don't|always) ", first):
        return sentences(first)[0]
    if "never" in said:
        return f"use {said['use']}, never {said['never']}" if "use" in said else f"never {said['never']}"
    when = (
        f"when changing {said['changed'].removesuffix(' only').replace(', ', ' or ')}"
        if "changed" in said
        else f"when {said.get('when', '')}"
    )
    if re.fullmatch(r"`[^`]+`", first) and (
        time := re.search(r"(?i)\b(?:must )?run before [^|;.()]+", "|".join(others))
    ):
        return f"{first} — {time[0]}"
    verb = next((verb for verb in ("run", "read", "update") if verb in said), None)
    return f"{when}, always {verb} {said[verb]}" if verb and ("changed" in said or "when" in said) else ""


_COLUMNS = {
    "never": r"(?:don't|do not|never|avoid|wrong|bad|instead of|not|forbidden|banned)(?: use| this| do)?",
    "use": r"(?:do|use|right|good|correct|prefer|instead)(?: this| instead)?",
    "changed": r".*\b(?:changed?|changes|touch\w*|edit\w*|modif\w*)\b.*|paths?|files?|area|directory",
    "when": r"(?:when|if|before|trigger|situation|task).*",
    "run": r".*\b(?:run|verify|verification|check)\b.*",
    "read": r".*\b(?:read|consult)\b.*",
    "update": r".*\bupdate\b.*",
}
