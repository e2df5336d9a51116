"""Where heeded keeps its own files."""

import os
import sys
from collections.abc import Mapping

from heeded.machine.paths import join


def cache_folder(env: Mapping[str, str]) -> str:
    """For what can be fetched or built again."""
    return _folder(env, "HEEDED_CACHE_DIR", "XDG_CACHE_HOME", ".cache")


def state_folder(env: Mapping[str, str]) -> str:
    """For records of runs."""
    return _folder(env, "HEEDED_STATE_DIR", "XDG_STATE_HOME", ".local/state")


def _folder(env: Mapping[str, str], own: str, standard: str, in_home: str) -> str:
    if env.get(own):
        return os.path.abspath(env[own])
    base = env.get("LOCALAPPDATA" if sys.platform == "win32" else standard)
    return join(base or os.path.join(env.get("HOME") or os.path.expanduser("~"), in_home), "heeded")
