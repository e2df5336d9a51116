"""Running heeded where things go wrong: little memory, a kill, a full disk, a second copy of itself."""

import contextlib
import itertools
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from support import forking

HEEDED = [sys.executable, "-m", "heeded"]
PAGE = 4096

# Dies just before, or just after, its Nth change to the file system.
_DYING = """
import os, signal, sys
left = int(sys.argv.pop(1))
CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.symlink", "os.link", "os.chmod", "os.truncate", "sqlite3.connect"}
def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)
def watch(event, arguments):
    global left
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and arguments[0] != os.devnull
    if event in CHANGES or (writes and not isinstance(arguments[0], int)):
        left -= 2
        if left == -2:
            die()
        if left == -1:
            sys.setprofile(die)
sys.dont_write_bytecode = True
sys.addaudithook(watch)
from heeded.cli import program
program()
"""

_ON_A_SMALL_DISK = """
set -e
folder=$1 kept=$2 free=$3 cwd=$4; shift 4
mount --bind "$folder" "$kept"
mount -t tmpfs -o "size=$(( $(du -sk "$kept" | cut -f1) + 4096 ))k" tmpfs "$folder"
cp -a "$kept/." "$folder"
cat /dev/zero >"$folder/.filler" 2>/dev/null || true
truncate -s "-$free" "$folder/.filler"
code=0
(cd "$cwd" && exec "$@") || code=$?
rm "$folder/.filler"
find "$kept" -mindepth 1 -delete
cp -a "$folder/." "$kept"
exit $code
"""


def _run(tree, command, arguments, cwd=".", env=(), stdin="", timeout=300):
    return subprocess.run(
        [*command, *map(str, arguments)],
        cwd=tree.repo / cwd,
        env=tree.env | dict(env),
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )


def capped(tree, *arguments, **options):
    """Within 1 GB and 10 s of processor time, which a busy machine does not use up."""
    done = _run(tree, ["prlimit", f"--as={1 << 30}", "--cpu=10", *HEEDED], arguments, **options)
    assert done.returncode in (0, 1, 2, 3), f"ended by signal {-done.returncode}"
    assert "Traceback" not in done.stderr, done.stderr[-2000:]
    return done


def killed_at_each_step(tree, *arguments, stride=1, stdin=""):
    """Yields after each run, which is killed one step later than the last, until one runs to its end."""
    for step in itertools.count(0, stride):
        done = forking.run([step, *arguments], tree.repo, tree.env, stdin, _DYING)
        if done.returncode != -signal.SIGKILL:
            assert step, f"the command wrote nothing: {done.stderr}"
            assert "Traceback" not in done.stderr, done.stderr
            return
        yield step


def killed_after(seconds, tree, *arguments, **options):
    """None if it was killed, and its result if it was quicker."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        return _run(tree, HEEDED, arguments, timeout=seconds, **options)
    return None


def on_a_full_disk(tree, *arguments, free_pages=0, cwd=".", **options):
    """The whole tree lies on a real file system with that little room."""
    with tempfile.TemporaryDirectory() as kept:
        place = [str(tree.root), kept, str(free_pages * PAGE), str(tree.repo / cwd)]
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", _ON_A_SMALL_DISK, "sh", *place, *HEEDED]
        done = _run(tree, command, arguments, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def at_once(tree, *commands, **options):
    """Each command is a list of arguments."""
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(lambda arguments: _run(tree, HEEDED, arguments, **options), commands))
