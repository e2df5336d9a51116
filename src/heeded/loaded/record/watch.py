"""Following a real run, request by request, in memory that does not grow with their number."""

import os

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents.protocol import Agent
from heeded.agents.shared.launching import Excerpt, ProbeRun, system_path
from heeded.agents.shared.unread import around_limits
from heeded.loaded.probe.attribution import Attribution, disagreements, observed
from heeded.loaded.probe.context import Accounting, account
from heeded.loaded.record.store import brief_hash
from heeded.model.record import (
    Compaction,
    Evidence,
    Load,
    LoadRecord,
    RunNotes,
    Scenario,
    Step,
    Thread,
    ToolCall,
)
from heeded.system.world import World
from heeded.wire.dialects import Conversation, continued, conversation, without_middle
from heeded.wire.exchange import Request

MAX_SUBAGENTS = 50
_MORE_SUBAGENTS = f"Only the first {MAX_SUBAGENTS} subagents were followed."
_UNNAMED = "unnamed"
_SUBAGENT_HEADERS = ("subagent", "parent-thread", "parent-session", "parent-agent")


class _WatchedSubagent(Struct):
    turn: int
    attribution: Attribution
    name: str = _UNNAMED


class Watch:
    def __init__(self, world: World, agent: Agent) -> None:
        self.turns = 0
        self.predicted = agent.resolve(world, Scenario())
        self._world = world
        self._agent = agent
        self._main = Attribution(world, self.predicted)
        self._first: Conversation | None = None
        self._last: Conversation | None = None
        self._in_context: set[str] = set()
        self._compactions: list[Compaction] = []
        self._subagents: dict[str, _WatchedSubagent] = {}
        self._has_more_subagents = False
        self._first_request: Request | None = None

    def add(self, request: Request, *, only_new: bool = False, as_sent: Request | None = None) -> None:
        """Take in a request, which was `as_sent` before it was put into the agent's usual dialect.

        With `only_new`, it is of the main conversation and omits what earlier ones held.
        """
        now, last = conversation(request), self._last
        if last and not only_new and self._is_subagent(request, now, last):
            self._add_to_subagent(request, now)
            return
        partial = only_new or now.continues
        opens = not only_new and (last is None or not (last.opening or last.replies or now.replies))
        replaced = last and not partial and (now.replies < last.replies or now.opening != last.opening != "")
        # A retry repeats its request, and a warm-up is sent before the user has spoken.
        if last is None or replaced or (last.opening and (partial or now.replies > last.replies)):
            self.turns += 1
        if last and partial:
            now = now._replace(
                opening=last.opening or now.opening, replies=last.replies + 1, model=now.model or last.model
            )
        self._first = self._first if self._first and self._first.opening else now
        self._last = now
        # The last item may have grown since, so it is read again.
        fresh = (
            without_middle(request, min(last.length, now.length) - 1) if last and not (partial or replaced) else request
        )
        excerpts = self._excerpts(fresh, Scenario(prompt=now.opening))
        self._main.add_turn(excerpts, self.turns - 1)
        if self.turns == 1:
            self._main.add_embedded(list(request.texts()), 0)
        if opens:
            # A warm-up may have carried its start, which the server then keeps.
            warm_up, sent = self._first_request, as_sent or request
            self._first_request = warm_up and continued(warm_up, sent) if now.continues else sent
        present = self._main.files_in(excerpts)
        if replaced:
            dropped = sorted(map(self._world.shown, self._in_context - present))
            self._compactions.append(Compaction(self.turns, tuple(dropped)))
        self._in_context = present if replaced else self._in_context | present
        self._name_subagents(now)

    def record(self, evidence: Evidence, notes: RunNotes) -> LoadRecord:
        """Build the record. Its digest and mode are of the start-up loads, so that any two records compare."""
        world, agent, predicted, matches = self._world, self._agent, self.predicted, self._main.matches
        at_start = observed(
            world, agent, Scenario(), predicted, [one for one in matches if not one.passage.step], False
        )
        turns = Scenario(tuple(Step("other", str(turn)) for turn in range(2, self.turns + 1)))
        whole = observed(world, agent, turns, predicted, matches, False)
        reasons = {load.path: load.reason for load in predicted.record.loads}
        loads = tuple(_with_turn(load, reasons.get(load.path)) for load in whole.record.loads)
        opening = self._first.opening if self._first else ""
        threads = {
            (thread.name, thread.loads): thread for thread in map(self._thread, reversed(self._subagents.values()))
        }
        notes = replace(
            notes,
            model=self._first.model if self._first else None,
            brief=brief_hash(opening) if opening else None,
            turns=self.turns,
            changed=(*notes.changed, _MORE_SUBAGENTS) if self._has_more_subagents else notes.changed,
            subagents=tuple(sorted(threads.values(), key=lambda thread: thread.turn)),
            compactions=tuple(self._compactions),
            disagreements=tuple(disagreements(world, predicted, at_start, quote=False)),
        )
        own, context = at_start.record, self._account()
        return replace(
            predicted.record,
            evidence=evidence,
            digest=own.digest,
            mode=own.mode,
            loads=loads,
            run=notes,
            starts=True,
            context=context.parts,
            absent=context.absent,
        )

    def _account(self) -> Accounting:
        world, agent, request = self._world, self._agent, self._first_request
        if request is None:
            return Accounting()
        passages = [match.passage for match in self._main.matches if not match.passage.step]
        outputs = agent.hook_outputs(world, request) if agent.hook_outputs else None
        return account(
            world, agent, request, passages, lambda path: system_path(world, world.expand(path)), hook_outputs=outputs
        )

    def _is_subagent(self, request: Request, now: Conversation, last: Conversation) -> bool:
        kinds = (value for name, value in request.headers.items() if name.endswith("-type"))
        if any(mark in text for text in (*request.headers, *kinds) for mark in _SUBAGENT_HEADERS):
            return True
        # A subagent has a task of its own and fewer tools. A compaction changes the opening too, but no tool goes.
        return now.opening in self._subagents or (now.opening != last.opening != "" and not last.tools <= now.tools)

    def _add_to_subagent(self, request: Request, now: Conversation) -> None:
        # Some agents hand the task over in a message of their own kind, and name the thread in a header.
        task = now.opening or f"thread {request.headers.get('thread-id')}"
        if task not in self._subagents and len(self._subagents) < MAX_SUBAGENTS:
            self._subagents[task] = _WatchedSubagent(self.turns, Attribution(self._world, self.predicted))
        if subagent := self._subagents.get(task):
            begun = Step("subagent", _UNNAMED, ToolCall("", {}))
            parents_words = self._first.opening if self._first else ""
            subagent.attribution.add_turn(self._excerpts(request, Scenario((begun,), parents_words)), 0)
        else:
            self._has_more_subagents = True

    def _name_subagents(self, now: Conversation) -> None:
        """Name subagents from their parent's call, which the parent's next request repeats."""
        unnamed = {task: one for task, one in self._subagents.items() if one.name == _UNNAMED}
        for call in now.calls if unnamed else ():
            tasks = [task for task in unnamed if any(text and str(text) in task for text in call.input.values())]
            step = self._agent.require_probe().step(self._world, call) if tasks or len(unnamed) == 1 else None
            if step and step.kind == "subagent":
                unnamed[(tasks or list(unnamed))[0]].name = step.target

    def _excerpts(self, request: Request, scenario: Scenario) -> list[Excerpt]:
        world = self._world
        run = ProbeRun(
            world=world, scenario=scenario, program="", url="", scratch=os.path.join(os.sep, "\0"), run_hooks=True
        )
        reader, name = self._agent.require_probe(), self._agent.spec.name
        excerpts = around_limits(world, name, lambda each: list(reader.excerpts(replace(run, world=each), request)))
        # A file that the user attached is conversation, not instruction.
        found = (excerpt for excerpt in excerpts if excerpt.kind != "document")
        return [replace(one, path=world.expand(one.path)) if one.path and one.path[0] != "<" else one for one in found]

    def _thread(self, subagent: _WatchedSubagent) -> Thread:
        got = observed(self._world, self._agent, Scenario(), self.predicted, subagent.attribution.matches, True)
        return Thread(subagent.name, subagent.turn, tuple(load for load in got.record.loads if load.reached))


def _with_turn(load: Load, reason_at_start: str | None) -> Load:
    if load.trigger is None:
        return load
    return replace(load, trigger=None, turn=int(load.trigger), reason=load.reason or reason_at_start)
