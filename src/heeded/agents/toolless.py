"""What an adapter provides so that its agent can judge: `toolless.py`, optional.

A judge reads text that anyone may have written, with a login at hand, so it must not be able to act on it.
"""

from collections.abc import Mapping
from typing import Protocol


class Toolless(Protocol):
    ARGS: tuple[str, ...]
    """Added to a trial's arguments, they leave the model no tool that runs, reads, writes or fetches."""
    ENV: Mapping[str, str]
    FILES: tuple[str, ...]
    """Those that the arguments name, which a sandbox must show."""
