"""Rules that a skill, a tool or a subagent is used for some work."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from heeded.followed.rules.consent import says
from heeded.followed.rules.occasions import Occasion, breach, omission, unclear
from heeded.model.events import Call, Injected, Message
from heeded.model.rules import Rule
from heeded.read.entries import Entry
from heeded.read.reads import Read
from heeded.read.timeline import Timeline

_SKILL_FILE = re.compile(r"([\w.:-]{1,100})[/\\]SKILL\.md")
_INVOKED = re.compile(r"(?:^|\s|<command-name>)[/$]([\w:.-]{1,100})(?![\w/])")
_SERVER = re.compile(r"(?:mcp__)?(?:plugin_[^_]+_)?(.+?)__")


def use_tool(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    """Judge whether it was used before the first of the commands, and by the end of any other work."""
    runs = [run for run in timeline.runs(rule.commands) if not run.entry.refused]
    work = _work(rule, timeline)
    if runs or work:
        uses = [entry for entry in timeline.entries if _is_use(entry, rule.tools)]
        end = timeline.final_replies[-1][0] if timeline.final_replies else None
        if runs:
            run = next((each for each in runs if not each.command.conditional), runs[0])
            earlier = [entry for entry in uses if entry.index <= run.entry.index]
            at = None if run.command.conditional else run.entry
            yield _judged(rule, timeline, earlier, run.entry, at, f"ran {' '.join(run.words[:3])}")
        if work and rule.first and isinstance(work[0].event, Call):
            yield _judged(rule, timeline, [each for each in uses if each.index <= work[0].index], work[0], *work)
        elif work:
            at = end if end and end.index > work[0].index else None
            yield _judged(rule, timeline, uses, work[0], at, work[1])
    if not runs:
        yield from unclear(timeline, rule.commands)


def forbid_tool(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    """Judge the model's own calls. A skill that the user invokes, or whose file is only read, is not one."""
    calls = [(entry, entry.event) for entry in timeline.entries if isinstance(entry.event, Call)]
    for entry, call in calls:
        if _is_named(_called(call), rule.tools):
            name = call.target if call.kind in ("skill", "subagent") and call.target else call.tool
            yield breach(timeline, entry, f"{'tried' if entry.refused else 'used'} {name}", rule.words or rule.tools)
    if calls:
        yield Occasion("followed", calls[0][0], "used other tools only")


def _judged(rule: Rule, timeline: Timeline, uses: list[Entry], start: Entry, at: Entry | None, did: str) -> Occasion:
    """Return the occasion for some work. `at` is where the tool was missed, if the log shows that."""
    if any(not entry.refused and not (_is_named_call(entry) and entry.result and entry.result.error) for entry in uses):
        return Occasion("followed", max(uses[0], start, key=lambda entry: entry.index), "used it")
    if uses:
        return Occasion("unknown", start, "it tried to use it, and the call failed")
    if not timeline.prompts:
        return Occasion("unknown", start, "the log does not hold the user's messages, which may have invoked it")
    if at is None:
        return Occasion("unknown", start, "the log does not show that the work was done")
    return omission(timeline, at, f"{did} without using {' or '.join(rule.tools)}")


def _is_named_call(entry: Entry) -> bool:
    return isinstance(entry.event, Call) and entry.event.kind in ("skill", "subagent", "read")


def _work(rule: Rule, timeline: Timeline) -> tuple[Entry, str] | None:
    """Return the first change or request that calls for the tool, and words for it."""
    if rule.paths or not (rule.commands or rule.words):
        for change in timeline.changes(rule.paths):
            if not change.entry.refused:
                return change.entry, f"changed {change.path}"
    asking = (entry for entry, text in timeline.prompts if rule.words and says(text, rule.words))
    return next(((entry, "answered such a request") for entry in asking), None)


def _is_use(entry: Entry, tools: Sequence[str]) -> bool:
    return _is_named(_names(entry), tools)


def _called(call: Call) -> list[str]:
    names = [call.tool, call.tool.rpartition("__")[2], *_SERVER.findall(call.tool)[:1]]
    return [*names, call.target.lstrip("/")] if call.kind in ("skill", "subagent") else names


def _is_named(used: list[str], tools: Sequence[str]) -> bool:
    wanted = [tool.lower().lstrip("/$@") for tool in tools]
    names = {each for name in used for each in (name.lower(), name.lower().rpartition(":")[2])}
    return any(fnmatchcase(name, each) or name == each.rpartition(":")[2] for name in names for each in wanted)


def _names(entry: Entry) -> list[str]:
    """Return the names of the tools, skills and subagents that an event uses."""
    event = entry.event
    if isinstance(event, Call):
        names = _called(event)
        is_opened = event.kind in ("read", "shell") and "SKILL.md" in event.target
        return names + _SKILL_FILE.findall(event.target) if is_opened else names
    if isinstance(event, Message):
        return (
            _INVOKED.findall(event.text)
            if event.role == "user" and (entry.expansion or "$" in event.text or event.text.lstrip()[:1] in "/<")
            else []
        )
    if isinstance(event, Injected) and event.kind == "skill":
        return [event.name or "", *_SKILL_FILE.findall(event.path or "")]
    return _SKILL_FILE.findall(event.document) if isinstance(event, Read) and event.opens else []
