"""Where heeded keeps its own files."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping

from heeded.model.errors import MeasureError
from heeded.system.paths import join

# Short, since agents count the characters of paths; and no name that a person would give a folder.
_AFTER_STEM = r"\.[0-9a-f]{6}\.tmp"


def cache_folder(env: Mapping[str, str]) -> str:
    """Return the folder for what can be fetched or built again."""
    return _folder(env, "HEEDED_CACHE_DIR", "XDG_CACHE_HOME", ".cache")


def state_folder(env: Mapping[str, str]) -> str:
    """Return the folder for records of runs."""
    return _folder(env, "HEEDED_STATE_DIR", "XDG_STATE_HOME", ".local/state")


@contextlib.contextmanager
def scratch_folder(parent: str | None = None, stem: str = "heeded") -> Iterator[str]:
    """Yield a private temporary folder with a link-free path. If this run is killed, the next one removes it."""
    import tempfile

    from heeded.system.writing import abandoned, claim

    with contextlib.ExitStack() as cleanup:
        try:
            parent = os.path.realpath(parent or tempfile.gettempdir())
            for stale in abandoned(parent, stem + _AFTER_STEM):
                remove_folder(stale)
            path = ""
            # Until it is claimed, another run may take it for stale and remove it.
            while not os.path.isdir(path):
                try:
                    os.mkdir(name := os.path.join(parent, f"{stem}.{os.urandom(3).hex()}.tmp"), 0o700)
                except FileExistsError:
                    continue
                path = name
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    cleanup.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
                    claim(descriptor, wait=True)
        except OSError as error:
            raise MeasureError(f"no scratch folder can be made in {parent or 'TMPDIR'}: {error.strerror}") from None
        cleanup.callback(remove_folder, path)
        yield path


def remove_folder(path: str) -> None:
    """Remove as much of a folder as possible, read-only parts included. Links are not followed."""
    import shutil

    shutil.rmtree(path, ignore_errors=True)
    if os.path.isdir(path) and not os.path.islink(path):
        for folder, names, _ in os.walk(path):
            for inner in (os.path.join(folder, name) for name in names):
                with contextlib.suppress(OSError):
                    if not os.path.islink(inner):
                        os.chmod(inner, 0o700)
        shutil.rmtree(path, ignore_errors=True)


def _folder(env: Mapping[str, str], own: str, standard: str, in_home: str) -> str:
    home = env.get("HOME") or os.path.expanduser("~")
    if given := env.get(own):
        # Settings and CI files pass a tilde on as it is.
        return os.path.abspath(home + given[1:] if given.partition("/")[0] == "~" else given)
    base = env.get("LOCALAPPDATA" if sys.platform == "win32" else standard, "")
    # A relative one is to be ignored; it would also put private files into whatever repository is current.
    return join(base if os.path.isabs(base) else os.path.join(home, in_home), "heeded")
