"""`--keep-text`: a run's requests, one a line, with secrets masked."""

import contextlib
import tempfile
from collections.abc import Mapping
from typing import BinaryIO

import msgspec

from heeded.loaded.record.store import Store
from heeded.model.errors import MeasureError
from heeded.model.record import SCHEMA
from heeded.text.secrets import redact_all
from heeded.wire.exchange import Request


class KeptText:
    """Until the run ends they are in a file without a name, which a kill takes with it."""

    def __init__(self) -> None:
        self._file: BinaryIO | None = None
        self._failure: str | None = None

    def add(self, request: Request, env: Mapping[str, str]) -> None:
        # A key from a login file or a helper is known only from the header that carries it.
        known = {**env, **{name: value.removeprefix("Bearer ") for name, value in request.headers.items()}}
        line = msgspec.json.encode({"schema": SCHEMA, "body": redact_all(request.body, known)}) + b"\n"
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.write(line)
        except OSError as error:
            self._failure = error.strerror

    def store(self, store: Store, identity: str) -> None:
        with self._file or contextlib.nullcontext():
            if self._failure or self._file is None:
                raise MeasureError(f"the requests could not be kept: {self._failure}")
            self._file.seek(0)
            store.attach(identity, ".requests.jsonl", self._file)
