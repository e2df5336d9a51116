"""Thin skills, a first heeded.toml, and the demo."""

from typing import TYPE_CHECKING

from heeded.scanning.worlds import StrPath

if TYPE_CHECKING:
    from heeded.authoring.demo import Sample


def build_demo(folder: StrPath | None = None) -> "Sample":
    """Write the sample project and its scripted sessions into an empty folder, by default a new temporary one."""
    import os
    import tempfile

    from heeded.authoring.demo import build_sample

    return build_sample(tempfile.mkdtemp(prefix="heeded-demo-") if folder is None else os.fspath(folder))
