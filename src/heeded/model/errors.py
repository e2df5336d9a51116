"""The errors that heeded reports to its user."""

from collections.abc import Callable

Announce = Callable[[str], None]
"""Tells the user of something that is no failure."""


class HeededError(Exception):
    """An expected failure, worded for the user."""


class InputError(HeededError):
    """Bad usage, or an input that cannot be understood."""


class MeasureError(HeededError):
    """A measurement could not be made: no agent, a timeout, or a probe that would be unsafe."""
