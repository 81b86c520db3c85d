"""What happened in a market of agents, as the store's tables."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import pandas as pd

from ...graphs.auction.simulation import AuctionSimulation
from ...graphs.auction.trader import TraderTurn
from ...graphs.design import Design
from ...sim import ProposedOrder
from ...sim.auction import Measures, measure
from ...sim.auction.accounts import SYMBOL, time_of
from ...sim.auction.clearing import BUY, REASONS, Ints
from ...sim.auction.terms import cents
from ...sim.tables import proposal_json
from ..runs.native_rows import Row


def measures(simulation: AuctionSimulation) -> Measures:
    """How far the prices strayed from the value."""
    history = simulation.exchange.history
    prices, values = [each.price for each in history], [each.value for each in history]
    volume = sum(each.volume for each in history)
    return measure(prices, values, volume, int(simulation.exchange.shares.sum()))


def book(simulation: AuctionSimulation) -> pd.DataFrame:
    """Every order. There may be millions, so its words are categories."""
    parts = [[*each.orders, each.allowed, each.filled, each.reasons] for each in simulation.books]
    whole: Ints = np.concatenate([np.empty((7, 0), np.int64), *parts], axis=1)
    seat, side, limit, shares, allowed, filled, reasons = whole
    counts = [len(each.filled) for each in simulation.books]
    columns: dict[str, object] = {
        "round": np.repeat(np.arange(1, len(counts) + 1), counts),
        "trader": pd.Categorical.from_codes(seat, pd.Index(simulation.names)),
        "side": pd.Categorical.from_codes((side == BUY).astype(int), pd.Index(["sell", "buy"])),
        "limit_price": limit / 100,
        "shares": shares,
        "allowed": allowed,
        "filled": filled,
        "reason": pd.Categorical.from_codes(reasons - 1, pd.Index(REASONS[1:])),
    }
    return pd.DataFrame(columns, copy=False)


def _rounds(simulation: AuctionSimulation) -> Iterator[Row]:
    return map(asdict, simulation.exchange.history)


def _wealth(simulation: AuctionSimulation) -> Iterator[Row]:
    for number, accounts in enumerate(simulation.team_accounts):
        for team, (cash, shares, wealth) in zip(simulation.teams, accounts.T.tolist(), strict=True):
            yield {
                "round": number,
                "team": team.name,
                "cash": cash,
                "shares": shares,
                "wealth": wealth,
            }


def _traders(simulation: AuctionSimulation) -> Iterator[Row]:
    exchange, models = simulation.exchange, simulation.setup.models
    opening, closing = simulation.opening.tolist(), exchange.wealth().tolist()
    for team, first in zip(simulation.teams, simulation.firsts, strict=True):
        kind, own = team.kind, team.agent.analyst.model if isinstance(team.agent, Design) else None
        model = models.role(team.name, own).label if models and kind == "llm" else None
        alike = {"team": team.name, "kind": kind, "model": model, "rulebook": str(team.rulebook)}
        for seat, name in enumerate(team.members, first):
            yield alike | {
                "seat": seat,
                "trader": name,
                "cash": int(exchange.cash[seat]) / 100,
                "shares": int(exchange.shares[seat]),
                "opening_wealth": opening[seat],
                "wealth": closing[seat],
                "total_return": closing[seat] / opening[seat] - 1 if opening[seat] else None,
            }


def _place(simulation: AuctionSimulation, turn: TraderTurn) -> Row:
    number = simulation.setup.decision_id(turn.round, turn.seat)
    return {"decision_id": number, "round": turn.round, "time": time_of(turn.round)}


def _turns(simulation: AuctionSimulation) -> Iterator[Row]:
    for turn in simulation.turns:
        account = {"cash": turn.cash, "shares": turn.shares, "post": turn.post}
        yield _place(simulation, turn) | account | {"trader": simulation.names[turn.seat]}


def _decisions(simulation: AuctionSimulation) -> Iterator[Row]:
    for turn in simulation.turns:
        decision, proposal = turn.decision, turn.decision.proposal
        stated: object = proposal and proposal.confidence
        yield _place(simulation, turn) | {
            "status": decision.status,
            "confidence": stated if isinstance(stated, int | float) else None,
            "reasoning": str(proposal.reasoning) if proposal and proposal.reasoning else None,
            "error": decision.error,
            "proposal": proposal_json(proposal),
            "approved": proposal_json(decision.approved),
            "equity": turn.equity,
        }


def _orders(simulation: AuctionSimulation) -> Iterator[Row]:
    """Those of the traders who make decisions, in the shape that any run's have."""
    number = 0
    for turn in simulation.turns:
        ended, price = (
            simulation.books[turn.round - 1],
            simulation.exchange.history[turn.round - 1].price,
        )
        start = int(ended.orders.trader.searchsorted(turn.seat))
        for at, order in enumerate(turn.orders, start):
            filled, allowed = int(ended.filled[at]), int(ended.allowed[at])
            missed = _missed(order, price) if filled < allowed else None
            status = "cut" if filled else "expired" if allowed else "rejected"
            yield (
                _place(simulation, turn)
                | order.to_dict()
                | {
                    "order_id": number,
                    "symbol": SYMBOL,
                    "type": "limit",
                    "origin": turn.origin if at - start < turn.forced else "agent",
                    "limit_price": order.limit,
                    "status": "filled" if filled == order.shares else status,
                    "filled": filled,
                    "reason": missed or REASONS[int(ended.reasons[at])],
                    "price": price,
                }
            )
            number += 1


def _missed(order: ProposedOrder, price: float | None) -> str:
    if price is None:
        return "no bid met an ask"
    gap = cents(price) - cents(order.limit or 0)
    if gap:
        return f"the price of {price:,.2f} was {'above' if gap > 0 else 'below'} its limit"
    return "the price was its limit, and the other side ran out"


def _fills(simulation: AuctionSimulation) -> Iterator[Row]:
    for number, order in enumerate(each for each in _orders(simulation) if each["filled"]):
        traded = {"side": order["action"], "shares": order["filled"]}
        yield order | traded | {"fill_id": number, "commission": 0.0, "slippage": 0.0}


ROWS = {
    "market_rounds": _rounds,
    "market_wealth": _wealth,
    "market_traders": _traders,
    "market_turns": _turns,
    "decisions": _decisions,
    "orders": _orders,
    "fills": _fills,
}
