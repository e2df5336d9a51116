"""Absolute paths as plain strings, which a scan handles by the ten thousand."""

import os
from functools import lru_cache


def inside(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it."""
    return path.startswith(folder) and (
        len(path) == len(folder) or path[len(folder)] == os.sep or folder.endswith(os.sep)
    )


def relative(path: str, folder: str) -> str:
    """The way from `folder` to `path`, with `/` between the parts."""
    way = path[len(folder) :].lstrip(os.sep) or "." if inside(path, folder) else os.path.relpath(path, folder)
    return way.replace(os.sep, "/")


@lru_cache(maxsize=1 << 16)
def join(folder: str, *parts: str) -> str:
    """Joined and normalised; `..` is taken by its spelling, not through links."""
    return os.path.normpath(os.path.join(folder, *parts))


def ancestors(folder: str, stop: str | None = None) -> list[str]:
    """`folder` and each folder above it, nearest first, up to and including `stop`."""
    return list(_ancestors(folder, stop))


@lru_cache(maxsize=1 << 12)
def _ancestors(folder: str, stop: str | None) -> tuple[str, ...]:
    chain = [folder]
    while folder != stop and (parent := os.path.dirname(folder)) != folder:
        chain.append(folder := parent)
    return tuple(chain)
