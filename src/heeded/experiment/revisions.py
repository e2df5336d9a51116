"""What a repository tells its agents at one revision: instruction files, what they point to, and settings."""

import os
from collections.abc import Mapping, Set
from pathlib import Path

from heeded.agents import agent_names, get_agent
from heeded.loaded.instruction_files import instruction_files, pointing_files
from heeded.loaded.survey import Project
from heeded.on_disk.pointers import graph
from heeded.project.revisions import at_revision, blob_sizes, blobs, commit_of, files_of, require_contents
from heeded.project.worlds import open_world
from heeded.runner.files import Blob, Files, read_file
from heeded.system.paths import inside, join

WORK_TREE = "."


class RevisionFiles:
    """The repository around an experiment, at a commit or in the work tree."""

    def __init__(self, experiment: Path, revision: str, env: Mapping[str, str]) -> None:
        self._name = revision
        self._today = today = open_world(experiment, env=env)
        self._commit = None
        if revision == WORK_TREE:
            today.inventory.require_git("an arm made from the work tree")
        else:
            unknown = f"{revision!r} is no revision of a git repository around {experiment}"
            self._commit = commit_of(today, revision, unknown)

    def named(self) -> set[str]:
        """Return the paths of its instruction files and of what they point to."""
        world = at_revision(self._today, self._commit) if self._commit else self._today
        sources = pointing_files(instruction_files(Project(world)))
        return {*sources, *(pointer.target for pointer in graph(world, sources))}

    def files(self, named: Set[str]) -> Files:
        """Return the agents' settings, and those of the named files that it has."""
        today, commit, revision = self._today, self._commit, self._name
        signs = {sign for name in agent_names() for sign in get_agent(name).spec.signs} | {".agents", ".mcp.json"}

        def is_wanted(name: str) -> bool:
            is_own = today.cwd != today.root and inside(join(today.root, name), today.cwd)
            return not is_own and (name in named or any(f"{name}/".startswith(f"{sign}/") for sign in signs))

        if commit is None:
            paths = {name: join(today.root, name) for name in today.inventory.files if is_wanted(name)}
            return {name: read_file(path, follow=False) for name, path in paths.items() if os.path.lexists(path)}
        wanted = [file for file in files_of(today, commit) if is_wanted(file.name) and not file.is_submodule]
        require_contents(revision, wanted, blob_sizes(today, (file.blob for file in wanted)))
        contents = blobs(today, [file.blob for file in wanted])
        return {
            file.name: Blob(content, executable=file.mode == "100755", link=file.mode == "120000")
            for file, content in zip(wanted, contents, strict=True)
        }
