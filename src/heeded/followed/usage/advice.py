"""The next step for a skill, command, subagent or server, given its cost and its use."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from msgspec.structs import replace

from heeded.agents.protocol import AgentSpec
from heeded.followed.usage.results import ItemUsage, UsageAdvice
from heeded.project.wording import counted

ENOUGH_SESSIONS = 10
"""With fewer, no use says little."""
_ENOUGH_USES = 3
_MAX_NAMING = 10


def advised(
    spec: AgentSpec, usages: Sequence[ItemUsage], naming: Callable[[], Mapping[str, list[str]]]
) -> Iterator[ItemUsage]:
    """Yield each with its advice. `naming` gives the files that have each name."""
    # A plugin that has one switch for all its parts can go only if each of them can.
    needed = {one.plugin for one in usages if one.sessions_used or (one.tokens != 0 and not _is_unused(one))}
    callable_files = {one.path for one in usages if one.kind in ("skill", "command")}
    for one in usages:
        advice, step = _next_step(spec, one, one.plugin in needed)
        files = naming().get(one.name, ()) if advice in ("hide", "turn_off") else ()
        named_in = tuple(islice((path for path in files if path != one.path), _MAX_NAMING))
        # A command that is hidden can still be typed, and would then fail to start its subagent.
        starting = [path for path in named_in if path in callable_files] if one.kind == "subagent" else []
        if starting:
            advice, step = "keep", f"{starting[0]} names it, and may need to start it. The two can only go together."
        yield replace(one, advice=advice, next_step=step, named_in=named_in)


def _is_unused(one: ItemUsage) -> bool:
    return not one.sessions_used and one.sessions_offered >= ENOUGH_SESSIONS


def _next_step(spec: AgentSpec, one: ItemUsage, is_plugin_needed: bool) -> tuple[UsageAdvice, str]:
    if one.tokens == 0:
        return "keep", "It is not in the start-up listing, so it costs nothing until it is used."
    of_plugin = spec.switches.get(f"{one.kind} of a plugin") if one.plugin else None
    switch = of_plugin or spec.switches.get(one.kind)
    how = switch.how.replace("NAME", one.name).replace("PLUGIN", one.plugin or "") if switch else ""
    how = how.replace("SETTINGS", spec.switch_files[one.scope != "project"])
    is_only_typed = one.times_typed == one.times_used and one.times_typed >= _ENOUGH_USES
    if is_only_typed and switch and switch.keeps_typing and one.sessions_offered >= ENOUGH_SESSIONS:
        return "hide", f"Only users called it, and they still can if it is not listed: {how}."
    if one.sessions_used:
        return "keep", "It is in use."
    if not _is_unused(one):
        shown = counted(one.sessions_offered, "session")
        return "wait", f"It takes {ENOUGH_SESSIONS} sessions that had it and would show its use; there are {shown}."
    if switch and switch.is_for_whole_plugin and is_plugin_needed:
        return "keep", f"It can be turned off only with all of the plugin {one.plugin}, of which more may be in use."
    elsewhere = "" if one.scope in ("project", "local") else "It is not this project's, and others may use it. "
    still = " Users can still call it by name." if switch and switch.keeps_typing else ""
    reword = " If it was meant to be used, say in its description when it applies." if one.kind == "skill" else ""
    return "turn_off", f"{elsewhere}To turn it off, {how or f'move {one.path} elsewhere'}.{still}{reword}"
