"""Rules that one agent loads together, and that cannot both be kept."""

import re
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from heeded.followed.rules.drafts import confident_drafts
from heeded.followed.rules.examples import verdict_on
from heeded.followed.rules.outdated import part_at
from heeded.followed.rules.wording import in_words
from heeded.followed.rules.written import written_rules
from heeded.loaded.survey import Project, View
from heeded.model.findings import Finding, Severity
from heeded.model.rules import Rule
from heeded.on_disk.anchors import line_of
from heeded.on_disk.files import InstructionFile, home_folder, is_personal_file
from heeded.text.lines import numbers

_DEMANDING = ("order", "require_command", "run_first", "run_after")
_BANNING = ("forbid_command", "prefer_command")
_OF_TEXT = ("commit_format", "branch_format", "reply_format")


class _Stated(NamedTuple):
    rule: Rule
    line: int
    is_drafted: bool


def conflicts(project: Project, view: View, paths: list[str], about: re.Pattern[str] | None) -> Iterator[Finding]:
    """Yield a finding for each such pair of rules in the files, which are those that the agent gets at its start.

    With `about`, only the instructions in which that is found are drafted.
    """
    world = project.world
    concerned = (path for path in paths if not about or about.search(world.ungarbled(path)))
    files = [InstructionFile(path, "instructions", "") for path in concerned]
    written = [rule for rule in written_rules(world).rules.values() if rule.file in paths]
    stated = [
        _Stated(rule, line, False) for rule in written if (line := line_of(world.ungarbled(rule.file), rule.text))
    ]
    taken = {(each.rule.file, each.line) for each in stated}
    drafts = (each for each in confident_drafts(world, files, about) if (each.rule.file, each.line) not in taken)
    stated += [_Stated(each.rule, each.line, True) for each in drafts]
    arriving = {path: numbers(view.loads[path].lines) for path in paths}
    plain = [
        each for each in stated if each.line in arriving[each.rule.file] and not (each.rule.when or each.rule.unless)
    ]
    seen = set()
    for first, second in permutations(plain, 2):
        places = frozenset((each.rule.file, each.line) for each in (first, second))
        if len(places) == 2 and places not in seen and _rules_out(project, second, first):
            seen.add(places)
            yield _finding(view, *sorted((first, second), key=lambda each: not is_personal_file(each.rule.file)))


def _rules_out(project: Project, ban: _Stated, duty: _Stated) -> bool:
    """Return whether each way of keeping the duty breaks the ban."""
    wanted, banning = duty.rule, ban.rule
    if wanted.kind == banning.kind == "prefer_command":
        return _is_way_of(wanted, banning.instead_of) and _is_way_of(banning, wanted.instead_of)
    if wanted.kind in (*_DEMANDING, "prefer_command") and banning.kind in _BANNING:
        banned = {each.partition(" ")[0] for each in banning.instead_of or banning.commands}
        # Behind a runner it is not run "directly", and a draft leaves out the options that may make it allowed.
        part = part_at(project.world.ungarbled(wanted.file), duty.line)
        is_as_named = not duty.is_drafted or all(
            f"`{each}`" in part.text or part.code.strip().endswith(each) or " " not in each for each in wanted.commands
        )
        is_typed = all(each.partition(" ")[0] in banned for each in wanted.commands)
        return is_as_named and is_typed and _breaks(banning, [(f"run: {each}",) for each in wanted.commands])
    if wanted.kind == "change_together" and banning.kind == "protect_path" and not banning.by_hand:
        named = [(f"edit: {each.strip('/')}",) for each in wanted.also if "*" not in each and not each.endswith("/")]
        return not wanted.any_one and any(_breaks(banning, [each]) for each in named)
    if wanted.kind == banning.kind and wanted.kind in _OF_TEXT and wanted.require and not banning.require:
        return _breaks(banning, list(wanted.keeps))
    return False


def _is_way_of(rule: Rule, commands: tuple[str, ...]) -> bool:
    return any(f"{each} ".startswith(f"{own} ") for each in commands for own in rule.commands)


def _breaks(rule: Rule, ways: list[tuple[str, ...]]) -> bool:
    return bool(ways) and all(verdict_on(rule, way).outcome == "violated" for way in ways)


def _finding(view: View, own: _Stated, other: _Stated) -> Finding:
    """Return the finding. It stands in the personal file if there is one, since reports withhold those."""
    first, second = (f"{each.rule.file}:{each.line}" for each in (own, other))
    message = (
        f"{{agent}} gets two rules that cannot both be kept. {first}: {in_words(own.rule)} "
        f"{second}: {in_words(other.rule)}"
    )
    # A nearer file, or one's own, may be meant to win.
    is_level = home_folder(own.rule.file) == home_folder(other.rule.file) and not is_personal_file(own.rule.file)
    at_most: Severity = "warning" if is_level else "info"
    fix = "Remove the one that is out of date, or say when each holds."
    return view.finding("conflict", own.rule.file, message, fix, line=own.line, at_most=at_most)
