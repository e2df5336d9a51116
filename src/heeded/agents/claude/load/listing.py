"""The skill listing: how an entry reads, how much room there is, and who keeps a description."""

import re
import time
from collections.abc import Sequence

from msgspec import Struct

from heeded.agents.claude import Since
from heeded.agents.claude.load.config import Config
from heeded.agents.claude.load.measures import shortened, width
from heeded.agents.shared import arguments
from heeded.text.encodings import utf16_length
from heeded.text.settings import lookup

MAX_DESCRIPTION = 1536
_WEEK_IN_MILLISECONDS = 7 * 24 * 3600 * 1000
_OLDER_MODELS = re.compile(r"claude-3|-4-[0156](?!\d)|-4-20\d{6}|-4@")
# The width of each built-in skill's entry, measured with an API key and no remote flags.
_BUNDLED = {
    "dataviz": 1447,
    "update-config": 707,
    "keybindings-help": 248,
    "code-review": 501,
    "simplify": 188,
    "fewer-permission-prompts": 191,
    "loop": 344,
    "claude-api": 1080,
    "workflow-authoring": 252,
    "run": 368,
}
_NEWER_BUNDLED = {"code-review": 1075, "claude-api": 1184}
_FROM_BUILT_IN_PLUGINS = {"plugin-authoring": 275}
_COMPETING = {"init": 67, "security-review": 90}
RESERVED = (*_BUNDLED, *_FROM_BUILT_IN_PLUGINS)
BUILT_IN = (*RESERVED, *_COMPETING)
"""In the order listed, after the user's."""
_SCOPE_NOTE = (
    r" \((?:from \S.{0,300}?/\.claude/skills|scoped to \S.{0,300}?/) — .{0,600}? under .{1,300}?/\)"
    r"| \((?:from \S|scoped to ).{0,600}…$"
)


class ListingEntry(Struct, frozen=True):
    name: str
    description: str
    alias: str = ""
    name_only: bool = False

    @property
    def label_width(self) -> int:
        return width(f"- {self.name} ({self.alias})" if self.alias else f"- {self.name}")

    @property
    def description_width(self) -> int:
        return 0 if self.name_only else width(self.description) + 2


class Fit(Struct, frozen=True):
    left_bare: frozenset[str]
    """The names of the entries that lose their description."""
    asked: int
    limit: int


def description_limit(config: Config) -> int:
    return int(config.get("skillListingMaxDescChars") or MAX_DESCRIPTION)


def as_listed(config: Config, description: str) -> tuple[str, bool]:
    """Return the description as it is sent, and whether it was cut."""
    if config.world.at_least(Since.ONE_LINE_DESCRIPTIONS):
        description = re.sub(r"[\x00-\x1f\x7f]+", " ", description).replace("<", "&lt;").replace(">", "&gt;")
    limit = description_limit(config)
    return (
        (shortened(description, limit - 1) + "…", True) if utf16_length(description) > limit else (description, False)
    )


def scope_note(folder: str, rival: str | None) -> str:
    """Return the note that follows the description of a nested folder's skill. It counts towards the limit."""
    if folder and rival:
        return (
            f' (scoped to {folder}/ — use this instead of the unscoped "{rival}" skill '
            f"when the files being changed are under {folder}/)"
        )
    return f" (from {folder}/.claude/skills — applies when working on files under {folder}/)" if folder else ""


def users_words(listed: str) -> str:
    """Return a listed description without the escapes and the note on its folder that Claude Code adds."""
    return re.sub(_SCOPE_NOTE, "", listed).replace("&lt;", "<").replace("&gt;", ">")


def fit(config: Config, entries: Sequence[ListingEntry], *, with_built_ins: bool) -> Fit:
    """Decide which descriptions fit: the built-in ones always, then each entry's in turn if there is still room."""
    names = {entry.name for entry in entries}
    reserved, competing = _built_ins(config, names) if with_built_ins else ([], 0)
    floor = sum(reserved) + sum(entry.label_width for entry in entries) + len(reserved) + len(entries) - 1
    limit = _limit(config)
    room = limit - floor
    left_bare = set()
    for entry in sorted(entries, key=lambda entry: -_recent_use(config, entry.name)):
        if entry.description_width <= room:
            room -= entry.description_width
        elif not entry.name_only:
            left_bare.add(entry.name)
    return Fit(frozenset(left_bare), floor + competing + sum(entry.description_width for entry in entries), limit)


def _built_ins(config: Config, taken: set[str]) -> tuple[list[int], int]:
    """Return the width reserved for each built-in skill, and that of the descriptions that compete with the user's."""
    newest = config.world.at_least(Since.NEWEST_RULES)
    bundled = _BUNDLED | (_NEWER_BUNDLED if newest else {}) | _COMPETING
    if config.is_on("CLAUDE_CODE_DISABLE_BUNDLED_SKILLS") or config.get("disableBundledSkills"):
        bundled = {}
    reserved, competing = [], 0
    for name, full in (bundled | (_FROM_BUILT_IN_PLUGINS if newest else {})).items():
        override = config.get("skillOverrides", name) or "on"
        if name not in taken and override in ("on", "name-only"):
            label = len(f"- {name}")
            capped = min(full, label + 2 + description_limit(config)) if override == "on" else label
            reserved.append(label if name in _COMPETING else capped)
            competing += capped - reserved[-1]
    return reserved, competing


def _limit(config: Config) -> int:
    """Return the listing's budget in characters, which is a share of the model's context window."""
    if fixed := re.match(r"\s*0*([1-9]\d{0,15})", config.env.get("SLASH_COMMAND_TOOL_CHAR_BUDGET", "")):
        return int(fixed[1])
    world = config.world
    model = arguments.last(world.args, "--model") or config.env.get("ANTHROPIC_MODEL") or config.get("model") or ""
    model = config.env.get(f"ANTHROPIC_DEFAULT_{model.upper()}_MODEL") or model.lower()
    older = bool(_OLDER_MODELS.search(model)) or (model == "haiku" and not world.at_least(Since.NEWEST_RULES))
    by_default = model in ("", "default") and not config.provider
    large = "[1m]" in model or (not older and (by_default or world.at_least(Since.LARGE_WINDOW_EVERYWHERE)))
    tokens = 1_000_000 if large and not config.is_on("CLAUDE_CODE_DISABLE_1M_CONTEXT") else 200_000
    return max(1, int(tokens * (4 if older else 3) * (config.get("skillListingBudgetFraction") or 0.01)))


def _recent_use(config: Config, name: str) -> float:
    """Return a skill's score for use. Uses count half as much each week, down to a tenth."""
    count, when = (lookup(config.state, "skillUsage", name, key) for key in ("usageCount", "lastUsedAt"))
    if not (isinstance(count, int | float) and isinstance(when, int | float)):
        return 0
    weeks = max(0, time.time() * 1000 - when) / _WEEK_IN_MILLISECONDS
    return float(count * max(0.5**weeks, 0.1))
