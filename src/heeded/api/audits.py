"""Past sessions, and rules."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from heeded.model.errors import Announce, InputError
from heeded.scanning.setup import DEFAULT, Setup, from_folder
from heeded.scanning.worlds import StrPath

if TYPE_CHECKING:
    from heeded.auditing.results import Audit
    from heeded.auditing.rules.drafts import Suggestions
    from heeded.auditing.selection import SessionFilter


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
    from heeded.auditing.audit import run_audit
    from heeded.auditing.selection import SessionFilter

    world = setup.open(folder)
    return run_audit(logs, world, setup, documents, only or SessionFilter(), index, progress, announce)


def export_atif(audit: "Audit", target: StrPath, folder: StrPath = ".", setup: Setup = DEFAULT) -> list[str]:
    """Write each of an audit's logs into the folder `target` as an ATIF trajectory, and return the files."""
    from heeded.auditing.atif import export

    return export(setup.open(folder), audit, str(target))


def suggest_rules(folder: StrPath = ".", setup: Setup = DEFAULT, *, files: Sequence[StrPath] = ()) -> "Suggestions":
    """Draft checks from the instruction files, or from `files`, and list the rules that get none."""
    from heeded.auditing.rules.drafts import drafts_for, masked
    from heeded.auditing.subject import instruction_files

    world = setup.open(folder)
    paths = [from_folder(world, name) for name in files]
    if missing := [path for path in paths if world.disk.problem(path)]:
        raise InputError(f"{world.shown(missing[0])}: no such file")
    return masked(world, drafts_for(world, [*map(world.shown, paths)] or instruction_files(world)[0]))
