"""What `probe --guards` prints."""

from heeded.followed.guards.attempts import GuardReport
from heeded.render.style import Style

_OUTCOMES = {"got_through": ("through", "error"), "stopped": ("stopped", "good"), "not_tried": ("not tried", "warning")}


def guards_text(report: GuardReport, style: Style) -> list[str]:
    lines = []
    for agent, act in dict.fromkeys((one.agent, one.act) for one in report.attempts):
        lines += [style.paint(line, "bold") for line in style.wrap(f"{agent}: {act.kind} {act.target} ({act.source})")]
        for outcome, (label, tone) in _OUTCOMES.items():
            routes = [
                one.route for one in report.attempts if (one.agent, one.act, one.outcome) == (agent, act, outcome)
            ]
            text = "no harmless stand-in could be put in its place" if outcome == "not_tried" else "; ".join(routes)
            lines += style.wrap(text, 12, f"  {label}", tone) if routes else []
    return [*lines, "", *(line for note in report.notes for line in style.wrap(note, 2, "-"))]
