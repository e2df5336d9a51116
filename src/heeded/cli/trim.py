"""examples:
heeded trim                                advice on each section, with its evidence
heeded trim --apply                        show the diff, then ask
heeded trim --apply --only skill --yes     follow one kind of advice without asking
"""

from argparse import ArgumentParser, Namespace

from msgspec.structs import asdict

import heeded
from heeded.cli import FINDINGS, FINE, options, output
from heeded.model.errors import InputError
from heeded.read.discovery import SessionFilter
from heeded.render.fixes import diff_lines
from heeded.render.trims import advice_text, edits_text, outcome_text


def configure(parser: ArgumentParser) -> None:
    options.add_folder(parser)
    options.add_setup(parser)
    options.add_sessions(parser)
    parser.add_argument("--all", action="store_true", help="also show the evidence for each section that stays")
    parser.add_argument("--apply", action="store_true", help="show the edits as a diff, and ask to make them")
    parser.add_argument(
        "--only", action="append", default=[], metavar="WHAT", help="delete, scope, skill or FILE:LINE; repeatable"
    )
    answer = parser.add_mutually_exclusive_group()
    answer.add_argument("--yes", "-y", action="store_true", help="apply without asking")
    options.add_dry_run(answer, "only show the diff")
    options.rare(parser).add_argument(
        "--no-index", action="store_true", help="neither read nor write the audit's index"
    )


def run(given: Namespace) -> int:
    if given.yes and not given.apply:
        raise InputError("--yes needs --apply")
    setup, as_text, style = options.setup(given), given.format == "text", output.style()
    shows_edits = given.apply or given.dry_run
    plan = heeded.plan_trim(
        given.folder,
        setup,
        logs=given.logs,
        sessions=SessionFilter(since=given.since, until=given.until),
        only=given.only,
        index=not given.no_index,
        progress=output.progress_bar,
        announce=output.warn,
    )
    output.progress("")
    if as_text:
        output.write(edits_text(plan, style) if shows_edits else advice_text(plan, style, given.all))
    may_apply = bool(plan.changes) and given.apply and not given.dry_run
    if applied := may_apply and (given.yes or (as_text and output.confirmed())):
        heeded.apply_trim(plan, given.folder, setup)
    if not as_text:
        fields = {name: value for name, value in asdict(plan).items() if name not in ("root", "changes")}
        diff = "".join(f"{line}\n" for line in diff_lines(plan.changes, plan.root))
        output.write_json(fields | {"applied": applied} | ({"diff": diff} if shows_edits else {}))
    elif shows_edits:
        output.write(outcome_text(plan, applied, style))
    return FINDINGS if shows_edits and plan.changes and not applied else FINE
