from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pandas as pd
import pytest

from support.markets import FREE, gappy
from support.pundits import bull, pundit
from support.yahoo import chart, serve_yahoo
from tradetrial import evals
from tradetrial.agents.models import Interrupted, ScriptedModel
from tradetrial.evals.whatifs import forward as forwarding
from tradetrial.evals.whatifs.table_comparison import first_difference
from tradetrial.sim import load
from tradetrial.sim.data import yahoo_finance
from tradetrial.sim.errors import DataError, SettingError
from tradetrial.sim.result import TABLES

DAYS = ["2024-03-04", "2024-03-05", "2024-03-06", "2024-03-07", "2024-03-08", "2024-03-11"]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture
def clock(monkeypatch):
    """Set the time, in UTC. New York trades from 14:30 to 21:00 until 10 March."""
    return lambda text: monkeypatch.setattr(
        forwarding, "utc_now", lambda: datetime.fromisoformat(text)
    )


def bars(*closes):
    columns = dict.fromkeys(("open", "high", "low", "close"), closes)
    return pd.DataFrame(columns, pd.DatetimeIndex(DAYS[: len(closes)], name="date"), dtype=float)


def holding(store, *closes, **options):
    """100 shares from the second bar."""
    options = {"cash": 10_000, "store": store, **FREE, **options}
    return evals.run("buy_and_hold", bars(*closes), **options)


def test_thirty_daily_calls_across_a_dividend_and_a_split_equal_one_run(tmp_path):
    raw = gappy(3, 45).assign(Dividends=0.0, Splits=0.0)
    raw.iloc[30:, :4] /= 4
    raw.iloc[22, 5], raw.iloc[30, 6] = 0.8, 4
    options = {"model": bull(), "start": raw.index[10], "exchange": "XNYS"}
    whole = evals.run("hybrid", raw, store=tmp_path / "whole", **options)
    run = first = evals.run("hybrid", raw[:15], store=tmp_path / "daily", **options)
    asked = run.usage.calls
    for day in range(16, 46):
        run = evals.forward(run, raw[:day], exchange="XNYS").run
        asked += run.usage.calls
    stored = evals.open_run(first.run_id, store=tmp_path / "daily")
    for name in (*TABLES, "memories", "rulings", "tool_calls"):
        assert first_difference(whole.table(name), stored.table(name)) is None
    assert "dividend" in set(whole.cashflows["kind"])
    assert whole.equity["exposure"][19:21].all()
    assert asked == whole.usage.calls
    assert len(list((tmp_path / "daily/_store/markets").glob("[0-9a-f]*"))) == 1
    assert evals.replay(first.run_id, store=tmp_path / "daily").metrics == whole.metrics


@pytest.mark.parametrize(
    ("restated", "cash"),
    [
        ((25, 25, 25, 26), 0),
        ((24.5, 24.5, 24.5, 26), 200),  # After the split, 50 cents on each of 400 shares.
    ],
)
def test_a_split_or_dividend_that_the_source_restates_is_carried_over(restated, cash, tmp_path):
    done = evals.forward(holding(tmp_path, 100, 100, 100), bars(*restated))
    assert list(done.run.equity["equity"]) == pytest.approx([10_000] * 3 + [400 * 26 + cash])
    again = evals.forward(done.run, bars(*restated, 27))
    assert again.run.metrics.final_equity == pytest.approx(400 * 27 + cash)


def test_a_corrected_bar_changes_neither_the_past_nor_the_scale(store):
    done = evals.forward(holding(store, 100, 100, 102), bars(100, 100, 101, 103))
    assert list(done.run.equity["equity"]) == [10_000, 10_000, 10_200, 10_300]


def test_prices_that_cannot_be_joined_are_refused(store):
    run = holding(store, 100, 100, 104)
    with pytest.raises(DataError, match="must overlap"):
        evals.forward(run, bars(100, 100, 104, 105)[3:])
    with pytest.raises(DataError, match="do not match"):
        evals.forward(run, bars(50, 60, 55, 56))
    with pytest.raises(DataError, match="--data"):
        evals.forward(run)


def test_only_a_decision_saved_before_the_next_open_is_live_and_scored(store, clock):
    prices = bars(100, 100, 110, 121, 108.9, 108.9)
    run = evals.run(lambda view: view.asset.buy(weight=1.0), prices[:1], store=store, **FREE)
    for count, now in ((2, "2024-03-06 14:29"), (3, "2024-03-07 14:31"), (5, "2024-03-10 12:00")):
        clock(now)
        run = evals.forward(run, prices[:count]).run
    clock("2024-03-11 19:00")
    assert evals.forward(run, prices).new_bars == 0, "the bar has not closed"
    clock("2024-03-11 20:30")
    done = evals.forward(run, prices)
    marks = evals.open_run(run.run_id, store=store).forward_decisions
    assert list(marks["live"]) == [True, False, False, True, True]
    assert (done.live.decisions, done.live.bars) == (3, 2)
    assert (done.live.total_return, done.live.market_return) == pytest.approx((0.1, 0.1))
    assert done.orders[["action", "weight"]].to_numpy().tolist() == [["buy", 1.0]]


def test_calls_at_once_and_calls_again_ask_and_write_nothing_twice(store):
    model, prices = pundit("daily"), bars(100, 101, 102, 103)
    run = evals.run("llm", prices[:2], model=model, every="day", store=store)
    before = len(model.requests)
    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(lambda _: evals.forward(run, prices), range(2)))
    assert sorted(each.new_bars for each in both) == [0, 2]
    assert len(model.requests) - before == sum(each.run.usage.calls for each in both)
    assert both[0].orders.equals(both[1].orders)
    assert both[0].run.record == both[1].run.record


def test_running_the_first_command_again_leaves_the_forward_record_alone(store):
    run = holding(store, 100, 100, 105)
    evals.forward(run, bars(100, 100, 105, 120))
    assert holding(store, 100, 100, 105).metrics.final_equity == 10_500
    assert evals.open_run(run.run_id, store=store).metrics.final_equity == 12_000


def test_a_suite_does_not_take_a_forwarded_run_for_its_own(store):
    def ranked():
        suite = {"data": [bars(100, 100, 106, 107)], "agents": ["buy_and_hold"], "store": store}
        return evals.evaluate(suite)

    first = ranked()
    evals.forward(first.runs[0].run_id, bars(100, 100, 106, 107, 140), store=store)
    again = ranked()
    assert again.runs[0].run_id != first.runs[0].run_id
    assert again.leaderboard["total_return"][0] == first.leaderboard["total_return"][0] > 0


def test_an_outage_or_another_model_leaves_the_run_as_it_was(store):
    def fragile(request):
        if "bar 2" in request.messages[-1]["content"].lower():
            raise Interrupted("The server is down.")
        return "HOLD"

    model = ScriptedModel(fragile)
    run = evals.run("llm", bars(100, 101), model=model, every="day", store=store)
    with pytest.raises(Interrupted, match="stays as it was"):
        evals.forward(run.run_id, bars(100, 101, 102), model=model, store=store)
    with pytest.raises(SettingError, match="fork the run first"):
        evals.forward(run.run_id, bars(100, 101, 102), model=pundit(), store=store)
    assert evals.open_run(run.run_id, store=store).record == run.record


def test_files_are_read_again_and_late_news_never_reaches_a_past_decision(store, tmp_path):
    def reader(view):
        return view.asset.buy(shares=1 + len(view.feed("news")))

    prices, news = tmp_path / "X.csv", tmp_path / "news.csv"
    bars(100, 101).to_csv(prices)
    news.write_text("published_at,headline\n2024-03-05 12:00Z,First\n")
    run = evals.run(reader, prices, feeds={"news": news}, store=store)
    bars(100, 101, 102).to_csv(prices)
    news.write_text("published_at,headline\n2024-03-05 12:00Z,Edited\n2024-03-05 20:00Z,Late\n")
    done = evals.forward(run.run_id, agent=reader, store=store)
    assert list(done.run.orders["shares"]) == [1, 2, 3]
    assert list(done.run.market.feeds["news"].rows["headline"]) == ["First", "Late"]


def test_a_bar_waits_for_a_symbol_whose_file_is_late(store):
    run = evals.run("buy_and_hold", {"A": bars(10, 11), "B": bars(20, 21)}, store=store)
    assert evals.forward(run, {"A": bars(10, 11, 12, 13), "B": bars(20, 21, 22)}).new_bars == 1


def test_a_run_on_yahoo_fetches_its_own_bars_across_a_split(store, monkeypatch, tmp_path):
    monkeypatch.setattr(yahoo_finance, "FRESH_FOR", pd.Timedelta(0))
    with serve_yahoo(monkeypatch, tmp_path) as yahoo:
        yahoo.replies["ACME"] = chart(dict.fromkeys(DAYS[:3], 100.0))
        run = evals.run("buy_and_hold", load("ACME"), cash=10_000, store=store, **FREE)
    with serve_yahoo(monkeypatch, tmp_path) as yahoo:
        closes = dict.fromkeys(DAYS[:3], 50.0) | {DAYS[3]: 51.0}
        yahoo.replies["ACME"] = chart(closes, splits={DAYS[3]: 2})
        assert evals.forward(run.run_id, store=store).run.metrics.final_equity == 200 * 51
