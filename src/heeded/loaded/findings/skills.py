"""Skills that one agent cannot see, or sees without their description, and headers that only some tolerate."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from heeded.agents.shared.causes import MOVE_HEADER_UP, yaml_fix
from heeded.loaded.survey import Project, View, is_foreign
from heeded.model.findings import Finding, Severity
from heeded.on_disk.files import home_folder
from heeded.project.wording import counted, fill, listed
from heeded.system.paths import inside
from heeded.system.places import SHARED_FOLDER, SKILL_FILE
from heeded.text.front_matter import buried_header, parse_yaml, split_header
from heeded.text.lines import line_of
from heeded.text.settings import lookup


def check(project: Project) -> Iterator[Finding]:
    for view in project.checked:
        yield from _unseen(project, view)
        _note_bare_listings(project, view)
    for path, load in project.sources.items():
        readers = [view for view in project.checked if view.gets(path)]
        if readers and load.kind in ("skill", "rule", "subagent"):
            yield from _header(project, readers, path, load.kind)


def folder_name(skill: str) -> str:
    return skill.split("/")[-2]


def _unseen(project: Project, view: View) -> Iterator[Finding]:
    skills = [load for load in view.loads.values() if load.kind == "skill" and load.path.endswith("/SKILL.md")]
    unseen = [load for load in skills if is_foreign(load) and load.scope == "project"]
    own = {folder_name(load.path) for load in skills if not is_foreign(load)}
    # A skill that lies elsewhere counts where another agent's folder links to it.
    routes = {each.path: each.link for other in project.views for each in other.loads.values() if each.link}
    unseen = [
        each if "/." in f"/{each.path}" else replace(each, path=routes.get(each.path, each.path)) for each in unseen
    ]
    for load in unseen if view.agent.spec.skill_folder else ():
        if folder_name(load.path) in own or "/." not in f"/{load.path}" or not project.is_meant(load.path):
            continue
        if _is_offered_here(project, load.path):
            place = "/".join(filter(None, [home_folder(load.path), view.agent.spec.skill_folder]))
            message = f"{{agent}} cannot see the skill {load.path}: it does not search that folder."
            at_most: Severity = "warning" if _is_meant_for(project, view, load.path, place) else "info"
            fix = f"Link its folder into {place}."
            yield view.finding("skill-unseen", load.path, message, fix, at_most=at_most, reason=load.reason)


def _is_meant_for(project: Project, view: View, skill: str, place: str) -> bool:
    """Return whether a skill is one for all agents, or this one's instructions name it; and nothing else brings it."""
    name, folder = re.escape(folder_name(skill)), skill.rpartition("/")[0]
    text = "\n".join(each.text for each in view.resolution.passages if each.name is None)
    if f"{place}/{folder_name(skill)}" in text:
        return True
    # The model can open it by its path, or a set-up script fills the folder.
    if folder in text or f"{folder.rpartition('/')[0]}/`" in text or project.git_ignores(f"{place}/a/{SKILL_FILE}"):
        return False
    named = rf"(?<![\w-])[/$`]{name}(?![\w/.-])|(?i:\b{name}\W{{0,3}} skill\b)"
    return f"/{SHARED_FOLDER}/" in f"/{skill}" or re.search(named, text) is not None


def _is_offered_here(project: Project, skill: str) -> bool:
    """Return whether it lies where some agent, started here, would list it."""
    world = project.world
    config_folder = skill.removeprefix(home_folder(skill)).strip("/").rpartition("/skills/")[0]
    is_in_place = config_folder in world.places.config_folders and skill.split("/")[-3:-2] == ["skills"]
    is_above = inside(world.cwd, world.absolute(home_folder(skill) or "."))
    return is_in_place and is_above and "description" in project.text(skill).partition("\n---")[0]


def _note_bare_listings(project: Project, view: View) -> None:
    listings = (one for one in view.resolution.passages if one.kind == "skill" and one.name and not one.text)
    loads = (view.loads[project.world.shown(passage.path)] for passage in listings)
    bare = [load for load in loads if load.scope == "project" and load.reason == "skill_body_on_demand"]
    if bare := [load for load in bare if split_header(project.text(load.path))]:
        # That is its vendor's choice, and nothing is wrong in the files.
        fix = fill(view.agent.reason("no_description").fix, bare[0])
        project.note(f"{view.title} lists the project's {counted(len(bare), 'skill')} by name alone. {fix}")


def _without_a_header(project: Project, readers: list[View], path: str) -> Iterator[Finding]:
    """Yield a finding on a skill that the agents in use forgive, and name the installed ones that would drop it."""
    dropping = [view for view in project.views if view.ceiling and _is_dropped(view, path)]
    if not any(view in project.checked for view in dropping):
        others = f", and {listed([view.title for view in dropping])} would not list it at all" if dropping else ""
        buried = buried_header(project.text(path))
        fault = f"{buried.above} above its front matter" if buried else "no front matter"
        message = f"{path} has {fault}, so no description says when to use the skill{others}."
        fix = MOVE_HEADER_UP if buried else "Start it with a --- block that has a name and a description."
        for view in (*readers, *dropping):
            yield view.finding("front-matter", path, message, fix, line=1, at_most="warning")


def _is_dropped(view: View, path: str) -> bool:
    return path in view.loads and view.loads[path].reason == "invalid_front_matter"


def _header(project: Project, readers: list[View], path: str, kind: str) -> Iterator[Finding]:
    text = project.text(path)
    header = split_header(text)
    if header is None:
        # UTF-16 hides a header that some agents decode.
        if path.endswith("/SKILL.md") and text.strip() and "\0" not in text:
            yield from _without_a_header(project, readers, path)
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
            yield view.finding("front-matter-fragile", path, message, yaml_fix(text, fix), line=line, at_most=at_most)
        elif path.endswith("/SKILL.md") and isinstance(name, str) and name != folder_name(path):
            message = f"{path} has a name that is not its folder's, so agents list it under different names."
            fix = "Give the name and the folder one spelling."
            yield view.finding("skill-name", path, message, fix, line=line_of(text, "name:"))
