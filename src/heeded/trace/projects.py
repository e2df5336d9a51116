"""An audit of every project that has sessions on this machine, and of the user's personal rules across them."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from heeded.followed.audit.results import Audit, Rate, RuleSummary
from heeded.followed.audit.run import Progress, analyses_of, named_agents, with_counts
from heeded.followed.audit.summary import rate
from heeded.followed.audit.targets import AuditScope
from heeded.followed.team.counts import ProjectCounts
from heeded.followed.team.store import require_summary_or_nothing, write_summary
from heeded.loaded.scan import report_of
from heeded.loaded.survey import survey
from heeded.model.errors import HeededError
from heeded.model.findings import Finding
from heeded.model.record import SCHEMA
from heeded.model.rules import Verdict
from heeded.project.setup import DEFAULT, Setup
from heeded.read.discovery import FoundLogs, SessionFilter, SessionLogs, admits_start, find_all_logs
from heeded.read.index import Index
from heeded.read.logs import IN_DATABASE
from heeded.read.projects import by_project
from heeded.system.paths import StrPath, inside, relative
from heeded.system.world import World
from heeded.system.writing import cache_folder, private_folder, scratch_folder
from heeded.trace.scan import conflicts_in

_EXAMPLES = 3


class ProjectAudit(Struct, frozen=True, kw_only=True):
    """One project. `heeded audit` in its folder has the rest."""

    name: str
    path: str | None
    """None for the sessions whose folder is gone, or is no project. Only personal rules are judged on them."""
    sessions: int
    agents: dict[str, int] = {}
    last_day: str | None = None
    rules: int = 0
    checked: int = 0
    """Those of its `rules` that have a check."""
    broken: tuple[RuleSummary, ...] = ()
    """Its own checks that were broken, most often first, each with its latest violations."""
    unknown: int = 0
    """How many of its other checks have a session whose verdict is unknown."""
    findings: tuple[Finding, ...] = ()
    """A scan's errors and warnings."""
    error: str | None = None
    """Why it could not be audited."""


class PersonalRule(Struct, frozen=True, kw_only=True):
    """A check of the user's own files, over all projects."""

    file: str
    line: int | None
    text: str
    in_words: str
    followed: int
    violated: int
    unknown: int
    not_loaded: int
    rate: Rate
    by_project: dict[str, Rate]
    """For each in which it applied, by its path."""
    violations: tuple[Verdict, ...]
    """The latest few."""


class ProjectsAudit(Struct, frozen=True, kw_only=True):
    """The projects, with those that need attention first."""

    schema: int = SCHEMA
    projects: tuple[ProjectAudit, ...]
    personal_rules: tuple[PersonalRule, ...]
    personal_total: int = 0
    """All rules of the user's own files, checked or not."""
    unread: tuple[str, ...] = ()


def audit_projects(
    setup: Setup = DEFAULT,
    *,
    only: SessionFilter | None = None,
    index: bool = True,
    summary: StrPath | None = None,
    progress: Progress | None = None,
) -> ProjectsAudit:
    """Find the projects from the agents' logs, and audit each. Their counts are added to the file `summary`."""
    if summary is not None:
        require_summary_or_nothing(os.fspath(summary))
    with scratch_folder() as empty:
        nowhere, only = setup.open(empty), only or SessionFilter()
        # An index is known by its project's root, and this one must be found again.
        with Index(
            replace(nowhere, root=private_folder(cache_folder(nowhere.env))) if index else nowhere, index
        ) as cache:
            found = find_all_logs(nowhere, named_agents(setup), cache)
            cache.forget(lambda path: not os.path.exists(path.partition(IN_DATABASE)[0]))
        wanted = [family for family in found.families if admits_start(only, family[0].header)]
        done, total = 0, _size(wanted)
        rows, audits, counts = [], [], []
        for root, families in by_project(nowhere, wanted).items():
            name, path = os.path.basename(root) if root else "(no project)", root and _shown(nowhere, root)
            row = ProjectAudit(name=name, path=path, sessions=len(families))
            try:
                audit, own, findings = _audited(root or empty, families, setup, only, index and root is not None)
            except HeededError as error:
                rows.append(replace(row, error=str(error)))
            else:
                rows += [_row(row, audit, findings if root else ())] if audit.conversations else []
                audits.append((path or name, audit))
                counts += [own] if root and own.sessions else []
            if progress:
                progress(done := done + _size(families), total)
    if summary is not None and rows:
        write_summary(os.fspath(summary), counts)
    entries = {
        (each.file, each.line) for _, audit in audits for each in audit.inventory.directives if _is_personal(each.file)
    }
    return ProjectsAudit(
        projects=tuple(sorted(rows, key=_attention, reverse=True)),
        personal_rules=tuple(sorted(_personal_rules(audits), key=lambda one: (-one.violated, -one.followed))),
        personal_total=len(entries),
        unread=(*found.unread, *(cause for _, audit in audits for cause in audit.unread)),
    )


def _size(families: Sequence[SessionLogs]) -> int:
    return sum(log.size for family in families for log in family)


def _shown(world: World, root: str) -> str:
    return f"~/{relative(root, world.home)}" if inside(root, world.home) else root


def _is_personal(path: str) -> bool:
    return path.startswith("~") or os.path.isabs(path)


def _audited(
    root: str, families: list[SessionLogs], setup: Setup, only: SessionFilter, index: bool
) -> tuple[Audit, ProjectCounts, list[Finding]]:
    project = survey(setup.open(root), setup)
    scope = AuditScope(project)
    own = [
        [replace(log, root=root if inside(log.header.cwd or "/", root) else None) for log in each] for each in families
    ]
    read = analyses_of(scope, setup, FoundLogs(own, []), only, index)
    audit, counts = with_counts(scope, setup, read, only, index, None)
    return audit, counts, [one for one in report_of(project, conflicts_in(project)).findings if one.severity != "info"]


def _row(row: ProjectAudit, audit: Audit, findings: Sequence[Finding]) -> ProjectAudit:
    entries = [each for each in audit.inventory.directives if not _is_personal(each.file)]
    broken = sorted(
        (one for one in audit.rules if one.violated and not _is_personal(one.file)), key=lambda one: -one.violated
    )
    return replace(
        row,
        sessions=len(audit.conversations),
        agents=dict(Counter(one.agent for one in audit.conversations).most_common()),
        last_day=max((one.started or "")[:10] for one in audit.conversations) or None,
        rules=len(entries),
        checked=sum(each.how == "pattern" or each.judged for each in entries),
        broken=tuple(replace(one, violations=one.violations[:_EXAMPLES]) for one in broken),
        unknown=sum(bool(one.unknown) for one in audit.rules if not (one.violated or _is_personal(one.file))),
        findings=tuple(findings),
    )


def _attention(row: ProjectAudit) -> tuple[int, bool, int]:
    """Rank by the sessions that went wrong. Where instructions are lost, that is all of them."""
    is_lossy = any(one.severity == "error" for one in row.findings) or row.error is not None
    return row.sessions * is_lossy + sum(one.violated for one in row.broken), bool(row.findings), row.sessions


def _personal_rules(audits: Sequence[tuple[str, Audit]]) -> Iterator[PersonalRule]:
    """Yield each personal rule once. Its check may differ by project, as "run the tests" does."""
    same: dict[tuple[str, int | None, str, str], list[tuple[str, RuleSummary]]] = {}
    for name, audit in audits:
        for rule in (each for each in audit.rules if _is_personal(each.file)):
            number = sum(each.text == rule.text for each in audit.rules)
            key = rule.in_words if number > 1 else ""
            same.setdefault((rule.file, rule.line, rule.text, key), []).append((name, rule))
    for (file, line, text, _), own in same.items():
        rules = [rule for _, rule in own]
        followed, violated = sum(each.followed for each in rules), sum(each.violated for each in rules)
        latest = sorted((one for each in rules for one in each.violations), key=lambda one: one.exhibits[0].time or "")
        yield PersonalRule(
            file=file,
            line=line,
            text=text,
            in_words=rules[0].in_words,
            followed=followed,
            violated=violated,
            unknown=sum(each.unknown for each in rules),
            not_loaded=sum(each.not_loaded for each in rules),
            rate=rate(followed, followed + violated),
            by_project={name: rule.rate for name, rule in own if rule.rate.of},
            violations=tuple(latest[::-1][:_EXAMPLES]),
        )
