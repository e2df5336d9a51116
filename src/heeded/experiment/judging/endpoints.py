"""One question to an Anthropic or OpenAI-compatible endpoint."""

import contextlib
import http.client
import re
import time
import urllib.error
import urllib.request
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from heeded.agents.trials import Tokens, trouble_in
from heeded.documents.secrets import MASK, redact
from heeded.documents.settings import lookup
from heeded.experiment.design import Judge
from heeded.experiment.trials.logins import is_subscription
from heeded.model.errors import InputError, MeasureError
from heeded.wire import messages
from heeded.wire.exchange import parse_body

_VENDORS = {
    "anthropic": ("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "openai": ("https://api.openai.com", "OPENAI_API_KEY"),
}
_LOCAL = ("localhost", "127.0.0.1", "::1")
_SECONDS, _MAX_BYTES = 600, 8 << 20
# The limit covers a model's reasoning too. A local server refuses a limit that its context cannot hold.
_MAX_TOKENS, _MAX_WITH_REASONING = 2048, 16_384
_TRIES, _LONGEST_PAUSE = 5, 120
_BUSY = (408, 409, 429, *range(500, 600))
_CUT = ("length", "max_tokens", "model_context_window_exceeded")


class Said(NamedTuple):
    text: str
    model: str | None
    tokens: Tokens | None
    cost: float | None = None
    is_cut: bool = False


class TooLong(MeasureError):
    """The fault of one item, so that the others can still be judged."""


def is_local(base_url: str | None) -> bool:
    return urlsplit(base_url or "").hostname in _LOCAL


def pause_after(attempt: int, retry_after: str, now: float) -> float:
    """The header holds seconds or a date. Without it, the pause doubles."""
    asked: float = 2 ** (attempt + 1)
    if re.fullmatch(r"\d{1,9}(\.\d+)?", retry_after):
        asked = float(retry_after)
    else:
        with contextlib.suppress(ValueError, OverflowError):
            asked = parsedate_to_datetime(retry_after).timestamp() - now
    return min(_LONGEST_PAUSE, max(0, asked))


class _StayPut(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the key to a host that the user did not name."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Endpoint:
    def __init__(self, judge: Judge, env: Mapping[str, str]) -> None:
        if not judge.api or not judge.model:
            raise InputError("a judge at an endpoint needs a model, and an api: anthropic or openai")
        home, usual = _VENDORS[judge.api]
        url = urlsplit((judge.base_url or home).rstrip("/"))
        self._is_chat = judge.api == "openai"
        route = "/chat/completions" if self._is_chat else "/messages"
        base = url.path.removesuffix(route)
        base += "" if base.endswith("/v1") or (base and self._is_chat) else "/v1"
        self._url, self._host = url._replace(path=base + route).geturl(), url.hostname
        self._model, self._env, self._takes_schema = judge.model, env, self._is_chat
        # A vendor's key goes to another host only when it is named for that.
        is_vendor = f"{url.scheme}://{url.netloc}" == home
        self._variable = judge.login or (usual if is_vendor else None)
        most = _MAX_WITH_REASONING if is_vendor else _MAX_TOKENS
        self._limit = {"max_completion_tokens" if is_vendor and self._is_chat else "max_tokens": most}
        proxies = [urllib.request.ProxyHandler({})] if is_local(self._url) else []
        self._opener = urllib.request.build_opener(_StayPut, *proxies)

    def __call__(self, prompt: str, schema: dict[str, Any]) -> Said:
        body = {"model": self._model, **self._limit, "messages": [{"role": "user", "content": prompt}]}
        form = {"type": "json_schema", "json_schema": {"name": "verdict", "strict": True, "schema": schema}}
        for attempt in range(_TRIES):
            shaped = self._takes_schema
            status, reply, retry_after = self._post(body | ({"response_format": form} if shaped else {}))
            cause = str(lookup(reply, "error", "message") or reply.get("error") or reply.get("detail") or "")
            # A gateway that has begun its answer puts the provider's status into the body.
            if status == 200 and isinstance(code := lookup(reply, "error", "code"), int):
                status = code
            if status == 200:
                return self._said(reply)
            trouble = trouble_in(str(reply.get("error") or cause), status)
            if status == 413 or trouble == "context_cap":
                raise TooLong("it is too long for the judge's model")
            if trouble == "out_of_credit":
                break
            if status in (400, 422) and shaped:
                # Not every compatible server takes a schema, and the prompt asks for the same.
                self._takes_schema = False
            elif status not in _BUSY or attempt == _TRIES - 1:
                break
            else:
                time.sleep(pause_after(attempt, retry_after, time.time()))
        cause = redact(cause.replace(self._key(), MASK) if self._key() else cause, self._env)[:300]
        raise MeasureError(f"the judge at {self._host} answered {status}{': ' * bool(cause)}{cause}")

    def _key(self) -> str:
        if self._variable is None:
            return ""
        key = self._env.get(self._variable, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise MeasureError(f"the judge needs an API key in {self._variable}")
        if is_subscription(self._variable, key):
            raise InputError(f"{self._variable} is a subscription's token, which goes only to the vendor's own CLI")
        return key

    def _post(self, body: dict[str, Any]) -> tuple[int, dict[str, Any], str]:
        headers = {"content-type": "application/json"} | ({} if self._is_chat else {"anthropic-version": "2023-06-01"})
        if key := self._key():
            headers |= {"authorization": f"Bearer {key}"} if self._is_chat else {"x-api-key": key}
        try:
            try:
                response = self._opener.open(
                    urllib.request.Request(self._url, msgspec.json.encode(body), headers), timeout=_SECONDS
                )
            except urllib.error.HTTPError as error:
                response = error
            with response:
                return response.status, parse_body(response.read(_MAX_BYTES)), response.headers.get("retry-after", "")
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", None) or type(error).__name__
            raise MeasureError(f"the judge at {self._host} cannot be reached: {cause}") from None

    def _said(self, reply: dict[str, Any]) -> Said:
        parts = reply.get("choices" if self._is_chat else "content")
        if not isinstance(parts, list):
            raise MeasureError(f"the judge at {self._host} does not answer in this api's form; check api and base_url")
        content = lookup(parts[0], "message", "content") if self._is_chat and parts else parts
        names = ("prompt_tokens", "completion_tokens") if self._is_chat else ("input_tokens", "output_tokens")
        sent, got = (lookup(reply, "usage", name) for name in names)
        tokens = Tokens(input=sent, output=got) if isinstance(sent, int) and isinstance(got, int) else None
        stop = lookup(parts[0], "finish_reason") if self._is_chat and parts else reply.get("stop_reason")
        text, model = "".join(messages.texts(content)), str(reply.get("model") or self._model)
        return Said(text, model, tokens, is_cut=stop in _CUT)
