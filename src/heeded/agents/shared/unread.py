"""Resolving around the files that are past one of heeded's limits.

Any parser may raise `OverLimit`. The agent is then resolved again, with a stand-in for that file.
The ledger makes that file's load unknown, and the loads that depend on it.
"""

import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from heeded.agents.shared.decisions import FileDecision
from heeded.model.errors import OverLimit
from heeded.system.disk import Disk, PartialDisk
from heeded.system.world import World
from heeded.text.front_matter import passed_limit, split_header
from heeded.text.mentions import mentions

if TYPE_CHECKING:
    from heeded.agents.protocol import AgentSpec

T = TypeVar("T")

MAX_ATTEMPTS = 20
"""Each costs a resolution. After the last, all of the agent's loads are unknown."""
_MAX_IMPORTERS = 100
_NO_FILE = "<a setting or an argument>"
_HEADED_KINDS = ("skill", "command", "subagent", "rule")
_NOT_OPENED = ("unknown_name", "outside_walk", "nested_not_loaded")


def around_limits(
    world: World, agent: str, compute: Callable[[World], T], give_up: Callable[[World], T] | None = None
) -> T:
    """Return `compute(world)`, with stand-ins that set nothing for the files that are past a limit.

    Where they are too many, or the one at fault cannot be told, this returns `give_up(world)` or raises OverLimit.
    """
    try:
        return compute(world)
    except OverLimit as error:
        refusal = error
    causes: dict[str, str] = {}
    for _ in range(MAX_ATTEMPTS):
        disk = world.disk.memo(_partial_disk, agent, tuple(causes.items()))
        try:
            return compute(replace(world, disk=disk))
        except OverLimit as error:
            files = [disk.real(error.file)] if error.file else disk.files_holding(error.text, *error.beside)
            fresh = [path for path in files if path not in causes]
            causes |= dict.fromkeys(fresh or [_NO_FILE], error.cause)
            if not fresh:
                break
    if give_up is None:
        with world.naming_files():
            raise refusal
    return give_up(replace(world, disk=world.disk.memo(_partial_disk, agent, tuple(causes.items()))))


def _partial_disk(whole: Disk, agent: str, causes: tuple[tuple[str, str], ...]) -> PartialDisk:
    """Return a disk for one agent, so that none is blamed for a file that only another reads."""
    return PartialDisk(whole, causes)


def refuse_large_headers(disk: Disk, spec: "AgentSpec", decisions: dict[str, FileDecision]) -> None:
    """Raise OverLimit for front matter that was not parsed, which a resolver takes for invalid."""
    for path, decision in decisions.items():
        own = spec.reasons.get(decision.reason or "")
        is_parsed = decision.kind in _HEADED_KINDS and ((own and own.means) or decision.reason) not in _NOT_OPENED
        if is_parsed and not path.startswith("<") and (cause := disk.memo(_header_limit, path)):
            raise OverLimit(f"as to its front matter, {cause}", file=path)


def _header_limit(disk: Disk, path: str) -> str | None:
    header = split_header(disk.text_or_empty(path))
    return passed_limit(header.yaml) if header else None


def mark_unknown(world: World, spec: "AgentSpec", decisions: dict[str, FileDecision], gave_up: bool) -> bool:
    """Make the decisions on files past a limit unknown, and those that depend on them.

    Return whether that is all of them, as with settings.
    """
    disk = world.disk
    assert isinstance(disk, PartialDisk)
    decides_all = None
    for path, cause in disk.over_limit.items():
        before = decisions.get(path)
        kind = before.kind if before else world.places.kind_of(path) or "settings"
        decisions[path] = over_limit(before or FileDecision(path, kind), cause)
        if gave_up or (kind == "settings" and _may_change_loads(spec, disk.whole, path)):
            decides_all = decides_all or path
    for path in disk.over_limit:
        for imported in _imported_by(world, disk.whole, path):
            before = decisions.get(imported)
            if before is None or before.status == "skipped":
                decisions[imported] = _dependent(FileDecision(imported, "import", via=path), path)
    if decides_all:
        for path, decision in decisions.items():
            is_text = decision.status != "skipped" or decision.kind not in ("settings", "document")
            if is_text and path not in disk.over_limit:
                decisions[path] = _dependent(decision, decides_all)
    return decides_all is not None


def over_limit(decision: FileDecision, cause: str) -> FileDecision:
    return replace(_dependent(decision, None), reason="over_limit", detail=limit_sentence(cause))


def limit_sentence(cause: str) -> str:
    return f"{cause[0].upper()}{cause[1:]}."


def _dependent(decision: FileDecision, by: str | None) -> FileDecision:
    return FileDecision(decision.found_as, decision.kind, reason="depends_on_unread", via=decision.via, by=by)


def _may_change_loads(spec: "AgentSpec", disk: Disk, path: str) -> bool:
    keys = spec.load_keys.get(os.path.basename(path))
    try:
        if keys is None or disk.problem(path):
            return True
    except OverLimit:
        return True
    text = disk.text(path)
    # An escape can spell any key.
    return "\\u" in text or any(f'"{key}"' in text for key in keys)


def _imported_by(world: World, disk: Disk, top: str) -> Iterator[str]:
    """Yield the documents that a file names with @, and those that they name."""
    paths = [top] if world.places.kind_of(top) or top.endswith(".md") else []
    known = {top}
    for path in paths:
        for mention in mentions(disk.text_or_empty(path)):
            if mention.target.startswith("@"):
                target = disk.real(world.expand(mention.target[1:], os.path.dirname(path)))
                if target not in known and disk.is_file(target):
                    known.add(target)
                    if len(paths) < _MAX_IMPORTERS:
                        paths.append(target)
                    yield target
