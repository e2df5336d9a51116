"""What the agent did just before a user spoke."""

import posixpath
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile

from heeded.model.events import Call
from heeded.read.entries import Entry
from heeded.read.timeline import Timeline
from heeded.shell.argv import Words, program_name, usual_spelling
from heeded.shell.commands import parse

_MAX_CALLS, _LONGEST_COMMAND = 40, 4000
_WITH_SUBCOMMANDS = """git gh npm npx pnpm yarn bun bunx deno uv uvx pip poetry cargo go make just mise task docker
kubectl helm terraform brew apt apt-get dotnet gradle gradlew mvn rails rake bundle composer prisma supabase vercel
wrangler fly aws gcloud turbo nx flutter swift mix systemctl"""
_WITH_TWO = r"gh \w+|\w+ (?:run|exec|compose|dlx)|(?:npx|bunx) \w+|aws \w+"
_GRAVE_FLAGS = ("--force", "--hard", "--amend", "-rf")
_SAYS_NOTHING = (
    r"(?:cd|ls|cat|head|tail|grep|rg|find|sed|awk|echo|printf|wc|sort|uniq|cut|tr|jq|tee|xargs|pwd|which|true|test|\["
    r"|mkdir|cp|mv|touch|export|source|set|diff|du|ps|sleep|curl|bash|sh|zsh|python|node|timeout|for|read)$"
    r"|git (?:status|diff|log|show|branch|fetch|rev-|merge-|checkout$)|gh (?:api|\w+ (?:view|list|diff|checks))"
)


class LastTurn:
    """The main thread's last calls. Nothing is parsed until a sentence needs it."""

    def __init__(self, timeline: Timeline, calls: Sequence[Entry]) -> None:
        self._timeline, self.calls = timeline, calls[-_MAX_CALLS:]

    @cached_property
    def commands(self) -> list[tuple[Entry, Words]]:
        """Return the commands, the latest first."""
        return [(entry, words) for entry in reversed(self.calls) for words in reversed(commands_of(entry))]

    @cached_property
    def files(self) -> list[tuple[Entry, str]]:
        """Return the project's files that it edited or tried to, the latest first."""
        edits = (each for each in reversed(self.calls) if isinstance(each.event, Call) and each.event.kind == "edit")
        return [(entry, change.path) for entry in edits for change in self._timeline.changes_by(entry)]

    @property
    def folder(self) -> str:
        return common_folder([posixpath.dirname(path) for _, path in self.files])

    def describe(self, entry: Entry) -> str:
        """Return a call in a few words."""
        if not isinstance(call := entry.event, Call):
            return ""
        if call.kind == "shell":
            return call.target
        path = next((path for each, path in self.files if each is entry), None)
        return f"edit {path}" if path else call.tool


def common_folder(folders: Sequence[str]) -> str:
    return "/".join(posixpath.commonprefix([folder.split("/") for folder in folders]))


def commands_of(entry: Entry) -> list[Words]:
    if not (isinstance(call := entry.event, Call) and call.kind == "shell"):
        return []
    found = (command.words for command in parse(call.target[:_LONGEST_COMMAND]).commands if command.words)
    return [(program_name(words), *words[1:]) for words in found]


def command_name(words: Words) -> str | None:
    """Return a command without its operands, as a rule would name it; None if that would say nothing."""
    program, *rest = words = usual_spelling(words) if words[0] in ("git", "pip3", "python3") else words
    name = [program]
    if program in _WITH_SUBCOMMANDS.split():
        plain = list(takewhile(re.compile(r"[a-z][\w:-]{0,40}").fullmatch, rest))
        name += plain[: 2 if re.fullmatch(_WITH_TWO, " ".join([program, *plain[:1]])) else 1]
    if not re.fullmatch(r"\w[\w.-]{0,40}", program) or re.match(_SAYS_NOTHING, " ".join(name)):
        return None
    return " ".join([*name, *(flag for flag in _GRAVE_FLAGS if flag in words)])
