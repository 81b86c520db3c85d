import random
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from support.pundits import pundit
from tradetrial import evals
from tradetrial.agents import Analyst, Memory, ScriptedModel
from tradetrial.agents.memory.settings import Lesson, Past
from tradetrial.agents.models import Reply, ToolCall
from tradetrial.graphs import hybrid, llm
from tradetrial.graphs.registry import AGENTS
from tradetrial.sim import load, sample
from tradetrial.sim.data import synthetic
from tradetrial.sim.errors import DataError
from tradetrial.tools import tool

SPAN = {"start": "2012-06-20", "end": "2012-07-10"}
BARS = sample().frame("AAPL")["2011-09":"2012-08"]
NEWS = pd.DataFrame(
    {
        "published_at": ["2012-06-21 12:00-04:00", "2012-06-27 16:30-04:00"],
        "headline": ["Calm", "Results disappoint"],
        "sentiment": [0.1, -0.9],
    }
)
FILINGS = pd.DataFrame({"filing_date": ["2012-07-24"], "period_end": ["2012-06-30"], "eps": [9.3]})
RAW = load({"AAPL": BARS}, feeds={"news": NEWS, "fundamentals": FILINGS})


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


def follower(view):
    return view.asset.buy(shares=1 + abs(np.nan_to_num(view.asset.feature("x"))) % 7)


def audited(agent, market, cuts=2, build=None, **options):
    plan = evals.plan(agent, market, fractional=True, **SPAN | options)
    return evals.audit(plan, cuts=cuts, build=build)


def found(audit):
    return [(leak.check, leak.source) for leak in audit.leaks]


@pytest.mark.parametrize("name", AGENTS)
def test_every_built_in_agent_passes_and_the_audit_asks_and_writes_nothing(name, store):
    model = pundit()
    market = load({"AAPL": BARS, "IBM": sample("IBM").frame("IBM")[-500:]}, feeds={"news": NEWS})
    run = evals.run(name, market, model=model, store=store, **SPAN)
    asked, files = len(model.requests), {f: f.stat().st_mtime_ns for f in store.rglob("*.json*")}
    audit = evals.audit(run, cuts=1 if name == "debate" else 2)
    assert (audit.leaks, audit.passed) == ([], True)
    assert len(model.requests) == asked
    assert files == {f: f.stat().st_mtime_ns for f in store.rglob("*.json*")}


def same_day_tone(bars, news):
    return news.groupby(news["known_at"].dt.normalize())["sentiment"].mean()


FORMULAS = {
    "a centred average": lambda bars: bars["close"].rolling(11, center=True).mean(),
    "whole-series scaling": lambda bars: (
        (bars["close"] - bars["close"].mean()) / bars["close"].std()
    ),
    "a shifted feature": lambda bars: bars["close"].diff().rolling(5).mean().shift(-1),
}


@pytest.mark.parametrize("formula", [*FORMULAS.values(), same_day_tone])
def test_a_feature_that_is_computed_from_later_data_is_named(formula):
    audit = audited(follower, load(RAW, features={"x": formula}))
    assert found(audit)[0] == ("recomputed data", "the feature x")
    assert audit.leaks[0].was != audit.leaks[0].now
    assert not audit.passed


@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
def test_the_same_features_are_caught_as_static_columns(formula):
    audit = audited(follower, load(BARS.assign(x=formula(BARS))), cuts=1, end=None)
    assert found(audit) == [("statistics", "the feature x")]


def test_honest_features_and_a_planted_edge_pass():
    close = BARS["close"]
    honest = {
        "x": close.rolling(20).mean(),
        "z": (close - close.rolling(20).mean()) / close.rolling(20).std(),
        "peak": close.cummax(),
        "weekday": BARS.index.day_of_week,
    }
    trend = {"trend": lambda bars: bars["close"].ewm(span=10).mean()}
    audit = audited(follower, load(BARS.assign(**honest), features=trend), end=None)
    assert (audit.leaks, audit.unused, audit.recomputed) == ([], [], ["trend"])
    edge = audited("cash", synthetic(edge=0.002, news=True), cuts=1, start=None, end=None)
    assert (edge.leaks, edge.unused) == ([], [])


def test_a_bad_column_that_the_agent_never_reads_is_no_leak():
    audit = audited("sma_cross", load(RAW, features={"x": FORMULAS["a centred average"]}))
    assert audit.passed
    assert [leak.source for leak in audit.unused] == ["the feature x"]


def test_news_that_is_dated_by_its_day_shows_in_the_prompt():
    def by_day(bars, news):
        return news.assign(known_at=news["known_at"].dt.normalize())

    audit = audited("llm", load(RAW, feeds={"news": by_day}), cuts=6, model=pundit(), every=5)
    assert found(audit) == [
        ("recomputed data", "the news feed"),
        ("changed future", "the node analyst"),
    ]
    assert audit.leaks[1].time == datetime(2012, 6, 27)
    assert "Results disappoint" in audit.leaks[1].was


def test_a_filing_that_is_dated_by_its_periods_end_is_caught_as_a_function_or_a_file():
    def valuer(view):
        return view.asset.buy(shares=1 + view.feed("fundamentals")["eps"].abs().sum())

    def by_period(bars, fundamentals):
        return fundamentals.assign(known_at=fundamentals["period_end"])

    audit = audited(valuer, load(RAW, feeds={"fundamentals": by_period}))
    assert found(audit)[0] == ("recomputed data", "the fundamentals feed")
    early = FILINGS.assign(filing_date=FILINGS["period_end"])
    audit = audited(valuer, load(RAW, feeds={"fundamentals": early}))
    assert found(audit) == [("dates", "the fundamentals feed")]


@pytest.mark.parametrize(
    ("known_at", "check"),
    [(datetime(2012, 1, 1), "changed future"), (datetime(2013, 1, 1), "dates")],
)
def test_a_lesson_from_a_later_outcome_is_caught_whatever_its_date(known_at, check):
    def taught(market):
        lesson = Lesson(f"It ends at {market.bars[0, 3, -1]:.0f}.", None, known_at)
        return hybrid(memory=Memory(start_from=Past(datetime(2012, 1, 1), True, (), (lesson,))))

    audit = audited(taught(RAW), RAW, build=taught, model=pundit())
    assert found(audit)[0] == (check, "the memory")


def test_a_tool_that_reaches_past_the_view_is_named_and_not_the_prompt_after_it(store):
    @tool
    def tomorrow(view) -> str:
        """Tell the next close."""
        return f"{view._bar_data.bars[0, 3, -1]:.2f}"

    def curious(request):
        asked = request.messages[-1]["role"] == "tool"
        return "HOLD" if asked else Reply(tool_calls=[ToolCall("call_1", "tomorrow", "{}")])

    agent = llm(analyst=Analyst(tools=[tomorrow]))
    run = evals.run(agent, RAW, model=ScriptedModel(curious), store=store, **SPAN)
    [leak] = evals.audit(run).leaks
    assert (leak.source, leak.was) == ("the tool tomorrow", f"{BARS['close']['2012-07-10']:.2f}")


def test_a_peek_at_the_next_bar_is_caught_even_between_decisions():
    class Peeker:
        def decide(self, view):
            return None

        def on_bar(self, view):
            closes = view._bar_data.bars[0, 3, view._cursor.bar :][:2]
            return view.asset.buy(shares=2 if closes[-1] > closes[0] else 1)

    [leak] = audited(Peeker(), RAW, cuts=1).leaks
    assert "an order changes" in leak.message


def test_unseeded_chance_is_refused_and_not_called_a_leak():
    with pytest.raises(evals.ReplayError, match="Seed its random numbers"):
        audited(lambda view: view.asset.buy(shares=1 + random.random()), RAW)


def test_a_stored_run_takes_its_functions_again_and_no_other_data(store):
    market = load(RAW, features={"x": same_day_tone})
    run = evals.run(follower, market, fractional=True, store=store, **SPAN)
    options = {"agent": follower, "store": store, "cuts": 1}
    assert "x" in evals.audit(run.run_id, **options).static
    assert not evals.audit(run.run_id, data=market, **options).passed
    with pytest.raises(DataError, match="not the data"):
        evals.audit(run.run_id, data=replace(market, bars=market.bars * 2), **options)
