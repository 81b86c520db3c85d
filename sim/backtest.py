"""The backtest loop."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import calendar, signals
from .agent import Agent, as_decision, decider
from .asset import Cursor
from .bar_data import BarData
from .broker import Broker
from .data import load
from .errors import AgentError, SettingError
from .market import Market
from .result import Result
from .settings import Every, Settings
from .tables import History
from .view import View

Progress = Callable[[int, int], None]
"""Told how many decisions are done, and how many are due in all."""


class Simulation:
    """One run of one agent. If `run` raises, `result` still gives what happened until then."""

    def __init__(self, market: Market, settings: Settings) -> None:
        self.settings = settings
        self.bar_data = BarData(market, settings)
        self.market = self.bar_data.market
        """The market without the bars that the run may not use."""
        self._every: Every = "bar"
        self._open_account()

    def _open_account(self) -> None:
        self.broker = Broker(self.bar_data, self.settings)
        self._history = History(self.broker, np.zeros(len(self.bar_data.times), bool))

    def schedule(self, agent: Any) -> tuple[NDArray[np.bool_], int]:
        """The bars on which `agent` may decide, and the run's last bar."""
        self._every = (
            self.settings.every or Settings.of(every=getattr(agent, "every", None)).every or "bar"
        )
        due = calendar.schedule(self.bar_data.times, self.bar_data.first, self._every)
        last, limit = len(due) - 1, self.settings.limit
        if limit and self._every != "signal" and len(bars := np.flatnonzero(due)) > limit:
            last = int(bars[limit])
            due[last:] = False
        return due, last

    def run(self, agent: Agent, progress: Progress | None = None) -> Result:
        subject: Any = agent
        decide = decider(agent)
        due, last = self.schedule(agent)
        if self._every == "signal" and not hasattr(agent, "triggered"):
            raise SettingError("every='signal' needs an agent with a triggered(view) method.")
        if self._history.span.stop > self.bar_data.first:
            # An earlier run's result still reads its own broker.
            self._open_account()
        self._history.decided = due
        per_bar = self._every == "signal" or hasattr(agent, "decide") or hasattr(agent, "on_bar")
        if hasattr(agent, "signals") and not per_bar:
            self._history.signals = signals.compute(subject, self.bar_data)
            signals.trade(self.broker, self._history.signals, due, last)
        else:
            self._loop(subject, decide, last, progress)
        return self.result()

    def _loop(self, agent: Any, decide: Any, last: int, progress: Progress | None) -> None:
        broker, history, first = self.broker, self._history, self.bar_data.first
        cursor = Cursor(first)
        view, advance = View(broker, cursor), broker.entry_point("advance")
        on_bar = getattr(agent, "on_bar", None)
        due: Any = history.decided.data
        if progress is not None:
            decide = _reporting(decide, progress, int(history.decided.sum()))
        if self._every == "signal":
            on_bar = self._waiting(agent.triggered, on_bar)
        bar = first
        try:
            for bar in range(first, last + 1):
                if not advance(broker.ledger, bar):
                    broker.advance(bar)
                cursor.bar = bar
                if on_bar is not None and (answer := on_bar(view)) is not None:
                    history.act(as_decision(answer), None)
                if due[bar] and (answer := decide(view)) is not None:
                    if type(answer) is list and not answer:
                        continue
                    history.act(as_decision(answer), bar - first)
        except _LimitReached:
            history.decided[bar:] = False
        except BaseException:
            # The decision that was under way is unmade, which is not the same as a hold.
            history.decided[bar:] = False
            raise

    def _waiting(self, triggered: Callable[[View], bool], on_bar: Any) -> Callable[[View], Any]:
        """Wrap `on_bar` so that it also strikes the bars with no trigger from the schedule."""
        decided, first, made = self._history.decided, self.bar_data.first, 0

        def step(view: View) -> Any:
            nonlocal made
            due = decided[first + view.bar] = bool(triggered(view)) or view.bar == 0
            if due and made == self.settings.limit:
                raise _LimitReached
            made += due
            return on_bar and on_bar(view)

        return step

    def result(self) -> Result:
        every = "day" if self._every == "bar" and self.bar_data.bars_a_year in (252, 365) else None
        return Result(self._history, every or self._every)


class _LimitReached(Exception):
    pass


def _reporting(decide: Any, progress: Progress, total: int) -> Callable[[View], Any]:
    done = 0
    progress(done, total)

    def reported(view: View) -> Any:
        nonlocal done
        answer = decide(view)
        done += 1
        progress(done, total)
        return answer

    return reported


def fresh(agent: Any) -> Any:
    """A copy of an agent, so that no run sees what an earlier one left in it."""
    try:
        return agent if inspect.isfunction(agent) else copy.deepcopy(agent)
    except TypeError as error:
        raise AgentError(
            f"Each run takes a copy of the agent, and a {type(agent).__name__} cannot be copied:"
            f" {error}. Open files, locks and clients on first use, or define __deepcopy__."
        ) from None


def backtest(agent: Agent, data: Any, *, benchmark: Any = None, **settings: Any) -> Result:
    """Run `agent` on anything that `load` takes, and store nothing. See `Settings`."""
    checked = Settings.of(**settings)
    market = load(data, benchmark=benchmark, start=checked.start, end=checked.end)
    return Simulation(market, checked).run(fresh(agent))
