"""Whether a part only ever matters under some paths. It understands English, and paths in any language."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from heeded.followed.drafting.directives import is_directive
from heeded.followed.drafting.vocabulary import LANGUAGES
from heeded.loaded.findings.missing import DOCUMENTS
from heeded.project.wording import listed
from heeded.text.lines import covers
from heeded.text.outline import code_blocks
from heeded.text.words import plain
from heeded.trim.parts import FilePart

_LEAST_TOKENS, _LEAST_OF_A_DESCRIPTION = 25, 150
"""A short description of a folder is a signpost, which is needed before the folder is entered."""
_MOST_OF_A_PROJECT, _SMALL_PROJECT = 0.6, 30
_INSIDE_IF_STATED, _INSIDE_IF_INFERRED = 0.5, 0.75
_TOKENS_TO_A_SIGN = 600
"""In a longer text, one word of other code may be an aside."""
_COMPONENTS = ("*.vue", "*.svelte", "*.astro")
# These say what kind of section it is, and not what it is about.
_KINDS = frozenset(
    """a about and architecture best code coding component components convention conventions detail details dev
    developing development for guide guideline guidelines in integration internals layer module notes of on only
    package pattern patterns practices rule rules specific specifics standards style system the with work working
    writing""".split()  # noqa: SIM905
)
# Such folders are for work anywhere in the project.
_FOR_ALL_WORK = re.compile(
    r"^(?:src|lib|app|pkg|internal|packages|apps|crates)/$|"
    r"(?:^|/)(?:lib|core|common|shared|utils?|helpers?|config|types|_*tests?_*|specs?|e2e|testing|"
    r"docs?|documentation|scripts?|tools?|bin|build|examples?|vendor|generated)/$"
)
_SIDES = ("frontend", "backend", "website", "mobile", "ios", "android", "desktop", "terraform", "infra")
"""A heading that starts with one of these is about that side of the project, whatever follows."""
_MAIN_PART = re.compile(r"(?:(?:apps|packages|services|crates)/)?[^/]+/")
_MAP = re.compile(
    r"\b(?:structure|layout|map|overview|director(?:y|ies)|organi[sz]ation|stack|setup|getting started|quick|"
    r"commands?|workflow|commits?|pull requests?|prs?|review|git|security|secrets?|changelog|general|important)\b"
)
_OPENS_WITH_A_PLACE = re.compile(
    r"(?i)\W*(?:(?:when(?:ever)?|if|while) (?:you(?:'re| are)? )?(?:work|edit|chang|modif|touch)\w*\b[^,:;]{0,40}?|"
    r"(?:in|inside|under|within|for (?:all |any )?(?:files?|code|work|changes) \w+) |"
    r"(?:these|this|the following|everything)\b[^,:;]{0,30}? (?:appl(?:y|ies)|matters?|is (?:only )?for) [^,:;]{0,30}?|"
    # "Components in `web/` use hooks", but not "Settings live in `config/`".
    r"(?P<subject>(?:[\w-]+ ){1,3})(?:in|under|inside) (?=\S+ (?:must|should|needs?|uses?|follows?|never|always)\b))"
    r"`?(?P<path>[\w.*/-]*[/*][\w.*/{},-]*)"
)
_FOR_OTHER_CODE = re.compile(
    r"(?i)\b(?:use (?:it|them|this|these|that) instead|go(?:es)? through|everywhere|anywhere|elsewhere|"
    r"(?:other|all|any|every) (?:packages?|modules?|crates?|code|changes?|commits?|prs?|pull requests?|features?)\b|"
    r"(?:across|throughout) the|(?:whole|entire) (?:repo|project|codebase)|(?:repo|project)-wide|same (?:pr|commit)|"
    r"(?:import|use)\w* (?:\S+ ){0,6}from `[\w.@~-]*/|git (?:commit|push)|gh pr)"
)


class PathScope(NamedTuple):
    patterns: tuple[str, ...]
    """From the root: a folder and `**`, or `**/` and an ending."""
    evidence: str


def scope_of(part: FilePart) -> PathScope | None:
    least = _LEAST_TOKENS if _gives_orders(part) else _LEAST_OF_A_DESCRIPTION
    if part.tokens < least or not part.instructions or _is_mostly_commands(part):
        return None
    # A document that it points to, and a manifest at the top, are no places of work.
    named = [each.path for each in part.named if "/" in each.path and not each.path.lower().endswith(DOCUMENTS)]
    named = [path for path in dict.fromkeys(named) if not path.startswith(".")]
    is_for_other_code = _TOKENS_TO_A_SIGN * len(_FOR_OTHER_CODE.findall(part.text)) > part.tokens
    inferred = () if is_for_other_code else _inferred(part, named)
    for options, share in ((_stated(part), _INSIDE_IF_STATED), (inferred, _INSIDE_IF_INFERRED)):
        for patterns, why in options:
            folders = tuple(pattern.partition("*")[0] for pattern in patterns)
            inside = [path for path in named if path.startswith(folders)]
            if len(inside) >= share * len(named) and _is_a_minor_part(part, patterns):
                some = "all" if inside == named else f"{len(inside)} of the {len(named)}"
                paths = f", and {some} paths that it names lie there" if len(named) > 1 and all(folders) else ""
                return PathScope(patterns, f"It only matters under {listed(patterns)}: {why}{paths}.")
    return None


def _gives_orders(part: FilePart) -> bool:
    opening = _OPENS_WITH_A_PLACE.match(part.instructions[0].text) if part.instructions else None
    return bool(opening and opening["subject"]) or any(map(is_directive, part.statements))


def _is_mostly_orders(part: FilePart) -> bool:
    return 3 * sum(map(is_directive, part.statements)) >= len(part.statements)


def _is_mostly_commands(part: FilePart) -> bool:
    """Return whether it says how to build or start something, which takes no file to be opened."""
    fenced = sum(end - start for start, end in code_blocks(part.text))
    return len(part.sections) == 1 and len(part.commands) > 2 and 2 * fenced > len(part.text)


def _is_a_map(part: FilePart) -> bool:
    return bool(_MAP.search(part.heading.lower())) or 2 * sum(each.form == "tree" for each in part.named) > len(
        part.named
    )


def _stated(part: FilePart) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield the patterns that it says it is for, each with the reason."""
    in_heading = [each.path for each in part.named if each.line == part.first and each.path.endswith("/")]
    is_a_signpost = any(map(_FOR_ALL_WORK.search, in_heading)) and (_is_a_map(part) or not _is_mostly_orders(part))
    if in_heading and not is_a_signpost:
        yield tuple(f"{folder}**" for folder in dict.fromkeys(in_heading)), "its heading names that"
    if pattern := _opening_pattern(part):
        yield (pattern,), "it says so"
    if (side := next(iter(_topic(part)), "")) in _SIDES and not _is_a_map(part) and _gives_orders(part):
        yield from (((f"{each}**",), "its heading is about that folder") for each in _main_parts(part, side))
    folder = f"{posixpath.dirname(part.file.path)}/"
    is_beside_code = any(path.startswith(folder) for path in part.file.paths.code) and not _FOR_ALL_WORK.search(folder)
    if part.file.is_a_document and part.first == 1 and part.last == len(part.file.lines) and is_beside_code:
        yield (f"{folder}**",), "it is that folder's own document"


def _inferred(part: FilePart, named: Sequence[str]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield the patterns that it seems to be for, the surest first, each with the reason."""
    if _is_a_map(part) or any(each.form == "run" for each in part.named[:1]):
        return
    topic = _topic(part)
    for folder in _folders_for(part, "-".join(topic), named):
        if not _FOR_ALL_WORK.search(folder):
            yield (f"{folder}**",), "its heading is about that folder"
    if (common := _common_folder(part, named)) and not _FOR_ALL_WORK.search(common):
        yield (f"{common}**",), "each of its instructions is about that folder"
    if len(topic) == 1 and (endings := LANGUAGES.get(topic[0].replace("golang", "go"))) and not part.commands:
        patterns = (f"{_home(part)}**/{each}" for each in (*endings, *(_COMPONENTS if "script" in topic[0] else ())))
        yield tuple(filter(part.file.paths.matching, patterns)), "it is about the style of one language"


def _topic(part: FilePart) -> list[str]:
    words = plain(re.sub(r"\(.*|^\w[.)] ", "", part.heading.lower().replace("c#", "csharp"))).split()
    return [word for word in words if word not in _KINDS and not word.isdecimal()]


def _home(part: FilePart) -> str:
    return f"{part.file.folder}/" if part.file.folder else ""


def _opening_pattern(part: FilePart) -> str | None:
    """Return the place that the part begins by naming, if the rest stands under that."""
    first, *others = part.instructions
    found = _OPENS_WITH_A_PLACE.match(first.text)
    if not found or first.lines[0][0] > part.sections[0].last:
        return None
    # One item of a list speaks for the others only if the heading agrees, or they name the place too.
    place = found["path"].partition("*")[0].strip("./")
    is_for_all = (
        first.form == "paragraph" or _stems(part.heading) & _stems(place) or all(place in each.text for each in others)
    )
    is_a_signpost = found["subject"] and _FOR_OTHER_CODE.search(part.text)
    if not is_for_all or is_a_signpost or (found["subject"] and _FOR_ALL_WORK.search(f"{place}/") and place != "docs"):
        return None
    if ending := re.fullmatch(r"(?:\*\*/)?(\*\.\w+)", found["path"]):
        return f"{_home(part)}**/{ending[1]}"
    own = [each.path for each in part.named if covers(first.lines, each.line)]
    return f"{own[0]}**" if own and own[0].endswith("/") and place in own[0] else None


def _main_parts(part: FilePart, name: str) -> list[str]:
    """Return the folder of some name that is a main part of the project, if there is just one."""
    same = part.file.paths.folders_named(name) if name else []
    main = [each for each in same if _MAIN_PART.fullmatch(each.removeprefix(_home(part)))]
    return main if len(main) == 1 else []


def _folders_for(part: FilePart, topic: str, named: Sequence[str]) -> list[str]:
    """Return the folders that a heading's words name, the widest first."""
    above = Counter(path[: found.end()] for path in named for found in re.finditer("/", path))
    fitting = set(_main_parts(part, topic))
    for folder, paths in above.items():
        # The less of the heading that the folder's path says, the more paths must confirm it.
        least = 3 if not _stems(folder) >= _stems(topic) else 1 if _MAIN_PART.fullmatch(folder) else 2
        if paths >= least and _stems(part.heading) >= _stems(posixpath.basename(folder[:-1])) != set():
            fitting.add(folder)
    return sorted(fitting, key=lambda folder: (folder.count("/"), folder))


def _stems(words: str) -> set[str]:
    return {word.removesuffix("s") for word in plain(words).split()}


def _common_folder(part: FilePart, named: Sequence[str]) -> str | None:
    """Return the folder that holds all its paths, if nearly every instruction names one and gives an order."""
    naming = [each for each in part.instructions if any(covers(each.lines, one.line) for one in part.named)]
    orders = {each.line for each in part.statements if is_directive(each)}
    # One file that it names again and again is more likely a helper for all code.
    if (
        (len(named) < 2 and not "".join(named).endswith("/"))
        or len(naming) < max(2, _INSIDE_IF_INFERRED * len(part.instructions))
        or 2 * len(orders) < len(naming)
    ):
        return None
    common = posixpath.commonpath([posixpath.dirname(path) for path in named])
    return f"{common}/" if common else None


def _is_a_minor_part(part: FilePart, patterns: Sequence[str]) -> bool:
    """Return whether the patterns match some files, and leave out enough of the project's code for a move to pay."""
    home, paths = _home(part), part.file.paths
    if not patterns or not all(each.startswith(home) and each != f"{home}**" for each in patterns):
        return False
    matched = {path for pattern in patterns for path in paths.matching(pattern)}
    code = [path for path in paths.code if path.startswith(home)]
    # To describe a folder of documents or data is to say where they are found.
    if not (matched.intersection(code) or (matched and (_is_mostly_orders(part) or _opening_pattern(part)))):
        return False
    is_small = len(paths.files) < _SMALL_PROJECT and patterns[0].endswith("**")
    # The project may be written in a language that is not known here.
    wholes = (code, paths.under(home) if home else paths.files)
    return is_small or all(len(matched.intersection(each)) <= _MOST_OF_A_PROJECT * len(each) for each in wholes)
