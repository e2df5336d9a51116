"""The list of stored records."""

from collections.abc import Sequence

from heeded.loaded.record.store import StoredRecord
from heeded.render.style import Style


def records_table(stored: Sequence[StoredRecord], style: Style) -> list[str]:
    if not stored:
        return style.wrap("There is no record to list. `heeded hook install` or `heeded record -- AGENT` makes them.")
    rows = [["project", "id", "UTC", "agent", "evidence", "mode", "digest"]]
    for record in (one.record for one in stored):
        if run := record.run:
            when = run.started[5:16].replace("T", " ")
            rows.append(
                [run.project, run.id[:8], when, record.agent, record.evidence, record.mode, record.digest[7:14]]
            )
    return [*style.table(rows), "", "`heeded diff ID ID` compares two; `heeded records show ID` prints one."]
