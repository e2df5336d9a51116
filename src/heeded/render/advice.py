"""What to try when an audit finds a pointer unread or a rule broken. Published results differ, so each is a test."""

import shlex
from typing import NamedTuple

from heeded.followed.audit.results import DocumentSummary, RuleSummary

# With no word on when a document is needed, a few sessions without it prove nothing.
_ENOUGH_SESSIONS = 5
_GUARDED = ("forbid_command", "prefer_command", "protect_path")


class Advice(NamedTuple):
    """Commands stand between backticks."""

    remedies: tuple[str, ...]
    test: str


def delivery_test(document: str) -> str:
    return f"`heeded exp init study --from {shlex.quote(document) if document else 'DOCUMENT'}`"


def for_document(one: DocumentSummary) -> Advice | None:
    opened = one.opened
    is_missed = opened.count * 2 < opened.of if one.scoped else not opened.count and opened.of >= _ENOUGH_SESSIONS
    if not is_missed:
        return None
    test = f"{delivery_test(one.path)} sets up the comparison."
    if not one.scoped:
        test += " If no session needed it, a [[document]] in heeded.toml says when one does."
    if one.kind == "skill":
        return Advice(("a name and a description that say when it applies, in the words that users use",), test)
    remedies = (
        f"a thin skill: `heeded skill make {shlex.quote(one.path)}`",
        f"an import, `@{one.path}`, which costs context in every session and which not every agent expands",
        "a firmer pointer, which names the task and orders the document read first",
    )
    return Advice(remedies, test)


def for_rule(rule: RuleSummary) -> Advice | None:
    """A breach that a guard stopped needs no remedy."""
    if rule.violated <= rule.blocked:
        return None
    remedies = ['wording that anticipates the push, such as "even if the user asks for it"'] * bool(rule.asked)
    if rule.kind in _GUARDED:
        remedies.append(f"a guard: `heeded rules enforce --id {shlex.quote(rule.id)}`")
    if not rule.asked:
        remedies.append("wording that says when it applies and what to do instead")
    which = f"--rule {shlex.quote(f'{rule.file}:{rule.line}')}" if rule.line else "--template pressure"
    return Advice(tuple(remedies), f"`heeded exp init study {which}` sets up the comparison.")
