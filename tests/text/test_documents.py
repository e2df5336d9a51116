import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heeded.model.errors import OverLimit
from heeded.text import globs, lines
from heeded.text.front_matter import parse_with_library, parse_yaml
from heeded.text.globs import gitignore_matcher, shell_matcher, split_commas
from heeded.text.markdown import spans
from heeded.text.mentions import mentions
from heeded.text.outline import count_instructions, headings_around
from heeded.text.secrets import redact
from heeded.text.settings import SettingsError, parse_json, parse_toml

VALUES = st.lists(
    st.sampled_from(
        ["a", "é", " ", ": ", ":", "#", " #", "'", '"', "true", "null", "1", ">", ">-", "|", "*", "[", "]", ",", "- "]
    ),
    max_size=4,
).map("".join)
YAML_LINES = st.builds(
    "{}{}{}".format, st.sampled_from(["", "", "  ", " "]), st.sampled_from(["a: ", "b: ", "c:", "- ", "", "# "]), VALUES
)


@settings(max_examples=1500)
@given(st.lists(YAML_LINES, max_size=4), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_the_quick_yaml_path_agrees_with_the_library(yaml_lines, newline, closed):
    yaml = newline.join(yaml_lines) + (newline if closed else "")
    assert repr(parse_yaml(yaml)) == repr(parse_with_library(yaml))


def test_yaml_past_its_limits_is_refused():
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))
    assert "aliases" in parse_yaml(bomb).error
    assert parse_yaml("a: " + "[" * 5000).error


@pytest.mark.parametrize(
    ("source", "sent", "expected"),
    [
        ("a\nb\n", "a\nb", ((1, 2),)),
        ("a\nbc\nd\n", "a\nb", ((1, 1),)),
        ("a\nbc\nd\n", "a\nbc", ((1, 2),)),
        ("a\r\nbc\r\nd\r\n", "a\r\nbc\r\n", ((1, 2),)),
        ("a\n日本\n", "a\n日\ufffd", ((1, 1),)),
        ("---\nk: v\n---\na\n---\nb\n", "a\n---\nb\n", ((4, 6),)),
        ("a\n\n<!-- x -->\n\nb\n", "a\n\nb", ((1, 2), (5, 5))),
        ("<!-- x --> a\nb\n", "a\nb", ((1, 2),)),
    ],
)
def test_sent_lines(source, sent, expected):
    assert lines.sent_lines(source, sent) == expected


@given(st.lists(st.booleans(), min_size=1, max_size=12))
def test_lines_taken_out_are_found_missing(keep):
    source = [f"rule {number}." for number in range(len(keep))]
    sent = "\n".join(line for line, kept in zip(source, keep, strict=True) if kept)
    expected = {number for number, kept in enumerate(keep, 1) if kept}
    assert lines.numbers(lines.sent_lines("\n".join(source), sent)) == expected


def test_markdown_offsets_count_characters():
    source = "日本 `code` é\n\n<!-- note -->\n\n[a](b.md)"
    found = {span.kind: source[span.start : span.end] for span in spans(source)}
    assert (found["code_span"], found["html_block"], found["link"]) == ("`code`", "<!-- note -->\n", "[a](b.md)")


def test_mentions_are_documents_and_not_urls_or_patterns():
    text = "See docs/a.md.\n`b.mdx`, [c](../c.md#top), https://x.test/d.md, docs/*.md, **e.md**, f.md5, <topic>.md"
    assert [(one.target, one.line) for one in mentions(text)] == [
        ("docs/a.md", 1),
        ("b.mdx", 2),
        ("../c.md", 2),
        ("e.md", 2),
    ]


def test_outline_leaves_code_out():
    text = "# One\nA rule\nover two lines.\n- item\n- item\n```\n# not a heading\n- x\n```\n## Two\n"
    assert count_instructions(text) == 3
    assert headings_around(text, 3) == ("One", ["Two"])
    assert headings_around(text, 10) == (None, ["Two"])


def test_glob_dialects_differ():
    assert gitignore_matcher(("*.ts",))("src/a.ts")
    assert not shell_matcher(("*.ts",))("src/a.ts")
    assert shell_matcher(("src/*.{ts,js}",))("src/a.js")
    with pytest.raises(OverLimit, match="1,000 alternatives"):
        shell_matcher(("{1..99}{1..99}",))
    assert split_commas("a/{b,c}, d") == ["a/{b,c}", "d"]


def test_settings_errors_give_the_line_and_not_the_text():
    assert parse_json('{"u": "a//b", /* c */ "l": [1,],} // d', comments=True, trailing_commas=True) == {
        "u": "a//b",
        "l": [1],
    }
    for parse, text in ((parse_json, '{\n"key": hunter2}'), (parse_toml, "a = 1\nkey = hunter2")):
        with pytest.raises(SettingsError) as raised:
            parse(text)
        assert (raised.value.line, "hunter2" in str(raised.value)) == (2, False)


@pytest.mark.parametrize(
    "text",
    [
        "plain hunter2hunter2",
        'api_key = "zzhunter2zz"',
        "https://me:hunter2@host/",
        "Bearer hunter2abc",
        "sk-" + "hunter2" * 3,
    ],
)
def test_secrets_are_masked(text):
    assert "hunter2" not in redact(text, {"MY_TOKEN": "hunter2hunter2"})


@settings(max_examples=1500)
@given(
    st.lists(st.sampled_from(["a", "B", "*", "**", "*.x", "a*", ".a"]), min_size=1, max_size=3).map("/".join),
    st.lists(st.sampled_from(["a", "b", "a.x", ".a", ".x", "..", ""]), min_size=1, max_size=4).map("/".join),
    st.booleans(),
)
def test_the_quick_glob_paths_agree_with_the_libraries(pattern, path, fold):
    patterns = (pattern,)
    assert shell_matcher(patterns, ignore_case=fold)(path) == globs.shell_matcher_of_library(patterns, True, fold)(path)
    assert gitignore_matcher(patterns, ignore_case=fold)(path) == globs.gitignore_matcher_of_library(patterns, fold)(
        path
    )
