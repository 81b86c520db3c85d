"""The look-ahead audit: what happens up to a date must not depend on the data after it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...agents.models.journal import Journal
from ...sim import Market, Simulation
from ...sim.data.derived import derived_names, rederive
from ...sim.errors import AgentError
from ...sim.settings import Every
from ..formatting import moment
from ..runs.backtest import BacktestExecution
from ..runs.plan import Plan
from ..runs.progress import OnProgress, Progress
from ..whatifs.replay import ReplayError
from . import columns
from .leaks import Difference, Leak, earliest, up_to
from .perturbations import moved, other_future, rewritten

Build = Callable[[Market], Any]


class _Until(Simulation):
    """It ends at the close of one bar, with all the later data still in place."""

    def __init__(self, plan: Plan, time: np.datetime64) -> None:
        super().__init__(plan.market, plan.settings)
        self._last = int(self.bar_data.times.searchsorted(time))

    def schedule(self, every: Every | None) -> tuple[NDArray[np.bool_], int]:
        due, last = super().schedule(every)
        due[self._last + 1 :] = False
        return due, min(last, self._last)


@dataclass
class LookAhead:
    """Every execution is a dry run: a request that has no saved reply gets a stand-in for free."""

    plan: Plan
    journal: Journal | None
    build: Build | None
    progress: OnProgress | None = None

    def __post_init__(self) -> None:
        self.whole = self.execute(self.plan.market)
        self._bar_data = self.whole.simulation.bar_data
        self._times = self._bar_data.times[self._bar_data.first :]

    def execute(self, market: Market, until: np.datetime64 | None = None) -> BacktestExecution:
        agent = self.plan.agent if self.build is None else self.build(market)
        plan = replace(self.plan, market=market, agent=agent, callbacks=())
        execution = BacktestExecution(plan, "audit", journal=self.journal, dry_run=True)
        if until is not None:
            execution.simulation = _Until(plan, until)
        execution.run()
        return execution

    def cuts(self, count: int) -> list[np.datetime64]:
        """Decisions spread over the run. Every other one placed an order, where any did: a peek
        at the next bar shows only in the decision that is made at the cut."""
        table = self.whole.table
        decided, ordered = (table(name)["time"].to_numpy() for name in ("decisions", "orders"))
        decided = decided[decided < self.plan.market.times[-1]]
        ordered = np.unique(ordered[ordered < self.plan.market.times[-1]])
        if len(decided) <= count:
            return list(decided)
        chosen: set[np.datetime64] = set()
        for number in range(count):
            share = number / max(1, count - 1)
            taken = np.array([*chosen], decided.dtype)
            pool = ordered[~np.isin(ordered, taken)]
            pool = pool if number % 2 and len(pool) else decided[~np.isin(decided, taken)]
            chosen.add(pool[round(share * (len(pool) - 1))])
        return sorted(chosen)

    def in_the_data(self, cuts: list[np.datetime64]) -> Iterator[tuple[Leak, bool]]:
        """Each column that holds the future, and whether the agent's run depends on it."""
        market = self.plan.market
        dates = sorted({*cuts, *columns.eves(market, self._times, len(cuts))})
        found = (
            *columns.recomputed(market, dates),
            *columns.tested(self._bar_data, derived_names(market)),
        )
        for leak in found:
            yield leak, any(self._reads(leak.source, way) for way in (1, -1))

    def _reads(self, source: str, way: int) -> bool:
        market = self.plan.market
        features = {
            name: moved(values, way) if source == f"the feature {name}" else values
            for name, values in market.features.items()
        }
        feeds = {
            kind: rewritten(feed, 0, way) if source == f"the {kind} feed" else feed
            for kind, feed in market.feeds.items()
        }
        try:
            other = self.execute(replace(market, features=features, feeds=feeds))
        except Exception:
            return True  # It could fail on the changed column only by reading it.
        return earliest(self.whole.table, other.table, self._times) is not None

    def in_the_memory(self) -> Iterator[Leak]:
        for row in self.whole.trace.memories:
            when = self._times[row.decision_id].item()
            if row.event == "recalled" and row.known_at > when:
                told = f"A {row.kind} from {row.known_at:%Y-%m-%d} is recalled on {when:%Y-%m-%d}."
                yield Leak("dates", "the memory", told, when, row.text)
                return

    def in_the_run(self, cuts: list[np.datetime64]) -> Leak | None:
        decided = self.whole.table("decisions")["time"].to_numpy()
        counts: list[int] = decided.searchsorted(cuts, "right").tolist()
        state = Progress("", "audit", 0, 2 * sum(counts))
        for time, count in zip(cuts, counts, strict=True):
            for way in (1, -1):
                if self.progress:
                    self.progress(state)
                if leak := self._after(time, way):
                    return leak
                state.done += count
        return None

    def _after(self, time: np.datetime64, way: int) -> Leak | None:
        market = rederive(self.plan.market, partial(other_future, time=time, way=way))
        day = moment(pd.Timestamp(time))
        try:
            other = self.execute(market, time)
        except AgentError as error:
            told = f"It fails by {day} when the data after that is changed: {error}"
            return Leak("changed future", "the agent's own code", told, pd.Timestamp(time))
        # The whole run stands in for one that ends at the cut, until there is something to tell.
        bar = int(self._times.searchsorted(time))
        old, new = (up_to(each.table, time, bar) for each in (self.whole, other))
        if not earliest(old, new, self._times):
            return None
        real = self.execute(self.plan.market, time)
        self._require_steady(real, time)
        found = earliest(real.table, other.table, self._times)
        return found and _leak(found, day)

    def _require_steady(self, real: BacktestExecution, time: np.datetime64) -> None:
        again = self.execute(self.plan.market, time)
        if found := earliest(real.table, again.table, self._times):
            raise ReplayError(
                f"The agent cannot be audited: on the same data, {found.what} of "
                f"{found.time:%Y-%m-%d} differs from one execution to the next. Seed its random "
                "numbers, and keep its state in an object."
            )


def _leak(found: Difference, day: str) -> Leak:
    told = f"On {moment(found.time)}, {found.what} changes with the data after {day}."
    return Leak("changed future", found.source, told, found.time, found.was, found.now)
