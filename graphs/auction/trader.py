"""One trader that decides for itself: an LLM design, a user's graph, or a user's code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...agents import Rulebook, part
from ...agents.analyst.forms import Form
from ...agents.auction.analyst import POST_CHARACTERS, AuctionAnalyst, AuctionForm, Posting
from ...agents.auction.gate import AuctionGate
from ...agents.auction.memory_store import AuctionMemoryStore
from ...agents.auction.views import AuctionRuleView, AuctionView
from ...agents.models import Caller, Models, RunModel
from ...agents.parts import settings_of
from ...agents.risk.gate import Finding, Review
from ...agents.trace import Trace
from ...sim import Decision, Proposal, ProposedOrder
from ...sim.agent import as_proposal, decider
from ...sim.asset import Cursor
from ...sim.auction.accounts import TraderAccount, time_of
from ...sim.auction.exchange import Floor
from ...sim.auction.terms import Terms
from ...sim.bar_data import BarData
from ...sim.errors import TradetrialError
from ...sim.tracebacks import explain, locate
from ...tools import Mask
from ...tools.prompt_format import shorten
from ..context import Context
from ..design import Design
from ..runtime.invoke import invoke
from ..runtime.session import Session
from ..runtime.trader import conclude


@part
class _Bidding(Design):
    @property
    def form(self) -> Form:
        return AuctionForm()


def bidding_graph(design: Design) -> Any:
    """A design's own wiring, around an analyst that bids. It has no tools unless it names some."""
    analyst: Any = {**settings_of(design.analyst), "tools": design.analyst.tools or ()}
    settings: Any = {**settings_of(design), "analyst": AuctionAnalyst(**analyst)}
    return _Bidding(**settings).graph


@dataclass(frozen=True)
class AuctionSetup:
    """What all the seats of one run share."""

    terms: Terms
    seats: int
    mask: Mask
    models: Models | None
    in_turn: bool

    def decision_id(self, round: int, seat: int) -> int:
        return (round - 1) * self.seats + seat


@dataclass(frozen=True, slots=True)
class TraderTurn:
    """A seat's part in a round. Cash, shares and equity are as the round opened."""

    round: int
    seat: int
    decision: Decision
    orders: Sequence[ProposedOrder]
    forced: int
    """How many of the orders, at their start, come from a halt or a stop."""
    origin: str
    """Of those orders."""
    post: str | None
    cash: float
    shares: int
    equity: float


class _SeatContext(Context):
    seat: "AuctionTrader"

    def role(self, name: str | None = None, own: Any = None) -> RunModel:
        return super().role(self.seat.team, own)

    def _caller(self) -> Caller:
        caller, seat = super()._caller(), self.seat
        number = seat.room.decision_id(caller.decision_id + 1, seat.number)
        return replace(caller, decision_id=number, trader=seat.name)


class AuctionTrader:
    """`graph` is the agent's, rebuilt for this run. Without one, `agent` is a copy of its own."""

    def __init__(
        self,
        room: AuctionSetup,
        number: int,
        name: str,
        team: str,
        books: TraderAccount,
        rulebook: Rulebook,
        agent: Any,
        graph: Any,
    ) -> None:
        self.room, self.number, self.name, self.team = room, number, name, team
        self.trace = Trace()
        """Its rows' `decision_id` is the round less one."""
        self._books, self._agent, self.graph = books, agent, graph
        self._view = AuctionRuleView(books, Cursor(0))
        self._gate = AuctionGate(rulebook, self._view)
        self._session = session = Session(rulebook, self._gate, room.mask, self.trace, room.models)
        session.describe_rules()
        if isinstance(agent, Design) and agent.memory:
            shown = room.terms.show_value
            session.memory_store = AuctionMemoryStore(
                agent.memory, self._view, room.mask, self.trace, shown
            )
        self._origin = "agent"

    def turn(self, floor: Floor, bar_data: BarData, cash: float) -> TraderTurn:
        """It touches nothing of another seat's, so any thread may call it."""
        self._books.mark(bar_data, cash, floor.price)
        self._view.follow(floor)
        view = AuctionView(self._books, self.room.mask, floor, self.number, self.room.terms)
        session, forced = self._session, self._forced(floor)
        if session.memory_store:
            session.memory_store.observe()
        decision = self._by_code(view) if self.graph is None else self._by_graph(view)
        if session.memory_store:
            session.memory_store.remember(decision)
        said = decision.proposal if self.room.terms.board else None
        post = shorten(str(said.post or ""), POST_CHARACTERS) if isinstance(said, Posting) else ""
        orders = [*forced, *(decision.approved.orders if decision.approved else ())]
        placed = decision, orders, len(forced), self._origin, post or None
        return TraderTurn(
            floor.round, self.number, *placed, cash, int(view.asset.shares), view.equity
        )

    def settle(self, round: int, shares: int, price: float, order: ProposedOrder) -> None:
        """Note what the seat traded in a round, and the last of its orders that did."""
        self._books.fill(round, shares, price, order, self._origin if shares < 0 else "agent")

    def _forced(self, floor: Floor) -> list[ProposedOrder]:
        """The sale that a halt, a stop or a target calls for."""
        review, breach = self._gate.watch(), self._books.breach(floor.price)
        self._origin = breach or "agent"
        if review is None and breach:
            review = Review([self._view.asset.exit()])
            reason = f"the price of {floor.price:.2f} reached the {breach.replace('_', '-')}"
            review.findings.append(Finding(breach, None, "halt", reason))
        if review is None:
            return []
        self._session.record(review.findings, floor.round - 1, None)
        return self._gate.priced(review).orders

    def _by_graph(self, view: AuctionView) -> Decision:
        context = _SeatContext(self._session, view, time_of(view.floor.round), False)
        context.seat = self
        state = invoke(self.graph, context, {"notes": []}, (), self.room.in_turn)
        return conclude(state, context, by_model=isinstance(self._agent, Design))

    def _by_code(self, view: AuctionView) -> Decision:
        decide, on_bar = decider(self._agent), getattr(self._agent, "on_bar", None)
        try:
            early = as_proposal(on_bar(view)) if on_bar else Proposal()
            proposal = as_proposal(decide(view))
            proposal.orders = [*early.orders, *proposal.orders]
            review = self._gate.review(proposal)
        except TradetrialError as error:
            raise locate(error, decide) from None
        except Exception as error:
            raise explain(error, f"The trader {self.name}", decide) from error
        self._session.record(review.findings, view.bar, None)
        return review.decision(proposal)
