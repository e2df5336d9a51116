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


class OverLimit(InputError):
    """Input past a stated limit. A parser knows no file, so it gives the `text` by which its caller can find one.

    `beside` is other text of the same file, for when `text` alone is common.
    """

    def __init__(self, cause: str, text: str = "", file: str | None = None, beside: tuple[str, ...] = ()) -> None:
        super().__init__(f"{file or 'a file'} is refused: {cause}")
        self.cause = cause
        self.text = text
        self.file = file
        self.beside = beside


def silent(_: object) -> None:
    """Stand in for a callback that the caller did not give."""
