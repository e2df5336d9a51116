"""Which skills and commands are listed: at start-up, and when the model touches a file."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from heeded.agents.claude import Since
from heeded.agents.claude.load import listing
from heeded.agents.claude.load.config import Config, is_true
from heeded.agents.claude.load.definitions import (
    documents_in,
    folder_off,
    plugin_folders,
    skills_in,
    source_folders,
)
from heeded.agents.claude.load.headers import in_scope, is_unread, scope_patterns
from heeded.agents.claude.load.measures import alphabetical, shortened
from heeded.agents.claude.load.permissions import Permissions
from heeded.agents.shared.definitions import (
    BY_NAME_ONLY,
    Definition,
    SourceFolder,
)
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.reasons import Skip
from heeded.system.paths import inside, join, relative
from heeded.text.encodings import utf16_length
from heeded.text.lines import trim

_LONGEST_FIRST_LINE = 100


def find_skills(config: Config) -> list[Definition]:
    """Return the skills and commands, strongest first."""
    skills = [skill for source in source_folders(config, "skills") for skill in skills_in(config, source)]
    commands = [each for source in source_folders(config, "commands") for each in documents_in(config, source)]
    found = skills + sorted(commands, key=lambda command: alphabetical(command.name))
    for source in plugin_folders(config, "commands"):
        found += sorted(documents_in(config, source), key=lambda command: alphabetical(command.path))
    return found + [skill for source in plugin_folders(config, "skills") for skill in skills_in(config, source)]


class Skills:
    def __init__(self, config: Config, permissions: Permissions, ledger: Ledger) -> None:
        self.known: list[Definition] = []
        """All that can be called by name, the strongest first."""
        self._config = config
        self._world = config.world
        self._ledger = ledger
        self._announced: set[str] = set()
        self._due: list[tuple[Definition, str, str]] = []
        """Each skill for the next listing, with the name that it goes by and a note that follows its description."""
        self._taken = set(listing.RESERVED)
        """Names in use from the start, listed or not."""
        self._scoped: list[Definition] = []
        self._woken: dict[str, tuple[Definition, str]] = {}
        """Skills that a touch brought in, each with the nested folder that it is for."""
        self._permissions = permissions

    def at_start(self) -> None:
        listed: dict[str, Definition] = {}
        renamed = []
        for skill in self._distinct(find_skills(self._config)):
            is_scoped = skill.kind == "skill" and scope_patterns(skill.header) and not skill.source.plugin
            clashes = skill.name in self._taken and self._gives_way(skill)
            if not (is_scoped or skill.off):
                self._taken.add(skill.name)
            if not self._admit(skill):
                continue
            if is_scoped:
                self._scoped.append(skill)
                self._ledger.defer(skill.path, skill.kind, "paths_on_demand")
            elif clashes and skill.name in listing.RESERVED and skill.name not in listed:
                self._ledger.skip(skill.path, skill.kind, "shadowed_by_same_name", by="a built-in skill")
            elif clashes:
                folder = os.path.basename(join(skill.source.path, "..", ".."))
                renamed.append((skill, f"{folder}:{skill.name}", listing.scope_note(folder, skill.name)))
            elif (winner := listed.setdefault(skill.name, skill)) is not skill:
                self._ledger.skip(skill.path, skill.kind, "shadowed_by_same_name", by=winner.path)
        self._due = [*((skill, skill.name, "") for skill in listed.values()), *renamed]

    def waiting_in(self, folder: str) -> list[Definition]:
        """Return the skills of a nested folder that can join the listing."""
        world = self._world
        if not world.disk.exists(top := join(folder, ".claude", "skills")):
            return []
        ignored = inside(folder, world.root) and world.inventory.ignores(relative(folder, world.root))
        off = folder_off(self._config, "skills", "project") or (Skip("git_ignored") if ignored else None)
        return [skill for skill in skills_in(self._config, SourceFolder(top, "project", off=off)) if self._admit(skill)]

    def on_touch(self, paths: Sequence[str], folders: Iterable[str]) -> None:
        cwd = self._world.cwd
        for folder in folders:
            self._woken |= {skill.path: (skill, relative(folder, cwd)) for skill in self.waiting_in(folder)}
        for skill in {skill.name: skill for skill in self._scoped}.values():
            if any(in_scope(scope_patterns(skill.header), cwd, path) for path in paths):
                self._woken[skill.path] = skill, ""
        woken = sorted(self._woken.values(), key=lambda each: (alphabetical(each[0].name), each[0].path))
        self.known += [skill for skill, _ in woken if skill not in self.known]
        taken = self._taken.union(listing.BUILT_IN)
        count = Counter(skill.name for skill, _ in woken)
        new = []
        for skill, folder in woken:
            clashes = skill.name in taken or count[skill.name] > 1
            name = f"{folder}:{skill.name}" if folder and clashes else skill.name
            if name not in self._announced and name not in taken:
                rivalled = skill.name in taken or any(each.name == skill.name and not at for each, at in woken)
                new.append((skill, name, listing.scope_note(folder, skill.name if rivalled else None)))
        self._due += new

    def _distinct(self, found: list[Definition]) -> Iterator[Definition]:
        """Yield the skills, a file that two links lead to only once."""
        seen = set()
        for skill in found:
            real = self._world.disk.real(skill.path)
            if skill.off:
                yield skill
            elif real not in seen or skill.source.plugin:
                seen.add(real)
                self.known.append(skill)
                yield skill

    def _gives_way(self, skill: Definition) -> bool:
        """Return whether a skill whose name is taken is listed under its folder's name, as an added folder's is."""
        return skill.kind == "skill" and skill.source.origin == "added" and self._world.at_least(Since.NEWEST_RULES)

    def _admit(self, skill: Definition) -> bool:
        cause = self._config.stripped or skill.off or self._listing_off() or self._hidden(skill)
        if cause:
            self._ledger.skip_for(skill.path, skill.kind, cause)
        return cause is None

    def _listing_off(self) -> Skip | None:
        if "--disable-slash-commands" in self._world.args:
            return Skip("disabled_by_flag", "--disable-slash-commands")
        return self._config.attachments_off or self._permissions.withholds("Skill")

    def _hidden(self, skill: Definition) -> Skip | None:
        header = skill.header
        if is_true(header.text(BY_NAME_ONLY)):
            return Skip("model_invocation_disabled")
        if skill.source.plugin:
            described = header.text("description").strip() or header.text("when_to_use")
            return None if described else Skip("invalid_front_matter")
        return self._override(skill, "off", "user-invocable-only")

    def _override(self, skill: Definition, *values: str) -> Skip | None:
        layer = None if skill.source.plugin else self._config.setter("skillOverrides", skill.name)
        applies = layer and layer.values["skillOverrides"][skill.name] in values
        return Skip("skill_override", layer.path) if layer and applies else None

    def announce(self) -> None:
        """List what is due. The first listing also holds the built-in skills, and those that the prompt woke."""
        skills, self._due, first = self._due, [], self._ledger.step == 0
        if not skills:
            return
        config, entries, was_cut = self._config, [], []
        labels = {skill.name for skill in self.known} | set(listing.BUILT_IN)
        for skill, name, note in skills:
            text, cut = listing.as_listed(config, description(skill, note))
            alias = self._alias(skill, labels) if name == skill.name else ""
            labels.add(alias)
            entries.append(listing.ListingEntry(name, text, alias, bool(self._override(skill, "name-only"))))
            was_cut.append(cut)
        fit = listing.fit(config, entries, with_built_ins=first)
        for (skill, name, _), entry, cut in zip(skills, entries, was_cut, strict=True):
            bare = self._override(skill, "name-only") or (
                Skip("skill_listing_budget") if name in fit.left_bare else None
            )
            cause = bare or Skip(_listed_reason(skill, cut))
            text = "" if bare else listing.users_words(entry.description)
            detail = f"Its description is cut at {listing.description_limit(config):,} characters." if cut else None
            self._ledger.list_entry(skill.path, skill.kind, name, text, cause.reason, by=cause.by, detail=detail)
            self._announced.add(name)
        if first:
            loser = next((skill for skill, name, _ in skills if name in fit.left_bare), skills[-1][0])
            self._ledger.budget("skill listing", fit.asked, fit.limit, "characters", loser.path)

    def _alias(self, skill: Definition, taken: set[str]) -> str:
        """Return the `name` that is shown in brackets, and takes room, where it differs from the folder's."""
        name = skill.header.text("name")
        alias = f"{skill.source.plugin}:{name}" if skill.source.plugin else name
        shown = skill.kind == "skill" and self._world.at_least(Since.SKILL_ALIASES)
        return alias if shown and re.fullmatch(r"[\w.:-]+", name) and alias not in taken else ""


def description(skill: Definition, note: str) -> str:
    """Return a skill's description. Without one in the front matter, the first line stands in."""
    header = skill.header
    text = header.text("description").strip()
    if not text:
        text = re.sub(r"^#+\s+", "", trim(trim(header.body).partition("\n")[0]))
        text = shortened(text, _LONGEST_FIRST_LINE - 3) + "..." if utf16_length(text) > _LONGEST_FIRST_LINE else text
    text = (text or ("Skill" if skill.kind == "skill" else "Custom command")) + note
    return f"{text} - {when}" if (when := header.text("when_to_use")) else text


def _listed_reason(skill: Definition, cut: bool) -> str:
    if is_unread(skill.header):
        return "invalid_front_matter"
    return "truncated" if cut else "skill_body_on_demand"
