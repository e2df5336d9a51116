"""Files as values, so that a trial needs no shared disk."""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from heeded.agents import agent_names, get_agent
from heeded.model.errors import InputError
from heeded.system.paths import inside

MAX_BYTES = 128 * 1024 * 1024
SETTINGS_ENDINGS = (".json", ".jsonc", ".toml", ".rules")
PROSE = (".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst", ".adoc")
LONGEST_TEXT = 4 << 20
_UNDECODED = re.compile("[\ud800-\udfff]")


class Blob(Struct, frozen=True, omit_defaults=True):
    content: bytes
    executable: bool = False
    link: bool = False
    """The content is a link's target."""

    @property
    def text(self) -> str:
        return self.content.decode("utf-8-sig", "replace")


Files = dict[str, Blob]


def digest(*values: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(values, order="deterministic")).hexdigest()


def is_settings(name: str) -> bool:
    """Whether a file of a layout configures an agent or another tool, by its place and ending."""
    return name.endswith(SETTINGS_ENDINGS) and (
        name.startswith(("~/", ".")) or any(name in get_agent(each).spec.signs for each in agent_names())
    )


def is_instruction_file(path: str) -> bool:
    """Whether an agent loads it by its name or place: a main file, a rule or a part of a skill."""
    names, folders = _agents_places()
    in_folder = any(f"/{folder}/" in f"/{path}" for folder in folders)
    return os.path.basename(path) in names or (in_folder and (path.endswith(PROSE) or "/skills/" in path))


@cache
def _agents_places() -> tuple[set[str], set[str]]:
    specs = [get_agent(name).spec for name in agent_names()]
    names = {os.path.basename(file) for spec in specs for file in (spec.main_file, spec.personal_file) if file}
    folders = {spec.skill_folder for spec in specs if spec.skill_folder}
    folders |= {sign for spec in specs for sign in spec.signs if sign.startswith(".")}
    return names | {"SKILL.md"}, folders


def is_prose(path: str) -> bool:
    return path.lower().endswith(PROSE) or is_instruction_file(path)


def texts_of(files: Files) -> dict[str, str]:
    """Return the text of each file that is no link, no binary file and not too long."""
    small = ((path, file) for path, file in files.items() if not file.link and len(file.content) <= LONGEST_TEXT)
    return {path: file.text.replace("\r\n", "\n") for path, file in small if b"\0" not in file.content}


def read_file(path: str | Path, *, follow: bool = True) -> Blob:
    try:
        if not follow and os.path.islink(path):
            return Blob(os.fsencode(os.readlink(path)), link=True)
        found = os.stat(path)
        if not stat.S_ISREG(found.st_mode):
            raise InputError(f"{path} is not a file")
        if found.st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 20} MB; let a set-up command fetch it")
        return Blob(Path(path).read_bytes(), bool(found.st_mode & stat.S_IXUSR))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None


def read_or_none(path: str) -> Blob | None:
    try:
        return read_file(path, follow=False)
    except InputError:
        return None


def entries(
    folder: str | Path, skip: str | None = None, *, any_name: bool = False
) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the files and links below a folder, following no link. A name that is not UTF-8 needs `any_name`."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        try:
            with os.scandir(os.path.join(folder, prefix)) as found:
                listed = [(prefix + each.name, each.stat(follow_symlinks=False)) for each in found if each.name != skip]
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        for name, status in listed:
            if _UNDECODED.search(name) and not any_name:
                continue
            if stat.S_ISDIR(status.st_mode):
                pending.append(f"{name}/")
            elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                yield name, status


def read_folder(folder: Path) -> Files:
    listed = dict(entries(folder, ".git"))
    if sum(status.st_size for status in listed.values()) > MAX_BYTES:
        raise InputError(f"{folder} holds over {MAX_BYTES >> 20} MB; let a set-up command fetch the large parts")
    return {name: read_file(folder / name, follow=False) for name in sorted(listed)}


def write_files(folder: str, files: Mapping[str, Blob | None]) -> None:
    """Write the files, and remove those that are None. Nothing is written through a link."""
    for name, file in sorted(files.items(), key=lambda item: item[1] is not None):
        path = Path(folder, name)
        if not inside(os.path.realpath(path.parent), folder):
            raise InputError(f"{name} lies behind a link that leads out of the project")
        if path.is_symlink() or path.is_file():
            path.unlink()
        if file is None:
            continue
        if path.is_dir():
            shutil.rmtree(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.link:
            path.symlink_to(os.fsdecode(file.content))
        else:
            path.write_bytes(file.content)
            path.chmod(0o755 if file.executable else 0o644)
