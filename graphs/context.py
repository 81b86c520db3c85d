"""What a node reaches through `runtime.context`."""

import copy
import json
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

from ..agents.bank import Bank
from ..agents.desk import Change, Desk
from ..agents.gate import Finding, Gate, quotes_prices
from ..agents.memory import Memory
from ..agents.models import Caller, Models, Reply, Request, RunModel, ToolCall
from ..agents.rulebook import Rulebook
from ..agents.trace import RulingRow, ToolUse, Trace
from ..sim import Decision, Proposal
from ..sim.agent import as_proposal
from ..sim.errors import SettingError, unknown
from ..tools import Mask, MaskedView, Tool

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

T = TypeVar("T")

MOST_TOOL_CALLS = 12
"""In one round."""


@dataclass
class Session:
    """What lasts for a whole run. It holds the real view, so it is for the stock nodes alone."""

    rulebook: Rulebook
    gate: Gate
    mask: Mask
    trace: Trace
    models: Models | None = None
    desk: Desk | None = None
    bank: Bank | None = None
    kept: dict[Hashable, Any] = field(default_factory=dict[Hashable, Any])

    def record(self, findings: list[Finding], decision_id: int | None, step: int | None) -> None:
        time = self.gate.view.time.to_pydatetime() if findings else datetime.min
        self.trace.rulings += [
            RulingRow(
                decision_id,
                time,
                step,
                f.rule,
                f.symbol,
                f.verdict,
                f.field,
                f.before,
                f.after,
                f.reason,
            )
            for f in findings
        ]

    def shown(self, text: str, may_quote_prices: bool) -> str:
        """Words that were written from the real view, as a model may read them."""
        if may_quote_prices:
            return self.mask.reason(text, self.gate.view)
        return self.mask.text(text, years=False)


def place() -> tuple[str, int]:
    """The running node's name, and its step in the decision, from 0."""
    from langgraph.config import get_config

    metadata: Any = get_config().get("metadata")
    name, path = metadata["langgraph_node"], metadata["langgraph_path"]
    # Copies of a node that `Send` started run side by side, and must not share their samples.
    sent = f"[{path[1]}]" if path[0] == "__pregel_push" else ""
    outer = [each.split(":")[0] for each in metadata["langgraph_checkpoint_ns"].split("|")[:-1]]
    return "/".join([*outer, name + sent]), metadata["langgraph_step"] - 1


@dataclass(init=False, eq=False)
class Context:
    """One decision's view of the world, and its model."""

    def __init__(self, session: Session, view: MaskedView, time: datetime, ahead: bool) -> None:
        self.view = view
        """The market and the account, masked unless the run says otherwise."""
        self.ahead = ahead
        """The decision is being asked before its turn, so the gate must wait."""
        self.change: Change | None = None
        self.judged: Any = None
        """A copy of the proposal that the gate saw last."""
        self.ruled: Decision | None = None
        self._session, self._time, self._bar = session, time, view.bar
        self._asked = False
        self._counts = Counter[Hashable]()
        self._lock = threading.Lock()

    @property
    def model(self) -> "BaseChatModel":
        """A LangChain chat model that is saved, budgeted and traced, in the node's name as role."""
        return self.role().chat(self._caller)

    def role(self, name: str | None = None, own: Any = None) -> RunModel:
        if self._session.models is None:
            raise SettingError("The agent needs a model. Pass one with --model.")
        return self._session.models.role(name or place()[0].split("/")[-1].split("[")[0], own)

    def ask(self, request: Request, role: str | None = None, own: Any = None) -> Reply:
        return self.role(role, own).ask(request, self._caller())

    def count(self, key: Hashable) -> int:
        """How often this was called with `key` before, within the decision."""
        with self._lock:
            self._counts[key] += 1
            return self._counts[key] - 1

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """A value that is made once in a run."""
        if key not in self._session.kept:
            self._session.kept[key] = make()
        return self._session.kept[key]

    def _caller(self) -> Caller:
        (node, step), self._asked = place(), True
        return Caller(self._time, self._bar, node, step, self.count(("calls", node)))

    def use(self, tool: Tool, **arguments: Any) -> str:
        """Call a tool from a node, so that the trace shows it."""
        return self.call({tool.name: tool}, ToolCall("", tool.name, json.dumps(arguments)))

    def call(self, tools: dict[str, Tool], call: ToolCall) -> str:
        """Answer a model's tool call."""
        node, step = place()
        arguments = call.parsed() if call.arguments.strip() else {}
        if self.count(("tools", step)) >= MOST_TOOL_CALLS * len(self.view.symbols):
            result, failed = "Too many tool calls at once.", True
        elif call.name not in tools:
            result, failed = unknown("tool", call.name[:60], tools), True
        elif arguments is None:
            result, failed = "The arguments are not a JSON object.", True
        else:
            result, failed = tools[call.name].run(self.view, arguments)
        row = ToolUse(self._bar, step, node, call.name, call.arguments, result, failed)
        self._session.trace.tool_calls.append(row)
        return f"Error: {result}" if failed else result

    @property
    def rules(self) -> list[str]:
        """The rulebook, as a model may read it."""
        return self._session.kept["rules"]

    @property
    def strategy(self) -> str | None:
        """The strategy that is trading for a tuner or commander, with its parameters."""
        return self._session.desk and str(self._session.desk)

    def bank(self, memory: Memory) -> Bank:
        session = self._session
        if session.bank is None:
            session.bank = Bank(memory, session.gate.view, session.mask, session.trace)
        return session.bank

    def judge(
        self, answer: Any, step: int | None, by_model: bool = False
    ) -> tuple[Decision, list[str]]:
        """Gate a proposal. Gives the decision, and its vetoes as a model may read them."""
        session, self.judged = self._session, _copy(answer)
        proposal = session.mask.unmask(_copy(answer), self.view)
        if session.desk is None:
            review = session.gate.review(proposal, by_model=by_model or self._asked)
        else:
            review = session.gate.review(Proposal())
            self.change = session.desk.consider(proposal)
            review.findings += self.change.findings
        session.record(review.findings, self._bar, step)
        vetoes = [
            session.shown(f"{each.symbol or each.rule}: {each.reason}", each.quotes_prices)
            for each in review.findings
            if each.verdict == "veto"
        ]
        self.ruled = review.decision(proposal)
        return self.ruled, vetoes


def _copy(answer: Any) -> Proposal:
    proposal = as_proposal(answer)
    return replace(proposal, orders=[copy.copy(order) for order in proposal.orders])


def describe_rules(session: Session) -> list[str]:
    return [session.shown(text, quotes_prices(rule)) for rule, text in session.rulebook.describe()]
