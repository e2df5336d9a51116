"""An experiment's results on disk. A trial is committed by renaming its folder, so a reader never sees half of one."""

import contextlib
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from heeded.experiment.records import FORMAT, Amendment, Grade, Registration, Trial
from heeded.machine.writing import write_atomically
from heeded.model.errors import InputError, MeasureError

REGISTRATION_FILE = "registration.json"
TRIAL_FILE = "trial.json"
TRANSCRIPT_FILE = "transcript.txt"
T = TypeVar("T")


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def encoded(record: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record)) + b"\n"


def read_record(path: Path, shape: type[T]) -> T:
    try:
        record = msgspec.json.decode(path.read_bytes(), type=shape)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if getattr(record, "format", FORMAT) > FORMAT:
        raise InputError(f"{path} needs a newer heeded")
    return record


class Store:
    """A rehearsal has a folder of its own, so that scripted trials never mix with real ones."""

    def __init__(self, experiment: str | os.PathLike[str], *, rehearsal: bool = False) -> None:
        self.experiment = Path(experiment)
        self.rehearsal = rehearsal
        self.folder = self.experiment / ("rehearsal" if rehearsal else "results")

    def trials(self, *, superseded: bool = False) -> Iterator[Trial]:
        """Those of the design as it last ran; with `superseded`, also those of arms and tasks since changed."""
        listed = self.folder / "current.txt"
        current = None if superseded or not listed.exists() else set(listed.read_text().split())
        for name in self._names("trials"):
            if (current is None or name in current) and (trial := self.trial(name)):
                yield trial

    def attempts(self) -> Iterator[Trial]:
        """Those that ended in an outage and were run again."""
        return (read_record(self.folder / "attempts" / name / TRIAL_FILE, Trial) for name in self._names("attempts"))

    def trial(self, identity: str) -> Trial | None:
        path = self.path(identity) / TRIAL_FILE
        return read_record(path, Trial) if path.exists() else None

    def path(self, identity: str) -> Path:
        return self.folder / "trials" / identity

    def transcript(self, identity: str) -> str:
        """What was said and done, without the instructions that the agent loaded."""
        path = self.path(identity) / TRANSCRIPT_FILE
        return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""

    def grades(self, identity: str) -> list[Grade]:
        """Every version, oldest first."""
        found = (read_record(path, Grade) for path in (self.path(identity) / "grades").glob("*.json"))
        return sorted(found, key=lambda grade: grade.number)

    def graded(self) -> Iterator[tuple[Trial, Grade | None]]:
        """Each current trial with its newest grade."""
        return ((trial, next(reversed(self.grades(trial.id)), None)) for trial in self.trials())

    def registration(self) -> Registration | None:
        path = self.experiment / REGISTRATION_FILE
        return read_record(path, Registration) if path.exists() else None

    def amendments(self) -> tuple[Amendment, ...]:
        registration = self.registration()
        return registration.amendments if registration else ()

    def set_current(self, identities: Iterable[str]) -> None:
        write_atomically(str(self.folder / "current.txt"), "".join(f"{each}\n" for each in identities).encode())

    def add_grade(self, grade: Grade) -> None:
        write_atomically(str(self.path(grade.trial) / "grades" / f"{grade.number}.json"), encoded(grade))

    def add_trial(self, trial: Trial, files: Mapping[str, bytes] | None = None) -> None:
        """An earlier attempt at the same trial is kept in `attempts/`."""
        token = secrets.token_hex(4)
        aside, target = self.folder / "trials" / f".{trial.id}-{token}", self.path(trial.id)
        try:
            contents = {**(files or {}), TRIAL_FILE: encoded(trial)}
            for name, content in contents.items():
                (aside / name).parent.mkdir(parents=True, exist_ok=True)
                (aside / name).write_bytes(content)
            # After all are written, so that the disk can take them in one go.
            for name in contents:
                with open(aside / name, "ab") as file:
                    os.fsync(file.fileno())
            if target.exists():
                (self.folder / "attempts").mkdir(exist_ok=True)
                target.rename(self.folder / "attempts" / f"{trial.id}-{token}")
            aside.rename(target)
        except OSError as error:
            raise MeasureError(f"a trial could not be stored in {self.folder}: {error.strerror}") from None
        finally:
            shutil.rmtree(aside, ignore_errors=True)

    def _names(self, kind: str) -> list[str]:
        with contextlib.suppress(FileNotFoundError):
            return sorted(name for name in os.listdir(self.folder / kind) if not name.startswith("."))
        return []
