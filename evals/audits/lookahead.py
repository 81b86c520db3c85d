"""The look-ahead audit: what happens up to a date must not depend on the data after it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...agents.journal import Journal
from ...sim import Market, Simulation
from ...sim.data.deriving import derived, remade
from ...sim.errors import AgentError
from ..execution import Execution
from ..planning import Plan
from ..replaying import ReplayError
from . import columns
from .futures import moved, other_future, rewritten
from .leaks import Difference, Leak, earliest

Build = Callable[[Market], Any]


class _Until(Simulation):
    """It ends at the close of one bar, with all the later data still in place."""

    def __init__(self, plan: Plan, time: np.datetime64) -> None:
        super().__init__(plan.market, plan.settings)
        self._last = int(self.tape.times.searchsorted(time))

    def schedule(self, agent: Any) -> tuple[NDArray[np.bool_], int]:
        due, last = super().schedule(agent)
        due[self._last + 1 :] = False
        return due, min(last, self._last)


@dataclass
class LookAhead:
    """Every execution is a dry run: a request that has no saved reply gets a stand-in for free."""

    plan: Plan
    journal: Journal | None
    build: Build | None

    def __post_init__(self) -> None:
        self.whole = self.execute(self.plan.market)
        self._tape = self.whole.simulation.tape
        self._times = self._tape.times[self._tape.first :]

    def execute(self, market: Market, until: np.datetime64 | None = None) -> Execution:
        agent = self.plan.agent if self.build is None else self.build(market)
        plan = replace(self.plan, market=market, agent=agent, callbacks=())
        execution = Execution(plan, "audit", journal=self.journal, dry_run=True)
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
            pool = ordered if number % 2 and len(ordered) else decided
            pool = pool if not set(pool) <= chosen else decided
            pool = pool[~np.isin(pool, list(chosen))] if chosen else pool
            chosen.add(pool[round(share * (len(pool) - 1))])
        return sorted(chosen)

    def in_the_data(self, cuts: list[np.datetime64]) -> Iterator[tuple[Leak, bool]]:
        """Each column that holds the future, and whether the agent's run depends on it."""
        market = self.plan.market
        dates = sorted({*cuts, *columns.eves(market, self._times, len(cuts))})
        found = *columns.recomputed(market, dates), *columns.tested(self._tape, derived(market))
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
        for time in cuts:
            real = self.execute(self.plan.market, time)
            for way in (1, -1):
                market = remade(self.plan.market, partial(other_future, time=time, way=way))
                day = str(pd.Timestamp(time)).removesuffix(" 00:00:00")
                try:
                    other = self.execute(market, time)
                except AgentError as error:
                    told = f"It fails by {day} when the data after that is changed: {error}"
                    return Leak("changed future", "the agent's own code", told, pd.Timestamp(time))
                if found := earliest(real.table, other.table, self._times):
                    self._require_steady(real, time)
                    return _leak(found, day)
        return None

    def _require_steady(self, real: Execution, time: np.datetime64) -> None:
        again = self.execute(self.plan.market, time)
        if found := earliest(real.table, again.table, self._times):
            raise ReplayError(
                f"The agent cannot be audited: on the same data, {found.what} of "
                f"{found.time:%Y-%m-%d} differs from one execution to the next. Seed its random "
                "numbers, and keep its state in an object."
            )


def _leak(found: Difference, day: str) -> Leak:
    when = str(found.time).removesuffix(" 00:00:00")
    told = f"On {when}, {found.what} changes with the data after {day}."
    return Leak("changed future", found.source, told, found.time, found.was, found.now)
