"""Instruction files and rules: at start-up, and when the model views a file."""

import os
from collections.abc import Iterator

from heeded.agents.copilot.load.files import (
    RULE_SUFFIX,
    Import,
    RuleFile,
    imports_of,
    read_rule,
    references,
    rule_matcher,
    rules_in,
    rules_of,
)
from heeded.agents.copilot.load.layout import Locations, listed_folders
from heeded.agents.shared.ledger import Ledger
from heeded.model.record import Kind
from heeded.system.disk import Disk
from heeded.system.paths import ancestors, inside, join, relative
from heeded.system.world import World
from heeded.text.encodings import is_utf8
from heeded.text.lines import BOM, trim

USER_FILE = "copilot-instructions.md"
OWN_FILE = f".github/{USER_FILE}"
SHARED_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
# Between the root and the start folder, and below it, one more name counts.
INNER_FILES = (OWN_FILE, "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md")
INSTRUCTION_FOLDERS = "COPILOT_CUSTOM_INSTRUCTIONS_DIRS"
OFF_SWITCH = "--no-custom-instructions"


class Instructions:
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
        extra = listed_folders(self._world, layout, INSTRUCTION_FOLDERS)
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
            self._ledger.notice("import-unresolved", one.via, one.line, message, fix)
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
        before = len(self._brought)
        self._brought.add(self._disk.real(path))
        return len(self._brought) > before

    def _check_scope(self, path: str, rule: RuleFile) -> None:
        world = self._world
        shown = world.shown(path)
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
