"""The labelling page, on loopback and behind a token. It is given what the judge saw, and never the key."""

import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any, Self
from urllib.parse import urlsplit

import msgspec

from heeded.experiment.labelling.calibration import calibration
from heeded.experiment.labelling.sample import Label, Mark, Sample, Samples
from heeded.experiment.store import stored_trials
from heeded.model.errors import HeededError, InputError
from heeded.runner.storage import now
from heeded.system.paths import StrPath
from heeded.wire.recorder import LOOPBACK

_MAX_BYTES = 1 << 16
_FILES = {
    "": ("page.html", "text/html"),
    "page.js": ("page.js", "text/javascript"),
    "page.css": ("page.css", "text/css"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_Answer = tuple[int, bytes, str]


class _Given(msgspec.Struct, frozen=True):
    id: str
    mark: Mark | None = None
    note: str = ""


class LabelPage(ThreadingHTTPServer):
    """Serves inside a `with` block. `finished` is set when the person says so.

    It shows one person's labels. Without a name, that is a new labeller, and `by` is the name that they were given.
    """

    def __init__(self, folder: StrPath, sample: Sample, *, by: str = "", port: int = 0, rehearse: bool = False) -> None:
        self._folder, self._sample, self._rehearse = folder, sample, rehearse
        self._labels = Samples(stored_trials(folder, rehearse=rehearse)).labels(sample)
        self.by = self._labels.add(by, {})
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(f"port {port} cannot be used: {getattr(error, 'strerror', error)}") from None
        self._token = secrets.token_urlsafe(24)
        self.url = f"http://{LOOPBACK}:{self.server_port}/{self._token}/"
        self.finished = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: Any) -> None:
        """Stay silent, since a browser drops connections as it likes."""

    def answer(self, method: str, host: str, path: str, body: bytes) -> _Answer:
        token, slash, name = path.partition("?")[0].removeprefix("/").partition("/")
        is_local = host.partition(":")[0] in (LOOPBACK, "localhost")
        if not (is_local and secrets.compare_digest(token.encode(), self._token.encode())):
            return 403, b"Open the address that heeded printed.", "text/plain"
        if not slash:
            # The page's own files are found from its folder.
            return 307, b"", "text/plain"
        if method == "GET" and name in _FILES:
            return 200, (files(__package__) / _FILES[name][0]).read_bytes(), _FILES[name][1]
        try:
            if (method, name) == ("GET", "items"):
                labels = self._labels.of(self.by)
                shown = [{"id": one.id, "item": one.item, "label": labels.get(one.id)} for one in self._sample.drawn]
                return 200, msgspec.json.encode({"by": self.by, "entries": shown}), "application/json"
            if (method, name) == ("POST", "label"):
                return self._label(msgspec.json.decode(body, type=_Given))
            if (method, name) == ("POST", "finish"):
                return 200, msgspec.json.encode(self._agreement()), "application/json"
        except (msgspec.DecodeError, UnicodeDecodeError, HeededError) as error:
            return 500 if isinstance(error, HeededError) else 400, str(error).encode(errors="replace"), "text/plain"
        return 404, b"Not found.", "text/plain"

    def _agreement(self) -> list[dict[str, object]]:
        """Return how far this person agrees with each other rater: counts alone, and nobody's label of any item."""
        rows: list[dict[str, object]] = []
        for pair in calibration(self._folder, rehearse=self._rehearse).samples[self._sample.number - 1].pairs:
            if self.by in pair.by:
                others = [name for name in pair.by if name != self.by]
                rows.append({"with": others[0] if others else f"the {pair.raters[0]}", "agreement": pair.agreement})
        return rows

    def _label(self, given: _Given) -> _Answer:
        if all(one.id != given.id for one in self._sample.drawn):
            return 400, b"No such item.", "text/plain"
        self._labels.add(self.by, {given.id: Label(mark=given.mark, note=given.note, time=now())})
        return 200, b"", "text/plain"


class _Handler(BaseHTTPRequestHandler):
    server: LabelPage
    timeout = 30

    def _handle(self) -> None:
        length = self.headers.get("content-length", "")
        given = self.rfile.read(min(int(length), _MAX_BYTES)) if length.isdecimal() else b""
        status, body, kind = self.server.answer(self.command, self.headers.get("host", ""), self.path, given)
        self.send_response(status)
        for name, value in {**_HEADERS, "Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        if status == 307:
            self.send_header("Location", urlsplit(self.server.url).path)
        self.end_headers()
        self.wfile.write(body)
        if status == 200 and self.path.endswith("/finish"):
            self.server.finished.set()

    do_GET = do_POST = _handle

    def log_message(self, format: str, *args: Any) -> None:
        pass
