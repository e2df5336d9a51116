"""From a line of bash to the commands that it runs. The only module that knows the parser."""

import os
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct

from heeded.shell.wrappers import unwrapped

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_CHARACTERS = 200_000
MAX_NESTING = 60
UNKNOWN = "\0"
"""Stands in a word for what only the running shell knows."""

_SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
_WRITING_REDIRECTS = (">", ">>", ">|", "&>", "&>>")
_NESTED = ("command_substitution", "process_substitution")


class Command(Struct, frozen=True, kw_only=True):
    words: tuple[str, ...]
    """Empty for a redirection that belongs to no single command."""
    folder: str = "."
    """Where earlier `cd`s have led, from where the line starts."""
    writes: tuple[str, ...] = ()
    """The targets of its redirections."""
    reads: tuple[str, ...] = ()
    feed: str = ""
    """Its here-document."""
    decides_success: bool = True
    """If the line exits with 0, this command did. A pipe, `;` or `||` after it hides its failure."""
    conditional: bool = False
    """It may not have run at all."""


class Script(Struct, frozen=True):
    commands: tuple[Command, ...]
    complete: bool
    """False if a part could not be parsed, so that other commands may have run."""


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


@lru_cache(maxsize=1024)
def parse(line: str) -> Script:
    lowering = _Lowering(pipefail="pipefail" in line, errexit=re.search(r"\bset -\w*e", line) is not None)
    lowering.source(line, True, False, 0)
    return Script(tuple(lowering.commands), lowering.complete)


class _Lowering:
    def __init__(self, pipefail: bool, errexit: bool) -> None:
        self.commands: list[Command] = []
        self.complete = True
        self._folder = "."
        self._pipefail = pipefail
        self._errexit = errexit

    def source(self, text: str, decides: bool, conditional: bool, depth: int) -> None:
        if len(text) > MAX_CHARACTERS:
            self.complete = False
            return
        root = _parser().parse(text.encode(errors="replace")).root_node
        self.complete &= not root.has_error
        self._visit(root, decides, conditional, depth)

    def _visit(self, node: "Node", decides: bool, conditional: bool, depth: int) -> None:
        kind, depth = node.type, depth + 1
        children = [child for child in node.named_children if child.type != "comment"]
        if depth > MAX_NESTING:
            self.complete = False
        elif kind == "command":
            self._command(node, [], decides, conditional, depth)
        elif kind == "redirected_statement":
            self._redirected(children, decides, conditional, depth)
        elif kind == "list":
            self._chain(node, decides, conditional, depth)
        elif kind in ("program", "compound_statement", "subshell", "pipeline"):
            folder = self._folder
            passes_failure = self._pipefail if kind == "pipeline" else self._errexit
            for child in children:
                in_background = child.next_sibling is not None and child.next_sibling.type == "&"
                counts = decides and not in_background and (passes_failure or child is children[-1])
                self._visit(child, counts, conditional, depth)
            self._folder = folder if kind in ("subshell", "pipeline") else self._folder
        else:
            is_branch = kind.endswith(("_statement", "_definition"))
            folder = self._folder
            for child in children:
                self._visit(child, False, conditional or is_branch, depth)
            self._folder = folder if kind in _NESTED else self._folder

    def _chain(self, node: "Node", decides: bool, conditional: bool, depth: int) -> None:
        """`a && b && c` nests to the left, as deep as it is long."""
        links = []
        while node.type == "list" and len(node.named_children) >= 2:
            links.append((any(child.type == "||" for child in node.children), node.named_children[-1]))
            node = node.named_children[0]
        links.append((False, node))
        for index in range(len(links) - 1, -1, -1):
            is_fallback, link = links[index]
            hidden = any(later for later, _ in links[: index + 1])
            self._visit(link, decides and not hidden, conditional or is_fallback, depth)

    def _redirected(self, children: list["Node"], decides: bool, conditional: bool, depth: int) -> None:
        redirects = [child for child in children if child.type.endswith("_redirect")]
        body = next((child for child in children if child not in redirects), None)
        # The parser files what follows `<<EOF &&` or `<<EOF |` under the here-document.
        inner = [
            part for redirect in redirects if redirect.type == "heredoc_redirect" for part in redirect.named_children
        ]
        redirects += [part for part in inner if part.type.endswith("_redirect")]
        following = [part for part in inner if not part.type.startswith("heredoc_") and part not in redirects]
        if body is not None and body.type == "command":
            self._command(body, redirects, decides and not following, conditional, depth)
        else:
            if body is not None:
                self._visit(body, decides, conditional, depth)
            self._command(None, redirects, False, conditional, depth)
        for part in following:
            self._visit(part, decides, conditional, depth)

    def _command(
        self, node: "Node | None", redirects: list["Node"], decides: bool, conditional: bool, depth: int
    ) -> None:
        parts = node.named_children if node else []
        redirects = [*redirects, *(part for part in parts if part.type.endswith("_redirect"))]
        arguments = [part for part in parts if part not in redirects]
        writes, reads, feed = [], [], ""
        for redirect in redirects:
            targets = redirect.children_by_field_name("destination")
            # The parser takes the arguments after a redirection for more of its targets.
            arguments += targets[1:]
            if targets and any(child.type in _WRITING_REDIRECTS for child in redirect.children):
                writes.append(_word(targets[0]))
            elif targets and any(child.type == "<" for child in redirect.children):
                reads.append(_word(targets[0]))
            bodies = [child for child in redirect.named_children if child.type == "heredoc_body"]
            feed += "".join(map(_source, bodies)) or (
                _word(redirect.named_children[-1]) if "herestring" in redirect.type else ""
            )
        for nested in (
            found for argument in arguments if argument.named_child_count for found in _substitutions(argument)
        ):
            self._visit(nested, False, conditional, depth)
        words = tuple(_word(part) for part in arguments if part.type != "variable_assignment")
        own = Command(
            words=words,
            folder=self._folder,
            writes=tuple(writes),
            reads=tuple(reads),
            feed=feed,
            decides_success=decides,
            conditional=conditional,
        )
        self.commands += [own] if words or writes else []
        self._follow(own, depth)

    def _follow(self, command: Command, depth: int) -> None:
        words = unwrapped(command.words)[-1] if command.words else ("",)
        program = os.path.basename(words[0])
        if program in ("cd", "pushd") and len(words) > 1:
            self._folder = os.path.normpath(os.path.join(self._folder, words[-1]))
        script = " ".join(words[1:]) if program == "eval" else None
        if program in _SHELLS:
            flags = [index for index, word in enumerate(words[:-1]) if re.fullmatch(r"-[a-z]*c[a-z]*", word)]
            script = words[flags[0] + 1] if flags else command.feed
        if script:
            folder = self._folder
            self.source(script.replace(UNKNOWN, "$_"), command.decides_success, command.conditional, depth + 10)
            self._folder = folder


def _source(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _substitutions(node: "Node") -> Iterator["Node"]:
    pending = [node]
    while pending:
        node = pending.pop()
        if node.type in _NESTED:
            yield node
        else:
            pending += reversed(node.named_children)


def _word(node: "Node") -> str:
    kind, text = node.type, _source(node)
    if kind in ("word", "command_name") and text.isalnum():
        return text
    if kind in ("raw_string", "ansi_c_string"):
        return text[1:-1] if kind == "raw_string" else text[2:-1].replace("\\n", "\n")
    if kind in ("command_name", "concatenation"):
        return "".join(map(_word, node.children))
    if kind == "string":
        data, parts, position = node.text or b"", [], 1
        for child in node.named_children:
            if child.type != "string_content":
                parts += [data[position : child.start_byte - node.start_byte].decode(errors="replace"), _word(child)]
                position = child.end_byte - node.start_byte
        parts.append(data[position:-1].decode(errors="replace"))
        return "".join(part if index % 2 else re.sub(r'\\([$`"\\])', r"\1", part) for index, part in enumerate(parts))
    if kind == "command_substitution":
        # The usual way to write a commit message.
        document = re.fullmatch(r"\$\(\s*cat\s*<<-?\s*['\"]?(\w+)['\"]?\n(.*)\n\s*\1\s*\)", text, re.DOTALL)
        return document[2] if document else UNKNOWN
    return UNKNOWN if kind.endswith(("expansion", "substitution")) else re.sub(r"\\(.)", r"\1", text)
