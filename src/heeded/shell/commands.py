"""Parsing a line of bash into the commands that it runs. The only module that knows the parser."""

import os
import re
import time
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from heeded.shell.argv import unwrapped

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_CHARACTERS = 200_000
MAX_NESTING = 60
MAX_COMMANDS = 2_000
MAX_SECONDS = 0.25
UNKNOWN = "\0"
"""Stands in a word for what only the running shell knows."""

_LONGEST_REMEMBERED, _LONGEST_FOLDER, _ALWAYS_QUICK = 500, 4096, 4000
# A command of words and quotations with nothing to expand, as most are. Splitting it is quicker than walking its nodes.
_PLAIN_COMMAND = re.compile(r"""(?:[\w./:=@%+,*~ -]++|'[^']*+'|"[^"$`\\]*+")*+""", re.ASCII)
_PLAIN_WORD = re.compile(r"""(?:[^ '"]++|'[^']*+'|"[^"]*+")++""")
_QUOTATION = re.compile(r"""(['"])(.*?)\1""", re.DOTALL)
_ASSIGNMENTS = re.compile(r"""(?:[A-Za-z_]\w*+\+?=(?:[^ '"]++|'[^']*+'|"[^"]*+")*+ *+)*+""")
_JOINER = re.compile(r"\A\s*(?:&&|\|\||[;&])?\s*")
SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
_WRITING_REDIRECTS = frozenset((">", ">>", ">|", "&>", "&>>"))
_NESTED = ("command_substitution", "process_substitution")


class Command(Struct, frozen=True, kw_only=True, gc=False):
    words: tuple[str, ...]
    """Empty for a redirection that belongs to no single command."""
    folder: str = "."
    """Where earlier `cd`s have led, from where the line starts."""
    writes: tuple[str, ...] = ()
    """The targets of its redirections."""
    appends: bool = False
    """Whether they keep what the files held."""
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


class Pipeline(NamedTuple):
    """One of the pipelines that a line chains together."""

    joiner: str
    """What stands before it, with its spaces: `&&`, `||`, `;` or a line end."""
    text: str


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def _is_within_limits(text: str, data: bytes) -> bool:
    """Return whether the text is short or quick enough to parse. Some odd texts take quadratic time or memory."""
    if len(data) <= _ALWAYS_QUICK:
        return True
    if len(text) > MAX_CHARACTERS or data.count(b"|") > MAX_COMMANDS:
        return False
    deadline = time.process_time() + MAX_SECONDS
    _parser().parse(lambda offset, _: data[offset : offset + 256] if time.process_time() < deadline else b"")
    return time.process_time() < deadline


def parse(line: str) -> Script:
    return _parse_short(line) if len(line) <= _LONGEST_REMEMBERED else _parse(line)


def _parse(line: str) -> Script:
    errexit = "set -" in line and re.search(r"\bset -\w*e", line) is not None
    collector = _CommandCollector(pipefail="pipefail" in line, errexit=errexit)
    collector.source(line, True, False, 0)
    return Script(tuple(collector.commands), collector.complete)


_parse_short = lru_cache(maxsize=1024)(_parse)


def pipelines(line: str) -> list[Pipeline]:
    """Split a line into its pipelines, which spell it again when joined. One that cannot be parsed stays whole."""
    data = line.encode(errors="replace")
    if not _is_within_limits(line, data):
        return [Pipeline("", line)]
    root = _parser().parse(data).root_node
    if root.has_error or data.decode() != line:
        return [Pipeline("", line)]
    statements = root.named_children
    cuts = {statement.end_byte for statement in statements[:-1]}
    while statements:
        node = statements.pop()
        if node.type in ("list", "pipeline", "redirected_statement"):
            cuts.update(part.start_byte for part in node.children if part.type in ("&&", "||"))
            statements += node.named_children
    found, space = [], ""
    for start, end in pairwise([0, *sorted(cuts), len(data)]):
        piece = data[start:end].decode()
        text = _JOINER.sub("", piece) if start else piece
        joiner = space + piece[: len(piece) - len(text)]
        kept = text.rstrip() if end < len(data) else text
        found.append(Pipeline(joiner, kept))
        space = text[len(kept) :]
    return found


class _CommandCollector:
    def __init__(self, pipefail: bool, errexit: bool) -> None:
        self.commands: list[Command] = []
        self.complete = True
        self._folder = "."
        self._pipefail = pipefail
        self._errexit = errexit

    def source(self, text: str, decides: bool, conditional: bool, depth: int) -> None:
        data = text.encode(errors="replace")
        if not _is_within_limits(text, data):
            self.complete = False
            return
        root = _parser().parse(data).root_node
        self.complete &= not root.has_error
        self._visit(root, decides, conditional, depth)

    def _visit(self, node: "Node", decides: bool, conditional: bool, depth: int) -> None:
        kind, depth = node.type, depth + 1
        if depth > MAX_NESTING or len(self.commands) >= MAX_COMMANDS:
            self.complete = False
        elif kind == "command":
            self._command(node, [], decides, conditional, depth)
        elif kind == "redirected_statement":
            self._redirected(node, decides, conditional, depth)
        elif kind == "list":
            self._chain(node, decides, conditional, depth)
        elif kind in ("program", "compound_statement", "subshell", "pipeline"):
            folder = self._folder
            passes_failure = self._pipefail if kind == "pipeline" else self._errexit
            parts = [part for part in node.children if part.type == "&" or (part.is_named and part.type != "comment")]
            last = next((part for part in reversed(parts) if part.is_named), None)
            for child, following in zip(parts, [*parts[1:], None], strict=False):
                if child.is_named:
                    in_background = following is not None and not following.is_named
                    counts = decides and not in_background and (passes_failure or child is last)
                    self._visit(child, counts, conditional, depth)
            self._folder = folder if kind in ("subshell", "pipeline") else self._folder
        else:
            is_branch = kind.endswith(("_statement", "_definition"))
            folder = self._folder
            for child in node.named_children:
                self._visit(child, False, conditional or is_branch, depth)
            self._folder = folder if kind in _NESTED else self._folder

    def _chain(self, node: "Node", decides: bool, conditional: bool, depth: int) -> None:
        """Visit a list of commands in a loop, since `a && b && c` nests to the left as deep as it is long."""
        links = []
        while node.type == "list" and len(parts := node.children) >= 3:
            links.append(("||" in [part.type for part in parts[1:-1]], parts[-1]))
            node = parts[0]
        self.complete &= node.type != "list"
        links += [] if node.type == "list" else [(False, node)]
        last_fallback = next((index for index, (is_fallback, _) in enumerate(links) if is_fallback), len(links))
        for index, (is_fallback, link) in reversed(list(enumerate(links))):
            self._visit(link, decides and index < last_fallback, conditional or is_fallback, depth)

    def _redirected(self, node: "Node", decides: bool, conditional: bool, depth: int) -> None:
        redirects, others = _by_kind(node.named_children)
        body = others[0] if others else None
        # The parser files what follows `<<EOF &&` or `<<EOF |` under the here-document.
        inner = [
            part for redirect in redirects if redirect.type == "heredoc_redirect" for part in redirect.named_children
        ]
        more, others = _by_kind(inner)
        redirects += more
        following = [part for part in others if not part.type.startswith("heredoc_")]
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
        text = _source(node) if node else ""
        is_plain = node is not None and not node.has_error and _PLAIN_COMMAND.fullmatch(text) is not None
        own, arguments = _by_kind(node.named_children) if node and not is_plain else ([], [])
        redirects = [*redirects, *own]
        writes, reads, feed, appends = [], [], "", False
        for redirect in redirects:
            targets = redirect.children_by_field_name("destination")
            # The parser takes the arguments after a redirection for more of its targets.
            arguments += targets[1:]
            parts = redirect.children
            kinds = [part.type for part in parts]
            if targets and not _WRITING_REDIRECTS.isdisjoint(kinds):
                writes.append(_word(targets[0]))
                appends = appends or ">>" in kinds or "&>>" in kinds
            elif targets and "<" in kinds:
                reads.append(_word(targets[0]))
            elif "heredoc_body" in kinds:
                feed += _source(parts[kinds.index("heredoc_body")])
            elif "<<<" in kinds:
                feed += _word(parts[-1])
        for argument in arguments:
            for nested in _substitutions(argument) if argument.named_child_count else ():
                self._visit(nested, False, conditional, depth)
        words = _plain_words(text) if is_plain else ()
        if arguments:
            words += tuple([_word(part) for part in arguments if part.type != "variable_assignment"])
        command = Command(
            words=words,
            folder=self._folder,
            writes=tuple(writes),
            appends=appends,
            reads=tuple(reads),
            feed=feed,
            decides_success=decides,
            conditional=conditional,
        )
        if words or writes or reads:
            self.commands.append(command)
        if words:
            self._follow(command, depth)

    def _follow(self, command: Command, depth: int) -> None:
        words = unwrapped(command.words)[-1]
        program = words[0]
        if program in ("cd", "pushd") and len(words) > 1:
            folder = os.path.normpath(os.path.join(self._folder, words[-1]))
            self._folder = folder if len(folder) <= _LONGEST_FOLDER else UNKNOWN
        script = " ".join(words[1:]) if program == "eval" else None
        if program in SHELLS:
            flags = [index for index, word in enumerate(words[:-1]) if re.fullmatch(r"-[a-z]*c[a-z]*", word)]
            script = words[flags[0] + 1] if flags else command.feed
        if script:
            folder = self._folder
            self.source(script.replace(UNKNOWN, "$_"), command.decides_success, command.conditional, depth + 10)
            self._folder = folder


def _by_kind(nodes: list["Node"]) -> tuple[list["Node"], list["Node"]]:
    """Return the redirections, and the rest but comments."""
    redirects, others = [], []
    for node in nodes:
        if (kind := node.type).endswith("_redirect"):
            redirects.append(node)
        elif kind != "comment":
            others.append(node)
    return redirects, others


def _plain_words(text: str) -> tuple[str, ...]:
    if "=" in text and (assignments := _ASSIGNMENTS.match(text)):
        text = text[assignments.end() :]
    if "'" not in text and '"' not in text:
        return tuple(text.split())
    return tuple(
        [_QUOTATION.sub(_inside, word) if "'" in word or '"' in word else word for word in _PLAIN_WORD.findall(text)]
    )


def _inside(quotation: re.Match[str]) -> str:
    return quotation[2]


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
    if text in ("$PWD", "${PWD}", "$(pwd)", "`pwd`"):
        return "."
    if kind == "command_substitution":
        # The usual way to write a commit message.
        document = re.fullmatch(r"\$\(\s*cat\s*<<-?\s*['\"]?(\w+)['\"]?\n(.*)\n\s*\1\s*\)", text, re.DOTALL)
        return document[2] if document else UNKNOWN
    return UNKNOWN if kind.endswith(("expansion", "substitution")) else re.sub(r"\\(.)", r"\1", text)
