"""What a repository tells its agents at one revision: instruction files, what they point to, and settings."""

import os
from collections.abc import Mapping
from pathlib import Path

from heeded.agents import agent_names, get_agent
from heeded.auditing.subject import instruction_files
from heeded.experiment.files import File, Files, read_file
from heeded.machine import git
from heeded.machine.paths import inside, join
from heeded.model.errors import InputError
from heeded.scanning.pointers import graph
from heeded.scanning.revisions import at_revision, blobs, commit_of
from heeded.scanning.worlds import open_world

WORK_TREE = "."


def files_at(experiment: Path, revision: str, env: Mapping[str, str]) -> Files:
    today = open_world(experiment, env=env)
    commit = None if revision == WORK_TREE else commit_of(today, revision)
    if revision != WORK_TREE and commit is None:
        raise InputError(f"{revision!r} is no revision of a git repository around {experiment}")
    world = at_revision(today, commit) if commit else today
    sources, skills = instruction_files(world)
    named = {*sources, *skills, *(pointer.target for pointer in graph(world, [*sources, *skills]))}
    signs = {sign for name in agent_names() for sign in get_agent(name).spec.signs} | {".agents", ".mcp.json"}

    def is_wanted(name: str) -> bool:
        is_own = today.cwd != today.root and inside(join(today.root, name), today.cwd)
        return not is_own and (name in named or any(f"{name}/".startswith(f"{sign}/") for sign in signs))

    if commit is None:
        paths = {name: join(today.root, name) for name in today.inventory.files if is_wanted(name)}
        return {name: read_file(path, follow=False) for name, path in paths.items() if os.path.lexists(path)}
    listing = git.output(git.start(today.root, env, "ls-tree", "-r", "-z", commit)) or b""
    rows = (entry.replace("\t", " ", 1).split(" ", 3) for entry in os.fsdecode(listing).split("\0")[:-1])
    wanted = [(name, mode, blob) for mode, kind, blob, name in rows if kind == "blob" and is_wanted(name)]
    contents = blobs(today, [blob for _, _, blob in wanted])
    return {
        name: File(content, executable=mode == "100755", link=mode == "120000")
        for (name, mode, _), content in zip(wanted, contents, strict=True)
    }
