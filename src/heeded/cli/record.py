"""examples:
heeded record -- AGENT                    an interactive session
heeded record -o run.json -- AGENT ARGS   also write the record to a file

The exit code is the agent's.
"""

import os
import signal
import sys
from argparse import ArgumentParser, Namespace

import heeded
from heeded.cli import options, output
from heeded.cli.replacing import require_replaceable
from heeded.loaded.record.files import records_text
from heeded.model.errors import InputError
from heeded.project.wording import counted
from heeded.render.context import context_text
from heeded.render.style import Style
from heeded.system.writing import write_atomically


def configure(parser: ArgumentParser) -> None:
    options.add_setup(parser)
    parser.add_argument("--output", "-o", metavar="FILE", help="write the record here as well")
    parser.add_argument("--keep-text", action="store_true", help="also store each request, conversation included")


def run(given: Namespace) -> int:
    if given.output:
        require_replaceable(given.output, "record")
    # The thread that reads requests must not hold up the one that relays them.
    sys.setswitchinterval(0.0005)
    result = heeded.record(
        given.agent_arguments, ".", options.setup(given), keep_text=given.keep_text, announce=output.warn
    )
    record = result.record
    if record and record.run:
        files = counted(sum(load.reached for load in record.loads), "file")
        output.warn(f"recorded {record.run.id}: mode {record.mode}, {files}, {counted(record.run.turns, 'turn')}")
        if record.context and given.format == "text":
            output.tell("\n".join(context_text(record, Style(output.style().width))))
    if result.cause:
        lost = "stored without its text" if result.path else "not stored"
        output.warn(f"{lost if record else 'not recorded'}: {result.cause}")
    text = records_text([record] if record else [])
    try:
        if given.output and record:
            write_atomically(given.output, text.encode())
    except InputError as error:
        output.warn(str(error))
    if given.format == "json":
        output.write([text.rstrip("\n")])
    return _as_the_agent_ended(result.exit_code)


def _as_the_agent_ended(code: int) -> int:
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    return code if code >= 0 else 128 - code
