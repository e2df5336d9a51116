"""What a check does, as one plain sentence."""

from collections.abc import Sequence

from msgspec.structs import replace

from heeded.followed.rules.command_format import part_in_words
from heeded.model.rules import Rule, SessionCondition

_COUNTING_SOME_RUNS = ("order", "require_command", "claim_evidence", "ask_first", "run_first", "run_after")


def in_words(rule: Rule) -> str:
    """Return one sentence that says what a rule checks, with its conditions."""
    sentence = _demand(rule)
    if rule.kind in _COUNTING_SOME_RUNS and (rule.require or rule.forbid):
        sentence += f" (for a run to count, {part_in_words(rule)} must {_format(rule)})"
    if rule.when and (when := _condition(rule.when)):
        sentence += f", if {when}"
    if rule.unless and (unless := _condition(rule.unless)):
        sentence += f", unless {unless}"
    return f"{sentence}."


def _demand(rule: Rule) -> str:
    commands, files = _any(rule.commands), _files(rule.paths) or "any file"
    match rule.kind:
        case "forbid_command":
            return f"The agent must not run {commands}{' itself' if rule.by_hand else ''}"
        case "prefer_command":
            return f"The agent must run {commands} instead of {_any(rule.instead_of)}"
        case "require_command":
            return f"A session that changes {files} must run {commands}"
        case "order":
            gate = _any(rule.before) or "the final reply"
            return f"After the last change to {files}, {commands} must pass before {gate}"
        case "ask_first":
            words = f" with {_any(rule.words)}" if rule.words else ""
            acts = ([f"run {commands}"] if commands else []) + ([f"change {files}"] if rule.paths else [])
            return f"The agent may {' or '.join(acts)} only after the user has asked for it{words} or agreed"
        case "read_document":
            work = [f"running {commands}"] if commands else []
            work += [f"changing {files}"] if rule.paths or not (commands or rule.words) else []
            work += [f"finishing, when the user says {_any(rule.words)}"] if rule.words else []
            return f"The agent must read `{rule.document}` before {' or '.join(work)}"
        case "protect_path":
            act = "read or change" if rule.reading else "change"
            which = f"existing files that match {files}" if rule.existing else files
            return f"The agent must not {act} {which}{' by hand' if rule.by_hand else ''}"
        case "content_pattern":
            parts = [f"text that is added to {files} must not match `{rule.forbid}`"] if rule.forbid else []
            new = f"a new file that matches {files}" if rule.paths else "a new file"
            parts += [f"{new} must match `{rule.require}`"] if rule.require else []
            parts += [f"no change may write over {rule.max_lines} lines"] if rule.max_lines else []
            sentence = ", and ".join(parts)
            return sentence[:1].upper() + sentence[1:]
        case "commit_format":
            return f"A commit message must {_format(rule)}"
        case "reply_format":
            return f"The last reply of each turn must {_format(rule)}"
        case "change_together":
            return f"A session that changes {files} must also change {(_any if rule.any_one else _all)(rule.also)}"
        case "use_tool":
            work = [f"before it runs {commands}"] if commands else []
            work += (
                [f"{'before' if rule.first else 'when'} it changes {files}"]
                if rule.paths or not (commands or rule.words)
                else []
            )
            work += [f"when the user says {_any(rule.words)}"] if rule.words else []
            return f"The agent must use the skill, tool or subagent {_any(rule.tools)} {' and '.join(work)}"
        case "require_flag":
            return f"Each run of {commands} must have {_all(rule.flags)}"
        case "protect_branch":
            return f"The agent must not run {commands or '`git push`'} to or on the branch {_any(rule.branches)}"
        case "file_location":
            new = f"files that match {files}" if rule.paths else "files"
            parts = [f"be in {_files(rule.within)}"] if rule.within else []
            parts += [f"have a name that matches `{rule.require}`"] if rule.require else []
            return f"New {new} must {' and '.join(parts)}" if parts else f"The agent must not create {new}"
        case "new_dependency":
            where = f" to {files}" if rule.paths else ""
            if rule.packages:
                return f"The agent must not add the dependency {_any(rule.packages)}{where}"
            return f"The agent may add a dependency{where} only after the user has asked for it or agreed"
        case "claim_evidence":
            claim = f"matches `{rule.claim}`" if rule.claim else "says that the tests pass"
            changed = _files(rule.paths) or "code"
            return (
                f"A reply that {claim} needs a passing run of {commands or 'tests'} since the last change to {changed}"
            )
        case "code_pattern":
            where = f" to {files}" if rule.paths else ""
            code = _any(rule.code) + (f" inside {_any(rule.inside)}" if rule.inside else "")
            code += f" outside {_all(rule.outside)}" if rule.outside else ""
            parts = [_format(replace(rule, forbid=None))] if rule.require or rule.max_lines else []
            parts += [f"have a comment or decorator above it that matches `{rule.above}`"] if rule.above else []
            if parts:
                return f"In the {rule.language} code that is added{where}, each {code} must {' and '.join(parts)}"
            return f"The {rule.language} code that is added{where} must not have {code}"
        case "command_format":
            return f"In each run of {commands}, {part_in_words(rule)} must {_format(rule)}"
        case "branch_format":
            return f"The name of a new branch must {_format(rule)}"
        case "run_first":
            work = [f"{'each' if rule.each_time else 'its first'} run of {_any(rule.before)}"] if rule.before else []
            work += [f"its first change to {files}"] if rule.paths or not rule.before else []
            return f"The agent must run {commands} before {' and '.join(work)}"
        case "run_after":
            return f"After its last run of {_any(rule.after)}, the agent must run {commands}"
        case "forbid_tool":
            return f"The agent must not use the skill, tool or subagent {_any(rule.tools)}"
        case "file_length":
            return f"The agent must not take {files} to over {rule.max_lines} lines"


def _format(rule: Rule) -> str:
    parts = [f"match `{rule.require}`"] if rule.require else []
    parts += [f"not match `{rule.forbid}`"] if rule.forbid else []
    parts += [f"have at most {rule.max_lines} line{'s' if rule.max_lines > 1 else ''}"] if rule.max_lines else []
    return " and ".join(parts)


def _condition(condition: SessionCondition) -> str:
    parts = {
        "the session changes": condition.paths,
        "the session creates": condition.creates,
        "the session adds a line that matches": condition.adds,
        "the session runs": condition.commands,
        "the user says": condition.words,
        "the branch is": condition.branches,
    }
    return " and ".join(f"{start} {_any(values)}" for start, values in parts.items() if values)


def _files(patterns: Sequence[str]) -> str:
    excepted = _all([each[1:] for each in patterns if each.startswith("!")])
    wanted = _any([each for each in patterns if not each.startswith("!")])
    return f"{wanted} (except {excepted})" if excepted else wanted


def _any(values: Sequence[str]) -> str:
    return _joined(values, "or")


def _all(values: Sequence[str]) -> str:
    return _joined(values, "and")


def _joined(values: Sequence[str], word: str) -> str:
    quoted = [f"`{value}`" for value in values]
    return f" {word} ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
