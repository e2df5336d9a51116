"""examples:
heeded rules suggest >> heeded.toml   draft checks from the instruction files
heeded rules try --id no-push         one rule's verdict on each past session
heeded rules enforce --hook           add the agents' own deny rules, and a hook

`heeded probe --guards` shows what the guards stop. `heeded rules guard` is what the hook calls.
"""

import sys
from argparse import ArgumentParser, Namespace

from heeded.api import audits
from heeded.cli import FINDINGS, FINE, options, output
from heeded.documents.shapes import require_known
from heeded.model.errors import MeasureError
from heeded.model.record import SCHEMA
from heeded.report.rules import drafts_toml, verdicts_text
from heeded.report.style import safe

_BLOCK = 2


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("suggest", "try", "enforce", "guard"), default="suggest")
    parser.add_argument("paths", nargs="*", metavar="PATH", help="instruction files to draft from, or logs to try on")
    options.add_setup(parser)
    parser.add_argument("--id", action="append", default=[], help="only this rule; repeatable")
    parser.add_argument("--hook", action="store_true", help="enforce: also a hook that parses each command")
    parser.add_argument("--yes", "-y", action="store_true", help="enforce: apply without asking")


def run(given: Namespace) -> int:
    return {"suggest": _suggest, "try": _try, "enforce": _enforce, "guard": _guard}[given.action](given)


def _enforce(given: Namespace) -> int:
    from heeded.api.guards import enforce
    from heeded.report.fixes import changes_text, diff_lines

    setup, as_text = options.setup(given), given.format == "text"
    plan = enforce(".", setup, ids=given.id, hook=given.hook)
    if as_text:
        output.write(changes_text(plan.notes, plan.changes, plan.root, output.style()))
    applied = bool(plan.changes) and (given.yes or (as_text and output.confirmed()))
    if applied:
        enforce(".", setup, ids=given.id, hook=given.hook, apply=True)
    if as_text:
        output.write(["Written. `heeded probe --guards` shows what they stop." if applied else "Nothing was changed."])
    else:
        diff = "".join(f"{line}\n" for line in diff_lines(plan.changes, plan.root))
        output.write_json({"schema": SCHEMA, "applied": applied, "diff": diff, "notes": plan.notes})
    return FINDINGS if plan.changes and not applied else FINE


def _guard(given: Namespace) -> int:
    import json

    from heeded.guarding.hook import objection

    setup = options.setup(given)
    try:
        said = objection(setup, given.id, json.load(sys.stdin.buffer))
    except Exception as error:
        # Exit code 2 would block every call, and a typo in heeded.toml must not do that.
        output.warn(f"the guard could not judge this call: {error}")
        return FINDINGS
    if said:
        print(safe(said), file=sys.stderr)
    return _BLOCK if said else FINE


def _suggest(given: Namespace) -> int:
    suggestions = audits.suggest_rules(".", options.setup(given), files=given.paths)
    if given.format == "json":
        output.write_json(suggestions)
    else:
        output.write(drafts_toml(suggestions))
    return FINE


def _try(given: Namespace) -> int:
    audit = audits.audit(
        ".", options.setup(given), logs=given.paths, progress=output.progress_bar, announce=output.warn
    )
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
