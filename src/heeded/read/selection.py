"""Which sessions an audit counts."""

from datetime import date
from fnmatch import fnmatch

from msgspec import Struct

from heeded.model.errors import InputError
from heeded.model.events import Header


class SessionFilter(Struct, frozen=True, kw_only=True):
    """Days are `YYYY-MM-DD`, in UTC and inclusive. `branch` is a pattern, and `model` a part of a name."""

    since: str | None = None
    until: str | None = None
    model: str | None = None
    branch: str | None = None

    def __post_init__(self) -> None:
        for name, day in (("since", self.since), ("until", self.until)):
            if day is not None and not _is_day(day):
                raise InputError(f"{name} is {day!r}; give a date as YYYY-MM-DD")


def _is_day(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except (ValueError, TypeError):
        return False


def admits_start(only: SessionFilter, header: Header) -> bool:
    day = (header.started or "")[:10]
    in_time = not (only.since or only.until) or (bool(day) and (only.since or "") <= day <= (only.until or "9"))
    return in_time and (not only.branch or fnmatch(header.branch or "", only.branch))


def admits_models(only: SessionFilter, models: tuple[str, ...]) -> bool:
    """They are known only once the whole log has been read."""
    return not only.model or any(fnmatch(name, f"*{only.model}*") for name in models)
