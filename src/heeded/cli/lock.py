"""examples:
heeded lock            then commit heeded.lock, and run `heeded check` in CI
heeded lock --hashes   also fail when a rule is reworded
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from heeded.api import gates
from heeded.cli import FINE, options, output
from heeded.model.record import SCHEMA
from heeded.scanning.wording import counted, listed


def configure(parser: ArgumentParser) -> None:
    options.add_folder(parser)
    options.add_setup(parser)
    parser.add_argument("--hashes", action=BooleanOptionalAction, help="pin the text too (default: as before, else no)")
    parser.add_argument("--no-baseline", action="store_true", help="let today's findings fail the check")


def run(given: Namespace) -> int:
    lock = gates.lock(given.folder, options.setup(given), hashes=given.hashes, baseline=not given.no_baseline)
    if given.format == "json":
        output.write_json({"schema": SCHEMA, "lock": lock})
        return FINE
    agents = listed(list(dict.fromkeys(pin.agent for pin in lock.pin)), 6)
    folders = counted(len({pin.cwd for pin in lock.pin}), "start folder")
    files = counted(len({one.path for one in lock.baseline}), "file")
    baseline = (
        f" Its baseline accepts today's findings in {files}, which `heeded` still shows." if lock.baseline else ""
    )
    said = f"Wrote heeded.lock for {agents}, from {folders}.{baseline} Commit it, and run `heeded check` in CI."
    output.write(output.style().wrap(said))
    return FINE
