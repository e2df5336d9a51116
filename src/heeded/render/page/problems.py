"""What needs attention in a project, with each file's fate. The headline and every list are drawn from these."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from heeded.agents import meaning
from heeded.followed.audit.results import DocumentSummary, Incident, RuleSummary
from heeded.followed.corrections.results import Occurrence
from heeded.loaded.findings.collect import by_cause
from heeded.model.findings import Finding
from heeded.model.instructions import LoadStatus
from heeded.model.record import Load
from heeded.project.wording import counted, listed
from heeded.render.audits import Advice, advice_for_document, advice_for_rule, document_sentence, rule_sentence
from heeded.render.corrections import next_step
from heeded.render.inventory import checked_count
from heeded.render.page.rendering import title
from heeded.render.scans import rows_of
from heeded.render.teams import difference_sentence
from heeded.trace.coverage import FileCoverage
from heeded.trace.overview import Overview

State = Literal["broken", "lost", "error", "unread", "risk", "seen", "unused", "followed", "unchecked", "fine"]
STATES: dict[State, tuple[str, str]] = {
    "broken": ("not followed", "error"),
    "lost": ("lost", "error"),
    "error": ("error", "error"),
    "unread": ("not read", "error"),
    "risk": ("at risk", "warning"),
    "seen": ("seen in sessions", "warning"),
    "unused": ("no agent in use loads it", ""),
    "followed": ("followed", "good"),
    "unchecked": ("rule without a check", ""),
    "fine": ("no problem seen", ""),
}
"""Worst first, each with its words and tone."""
RANK = {state: number for number, state in enumerate(STATES)}
LOADS = {
    "yes": ("at start-up", "good"),
    "listed": ("by name", ""),
    "later": ("on demand", ""),
    "inside": ("in its folder", ""),
    "unknown": ("unknown", "warning"),
    "off": ("turned off", "warning"),
    "cut": ("cut", "warning"),
    "garbled": ("garbled", "warning"),
    "lost": ("lost", "error"),
    "opened": ("if opened", "none"),
    "called": ("if you call it", ""),
    "no": ("not loaded", "none"),
}
_BY_STATUS = {"loaded": "yes", "truncated": "cut", "listed": "listed", "on_demand": "later", "unknown": "unknown"}


class ProblemPlace(NamedTuple):
    says: str
    path: str
    line: int | None = None
    fix: str = ""
    rule: RuleSummary | None = None


class Problem(NamedTuple):
    """One cause, with each place where it shows."""

    state: State
    agents: tuple[str, ...]
    """Empty if it holds for any."""
    places: tuple[ProblemPlace, ...]
    cause: str = ""
    """Where the places' sentences do not give it."""
    advice: Advice | None = None
    document: DocumentSummary | None = None
    evidence: tuple[Incident, ...] = ()
    occurrences: tuple[Occurrence, ...] = ()


class FileFate(NamedTuple):
    """What one agent does with one file. It counts as lost only if a finding says so."""

    load: str
    finding: Finding | None = None

    def of_line(self, status: LoadStatus) -> str:
        """Return a line's fate, in the file's words where those say why it is not sent."""
        return self.load if status == "no" and self.load in ("off", "opened", "called") else status


class Problems:
    def __init__(self, overview: Overview) -> None:
        self._overview = overview
        self._files = {file.path: file for file in overview.files}
        self.fates = dict(_fates(overview))
        """For each file, one for each of the overview's agents."""
        self.unused = {
            path
            for path, own in self.fates.items()
            if self._files[path].kind not in ("settings", "hook", "document") and all(one.load == "no" for one in own)
        }
        """The files that look like instructions, and that no agent in use loads or is known to lose."""
        causes = by_cause(one for one in overview.scan.findings if one.severity != "info")
        losses = {fate.finding for own in self.fates.values() for fate in own}
        found = [*(_of_findings(cause, not losses.isdisjoint(cause)) for cause in causes), *self._of_sessions()]
        order = sorted(range(len(found)), key=lambda index: RANK[found[index].state])
        self.all = [found[index] for index in order]
        self.numbers = {one: n for n, index in enumerate(order) if index < len(causes) for one in causes[index]}
        """For each finding, its problem's place in `all`."""
        self.by_path: dict[str, list[tuple[int, ProblemPlace]]] = {}
        for number, problem in enumerate(self.all):
            for place in problem.places:
                self.by_path.setdefault(place.path, []).append((number, place))

    def counts(self) -> dict[State, str]:
        """Return the headline's parts. Lost files are counted as the list of files shows them."""
        states = Counter(one.state for one in self.all)
        lost = sum(any(fate.finding for fate in own) for own in self.fates.values())
        parts: dict[State, str] = {
            "broken": f"{counted(states['broken'], 'instruction')} not followed",
            "lost": f"{counted(lost, 'file')} lost or cut"
            + (f" ({counted(states['lost'], 'cause')})" if lost != states["lost"] else ""),
            "error": counted(states["error"], "other error" if states["lost"] else "error"),
            "unread": f"{counted(states['unread'], 'document')} seldom read",
            "risk": counted(states["risk"], "risk"),
            "seen": f"{counted(states['seen'], 'pattern')} seen in sessions",
        }
        return {state: words for state, words in parts.items() if states[state]}

    def headline(self) -> str:
        found = f"{listed(list(self.counts().values()), len(STATES))}." if self.all else "No problem was found."
        if self.unused:
            files = counted(len(self.unused), "file")
            found += f" There {'are' if len(self.unused) > 1 else 'is'} {files} that no agent in use loads."
        inventory = self._overview.inventory
        return f"{checked_count(inventory)}. {found}" if inventory.total else found

    def _of_sessions(self) -> Iterator[Problem]:
        overview = self._overview
        for one in sorted(overview.documents, key=lambda one: one.opened.count - one.opened.of):
            if advice := advice_for_document(one):
                agents = tuple(dict.fromkeys(each.agent for each in overview.unopened.get(one.path, ())))
                yield Problem("unread", agents, (ProblemPlace(document_sentence(one), one.path),), "", advice, one)
        yield from self._broken()
        for rule in (rule for rule in overview.rules if rule.not_loaded):
            for agent, sessions in overview.unloaded[rule.id].items():
                says = f"{title(agent)} went against “{rule.text}” in {counted(sessions, 'session')}"
                cause, fix = self._why_unloaded(rule, agent)
                place = ProblemPlace(f"{says} without having it loaded.", rule.file, rule.line, fix, rule)
                yield Problem("risk", (agent,), (place,), cause)
        for each in overview.team.differences if overview.team else ():
            yield Problem("risk", (each.agent,), (ProblemPlace(difference_sentence(each), each.path),))
        for seen in overview.observations:
            place = ProblemPlace(seen.message, seen.file or "", seen.line, seen.next_step)
            yield Problem("seen", (), (place,), evidence=seen.evidence)
        for told in (one for one in overview.corrections if one.stage != "written_later"):
            path, line = (told.covered_by.file, told.covered_by.line) if told.covered_by else ("", None)
            says = f"Users corrected this in {counted(told.sessions, 'session')}: {told.summary}"
            agents = tuple(dict.fromkeys(each.agent for each in told.occurrences))
            place = ProblemPlace(says, path, line, next_step(told))
            yield Problem("seen", agents, (place,), occurrences=told.occurrences)

    def _broken(self) -> Iterator[Problem]:
        overview = self._overview
        checks: dict[str, list[RuleSummary]] = {}
        for rule in sorted((rule for rule in overview.rules if rule.violated), key=lambda rule: -rule.violated):
            checks.setdefault(rule.instruction or rule.id, []).append(rule)
        agents: dict[str, list[str]] = {}
        for status in overview.statuses:
            if status.followed and status.followed.sessions < status.followed.of:
                agents.setdefault(status.instruction, []).append(status.agent)
        for key, rules in checks.items():
            places = []
            for rule in rules:
                check = f" The check: {rule.in_words}" if rule.in_words and rules[1:] else ""
                says = f"“{rule.text}” was {rule_sentence(rule)}{check}"
                places.append(ProblemPlace(says, rule.file, rule.line, rule=rule))
            yield Problem("broken", tuple(agents.get(key, ())), tuple(places), advice=advice_for_rule(rules[0]))

    def _why_unloaded(self, rule: RuleSummary, agent: str) -> tuple[str, str]:
        """Return the cause and the fix, going by what the agent does with the rule's line today."""
        file, agents = self._files.get(rule.file), self._overview.agents
        if not (file and rule.line and rule.line <= len(file.lines) and agent in agents):
            return "It is not known from this report.", f"`heeded why {rule.file}` says what each agent gets of it."
        mark = file.lines[rule.line - 1].marks[agents.index(agent)]
        if mark in ("yes", "listed"):
            return (
                "It is loaded today. Those sessions came before that, or a subagent or a compaction left it out.",
                "None, if the sessions are older than the rule. Otherwise give it to the subagent, or enforce it.",
            )
        finding = self.fates[rule.file][agents.index(agent)].finding
        if finding and mark in ("no", "cut"):
            return finding.message, finding.fix
        reason = file.reasons.get(agent, "it is not among the files that the agent loads")
        fix = f"Move the rule to a file that {title(agent)} loads at start-up."
        return f"{title(agent)} does not load this line of {rule.file} at start-up: {reason}.", fix


def _of_findings(cause: Sequence[Finding], is_a_loss: bool) -> Problem:
    places = dict.fromkeys(ProblemPlace(one.message, one.path, one.line, one.fix) for one in cause)
    state: State = "lost" if is_a_loss else "error" if cause[0].severity == "error" else "risk"
    return Problem(state, tuple(dict.fromkeys(agent for one in cause for agent in one.agents)), tuple(places))


def _fates(overview: Overview) -> Iterator[tuple[str, tuple[FileFate, ...]]]:
    """Yield each file's fates. Which of them are losses is taken from the terminal's table."""
    records = overview.scan.records
    loads = {(one.agent, load.path): load for one in records for load in one.loads}
    tones = {
        (record.agent, load.path): tone
        for load, cells in rows_of(overview.scan)
        for record, (_, tone) in zip(records, cells, strict=True)
    }
    pointed_to = {one.target for one in overview.scan.pointers}
    documents = {one.path for one in overview.files if one.kind == "document" and one.path in pointed_to}
    findings: dict[tuple[str, str | None], list[Finding]] = {}
    for one in (one for one in overview.scan.findings if one.severity != "info"):
        for agent in one.agents:
            findings.setdefault((agent, one.path), []).append(one)

    def fate(file: FileCoverage, agent: str) -> FileFate:
        load, tone = loads.get((agent, file.path)), tones.get((agent, file.path))
        if load is None:
            return FileFate("opened" if file.path in documents else "no")
        # An import's finding stands at the importing file.
        own = [*findings.get((agent, file.path), ()), *findings.get((agent, load.via), ())]
        if agent in file.cuts:
            return FileFate("cut", next((one for one in own if one.check == "cut"), None))
        if tone == "error" and own:
            finding = next((one for one in own if one.reason == load.reason), own[0])
            return FileFate("garbled" if load.garbled else "lost", finding)
        plain = _plain_load(load, tone)
        return FileFate("opened" if plain == "no" and file.path in documents else plain)

    return ((file.path, tuple(fate(file, agent) for agent in overview.agents)) for file in overview.files)


def _plain_load(load: Load, tone: str | None) -> str:
    if load.garbled:
        return "garbled"
    if load.status == "skipped" and tone == "warning":
        return "off"
    if load.status == "skipped" and meaning(load.reason) == "model_invocation_disabled":
        return "called"
    return "inside" if load.reason == "nested_not_loaded" else _BY_STATUS.get(load.status, "no")
