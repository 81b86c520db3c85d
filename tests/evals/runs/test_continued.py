"""A run's past is a record, whatever has changed since."""

import json
import random
from datetime import datetime

import pandas as pd
import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from support.markets import FREE, gappy, market
from support.pundits import pundit
from support.server import Server
from support.upgrades import assert_keeps, past_of, upgrade
from tradetrial import evals
from tradetrial.agents import Analyst, Rulebook, rules, strategies
from tradetrial.agents.analyst.reply_parser import Unusable
from tradetrial.agents.models import Interrupted, ScriptedModel
from tradetrial.agents.strategies import strategy_runner
from tradetrial.evals.whatifs import forward as forwarding
from tradetrial.evals.whatifs.table_comparison import first_difference
from tradetrial.graphs import llm, nodes
from tradetrial.sim import ProposedOrder, sample, stored_account
from tradetrial.sim.result import TABLES

PRICES = gappy(5, 80)
SPAN = {"start": PRICES.index[40]}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


def stored(run):
    return evals.open_run(run.run_id, store=run.store)


def test_forward_and_fork_go_on_after_a_word_of_the_prompt_has_changed(monkeypatch, tmp_path):
    model = pundit()
    run = stored(evals.run("hybrid", PRICES[:70], model=model, store=tmp_path, **SPAN))
    past, paid = past_of(run), len(model.requests)
    upgrade(monkeypatch)
    twin = evals.fork(run, PRICES.index[60], model=model)
    pd.testing.assert_frame_equal(twin.decisions[:5], run.decisions[:5])
    bought = twin.model_calls[~twin.model_calls["cached"]]
    assert len(model.requests) - paid == len(bought) > 0
    assert bought["decision_id"].min() >= 20
    assert list(stored(twin).changes["time"]) == [PRICES.index[60]]

    paid = len(model.requests)
    after = stored(evals.forward(run, PRICES, model=model).run)
    assert_keeps(after, past)
    new = after.model_calls[len(past["model_calls"]) :]
    assert len(model.requests) - paid == len(new) > 0
    assert new.query("node == 'analyst'")["prompt"].str.contains("You oversee").all()
    [change] = after.changes.to_dict("records")
    assert (change["time"], change["kind"]) == (PRICES.index[70], "tradetrial")
    assert (change["before"], change["after"]) == (run.record.version, after.record.version)
    assert after.record.version.endswith("+oversee0")

    [reworded] = evals.replay(after).unchecked
    analyst = (past["model_calls"]["node"] == "analyst").sum()
    assert f"{analyst} requests" in reworded
    assert run.record.version in reworded
    found = evals.audit(after, cuts=1)
    assert found.passed
    assert f"{analyst} requests" in found.unchecked[0]
    assert run.record.version in found.unchecked[0]


def test_a_parser_that_now_fails_on_the_past_leaves_decisions_and_memories(monkeypatch, tmp_path):
    model, options = pundit(), {"store": tmp_path / "whole", **SPAN}
    whole = evals.run("hybrid", PRICES, model=model, **options)
    run = stored(evals.run("hybrid", PRICES[:70], model=model, store=tmp_path / "part", **SPAN))
    old, read, past = set(run.model_calls["reply"]), nodes.text_of, past_of(run)

    faults = [Unusable]

    def stricter(reply):
        if reply.text and reply.text in old:
            raise faults[-1]("it lacks a new field")
        return read(reply)

    monkeypatch.setattr(nodes, "text_of", stricter)
    with monkeypatch.context() as patch:
        upgrade(patch, "manage")
        with pytest.raises(evals.ReplayError, match=r"same fills today.*made by tradetrial"):
            evals.replay(run)
        assert "the stored decisions" in evals.audit(run, cuts=1).unchecked[0]
    faults.append(KeyError)
    after = stored(evals.forward(run, PRICES, model=model).run)
    assert_keeps(after, past)
    # The pundit answers to all that it reads, so equal decisions mean equal memories.
    assert "lesson" in set(past["memories"]["kind"])
    assert len(after.decisions) == len(past["decisions"]) + 2
    for name in ("decisions", "memories"):
        assert first_difference(whole.table(name), after.table(name)) is None


def test_a_tuner_goes_on_with_its_stored_strategy_under_new_bounds(monkeypatch, store):
    model = ScriptedModel(
        {"reasoning": "Wider.", "strategy": "dip", "parameters": {"stop_loss": 0.035}}
    )
    run = stored(evals.run("tuner", PRICES[:72], model=model, store=store, **SPAN))
    stop = json.loads(run.decisions["approved"].iloc[-1])["parameters"]["stop_loss"]
    assert stop != strategies.dip().stop_loss
    monkeypatch.setattr(strategy_runner, "retune", lambda strategy, *_: (strategy, []))
    after = evals.forward(run, PRICES, model=model).run
    assert json.loads(after.decisions["approved"].iloc[-1])["parameters"]["stop_loss"] == stop


def test_a_broker_that_would_fill_otherwise_goes_on_from_the_stored_account(store):
    def agent(view):
        return view.asset.buy(weight=1.0, stop_loss=0.1) if view.bar == 0 else None

    closes = [100, 100, 110, 105, (95, 95, 85, 88)]
    run = stored(evals.run(agent, market(closes[:3]), cash=10_000, store=store, **FREE))
    past = past_of(run)
    # Today's broker would have bought 95 shares at 105, with a stop at 94.5.
    after = stored(evals.forward(run, market(closes), agent=agent, slippage=0.05).run)
    assert_keeps(after, past)
    assert list(after.equity["equity"]) == pytest.approx([1e4, 1e4, 11_000, 10_500, 100 * 85.5])
    assert after.trades["pnl"].item() == pytest.approx(100 * (85.5 - 100))
    assert list(after.changes["kind"]) == ["agent"]


class Busy:
    """Seeded orders of every kind, in decisions and between them."""

    every = 3

    def __init__(self, seed):
        self.seed = seed

    def decide(self, view):
        return self._orders(view, "decide")

    def on_bar(self, view):
        return self._orders(view, "bar")

    def _orders(self, view, when):
        draw = random.Random(f"{self.seed} {view.bar} {when}")
        price = view.asset.price
        terms = draw.choice([{}, {"limit": price * 0.98, "expires": 4}, {"stop": price * 1.02}])
        stops = draw.choice([{}, {"stop_loss": 0.04, "take_profit": 0.06}, {"trailing_stop": 0.05}])
        choices = [
            {"action": "buy", "weight": 0.6, **terms, **stops},
            {"action": "short", "shares": 90, **stops},
            {"action": "sell", "shares": 33},
            {"action": "sell", "weight": -1},
            {"action": "protect", "stop_loss": 0.03},
        ]
        if draw.random() < 0.4:
            return ProposedOrder(view.asset.symbol, **draw.choice(choices))
        return None


@pytest.mark.parametrize("seed", range(3))
def test_an_account_that_is_rebuilt_from_the_tables_goes_on_like_the_real_one(
    seed, monkeypatch, tmp_path
):
    raw = gappy(seed, 60).assign(Dividends=0.0, Splits=0.0)
    raw.iloc[20:, :4] /= 1.5
    raw.iloc[12, 5], raw.iloc[20, 6] = 0.8, 1.5
    options = {"shorts": True, "borrow_fee": 0.05, "volume_cap": 0.05, "exchange": "XNYS"}
    options |= {"fill": "close"} if seed == 2 else {}
    whole = evals.run(Busy(seed), raw, store=tmp_path / "whole", **options)
    monkeypatch.setattr(stored_account, "_agrees", lambda *_: False)
    run = evals.run(Busy(seed), raw[:10], store=tmp_path / "parts", **options)
    for bars in (19, 27, 44, 60):
        run = evals.forward(run, raw[:bars], exchange="XNYS").run
    twin = evals.fork(whole, raw.index[16 + 9 * seed])
    assert len(whole.fills) > 10
    for other in (run, twin):
        found = {name: first_difference(whole.table(name), other.table(name)) for name in TABLES}
        assert not any(found.values()), found
        assert vars(other.metrics) == pytest.approx(vars(whole.metrics))


def test_new_rules_judge_only_new_orders(store):
    def agent(view):
        return view.asset.buy(weight=0.3 + view.bar / 10)

    prices = market([100] * 4)
    run = evals.run(agent, market([100] * 2), store=store, **FREE)
    after = evals.forward(run, prices, rulebook=Rulebook(rules.MaxWeight(0.2))).run
    assert list(after.orders["weight"][:2]) == [0.3, 0.4]
    assert list(after.decisions["status"] == "ok") == [True, True, False, False]


class OwnChat(BaseChatModel):
    says: str

    @property
    def _llm_type(self):
        return "own"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        text = json.dumps({"reasoning": self.says, "orders": []})
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text))])


def script(says):
    return ScriptedModel(lambda request: {"reasoning": says, "orders": []}, name="own")


@pytest.mark.parametrize("make", [script, lambda says: OwnChat(says=says)])
def test_a_model_inside_an_agent_is_not_asked_again_when_its_digest_has_changed(make, store):
    def agent(says):
        return llm(analyst=Analyst(model=make(says)))

    run = stored(evals.run(agent("First."), PRICES[:70], store=store, **SPAN))
    past = past_of(run)
    after = evals.forward(run, PRICES, agent=agent("Second.")).run
    assert after.usage.calls == 2
    assert list(after.decisions["reasoning"]) == ["First."] * 7 + ["Second."] * 2
    assert_keeps(after, past)


def test_an_agent_that_reads_the_environment_keeps_each_of_its_results(monkeypatch, tmp_path):
    def agent(view):
        import os

        return view.asset.buy(shares=int(os.environ["SHARES"])) if view.bar == 0 else None

    runs = []
    for shares in "10", "20", "10", "20":
        monkeypatch.setenv("SHARES", shares)
        runs.append(evals.run(agent, market([100, 100, 110]), store=tmp_path, **FREE))
    assert [each.run_id for each in runs[:2]] == [each.run_id for each in runs[2:]]
    assert [stored(each).metrics.final_equity for each in runs[:2]] == [100_100, 100_200]
    assert len(evals.runs(store=tmp_path)) == 2


def test_a_second_result_pays_only_for_its_own_replies_and_replays(monkeypatch, tmp_path):
    def node(state, runtime):
        import os

        note = os.environ["NOTE"] if runtime.context.view.bar else ""
        return {"proposal": runtime.context.model.invoke(f"Trade. {note}")}

    graph = nodes.builder().add_node("ask", node).set_entry_point("ask").compile()
    with Server({"reasoning": "Wait.", "orders": []}) as server:
        options = {"model": server.model(price=[1000, 0]), "every": "day", "store": tmp_path}
        runs = []
        for note in "abab":
            monkeypatch.setenv("NOTE", note)
            runs.append(evals.run(graph, market([100, 101, 102]), **options))
    # At $1 each: the probe and three decisions, and then the two that read the note.
    assert [stored(each).record.cost_usd for each in runs] == [4, 2, 4, 2]
    assert [each.usage.cost_usd for each in runs] == [4, 2, 4, 2]
    assert [stored(each).model_calls["cost_usd"].sum() for each in runs[:2]] == [4, 2]
    assert len(server.seen) == 6
    assert evals.replay(runs[1].run_id, agent=graph, store=tmp_path).status == "ok"


def test_a_name_stays_with_its_forward_test(caplog, tmp_path):
    options = {"name": "paper", "store": tmp_path}
    test = evals.run("buy_and_hold", PRICES[:50], **options)
    evals.forward("paper", PRICES[:51], store=tmp_path)
    again = evals.run("buy_and_hold", PRICES[:50], **options)
    assert (again.name, again.run_id == test.run_id) == (None, False)
    assert f"stays with the forward test {test.run_id}" in caplog.text
    assert evals.forward("paper", PRICES[:52], store=tmp_path).run.run_id == test.run_id


def test_a_decision_is_dated_by_its_reply_and_survives_the_loss_of_every_table(
    monkeypatch, tmp_path
):
    prices, model = sample().frame("AAPL")["2012-03-01":"2012-03-09"], pundit()
    run = evals.run("llm", prices[:3], model=model, every="day", store=tmp_path)
    journal = tmp_path / run.run_id / "journal.jsonl"
    with monkeypatch.context() as patch:

        def killed(*_):
            raise Interrupted("Killed before the tables were stored.")

        patch.setattr(forwarding, "_save", killed)
        with pytest.raises(Interrupted):
            evals.forward(run, prices[:4])
    # That was on the evening of the 6th.
    lines = [json.loads(line) for line in journal.read_text().splitlines()]
    for line in lines:
        if line["position"].startswith("2012-03-06"):
            line["saved_at"] = "2012-03-06T22:00:00"
    journal.write_text("".join(json.dumps(line) + "\n" for line in lines))
    marks = evals.forward(run, prices[:5]).run.forward_decisions
    assert list(marks["live"]) == [True, False]
    assert marks["saved_at"][0] == datetime(2012, 3, 6, 22)

    past, paid = past_of(stored(run), ("decisions", "fills", "equity")), len(model.requests)
    for file in (tmp_path / run.run_id / "tables").glob("*.parquet"):
        file.write_bytes(b"damaged")
    evals.forward(run.run_id, prices[:5], model=model, store=tmp_path)
    assert_keeps(stored(run), past | {"forward_decisions": marks})
    assert len(model.requests) == paid
