"""Stale, late and revised data in a forward test."""

import json

import numpy as np
import pandas as pd
import pytest

from support.markets import FREE
from support.yahoo import chart, serve_yahoo
from tradetrial import evals
from tradetrial.app.cli.main import invoke
from tradetrial.sim import load
from tradetrial.sim.data import yahoo_finance
from tradetrial.sim.errors import DataError

DAYS = pd.bdate_range("2024-04-01", periods=40, name="date")
"""From a Monday, with no holiday."""


@pytest.fixture
def store(tmp_path):
    return tmp_path / "runs"


def bars(closes, **more):
    """A bar on each day whose close is not None."""
    columns = dict.fromkeys(("open", "high", "low", "close"), closes) | more
    return pd.DataFrame(columns, DAYS[: len(closes)], dtype=float).dropna(subset="close")


def holding(store, data, **options):
    """10,000 in equal parts from the second bar."""
    return evals.run("buy_and_hold", data, cash=10_000, store=store, **FREE, **options)


def go_on(run, data=None, **options):
    """One call, from the store alone, which must leave all that was stored as it was."""
    before = evals.open_run(run.run_id, store=run.store)
    past = {name: before.table(name) for name in ("equity", "fills", "cashflows")}
    step = evals.forward(run.run_id, data, store=run.store, **options)
    after = evals.open_run(run.run_id, store=run.store)
    for name, rows in past.items():
        pd.testing.assert_frame_equal(after.table(name).head(len(rows)), rows, check_dtype=False)
    return step


def pair(days, closes, **more):
    """A stays at 50 for so many days, and B has these closes."""
    return {"A": bars([50] * days), "B": bars(closes, **more)}


@pytest.mark.parametrize("missing", [100, None], ids=["stale", "halted"])
def test_a_symbol_with_no_bars_for_two_weeks_is_kept_and_trades_on_its_return(store, missing):
    run = holding(store, pair(3, [100] * 3))
    waited = go_on(run, pair(5, [100] * 3))
    assert waited.new_bars == 0
    assert waited.notes == ("B has no bar after 2024-04-03 yet, so the newer bars wait for it.",)
    for days in (6, 14):
        step = go_on(run, pair(days, [100] * 3))
        assert len(step.run.equity) == days
        assert "B has no bar after 2024-04-03. It is taken as halted" in step.notes[0]
    back = go_on(run, pair(15, [100] * 3 + [missing] * 11 + [80]))
    assert "B has bars again" in back.notes[0]
    assert (len(back.run.fills), back.run.metrics.final_equity) == (2, 5_000 + 50 * 80)
    assert go_on(run, pair(16, [100] * 3 + [missing] * 11 + [80, 90])).notes == ()
    assert evals.replay(run.run_id, store=store).metrics.final_equity == 5_000 + 50 * 90


def test_a_halt_does_not_pass_for_another_countrys_holidays(store):
    def over_good_friday(days):
        rows = pair(days, [100] * 8 + [None] * 5 + [100] * (days - 13))
        return {name: own.shift(-5, "B") for name, own in rows.items()}

    run = holding(store, over_good_friday(8))
    assert go_on(run, over_good_friday(15)).new_bars == 7


def buyer(view):
    return view["B"].buy(shares=1) if view.bar in (0, 28, 31) else None


@pytest.mark.parametrize(("first_days", "sold"), [(3, "2024-05-06"), (13, "2024-04-15")])
def test_a_delisting_is_said_and_stands_when_the_symbol_returns(store, first_days, sold):
    """The forward test sells after 30 days, and the backtest that it started from after 10."""
    run = evals.run(buyer, pair(first_days, [100] * 3), store=store, **FREE)
    step = go_on(run, pair(30, [100] * 3), agent=buyer)
    assert f"B has no bar after 2024-04-03. It was taken as delisted on {sold}" in step.notes[0]
    for days in (31, 33):
        step = go_on(run, pair(days, [100] * 30 + [70] * (days - 30)), agent=buyer)
    fills = step.run.fills
    assert list(fills["time"]) == [DAYS[1], pd.Timestamp(sold), DAYS[32]]
    assert list(fills["price"]) == [100, 100, 70]
    assert list(step.run.orders["reason"].dropna()) == ["the symbol was delisted"]
    assert evals.replay(run.run_id, store=store, agent=buyer).fills.equals(fills)


def test_a_split_and_a_dividend_in_the_missing_bars_are_due_on_the_return(store):
    run = holding(store, pair(3, [100] * 3))
    go_on(run, pair(7, [100] * 3))
    actions = {"dividends": [0, 0, 0, 2, 0, 0, 0, 0], "splits": [0, 0, 0, 0, 0, 2, 0, 0]}
    back = go_on(run, pair(8, [100, 100, 100, 98, 98, 49, 49, 49], **actions))
    assert list(back.run.cashflows["amount"]) == [50 * 2]
    assert back.run.metrics.final_equity == 10_000


def test_a_file_that_returns_a_day_late_or_without_its_past_is_taken_up(store):
    run = holding(store, pair(3, [100] * 3))
    go_on(run, pair(7, [100] * 3))
    assert go_on(run, {"A": bars([50] * 8)}).new_bars == 1
    assert go_on(run, pair(9, [None] * 7 + [90])).new_bars == 0
    back = go_on(run, pair(10, [None] * 7 + [90, 90]))
    assert "do not reach back to 2024-04-03" in back.notes[1]
    assert back.run.metrics.final_equity == 5_000 + 50 * 90
    with pytest.raises(DataError, match="no prices for B"):
        go_on(run, {"A": bars([50] * 20)})


def test_a_symbol_that_yahoo_forgets_does_not_stop_the_test(store, monkeypatch, tmp_path):
    monkeypatch.setattr(yahoo_finance, "FRESH_FOR", pd.Timedelta(0))
    days = list(DAYS.strftime("%Y-%m-%d"))
    with serve_yahoo(monkeypatch, tmp_path) as yahoo:
        yahoo.replies = {name: chart(dict.fromkeys(days[:3], 100.0)) for name in ("A", "B")}
        run = holding(store, load("A,B"))
    with serve_yahoo(monkeypatch, tmp_path) as yahoo:
        yahoo.replies = {"A": chart(dict.fromkeys(days[:30], 100.0))}
        step = go_on(run)
    assert "taken as delisted" in step.notes[0]
    assert list(step.run.trades["exit_reason"].dropna()) == ["delisting"]


def test_a_stale_benchmark_that_returns_changes_no_stored_level(store):
    run = holding(store, bars([100] * 3), benchmark=bars([10] * 3))
    assert go_on(run, bars([100] * 4), benchmark=bars([10] * 3)).new_bars == 0
    assert "benchmark" in go_on(run, bars([100] * 14), benchmark=bars([10] * 3)).notes[0]
    back = go_on(run, bars([100] * 15), benchmark=bars([10] * 3 + [11] * 12))
    levels = back.run.equity["benchmark"]
    np.testing.assert_allclose(levels, [10_000] * 10 + [np.nan] * 4 + [11_000])


def test_the_command_says_what_it_assumed(store, tmp_path, capsys, caplog):
    def write(days):
        for name, rows in pair(days, [100] * 3).items():
            rows.to_csv(tmp_path / f"{name}.csv")

    write(3)
    holding(store, [tmp_path / "A.csv", tmp_path / "B.csv"])
    write(14)
    assert invoke(["forward", "--store", str(store), "--json"]) == 0
    [note] = json.loads(capsys.readouterr().out)["notes"]
    assert note.startswith("B has no bar after 2024-04-03")
    assert caplog.messages == [note]


def reader(view):
    return view.asset.buy(shares=1 + len(view.feed("news")))


def news(*rows):
    stamped = [(f"2024-{stamp}Z", headline) for stamp, headline in rows]
    return {"news": pd.DataFrame(stamped, columns=["published_at", "headline"])}


@pytest.mark.parametrize("window", [slice(None), slice(1, None)], ids=["whole", "last days"])
def test_late_news_is_known_from_the_next_decision_and_only_once(store, window):
    rows = [("03-20 12:00", "Wrap"), ("04-02 12:00", "Wrap"), ("04-03 12:00", "Newest")]
    run = evals.run(reader, bars([100] * 3), feeds=news(*rows), store=store)
    rows += [("04-01 12:00", "Late"), ("04-01 13:00", "Wrap"), ("04-03 12:00", "Same minute")]
    assert go_on(run, bars([100] * 3), feeds=news(*rows), agent=reader).new_bars == 0
    step = go_on(run, bars([100] * 4), feeds=news(*rows[window]), agent=reader)
    assert "3 new rows stamped before the last stored close" in step.notes[0]
    assert go_on(run, bars([100] * 5), feeds=news(*rows[window]), agent=reader).notes == ()
    rows += [("04-04 12:00", "Wrap")]
    step = go_on(run, bars([100] * 6), feeds=news(*rows[window]), agent=reader)
    assert list(step.run.orders["shares"] - 1) == [1, 2, 3, 6, 6, 7]


def test_history_that_is_filled_in_does_not_pass_for_news(store):
    rows = [("04-01 12:00", "First")]
    run = evals.run(reader, bars([100] * 2), feeds=news(*rows), store=store)
    step = go_on(run, bars([100] * 3), feeds=news(("01-05 12:00", "Old"), *rows), agent=reader)
    assert list(step.run.orders["shares"] - 1) == [1, 1, 1]
    assert "1 new row over 30 days late" in step.notes[0]


N = None
# The stored closes, the new ones, the shares that the 100 become, and the dividend in all.
REVISIONS = {
    "last bar": ([100, 100, 100, 104], [100, 100, 100, 100, 101], 100, 0),
    "last two bars": ([100, 100, 104, 104], [100, 100, 100, 100, 101], 100, 0),
    "last three bars": ([100, 100, 104, 104, 104], [100] * 5 + [101], 100, 0),
    "one of two shared": ([100, 100, 100, 104], [N, N, 100, 100, 101], 100, 0),
    "upwards, one of two shared": ([100, 100, 100, 96], [N, N, 100, 100, 101], 100, 0),
    "the only shared bar": ([100, 100, 100, 104], [N, N, N, 100, 101], 100, 0),
    "with a dividend": ([100, 100, 100, 104], [98, 98, 98, 98, 99], 100, 200),
    "upwards, with a dividend": ([100, 100, 100, 96], [98, 98, 98, 98, 99], 100, 200),
    "three, with a dividend": ([100] * 4 + [130] * 3, [98] * 7 + [99], 100, 200),
    "with a split": ([100, 100, 100, 104], [50, 50, 50, 50, 51], 200, 0),
    "like a split": ([100, 100, 100, 200], [100, 100, 100, 100, 101], 100, 0),
    "like a split, twice": ([100, 100, 200, 200], [100, 100, 100, 100, 101], 100, 0),
    "like a split, alone": ([100, 100, 100, 200], [N, N, N, 100, 101], 100, 0),
    "a wrong correction, alone": ([100, 100, 100, 100], [N, N, N, 50, 101], 100, 0),
    "a real split, alone": ([100, 100, 100, 100], [N, N, N, 50, 51], 200, 0),
}


@pytest.mark.parametrize("case", REVISIONS)
def test_a_corrected_bar_invents_no_cash_and_no_shares(store, case):
    stored, new, shares, dividend = REVISIONS[case]
    run = holding(store, bars(stored))
    step = go_on(run, bars(new))
    assert ("taken as a correction" in step.notes[-1]) == (case != "a real split, alone")
    again = go_on(run, bars([*new, new[-1]])).run
    assert again.cashflows["amount"].sum() == pytest.approx(dividend)
    assert again.metrics.final_equity == pytest.approx(shares * new[-1] + dividend)


@pytest.mark.parametrize(("close", "adjusted"), [(104, 90), (100, 93.6), (104, 93.6)])
def test_a_correction_beside_an_adjusted_close_invents_nothing(store, close, adjusted):
    stored = bars([100] * 4 + [close], adj_close=[89, 90, 90, 90, adjusted])
    run = holding(store, stored, start=DAYS[1])
    step = go_on(run, bars([100] * 6, adj_close=[89] + [90] * 5))
    assert step.run.cashflows.empty
    assert step.run.metrics.final_equity == pytest.approx(10_000)
