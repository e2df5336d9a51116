"""Trials on a Dask cluster. Each worker needs heeded, the agent and its own login; no disk is shared."""

import contextlib
import secrets
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, cast

import msgspec

from heeded.model.errors import Announce, InputError, MeasureError
from heeded.runner.specs import Finished, Meter, MeterReading, Spec
from heeded.runner.trial import run_trial
from heeded.runner.workspace import Stopped

Backend = Callable[[Spec, Callable[[], bool], Meter], Finished]
_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.25
_FETCH_SECONDS = 30


class Lost(Exception):
    """The worker died before it had handed over the trial."""


@contextlib.contextmanager
def cluster(address: str, announce: Announce, patience: float) -> Iterator[Backend]:
    """Connect to the scheduler. A trial fails once the cluster has been without workers for `patience` seconds."""
    try:
        dask: Any = import_module("distributed")
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'heeded[dask]'") from None
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise MeasureError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield _Cluster(dask, client, announce, patience).run


class _Cluster:
    def __init__(self, dask: Any, client: Any, announce: Announce, patience: float) -> None:
        self._dask, self._client, self._announce, self._patience = dask, client, announce, patience
        self._topic = f"heeded-{secrets.token_hex(8)}"
        self._meters: dict[str, Meter] = {}
        self._empty_since: float | None = None
        client.subscribe_topic(self._topic, self._on_reading)

    def run(self, spec: Spec, stopped: Callable[[], bool], meter: Meter) -> Finished:
        # Dask merges calls that have one key, and a retry must really run.
        key = f"trial-{spec.id}-{secrets.token_hex(4)}"
        self._meters[key] = meter
        future = self._client.submit(_on_worker, spec, key, self._topic, key=key)
        try:
            if (finished := self._result(future, stopped)) is None:
                raise Lost
            return finished
        finally:
            # Dask cancels a task that nobody holds. One that is held it computes again when its worker dies.
            future.release()
            del self._meters[key]

    def _result(self, future: Any, stopped: Callable[[], bool]) -> Finished | None:
        while True:
            try:
                return cast(Finished | None, future.result(_FETCH_SECONDS if future.done() else _POLL_SECONDS))
            except TimeoutError:
                if stopped():
                    raise Stopped from None
                self._check_workers()
            except self._dask.KilledWorker:
                return None
            except self._dask.CancelledError as error:
                raise MeasureError(f"the cluster lost a trial: {error}") from None

    def _check_workers(self) -> None:
        since = self._empty_since
        if self._client.nthreads():
            self._empty_since = None
        elif since is None:
            self._empty_since = time.monotonic()
            self._announce(f"The cluster has no worker; waiting up to {self._patience:g} s for one.")
        elif time.monotonic() - since > self._patience:
            raise MeasureError(f"the cluster had no worker for {self._patience:g} s (limits.pause_seconds)")

    def _on_reading(self, event: tuple[float, dict[str, Any]]) -> None:
        if meter := self._meters.get(event[1]["key"]):
            meter(msgspec.json.decode(event[1]["reading"], type=MeterReading))


def _on_worker(spec: Spec, key: str, topic: str) -> Finished | None:
    """Return None if Dask has started this task before: only the runner may decide to pay for a trial again."""
    dask = import_module("distributed")
    worker, begun = dask.get_worker(), dask.Event(key)
    if begun.is_set():
        return None
    begun.set()

    def meter(reading: MeterReading) -> None:
        worker.log_event(topic, {"key": key, "reading": msgspec.json.encode(reading)})

    # Dask cannot end a thread. It marks the task once its client has cancelled it or died.
    tasks = worker.state.tasks
    return run_trial(spec, lambda: getattr(tasks.get(key), "state", "cancelled") == "cancelled", meter)
