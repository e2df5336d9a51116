"""Every fuzz target holds on its seeds, and on seeded mutations of them."""

import fuzzing
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

AWKWARD = [
    b"",
    b"\0",
    b"\r",
    b"\n",
    b"\xef\xbb\xbf",
    b"\xff",
    b"\\ud83d",
    b"\x1b[2J",
    b"null",
    b"[]",
    b"{}",
    b"-1",
    b'"',
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(AWKWARD) | st.binary(max_size=4)), max_size=4
)


@pytest.mark.parametrize("name", fuzzing.NAMES)
def test_a_target_holds_on_its_seeds(name):
    seeds = list(fuzzing.target(name).seeds())
    assert seeds
    for seed in seeds:
        fuzzing.target(name).check(seed)


@pytest.mark.parametrize("name", fuzzing.NAMES)
def test_a_target_holds_on_mutations(name):
    seeds = list(fuzzing.target(name).seeds())

    @settings(suppress_health_check=list(HealthCheck))
    @given(st.integers(0, len(seeds) - 1), EDITS)
    def holds(index, edits):
        data = seeds[index]
        for place, removed, inserted in edits:
            at = int(place * len(data))
            data = data[:at] + inserted + data[at + removed :]
        fuzzing.target(name).check(data)

    holds()
