"""examples:
heeded rules suggest >> heeded.toml   draft checks from the instruction files
heeded rules try --id no-push         one rule's verdict on each past session
"""

from argparse import ArgumentParser, Namespace

from heeded.api import audits
from heeded.cli import FINE, options, output
from heeded.model.errors import MeasureError
from heeded.model.record import SCHEMA
from heeded.report.audits import drafts_toml, verdicts_text
from heeded.scanning.config import require_known


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("suggest", "try"), default="suggest")
    parser.add_argument("paths", nargs="*", metavar="PATH", help="instruction files to draft from, or logs to try on")
    options.add_setup(parser)
    parser.add_argument("--id", action="append", default=[], help="only this rule; repeatable")


def run(given: Namespace) -> int:
    return _suggest(given) if given.action == "suggest" else _try(given)


def _suggest(given: Namespace) -> int:
    suggestions = audits.suggest_rules(".", options.setup(given), files=given.paths)
    if given.format == "json":
        output.write_json(suggestions)
    else:
        output.write(drafts_toml(suggestions.drafts, suggestions.unchecked))
    return FINE


def _try(given: Namespace) -> int:
    audit = audits.audit(given.paths, ".", options.setup(given), progress=output.progress_bar)
    output.progress("")
    for identity in given.id:
        require_known("rule", identity, [rule.id for rule in audit.rules], "--id")
    if not audit.sessions:
        raise MeasureError("no session was found to try the rules on")
    verdicts = [
        (one.path, verdict)
        for one in audit.conversations
        for verdict in one.verdicts
        if verdict.rule in (given.id or [verdict.rule])
    ]
    if given.format == "json":
        output.write_json(
            {"schema": SCHEMA, "verdicts": [{"session": path, "verdict": verdict} for path, verdict in verdicts]}
        )
    else:
        output.write(verdicts_text([verdict for _, verdict in verdicts], output.style()))
    return FINE
