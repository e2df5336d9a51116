"""A settings file into which hooks are put, and from which they are taken again."""

from heeded.agents.recording import HookEvents
from heeded.documents.settings import SettingsError, parse_json
from heeded.recording.install import with_hooks

EVENTS = HookEvents()
OURS = {"hooks": [{"command": "python -m heeded hook run "}]}


def seeds():
    yield b"{}"
    yield b'\xef\xbb\xbf{\r\n\t"model": "x" // mine\r\n}\r\n'
    yield b'{"hooks": 1, /* a, "b" */ "hooks": {"SessionStart": [{"hooks": [{"command": "mine"}]}], "Stop": []}}'
    yield b'{"hooks": 1, "hooks": {"SessionStart": []}}'
    yield b'{"hooks": {"SessionStart": [{"hooks": [{"command": "mine"}]}], "SessionStart": []}}'


def values(text):
    found = parse_json(text.removeprefix("\ufeff"), comments=True)
    hooks = {event: entries for event, entries in found.pop("hooks", {}).items() if entries != []}
    return found, hooks


def check(data):
    text = data.decode(errors="surrogateescape")
    if "heeded" in text:
        return
    try:
        installed = with_hooks(text, EVENTS, {EVENTS.start: OURS})
    except SettingsError:
        return
    assert values(installed)[1][EVENTS.start][0] == OURS
    assert with_hooks(installed, EVENTS, {EVENTS.start: OURS}).count("heeded") == 1
    before = text if text.strip("\ufeff \t\r\n\f\v") else "{}"
    assert repr(values(with_hooks(installed, EVENTS, {}))) == repr(values(before))
