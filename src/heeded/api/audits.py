"""Past sessions, and rules."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from heeded.model.errors import Announce, InputError
from heeded.project.setup import DEFAULT, Setup, from_folder
from heeded.system.paths import StrPath

if TYPE_CHECKING:
    from heeded.followed.audit.results import Audit
    from heeded.followed.rules.drafts import Suggestions
    from heeded.read.selection import SessionFilter


def audit(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    logs: Sequence[StrPath] = (),
    documents: Sequence[StrPath] = (),
    only: "SessionFilter | None" = None,
    index: bool = True,
    progress: Callable[[int, int], None] | None = None,
    announce: Announce | None = None,
) -> "Audit":
    """What the repository's sessions, or those in `logs`, read and followed. `progress` gets bytes done and due."""
    from heeded.followed.audit.run import run_audit
    from heeded.read.selection import SessionFilter

    world = setup.open(folder)
    return run_audit(logs, world, setup, documents, only or SessionFilter(), index, progress, announce)


def export_atif(audit: "Audit", target: StrPath, folder: StrPath = ".", setup: Setup = DEFAULT) -> list[str]:
    """Write each of an audit's logs into the folder `target` as an ATIF trajectory, and return the files."""
    from heeded.followed.audit.atif import export

    return export(setup.open(folder), audit, str(target))


def suggest_rules(
    folder: StrPath = ".", setup: Setup = DEFAULT, *, files: Sequence[StrPath] = (), write: bool = False
) -> "Suggestions":
    """Draft the checks that `heeded.toml` lacks, from the instruction files or from `files`. `write` adds them."""
    from heeded.followed.audit.targets import instruction_files
    from heeded.followed.rules.adding import add_to_config, not_yet_written
    from heeded.followed.rules.drafts import drafts_for, masked
    from heeded.loaded.fix.apply import locked_files
    from heeded.project.config import CONFIG_FILE
    from heeded.project.worlds import edited
    from heeded.system.paths import join

    world = setup.open(folder)
    paths = [from_folder(world, name) for name in files]
    if missing := [path for path in paths if world.disk.problem(path)]:
        raise InputError(f"{world.shown(missing[0])}: no such file")
    drafts = masked(world, drafts_for(world, [*map(world.shown, paths)] or instruction_files(world)[0]))
    suggestions = not_yet_written(world, drafts)
    if write:
        with locked_files([world.disk.real(join(world.root, CONFIG_FILE))]):
            # Read anew, so that what another process has just added stays.
            world = edited(world, {})
            suggestions = not_yet_written(world, drafts)
            if suggestions.toml:
                add_to_config(world, suggestions.toml)
    return suggestions
