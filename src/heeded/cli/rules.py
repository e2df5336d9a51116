"""examples:
heeded rules suggest --write    add checks drafted from the instruction files to heeded.toml
heeded rules suggest --brief    a task by which any assistant writes the other checks
heeded rules suggest --import answer.json --write
heeded rules suggest --with AGENT   ask through your own CLI, after showing the cost
heeded rules confirm --id no-push   keep a check for its instruction's new wording
heeded rules try --id no-push   one rule's verdict on each past session
heeded rules enforce            bring the agents' own deny rules and a hook in line with the rules
heeded rules enforce --warn --id no-push   let the call run, and tell the model the rule
heeded rules enforce --at-end   send the agent back once if it finishes without what a rule requires
heeded rules enforce --remove   take out all that heeded has put there

`heeded probe --guards --run-hooks` shows what the guards stop. `heeded rules guard` is what the hook calls.
"""

import json
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace

import heeded
from heeded.cli import FINDINGS, FINE, authoring, options, output
from heeded.model.errors import InputError, MeasureError
from heeded.model.record import SCHEMA
from heeded.project.wording import counted
from heeded.text.settings import require_known

_BLOCK = 2
_MODES = {
    "block": "refuse a call that goes against a rule (default: as before, else this)",
    "warn": "let the call run, and tell the model which rule it goes against",
    "at_end": "send the agent back once if it ends a turn without what a rule requires",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "action", nargs="?", choices=("suggest", "try", "confirm", "enforce", "guard"), default="suggest"
    )
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="suggest: instruction files; try: logs; confirm: FILE:LINE"
    )
    options.add_start(parser)
    options.add_setup(parser)
    parser.add_argument("--id", action="append", default=[], help="only this rule; repeatable")
    parser.add_argument("--write", action="store_true", help="suggest: add the new checks to heeded.toml")
    parser.add_argument("--all", action="store_true", help="suggest, try: show every rule")
    parser.add_argument(
        "--hook",
        action=BooleanOptionalAction,
        help="enforce: a hook that parses each call (default: as before, else on)",
    )
    modes = parser.add_mutually_exclusive_group()
    for mode, what in _MODES.items():
        modes.add_argument(_option(mode), dest="mode", action="store_const", const=mode, help=f"enforce: {what}")
    parser.add_argument(
        "--remove", action="store_true", help="enforce: take out heeded's guards, or those of --id or of a mode"
    )
    parser.add_argument(
        "--yes", "-y", action="store_true", help="confirm, enforce: apply unasked; --with: accept the cost"
    )
    options.add_dry_run(parser)
    authoring.add_options(parser)


def run(given: Namespace) -> int:
    for option, action in (("write", "suggest"), ("remove", "enforce")):
        if getattr(given, option) and given.action != action:
            raise InputError(f"--{option} belongs to `heeded rules {action}`")
    if given.mode and given.action not in ("enforce", "guard"):
        raise InputError(f"{_option(given.mode)} belongs to `heeded rules enforce`")
    if authoring.is_wanted(given):
        return authoring.run(given)
    actions = {"suggest": _suggest, "try": _try, "confirm": _confirm, "enforce": _enforce, "guard": _guard}
    return actions[given.action](given)


def _option(mode: str) -> str:
    return f"--{mode.replace('_', '-')}"


def _enforce(given: Namespace) -> int:
    from heeded.render.fixes import changes_text, diff_lines
    from heeded.render.inventory import inventory_sentence

    setup, as_text = options.setup(given), given.format == "text"
    plan = heeded.enforce(given.folder, setup, ids=given.id, mode=given.mode, hook=given.hook, remove=given.remove)
    if as_text:
        output.write(output.style().wrap(inventory_sentence(plan.inventory)) if plan.inventory else [])
        output.write(changes_text(plan.notes, plan.changes, plan.root, output.style()))
    applied = bool(plan.changes) and not given.dry_run and (given.yes or (as_text and output.confirmed()))
    if applied:
        heeded.enforce(
            given.folder, setup, ids=given.id, mode=given.mode, hook=given.hook, remove=given.remove, apply=True
        )
    if as_text:
        done = "Removed." if given.remove else "Written. `heeded probe --guards --run-hooks` shows what they stop."
        output.write([done if applied else "Nothing was changed."])
    else:
        diff = "".join(f"{line}\n" for line in diff_lines(plan.changes, plan.root))
        output.write_json(
            {"schema": SCHEMA, "applied": applied, "diff": diff, "notes": plan.notes, "inventory": plan.inventory}
        )
    return FINDINGS if plan.changes and not applied else FINE


def _confirm(given: Namespace) -> int:
    from heeded.render.inventory import confirmations_text

    if len(given.paths) > 1:
        raise InputError("`heeded rules confirm` takes one FILE:LINE")
    setup, place, as_text = options.setup(given), next(iter(given.paths), None), given.format == "text"
    found = heeded.confirm_rules(given.folder, setup, ids=given.id, place=place)
    if as_text:
        output.write(confirmations_text(found, output.style()))
    may_apply = bool(found.rules) and not given.dry_run
    applied = may_apply and (given.yes or (as_text and output.confirmed("Do these checks still fit?")))
    if applied:
        heeded.confirm_rules(given.folder, setup, ids=given.id, place=place, write=True)
    done = "Confirmed in heeded.toml." if applied else "Nothing was changed."
    output.emit(given.format, {"schema": SCHEMA, "applied": applied, "rules": found.rules, "lost": found.lost}, [done])
    return FINDINGS if found.lost or (found.rules and not applied) else FINE


def _guard(given: Namespace) -> int:
    from heeded.followed.guards.hook import HookAnswer, answer
    from heeded.followed.guards.state import guards_of

    if given.mode == "at_end":
        return _guard_turn_end(given)
    setup = options.setup(given)
    guards = guards_of(setup.single())
    try:
        said = answer(setup, given.id, json.load(sys.stdin.buffer), warn=given.mode == "warn")
    except Exception as error:
        # Any other way out could end in exit code 2, which would block every call.
        said = HookAnswer(warning=f"heeded: the guard could not judge this call: {error}")
    if said.refusal:
        output.tell(said.refusal)
        return _BLOCK
    if reply := guards.reply(said.question, said.warning, said.reminder):
        output.write_json(reply)
    return FINE


def _guard_turn_end(given: Namespace) -> int:
    from heeded.agents.shared.guards import end_reply
    from heeded.followed.guards.turn_end import EndAnswer, end_answer

    try:
        said = end_answer(options.setup(given), given.id, json.load(sys.stdin.buffer))
    except Exception as error:
        said = EndAnswer(warning=f"heeded: the end of the turn was not checked: {error}")
    if reply := end_reply(said.reminder, said.warning):
        output.write_json(reply)
    return FINE


def _suggest(given: Namespace) -> int:
    from heeded.render.inventory import inventory_sentence

    setup, write = options.setup(given), given.write and not given.dry_run
    suggestions = heeded.suggest_rules(given.folder, setup, files=given.paths, write=write, everything=given.all)
    if given.format == "json":
        output.write_json(suggestions)
        return FINE
    output.warn(inventory_sentence(suggestions.inventory))
    output.write(suggestions.toml.splitlines())
    if suggestions.unlisted:
        output.warn(f"--all also lists the {suggestions.unlisted:,} rules and doubtful drafts that are left out")
    if suggestions.known:
        output.warn(f"left out {counted(suggestions.known, 'rule')} that heeded.toml has already")
    for path in suggestions.personal:
        output.warn(f"left out your own rules, since heeded.toml is shared; `heeded rules suggest {path}` shows them")
    if not (suggestions.toml or suggestions.personal):
        output.warn("no new check could be drafted with confidence")
    elif given.write and suggestions.toml:
        output.warn(f"{'added' if write else 'would add'} this to heeded.toml")
    return FINE


def _try(given: Namespace) -> int:
    from heeded.render.audits import verdicts_text

    logs = [*given.paths, *given.logs]
    audit = heeded.audit(
        given.folder, options.setup(given), logs=logs, progress=output.progress_bar, announce=output.warn
    )
    output.progress("")
    for identity in given.id:
        require_known("rule", identity, [rule.id for rule in audit.rules], "--id")
    if not audit.sessions:
        raise MeasureError(options.no_session(options.setup(given), logs, False, given.folder))
    verdicts = [
        (one.path, verdict)
        for one in audit.conversations
        for verdict in one.verdicts
        if verdict.rule in (given.id or [verdict.rule]) and not one.summary
    ]
    listed = [{"session": path, "verdict": verdict} for path, verdict in verdicts]
    lines = verdicts_text(audit, [verdict for _, verdict in verdicts], output.style(), given.all or bool(given.id))
    output.emit(given.format, {"schema": SCHEMA, "verdicts": listed, "inventory": audit.inventory}, lines)
    return FINE
