"""The files that carry an experiment's guidance, or that only some of its arms have."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import PurePosixPath

from heeded.runner.files import PROSE, Blob, Files, is_instruction_file

PATH = r"[\w~$./@+*-]{0,300}[\w/*]"
"""A word that may be a path."""
_DEPENDENCIES = {"node_modules", "site-packages", ".cache", ".npm"}
_READING = re.compile(r"(?i)\b(?:read|see|follow|consult|refer to)\b|@")
_NO_POINTER = re.compile(r"(?i)\b(?:never|not|avoid|update|add|append|write|edit|modify|change|bump|delete)\b|n't\b")


def has_word(text: str, word: str) -> bool:
    return re.search(rf"(?i)(?<!\w){re.escape(word)}(?!\w)", text) is not None


class Paths:
    """A set of files and their folders, found also by the end of a path, as a command in a subfolder spells it."""

    def __init__(self, files: Iterable[str], without_folders: Collection[str] = ()) -> None:
        self.files = set(files)
        self.folders = {str(folder) for file in self.files for folder in PurePosixPath(file).parents}
        self.folders -= {".", "~", *without_folders}
        # The names of inner folders, such as `lib`, say too little by themselves.
        outermost = (folder for folder in self.folders if os.path.dirname(folder) not in self.folders)
        own = (file for file in self.files if _DEPENDENCIES.isdisjoint(file.split("/")))
        self.ends = self.files | self.folders | {end for path in (*own, *outermost) for end in _ends(path)}

    def __contains__(self, path: str) -> bool:
        if "*" not in path:
            return path in self.ends
        pattern, among = path.rpartition("**/")[2], self.ends if "**/" in path else self.files | self.folders
        return any(one.count("/") == pattern.count("/") and fnmatchcase(one, pattern) for one in among)


class Carriers:
    """The guidance files of one task and agent. They are alike for all arms, so hiding them tells of none."""

    def __init__(
        self, base: Files, arms: Mapping[str, Files], documents: Mapping[str, str], told: Iterable[str] = ()
    ) -> None:
        """`base` is the project without any arm. `told` is what arms tell an agent through its arguments."""
        self.base = base
        differing = _differing(base, arms)
        versions = [(path, files[path]) for files in arms.values() for path in differing if path in files]
        guidance = {path for path in differing if path.endswith(PROSE) or path.startswith(("~/", "."))}
        guidance |= {path for path in (*base, *differing) if is_instruction_file(path)} - _common_skills(base, arms)
        guidance |= documents.keys()
        texts = [*told, *documents.values(), *(_text(file) for path, file in versions if path in guidance)]
        pointed_to = _pointed_to(texts, base)
        texts += [_text(base[path]) for path in sorted(guidance | pointed_to) if path in base]
        texts += [part for path, file in versions if path not in guidance for part in _added(base.get(path), file)]
        self.texts = [text for text in dict.fromkeys(texts) if text.strip()]
        """All that may reach a model as guidance."""
        guiding = guidance | pointed_to
        prose = [(path, file) for path, file in (*base.items(), *versions) if path.endswith(PROSE)]
        self.documents = [*documents.values(), *(_text(file) for path, file in prose if path in guiding)]
        """The texts of the guidance's documents, instruction files and skills."""
        self.differing = differing
        self.guidance = guidance
        self.unread = guidance | pointed_to | (differing - base.keys())
        """The files whose reading is not shown."""
        self.ordinary = Paths(base.keys() - self.unread)
        self.hidden = Paths(self.unread, Paths(base).folders)
        self.in_every_arm = Paths(path for path in base if not is_instruction_file(path))
        self.of_arm = {arm: Paths(files) for arm, files in arms.items()}
        self.common_skills = {PurePosixPath(path).parent.name for path in _common_skills(base, arms)}

    def ordinary_texts(self) -> Iterator[str]:
        return (_text(self.base[path]) for path in self.ordinary.files - self.differing)

    def is_guidance(self, path: str) -> bool:
        is_common = path in self.base or not self.common_skills.isdisjoint(path.split("/"))
        return path in self.guidance or (is_instruction_file(path) and not is_common)


class ArmView:
    """The carriers as one trial met them. A file that it worked on is shown like any other."""

    def __init__(self, carriers: Carriers, arm: str, changed: Iterable[str], shared: str = "") -> None:
        """`shared` is the prompt and the rubric, which are the same in every arm."""
        self._carriers, self._own, self._shared = carriers, carriers.of_arm[arm], shared
        self.changed = [
            path for path in changed if path in carriers.base or not carriers.is_guidance(path) or self.is_named(path)
        ]
        self._worked_on = Paths(self.changed)

    def hides(self, word: str) -> bool:
        """Return whether a word names only files or folders whose reading is not shown."""
        path, carriers = _normal(word), self._carriers
        if path in carriers.unread:
            return path not in self._worked_on.files
        return not self.shows(word) and (path in carriers.hidden or carriers.is_guidance(path))

    def shows(self, word: str) -> bool:
        """Return whether a word names a file or folder of the work."""
        path = _normal(word)
        return path in self._carriers.ordinary or path in self._worked_on

    def tells(self, word: str) -> bool:
        """Return whether the mere name would tell the arm. A document of the fixture is in every arm."""
        return self.hides(word) and _normal(word) not in self._carriers.in_every_arm

    def is_named(self, word: str) -> bool:
        """Return whether the prompt or rubric names a file. Then what the work says of it and does to it matters."""
        return has_word(self._shared, os.path.basename(_normal(word)))

    def is_unmentionable(self, word: str) -> bool:
        return self.tells(word) and not self.is_named(word)

    def differs(self, word: str) -> bool:
        return _normal(word) in self._carriers.differing

    def exists(self, word: str) -> bool:
        return _normal(word) in self._own


def is_file_name(word: str) -> bool:
    """Return whether a word is a path beyond doubt, and no ordinary word such as `docs`."""
    return re.search(r"[\w*]\.\w|\w/[\w*]|^\.\w", word) is not None


def _normal(word: str) -> str:
    path = re.sub(r"^\$\{?HOME\}?/", "~/", word.strip("'\"@").replace("\\", "/"))
    return re.sub(r"^(?:\.\./)*(?:project/)?", "", os.path.normpath(path))


def _ends(path: str) -> Iterator[str]:
    parts = path.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _text(file: Blob) -> str:
    return "" if file.link or b"\0" in file.content else file.text


def _differing(base: Files, arms: Mapping[str, Files]) -> set[str]:
    """Return the paths that arms add or replace, less the ordinary files that all of them add alike."""
    first, *others = arms.values()
    added = {path for files in arms.values() for path, file in files.items() if base.get(path) != file}
    alike = {path for path in added if others and all(files.get(path) == first.get(path) for files in others)}
    return added - {path for path in alike if not is_instruction_file(path)}


def _common_skills(base: Files, arms: Mapping[str, Files]) -> set[str]:
    """Return the files of the fixture's own skills that no arm changes. Using those is part of the work."""
    skills = (path for path in base if "/skills/" in path)
    return {path for path in skills if all(files.get(path) == base[path] for files in arms.values())}


def _pointed_to(texts: Iterable[str], base: Files) -> set[str]:
    """Return the fixture's documents that the guidance sends a model to, and those that they send it to."""
    documents = {path: {*_ends(path), os.path.dirname(path)} for path in base if path.endswith(PROSE)}
    found: set[str] = set()
    while named := {path for text in texts for path in _pointers(text)}:
        new = {path for path, names in documents.items() if path not in found and not named.isdisjoint(names)}
        found |= new
        # A README names much that is no guidance.
        texts = [_text(base[path]) for path in new if not os.path.basename(path).startswith("README")]
    return found


def _pointers(text: str) -> Iterator[str]:
    """Yield the paths that a text names, less those that it forbids or wants changed."""
    for clause in re.split(r"[.;:!?,]\s|\n\s*(?:\n|[-*] )|\band\b", text):
        for word in re.finditer(PATH, clause):
            path, before = word[0].lstrip("@").strip("*"), clause[max(0, word.start() - 80) : word.start() + 1]
            # A plain text file is more often data than a document.
            is_document = path.endswith((*PROSE, "/")) and (not path.endswith(".txt") or _READING.search(before))
            if is_document and not _NO_POINTER.search(before):
                yield _normal(path)


def _added(before: Blob | None, after: Blob) -> list[str]:
    """Return the runs of lines that an arm adds to a file of the fixture, such as a comment in code."""
    if before is None:
        return []
    old = set(_text(before).splitlines())
    return ["\n".join(run) for is_old, run in groupby(_text(after).splitlines(), old.__contains__) if not is_old]
