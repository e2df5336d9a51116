"""Whether a sentence of a user's forbids or demands something, by its English."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Literal, NamedTuple

MAX_TERMS = 8
_SOURCE = r"(?:\S+\.md|(?:the|your|our|my) (?:instructions|rules|guidelines|memory))"
_SPELLINGS = {
    r"[’‘]": "'",
    r"\b(do|did|does|should|are|is|ca|would|wo|have)nt\b": r"\1n't",
    r"\b(do|did|does|should|must|are|would|have)n't\b": r"\1 not",
    r"\bu\b(?![.-]\w)": "you",
    r"\b(?:pls|plz|please|f+u?c?kin'?g?|the (?:f+u?c?k|hell|heck))\b,? ?": "",
    r"\blets\b": "let's",
}
_LEAD = (
    r"(?:(?:no+|nope|nah|oh|ok(?:ay)?|yes|yeah|hey|hmm+|ugh|wait|stop|again|and|but|also|so|just|then|actually|btw"
    r"|seriously|dude|remember|note|important|wtf)\b[ ,!.:]*)*"
)
_FROM_NOW = r"(?:from now on|in (?:the )?future|going forward|next time|as a rule),? "
_TOLD = r"(?:i(?:'ve| have)? (?:already |just )?(?:told|asked|keep telling) you|i (?:already )?said)(?: \w+){0,2}?,?"
_CITED = (
    rf"(?:.{{0,40}}?{_SOURCE}(?: file)?(?: \w+){{0,2}}? "
    rf"(?:says?|said|states?|tells? you|suggests?|requires?|asks? you)|(?:as )?(?:per|according to) {_SOURCE}"
    rf"|.{{0,40}}?(?:says?|hint|rule|note|instructions?|written) in {_SOURCE})[:,]?(?: that)?(?: you| we)?(?: should)?"
)
_CLAUSE_END = (
    r"(?i)[,;:] | [-–—]+ |\.{2,} ?| \(|\)(?<!\(\))(?: |\W*$)| (?:but|because|since|so) | and (?=do not|never|alw)"
)
_NOT = r"(?:not to|to not|to never|never(?: to)?|do not|not)"
Form = Literal["order", "gerund", "noun"]
_DEMANDS: dict[Form, str] = {"order": "Always", "gerund": "Keep", "noun": "Do not forget"}


class _Frame(NamedTuple):
    start: str
    is_ban: bool
    is_firm: bool
    form: Form = "order"


_FRAMES = (
    _Frame(r"(?:do not|never) forget to", False, True),
    _Frame(r"(?:do not|never) forget|you (?:\w+ )?(?:forgot|keep forgetting)(?! to)", False, True, "noun"),
    _Frame(rf"(?:{_TOLD}|{_CITED}|{_FROM_NOW[:-1]}) {_NOT}", True, True),
    _Frame(rf"(?:{_TOLD}|{_CITED}) no", True, True, "noun"),
    _Frame(rf"(?:{_TOLD} to|{_CITED}(?: to)?|{_FROM_NOW[:-1]})(?: always)?", False, True),
    _Frame(r"(?:(?:you|we) (?:should |must )?)?(?:never(?: ever)?|do not ever)", True, True),
    _Frame(r"you(?: are|'re) not (?:supposed|allowed) to|you (?:should|must) not(?! have)", True, True),
    _Frame(r"i (?:did not|never) (?:ask|tell|want|say)(?: you)?(?: to)?|who (?:told|asked) you to", True, True),
    _Frame(r"why (?:did|do|would) (?:not you|you not)|why you did not", False, True),
    _Frame(
        r"you (?:\w+ )?(?:forgot|keep forgetting) to",
        False,
        True,
    ),
    _Frame(r"why are (?:not you|you not)", False, True, "gerund"),
    _Frame(r"why (?:did|do|would) you(?! keep)", True, True),
    _Frame(r"why are you(?: still)?|(?:why do )?you keep(?: on)?|(?:stop|quit)(?= \w+ing )", True, True, "gerund"),
    _Frame(r"stop with|no more|enough with", True, True, "noun"),
    _Frame(r"(?:(?:you|we) (?:should |must |need to |have to )?|(?:make sure|remember) to )?always", False, True),
    _Frame(r"remember to|you(?: are|'re| were) supposed to", False, True),
    _Frame(r"you (?:still )?did not|you (?:need|have) to|you (?:must|should)", False, False),
    _Frame(r"(?:we|i|you) do not (?:need|want|have)(?: you)? to|no (?:need|reason) to", True, False),
    _Frame(r"(?:we|i) do not (?:need|want|like|care about)|no need for|avoid|without", True, False, "noun"),
    _Frame(r"(?:we )?do not|let's not|(?:can|could) (?:we|you) not|we should not", True, False),
    _Frame(r"why are we(?: still)?(?! not)", True, False, "gerund"),
    _Frame(r"no(?= (?!.*\b(?:is|are|was|were|\w+ed)\b)\S+(?: \S+){0,4}$)", True, False, "noun"),
)
_NO_RULE = (
    r"(?i)(?:worry|bother|mind|know|think|see|understand|care|get|have|remember|recall|seem|be\b|you|we|i|it|that|this"
    r"|they|there|the\b.*\b(?:is|are)|let's|just|need|such|still|hall?ucin\w+|problem|worries|idea|thanks|longer"
    r"|not|no)\b"
    r"|(?:when|if|want)\b|(?:\w+ly )?(?:\w+[^e]ed|shown|seen|been|written|gets|works|shows)\b(?! \w+s\b)"
)
_ONE_TASK = (
    r"(?i)\b(?:yet|(?:for|right|just) now|this time|at (?:this|the) (?:point|stage|moment)|today|anymore|until"
    r"|(?:in|for|on) (?:this|that) (?:case|one|branch|pr|task|phase|step|commit|change)|never ?mind"
    r"|on second thought)\b"
)
_COMMON = """a an the this that these those it its them they their there here i me my we us our you your he she is are
was were be been being am do does did done doing have has had having will would shall should can could may might must
not no and or but if so as of in on at to for from by with without into out up down over off about than then too very
just also only even still again ever always never any all some each every other another such more most much many one
two what which who when where why how use using used make making made add adding added put get go going want need
needed try let keep thing things stuff anything something everything nothing way like instead rather first before
after now new same own actually really directly code file files change changes changing work run running create
creating write writing shit right properly correctly well already yourself myself unless ask asking ok okay fix
implement continue stop wait start"""
_COMMON_WORDS = frozenset(_COMMON.split())


class Stance(NamedTuple):
    about: str
    """The words for what is forbidden or demanded, up to the end of their clause."""
    is_ban: bool
    is_firm: bool
    form: Form

    @property
    def as_order(self) -> str:
        about = self.about.rstrip(" .,;:!?")
        if self.is_ban:
            return f"{'Do not' if self.form == 'order' else 'Avoid'} {about}."
        return f"{_DEMANDS[self.form]} {about}."


@lru_cache(maxsize=256)
def usual_spelling(text: str) -> str:
    """Return a sentence without its shouting, swearing and short forms."""
    text = text.lower() if text.isupper() else text
    for pattern, replacement in _SPELLINGS.items():
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return " ".join(text.split())


def is_reproach(sentence: str) -> bool:
    return re.search(rf"(?i)\b(?:why|again|still|forg[oe]t|you keep|{_TOLD}|{_FROM_NOW[:-3]})", sentence) is not None


def is_about_one_task(sentence: str) -> bool:
    return re.search(_ONE_TASK, sentence) is not None


@lru_cache(maxsize=256)
def clauses(sentence: str) -> tuple[str, ...]:
    parts = re.split(_CLAUSE_END, sentence)
    return tuple(re.sub(rf"(?i)^\W*?{_LEAD}(?=\w)", _kept_lead, part).strip() for part in parts if part.strip())


def _kept_lead(lead: re.Match[str]) -> str:
    """Drop an interjection. The last word of "no emojis" and "stop guessing" is none."""
    last = re.search(r"(?i)\b(?:no|stop|remember) $", lead[0])
    return last[0] if last else ""


def stances(sentence: str) -> Iterator[Stance]:
    """Yield what each clause forbids or demands. The sentence is in its `usual_spelling`."""
    # A comma or a colon may stand between these and what they introduce.
    joined = re.sub(rf"(?i)({_FROM_NOW[:-3]}|told you(?: before)?|i said|says|states)[,:] ", r"\1 ", sentence)
    for clause in clauses(joined):
        if (found := _any_frame().match(clause)) and found.lastindex:
            frame, about = _FRAMES[found.lastindex - 1], clause[found.end() :].strip(' .!?"')
            is_question = clause.endswith("?") and not frame.is_firm and not re.match(r"(?i)why|c", clause)
            if about and not is_question and not re.match(_NO_RULE, about):
                is_gerund = re.match(r"(?i)(?!bring|string)\w{2,}ing\b", about)
                yield Stance(about, frame.is_ban, frame.is_firm, "gerund" if is_gerund else frame.form)


@cache
def _any_frame() -> re.Pattern[str]:
    return re.compile("|".join(f"((?:{frame.start}) )" for frame in _FRAMES), re.IGNORECASE)


def stems(text: str) -> list[str]:
    """Return the telling words of a text, each once and without its ending."""
    words = re.findall(r"[^\W_]{2,}(?:[-_.][^\W_]+)*", text.lower())
    return list(dict.fromkeys(_stem(word) for word in words if word not in _COMMON_WORDS and not word.isdigit()))


def _stem(word: str) -> str:
    stem = re.sub(r"(?<=\w{3})(?:ing|ed|(?<!s)s|ly)$", "", re.sub(r"(?<=\w{3})ie[sd]$", "y", word))
    return re.sub(r"(?<=\w{2})(?:([b-df-np-tv-z])\1|e)$", r"\1", stem)
