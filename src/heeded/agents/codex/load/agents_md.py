"""AGENTS.md: the user's own, then one file for each folder of the walk, under one budget."""

import os

from heeded.agents.codex.load.config import Config
from heeded.agents.shared.ledger import Ledger
from heeded.system.paths import join
from heeded.system.world import World
from heeded.text.settings import strings

OVERRIDE = "AGENTS.override.md"
MAIN = "AGENTS.md"
BUDGET_KEY = "project_doc_max_bytes"
FALLBACK_KEY = "project_doc_fallback_filenames"
DEFAULT_BUDGET = 32 * 1024


def file_names(config: Config) -> list[str]:
    """Return the names of instruction files, in the order tried."""
    fallbacks = [name for name in _fallbacks(config) if _is_bare(name)]
    return list(dict.fromkeys((OVERRIDE, MAIN, *fallbacks)))


def send_user_file(world: World, config: Config, ledger: Ledger) -> None:
    winner = None
    for path in (os.path.join(config.home, name) for name in (OVERRIDE, MAIN)):
        if winner:
            ledger.skip(path, "instructions", "shadowed_by_override", by=winner)
        elif (text := ledger.text_of(path, "instructions")) and text.strip():
            ledger.send(winner := path, "instructions", text.strip())
        elif text is not None:
            ledger.skip(path, "instructions", "empty")


def send_project_files(world: World, config: Config, ledger: Ledger) -> None:
    names = file_names(config)
    reasons = dict.fromkeys(names, "shadowed_by_fallback")
    reasons |= {OVERRIDE: "shadowed_by_override", MAIN: "shadowed_by_agents_md"}
    chosen = [path for folder in config.walk if (path := ledger.first_file(folder, names, reasons))]
    for folder in config.walk:
        for name in _fallbacks(config):
            if not _is_bare(name) and world.disk.is_file(join(folder, name)):
                ledger.skip(join(folder, name), "instructions", "invalid_fallback_name")
    failing = next((path for path in chosen if world.disk.problem(path) in ("link_loop", "unreadable")), None)
    if config.untrusted:
        for path in chosen:
            ledger.skip(path, "instructions", "project_untrusted", by=config.set_by("projects"))
    elif failing:
        ledger.text_of(failing, "instructions")
        for path in chosen:
            ledger.skip(path, "instructions", "search_failed", by=failing)
    else:
        _spend_budget(world, config, ledger, chosen)


def _spend_budget(world: World, config: Config, ledger: Ledger, paths: list[str]) -> None:
    disk = world.disk
    limit = max(0, config.get(BUDGET_KEY, default=DEFAULT_BUDGET))
    left, asked, first_loser = limit, 0, None
    detail = f"A project's instruction files share {limit:,} bytes ({BUDGET_KEY}), from its root down."
    for number, path in enumerate(paths):
        if path in disk.over_limit:
            for later in paths[number:]:
                ledger.unknown(later, "instructions", "depends_on_unread", by=path)
            return
        if len(disk.head(path, left)) < min(left, disk.size(path)):
            disk.require_whole(path)
        if not disk.text_or_empty(path).strip():
            ledger.skip(path, "instructions", "empty")
            continue
        asked += disk.size(path)
        kept = disk.head(path, left)
        text = kept.decode(errors="replace")
        lost = bool(disk.problem(path) or disk.head(path)[len(kept) :].strip()) and len(kept) < disk.size(path)
        first_loser = first_loser or (path if lost else None)
        if text.strip():
            left -= len(kept)
            ledger.send(path, "instructions", text, cut=lost, detail=detail if lost else None)
        else:
            ledger.skip(path, "instructions", "doc_budget_spent", by=config.set_by(BUDGET_KEY), detail=detail)
    if asked and limit:
        ledger.budget(BUDGET_KEY, asked, limit, path=first_loser or paths[-1])


def _fallbacks(config: Config) -> list[str]:
    return [name.strip() for name in strings(config.get(FALLBACK_KEY)) if name.strip()]


def _is_bare(name: str) -> bool:
    return os.path.basename(name) == name and name not in (os.curdir, os.pardir)
