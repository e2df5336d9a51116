"""examples:
heeded records                   newest first
heeded records show 3fa2         one record, to paste into a bug report
heeded records show --cost       its first request, by source
heeded records prune --days 30   remove the older ones
heeded records schema            the JSON Schema of a record file
"""

from argparse import ArgumentParser, Namespace

import heeded
from heeded.cli import FINE, options, output
from heeded.loaded.record.files import read_records, record_schema, records_text
from heeded.loaded.record.store import Store, StoredRecord
from heeded.model.errors import InputError
from heeded.model.record import SCHEMA
from heeded.project.setup import Setup
from heeded.project.wording import counted
from heeded.render.context import COUNTING, context_text
from heeded.render.gates import records_table


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "show", "prune", "schema"), default="list")
    parser.add_argument("id", nargs="?", help="for show: a record's id, or its start (default: the newest)")
    options.add_setup(parser)
    parser.add_argument("--cost", action="store_true", help="show: the sources of the first request, with their sizes")
    parser.add_argument("--keep", type=int, metavar="N", help="prune: keep the newest N")
    parser.add_argument("--days", type=options.positive, metavar="D", help="prune: keep those of the last D days")
    options.add_dry_run(parser, "prune: say how many would go")


def run(given: Namespace) -> int:
    if given.id is not None and given.action != "show":
        raise InputError(f"only `records show` takes an id; `records {given.action}` acts on all")
    if (given.keep, given.days) != (None, None) and given.action != "prune":
        raise InputError("--keep and --days belong to `records prune`")
    if given.cost and given.action != "show":
        raise InputError("--cost belongs to `records show`")
    setup = options.setup(given)
    if given.action == "schema":
        output.write_json(record_schema())
    elif given.cost and given.format == "text":
        for record in read_records(_path_of(given.id, setup)):
            counting = ["", *output.style().wrap(COUNTING)] if record.context else []
            output.write([*context_text(record, output.style(), every_part=True), *counting])
    elif given.action == "show":
        output.write([records_text(read_records(_path_of(given.id, setup))).rstrip("\n")])
    elif given.action == "prune":
        removed = heeded.prune_records(setup, keep=given.keep, days=given.days, write=not given.dry_run)
        _print(
            given.format,
            removed,
            [f"{'Would remove' if given.dry_run else 'Removed'} {counted(len(removed), 'record')}."],
        )
    else:
        stored = heeded.records(setup, announce=output.warn)
        _print(given.format, stored, records_table(stored, output.style()))
    return FINE


def _print(form: str, stored: list[StoredRecord], lines: list[str]) -> None:
    output.emit(form, {"schema": SCHEMA, "records": [one.record for one in stored]}, lines)


def _path_of(start_of_id: str | None, setup: Setup) -> str:
    if start_of_id is None:
        path = next((one.path for one in heeded.records(setup, announce=output.warn)), None)
    else:
        path = Store(setup.variables).find(start_of_id)
    if path is None:
        raise InputError("there is no such record; `heeded records` lists them")
    return path
