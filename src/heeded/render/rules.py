"""What `rules try` prints."""

from collections import Counter
from collections.abc import Sequence

from heeded.model.rules import Verdict
from heeded.render.audits import evidence_lines
from heeded.render.style import Style, safe


def verdicts_text(verdicts: Sequence[Verdict], style: Style) -> list[str]:
    lines = []
    for rule in dict.fromkeys(verdict.rule for verdict in verdicts):
        own = [verdict for verdict in verdicts if verdict.rule == rule]
        counts = ", ".join(
            f"{count} {outcome.replace('_', ' ')}" for outcome, count in Counter(one.outcome for one in own).items()
        )
        lines.append(style.paint(safe(f"{rule}: {counts}"), "bold"))
        for verdict in (one for one in own if one.exhibits):
            lines += [f"  {verdict.outcome.replace('_', ' ')}", *evidence_lines(verdict, style)]
    return lines or ["There are no rules; `heeded rules suggest` drafts some."]
