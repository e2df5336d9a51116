"""examples:
heeded exp analyse study                  the conclusion, and what it rests on
heeded exp analyse study --all            with each cell's cost, turns and time
heeded exp analyse study --without tidy   the same, less a contested task
"""

from argparse import ArgumentParser, Namespace

import heeded
from heeded.cli import FINE, output
from heeded.render.analyses import analysis_text


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="show every cell")
    parser.add_argument("--without", action="append", default=[], metavar="TASK", help="leave it out; repeatable")


def run(given: Namespace) -> int:
    result = heeded.analyse_experiment(given.folder, rehearse=given.rehearse, without=given.without)
    output.emit(given.format, result, analysis_text(result, output.style(), given.all))
    return FINE
