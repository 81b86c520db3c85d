"""One account in a running backtest, for code that builds views of its own on it."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from . import calendar
from .asset import Cursor
from .broker import Broker
from .settings import Every, Settings
from .view import View

Schedule = NDArray[np.bool_]
"""For each bar, whether a decision is due."""


@dataclass(frozen=True, eq=False)
class Account:
    """The broker, the bar that the run has reached, and the bars on which to decide."""

    broker: Broker
    cursor: Cursor
    every: Every
    due: Schedule
    _schedules: dict[Every | None, Schedule] = field(default_factory=dict[Every | None, Schedule])

    def follow(self, view: View) -> None:
        """Move to the bar that the simulator's own view has reached."""
        self.cursor.bar = self.broker.bar_data.first + view.bar

    def is_due(self, every: Every | None) -> bool:
        """Whether another schedule, such as a strategy's own, falls on this bar."""
        if every not in self._schedules:
            bars, checked = self.broker.bar_data, Settings.of(every=every).every or "bar"
            self._schedules[every] = calendar.schedule(bars.times, bars.first, checked)
        return bool(self._schedules[every][self.cursor.bar])

    def hand_over(self, bars: range, skipped: list[int]) -> Self:
        """The same cash, positions and orders, for an agent that decides only within `bars`."""
        due = np.zeros_like(self.due)
        due[bars] = self.due[bars]
        due[skipped] = False
        return replace(self, due=due)
