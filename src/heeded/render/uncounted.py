"""Sentences on what a figure of tokens leaves out."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from heeded.agents import get_agent
from heeded.loaded.scan import Uncounted
from heeded.model.add_ons import AddOnKind
from heeded.project.wording import counted, listed

NOUNS: dict[AddOnKind, str] = {"mcp": "server", "hook": "hook", "plugin": "plugin"}
OWN_PART = "the agent's own prompt and tools"
MEASURE = "`heeded probe --run-hooks` measures the whole request."


def tally(uncounted: Sequence[Uncounted]) -> str:
    """Return words such as `2 servers, 1 hook`."""
    kinds = Counter(each.kind for each in uncounted)
    return ", ".join(counted(kinds[kind], noun) for kind, noun in NOUNS.items() if kinds[kind])


def uncounted_sentence(by_agent: Mapping[str, Sequence[Uncounted]]) -> str:
    """Say what the figures of some agents leave out, and how to measure that if they have add-ons."""
    having = {agent: found for agent, found in by_agent.items() if found}
    agents_by_tally: dict[str, list[str]] = {}
    for agent, found in having.items():
        agents_by_tally.setdefault(tally(found), []).append(agent)
    parts = [
        words + (f" for {listed(agents, len(agents))}" if len(by_agent) > 1 else "")
        for words, agents in agents_by_tally.items()
    ]
    can_probe = any(get_agent(agent).probe for agent in having)
    return f"Not counted: {'; '.join([*parts, OWN_PART])}." + (f" {MEASURE}" if can_probe else "")


def described(uncounted: Iterable[Uncounted]) -> list[str]:
    """Return words such as `server docs (.mcp.json)` for each, and once for those that are alike."""
    return [words if count == 1 else f"{count} × {words}" for words, count in Counter(map(_words, uncounted)).items()]


def _words(each: Uncounted) -> str:
    where = f"plugin {each.plugin}" if each.plugin else each.path
    return f"{NOUNS[each.kind]} {each.name} ({where}{', once approved' if each.needs_approval else ''})"


def new_sentence(added: Mapping[str, Sequence[Uncounted]]) -> str | None:
    """Name the add-ons that are new for some agents. They cost something in every session."""
    names = list(dict.fromkeys(words for found in added.values() for words in described(found)))
    return f"New, at a cost that is not counted: {listed(names, 8)}." if names else None
