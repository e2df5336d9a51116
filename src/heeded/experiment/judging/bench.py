"""Putting items before a judge: the price first, each item once, and every answer kept at once."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents import get_agent
from heeded.agents.protocol import Agent
from heeded.agents.shared.trials import MAX_PROMPT_BYTES, Tokens, trial_driver
from heeded.experiment.claims import claimed
from heeded.experiment.design import Judge, Prices, Runner
from heeded.experiment.files import digest
from heeded.experiment.judging import rehearsal
from heeded.experiment.judging.budget import Allowance, Budget, OutOfBudget
from heeded.experiment.judging.endpoints import Endpoint, Said, TooLong, is_local
from heeded.experiment.judging.prompt import Item, likely_tokens, parse, prompt, schema
from heeded.experiment.judging.records import Docket, Judgement, summed, total
from heeded.experiment.records import RETRIED
from heeded.experiment.specs import Surroundings
from heeded.experiment.store import Store
from heeded.experiment.trials.asking import ask
from heeded.model.errors import InputError, MeasureError

ATTEMPTS = 3
CUT_OFF = "it was cut off at the limit on a reply's length"


class Quote(Struct, frozen=True, kw_only=True):
    """What judging will take, before any of it is spent."""

    judge: str
    calls: int
    cached: int
    tokens: int
    """Of the prompts, at four bytes each; an agent adds its own."""
    cost: float | None
    basis: str
    left: float | None = None
    """What the experiment's `limits.usd` leaves for it."""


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
        self._endpoint: Endpoint | None = None
        self._reports_cost = False
        self._dearest = 0.0
        self.cap_reached = False
        """Whether the experiment's cap kept an item from being judged."""
        base_url = judge.base_url
        if judge.agent:
            if judge.api:
                raise InputError("a judge is either an agent or an endpoint's api; give one")
            if judge.max_tokens is not None:
                raise InputError("max_tokens is for a judge at an endpoint; an agent sets its own limit")
            own = next((each for each in runners if each.name == judge.agent), Runner(name=judge.agent))
            # Another endpoint does not inherit the trials' key.
            login = judge.login or (None if judge.base_url else own.login)
            prices = judge.prices or (own.prices if judge.model in own.models or not own.models else None)
            self._runner = replace(own, login=login, base_url=judge.base_url or own.base_url, prices=prices)
            self._judge = replace(judge, prices=prices)
            self._take_tools_away(get_agent(judge.agent))
            base_url, self._reports_cost = self._runner.base_url, trial_driver(judge.agent).REPORTS_COST
        else:
            self._endpoint = Endpoint(judge, env)
        # An address may have a key in its query.
        way = judge.agent or (judge.base_url or "").partition("?")[0] or judge.api
        self._name = f"{judge.model or 'the default model'} through {way}"
        self._script = None if is_local(base_url) else script
        if self._script is not None:
            self._name, self._judge = rehearsal.NAME, Judge(model=rehearsal.NAME, prices=Prices(input=0, output=0))

    def hear(
        self, items: list[Item], terms: Terms, parallel: int, allowance: Callable[[], Allowance | None] = lambda: None
    ) -> Quote:
        """Judge the items that are due, if the user consents to their price, as far as the caps allow."""
        if (terms.limit is not None and terms.limit < 1) or not (terms.usd is None or terms.usd > 0):
            raise InputError("a limit on calls or dollars must be above 0")
        with claimed(self._store, "judge") as is_ours:
            if not is_ours:
                raise MeasureError("another judge is at work on these items; run again when it has finished")
            due = self._due(items, terms.retry)
            # Read under the claim, so that it holds all that another judge has spent.
            allowed = allowance() if due else None
            budget = Budget(terms.usd, allowed)
            if due and budget.is_capped and not (self._reports_cost or self._judge.prices):
                raise InputError(
                    "this judge reports no cost, so a cap on money cannot be kept; give it prices (judge.prices = "
                    "{ input = …, output = … }, with 0 for a free one), or cap its calls with --limit instead"
                )
            quote = self._quote(due[: terms.limit], cached=len(items) - len(due))
            quote = replace(quote, left=max(0.0, allowed.usd - allowed.spent) if allowed else None)
            if due and (self._script is not None or terms.consent(quote)):
                self._hear_all(due[: terms.limit], budget, terms.progress, parallel)
                self.cap_reached = budget.cap_reached
        return quote

    def key(self, item: Item) -> str:
        return digest(self._judge.agent, self._judge.base_url, self._judge.model, prompt(item))

    def known(self, item: Item) -> Judgement | None:
        return self._docket.judgement(self.key(item))

    def _due(self, items: Iterable[Item], retry: bool) -> list[Item]:
        found = ((item, self.known(item)) for item in dict.fromkeys(items))
        return [item for item, known in found if known is None or (retry and known.opinion is None)]

    def _quote(self, due: list[Item], cached: int) -> Quote:
        tokens = summed(likely_tokens(prompt(item)) for item in due)
        cost, basis = None, "give the judge prices, or judge a few first with --limit"
        if paid := self._earlier_calls():
            cost, basis = len(due) * sum(paid) / len(paid), "from this judge's earlier calls"
        elif self._judge.prices:
            cost, basis = self._priced(tokens), "from the judge's prices"
        return Quote(judge=self._name, calls=len(due), cached=cached, tokens=tokens.input, cost=cost, basis=basis)

    def _earlier_calls(self) -> list[float]:
        own = (one for one in self._docket.judgements() if one.judge == self._name)
        return [one.cost / one.calls for one in own if one.cost and one.calls]

    def _hear_all(
        self, due: list[Item], budget: Budget, progress: Callable[[int, int], None] | None, parallel: int
    ) -> None:
        """The first call runs alone: it finds a bad login, warms a cache and shows what a call costs."""
        heard = 0
        stop, lock = threading.Event(), threading.Lock()
        self._dearest = max(self._earlier_calls(), default=0.0)

        def hear_one(item: Item) -> None:
            nonlocal heard
            if stop.is_set():
                return
            try:
                self._decide(item, budget, stop)
            except OutOfBudget:
                stop.set()
                return
            except BaseException:
                stop.set()
                raise
            with lock:
                heard += 1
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
        no_tools, runner = trial_driver(agent.spec.name).NO_TOOLS, self._runner
        if no_tools is None:
            raise InputError(f"{agent.spec.title} cannot be run without tools, and so cannot judge")
        self._runner = replace(runner, args=(*runner.args, *no_tools.args), env={**runner.env, **no_tools.env})
        self._around = replace(self._around, expose=(*self._around.expose, *no_tools.files))

    def _decide(self, item: Item, budget: Budget, stop: threading.Event) -> None:
        earlier, bill = self.known(item), _Bill(budget)
        opinion, fault, model = None, "", None
        try:
            for _ in range(ATTEMPTS):
                question = prompt(item, fault)
                with budget.call(*self._price_range(question)):
                    if stop.is_set() and not bill.costs:
                        raise OutOfBudget
                    said = self._ask(item, question, bill)
                parsed, model = parse(said.text, item), said.model
                if not isinstance(parsed, str):
                    opinion, fault = parsed, ""
                    break
                fault = CUT_OFF if said.is_cut else parsed
        except TooLong as error:
            fault = str(error)
        except BaseException:
            if bill.costs:
                self._docket.keep_unfinished(bill.judgement(self._name))
            raise
        if earlier:
            bill.carry(earlier)
        judgement = replace(bill.judgement(self._name), opinion=opinion, fault=fault, model=model)
        self._docket.keep_judgement(self.key(item), judgement)

    def _price_range(self, question: str) -> tuple[float, float]:
        """Return what a call is likely to cost, going by its length and the dearest call so far, and the most."""
        likely = max(self._dearest, self._priced(likely_tokens(question)) or 0.0)
        if self._endpoint is None:
            # An agent takes no limit on its reply, and may make up to three requests.
            return likely, 3 * likely
        most = self._priced(Tokens(input=len(question.encode()), output=self._endpoint.max_tokens))
        return likely, max(likely, most or 0.0)

    def _ask(self, item: Item, question: str, bill: "_Bill") -> Said:
        def lost() -> None:
            bill.add(self._price_range(question)[0] if self._judge.prices else None, likely_tokens(question))

        if self._script is not None:
            said = rehearsal.scripted_reply(item, self._script)
        elif self._endpoint:
            said = self._endpoint(question, schema(item), lost)
        else:
            said = self._through_agent(question, bill)
        cost = self._priced(said.tokens) if said.cost is None else said.cost
        self._dearest = max(self._dearest, cost or 0.0)
        bill.add(cost, said.tokens)
        return said

    def _through_agent(self, text: str, bill: "_Bill") -> Said:
        # An agent attaches the file that a prompt names after an @. An invisible joiner keeps the text a quotation.
        text = text.replace("@", "@\u2060")
        if len(text.encode()) > MAX_PROMPT_BYTES:
            raise TooLong("it is too long for an agent's command line")
        reply = ask(self._runner, self._judge.model, text, self._env, surroundings=self._around)
        if (reply.ending in RETRIED or reply.contamination) and (reply.cost or reply.tokens):
            bill.add(reply.cost, reply.tokens)
        if reply.ending in RETRIED:
            raise MeasureError(f"the judge could not be asked ({reply.ending.replace('_', ' ')}): {reply.detail}")
        if reply.contamination:
            raise MeasureError(f"the judge was not blind: {reply.contamination[0]}")
        return Said(reply.text, next(iter(reply.models), self._judge.model), reply.tokens, reply.cost)

    def _priced(self, tokens: Tokens | None) -> float | None:
        prices = self._judge.prices
        if prices and not (prices.input or prices.output):
            return 0.0
        return prices.of(tokens) if tokens and prices else None


class _Bill:
    """The calls that were made for one item."""

    def __init__(self, budget: Budget) -> None:
        self.costs: list[float | None] = []
        self._calls = 0
        self._tokens: Tokens | None = Tokens()
        self._budget = budget

    def add(self, cost: float | None, tokens: Tokens | None) -> None:
        self._budget.charge(cost)
        self.carry(Judgement(opinion=None, calls=1, cost=cost, tokens=tokens))

    def carry(self, earlier: Judgement) -> None:
        """Add what was paid before, and is not charged again."""
        self.costs.append(earlier.cost)
        self._calls += earlier.calls
        self._tokens = summed([self._tokens, earlier.tokens]) if self._tokens and earlier.tokens else None

    def judgement(self, judge: str) -> Judgement:
        return Judgement(opinion=None, judge=judge, calls=self._calls, cost=total(self.costs), tokens=self._tokens)
