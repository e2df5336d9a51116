"""Asking git about a repository without running anything that the repository configures."""

import os
import subprocess
from collections.abc import Mapping

from heeded.machine.disk import Disk
from heeded.machine.paths import ancestors, inside, join
from heeded.model.errors import MeasureError

MAX_SECONDS = 300
_INERT = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "-c", "protocol.allow=never")


def git_root(disk: Disk, folder: str) -> str | None:
    """The nearest folder that holds a `.git` file or folder."""
    return next((each for each in ancestors(folder) if disk.kind(os.path.join(each, ".git"))), None)


def true_root(disk: Disk, folder: str, *, check_pointer: bool = True) -> str | None:
    """As git finds it: a `.git` folder that is no repository is passed over, and a bad `.git` file ends the search."""
    for each in ancestors(folder):
        marker = os.path.join(each, ".git")
        if disk.is_file(marker):
            _, is_pointer, target = disk.text_or_empty(marker).partition("gitdir:")
            leads_on = not check_pointer or disk.is_file(join(each, target.strip(), "HEAD"))
            return each if is_pointer and leads_on else None
        if all(disk.kind(os.path.join(marker, name)) for name in ("HEAD", "objects", "refs")):
            return each
    return None


def main_checkout(disk: Disk, root: str) -> str:
    """For a linked worktree, the root of the repository's first checkout; else `root`."""
    pointer = disk.text_or_empty(os.path.join(root, ".git")).strip()
    if not pointer.startswith("gitdir:"):
        return root
    git_folder = join(root, pointer.removeprefix("gitdir:").strip())
    common = disk.text_or_empty(os.path.join(git_folder, "commondir")).strip()
    if not common:
        return root
    folder, name = os.path.split(disk.real(join(git_folder, common)))
    return folder if name == ".git" else root


def start(root: str, env: Mapping[str, str], *arguments: str) -> "subprocess.Popen[bytes] | None":
    """None where git is not installed."""
    # A commit hook's GIT_DIR and GIT_INDEX_FILE would point git away from `root`.
    clean = {name: value for name, value in env.items() if not name.startswith("GIT_")}
    clean |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_CEILING_DIRECTORIES": os.path.dirname(root)}
    program = _program(root, env)
    if program is None:
        return None
    try:
        return subprocess.Popen(
            [program, *_INERT, "-C", root, f"--work-tree={root}", *arguments],
            env=clean,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    except OSError:
        return None


def _program(root: str, env: Mapping[str, str]) -> str | None:
    """A PATH can hold `.` or `node_modules/.bin`, where a repository could offer a git of its own."""
    home = env.get("HOME") or env.get("USERPROFILE") or ""
    is_a_project = os.path.dirname(root) != root and not inside(home, root)
    for folder in filter(os.path.isabs, env.get("PATH", os.defpath).split(os.pathsep)):
        path = os.path.join(folder, "git.exe" if os.name == "nt" else "git")
        is_program = os.access(path, os.X_OK) and os.path.isfile(path)
        if is_program and not (is_a_project and inside(os.path.realpath(folder), root)):
            return path
    return None


def own_programs(root: str, env: Mapping[str, str]) -> list[str]:
    """The repository's own settings that name a program for `git status` to run on changed files."""
    pattern = r"^(filter|lfs\.extension)\..*\.(clean|process)$"
    printed = output(start(root, env, "config", "-z", "--show-scope", "--name-only", "--get-regexp", pattern))
    words = os.fsdecode(printed or b"").split("\0")
    return [name for scope, name in zip(words[::2], words[1::2], strict=False) if scope in ("local", "worktree")]


def output(process: "subprocess.Popen[bytes] | None", feed: bytes = b"") -> bytes | None:
    """None if git failed."""
    if process is None:
        return None
    try:
        printed, _ = process.communicate(feed, MAX_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        raise MeasureError(f"git gave no answer in {MAX_SECONDS} s; is one of its files a pipe?") from None
    return printed if process.returncode == 0 else None
