"""Telling which of several hooks or plugins printed a text, which no request says.

The evidence is the agent's log or the order of the texts, where an agent gives those. Otherwise it is the text's own
phrases, where they occur in one's command, in its script or in a file that those name.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from html import unescape

from heeded.agents.shared.origins import Origin
from heeded.model.add_ons import OWN_HOOK, AddOn
from heeded.system.paths import join
from heeded.system.world import World

MAX_FILES = 20
MAX_WORDS = 2_000
_MAX_FILE_BYTES = 256 * 1024
_PHRASE = 3
_WORD = re.compile(r"\\[nrt]|(\w+)")
_PATH = re.compile(r"[^\s\"'`;|&<>()=,]+")
_VARIABLE = re.compile(r"\$(?:\w+|\{[^{}]*\})/")
_SAME_EVENTS = {"userpromptsubmitted": "userpromptsubmit"}

Suspects = tuple[AddOn, ...]


class Printers:
    def __init__(self, world: World, add_ons: Sequence[AddOn], logged: Mapping[str, str]) -> None:
        self._world = world
        self._logged = logged
        self._add_ons = [each for each in add_ons if OWN_HOOK not in (each.command or "")]
        self._folders = {each.name: world.absolute(each.path) for each in add_ons if each.kind == "plugin"}
        self._texts: dict[AddOn, str] = {}
        self._phrases: dict[AddOn, set[tuple[str, ...]]] = {}

    def candidates(self, origin: Origin) -> Suspects:
        """Return the hooks of the origin's event. Plugins that run code can speak at any."""
        event = _event(origin.name) if origin.kind == "hook" else None
        hooks = (each for each in self._add_ons if each.kind == "hook" and _event(each.name) == event)
        return (*hooks, *(each for each in self._add_ons if each.kind == "plugin" and each.runs))

    def maker_of(self, tool: str) -> AddOn | None:
        """Return the plugin that is named as the tool is, else the only one whose code has its name, or can have."""
        plugins = self.candidates(Origin("code"))
        named = [each for each in plugins if f"{tool}_".startswith(f"{each.name}_")]
        word = re.compile(rf"\b{re.escape(tool)}\b")
        unread = [each for each in plugins if not self._text(each)]
        fitting = named or [each for each in plugins if word.search(self._text(each))] or unread
        return max(fitting, key=lambda each: len(each.name)) if named or len(fitting) == 1 else None

    def divide(self, printed: Sequence[tuple[str, Origin]]) -> Iterator[list[tuple[str, Suspects]]]:
        """Yield the lines of each text, each with those that may have printed it."""
        found = [self._by_phrases(text, origin) for text, origin in printed]
        for origin in {origin for _, origin in printed if origin.is_ordered}:
            places = [number for number, (_, each) in enumerate(printed) if each == origin]
            # Only if every hook spoke does the order tell them apart.
            if len(places) == len(hooks := self.candidates(origin)):
                for number, hook in zip(places, hooks, strict=True):
                    found[number] = [(text, add_on or hook) for text, add_on in found[number]]
        heard = {add_on for lines in found for _, add_on in lines}
        for (_, origin), lines in zip(printed, found, strict=True):
            suspects = self.candidates(origin)
            unheard = tuple(each for each in suspects if each not in heard)
            yield list(_filled(lines, unheard, suspects))

    def _by_phrases(self, text: str, origin: Origin) -> list[tuple[str, AddOn | None]]:
        suspects = self.candidates(origin)
        if len(suspects) < 2:
            return [(text, None)]
        pieces = re.findall(r"\n*[^\n]+|\n+", text) if origin.is_joined else [text]
        return [(piece, self._likeliest(piece, suspects)) for piece in pieces]

    def _likeliest(self, text: str, suspects: Suspects) -> AddOn | None:
        """Return the one that has the most of the text's phrases, if no other has as many."""
        logged = [each for each in suspects if text.strip() in self._logged.get(each.command or "", "")]
        if len(logged) == 1:
            return logged[0]
        phrases = set()
        for line in unescape(text).split("\n"):
            words = _words(line)
            phrases |= set(_runs(words, min(_PHRASE, len(words)))) if words else set()
        # One word could be in any script.
        phrases = {each for each in phrases if len(each) > 1} or {each for each in phrases if len(each[0]) > 7}
        scores = Counter({each: len(phrases & self._known(each)) for each in suspects}).most_common(2)
        return scores[0][0] if scores[0][1] > (scores[1][1] if scores[1:] else 0) else None

    def _known(self, add_on: AddOn) -> set[tuple[str, ...]]:
        if add_on not in self._phrases:
            words = _words(f"{self._text(add_on)} {self._logged.get(add_on.command or '', '')}")
            self._phrases[add_on] = {run for length in range(1, _PHRASE + 1) for run in _runs(words, length)}
        return self._phrases[add_on]

    def _text(self, add_on: AddOn) -> str:
        if add_on not in self._texts:
            self._texts[add_on] = "\n".join(self._sources(add_on))
        return self._texts[add_on]

    def _sources(self, add_on: AddOn) -> list[str]:
        """Return its command, and the text of the files that this names, and that those name."""
        world, path = self._world, self._world.absolute(add_on.path)
        bases = [self._folders.get(add_on.plugin or "", world.cwd), world.root, os.path.dirname(path)]
        if add_on.kind == "hook":
            start = add_on.command or ""
        elif world.disk.is_folder(path):
            start, bases = " ".join(world.disk.names(path)), [path]
        else:
            is_script = os.path.splitext(os.path.basename(path))[0] == add_on.name
            start = os.path.basename(path) if is_script else add_on.name.removeprefix("file://")
            bases.reverse()
        texts = [(start, bases)]
        read: set[str] = set()
        for text, folders in texts:
            for file in self._named_files(text, folders):
                if file not in read and len(read) < MAX_FILES:
                    read.add(file)
                    texts.append((world.disk.text_or_empty(file), [os.path.dirname(file), *bases]))
        return [text for text, _ in texts[add_on.kind != "hook" :]]

    def _named_files(self, text: str, folders: list[str]) -> Iterator[str]:
        world, folders = self._world, list(folders)
        # A variable before a slash stands for one of the folders.
        words = _PATH.findall(_VARIABLE.sub(" ", text.replace('"/', "/").replace(")/", ") ")))
        for word in list(dict.fromkeys(words))[:MAX_WORDS]:
            paths = (world.expand(word, folder) for folder in (*folders, world.home) if "\0" not in word)
            path = next(filter(world.disk.is_file, paths), None)
            if path and world.disk.size(path) <= _MAX_FILE_BYTES and not world.disk.problem(path):
                # A script may take the name of its neighbour.
                folders.insert(0, join(path, ".."))
                folders[:] = list(dict.fromkeys(folders))[:5]
                yield path


def _filled(
    lines: list[tuple[str, AddOn | None]], unheard: Suspects, suspects: Suspects
) -> Iterator[tuple[str, Suspects]]:
    """Yield who may have printed each line: one without evidence continues a neighbour's text, or is another's."""
    before, waiting = None, []
    for text, add_on in (*lines, ("", None)):
        if add_on is None and text:
            waiting.append(text)
            continue
        neighbours = [each for each in (before, add_on) if each]
        around = (before,) if before and before == add_on else (*neighbours, *unheard) or suspects
        yield from ((each, tuple(around)) for each in waiting)
        if add_on:
            yield text, (add_on,)
        before, waiting = add_on, []


def _event(name: str) -> str:
    return _SAME_EVENTS.get(name.lower(), name.lower())


def _words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text) if word]


def _runs(words: list[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(length)), strict=False)
