"""A skill or playbook and the project give different numbers for one thing, and nothing says which wins."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from heeded.documents.lines import line_at
from heeded.documents.outline import prose, sentence_around
from heeded.model.findings import Finding
from heeded.scanning.pointers import targets
from heeded.scanning.project import Project

_QUANTITY = re.compile(
    r"([0-9][0-9,]{0,9}(?:\.[0-9]{1,4})?)[ -]?"
    r"(%|:1\b|(?:percent|char|column|line|word|space|px|ms|second|minute|[KM]i?B)[a-z]*)"
)
_BOUNDS = {
    "least": r"at least|minimum|\bmin\b|no (?:less|fewer) than|or (?:more|higher|above)|above|≥|>=",
    "most": r"at most|\bmax|no (?:more|longer) than|or (?:less|fewer)|under|below|within|limit|exceed|up to|≤|<=",
    "exact": r"\b(?:must|should|always|use|require[sd]?)\b",
}
_FILLER = (
    "a|above|aim|all|always|an|and|any|are|at|be|below|by|each|ensure|every|exceed|fewer|for|have|higher|in|is|it|"
    "keep|least|less|limit|long|longer|make|max|maximum|min|minimum|more|most|must|need|never|no|not|of|on|or|our|"
    "require[sd]?|should|stay|sure|target|than|that|the|this|to|under|up|use|we|with|within"
)
_SETTLES = r"takes? precedence|takes? priority|\bwins?\b|\boverrides?\b|stricter|\bprevails?\b"
_UNITS = {"percent": "%", "char": "characters", "column": "characters"}


class _Standard(NamedTuple):
    path: str
    line: int
    quantity: str
    value: float
    measure: tuple[str, str]
    subject: frozenset[str]


def check(project: Project) -> Iterator[Finding]:
    for view in project.in_use:
        own = [load.path for load in view.loads.values() if load.status == "loaded" and load.path in project.sources]
        ours = [standard for path in own for standard in _standards(project, path)]
        if not ours:
            continue
        listed = (load for load in view.loads.values() if load.kind == "skill" and load.reached)
        skills = {load.path for load in listed if load.scope != "project" or load.path in project.sources}
        playbooks = {target for path in (*own, *skills) for target in targets(project.world, path)}
        for path in sorted((skills | playbooks).difference(own)):
            for theirs in _standards(project, path, {standard.measure[1] for standard in ours}):
                rivals = [standard for standard in ours if _same_thing(standard, theirs)]
                if not rivals or any(standard.value == theirs.value for standard in rivals):
                    continue
                mine = rivals[0]
                if not re.search(_SETTLES, project.text(path) + project.text(mine.path), re.IGNORECASE):
                    thing = " ".join(sorted(mine.subject & theirs.subject))
                    message = (
                        f"{mine.path}:{mine.line} says {mine.quantity} and {path}:{theirs.line} says {theirs.quantity} "
                        f"for the same thing ({thing}), and neither says which wins."
                    )
                    fix = f"Say in {mine.path} that the project's standard takes precedence, or align the two."
                    yield view.finding("standards-conflict", path, message, fix, line=theirs.line)


def _same_thing(first: _Standard, second: _Standard) -> bool:
    shared = first.subject & second.subject
    return first.measure == second.measure and len(shared) * 2 >= len(first.subject | second.subject) > 0


def _standards(project: Project, path: str, units: set[str] | None = None) -> Iterator[_Standard]:
    text = prose(project.text(path))
    for match in _QUANTITY.finditer(text):
        unit = next((name for start, name in _UNITS.items() if match[2].startswith(start)), match[2].removesuffix("s"))
        if units is not None and unit not in units:
            continue
        sentence = " ".join(sentence_around(text, match.start(), match.end())).lower()
        bound = next((name for name, words in _BOUNDS.items() if re.search(words, sentence)), None)
        # With a second number in the sentence, it is not clear what each belongs to.
        if bound and not re.search(r"\b\d", sentence):
            words = frozenset(
                word.removesuffix("s") for word in re.findall(r"[a-z]{2,}", sentence) if not re.fullmatch(_FILLER, word)
            )
            value = float(match[1].replace(",", ""))
            yield _Standard(path, line_at(text, match.start()), match[0], value, (bound, unit), words)
