"""Changes to instructions in words, for a terminal and for a pull request's comment."""

from collections import Counter
from collections.abc import Sequence

from heeded.agents import get_agent
from heeded.loaded.compare.changes import FATES, AgentChanges, Fate, InstructionChange
from heeded.project.wording import counted, lines_named, listed
from heeded.render.style import Style

LABELS: dict[Fate, str] = {
    "lost": "no longer arriving",
    "cut": "newly cut",
    "removed": "removed",
    "deferred": "no longer at start-up",
    "moved": "moved",
    "reworded": "reworded",
    "added": "added",
}
_MAX_ITEMS = 12


def have_changed(changes: Sequence[AgentChanges]) -> bool:
    return any(one.instructions or one.tokens_gained for one in changes)


def counts(changes: AgentChanges) -> Counter[Fate]:
    found: Counter[Fate] = Counter()
    for one in changes.instructions:
        found[one.fate] += one.count
    return found


def once_each(changes: Sequence[AgentChanges]) -> list[tuple[InstructionChange, str]]:
    """Return each change once, gravest first, with a sentence that names its agents unless it holds for all."""
    alike: dict[tuple[Fate, str, str | None], dict[str, InstructionChange]] = {}
    for own in changes:
        for one in own.instructions:
            alike.setdefault((one.fate, one.path, one.source), {})[get_agent(own.agent).spec.title] = one
    found = []
    for key in sorted(alike, key=lambda key: FATES.index(key[0])):
        by_agent = alike[key]
        most, fewest = max(by_agent.values(), key=lambda one: one.count), min(one.count for one in by_agent.values())
        amount = (f"{fewest:,} to " if fewest < most.count else "") + counted(most.count, "instruction")
        place = f"from {most.source} to {most.path}" if most.source else f"in {most.path}"
        lines = f", {lines_named(most.lines)}" if most.lines else ""
        agents = f", for {listed(list(by_agent), 6)}" if len(by_agent) < len(changes) else ""
        found.append((most, f"{amount} {place}{lines}{agents}."))
    return found


def changes_text(changes: Sequence[AgentChanges], since: str, style: Style) -> list[str]:
    if not have_changed(changes):
        return []
    gains = [f"{one.agent} {one.tokens_gained:+,}" for one in changes if one.tokens_gained]
    tokens = f" (tokens of instructions in every session: {', '.join(gains)})" if gains else ""
    items = [f"{LABELS[one.fate].capitalize()}: {sentence}" for one, sentence in once_each(changes)]
    if items[_MAX_ITEMS:]:
        items[_MAX_ITEMS:] = [f"And {len(items) - _MAX_ITEMS:,} more; --format json has all."]
    return ["", *style.wrap(f"Changes since {since}{tokens}:"), *style.bullets(items)]
