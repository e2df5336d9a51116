"""A rule that a session can be held to, and the verdict on it."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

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
    "change_together",
    "use_tool",
    "require_flag",
    "protect_branch",
    "file_location",
    "new_dependency",
    "claim_evidence",
    "code_pattern",
    "command_format",
    "branch_format",
    "run_first",
    "run_after",
    "forbid_tool",
    "file_length",
]
Outcome = Literal["followed", "violated", "not_applicable", "unknown"]
MOST_SEVERE_FIRST: tuple[Outcome, ...] = ("violated", "unknown", "followed", "not_applicable")
MENDABLE_KINDS: tuple[RuleKind, ...] = ("require_command", "change_together", "run_after", "claim_evidence")
"""Those that an agent can always make up for at the end of its turn."""


class SessionCondition(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Something about a session. It holds if each field that is given has a match."""

    paths: tuple[str, ...] = ()
    """Files that it changes."""
    commands: tuple[str, ...] = ()
    """Commands that it runs."""
    words: tuple[str, ...] = ()
    """Words that the user says."""
    branches: tuple[str, ...] = ()
    """Branches that it works on."""
    creates: tuple[str, ...] = ()
    """Files that it makes."""
    adds: tuple[str, ...] = ()
    """Regular expressions for a line that it adds or alters, in `paths` if those are given."""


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
    """For `order` and `run_first`, the commands that it must precede. For `order` the default is the session's end."""
    after: tuple[str, ...] = ()
    """For `run_after`, the commands that it must follow."""
    each_time: bool = False
    """For `run_first`: each run of `before` needs a run of its own."""
    part: str | None = None
    """What of a command `require` and `forbid` are about; by default, its arguments."""
    paths: tuple[str, ...] = ()
    reading: bool = False
    """For `protect_path`: reading the files is forbidden too."""
    document: str | None = None
    words: tuple[str, ...] = ()
    """What in the user's message counts as asking for it; by default, the command's own words."""
    require: str | None = None
    forbid: str | None = None
    """Regular expressions, for the content of edits, commands, names, commit messages and replies."""
    max_lines: int | None = None
    existing: bool = False
    """For `protect_path`: new files may be added."""
    by_hand: bool = False
    """Only the model's own act is forbidden. The project's tasks and package managers may do it."""
    also: tuple[str, ...] = ()
    """For `change_together`: patterns, of each of which a file must change too."""
    any_one: bool = False
    """For `change_together`: a file of one of those patterns will do."""
    first: bool = False
    """For `use_tool`: it must be used before the first change."""
    tools: tuple[str, ...] = ()
    """For `use_tool`: skills, tools or subagents, of which one must be used. For `forbid_tool`, none may."""
    flags: tuple[str, ...] = ()
    """For `require_flag`: options that the command must have, all of them."""
    branches: tuple[str, ...] = ()
    """For `protect_branch`. It may hold wildcards."""
    within: tuple[str, ...] = ()
    """For `file_location`: patterns that new files must match. With none, such files must not be made at all."""
    packages: tuple[str, ...] = ()
    """For `new_dependency`: those that must not be added. By default, any that the user did not ask for."""
    claim: str | None = None
    """For `claim_evidence`: a regular expression for the claim. By default, that the tests pass."""
    language: str | None = None
    code: tuple[str, ...] = ()
    """For `code_pattern`: patterns of ast-grep, in `language`, that added code must not have."""
    inside: tuple[str, ...] = ()
    """For `code_pattern`: only the matches count that are within one of these patterns."""
    outside: tuple[str, ...] = ()
    """For `code_pattern`: the matches within one of these do not count."""
    above: str | None = None
    """For `code_pattern`: a regular expression that the comments and decorators above a match must have."""
    when: SessionCondition | None = None
    """It applies only in sessions of which this holds."""
    unless: SessionCondition | None = None
    """It does not apply in sessions of which this holds."""
    breaks: tuple[tuple[str, ...], ...] = ()
    """Examples, each a few actions, that must break it."""
    keeps: tuple[tuple[str, ...], ...] = ()
    """Examples that must not."""
    wording: str | None = None
    """A digest of its instruction's words when it was written, by which a rewording is noticed."""


def bare(rule: Rule) -> Rule:
    """Return a rule without its examples and its instruction's digest, on which no verdict depends."""
    return replace(rule, breaks=(), keeps=(), wording=None)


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
    request: Exhibit | None = None
    """The sentence in which the user `asked`, if one sentence does it and may be quoted."""
