"""The guard hook: one call, judged by the audit's own rules before it runs."""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from heeded.agents.protocol import Guards
from heeded.followed.guards.guarded import HOOKED_KINDS, guarded_rules
from heeded.followed.guards.readings import readings
from heeded.followed.guards.state import GuardState, guards_of, read_state
from heeded.followed.rules.judge import judge
from heeded.model.errors import HeededError, InputError
from heeded.model.events import Call, Result
from heeded.model.rules import Rule
from heeded.on_disk.anchors import quotation
from heeded.project.setup import Setup
from heeded.read.files import MatchedFiles
from heeded.read.timeline import Entry, ProjectFiles, Timeline
from heeded.shell.files import WRITING_PROGRAMS
from heeded.shell.matching import pattern_words
from heeded.system.git import main_checkout
from heeded.system.world import World

_MAX_WARNINGS = 3
# A command in a branch counts as tried, as it does in the log of a call that was refused.
_REFUSED = Result(line=0, id="", text="", error=True, refused=True)


class Answer(NamedTuple):
    refusal: str | None = None
    """Why the call must not run, for the model."""
    question: str | None = None
    """Why the user must approve it."""
    warning: str | None = None
    """What is wrong with the guards, for the user."""


def answer(setup: Setup, ids: Sequence[str], payload: dict[str, Any]) -> Answer:
    guards = guards_of(setup.single())
    call, folders = guards.attempt(payload, setup.variables)
    worlds = [setup.open(folder) for folder in dict.fromkeys(folders) if os.path.isdir(folder)]
    question, warnings = None, []
    for world in {world.root: world for world in worlds}.values():
        rules, troubles = _rules(world, guards, ids, is_own=world.root == worlds[-1].root)
        warnings += troubles
        for rule in rules:
            try:
                timeline = _timeline(world, worlds[0].cwd, call, rule)
                if rule.kind in HOOKED_KINDS and judge(rule, timeline, world.env).outcome == "violated":
                    return Answer(refusal=f"Blocked by {_quoted(world, rule)}")
                if rule.kind == "ask_first" and guards.HOOK_CAN_ASK and timeline.runs(rule.commands):
                    question = f"This needs your approval, by {_quoted(world, rule)}"
            except HeededError as error:
                warnings.append(f"The rule {rule.id} could not be checked: {error}.")
    shown = list(dict.fromkeys(warnings))[:_MAX_WARNINGS]
    return Answer(question=question, warning=f"heeded: {' '.join(shown)} See `heeded check`." if shown else None)


def _rules(world: World, guards: Guards, ids: Sequence[str], is_own: bool) -> tuple[list[Rule], list[str]]:
    """The rules to hold a call to, and what is wrong. `is_own` is false for a project that the shell has moved to."""
    troubles = []
    try:
        state = _state(world, guards)
    except InputError as error:
        state, troubles = None, [f"{error}."]
    if state is None and not ids:
        if not is_own:
            return [], []
        troubles = troubles or [f"{guards.STATE_FILE} is missing, so the hook guards the rules as they are written."]
    guarded = guarded_rules(world, state, ids)
    return guarded.rules, [*guarded.unreadable, *guarded.lost, *troubles] if is_own or state else []


def _state(world: World, guards: Guards) -> GuardState | None:
    """The project's record. All worktrees run the hook, also those that the record is not committed to."""
    return read_state(world, guards) or read_state(world, guards, main_checkout(world.disk, world.root))


def _timeline(world: World, cwd: str, call: Call, rule: Rule) -> Timeline:
    patterns = [pattern_words(each) for each in rule.instead_of or rule.commands]
    entries = [Entry(each, "", _REFUSED) for each in readings(call, patterns, _programs(rule))]
    matched = cache(lambda patterns: MatchedFiles(patterns, world.inventory.files))
    return Timeline(entries, world.root, cwd, ProjectFiles(world.home, matched, world.readable, world.readable))


def _programs(rule: Rule) -> set[str]:
    """The programs that can break a rule. None count for a rule on text, which a piece of a line would cut short."""
    if rule.kind == "protect_path":
        return set(WRITING_PROGRAMS)
    return {os.path.basename(pattern_words(each)[0]) for each in rule.instead_of or rule.commands}


def _quoted(world: World, rule: Rule) -> str:
    if not rule.text:
        return f"the rule {rule.id}, as it stood in {rule.file} when the user set up this guard."
    return f"this rule in {rule.file}:\n{quotation(world.readable(rule.file), rule.text) or rule.text}"
