"""Where the program finds its code. On its first start it unpacks over 200 MB, by default into the home folder."""

import contextlib
import glob
import os
import stat
import sys
import tempfile
import time

from heeded.agents.shared.launching import ProbeRun
from heeded.agents.shared.temp_home import TempFolder
from heeded.system.folders import remove_folder
from heeded.system.paths import inside, join, relative

_COMPLETE = ".extraction-complete"
_IN_USE = "inuse."
_KEPT_SECONDS = 3600


def package_cache(run: ProbeRun) -> str:
    """Return a folder of links to what the user's runs unpacked, else a private one that serves the next probe too."""
    fresh = os.path.join(run.scratch, "package")
    if _link_users_package(run, fresh) or sys.platform == "win32":
        return fresh
    folder = os.path.join(os.path.realpath(tempfile.gettempdir()), f"heeded-copilot-{os.getuid()}")
    if inside(folder, run.world.home) or inside(folder, run.world.root):
        return fresh
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        found = os.lstat(folder)
    except OSError:
        return fresh
    # It holds code, so it must be ours alone.
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        return fresh
    _trim(folder, run.world.version)
    return folder


def _link_users_package(run: ProbeRun, target: str) -> bool:
    world, env = run.world, run.world.env
    caches = env.get("XDG_CACHE_HOME") or join(world.home, ".cache")
    caches = join(world.home, "Library/Caches") if sys.platform == "darwin" else env.get("LOCALAPPDATA") or caches
    source = env.get("COPILOT_PKG_CACHE_HOME") or env.get("COPILOT_CACHE_HOME") or join(caches, "copilot")
    pattern = os.path.join(glob.escape(source), "pkg", f"{sys.platform}-*", glob.escape(world.version), _COMPLETE)
    unpacked = [os.path.dirname(path) for path in glob.glob(pattern)] if os.path.isabs(source) else []
    for folder in unpacked:
        copy = TempFolder(world, folder, join(target, relative(folder, source)))
        for name in world.disk.names(folder):
            # It marks the folder in which its entry point really lies as in use.
            if not name.startswith(_IN_USE):
                put = copy.copy if name == "index.js" else copy.link
                put(name)
    return bool(unpacked)


def _trim(cache: str, version: str) -> None:
    """Remove other versions, and the marks of killed runs, once they have been idle for an hour."""
    for folder in glob.glob(os.path.join(glob.escape(cache), "pkg", "*", "*"), include_hidden=True):
        marks = glob.glob(os.path.join(glob.escape(folder), f"{_IN_USE}*"))
        for path in marks if os.path.basename(folder) == version else [folder]:
            with contextlib.suppress(OSError):
                if time.time() - os.lstat(path).st_mtime > _KEPT_SECONDS:
                    (remove_folder if path == folder else os.unlink)(path)
