"""Putting items before a judge: the price first, each item once, and every answer kept at once."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents import get_agent
from heeded.agents.protocol import Agent
from heeded.agents.toolless import Toolless
from heeded.agents.trials import MAX_PROMPT_BYTES, Tokens
from heeded.experiment.claims import claimed
from heeded.experiment.design import Judge, Prices, Runner
from heeded.experiment.files import digest
from heeded.experiment.judging import rehearsal
from heeded.experiment.judging.endpoints import Endpoint, Said, TooLong, is_local
from heeded.experiment.judging.prompt import Item, parse, prompt, schema
from heeded.experiment.judging.records import Docket, Judgement, total
from heeded.experiment.records import RETRIED
from heeded.experiment.specs import Surroundings
from heeded.experiment.store import Store
from heeded.experiment.trials.asking import ask
from heeded.model.errors import InputError, MeasureError

ATTEMPTS = 3
_REPLY_TOKENS = 150


class Quote(Struct, frozen=True, kw_only=True):
    """What judging will take, before any of it is spent."""

    judge: str
    calls: int
    cached: int
    tokens: int
    """Of the prompts, at four bytes each; an agent adds its own."""
    cost: float | None
    basis: str


class Terms(Struct, frozen=True, kw_only=True):
    """What a judge may spend."""

    consent: Callable[[Quote], bool]
    """Is shown the price before any call, and says whether to go on."""
    limit: int | None = None
    usd: float | None = None
    retry: bool = False
    """Ask again about items that were not judged."""
    progress: Callable[[int, int], None] | None = None


class Bench:
    def __init__(
        self,
        judge: Judge,
        runners: Iterable[Runner],
        env: Mapping[str, str],
        store: Store,
        around: Surroundings,
        script: Mapping[Item, bool] | None = None,
    ) -> None:
        """An agent that is among `runners` judges with the login and endpoint that it has there.

        With a `script` of which items pass, that stands in for any judge that is not on this machine.
        """
        self._env, self._store, self._judge, self._around = env, store, judge, around
        self._docket = Docket(store)
        self._put: Callable[[str, dict[str, Any]], Said]
        base_url = judge.base_url
        if judge.agent:
            if judge.api:
                raise InputError("a judge is either an agent or an endpoint's api; give one")
            own = next((each for each in runners if each.name == judge.agent), Runner(name=judge.agent))
            # Another endpoint does not inherit the trials' key.
            login = judge.login or (None if judge.base_url else own.login)
            prices = judge.prices or (own.prices if judge.model in own.models or not own.models else None)
            self._runner = replace(own, login=login, base_url=judge.base_url or own.base_url, prices=prices)
            self._judge = replace(judge, prices=prices)
            self._take_tools_away(get_agent(judge.agent))
            self._put, base_url = self._through_agent, self._runner.base_url
        else:
            self._put = Endpoint(judge, env)
        # An address may have a key in its query.
        way = judge.agent or (judge.base_url or "").partition("?")[0] or judge.api
        self._name = f"{judge.model or 'the default model'} through {way}"
        self._script = None if is_local(base_url) else script
        if self._script is not None:
            self._name, self._judge = rehearsal.NAME, Judge(model=rehearsal.NAME, prices=Prices(input=0, output=0))

    def hear(self, items: list[Item], terms: Terms, parallel: int) -> Quote:
        """Those of the items that are due, if the user consents to their price."""
        if (terms.limit is not None and terms.limit < 1) or not (terms.usd is None or terms.usd > 0):
            raise InputError("a limit on calls or dollars must be above 0")
        with claimed(self._store, "judge") as is_ours:
            if not is_ours:
                raise MeasureError("another judge is at work on these items; run again when it has finished")
            due = self._due(items, terms.retry)
            quote = self._quote(due[: terms.limit], cached=len(items) - len(due))
            if due and (self._script is not None or terms.consent(quote)):
                self._hear_all(due[: terms.limit], terms, parallel)
        return quote

    def key(self, item: Item) -> str:
        return digest(self._judge.agent, self._judge.base_url, self._judge.model, prompt(item))

    def known(self, item: Item) -> Judgement | None:
        return self._docket.judgement(self.key(item))

    def _due(self, items: Iterable[Item], retry: bool) -> list[Item]:
        found = ((item, self.known(item)) for item in dict.fromkeys(items))
        return [item for item, known in found if known is None or (retry and known.opinion is None)]

    def _quote(self, due: list[Item], cached: int) -> Quote:
        tokens = sum(len(prompt(item).encode()) // 4 for item in due)
        paid = [
            one.cost / one.calls
            for one in self._docket.judgements()
            if one.judge == self._name and one.cost and one.calls
        ]
        cost, basis = None, "give the judge prices, or judge a few first with --limit"
        if paid:
            cost, basis = len(due) * sum(paid) / len(paid), "from this judge's earlier calls"
        elif self._judge.prices:
            cost, basis = self._priced(Tokens(input=tokens, output=_REPLY_TOKENS * len(due))), "from the judge's prices"
        return Quote(judge=self._name, calls=len(due), cached=cached, tokens=tokens, cost=cost, basis=basis)

    def _hear_all(self, due: list[Item], terms: Terms, parallel: int) -> None:
        """Starts no call once `usd` is spent. The first runs alone: it finds a bad login and warms a cache."""
        usd, progress = terms.usd, terms.progress
        heard, spent, is_priced = 0, 0.0, True
        stop, lock = threading.Event(), threading.Lock()

        def hear_one(item: Item) -> None:
            nonlocal heard, spent, is_priced
            if stop.is_set() or (usd is not None and spent >= usd):
                return
            try:
                if usd is not None and not is_priced:
                    raise InputError("the judge reports no cost, so a cap cannot be kept; give it prices")
                cost = self._decide(item)
            except BaseException:
                stop.set()
                raise
            with lock:
                heard, spent, is_priced = heard + 1, spent + (cost or 0), is_priced and cost is not None
                if progress:
                    progress(heard, len(due))

        for item in due[:1]:
            hear_one(item)
        with ThreadPoolExecutor(parallel) as pool:
            try:
                list(pool.map(hear_one, due[1:]))
            finally:
                stop.set()

    def _take_tools_away(self, agent: Agent) -> None:
        if not agent.has("toolless"):
            raise InputError(f"{agent.spec.title} cannot be run without tools, and so cannot judge")
        part, runner = cast(Toolless, agent.part("toolless")), self._runner
        self._runner = replace(runner, args=(*runner.args, *part.ARGS), env={**runner.env, **part.ENV})
        self._around = replace(self._around, expose=(*self._around.expose, *part.FILES))

    def _decide(self, item: Item) -> float | None:
        earlier = self.known(item)
        costs: list[float | None] = []
        opinion, fault, model = None, "", None
        while opinion is None and len(costs) < ATTEMPTS:
            try:
                said = self._ask(item, fault)
            except TooLong as error:
                fault = str(error)
                break
            costs.append(self._priced(said.tokens) if said.cost is None else said.cost)
            parsed, model = parse(said.text, item), said.model
            opinion, fault = (None, parsed) if isinstance(parsed, str) else (parsed, "")
            if opinion is None and said.is_cut:
                fault = "it was cut off at the limit on a reply's length"
        judgement = Judgement(
            opinion=opinion,
            fault=fault,
            judge=self._name,
            model=model,
            calls=len(costs) + (earlier.calls if earlier else 0),
            cost=total([*costs, earlier.cost if earlier else 0.0]),
        )
        self._docket.keep_judgement(self.key(item), judgement)
        return total(costs)

    def _ask(self, item: Item, fault: str) -> Said:
        if self._script is not None:
            return rehearsal.scripted_reply(item, self._script)
        return self._put(prompt(item, fault), schema(item))

    def _through_agent(self, text: str, _: dict[str, Any]) -> Said:
        # An agent attaches the file that a prompt names after an @. An invisible joiner keeps the text a quotation.
        text = text.replace("@", "@\u2060")
        if len(text.encode()) > MAX_PROMPT_BYTES:
            raise TooLong("it is too long for an agent's command line")
        reply = ask(self._runner, self._judge.model, text, self._env, surroundings=self._around)
        if reply.ending in RETRIED:
            raise MeasureError(f"the judge could not be asked ({reply.ending.replace('_', ' ')}): {reply.detail}")
        if reply.contamination:
            raise MeasureError(f"the judge was not blind: {reply.contamination[0]}")
        return Said(reply.text, next(iter(reply.models), self._judge.model), reply.tokens, reply.cost)

    def _priced(self, tokens: Tokens | None) -> float | None:
        return self._judge.prices.of(tokens) if tokens and self._judge.prices else None
