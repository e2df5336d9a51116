"""A skill or playbook and the project give different numbers for one thing, and nothing says which wins."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache, partial
from itertools import islice

from msgspec import Struct

from heeded.loaded.survey import Project, View
from heeded.model.findings import Finding
from heeded.on_disk.pointers import targets
from heeded.text.lines import line_at
from heeded.text.outline import prose, sentence_around

MAX_STANDARDS = 1000
"""In one file, and in all that one agent loads."""

_QUANTITY = re.compile(
    r"([0-9](?<![0-9]{2})[0-9,]{0,9}+(?:\.[0-9]{1,4}+)?)[ -]?"
    r"(%|:1\b|(?:percent|char|column|line|word|space|px|ms|second|minute|[KM]i?B)[a-z]*)"
)
_BOUNDS = {
    "least": r"at least|minimum|\bmin\b|no (?:less|fewer) than|or (?:more|higher|above)|above|≥|>=",
    "most": r"at most|\bmax|no (?:more|longer) than|or (?:less|fewer)|under|below|within|limit|exceed|up to|≤|<=",
    "exact": r"\b(?:must|should|always|use|require[sd]?)\b",
}
_FILLER_WORDS = """
    a above aim all always an and any are at be below by each ensure every exceed fewer for have higher in is it keep
    least less limit long longer make max maximum min minimum more most must need never no not of on or our require
    required requires should stay sure target than that the this to under up use we with within
"""
_FILLER = frozenset(_FILLER_WORDS.split())
_SETTLES = r"takes? precedence|takes? priority|\bwins?\b|\boverrides?\b|stricter|\bprevails?\b"
_UNITS = {"percent": "%", "char": "characters", "column": "characters"}

_Thing = tuple[tuple[str, str], frozenset[str]]
"""The bound and the unit, and the words that say of what."""


class _Standard(Struct, frozen=True):
    path: str
    offset: int
    quantity: str
    value: float
    measure: tuple[str, str]
    subject: frozenset[str]


def check(project: Project) -> Iterator[Finding]:
    standards = cache(partial(_standards, project))
    for view in project.checked:
        own = [load.path for load in view.loads.values() if load.status == "loaded" and load.path in project.sources]
        ours = _Ours(standard for path in own for standard in standards(path, None))
        if ours.is_cut_short:
            project.note(f"Of the numbers that {view.title} loads, only {MAX_STANDARDS:,} were compared with skills.")
        if not ours.units:
            continue
        listed = (load for load in view.loads.values() if load.kind == "skill" and load.reached)
        skills = {load.path for load in listed if load.scope != "project" or load.path in project.sources}
        playbooks = {target for path in (*own, *skills) for target in targets(project.world, path)}
        for path in sorted((skills | playbooks).difference(own)):
            for theirs in standards(path, ours.units):
                mine = ours.contradicting(theirs)
                if mine and not (_settles(project.text(path)) or _settles(project.text(mine.path))):
                    yield _finding(project, view, mine, theirs)


class _Ours:
    """The project's standards, by the words that they are about."""

    def __init__(self, standards: Iterable[_Standard]) -> None:
        self._by_thing: dict[_Thing, list[_Standard]] = {}
        for standard in standards:
            self._by_thing.setdefault((standard.measure, standard.subject), []).append(standard)
        self.units = frozenset(unit for (_, unit), _ in self._by_thing)
        self._things = list(self._by_thing)[:MAX_STANDARDS]
        self.is_cut_short = len(self._by_thing) > MAX_STANDARDS
        self._rivals = cache(self._find_rivals)

    def contradicting(self, theirs: _Standard) -> _Standard | None:
        first, values = self._rivals((theirs.measure, theirs.subject))
        return None if theirs.value in values else first

    def _find_rivals(self, thing: _Thing) -> tuple[_Standard | None, set[float]]:
        rivals = [standard for each in self._things if _is_same(each, thing) for standard in self._by_thing[each]]
        return rivals[0] if rivals else None, {standard.value for standard in rivals}


def _is_same(first: _Thing, second: _Thing) -> bool:
    return first[0] == second[0] and len(first[1] & second[1]) * 2 >= len(first[1] | second[1]) > 0


@lru_cache(maxsize=256)
def _settles(text: str) -> bool:
    return re.search(_SETTLES, text, re.IGNORECASE) is not None


def _finding(project: Project, view: View, mine: _Standard, theirs: _Standard) -> Finding:
    my_line, their_line = (line_at(project.text(each.path), each.offset) for each in (mine, theirs))
    message = (
        f"{mine.path}:{my_line} says {mine.quantity} and {theirs.path}:{their_line} says {theirs.quantity} "
        f"for the same thing ({' '.join(sorted(mine.subject & theirs.subject))}), and neither says which wins."
    )
    fix = f"Say in {mine.path} that the project's standard takes precedence, or align the two."
    return view.finding("standards-conflict", theirs.path, message, fix, line=their_line)


def _standards(project: Project, path: str, units: frozenset[str] | None) -> list[_Standard]:
    text = prose(project.text(path))
    found = []
    quantities = list(islice(_QUANTITY.finditer(text), MAX_STANDARDS + 1))
    if len(quantities) > MAX_STANDARDS:
        project.note(f"Only the first {MAX_STANDARDS:,} numbers in {path} were compared between skills and project.")
    for match in quantities[:MAX_STANDARDS]:
        unit = next((name for start, name in _UNITS.items() if match[2].startswith(start)), match[2].removesuffix("s"))
        if units is not None and unit not in units:
            continue
        sentence = " ".join(sentence_around(text, match.start(), match.end())).lower()
        # With a second number in the sentence, it is not clear what each belongs to.
        if re.search(r"\b\d", sentence):
            continue
        if bound := next((name for name, words in _BOUNDS.items() if re.search(words, sentence)), None):
            words = frozenset(word.removesuffix("s") for word in set(re.findall(r"[a-z]{2,}", sentence)) - _FILLER)
            value = float(match[1].replace(",", ""))
            found.append(_Standard(path, match.start(), match[0], value, (bound, unit), words))
    return found
