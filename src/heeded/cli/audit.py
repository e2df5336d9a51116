"""examples:
heeded audit                              this repository's sessions, of every agent
heeded audit --since 2026-11-01 --all     with every violation's evidence
heeded audit --all-projects               every project, and your personal rules
heeded audit --summary mine.json          also write counts that you can share
heeded audit team/                        the summaries and logs in a folder
heeded audit run.jsonl --document docs/RELEASE.md
heeded audit --judge --judge-rule FILE:12 ask a model, after showing the cost
heeded audit --judge --max-usd 2          on a random sample of the sessions
heeded audit --with AGENT                 have a model group your corrections
"""

import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

import heeded
from heeded.cli import BAD_INPUT, FINDINGS, FINE, NOT_MEASURED, corrections, options, output, spending
from heeded.followed.audit.results import Audit
from heeded.model.errors import InputError, MeasureError
from heeded.project.setup import Setup
from heeded.project.wording import counted
from heeded.read.discovery import SessionFilter
from heeded.render.audits import audit_text
from heeded.render.inventory import inventory_sentence
from heeded.render.teams import team_text

if TYPE_CHECKING:
    from heeded.followed.judge.sessions import JudgedRules


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="as for --logs; or a repository, as for --from")
    options.add_start(parser)
    options.add_setup(parser)
    parser.add_argument("--all-projects", action="store_true", help="every project that has sessions on this machine")
    parser.add_argument("--summary", metavar="FILE", help="also write counts that hold nothing private, to share")
    parser.add_argument("--document", action="append", default=[], metavar="FILE", help="also look for it; repeatable")
    options.add_sessions(parser)
    parser.add_argument("--model", metavar="NAME", help="a part of the model's name")
    parser.add_argument("--branch", metavar="NAME", help="a name or a pattern")
    parser.add_argument("--all", action="store_true", help="show every document and violation")
    parser.add_argument("--fail-on-violation", action="store_true", help="exit 1 if a rule was broken")
    options.rare(parser).add_argument("--no-index", action="store_true", help="neither read nor write the index")
    options.rare(parser).add_argument("--atif", metavar="DIR", help="also write each log there as an ATIF trajectory")
    judging = parser.add_argument_group("rules that no pattern can check")
    judging.add_argument("--judge", action="store_true", help="send digests of the sessions to a model to judge")
    judging.add_argument("--judge-rule", action="append", default=[], metavar="FILE:LINE", help="only this; repeatable")
    judging.add_argument("--judge-agent", metavar="A", help="default: the agent of the newest session")
    judging.add_argument("--judge-api", choices=("anthropic", "openai"), help="call an endpoint instead")
    judging.add_argument("--judge-url", metavar="URL")
    judging.add_argument("--judge-model", metavar="NAME")
    judging.add_argument("--judge-login", metavar="VARIABLE", help="the variable that holds the key")
    judging.add_argument("--judge-max-tokens", type=int, metavar="N", help="of one reply from an endpoint")
    judging.add_argument(
        "--judge-prices", type=float, nargs=2, metavar=("IN", "OUT"), help="dollars for a million tokens"
    )
    judging.add_argument("--judge-sheet", metavar="CSV", help="hide the verdicts, and write a sample for you to label")
    judging.add_argument("--judge-labels", metavar="CSV", help="only compare that sheet's labels with the verdicts")
    spending.add_options(judging)
    corrections.add_options(parser)


def run(given: Namespace) -> int:
    setup = options.setup(given)
    if not given.start and len(given.paths) == 1 and _is_a_repository(given.paths[0]):
        given.folder = given.paths.pop()
    given.paths += given.logs
    if given.judge_labels:
        return _compare_labels(given, setup)
    if not given.judge and any(value for name, value in vars(given).items() if name.startswith("judge_")):
        raise InputError("the --judge-… options need --judge")
    only = SessionFilter(since=given.since, until=given.until, model=given.model, branch=given.branch)
    if corrections.is_wanted(given):
        return corrections.run(given, only)
    if given.all_projects:
        return _all_projects(given, setup, only)
    audit = heeded.audit(
        given.folder,
        setup,
        logs=given.paths,
        documents=given.document,
        only=only,
        index=not given.no_index,
        summary=given.summary,
        progress=output.progress_bar,
        announce=output.warn,
    )
    output.progress("")
    is_exported = _export(audit, given, setup) if given.atif else True
    if given.format != "json" and audit.conversations:
        output.write(audit_text(audit, output.style(), given.all))
    elif given.format != "json":
        output.write(team_text(audit.team, output.style(), given.all)[1:])
    if given.summary and audit.conversations:
        output.warn(f"wrote the counts of {counted(len(audit.conversations), 'session')} to {given.summary}")
    judged = _judge(given, audit) if given.judge and audit.sessions else None
    if given.format == "json":
        audit = replace(audit, inventory=judged.inventory) if judged else audit
        output.write_json({**asdict(audit), "judged": judged} if judged and not given.judge_sheet else audit)
    for cause in audit.unread if given.format == "json" or not audit.conversations else ():
        output.warn(cause)
    if given.judge and audit.conversations and not audit.sessions:
        raise MeasureError("a judge needs the sessions' logs, and there are only counts")
    if not (audit.conversations or (audit.team and audit.team.other_projects)):
        output.warn(options.no_session(setup, given.paths, only != SessionFilter(), given.folder))
        return NOT_MEASURED
    if not is_exported:
        return BAD_INPUT
    violated = any(rule.violated for rule in audit.rules) or (judged and any(rule.violated for rule in judged.rules))
    if given.fail_on_violation and violated:
        return FINDINGS
    is_incomplete = (given.fail_on_violation and audit.rules_left_out) or (judged and judged.waiting)
    return NOT_MEASURED if is_incomplete else FINE


def _is_a_repository(path: str) -> bool:
    """Return whether a path is a repository's root, and not a folder of logs that is kept in git."""
    return os.path.exists(os.path.join(path, ".git")) and not any(".jsonl" in name for name in os.listdir(path))


def _all_projects(given: Namespace, setup: Setup, only: SessionFilter) -> int:
    from heeded.render.projects import projects_text

    if stray := [name for name in ("paths", "document", "atif", "judge") if getattr(given, name)]:
        named = "a path" if stray[0] == "paths" else f"--{stray[0]}"
        raise InputError(f"{named} is for one project, not for all. Leave out --all-projects, and run it in that one")
    audited = heeded.audit_projects(
        setup, only=only, index=not given.no_index, summary=given.summary, progress=output.progress_bar
    )
    output.progress("")
    if given.format == "json" or audited.projects:
        output.emit(given.format, audited, projects_text(audited, output.style(), given.all))
    if not audited.projects:
        raise MeasureError("no session was found in the agents' folders on this machine; `heeded audit` lists them")
    if given.summary:
        output.warn(f"wrote the counts to {given.summary}")
    is_broken = any(one.broken for one in audited.projects) or any(one.violated for one in audited.personal_rules)
    if given.fail_on_violation and is_broken:
        return FINDINGS
    return NOT_MEASURED if given.fail_on_violation and any(one.error for one in audited.projects) else FINE


def _export(audit: Audit, given: Namespace, setup: Setup) -> bool:
    """Export the logs, and return whether all were. The audit is shown either way."""
    try:
        written = heeded.export_atif(audit, given.atif, given.folder, setup)
    except InputError as error:
        output.warn(str(error))
        return False
    output.warn(f"wrote {len(written)} trajectories to {given.atif}")
    return True


def _judge(given: Namespace, audit: Audit) -> "JudgedRules":
    from heeded.followed.judge.endpoints import Judge
    from heeded.followed.judge.sessions import judge_audit
    from heeded.render.verdicts import coverage_sentence, judged_rules_text
    from heeded.runner.specs import Prices

    prices = given.judge_prices
    if prices and not all(0 <= price < float("inf") for price in prices):
        raise InputError("--judge-prices takes two numbers of 0 or more")
    judge = Judge(
        agent=given.judge_agent,
        api=given.judge_api,
        base_url=given.judge_url,
        model=given.judge_model,
        login=given.judge_login,
        max_tokens=given.judge_max_tokens,
        prices=Prices(input=prices[0], output=prices[1]) if prices else None,
    )
    sheet, setup = given.judge_sheet, options.setup(given)
    judged = judge_audit(
        audit, spending.terms(given), given.folder, setup, judge=judge, rules=given.judge_rule, sheet=sheet
    )
    output.progress("")
    if sheet:
        output.warn(
            f"wrote {sheet}, without the judge's verdicts. {coverage_sentence(judged)} Write followed, "
            "violated, n/a or "
            "unsure under label, and give the sheet to `heeded audit --judge-labels`."
        )
    elif given.format != "json":
        output.write(["", *output.style().wrap(inventory_sentence(judged.inventory))])
        output.write(judged_rules_text(judged, output.style(), given.all))
    return judged


def _compare_labels(given: Namespace, setup: Setup) -> int:
    from heeded.render.verdicts import judge_agreement_text

    result = heeded.judge_agreement(given.judge_labels, setup)
    if given.format == "json":
        output.write_json(result)
    else:
        output.write(judge_agreement_text(result, output.style()))
    return FINE
