"""A lock that is damaged, or has merge conflicts."""

from pathlib import Path

from heeded.loaded.compare.locking import salvaged

SOUND = (Path(__file__).parents[1] / "stored" / "lock-v3" / "heeded.lock.sample").read_bytes()


def seeds():
    yield SOUND
    yield SOUND.replace(b"hashes = true", b"<<<<<<< a\nhashes = true\n||||||| b\n=======\nhashes = false\n>>>>>>> c")


def check(data):
    text = data.decode(errors="replace")
    found = salvaged(text)
    assert found == salvaged(text.replace("\r\n", "\n").replace("\r", "\n").replace("\n", "\r\n"))
    assert all(pin.agent == agent for agent, pins in found.pins.items() for pin in pins or ())
