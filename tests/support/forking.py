"""Runs of heeded that skip its imports: each is forked from an interpreter that has already made them.

A run is still a process of its own, with its own variables, folder and pipes. The interpreter runs this file.
"""

import atexit
import gc
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

HEEDED = "from heeded.cli import program; program()"
SECONDS = 300
IMPORTED_ON_USE = ("filelock", "pyromark", "regex", "tomlkit", "tomllib", "tree_sitter", "wcmatch.glob")
_idle = deque()


def can_run(env):
    """False if a variable is one that an interpreter reads as it starts."""
    return not any(name.startswith(("PYTHON", "LANG", "LC_", "TZ", "LD_")) for name in env)


def run(arguments, cwd, env, stdin="", script=HEEDED):
    """What `subprocess.run` gives for `python -P -c SCRIPT ARGUMENTS`, as text."""
    # Two servers take turns, so that two runs in a row differ in the order of their sets, as plain starts do.
    server = _idle.popleft() if len(_idle) > 1 else _start_server()
    (fed, feed), (out, printed), (err, warned) = os.pipe(), os.pipe(), os.pipe()
    job = json.dumps([script, [*map(str, arguments)], cwd, env], default=os.fspath)
    socket.send_fds(server, [job.encode()], [fed, printed, warned])
    for descriptor in (fed, printed, warned):
        os.close(descriptor)
    pid = int(server.recv(32))
    with ThreadPoolExecutor() as pool:
        pool.submit(_write, feed, stdin)
        streams = [pool.submit(_read, each) for each in (out, err)]
        try:
            code = int(server.recv(32))
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            raise
    _idle.append(server)
    return subprocess.CompletedProcess(arguments, code, *(each.result() for each in streams))


def _write(descriptor, text):
    with open(descriptor, "w") as pipe:
        pipe.write(text)


def _read(descriptor):
    with open(descriptor) as pipe:
        return pipe.read()


def _start_server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [sys.executable, "-P", __file__, str(theirs.fileno())]
        # Its streams are pipes because a run keeps the objects that Python made for them.
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, env={}, pass_fds=[theirs.fileno()], **pipes)
    atexit.register(process.communicate)
    atexit.register(ours.close)
    ours.settimeout(SECONDS)
    assert ours.recv(32), process.stderr.read().decode()
    return ours


def _serve(tests):
    """Returns only in a forked process, with its job and its streams."""
    own = [module.name for module in pkgutil.walk_packages(import_module("heeded").__path__, "heeded.")]
    for name in (*own, *IMPORTED_ON_USE):
        if name != "heeded.__main__":
            import_module(name)
    gc.freeze()
    tests.send(b"ready")
    while True:
        job, streams, _, _ = socket.recv_fds(tests, 1 << 20, 3)
        if not job:
            sys.exit()
        if not (pid := os.fork()):
            return json.loads(job), streams
        for descriptor in streams:
            os.close(descriptor)
        tests.send(b"%d" % pid)
        tests.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _leave(code):
    """Skips only the freeing of each object at exit, which takes longer than most commands."""
    if code:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(*code)


if __name__ == "__main__":
    exit_code = []
    atexit.register(_leave, exit_code)
    with socket.socket(fileno=int(sys.argv[1])) as channel:
        (source, sys.argv[1:], folder, variables), given = _serve(channel)
    for number, stream in enumerate(given):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.update(variables)
    try:
        exec(source, {})
    except SystemExit as end:
        exit_code.append(end.code)
