"""Scan and probe agree on other people's repositories. Skipped where that data is not at hand."""

import posixpath

import pytest
from msgspec.structs import replace
from support import PROBED, REPOSITORIES, lay_out, probe, public_files

from heeded.agents import get_agent


@pytest.mark.parametrize("repository", REPOSITORIES)
@pytest.mark.parametrize("name", PROBED)
def test_scan_and_probe_agree(tmp_path, name, repository):
    files = public_files(repository)
    staged = lay_out(tmp_path, name, files)
    spec = get_agent(name).spec
    # The agents that start in under a second are probed from every folder with an instruction file.
    named = [path for path in files if spec.rank <= 2 and staged.world.places.kind_of(path) == "instructions"]
    for folder in sorted({"repo", *map(posixpath.dirname, named)}):
        world = replace(staged.world, cwd=f"{staged.root}/{folder}")
        measured = probe(name, replace(staged, world=world))
        record = measured.probed.record
        assert (folder, record.probe.disagreements, record.probe.unattributed) == (folder, (), ())
        assert record.digest == measured.predicted.record.digest
