"""Running a command as if heeded were not there: its terminal, its signals and its exit code."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence

from heeded.model.errors import MeasureError

_FROM_KEYS = ("SIGINT", "SIGQUIT")
_PASSED_ON = (*_FROM_KEYS, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def run_in_foreground(argv: Sequence[str], env: Mapping[str, str], cwd: str | None = None) -> int:
    """Run the command, and return its exit code, or minus the number of the signal that ended it."""
    # With a terminal it shares heeded's process group, so that job control works. Without one it gets its own, so that
    # a signal to the group reaches it once.
    alone = sys.platform != "win32" and not _has_terminal()
    children: list[subprocess.Popen[bytes]] = []

    def pass_on(number: int, _: object) -> None:
        if children and not (signal.Signals(number).name in _FROM_KEYS and _keys_reach_the_group()):
            with contextlib.suppress(OSError):
                children[0].send_signal(number)

    numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    handled = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, pass_on) for number in handled if _in_main_thread()}
    try:
        children.append(subprocess.Popen(argv, env=env, cwd=cwd, close_fds=False, process_group=0 if alone else None))
        return children[0].wait()
    except OSError as error:
        raise MeasureError(f"{argv[0]} could not be started: {error.strerror}") from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True


def _keys_reach_the_group() -> bool:
    if sys.platform == "win32":
        return True
    for descriptor in (0, 1, 2):
        with contextlib.suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
