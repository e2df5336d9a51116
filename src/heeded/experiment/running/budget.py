"""Keeping the trials of all runners on a folder within `limits.usd`, those under way included."""

import contextlib
import secrets
import threading
import time
from collections.abc import Callable, Iterator

from msgspec.structs import asdict, replace

from heeded.experiment.design import Design
from heeded.experiment.spending import Charge, Journal, Spending, charge_of
from heeded.experiment.store import Results
from heeded.model.errors import MeasureError
from heeded.runner.specs import MeterReading, Spec, Trial, TrialCell
from heeded.runner.storage import claimed
from heeded.runner.workspace import Stopped

_WAIT_SECONDS = 0.02


class OverBudget(MeasureError):
    """The cap on money lets no further trial start."""


class TrialBudget:
    """Lets trials run side by side while each could cost the most so far, and one at a time after that."""

    def __init__(self, design: Design, store: Results) -> None:
        self.cap = None if store.rehearsal else design.limits.usd
        self._design, self._store = design, store
        self.journal = Journal(design, store)
        self._judged: list[float | None] = []
        self._judge_total = 0.0
        self._judged_at: int | None = None
        self._unmetered: TrialCell | None = None
        """The cell of a trial of this run that got replies, and told no tokens."""
        self._lock = threading.RLock()
        self._queue = threading.Lock()
        self._read_judge()

    def spending(self) -> Spending:
        with self._lock:
            self.journal.refresh()
            return self.journal.spending(self._judged)

    def is_spent(self) -> bool:
        """Whether the cap has been passed, so that the trials under way have to end."""
        return self.cap is not None and self.journal.total + self._judge_total > self.cap

    @contextlib.contextmanager
    def attempt(self, spec: Spec, stopped: Callable[[], bool]) -> Iterator[str]:
        """Wait until the trial may start, and name the attempt. Raise OverBudget if it never may."""
        name = secrets.token_hex(8)
        # The claim shows other runners that the attempt is alive.
        with claimed(self._store.folder, name):
            with self._queue:
                while True:
                    if stopped():
                        raise Stopped
                    if self._begin(Charge(attempt=name, trial=spec.id, cell=spec.cell, kind=spec.kind)):
                        break
                    time.sleep(_WAIT_SECONDS)
            try:
                yield name
            finally:
                with self._lock:
                    if not (charge := self.journal.charges[name]).ended:
                        self._note(replace(charge, ended=True))

    def read(self, attempt: str, reading: MeterReading) -> None:
        """Count what a running attempt has used. Should it be lost, that stands as its estimated cost."""
        with self._lock:
            charge = self.journal.charges[attempt]
            if not charge.ended:
                self._note(self.journal.priced(replace(charge, **asdict(reading), estimated=True)))

    def settle(self, attempt: str, trial: Trial) -> Trial:
        """Count a trial that has ended, and return it with its cost, which may be an estimate."""
        with self._lock:
            charge = self.journal.priced(replace(charge_of(trial), attempt=attempt))
            self._note(charge)
            if charge.cost is None and (trial.turns or trial.commands or trial.ending == "completed"):
                self._unmetered = trial.cell
        return replace(trial, attempt=attempt, cost=charge.cost, cost_estimated=charge.estimated)

    def _note(self, charge: Charge) -> None:
        # On a full disk a trial that is paid for still goes on, and is stored in the space that was held back.
        with contextlib.suppress(MeasureError):
            self.journal.note(charge)
        self.journal.refresh()

    def _begin(self, charge: Charge) -> bool:
        with self._lock, claimed(self._store.folder, "budget", wait=True):
            if self.cap is not None and not self._has_room(self.cap):
                return False
            self.journal.note(charge)
        return True

    def _has_room(self, cap: float) -> bool:
        journal = self.journal
        self._read_judge()
        journal.refresh()
        dead = [name for name in journal.open if not self._is_alive(name)]
        # One that has ended just now has noted its last charge.
        journal.refresh()
        for name in journal.open.intersection(dead):
            self._note(replace(journal.charges[name], ended=True))
        self._check_prices()
        spent = journal.total + self._judge_total
        under_way = [journal.charges[name].cost or 0.0 for name in journal.open]
        if not under_way:
            if spent >= cap or spent + (journal.highest_cost or 0) > cap:
                raise OverBudget(f"one more trial could pass limits.usd (${cap:g})")
            return True
        # Until a trial has shown what one costs, they run one at a time.
        each = journal.highest_cost if journal.highest_cost is not None else self._design.limits.trial_usd
        return each is not None and spent + each + sum(max(0.0, each - cost) for cost in under_way) <= cap

    def _is_alive(self, attempt: str) -> bool:
        with claimed(self._store.folder, attempt) as is_free:
            return not is_free

    def _check_prices(self) -> None:
        journal = self.journal
        unpriced = (journal.charges[name] for name in journal.unknown - journal.open)
        if cell := next((charge.cell for charge in unpriced if charge.tokens), None):
            raise OverBudget(f"{cell.agent} reported no cost, so limits.usd needs `prices` under its [[agent]]")
        if cell := self._unmetered:
            raise OverBudget(f"{cell.agent} reported no tokens for a trial, so limits.usd cannot be kept")
        if None in self._judged:
            raise OverBudget("what the judge has cost is unknown, so limits.usd needs judge.prices")

    def _read_judge(self) -> None:
        """Read the judge's costs again if it has added an answer, as it may be at work beside the run."""
        cache = self._store.judgements.folder
        changed = cache.stat().st_mtime_ns if cache.is_dir() else None
        if changed != self._judged_at:
            self._judged, self._judged_at = self._store.judge_costs(self._design.judge), changed
            self._judge_total = sum(cost or 0.0 for cost in self._judged)
