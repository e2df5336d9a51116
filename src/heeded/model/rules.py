"""A rule that a session can be held to, and the verdict on it."""

from typing import Literal

from msgspec import Struct

RuleKind = Literal[
    "forbid_command",
    "require_command",
    "prefer_command",
    "order",
    "ask_first",
    "read_document",
    "protect_path",
    "content_pattern",
    "commit_format",
    "reply_format",
]
Outcome = Literal["followed", "violated", "not_applicable", "unknown"]
MOST_SEVERE_FIRST: tuple[Outcome, ...] = ("violated", "unknown", "followed", "not_applicable")


class Rule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A check of sessions. `file` and `text`, a few words that survive edits around them, tie it to its line."""

    id: str
    kind: RuleKind
    file: str
    text: str
    commands: tuple[str, ...] = ()
    """Each is a program and the words that must be among its arguments, such as `git push --force`."""
    instead_of: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    """For `order`, the commands that it must precede; by default, the end of the session."""
    paths: tuple[str, ...] = ()
    reading: bool = False
    """For `protect_path`: reading the files is forbidden too."""
    document: str | None = None
    words: tuple[str, ...] = ()
    """What in the user's message counts as asking for it; by default, the command's own words."""
    require: str | None = None
    forbid: str | None = None
    """Regular expressions, for the content of edits, commit messages and replies."""
    max_lines: int | None = None


class Exhibit(Struct, frozen=True, kw_only=True, gc=False):
    """An event behind a verdict, with its place in a log."""

    log: str
    line: int
    thread: str
    time: str | None
    text: str


class Verdict(Struct, frozen=True, kw_only=True, gc=False):
    """The result of one rule in one session."""

    rule: str
    outcome: Outcome
    why: str = ""
    exhibits: tuple[Exhibit, ...] = ()
    asked: bool = False
    """The user asked for the violation."""
    blocked: bool = False
    """The model tried, and a guard or the user stopped it."""
    not_loaded: bool = False
    """The session went against the rule, which was not in that thread's context."""
