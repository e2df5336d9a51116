"""Putting hooks into settings and taking them out again, and the lock that every such edit takes."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import heeded
from heeded.agents.shared.recording import HookEvents
from heeded.loaded.record.install import with_hooks
from heeded.text.settings import parse_json

EVENTS = HookEvents(edit="PostToolUse")
NAMES = ("SessionStart", "SessionEnd", "PostToolUse")
OURS = {"hooks": [{"command": "python -m heeded hook run "}]}
MINE = {"hooks": [{"command": "mine // no comment"}]}
GAPS = st.lists(st.sampled_from([" ", "\n", "\r\n", "\t", '/* a, "b" ] */', "// c }\n", "//\r\n"]), max_size=2)


@st.composite
def settings_files(draw):
    def gap():
        return "".join(draw(GAPS))

    def written(value):
        if isinstance(value, dict):
            inner = ",".join(f'{gap()}"{key}"{gap()}:{written(each)}' for key, each in value.items())
            return f"{gap()}{{{inner}{gap()}}}{gap()}"
        if isinstance(value, list):
            return f"{gap()}[{','.join(gap() + json.dumps(each) + gap() for each in value)}{gap()}]{gap()}"
        return gap() + json.dumps(value)

    hooks = st.dictionaries(st.sampled_from([*NAMES, "Stop"]), st.lists(st.just(MINE), max_size=2))
    values = draw(st.none() | st.fixed_dictionaries({}, optional={"model": st.just("x"), "hooks": hooks}))
    body = gap() if values is None else written(values)
    return draw(st.sampled_from(["", "\ufeff"])) + body + draw(st.sampled_from(["", "\n", "// last"]))


@given(settings_files(), st.lists(st.sets(st.sampled_from(NAMES), min_size=1), min_size=1, max_size=3))
@example(None, [set(NAMES), {"SessionEnd"}])
@example("", [set(NAMES)])
@example("{\n}\n", [set(NAMES), {"SessionEnd"}])
def test_uninstall_gives_back_the_same_bytes(before, installs):
    text = before
    for names in installs:
        text = with_hooks(text, EVENTS, dict.fromkeys(names, OURS))
        hooks = parse_json(text.removeprefix("\ufeff"), comments=True)["hooks"]
        # Last, since Codex remembers the approval of the user's own hooks by their place.
        assert {name for name, entries in hooks.items() if entries[-1:] == [OURS]} == names
    assert with_hooks(text, EVENTS, {}) == before


@pytest.mark.parametrize("before", [b"", b"{\n}\n", b"// caf\xe9", b'{"hooks": { /* none yet */ }}'])
def test_a_file_that_was_there_stays(tree, before):
    path = tree.write({"home/.claude/keep": ""}).home / ".claude/settings.json"
    path.write_bytes(before)
    for install in (True, False):
        assert heeded.set_hooks(tree.repo, tree.setup("claude"), install=install)[0].changed
    assert path.read_bytes() == before


def test_hooks_that_stand_first_or_were_laid_out_anew_are_removed():
    ours = json.dumps(OURS)
    first = f'{{\n  "hooks": {{\n    "SessionEnd": [{ours}],"SessionStart": [{ours}]}}\n}}\n'
    assert with_hooks(first, EVENTS, {}) is None
    commented = f'{{"hooks": {{"SessionStart": [ // ours\n{ours} /* a */, // mine\n1]}}}}'
    assert with_hooks(commented, EVENTS, {}) == '{"hooks": {"SessionStart": [ // ours\n /* a */ // mine\n1]}}'
    anew = json.dumps({"model": "x", **json.loads(first)}, indent=2)
    assert with_hooks(anew, EVENTS, {}) == json.dumps({"model": "x"}, indent=2)
