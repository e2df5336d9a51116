"""What a report shows."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from heeded.api.audits import audit
from heeded.api.loads import scan
from heeded.scanning.setup import DEFAULT, Setup
from heeded.scanning.worlds import StrPath

if TYPE_CHECKING:
    from heeded.auditing.audit import Filter
    from heeded.auditing.overview import Overview


def overview(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    logs: Sequence[StrPath] = (),
    only: "Filter | None" = None,
    index: bool = True,
    progress: Callable[[int, int], None] | None = None,
) -> "Overview":
    """A scan joined with an audit of the repository's sessions, or of `logs`: every line through the four stages."""
    from heeded.auditing.overview import overview_of

    audited = audit(logs, folder, setup, only=only, index=index, progress=progress)
    return overview_of(setup.open(folder), scan(folder, setup), audited)
