from heeded.render.style import Style


def test_a_japanese_name_keeps_the_columns_in_line():
    rows = [["file", "size"], ["規則.md", "1"], ["e\u0301.md", "2"], ["a.md", "3"]]
    assert Style().table(rows) == ["file     size", "規則.md  1", "e\u0301.md     2", "a.md     3"]


def test_a_wide_name_is_shortened_to_the_columns_that_there_are():
    assert Style(width=21).table([["file", "size"], ["規則" * 9 + ".md", "1"]])[1] == "規…規則規則.md   1"


def test_a_long_path_wraps_after_a_slash():
    assert Style(width=20).wrap("See packages/server/docs/AGENTS.md") == ["See", "packages/server/", "docs/AGENTS.md"]
