"""A settings file into which hooks are put, and from which they are taken again."""

from heeded.agents.shared.recording import HookEvents
from heeded.loaded.record.install import with_hooks
from heeded.text.settings import SettingsError, parse_json

EVENTS = HookEvents()
OURS = {"hooks": [{"command": "python -m heeded hook run "}]}


def seeds():
    yield b"{}"
    yield b"// only a comment"
    yield b'\xef\xbb\xbf{\r\n\t"model": "x" // mine\r\n}\r\n'
    yield b'{"hooks": 1, /* a, "b" */ "hooks": {"SessionStart": [{"hooks": [{"command": "mine"}]}], "Stop": []}}'
    yield b'{"hooks": 1, "hooks": {"SessionStart": []}}'
    yield b'{"hooks": {"SessionStart": [{"hooks": [{"command": "mine"}]}], "SessionStart": []}}'


def check(data):
    text = data.decode(errors="surrogateescape")
    if "heeded" in text:
        return
    wanted = {EVENTS.start: OURS, EVENTS.end: OURS}
    try:
        installed = with_hooks(text, EVENTS, wanted)
    except SettingsError:
        return
    assert parse_json(installed.removeprefix("\ufeff"), comments=True)["hooks"][EVENTS.start][-1] == OURS
    assert with_hooks(installed, EVENTS, wanted) == installed
    assert with_hooks(installed, EVENTS, {}) == text
