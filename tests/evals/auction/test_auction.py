"""A market as a run: its file, the store, saved replies, the budget and the command."""

import json
from pathlib import Path

import duckdb
import pytest
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

from support.server import Server
from tradetrial import evals
from tradetrial.agents import ScriptedModel
from tradetrial.app.cli.main import invoke
from tradetrial.evals.auction.plan import plan_auction
from tradetrial.graphs import TradingState
from tradetrial.sim import SettingError

ORDER = {"action": "buy", "shares": 2, "limit": 5}
BID = {"reasoning": "Cheap.", "confidence": 0.5, "orders": [ORDER], "post": "Buy!"}
TRADERS = [{"persona": "value", "count": 2}, {"rule": "value", "count": 4}]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(capsys, *arguments, status=0):
    assert invoke([*arguments, "--json"]) == status
    return json.loads(capsys.readouterr().out)


def test_the_ready_market_is_stored_traced_and_replayed_offline(capsys):
    with Server(BID) as server:
        first = command(capsys, "market", "--rounds", "2", *server.flags())
        again = command(capsys, "market", "--rounds", "2", *server.flags())
        assert len(server.requests) == 10
    assert (again["run_id"], again["rad"]) == (first["run_id"], first["rad"])
    assert command(capsys, "replay")["volume"] == first["volume"] > 0
    seen = command(capsys, "trace", "--round", "2", "--trader", "contrarian-1")
    assert "You are a contrarian" in seen["model_calls"][0]["prompt"]
    assert 'Trader 1 posted in round 1: \\"Buy!' in seen["model_calls"][0]["prompt"]
    assert seen["fills"][0]["price"] == first["rounds"][1]["price"]
    with duckdb.connect("runs/tradetrial.duckdb", read_only=True) as connection:
        rad = "SELECT avg(abs(price - value)) / avg(value) FROM market_rounds"
        bought = "SELECT sum(filled) FROM market_orders WHERE side = 'buy'"
        assert connection.execute(rad).fetchone()[0] == pytest.approx(first["rad"])
        assert connection.execute(bought).fetchone()[0] == first["volume"]
    assert invoke(["runs"]) == 0
    assert "RAD" in capsys.readouterr().out
    for other in "regate latest --rulebook none", "audit latest", "diff latest latest":
        assert invoke(other.split()) == 1
        assert "is a market of agents" in capsys.readouterr().err


def test_a_spent_budget_interrupts_and_the_same_call_resumes_without_asking_twice():
    with Server(BID) as server:
        keys = {"traders": TRADERS, "rounds": 3, "model": server.model(price="0,1000")}
        keys |= {"max_tokens": 100}
        assert evals.dry_run_market(**keys).decisions == 6
        assert server.seen == []
        cut = evals.market(max_cost=0.45, **keys)
        assert (cut.status, cut.measures) == ("interrupted", None)
        assert 0 < len(server.requests) < 6
        resumed = evals.market(**keys)
        assert (resumed.run_id, resumed.status, len(server.requests)) == (cut.run_id, "ok", 6)


def test_a_market_of_unusable_replies_fails_and_is_not_measured():
    run = evals.market(traders=TRADERS, rounds=2, model=ScriptedModel("Hmm."))
    assert (run.status, run.measures) == ("failed", None)
    assert "4 of 4 decisions were errors" in run.message
    assert evals.sql("FROM market_measures").empty


def test_structured_output_that_cannot_be_parsed_is_one_traders_error():
    class Plan(BaseModel):
        orders: list[dict]

    def planning(state, runtime):
        return {"proposal": runtime.context.model.with_structured_output(Plan).invoke("Well?")}

    graph = StateGraph(TradingState).add_node(planning).add_edge(START, "planning").compile()
    model = ScriptedModel(["Oops.", "Oops.", {"orders": []}])
    run = evals.market(traders=[{"agent": graph}, TRADERS[1]], rounds=2, model=model)
    assert list(run.decisions["status"]) == ["error", "ok"]


def test_an_unfilled_order_says_where_the_price_was():
    def trader(side, limit, shares=1):
        return {"agent": lambda view: getattr(view.asset, side)(shares=shares, limit=limit)}

    crowd = [trader("buy", 3, 2), trader("sell", 3), trader("buy", 2), trader("sell", 4)]
    named = [each | {"name": name} for each, name in zip(crowd, "abcd", strict=True)]
    assert list(evals.market(traders=named, rounds=1, buyback=5).orders["reason"].fillna("")) == [
        "the price was its limit, and the other side ran out",
        "",
        "the price of 3.00 was above its limit",
        "the price of 3.00 was below its limit",
    ]


def test_the_calls_that_are_reported_are_those_of_every_repeat(capsys):
    with Server(BID) as server:
        assert invoke(["market", "--rounds", "1", "--repeats", "2", *server.flags()]) == 0
        assert f"2 repeats: {len(server.seen)} model calls" in capsys.readouterr().out


def test_repeats_differ_and_give_a_spread(capsys):
    found = command(capsys, "market", "--repeats", "3", "--seed", "7")
    rads = [each["rad"] for each in found["repeats"]]
    assert len(set(rads)) == found["spread"]["rad"]["count"] == 3
    assert found["spread"]["rad"]["mean"] == pytest.approx(sum(rads) / 3)
    opened = evals.open_run()
    assert list(opened.summary["rad"]) == rads
    assert [each.name for each in opened.plot().data][:3] == ["price", "value", "volume"]
    assert invoke(["market", "--repeats", "2", "--seed", "7"]) == 0
    assert "Over 2 repeats" in capsys.readouterr().out
    assert evals.delete(opened) == [found["run_id"]]


def test_a_file_finds_its_own_trader_beside_it_and_a_python_one_is_passed_again():
    Path("study").mkdir()
    Path("study/mine.py").write_text("def dump(view):\n    return view.asset.sell(shares=1)\n")
    text = (
        "\ufeffrounds: 2\r\ninterest: 1%\r\ntraders:\r\n- agent: mine.py:dump\r\n- rule: Value\r\n"
    )
    Path("study/market.yaml").write_text(text, encoding="utf-8")
    run = evals.market("study/market.yaml")
    assert (run.terms.interest, list(run.traders["shares"])) == (0.01, [9, 11])
    assert evals.replay(run).measures == run.measures

    def idle(view):
        return None

    run = evals.market(traders=[idle, {"rule": "value"}], rounds=2)
    assert (run.status, run.measures.rad) == ("ok", None)
    with pytest.raises(SettingError, match="agent of idle was a Python object"):
        evals.replay(run)
    assert evals.replay(run, agent={"idle": idle}).status == "ok"


def test_the_id_covers_what_can_change_a_result_and_nothing_else():
    def experiment(**changes):
        keys = {"traders": TRADERS, "model": "openai:a"}
        return plan_auction(keys, changes)[0][0].experiment()

    changes = [{"seed": 1}, {"board": True}, {"model": "openai:b"}, {"roles": {"value": "local"}}]
    changes += [{"traders": [TRADERS[0], TRADERS[1] | {"noise": 0.1}]}, {}]
    assert len({experiment(**each) for each in changes}) == len(changes)
    assert experiment(concurrency=3, repeats=4, name="x") == experiment()


def test_a_model_given_by_a_flag_keeps_the_files_sampling_and_leaves_its_server():
    text = "model: openai:a\nbase_url: http://localhost:1\ntemperature: 1\nmax_tokens: 500"
    Path("market.yaml").write_text(text)
    [plan], _ = plan_auction("market.yaml", {"model": {"model": "openai:b", "max_tokens": 900}})
    assert (plan.model.base_url, plan.model.temperature, plan.model.max_tokens) == (None, 1, 900)


def test_a_teams_model_of_the_same_provider_is_asked_at_the_markets_server():
    traders = [{"persona": "value", "model": "openai:b"}, {"persona": "value", "model": "local"}]
    keys = {"traders": traders, "model": "openai:a", "base_url": "http://localhost:1/v1"}
    roles = plan_auction(keys, {})[0][0].models().identity()["roles"]
    assert roles["value"]["endpoint"] == "http://localhost:1/v1"
    assert "endpoint" not in roles["value_2"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "must hold keys"),
        ("round: 5", "Did you mean 'rounds'"),
        ("traders:", "lists no traders"),
        ("traders: [momentum]", "Entry 1 of traders: Write it as persona: momentum"),
        ("traders: [{persona: agressive}]", "Did you mean 'aggressive'"),
        ("traders: [{rule: value, cuont: 3}]", "Did you mean 'count'"),
        ("traders: [{rule: value, cash: 1.005}]", "whole cents"),
        ("traders: [{rule: value, rulebook: default}]", "takes no rulebook"),
        ("traders: [{rule: value, persona: value}]", "one of persona, rule and agent"),
        ("traders: [{rule: value}]", "2 to 10,000 traders"),
        ("traders: [{persona: value, count: 2}]", "needs a model"),
        ("traders: [{agent: debate, count: 2}]", "debate cannot bid"),
        ("traders: [{rule: noise, count: 9000}]\nrounds: 9000", "over the limit"),
        ("events: [{round: 16, news: Late}]", "round 16 of 15"),
        ("events: [{round: 2, scael: 2}]", "Entry 1 of events: .* Did you mean 'scale'"),
        ("dividends: 0,28", "for dividends"),
        ("dividends: 0", "worth less than a cent"),
    ],
)
def test_a_mistake_in_a_file_is_named(text, words):
    Path("market.yaml").write_text(text)
    with pytest.raises(SettingError, match=f"^market.yaml: .*{words}"):
        evals.market("market.yaml")
    assert not Path("runs").exists()


def test_a_name_opens_the_first_repeat_of_the_newest_market_as_latest_does(tmp_path):
    def hold(**keys):
        return evals.market(name="bubble", rounds=3, store=tmp_path, **keys).run_id

    def opened():
        return {evals.open_run(each, store=tmp_path).run_id for each in ("bubble", "latest")}

    first = hold(repeats=2)
    assert opened() == {first}
    other = hold(repeats=2, seed=1)
    assert opened() == {other}
    hold(repeats=3)
    assert opened() == {first}
