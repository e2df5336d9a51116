"""Skills that one agent cannot see, or sees without their description, and headers that only some tolerate."""

from collections.abc import Iterator

from heeded.loaded.survey import Project, View, is_foreign
from heeded.model.findings import Finding, Severity
from heeded.on_disk.files import home_folder
from heeded.project.wording import counted, fill
from heeded.system.paths import inside
from heeded.text.front_matter import parse_yaml, split_header
from heeded.text.lines import line_of
from heeded.text.settings import lookup


def check(project: Project) -> Iterator[Finding]:
    for view in project.in_use:
        yield from _unseen(project, view)
        yield from _without_descriptions(project, view)
    for path, load in project.sources.items():
        readers = [view for view in project.in_use if view.gets(path)]
        if readers and load.kind in ("skill", "rule", "subagent"):
            yield from _header(project, readers, path, load.kind)


def folder_name(skill: str) -> str:
    return skill.split("/")[-2]


def _unseen(project: Project, view: View) -> Iterator[Finding]:
    skills = [load for load in view.loads.values() if load.kind == "skill" and load.path.endswith("/SKILL.md")]
    unseen = [load for load in skills if is_foreign(load) and load.scope == "project"]
    own = {folder_name(load.path) for load in skills if not is_foreign(load)}
    for load in unseen if view.agent.spec.skill_folder else ():
        if folder_name(load.path) in own or "/." not in f"/{load.path}" or not project.is_meant(load.path):
            continue
        if _is_offered_here(project, load.path):
            place = "/".join(filter(None, [home_folder(load.path), view.agent.spec.skill_folder]))
            message = f"{{agent}} cannot see the skill {load.path}: it does not search that folder."
            yield view.finding("skill-unseen", load.path, message, f"Link its folder into {place}.", reason=load.reason)


def _is_offered_here(project: Project, skill: str) -> bool:
    """Return whether it lies where some agent, started here, would list it."""
    world = project.world
    config_folder = skill.removeprefix(home_folder(skill)).strip("/").rpartition("/skills/")[0]
    is_in_place = config_folder in world.places.config_folders and skill.split("/")[-3:-2] == ["skills"]
    is_above = inside(world.cwd, world.absolute(home_folder(skill) or "."))
    return is_in_place and is_above and "description" in project.text(skill).partition("\n---")[0]


def _without_descriptions(project: Project, view: View) -> Iterator[Finding]:
    listings = (one for one in view.resolution.passages if one.kind == "skill" and one.name and not one.text)
    loads = (view.loads[project.world.shown(passage.path)] for passage in listings)
    bare = [load for load in loads if load.scope == "project" and load.reason == "skill_body_on_demand"]
    if bare:
        skills = counted(len(bare), "skill")
        message = (
            f"{{agent}} lists the project's {skills} by name alone, so no description tells the model when to use one."
        )
        fix = fill(view.agent.reason("no_description").fix, bare[0])
        yield view.finding("skill-listing", bare[0].path, message, fix, reason="no_description")


def _header(project: Project, readers: list[View], path: str, kind: str) -> Iterator[Finding]:
    text = project.text(path)
    header = split_header(text)
    if header is None:
        return
    parsed = parse_yaml(header.yaml)
    name = lookup(parsed.value, "name")
    for view in readers:
        if parsed.error and view.loads[path].reason != "invalid_front_matter":
            message = f"The front matter of {path} is not valid YAML ({parsed.error}), which only some tools forgive."
            # A rule is written for one agent, whose own habit this may be; a skill is for all.
            at_most: Severity = "warning" if kind == "skill" else "info"
            fix = "Put the value in quotes." if kind == "skill" else "Quote the value if other tools read this file."
            line = (parsed.line or 1) + 1
            yield view.finding("front-matter-fragile", path, message, fix, line=line, at_most=at_most)
        elif path.endswith("/SKILL.md") and isinstance(name, str) and name != folder_name(path):
            message = f"{path} has a name that is not its folder's, so agents list it under different names."
            fix = "Give the name and the folder one spelling."
            yield view.finding("skill-name", path, message, fix, line=line_of(text, "name:"))
