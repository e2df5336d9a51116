"""A model's own words without its references to the guidance, as far as what it claims stays the same."""

import os
import re
from collections.abc import Iterable
from typing import cast

from heeded.experiment.blinding.carriers import PATH, ArmView, has_word, is_file_name
from heeded.runner.files import PROSE

NEUTRAL = "documentation"
"""Stands for a name that cannot be taken out of its sentence."""
GENERIC = ("playbook", "skill", "instruction", "instructions", "guideline", "guidelines", "guidance", "guide")

_OWNER = r"(?:(?:the|this|our|its|your)\s+(?:(?:project|repo|repository|team)(?:['’]s)?\s+)?)"
_KIND = r"(?:\s+(?:skill|file|document(?:ation)?|doc|guide(?:lines)?|guidance|playbook|instructions|rules)\b)"
# While the patterns below run, each reference is one character of a private-use plane.
_FIRST_MARK, _MAX_MARKS = 0xF0000, 0xFFFE
_MARK = "[\U000f0000-\U000ffffd]"
_SOURCE = rf"(?:the\s+\w+\s+(?:in|of|from)\s+)?{_MARK}(?:\s+and\s+{_MARK})?"
_STATED = r"(?:required|described|stated|specified|documented|instructed|outlined|noted|explained|recommended|set out)"
_SAYS = r"(?:says?|states?|notes?|explains?|specif(?:y|ies))"
_ASIDE = (
    rf"(?:(?:according to|as per|per|as {_STATED} (?:in|by))\s+{_SOURCE}"
    rf"|as\s+{_SOURCE}\s+(?:{_SAYS}|requires?|asks?|instructs?|recommends?|describes?))"
)
_CLAUSE = (
    rf"(?:{_ASIDE}|(?:following|by|based on|using|in (?:line|keeping|accordance) with|after reading|having read)"
    rf"\s+{_SOURCE})"
)
_START = r"(?:^[ \t]*(?:[-*] |\d+\. )?|(?<=[.!?:] ))"
_SUBJECT = r"(?:(?:first|now|next),? )?(?:I(?:['’](?:ve|ll)| have| will| need to| should|['’]m going to)?|let me)"
_OPENED = (
    r"(?: (?:first|now|just|also|start by))? (?:(?:re-?)?read|check|consult|review|follow|load|open|invok|us|look)"
    r"(?:e|ed|ing)?(?: at)?"
)
_HOW = r"(?: (?:first|again|in full|carefully|before [\w ]{1,40}))*"
_TAKEN_IN = r"(?:loaded|read|reviewed|opened|invoked|launched|activated|received)"
_RECEIPT = (
    rf"(?:(?:ok(?:ay)?|good|great),? )?(?:{_SOURCE}(?: (?:is|are|was|were|has been|have been))?"
    rf"(?: now| successfully)? {_TAKEN_IN}"
    rf"|(?:(?:now )?I(?:['’]ve| have)? (?:now )?)?(?:got|have|{_TAKEN_IN}) {_SOURCE}(?: loaded)?)"
    r"(?: now| successfully)?"
)
_SENTENCE_END = r"(?:[.:!](?: +|$\n*)|$\n*)"
_FLAGS = re.IGNORECASE | re.MULTILINE
_CAPITAL = "\U000ffffe"
_EDITS = [
    (re.compile(pattern, _FLAGS), replacement)
    for pattern, replacement in (
        (rf" ?\((?:{_CLAUSE}|(?:see |from |source: )?{_SOURCE})(?:,? (?:lines?|section|step|§) ?[^()]{{1,40}})?\)", ""),
        (rf"({_START}){_SUBJECT}{_OPENED} {_SOURCE}{_HOW}{_SENTENCE_END}", r"\1"),
        (rf"({_START}){_RECEIPT}{_SENTENCE_END}", r"\1"),
        (rf"({_START}){_RECEIPT}(?:[,;]| [-–—]) (?:so )?(?=now\b|I\b|let)", rf"\1{_CAPITAL}"),
        (rf"({_START})(?:see|source:) {_SOURCE}(?: for [\w ]{{1,40}})?{_SENTENCE_END}", r"\1"),
        (rf"\b({_SUBJECT}){_OPENED} {_SOURCE}{_HOW},? (?:and then|and|then) (?!it\b|they\b|I\b)", r"\1 "),
        (rf"({_START}){_CLAUSE}[,:] +", rf"\1{_CAPITAL}"),
        (rf", {_CLAUSE},(?= )", ""),
        (rf"(?:, {_CLAUSE}| {_ASIDE}|(?<=ed|en) by {_SOURCE})(?=[.,;:!?]|$)", ""),
        (rf'({_START}){_SOURCE} {_SAYS}(?: that|[:,])?\s+["“]([^"“”\n]+)["”]', rf"\1{_CAPITAL}\2"),
        (rf"({_START}){_SOURCE} {_SAYS}(?: that|[:,])\s+(?:> )?", rf"\1{_CAPITAL}"),
        (rf"\b(because|since|but) {_SOURCE} {_SAYS} that ", r"\1 "),
    )
]
_ANNOUNCEMENT = re.compile(
    rf"{_START}(?:{_SUBJECT}{_OPENED}|(?:reading|checking|loading|opening|using|consulting))\b"
    rf"(?:[^.!?\n]|\.(?=\S)){{0,200}}[.:!]*\s*\Z",
    _FLAGS,
)
_ACKNOWLEDGEMENT = re.compile(
    r"\A\s*(?:(?:got it|understood|(?:now I|I now) (?:have|know|understand|see) [\w '’-]{1,60})[.!]\s*)+", re.IGNORECASE
)


def without_announcement(text: str) -> str:
    """Return a message less a last sentence such as "Let me check the steps.", for a call that is not shown."""
    return _ANNOUNCEMENT.sub("", text).rstrip()


def without_acknowledgement(text: str) -> str:
    """Return a message less a first sentence such as "Now I have the steps.", after a call that is not shown."""
    return _ACKNOWLEDGEMENT.sub("", text)


def headings_of(documents: Iterable[str]) -> set[str]:
    """Return each document's title, less a last word such as "Guide", and the name in its front matter."""
    names = set()
    for text in documents:
        front = cast(re.Match[str], re.match(r"(?s)\ufeff?(?:---\s*\n(.*?)\n---)?\s*", text))
        if name := re.search(r"(?m)^(?:name|title):(.+)", front[1] or ""):
            names.add(name[1])
        if title := re.search(r"(?m)^#{1,2} (.+)|^(.+)\n===", text[front.end() :].split("```")[0]):
            names.add(title[1] or title[2])
    plain = (name.lower().strip(" \t\r#*`\"'") for name in names)
    return {re.sub(rf"^the\s+|{_KIND}$", "", name) for name in plain} - {""}


def telling_words(titles: Iterable[str], headings: Iterable[str]) -> set[str]:
    """Return the words that may give an arm away where they remain."""
    # A heading of one word is too often an ordinary word, or the project's name.
    names = {*titles, *(heading for heading in headings if re.search(r"[-_ ]", heading))}
    return {*GENERIC, *(spelling for name in names for spelling in _spellings(name))}


def _spellings(name: str) -> set[str]:
    """Return a name as it is and with spaces between its words: `pr-workflow` and `pr workflow`."""
    return {name, re.sub(r"[-_]", " ", name)}


class Citations:
    def __init__(self, view: ArmView, masks: Iterable[str], titles: Iterable[str], shared: str) -> None:
        """`masks` are never shown. `titles`, of documents and skills, are ordinary words too."""
        self._view = view
        masked = _any_of(name for name in masks if not has_word(shared, name))
        names = [spelling for title in titles for spelling in _spellings(title) if not has_word(shared, spelling)]
        titled = _any_of(names)
        long_title = _any_of(name for name in names if re.search(r"\w[-_ ]\w", name))
        self._long_title = re.compile(long_title, re.IGNORECASE)
        cited = r"(?:(?<=\bper )|(?<=\bper the )|(?<=according to )|(?<=according to the ))"
        generic = _any_of(word for word in GENERIC if not has_word(shared, word))
        self._masked = re.compile(rf"(?<![^\W_]){masked}(?![^\W_])", re.IGNORECASE)
        name = rf"(?:{masked}|{long_title}{_KIND}|{titled}(?=[`*]*{_KIND})|{cited}{long_title}|{generic})(?![./-]?\w)"
        by_name = rf"(?:{_OWNER}(?:[\w`-]+ (?={generic}))?)?{_marked_up('name', name)}"
        link = r"\[[^\]\n]{1,80}\]\((?P<linked>[^)\s]+)\)"
        path = r"(?P<path>[\w~./@+-]{1,300}\.\w+)(?::\d[\d-]*)?"
        by_path = rf"{_OWNER}?(?:{link}|{_marked_up('path', path)})"
        self._reference = re.compile(rf"(?<![\w./-])(?:{by_name}|{by_path}){_KIND}?", re.IGNORECASE)

    def in_prose(self, text: str) -> str:
        """Return a message without its citations. A reference that the sentence needs loses only its name."""
        references: list[str] = []

        def marked(found: re.Match[str]) -> str:
            path = found["linked"] or found["path"]
            if (path and not self._is_document(path)) or len(references) == _MAX_MARKS:
                return found[0]
            references.append(found[0])
            return chr(_FIRST_MARK + len(references) - 1)

        if re.search(f"{_MARK}|{_CAPITAL}", text):
            return self.renamed(text)
        edited = with_marks = self._reference.sub(marked, text)
        for pattern, replacement in _EDITS if references else ():
            edited = pattern.sub(replacement, edited)
        if edited != with_marks:
            edited = re.sub(f"{_CAPITAL}(.?)", lambda found: found[1].upper(), edited).strip()
        starts = {found.end() for found in re.finditer(rf"(?:^|(?<=[.!?] ))(?={_MARK})", edited, re.MULTILINE)}

        def restored(found: re.Match[str]) -> str:
            reference = references[ord(found[0]) - _FIRST_MARK]
            is_title = self._long_title.search(reference) and not reference.rstrip("`*)").endswith(PROSE)
            if self.renamed(reference) == reference and not is_title:
                return reference
            return f"{'The' if found.start() in starts else 'the'} {NEUTRAL}"

        return self.renamed(re.sub(_MARK, restored, edited))

    def renamed(self, text: str) -> str:
        """Return a command or output with a neutral word for each document, and a script without its folder."""

        def neutral(found: re.Match[str]) -> str:
            if not (is_file_name(found[0]) and "*" not in found[0] and self._view.is_unmentionable(found[0])):
                return found[0]
            name = os.path.basename(found[0])
            return name if "." in name[1:] and not name.endswith(PROSE) else NEUTRAL

        return self._masked.sub(NEUTRAL, re.sub(PATH, neutral, text))

    def _is_document(self, path: str) -> bool:
        return path.endswith(PROSE) and self._view.hides(path) and not self._view.is_named(path)


def _marked_up(label: str, pattern: str) -> str:
    """Return a pattern that also takes the marks for bold and code, where they stand on both sides."""
    return rf"(?P<bold_{label}>\*{{0,2}})(?P<code_{label}>`?){pattern}(?P=code_{label})(?P=bold_{label})"


def _any_of(names: Iterable[str]) -> str:
    spelt = [r"\s+".join(map(re.escape, name.split())) for name in sorted(names, key=len, reverse=True) if name.strip()]
    return f"(?:{'|'.join(spelt) or '(?!)'})"
