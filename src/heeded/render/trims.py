"""The advice on each section, and the edits that follow it, for a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from heeded.project.wording import counted, lines_named, listed
from heeded.render.fixes import changes_text, how_to_apply
from heeded.render.style import Style, safe
from heeded.trim.results import LONG_SECTION, SectionAdvice, SectionMove, TrimPlan

_TONES = {"delete": "error", "guard": "warning", "scope": "info", "skill": "info"}
_LARGEST_KEPT = 12
"""Of the sections that stay, so many get a row for each file."""
_CAVEAT = "Tokens are estimated as bytes / 4. Size is a cost: it does not say what will be followed."


def advice_text(plan: TrimPlan, style: Style, everything: bool) -> list[str]:
    if not plan.sections:
        return style.wrap("No agent gets an instruction file at start-up here. `heeded scan` says why.")
    lines = []
    for path, own in groupby(plan.sections, lambda each: each.path):
        lines += [*_table(path, _folded(list(own)), plan.sessions, style, everything), ""]
    held = {(move.path, move.lines[0][0]): move for move in plan.moves}
    for group in (each for each in _folded(plan.sections) if everything or each[0].advice != "keep"):
        first, size = group[0], sum(each.tokens for each in group)
        title = f"{first.path}:{first.lines[0][0]} {_title(first)}, {counted(size, 'token')}. {first.evidence}"
        lines += style.wrap(title, 8, first.advice, _TONES.get(first.advice))
        step = first.command and f"Run `{first.command}`."
        if move := held.get((first.path, first.lines[0][0])):
            step = f"--apply leaves it: {move.held_back}." if move.held_back else _destination(move)
        lines += style.wrap(step, 8) if step else []
    summary = " ".join([*_basis(plan), *_prospect(plan, everything), _CAVEAT])
    return [*lines, *([""] if lines[-1] else []), *style.bullets(plan.notes), *style.wrap(summary)]


def _folded(sections: Sequence[SectionAdvice]) -> list[list[SectionAdvice]]:
    """Return the sections in groups, each of those that move together."""
    groups: list[list[SectionAdvice]] = []
    for section in sections:
        if section.part_of is None:
            groups.append([])
        groups[-1].append(section)
    return groups


def _title(section: SectionAdvice) -> str:
    return f'"{section.heading}"' if section.heading else "(before the first heading)"


def _table(path: str, groups: list[list[SectionAdvice]], sessions: int, style: Style, everything: bool) -> list[str]:
    kept = sorted((each[0] for each in groups if each[0].advice == "keep"), key=lambda each: -each.tokens)
    hidden = set() if everything or len(kept) <= _LARGEST_KEPT + 1 else set(kept[_LARGEST_KEPT:])
    total = sum(each.tokens for group in groups for each in group)
    evidence = ["relevant", "broken"] if sessions else []
    rows: list[list[str | tuple[str, str | None]]] = [
        [f"{path} (≈ {total:,} tokens)", "lines", "tokens", *evidence, "advice"]
    ]
    for group in (each for each in groups if each[0] not in hidden):
        first, checks = group[0], [check for each in group for check in each.verdicts]
        known = [each.relevant for each in group if each.relevant is not None]
        relevant = f"{'≥ ' if len(known) > 1 else ''}{max(known):,} of {sessions:,}" if known else "?"
        worst = max(checks, key=lambda check: (check.violated, check.followed), default=None)
        broken = f"{worst.violated:,} of {worst.violated + worst.followed:,}" if worst else "-"
        span, size = f"{first.lines[0][0]}-{group[-1].lines[0][1]}", sum(each.tokens for each in group)
        figures = [relevant, broken] if sessions else []
        rows.append([_title(first).strip('"'), span, f"{size:,}", *figures, (first.advice, _TONES.get(first.advice))])
    if hidden:
        size = sum(each.tokens for each in hidden)
        rows.append([f"{len(hidden):,} smaller sections", "", f"{size:,}", *[""] * len(evidence), "keep"])
    return style.table(rows, right=True)


def _destination(move: SectionMove) -> str | None:
    stays = f" The ban in {lines_named(move.stays)} also stays where it is." if move.stays else ""
    return f"It would go to {listed(move.to)}.{stays}" if move.to else None


def _basis(plan: TrimPlan) -> Iterator[str]:
    if plan.sessions:
        yield f"This rests on the files and {counted(plan.sessions, 'session')}."
        yield "A section is relevant where its checks applied, or its commands or paths were used; ? has none of these."
    else:
        yield "There are no sessions of this repository, so this rests on the files alone; --logs names some."


def _prospect(plan: TrimPlan, everything: bool) -> Iterator[str]:
    if plan.changes:
        yield f"Adding `--apply` shows the edits, which would save {_savings(plan)}."
    elif all(each.advice == "keep" for each in plan.sections):
        yield "The evidence shows nothing that can go."
    if long := [each for each in plan.sections if each.advice == "keep" and each.tokens >= LONG_SECTION]:
        yield f"Give the topics of {listed([_title(each) for each in long])} headings, so that each can be judged."
    if not everything:
        yield "--all says why each section stays."


def _savings(plan: TrimPlan) -> str:
    changed = [each for each in plan.savings if each.before != each.after]
    figures = [f"{each.before - each.after:,} of {each.before:,} for {each.agent}" for each in changed]
    return f"these tokens in every session: {listed(figures, len(figures))}" if figures else "no tokens"


def edits_text(plan: TrimPlan, style: Style) -> list[str]:
    sentences = [_sentence(move) for move in plan.moves if not move.held_back]
    return changes_text(sentences, plan.changes, plan.root, style) if plan.changes else []


def _named(move: SectionMove) -> str:
    return f'"{move.heading}" ({move.path}:{move.lines[0][0]})' if move.heading else f"the start of {move.path}"


def _sentence(move: SectionMove) -> str:
    if move.advice == "delete":
        return f"Delete {_named(move)}"
    stays = f". The ban in {lines_named(move.stays)} also stays where it is" if move.stays else ""
    return f"Move {_named(move)} to {listed(move.to) or 'the file that takes its copy'}{stays}"


def outcome_text(plan: TrimPlan, applied: bool, style: Style) -> list[str]:
    left = [f"Left as it is: {_named(move)}, since {move.held_back}." for move in plan.moves if move.held_back]
    guards = dict.fromkeys(f"Not edited: `{each.command}` sets up a guard." for each in plan.sections if each.command)
    lines = style.bullets([*left, *guards, *plan.notes])
    if not plan.changes:
        return [*lines, *style.wrap("Nothing to change.")]
    agents = listed([each.agent for each in plan.savings], len(plan.savings))
    if applied:
        said = (
            f"Applied. A new scan confirms that {agents} can still get each instruction. That saves {_savings(plan)}."
        )
    else:
        said = f"Nothing was changed. {how_to_apply('--apply --yes')} That would save {_savings(plan)}."
    test = "Whether the model does as well with less is not known. Before you commit, test that by experiment:"
    return [
        *lines,
        *style.wrap(f"{said} {test if plan.experiment else ''}"),
        *filter(None, [plan.experiment and f"  {safe(plan.experiment)}"]),
    ]
