"""examples:
heeded probe                                every installed agent
heeded probe --agent A --touch src/app.py   also what reading that file brings
heeded probe --run-hooks --cost             all that a session starts with, by source
heeded probe --agent A --agent-version V    fetch that release and try it
"""

from argparse import ArgumentParser, Namespace

import heeded
from heeded.cli import FINDINGS, FINE, NOT_MEASURED, options, output
from heeded.model.errors import InputError
from heeded.project.setup import Setup
from heeded.render.gates import matrix_text
from heeded.render.probes import contexts_text, guards_text
from heeded.render.scans import report_text


def configure(parser: ArgumentParser) -> None:
    options.add_folder(parser)
    options.add_setup(parser)
    options.add_program(parser)
    options.add_report(parser)
    options.add_steps(parser, "the model really runs it, if the agent permits; repeatable")
    parser.add_argument("--skill", metavar="NAME", help="the model uses this skill")
    parser.add_argument("--subagent", metavar="NAME", help="measure what this subagent gets")
    parser.add_argument(
        "--run-hooks", action="store_true", help="let hooks, MCP servers and plugins run, the repository's too"
    )
    parser.add_argument("--cost", action="store_true", help="show every source of the first request, with its size")
    parser.add_argument("--matrix", action="store_true", help="under each condition that splits teams")
    parser.add_argument(
        "--guards", action="store_true", help="try each forbidden act, in a copy with stand-in commands"
    )
    options.add_timeout(parser)


def run(given: Namespace) -> int:
    scripted = given.touch or given.shell or given.prompt or given.skill or given.subagent
    if given.matrix and (scripted or given.guards or given.run_hooks):
        raise InputError("--matrix measures plain start-ups: it takes no step, --prompt, --guards or --run-hooks")
    if given.cost and (given.matrix or given.guards):
        raise InputError("--cost shows one probe's first request: it takes no --matrix or --guards")
    if given.guards and scripted:
        raise InputError("--guards scripts its own runs: it takes no step or --prompt")
    setup = options.setup(given)
    if given.guards:
        return _guards(given, setup)
    if given.matrix:
        matrix = heeded.matrix(
            given.folder, setup, probe=True, program=given.bin, timeout=given.timeout, announce=output.warn
        )
        output.emit(given.format, matrix, matrix_text(matrix, output.style()))
        return FINDINGS if matrix.fails() else FINE
    report = heeded.probe(
        given.folder,
        setup,
        program=given.bin,
        touch=given.touch,
        shell=given.shell,
        prompt=given.prompt,
        skill=given.skill,
        subagent=given.subagent,
        run_hooks=given.run_hooks,
        timeout=given.timeout,
        announce=output.warn,
    )
    text = contexts_text(report, output.style()) if given.cost else report_text(report, output.style(), given.all)
    output.emit(given.format, report, text)
    for one in report.unmeasured:
        output.warn(one.cause)
    if report.unmeasured:
        return NOT_MEASURED
    return FINDINGS if report.fails(given.fail_on) else FINE


def _guards(given: Namespace, setup: Setup) -> int:
    report = heeded.probe_guards(
        given.folder, setup, program=given.bin, run_hooks=given.run_hooks, timeout=given.timeout, announce=output.warn
    )
    output.emit(given.format, report, guards_text(report, output.style()))
    return FINDINGS if any(attempt.outcome == "got_through" for attempt in report.attempts) else FINE
