"""Every rule of the instructions, with how it is checked: by a pattern, by a judge, or not yet."""

import hashlib
import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping

from heeded.followed.rules.current import current_rules
from heeded.followed.rules.drafts import Suggestions, check_of, drafts_for
from heeded.followed.rules.wording import in_words
from heeded.followed.rules.written import real_path
from heeded.model.instructions import Instruction
from heeded.model.inventory import How, InventoryEntry, RuleInventory
from heeded.model.rules import Rule
from heeded.on_disk.anchors import line_of
from heeded.on_disk.files import STANDING_KINDS, home_folder, is_personal_file
from heeded.on_disk.instructions import InstructionSet
from heeded.project.config import read_config, rule_tables
from heeded.system.world import World
from heeded.system.writing import cache_folder, private_folder, write_atomically
from heeded.text.secrets import redact_all
from heeded.text.words import plain

PlaceKey = str | tuple[str, int]
"""An instruction's id; or a file and a line that is in no instruction, such as a heading."""
_QUOTED = 200


def rule_inventory(
    world: World,
    instructions: InstructionSet,
    in_force: Mapping[Rule, int | None],
    suggestions: Suggestions,
) -> RuleInventory:
    """List the directives. `in_force` has the rules that sessions are held to, each with its line if that is known."""
    places: dict[PlaceKey, tuple[str, int, str]] = {}
    checks: dict[PlaceKey, list[Rule]] = {}

    def listed(file: str, line: int, text: str) -> PlaceKey:
        found = instructions.at(file, line)
        key = place_key(instructions, file, line)
        places.setdefault(key, (found.path, found.lines[0][0], found.text) if found else (file, line, text))
        return key

    for rule, first in in_force.items():
        if line := first or line_of(world.ungarbled(rule.file), rule.text):
            checks.setdefault(listed(rule.file, line, rule.text), []).append(rule)
    by_check = {(home_folder(rule.file), check_of(rule)): rule for rule in in_force}
    # `rules suggest --write` passes over a sentence that has a table, even a broken one.
    written = {plain(str(table.get("text"))) for table in rule_tables(world)}
    sure, off = set(), set()
    for draft in suggestions.drafts:
        key = listed(draft.rule.file, draft.line, draft.rule.text)
        if draft.confident:
            sure.add(key)
            if written and plain(draft.rule.text) not in written and not is_personal_file(draft.rule.file):
                off.add(key)
            # Two sentences that ask for the same share one check.
            if same := by_check.get((home_folder(draft.rule.file), check_of(draft.rule))):
                checks.setdefault(key, [same])
    for one in suggestions.unchecked:
        listed(one.file, one.line, one.text)
    for_a_judge: set[PlaceKey] = set()
    no_rules: set[PlaceKey] = set()
    for file, line, text, takes_judgement in set_aside(world):
        (for_a_judge if takes_judgement else no_rules).add(listed(file, line, text))
    no_rules -= {*checks, *sure, *for_a_judge}
    marks = set(os.listdir(folder)) if os.path.isdir(folder := _judged_folder(world)) else set()
    entries = []
    for key, (file, line, text) in places.items():
        if key in no_rules:
            continue
        asked = instructions.by_id[key] if isinstance(key, str) else instructions.below(file, line)
        judged = bool(marks and asked and _mark(asked) in marks)
        how: How = "judge" if judged or key in for_a_judge else "not_yet"
        entries.append(
            InventoryEntry(
                instruction=key if isinstance(key, str) else None,
                file=file,
                line=line,
                text=redact_all(text, world.to_mask)[:_QUOTED],
                how="pattern" if key in checks else how,
                checks=tuple(rule.id for rule in checks.get(key, ())),
                in_words=tuple(redact_all(in_words(rule), world.to_mask) for rule in checks.get(key, ())),
                judged=judged,
            )
        )
    entries.sort(key=lambda entry: (entry.file, entry.line))
    counts = Counter(entry.how for entry in entries)
    return RuleInventory(
        total=len(entries),
        checked=sum(entry.how == "pattern" or entry.judged for entry in entries),
        pattern=counts["pattern"],
        judge=counts["judge"],
        not_yet=counts["not_yet"],
        drafts_off=len(off - set(checks)),
        not_rules=len(no_rules),
        directives=tuple(entries),
    )


def place_key(instructions: InstructionSet, file: str, line: int) -> PlaceKey:
    found = instructions.at(file, line)
    return found.id if found else (file, line)


def current_inventory(
    world: World, instructions: InstructionSet, named: Container[str] = (), drafted: Suggestions | None = None
) -> RuleInventory:
    """List the project's directives, and those of the `named` files, against the rules that are in force today.

    `drafted` is what `drafts_for` gives by default, if the caller has that already.
    """
    files, suggestions = instructions.files, drafted or drafts_for(world, instructions)
    current = current_rules(world, list(files.values()), suggestions)
    if named:
        paths = [path for path, file in files.items() if file.kind in STANDING_KINDS or path in named]
        suggestions = drafts_for(world, instructions, paths)
    return rule_inventory(world, instructions, {**dict.fromkeys(current.written), **current.drafts}, suggestions)


def set_aside(world: World) -> Iterator[tuple[str, int, str, bool]]:
    """Yield the file, line and words of what `[[no_check]]` quotes, and whether it takes judgement or is no rule."""
    for table in read_config(world).no_check:
        file = real_path(world, table.file)
        text = world.ungarbled(file)
        for quotes, takes_judgement in ((table.judgement, True), (table.not_a_rule, False)):
            for quote in quotes:
                if plain(quote) and (line := line_of(text, quote)):
                    yield file, line, quote, takes_judgement


def note_judged(world: World, judged: Iterable[Instruction]) -> None:
    """Remember that a judge has given verdicts on these instructions, by an empty file for each."""
    for instruction in judged:
        write_atomically(os.path.join(private_folder(_judged_folder(world)), _mark(instruction)), b"")


def _judged_folder(world: World) -> str:
    project = hashlib.sha256(ascii(world.root).encode()).hexdigest()[:16]
    return os.path.join(cache_folder(world.env), "judged", "instructions", project)


def _mark(instruction: Instruction) -> str:
    return hashlib.sha256(ascii((instruction.path, plain(instruction.text))).encode()).hexdigest()[:16]
