"""The corrections that recur, in sentences that the audit and the report share."""

from collections import Counter
from collections.abc import Sequence

from heeded.followed.corrections.results import Correction, DraftedLine, FailedStage, LinePlace, Occurrence
from heeded.project.wording import abridged, counted, listed
from heeded.render.style import Style, safe

_MAX_SHOWN, _MAX_QUOTED, _CALL_LENGTH = 5, 2, 60
_STAGES: dict[FailedStage, str] = {
    "not_followed": "in context and not followed",
    "not_read": "not read",
    "not_loaded": "not loaded",
    "written_later": "not yet written",
    "unknown": "of unknown fate",
}
_REMEDIES: dict[FailedStage, str] = {
    "not_followed": "Try firmer wording, or a guard: `heeded rules enforce`.",
    "not_read": "Move it into a file that is always loaded.",
    "not_loaded": "`heeded why {place}` says how to load it.",
    "written_later": "No session that had it shows this correction.",
    "unknown": "`heeded why {place}` says what is known.",
}


def corrections_text(corrections: Sequence[Correction], style: Style, everything: bool) -> list[str]:
    lines = ["", style.paint("Corrected again and again", "bold")] if corrections else []
    # Those that a later instruction has put to rest come last.
    ordered = sorted(corrections, key=lambda one: one.stage == "written_later")
    for one in ordered if everything else ordered[:_MAX_SHOWN]:
        lines += style.wrap(correction_sentence(one), 4, "  -", None if one.stage == "written_later" else "warning")
        for occurrence in one.occurrences if everything else _most_telling(one.occurrences):
            lines += style.wrap(f"{(occurrence.time or '')[:10]} {occurrence_sentence(occurrence)}".strip(), 6)
            lines += [style.paint(f"      {safe(occurrence.log)}:{occurrence.line}", "dim")] if everything else []
        lines += style.wrap(next_step(one), 4)
        if everything and one.draft and one.draft.toml:
            lines += [f"      {safe(line)}" for line in one.draft.toml.splitlines()]
    hidden = len(corrections) - _MAX_SHOWN
    if corrections and not everything:
        more = f"{hidden} more, " if hidden > 0 else ""
        lines += style.wrap(f"--all shows {more}each session, and the checks as TOML.", 4, "  …")
    return lines


def _most_telling(occurrences: Sequence[Occurrence]) -> list[Occurrence]:
    """Return the latest few, but for those of a word or two while there are others."""
    chosen = sorted(occurrences, key=lambda one: len(one.quotation.split()) <= 2)[:_MAX_QUOTED]
    return [one for one in occurrences if one in chosen]


def correction_sentence(one: Correction) -> str:
    by = ", as a model grouped them" if one.found_by == "model" else ""
    return f"In {counted(one.sessions, 'session')}{by}: {one.summary}"


def occurrence_sentence(one: Occurrence) -> str:
    call = abridged(one.after, _CALL_LENGTH)
    said = f'"{one.quotation}"' if one.quotation else "no reason given"
    return f"rejected `{call}`: {said}" if one.prompted == "rejection" else said


def next_step(one: Correction) -> str:
    """Return what covers a correction and how that failed, or else what to add."""
    if one.draft:
        return _addition(one.draft)
    if not (covering := one.covered_by):
        return ""
    place, stages = f"{covering.file}:{covering.line}", Counter(each.stage or "unknown" for each in one.occurrences)
    fates = listed([f"{_STAGES[stage]} in {count}" for stage, count in stages.items()], 5)
    quoted = f' ("{covering.text}")' if covering.text else ""
    return f"{place} covers it{quoted}. It was {fates}. {_REMEDIES[one.stage or 'unknown'].replace('{place}', place)}"


def _addition(draft: DraftedLine) -> str:
    places = listed([_place(place, len(draft.places) > 1) for place in draft.places], 6)
    said = f"No instruction was found that covers it. Add that line {places or 'to a file that your agents load'}."
    if other := draft.contradicts:
        said += f" {other.file}:{other.line} names that command, so change it too."
    return f"{said} Its check: {draft.check_in_words}" if draft.check else f"{said} No check can be drafted for it."


def _place(place: LinePlace, with_agents: bool) -> str:
    where = f'to {place.file}, under "{place.section}"' if place.section else f"at the end of {place.file}"
    where = f"to a new {place.file}" if place.is_new else where
    return f"{where} (for {listed(place.agents, 6)})" if with_agents else where
