"""The guard hook: one call, judged by the audit's own rules before it runs."""

import os
import re
import shlex
import time
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

from msgspec.structs import replace

from heeded.agents.protocol import Guards
from heeded.followed.guards.guarded import guarded_rules, hook_action, only_warns
from heeded.followed.guards.kept_drafts import kept_drafts
from heeded.followed.guards.state import GuardState, guards_of, state_in_force
from heeded.followed.rules.command_format import counting_runs
from heeded.followed.rules.conditions import under_conditions
from heeded.followed.rules.dependencies import additions
from heeded.followed.rules.judge import judge
from heeded.followed.rules.occasions import Occasion
from heeded.followed.rules.on_commands import guarded_commands
from heeded.model.errors import HeededError, InputError
from heeded.model.events import Call, Result
from heeded.model.rules import Rule
from heeded.on_disk.anchors import quotation
from heeded.on_disk.history import was_committed
from heeded.project.setup import Setup
from heeded.project.tasks import task_files_of
from heeded.read.aliases import Aliases
from heeded.read.branches import folder_of
from heeded.read.entries import Entry
from heeded.read.files import MatchedFiles
from heeded.read.places import ProjectTree, folds_case
from heeded.read.timeline import ProjectFiles, Timeline
from heeded.read.windows import for_its_system
from heeded.shell.argv import Words, unwrapped
from heeded.shell.commands import UNKNOWN, parse, spelt_out
from heeded.shell.files import WRITING_PROGRAMS
from heeded.shell.matching import pattern_words
from heeded.shell.windows_shells import POWERSHELL
from heeded.system.git import current_branch, git_root, main_checkout
from heeded.system.paths import join
from heeded.system.world import World
from heeded.text.log_paths import is_windows

NOT_STOPPED = "heeded: a warning, which does not stop the call."
_MAX_WARNINGS = _MAX_REMINDERS = 3
# A command in a branch counts as tried, as it does in the log of a call that was refused.
_REFUSED = Result(line=0, id="", text="", error=True, refused=True)
_MAX_READINGS = 200
_LONGEST_VALUE = 1000
_VALUES = r"""\b(\w{1,100})=("[^"]*"|'[^']*'|[^\s;&|]+)|\bfor (\w{1,100}) in ([^;\n]+)"""


class HookAnswer(NamedTuple):
    refusal: str | None = None
    """Why the call must not run, for the model."""
    question: str | None = None
    """Why the user must approve it."""
    warning: str | None = None
    """For the user: what is wrong with the guards, and the reminder."""
    reminder: str | None = None
    """Which instructions a call that may run goes against, for the model."""


def answer(setup: Setup, ids: Sequence[str], payload: dict[str, Any], warn: bool = False) -> HookAnswer:
    """Judge a call. With `warn`, every rule only warns if the record is missing or cannot be read."""
    guards = guards_of(setup.single())
    call, folders = guards.attempt(payload, setup.variables)
    if call.kind == "shell":
        call = for_its_system(call, setup.single().spec.name, is_windows(call.cwd))
    worlds = [setup.open(folder) for folder in dict.fromkeys(folders) if os.path.isdir(folder)]
    question, warnings, reminders = None, [], []
    for world in {world.root: world for world in worlds}.values():
        state, rules, troubles = _rules(world, guards, ids, is_own=world.root == worlds[-1].root)
        warnings += troubles
        for rule in rules:
            try:
                if not (action := hook_action(rule)) or not _goes_against(rule, world, worlds[0].cwd, call):
                    continue
            except HeededError as error:
                warnings.append(f"The rule {rule.id} could not be checked: {error}.")
                continue
            if (warn and state is None) or only_warns(rule, state, ids):
                start = "This call" if action == "refuse" else "Unless the user asked for it, this call"
                reminders.append(f"{start} goes against {quoted(world, rule)}")
            elif action == "refuse":
                return HookAnswer(refusal=f"Blocked by {quoted(world, rule)}")
            elif guards.HOOK_CAN_ASK:
                question = f"This needs your approval, by {quoted(world, rule)}"
    said = list(dict.fromkeys(reminders))[:_MAX_REMINDERS]
    reminder = f"{NOT_STOPPED} " + "\n".join(said) if said else None
    warning = "\n".join(filter(None, [reminder, warning_of(warnings)]))
    return HookAnswer(question=question, warning=warning or None, reminder=reminder)


def warning_of(troubles: Sequence[str]) -> str | None:
    shown = list(dict.fromkeys(troubles))[:_MAX_WARNINGS]
    return f"heeded: {' '.join(shown)} See `heeded check`." if shown else None


def _rules(
    world: World, guards: Guards, ids: Sequence[str], is_own: bool
) -> tuple[GuardState | None, list[Rule], list[str]]:
    """Return the record, the rules, and what is wrong. `is_own` is false for a project that the shell moved to."""
    troubles = []
    try:
        state = state_in_force(world, guards)
    except InputError as error:
        state, troubles = None, [f"{error}."]
    if state is None and not ids:
        if not is_own:
            return None, [], []
        troubles = troubles or [f"{guards.STATE_FILE} is missing, so the hook guards the rules as they are written."]
    guarded = guarded_rules(world, state, ids, kept_drafts)
    return state, guarded.rules, [*guarded.unreadable, *guarded.lost, *troubles] if is_own or state else []


def _goes_against(rule: Rule, world: World, cwd: str, call: Call) -> bool:
    timeline = _timeline(world, cwd, call, rule)
    if hook_action(rule) == "ask":
        return _needs_approval(rule, timeline)
    return judge(rule, timeline, world.env).outcome == "violated"


def _needs_approval(rule: Rule, timeline: Timeline) -> bool:
    if rule.kind == "new_dependency":
        entries = [each.entry for each in additions(rule, timeline) if each.name]
    else:
        entries = [run.entry for run in counting_runs(rule, timeline, timeline.runs(rule.commands))[0]]
        entries += [change.entry for change in timeline.changes(rule.paths)] if rule.paths else []
    occasions = under_conditions(rule, timeline, (Occasion("violated", entry, "") for entry in entries))
    return any(each.outcome == "violated" for each in occasions)


def _timeline(world: World, cwd: str, call: Call, rule: Rule) -> Timeline:
    commands = guarded_commands(rule) if rule.kind == "protect_branch" else rule.instead_of or rule.commands
    patterns = [pattern_words(each) for each in commands]
    on_branch = list(_branches(world, cwd, call)) if rule.branches or rule.when or rule.unless else []
    entries = [Entry(each, "", _REFUSED) for each in (*on_branch, *readings(call, patterns, _programs(rule)))]

    def existed(path: str) -> bool | None:
        # A file that the session made is on the disk too, so there only git tells an old one.
        return was_committed(world, time.time(), path) if rule.existing else os.path.lexists(join(world.root, path))

    files = ProjectFiles(
        home=world.home,
        matched=cache(lambda patterns, ignore_case: MatchedFiles(patterns, world.inventory.files, ignore_case)),
        text_before=world.readable,
        patch_text=world.readable,
        layout=ProjectTree(files=lambda: world.inventory.files),
        checkouts=[each.cwd for each in on_branch if each.cwd],
        ignore_case=folds_case(world.root),
        aliases=Aliases(lambda: task_files_of(world)),
        existed=existed,
    )
    return Timeline(entries, world.root, cwd, files)


def _branches(world: World, cwd: str, call: Call) -> Iterator[Call]:
    """Yield a record with the branch of each of the project's checkouts that a call acts in, as a log has them."""
    named = [file for file, _ in call.changes]
    named += map(folder_of, parse(call.target).commands) if call.kind == "shell" else ()
    roots = (git_root(world.disk, join(cwd, each)) for each in dict.fromkeys([".", *named]) if UNKNOWN not in each)
    main = main_checkout(world.disk, world.root)
    for root in dict.fromkeys(roots):
        if root and main_checkout(world.disk, root) == main:
            yield Call(
                line=0, id="", tool="", kind="other", input={}, cwd=root, branch=current_branch(world.disk, root)
            )


def _programs(rule: Rule) -> set[str]:
    """Return the programs that can break a rule. It is empty where a piece of a line would not tell enough."""
    if rule.kind in ("protect_branch", "require_flag", "command_format") or rule.part or rule.when or rule.unless:
        return set()
    if rule.kind == "protect_path":
        return set(WRITING_PROGRAMS)
    return {os.path.basename(pattern_words(each)[0]) for each in rule.instead_of or rule.commands}


def quoted(world: World, rule: Rule) -> str:
    if not rule.text:
        return f"the rule {rule.id}, as it stood in {rule.file} when the user set up this guard."
    return f"this rule in {rule.file}:\n{quotation(world.readable(rule.file), rule.text) or rule.text}"


def readings(call: Call, patterns: Sequence[Words], programs: set[str]) -> Iterator[Call]:
    """Yield the call, and others that it plainly amounts to. The rule names `patterns`; `programs` can break it."""
    yield call
    if call.kind == "shell":
        lines = islice(_lines(call.target, patterns, programs), _MAX_READINGS)
        yield from (replace(call, target=line) for line in lines)
    else:
        changes = tuple((_behind_links(call, file), text) for file, text in call.changes)
        yield replace(call, target=_behind_links(call, call.target), changes=changes)


def _behind_links(call: Call, file: str) -> str:
    return file if "\0" in file else os.path.realpath(os.path.join(call.cwd or "", file))


def _lines(line: str, patterns: Sequence[Words], programs: set[str]) -> Iterator[str]:
    script = parse(line)
    shell = POWERSHELL if line.startswith(POWERSHELL) else ""
    if "$" in line and not shell:
        yield _with_values(line)
    if not script.complete:
        # Each piece that mentions a program, in case the part that could not be parsed hides it.
        for piece in re.split(r"[;&|()`\n]", line.removeprefix(shell)):
            if not programs.isdisjoint(map(os.path.basename, spelt_out(shell + piece).split())):
                yield shell + piece
    for command in script.commands:
        if command.words[:1] == (UNKNOWN,):
            # `$GIT push` is a push, but `$TOOL x` is no more `sudo` than any other program.
            named = {words[0] for words in patterns if len(words) > 1 and not words[1].startswith("-")}
            yield from (shlex.join([program, *command.words[1:]]) for program in sorted(named))
    for source, command in pairwise(script.commands):
        if command.words[:1] == ("xargs",):
            inner = [word for word in unwrapped(command.words)[-1] if word != "{}"]
            start = f"cd {shlex.quote(command.folder)} &&"
            if source.words[:1] == ("find",):
                yield f"{start} {shlex.join(source.words)} -exec {shlex.join(inner)} {{}} +"
            elif source.words[:1] in (("ls",), ("echo",)) or source.words[:2] == ("git", "ls-files"):
                files = [word for word in source.words[1:] if not word.startswith("-") and word != "ls-files"]
                yield f"{start} {shlex.join([*inner, *files])}"


def _with_values(line: str) -> str:
    """Return the line with the variables that it sets itself written out."""
    values: dict[str, tuple[str, bool]] = {}
    for name, assigned, loop_name, listed in re.findall(_VALUES, line):
        text = assigned.strip("'\"") or re.sub("['\"]", "", listed)
        if len(text) <= _LONGEST_VALUE and not re.search(r"[$`\n]", text):
            values[name or loop_name] = (text, bool(loop_name))

    def value(found: re.Match[str]) -> str:
        if (name := found[2] or found[3]) not in values:
            return found[0]
        text, is_list = values[name]
        return shlex.join([text] if found[1] and not is_list else text.split())

    return re.sub(r'("?)\$(?:(\w+)|\{(\w+)\})\1', value, line)
