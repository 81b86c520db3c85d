"""The one place that every model call passes, whoever makes it.

`RunModel.ask` masks a request, looks for its saved reply, and otherwise asks within the budget and
saves what comes back. Either way it writes a row of the trace.
"""

import hashlib
import itertools
import json
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ..trace import ModelCall, Trace
from . import pricing, schemas
from .budget import Budget
from .capabilities import Capabilities, read, shape
from .client import ModelClient, bound, explain, rambles, tokens_in
from .errors import Fault, ModelError
from .journal import SavedReply
from .messages import Caller, Format, Reply, Request
from .probe import PROBE, Try, discover
from .scripted import ScriptedModel
from .sources import ModelSource
from .usage import ReplyLog

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

ESTIMATED_REPLY_TOKENS = 200
_LATER_PROBE_TOKENS = 256


@dataclass(frozen=True)
class SharedState:
    """What all the models of one run share."""

    ledger: ReplyLog
    trace: Trace
    repeat: int
    budget: Budget | None
    offline: bool
    dry_run: bool
    stopped: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True, slots=True)
class _Sent:
    body: dict[str, Any]
    prompt: str
    settings: str


class RunModel:
    """Get one from `Models.role`. Any thread may ask it."""

    def __init__(self, source: ModelSource, session: SharedState) -> None:
        self.label = source.label
        self._source = source
        self._session = session
        self._link = ModelClient(source, session.ledger, session.budget, session.stopped)
        self._capabilities = source.known_capabilities
        self._probing = threading.Lock()
        self._turns = itertools.count()
        self._underway = False

    @property
    def format(self) -> Format:
        """How this model is held to a reply's shape. The first use may make the probe."""
        return self.capabilities.format

    @property
    def capabilities(self) -> Capabilities:
        with self._probing:
            if self._capabilities is None:
                self._capabilities = discover(self._source, self._probe)
            return self._capabilities

    def ask(self, request: Request, caller: Caller) -> Reply:
        """The reply to `request`, which is in the journal by the time it is returned."""
        capabilities, session = self.capabilities, self._session
        if caller.mask:
            request = request.through(caller.mask)
        when = caller.time.isoformat()
        who = f"{session.repeat}|{when}|{caller.node}|{caller.trader}|{caller.attempt}"
        sent = self._compose(request, capabilities, who)
        turn = next(self._turns) if self._source.in_turn else 0
        key = self._key(who, str(turn), sent.prompt, sent.settings)
        entry = session.ledger.find(key)
        if entry is None:
            entry = self._fetch(
                key, request, sent, turn, f"{caller.node} on {caller.time:%Y-%m-%d}"
            )
        self._underway = True
        reply = read(entry, request, capabilities)
        self._record(
            entry, reply, sent, caller.decision_id, caller.step, caller.node, caller.attempt
        )
        if entry.finish_reason == "length" and not rambles(self._source, entry):
            raise self._cut_short()
        return reply

    def chat(self, next_caller: Callable[[], Caller]) -> "BaseChatModel":
        """This model as a LangChain chat model, with the same journal, budget and trace."""
        from .chat import JournalledChat

        return JournalledChat(
            ask=lambda request: self.ask(request, next_caller()), label=self.label
        )

    def _key(self, *parts: str) -> str:
        text = "\0".join((self._source.key, *parts))
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]

    def _compose(
        self, request: Request, capabilities: Capabilities, who: str, limit: int = 0
    ) -> _Sent:
        messages, fields = shape(request, capabilities)
        source, settings = self._source, dict[str, Any]()
        if source.spec is not None:
            if capabilities.temperature:
                settings["temperature"] = source.identity.get("temperature")
            if capabilities.limit_field:
                settings[capabilities.limit_field] = min(
                    limit or source.max_tokens, source.max_tokens
                )
            if source.spec.reasoning_effort:
                settings["reasoning_effort"] = source.spec.reasoning_effort
            if source.provider == "local":
                # One seed for every call would give each decision the same run of random draws.
                draw = hashlib.sha256(f"{source.spec.seed or 0}|{who}".encode()).digest()
                settings["seed"] = int.from_bytes(draw[:4]) >> 1
            elif source.spec.seed is not None and capabilities.seed:
                # Repeats are separate samples, even on a server that keeps to its seed.
                settings["seed"] = source.spec.seed + (self._session.repeat if who else 0)
        settings |= fields
        prompt, rest = (
            json.dumps(each, ensure_ascii=False, default=dict) for each in (messages, settings)
        )
        return _Sent({"messages": messages, **settings}, prompt, rest)

    def _fetch(
        self, key: str, request: Request, sent: _Sent, turn: int, purpose: str
    ) -> SavedReply:
        session, script = self._session, self._source.instance
        self._check_online(purpose)
        if session.dry_run:
            answer = request.schema and schemas.plainest(request.schema, request.schema)
            text = json.dumps(answer) if answer else "HOLD"
            entry = self._estimate(key, sent, text, ESTIMATED_REPLY_TOKENS)
        elif isinstance(script, ScriptedModel):
            entry = replace(bound(script.answer(request, turn)), key=key, cost_usd=0.0)
        else:
            try:
                return self._link.call(sent.body, self.capabilities, key)
            except Fault as fault:
                raise explain(fault, self._source, underway=self._underway) from None
        session.ledger.add(entry)
        return entry

    def _probe(
        self, stage: int, search: Callable[[Try], SavedReply]
    ) -> tuple[Capabilities, SavedReply]:
        key, session = self._key("probe", str(stage)), self._session
        # The first probe carries the real limit, for the server to object to. Later ones need
        # not, and with no grammar to stop it a small model could write up to that limit.
        limit = _LATER_PROBE_TOKENS if stage else 0

        def send(way: Capabilities) -> SavedReply:
            sent = self._compose(PROBE, way, "", limit)
            if session.dry_run:
                entry = replace(self._estimate(key, sent, "", 20), abilities=asdict(way))
                session.ledger.add(entry)
                return entry
            return self._link.call(sent.body, way, key, probe=True)

        entry = session.ledger.find(key)
        if entry is None:
            self._check_online("the probe")
            try:
                entry = search(send)
            except Fault as fault:
                raise explain(fault, self._source, underway=False) from None
        way = Capabilities(**(entry.abilities or {}))
        sent = self._compose(PROBE, way, "", limit)
        self._record(entry, read(entry, PROBE, way), sent, None, None, "probe", stage)
        return way, entry

    def _check_online(self, purpose: str) -> None:
        if self._session.offline:
            raise ModelError(
                f"No reply of {self.label} is saved for {purpose}, and this run may not ask for "
                "one. It was not finished, or its agent, prompts or data have changed."
            )

    def _estimate(self, key: str, sent: _Sent, text: str, writing: int) -> SavedReply:
        reading = tokens_in(len(sent.prompt) + len(sent.settings))
        cost = pricing.cost(self._source, reading, writing)
        return SavedReply(
            key,
            text,
            model_version="dry run",
            input_tokens=reading,
            output_tokens=writing,
            cost_usd=cost,
        )

    def _cut_short(self) -> ModelError:
        source = self._source
        remedy = "Raise --max-tokens" if source.spec else "Raise the model's own max_tokens"
        limit = f" of {source.max_tokens:,} tokens" if source.spec else ""
        return ModelError(
            f"A reply of {self.label} was cut short by the limit{limit}, or by the end of the "
            f"server's context. {remedy}, lower --reasoning-effort, or lengthen the context."
        )

    def _record(
        self,
        entry: SavedReply,
        reply: Reply,
        sent: _Sent,
        decision_id: int | None,
        step: int | None,
        node: str,
        attempt: int,
    ) -> None:
        calls = [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in reply.tool_calls]
        row = ModelCall(
            decision_id=decision_id,
            step=step,
            node=node,
            attempt=attempt,
            key=entry.key,
            model=self.label,
            model_version=entry.model_version,
            prompt=sent.prompt,
            settings=sent.settings,
            reply=reply.text or reply.refusal or "",
            reasoning=reply.reasoning,
            tool_calls=json.dumps(calls, ensure_ascii=False) if calls else None,
            finish_reason=entry.finish_reason,
            input_tokens=entry.input_tokens,
            output_tokens=entry.output_tokens,
            cost_usd=entry.cost_usd,
            seconds=entry.seconds,
            cached=entry.copied,
        )
        self._session.trace.model_calls.append(row)
