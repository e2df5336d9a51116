"""Parsing a shell's line into the commands that it runs. The only module that knows the parser of bash."""

import posixpath
import re
import time
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from heeded.shell.argv import Words, unwrapped
from heeded.shell.windows_shells import POWERSHELL, cmd_script, may_be_for_windows, powershell_script, windows_shell
from heeded.text.log_paths import portable

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_CHARACTERS = 200_000
MAX_NESTING = 60
MAX_COMMANDS = 2_000
MAX_SECONDS = 0.25
UNKNOWN = "\0"
"""Stands in a word for what only the running shell knows."""

_LONGEST_REMEMBERED, _LONGEST_FOLDER, _ALWAYS_QUICK = 500, 4096, 4000
_LONGEST_VALUE, _MAX_PIPED, _MAX_EXPORTED = 10_000, 20, 100
# A command of words and quotations with nothing to expand, as most are. Splitting it is quicker than walking its nodes.
_PLAIN_COMMAND = re.compile(r"""(?:[\w./:=@%+,*~ -]++|'[^']*+'|"[^"$`\\]*+")*+""", re.ASCII)
_PLAIN_WORD = re.compile(r"""(?:[^ '"]++|'[^']*+'|"[^"]*+")++""")
_QUOTATION = re.compile(r"""(['"])(.*?)\1""", re.DOTALL)
_ASSIGNMENTS = re.compile(r"""(?:[A-Za-z_]\w*+\+?=(?:[^ '"]++|'[^']*+'|"[^"]*+")*+ *+)*+""")
_JOINER = re.compile(r"\A\s*(?:&&|\|\||[;&])?\s*")
SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
_WRITING_REDIRECTS = frozenset((">", ">>", ">|", "&>", "&>>"))
_CHAINS = ("list", "pipeline", "redirected_statement")
_OPERATORS = ("&&", "||", "|", "|&")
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
    """Its here-document, or the plain text that is piped into it."""
    filters: tuple[Words, ...] = ()
    """The commands that its output is piped through."""
    after: int | None = None
    """The index of a command that must have exited with 0 for this one to run, as in `a && b`."""
    decides_success: bool = True
    """If the line exits with 0, this command did. A pipe, `;` or `||` after it hides its failure."""
    conditional: bool = False
    """It may not have run at all."""
    variables: Words = ()
    """Each `NAME=value` that the line has exported, or that stands before it."""

    @property
    def printed_text(self) -> str:
        """Return what it prints, if it only prints the text that it is given."""
        program, arguments = "".join(self.words[:1]), self.words[1:]
        if program not in ("echo", "printf"):
            return self.feed if self.words == ("cat",) else ""
        if program == "printf" and arguments[:1] in (("%s",), ("%s\\n",)):
            return "\n".join(arguments[1:])
        text = " ".join(word for word in arguments if word not in ("-e", "-n"))
        return text.replace("\\n", "\n") if program == "printf" or "-e" in arguments else text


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
    """Parse a line of bash, or one that is marked as PowerShell."""
    return _parse_short(line) if len(line) <= _LONGEST_REMEMBERED else _parse(line)


def _parse(line: str, depth: int = 0) -> Script:
    if line.startswith(POWERSHELL):
        from heeded.shell.powershell import parse_powershell

        return parse_powershell(line, depth)
    errexit = "set -" in line and re.search(r"\bset -\w*e", line) is not None
    collector = _CommandCollector(pipefail="pipefail" in line, errexit=errexit)
    collector.source(line, True, False, depth)
    return Script(tuple(collector.commands), collector.complete)


_parse_short = lru_cache(maxsize=1024)(_parse)


def spelt_out(line: str) -> str:
    """Return a line with the words of its commands, for quick tests. Windows has many spellings for each."""
    if not may_be_for_windows(line):
        return line
    return "\n".join([line, *(" ".join((*each.words, *each.writes)) for each in parse(line).commands)])


def inner_script(words: Words, feed: str, depth: int) -> Script | None:
    """Return the script that a command hands to a shell of any kind."""
    if (shell := windows_shell(words[0])) is None:
        text = _bash_script(words, feed)
    elif shell == "cmd":
        text = cmd_script(words)
    else:
        text = (text := powershell_script(words, feed)) and POWERSHELL + text
    if text and depth > MAX_NESTING:
        return Script((), False)
    return _parse(text.replace(UNKNOWN, "$_"), depth) if text else None


def placed(inner: Script, outer: Command, start: int) -> Iterator[Command]:
    """Yield the commands of an inner script as those of the line around it, where they are numbered from `start`."""
    for command in inner.commands:
        yield replace(
            command,
            folder=_moved(outer.folder, command.folder),
            after=outer.after if command.after is None else start + command.after,
            decides_success=outer.decides_success and command.decides_success,
            conditional=outer.conditional or command.conditional,
        )


def _moved(folder: str, to: str) -> str:
    folder = posixpath.normpath(posixpath.join(folder, portable(to)))
    return folder if len(folder) <= _LONGEST_FOLDER else UNKNOWN


def _bash_script(words: Words, feed: str) -> str | None:
    if words[0] not in SHELLS:
        return None
    flags = [index for index, word in enumerate(words[:-1]) if re.fullmatch(r"-[a-z]*c[a-z]*", word)]
    return words[flags[0] + 1] if flags else feed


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
        if node.type in _CHAINS:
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
        self._after: int | None = None
        self._values: dict[str, str] = {}
        """The variables that the line itself has set."""
        self._exported: Words = ()

    def source(self, text: str, decides: bool, conditional: bool, depth: int) -> None:
        if "<<" in text:
            # The parser fails on `<<EOF 2>&1 | tail`, and where errors go does not matter here.
            text = re.sub(r"""(<<-?+ ?['"]?\w{1,80}+['"]?) 2>&1""", r"\1", text)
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
        elif kind in _CHAINS:
            self._chain(node, decides, conditional, depth)
        elif kind in ("program", "compound_statement", "subshell"):
            self._sequence(node, decides, conditional, depth)
        else:
            is_branch = kind.endswith(("_statement", "_definition"))
            folder = self._folder
            if kind in ("for_statement", "while_statement"):
                # A later round sees what an earlier one has set.
                self._values.clear()
            for child in node.named_children:
                self._visit(child, False, conditional or is_branch, depth)
            self._folder = folder if kind in _NESTED else self._folder
            if kind == "variable_assignment":
                self._assign(node, conditional)
            elif kind == "declaration_command" and node.children[0].type == "export":
                self._exported = (*self._exported, *((UNKNOWN,) if conditional else self._assignments(node)))[
                    -_MAX_EXPORTED:
                ]
            elif kind == "unset_command":
                gone = _source(node).split()
                self._exported = tuple(each for each in self._exported if each.partition("=")[0] not in gone)

    def _sequence(self, node: "Node", decides: bool, conditional: bool, depth: int) -> None:
        folder, values, exported = self._folder, self._values, self._exported
        self._values = dict(values) if node.type == "subshell" else values
        parts = [part for part in node.children if part.type == "&" or (part.is_named and part.type != "comment")]
        last = next((part for part in reversed(parts) if part.is_named), None)
        for child, following in zip(parts, [*parts[1:], None], strict=False):
            if child.is_named:
                in_background = following is not None and not following.is_named
                counts = decides and not in_background and (self._errexit or child is last)
                self._visit(child, counts, conditional, depth)
        if node.type == "subshell":
            self._folder, self._values, self._exported = folder, values, exported

    def _chain(self, node: "Node", decides: bool, conditional: bool, depth: int) -> None:
        """Visit pipelines that `&&` and `||` join."""
        chain = _chained(node)
        fallbacks = [index for index, stages in enumerate(chain) if stages[0].operator == "||"]
        outer, start = self._after, len(self.commands)
        for index, stages in enumerate(chain):
            follows_fallback = bool(fallbacks) and index >= fallbacks[0]
            self._after = outer if follows_fallback or len(self.commands) == start else len(self.commands) - 1
            counts = decides and not (fallbacks and index <= fallbacks[-1])
            self._pipeline(stages, counts, conditional or stages[0].operator == "||", depth)
        self._after = outer

    def _pipeline(self, stages: list["_Stage"], decides: bool, conditional: bool, depth: int) -> None:
        folder, first = self._folder, len(self.commands)
        for stage in stages:
            start, counts = len(self.commands), decides and (self._pipefail or stage is stages[-1])
            if start >= MAX_COMMANDS:
                self.complete = False
                return
            if stage.node is not None and stage.node.type == "command":
                self._command(stage.node, stage.redirects, counts, conditional, depth)
            else:
                if stage.node is not None:
                    self._visit(stage.node, counts, conditional, depth)
                if stage.redirects:
                    self._command(None, stage.redirects, False, conditional, depth)
            self._pipe(first, start)
        if len(stages) > 1:
            self._folder = folder

    def _pipe(self, first: int, start: int) -> None:
        """Note that the output of the commands from `first` goes to those from `start`."""
        commands = self.commands
        if not first < start < len(commands):
            return
        source, sink = commands[start - 1], commands[-1]
        if not sink.feed and (text := "" if source.writes else source.printed_text):
            commands[-1] = replace(sink, feed=text)
        for index in range(max(first, start - _MAX_PIPED), start):
            commands[index] = replace(commands[index], filters=(*commands[index].filters, sink.words))

    def _assign(self, node: "Node", conditional: bool) -> None:
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        if name is not None:
            is_plain = not conditional and value is not None and value.type != "array" and node.children[1].type == "="
            text = _word(value, self._values) if value and is_plain else UNKNOWN
            self._values[_source(name)] = text if len(text) <= _LONGEST_VALUE else UNKNOWN

    def _assignments(self, node: "Node") -> Words:
        parts = (each for each in node.named_children if each.type == "variable_assignment")
        pairs = ((each.children[0], each.child_by_field_name("value")) for each in parts)
        return tuple(f"{_source(name)}={_word(value, self._values) if value else ''}" for name, value in pairs)

    def _command(
        self, node: "Node | None", redirects: list["Node"], decides: bool, conditional: bool, depth: int
    ) -> None:
        text = _source(node) if node else ""
        is_plain = node is not None and not node.has_error and _PLAIN_COMMAND.fullmatch(text) is not None
        own, arguments = _by_kind(node.named_children) if node and not is_plain else ([], [])
        redirects = [*redirects, *own]
        writes, reads, feed, appends, values = [], [], "", False, self._values
        for redirect in redirects:
            targets = redirect.children_by_field_name("destination")
            # The parser takes the arguments after a redirection for more of its targets.
            arguments += targets[1:]
            parts = redirect.children
            kinds = [part.type for part in parts]
            if targets and not _WRITING_REDIRECTS.isdisjoint(kinds):
                writes.append(_word(targets[0], values))
                appends = appends or ">>" in kinds or "&>>" in kinds
            elif targets and "<" in kinds:
                reads.append(_word(targets[0], values))
            elif "heredoc_body" in kinds:
                feed += _source(parts[kinds.index("heredoc_body")])
            elif "<<<" in kinds:
                feed += _word(parts[-1], values)
        for argument in arguments:
            for nested in _substitutions(argument) if argument.named_child_count else ():
                self._visit(nested, False, conditional, depth)
        words = _plain_words(text) if is_plain else ()
        if arguments:
            words += tuple([_word(part, values) for part in arguments if part.type != "variable_assignment"])
        if feed and node and _ends_in_dash(node, redirects[0]):
            words += ("-",)
        command = Command(
            words=words,
            folder=self._folder,
            writes=tuple(writes),
            appends=appends,
            reads=tuple(reads),
            feed=feed,
            after=self._after,
            decides_success=decides,
            conditional=conditional,
            variables=self._exported + self._assignments(node) if node and "=" in text else self._exported,
        )
        if words or writes or reads:
            self.commands.append(command)
        if words:
            self._follow(command, depth)

    def _follow(self, command: Command, depth: int) -> None:
        words = unwrapped(command.words)[-1]
        program = words[0]
        if program in ("cd", "pushd") and len(words) > 1:
            self._folder = _moved(self._folder, words[-1])
        if program in ("read", "unset", "source", ".", "eval"):
            self._values.clear()
        if windows_shell(program) and (inner := inner_script(words, command.feed, depth + 10)):
            self.complete &= inner.complete
            self.commands += placed(inner, command, len(self.commands))
        if script := " ".join(words[1:]) if program == "eval" else _bash_script(words, command.feed):
            folder, values, self._values = self._folder, self._values, {}
            exported, self._exported = self._exported, command.variables
            self.source(script.replace(UNKNOWN, "$_"), command.decides_success, command.conditional, depth + 10)
            self._folder, self._values, self._exported = folder, values, exported


class _Stage(NamedTuple):
    """One part of a pipeline."""

    operator: str
    """The one that stands before it."""
    node: "Node | None"
    redirects: list["Node"]


def _chained(root: "Node") -> list[list[_Stage]]:
    """Return the pipelines of a chain, as the shell groups them.

    The parser groups otherwise: it gives the redirection in `a && b >f | c` to `a && b`, and pipes both to `c`.
    """
    chain: list[list[_Stage]] = []
    pending: list[Node] = [root]
    operator = ""
    while pending:
        node = pending.pop()
        if (kind := node.type) in _OPERATORS:
            operator = kind
        elif kind in _CHAINS:
            pending += reversed(node.children)
        elif kind.endswith("_redirect") and chain and not operator:
            chain[-1][-1].redirects.append(node)
            if kind == "heredoc_redirect":
                # It files what follows `<<EOF` on the same line under the here-document.
                parts = (part for part in reversed(node.children) if part.is_named or part.type in _OPERATORS)
                pending += [part for part in parts if not part.type.startswith(("heredoc_", "file_descriptor"))]
        elif node.is_named and kind != "comment":
            is_redirect = kind.endswith("_redirect")
            stage = _Stage(operator, None, [node]) if is_redirect else _Stage(operator, node, [])
            if chain and operator in ("|", "|&"):
                chain[-1].append(stage)
            else:
                chain.append([stage])
            operator = ""
    return chain


def _ends_in_dash(command: "Node", redirect: "Node") -> bool:
    """Return whether a `-` stands between the two. The parser drops the one in `git commit -F - <<EOF`."""
    whole = redirect.parent
    if whole is None or whole.start_byte > command.start_byte:
        return False
    between = (whole.text or b"")[command.end_byte - whole.start_byte : redirect.start_byte - whole.start_byte]
    return between.strip() == b"-"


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


def _word(node: "Node", values: dict[str, str], is_quoted: bool = False) -> str:
    kind, text = node.type, _source(node)
    if kind in ("word", "command_name") and text.isalnum():
        return text
    if kind in ("raw_string", "ansi_c_string"):
        return text[1:-1] if kind == "raw_string" else text[2:-1].replace("\\n", "\n")
    if kind in ("command_name", "concatenation"):
        return "".join([_word(child, values) for child in node.children])
    if kind == "string":
        data, parts, position = node.text or b"", [], 1
        for child in node.named_children:
            if child.type != "string_content":
                before = data[position : child.start_byte - node.start_byte].decode(errors="replace")
                parts += [before, _word(child, values, True)]
                position = child.end_byte - node.start_byte
        parts.append(data[position:-1].decode(errors="replace"))
        return "".join(part if index % 2 else re.sub(r'\\([$`"\\])', r"\1", part) for index, part in enumerate(parts))
    if text in ("$PWD", "${PWD}", "$(pwd)", "`pwd`"):
        return "."
    if kind in ("simple_expansion", "expansion") and (value := values.get(text.strip().strip("${}"))):
        # Without quotation marks, the shell would split it.
        return value if is_quoted or len(value.split()) == 1 else UNKNOWN
    if kind == "command_substitution":
        # The usual way to write a commit message.
        document = re.fullmatch(r"\$\(\s*cat\s*<<-?\s*['\"]?(\w+)['\"]?\n(.*)\n\s*\1\s*\)", text, re.DOTALL)
        return document[2] if document else UNKNOWN
    return UNKNOWN if kind.endswith(("expansion", "substitution")) else re.sub(r"\\(.)", r"\1", text)
