"""What OpenCode loads."""

import os
import re
from collections.abc import Sequence
from itertools import islice

from heeded.agents.opencode import SPEC
from heeded.agents.opencode.load.config import FILE_REFERENCE, MAX_REFERENCES, NO_PROJECT, Config, is_url
from heeded.agents.opencode.load.listing import offer_agents, offer_skills, send_prompt
from heeded.agents.opencode.load.not_loaded import NAMES, NotLoaded, usable_names, user_files
from heeded.agents.opencode.load.profiles import Profiles
from heeded.agents.opencode.load.search import listed_files, searches
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.outside_project import as_written
from heeded.model.record import Kind, Load
from heeded.model.resolution import Resolution, Scenario, Step
from heeded.system.paths import ancestors, join, relative
from heeded.system.world import World
from heeded.text.lines import trim
from heeded.text.mentions import mentions

_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")
_BINARIES = (".zip", ".tar", ".gz", ".exe", ".dll", ".so", ".class", ".jar", ".bin", ".dat", ".o", ".wasm", ".pyc")
_MODES = dict(zip(NAMES, ("agents-md", "claude-md", "context-md"), strict=True))


def resolve(world: World, scenario: Scenario) -> Resolution:
    ledger = Ledger(world, SPEC, scenario)
    config = Config(world)
    ledger.substitutes = config.substitutes
    simulation = Simulation(config, ledger)
    not_loaded = NotLoaded(config, ledger)
    if not world.loads_only:
        not_loaded.before_steps()
    for ledger.step, step in enumerate(scenario.steps, 1):
        simulation.take(step)
    ledger.step = 0
    ledger.sweep(not_loaded.explain, not_loaded.other_files())
    return ledger.finish(mode)


def mode(world: World, loads: Sequence[Load]) -> str:
    own = [load for load in loads if load.status == "loaded" and load.scope != "user" and not load.trigger]
    names = {os.path.basename(load.link or load.path) for load in own}
    if names >= set(NAMES[:2]):
        return "both"
    return next((label for name, label in _MODES.items() if name in names), "custom" if names else "none")


class Simulation:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self._config = config
        self._world = config.world
        self._disk = config.world.disk
        self._ledger = ledger
        self._names, self._switch = usable_names(config)
        self._sent: set[str] = set()
        self._profiles = Profiles(config)
        self._send_user_file()
        self._send_project_files()
        self._send_listed_files()
        self._skills = offer_skills(config, self._profiles, ledger)
        offer_agents(config, self._profiles, ledger)
        for path, _, error, _ in self._profiles.faults:
            ledger.halt(path, error.line if error else None, f"{self._world.shown(path)} is {error}.", "Correct it.")

    def take(self, step: Step) -> None:
        if step.kind == "read":
            self._read(step.target)
        elif step.kind == "skill" and (skill := self._skills.get(step.target)):
            self._ledger.send_body(skill.path, "skill", skill.header.body)
        elif step.kind == "subagent" and step.target in self._profiles.enabled:
            send_prompt(self._profiles, self._ledger, step.target)

    def _send_user_file(self) -> None:
        own, borrowed = user_files(self._config)
        self._send(own)
        if self._switch:
            self._ledger.skip(borrowed, "instructions", "disabled_by_env", by=self._switch)
        elif self._is_there(own):
            self._ledger.skip(borrowed, "instructions", "shadowed_by_agents_md", by=own)
        else:
            self._send(borrowed)

    def _send_project_files(self) -> None:
        """Send the files of the first name that is anywhere on the walk. It hides the other names everywhere on it."""
        winner: str | None = None
        for name in NAMES:
            paths = [join(folder, name) for folder in self._config.walk]
            switch = None if name in self._names else self._switch
            if self._config.no_project:
                switch = NO_PROJECT
            for path in paths:
                if switch:
                    self._ledger.skip(path, "instructions", "disabled_by_env", by=switch)
                elif winner and self._is_there(path):
                    reason = "shadowed_by_agents_md" if winner.endswith(NAMES[0]) else "shadowed_by_claude_md"
                    self._ledger.skip(path, "instructions", reason, by=winner)
                else:
                    self._send(path)
            winner = winner or next((path for path in paths if not switch and self._is_there(path)), None)

    def _send_listed_files(self) -> None:
        for path, _, source in listed_files(self._config):
            self._send(path, "rule" if self._world.places.kind_of(path) == "rule" else "instructions", source.path)
        for entry, _ in () if self._world.loads_only else self._config.instructions():
            if any(search.is_cut_short(self._disk) for search in searches(self._config, entry)):
                written = as_written(entry, self._config.substitutes)
                self._ledger.unknown(f"<more matches of {written}>", "instructions", "search_cut_short")
        urls = [entry for entry, _ in self._config.instructions() if is_url(entry)]
        for url in (*urls, *self._config.skill_paths("urls")):
            # A query or a user name may be a credential.
            label = as_written(re.sub(r"(?<=://)[^/]*@|[?#].*", "", url), self._config.substitutes)
            self._ledger.unknown(f"<{label}>", "instructions" if url in urls else "skill", "remote_source")

    def _read(self, path: str) -> None:
        config = self._config
        if self._disk.problem(path) not in (None, "too_large"):
            return
        is_picture = path.lower().endswith(_PICTURES)
        is_binary = not is_picture and (path.lower().endswith(_BINARIES) or b"\0" in self._disk.head(path, 4096))
        if is_binary or self._profiles.denies("read", relative(path, config.worktree or os.sep)):
            return
        # The agent compares the paths as text, so `app-2` passes for a folder inside `app`.
        for folder in ancestors(os.path.dirname(path)):
            if not folder.startswith(config.cwd) or folder == config.cwd:
                break
            found = next((each for name in self._names if self._is_there(each := join(folder, name))), path)
            if found != path and is_picture:
                # It counts as delivered, though the result of reading a picture leaves it out.
                self._sent.add(found)
            elif found != path:
                self._send(found)

    def _is_there(self, path: str) -> bool:
        return self._disk.kind(path) not in (None, "link")

    def _send(self, path: str, kind: Kind = "instructions", via: str | None = None) -> None:
        """Send a file once for each of its names: a link and its target are both sent."""
        text = None if path in self._sent else self._ledger.text_of(path, kind, via=via)
        if text is None:
            return
        self._sent.add(path)
        if not trim(text):
            self._ledger.skip(path, kind, "empty")
            return
        self._ledger.send(path, kind, text, via=via)
        if not self._world.loads_only:
            self._note_imports(path, text)

    def _note_imports(self, path: str, text: str) -> None:
        named = [
            one.target[1:] for one in mentions(text) if one.target[0] == "@" and text[one.start - 1 : one.start] != "`"
        ]
        for target in (*named, *(match[1] for match in islice(re.finditer(FILE_REFERENCE, text), MAX_REFERENCES))):
            if self._disk.is_file(meant := self._world.expand(target, os.path.dirname(path))):
                self._ledger.skip(meant, "import", "imports_unsupported", via=path)
