"""Putting a brief to the user's own model: after consent to the cost, with no tools, and with its replies stored."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec import Struct

from heeded.agents.shared.trials import Tokens, runnable_agents
from heeded.followed.judge.endpoints import Judge, TooLong
from heeded.followed.judge.running import JudgeBudget, JudgeRunner, Quote, Terms, run_calls
from heeded.followed.judge.store import JudgementStore, total_cost
from heeded.model.errors import InputError
from heeded.model.record import SCHEMA
from heeded.runner.logins import check_access
from heeded.runner.specs import Surroundings
from heeded.system.world import World
from heeded.system.writing import OWNER_ONLY, cache_folder, private_folder, write_atomically
from heeded.text.secrets import redact
from heeded.text.settings import require_known

_PARALLEL = 2


class ModelAnswer(Struct, frozen=True, kw_only=True):
    """What a model answered to a brief, for `import_rules` or `import_corrections`."""

    schema: int = SCHEMA
    answer: str | None
    """None if it proposed nothing."""
    quote: Quote
    cost: float | None
    """Of this run's calls, in dollars; None is unknown."""
    waiting: int
    """The parts of the brief that were not sent."""
    faults: tuple[str, ...]
    """Why some parts have no answer, or only some of one."""


class ModelLine(NamedTuple):
    """A model that is ready to be asked, with the folder of its replies."""

    world: World
    runner: JudgeRunner
    replies: Path


class Consultation(ABC):
    """One brief, or one part of it, with the model's replies. It starts from those that are stored."""

    def __init__(self, line: ModelLine, reply_tokens: int) -> None:
        self._world, self._runner, self._folder = line
        self._asked: list[str] = []
        self.failure = ""
        self.reply_tokens = reply_tokens
        self.paid: list[float | None] = []
        while (question := self.question()) and (path := self._path(question)).is_file():
            self._asked.append(question)
            self.take(path.read_text(encoding="utf-8", errors="replace"))

    @abstractmethod
    def question(self) -> str | None:
        """Return what is to be sent next, if anything."""

    @abstractmethod
    def take(self, reply: str) -> None:
        """Read the reply to the last question."""

    @abstractmethod
    def faults(self) -> list[str]:
        """Return why there is no answer, or only some of one."""

    @abstractmethod
    def is_useless(self) -> bool:
        """Return whether the replies left something refused or unread."""

    @abstractmethod
    def start_anew(self) -> None:
        """Forget the replies that were taken."""

    def ask(self, budget: JudgeBudget, stop: threading.Event) -> None:
        def pay(cost: float | None, _: Tokens | None) -> None:
            budget.charge(cost)
            self.paid.append(cost)

        while (question := self.question()) and not stop.is_set():
            try:
                with budget.call(*self._runner.price_range(question)):
                    said = self._runner.ask(question, None, pay).text
            except TooLong:
                self.failure = "it is too long for the model"
                return
            # The runner puts a joiner after each @, which a model may copy into a pattern.
            said = redact(said.replace("\u2060", "").replace("\\u2060", ""), self._world.to_mask)
            write_atomically(str(self._path(question)), said.encode(errors="replace"), OWNER_ONLY)
            self._asked.append(question)
            self.take(said)

    def forget_if_useless(self) -> None:
        """Delete the stored replies if they are of no use, so that the part is asked again."""
        if self.is_useless():
            while self._asked:
                self._path(self._asked.pop()).unlink(missing_ok=True)
            self.start_anew()

    def _path(self, question: str) -> Path:
        return self._folder / f"{self._runner.key_of(question)}.txt"


C = TypeVar("C", bound=Consultation)


def check_model(model: Judge) -> None:
    if not model.api:
        require_known("agent", model.agent or "", runnable_agents(), "--with")
    check_access(model.login, model.base_url, "--login", "--url")


def consult(world: World, model: Judge, terms: Terms, begin: Callable[[ModelLine], list[C]]) -> tuple[list[C], Quote]:
    """Send what has no stored reply, if the user consents. Return the consultations, and what the user was told."""
    replies = Path(private_folder(os.path.join(cache_folder(world.env), "answers")))
    runner = JudgeRunner(model, (), world.env, JudgementStore(replies), Surroundings(hidden=(world.root,)))
    if terms.usd is not None and not runner.knows_cost:
        raise InputError("this model reports no cost, so a cap on money cannot be kept; give --prices, or use --limit")
    with runner.at_work(terms):
        parts = begin(ModelLine(world, runner, replies))
        for part in parts if terms.retry else ():
            part.forget_if_useless()
        due = [part for part in parts if part.question()]
        quote = _quote(runner, due[: terms.limit], len(parts) - len(due))
        if due and terms.consent(quote):
            budget = JudgeBudget(terms.usd, None)
            run_calls(due[: terms.limit], lambda part, stop: part.ask(budget, stop), terms.progress, _PARALLEL)
    return parts, quote


def model_answer(answer: str | None, parts: Sequence[Consultation], quote: Quote) -> ModelAnswer:
    return ModelAnswer(
        answer=answer,
        quote=quote,
        cost=total_cost(cost for part in parts for cost in part.paid),
        waiting=sum(part.question() is not None for part in parts),
        faults=tuple(fault for part in parts for fault in part.faults()),
    )


def _quote(runner: JudgeRunner, due: Sequence[Consultation], cached: int) -> Quote:
    sent = sum(len((part.question() or "").encode()) for part in due) // 4
    cost = runner.priced(Tokens(input=sent, output=sum(part.reply_tokens for part in due)))
    basis = "give --prices, or try one part with --limit 1" if cost is None else "from the prices"
    return Quote(judge=runner.name, calls=len(due), cached=cached, tokens=sent, cost=cost, basis=basis)
