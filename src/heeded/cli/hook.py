"""examples:
heeded hook install                     for every session of each installed agent
heeded hook install --project --edits   for this project, and warn the agent of lost edits
heeded hook uninstall

`heeded hook run` is what the agent calls.
"""

import contextlib
import json
import sys
from argparse import ArgumentParser, Namespace

import heeded
from heeded.cli import FINE, options, output
from heeded.model.record import SCHEMA


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=("install", "uninstall", "run"))
    options.add_start(parser)
    options.add_setup(parser)
    options.add_dry_run(parser)
    parser.add_argument("--project", action="store_true", help="in this project's settings, not in your own")
    parser.add_argument("--edits", action="store_true", help="tell the agent when a rule it has written will not load")


def run(given: Namespace) -> int:
    if given.action == "run":
        # Stray output would reach the model, and a failure must not reach the session.
        with contextlib.suppress(Exception):
            _answer(given)
        return FINE
    install = given.action == "install"
    changes = heeded.set_hooks(
        given.folder,
        options.setup(given),
        install=install,
        in_project=given.project,
        edits=given.edits,
        write=not given.dry_run,
    )
    if given.format == "json":
        output.write_json({"schema": SCHEMA, "hooks": changes})
        return FINE
    for one in changes:
        if install:
            runs = "already runs" if not one.changed else "would run" if given.dry_run else "now runs"
            said = f"{one.path} {runs} heeded at {', '.join(one.events)}. {one.note}"
        else:
            said = (
                f"{'would be ' * given.dry_run}removed from {one.path}."
                if one.changed
                else f"nothing to remove in {one.path}."
            )
        output.write(output.style().wrap(f"{one.agent}: {said}"))
    if install and not given.dry_run:
        output.write(["`heeded records` lists the sessions that follow."])
    return FINE


def _answer(given: Namespace) -> None:
    from heeded.loaded.record.hook import handle

    setup = options.setup(given)
    if reply := handle(setup.single(), json.load(sys.stdin.buffer), setup):
        output.write([json.dumps(reply)])
