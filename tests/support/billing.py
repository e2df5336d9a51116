"""A stand-in model that keeps its own bill."""

import re

from msgspec.structs import replace

from heeded.agents.shared.trials import trial_driver
from support.experiments import Endpoint

PRICES = {"input": 3, "output": 15}
"""Also those by which Claude Code prices its model below."""
A_CALL = (2000 * 3 + 200 * 15) / 1e6
MODELS = {"claude": "claude-sonnet-4-5", "gemini": "gemini-2.5-flash", "copilot": "gpt-4.1", "opencode": "m"}
_INPUT = re.compile(rb'("(?:input_tokens|prompt_tokens|promptTokenCount)": ?)1\b')
_OUTPUT = re.compile(rb'("(?:output_tokens|completion_tokens|candidatesTokenCount)": ?)1\b')


class Billing(Endpoint):
    """Each answered call uses `sent` tokens and writes 200. As with the real service, a stream says so at its end."""

    calls = 0
    sent = 2000

    @property
    def bill(self):
        return self.calls * A_CALL

    def agent(self, **keys):
        """Claude Code gives a cost of its own, and gets no prices."""
        prices = {} if self.name == "claude" else {"prices": PRICES}
        return super().agent(models=[MODELS[self.name]] if self.name in MODELS else [], **prices | keys)

    def respond(self, request):
        response = super().respond(request)
        if response is None or not (counts := list(_OUTPUT.finditer(response.body))):
            return response
        with self._lock:
            self.calls += 1
        body = response.body[: counts[-1].end(1)] + b"200" + response.body[counts[-1].end() :]
        return replace(response, body=_INPUT.sub(rb"\g<1>%d" % self.sent, body))


def steps_in(text):
    """How many calls of `step` the conversation has had."""
    return len(set(re.findall(r"STEP_(\d+)", text)))


def step(text, agent="claude"):
    return trial_driver(agent).shell_call(f"printf 'STEP_%s' {steps_in(text) + 1}")
