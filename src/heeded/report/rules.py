"""What `rules suggest` and `rules try` print."""

import json
from collections import Counter
from collections.abc import Sequence

import msgspec

from heeded.auditing.rules.drafts import Suggestions
from heeded.model.rules import Verdict
from heeded.report.audits import evidence_lines
from heeded.report.style import Style, safe
from heeded.scanning.wording import counted


def drafts_toml(suggestions: Suggestions) -> list[str]:
    """Ready for `heeded.toml`: what is not confident is commented out."""
    lines, unchecked = [], suggestions.unchecked
    for draft in suggestions.drafts:
        fields = [
            f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in msgspec.to_builtins(draft.rule).items()
        ]
        doubt = "" if draft.confident else ": its sentence has a condition or scope that this leaves out"
        lines += [
            f"# {draft.rule.file}:{draft.line}{doubt}",
            *(("" if draft.confident else "# ") + each for each in ["[[rule]]", *fields]),
            "",
        ]
    lines += [f"# No check for {counted(len(unchecked), 'other rule')}:"] * bool(unchecked)
    lines += [f"#   {one.file}:{one.line}  {one.text[:70]}" for one in unchecked]
    return [safe(line) for line in lines] or ["# No rules were found."]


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
