"""Instruction files with their `@path` imports, and rules: at start-up, and when the model views a file."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from heeded.agents.copilot.layout import Locations
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.strays import notice_buried_scope
from heeded.model.record import Kind
from heeded.system.disk import Disk
from heeded.system.paths import ancestors, inside, join, relative
from heeded.system.world import World
from heeded.text.encodings import is_utf8
from heeded.text.front_matter import parse_yaml, split_header
from heeded.text.globs import Matcher, shell_matcher, split_commas
from heeded.text.lines import BOM, trim
from heeded.text.mentions import may_import
from heeded.text.settings import strings

MAX_HOPS = 8
MAX_FILES = 64
MAX_BYTES = 512 * 1024

_TOKEN = re.compile(r"`+|@[^\s\"'<>`@][^\s\"'<>`]*")
_GLUE = r"[A-Za-z0-9_%+.-]"
_CLOSING = "!),.:;?]}"
_DOCUMENT = r"[\w./~-]+\.(?i:md|mdx|mdc|markdown|txt|rst)"

RULE_SUFFIX = ".instructions.md"
OWN_RULES = os.path.join(".github", "instructions")
_EVERYTHING = frozenset({"*", "**", "**/*"})
_THIS_AGENT = frozenset({"coding-agent", "cloud-agent"})
# A bare !pattern is a YAML tag, with no value after it.
_TAG = r"(?m)(?<=[:-] )![^\s{}\[\],]*(?=\r?$)"
_SCOPE_LINE = r"(?m)^(?:applyTo|paths):[ \t]*(\S.*)"

USER_FILE = "copilot-instructions.md"
OWN_FILE = f".github/{USER_FILE}"
SHARED_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
# Between the root and the start folder, and below it, one more name counts.
INNER_FILES = (OWN_FILE, "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md")
INSTRUCTION_FOLDERS = "COPILOT_CUSTOM_INSTRUCTIONS_DIRS"
OFF_SWITCH = "--no-custom-instructions"


class Reference(NamedTuple):
    target: str
    line: int
    problem: str | None
    """Why it is not read as an import."""


class Import(Struct, frozen=True):
    path: str
    via: str
    line: int
    outcome: str
    """`loaded`, `repeated`, `missing`, or the reason why it does not load."""


def references(text: str) -> Iterator[Reference]:
    """Yield each @ word. Any fence of its character closes a code block, and an open span ends with its line."""
    if not may_import(text):
        return
    fence = None
    for number, line in enumerate(text.split("\n"), 1):
        opener = line.lstrip()[:3]
        is_fence = opener in ("```", "~~~")
        span = None
        for token in _TOKEN.finditer(line) if "@" in line else ():
            if token[0][0] == "`":
                span = None if span == token[0] else span or token[0]
                continue
            target = token[0][1:].rstrip(_CLOSING)
            glued = token.start() > 0 and re.match(_GLUE, line[token.start() - 1])
            is_path = ("." in target or "/" in target) and not os.path.isabs(target)
            problem = "import_in_code" if fence or is_fence or span else None
            yield Reference(target, number, problem or (None if is_path and not glued else "import_not_parsed"))
        if is_fence:
            fence = None if fence == opener else fence or opener


def imports_of(disk: Disk, path: str, boundary: str, home: str) -> tuple[Import, ...]:
    """Return all that one instruction file names with @, in the order sent. Each such file has limits of its own."""
    seen = {disk.real(path)}
    lost: set[str] = set()
    found: list[Import] = []
    room = MAX_BYTES

    def visit(file: str, hops: int) -> None:
        nonlocal room
        for target, line, problem in references(disk.text_or_empty(file).removeprefix(BOM)):
            from_home = target.startswith("~/")
            real = disk.real(join(home, target[2:]) if from_home else os.path.join(os.path.dirname(file), target))
            if not disk.is_file(real):
                if problem is None and re.fullmatch(_DOCUMENT, target) and not disk.kind(real):
                    found.append(Import(target, file, line, "missing"))
                continue
            outside = from_home or not inside(real, disk.real(boundary))
            outcome = problem or ("import_outside_root" if outside else judge(real, hops))
            found.append(Import(real, file, line, outcome))
            if outcome == "loaded":
                seen.add(real)
                room -= disk.size(real)
                visit(real, hops + 1)
            elif outcome == "import_too_deep" and real not in lost and hops < MAX_FILES:
                lost.add(real)
                visit(real, hops + 1)

    def judge(real: str, hops: int) -> str:
        if hops >= MAX_HOPS:
            return "import_too_deep"
        if real in seen:
            return "repeated"
        if len(seen) > MAX_FILES or disk.size(real) > room:
            return "import_limit"
        disk.require_whole(real)
        return disk.problem(real) or ("loaded" if is_utf8(disk.read(real)) else "not_utf8")

    visit(path, 0)
    return tuple(found)


class RuleFile(Struct, frozen=True):
    scope: str = ""
    """As the table of rules shows it; empty for a rule that always applies."""
    description: str = ""
    excluded: bool = False
    idle_key: str | None = None
    """A key that is meant to give a scope, and gives none."""

    @property
    def patterns(self) -> list[str]:
        return split_commas(self.scope)


def rules_in(disk: Disk, folder: str, suffix: str) -> Iterator[str]:
    """Yield a folder's rule files, passing over hidden entries and linked folders."""
    for path in disk.walk(folder, links=False, enter=lambda each: not os.path.basename(each).startswith(".")):
        name = os.path.basename(path)
        if name.lower().endswith(suffix) and not name.startswith(".") and not disk.is_folder(path):
            yield path


def rules_of(disk: Disk, holder: str) -> Iterator[str]:
    yield from rules_in(disk, os.path.join(holder, OWN_RULES), RULE_SUFFIX)
    yield from rules_in(disk, os.path.join(holder, ".claude", "rules"), ".md")


def read_rule(disk: Disk, path: str) -> RuleFile:
    header = split_header(disk.text_or_empty(path))
    if header is None:
        return RuleFile()
    parsed = parse_yaml(re.sub(_TAG, "", header.yaml) if "!" in header.yaml else header.yaml)
    fields = _salvage(header.yaml) if parsed.error else parsed.value
    if not isinstance(fields, dict):
        return RuleFile()
    written = fields.get("applyTo", fields.get("paths"))
    scope = ", ".join(pattern for text in strings(written) for pattern in split_commas(text))
    description = fields.get("description")
    lookalikes = (key for key in strings(list(fields)) if key.lower() in ("applyto", "apply_to", "globs", "path"))
    return RuleFile(
        scope="" if _EVERYTHING.issuperset(split_commas(scope)) else scope,
        description=description if isinstance(description, str) else "",
        excluded=not _THIS_AGENT.isdisjoint(strings(fields.get("excludeAgent"))),
        idle_key=None if scope else next((key for key in lookalikes if key != "applyTo" and fields[key]), None),
    )


def rule_matcher(rule: RuleFile) -> Matcher:
    """Return a matcher for paths from the root. A pattern without `/` is also tried on the name; `!` negates."""
    tests = []
    for pattern in rule.patterns:
        glob = pattern.removeprefix("!").removeprefix("./")
        tests.append((shell_matcher((glob,)), "/" not in glob, not pattern.startswith("!")))
    return lambda path: any(
        matches(path) == wanted or (by_name and matches(path.rpartition("/")[2]) == wanted)
        for matches, by_name, wanted in tests
    )


def _salvage(yaml: str) -> dict[str, Any]:
    """Return the one-line scope of a header that is not YAML, such as one with an unquoted glob."""
    values = (re.split(r"\s#", value, maxsplit=1)[0].strip().strip("\"'") for value in re.findall(_SCOPE_LINE, yaml))
    return {"applyTo": next(filter(None, values), None)}


class InstructionFiles:
    def __init__(self, world: World, layout: Locations, ledger: Ledger) -> None:
        self._world, self._layout, self._ledger = world, layout, ledger
        self._disk = world.disk
        self._off = OFF_SWITCH in world.args
        self._scoped: list[str] = []
        self._brought: set[str] = set()

    def at_start(self) -> None:
        sent: dict[object, str] = {}
        for path, boundary in self._named_at_start():
            text = self._text(path, "instructions")
            if text is None:
                continue
            # Copies count as one only if their imports lead to the same files.
            followed = (one.path for one in self._imports(path, boundary) if one.outcome in ("loaded", "repeated"))
            identity = (text, *followed)
            if identity in sent:
                self._ledger.skip(path, "instructions", "duplicate", by=sent[identity])
            else:
                sent[identity] = path
                self._send(path, text, boundary)
        known = set()
        for path in self._rules_at_start():
            if self._disk.real(path) not in known:
                known.add(self._disk.real(path))
                self._rule_at_start(path)

    def on_view(self, viewed: str) -> None:
        """Send what viewing a file brings: known rules that match it, then its folders' files, nearest first."""
        layout, disk = self._layout, self._disk
        viewed = disk.located(viewed)
        if self._off or not disk.is_file(viewed) or not inside(viewed, layout.root):
            return
        way = relative(viewed, layout.root)
        for path in self._scoped:
            self._bring_rule(path, way)
        for folder in ancestors(os.path.dirname(viewed), layout.root):
            if folder in layout.walk:
                break
            named, in_rule_folders = self._nested(folder)
            for path in named:
                if (text := self._text(path, "instructions")) and self._is_new(path):
                    self._send(path, text, None)
            for path in in_rule_folders:
                self._bring_rule(path, way)
            self._scoped += [path for path in in_rule_folders if path not in self._scoped]

    def defer(self, folder: str) -> None:
        """Defer the files that viewing something in a folder off the walk would bring."""
        reason = "nested_on_demand" if inside(folder, self._layout.cwd) else "outside_walk"
        named, in_rule_folders = self._nested(folder)
        for path in named:
            if self._text(path, "instructions"):
                self._ledger.defer(path, "instructions", reason)
                for one in self._imports(path, None):
                    if one.outcome == "loaded":
                        self._ledger.defer(one.path, "import", reason, via=one.via)
                    else:
                        self._note_loss(one)
        for path in in_rule_folders:
            if self._rule(path):
                self._ledger.defer(path, "rule", reason)

    def _named_at_start(self) -> Iterator[tuple[str, str]]:
        """Yield each instruction file with the folder that its imports must stay in."""
        layout = self._layout
        if (user_file := self._find(layout.home, USER_FILE)) and self._decodes(user_file, "instructions"):
            yield user_file, layout.home
        places = [(folder, OWN_FILE) for folder in layout.ends]
        places += [(folder, name) for folder in layout.ends for name in SHARED_FILES]
        places += [(folder, name) for folder in layout.walk[1:-1] for name in INNER_FILES]
        yield from ((path, layout.root) for place in places if (path := self._find(*place)))

    def _rules_at_start(self) -> Iterator[str]:
        layout, disk = self._layout, self._disk
        extra = layout.listed_folders(INSTRUCTION_FOLDERS)
        of_user = rules_in(disk, os.path.join(layout.home, "instructions"), RULE_SUFFIX)
        yield from (path for path in of_user if self._decodes(path, "rule"))
        for folder in (*layout.ends, *extra):
            yield from rules_of(disk, folder)
        for folder in extra:
            yield from rules_in(disk, folder, RULE_SUFFIX)

    def _decodes(self, path: str, kind: Kind) -> bool:
        """Return whether one of the user's files is UTF-8, and skip it if not. A project's may hold stray bytes."""
        if self._disk.problem(path) or is_utf8(self._disk.read(path)):
            return True
        self._ledger.skip(path, kind, "not_utf8")
        return False

    def _nested(self, folder: str) -> tuple[list[str], list[str]]:
        def stays_inside(path: str) -> bool:
            if inside(self._disk.real(path), self._layout.root):
                return True
            self._ledger.skip(path, self._world.places.kind_of(path) or "rule", "link_outside_root")
            return False

        named = [path for name in INNER_FILES if (path := self._find(folder, name))]
        return [*filter(stays_inside, named)], [*filter(stays_inside, rules_of(self._disk, folder))]

    def _find(self, holder: str, name: str) -> str | None:
        """Find a file in any letter case: the exact spelling, else the first that the file system lists."""
        disk = self._disk
        folder, name = os.path.split(exact := join(holder, name))
        spellings = disk.memo(_spellings, folder, name.lower())
        files = [path for path in spellings if disk.is_file(path)]
        if len(files) > 1:
            listed = {os.path.join(folder, each): place for place, each in enumerate(_listing_order(folder))}
            files.sort(key=lambda path: (path != exact, listed.get(path, 0)))
        for path in spellings:
            if path in files[1:]:
                self._ledger.skip(path, "instructions", "shadowed_by_same_name", by=files[0])
            elif path not in files and not disk.is_folder(path):
                self._ledger.text_of(path, "instructions")
        return files[0] if files else None

    def _text(self, path: str, kind: Kind) -> str | None:
        """Return a file's text, or skip the file if it gives nothing."""
        text = self._ledger.text_of(path, kind)
        if text is None:
            return None
        if self._off:
            self._ledger.skip(path, kind, "disabled_by_flag", by=OFF_SWITCH)
        elif not trim(text):
            self._ledger.skip(path, kind, "empty")
        else:
            return text.removeprefix(BOM)
        return None

    def _imports(self, path: str, boundary: str | None) -> tuple[Import, ...]:
        """Return a file's imports. Without `boundary` it is a nested file, and they start from its real folder."""
        if os.path.basename(path).lower() == "gemini.md":
            self._note_plain_references(path)
            return ()
        start = path if boundary else self._disk.real(path)
        return self._disk.memo(imports_of, start, boundary or self._layout.root, self._world.home)

    def _send(self, path: str, text: str, boundary: str | None) -> None:
        self._ledger.send(path, "instructions", text)
        for one in self._imports(path, boundary):
            if one.outcome != "loaded":
                self._note_loss(one)
            elif imported := self._text(one.path, "import"):
                self._ledger.send(one.path, "import", imported, via=one.via)

    def _note_loss(self, one: Import) -> None:
        if one.outcome == "missing":
            message = f"Copilot CLI finds no {one.path} beside {self._world.shown(one.via)}, which imports it."
            fix = "Give the path from the folder of the importing file."
            self._ledger.notice("import-unresolved", one.via, one.line, message, fix, one.path)
        elif one.outcome != "repeated":
            self._ledger.skip(one.path, "import", one.outcome, via=one.via)

    def _note_plain_references(self, path: str) -> None:
        for target, _, problem in () if self._world.loads_only else references(self._disk.text_or_empty(path)):
            named = self._world.expand(target, os.path.dirname(path))
            if problem is None and self._disk.is_file(named) and named.lower().endswith((".md", ".mdc", ".txt")):
                self._ledger.skip(named, "import", "imports_unsupported", via=path)

    def _rule(self, path: str) -> RuleFile | None:
        if self._text(path, "rule") is None:
            return None
        rule = self._disk.memo(read_rule, path)
        if rule.excluded:
            self._ledger.skip(path, "rule", "excluded", by="excludeAgent")
            return None
        self._note_plain_references(path)
        if not self._world.loads_only:
            self._check_scope(path, rule)
        return rule

    def _rule_at_start(self, path: str) -> None:
        rule = self._rule(path)
        if rule and rule.scope:
            self._scoped.append(path)
            self._ledger.list_entry(path, "rule", rule.scope, rule.description, "paths_on_demand")
        elif rule:
            self._ledger.send(path, "rule", self._disk.text(path).removeprefix(BOM))

    def _bring_rule(self, path: str, way: str) -> None:
        rule = self._rule(path)
        if rule and (not rule.scope or rule_matcher(rule)(way)) and self._is_new(path):
            self._ledger.send(path, "rule", self._disk.text(path).removeprefix(BOM))

    def _is_new(self, path: str) -> bool:
        """Return whether a file has yet to come on demand, and mark it. It comes once, even if start-up sent it."""
        is_new = self._disk.real(path) not in self._brought
        self._brought.add(self._disk.real(path))
        return is_new

    def _check_scope(self, path: str, rule: RuleFile) -> None:
        world = self._world
        shown = world.shown(path)
        notice_buried_scope(self._ledger, path, ("applyTo", "paths"), "applies the rule to every file")
        if rule.idle_key:
            message = f"Copilot CLI ignores {rule.idle_key} in {shown}, so the rule applies to every file."
            self._ledger.notice_at("ignored-key", path, rule.idle_key, message, "Name the key applyTo.")
        can_tell = world.root == self._layout.root and inside(path, world.root)
        if rule.scope and can_tell and world.matches_nothing(rule.patterns, world.root, rule_matcher(rule)):
            message = f"Copilot CLI never applies {shown}: no file in the repository matches {rule.scope}."
            fix = "Write the pattern from the repository's root, such as src/**/*.ts."
            self._ledger.notice_at("rule-scope", path, rule.patterns[0], message, fix)


def _spellings(disk: Disk, folder: str, lower_name: str) -> list[str]:
    return [os.path.join(folder, each) for each in disk.names(folder) if each.lower() == lower_name]


def _listing_order(folder: str) -> list[str]:
    """Return a folder's names in the file system's order, which `Disk` does not keep."""
    try:
        return os.listdir(folder)
    except OSError:
        return []
