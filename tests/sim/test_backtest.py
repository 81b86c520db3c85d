"""The loop: the forms an agent takes, its decisions, and what a result holds."""

import json
import threading
from dataclasses import dataclass

import numpy as np
import pytest

from support.markets import fills, gappy, market, order, play
from tradetrial.sim import (
    AgentError,
    Decision,
    Proposal,
    SettingError,
    Settings,
    Signals,
    Simulation,
    as_agent,
    backtest,
)
from tradetrial.sim.result import TABLES

FLAT = market([100] * 10)
ONE = order("buy", shares=1)


@pytest.mark.parametrize(
    "answer",
    [ONE, [ONE], (ONE,), iter([ONE]), Proposal([ONE]), Proposal(ONE), [order("hold"), ONE]],
)
def test_an_answer_is_a_proposal_or_its_orders(answer):
    assert fills(play(FLAT, {0: answer})) == [(1, 1, 100)]


def test_orders_may_be_written_as_a_model_writes_them():
    assert fills(play(FLAT, {0: Proposal(**Proposal([ONE]).to_dict())})) == [(1, 1, 100)]
    with pytest.raises(AgentError, match="Did you mean 'weight'"):
        play(FLAT, {0: [ONE.to_dict() | {"wieght": 0.5}]})
    with pytest.raises(AgentError, match="a symbol and an action"):
        play(FLAT, {0: [{"action": "buy"}]})


@pytest.mark.parametrize("answer", ["buy", 1, 0, {"action": "buy"}, [None], np.ones(2)])
def test_any_other_answer_is_refused(answer):
    with pytest.raises(AgentError, match="must"):
        play(FLAT, {0: answer})


def test_a_decision_stays_as_it_was_when_the_agent_reuses_its_objects():
    reused = Proposal([order("buy", shares=1)])

    def agent(view):
        reused.orders[0].shares, reused.reasoning = view.bar + 1, f"bar {view.bar}"
        return reused

    first = json.loads(backtest(agent, FLAT).decisions["proposal"][0])
    assert (first["reasoning"], first["orders"][0]["shares"]) == ("bar 0", 1)


def test_only_what_was_approved_is_placed():
    asked = Proposal([order("buy", shares=9)], "why", 0.7)
    result = play(
        FLAT, {0: Decision("tuned", asked, Proposal([ONE])), 1: Decision("vetoed", asked)}
    )
    assert fills(result) == [(1, 1, 100)]
    assert result.decisions["status"][:3].tolist() == ["tuned", "vetoed", "ok"]
    assert result.decisions.loc[0, ["reasoning", "confidence"]].tolist() == ["why", 0.7]


@pytest.mark.parametrize(("errors", "failed"), [(1, False), (2, True)])
def test_a_run_with_over_a_tenth_errors_fails(errors, failed):
    result = play(FLAT, dict.fromkeys(range(errors), Decision("error", error="no JSON")))
    assert result.metrics.errors == errors
    assert ("no JSON" in (result.failure or "")) == failed


class Watcher:
    every = "week"

    def __init__(self):
        self.calls = []

    def on_bar(self, view):
        self.calls.append("bar")
        return Proposal([ONE], "between decisions") if view.bar == 2 else None

    def decide(self, view):
        self.calls.append("decide")

    def triggered(self, view):
        return view.bar % 4 == 3


def test_on_bar_acts_on_every_bar_and_decide_when_due():
    agent = Watcher()
    result = Simulation(FLAT, Settings()).run(as_agent(agent))
    assert agent.calls == ["bar", "decide", *["bar"] * 4] * 2
    assert result.orders["decision_id"].isna().all()
    assert (result.every, result.orders["note"].item()) == ("week", "between decisions")


@pytest.mark.parametrize(
    ("settings", "ids", "bars"),
    [
        ({"every": "signal"}, [0, 3, 7], 10),
        ({"every": "signal", "limit": 2}, [0, 3], 8),
        ({"every": 2, "limit": 2}, [0, 2], 5),
    ],
)
def test_a_run_s_schedule_overrides_the_agent_s(settings, ids, bars):
    result = backtest(Watcher(), FLAT, **settings)
    assert (result.decisions["decision_id"].tolist(), len(result.equity)) == (ids, bars)


def test_each_run_takes_its_own_copy_of_the_agent():
    agent = Watcher()
    backtest(agent, FLAT)
    assert agent.calls == []
    agent.lock = threading.Lock()
    with pytest.raises(AgentError, match="Watcher cannot be copied"):
        backtest(agent, FLAT)


def test_a_simulation_that_is_run_again_starts_afresh_and_leaves_its_first_result():
    simulation = Simulation(FLAT, Settings())
    busy, idle = (simulation.run(as_agent(lambda view, said=said: said)) for said in (ONE, None))
    assert (len(busy.fills), len(idle.fills), idle.metrics.final_equity) == (9, 0, 100_000)


def test_after_an_exception_the_result_so_far_remains_and_the_decision_is_unmade():
    simulation, told = Simulation(FLAT, Settings()), []
    with pytest.raises(ZeroDivisionError):
        simulation.run(
            as_agent(lambda view: order("buy", shares=6 // (3 - view.bar))),
            lambda *n: told.append(n),
        )
    result = simulation.result()
    assert (len(result.decisions), len(result.equity), len(result.fills)) == (3, 4, 3)
    assert told == [(done, 10) for done in range(4)]


@pytest.mark.parametrize("script", [{}, {0: ONE, 3: order("sell")}])
def test_tables_have_the_declared_columns_and_types_even_when_empty(script):
    result, kinds = play(FLAT, script), {"BIGINT": "i", "DOUBLE": "f", "TIMESTAMP": "M"}
    for name, columns in TABLES.items():
        found = [(key, dtype.kind) for key, dtype in getattr(result, name).dtypes.items()]
        assert found == [(key, kinds.get(kind, "O")) for key, kind in columns.items()]


@dataclass
class Arrays:
    make: object

    def signals(self, prices):
        return self.make(prices.close)


@pytest.mark.parametrize(
    "make",
    [
        lambda close: Signals(np.append(close[1:] > close[:-1], False)),
        lambda close: Signals(np.roll(close, -1) > close, np.roll(close, -1) < close),
        lambda close: Signals(close < close.mean(), close > close.mean()),
        lambda close: Signals(close == close.min(), close == close.max()),
        lambda close: Signals(True, weight=close[0] / close.max() * close.min() / close[0]),
    ],
)
def test_array_signals_that_use_later_bars_are_refused(make):
    with pytest.raises(AgentError, match="looks ahead"):
        backtest(Arrays(make), gappy(0))


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (Watcher, "is a class"),
        (42, "not an agent"),
        (Arrays(lambda close: close > 0), "must return Signals"),
        (Arrays(lambda close: Signals(close)), "one boolean for each"),
        (Arrays(lambda close: Signals(close[1:] > 0)), "one boolean for each"),
        (Arrays(lambda close: Signals(True, stop_loss=3)), "0.05 means 5%"),
        (Arrays(lambda close: Signals(True, side="buy")), "'long' or 'short'"),
    ],
)
def test_what_is_not_an_agent_is_refused(agent, message):
    with pytest.raises(AgentError, match=message):
        backtest(agent, FLAT)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"comission": 0}, "Did you mean 'commission'"),
        ({"commission": 5}, "0.001 means 0.1%"),
        ({"slippage": -0.1}, "slippage"),
        ({"cash": 0}, "cash"),
        ({"cash": float("nan")}, "cash"),
        ({"start": "01/02/2024"}, "YYYY-MM-DD"),
        ({"start": "2024-02-30"}, "YYYY-MM-DD"),
        ({"start": "2024-02", "end": "2024-01"}, "is after end"),
        ({"every": "fortnight"}, "or a number of bars"),
        ({"every": "signal"}, "triggered"),
        ({"fractional": True, "lot": 10}, "not both"),
        ({"leverage": 4, "maintenance": 0.3}, "at most 0.25"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(settings, message):
    with pytest.raises(SettingError, match=message) as caught:
        play(FLAT, {}, **settings)
    assert "\n" not in str(caught.value)
