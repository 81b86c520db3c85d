"""What a backtest gives back. Each table is built when it is first read."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .kernel import records as r
from .metrics import Metrics
from .notebooks import card, headline
from .settings import Every
from .tables import TABLES, History

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

__all__ = ["MOST_ERRORS", "TABLES", "Result", "too_many_errors"]

MOST_ERRORS = 0.10


def too_many_errors(errors: Sequence[str | None], decisions: int) -> str | None:
    """Why a run with these errors has failed, or None if they are few enough."""
    if len(errors) <= MOST_ERRORS * decisions:
        return None
    return f"{len(errors)} of {decisions} decisions were errors. The first: {errors[0]}"


class Result:
    """The outcome of a backtest: its metrics and its tables."""

    def __init__(self, history: History, every: Every) -> None:
        self._history = history
        self.every = every
        self.settings = history.broker.settings
        self.market = history.broker.bar_data.market
        self.bars_a_year = history.broker.bar_data.bars_a_year
        decisions = int(np.count_nonzero(history.decided[history.span]))
        errors = sum(each.status == "error" for each in history.answers.values())
        self.metrics = Metrics.of(history.broker.finish(), decisions, errors)

    @property
    def failure(self) -> str | None:
        """Why the figures say nothing about the agent, or None if they do."""
        metrics = self.metrics
        if metrics.errors:
            errors = [e.error for e in self._history.answers.values() if e.status == "error"]
            if failure := too_many_errors(errors, metrics.decisions):
                return failure
        if not metrics.fills and (self._history.log("orders")["reason"] == r.ROUNDS_TO_ZERO).any():
            return (
                "Every entry rounded to zero shares: one lot costs more than the orders allow. "
                "Raise --cash, or pass --fractional."
            )
        return None

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The metrics as one row."""
        return pd.DataFrame([asdict(self.metrics)]).apply(pd.to_numeric)

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """A row for each decision: its status, reasoning, proposal and approved orders."""
        return self._history.decisions()

    @cached_property
    def orders(self) -> pd.DataFrame:
        """A row for each order, with how it ended and why."""
        return self._history.orders()

    @cached_property
    def fills(self) -> pd.DataFrame:
        """A row for each fill: its shares, price, commission and slippage."""
        return self._history.fills()

    @cached_property
    def trades(self) -> pd.DataFrame:
        """A row for each round trip from flat to flat. An open one is valued at the last close."""
        return self._history.trades()

    @cached_property
    def equity(self) -> pd.DataFrame:
        """A row for each bar: equity, cash, exposure, drawdown, the benchmark and `risk_free`."""
        return self._history.equity()

    @cached_property
    def cashflows(self) -> pd.DataFrame:
        """A row for each dividend, fee or other payment that is not a fill."""
        return self._history.cashflows()

    def plot(self) -> "Figure":
        """Prices with the fills, equity and drawdown."""
        from .charts import run_chart

        return run_chart(self.market, self.equity, self.fills)

    def _repr_html_(self) -> str:
        failure = self.failure
        return card("Result", [("Failed", failure)] if failure else headline(self.metrics))

    def __repr__(self) -> str:
        shown = "final_equity", "total_return", "sharpe", "max_drawdown", "fills"
        values = {name: getattr(self.metrics, name) for name in shown}
        figures = ", ".join(f"{k}={v if v is None else round(v, 4)}" for k, v in values.items())
        return f"Result({figures})" if self.failure is None else f"Result(failed: {self.failure})"
