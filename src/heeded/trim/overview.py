"""The report's data, with the advice on each section. `trace` makes the rest, and lies below the advice."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from heeded.followed.audit.results import Audit
from heeded.followed.audit.run import Progress, audit_of
from heeded.followed.audit.targets import AuditScope
from heeded.loaded.survey import Project, survey
from heeded.model.errors import Announce, InputError
from heeded.project.setup import DEFAULT, Setup
from heeded.read.discovery import SessionFilter
from heeded.system.paths import StrPath
from heeded.trace.coverage import MAX_COLUMNS, why_withheld
from heeded.trace.overview import AdvisedSection, Overview, overview_of, private
from heeded.trim.advice import Adviser
from heeded.trim.parts import standing_files


def overview(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    logs: Sequence[StrPath] = (),
    only: SessionFilter | None = None,
    index: bool = True,
    progress: Progress | None = None,
    announce: Announce | None = None,
) -> Overview:
    """Trace every instruction through the four stages, with the repository's sessions or those in `logs`."""
    project = survey(setup.open(folder), setup)
    scope = AuditScope(project)
    audit = audit_of(scope, setup, logs, only, index, progress, announce)
    shown = overview_of(project, scope.instructions, audit)
    try:
        sections = tuple(_sections(project, scope, audit, index))
    except InputError as error:
        note = private(project.world, f"There is no advice on trimming: {error}.")
        return replace(shown, unread=(*shown.unread, note))
    return replace(shown, sections=sections)


def _sections(project: Project, scope: AuditScope, audit: Audit, index: bool) -> Iterator[AdvisedSection]:
    # Counts do not say which commands a session ran, or where it worked.
    logged = replace(audit, conversations=tuple(one for one in audit.conversations if one.summary is None))
    files = list(standing_files(project, scope.targets.files))
    quoted = {file.path for file in files if not why_withheld(project.world, file.path, file.kind)}
    for decision in Adviser(project, files, scope, logged, index).decisions():
        part = decision.part
        if part.file.path in quoted and part.instructions:
            section = AdvisedSection(
                path=part.file.path,
                lines=part.lines,
                heading=part.heading,
                tokens=part.tokens,
                advice=decision.advice,
                evidence=decision.evidence,
                command=decision.command,
            )
            shown = private(project.world, section)
            yield replace(shown, heading=shown.heading[:MAX_COLUMNS])
