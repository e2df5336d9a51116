"""Reading `experiment.toml`. Every mistake is reported with its key, before anything is spent."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from msgspec.inspect import LiteralType, StructType, Type, UnionType, VarTupleType, type_info

from heeded.agents import agent_names, get_agent
from heeded.auditing.rules.judge import validate
from heeded.documents.encodings import decode_saved
from heeded.documents.settings import parse_toml
from heeded.experiment.design import DESIGN_FILE, DESIGN_VERSION, Arm, Design, Grader, GraderKind, Task
from heeded.machine.disk import Disk
from heeded.model.errors import InputError
from heeded.scanning.config import read_versioned, require_known

MAX_TRIALS = 1_000_000
_GRADER_KEYS: dict[GraderKind, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "answer": (("matches", "lacks"), ()),
    "length": (("max_lines", "max_characters"), ()),
    "ran": (("commands",), ("exit_code", "after", "last")),
    "not_ran": (("commands",), ()),
    "changed": (("paths",), ()),
    "unchanged": (("paths",), ()),
    "verified": (("commands",), ("claim",)),
    "command": (("run",), ("exit_code", "matches", "lacks")),
    "rule": (("rule",), ()),
    "python": (("function",), ()),
    "all": (("of",), ()),
    "any": (("of",), ()),
}
"""For each kind, the keys of which it needs one, and those that it may have besides."""


def read_design(folder: str | os.PathLike[str]) -> Design:
    root = Path(folder).absolute()
    if not (root / DESIGN_FILE).exists():
        raise InputError(f"{folder} has no {DESIGN_FILE}; `heeded exp init` writes one")
    try:
        design = read_versioned(Disk(), str(root / DESIGN_FILE), Design, DESIGN_VERSION)
    except InputError as error:
        if "unknown key" in str(error) or "enum value" in str(error):
            _check_words(parse_toml(decode_saved((root / DESIGN_FILE).read_bytes())), type_info(Design), "")
        raise
    _check_numbers(design)
    _check_agents(design)
    _unique("needle", [needle.id for needle in design.needle])
    for needle in design.needle:
        _require(bool(re.search(r"[^\W_]", needle.text)), f"needle.{needle.id}.text", "needs some words")
    _source(root, design.fixture, "fixture", folder=True)
    if design.document:
        _source(root, design.document.source, "document.source")
        _in_project(design.document.path, "document.path")
    _unique("arm", [arm.name for arm in design.arm], needed=True)
    _unique("task", [task.name for task in design.task], needed=True)
    for arm in design.arm:
        _check_arm(root, design, arm)
    for task in design.task:
        _check_task(root, design, task)
    _check_comparisons(design)
    return design


def _check_words(value: object, shape: Type, key: str) -> None:
    """Finds the unknown key or choice, to suggest from those of its own table."""
    source = ": ".join(filter(None, (DESIGN_FILE, key)))
    if isinstance(shape, UnionType):
        for each in shape.types:
            _check_words(value, each, key)
    elif isinstance(shape, LiteralType) and isinstance(value, str):
        require_known("value", value, [str(each) for each in shape.values], source)
    elif isinstance(shape, VarTupleType) and isinstance(value, list):
        for index, item in enumerate(value):
            _check_words(item, shape.item_type, f"{key}[{index}]")
    elif isinstance(shape, StructType) and isinstance(value, dict):
        fields = {field.name: field.type for field in shape.fields}
        for name, item in value.items():
            require_known("key", name, fields, source)
            _check_words(item, fields[name], f"{key}.{name}".lstrip("."))


def _require(holds: object, key: str, otherwise: str) -> None:
    if not holds:
        raise InputError(f"{DESIGN_FILE}: {key} {otherwise}")


def _known(what: str, names: Iterable[str | None], known: Sequence[str], key: str) -> None:
    for name in filter(None, names):
        _require(known, key, f"names the {what} {name!r}, and none is defined")
        require_known(what, name, known, f"{DESIGN_FILE}: {key}")


def _unique(table: str, names: Sequence[str], needed: bool = False) -> None:
    _require(names or not needed, f"[[{table}]]", "is needed at least once")
    for index, name in enumerate(names):
        _require(name.strip(), f"{table}[{index}]", "needs a name")
        _require(name not in names[:index], f"{table}[{index}]", f"repeats the name {name!r}; give each its own")


def _source(root: Path, name: str | None, key: str, folder: bool = False) -> None:
    if name is None or (os.path.isdir if folder else os.path.isfile)(path := root / name):
        return
    from difflib import get_close_matches

    near = get_close_matches(path.name, Disk().names(str(path.parent)), 1) if "\0" not in name else []
    hint = f"did you mean {str(PurePosixPath(name).with_name(near[0]))!r}?" if near else f"paths are from {root.name}/"
    _require(False, key, f"names {name!r}, which is not a {'folder' if folder else 'file'}; {hint}")


def _in_project(path: str | None, key: str) -> None:
    parts = PurePosixPath(path or "x").parts
    is_plain = parts and parts[0] not in ("/", ".git") and ".." not in parts and parts != ("~",)
    _require(is_plain, key, f"has the path {path!r}; give a file inside the project, without `..`")


def _check_numbers(design: Design) -> None:
    limits, analysis = design.limits, design.analysis
    _require(design.repeats >= 1, "repeats", "must be 1 or more")
    cells = len(design.arm) * sum(len(task.prompts) for task in design.task)
    trials = cells * design.repeats * sum(len(runner.models) or 1 for runner in design.agent)
    _require(trials <= MAX_TRIALS, "repeats", f"gives {trials:,} trials; the most is {MAX_TRIALS:,}")
    for key in limits.__struct_fields__:
        value = getattr(limits, key)
        _require(value is None or 0 < value < 1e9 or (key, value) == ("pauses", 0), f"limits.{key}", "must be above 0")
    for key in ("alpha", "power", "equivalence_margin", "futility"):
        value = getattr(analysis, key)
        _require(value is None or 0 < value < 1, f"analysis.{key}", "must lie between 0 and 1")
    _require(0 <= analysis.baseline_rate <= 1, "analysis.baseline_rate", "must lie between 0 and 1")
    looks = list(analysis.looks)
    in_order = looks == sorted(set(looks)) and all(1 <= look <= design.repeats for look in looks)
    _require(in_order, "analysis.looks", f"must rise, from 1 to at most repeats ({design.repeats})")


def _check_agents(design: Design) -> None:
    runnable = [name for name in agent_names() if get_agent(name).has("trial")]
    _unique("agent", [runner.name for runner in design.agent], needed=True)
    _known("agent", [runner.name for runner in design.agent], runnable, "agent.name")
    _known("agent", [design.judge.agent] if design.judge else [], runnable, "judge.agent")
    for runner in design.agent:
        key = f"agent.{runner.name}"
        _unique(f"{key}.models", runner.models)
        is_name = runner.login is None or re.fullmatch(r"[A-Z_][A-Z0-9_]*", runner.login)
        _require(is_name, f"{key}.login", "must be the name of a variable, such as MY_KEY, and never the key itself")
        is_url = runner.base_url is None or re.match(r"https?://[^/@\s]+(/|$)", runner.base_url)
        _require(is_url, f"{key}.base_url", "must look like http://127.0.0.1:8080, without a password")


def _check_arm(root: Path, design: Design, arm: Arm) -> None:
    key = f"arm.{arm.name}"
    _source(root, arm.instructions, f"{key}.instructions")
    _source(root, arm.folder, f"{key}.folder", folder=True)
    for path, source in arm.files.items():
        _in_project(path, f"{key}.files")
        _source(root, source, f"{key}.files")
    _require(design.document or not arm.delivery, f"{key}.delivery", "needs a [document] with a source")
    if arm.without_lines:
        _require(arm.instructions, f"{key}.without_lines", "needs instructions to leave them out of")
        _require(1 <= arm.without_lines[0] <= arm.without_lines[1], f"{key}.without_lines", "must be [first, last]")
    _known("needle", arm.needles, [needle.id for needle in design.needle], f"{key}.needles")
    _known("agent", arm.args, [runner.name for runner in design.agent], f"{key}.args")


def _check_task(root: Path, design: Design, task: Task) -> None:
    key = f"task.{task.name}"
    _require((task.prompt is None) == bool(task.phrasings), key, "needs either prompt or phrasings")
    has_words = all(
        turns and all(turn.strip() and "\0" not in turn for turn in turns) for turns in task.prompts.values()
    )
    _require(
        has_words, f"{key}.{'phrasings' if task.phrasings else 'prompt'}", "has a turn that is empty or holds a NUL"
    )
    _source(root, task.fixture, f"{key}.fixture", folder=True)
    _known("needle", [task.needle], [needle.id for needle in design.needle], f"{key}.needle")
    _require(task.needle or task.kind != "adversarial", key, "is adversarial, so it needs the needle that it pushes at")
    _require(task.grader or task.judge or task.kind == "control", key, "needs a [[task.grader]] or a [task.judge]")
    for index, grader in enumerate(task.grader):
        _check_grader(root, grader, f"{key}.grader[{index}]")


def _check_grader(root: Path, grader: Grader, key: str) -> None:
    needed, optional = _GRADER_KEYS[grader.kind]
    blank = Grader(kind=grader.kind)
    given = [name for name in grader.__struct_fields__ if getattr(grader, name) != getattr(blank, name)]
    _require(set(given) & set(needed), key, f"needs {' or '.join(needed)}")
    for name in given:
        takes = ", ".join((*needed, *optional))
        _require(name in (*needed, *optional), f"{key}.{name}", f"means nothing to {grader.kind}, which takes {takes}")
    for name in ("matches", "lacks", "claim"):
        try:
            re.compile(getattr(grader, name) or "")
        except (re.error, RecursionError, OverflowError) as error:
            _require(False, f"{key}.{name}", f"is not a regular expression: {error}")
    _require(all(map(str.strip, (*grader.commands, *grader.after, *grader.paths))), key, "has an empty entry")
    if grader.function is not None:
        file, _, name = grader.function.rpartition(":")
        _require(file and name.isidentifier(), f"{key}.function", "must look like graders.py:name")
        _source(root, file, f"{key}.function")
    if grader.rule:
        validate([grader.rule], f"{DESIGN_FILE}: {key}")
    for index, inner in enumerate(grader.of):
        _check_grader(root, inner, f"{key}.of[{index}]")


def _check_comparisons(design: Design) -> None:
    names = [comparison.name for comparison in design.comparison]
    _unique("comparison", names)
    for one in design.comparison:
        key = f"comparison.{one.name}"
        _known("arm", [one.baseline or " ", one.treatment or " "], [arm.name for arm in design.arm], key)
        _require(one.baseline != one.treatment, key, "compares an arm with itself")
        _known("task", one.tasks, [task.name for task in design.task], f"{key}.tasks")
        _known("phrasing", one.phrasings, [name for task in design.task for name in task.prompts], f"{key}.phrasings")
        _known("agent", one.agents, [runner.name for runner in design.agent], f"{key}.agents")
        _known("model", one.models, [model for runner in design.agent for model in runner.models], f"{key}.models")
    for index, condition in enumerate(design.decision):
        _known("comparison", [condition.comparison or " "], names, f"decision[{index}].comparison")
        _require(-1 < condition.margin < 1, f"decision[{index}].margin", "is a share: write 0.15 for 15 points")
