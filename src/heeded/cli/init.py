"""examples:
heeded init                                write heeded.toml at the repository's root
heeded init --agent NAME --agent OTHER     for the agents that the team uses
heeded init --dry-run                      show it, and write nothing
"""

from argparse import ArgumentParser, Namespace

import heeded
from heeded.cli import FINE, options, output
from heeded.render.style import safe_lines


def configure(parser: ArgumentParser) -> None:
    options.add_folder(parser)
    options.add_setup(parser)
    parser.add_argument("--dry-run", "--print", dest="print", action="store_true", help="show it, and write nothing")


def run(given: Namespace) -> int:
    settings = heeded.init(given.folder, options.setup(given), write=not given.print)
    output.emit(given.format, settings, [safe_lines(settings.text.rstrip())])
    if settings.written:
        output.warn(f"wrote {settings.path}. Next, `heeded lock` pins the loads and `heeded check` gates CI on them.")
    return FINE
