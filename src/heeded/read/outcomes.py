"""How a command ended: by its exit code or, where a pipe or another command hides that, by its output."""

import re
from functools import lru_cache

from heeded.read.entries import Entry, Run
from heeded.shell.argv import Words, arguments_of
from heeded.shell.commands import UNKNOWN, Command
from heeded.shell.summaries import ANY, TEST, Ending, Purpose, Summary, plain_lines, purposes, summaries

_ONLY_COMPILES = ("--no-run", "--list", "--collect-only", "--co", "--listTests", "--list-tests", "-list")
_TROUBLE = re.compile(
    r"(?i)err(?:or|!)|fail|warn|panic|fatal|not found|no such|cannot|usage|problem|\bdiff\b|[✖✗×]|:\d+:\d+"
)
_REFUSAL = re.compile(r"(?im)^(?:error|fatal): |command not found|^None of the selected packages")
_SCRIPT_LINE = re.compile(r"\s*$|(?:\S+ )?[$>] ")
_SAY_SO = ("pnpm", "make", "just", "mise", "turbo")
"""The runners whose last line says so if a task has failed."""
_HIDING = frozenset(("-o", "--output-file", "--silent", "-s"))
_SHORT, _SEVERAL_LINES = 600, 4
_CUT_SHORT = ("truncated", "omitted", "output too large")
_KEEP_ALL = ("cat", "tee", "out-string", "out-host", "tee-object")
_GREPS = ("grep", "egrep", "rg", "select-string")
_NO_SUMMARY = (
    ("gofmt",),
    ("goimports",),
    ("go", "vet"),
    ("go", "build"),
    ("go", "fmt"),
    ("go", "mod"),
    ("cargo", "fmt"),
)
_summaries = lru_cache(maxsize=16)(summaries)


def ending(run: Run) -> Ending | None:
    """Return how the command ended, or None if the log does not show it."""
    own = purposes(run.words) or purposes(run.command.words) or ANY
    found = _summaries(run.entry.output)
    passed = run.passed if run.passed is not None else _echoed(run)
    if passed is False:
        return "failed"
    if own == TEST and _found_no_tests(run, found):
        return "empty"
    return "passed" if passed else _by_output(run, own, found)


def _found_no_tests(run: Run, found: list[Summary]) -> bool:
    if any(word in _ONLY_COMPILES for word in run.words) or (run.words[:2] == ("go", "test") and "-c" in run.words):
        return True
    tests = [each for each in found if each.purposes == TEST]
    if not tests or any(each.ending != "empty" for each in tests):
        return False
    # Of several packages, those with tests may be in a part of the output that is not there.
    return _is_whole(run)


def _echoed(run: Run) -> bool | None:
    """Return whether it passed, if the line prints that: `a && echo ok`, or `a; echo "exit: $?"`."""
    commands, output = run.script.commands, run.entry.output
    index = run.order + len(run.command.filters) + 1
    if index >= len(commands) or commands[index].words[:1] != ("echo",) or commands[index].conditional:
        return None
    echo, line = commands[index], run.entry.command_line
    text = " ".join(echo.words[1:]).strip()
    if run.command.filters and not re.search(r"(?i)pipestatus|pipefail", line):
        return None
    if text.count(UNKNOWN) == 1 and re.search(r"(?i)\$\?|pipestatus", line) and text.strip(UNKNOWN):
        before, after = map(re.escape, text.split(UNKNOWN))
        codes = re.findall(rf"(?m)^{before}(\d+){after}\s*$", output)
        return codes[0] == "0" if len(codes) == 1 else None
    return True if echo.after == index - 1 and text in map(str.strip, plain_lines(output)) and text else None


def _by_output(run: Run, own: frozenset[Purpose], found: list[Summary]) -> Ending | None:
    others = [each.words for order, each in enumerate(run.script.commands) if _is_other(run, order, each)]
    kinds = [kind for words in others if (kind := purposes(words)) is not None]

    def rivals(summary: Summary) -> int:
        """Count the line's other commands that can have printed it."""
        return sum(summary.purposes == ANY or bool(kind & summary.purposes) for kind in kinds)

    failures = [each for each in found if each.purposes & own and each.ending == "failed"]
    passes = [each for each in found if each.purposes & own and each.ending != "failed"]
    if any(not rivals(each) for each in failures):
        return "failed"
    is_ours = any(not rivals(each) for each in passes) or (passes and not failures and len(passes) > rivals(passes[0]))
    if is_ours and _is_final(run, own, passes):
        return "passed"
    if failures:
        is_repeated = all(words[:2] == run.command.words[:2] for words in others if purposes(words))
        return "failed" if is_repeated and not passes and len(failures) > rivals(failures[0]) else None
    if not kinds and not found and len(run.entry.output) < _SHORT and _REFUSAL.search(run.entry.output):
        return "failed"
    return "passed" if _would_have_said(run, own) else None


def _is_final(run: Run, own: frozenset[Purpose], passes: list[Summary]) -> bool:
    """Return whether passes stand for the whole run. A later package, or a later step of a script, may have failed."""
    if any(each.purposes == ANY or (own != ANY and not each.is_partial and each.ending == "passed") for each in passes):
        return True
    ends_there = own != ANY and bool(summaries("\n".join(run.entry.output.strip().split("\n")[-2:])))
    return (run.entry.has_ended or ends_there) and _shows_failures(run, own)


def _is_other(run: Run, order: int, command: Command) -> bool:
    """Return whether a command of the line is neither the run, one of its filters, nor a shell around it."""
    is_around = any(" ".join(run.words[:2]) in word for word in command.words)
    is_counted = any(words[:1] == ("wc",) or words[:2] == ("grep", "-c") for words in command.filters)
    is_quiet = is_counted or command.words[:1] in _NO_SUMMARY or command.words[:2] in _NO_SUMMARY
    return order != run.order and command.words not in run.command.filters and not is_around and not is_quiet


def _would_have_said(run: Run, own: frozenset[Purpose]) -> bool:
    """Return whether it would have printed a failure, and printed none. Most linters say nothing when they pass."""
    command, entry = run.command, run.entry
    if not entry.has_ended or command.writes or command.conditional or not _shows_failures(run, own):
        return False
    if command.words[0].endswith("timeout") or not _HIDING.isdisjoint(command.words):
        return False
    # After `&&` it may never have run.
    before = run.script.commands[command.after].words if command.after is not None else ()
    if purposes(before) is not None and not (entry.result and entry.result.exit_code == 0):
        return False
    is_filtered = any(words[0].lower() in _GREPS for words in command.filters if words)
    # A runner prints the script that it runs, whose options may be named after errors.
    lines = [line for line in plain_lines(entry.output) if not _SCRIPT_LINE.match(line)]
    if run.words[0] in _SAY_SO and not is_filtered and not run.alias and len(lines) > _SEVERAL_LINES:
        return True
    # Tests always end with a summary, unless a filter takes it out.
    if own & TEST and not (is_filtered and len(lines) <= _SEVERAL_LINES):
        return False
    return not any(map(_TROUBLE.search, lines))


def _shows_failures(run: Run, own: frozenset[Purpose]) -> bool:
    """Return whether a failure would have come through the filters."""
    word = "fail" if own & TEST else "error"
    for words in filter(None, run.command.filters):
        program = words[0].lower()
        if program in _GREPS:
            given = arguments_of((program, *words[1:]))
            names_it = word in " ".join([*given.operands, *given.values("-e --regexp")]).lower()
            if given.has("-c -q -l -o --count --quiet") or names_it == given.has("-v --invert-match"):
                return False
        elif program == "head" or "-first" in map(str.lower, words):
            if _is_full(run, words):
                return False
        elif program not in (*_KEEP_ALL, "tail", "select-object"):
            return False
    return True


def is_in_full(entry: Entry) -> bool:
    """Return whether neither the agent nor heeded has cut a call's output."""
    return not (entry.output_is_cut or any(map(entry.output.lower().__contains__, _CUT_SHORT)))


def _is_whole(run: Run) -> bool:
    """Return whether the log has all that the command printed."""
    if not is_in_full(run.entry):
        return False
    filters = [words for words in run.command.filters if words and words[0].lower() not in _KEEP_ALL]
    return all(words[0] in ("head", "tail") and not _is_full(run, words) for words in filters)


def _is_full(run: Run, words: Words) -> bool:
    """Return whether the output has as many lines as a filter such as `head -20` lets through."""
    limit = re.search(r"\d{1,9}", " ".join(words[1:]))
    # An agent may trim empty lines at the ends.
    lines = run.entry.output.count("\n") + 3
    return run.entry.output_is_cut or lines >= (int(limit[0]) if limit else 10)
