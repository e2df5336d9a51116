"""Which rules a judge is asked about, in which words, and at which steps of a session each was in force."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from heeded.followed.audit.analyse import Analyser, ReadSession
from heeded.followed.audit.results import Audit, Session
from heeded.followed.audit.targets import AuditScope
from heeded.followed.judge.steps import DigestPart, DigestStep, StepWriter, in_parts
from heeded.followed.rules.drafts import drafts_for
from heeded.followed.rules.placing import globs_in
from heeded.followed.rules.suggest import Unchecked
from heeded.model.events import Call, Message
from heeded.model.instructions import Instruction
from heeded.on_disk.anchors import quotation
from heeded.read.timeline import Timeline
from heeded.system.paths import inside
from heeded.text.globs import gitignore_matcher, literal_words
from heeded.text.lines import split
from heeded.text.outline import TextBlock, blocks
from heeded.text.secrets import redact
from heeded.text.words import plain

_LONGEST_RULE, _LONGEST_LEAD_IN = 2_000, 300


class RuleToJudge(NamedTuple):
    file: str
    line: int
    text: str
    instruction: Instruction
    wording: str
    """What the judge gets, masked: its words, after its scope, headings and lead-in."""
    patterns: tuple[str, ...]
    """The files that its front matter confines it to."""


class SessionToJudge(NamedTuple):
    session: Session
    parts: list[DigestPart]
    doubted: set[str]
    """The instructions of which the log does not show whether they were in its context."""


def rules_to_judge(scope: AuditScope) -> list[RuleToJudge]:
    """Return the instructions that hold a rule which no pattern checks. Each is judged whole."""
    suggestions = drafts_for(scope.world, scope.instructions)
    doubtful = (one for one in suggestions.drafts if not one.confident)
    drafted = (Unchecked(one.rule.file, one.line, one.rule.text, one.instruction) for one in doubtful)
    checked: dict[str, str] = {}
    for rule in scope.targets.rules:
        if instruction := scope.instruction_of(rule):
            checked[instruction.id] = f"{checked.get(instruction.id, '')} {plain(rule.text)}"
    found: dict[str, RuleToJudge] = {}
    # heeded.toml may leave more to a judge, and say of others that they are no rules.
    directives = scope.inventory().directives
    entries = {entry.instruction: entry for entry in directives}
    headings = {(entry.file, entry.line) for entry in directives if not entry.instruction and entry.how != "pattern"}
    left = (Unchecked(one.file, one.line, one.text, key or "") for key, one in entries.items() if one.how == "judge")
    for one in (*suggestions.unchecked, *drafted, *left):
        instruction = scope.instructions.by_id.get(one.instruction) if one.instruction in entries else None
        if (one.file, one.line) in headings:
            instruction = scope.instructions.below(one.file, one.line)
        if instruction and instruction.id not in found and plain(one.text) not in checked.get(instruction.id, ""):
            text = scope.world.ungarbled(instruction.path)
            patterns = globs_in(text) or ()
            wording = redact(_wording(text, instruction, patterns), scope.world.to_mask)[:_LONGEST_RULE]
            found[instruction.id] = RuleToJudge(one.file, one.line, one.text, instruction, wording, patterns)
    return sorted(found.values(), key=lambda rule: (rule.file, rule.line))


def _wording(text: str, instruction: Instruction, patterns: Sequence[str]) -> str:
    lines = split(text)
    own = " ".join(line for first, last in instruction.lines for line in lines[first - 1 : last])
    if instruction.text.rstrip("*_ ").endswith(":"):
        own = quotation(text, instruction.text) or own
    above = [block for block in blocks(text) if block.last < instruction.lines[0][0]]
    context = [*_headings(above, lines), *_lead_ins(above, lines, instruction)]
    folder = instruction.scope.removeprefix("~")
    if where := [*([f"{folder}/"] if folder else []), *patterns]:
        context.insert(0, f"For {', '.join(where)}")
    start = " > ".join(each[-_LONGEST_LEAD_IN:] for each in context)
    return " ".join((f"({start}) {own}" if start else own).split())


def _headings(above: list[TextBlock], lines: Sequence[str]) -> list[str]:
    """Return the heading of the section, after that of the section which holds it."""
    found: dict[int, str] = {}
    for block in reversed(above):
        if block.title is not None:
            line = lines[block.first - 1].lstrip()
            level = len(line) - len(line.lstrip("#")) or (1 if block.text.endswith("=") else 2)
            if level < min(found, default=level + 1):
                found[level] = block.title
    return [found[level] for level in sorted(found)][-2:]


def _lead_ins(above: list[TextBlock], lines: Sequence[str], instruction: Instruction) -> list[str]:
    """Return what introduces an instruction: the paragraph before its list, the items over it, its table's head."""

    def indent(number: int) -> int:
        return len(lines[number - 1]) - len(lines[number - 1].lstrip())

    found: list[str] = []
    depth = indent(instruction.lines[0][0])
    for block in reversed(above):
        if block.form == "item" and indent(block.first) < depth:
            found.append(block.text)
            depth = indent(block.first)
        elif block.form == "table_head" and instruction.form == "row" and not found:
            found.append(block.text)
        elif block.form == "paragraph":
            if instruction.form != "paragraph" or (block is above[-1] and block.text.rstrip("*_ ").endswith(":")):
                found.append(block.text)
            break
        elif block.title is not None:
            break
    return found[::-1]


def read_sessions(scope: AuditScope, audit: Audit, rules: Sequence[RuleToJudge]) -> Iterator[SessionToJudge]:
    """Yield each session in parts. What a resumed or forked one repeats of its origin is there once."""
    world, analyser = scope.world, Analyser(scope)
    logs: dict[str, list[str]] = {}
    for log in audit.sessions:
        logs.setdefault(log.session, []).append(world.absolute(log.path))
    for session in (each for each in audit.conversations if not each.summary):
        steps: list[DigestStep] = []
        doubted: set[str] = set()
        repeated: set[str | None] = set()
        for path in (session.path, *session.joined):
            read = analyser.read(logs[path], session.started, in_full=True)
            steps += _steps(scope, read, rules, repeated, doubted)
            events = (entry.event for entry in read.timeline.entries)
            repeated.update(event.key for event in events if isinstance(event, Message | Call) and event.key)
        yield SessionToJudge(session, list(in_parts(steps)), doubted)


def _steps(
    scope: AuditScope, read: ReadSession, rules: Sequence[RuleToJudge], repeated: set[str | None], doubted: set[str]
) -> Iterator[DigestStep]:
    """Yield the steps whose keys are not among the `repeated`, and add to the instructions that are `doubted`."""
    timeline = read.timeline
    scopes = {(rule.instruction.scope, rule.patterns) for rule in rules}
    touched = {each for each in scopes if _has_touched(timeline, *each)}
    own = {rule.instruction.id: rule for rule in rules if (rule.instruction.scope, rule.patterns) in touched}
    context = read.context(
        {key: read.period.sought(rule.file, rule.text, rule.instruction) for key, rule in own.items()},
        {key: rule.instruction for key, rule in own.items()},
    )
    writer = StepWriter(timeline, scope.world.to_mask)
    in_force: dict[str, frozenset[str]] = {}
    for entry in timeline.entries:
        event = entry.event
        if not isinstance(event, Message | Call):
            # Only a load, a read or a compaction changes what a thread has.
            in_force.pop(event.thread, None)
        elif event.key not in repeated:
            if event.thread not in in_force:
                presence = {key: context.presence(key, event.thread, entry.index) for key in own}
                in_force[event.thread] = frozenset(key for key in own if presence[key] == "yes")
                doubted.update(key for key in own if presence[key] == "unknown")
            yield from writer.steps(entry, in_force[event.thread])


def _has_touched(timeline: Timeline, folder: str, patterns: tuple[str, ...]) -> bool:
    """Return whether a session may have worked in a folder, on files that match the patterns."""
    folder = timeline.places.folded(folder.removeprefix("~"))
    if not (folder or patterns) or timeline.unknown_calls:
        return True
    paths = {change.path for change in timeline.changes()}
    for entry in timeline.entries:
        if isinstance(call := entry.event, Call):
            target = call.target if call.kind in ("read", "search", "edit") else "."
            paths.add(timeline.in_project(target or ".", call.cwd) or "")
    paths.add(timeline.places.in_project(".") or "")
    commands = timeline.places.folded(timeline.all_commands)
    paths = {timeline.places.folded(path) for path in paths}
    if folder and folder not in commands and not any(inside(f"/{path}", f"/{folder}") for path in paths):
        return False
    if not patterns:
        return True
    matches = gitignore_matcher(tuple(f"**/{each.lstrip('/')}" for each in patterns), ignore_case=True)
    is_named = any(all(word in commands for word in literal_words(timeline.places.folded(each))) for each in patterns)
    return is_named or any(matches(path) for path in paths if path)
