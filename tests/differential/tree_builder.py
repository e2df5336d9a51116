"""The parts of a random tree that do not depend on the agent."""

import base64
import json
import posixpath
from random import Random
from typing import Any

from heeded.loaded.selfcheck.cases import Case, Content

_FOLDERS = ("pkg", "Api", "docs", "my app", "ünï", ".hidden", "node_modules", "a-b", "_x")
_HEADER_LINES = (
    *("", "", "", "", "", "", "disable-model-invocation: true\n", "paths: **/*.ts\n", "tags: [a, b\n", "# note\n"),
    *("metadata:\n  name: inner\n", "x: 1\nx: 2\n", "argument-hint: [a] [b]\n", "when: a: b\n"),
)


class TreeBuilder:
    """`chain` is the repository and some folders, each inside the one before; the agent starts in one of them."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.files: dict[str, Content] = {}
        self.env: dict[str, str] = {}
        self.args: list[str] = []
        self.script: list[dict[str, Any]] = []
        self.chain = [self.pick("repo", "repo", "work/repo", "home/code/repo")]
        for name in random.sample(_FOLDERS, random.randint(0, 3)):
            self.chain.append(f"{self.chain[-1]}/{name}")
        self.cwd = self.pick(self.chain[0], *self.chain)
        self.git = random.choices(([self.chain[0]], [], [self.chain[0], self.pick(*self.chain)]), (7, 2, 1))[0]
        self.places = [
            *self.chain,
            f"{self.chain[0]}/beside",
            f"{self.cwd}/below",
            posixpath.dirname(self.chain[0]) or ".",
        ]
        self._count = 0

    def case(self) -> Case:
        return Case(
            files=self.files,
            git=tuple(dict.fromkeys(self.git)),
            cwd=self.cwd,
            env=self.env,
            args=tuple(self.args),
            script=tuple(self.script),
            seen=None,
        )

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, *options: Any) -> Any:
        return self.random.choice(options)

    def number(self) -> int:
        self._count += 1
        return self._count

    def word(self) -> str:
        return f"CANARY-w{self.number()}x"

    def put(self, path: str, content: Content) -> None:
        """Does nothing where the name, or that of a folder above, is taken by a file."""
        path = posixpath.normpath(path)
        if not any(f"{path}/".startswith(f"{other}/") or other.startswith(f"{path}/") for other in self.files):
            self.files[path] = content

    def put_json(self, path: str, values: dict[str, Any]) -> None:
        text = json.dumps(values, indent=1)
        spellings = (text, f"// Settings\n{text}", text[:-1] + ",}", f"\ufeff{text}", text[:-1])
        self.put(path, self.random.choices(spellings, (60, 15, 1, 1, 1))[0])

    def put_or_link(self, path: str, content: Content, *neighbours: str) -> None:
        """Now and then the path is a link: to the content elsewhere, to a neighbour, or to nothing."""
        if self.chance(0.15):
            elsewhere = f"{self.pick('shared', self.chain[0])}/kept{self.number()}.md"
            self.put(elsewhere, content)
            others = [name for name in neighbours if name != posixpath.basename(path)]
            content = {"symlink": self.pick(*[f"{{root}}/{elsewhere}"] * 2, "gone.md", *others)}
        self.put(path, content)

    def text(self, more: str = "") -> Content:
        """An instruction file that holds the lines `more`."""
        body = f"{self.word()}\n{more}{self.word()}\n"
        odd = self.pick(b"\xef\xbb\xbf%b", b"caf\xe9\n%b", b"\n\n  %b\n\n\n\nEnd  \n") % body.encode()
        filler = [self.pick("Run the tests first.\n", "日本語の行です\n"), self.pick(50, 1500, 3100, 3300)]
        options: tuple[Content, ...] = (
            body,
            body.replace("\n", "\r\n"),
            f"---\nk: {self.word()}\n---\n<!-- {self.word()} -->\n{body}",
            more or self.pick("", " \n\n", "Same text.\n"),
            body if "{root}" in more else {"base64": base64.b64encode(odd).decode()},
            {"repeat": [[body, 1], filler, [self.word(), 1]]},
        )
        return self.random.choices(options, (8, 1, 1, 2, 2, 1))[0]

    def skill(self, folder: str, name: str) -> None:
        one, two = self.word(), self.word()
        description = self.pick(
            *[f"{one} Use it."] * 6,
            *(f"{one} Use when: {two}", f'"{one}: {two}"', f">\n  {one}\n  {two}", f"|\n  {one}\n\n\n  {two}"),
            *(
                f"{one}\n  {two}",
                f"{one} # {two}",
                f"[{one}]",
                "",
                "12",
                f"{one} {'word ' * 400}{two}",
                f"{one} <b> & $1",
            ),
        )
        lines = [f"name: {name}\n" * self.chance(0.93), f"description: {description}\n" * self.chance(0.93)]
        lines.append(self.pick(*_HEADER_LINES))
        self.random.shuffle(lines)
        text = f"---\n{''.join(lines)}---\n{self.word()}\n"
        text = self.pick(
            *[text] * 12, f"\n{text}", f"\ufeff{text}", text.replace("\n", "\r\n"), text.replace("---", "--- ")
        )
        holder = f"{self.pick(*[''] * 10, 'group/', '.')}s{self.number()}"
        if self.chance(0.1):
            self.put(f"{folder}/{holder}", {"symlink": f"{{root}}/shared/{holder}"})
            folder = "shared"
        self.put(f"{folder}/{self.pick(*[f'{holder}/SKILL.md'] * 14, f'{holder}/skill.md', 'SKILL.md')}", text)
