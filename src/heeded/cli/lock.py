"""examples:
heeded lock                     then commit it, and run `heeded check` in CI
heeded lock --hashes            fail on every change, down to a comma
heeded lock --accept-findings   let new findings pass the check too
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from heeded.cli import FINE, options, output
from heeded.loaded.compare.locking import write_lock
from heeded.render.gates import new_lock_text


def configure(parser: ArgumentParser) -> None:
    options.add_folder(parser)
    options.add_setup(parser)
    options.add_dry_run(parser)
    parser.add_argument("--hashes", action=BooleanOptionalAction, help="pin the text too (default: as before, else no)")
    parser.add_argument("--no-baseline", action="store_true", help="let today's findings fail the check")
    parser.add_argument(
        "--accept-findings",
        action=BooleanOptionalAction,
        help="add today's findings to the baseline (default: in a first lock only)",
    )


def run(given: Namespace) -> int:
    setup = options.setup(given)
    made = write_lock(
        given.folder, setup, given.hashes, not given.no_baseline, given.accept_findings, not given.dry_run
    )
    output.emit(given.format, made, new_lock_text(made, output.style(), not given.dry_run))
    return FINE
