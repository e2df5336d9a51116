import os
import subprocess
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heeded.model.errors import OverLimit
from heeded.text import lines
from heeded.text.front_matter import parse_yaml, passed_limit
from heeded.text.globs import gitignore_matcher, shell_matcher, split_commas
from heeded.text.markdown import spans
from heeded.text.mentions import mentions
from heeded.text.outline import headings_around
from heeded.text.secrets import redact
from heeded.text.settings import SettingsError, parse_json, parse_toml


@pytest.mark.parametrize(
    ("yaml", "cause", "line"),
    [
        ("a: 1\nb: x: y\n", "mapping values are not allowed", 2),
        ("a: 1\r\nglobs: *.ts\r\n", "alias", 2),
        ("a: 1\nb: [x,\n  y]\na: 2\nc: 3\n", 'duplicate key "a"', 4),
        ("a:\n  b: 1\n  b: 2\n", 'duplicate key "b"', 3),
        ("a: 1\nb: \x1b\nc: 3\n", "control characters", 2),
        ("a: 1\nb: {{x}}\n", "keys are not supported", 2),
    ],
)
def test_a_yaml_error_names_its_cause_and_line(yaml, cause, line):
    parsed = parse_yaml(yaml)
    assert cause in parsed.error
    assert (parsed.value, parsed.line) == (None, line)


def test_yaml_is_version_1_2_with_merge_keys():
    value = parse_yaml("a: &a {b: off, c: 1}\nd: {<<: [*a, {b: x, e: 3}], c: 2}\n").value
    assert value["d"] == {"b": "off", "c": 2, "e": 3}
    assert parse_yaml("a: [x\u2028y]\nb: x\x85y\n").value == {"a": ["x\u2028y"], "b": "x\x85y"}


@pytest.mark.parametrize(
    ("yaml", "limit"),
    [
        ("a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12)), "aliases"),
        (f"a: &a {'x' * 50_000}\nb: &b [{'*a,' * 1000}]\nc: [{'*b,' * 900}]", "aliases"),
        (f"a: &a {'x' * 40_000}\nb: *a", "aliases"),
        ("a: " + "[" * 5000, "opening brackets"),
        ("a: " + "[" * 1000, "128 levels"),
        ("- " * 1000, "128 levels"),
    ],
    ids=range(6),
)
def test_yaml_past_its_limits_is_refused(yaml, limit):
    assert limit in passed_limit(yaml)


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


def test_the_gitignore_dialect_agrees_with_git(tmp_path):
    parts = ["a", "*", "**", "*.x", "a*", ".a", "?", "[!a]", "\\*", "{a,b}", "[[:alpha:]]", "a\\"]
    globs = [*parts, *map("/".join, product(parts[:-1], repeat=2))]
    patterns = [form.format(glob) for glob in globs for form in ("{}", "/{}", "{}/")]
    names = ["a", "b", "a.x", ".a", "*"]
    paths = ["/".join(each) for length in (1, 2, 3) for each in product(names, repeat=length)][::2]
    expected = set()
    for number, pattern in enumerate(patterns):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / ".gitignore").write_text(pattern + "\n")
        expected |= {f"{number}/{path}" for path in paths if gitignore_matcher((pattern,))(path)}
    asked = "\0".join(f"{number}/{path}" for number in range(len(patterns)) for path in paths)
    options = {"cwd": tmp_path, "env": {"PATH": os.environ["PATH"]}, "text": True, "capture_output": True}
    subprocess.run(["git", "init"], check=True, **options)
    ignored = subprocess.run(["git", "check-ignore", "-z", "--stdin"], input=asked, check=True, **options)
    assert set(ignored.stdout.split("\0")[:-1]) == expected


def test_a_pattern_for_a_file_outranks_one_for_its_folder():
    assert not gitignore_matcher(("docs/", "!docs/a.md"))("docs/a.md")
    assert gitignore_matcher(("*.md", "!docs/"))("docs/a.md")
    assert not gitignore_matcher(("docs", "!docs/old/"))("docs/old/a.md")
