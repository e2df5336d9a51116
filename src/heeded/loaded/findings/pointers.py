"""Pointers that lead nowhere, and documents that a pointer or an unexpanded import leaves to the model's choice."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache

from heeded.loaded.survey import Project, View
from heeded.model.findings import Finding, Severity
from heeded.on_disk.files import is_outside
from heeded.on_disk.pointers import named, pointing, spelt_path
from heeded.system.disk import Disk
from heeded.system.paths import inside, join, relative
from heeded.system.world import World
from heeded.text.absence import ELSEWHERE, PLACEHOLDER
from heeded.text.front_matter import split_header
from heeded.text.lines import BOM, line_at, split
from heeded.text.mentions import Mention
from heeded.text.outline import sentence_around
from heeded.text.references import WrittenReference

_READS = r"\b(?:read|see|follow|consult|refer to|check|review|open|load|use|per|(?:described|documented|listed) in)\b"
_ORDERS_A_READ = r"\b(?:read|follow|consult|refer to|must|before|first)\b"
_WRITES = r"\b(?:creat|writ|append|sav|generat|produc|output|record|maintain|updat|add|keep|put|stor|log|delet)\w*\b"
_HEDGES = (
    r"\b(?:if|when|where) (?:\S+ ){0,6}?(?:present|available|exists?|any|there)\b|\boptional|\be\.g\b|\bexamples?\b"
    r"|\bsuch as\b|\blike\b|\bnaming\b|\b(?:kebab|snake|camel|lower)[-_]?case\b"
    rf"|\b(?:never|not|no longer|formerly|removed|deprecated|would|could)\b|{ELSEWHERE}"
)
_LONGEST_LINE = 4000
NOT_EXPANDED = "imports_unsupported"


def check(project: Project) -> Iterator[Finding]:
    world = project.world
    for source, load in project.sources.items():
        readers = project.readers(source)
        imports = imports_of(project, source) if "@" in project.text(source) else {}
        for mention, path in named(world, source) if readers else ():
            if path and load.kind in ("instructions", "import", "rule"):
                target = world.shown(path)
                # For an agent that expands none, an import is a loss with a finding of its own.
                concerned = [view for view in readers if view.agent.spec.expands_imports or target not in imports]
                yield from _existing(project, concerned, source, mention, target)


def _has(pattern: str, text: str) -> bool:
    return re.search(pattern, text.lower()) is not None


def _existing(project: Project, readers: list[View], source: str, mention: Mention, target: str) -> Iterator[Finding]:
    text = project.text(source)
    # Away from the root, a bare README.md speaks of read-me files in general.
    if target == source or target.endswith("SKILL.md") or (mention.target == target == "README.md" and "/" in source):
        return
    if target in project.sources and project.sources[target].kind == "rule":
        scope = re.search(r"`([^`\s*]*+\*[^`\s]*+)`", _line_before(text, mention))
        for view in readers if scope and split_header(project.text(target)) is None else ():
            if scope and view.gets(target):
                claim = f"{source}:{mention.line} says that {target} applies to {scope[1]}"
                message = f"{claim}, but it has no front matter, so {{agent}} sends it for every task."
                yield view.finding("rule-scope", target, message, "Add front matter with that pattern.", line=1)
        return
    at_start = [view for view in readers if view.loads[source].reached and not view.gets(target)]
    before, after = sentence_around(text, mention.start, mention.end) if at_start else ("", "")
    if mention.target.startswith("@") or _has(_ORDERS_A_READ, f"{before} {after}") or _has(r"\bsee\W*$", before):
        for view in at_start:
            message = f"{target} reaches the model only if it chooses to follow the pointer in {source}:{mention.line}."
            fix = "If it must always apply, import it or move its text; if only at times, make it a skill."
            yield view.finding("pointer-only", target, message, fix, reason="link_only")


def dead_documents(project: Project, source: str) -> Iterator[tuple[WrittenReference, tuple[str, ...], str | None]]:
    """Yield the missing documents that are meant to exist: with the paths that each may have, and another spelling."""
    world, text = project.world, project.text(source)
    bases = (os.path.dirname(world.absolute(source)), world.root)
    for mention in (mention for mention, path in named(world, source) if path is None):
        spelt = spelt_path(mention)
        is_link = text.endswith(("](", "](<"), 0, mention.start)
        # An import that does not resolve is its own finding.
        if mention.target.startswith(("@", "~")) or (spelt.startswith("/") and not is_link):
            continue
        options = [path for base in bases if inside(path := join(base, spelt.lstrip("/")), world.root)]
        if not options or any(world.disk.exists(path) for path in options):
            continue
        other_case = next(filter(None, (in_other_case(world, path) for path in options)), None)
        if other_case:
            # A file that names both spellings is telling the model where to look.
            if os.path.basename(other_case) in text and os.path.basename(other_case) not in spelt:
                continue
            if "/" not in spelt and (not is_an_order(text, mention.start, mention.end) or _is_shortened(world, spelt)):
                continue
        elif not _is_meant_to_exist(project, source, mention, is_link, bases):
            continue
        reference = WrittenReference("link" if is_link else "span", spelt, mention.start, mention.end)
        paths = dict.fromkeys(relative(path, world.root) for path in (options if is_link else reversed(options)))
        yield reference, tuple(paths), other_case and world.shown(other_case)


def _is_shortened(world: World, spelt: str) -> bool:
    tail = "/" + spelt.removeprefix("./")
    return any(path.endswith(tail) for path in world.inventory.named([tail.rpartition("/")[2]]))


def is_an_order(text: str, start: int, end: int) -> bool:
    before, _ = sentence_around(text, start, end)
    return _has(rf"{_READS}(?:\s+\S+){{0,4}}?\W*$", before)


def _is_meant_to_exist(project: Project, source: str, mention: Mention, is_link: bool, bases: tuple[str, str]) -> bool:
    world, text, spelt = project.world, project.text(source), spelt_path(mention)
    if not world.inventory.complete or _has(PLACEHOLDER, spelt) or _in_code_span(text, mention, is_link):
        return False
    if not is_link:
        first, slash, _ = spelt.removeprefix("./").partition("/")
        starts_in_a_folder = slash and any(world.disk.is_folder(join(base, first)) for base in bases)
        may_stand_alone = slash or project.sources[source].kind != "skill"
        if not (starts_in_a_folder or (may_stand_alone and is_an_order(text, mention.start, mention.end))):
            return False
        if _is_shortened(world, spelt):
            return False
    folder, _, name = spelt.rpartition("/")
    return not _may_be_absent(text, name) and folder not in _folders_elsewhere(text)


@lru_cache(maxsize=1)
def _folders_elsewhere(text: str) -> set[str]:
    """Return the folders of the files in lists whose opening line puts them in another repository."""
    lists = re.finditer(r"(?m)^(?![-*+] )(.++)\n(?:\r?\n)?((?:[-*+] .*+\n?)++)", text)
    away = (found[2] for found in lists if _has(ELSEWHERE, found[1][:_LONGEST_LINE]))
    return {spelt_path(mention).rpartition("/")[0] for items in away for mention in pointing(items)} - {"", "."}


@lru_cache(maxsize=256)
def _may_be_absent(text: str, name: str) -> bool:
    """Return whether any line says of a file that the agent writes it, or that it may be absent."""
    for mention in _mentions_by_name(text).get(name, ()):
        before, after = sentence_around(text, mention.start, mention.end)
        before = re.sub(r"\[[^\[\]]*\]\(<?$|(?<!\S)\S*+$", "", before)
        last_order = [0, *(match.end() for match in re.finditer(_READS, before, re.IGNORECASE))][-1]
        if _has(_WRITES, before[last_order:]) or _has(_HEDGES, " ".join(f"{before} {after}".split())):
            return True
    return False


@lru_cache(maxsize=1)
def _mentions_by_name(text: str) -> dict[str, list[Mention]]:
    by_name: dict[str, list[Mention]] = {}
    for mention in pointing(text):
        by_name.setdefault(spelt_path(mention).rpartition("/")[2], []).append(mention)
    return by_name


def _line_before(text: str, mention: Mention) -> str:
    return text[max(0, mention.start - _LONGEST_LINE) : mention.start].rpartition("\n")[2]


def _in_code_span(text: str, mention: Mention, is_link: bool) -> bool:
    """Return whether a mention only shows syntax, or is a command's argument, inside backticks."""
    line = _line_before(text, mention)
    return line.count("`") % 2 == 1 and (is_link or not line.endswith("`"))


def in_other_case(world: World, path: str) -> str | None:
    found = world.root
    for part in relative(path, world.root).split("/"):
        name = world.disk.memo(_spellings, found).get(part.lower())
        if name is None:
            return None
        found = os.path.join(found, name)
    return found


def _spellings(disk: Disk, folder: str) -> dict[str, str]:
    return {name.lower(): name for name in reversed(disk.names(folder))}


def check_imports(project: Project) -> Iterator[Finding]:
    for source, load in project.sources.items():
        if load.kind not in ("instructions", "import", "rule") or "@" not in project.text(source):
            continue
        for target, (line, stands_alone) in imports_of(project, source).items():
            for view in project.readers(source):
                if _is_plain_text(view, target):
                    message = f"{{agent}} does not load {target}: it gets the @ in {source} as plain text."
                    # In a sentence it is also a pointer, and in a rule it may be meant as no more.
                    at_most: Severity = "error" if stands_alone and load.kind != "rule" else "warning"
                    fix = f"Move the text into {source}, or say there when to read it."
                    yield view.finding(
                        "import-lost", source, message, fix, line=line, at_most=at_most, reason=NOT_EXPANDED
                    )


def imports_of(project: Project, source: str) -> dict[str, tuple[int | None, bool]]:
    """Map the project's files that `source` means to import to their line, and whether it holds nothing else.

    They are those that some agent imports from it, and documents after an @ that stands alone.
    """
    world, text = project.world, project.text(source)
    lines = split(text.removeprefix(BOM))

    def stands_alone(line: int | None) -> bool:
        return line is not None and re.fullmatch(r"\s*(?:[-*+]\s+)?@\S+\s*", lines[line - 1]) is not None

    found: dict[str, tuple[int | None, bool]] = {}
    for mention, path in named(world, source):
        if path and mention.target.startswith("@") and stands_alone(mention.line):
            found.setdefault(world.shown(path), (mention.line, True))
    for target in sorted(set(project.imported_by.get(source, ())) - found.keys()):
        written = re.search(rf"@\S{{0,300}}{re.escape(target.rpartition('/')[2])}", text)
        line = line_at(text, written.start()) if written else None
        found[target] = line, stands_alone(line)
    return {target: place for target, place in found.items() if target != source and not is_outside(target)}


def only_import(project: Project, source: str) -> str | None:
    """Return the file that `source` imports, if it holds nothing else."""
    targets = imports_of(project, source) if len(project.text(source).split()) == 1 else {}
    return next(iter(targets), None)


def _is_plain_text(view: View, target: str) -> bool:
    load = view.loads.get(target)
    if view.gets(target) or (load and load.reason == "nested_not_loaded"):
        return False
    return not view.agent.spec.expands_imports or (load is not None and load.reason == NOT_EXPANDED)
