"""An experiment's results on disk. A trial is committed by renaming its folder, so a reader never sees half of one."""

import codecs
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from heeded.experiment.records import FORMAT, NO_REPLY, Grade, Registration, Trial
from heeded.model.errors import InputError, MeasureError
from heeded.system.folders import remove_folder
from heeded.system.paths import StrPath
from heeded.system.writing import OWNER_ONLY, locked, private_folder, write_atomically

REGISTRATION_FILE = "registration.json"
TRIAL_FILE = "trial.json"
TRANSCRIPT_FILE = "transcript.txt"
"""What was said and done, without the instructions that the agent loaded."""
DIFF_FILE = "workspace.diff"
CHANGES_FILE = "changes.json"
OUTPUT_FILE = "output.jsonl"
LOADS_FILE = "loads.json"
LOGS = "logs"
_CURRENT_FILE = "current.json"
T = TypeVar("T")


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def encoded(record: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record)) + b"\n"


class Versioned(Struct, frozen=True):
    format: int = FORMAT


class _Current(Versioned, frozen=True):
    trials: tuple[str, ...] = ()


def read_record(path: str | Path, shape: type[T], newest: int = FORMAT) -> T | None:
    """None if there is no such file. `newest` is the last format of this kind of record."""
    try:
        with open(path, "rb", buffering=0) as file:
            data = file.read().removeprefix(codecs.BOM_UTF8)
        # The version alone comes first, since a newer format may have any other shape.
        if (version := msgspec.json.decode(data, type=Versioned).format) > newest:
            raise InputError(f"{path} is of format {version}, which needs a newer heeded")
        return msgspec.json.decode(data, type=shape)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}); restore it, or remove it to have it made again") from None


def read_records(folder: str | Path, shape: type[T]) -> list[T]:
    found = (read_record(f"{folder}/{name}", shape) for name in _names(folder) if name.endswith(".json"))
    return [record for record in found if record is not None]


def write_record(path: str | Path, record: object) -> None:
    write_atomically(str(path), encoded(record), OWNER_ONLY)


def _names(folder: str | Path) -> list[str]:
    """Less what is still being written."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}") from None


class Store:
    """A rehearsal has a folder of its own, so that scripted trials never mix with real ones."""

    def __init__(self, experiment: str | os.PathLike[str], *, rehearsal: bool = False) -> None:
        self.experiment = Path(experiment)
        self.rehearsal = rehearsal
        self.folder = self.experiment / ("rehearsal" if rehearsal else "results")
        self.adjust: Callable[[Trial], Trial] = lambda trial: trial
        """Applied to each trial that is read."""
        self._trials = str(self.folder / "trials")

    def prepare(self, identities: Iterable[str]) -> None:
        """Before a run, with the trials that today's design has."""
        private_folder(str(self.folder))
        if not (ignored := self.folder / ".gitignore").exists():
            write_atomically(str(ignored), b"*\n" if self.rehearsal else b".*\n!.gitignore\n")
        current = _Current(trials=tuple(sorted(identities)))
        if read_record(self.folder / _CURRENT_FILE, _Current) != current:
            write_record(self.folder / _CURRENT_FILE, current)

    def trials(self, *, superseded: bool = False) -> Iterator[Trial]:
        """Those of the design as it last ran; with `superseded`, also those of arms and tasks since changed."""
        current, names = read_record(self.folder / _CURRENT_FILE, _Current), _names(self._trials)
        if current and not superseded:
            names = sorted(set(current.trials).intersection(names))
        return filter(None, map(self.trial, names))

    def current(self) -> frozenset[str]:
        """Return the ids of the trials that the design had when it last ran, stored or not."""
        return frozenset((read_record(self.folder / _CURRENT_FILE, _Current) or _Current()).trials)

    def attempts(self) -> Iterator[Trial]:
        """Those that ended in an outage and were run again."""
        folder = self.folder / "attempts"
        return filter(None, (read_record(folder / name / TRIAL_FILE, Trial) for name in _names(folder)))

    def trial(self, identity: str) -> Trial | None:
        trial = read_record(f"{self._trials}/{identity}/{TRIAL_FILE}", Trial)
        # A file manager's copy of a trial's folder is no second trial.
        if trial is None or trial.id != identity:
            return None
        # Time that ran out before the model's first reply tells nothing of the arm.
        if trial.ending == "timeout" and not (trial.turns or trial.commands or trial.answer):
            return replace(trial, ending="api_error", detail=NO_REPLY)
        return self.adjust(trial)

    def path(self, identity: str) -> Path:
        return Path(self._trials, identity)

    def text(self, identity: str, name: str) -> str:
        path = self.path(identity) / name
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""

    def grades(self, identity: str) -> list[Grade]:
        """Every version, oldest first."""
        return sorted(read_records(f"{self._trials}/{identity}/grades", Grade), key=lambda grade: grade.number)

    def graded(self) -> Iterator[tuple[Trial, Grade | None]]:
        """Each current trial with its newest grade."""
        return ((trial, next(reversed(self.grades(trial.id)), None)) for trial in self.trials())

    def registration(self) -> Registration | None:
        return read_record(self.experiment / REGISTRATION_FILE, Registration)

    def add_grade(self, grade: Grade) -> None:
        """It is numbered after those that are there."""
        with locked(str(self.path(grade.trial))):
            number = max((each.number for each in self.grades(grade.trial)), default=0) + 1
            write_record(self.path(grade.trial) / "grades" / f"{number}.json", replace(grade, number=number))

    def add_trial(self, trial: Trial, files: Mapping[str, bytes]) -> None:
        """For the holder of the trial's claim. An earlier attempt at it is kept in `attempts/`."""
        aside, target = self.path(f".{trial.id}"), self.path(trial.id)
        try:
            remove_folder(str(aside))
            aside.parent.mkdir(0o700, parents=True, exist_ok=True)
            aside.mkdir(0o700)
            contents = {**files, TRIAL_FILE: encoded(trial)}
            for name, content in contents.items():
                (aside / name).parent.mkdir(0o700, exist_ok=True)
                with open(aside / name, "xb", opener=lambda path, flags: os.open(path, flags, OWNER_ONLY)) as file:
                    file.write(content)
            # After all are written, so that the disk can take them in one go.
            for name in contents:
                with open(aside / name, "ab") as file:
                    os.fsync(file.fileno())
            if target.exists():
                (self.folder / "attempts").mkdir(0o700, exist_ok=True)
                target.rename(self.folder / "attempts" / f"{trial.id}-{os.urandom(4).hex()}")
            aside.rename(target)
        except OSError as error:
            raise MeasureError(f"a trial could not be stored in {self.folder}: {error.strerror}") from None
        finally:
            remove_folder(str(aside))


def stored_trials(folder: StrPath = ".", *, rehearse: bool = False) -> Store:

    store = Store(folder, rehearsal=rehearse)
    if next(store.trials(superseded=True), None) is None:
        has_rehearsal = not rehearse and Store(folder, rehearsal=True).folder.exists()
        hint = "add --rehearse for the rehearsal's" if has_rehearsal else "`heeded exp run` makes them"
        raise InputError(f"{store.folder} holds no trials; {hint}")
    return store
