"""Scans and probes, for a terminal."""

from heeded.agents import get_agent
from heeded.loaded.scan import Report
from heeded.model.record import LoadRecord
from heeded.project.wording import counted
from heeded.render.findings import findings_text, summary
from heeded.render.loads import skip_notes, table, versions
from heeded.render.style import Style, safe, shorten


def report_text(report: Report, style: Style, everything: bool = False) -> list[str]:
    lines = [*versions(report.records, style), "", *table(report, style, everything)]
    lines += findings_text(report.findings, style, everything)
    notes = [*report.notes, *skip_notes(report)]
    for record in report.records:
        if everything or record.agent in report.in_use or record.evidence != "predicted":
            notes += [f"{record.agent}: {note}" for note in record.notes if record.starts]
            notes += [
                f"{record.agent}: the remote flag {flag.name} is {flag.state}"
                + (f" ({flag.gate})." if flag.gate else ".")
                for flag in record.flags
                if everything or (flag.state in ("off", "unavailable") and record.mode == "none")
            ]
    lines += ["", *(line for note in notes for line in style.wrap(note, 2, "-"))] if notes else []
    for record in report.records:
        lines += _probe(record, style, everything)
    return [*lines, "", *style.wrap(f"{summary(report.findings, report.silenced)} {_next_step(report, everything)}")]


def _probe(record: LoadRecord, style: Style, everything: bool) -> list[str]:
    notes = record.probe
    if notes is None:
        return []
    name = f"{get_agent(record.agent).spec.title} {record.version}"
    arrived = counted(sum(load.reached for load in record.loads), "file")
    if notes.subagent:
        verdict = f"{name} gave the subagent {notes.subagent} text from {arrived}."
    elif notes.disagreements:
        verdict = f"{name} differs from the prediction on {counted(len(notes.disagreements), 'file')}:"
    else:
        verdict = f"{name} sent what was predicted: text from {arrived}."
    lines = ["", *(style.paint(line, "error" if notes.disagreements else "good") for line in style.wrap(verdict))]
    for one in notes.disagreements:
        lines += style.wrap(f"{one.path}: predicted {one.predicted}; probed {one.observed}.", 4, "  -")
    lines += [f"  In no file: {shorten(safe(text), style.width - 14)}" for text in notes.unattributed]
    for label, sentences in (("Changed:", notes.changed if everything else ()), ("Not seen:", notes.unseen)):
        lines += style.wrap(f"{label} {' '.join(sentences)}", 2) if sentences else []
    return lines


def _next_step(report: Report, everything: bool) -> str:
    steps = []
    probed = report.records[0].probe is not None
    if not everything and (probed or any(one.severity == "info" for one in report.findings)):
        steps.append("--all shows notes and what the probe changed" if probed else "--all shows the notes")
    if any(one.severity != "info" for one in report.findings):
        steps.append("`heeded fix` offers edits")
    if not probed:
        steps.append("`heeded probe` checks this with the real agents")
    return "; ".join(steps) + "." if steps else ""
