"""The requirements and caps of `heeded.toml`."""

import re
from collections.abc import Iterator

from msgspec import Struct

from heeded.loaded.status import LoadedFile
from heeded.loaded.survey import Project, View
from heeded.model.findings import Finding
from heeded.model.record import tokens
from heeded.on_disk.files import is_outside
from heeded.project.config import CONFIG_FILE, Cap, Requirement
from heeded.system.paths import in_work_tree
from heeded.text.lines import split, squeeze, trim
from heeded.text.outline import prose


class RequirementResult(Struct, frozen=True, kw_only=True):
    """One requirement for one agent, with the place of the file, heading or needle."""

    requirement: str
    agent: str
    met: bool
    path: str | None
    line: int | None
    explanation: str


def outcome(project: Project, view: View, wanted: Requirement) -> RequirementResult:
    """Check one requirement for one agent. Text that is in several files needs to arrive from only one."""
    label = f'the heading "{wanted.heading}"' if wanted.heading else f'the needle "{wanted.needle}"'
    label = label if wanted.heading or wanted.needle else str(wanted.file)
    results = []
    for path, lines in _places(project, wanted):
        file = LoadedFile(project, view, path)
        if wanted.needle:
            met = squeeze(wanted.needle) in squeeze(file.sent_text)
            explained = file.explain(lines[0], wanted.needle)
            line: int | None = lines[0]
        elif wanted.heading:
            failing = next((line for line in lines if file.status(line) not in ("yes", "listed")), None)
            met, line, explained = failing is None, lines[0], file.explain(failing or lines[0])
        else:
            # Front matter and comments are stripped by design, and a skill reaches an agent by being listed.
            met = file.load.status in ("loaded", "listed") and not file.load.garbled
            line, explained = file.load.cut_line, file.explain(file.load.cut_line)
        met = met or (wanted.on_demand and explained.status == "on_demand")
        explanation = explained.sentence.replace("{agent}", view.title)
        results.append(
            RequirementResult(
                requirement=label, agent=view.name, met=met, path=path, line=line, explanation=explanation
            )
        )
    missing = RequirementResult(
        requirement=label, agent=view.name, met=False, path=None, line=None, explanation="no file of the project has it"
    )
    return max(results, key=lambda one: one.met, default=missing)


def unmet(view: View, result: RequirementResult, cwd: str) -> Finding:
    place = f" ({result.path}:{result.line})" if result.line else ""
    start = "" if cwd == "." else f" from {cwd}/"
    message = f"{CONFIG_FILE} requires {result.requirement}{place} to reach {{agent}}{start}, but {result.explanation}."
    fix = "Restore it, or change the requirement."
    return view.finding("requirement", result.path or CONFIG_FILE, message, fix, line=result.line)


def over_cap(view: View, cap: Cap) -> Iterator[Finding]:
    """Report loads over the cap. Personal files do not count, so that every machine measures alike."""
    loads = [load for load in view.loads.values() if load.reached and load.scope == "project"]
    sizes = {load.path: load.bytes for load in loads}
    world = view.world
    unknown = {
        load.path: world.disk.size(world.absolute(load.path))
        for load in view.loads.values()
        if load.status == "unknown" and load.scope == "project" and load.kind in ("instructions", "import", "rule")
    }
    for measure, limit, unit in ((int, cap.bytes, "bytes"), (tokens, cap.tokens, "estimated tokens")):
        certain, most = measure(sum(sizes.values())), measure(sum((sizes | unknown).values()))
        if limit is None or most <= max(limit, 0):
            continue
        if certain > limit and sizes:
            path, size = max(sizes.items(), key=lambda item: item[1])
            amount = f"The project puts {certain:,}"
        else:
            path, size = max(unknown.items(), key=lambda item: item[1])
            amount = f"How much of {path} loads is unknown, so the project may put {most:,}"
        message = f"{amount} {unit} into every session of {{agent}}, and the cap is {limit:,}."
        fix = f"Shorten {path} ({size:,} bytes), or raise the cap in {CONFIG_FILE}."
        yield view.finding("size-cap", path, message, fix)


def _places(project: Project, wanted: Requirement) -> Iterator[tuple[str, list[int]]]:
    world = project.world
    if wanted.file:
        real = world.disk.real(world.absolute(wanted.file.replace("\\", "/")))
        # A report must not tell a stranger what lies in a file outside the repository.
        paths = [world.shown(real)] if world.disk.is_file(real) and in_work_tree(real, world.root) else []
    else:
        loads = (load for view in project.every_view for load in view.loads.values())
        own = (load.path for load in loads if load.scope == "project" and load.kind != "settings")
        paths = [path for path in dict.fromkeys(own) if not is_outside(path)]
    for path in paths:
        text = project.world.readable(path)
        if wanted.needle:
            if found := re.search(r"\s+".join(map(re.escape, wanted.needle.split())), text):
                yield path, [text.count("\n", 0, found.start()) + 1]
        elif wanted.heading:
            yield from ((path, lines) for lines in _sections(text, wanted.heading))
        else:
            yield path, []


def _sections(text: str, heading: str) -> Iterator[list[int]]:
    """Yield the numbers of the lines with text, comments apart, under each heading of that title."""
    title = squeeze(heading).lstrip("# ").casefold()
    uncommented = re.sub(r"<!--.*?(?:-->|\Z)", lambda match: "\n" * match[0].count("\n"), text, flags=re.DOTALL)
    filled = [bool(trim(line)) for line in uncommented.split("\n")]
    found = (re.match(r"\ufeff?(#{1,6})\s+(.*)", line) for line in split(prose(text)))
    headings = [(number, len(match[1]), match[2]) for number, match in enumerate(found, 1) if match]
    for index, (start, level, words) in enumerate(headings):
        if squeeze(words).rstrip("# ").casefold() == title:
            end = next((number for number, depth, _ in headings[index + 1 :] if depth <= level), len(filled) + 1)
            yield [start, *(number for number in range(start + 1, end) if filled[number - 1])]
