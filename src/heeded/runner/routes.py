"""How an arm with the author's own files or installer leads a model to the guidance."""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from msgspec.structs import replace

from heeded.runner.files import LONGEST_TEXT, Files, is_instruction_file, is_prose, is_settings, read_or_none, texts_of
from heeded.runner.specs import ArmSkill, Guidance, Layout, Routes
from heeded.runner.workspace import Workspace
from heeded.text.front_matter import parse_yaml, split_header
from heeded.text.words import plain

_SKILL_FILE = "SKILL.md"
_LONGEST_CHAIN = 3
# A scripted model takes a turn for each, and must stay within a trial's cap.
_MOST_FILES, _MOST_COMMANDS = 8, 3
_READING = re.compile(
    r"(?i)\b(?:read|see|consult|refer|follow|print|guide|guidance|playbook|manual|instruction|doc|document)"
    r"(?:s|lines|ation)?\b"
)
_FORBIDDING = re.compile(r"(?i)\b(?:never|do not|don't)\b")
_LINE_AND_BLOCK = re.compile(r"(?m)^(.+)$(?:\s*```\w*\n\s*(?:\$ )?([^\n`]+)\n\s*```)?")
_Stamps = dict[str, tuple[int, int]]


def routes_in_layout(guidance: Guidance, files: Files) -> Routes:
    """Return the routes of an arm that has no set-up commands."""
    replaced = guidance.own.replaced if guidance.own else {}
    wanted = {path: file for path, file in files.items() if path in replaced or is_prose(path)}
    return _routes_of(guidance, texts_of(wanted) if guidance.own else {}, replaced)


def _routes_of(guidance: Guidance, texts: Mapping[str, str], replaced: Mapping[str, str]) -> Routes:
    """Find the routes in the project's documents and the arm's files. `replaced` has the texts without the arm."""
    given = Routes(needles=guidance.needles, document=guidance.document)
    if guidance.skill:
        return replace(given, skills=(ArmSkill(path=f"{guidance.skill}/{_SKILL_FILE}", names=(guidance.skill,)),))
    added = {path: new for path in replaced if path in texts and (new := _added(replaced[path], texts[path])).strip()}
    skills = {path: _skill(path, texts[path]) for path in added if path.endswith(f"/{_SKILL_FILE}")}
    given = replace(given, skills=tuple(skills.values()))
    if guidance.sign or not (guidance.own and (guidance.needles or guidance.document)):
        return replace(given, inline=bool(guidance.needles))

    given = _focused(given, texts, added)
    holders = _holders(given, texts)
    mentions, named = _chain(holders, texts)
    pointers = {
        path: lines for path in added if (lines := [line for line in mentions.get(path, ()) if line in added[path]])
    }
    by_settings = any(map(is_settings, pointers))
    pointers = {path: lines for path, lines in pointers.items() if is_prose(path)}
    own_holders = [path for path in holders if path in added]
    inline = any(is_instruction_file(path) and "/skills/" not in path for path in own_holders)
    leading = [*pointers, *own_holders]
    commands: list[str] = []
    if not any(map(is_instruction_file, leading)):
        # No instruction names the guidance's file, so a command or a vaguer word must lead to it.
        for path in filter(is_instruction_file, added):
            for line, named_there in _like_pointers(added[path]).items():
                pointers.setdefault(path, []).append(line)
                leading.append(path)
                commands += named_there
    carrying = [skill for path, skill in skills.items() if any(_in_skill(each, path) for each in leading)]
    return replace(
        given,
        holders=tuple(holders),
        signs=tuple(line for lines in pointers.values() for line in lines if plain(line)),
        skills=tuple(carrying) or given.skills,
        by_skill=bool(carrying),
        inline=inline or bool(given.needles and not given.document and not leading),
        has_guidance=bool(pointers or (own_holders and not by_settings)),
        files={path: PurePosixPath(path).name for path in named[:_MOST_FILES]},
        commands=tuple(commands[:_MOST_COMMANDS]),
    )


def holds_document(text: str, document: str) -> bool:
    """Return whether a text has at least half of a document's lines."""
    words, lines = f" {plain(text)} ", [line for line in map(plain, document.split("\n")) if line]
    return 2 * sum(f" {line} " in words for line in lines) >= len(lines) > 0


def _added(before: str, after: str) -> str:
    old = set(before.split("\n"))
    return "\n".join(line for line in after.split("\n") if line not in old)


def _skill(path: str, text: str) -> ArmSkill:
    """Return a skill with both its names: some agents name it by its folder, and some by its header."""
    header = split_header(text)
    fields = parse_yaml(header.yaml).value if header else None
    name = fields.get("name") if isinstance(fields, dict) else None
    names = (PurePosixPath(path).parent.name, *([name] if isinstance(name, str) and name else []))
    return ArmSkill(path=path, names=tuple(dict.fromkeys(names)))


def _in_skill(path: str, skill: str) -> bool:
    return path.startswith(skill.removesuffix(_SKILL_FILE))


def _focused(routes: Routes, texts: Mapping[str, str], added: Mapping[str, str]) -> Routes:
    """Take needles from outside the document as the arm's guidance, unless the arm leads to the document."""
    words = plain(routes.document.text) if routes.document else ""
    outside = tuple(needle for needle in routes.needles if plain(needle) not in words)
    if not (routes.document and outside):
        return routes
    within = replace(routes, needles=tuple(needle for needle in routes.needles if needle not in outside))
    holders = _holders(within, texts)
    if added.keys().isdisjoint([*holders, *_chain(holders, texts)[0]]):
        return replace(routes, needles=outside, document=None)
    return within


def _holders(routes: Routes, texts: Mapping[str, str]) -> list[str]:
    needles = [f" {plain(needle)} " for needle in routes.needles]

    def holds(text: str) -> bool:
        if needles:
            words = f" {plain(text)} "
            return any(needle in words for needle in needles)
        return routes.document is not None and holds_document(text, routes.document.text)

    return [path for path, text in texts.items() if holds(text)]


def _chain(holders: list[str], texts: Mapping[str, str]) -> tuple[dict[str, list[str]], list[str]]:
    """Return each file's lines that name a holder, or a file that leads to one; and the files that are so named."""
    mentions: dict[str, list[str]] = {}
    named, reached = [], holders
    for _ in range(_LONGEST_CHAIN):
        earlier = {*holders, *mentions}
        for target in reached:
            if is_instruction_file(target) and ("/skills/" not in target or target.endswith(_SKILL_FILE)):
                continue
            name = PurePosixPath(target).name
            pattern = re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w-])")
            for path, text in texts.items():
                if path != target and name in text and (lines := list(filter(pattern.search, text.split("\n")))):
                    mentions.setdefault(path, []).extend(lines)
                    named.append(target)
        reached = [path for path in mentions if path not in earlier]
    return mentions, list(dict.fromkeys(named))


def _like_pointers(text: str) -> dict[str, list[str]]:
    """Return the lines that speak of reading and name a command or a place, each with its commands."""
    found: dict[str, list[str]] = {}
    for line, block in _LINE_AND_BLOCK.findall(text):
        spans = [*re.findall(r"`([^`]+)`", line), *filter(None, [block])]
        if _READING.search(line) and not _FORBIDDING.search(line) and (spans or re.search(r"\w/", line)):
            found[line] = [span for span in spans if " " in span or not (is_prose(span) or span.endswith("/"))]
    return found


def install(workspace: Workspace, layout: Layout, guidance: Guidance) -> Routes:
    """Lay out the project, and return the arm's routes to its guidance."""
    own = guidance.own
    if own is None or not own.commands:
        workspace.lay_out(layout)
        return routes_in_layout(guidance, layout.files)
    stamps: _Stamps = {}
    earlier: dict[str, str] = {}

    def before_command(index: int) -> None:
        # The task's commands come first, and are the same in every arm.
        if index == len(layout.setup) - own.commands:
            stamps.update(_stamps(workspace))
            earlier.update(_texts(workspace, filter(is_prose, stamps)))

    workspace.lay_out(layout, before_command)
    now = _stamps(workspace)
    replaced = {path: earlier.get(path, "") for path in now if now[path] != stamps.get(path)} | own.replaced
    texts = _texts(workspace, (path for path in now if path in replaced or is_prose(path)))
    return _routes_of(guidance, texts, replaced)


def _stamps(workspace: Workspace) -> _Stamps:
    return {path: (one.st_ctime_ns, one.st_size) for path, one in workspace.files() if one.st_size <= LONGEST_TEXT}


def _texts(workspace: Workspace, paths: Iterable[str]) -> dict[str, str]:
    files = {path: read_or_none(workspace.place_of(path)) for path in paths}
    # A file that cannot be read leads no model anywhere.
    return texts_of({path: file for path, file in files.items() if file})
