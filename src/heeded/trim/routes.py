"""The files by which a moved part could reach an agent: a skill, a path rule, or a file in its folder."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from itertools import count
from textwrap import shorten

from heeded.generate.skill import name_for, one_line, quoted
from heeded.loaded.survey import View
from heeded.model.findings import Link
from heeded.system.paths import join, relative
from heeded.system.places import SKILL_FILE
from heeded.system.world import World
from heeded.text.secrets import redact
from heeded.trim.advice import Recommendation
from heeded.trim.cutting import newline_of

Route = dict[str, bytes | Link | None]
"""New content, by absolute path."""
_LONGEST_TITLE = 120
_FROM_THE_ROOT = "Paths are from {folder}, not from this file's folder."


def routes(
    world: World, view: View, decision: Recommendation, words: bytes, made: Route, may_link: bool
) -> Iterator[Route]:
    """Yield the ways to bring some words to an agent, best first. `made` has those that other agents got."""
    spec, part = view.agent.spec, decision.part
    top = join(world.root, part.file.folder)
    # In a file's name, a secret could no longer be found and masked.
    headings = [redact(each.heading, world.to_mask) for each in part.sections if each.level <= part.level + 1]
    title = one_line(re.sub(r"[`*#]|^\W*\d+[.)]", "", headings[0]))[:_LONGEST_TITLE]
    name = name_for("", title, "procedure" if decision.advice == "skill" else "rules")
    if decision.advice == "skill" and spec.skill_folder:
        name, folder = _free(world, name, join(top, spec.skill_folder, "{name}"))
        skills = [os.path.dirname(path) for path in made if path.endswith(f"{os.sep}{name}{os.sep}{SKILL_FILE}")]
        if skills and may_link:
            yield {folder: Link(relative(skills[0], os.path.dirname(folder)))}
        topics = one_line(", ".join(headings[1:]))
        about = f"{title} ({shorten(topics, _LONGEST_TITLE, placeholder=' …')})" if topics else title
        description = f"{about}: how that is done in this project. Use it before you start on such a task."
        header = f"name: {quoted(name)}\ndescription: {quoted(description)}"
        yield {join(folder, SKILL_FILE): _with_header(header, words, decision)}
    elif decision.advice == "scope":
        if spec.path_rule:
            patterns = [each.removeprefix(f"{part.file.folder}/") for each in decision.paths]
            header = spec.path_rule.header.format(array=json.dumps(patterns), commas=",".join(patterns))
            _, path = _free(world, name.removeprefix("use-for-"), join(top, spec.path_rule.path))
            yield {path: _with_header(header, words, decision)}
        if all(each.endswith("/**") for each in decision.paths):
            folders = [join(world.root, each.removesuffix("/**")) for each in decision.paths]
            load = view.loads[part.file.path]
            own = [os.path.basename(load.link or load.path)] if load.kind == "instructions" else []
            for file in dict.fromkeys([*own, os.path.basename(spec.main_file)]):
                yield _appended(world, [world.disk.real(join(folder, file)) for folder in folders], words)


def _free(world: World, name: str, template: str) -> tuple[str, str]:
    """Return a name that nothing has yet, and its path."""
    names = (name if number == 1 else f"{name[:60].rstrip('-')}-{number}" for number in count(1))
    paths = ((each, world.disk.located(template.replace("{name}", each))) for each in names)
    return next((each, path) for each, path in paths if not (world.disk.exists(path) or world.disk.is_link(path)))


def _with_header(header: str, words: bytes, decision: Recommendation) -> bytes:
    folder = f"{decision.part.file.folder}/" if decision.part.file.folder else "the repository's root"
    has_links = any(each.form == "link" for each in decision.part.named)
    # A skill's paths are taken to start from its own folder, and so is a link in any file.
    needs_a_note = has_links or (decision.advice == "skill" and decision.part.named)
    note = f"{_FROM_THE_ROOT.format(folder=folder)}\n\n" if needs_a_note else ""
    return f"---\n{header}\n---\n\n{note}".encode(errors="replace").replace(b"\n", newline_of(words)) + words


def _appended(world: World, paths: Sequence[str], words: bytes) -> Route:
    route: Route = {}
    for path in paths:
        before = world.disk.read(path) if world.disk.problem(path) is None else b""
        newline = newline_of(before or words)
        gap = b"" if not before or before.endswith(newline * 2) else newline * (1 if before.endswith(b"\n") else 2)
        route[path] = before + gap + words.replace(b"\r\n", b"\n").replace(b"\n", newline)
    return route
