"""A judge's price, and its verdicts on past sessions, as text."""

from collections.abc import Iterator

from heeded.followed.judge.running import Quote
from heeded.followed.judge.sessions import JudgedRules
from heeded.project.wording import counted
from heeded.render.money import dollars
from heeded.render.style import Style, safe


def quote_text(quote: Quote) -> str:
    price = "The cost is unknown" if quote.cost is None else f"That is about {dollars(quote.cost)}"
    left = "" if quote.left is None else f" limits.usd leaves {dollars(quote.left)}."
    return (
        f"judging takes {counted(quote.calls, 'call')} to {quote.judge}, with about {quote.tokens:,} tokens of prompts "
        f"(cached or repeated: {quote.cached}). {price}: {quote.basis}.{left}"
    )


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
