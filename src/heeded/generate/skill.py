"""A thin skill: when a document applies, and an order to read it. The document stays the only copy of its text."""

import hashlib
import json
import os
import re
import unicodedata
from typing import Literal

from msgspec import Struct

from heeded.model.errors import InputError
from heeded.model.record import SCHEMA
from heeded.project.setup import DEFAULT, Setup, from_folder
from heeded.system.disk import Disk, Unreadable
from heeded.system.paths import StrPath, inside, join, relative
from heeded.system.places import SKILL_FILE
from heeded.system.world import World
from heeded.system.writing import locked, write_atomically
from heeded.text.encodings import decode_saved
from heeded.text.front_matter import parse_yaml, split_header
from heeded.text.outline import prose
from heeded.text.settings import lookup

State = Literal["written", "updated", "unchanged", "edited", "removed"]
"""What became of a file. One that someone has `edited` is left as it is."""

# The limits of the Agent Skills specification.
MAX_NAME, MAX_DESCRIPTION = 64, 1024
_NAME = r"[a-z0-9]+(?:-[a-z0-9]+)*"
_FORMAT = 1
_SEAL = rf"<!-- heeded skill {_FORMAT}, sha256:([0-9a-f]{{16}}) -->\n*\Z"
_FILLER = r"\b(?:a|an|the|our|guide|guidelines|playbook|handbook|readme|agents?)\b"
_DOCUMENT, _COMMAND = "heeded-document", "heeded-command"


class Skill(Struct, frozen=True, kw_only=True):
    name: str
    path: str
    document: str
    """From the repository's root, or absolute."""
    command: str | None
    text: str
    """With line feeds, and without its seal."""


class MadeSkill(Struct, frozen=True, kw_only=True):
    """A thin skill's text, and what became of its file."""

    schema: int = SCHEMA
    name: str
    path: str
    state: State
    text: str


def make_skill(
    document: StrPath,
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    when: str | None = None,
    name: str | None = None,
    command: str | None = None,
    into: StrPath | None = None,
    write: bool = True,
) -> MadeSkill:
    """Write a thin skill for a document, as `NAME/SKILL.md` in `into`, by default the repository's `skills/`."""
    world, document = setup.open(folder), os.fspath(document)
    path = world.disk.real(from_folder(world, document))
    if problem := world.disk.problem(path):
        raise InputError(f"{document}: {problem.replace('_', ' ') if world.disk.exists(path) else 'no such document'}")
    spelt = relative(path, world.root) if inside(path, world.root) else path.replace(os.sep, "/")
    if not f"{spelt}{command or ''}".isprintable() or "`" in f"{spelt}{command or ''}":
        raise InputError("the document's path and the command must each be one line, without a backtick")
    heading = re.search(r"(?m)^\ufeff?#{1,3}[ \t]+(\S.*)", prose(world.disk.text_or_empty(path)))
    stem = os.path.splitext(os.path.basename(path))[0]
    title = one_line(re.sub(r"[`*#]", "", heading[1]) if heading else stem)[:120]
    when = re.sub(r"(?i)^(?:use )?when\b", "", one_line(when or "")).strip(" .")
    name = name or name_for(when, title, stem)
    description = (
        f"Use when {when or f'a task concerns {title}'}. Says how that is done here; invoke it before you start."
    )
    _validate(name, description, "--name and --when")
    # Only a command works wherever the skill is installed, so with one the document's place is left out.
    metadata = {_COMMAND: command} if command else {_DOCUMENT: spelt}
    order = f"run `{command}` and read all that it prints" if command else f"read all of {_pointer(spelt)}"
    lines = [
        *("---", f"name: {quoted(name)}", f"description: {quoted(description)}", "metadata:"),
        *(f"  {key}: {quoted(value)}" for key, value in metadata.items()),
        *("---", "", f"# {title}", ""),
        f"Before you do anything else for this task, {order}.",
        "Then follow it. Do not work from memory, or from a part of it.",
        "",
        "Where the project's own instructions set a stricter standard, the project's standard wins.",
    ]
    text = "\n".join(lines) + "\n\n"
    target = join(os.path.abspath(into) if into else join(world.root, "skills"), name, SKILL_FILE)
    if write:
        with locked(os.path.dirname(world.disk.real(target))):
            state = write_sealed(world, target, text)
    else:
        state = state_after(world, target, text)
    return MadeSkill(name=name, path=world.shown(target), state=state, text=text)


def read_skill(world: World, given: str) -> Skill:
    """Read a skill, given its file, its folder, or its name in `skills/`."""
    path = from_folder(world, given)
    path = path if world.disk.exists(path) else join(world.root, "skills", given)
    path = world.disk.located(join(path, SKILL_FILE) if world.disk.is_folder(path) else path)
    text = _saved_text(world, path)
    if text is None:
        raise InputError(f"{given} is no skill; `heeded skill make DOCUMENT` makes one")
    header = split_header(text)
    parsed = parse_yaml(header.yaml if header else "")
    if parsed.error:
        raise InputError(f"{given}: its front matter is not valid YAML ({parsed.error})")
    document, command = (lookup(parsed.value, "metadata", key) for key in (_DOCUMENT, _COMMAND))
    source = command or document
    if not isinstance(source, str):
        raise InputError(f"{given} is not a thin skill of heeded's; `heeded skill make DOCUMENT` makes one")
    if not source.isprintable():
        raise InputError(f"{given}: its path or command is not one line of plain text")
    if f"`{source}`" not in text:
        raise InputError(f"{given}: its text does not name `{source}`, as its front matter does")
    name = lookup(parsed.value, "name")
    _validate(name, lookup(parsed.value, "description"), given)
    return Skill(
        name=name, path=path, document="" if command else source, command=command, text=re.sub(_SEAL, "", text)
    )


def with_absolute_path(skill: Skill, root: str) -> str:
    """Return the skill's text for use from other repositories."""
    if skill.command or os.path.isabs(skill.document):
        return skill.text
    path = join(root, skill.document).replace(os.sep, "/")
    text = skill.text.replace(_pointer(skill.document), _pointer(path)).replace(f"`{skill.document}`", _pointer(path))
    return re.sub(rf"(?m)(?<={_DOCUMENT}: ).*$", lambda _: quoted(path), text, count=1)


def sealed(text: str) -> bytes:
    """Append a hash as the last line, by which a later install tells whether anyone has edited the file."""
    text = text.rstrip("\n") + "\n\n"
    seal = hashlib.sha256(text.encode()).hexdigest()[:16]
    return f"{text}<!-- heeded skill {_FORMAT}, sha256:{seal} -->\n".encode()


def state_after(world: World, path: str, text: str) -> State:
    if not os.path.lexists(path):
        return "written"
    present = _saved_text(world, path) or ""
    body = re.sub(_SEAL, "", present)
    if sealed(body) == sealed(text):
        return "unchanged"
    return "updated" if sealed(body).rstrip() == present.encode().rstrip() else "edited"


def write_sealed(world: World, path: str, text: str) -> State:
    state = state_after(world, path, text)
    if state in ("written", "updated"):
        write_atomically(world.disk.real(path), sealed(text))
    return state


def _saved_text(world: World, path: str) -> str | None:
    """Read the text, ignoring line endings and a BOM, which come from a checkout or an editor."""
    try:
        # Not from the world's snapshot: another run may have written it since.
        text = decode_saved(Disk().read(path)).replace("\r\n", "\n")
    except Unreadable:
        return None
    if (found := re.search(r"(?m)^<!-- heeded skill (\d{1,9})\b", text)) and int(found[1]) > _FORMAT:
        raise InputError(f"{world.shown(path)} is of format {found[1]}, which needs a newer heeded")
    return text


def _validate(name: object, description: object, source: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(_NAME, name) or len(name) > MAX_NAME:
        raise InputError(f"{source}: a name is at most {MAX_NAME} lower-case letters, digits and single inner hyphens")
    if not isinstance(description, str) or not 0 < len(description.strip()) <= MAX_DESCRIPTION:
        raise InputError(f"{source}: a description is 1 to {MAX_DESCRIPTION:,} characters long")


def name_for(when: str, title: str, stem: str) -> str:
    """Make a name that says when the skill applies, since some agents list no description."""
    for lead, words in (("use-when", when), ("use-for", title), ("use-for", stem)):
        ascii_words = unicodedata.normalize("NFKD", words).encode("ascii", "ignore").decode().lower()
        if parts := re.findall(r"[a-z0-9]+", re.sub(_FILLER, "", ascii_words.replace("_", " "))):
            name = "-".join([lead, parts[0][: MAX_NAME // 2], *parts[1:]])
            return name if len(name) <= MAX_NAME else name[: MAX_NAME + 1].rpartition("-")[0]
    raise InputError("no name could be made from these words; give one with --name")


def _pointer(path: str) -> str:
    return (
        f"`{path}`" if os.path.isabs(path) else f"`{path}` (from the repository's root, not from this skill's folder)"
    )


def one_line(text: str) -> str:
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def quoted(value: str) -> str:
    # Some agents end the front matter at any three hyphens.
    return json.dumps(value, ensure_ascii=False).replace("---", r"-\u002d-").replace("---", r"-\u002d-")
