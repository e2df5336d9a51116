"""The judge's price, its results and its disputes, as text."""

from collections.abc import Iterator, Sequence

from heeded.experiment.judging.bench import CUT_OFF, Quote
from heeded.experiment.judging.disputes import Dispute
from heeded.experiment.judging.sessions import JudgedRules
from heeded.experiment.judging.trials import Judged
from heeded.project.wording import counted
from heeded.render.money import dollars
from heeded.render.style import Style, safe, shorten

_MARGIN, _MAX_SHOWN = 10, 600


def quote_text(quote: Quote) -> str:
    price = "The cost is unknown" if quote.cost is None else f"That is about {dollars(quote.cost)}"
    left = "" if quote.left is None else f" limits.usd leaves {dollars(quote.left)}."
    return (
        f"judging takes {counted(quote.calls, 'call')} to {quote.judge}, with about {quote.tokens:,} tokens of prompts "
        f"(cached or repeated: {quote.cached}). {price}: {quote.basis}.{left}"
    )


def judged_text(result: Judged, style: Style) -> Iterator[str]:
    left = sum(result.not_judged.values())
    yield from style.wrap(
        f"The judge ({result.quote.judge}) passed {counted(result.passed, 'trial')} and failed {result.failed}; "
        f"{left} not judged, {result.waiting} waiting. Cost so far: {dollars(result.cost)}."
    )
    for fault, number in result.not_judged.items():
        more = " judge.max_tokens sets that limit." if fault == CUT_OFF else ""
        yield from style.wrap(f"{number} not judged, as {fault}; --retry asks again.{more}", 2, "-")
    if result.cap_reached:
        yield from style.wrap("Another call would pass limits.usd, which trials and judge share; raise it.", 2, "-")
    if result.hidden:
        yield from style.wrap(
            f"In {counted(result.hidden, 'trial')}, references to the guidance were taken out.", 2, "-"
        )
    if result.hints:
        words = ", ".join(f"{word} ({number})" for word, number in sorted(result.hints.items()))
        yield from style.wrap(f"These may still give the arm away: {words}. judge.mask hides more names.", 2, "-")
    if result.disputes:
        yield from style.wrap(
            f"Grader and judge disagree on {counted(result.disputes, 'trial')}; --queue shows them.", 2, "-"
        )
    if result.revisions:
        rows = [
            [one.task, one.arm, f"{one.original}/{one.trials}", f"{one.revised}/{one.trials}", str(one.flipped)]
            for one in result.revisions
        ]
        yield ""
        yield from style.table([["task", "arm", "original rubric", "revised rubric", "flipped"], *rows])


def queue_text(disputes: Sequence[Dispute], style: Style, everything: bool) -> Iterator[str]:
    waiting = [one for one in disputes if one.adjudication is None]
    for one in disputes if everything else waiting:
        yield style.paint(safe(f"{one.trial}  {one.task}"), "bold")
        parts = {
            "rule": one.item.rule,
            "facts": one.item.facts,
            "work": one.item.work if everything else shorten(one.item.work, _MAX_SHOWN),
            "grader": f"{one.grader} ({'; '.join(one.checks)})",
            "judge": f'{one.judge.verdict}: {one.judge.reason} "{one.judge.quote}"',
        }
        if decided := one.adjudication:
            parts["decided"] = f"{decided.verdict} by {decided.decider}: {decided.reason}"
        for label, text in parts.items():
            yield from style.wrap(" ".join(text.split()), _MARGIN, label) if text else ()
        yield ""
    yield f"Disputes: {len(waiting)} open, {len(disputes) - len(waiting)} decided."
    if waiting:
        yield 'Decide one with: --decide ID pass|fail --by NAME --reason "…"'


def judged_rules_text(result: JudgedRules, style: Style, everything: bool) -> Iterator[str]:
    yield ""
    if not result.rules:
        yield "No rule is left for a judge."
        return
    yield from style.wrap(f"Rules judged by {result.quote.judge}. These are a model's opinions, not measurements.")
    rows = [
        [f"{one.file}:{one.line} {one.text}", *map(str, (one.followed, one.violated, one.not_applicable, one.unknown))]
        for one in result.rules
    ]
    yield from style.table([["rule", "followed", "violated", "n/a", "unknown"], *rows], right=True)
    for rule in result.rules:
        for violation in rule.violations[: None if everything else 1]:
            yield from style.wrap(f'{rule.file}:{rule.line}: {violation.reason} "{violation.quote}"', 2, "-")
            yield f"  {safe(violation.session)}"
    yield f"Cost of these judgements: {dollars(result.cost)}."
