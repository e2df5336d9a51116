"""Trials on a Dask cluster. Each worker needs heeded, the agent and its own login; no disk is shared."""

import contextlib
import secrets
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from heeded.experiment.specs import Finished, Spec
from heeded.experiment.trials.trial import run_trial
from heeded.experiment.trials.workspace import Stopped
from heeded.model.errors import InputError, MeasureError

Backend = Callable[[Spec, Callable[[], bool]], Finished]
_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.25


@contextlib.contextmanager
def cluster(address: str) -> Iterator[Backend]:
    try:
        dask: Any = import_module("distributed")
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'heeded[dask]'") from None
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise MeasureError(f"no Dask scheduler answers at {address}: {error}") from None

    def run(spec: Spec, stopped: Callable[[], bool]) -> Finished:
        # Dask merges calls that have one key, and a retry must really run.
        key = f"trial-{spec.id}-{secrets.token_hex(4)}"
        future = client.submit(_on_worker, spec, key, key=key)
        while True:
            try:
                finished: Finished = future.result(_POLL_SECONDS)
            except TimeoutError:
                if stopped():
                    future.cancel()
                    raise Stopped from None
            except (dask.KilledWorker, dask.CancelledError) as error:
                raise MeasureError(f"the cluster lost a trial: {error}") from None
            else:
                return finished

    with client:
        yield run


def _on_worker(spec: Spec, key: str) -> Finished:
    tasks = import_module("distributed").get_worker().state.tasks
    # Dask cannot end a thread. It marks the task once its client has cancelled it or died.
    return run_trial(spec, None, lambda: getattr(tasks.get(key), "state", "cancelled") == "cancelled")
