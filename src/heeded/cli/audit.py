"""examples:
heeded audit                              this repository's sessions, of every agent
heeded audit --since 2026-11-01 --all     with every violation's evidence
heeded audit run.jsonl --document docs/RELEASE.md
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from heeded.api import audits
from heeded.auditing.audit import Filter
from heeded.cli import FINDINGS, FINE, NOT_MEASURED, options, output
from heeded.report.audits import audit_text


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="logs, or folders of them (default: find them)")
    options.add_setup(parser)
    parser.add_argument("--document", action="append", default=[], metavar="FILE", help="also look for it; repeatable")
    parser.add_argument("--since", type=_day, metavar="YYYY-MM-DD")
    parser.add_argument("--until", type=_day, metavar="YYYY-MM-DD")
    parser.add_argument("--model", metavar="NAME", help="a part of the model's name")
    parser.add_argument("--branch", metavar="NAME", help="a name or a pattern")
    parser.add_argument("--all", action="store_true", help="show every document and violation")
    parser.add_argument("--fail-on-violation", action="store_true", help="exit 1 if a rule was broken")
    parser.add_argument("--no-index", action="store_true", help="neither read nor write the index")
    parser.add_argument("--atif", metavar="DIR", help="also write each log there as an ATIF trajectory")


def run(given: Namespace) -> int:
    setup = options.setup(given)
    only = Filter(since=given.since, until=given.until, model=given.model, branch=given.branch)
    audit = audits.audit(
        given.paths,
        ".",
        setup,
        documents=given.document,
        only=only,
        index=not given.no_index,
        progress=output.progress_bar,
    )
    output.progress("")
    if given.atif:
        output.warn(f"wrote {len(audits.export_atif(audit, given.atif, '.', setup))} trajectories to {given.atif}")
    if given.format == "json":
        output.write_json(audit)
    elif audit.sessions:
        output.write(audit_text(audit, output.style(), given.all))
    for cause in audit.unread if given.format == "json" or not audit.sessions else ():
        output.warn(cause)
    if not audit.sessions:
        output.warn("no session was found for this repository and these filters; logs can also be named")
        return NOT_MEASURED
    return FINDINGS if given.fail_on_violation and any(rule.violated for rule in audit.rules) else FINE


def _day(text: str) -> str:
    from datetime import date

    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ArgumentTypeError("give a date as YYYY-MM-DD") from None
