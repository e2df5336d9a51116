"""examples:
heeded selfcheck                               every installed agent
heeded selfcheck --agent A --agent-version V   fetch that release and check it
"""

from argparse import ArgumentParser, Namespace

import heeded
from heeded.cli import FINDINGS, FINE, NOT_MEASURED, options, output
from heeded.render.probes import selfcheck_text


def configure(parser: ArgumentParser) -> None:
    options.add_setup(parser)
    options.add_program(parser)
    parser.add_argument("--case", action="append", default=[], metavar="ID", help="replay only this case; repeatable")
    parser.add_argument("--jobs", type=int, default=2, metavar="N", help="agents at once (default: 2)")


def run(given: Namespace) -> int:
    result = heeded.selfcheck(
        options.setup(given),
        program=given.bin,
        cases=given.case,
        jobs=given.jobs,
        announce=output.warn,
        progress=output.progress,
    )
    output.progress("")
    output.emit(given.format, result, selfcheck_text(result, output.style()))
    for one in result.unmeasured:
        output.warn(one.cause)
    if any(one.changed for one in result.agents):
        return FINDINGS
    return NOT_MEASURED if result.unmeasured or any(one.not_run for one in result.agents) else FINE
