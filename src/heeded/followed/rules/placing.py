"""A draft in its project: with paths from the root, the scope of its file, and examples that it has passed."""

import os
import re

from msgspec.structs import replace

from heeded.followed.drafting.vocabulary import LANGUAGES, Vocabulary
from heeded.followed.rules.examples import faults
from heeded.followed.rules.suggest import Draft, with_examples
from heeded.model.errors import OverLimit
from heeded.model.rules import Rule
from heeded.on_disk.files import is_personal_file
from heeded.system.paths import in_work_tree, join
from heeded.system.world import World
from heeded.text.front_matter import split_header
from heeded.text.globs import expand_braces

_ABOUT_FILES = ("order", "run_first", "require_command", "file_length", "content_pattern", "code_pattern")


def globs_in(text: str) -> tuple[str, ...] | None:
    """Return the files that a rule file's front matter limits it to, or None if they are past a limit."""
    header = split_header(text)
    found = header and re.search(r"(?m)^(?:paths|globs|applyTo):(.*(?:\s+- .*)*)", header.yaml)
    if not header or not found or re.search(r"(?m)^alwaysApply: *true", header.yaml):
        return ()
    # Some agents take globs that are not YAML.
    globs = re.findall(r"""(?:[^\s,"'\[\]{}]|\{[^{}]*\})+""", re.sub(r"\s- |\s#.*", " ", found[1]))
    try:
        return () if {"*", "**", "**/*"} & set(globs) else tuple(expand_braces(*globs))
    except OverLimit:
        return None


class Placement:
    def __init__(self, world: World, vocabulary: Vocabulary, folder: str, globs: tuple[str, ...] | None) -> None:
        """Place the drafts of a file that is for a folder, and for those files in it that `globs` match."""
        self._world, self._vocabulary, self._folder, self._globs = world, vocabulary, folder, globs or ()
        self._is_known = globs is not None

    def __call__(self, draft: Draft) -> Draft | None:
        rule, confident = draft.rule, draft.confident and self._is_known
        if rule.document:
            if (document := self._document(rule)) == rule.file:
                return None
            # A name that is only found elsewhere may mean the nearest file of that name.
            confident &= document is not None or not self._vocabulary.located(rule.document)
            # The user's own rule is for the projects that have the document. Its name must not reach a shared report.
            confident &= document is not None or not is_personal_file(rule.file)
            rule = replace(rule, document=document or rule.document)
        is_about_files = rule.kind in _ABOUT_FILES or (rule.kind in ("read_document", "use_tool") and not rule.commands)
        paths = tuple(map(self._from_root, rule.paths))
        if is_about_files and not paths:
            paths = self._all_of_its_files(rule)
        elif is_about_files and self._globs and rule.paths[0].startswith("*"):
            # It is for the files that both match, which no one pattern says.
            confident &= all(re.fullmatch(r"(?:\*\*/)?\*\.\w+", each) for each in self._globs)
        also, within = (tuple(map(self._from_root, each)) for each in (rule.also, rule.within))
        rule = with_examples(replace(rule, paths=paths, also=also, within=within))
        return replace(draft, rule=rule, confident=confident and not any(faults(rule)))

    def _all_of_its_files(self, rule: Rule) -> tuple[str, ...]:
        own = LANGUAGES.get(rule.language or "", ())
        if self._globs:
            fitting = [each for each in self._globs if not own or each.endswith(tuple(name[1:] for name in own))]
            return tuple(map(self._from_root, fitting or self._globs))
        if own and self._folder:
            return tuple(map(self._from_root, own))
        return (f"{self._folder}/**",) if self._folder else ()

    def _document(self, rule: Rule) -> str | None:
        world = self._world
        options = (join(world.root, base, rule.document or "") for base in (os.path.dirname(rule.file), ""))
        found = (world.disk.real(each) for each in options if world.disk.is_file(each))
        return next((world.shown(path) for path in found if in_work_tree(path, world.root)), None)

    def _from_root(self, pattern: str) -> str:
        """Return a pattern from the root. A package's file gives it from its folder, and any file may shorten it."""
        if pattern.startswith("!"):
            return f"!{self._from_root(pattern[1:])}"
        world, folder = self._world, self._folder
        start = re.split(r"[^/]*[*?\[]", pattern)[0].strip("/")
        at_root, in_folder = (world.disk.exists(join(world.root, base, start)) for base in ("", folder))
        if "/" in start and not (at_root or in_folder) and len(files := self._vocabulary.located(pattern)) == 1:
            return files[0]
        if (
            not folder
            or pattern.startswith(("/", f"{folder}/"))
            or ".." in pattern
            or (start and at_root and not in_folder)
        ):
            return pattern
        return f"{folder}/{pattern}" if "/" in pattern.rstrip("/") else f"{folder}/**/{pattern}"
