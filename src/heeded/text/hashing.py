"""SHA-256 from Python's own module: hashlib first loads OpenSSL, which takes longer than a scan's hashing."""

import sys
from collections.abc import Iterable
from importlib import import_module

try:
    _MODULE = import_module("_sha2" if sys.version_info >= (3, 12) else "_sha256")
except ImportError:
    _MODULE = import_module("hashlib")


def sha256(parts: Iterable[bytes]) -> str:
    running = _MODULE.sha256()
    for part in parts:
        running.update(part)
    return str(running.hexdigest())
