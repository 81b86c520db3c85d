"""Each design against a loopback server, whose replies change the trades as the design promises."""

import json
import threading
from dataclasses import replace

import pandas as pd
import pytest

from support import shared
from support.kit import HOLD, answer, held, trial
from support.markets import FREE, fills, market
from support.server import Server
from tradetrial.agents import Analyst, ScriptedModel, Speaker, buy_and_hold, cash, dip, grid
from tradetrial.agents.triggers import Cross, News, RsiBand, StopHit
from tradetrial.evals import run
from tradetrial.graphs import commander, debate, hybrid, llm, tuner
from tradetrial.sim import load, sample
from tradetrial.sim.data import synthetic

FIVE = ("AAPL", "MSFT", "JPM", "XOM", "JNJ")


@pytest.fixture(params=["sample", "five samples", "five in 2023"])
def served(request, tmp_path):
    """Runs an agent against a server that answers `script(schema, last message)`."""
    if "2023" in request.param:
        data = load([shared(f"prices/largecaps/{name}.csv") for name in FIVE])
        span = {"start": "2023-01-01", "end": "2023-12-31"}
    else:
        data = sample("AAPL", "FB", "GOOG", "IBM", "MSFT") if "five" in request.param else sample()
        span = {"start": "2012-10", "end": "2012-12"}

    def play(agent, script):
        def respond(body):
            schema = body["response_format"]["json_schema"]
            if schema["name"] == "lessons":
                return {"lessons": ["Stay calm."]}
            return script(schema, body["messages"])

        with Server(respond) as server:
            done = run(agent, data, model=server.model(), store=tmp_path / str(id(script)), **span)
        assert (done.status, done.metrics.errors) == ("ok", 0)
        return done

    return play


def entries(done):
    return done.orders[done.orders["action"] == "buy"]


def test_hybrid_caps_and_protects_what_llm_lets_through(served):
    def all_in(schema, messages):
        return answer(weight=1)

    gated, free = served(hybrid(), all_in), served(llm(), all_in)
    assert set(entries(gated)["weight"]) == {0.5}
    assert set(entries(gated)["stop_loss"]) == {0.1}
    assert {"MaxWeight", "StopLoss"} <= set(gated.rulings.query("verdict == 'tune'")["rule"])
    assert set(entries(free)["weight"]) == {1}
    assert entries(free)["stop_loss"].isna().all()
    assert free.rulings.empty


def test_the_tuner_s_strategy_trades_every_bar_with_the_stop_that_the_model_moves(served):
    def panic(schema, messages):
        return {"reasoning": "Panic.", "strategy": "dip", "parameters": {"stop_loss": 0.5}}

    done = served(tuner(bounds={"stop_loss": (0.02, 0.05, 0.01)}), panic)
    settings = [json.loads(each)["parameters"]["stop_loss"] for each in done.decisions["approved"]]
    assert settings[:3] == [0.04, 0.05, 0.05]
    assert entries(done)["stop_loss"].iloc[-1] == 0.05
    assert entries(done)["decision_id"].isna().any()


def test_the_commander_s_pick_trades_and_cash_clears_the_book(served):
    asked = []

    def two_weeks_then_cash(schema, messages):
        asked.append(1)
        return {"regime": "range", "strategy": "buy_and_hold" if len(asked) <= 2 else "cash"}

    done = served(commander(strategies="buy_and_hold, cash"), two_weeks_then_cash)
    invested = done.equity.loc[done.equity["exposure"] > 0, "time"]
    assert invested.max() == done.decisions["time"][2]
    assert json.loads(done.decisions["proposal"][0])["regime"] == "range"


def test_in_a_debate_the_trader_follows_the_reports_and_the_gate_has_the_last_word(served):
    def swayed_by(word):
        def script(schema, messages):
            if schema["name"] == "report":
                return {"report": word if "You are the bear" in messages[0]["content"] else "Fine."}
            return answer(weight=1) if "I concede" in messages[-1]["content"] else HOLD

        return script

    won, lost = swayed_by("I concede"), swayed_by("Stay out")
    assert set(entries(served(debate(), won))["weight"]) == {0.5}
    assert served(debate(), lost).orders.empty


def test_a_run_whose_every_reply_is_nonsense_shows_no_return_and_no_hold(tmp_path):
    with Server("As an AI, I like turtles.") as server:
        done = run(hybrid(), sample(), start="2012", limit=4, model=server.model(), store=tmp_path)
    assert done.status == "failed"
    assert done.metrics.total_return is None
    assert set(done.decisions["status"]) == {"error"}


def test_a_tuned_stop_replaces_that_of_the_open_position():
    bars = [100, 100, 90, 90, 90, 90, (90, 90, 86.5, 90), (90, 90, 80, 90)]
    script = [{"parameters": {}}, {"parameters": {"stop_loss": 0.05}}]
    agent = tuner(strategy=dip(period=2), bounds={"stop_loss": (0.02, 0.05)}, memory=None)
    played = trial(agent, script, market(bars), cash=9_000, **FREE)
    assert fills(played.result) == [(3, 10, 90), (7, -10, 85.5)]


@pytest.mark.parametrize("asked", [{"weight": 1}, {"stop_loss": "nan"}, {"nonesuch": 1}])
def test_the_tuner_refuses_what_has_no_bound(asked):
    played = trial(tuner(bounds={"stop_loss": (0.02, 0.05)}), {"parameters": asked}, limit=1)
    assert played.statuses == ["vetoed"]
    assert json.loads(played.result.decisions["approved"][0])["parameters"] == vars(dip())


def test_the_strategy_trades_on_through_an_unusable_reply():
    played = trial(
        tuner(strategy=dip(period=2), memory=None), "Eh?", market([100, 90, 90]), every="day"
    )
    assert (played.statuses, len(played.result.fills)) == (["error"] * 3, 1)


def test_a_hand_over_cancels_the_old_strategy_s_orders_and_closes_its_position():
    class lurker:
        def decide(self, view):
            first = [view.asset.buy(weight=0.1), view.asset.buy(weight=0.3, limit=50)]
            return first if view.bar == 0 else None

    agent = commander(strategies=[lurker(), cash()], memory=None)
    script = [{"strategy": "lurker"}, {"strategy": "cash"}]
    played = trial(agent, script, market([100] * 7 + [40] * 2), cash=10_000, **FREE)
    assert fills(played.result) == [(1, 10, 100), (6, -10, 100)]
    assert "cancelled" in set(played.result.orders["status"])


def test_the_strategy_s_orders_pass_the_rulebook_too():
    agent = commander(strategies=[buy_and_hold(), grid()])
    played = trial(agent, {"strategy": "buy_and_hold"}, market([100] * 3), cash=10_000, **FREE)
    assert held(played.result) == {"X": 50}


def with_feeds():
    news = pd.DataFrame({"published_utc": ["2020-01-15 12:00"], "symbol": "AAA", "headline": "Up"})
    filings = pd.DataFrame({"filing_date": ["2020-01-10"], "symbol": "AAA", "revenue": [5.0]})
    return load(synthetic(bars=40, symbols=["AAA"]), feeds={"news": news, "fundamentals": filings})


def test_a_debate_s_analysts_are_asked_together_and_each_role_may_have_its_own_model():
    together = threading.Barrier(3, timeout=60)

    def script(request):
        if "analyst" in request.messages[0]["content"].split(".")[0]:
            together.wait()
        return HOLD | {"report": "Fine."}

    agent = debate(rounds=2, bear=Speaker(model=ScriptedModel({"report": "No."}, name="bear")))
    calls = trial(agent, script, with_feeds(), start="2020-02", limit=1).trace.model_calls
    assert [call.node for call in calls[3:]] == ["bull", "bear", "bull", "bear", "trader"]
    assert {call.node for call in calls if call.model == "scripted:bear"} == {"bear"}
    assert "No." in calls[5].prompt


BLIND = hybrid(analyst=Analyst(sees_account=False), memory=None)


def test_independent_decisions_are_asked_at_once_and_gated_in_order():
    together = threading.Barrier(20, timeout=60)

    def by_the_prompt(request):
        odd = len(request.messages[1]["content"]) % 2
        return answer(weight=1) if odd else answer("sell")

    def at_once(request):
        together.wait()
        return by_the_prompt(request)

    ahead = trial(BLIND, at_once, limit=20)
    in_a_row = trial(replace(BLIND, revisions=1), by_the_prompt, limit=20)
    assert ahead.prompts() == in_a_row.prompts()
    assert len(ahead.result.fills) > 2
    assert ahead.result.fills.equals(in_a_row.result.fills)


def test_a_scripted_list_is_read_in_order_even_by_independent_decisions():
    weights = [n / 100 for n in range(1, 21)]
    played = trial(BLIND, [answer(weight=each) for each in weights], limit=20)
    proposals = map(json.loads, played.result.decisions["proposal"])
    assert [each["orders"][0]["weight"] for each in proposals] == weights


@pytest.mark.parametrize(
    "agent", [hybrid(), BLIND, tuner(), debate()], ids=["hybrid", "blind", "tuner", "debate"]
)
def test_later_prices_change_no_earlier_prompt_or_order(agent):
    def script(request):
        return answer(weight=0.4) | {"lessons": ["Wait."], "report": "Fine.", "parameters": {}}

    frame = sample().frame("AAPL").loc[:"2012-04"]
    changed = frame.copy()
    changed.loc["2012-03-15":] *= 0.9
    before, after = (
        trial(agent, script, load({"AAPL": each}), start="2012") for each in (frame, changed)
    )

    def until_then(played):
        orders = played.result.orders
        asked = [call.prompt for call in played.trace.model_calls if call.decision_id < 50]
        return asked, orders.loc[
            orders["time"] < "2012-03-15", ["time", "action", "weight"]
        ].to_csv()

    assert until_then(before) == until_then(after)
    assert before.everything_sent != after.everything_sent


@pytest.mark.parametrize(
    ("trigger", "bars", "cause"),
    [
        (Cross(2, 3), [100, 99, 98, 97, 105, 106], "ASSET_1's SMA2 crossed above its SMA3"),
        (RsiBand(period=2), [100, 101, 100, 101, 80, 79], "ASSET_1's RSI went under its band"),
        (StopHit(), [100, 100, 100, 100, 80, 80], "ASSET_1's stop_loss closed its position"),
    ],
)
def test_under_every_signal_the_model_is_asked_only_when_a_trigger_fires(trigger, bars, cause):
    played = trial(hybrid(triggers=[trigger]), answer(weight=0.1), market(bars), every="signal")
    assert played.result.decisions["decision_id"].tolist()[-1] == 4
    assert len(played.prompts()) <= 3
    assert cause in played.prompts()[-1]


def test_news_is_a_trigger():
    played = trial(hybrid(triggers=[News()]), HOLD, with_feeds(), every="signal")
    assert [str(each.date()) for each in played.result.decisions["time"][1:]] == ["2020-01-15"]
