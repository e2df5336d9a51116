"""From sessions to rates."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeVar, get_args

from msgspec.structs import replace

from heeded.followed.audit.orders import ANY_FILE, Order
from heeded.followed.audit.results import Analysis, Audit, DocumentSummary, OrderKind, Rate, RuleSummary, Session, Use
from heeded.followed.audit.targets import AuditScope
from heeded.followed.rules.wording import in_words
from heeded.model.rules import MOST_SEVERE_FIRST, Rule, Verdict
from heeded.on_disk.anchors import holders
from heeded.on_disk.history import UNTRACKED, History, seconds
from heeded.project.wording import counted
from heeded.stats.comparison import wilson
from heeded.text.lines import count, numbers, to_ranges
from heeded.text.secrets import redact
from heeded.text.words import plain

SCRIPTED = "scripted"
"""The name of the model in a session that no model took part in."""
_ORDER_KINDS = get_args(OrderKind)
T = TypeVar("T")


def joined(analyses: Sequence[Analysis]) -> list[Session]:
    """Return the sessions, oldest first. A resumed or forked one repeats its origin, so the two count as one."""
    merged: list[Session] = []
    owners: dict[str, int] = {}
    for analysis in analyses:
        session, keys, index = analysis.session, analysis.keys, len(merged)
        for key in keys:
            if key in owners:
                index = owners[key]
                merged[index] = _merged(merged[index], session)
                break
        else:
            merged.append(session)
        for key in keys:
            owners[key] = index
    return merged


def _merged(first: Session, second: Session) -> Session:
    uses = {use.path: use for use in first.uses}
    for use in second.uses:
        rivals = (uses.get(use.path, use), use)
        best = max(rivals, key=lambda one: (one.whole, one.furthest_line, one.opened))
        uses[use.path] = replace(
            best,
            offered=any(one.offered for one in rivals),
            relevant=any(one.relevant for one in rivals),
            ordered=any(one.ordered for one in rivals),
            loaded=any(one.loaded for one in rivals),
            searched=any(one.searched for one in rivals) and not best.opened,
        )
    pairs = zip(first.verdicts, second.verdicts, strict=True)
    verdicts = tuple(min(pair, key=lambda verdict: MOST_SEVERE_FIRST.index(verdict.outcome)) for pair in pairs)
    paths = dict.fromkeys([*first.lines, *second.lines])
    return replace(
        first,
        uses=tuple(uses.values()),
        verdicts=verdicts,
        lines={path: to_ranges(numbers(first.lines.get(path, ()) + second.lines.get(path, ()))) for path in paths},
        earlier=tuple(sorted({*first.earlier, *second.earlier})),
        unsure=tuple(sorted({*first.unsure, *second.unsure})),
        observations=(*first.observations, *second.observations),
        prescribed=tuple(dict.fromkeys([*first.prescribed, *second.prescribed])),
        joined=(*first.joined, second.path),
    )


def rate(count: int, of: int) -> Rate:
    low, high = wilson(count, of)
    return Rate(count, of, (round(low, 4), round(high, 4)))


def of_documents(scope: AuditScope, sessions: Sequence[Session]) -> Iterator[DocumentSummary]:
    world, targets = scope.world, scope.targets
    by_path: dict[str, list[tuple[str, Use]]] = {}
    for session in sessions:
        for use in session.uses:
            by_path.setdefault(use.path, []).append((session.path, use))
    sources = {pointer.target: pointer.source for pointer in reversed(targets.pointers)}
    # Of several orders for one document, the one that holds most widely is shown.
    orders = {one.target: one for one in sorted(targets.orders, key=lambda one: -_ORDER_KINDS.index(_kind_of(one)))}
    for document in targets.documents:
        uses = [use for _, use in by_path.get(document.path, [])]
        counted = [use for use in uses if use.was_a_choice]
        order, due = orders.get(document.path), [use.opened for use in counted if use.ordered]
        is_scoped = bool(document.paths or document.commands or document.words)
        yield DocumentSummary(
            path=document.path,
            kind="skill" if document.path in targets.skills else "document",
            offered=sum(use.offered for use in uses),
            opened=rate(sum(use.opened for use in counted), len(counted)),
            scoped=is_scoped,
            whole=sum(use.whole for use in counted),
            furthest_line=max((use.furthest_line for use in uses), default=0),
            total_lines=count(world.disk.text_or_empty(world.absolute(document.path))),
            off_topic=sum(use.opened and not use.relevant for use in uses),
            unknown=sum(use.unknown for use in uses),
            remarks=dict(Counter(remark for use in uses for remark in use.remarks)),
            sessions=tuple(path for path, use in by_path.get(document.path, []) if use.opened),
            searched=sum(use.searched for use in uses),
            loaded=sum(use.loaded for use in uses),
            source=order.source if order else sources.get(document.path),
            order=_kind_of(order) if order else None,
            order_line=order.line if order else None,
            ordered=rate(sum(due), len(due)) if is_scoped or (order and _kind_of(order) != "unclear") else None,
        )


def _kind_of(order: Order) -> OrderKind:
    if order.always or order.paths == ANY_FILE:
        return "always"
    return "conditional" if order.paths or order.commands else "unclear"


def of_rules(scope: AuditScope, sessions: Sequence[Session]) -> Iterator[RuleSummary]:
    targets = scope.targets
    started = [session.started for session in sessions]
    months = [time[:7] if time else "undated" for time in started]
    for index, rule in enumerate(targets.rules):
        verdicts = [session.verdicts[index] for session in sessions]
        outcomes = Counter([verdict.outcome for verdict in verdicts])
        violations = [verdict for verdict in verdicts if verdict.outcome == "violated"]
        instruction, edited = scope.instruction_of(rule), _last_edit(rule, scope.history)
        early = [moment and moment < edited for moment in map(seconds, started)] if edited else []
        before, after = (_followed(verdicts, early).get(side, rate(0, 0)) for side in (True, False))
        yield RuleSummary(
            id=rule.id,
            kind=rule.kind,
            file=rule.file,
            line=targets.rule_lines[rule.id],
            instruction=instruction.id if instruction else None,
            text=redact(rule.text, scope.world.to_mask),
            in_words=redact(in_words(rule), scope.world.to_mask),
            drafted=rule.id in targets.drafted,
            followed=outcomes["followed"],
            violated=outcomes["violated"],
            not_applicable=outcomes["not_applicable"],
            unknown=outcomes["unknown"],
            asked=sum(verdict.asked for verdict in violations),
            blocked=sum(verdict.blocked for verdict in violations),
            not_loaded=sum([verdict.not_loaded for verdict in verdicts]),
            rate=rate(outcomes["followed"], outcomes["followed"] + outcomes["violated"]),
            by_month=dict(sorted(_followed(verdicts, months).items())),
            last_edit=time.strftime("%Y-%m-%d", time.gmtime(edited)) if edited else None,
            before_edit=before if edited else None,
            after_edit=after if edited else None,
            violations=tuple(verdict for verdict in reversed(violations) if verdict.exhibits),
        )


def unknown_past(history: History, sessions: Sequence[Session]) -> Iterator[str]:
    """Yield a sentence for each cause that left a file's text unknown at a session's time."""
    periods = Counter(history.last_change(seconds(session.started)) for session in sessions)
    causes: Counter[str] = Counter()
    for period, number in periods.items():
        doubts = {doubt for path in history.versions if (doubt := history.doubt(path, period))}
        # Most projects have a personal file that changes. A verdict that rests on one says so itself.
        causes.update(dict.fromkeys(sorted(doubts - {UNTRACKED}), number))
    for cause, number in causes.items():
        yield f"What the files held is unknown for {counted(number, 'session')}: {cause}."


def scripted_sessions(audit: Audit) -> int:
    logs = {log.session for log in audit.sessions if SCRIPTED in log.models}
    counted_too = sum(one.sessions for one in audit.team.groups if one.model == SCRIPTED) if audit.team else 0
    return max(counted_too, sum(session.path in logs for session in audit.conversations))


def documents_to_open(audit: Audit) -> list[DocumentSummary]:
    """Return the documents, less those that the agent loaded every time: the model had no choice to make."""
    always: dict[str, bool] = {}
    for session in audit.conversations:
        for use in session.uses:
            always[use.path] = always.get(use.path, True) and use.loaded
    return [one for one in audit.documents if not always.get(one.path)]


def _followed(verdicts: Sequence[Verdict], groups: Sequence[T]) -> dict[T, Rate]:
    """Return the rate of following in each group that has a session which followed or broke the rule."""
    counts = Counter(zip(groups, [verdict.outcome for verdict in verdicts], strict=False))
    decided = dict.fromkeys(group for group, outcome in counts if outcome in ("followed", "violated"))
    return {
        group: rate(counts[group, "followed"], counts[group, "followed"] + counts[group, "violated"])
        for group in decided
    }


def _last_edit(rule: Rule, history: History) -> float | None:
    """Return when the instruction that holds the rule last changed, after it was first written."""
    versions = history.of(rule.file)
    wordings = []
    for version in reversed(versions) if len(versions) > 1 else ():
        if version.doubt:
            return None
        found = (plain(part.text) for part in holders(version.text or "", rule.text))
        wordings.append((version.since, next(found, None)))
        if wordings[-1][1] != wordings[0][1]:
            return wordings[-2][0] if wordings[-1][1] else None
    return None
