"""A live call to one model: within the budget and the server's limits, and tried until it works."""

import json
import threading
import time
import uuid
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import asdict, replace

from . import pricing
from .adaptation import split_reasoning
from .backends import open_backend
from .backends.protocol import Backend
from .budget import Allowance, Budget
from .capabilities import Capabilities
from .chat_body import ChatBody, most_tokens_in
from .errors import Fault, Interrupted, ModelError, redact
from .journal import SavedReply, clipped
from .retries import with_retries
from .sources import ModelSource
from .throttle import throttle_for
from .usage import ReplyLog

CHARS_PER_TOKEN = 3.2
"""Typical of prompts that are full of numbers. It is used only where no count is to be had."""

_SHORTEST_USEFUL_REPLY = 256
_LONG_ANSWER = 4000


class ModelClient:
    """Makes one model's live calls in one run. Only `RunModel` uses it."""

    def __init__(
        self,
        source: ModelSource,
        replies: ReplyLog,
        budget: Budget | None,
        stopped: threading.Event,
    ) -> None:
        self._stopped = stopped
        self._source = source
        self._replies = replies
        self._budget = budget
        spec = source.spec
        self._retries = spec.retries if spec else 6
        server = source.identity.get("endpoint") or source.label
        self._throttle = throttle_for(server, source.concurrency)
        self._opening = threading.Lock()
        self._backend: Backend | None = None
        self._reached = False
        self._slowest = 0.0
        self._most_read = self._most_written = 0
        self._dearest = 0.0

    def call(
        self, body: ChatBody, capabilities: Capabilities, key: str, *, probe: bool = False
    ) -> SavedReply:
        """Send `body` and save the reply under `key`, or raise the last Fault."""
        with self._opening:
            backend = self._backend = self._backend or open_backend(self._source)
        lowerable = capabilities.limit_field if self._source.spec else None
        limit = self._source.max_tokens
        limit = body.get(lowerable, limit) if lowerable else limit
        with self._allowed(body, limit, bool(lowerable)) as (allowance, affordable):
            if lowerable and affordable < limit:
                body = body.copy()
                body[lowerable] = affordable
            entry = self._send(backend, body)
            allowance.spent = entry.charged_usd
            self._dearest = max(self._dearest, entry.charged_usd)
            entry.key, entry.abilities = key, asdict(capabilities) if probe else None
            cut = entry.finish_reason == "length" and not probe
            # Cut short of its limit, by the budget or by the server's context, a reply is paid for
            # but answers nothing. Once that is put right, the same request must be asked again.
            early = cut and min(affordable, entry.output_tokens or limit) < limit
            unusable = early and (affordable < limit or not rambles(self._source, entry))
            self._replies.add(replace(entry, key=uuid.uuid4().hex) if unusable else entry)
        if cut and self._budget and affordable < limit:
            raise self._budget.exhausted()
        return entry

    @contextmanager
    def _allowed(
        self, body: ChatBody, limit: int, lowerable: bool
    ) -> Generator[tuple[Allowance, int]]:
        """Hold money for the worst case, and say how many output tokens that money covers.

        The budget's last dollars buy a call with a lower limit, which most replies still fit.
        """
        if self._budget is None:
            yield Allowance(0), limit
            return
        reading = max(self._most_read, most_tokens_in(body))
        useful = max(self._most_written, min(limit, _SHORTEST_USEFUL_REPLY))
        base, least, most = (
            pricing.cost(self._source, reading, writing) or 0.0
            for writing in (0, useful if lowerable else limit, max(limit, useful))
        )
        with self._budget.allow(max(least, self._dearest), max(most, self._dearest)) as allowance:
            share = 1 if allowance.dollars >= most else (allowance.dollars - base) / (most - base)
            yield allowance, max(1, int(limit * share))

    def _send(self, backend: Backend, body: ChatBody) -> SavedReply:
        def attempt(timeouts: int) -> SavedReply:
            with self._throttle.slot(self._stopped):
                started = time.perf_counter()
                try:
                    entry = backend.send(body, self._timeout(timeouts))
                except Fault as fault:
                    self._reached |= fault.kind != "unreachable"
                    if fault.kind not in ("filtered", "oversize"):
                        self._replies.usage.fault = fault.detail
                        raise
                    entry = SavedReply(refusal=fault.detail, finish_reason=fault.kind)
                entry.seconds = round(time.perf_counter() - started, 4)
                return entry

        entry = with_retries(attempt, self._retries, self._stopped, reached=self._reached)
        self._reached, self._replies.usage.fault = True, None
        self._slowest = max(self._slowest, entry.seconds)
        self._most_read = max(self._most_read, entry.input_tokens or 0)
        self._most_written = max(self._most_written, entry.output_tokens or 0)
        return clipped(self._priced(_redacted(entry, backend.secrets), body))

    def _timeout(self, timeouts: int) -> float:
        """A server on this machine may be slow or stuck. Asking it again costs nothing."""
        source = self._source
        own_server = source.spec and source.spec.timeout is None and source.provider == "openai"
        if own_server and source.on_this_machine and not timeouts:
            return min(source.timeout, max(60, 20 * self._slowest))
        return source.timeout

    def _priced(self, entry: SavedReply, body: ChatBody) -> SavedReply:
        source, reading, writing = self._source, entry.input_tokens, entry.output_tokens
        if entry.cost_usd is None or (source.spec and source.spec.price):
            if reading is None or writing is None:
                said = len(entry.text) + len(entry.reasoning or "") + len(str(entry.tool_calls))
                guess = pricing.cost(source, tokens_in(len(json.dumps(body))), tokens_in(said))
                return replace(
                    entry, cost_usd=0.0 if guess == 0 else None, charged_usd=guess or 0.0
                )
            cache = entry.cached_input_tokens or 0, entry.cache_write_tokens or 0
            entry.cost_usd = pricing.cost(source, reading, writing, *cache)
        entry.charged_usd = entry.cost_usd or 0.0
        return entry


def rambles(source: ModelSource, entry: SavedReply) -> bool:
    """Whether a reply was cut because its answer alone filled the default limit on tokens.

    No real answer is that long, so a higher limit would not help.
    """
    written = len(split_reasoning(entry.text)[0]) + sum(
        len(c["arguments"]) for c in entry.tool_calls
    )
    return "max_tokens" not in source.identity and written >= min(source.max_tokens, _LONG_ANSWER)


def tokens_in(characters: int) -> int:
    """An estimate of the tokens in a text of this length."""
    return round(characters / CHARS_PER_TOKEN)


def _redacted(entry: SavedReply, secrets: tuple[str, ...]) -> SavedReply:
    if not secrets:
        return entry
    escaped = [json.dumps(secret)[1:-1] for secret in secrets]
    return SavedReply(**json.loads(redact(json.dumps(asdict(entry)), escaped)))


def explain_fault(fault: Fault, source: ModelSource, *, underway: bool) -> ModelError | Interrupted:
    """The one line for a fault that retries did not cure. `underway`: the run has used replies."""
    endpoint, spec = source.identity.get("endpoint"), source.spec
    who = f"{source.label} at {endpoint}" if endpoint else source.label
    resume = "Run the same command to resume."
    match fault.kind:
        case "key" if spec is None or spec.api_key_env:
            holder = f" in {spec.api_key_env}" if spec else ""
            return ModelError(f"{who} refused the API key{holder} ({fault.detail}).")
        case "key":
            return ModelError(
                f"{who} wants an API key ({fault.detail}). Name the environment variable that "
                "holds it with --api-key-env."
            )
        case "model":
            return ModelError(f"{who} was not found ({fault.detail}). Check the name and the URL.")
        case "context":
            return ModelError(
                f"The prompt does not fit the context of {who} ({fault.detail}). Give the server "
                "a longer context, lower --max-tokens, or trade fewer symbols."
            )
        case "rejected":
            return ModelError(f"{who} rejected the request ({fault.detail}).")
        case "unreachable" if not underway:
            return ModelError(f"Cannot reach {who} ({fault.detail}). Check the server and the URL.")
        case "quota":
            return Interrupted(f"The account for {who} is out of credit ({fault.detail}). {resume}")
        case "throttled":
            wait = f" for {fault.retry_after:.0f} s more" if fault.retry_after else ""
            return Interrupted(f"{who} is rate-limited{wait} ({fault.detail}). {resume}")
        case _:
            return Interrupted(f"{who} is not answering ({fault.detail}). {resume}")
