import pytest

from support.kit import answer
from support.markets import FREE, market
from support.pundits import pundit
from tradetrial import evals
from tradetrial.agents import Analyst, Rulebook, ScriptedModel, rules
from tradetrial.evals.whatifs.table_comparison import first_difference
from tradetrial.graphs import hybrid, llm
from tradetrial.sim import sample
from tradetrial.sim.errors import SettingError
from tradetrial.sim.result import TABLES

SPAN = {"start": "2008-09", "end": "2008-10"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.mark.parametrize(
    ("agent", "every"),
    [(hybrid(revisions=1), None), ("hybrid", "signal"), ("tuner", None), ("commander", None)],
)
def test_the_same_rulebook_gives_the_same_run_with_no_model_call(agent, every, store):
    model = pundit()
    run = evals.run(agent, sample(), model=model, every=every, store=store, **SPAN)
    asked = len(model.requests)
    again = evals.regate(run.run_id, store=store).run
    assert len(run.fills)
    assert [first_difference(run.table(name), again.table(name)) for name in TABLES] == [None] * 6
    assert (len(model.requests), again.usage.calls) == (asked, 0)
    assert (again.record.parent, again.record.relation) == (run.run_id, "regate")
    assert (again.record.model, again.record.masking) == ("scripted", "masked")


def test_each_rule_is_worth_the_difference_that_leaving_it_out_makes(store):
    prices = market([100, 100, (100, 100, 80, 80), 70])
    blind = llm(analyst=Analyst(sees_account=False))
    model = ScriptedModel(answer(weight=1.0))
    run = evals.run(blind, prices, model=model, cash=10_000, store=store, **FREE)
    done = evals.regate(run, Rulebook(rules.MaxWeight(0.5), rules.StopLoss(), rules.LongOnly()))
    # 50 shares stopped at 90. Uncapped it is 100 shares, unstopped they fall to 70.
    assert done.run.metrics.final_equity == pytest.approx(9_500)
    assert list(done.rules["earned"]) == pytest.approx([500, 1_000, 0, 2_500])
    assert list(done.rules["drawdown_saved"]) == pytest.approx([0.05, 0.10, 0, 0.25])
    assert list(done.rules["acted"]) == [1, 1, 0, 2]
    assert done.exact


def test_proposals_that_saw_the_account_are_said_to_be_held_fixed(store):
    run = evals.run("hybrid", sample(), model=pundit(), store=store, **SPAN)
    done = evals.regate(run, "none")
    assert not done.exact
    assert "held fixed" in done.basis
    assert list(done.run.decisions["proposal"]) == list(run.decisions["proposal"])
    assert done.run.metrics.exposure > run.metrics.exposure
    assert [change.key for change in evals.diff(run, done.run).changes] == ["rulebook"]
    evals.delete(run)
    assert evals.replay(done.run.run_id, store=store).metrics == done.run.metrics


def test_a_rule_strategy_runs_again_and_so_is_exact(store):
    options = {"start": "2008", "end": "2008", "store": store}
    done = evals.regate(evals.run("sma_cross", sample(), **options), "default")
    assert done.exact
    assert (
        done.run.metrics == evals.run("sma_cross", sample(), rulebook="default", **options).metrics
    )


def test_an_agent_that_the_store_lacks_is_needed_only_if_it_trades_between_decisions(store):
    class Restless:
        def decide(self, view):
            return None

        def on_bar(self, view):
            return view.asset.buy(shares=1)

    plain = evals.run(lambda view: view.asset.buy(weight=0.9), sample(), store=store, **SPAN)
    done = evals.regate(plain.run_id, [{"MaxWeight": 0.2}], store=store)
    assert set(done.run.orders["weight"].dropna()) == {0.2}
    assert not done.exact
    restless = evals.run(Restless(), sample(), store=store, **SPAN)
    with pytest.raises(SettingError, match="trades between its decisions"):
        evals.regate(restless.run_id, "none", store=store)


def test_one_rule_is_changed_and_the_others_stay(store):
    run = evals.run("buy_and_hold", sample(), rulebook="default", store=store, **SPAN)
    done = evals.regate(run, set={"rulebook.MaxWeight": 0.25})
    assert done.run.orders["weight"][0] == 0.25
    assert "StopLoss(0.02, 0.1)" in done.run.record.rulebook
    with pytest.raises(SettingError, match="fork"):
        evals.regate(run, set={"analyst.persona": "value"})
