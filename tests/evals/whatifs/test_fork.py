import shutil

import pandas as pd
import pytest

from support.markets import FREE, market
from support.pundits import pundit
from support.server import Server
from tradetrial import evals
from tradetrial.agents import Analyst, Rulebook, rules
from tradetrial.evals.whatifs.table_comparison import first_difference
from tradetrial.graphs import llm
from tradetrial.sim import sample
from tradetrial.sim.errors import SettingError
from tradetrial.sim.result import TABLES

SPAN = {"start": "2008-09", "end": "2008-10"}
AT = pd.Timestamp("2008-10-01")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def parent(store):
    return evals.run("hybrid", sample(), model=pundit(), store=store, **SPAN)


def differences(one, other, names=(*TABLES, "memories", "rulings")):
    found = {name: first_difference(one.table(name), other.table(name)) for name in names}
    return {name: each for name, each in found.items() if each}


class Counter:
    def __init__(self):
        self.calls = 0

    def decide(self, view):
        self.calls += 1
        return view.asset.buy(shares=self.calls) if self.calls % 2 else []


@pytest.mark.parametrize(
    "agent",
    ["hybrid", "commander", llm(analyst=Analyst(sees_account=False)), "breakout", Counter()],
)
def test_a_fork_with_no_change_is_the_same_run_and_asks_nothing(agent, store):
    run = evals.run(agent, sample(), model=pundit(), store=store, **SPAN)
    shutil.rmtree(store / ".replies", ignore_errors=True)
    twin = evals.fork(run, AT)
    assert (twin.record.parent, twin.record.forked_at) == (run.run_id, AT)
    assert twin.run_id != run.run_id
    assert differences(run, twin) == {}
    assert twin.usage.calls == 0


def test_another_model_is_asked_only_from_the_date_and_inherits_the_memory(parent, store):
    other = pundit("other")
    twin = evals.fork(parent.run_id, AT, model=other, store=store)
    calls = twin.model_calls.merge(twin.decisions, on="decision_id")
    assert list(calls["cached"]) == list(calls["time"] < AT)
    assert list(calls["model"] == "scripted:other") == list(calls["time"] >= AT)
    assert twin.usage.calls == len(other.requests) == (calls["time"] >= AT).sum()
    assert "5 bars on" in other.requests[0].messages[1]["content"]
    assert evals.replay(twin.run_id, store=store).metrics == twin.metrics


def test_another_prompt_is_sent_only_from_the_date(parent):
    twin = evals.fork(parent, AT, prompt="Mind the gap.")
    calls = twin.model_calls.query("node == 'analyst'").merge(twin.decisions, on="decision_id")
    assert list(calls["prompt"].str.contains("Mind the gap.")) == list(calls["time"] >= AT)
    parting = evals.diff(parent, twin)
    assert parting.first.time >= AT
    assert [change.key for change in parting.changes] == ["set.analyst.prompt"]


def test_a_forced_decision_replaces_one_and_passes_the_gate(parent, store):
    twin = evals.fork(parent, AT, decision="buy aapl 90%")
    forced = twin.decisions[twin.decisions["reasoning"] == "Forced by a fork."]
    assert list(forced["time"]) == [pd.Timestamp("2008-10-06")]
    assert '"weight": 0.9' in forced["proposal"].item()
    assert '"weight": 0.9' not in forced["approved"].item()
    assert forced["decision_id"].item() not in set(twin.model_calls["decision_id"].dropna())
    assert differences(twin, evals.replay(twin.run_id, store=store)) == {}


def test_new_rules_have_watched_the_account_and_act_from_the_date(store):
    prices = market([100, 100, 200, 190, 160, 160, 160])
    run = evals.run("buy_and_hold", prices, cash=10_000, store=store, **FREE)
    # At 160 the account is 60% up on its start, and 20% down from its peak before the fork.
    twin = evals.fork(run, "2024-01-04", rulebook=Rulebook(rules.DrawdownHalt(0.15)))
    assert [str(each.date()) for each in twin.fills["time"]] == ["2024-01-02", "2024-01-08"]
    assert twin.record.rulebook == "none; from 2024-01-04, DrawdownHalt(0.15, 20)"


def test_a_fork_can_be_forked_and_regated(parent, store):
    twin = evals.fork(parent, AT, rulebook="none")
    assert differences(twin, parent)
    assert differences(twin, evals.fork(twin.run_id, "2008-09-15", store=store)) == {}
    again = evals.regate(twin.run_id, store=store).run
    assert differences(twin, again, TABLES) == {}
    assert differences(again, evals.replay(again.run_id, store=store)) == {}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"at": "2009-01-01"}, "outside the run"),
        ({"at": "2007"}, "outside the run"),
        ({"at": "1/2/2008"}, "YYYY-MM-DD"),
        ({"decision": "buy MSFT 0.4"}, "Unknown symbol"),
        ({"decision": "buy 40"}, "0.4 or 40%"),
        ({"decision": "go long"}, "Cannot read"),
        ({"at": "2008-10-31", "decision": "hold"}, "no decision from"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused(change, cause, parent):
    with pytest.raises(SettingError, match=cause):
        evals.fork(parent, **{"at": AT} | change)


def test_a_fork_that_changes_the_agents_own_rules_records_them(parent):
    twin = evals.fork(parent, AT, agent=llm(rulebook=Rulebook(rules.MaxWeight(0.1))))
    assert twin.record.rulebook == "default; from 2008-10-01, MaxWeight(0.1)"


def test_another_model_of_the_provider_is_asked_at_the_runs_own_server(tmp_path):
    with Server(lambda _: {"reasoning": "Wait.", "confidence": 0.5, "orders": []}) as server:
        model = {"model": "openai:first", "base_url": server.url}
        run = evals.run("llm", sample(), model=model, store=tmp_path, **SPAN)
        twin = evals.fork(run, AT, model="openai:second")
        with pytest.raises(SettingError, match="--base-url"):
            evals.fork(run, AT, model="openai:second", api_key_env="MY_KEY")
    assert twin.status == "ok"
    assert server.requests[-1]["model"] == "second"
