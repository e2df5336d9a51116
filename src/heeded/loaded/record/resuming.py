"""Adding a resumed part of a session to its record."""

from msgspec.structs import replace

from heeded.model.record import LoadRecord, Resumption


def resumed(record: LoadRecord) -> LoadRecord:
    """The record at the start of a resumed part, of which nothing is known yet."""
    run = record.run
    assert run is not None
    return replace(record, run=replace(run, resumptions=(*run.resumptions, Resumption(run.turns + 1))))


def with_part(record: LoadRecord, part: LoadRecord) -> LoadRecord:
    """The record at the end of a resumed part. `part` counts its turns from 1, and holds only what was sent anew."""
    run = record.run
    assert run is not None and part.run is not None
    arrived = [replace(load, turn=run.turns + (load.turn or 1)) for load in part.loads if load.reached]
    # `loads` has one entry for a file: its first arrival, else why it never came.
    loads = {load.path: load for load in record.loads if load.reached}
    for load in (*arrived, *sorted((*record.loads, *part.loads), key=lambda load: load.path)):
        loads.setdefault(load.path, load)
    run = replace(
        run,
        turns=run.turns + part.run.turns,
        changed=tuple(dict.fromkeys(part.run.changed)),
        resumptions=(*run.resumptions[:-1], Resumption(run.turns + 1, tuple(arrived))),
    )
    return replace(record, loads=tuple(loads.values()), run=run)
