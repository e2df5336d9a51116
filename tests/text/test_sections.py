import pytest
from hypothesis import given
from hypothesis import strategies as st

from heeded.text.lines import split
from heeded.text.sections import sections, with_subsections

TEXT = """Intro

# Title
## Build
```sh
# not a heading
```
### Flags
#hashtag
> # quoted

Tests
-----
Run them.
"""


@pytest.mark.parametrize("text", [TEXT, TEXT.replace("\n", "\r\n"), "\ufeff" + TEXT, TEXT.rstrip()])
def test_a_section_runs_to_the_next_heading(text):
    assert [tuple(each) for each in sections(text)] == [
        (1, 2, 0, "", ()),
        (3, 3, 1, "Title", ()),
        (4, 7, 2, "Build", ("Title",)),
        (8, 11, 3, "Flags", ("Title", "Build")),
        (12, 14, 2, "Tests", ("Title",)),
    ]


def test_subsections_end_at_a_heading_of_the_same_level():
    every = sections(TEXT)
    assert [each.heading for each in with_subsections(every, 2)] == ["Build", "Flags"]
    assert [each.heading for each in with_subsections(every, 0)] == [""]


@given(st.lists(st.sampled_from(["# a", "## b", "text", "", "```", "---", "===", "<!--", "-->", "\r", "\n", "\n"])))
def test_every_line_is_in_one_section(pieces):
    text = "".join(pieces)
    covered = [line for each in sections(text) for line in range(each.first, each.last + 1)]
    assert covered == list(range(1, len(split(text)) + 1))
