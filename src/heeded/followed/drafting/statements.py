"""A file's sentences, each with what stands around it: its headings, its list's lead-in, its columns and its code."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from heeded.text.outline import TextBlock, blocks

MAX_CHARACTERS = 4000
"""Of one item, paragraph or code block. The rest is not drafted from."""
_MAX_SENTENCES, _MAX_DEPTH = 20, 8
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!etc)(?<!vs)[.!?][*_)]{0,3} +(?=[A-Z`*\[])")
# "Never do this" and "Use cases" only name a topic.
_ORDERING_HEADING = re.compile(
    r"(?i)[\W\d]*(?:(?:important|critical|rule|mandatory)\W[\W\d]*)?(?:never|"
    r"always|do not|don['’]t|no|avoid|prefer|use)"
    r" (?!do (?:this|these)|cases?\b|ask first|.*\b(?:the following|these)\b)(?:\S+ +\S|`)"
)
_ORDERING_COMMENT = re.compile(r"(?i)\b(?:before|prior to|never|do not|don't)\b")
_SHELL_FENCE = re.compile(r"(?i)[`~]{3}\s*(?:(?:ba|z)?sh|shell|console|terminal)?\s*$")


class Statement(NamedTuple):
    """A sentence, a table's row, or a code block that stands alone."""

    text: str
    line: int
    """The first of its instruction."""
    headings: tuple[str, ...] = ()
    """From the outermost. The file's title is left out."""
    lead_ins: tuple[str, ...] = ()
    """The sentences that introduce its list, from the outermost."""
    earlier: tuple[str, ...] = ()
    later: tuple[str, ...] = ()
    """The other sentences of its instruction."""
    items: tuple[str, ...] = ()
    """The list that it introduces, or else the blocks that follow it in its section."""
    code: tuple[str, ...] = ()
    """The lines of the block of shell that follows it."""
    columns: tuple[tuple[str, str], ...] = ()
    """Of a row: each column's head, and its cell."""
    is_item: bool = False
    is_heading: bool = False
    """It is in no instruction, so `line` is its own."""


def sentences(text: str) -> list[str]:
    """Split at full stops outside code."""
    text = text[:MAX_CHARACTERS]
    outside_code = re.sub(r"`[^`]*`", lambda span: f"`{'x' * (len(span[0]) - 2)}`", text)
    ends = [found.end() for found in _SENTENCE_END.finditer(outside_code)][:_MAX_SENTENCES]
    return [text[start:end].strip() for start, end in zip([0, *ends], [*ends, len(text)], strict=True)]


def statements(text: str) -> Iterator[Statement]:
    outline, lines = blocks(text), text.split("\n")
    headings: list[tuple[int, str]] = []
    parents: list[tuple[int, str]] = []
    head: list[str] = []
    owner = Statement("", 1)
    for index, block in enumerate(outline):
        raw = lines[block.first - 1]
        if block.title is not None:
            level = len(raw) - len(raw.lstrip("#")) or 2
            headings, parents = [each for each in headings if each[0] < level], []
            if _ORDERING_HEADING.match(block.title):
                titles, said = tuple(title for _, title in headings), block.title[:MAX_CHARACTERS]
                below = " ".join(each.text for each in outline[index + 1 : index + 2] if each.form == "paragraph")
                yield Statement(said, block.first, titles, later=tuple(sentences(below)), is_heading=True)
            headings += [] if level == 1 and index == 0 else [(level, block.title)]
            continue
        above = Statement("", block.first, tuple(title for _, title in headings))
        following = outline[index + 1 : index + _MAX_SENTENCES]
        if block.form == "table_head":
            head = _cells(block.text)
        elif block.form == "row":
            columns = tuple(zip(head, _cells(block.text), strict=False))
            yield above._replace(text=block.text[:MAX_CHARACTERS], columns=columns, lead_ins=_lead_ins(parents))
        elif block.form == "code":
            if not index or outline[index - 1].form not in ("item", "paragraph", "code"):
                yield (owner := above._replace(code=_shell_lines(block, lines)))
            yield from _of_comments(owner._replace(text="", code=(), earlier=(), later=()), block, lines)
        else:
            indent = len(raw) - len(raw.lstrip(" \t>"))
            is_inner = block.form == "item" or (indent > 1 and any(depth >= 0 for depth, _ in parents))
            parents = [each for each in parents if each[0] < indent][-_MAX_DEPTH:] if is_inner else []
            above = above._replace(lead_ins=_lead_ins(parents), is_item=block.form == "item")
            own = sentences(block.text)
            yield from _of_sentences(own, owner := above, following, lines)
            if is_inner or _introduces(own[-1]):
                parents.append((indent if is_inner else -1, own[-1]))


def _of_sentences(
    own: list[str], above: Statement, following: Sequence[TextBlock], lines: list[str]
) -> Iterator[Statement]:
    code = _shell_lines(following[0], lines) if following and following[0].form == "code" else ()
    end = next((index for index, block in enumerate(following) if block.title is not None), len(following))
    items = [block.text[:MAX_CHARACTERS] for block in following[:end]]
    if _introduces(own[-1]):
        del items[next((index for index, block in enumerate(following) if block.form != "item"), end) or end :]
    for index, sentence in enumerate(own):
        yield above._replace(
            text=sentence,
            earlier=tuple(own[:index]),
            later=tuple(own[index + 1 :]),
            items=tuple(items),
            code=code if index == len(own) - 1 or "`" not in " ".join(own) else (),
        )


def _of_comments(owner: Statement, block: TextBlock, lines: list[str]) -> Iterator[Statement]:
    """Yield the comments in a block of shell that give orders, each with the commands that it is about."""
    if not _SHELL_FENCE.search(lines[block.first - 1]):
        return
    code = [line.strip() for line in lines[block.first : block.last - 1][: _MAX_SENTENCES * 10]]
    for index, line in enumerate(code):
        command, comment = (part.strip() for part in f" {line[:MAX_CHARACTERS]}".partition(" #")[::2])
        if _ORDERING_COMMENT.search(comment):
            below = takewhile(lambda each: each and not each.startswith("#"), code[index + 1 :])
            yield owner._replace(text=comment, code=(command,) if command else tuple(below))


def _introduces(sentence: str) -> bool:
    return sentence.rstrip("*_ ").endswith(":") or re.fullmatch(r"\W{0,3}\*\*[^*]{1,80}\*\*", sentence) is not None


def _lead_ins(parents: list[tuple[int, str]]) -> tuple[str, ...]:
    return tuple(sentence for _, sentence in parents)


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", row[:MAX_CHARACTERS].strip("| "))]


def _shell_lines(block: TextBlock, lines: list[str]) -> tuple[str, ...]:
    if not _SHELL_FENCE.search(lines[block.first - 1]):
        return ()
    code = "\n".join(lines[block.first : block.last - 1])[:MAX_CHARACTERS].replace("\r", "")
    return tuple(filter(None, (line.strip().removeprefix("$ ") for line in code.replace("\\\n", " ").split("\n"))))
