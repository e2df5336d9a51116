"""Results in Markdown, as a comment on a pull request or a job's summary. It fits into one of GitHub's comments."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from heeded.agents import get_agent
from heeded.loaded.compare.changes import FATES, AgentChanges
from heeded.loaded.compare.check import Check
from heeded.loaded.compare.diff import Comparison, Diff
from heeded.loaded.findings.collect import by_cause
from heeded.loaded.scan import Report, Uncounted
from heeded.model.findings import Finding
from heeded.render.changes import LABELS, counts, have_changed, once_each
from heeded.render.gates import diff_sections
from heeded.render.scans import likewise, summary
from heeded.render.style import markdown_text, safe, shorten
from heeded.render.uncounted import new_sentence, uncounted_sentence

NOTHING_TO_REVIEW = "<!-- heeded: nothing to review -->"
"""The action starts no comment for a result that ends with this."""
# GitHub takes 65,536 characters. Each of the three lists has a share, so that no long one pushes out the others.
_LIST_BYTES = 18_000
_LONGEST_QUOTE, _LONGEST_SENTENCE, _MAX_PLACES = 160, 800, 6


def result_comment(result: Report | Check, checked: str) -> list[str]:
    changes = result.changes if isinstance(result, Check) else ()
    since = result.since if isinstance(result, Check) else ""
    lines = [f"### heeded: {summary(result.findings)}", ""]
    lines += [checked, ""] if checked else []
    lines += [*_findings(result.findings), *_changes(changes, since)]
    if not have_changed(changes):
        lines += [
            "| agent | version | evidence | mode | files | their bytes in every session |",
            "|---|---|---|---|--:|--:|",
        ]
        for record in result.records:
            sizes = [load.bytes for load in record.loads if load.reached]
            cells = [
                record.agent,
                _text(record.version, 40),
                record.evidence,
                record.mode,
                len(sizes),
                f"{sum(sizes):,}",
            ]
            lines.append(_row(cells))
        lines.append("")
    uncounted = result.uncounted if isinstance(result, Check) else _uncounted(result)
    lines += [uncounted_sentence(uncounted), ""]
    return _ending(lines, result.notes, result.findings, changes)


def comparison_comment(comparison: Comparison, baseline: str) -> list[str]:
    changes, new = comparison.instruction_changes, comparison.new_findings
    title = "The instructions change." if have_changed(changes) else "No instruction changes."
    lines = [f"### heeded: {title} New: {summary(new).lower()}", "", *_findings(new), *_changes(changes, baseline)]
    added = new_sentence(comparison.new_uncounted)
    lines += [_text(added), ""] if added else []
    lines += [uncounted_sentence(_uncounted(comparison.subject)), ""] if added or have_changed(changes) else []
    ending = _ending(lines, comparison.subject.notes, new, changes)
    return [line for line in ending if line != NOTHING_TO_REVIEW] if added else ending


def _uncounted(report: Report) -> dict[str, tuple[Uncounted, ...]]:
    costs = report.costs[: len(report.records)]
    return {cost.agent: cost.uncounted for cost in costs if cost.agent in report.in_use or not report.in_use}


def diff_comment(diff: Diff, first: str) -> list[str]:
    gravest = next(one for one in diff.diffs if one.verdict == diff.verdict)
    lines = [f"### heeded: {gravest.summary}", "", *_changes(diff.changes, first)]
    items = []
    for one in (one for one in diff.diffs if one.verdict != "same" or not diff.changes):
        # Where the instructions are known, the table tells more than the files.
        details = [
            f"  - {title}: {_text(text)}"
            for title, texts in diff_sections(one).items()
            if title != "Project" or not have_changed(diff.changes)
            for text in texts
        ]
        gained = f" B has {one.tokens_gained:+,} tokens of instructions in every session." if one.tokens_gained else ""
        items += [[f"- **{_text(one.agent, 80)}**: {one.summary}{gained}"], *([line] for line in details)]
    return [*lines, *_fitting(items)]


def _ending(
    lines: list[str], notes: Sequence[str], findings: Sequence[Finding], changes: Sequence[AgentChanges]
) -> list[str]:
    lines += _fitting([[f"- {_text(note)}"] for note in notes])
    is_quiet = not have_changed(changes) and all(one.severity == "info" for one in findings)
    return [*lines, NOTHING_TO_REVIEW] if is_quiet else lines


def _findings(findings: Sequence[Finding]) -> list[str]:
    rows = []
    for one, *others in by_cause(one for one in findings if one.severity != "info"):
        place = _text(one.path) + (f":{one.line}" if one.line else "")
        happens = " ".join([one.message, *likewise(one, others, _MAX_PLACES)])
        rows.append([_row([one.severity, one.check, place, _text(happens), _text(one.fix)])])
    heading = ["| severity | check | place | what happens | fix |", "|---|---|---|---|---|"]
    return [*heading, *_fitting(rows)] if rows else []


def _changes(changes: Sequence[AgentChanges], since: str) -> list[str]:
    if not have_changed(changes):
        return []
    tallies = [counts(one) for one in changes]
    always = ("added", "removed", "moved", "cut")
    fates = [fate for fate in reversed(FATES) if fate in always or any(tally[fate] for tally in tallies)]
    lines = [f"**Changes since {_text(since, 100)}**", ""]
    lines += [
        _row(["agent", "≈ tokens of instructions in every session", *map(LABELS.get, fates)]),
        "|---" + "|--:" * (len(fates) + 1) + "|",
    ]
    for one, tally in zip(changes, tallies, strict=True):
        gained = "change unknown" if one.tokens_gained is None else f"{one.tokens_gained:+,}"
        title = get_agent(one.agent).spec.title
        lines.append(_row([title, f"{one.tokens:,} ({gained})", *(f"{tally[fate]:,}" for fate in fates)]))
    return [*lines, "", *_fitting(list(_items(changes)))]


def _items(changes: Sequence[AgentChanges]) -> Iterator[list[str]]:
    for one, sentence in once_each(changes):
        # A move changes no word.
        quotes = [f"  - “{_quoted(quote)}”" for quote in one.quotes if one.fate != "moved"]
        more = [f"  - and {one.count - len(quotes):,} more"] if 0 < len(quotes) < one.count else []
        yield [f"- **{LABELS[one.fate].capitalize()}**: {_text(sentence)}", *quotes, *more]


def _fitting(items: Sequence[list[str]]) -> list[str]:
    """Return the lines of as many items as there is room for, and say how many are left."""
    sizes = accumulate(len("\n".join([*item, ""]).encode(errors="replace")) for item in items)
    kept = sum(size <= _LIST_BYTES for size in sizes)
    more = ["", f"And {len(items) - kept:,} more; `--format json` has all."] if items[kept:] else []
    return [*(line for item in items[:kept] for line in item), *more, ""] if items else []


def _text(text: str, longest: int = _LONGEST_SENTENCE) -> str:
    # Masking comes first, since a secret that is cut short is not found.
    return markdown_text(shorten(safe(text), longest))


def _quoted(instruction: str) -> str:
    text = safe(instruction).replace("**", "")
    return markdown_text(f"{text[:_LONGEST_QUOTE]}…" if text[_LONGEST_QUOTE:] else text)


def _row(cells: Sequence[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"
