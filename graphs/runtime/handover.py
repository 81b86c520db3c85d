"""A fork as the simulator runs it: one account, handed from trader to trader on set dates."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...agents import Rulebook
from ...agents.risk.gate import Gate
from ...agents.trace import Trace
from ...sim import Decision, Proposal, Simulation, View
from ...sim.agent import as_proposal
from ...sim.backtest import fresh
from ...tools import Mask
from ..design import Design
from .gated import Gated, GatedCode
from .prepare import Prepared, uses_model
from .saved_proposals import SavedProposals


@dataclass(frozen=True)
class Leg:
    time: datetime
    agent: Any
    prepared: Prepared
    forced: Proposal | None


class Stretch(Simulation):
    """A simulation as one leg is shown it: no decision is due outside that leg."""

    def __init__(self, whole: Simulation, due: NDArray[np.bool_]) -> None:
        vars(self).update(vars(whole))
        self._due = due

    def schedule(self, agent: Any) -> tuple[NDArray[np.bool_], int]:
        return self._due, len(self._due) - 1


class _Ungated(GatedCode):
    """Code with no rulebook answers the simulator directly, as it does in a run of its own."""

    def on_bar(self, view: View) -> Any:
        return self._on_bar and self._on_bar(view)

    def decide(self, view: View) -> Any:
        return self._decide(view)


def relay(legs: Sequence[Leg], trace: Trace) -> Prepared:
    first = legs[0].prepared
    mask = next((leg.prepared.mask for leg in legs if leg.prepared.mask), None)
    return Prepared(Relay(legs, trace, mask), first.rulebook, mask, first.source)


class Relay(Gated):
    """What a turn leaves unchanged keeps its state: the agent, its memory and each rule."""

    def __init__(self, legs: Sequence[Leg], trace: Trace, mask: Mask | None) -> None:
        super().__init__(Rulebook(), trace, mask or Mask(on=False), ())
        self.every = getattr(legs[0].prepared.trader, "every", None)
        self._legs = legs
        self._books = [leg.prepared.rulebook or Rulebook() for leg in legs]
        self._traders: list[Any] = []
        self._open = ExitStack()
        self._forced: Proposal | None = None
        self._code: Any = None

    @contextmanager
    def running(self, simulation: Simulation) -> Generator[None]:
        self._set_up(simulation)
        self._simulation, times = simulation, simulation.bar_data.times
        starts = [int(times.searchsorted(np.datetime64(leg.time, "us"))) for leg in self._legs]
        self._starts = [*starts, len(times)]
        self._gates: list[Gate] = []
        for number, book in enumerate(self._books):
            same = number and book == self._books[number - 1]
            self._gates.append(self._gates[-1] if same else Gate(book, self.session.gate.view))
        with self._open:
            self._hand_over()
            yield
        self.mask.partial |= any(each.mask.partial for each in self._traders)

    def _current(self, view: View) -> Any:
        self.follow(view)
        while self._cursor.bar >= self._starts[len(self._traders)]:
            self._hand_over()
        # A strategy that is handed on still reads the calendar of the trader that began it.
        for trader in self._traders:
            trader.follow(view)
        return self._traders[-1]

    def _hand_over(self) -> None:
        number = len(self._traders)
        leg, start, stop = self._legs[number], *self._starts[number : number + 2]
        trader = self._trader(number)
        due = np.zeros_like(self._due)
        due[start:stop] = self._due[start:stop]
        self._forced = leg.forced or self._forced
        if self._forced and due.any():
            due[due.argmax()] = False
        self._open.close()
        self._open.enter_context(trader.running(Stretch(self._simulation, due)))
        trader.session.gate = self._gates[number]
        if number:
            self._inherit(number, trader)
        self._traders.append(trader)

    def _trader(self, number: int) -> Any:
        leg, book = self._legs[number], self._books[number]
        unchanged = number and leg.agent is self._legs[number - 1].agent
        trader = leg.prepared.trader
        if isinstance(leg.agent, SavedProposals):
            return trader
        if uses_model(leg.agent):
            if unchanged:
                # A user's nodes may be objects with a state of their own.
                trader.graph = self._traders[-1].graph
            return trader
        if not unchanged:
            self._code = fresh(leg.agent)
        signalled = (self._simulation.settings.every or self.every) == "signal"
        make = GatedCode if book.rules or signalled else _Ungated
        return make(self._code, book, self._trace)

    def _inherit(self, number: int, trader: Any) -> None:
        before, now = self._traders[-1].session, trader.session
        was, agent = (_design(leg.agent) for leg in self._legs[number - 1 : number + 1])
        if before.gate is not now.gate:
            view = now.gate.view
            for rule in now.gate.rules:
                for old in (each for each in before.gate.rules if each == rule):
                    view.state(rule).clear()
                    view.state(rule).update(view.state(old))
        if before.strategy_runner and now.strategy_runner and was.form == agent.form:
            now.strategy_runner = before.strategy_runner
        if before.memory_store and (agent is was or getattr(agent, "memory", None)):
            now.memory_store = before.memory_store
            if isinstance(agent, Design):
                now.memory_store.memory = agent.memory

    def triggered(self, view: View) -> bool:
        return self._current(view).triggered(view)

    def on_bar(self, view: View) -> Any:
        trader = self._current(view)
        # Rules that are yet to act watch too, or a halt would start with no peak to measure from.
        for gate in dict.fromkeys(self._gates[len(self._traders) :]):
            if gate is not trader.session.gate:
                gate.watch()
        return trader.on_bar(view)

    def decide(self, view: View) -> Decision | None:
        trader = self._traders[-1]
        if self._forced is None:
            return trader.decide(view)
        proposal, session, self._forced = as_proposal(self._forced), trader.session, None
        decision = session.judge(proposal)
        if session.memory_store:
            session.memory_store.remember(decision)
        return decision


def _design(agent: Any) -> Any:
    return agent.design if isinstance(agent, SavedProposals) else agent
