"""examples:
heeded probe                                every installed agent
heeded probe --agent A --touch src/app.py   also what reading that file brings
heeded probe --agent A --agent-version V    fetch that release and try it
"""

from argparse import ArgumentParser, Namespace

import heeded
from heeded.cli import FINDINGS, FINE, NOT_MEASURED, options, output
from heeded.model.errors import InputError
from heeded.render.scans import report_text


def configure(parser: ArgumentParser) -> None:
    options.add_folder(parser)
    options.add_setup(parser)
    options.add_program(parser)
    options.add_report(parser)
    options.add_steps(parser, "the model really runs it, if the agent permits; repeatable")
    parser.add_argument("--skill", metavar="NAME", help="the model uses this skill")
    parser.add_argument("--subagent", metavar="NAME", help="measure what this subagent gets")
    parser.add_argument("--run-hooks", action="store_true", help="let hooks, MCP servers and plugins run")
    parser.add_argument("--matrix", action="store_true", help="under each condition that splits teams")
    parser.add_argument(
        "--guards", action="store_true", help="try each forbidden act, in a copy with stand-in commands"
    )
    options.add_timeout(parser)


def run(given: Namespace) -> int:
    scripted = given.touch or given.shell or given.prompt or given.skill or given.subagent
    if given.matrix and (scripted or given.guards or given.run_hooks):
        raise InputError("--matrix measures plain start-ups: it takes no step, --prompt, --guards or --run-hooks")
    if given.guards and scripted:
        raise InputError("--guards scripts its own runs: it takes no step or --prompt")
    if given.guards:
        return _guards(given)
    if given.matrix:
        setup = options.setup(given)
        result = heeded.matrix(
            given.folder, setup, probe=True, program=given.bin, timeout=given.timeout, announce=output.warn
        )
        return output.write_matrix(result, given.format)
    report = heeded.probe(
        given.folder,
        options.setup(given),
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
    if given.format == "json":
        output.write_json(report)
    else:
        output.write(report_text(report, output.style(), given.all))
    for one in report.unmeasured:
        output.warn(one.cause)
    return NOT_MEASURED if report.unmeasured else FINDINGS if report.fails(given.fail_on) else FINE


def _guards(given: Namespace) -> int:
    from heeded.followed.guards.attempts import probe_guards
    from heeded.render.guards import guards_text

    report = probe_guards(
        given.folder,
        options.setup(given),
        program=given.bin,
        run_hooks=given.run_hooks,
        timeout=given.timeout,
        announce=output.warn,
    )
    if given.format == "json":
        output.write_json(report)
    else:
        output.write(guards_text(report, output.style()))
    return FINDINGS if any(attempt.outcome == "got_through" for attempt in report.attempts) else FINE
