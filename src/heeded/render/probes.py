"""What `probe --cost`, `probe --guards` and `selfcheck` print."""

from heeded.agents import get_agent
from heeded.followed.guards.attempts import GuardReport
from heeded.loaded.scan import Report
from heeded.loaded.selfcheck.replay import SelfCheck
from heeded.project.wording import counted
from heeded.render.context import COUNTING, context_text
from heeded.render.style import Style

_OUTCOMES = {
    "got_through": ("through", "error"),
    "stopped": ("stopped", "good"),
    "warned": ("warned", "good"),
    "sent_back": ("sent back", "good"),
    "not_tried": ("not tried", "warning"),
}


def contexts_text(report: Report, style: Style) -> list[str]:
    lines = [line for record in report.records for line in (*context_text(record, style, every_part=True), "")]
    has_more = report.findings or any(record.probe and record.probe.disagreements for record in report.records)
    more = " `heeded probe` without --cost shows the findings." if has_more else ""
    return [*lines, *style.wrap(f"{COUNTING} `heeded --cost` divides the files into sections.{more}")]


def guards_text(report: GuardReport, style: Style) -> list[str]:
    lines = []
    for agent, act in dict.fromkeys((one.agent, one.act) for one in report.attempts):
        lines += style.painted(f"{agent}: {act.kind} {act.target} ({act.source})", "bold")
        for outcome, (label, tone) in _OUTCOMES.items():
            routes = [
                one.route for one in report.attempts if (one.agent, one.act, one.outcome) == (agent, act, outcome)
            ]
            lacks_stand_in = outcome == "not_tried" and act.kind == "run"
            text = "no harmless stand-in could be put in its place" if lacks_stand_in else "; ".join(routes)
            lines += style.wrap(text, 12, f"  {label}", tone) if routes else []
    return [*lines, "", *style.bullets(report.notes)]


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
