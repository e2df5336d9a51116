"""Laying out a trial's project while watching what the arm's installer writes."""

import contextlib
from collections.abc import Iterable

from heeded.experiment.files import Files, entries, read_file
from heeded.experiment.routes import LONGEST_TEXT, is_prose, routes_in_layout, routes_of, texts_of
from heeded.experiment.specs import Guidance, Layout, Routes
from heeded.experiment.trials.workspace import Workspace
from heeded.model.errors import InputError

Stamps = dict[str, tuple[int, int]]


def install(workspace: Workspace, layout: Layout, guidance: Guidance) -> Routes:
    """Lay out the project, and return the arm's routes to its guidance."""
    own = guidance.own
    if own is None or not own.commands:
        workspace.lay_out(layout)
        return routes_in_layout(guidance, layout.files)
    stamps: Stamps = {}
    earlier: dict[str, str] = {}

    def before_command(index: int) -> None:
        # The task's commands come first, and are the same in every arm.
        if index == len(layout.setup) - own.commands:
            stamps.update(_stamps(workspace))
            earlier.update(_texts(workspace, filter(is_prose, stamps)))

    workspace.lay_out(layout, before_command)
    now = _stamps(workspace)
    replaced = {path: earlier.get(path, "") for path in now if now[path] != stamps.get(path)} | own.replaced
    return routes_of(
        guidance, _texts(workspace, (path for path in now if path in replaced or is_prose(path))), replaced
    )


def _stamps(workspace: Workspace) -> Stamps:
    return {
        prefix + name: (status.st_ctime_ns, status.st_size)
        for prefix, folder in (("", workspace.project), ("~/", workspace.home))
        for name, status in entries(folder, ".git")
        if status.st_size <= LONGEST_TEXT
    }


def _texts(workspace: Workspace, paths: Iterable[str]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for path in paths:
        # A file that cannot be read leads no model anywhere.
        with contextlib.suppress(InputError):
            file: Files = {path: read_file(workspace.place_of(path), follow=False)}
            texts |= texts_of(file)
    return texts
