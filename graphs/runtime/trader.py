"""A graph as the simulator runs it."""

import threading
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...agents import Rulebook
from ...agents.models import Models
from ...agents.risk.gate import Review
from ...agents.trace import Trace
from ...agents.triggers import DEFAULT_TRIGGERS, TRIGGERS
from ...sim import Decision, Proposal, Settings, Simulation, View, calendar
from ...sim.asset import Cursor
from ...sim.broker import Broker
from ...sim.errors import AgentError
from ...tools import Mask, MaskedView
from ..context import Context
from ..design import Design
from ..state import TradingState
from .concurrency import stopping
from .gated import Gated
from .invoke import invoke, is_one_line, rebuilt, walk


def _position(row: Any) -> tuple[int, int, str]:
    return -1 if row.decision_id is None else row.decision_id, row.step or 0, row.node


def conclude(state: TradingState, context: Context, *, by_model: bool) -> Decision:
    """The decision that a graph's last state comes to."""
    if error := state.get("error"):
        context.change = None
        return Decision("error", error=str(error))
    if state.get("proposal") is None:
        raise AgentError(
            "The graph ended without setting proposal, which its state must have, as "
            "TradingState does. To hold, set it to Proposal()."
        )
    # Whatever the state holds as its decision, only the gate's own ruling counts.
    return context.judge(state.get("proposal"), None, by_model=by_model)[0]


class GraphTrader(Gated):
    every = "week"

    def __init__(
        self,
        agent: Any,
        rulebook: Rulebook,
        trace: Trace,
        mask: Mask,
        models: Models | None,
        callbacks: Sequence[Any],
    ) -> None:
        self._design = design = agent if isinstance(agent, Design) else None
        super().__init__(rulebook, trace, mask, design.triggers if design else DEFAULT_TRIGGERS)
        graph = design.graph if design else agent
        self._line = graph if design and not callbacks and is_one_line(graph) else None
        self._walks = self._line is not None and bool(models and models.never_asks)
        self.graph = graph if self._walks else rebuilt(graph)
        own = design.roles.values() if design else ()
        self._at_once, self._in_turn = (models or Models()).concurrency(own)
        self._models, self._callbacks = models, callbacks
        self._asked: dict[int, Future[TradingState]] = {}
        self._schedules: dict[Any, NDArray[np.bool_]] = {}
        self._own = threading.local()

    def _set_up(self, simulation: Simulation) -> None:
        super()._set_up(simulation)
        self.mask.cover(simulation.bar_data)
        self._view = MaskedView(self._broker, self._cursor, self.mask)
        self.session.models = self._models
        self.session.strategy_runner = self._design and self._design.strategy_runner(
            self._strategy_is_due
        )
        self.session.describe_rules()

    def first_context(self, simulation: Simulation) -> Context:
        """The context of a run's first decision, for whoever invokes the graph themselves."""
        self._set_up(simulation)
        simulation.broker.advance(self._cursor.bar)
        return self._context(self._view, self._cursor.bar)

    @contextmanager
    def running(self, simulation: Simulation) -> Generator[None]:
        design, pool = self._design, ThreadPoolExecutor(self._at_once)
        with super().running(simulation):
            try:
                if design and self._models:
                    self._models.check(design.roles)
                if design and design.independent and simulation.settings.every != "signal":
                    bars: list[int] = np.flatnonzero(self._due).tolist()
                    self._asked = {bar: pool.submit(self._ask_ahead, bar) for bar in bars}
                with stopping(self._models):
                    yield
            finally:
                # Replies in flight are paid for, so they are waited for and saved.
                pool.shutdown(cancel_futures=True)
                self._put_in_order()

    def _put_in_order(self) -> None:
        """Threads finish in any order, and a trace must come out the same each time."""
        trace = self._trace
        trace.steps.sort(key=_position)
        trace.tool_calls.sort(key=_position)
        trace.model_calls.sort(key=lambda call: (*_position(call), call.attempt))

    def _strategy_is_due(self, strategy: Any) -> bool:
        every, bar_data = getattr(strategy, "every", None), self._broker.bar_data
        if every not in self._schedules:
            checked = Settings.of(every=every).every or "bar"
            self._schedules[every] = calendar.schedule(bar_data.times, bar_data.first, checked)
        return bool(self._schedules[every][self._cursor.bar])

    def _context(self, view: MaskedView, bar: int, ahead: bool = False) -> Context:
        return Context(self.session, view, self._broker.bar_data.times[bar].item(), ahead)

    def _blind_view(self, bar: int) -> MaskedView:
        """This thread's view of `bar`, over an account that never trades."""
        if not hasattr(self._own, "view"):
            self._own.cursor = Cursor(bar)
            idle = Broker(self._broker.bar_data, self._broker.settings)
            self._own.view = MaskedView(idle, self._own.cursor, self.mask)
        self._own.cursor.bar = bar
        return self._own.view

    def _ask_ahead(self, bar: int) -> TradingState:
        context = self._context(self._blind_view(bar), bar, ahead=True)
        return self._invoke(context, {"notes": []})

    def _invoke(self, context: Context, start: TradingState) -> TradingState:
        if self._walks:
            state = walk(self._line, context, start)
        else:
            state = invoke(self.graph, context, start, self._callbacks, self._in_turn)
        if self._line is not None and self._models:
            # A resumed, forked or forwarded run is a replay until it first has to ask.
            self._walks = self._models.never_asks or not self._models.usage.calls
        return state

    def between(self, view: View) -> Proposal | None:
        if self.session.memory_store:
            self.session.memory_store.observe()
        strategy_runner = self.session.strategy_runner
        return (
            strategy_runner.trade(view)
            if strategy_runner and not self._due[self._cursor.bar]
            else None
        )

    def decide(self, view: View) -> Decision:
        session, bar = self.session, self._cursor.bar
        context = self._context(self._view, bar)
        if bar in self._asked:
            state = self._asked.pop(bar).result()
        else:
            state = self._invoke(context, self._start())
        decision = self._decision(state, context)
        if session.strategy_runner:
            decision = self._with_strategy(decision, context, view)
        if session.memory_store:
            session.memory_store.remember(decision)
        return decision

    def _start(self) -> TradingState:
        stock = TRIGGERS.values()
        causes = [self.session.shown(words, type(each) not in stock) for each, words in self.fired]
        return {"notes": [f"You are asked because {'; '.join(causes)}."] if causes else []}

    def _decision(self, state: TradingState, context: Context) -> Decision:
        return conclude(state, context, by_model=self._design is not None)

    def _with_strategy(self, decision: Decision, context: Context, view: View) -> Decision:
        """Add the orders that the strategy gives on this bar, under its new settings."""
        session = self.session
        if session.strategy_runner is None:
            return decision
        trading = session.strategy_runner.adopt(context.change, view)
        review = session.gate.review(trading) if trading.orders else Review()
        session.record(review.findings, view.bar, None)
        approved = replace(
            decision.approved or Proposal(),
            orders=review.orders,
            strategy=session.strategy_runner.name,
            parameters=session.strategy_runner.parameters,
        )
        return replace(decision, approved=approved)
