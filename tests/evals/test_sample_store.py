"""A store that the first release wrote. Every later release must open it, so it is never remade.

It holds two weeks of the sample prices, a rule run, and a run of `hybrid` on a scripted model.
"""

import shutil
from pathlib import Path

import duckdb
import pytest

from tradetrial import evals
from tradetrial.sim import sample

# 121 shares, bought at an open of 410 with slippage and commission, and marked at 419.81.
FINAL_EQUITY = 100_000 - 121 * 410 * 1.0005 * 1.001 + 121 * 419.81


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(Path(__file__).with_name("stores") / "format-1", tmp_path / "runs")


def test_its_runs_open_with_their_figures_and_traces(store):
    assert list(evals.runs(store=store)["final_equity"]) == pytest.approx([FINAL_EQUITY] * 2)
    decision = evals.trace("model", store=store)
    assert [use.tool for use in decision.tool_calls] == ["rsi"]
    assert "All in." in decision.model_calls[-1].reply
    assert (decision.status, decision.fills[0]["shares"]) == ("tuned", 121)


def test_its_rule_run_replays(store):
    assert evals.replay("rule", store=store).metrics.final_equity == pytest.approx(FINAL_EQUITY)


def test_it_takes_new_runs_and_plain_duckdb_reads_old_and_new_together(store, tmp_path):
    evals.run("buy_and_hold", sample(), start="2012", store=store)
    with duckdb.connect(store / "tradetrial.duckdb", read_only=True) as connection:
        assert len(connection.execute("FROM fills JOIN runs USING (run_id)").fetchall()) == 3
    assert evals.export(tmp_path / "all.duckdb", store=store)["model_calls"] == 3
