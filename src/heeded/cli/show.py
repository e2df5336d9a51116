"""examples:
heeded show --agent A                       the start-up text
heeded show --agent A --touch src/app.py    also what reading that file brings
"""

from argparse import ArgumentParser, Namespace

import heeded
from heeded.cli import FINE, options, output
from heeded.render.scans import unknown_note
from heeded.render.traces import shown_text


def configure(parser: ArgumentParser) -> None:
    options.add_folder(parser)
    options.add_setup(parser)
    options.add_steps(parser, "suppose that the model runs it; repeatable")


def run(given: Namespace) -> int:
    shown = heeded.show(given.folder, options.setup(given), touch=given.touch, shell=given.shell, prompt=given.prompt)
    if given.format == "json":
        output.write_json(shown)
        return FINE
    output.write(shown_text(shown, output.style()))
    for note in shown.record.notes:
        output.warn(note)
    if unknown := unknown_note(shown.record):
        output.warn(unknown)
    elif not shown.passages and shown.record.starts:
        output.warn("none of your text reaches this agent's model; `heeded scan` says why")
    return FINE
