"""Runs a command in a pseudo-terminal. Arguments: a JSON list of [text to wait for, keys to type], then the command."""

import fcntl
import json
import os
import pty
import re
import select
import struct
import sys
import termios
import time

steps = json.loads(sys.argv[1])
pid, terminal = pty.fork()
if not pid:
    os.execv(sys.argv[2], sys.argv[2:])
fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
screen = b""
while True:
    if select.select([terminal], [], [], 0.5)[0]:
        try:
            data = os.read(terminal, 65536)
        except OSError:
            break
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
        screen += data
    elif steps and steps[0][0].encode() in re.sub(rb"\x1b\[[0-9;?]*[A-Za-z]|\s", b"", screen):
        screen = b""
        for keys in steps.pop(0)[1:]:
            os.write(terminal, keys.encode())
            time.sleep(0.5)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
