"""examples:
heeded fix                          show the diff, then ask
heeded fix --check shadowed --yes   apply one kind of fix without asking
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

import heeded
from heeded.cli import FINDINGS, FINE, options, output
from heeded.loaded.fix.plan import FixPlan
from heeded.project.wording import counted
from heeded.render.fixes import changes_text, diff_lines, how_to_apply
from heeded.render.scans import summary


def configure(parser: ArgumentParser) -> None:
    options.add_folder(parser)
    options.add_setup(parser)
    parser.add_argument("--check", action="append", default=[], metavar="ID", help="fix only this check; repeatable")
    answer = parser.add_mutually_exclusive_group()
    answer.add_argument("--yes", "-y", action="store_true", help="apply without asking")
    options.add_dry_run(answer, "only show the diff")


def run(given: Namespace) -> int:
    setup, as_text = options.setup(given), given.format == "text"
    plan = heeded.plan_fixes(given.folder, setup, checks=given.check)
    if as_text and plan.changes:
        output.write(changes_text(list(_sentences(plan)), plan.changes, plan.root, output.style()))
    applied = bool(plan.changes) and not given.dry_run and (given.yes or (as_text and output.confirmed()))
    if applied:
        heeded.apply_fixes(plan, given.folder, setup)
    if as_text:
        style = output.style()
        output.write(style.wrap(_outcome(plan, applied)))
        output.write(style.bullets(f"Not fixed: {note}." for note in plan.notes))
    else:
        diff = "".join(f"{line}\n" for line in diff_lines(plan.changes, plan.root))
        made = {"schema": plan.schema, "applied": applied, "fixes": plan.fixes, "diff": diff}
        output.write_json(made | {"findings": plan.remaining, "notes": plan.notes})
    return FINDINGS if plan.changes and not applied else FINE


def _sentences(plan: FixPlan) -> Iterator[str]:
    """Yield each fix, and its reason unless an earlier one has the same."""
    causes = set()
    for fix in plan.fixes:
        cause = next((one.cause for one in fix.ends), None) or fix.why
        yield fix.summary if cause in causes else f"{fix.summary}. Why: {fix.why}"
        causes.add(cause)


def _outcome(plan: FixPlan, applied: bool) -> str:
    left = f" Left for you: {summary(plan.remaining)} `heeded scan` explains them." if plan.remaining else ""
    if not plan.changes:
        return f"Nothing to change.{left}"
    if not applied:
        return f"Nothing was changed. {how_to_apply('--yes')}"
    ended = counted(sum(len(fix.ends) for fix in plan.fixes), "finding")
    return f"Applied. A new scan confirms that {ended} ended and no agent lost anything.{left}"
