"""Telling which of the agents' files a tool writes, so that a change to them belongs in their source."""

import re

from heeded.system import git
from heeded.system.paths import inside, join
from heeded.system.world import World

# Tools that write every agent's files from one folder, and often leave no mark in them.
_GENERATOR_FOLDERS = (".rulesync", ".ruler")
_OUTPUT_FOLDER = r"(?:^|/)(?:dist|_*generated_*)/"
_SAYS_GENERATED = (
    r"(?im)@generated\b"
    r"|^\W*(?:auto-?|automatically |code )?generated (?:by|from|file)\b"
    r"|^\W*(?:auto-?generated|do not (?:edit|modify)(?: directly| manually| by hand)?) ?(?:[-—:.,!]|$)"
    r"|\bthis (?:file|document) (?:is|was|has been) (?:\w+[ -]?)?generated\b|\bdo not (?:edit|modify) this file\b"
)
_HEAD_CHARACTERS = 1000
SKILLS_LOCK = "skills-lock.json"


def sign_of_a_generator(world: World, name: str) -> str | None:
    """Say why a file counts as generated, if it does."""
    for folder in _GENERATOR_FOLDERS:
        if world.disk.is_folder(join(world.root, folder)) and not name.startswith(f"{folder}/"):
            return f"the agents' files are generated from {folder}/"
    attribute = git.output(git.start(world.root, world.env, "check-attr", "-z", "linguist-generated", "--", name))
    is_marked = (attribute or b"").endswith((b"\0set\0", b"\0true\0"))
    if is_marked or re.search(_OUTPUT_FOLDER, name) or _says_generated(world, world.absolute(name)):
        return f"{name} is generated, so the change belongs in its source"
    folder = _holder(name)
    beside = [path for path in world.candidates if folder and inside(path, join(world.root, folder))]
    if beside and all(_says_generated(world, path) for path in beside):
        return f"the files in {folder}/ are generated, so the change belongs in their source"
    return None


def is_installed_skill(path: str, pins: str) -> bool:
    """Return whether a file belongs to a skill that an installer pinned in `SKILLS_LOCK`. Nobody edits it."""
    skill = re.search(r"/skills/([^/]+)/", path)
    return bool(skill and re.search(rf'"{re.escape(skill[1])}"\s*:\s*\{{(?![^{{}}]*"local")', pins))


def _says_generated(world: World, path: str) -> bool:
    # Of a link, the text is another file's.
    text = "" if world.disk.is_link(path) else world.disk.text_or_empty(path)
    return re.search(_SAYS_GENERATED, text[:_HEAD_CHARACTERS]) is not None


def _holder(name: str) -> str:
    """Return the agent's hidden folder that a path lies in, else its own folder."""
    hidden = re.match(r"(?:[^/]+/)*?\.[^/]+(?=/)", name)
    return hidden[0] if hidden else name.rpartition("/")[0]
