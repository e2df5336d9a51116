"""The files and folders of the project that a text names."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from heeded.followed.drafting.vocabulary import LANGUAGES
from heeded.loaded.findings.missing import Checkout
from heeded.loaded.survey import Project
from heeded.text.outline import prose
from heeded.text.references import MAX_REFERENCES, Form, references

# A folder before a wildcard or a placeholder, as in `src/api/**/*.ts` and `src/pages/<name>.tsx`.
_BEFORE_A_PATTERN = re.compile(r"(?<![\w./*<>{}-])((?:[\w.@-]++/)++)[\w.-]*+[*<{]")
_CODE = (*(each[1:] for endings in LANGUAGES.values() for each in endings), ".c", ".cpp", ".dart", ".ex", ".vue")
_BESIDE_THE_CODE = re.compile(r"(?i)(?:^|[/_.])(?:tests?|specs?|e2e|examples?|samples?|docs?|fixtures?|vendor)[/_.]")
_CHANGES_FOLDER = re.compile(r"\bcd ([\w.-][\w./-]*+)")


class NamedPath(NamedTuple):
    path: str
    """From the root. A folder ends in `/`."""
    line: int
    form: Form


class ProjectPaths:
    def __init__(self, project: Project) -> None:
        self._checkout = Checkout(project)
        self._world = project.world

    @cached_property
    def files(self) -> list[str]:
        """Return the project's files in order, without the hidden ones."""
        return sorted(path for path in self._world.inventory.files if "/." not in f"/{path}")

    @cached_property
    def code(self) -> list[str]:
        """Return the files of source code, without tests and examples."""
        return [path for path in self.files if path.endswith(_CODE) and not _BESIDE_THE_CODE.search(path)]

    def matching(self, pattern: str) -> list[str]:
        """Return the files for a pattern of the form `folder/**`, `**/*.ending` or both."""
        folder, _, ending = pattern.partition("**")
        return [path for path in (self.under(folder) if folder else self.files) if path.endswith(ending[2:])]

    def under(self, folder: str) -> list[str]:
        """Return the files in a folder, which ends in `/`."""
        return self.files[bisect_left(self.files, folder) : bisect_left(self.files, f"{folder[:-1]}0")]

    def folders_named(self, name: str) -> list[str]:
        return sorted(f"{path}/" for path in self._checkout.ending_in(name) if self.under(f"{path}/"))

    def named_in(self, text: str, folder: str) -> Iterator[NamedPath]:
        """Yield the paths that exist, as a file for `folder` spells them."""
        written = [(each.start, each.form, each.folder, each.target) for each in references(text)]
        for pattern, where in ((_BEFORE_A_PATTERN, prose(text)), (_CHANGES_FOLDER, text)):
            found = islice(pattern.finditer(where), MAX_REFERENCES)
            written += [(each.start(1), "span", "", each[1]) for each in found]
        line, position = 1, 0
        for start, form, below, target in sorted(written):
            line, position = line + text.count("\n", position, start), start
            if form not in ("task", "skill") and (
                path := self._located(target, [posixpath.join(folder, below), folder])
            ):
                yield NamedPath(path, line, form)

    def _located(self, target: str, bases: list[str]) -> str | None:
        spelt = target.removeprefix("./").strip("/")
        options = (posixpath.normpath(posixpath.join(base, spelt)) for base in (*bases, ""))
        found = next(([path] for path in options if self._checkout.exists(path)), None)
        # A shortened path counts if it can mean only one.
        found = found or (self._checkout.ending_in(spelt) if re.search(r"\w[./]\w", spelt) else [])
        if len(found) != 1:
            return None
        return found[0] + "/" * bool(self._checkout.names(found[0]))
