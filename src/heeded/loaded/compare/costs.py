"""The context cost of two folders or revisions, side by side."""

import os

from msgspec import Struct

from heeded.loaded.cost import Cost
from heeded.loaded.scan import Report, report_of
from heeded.loaded.survey import survey
from heeded.model.findings import Finding
from heeded.model.record import SCHEMA
from heeded.project.revisions import at_revision
from heeded.project.setup import DEFAULT, Setup
from heeded.system.paths import StrPath
from heeded.system.world import World


class CostChange(Struct, frozen=True, kw_only=True):
    """One agent's cost. Differences are the subject's figure less the baseline's."""

    agent: str
    bytes: int
    tokens: int
    instructions: int
    subject: Cost
    baseline: Cost


class Comparison(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    subject: Report
    baseline: Report
    changes: tuple[CostChange, ...]
    new_findings: tuple[Finding, ...]


def open_side(side: StrPath, setup: Setup, repository: StrPath = ".") -> World:
    """Open the folder of that name if there is one, else that revision of the repository."""
    return setup.open(side) if os.path.isdir(side) else at_revision(setup.open(repository), os.fspath(side))


def compare(subject: StrPath, baseline: StrPath, setup: Setup = DEFAULT) -> Comparison:
    """Scan two folders or git revisions, and set their context costs side by side."""
    repository = next((side for side in (subject, baseline) if os.path.isdir(side)), ".")
    new, old = (report_of(survey(open_side(side, setup, repository), setup)) for side in (subject, baseline))
    changes = tuple(
        CostChange(
            agent=now.agent,
            bytes=now.bytes - was.bytes,
            tokens=now.tokens - was.tokens,
            instructions=now.instructions - was.instructions,
            subject=now,
            baseline=was,
        )
        for now, was in zip(new.costs, old.costs, strict=True)
    )
    known = {(one.check, one.path, one.agents) for one in old.findings}
    added = tuple(one for one in new.findings if (one.check, one.path, one.agents) not in known)
    return Comparison(subject=new, baseline=old, changes=changes, new_findings=added)
