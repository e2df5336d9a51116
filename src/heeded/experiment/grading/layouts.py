"""The projects that trials started from. Each is stored once, to grade a trial after its design changed."""

from msgspec import Struct

from heeded.experiment.records import FORMAT
from heeded.experiment.specs import Layout
from heeded.experiment.store import Store, read_record, write_record
from heeded.experiment.study import Study
from heeded.experiment.trials.masking import Masker


class Kept(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    layout: Layout = Layout()
    is_whole: bool
    """False if a secret was masked in it, so that it no longer builds the same project."""


def keep_layouts(study: Study, store: Store) -> None:
    for name, layout in study.layouts.items():
        if not (path := store.folder / "layouts" / f"{name}.json").exists():
            masked = Masker([study.variables], {}).layout(layout)
            write_record(path, Kept(layout=masked, is_whole=masked == layout))


def layout_named(study: Study, store: Store, name: str) -> Kept:
    if name in study.layouts:
        return Kept(layout=study.layouts[name], is_whole=True)
    return read_record(store.folder / "layouts" / f"{name}.json", Kept) or Kept(is_whole=False)
