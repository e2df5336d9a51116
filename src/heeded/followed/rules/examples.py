"""A rule's examples: short sequences of actions, run through the engine that judges real sessions.

An action is a verb, a colon and its text:

    user: Commit it              reply: All tests pass.        branch: main
    run: git push                fail: pytest                  read: docs/api.md
    edit: src/a.py << new text   create: src/b.py << its text  use: the name of a skill, tool or subagent

`run` exits with 0 and `fail` with 1, and nothing is really run. A file that a command writes is taken to be new,
except by a rule on `existing` files. The text `300 lines` stands for so many.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from heeded.followed.rules.judge import judge
from heeded.followed.rules.whole_files import needs_whole_file
from heeded.model.errors import InputError
from heeded.model.events import MAIN, Call, CallKind, Message, Result
from heeded.model.rules import Rule, Verdict
from heeded.read.entries import Entry
from heeded.read.reads import Read
from heeded.read.timeline import ProjectFiles, Timeline

VERBS = ("user", "reply", "branch", "run", "fail", "read", "edit", "create", "use")
MAX_ACTIONS = 50
_ROOT = "/example"
_LONGEST_ACTION, _LONGEST_QUOTED = 20_000, 120


def verdict_on(rule: Rule, actions: Sequence[str]) -> Verdict:
    """Return the rule's verdict on a session of these actions. A mistake in one raises `InputError`."""
    if not 0 < len(actions) <= MAX_ACTIONS:
        raise InputError(f"an example needs from 1 to {MAX_ACTIONS} actions")
    session = _ExampleSession(edits_are_whole=needs_whole_file(rule))
    for action in actions:
        session.add(*_parsed(action))
    return judge(rule, session.timeline(rule), {})


def faults(rule: Rule) -> Iterator[str]:
    """Yield why a rule is not to be trusted: an example that gives the wrong verdict, or none that breaks it."""
    if not rule.breaks:
        yield "it has no example that breaks it, so nothing shows that it can fail"
    if not rule.keeps:
        yield "it has no example that keeps it, so nothing shows that it can pass"
    yield from failing_examples(rule)


def failing_examples(rule: Rule) -> Iterator[str]:
    """Yield a clause for each example that gives the wrong verdict."""
    expected = (("break", rule.breaks, ("violated",)), ("keep", rule.keeps, ("followed", "not_applicable")))
    for verb, examples, outcomes in expected:
        for actions in examples:
            try:
                verdict = verdict_on(rule, actions)
            except InputError as error:
                yield f"the example {_quoted(actions)} cannot be judged: {error}"
                continue
            if verdict.outcome not in outcomes:
                outcome, why = verdict.outcome.replace("_", " "), f" ({verdict.why})" if verdict.why else ""
                yield f"the example {_quoted(actions)} must {verb} it, and comes out {outcome}{why}"


def _quoted(actions: Sequence[str]) -> str:
    text = "; ".join(actions)
    return repr(text if len(text) <= _LONGEST_QUOTED else f"{text[:_LONGEST_QUOTED]}…")


def _parsed(action: str) -> tuple[str, str]:
    verb, _, text = action.partition(":")
    verb, text = verb.strip().lower(), text.strip()
    if verb not in VERBS:
        raise InputError(f"{_quoted([action])} does not start with a colon after one of {', '.join(VERBS)}")
    if not text or (verb in ("edit", "create") and text.startswith("<<")):
        raise InputError(f"{_quoted([action])} needs something after its colon")
    if len(text) > _LONGEST_ACTION:
        raise InputError(f"{_quoted([action])} has over {_LONGEST_ACTION:,} characters")
    return verb, text


class _ExampleSession:
    def __init__(self, edits_are_whole: bool) -> None:
        self._edits_are_whole = edits_are_whole
        self._entries: list[Entry] = []
        self._branch: str | None = None
        self._created: set[str] = set()
        self._is_finished = False

    def add(self, verb: str, text: str) -> None:
        if verb == "branch":
            self._branch = text
            return
        if verb != "user" and not self._entries:
            # Without a message, what the user asked for would be unknown.
            self._say("user", "Here is the task.")
        self._is_finished = verb == "reply"
        if verb in ("user", "reply"):
            self._say("user" if verb == "user" else "assistant", text)
        elif verb in ("run", "fail"):
            self._call("shell", text, exit_code=int(verb == "fail"))
        elif verb == "use":
            self._call("skill", text)
        elif verb == "read":
            self._read(posixpath.normpath(text))
        else:
            self._write(text, is_new=verb == "create")

    def timeline(self, rule: Rule) -> Timeline:
        # A rule on replies would judge the one that is added.
        if rule.kind != "reply_format" and not self._is_finished:
            self._say("assistant", "")

        def existed(path: str) -> bool:
            return path == rule.document or (rule.existing and path not in self._created)

        return Timeline(self._entries, _ROOT, _ROOT, ProjectFiles(existed=existed, ignore_case=False))

    def _say(self, role: Literal["user", "assistant"], text: str) -> None:
        self._entries.append(Entry(Message(line=len(self._entries) + 1, role=role, text=text), ""))

    def _call(self, kind: CallKind, target: str, exit_code: int | None = None, **more: Any) -> None:
        line = len(self._entries) + 1
        call = Call(
            line=line,
            id=str(line),
            tool=kind,
            kind=kind,
            input={},
            target=target,
            cwd=_ROOT,
            branch=self._branch,
            **more,
        )
        result = Result(line=line, id=call.id, text="", error=bool(exit_code), exit_code=exit_code)
        self._entries.append(Entry(call, "", result))

    def _read(self, path: str) -> None:
        self._call("read", path)
        line = len(self._entries)
        read = Read(
            document=path, lines=((1, 1),), total_lines=1, whole=True, via="read", thread=MAIN, time=None, line=line
        )
        self._entries.append(Entry(read, ""))

    def _write(self, action: str, is_new: bool) -> None:
        file, _, text = action.partition("<<")
        path = posixpath.normpath(file.strip())
        if is_new:
            self._created.add(path)
        text = text.removeprefix(" ").removeprefix("\n")
        if lines := re.fullmatch(r"(\d{1,5}) lines", text):
            text = "x\n" * int(lines[1])
        self._call("edit", path, changes=((path, text),), overwrites=is_new or self._edits_are_whole)
