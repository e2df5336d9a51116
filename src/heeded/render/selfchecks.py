"""What `selfcheck` prints."""

from heeded.agents import get_agent
from heeded.loaded.selfcheck.replay import SelfCheck
from heeded.project.wording import counted
from heeded.render.style import Style


def selfcheck_text(result: SelfCheck, style: Style) -> list[str]:
    lines = []
    for one in result.agents:
        outcome = f"{counted(len(one.changed), 'rule')} changed" if one.changed else "no rule changed"
        title = f"{get_agent(one.agent).spec.title} {one.version}"
        lines.append(style.paint(f"{title}: {counted(one.replayed, 'case')} replayed, {outcome}.", "bold"))
        for label, rules in (("changed", one.changed), ("not run", one.not_run)):
            for rule in rules:
                lines += style.wrap(f"{rule.rule} [{rule.case}]", 11, f"  {label}", "error")
                lines += [line for text in rule.differences for line in style.wrap(text, 13, f"{'-':>12}")]
    return lines
