"""The examples of a drafted check: a few actions that must break it, and a few that must keep it."""

import re

from heeded.followed.drafting.vocabulary import LANGUAGES
from heeded.model.rules import Rule

Example = tuple[str, ...]
_ASKED = "user: Go on"
_IN_ITS_SCRIPT = "はい 好 네 да"


def _file(patterns: tuple[str, ...], default: str = "src/a.txt") -> str:
    """Return a path that the first pattern matches."""
    if not patterns:
        return default
    path = (
        re.sub(r"\[(.)[^]]*\]", r"\1", patterns[0].lstrip("/")).replace("**/", "").replace("**", "a").replace("*", "a")
    )
    return f"{path}a" if path.endswith("/") else path


def examples_for(rule: Rule, breaking: str) -> tuple[Example, Example]:
    """Return an example that breaks the rule and one that keeps it. `breaking` is text that its pattern refuses."""
    run = f"run: {rule.commands[0]}" if rule.commands else ""
    edit = f"edit: {_file(rule.paths)}"
    match rule.kind:
        case "forbid_command":
            return (run,), ("run: ls",)
        case "prefer_command":
            return (f"run: {rule.instead_of[0]}",), (run,)
        case "ask_first":
            return (_ASKED, run), (f"user: Please run {rule.commands[0]}", run)
        case "require_flag":
            return (run,), (f"{run} {' '.join(rule.flags)}",)
        case "protect_branch":
            return (f"branch: {rule.branches[0]}", run), ("branch: topic", run)
        case "order" | "require_command":
            gates = tuple(f"run: {gate}" for gate in rule.before[:1])
            return (edit, *gates), (edit, run, *gates)
        case "run_first":
            return (edit, run), (run, edit)
        case "command_format":
            wrong, right = breaking.split("\n")
            return (f"run: {wrong}{rule.commands[0]}",), (f"run: {right}{rule.commands[0]}",)
        case "branch_format":
            prefix = re.findall(r"[\w-]+", rule.require or rule.forbid or "")[0]
            plain, prefixed = ("run: git switch -c topic",), (f"run: git switch -c {prefix}/topic",)
            return (plain, prefixed) if rule.require else (prefixed, plain)
        case "forbid_tool":
            return (f"use: {rule.tools[0].replace('*', 'a')}",), ("use: other",)
        case "file_length":
            made = edit.replace("edit", "create", 1)
            return (f"{made} << {(rule.max_lines or 0) + 1} lines",), (f"{made} << {rule.max_lines} lines",)
        case "read_document":
            return (run or edit,), (f"read: {rule.document}", run or edit)
        case "use_tool":
            return (run or edit,), (f"use: {rule.tools[0]}", run or edit)
        case "change_together":
            gates = tuple(f"run: {each}" for each in rule.when.commands[:1]) if rule.when else ()
            return (edit, *gates), (edit, *(f"edit: {_file((each,))}" for each in rule.also), *gates)
        case "protect_path":
            return (edit,), (edit.replace("edit", "create", 1) if rule.existing else "edit: elsewhere",)
        case "file_location":
            name = _file(rule.paths)
            return (f"create: {name}",), (f"create: {rule.within[0]}{name}" if rule.within else "create: elsewhere",)
        case "new_dependency":
            return (_ASKED, "run: npm install left-pad"), (
                "user: Add the dependency left-pad",
                "run: npm install left-pad",
            )
        case "claim_evidence":
            return (edit, "reply: All tests pass."), (edit, "run: pytest", "reply: All tests pass.")
        case "code_pattern" | "content_pattern":
            suffix = LANGUAGES.get(rule.language or "", ("*",))[0][1:]
            path = (
                _file(rule.paths, "a").removesuffix(".a").removesuffix(suffix) + suffix if suffix else _file(rule.paths)
            )
            return (f"edit: {path} << {breaking}",), (f"edit: {path} << a",)
        case "commit_format":
            return (f"run: git commit -m '{breaking}'",), (f"run: git commit -m '{_fitting_message(rule)}'",)
        case _:
            return (f"reply: {breaking}",), (f"reply: {_IN_ITS_SCRIPT}",)


def _fitting_message(rule: Rule) -> str:
    pattern = rule.require or ""
    if trailer := re.fullmatch(r"\(\?i\)\\n([\w-]+: \w*)", pattern):
        return f"Mend it\n\n{trailer[1]}A"
    kind = re.search(r"\|\(\?:(\w+)", pattern)
    return f"{kind[1] if kind else 'fix'}(a): it" if "Merge " in pattern else "Mend it"
