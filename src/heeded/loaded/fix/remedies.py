"""The edits that might end a finding, best first. `plan` decides which of them really does."""

import codecs
import contextlib
import os
import re
from collections.abc import Iterator

from msgspec.structs import replace

from heeded.agents.shared import edits
from heeded.loaded.findings.links import LINK_AS_FILE, links_as_files
from heeded.loaded.findings.pointers import NOT_EXPANDED, in_other_case, only_import
from heeded.loaded.fix.renames import follow
from heeded.loaded.survey import Project, View
from heeded.model.findings import Edit, Finding, Remedy
from heeded.on_disk.files import home_folder
from heeded.on_disk.pointers import named, spelt_path
from heeded.system.paths import join
from heeded.system.places import SHARED_FOLDER, SKILL_FILE
from heeded.system.world import World
from heeded.text.front_matter import excess, parse_yaml, split_header
from heeded.text.lines import BOM


def remedies(project: Project, view: View, finding: Finding) -> Iterator[Remedy]:
    world = project.world
    path = world.absolute(finding.path)
    load = view.loads.get(finding.path)
    spec = view.agent.spec
    # Which of two texts is right, only their authors know.
    if finding.check in ("diverged", "duplicate"):
        return
    if finding.check in ("dead-pointer", "stale-reference"):
        yield from follow(project, finding)
        return
    if finding.check == "import-unresolved":
        yield from _respell(world, finding)
        return
    if finding.check == "wrong-name" and load:
        yield from edits.rename(world, path, _right_place(world, path, load.reason, load.by, spec.main_file))
    elif finding.reason == "encoding":
        yield from _save_as_utf8(world, path)
    elif finding.reason == LINK_AS_FILE:
        # The agent can be given the target as if no link had been made.
        target = world.shown(world.disk.real(links_as_files(project)[path]))
        yield from _own_remedies(view, replace(finding, path=target))
        return
    elif finding.reason == NOT_EXPANDED and (imported := only_import(project, finding.path)):
        yield from edits.link(world, path, world.absolute(imported), replace=True)
    elif finding.check in ("front-matter", "front-matter-fragile"):
        yield from _repair_header(world, path)
    elif finding.check == "skill-unseen" and spec.skill_folder:
        skill = os.path.dirname(path)
        place = join(world.root, home_folder(finding.path), spec.skill_folder)
        # One link also brings the skills that are added later.
        if f"/{SHARED_FOLDER}/" in f"/{finding.path}" and not project.git_ignores(f"{world.shown(place)}/{SKILL_FILE}"):
            yield from edits.link(world, place, os.path.dirname(skill))
        yield from edits.link(world, join(place, os.path.basename(skill)), skill)
    yield from _own_remedies(view, finding)
    if finding.check == "no-instructions":
        main_file = join(world.root, home_folder(finding.path), spec.main_file)
        yield from edits.link(world, main_file, world.absolute(only_import(project, finding.path) or finding.path))


def _save_as_utf8(world: World, path: str) -> Iterator[Remedy]:
    """Convert a file that has a byte-order mark. Without one, a wrong guess would destroy the text."""
    data = world.disk.read(path) if world.disk.problem(path) is None else b""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with contextlib.suppress(UnicodeDecodeError):
            text = data.decode("utf-32" if data.startswith(codecs.BOM_UTF32_LE) else "utf-16")
            yield Remedy(f"Save {world.shown(path)} as UTF-8", (Edit(path, text.encode()),))


def _own_remedies(view: View, finding: Finding) -> Iterator[Remedy]:
    for load in view.loads.values():
        concerned = (
            load.via == finding.path if finding.check == "import-lost" else finding.path in (load.path, load.link)
        )
        if concerned:
            # A fragile load is repaired as it would be on the machine where it is lost.
            yield from view.agent.find_remedies(
                view.world, replace(load, reason=finding.reason) if load.reached else load
            )


def _right_place(world: World, path: str, reason: str | None, name: str | None, main_file: str) -> str:
    folder, file = os.path.split(path)
    if reason == "skill_layout" and not name:
        skills = next((path[: match.end()] for match in re.finditer(r"[/\\]skills?(?=[/\\])", path)), folder)
        # A skill in a folder has files beside it, which a rename would leave behind.
        return path if file == SKILL_FILE else join(skills, os.path.splitext(file)[0], SKILL_FILE)
    if name:
        return join(folder, name)
    if world.places.kind_of(path) != "instructions" or ".local." in file:
        return path
    return join(world.root, home_folder(world.shown(path)), main_file)


def _editable_text(world: World, path: str) -> str:
    """Read the text so that bytes that are not UTF-8 survive the round trip."""
    return world.disk.read(path).decode(errors="surrogateescape") if world.disk.problem(path) is None else ""


def _rewrite(summary: str, path: str, text: str) -> Remedy:
    return Remedy(summary, (Edit(path, text.encode(errors="surrogateescape")),))


def _repair_header(world: World, path: str) -> Iterator[Remedy]:
    original = _editable_text(world, path)
    text = original.lstrip(f"{BOM} \t\r\n")
    header = split_header(text)
    if header is None or excess(header.yaml):
        return
    yaml = header.yaml
    if parse_yaml(yaml).error:
        entry = r"^([ \t]*(?:[\w-]+:|-)[ \t]+)([^\s\"'|>#](?:[^\r\n]*[^ \t\r\n])?)"
        yaml = re.sub(entry, _quoted_if_need_be, yaml, flags=re.MULTILINE)
    repaired = text.replace(header.yaml, yaml, 1)
    if repaired != original and not parse_yaml(yaml).error:
        yield _rewrite(f"Make the front matter of {world.shown(path)} valid, from its first byte", path, repaired)


def _quoted_if_need_be(entry: re.Match[str]) -> str:
    if parse_yaml(f"{entry[1].strip()} {entry[2]}\n").error is None:
        return entry[0]
    return entry[1] + '"' + entry[2].replace("\\", "\\\\").replace('"', '\\"') + '"'


def _respell(world: World, finding: Finding) -> Iterator[Remedy]:
    path = world.absolute(finding.path)
    lines = _editable_text(world, path).split("\n")
    for mention, target in named(world, finding.path):
        spelt = spelt_path(mention)
        for base in (os.path.dirname(path), world.root) if mention.line == finding.line and not target else ():
            if right := in_other_case(world, join(base, spelt.lstrip("/"))):
                tail = re.sub(r"^@?(?:\.{0,2}/)*", "", mention.target)
                respelt = mention.target.removesuffix(tail) + right.replace(os.sep, "/")[-len(tail) :]
                lines[mention.line - 1] = lines[mention.line - 1].replace(mention.target, respelt)
                yield _rewrite(f"Spell {spelt} in {finding.path} as the file is named", path, "\n".join(lines))
                return
