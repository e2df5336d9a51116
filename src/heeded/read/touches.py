"""Which files a shell call reaches, worked out once for all the rules that ask."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cached_property

from heeded.model.events import Call
from heeded.read.files import MatchedFiles
from heeded.read.places import SessionPaths
from heeded.shell.commands import UNKNOWN, Script
from heeded.shell.files import Target, changed, patched_files

_EXPANDS = re.compile(r"[*?\[{$`]")
_FAR_REACHING = ("clean", "apply", "patch", "find")
_REACHES_FAR = re.compile(rf"\b(?:{'|'.join(_FAR_REACHING)})\b")
_LAST_NAME = re.compile(r"""(?<![^\s/"'=])([^\s/"';&|()=]++)/*+(?![^\s"';&|)])""")


class WritingCall:
    """A shell call that may change files. It is parsed only if a rule's files may be among them."""

    def __init__(
        self,
        call: Call,
        places: SessionPaths,
        parse: Callable[[str], Script],
        patch_text: Callable[[str], str | None],
    ) -> None:
        self._call, self._places, self._parse, self._patch_text = call, places, parse, patch_text

    def may_reach_unnamed(self, files: MatchedFiles) -> bool:
        """Return whether it has a wildcard, a folder above or a patch. Only these reach a file unnamed."""
        names = self._last_names
        return names is None or not files.folder_names.isdisjoint(names)

    def reached(self, files: MatchedFiles, by_hand: bool) -> str | None:
        """Return the first path by which it changes one of the files."""
        for target in self._in_project:
            is_exempt = by_hand and (target.by_manager or target.by_generator)
            if not is_exempt and (path := files.reached(target)):
                return path
        return None

    @cached_property
    def has_unread_patch(self) -> bool:
        return any(each.is_patch for each in self._targets)

    @cached_property
    def hides_a_path(self) -> bool:
        return not self._parse(self._call.target).complete or any(UNKNOWN in each.path for each in self._targets)

    @cached_property
    def _last_names(self) -> list[str] | None:
        """Return the last name of each path in it; None if it may reach any file."""
        line, places = self._call.target, self._places
        if _EXPANDS.search(line) or (any(map(line.__contains__, _FAR_REACHING)) and _REACHES_FAR.search(line)):
            return None
        names = _LAST_NAME.findall(places.folded(line.replace("\\", "/") if places.windows else line))
        root = places.root and places.root.rstrip("/") + "/"
        return names if {".", "..", *re.split(r"[ /]", places.folded(root or ""))}.isdisjoint(names) else None

    @cached_property
    def _in_project(self) -> list[Target]:
        located = (target_in_project(each, self._call, self._places) for each in self._targets)
        return list(dict.fromkeys(each for each in located if each))

    @cached_property
    def _targets(self) -> list[Target]:
        return list(self._find_targets())

    def _find_targets(self) -> Iterator[Target]:
        """Yield what it changes. A patch that can be read stands for its files."""
        for command in self._parse(self._call.target).commands:
            for target in changed(command):
                text = self._patch_text(self._places.native(target.path, self._call.cwd)) if target.is_patch else None
                if text is None:
                    yield target
                else:
                    yield from (Target(os.path.join(command.folder, file)) for file in patched_files(text))


def target_in_project(target: Target, call: Call, places: SessionPaths) -> Target | None:
    """Return a call's target with its path from the project's root; None if it is not known to lie there."""
    # A variable at the start of a path may lead anywhere.
    if target.is_patch or os.path.normpath(target.path).startswith(UNKNOWN):
        return None
    path = places.in_project(target.path, call.cwd)
    if path == "" and not target.entry and places.names_a_worktree(target.path, call.cwd):
        # To remove or move a worktree changes none of the project's files.
        return None
    if path is None and target.below and not target.entry and places.is_above(target.path, call.cwd):
        path = ""
    if path is None:
        return None
    return target._replace(path=f"{path}/" if path and target.path.endswith(("/", "\\")) else path)
