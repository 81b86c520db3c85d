"""A crowd: teams of traders at one exchange, who all decide at once."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...agents import Rulebook
from ...agents.models import Models, guard
from ...agents.trace import Trace
from ...agents.traders import team_orders
from ...sim.auction.accounts import AuctionPrices, TraderAccount
from ...sim.auction.clearing import BUY, SELL, Orders
from ...sim.auction.exchange import Book, Exchange, Floor
from ...sim.auction.terms import Terms, cents
from ...sim.backtest import fresh
from ...sim.bar_data import BarData
from ...sim.market import Floats
from ...tools import Mask
from ..design import Design
from ..runtime.concurrency import stopping
from ..runtime.invoke import rebuilt
from ..runtime.prepare import uses_model
from .trader import AuctionSetup, AuctionTrader, TraderTurn, bidding_graph


@dataclass(frozen=True)
class Team:
    """Traders who are alike, each with an account, a memory and a gate of their own."""

    name: str
    agent: Any
    count: int
    cash: float
    shares: int
    rulebook: Rulebook

    @property
    def quotes(self) -> bool:
        """Whether one rule quotes for all its members, as arrays."""
        return hasattr(self.agent, "quote") and not hasattr(self.agent, "decide")

    @property
    def members(self) -> list[str]:
        return [f"{self.name}-{number + 1}" for number in range(self.count)]


class AuctionSimulation:
    """One run. If `run` raises, the rounds that were finished are still here."""

    def __init__(
        self, terms: Terms, teams: Sequence[Team], models: Models | None = None, repeat: int = 0
    ) -> None:
        self.terms, self.teams = terms, teams
        members = [team for team in teams for _ in range(team.count)]
        self.names = [name for team in teams for name in team.members]
        self.exchange = Exchange(
            terms, [cents(each.cash) for each in members], [each.shares for each in members], repeat
        )
        self.firsts: list[int] = np.cumsum([0, *(team.count for team in teams)])[:-1].tolist()
        """Each team's first seat."""
        self.books: list[Book] = []
        self.turns: list[TraderTurn] = []
        self.opening = self.exchange.wealth()
        self.standings = [self._standing()]
        """At the start and after each round, each team's mean cash, shares and wealth."""
        self._draws = {team.name: terms.random(repeat, f"team {team.name}") for team in teams}
        designs = [team.agent for team in teams if isinstance(team.agent, Design)]
        own = [model for each in designs for model in each.roles.values()]
        self._at_once, in_turn = (models or Models()).concurrency(own)
        self.room = AuctionSetup(terms, len(members), Mask(on=False), models, in_turn)
        self._ticker = AuctionPrices(self.exchange.quote, terms.rounds)
        self._seats = self._seat_teams()

    def _seat_teams(self) -> list[AuctionTrader]:
        if all(team.quotes for team in self.teams):
            return []
        bar_data, seats = self._ticker.bar_data([]), list[AuctionTrader]()
        self.room.mask.cover(bar_data)
        for team, first in zip(self.teams, self.firsts, strict=True):
            agent, asks = team.agent, uses_model(team.agent)
            # The stock nodes keep nothing themselves, so one graph serves a whole team.
            stock = rebuilt(bidding_graph(agent)) if isinstance(agent, Design) else None
            for number, name in enumerate(() if team.quotes else team.members, first):
                books = TraderAccount(
                    bar_data, self.terms.rounds, team.cash, team.shares, self.exchange.quote
                )
                own = (agent, stock or rebuilt(agent)) if asks else (fresh(agent), None)
                seats.append(
                    AuctionTrader(self.room, number, name, team.name, books, team.rulebook, *own)
                )
        return seats

    def run(self, progress: Callable[[int, int], None] | None = None) -> None:
        """`progress` is told how many traders' decisions are done, and how many there are."""
        seats, rounds = len(self.names), self.terms.rounds
        rules = {team.name: fresh(team.agent) for team in self.teams if team.quotes}
        pool = ThreadPoolExecutor(self._at_once)
        try:
            with stopping(self.room.models), guard():
                for done in range(rounds + 1):
                    if progress:
                        progress(done * seats, rounds * seats)
                    if done < rounds:
                        self._round(pool, rules)
        finally:
            # Replies in flight are paid for, so they are waited for and saved.
            pool.shutdown(cancel_futures=True)

    def _round(self, pool: ThreadPoolExecutor, rules: Mapping[str, Any]) -> None:
        exchange = self.exchange
        floor = exchange.open()
        turns = self._turns(pool, floor) if self._seats else []
        rows = [
            (turn.seat, BUY if o.action == "buy" else SELL, cents(o.limit or 0), int(o.shares or 0))
            for turn in turns
            for o in turn.orders
        ]
        parts = [Orders.of(rows)]
        for team, first in zip(self.teams, self.firsts, strict=True):
            if team.quotes:
                own, draws = slice(first, first + team.count), self._draws[team.name]
                account = exchange.cash[own], exchange.shares[own]
                parts.append(team_orders(rules[team.name], floor, first, *account, draws))
        book = exchange.close(parts, {turn.seat: turn.post for turn in turns if turn.post})
        for seat, turn in zip(self._seats, turns, strict=True):
            start = int(book.orders.trader.searchsorted(seat.number))
            traded = np.flatnonzero(book.filled[start : start + len(turn.orders)])
            if len(traded):
                shares = int(exchange.shares[seat.number]) - turn.shares
                seat.settle(floor.round, shares, exchange.quote, turn.orders[int(traded[-1])])
        self.books.append(book)
        self.turns += turns
        self.standings.append(self._standing())

    def _turns(self, pool: ThreadPoolExecutor, floor: Floor) -> list[TraderTurn]:
        bar_data: BarData = self._ticker.bar_data(self.exchange.history)
        cash: list[float] = (self.exchange.cash / 100).tolist()
        asked: dict[int, Future[TraderTurn]] = {
            seat.number: pool.submit(seat.turn, floor, bar_data, cash[seat.number])
            for seat in self._seats
            if seat.graph is not None
        }
        # Plain code takes turns meanwhile, so that whatever it shares is used in a fixed order.
        made = {
            seat.number: seat.turn(floor, bar_data, cash[seat.number])
            for seat in self._seats
            if seat.graph is None
        }
        return [made.get(seat.number) or asked[seat.number].result() for seat in self._seats]

    def _standing(self) -> Floats:
        exchange = self.exchange
        columns = np.array([exchange.cash / 100, exchange.shares, exchange.wealth()])
        return np.add.reduceat(columns, self.firsts, axis=1) / [each.count for each in self.teams]

    def trace(self) -> Trace:
        """All seats' rows, by `decision_id`, which counts each seat of each round."""
        whole, models = Trace(), self.room.models

        def number(bar: int | None, seat: AuctionTrader) -> int | None:
            return None if bar is None else self.room.decision_id(bar + 1, seat.number)

        for table in ("steps", "tool_calls", "rulings", "memories"):
            rows: list[Any] = getattr(whole, table)
            for seat in self._seats:
                for row in getattr(seat.trace, table):
                    ids = [
                        key for key in ("decision_id", "source_decision_id") if hasattr(row, key)
                    ]
                    rows.append(replace(row, **{k: number(getattr(row, k), seat) for k in ids}))
            rows.sort(key=lambda row: row.decision_id)
        whole.model_calls = sorted(
            models.trace.model_calls if models else (), key=lambda call: (call.node, call.attempt)
        )
        return whole
