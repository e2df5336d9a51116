"""The paths, tasks and skills that a text names: in code spans, links, prose, commands and drawn trees."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple

from heeded.text.front_matter import split_header
from heeded.text.lines import with_line_feeds
from heeded.text.outline import code_blocks, prose

MAX_REFERENCES = 5000
Form = Literal["span", "prose", "link", "mdc", "run", "argument", "tree", "hook", "task", "skill"]
"""`run` is a script that a command starts, and `argument` any other path in a command."""
PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")

_LONGEST_LINE, _MAX_MARKS = 2000, 4 * MAX_REFERENCES
_INLINE = re.compile(r"`([^`\n]{1,300}+)`|\]\(<?([^()<>\s]{1,300}+)|/")
_PATH = re.compile(r"(?:\.{0,2}/)*+[\w.(\[+][\w.@+()\[\]-]*+(?:/[\w.@+()\[\]-]++)*+/?")
_FILE_NAME = re.compile(r"[\w-]\.[A-Za-z][a-z0-9]{0,9}$|^\.[a-z][\w-]++$")
_POSITION = re.compile(r"(?::\d++(?:[-:,]\d++)*+|#[\w-]*+|::?[A-Za-z_][\w:.]*+(?:\(\))?)$")
_WORD_END, _WORD_START = re.compile(r"[\w./@+-]{0,300}+"), re.compile(r"[\w./@+-]{0,300}+[\s(*\"']")
_SHELLS = ("", "bash", "sh", "shell", "zsh", "fish", "console", "text", "txt", "plaintext", "powershell")
_WORDS = re.compile(r"""&&|\|\||[;|]|(?:"[^"]*+"|'[^']*+'|[^\s;|&])++""")
_SCRIPT = re.compile(r"\.(?:sh|bash|py|[cm]?[jt]s|rb|ps1|php|pl)$")
_LAUNCHERS = frozenset(
    "bash sh zsh source . python python3 node bun deno tsx ts-node ruby php perl pwsh uv poetry run npx bunx exec "  # noqa: SIM905
    "sudo env time $ >".split()
)
# Their arguments are made, removed or looked for, or are no paths of this project.
_NOT_READING = frozenset(
    "mkdir touch cp mv rm ln tee echo printf git gh curl wget docker kubectl test [ [[ if for ssh tar export".split()  # noqa: SIM905
)
_FOLDER_OPTIONS = ("-C", "--prefix", "--dir", "--cwd", "--directory")
_PACKAGE_OPTIONS = ("--filter", "-F", "--workspace", "workspace")
_TASK = re.compile(r"[A-Za-z][\w:.-]*+(?<![:.-])")
_BRANCH = re.compile(r"((?:[│|]?[ \xa0\t]++|│)*+)(?:[├└]─*+|[|`+\\]--++)[ \xa0]*+(\S++)")
_SKILL = re.compile(r"[/$](?<![^\s`(*][/$])([a-z][a-z0-9]*+(?:[-:][a-z0-9]++)*+)(?![\w/=]|\.\w)")
_NAME_OF_SKILL = re.compile(r"(?:\b[Tt]he |[`*])([a-z][a-z0-9]*+(?:-[a-z0-9]++)*+)[`*]{0,3} $")
_CALLS_A_SKILL = re.compile(r"skill|slash|command|invoke|\b(?:run|use)\W{1,4}[/$]")


class WrittenReference(NamedTuple):
    """`text[start:end]` is `target`, or in a tree its last part."""

    form: Form
    target: str
    start: int
    end: int
    folder: str = ""
    """Where a command runs, if it says so."""
    runner: str = ""
    """A task's command up to its name, such as `npm run`."""
    package: str = ""


@lru_cache(maxsize=4096)
def references(text: str) -> tuple[WrittenReference, ...]:
    text = with_line_feeds(text)
    header = split_header(text)
    body = len(text) - len(text.split("\n", header.lines)[-1]) if header else 0
    found = [*islice(_in_prose(prose(text), body), MAX_REFERENCES), *islice(_in_blocks(text), MAX_REFERENCES)]
    return tuple(sorted(found, key=lambda each: each.start)[:MAX_REFERENCES])


def _in_prose(text: str, position: int) -> Iterator[WrittenReference]:
    yield from _skills(text, position)
    for _ in range(_MAX_MARKS):
        if not (found := _INLINE.search(text, position)):
            return
        before, position = position, found.end()
        if found[1]:
            if not text.startswith("](", position):
                yield from _in_span(found[1], found.start(1))
        elif found[2]:
            target = found[2].removeprefix("mdc:")
            yield from _path("link" if target == found[2] else "mdc", target, position - len(target))
        else:
            head = _WORD_START.match(text[max(before - 1, position - 300, 0) : position][::-1] + " ")
            tail = _WORD_END.match(text, position)
            start, position = position - head.end() + 1 if head else position, tail.end() if tail else position
            word = text[start:position].rstrip(".")
            # Prose has many a "read/write".
            is_path = _FILE_NAME.search(word) or word.endswith("/")
            if head and is_path and not text.startswith(("*", "{", "<", "[", "]", "$"), position):
                yield from _path("prose", word, start)


def _in_span(code: str, start: int) -> Iterator[WrittenReference]:
    if " " in code:
        yield from in_command(code, start)
    elif "/" in code or _FILE_NAME.search(code):
        yield from _path("run" if code.startswith("./") and code.endswith(".sh") else "span", code, start)


def _path(form: Form, word: str, start: int, folder: str = "") -> Iterator[WrittenReference]:
    word = _POSITION.sub("", word) if ":" in word or "#" in word else word
    is_from_root = word.startswith("/") and form not in ("link", "mdc", "span")
    if _PATH.fullmatch(word) and "..." not in word and word.strip("./") and not is_from_root:
        yield WrittenReference(form, word, start, start + len(word), folder)


def _skills(text: str, position: int) -> Iterator[WrittenReference]:
    for mark in islice(re.compile(r"skill\b").finditer(text, position), MAX_REFERENCES):
        named = _NAME_OF_SKILL.search(text, max(position, mark.start() - 70), mark.start())
        # "The right skill" names none.
        if named and ("-" in named[1] or named[0].endswith(("` ", "* "))):
            yield WrittenReference("skill", named[1], *named.span(1))
    for called in islice(_SKILL.finditer(text, position), MAX_REFERENCES):
        before = text[max(0, called.start() - 200) : called.start()].rpartition("\n")[2]
        line = before + text[called.start() : called.end() + 200].partition("\n")[0]
        if _CALLS_A_SKILL.search(line.lower()) or ("-" in called[1] and re.fullmatch(r"[-*|\s`]+", before)):
            yield WrittenReference("skill", called[1], *called.span(1))


def _in_blocks(text: str) -> Iterator[WrittenReference]:
    for start, end in code_blocks(text):
        fence, _, code = text[start:end].partition("\n")
        language, start = fence.strip(" \t\r`~>").lower(), start + len(fence) + 1
        if "└─" in code or "├─" in code or "|-- " in code:
            yield from _in_tree(code, start)
        elif language in _SHELLS:
            folder = ""
            for line in code.split("\n")[:MAX_REFERENCES]:
                if len(line) < _LONGEST_LINE:
                    # A block without a language may hold anything.
                    is_code = language not in ("", "text", "txt", "plaintext")
                    yield from (each for each in in_command(line, start, folder) if is_code or each.form != "argument")
                    if moved := re.match(r"\s*+(?:\$ )?cd (\S++)", line):
                        folder = moved[1]
                start += len(line) + 1


def _in_tree(code: str, start: int) -> Iterator[WrittenReference]:
    above: list[tuple[int, str]] = []
    for line in code.split("\n"):
        if branch := _BRANCH.match(line[:_LONGEST_LINE]):
            depth, name = len(branch[1]), branch[2]
            above = [each for each in above if each[0] < depth][:20]
            path = "".join(f"{folder.rstrip('/')}/" for _, folder in above) + name
            if _PATH.fullmatch(path) and "..." not in path:
                yield WrittenReference("tree", path.lstrip("/"), start + branch.start(2), start + branch.end(2))
            above.append((depth, name))
        elif (top := line.split()[:1]) and top[0][0] not in "│|#":
            above = [(-1, top[0])] if top[0].strip("./") else []
        start += len(line) + 1


def in_command(line: str, start: int = 0, folder: str = "") -> Iterator[WrittenReference]:
    """Yield the scripts, other paths and tasks in one line of shell."""
    if "/" not in line and not re.search(r"npm|yarn|bun|make|just|mise|\.(?:sh|py|[jt]s)", line):
        return
    words: list[tuple[str, int]] = []
    for found in (*_WORDS.finditer(line), None):
        if found and found[0] not in ("&&", "||", ";", "|") and not found[0].startswith("#"):
            is_quoted = found[0][0] in "\"'"
            if words or not re.match(r"\w++=|[$>]$", found[0]):
                words.append((found[0].strip("\"'"), start + found.start() + is_quoted))
            continue
        if len(words) > 1 and words[0][0].lstrip("(") == "cd":
            folder = words[1][0]
        elif words:
            yield from _task(words, folder)
            yield from _paths_in(words, folder)
        if found and found[0].startswith("#"):
            return
        words = []


def _paths_in(words: list[tuple[str, int]], folder: str) -> Iterator[WrittenReference]:
    if words[0][0] in _NOT_READING:
        return
    is_program, before = True, ""
    for word, start in words:
        if is_program and (_SCRIPT.search(word) or (word.startswith("./") and not before)):
            yield from _path("run", word, start, folder)
        elif "/" in word and not re.match(r"-o$|--?out|\d?>", before):
            yield from _path("argument", word, start, folder)
        is_program, before = is_program and (word in _LAUNCHERS or word.startswith("-")), word


def _task(words: list[tuple[str, int]], folder: str) -> Iterator[WrittenReference]:
    runner, package = words[0][0], ""
    if runner not in (*PACKAGE_MANAGERS, "make", "just", "mise"):
        return
    names = [word for word, _ in words]
    for option, value in zip(names, [*names[1:], ""], strict=True):
        option, value = option.split("=", 1) if option.startswith("--") and "=" in option else (option, value)
        if option in _FOLDER_OPTIONS:
            folder = value
        elif option in _PACKAGE_OPTIONS or (option, runner) == ("-w", "npm"):
            package = value
        elif option in ("-f", "--file", "--justfile") and runner in ("make", "just"):
            return
    for word, start in words[1:]:
        if word in (folder, package, "workspace") or word.startswith("-") or "=" in word:
            continue
        if word == "run" and " " not in runner and runner not in ("make", "just"):
            runner += " run"
            continue
        if _TASK.fullmatch(word) and not _FILE_NAME.search(word) and runner not in ("npm", "mise"):
            yield WrittenReference("task", word, start, start + len(word), folder, runner, package)
        return
