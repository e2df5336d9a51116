"""What Cursor is documented to load."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from heeded.agents.cursor import SPEC
from heeded.agents.shared.definitions import FileHeader, SourceFolder, list_definition, read_definitions, read_standard
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.not_loaded import right_spelling
from heeded.agents.shared.reasons import Skip
from heeded.agents.shared.strays import notice_buried_scope, skip_stray_skills
from heeded.model.errors import OverLimit
from heeded.model.record import Load, Resolution, Scenario
from heeded.system.disk import Disk
from heeded.system.paths import ancestors, inside, join, relative
from heeded.system.places import SKILL_FILE
from heeded.system.world import World
from heeded.text.front_matter import excess, split_header
from heeded.text.globs import Matcher, expand_braces, gitignore_matcher, split_commas
from heeded.text.lines import trim
from heeded.text.mentions import mentions
from heeded.text.settings import strings

_ROOT_FILES = ("AGENTS.md", "CLAUDE.md", ".cursorrules")
_SKILL_FOLDERS = (".cursor/skills", ".agents/skills", ".claude/skills", ".codex/skills")
_NESTED_SKILL_FOLDERS = _SKILL_FOLDERS[:2]
_RULES = ".cursor/rules"


class RuleFile(Struct, frozen=True):
    body: str
    always: bool = False
    globs: tuple[str, ...] = ()
    description: str = ""
    fields: dict[str, str] = {}


def resolve(world: World, scenario: Scenario) -> Resolution:
    ledger = Ledger(world, SPEC, scenario)
    simulation = Simulation(ledger)
    simulation.start()
    for ledger.step, step in enumerate(scenario.steps, 1):
        if step.kind in ("read", "write") and inside(step.target, world.root):
            simulation.work_on(step.target)
    ledger.step = 0
    ledger.sweep(simulation.explain)
    ledger.note("Predicted from Cursor's documentation alone. User Rules and Team Rules are not on disk.")
    return ledger.finish(mode)


def mode(world: World, loads: Sequence[Load]) -> str:
    loaded = {load.link or load.path for load in loads if load.reached}
    if "AGENTS.md" in loaded:
        return "both" if "CLAUDE.md" in loaded else "agents-md"
    if "CLAUDE.md" in loaded:
        return "claude-md"
    return "rules" if any(load.status == "loaded" for load in loads) else "none"


class Simulation:
    def __init__(self, ledger: Ledger) -> None:
        self.world = ledger.world
        self.ledger = ledger
        self._sent: dict[str, str] = {}

    def start(self) -> None:
        world = self.world
        for name in _ROOT_FILES:
            self._send_file(join(world.root, name))
        for base in (world.root, world.home):
            self._rules(base, None)
            self._skills(base, _SKILL_FOLDERS, None)
        for folder in reversed(ancestors(world.cwd, world.root)[:-1]):
            self._enter(folder, None)

    def work_on(self, file: str) -> None:
        for folder in reversed(ancestors(os.path.dirname(file), self.world.root)):
            self._enter(folder, file)
        self._rules(self.world.home, file)

    def explain(self, path: str) -> Skip:
        world, name = self.world, os.path.basename(path)
        if not inside(path, world.root):
            return Skip("outside_walk" if name in _ROOT_FILES and "/." not in world.shown(path) else "not_recognised")
        place = "/" + relative(path, world.root)
        base, in_rules, _ = place.partition(f"/{_RULES}/")
        is_skill = name == SKILL_FILE and any(f"/{each}/" in place for each in _NESTED_SKILL_FOLDERS)
        if in_rules:
            self._rule(path, join(world.root, base.lstrip("/")), None, nested=True)
        elif name == "AGENTS.md" or is_skill:
            self.ledger.defer(path, "skill" if is_skill else "instructions", "nested_on_demand")
        elif name == "CLAUDE.md" and not place.endswith("/.claude/CLAUDE.md"):
            self.ledger.unknown(path, "instructions", "undocumented")
        elif right := right_spelling(name, ("AGENTS.md", SKILL_FILE)):
            return Skip("wrong_case", right)
        return Skip("not_recognised")

    def _enter(self, folder: str, file: str | None) -> None:
        self._send_file(join(folder, "AGENTS.md"))
        self._rules(folder, file)
        self._skills(folder, _SKILL_FOLDERS if folder == self.world.root else _NESTED_SKILL_FOLDERS, file)

    def _send_file(self, path: str) -> None:
        """Send an instruction file, unless the same text has been sent."""
        text = self.ledger.text_to_send(path, "instructions")
        if text is None or self.ledger.status(path) == "loaded":
            return
        if text in self._sent:
            self.ledger.skip(path, "instructions", "duplicate", by=self._sent[text])
        else:
            self._sent[text] = path
            self.ledger.send(path, "instructions", text)

    def _send_rule(self, path: str, body: str) -> None:
        if not trim(body):
            self.ledger.skip(path, "rule", "empty")
        elif self.ledger.status(path) != "loaded":
            self._sent[body] = path
            self.ledger.send(path, "rule", body)
        for mention in mentions(body):
            if mention.target.startswith("@"):
                self.ledger.skip(join(self.world.root, mention.target[1:]), "document", "not_an_import", via=path)

    def _rules(self, base: str, file: str | None) -> None:
        for path in self.world.disk.walk(join(base, _RULES)):
            self._rule(path, self.world.root if base == self.world.home else base, file)

    def _rule(self, path: str, base: str, file: str | None, nested: bool = False) -> None:
        ledger = self.ledger
        stem, suffix = os.path.splitext(os.path.basename(path))
        if suffix != ".mdc":
            if suffix.lower() in (".md", ".mdc"):
                ledger.skip(path, "rule", "wrong_extension", by=f"{stem}.mdc")
            return
        text = ledger.text_of(path, "rule")
        if text is None:
            return
        rule = read_rule(text)
        if file is None and not self.world.loads_only:
            self._check_rule(path, base, rule)
        if not (rule.always or rule.globs or rule.description):
            ledger.skip(path, "rule", "manual_only")
        elif nested:
            ledger.defer(path, "rule", "nested_on_demand")
        elif rule.always or (file and scope_matcher(rule.globs)(relative(file, base))):
            self._send_rule(path, rule.body)
        elif rule.globs:
            ledger.defer(path, "rule", "path_scoped")
        elif ledger.status(path) != "listed":
            ledger.list_entry(path, "rule", stem, rule.description, "description_only")

    def _check_rule(self, path: str, base: str, rule: RuleFile) -> None:
        shown = self.world.shown(path)
        if rule.fields.get("alwaysApply", "").strip("\"'") == "true" and not rule.always:
            message = f"Users report that Cursor does not take the quoted alwaysApply in {shown} as true."
            self.ledger.notice_at("ignored-key", path, "alwaysApply", message, "Remove the quotes.")
        for key in ("paths", "applyTo"):
            if key in rule.fields and not (rule.globs or rule.always):
                message = f"Cursor does not know the key {key} in {shown}, so no file brings the rule in."
                self.ledger.notice_at("ignored-key", path, f"{key}:", message, "Rename the key to globs.")
        if notice_buried_scope(self.ledger, path, ("globs", "alwaysApply"), "applies the rule only when it is named"):
            return
        if not (rule.always or rule.globs or rule.description or {"paths", "applyTo"} & rule.fields.keys()):
            message = (
                f"Cursor applies {shown} only when a message names it: it has no description, globs or alwaysApply."
            )
            fix = "Set alwaysApply: true, or give it globs or a description."
            self.ledger.notice("manual-rule", path, 1, message, fix)
        is_scoped = rule.globs and not rule.always and inside(path, self.world.root)
        if is_scoped and self.world.matches_nothing(rule.globs, base, lambda name: scope_matcher(rule.globs)(name)):
            message = f"No file matches {', '.join(rule.globs)} for Cursor, so {shown} is never loaded."
            fix = "Correct the pattern, or remove the rule."
            self.ledger.notice_at("rule-scope", path, rule.globs[0], message, fix)

    def _skills(self, base: str, places: Sequence[str], file: str | None) -> None:
        ledger = self.ledger
        sources = [SourceFolder(join(base, place), depth=8, hidden=True) for place in places]
        skip_stray_skills(ledger, sources)
        for skill in read_definitions(ledger, sources, _read_skill):
            paths = tuple(glob for each in strings(skill.header.fields.get("paths")) for glob in split_commas(each))
            if ledger.status(skill.path) == "listed":
                continue
            if "/." in "/" + relative(skill.path, skill.source.path):
                ledger.skip(skill.path, "skill", "hidden_directory")
            elif skill.header.broken:
                ledger.unknown(skill.path, "skill", "undocumented", detail="Its front matter is not valid YAML.")
            elif skill.header.by_name_only:
                ledger.skip(skill.path, "skill", "manual_only")
            elif paths and not (file and scope_matcher(paths)(relative(file, self.world.root))):
                ledger.defer(skill.path, "skill", "path_scoped")
            else:
                list_definition(ledger, skill)


def _read_skill(disk: Disk, path: str) -> FileHeader:
    """Read a skill's header. The documentation does not say that a skill with a broken one is dropped."""
    header = read_standard(disk, path)
    return FileHeader(broken=True) if header.rejected else header


@lru_cache(maxsize=1024)
def scope_matcher(globs: tuple[str, ...]) -> Matcher:
    return gitignore_matcher(tuple(each.removeprefix("./") for each in expand_braces(*globs)))


def read_rule(text: str) -> RuleFile:
    """Read a rule's header line by line, because Cursor itself writes `globs: *.ts`, which is not YAML."""
    header = split_header(text)
    if header is None:
        return RuleFile(text)
    if cause := excess(header.yaml):
        raise OverLimit(f"as to its front matter, {cause}", text)
    fields: dict[str, str] = {}
    key = ""
    for line in header.yaml.splitlines():
        if entry := re.fullmatch(r"([\w-]+):(.*)", line):
            key = entry[1]
            fields[key] = entry[2].strip().lstrip(">|-") if entry[2].strip()[:1] in ">|" else entry[2].strip()
        elif key and line.strip():
            item = line.strip()
            fields[key] += f",{item[2:]}" if item.startswith("- ") else f" {item}"
    listed = fields.get("globs", "").strip()
    listed = listed[1:-1] if listed.startswith("[") and listed.endswith("]") else listed
    globs = tuple(text for glob in split_commas(listed) if (text := glob.strip("\"' ")))
    description = fields.get("description", "").strip("\"' ")
    return RuleFile(header.body, fields.get("alwaysApply") == "true", globs, description, fields)
