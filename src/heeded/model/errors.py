"""The errors that heeded reports to its user."""


class HeededError(Exception):
    """An expected failure, worded for the user."""


class InputError(HeededError):
    """Bad usage, or an input that cannot be understood."""


class MeasureError(HeededError):
    """A measurement could not be made: no agent, a timeout, or a probe that would be unsafe."""
