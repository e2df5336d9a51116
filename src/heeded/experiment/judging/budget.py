"""Keeping a judge's calls within a cap on money, those under way included."""

import contextlib
import threading
from collections.abc import Iterator

from msgspec import Struct

from heeded.model.errors import InputError


class Allowance(Struct, frozen=True, kw_only=True):
    """An experiment's cap, and what its trials and earlier judging have used of it."""

    usd: float
    spent: float


class OutOfBudget(Exception):
    """The next call does not fit."""


class Budget:
    """Calls run side by side while the most that they can cost fits, and one at a time after that."""

    def __init__(self, for_this_run: float | None, allowance: Allowance | None) -> None:
        self.is_capped = for_this_run is not None or allowance is not None
        self.cap_reached = False
        """Whether the experiment's cap kept a call from starting."""
        self._for_this_run = float("inf") if for_this_run is None else for_this_run
        self._left = allowance.usd - allowance.spent if allowance else float("inf")
        self._spent = 0.0
        self._under_way: list[float] = []
        self._is_known = True
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def call(self, likely: float, most: float) -> Iterator[None]:
        """Wait until a call may start, and hold `most` for it. Raise OutOfBudget if it never may."""
        with self._changed:
            self._changed.wait_for(lambda: not self._under_way or self._fits(sum(self._under_way) + most))
            if self.is_capped and not self._is_known:
                raise InputError(
                    "the judge reported no cost that could be priced, so the cap on money cannot be kept; "
                    "give judge.prices and a judge that reports its tokens, or cap the calls with --limit instead"
                )
            if self._spent >= self._for_this_run:
                raise OutOfBudget
            if self._spent + likely > self._left:
                self.cap_reached = True
                raise OutOfBudget
            self._under_way.append(most)
        try:
            yield
        finally:
            with self._changed:
                self._under_way.remove(most)
                self._changed.notify_all()

    def charge(self, cost: float | None) -> None:
        """Count what a call has cost, before its `call` block ends. None is unknown."""
        with self._changed:
            self._spent += cost or 0.0
            self._is_known = self._is_known and cost is not None

    def _fits(self, more: float) -> bool:
        return self._spent + more <= min(self._for_this_run, self._left)
