"""Each skill, command, subagent and server against its use, in a table and in sentences that the report uses too."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from heeded.followed.usage.advice import ENOUGH_SESSIONS
from heeded.followed.usage.results import ItemUsage, UsageAdvice, UsageKind
from heeded.project.wording import counted, listed
from heeded.render.style import Style

_MAX_ROWS = 8
_NOUNS: dict[UsageKind, str] = {"skill": "skill", "command": "command", "subagent": "subagent", "mcp": "server"}
_ORDER: tuple[UsageAdvice, ...] = ("turn_off", "hide", "keep", "wait")
HEADING = ("kind", "≈ tokens", "uses", "sessions", "last used", "advice")


def usage_text(usages: Sequence[ItemUsage], style: Style, everything: bool) -> list[str]:
    lines: list[str] = []
    every_shown: list[ItemUsage] = []
    inner = Style(style.width - 2, style.colour)
    for agent, own in by_agent(usages).items():
        shown = own if everything else _most_telling(own)
        every_shown += shown
        lines += inner.wrap(usage_sentence(agent, own))
        lines += inner.table([["", *HEADING], *map(usage_cells, shown)], right=True) if shown else []
        lines += [f"… and {len(own) - len(shown)} more; --all shows them"] if 0 < len(shown) < len(own) else []
        lines += inner.bullets(next_steps(own, shown))
    lines += [line for note in usage_notes(every_shown) for line in inner.painted(note, "dim")]
    return ["", style.paint("Cost against use", "bold"), *(f"  {line}" for line in lines)] if lines else []


def by_agent(usages: Sequence[ItemUsage]) -> dict[str, list[ItemUsage]]:
    """Return each agent's items, first those that could go. A server's unknown cost is likely to be the largest."""

    def rank(one: ItemUsage) -> tuple[bool, int, bool, int]:
        return one.tokens == 0, _ORDER.index(one.advice), one.tokens is not None, -(one.tokens or 0)

    return {agent: sorted(own, key=rank) for agent, own in groupby(usages, key=lambda one: one.agent)}


def _most_telling(usages: Sequence[ItemUsage]) -> list[ItemUsage]:
    """Return a few of those that cost something. Where there is too little evidence, only servers are worth a row."""
    telling = [one for one in usages if one.tokens != 0 and (one.advice != "wait" or one.kind == "mcp")]
    in_use = [one for one in telling if one.sessions_used]
    kept = {*sorted(in_use, key=lambda one: -one.sessions_used)[:2]}
    kept.update([one for one in telling if one not in kept][: _MAX_ROWS - len(kept)])
    return [one for one in telling if one in kept]


def usage_sentence(agent: str, usages: Sequence[ItemUsage]) -> str:
    kinds = Counter(one.kind for one in usages)
    has = listed([counted(kinds[kind], noun) for kind, noun in _NOUNS.items() if kinds[kind]], len(_NOUNS))
    unused = [one for one in usages if not one.sessions_used and one.sessions_offered >= ENOUGH_SESSIONS]
    used = sum(bool(one.sessions_used) for one in usages)
    parts = [f"{used} used"] if used else []
    parts += [f"{len(unused)} not used in {ENOUGH_SESSIONS} or more sessions ({_cost(unused)})"] if unused else []
    new = sum(not (one.sessions_offered or one.sessions_unknown) for one in usages)
    parts += [f"{new} that no session had"] if new else []
    if rest := len(usages) - used - len(unused) - new:
        parts.append(f"{rest} with too few sessions to tell")
    return f"{agent} has {has} ({_cost(usages)} in every session): {', '.join(parts)}."


def _cost(usages: Sequence[ItemUsage]) -> str:
    known = [one.tokens for one in usages if one.tokens is not None]
    unknown = [counted(len(usages) - len(known), "unmeasured server")] if len(known) < len(usages) else []
    return " and ".join([*([f"≈ {counted(sum(known), 'token')}"] if known else []), *unknown])


def usage_cells(one: ItemUsage) -> list[str]:
    """Return its name, and a cell for each of `HEADING`."""
    most = f"-{one.sessions_offered + one.sessions_unknown:,}" if one.sessions_unknown else ""
    return [
        one.name + ("" if one.scope in ("project", "local") else "*"),
        _NOUNS[one.kind],
        "?" if one.tokens is None else f"{one.tokens:,}",
        "?" if one.times_used is None else f"{one.times_used:,}",
        f"{one.sessions_used:,} of {one.sessions_offered:,}{most}",
        (one.last_used or "-")[:10],
        one.advice.replace("_", " "),
    ]


def next_steps(usages: Sequence[ItemUsage], shown: Sequence[ItemUsage]) -> list[str]:
    """Return one step for each group of items that are switched alike, if one of them is shown."""
    groups: dict[tuple[str, str], list[ItemUsage]] = {}
    for one in (one for one in usages if one.advice in ("turn_off", "hide") or _is_kept_unused(one)):
        alike = (one.plugin or one.kind) if one.advice == "keep" else one.next_step.replace(one.name, "")
        groups.setdefault((one.advice, alike), []).append(one)
    steps, visible = [], set(shown)
    for group in groups.values():
        first, *rest = sorted(group, key=lambda one: one not in visible)
        if first not in visible:
            continue
        said = [f"{first.name}: {first.next_step}"]
        said += [f"Do the same for {listed([one.name for one in rest])}."] if rest else []
        if named := [one for one in (first, *rest) if one.named_in and one.advice != "keep"]:
            more = f", and instructions name {len(named) - 1} more" if named[1:] else ""
            said.append(f"Look first: {named[0].named_in[0]} names {named[0].name}{more}.")
        steps.append(" ".join(said))
    return steps


def _is_kept_unused(one: ItemUsage) -> bool:
    return one.advice == "keep" and one.tokens != 0 and not one.sessions_used


def usage_notes(usages: Sequence[ItemUsage]) -> list[str]:
    notes = []
    if usages:
        notes.append("Sessions: those that used it, of those that had it.")
    if any(one.sessions_unknown for one in usages):
        notes.append("A range adds those that may have had it, or whose logs may not show a use.")
    if any(one.scope not in ("project", "local") for one in usages):
        notes.append("* Not this project's own; its use in other projects is not counted.")
    if any(one.tokens is None for one in usages):
        notes.append(
            "`heeded probe --run-hooks` measures a server, and `heeded record` keeps a measurement for this table."
        )
    return [" ".join(notes)] if notes else []
