"""Accounting for every byte of a request, by source.

A source gets what its presence adds: its text, the agent's wrapping of it, and the JSON that only carries it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from heeded.agents.protocol import Agent, OriginReader
from heeded.agents.shared.origins import (
    CLOSING,
    FILES,
    OPENING,
    PROMPT,
    TOOLS,
    UNEXPLAINED,
    USERS_PROMPT,
    Origin,
    TextSpan,
    entry,
    subagent,
)
from heeded.agents.shared.unread import around_limits
from heeded.loaded.probe.owners import Fragment, Owner, Owners, owner_of
from heeded.loaded.probe.printers import Printers
from heeded.loaded.scan import quotable
from heeded.model.add_ons import OWN_HOOK, AddOn
from heeded.model.record import ContextPart, Passage
from heeded.project.wording import abridged
from heeded.system.world import World
from heeded.text.lines import trim
from heeded.text.secrets import redact
from heeded.wire.contents import BodyText, contents, item_size, text_size, tool_texts
from heeded.wire.exchange import Request

MAX_HOOK_NAME = 200
_FRAMING: Owner = ("agent", "JSON framing and options")
_UNMARKED = {"system": PROMPT, "user": USERS_PROMPT, "tool": TOOLS}
_SPACE = re.compile(r"[\s\ufeff]*")


class Accounting(NamedTuple):
    parts: tuple[ContextPart, ...] = ()
    """They add up to the request's size."""
    turned_off: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()


def account(
    world: World,
    agent: Agent,
    request: Request,
    passages: Sequence[Passage],
    locate: Callable[[str], str],
    *,
    ran_code: bool = True,
    hook_outputs: Mapping[str, str] | None = None,
) -> Accounting:
    """Divide a request among its sources, and name those that it lacks.

    `passages` are the user's texts that were found in it, and `locate` gives the user's path for one that it names.
    """
    if agent.origins is None or not request.size:
        return Accounting()
    reader, add_ons = agent.origins(), agent.find_add_ons(world)

    def divide(readable: World) -> tuple[Counter[Owner], Owners]:
        owners = Owners(readable, add_ons, passages, locate, Printers(readable, add_ons, hook_outputs or {}))
        return _sizes(readable, reader, request, owners), owners

    sizes, owners = around_limits(world, agent.spec.name, divide)
    sizes[_FRAMING] += request.size - sizes.total()
    named: Counter[Owner] = Counter()
    for (source, name), size in sizes.items():
        named[source, _masked(world, name, source)] += size
    parts = [ContextPart(source, name, size) for (source, name), size in named.items() if size]
    parts.sort(key=lambda part: (-part.bytes, part.source, part.name))
    lacking = [each for each in add_ons if each.runs and OWN_HOOK not in (each.command or "")]
    if ran_code:
        # A hook or plugin that ran may have nothing to say.
        unapproved = [each for each in lacking if each.needs_approval and not sizes[owner_of(each)]]
        lacking = [each for each in lacking if (not owners.has(each) if each.kind == "mcp" else each in unapproved)]
    labels = tuple(dict.fromkeys(redact(_label(quotable(world, each)), world.to_mask) for each in lacking))
    return Accounting(tuple(parts), absent=labels) if ran_code else Accounting(tuple(parts), turned_off=labels)


def _label(add_on: AddOn) -> str:
    if add_on.kind == "hook":
        return f"{add_on.name} hooks of {f'the plugin {add_on.plugin}' if add_on.plugin else add_on.path}"
    return f"{'server' if add_on.kind == 'mcp' else 'plugin'} {add_on.name}"


def _masked(world: World, name: str, source: str) -> str:
    """Mask a name, and only then shorten a hook's command: a secret that is cut in two is not recognised."""
    name = redact(name, world.to_mask)
    return abridged(name, MAX_HOOK_NAME) if source == "hook" else name


def _sizes(world: World, reader: OriginReader, request: Request, owners: Owners) -> Counter[Owner]:
    body = contents(request.body)
    sizes: Counter[Owner] = Counter()
    sizes["other", "earlier conversation"] = body.history
    sizes["other", "attachments"] = body.attachments
    texts, tools = list(body.texts), []
    for name, tool in body.tools:
        if (origin := reader.of_tool(name)) == TOOLS:
            texts += _own_tool(name, tool, owners, sizes)
        else:
            tools.append((origin, tool))
    spans = [list(reader.spans(world, text)) for text in texts]
    owners.learn([*(origin for origin, _ in tools), *(span.origin for each in spans for span in each)])
    for origin, tool in tools:
        sizes[owners.of(origin)] += item_size(tool)
    split = [_fragments(text, each, owners) for text, each in zip(texts, spans, strict=True)]
    split = owners.with_printers(_with_files(split, owners))
    for text, fragments in zip(texts, split, strict=True):
        found = [(owners.of(origin, piece), piece) for piece, origin in _unwrapped(fragments, _UNMARKED[text.role])]
        for owner, piece in found:
            sizes[owner] += text_size(piece)
        if found and all(source not in ("agent", "other") for (source, _), _ in found):
            sizes[found[0][0]] += text.framing
    return sizes


def _own_tool(name: str, tool: dict[str, Any], owners: Owners, sizes: Counter[Owner]) -> list[BodyText]:
    """Count one of the agent's tools, but for its descriptions, which are returned. Both can list the user's files."""
    descriptions, rest = [], item_size(tool)
    for value, parameter in tool_texts(tool):
        if parameter is None:
            descriptions.append(BodyText("tool", value))
            rest -= text_size(value)
        elif "agent" in parameter or "skill" in name:
            choice = subagent(value) if "agent" in parameter else entry(value)
            if owners.is_known(choice):
                sizes[owners.of(choice)] += item_size(value)
                rest -= item_size(value)
    sizes[owners.of(TOOLS)] += rest
    return descriptions


def _fragments(text: BodyText, spans: Iterable[TextSpan], owners: Owners) -> list[Fragment]:
    """Cut a text where its origin changes."""
    length = len(text.text)
    valid = [span for span in spans if 0 <= span.start < span.end <= length and owners.holds(span.origin)]
    cuts = sorted({0, length, *(span.start for span in valid), *(span.end for span in valid)})
    places = {cut: number for number, cut in enumerate(cuts)}
    origins = [_UNMARKED[text.role]] * (len(cuts) - 1)
    # From the last span, which covers the others. `skip` leads past what is covered, so each piece is visited once.
    skip = list(range(len(cuts)))
    for span in reversed(valid):
        number, last = places[span.start], places[span.end]
        while number < last:
            if skip[number] == number:
                origins[number] = span.origin
            following = max(skip[number], number + 1)
            skip[number], number = max(following, last), following
    return [
        Fragment(text.text[start:end], origin) for (start, end), origin in zip(pairwise(cuts), origins, strict=True)
    ]


def _with_files(split: list[list[Fragment]], owners: Owners) -> list[list[Fragment]]:
    """Find the files that the request does not name: where it has files, and else among the agent's own words."""
    named = {owners.file(origin) for each in split for _, origin in each if origin.kind == "file" and origin.path}
    waiting = [
        (passage.path, trim(passage.text))
        for passage in owners.passages
        if passage.name is None and passage.kind != "hook" and passage.path not in named and trim(passage.text)
    ]
    split = [[new for old in each for new in _files_in(old, waiting)] for each in split]
    for path, text in waiting:
        places = ((each, number) for each in split for number in range(len(each)))
        for each, number in places:
            whole, origin = each[number]
            if origin in (PROMPT, USERS_PROMPT, UNEXPLAINED) and text in whole:
                before, _, after = whole.partition(text)
                pieces = [Fragment(before, origin), Fragment(text, _found(path)), Fragment(after, origin)]
                each[number : number + 1] = [piece for piece in pieces if piece.text]
                break
    return split


def _found(path: str) -> Origin:
    return Origin("file", name=path)


def _files_in(fragment: Fragment, waiting: list[tuple[str, str]]) -> Iterator[Fragment]:
    """Split a fragment of unnamed files, and take their text from `waiting`. An import may have cut a file in two."""
    if fragment.origin != FILES:
        yield fragment
        return
    text, position, end = fragment.text, 0, len(fragment.text.rstrip())
    while (start := _after_space(text, position)) < end:
        yield Fragment(text[position:start], OPENING)
        fitting = (number for number, (_, rest) in enumerate(waiting) if _overlap(text, start, end, rest))
        number = max(fitting, key=lambda each: min(len(waiting[each][1]), end - start), default=None)
        if number is None:
            position = found if (found := text.find("\n", start, end)) >= 0 else end
            yield Fragment(text[start:position], UNEXPLAINED)
            continue
        path, rest = waiting[number]
        position = min(start + len(rest), end)
        yield Fragment(text[start:position], _found(path))
        waiting[number : number + 1] = [(path, left)] if (left := trim(rest[position - start :])) else []
    yield Fragment(text[position:], CLOSING if position else PROMPT)


def _overlap(text: str, start: int, end: int, rest: str) -> bool:
    return text.startswith(rest, start) or (end - start < len(rest) and rest.startswith(text[start:end]))


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _unwrapped(fragments: Sequence[Fragment], unmarked: Origin) -> Iterator[Fragment]:
    """Give each wrapping the origin of the text that it wraps."""
    previous, openings = unmarked, []
    for text, origin in fragments:
        if origin == OPENING:
            openings.append(text)
        elif text:
            previous = previous if origin == CLOSING else origin
            yield Fragment("".join([*openings, text]), previous)
            openings = []
    if rest := "".join(openings):
        yield Fragment(rest, previous)
