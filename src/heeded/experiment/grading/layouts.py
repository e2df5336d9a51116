"""The projects that trials started from. Each is stored once, to grade a trial after its design changed."""

from msgspec import Struct

from heeded.experiment.store import Results
from heeded.experiment.study import Study
from heeded.runner.masking import Masker
from heeded.runner.specs import Layout
from heeded.runner.storage import FORMAT, read_record, write_record


class StoredLayout(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    layout: Layout = Layout()
    is_whole: bool
    """False if a secret was masked in it, so that it no longer builds the same project."""


def keep_layouts(study: Study, store: Results) -> None:
    for name, layout in study.layouts.items():
        if not (path := store.folder / "layouts" / f"{name}.json").exists():
            masked = Masker([study.variables], {}).layout(layout)
            write_record(path, StoredLayout(layout=masked, is_whole=masked == layout))


def layout_named(study: Study, store: Results, name: str) -> StoredLayout:
    if name in study.layouts:
        return StoredLayout(layout=study.layouts[name], is_whole=True)
    return read_record(store.folder / "layouts" / f"{name}.json", StoredLayout) or StoredLayout(is_whole=False)
