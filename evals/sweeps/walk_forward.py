"""Walk-forward selection: choose on the past, trade what follows, and move on."""

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...sim import Result, Settings, View
from ...sim.agent import Agent, AgentCode, Answer, as_agent, fresh
from ...sim.bar_data import cut
from ...sim.errors import SettingError
from ..stats import excess_returns_of, returns_of, track
from .grid import Parameters
from .ranking import ranked
from .runner import METRICS, SweepSetup
from .workers import Workers

FEWEST_BARS = 20


@dataclass(frozen=True)
class Fold:
    """The bars to choose parameters on, and the bars after them to trade. Ends are inclusive."""

    train_start: np.datetime64
    train_end: np.datetime64
    test_start: np.datetime64
    test_end: np.datetime64
    bar: int
    """The bar of `test_start`. The first fold's is 0."""


def plan_folds(setup: SweepSetup, count: int, train: int | None) -> list[Fold]:
    """`count` folds. Each trains on the `train` bars before it, or on all of them."""
    if setup.settings.limit:
        raise SettingError("A walk-forward cannot take a limit on decisions. Give an end instead.")
    market, first = cut(setup.market, setup.settings)
    times = market.times[first:]
    first_train = train or len(times) // (count + 1)
    if min(first_train, (len(times) - first_train) // count) < FEWEST_BARS:
        window = f" after {train:,} to train on" if train else ""
        raise SettingError(
            f"{len(times):,} bars are too few for {count:,} folds{window}: each fold, and the "
            f"first stretch to train on, needs {FEWEST_BARS}."
        )
    edges: list[int] = np.linspace(first_train, len(times), count + 1).astype(int).tolist()
    folds: list[Fold] = []
    for start, stop in itertools.pairwise(edges):
        since = times[start - train if train else 0]
        folds.append(
            Fold(since, times[start - 1], times[start], times[stop - 1], start - first_train)
        )
    return folds


class WalkForwardAgent:
    """One account that passes from agent to agent at given bars, with its positions and orders."""

    def __init__(self, bars: Sequence[int], agents: Sequence[AgentCode]) -> None:
        self._bars, self._agents = bars, [as_agent(fresh(each)) for each in agents]
        if len({each.every for each in self._agents}) > 1:
            raise SettingError("A walk-forward cannot change how often the agent decides.")
        self.every = self._agents[0].every
        self.triggered = self._agents[0].triggered and self._triggered

    def _current(self, view: View) -> Agent | None:
        begun = bisect.bisect_right(self._bars, view.bar)
        return self._agents[begun - 1] if begun else None

    def decide(self, view: View) -> Answer:
        agent = self._current(view)
        return agent.decide(view) if agent else None

    def on_bar(self, view: View) -> Answer:
        agent = self._current(view)
        return agent.on_bar(view) if agent and agent.on_bar else None

    def _triggered(self, view: View) -> bool:
        agent = self._current(view)
        return bool(agent and agent.triggered and agent.triggered(view))


def _starting_at(settings: Settings, start: np.datetime64) -> Settings:
    return Settings.of(**dict(settings) | {"start": start})


def run_folds(
    setup: SweepSetup,
    sets: Sequence[Parameters],
    folds: Sequence[Fold],
    metric: str,
    workers: Workers,
) -> tuple[Result, list[Parameters | None], pd.DataFrame]:
    """The run through all the folds, each fold's parameters, and a table of the folds."""
    chosen: list[Parameters | None] = []
    scores: list[float] = []
    for fold in folds:
        # The later bars are taken away, so nothing in the choice can depend on them.
        past, settings = (
            setup.market.until(fold.train_end),
            _starting_at(setup.settings, fold.train_start),
        )
        results = workers.run(SweepSetup(setup.swept, past, settings), sets)
        best = ranked(results, metric)[:1]
        chosen.append(sets[best[0]] if best else chosen[-1] if chosen else None)
        scores.append(results.metrics[best[0], METRICS.index(metric)] if best else np.nan)
    make, before = setup.swept.factory(), [None, *chosen]
    changes = {
        fold.bar: make(now)
        for fold, earlier, now in zip(folds, before, chosen, strict=False)
        if now is not None and now is not earlier
    }
    if not changes:
        raise SettingError(
            f"No parameter set traded and had a {metric} on the bars before any fold."
        )
    tested = replace(setup, settings=_starting_at(setup.settings, folds[0].test_start))
    result = tested.run(WalkForwardAgent([*changes], [*changes.values()]))
    table = pd.DataFrame(folds).drop(columns="bar").assign(**{f"train_{metric}": scores})
    returns = returns_of(result)
    parts = [returns.loc[fold.test_start : fold.test_end] for fold in folds]
    table["test_return"] = [np.prod(1 + each.to_numpy()) - 1 for each in parts]
    excess = excess_returns_of(result)
    parts = [excess.loc[fold.test_start : fold.test_end] for fold in folds]
    table["test_sharpe"] = np.array([track(each).sharpe for each in parts], float)
    return result, chosen, table
