"""What `audit` and `rules try` print, in sentences that the report uses too."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from heeded.followed.audit.results import Audit, DocumentSummary, Incident, Rate, RuleSummary, unknown_calls
from heeded.followed.audit.summary import documents_to_open, scripted_sessions
from heeded.model.rules import MENDABLE_KINDS, Verdict
from heeded.project.wording import counted, listed
from heeded.render.corrections import corrections_text
from heeded.render.inventory import inventory_sentence
from heeded.render.style import Style, safe
from heeded.render.teams import counts_sentences, team_text
from heeded.render.usage import usage_text

_MAX_LISTED, _MAX_ADVISED = 12, 2
_NEXT_STEP = "`heeded report` shows this line by line."
_REMARKS = {
    "after_the_work": "only after the work",
    "only_by_subagent": "only by a subagent",
    "dropped_by_compaction": "before a compaction that dropped it",
}
EVIDENCE = {
    "transcript": "from the log",
    "recorded": "from a stored record",
    "predicted": "predicted from the files of the time",
}
# An order is read from English prose, so one or two sessions are too few to call it missed.
_ENOUGH_SESSIONS = 3
_LINKS_OF_AN_INDEX = 4
_LONGEST_IMPORT = 200
_NOT_GUIDANCE = ("changelog", "changes", "history", "news", "licen", "notice", "readme", "roadmap", "todo")
"""Records, and pages for people, which nobody would import or make a skill of."""
_GUARDED = (
    *("forbid_command", "prefer_command", "protect_path"),
    *("protect_branch", "require_flag", "file_location", "code_pattern"),
    *("command_format", "branch_format", "file_length"),
)
_NOT_OFFERED = {"used": "no listing of it was seen", "opened": "no pointer to it was seen"}


class Advice(NamedTuple):
    """Remedies to try, and how to test them, since published results differ. Commands stand between backticks."""

    remedies: tuple[str, ...]
    test: str


def audit_text(audit: Audit, style: Style, everything: bool = False) -> list[str]:
    sessions = audit.conversations
    agents = listed([f"{count} {name}" for name, count in Counter(one.agent for one in sessions).most_common()], 6)
    days = sorted(one.started[:10] for one in sessions if one.started)
    span = f", {days[0]} to {days[-1]}" if days else ""
    sources = Counter(one.loads_evidence for one in sessions)
    evidence = listed([EVIDENCE[name] + f" in {count}" * (len(sources) > 1) for name, count in sources.items()])
    lines = style.wrap(f"{counted(len(sessions), 'session')} ({agents}){span}. Loads are {evidence}.")
    if scripted := scripted_sessions(audit):
        lines += style.wrap(scripted_sentence(scripted, len(sessions)))
    lines += [line for sentence in counts_sentences(sessions) for line in style.painted(sentence, "dim")]
    to_open = audit.documents if everything else documents_to_open(audit)
    for kind, title in (("document", "Read"), ("skill", "Skills")):
        documents = [
            one for one in to_open if one.kind == kind and (everything or one.offered or one.sessions or one.searched)
        ]
        sentences = document_sentences(documents, everything)
        lines += ["", style.paint(title, "bold")] if sentences else []
        shown = sentences if everything else sentences[:_MAX_LISTED]
        lines += [line for sentence in shown for line in style.wrap(sentence, 4, "  -")]
        if len(sentences) > len(shown):
            lines.append(f"  … and {len(sentences) - len(shown)} more; --all shows them")
    lines += ["", style.paint("Followed", "bold")]
    lines += _followed(audit, style, everything)
    lines += _observed(audit, style, everything)
    lines += team_text(audit.team, style, everything)
    lines += usage_text(audit.usage, style, everything)
    lines += corrections_text(audit.corrections, style, everything)
    return [*lines, *_worth_testing(audit, style, everything), *_skipped(audit, style), "", _NEXT_STEP]


def _followed(audit: Audit, style: Style, everything: bool) -> list[str]:
    lines = style.wrap(inventory_sentence(audit.inventory), 2)
    if audit.rules and audit.rules[0].drafted:
        lines += style.wrap("These checks are drafts from your files; `heeded rules suggest` prints them to edit.", 2)
    rules = sorted(audit.rules, key=lambda one: (-one.violated, -one.not_loaded, -one.followed, -one.unknown))
    applied = [rule for rule in rules if has_applied(rule)]
    broken = sum(bool(rule.violated) for rule in rules)
    shown = rules if everything else applied[: max(_MAX_LISTED, broken)]
    for number, (rule, name) in enumerate(zip(shown, rule_names(shown, rules), strict=True)):
        lines += style.wrap(f"{name}: {rule_sentence(rule)}", 4, "  -", "error" if rule.violated else None)
        if everything or number < _MAX_LISTED:
            for verdict in rule.violations if everything else rule.violations[:2]:
                lines += evidence_lines(verdict, style)
            months = [f"{month} {one.count}/{one.of}" for month, one in rule.by_month.items()]
            if len(months) > 1 and (rule.violated or everything):
                lines += style.wrap(f"Followed by month: {', '.join(months)}.", 6)
    if not everything:
        rest = {"applied, with no violation": len(applied) - len(shown), "never applied": len(rules) - len(applied)}
        if left_out := [f"{counted(count, 'check')} {what}" for what, count in rest.items() if count]:
            lines += style.wrap(f"{'; '.join(left_out)}; --all shows them.", 4, "  …")
    if cause := _commonest_unknown(audit):
        lines += style.wrap(f"The commonest cause of an unknown verdict: {cause}. `heeded rules try` gives each.", 2)
    return lines


def _commonest_unknown(audit: Audit) -> str | None:
    indices = [index for index, rule in enumerate(audit.rules) if rule.unknown]
    verdicts = (one.verdicts[index] for one in audit.conversations for index in indices)
    causes = Counter(verdict.why for verdict in verdicts if verdict.outcome == "unknown")
    return max(causes, key=causes.__getitem__, default=None)


def has_applied(rule: RuleSummary) -> bool:
    """Return whether there is anything to say of a check. One that has lost its instruction needs saying."""
    return bool(rule.rate.of or rule.unknown or rule.not_loaded or rule.line is None)


def rule_names(rules: Sequence[RuleSummary], among: Sequence[RuleSummary]) -> list[str]:
    """Return each check's words and place. Where several share a sentence, each says what it checks."""
    sharing = Counter((rule.file, rule.text) for rule in among)
    return [
        f"{_place(rule)} [{rule.in_words.removesuffix('.')}]" if sharing[rule.file, rule.text] > 1 else _place(rule)
        for rule in rules
    ]


def _observed(audit: Audit, style: Style, everything: bool) -> list[str]:
    lines = ["", style.paint("Seen with no rule", "bold")] if audit.observations else []
    for one in audit.observations:
        lines += style.wrap(f"{one.message} {one.next_step}", 4, "  -", "warning")
        for incident in one.evidence if everything else one.evidence[:2]:
            lines += evidence_lines(incident, style)
    return lines


def scripted_sentence(scripted: int, sessions: int) -> str:
    which = "These sessions are" if scripted == sessions else f"{scripted:,} of these sessions are"
    return f"{which} scripted: they say nothing about how any model behaves."


def _worth_testing(audit: Audit, style: Style, everything: bool) -> list[str]:
    documents = sorted(audit.documents, key=lambda one: one.ordered.count - one.ordered.of if one.ordered else 0)
    rules = sorted(audit.rules, key=lambda rule: -rule.violated)
    lines = []
    for found in (
        [(one.path, said) for one in documents if (said := advice_for_document(one))],
        [*dict.fromkeys((f'"{rule.text}"', said) for rule in rules if (said := advice_for_rule(rule)))],
    ):
        for name, said in found if everything else found[:_MAX_ADVISED]:
            lines += style.wrap(f"For {name}, try {'; or '.join(said.remedies)}. {said.test}", 4, "  -")
    return (
        ["", style.paint("What to try (test it: what helps differs by model and task)", "bold"), *lines]
        if lines
        else []
    )


def document_sentences(documents: Sequence[DocumentSummary], everything: bool = False) -> list[str]:
    """Return a sentence for each document, those that were ordered read first. An index of links gets one in all."""
    lists: dict[tuple[str, bool], list[DocumentSummary]] = {}
    for one in documents:
        if one.source and one.ordered is None and one.kind == "document" and not everything:
            lists.setdefault((one.source, one.order is not None), []).append(one)
    indexes = {key: each for key, each in lists.items() if len(each) >= _LINKS_OF_AN_INDEX}
    grouped = {one.path for each in indexes.values() for one in each}
    own = sorted(
        (one for one in documents if one.path not in grouped),
        key=lambda one: (not is_missed(one), not one.ordered, one.opened.count / max(1, one.opened.of), -one.offered),
    )
    return [
        *(document_sentence(one) for one in own if one.order or one.scoped),
        *(_index_sentence(*key, each) for key, each in indexes.items()),
        *(document_sentence(one) for one in own if not (one.order or one.scoped)),
    ]


def _index_sentence(source: str, are_ordered: bool, documents: Sequence[DocumentSummary]) -> str:
    opened = sorted((one for one in documents if one.opened.count), key=lambda one: -one.opened.count)
    if are_ordered:
        said = f"{source} orders {len(documents)} documents read, in sessions that cannot be told: "
    else:
        said = f"{source} names {len(documents)} documents without ordering them read: "
    if opened:
        most = listed([f"{one.path} in {counted(one.opened.count, 'session')}" for one in opened[:3]])
        said += f"{len(opened)} opened ({'most often ' if opened[3:] else ''}{most})"
    else:
        said += "none seen opened"
    searched = sum(bool(one.searched) and one not in opened for one in documents)
    return f"{said}, {searched} only searched." if searched else f"{said}."


def document_sentence(one: DocumentSummary) -> str:
    offered, used = ("listed", "used") if one.kind == "skill" else ("pointed to", "opened")
    parts = [f"{offered} in {counted(one.offered, 'session')}" if one.offered else _NOT_OFFERED[used]]
    if one.scoped:
        parts.append(f"relevant to {one.opened.of}")
    if one.opened.count:
        parts.append(f"{used} in {one.opened.count}")
    elif one.opened.of:
        # It is never said of a file that some session had.
        parts.append(f"not {used} in {one.opened.of}" if one.loaded or one.unknown else f"never {used}")
    if one.opened.count and one.kind == "document":
        if one.whole:
            parts.append(f"whole in {one.whole}")
        elif 0 < one.furthest_line < one.total_lines:
            parts.append(f"never past line {one.furthest_line} of {one.total_lines}")
        else:
            parts.append("never whole")
    parts += [f"{_REMARKS[remark]} in {count}" for remark, count in one.remarks.items()]
    counts = {
        "only searched": one.searched,
        "loaded by the agent": one.loaded,
        f"{used} off topic": one.off_topic,
        "unknown": one.unknown,
    }
    parts += [f"{what} in {count}" for what, count in counts.items() if count]
    return f"{one.path}: {', '.join(parts)}.{_order_sentence(one)}"


def _order_sentence(one: DocumentSummary) -> str:
    if not one.order or one.scoped:
        return ""
    said = f" {one.source}:{one.order_line} orders it read"
    if one.ordered is None:
        return f"{said}; in which sessions cannot be told."
    if not one.ordered.of:
        return f"{said}, which was not seen to apply."
    return f"{said}, which applied in {counted(one.ordered.of, 'session')}; {one.ordered.count} opened it."


def rule_sentence(rule: RuleSummary) -> str:
    applied = f"{counted(rule.rate.of, 'session')} where it applied"
    said = f"broken in {rule.violated} of {applied}" if rule.violated else f"followed in all {applied}"
    share = f", so followed {with_interval(rule.rate)}" if rule.violated else ""
    parts = [said + share if rule.rate.of else "not seen to apply"]
    counts = {"the user asked for it": rule.asked, "a guard stopped it": rule.blocked, "unknown": rule.unknown}
    parts += [f"{what} in {count}" for what, count in counts.items() if count]
    if rule.not_loaded:
        parts.append(f"{rule.not_loaded} more went against it without having it loaded")
    if rule.before_edit and rule.after_edit and rule.before_edit.of and rule.after_edit.of:
        parts.append(
            f"followed {with_interval(rule.before_edit)} before its edit of {rule.last_edit} "
            f"and {with_interval(rule.after_edit)} after"
        )
    return "; ".join(parts) + "."


def _place(rule: RuleSummary) -> str:
    return f'"{rule.text}" ({rule.file}:{rule.line})' if rule.line else f'"{rule.text}" (no longer in {rule.file})'


def percent(share: float) -> str:
    """Format a share so that only none is 0% and only all is 100%."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def with_interval(rate: Rate) -> str:
    return f"{percent(rate.count / rate.of)} (likely {rate.interval[0]:.0%} to {rate.interval[1]:.0%})"


def evidence_lines(verdict: Verdict | Incident, style: Style) -> list[str]:
    first = verdict.exhibits[0]
    quoted = " ".join(first.text.split())[:100]
    return [
        *style.wrap(f"{(first.time or '')[:10]} {verdict.why}: {quoted}".strip(), 6),
        style.paint(f"      {safe(first.log)}:{first.line}", "dim"),
    ]


def unknown_calls_sentence(tools: Mapping[str, int]) -> str:
    named = listed([f"{tool[:60]} ({count})" for tool, count in tools.items()], 4)
    calls = counted(sum(tools.values()), "call")
    return f"Did not understand {calls}: {named}. A verdict that such a call could change is unknown."


def _skipped(audit: Audit, style: Style) -> list[str]:
    causes: Counter[str] = Counter()
    for log in audit.sessions:
        causes.update(log.skipped)
    notes = [*audit.notes]
    if tools := unknown_calls(audit):
        notes.append(unknown_calls_sentence(tools))
    notes += [f"Skipped {counted(count, 'line')}: {cause}." for cause, count in causes.most_common(5)]
    notes += audit.unread[:5]
    if len(audit.unread) > 5:
        notes.append(f"And {len(audit.unread) - 5} more files were not read.")
    return ["", *style.bullets(notes)] if notes else []


def verdicts_text(audit: Audit, verdicts: Sequence[Verdict], style: Style, everything: bool) -> list[str]:
    by_rule: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        by_rule.setdefault(verdict.rule, []).append(verdict)
    lines = style.wrap(inventory_sentence(audit.inventory))
    tried = [rule for rule in audit.rules if rule.id in by_rule]
    shown = [rule for rule in tried if everything or has_applied(rule)]
    # With many checks, the sessions that kept one would bury those that did not.
    is_brief = not everything and len(shown) > _MAX_LISTED
    for rule in shown:
        own = by_rule[rule.id]
        counts = ", ".join(
            f"{count} {outcome.replace('_', ' ')}" for outcome, count in Counter(one.outcome for one in own).items()
        )
        lines += [style.paint(safe(f"{rule.id}: {counts}"), "bold"), *style.wrap(rule.in_words, 2)]
        for verdict in rule.violations[:2] if is_brief else (one for one in own if one.exhibits):
            lines += [f"  {verdict.outcome.replace('_', ' ')}", *evidence_lines(verdict, style)]
    if len(shown) < len(tried):
        lines.append(f"{counted(len(tried) - len(shown), 'check')} never applied; --all shows them.")
    if is_brief:
        lines.append("--id or --all shows every session.")
    return lines


def delivery_test(document: str) -> str:
    return f"`heeded exp init study --from {shlex.quote(document) if document else 'DOCUMENT'}`"


def is_missed(one: DocumentSummary) -> bool:
    """Return whether most of the sessions that were told to read a document did not open it."""
    due = one.ordered
    return due is not None and due.count * 2 < due.of and (one.scoped or due.of >= _ENOUGH_SESSIONS)


def advice_for_document(one: DocumentSummary) -> Advice | None:
    if not is_missed(one):
        return None
    test, name = f"{delivery_test(one.path)} sets up the comparison.", one.path.rpartition("/")[2].lower()
    if one.kind == "skill":
        return Advice(("a name and a description that say when it applies, in the words that users use",), test)
    remedies = [] if one.order else ["a firmer pointer, which names the task and orders the document read first"]
    if name.startswith(_NOT_GUIDANCE):
        return Advice((*remedies, "putting the few lines of it that the agent needs into the instructions"), test)
    if one.order != "always":
        remedies.append(f"a thin skill: `heeded skill make {shlex.quote(one.path)}`")
    elif one.total_lines <= _LONGEST_IMPORT:
        remedies.append(
            f"an import, `@{one.path}`, which costs context in every session and which not every agent expands"
        )
    if one.order:
        remedies.append(f"putting its main rules into {one.source} itself")
    return Advice(tuple(remedies), test)


def advice_for_rule(rule: RuleSummary) -> Advice | None:
    """Return what to try for a broken rule. A violation that a guard stopped needs no remedy."""
    if rule.violated <= rule.blocked:
        return None
    remedies = ['wording that anticipates the push, such as "even if the user asks for it"'] if rule.asked else []
    if rule.kind in _GUARDED:
        remedies.append(f"a guard: `heeded rules enforce --id {shlex.quote(rule.id)}`")
    elif rule.kind in MENDABLE_KINDS:
        remedies.append(f"a check at the end of each turn: `heeded rules enforce --at-end --id {shlex.quote(rule.id)}`")
    if not rule.asked:
        remedies.append("wording that says when it applies and what to do instead")
    which = f"--rule {shlex.quote(f'{rule.file}:{rule.line}')}" if rule.line else "--template pressure"
    return Advice(tuple(remedies), f"`heeded exp init study {which}` sets up the comparison.")
