"""A store that the first release wrote. Every later release must open it, so it is never remade.

It holds two weeks of the sample prices, a rule run, and a run of `hybrid` on a scripted model.
"""

import json
import re
import shutil
from pathlib import Path

import duckdb
import pytest

from support.pundits import bull
from tradetrial import evals
from tradetrial.sim import sample

STORES = Path(__file__).with_name("stores")

# 121 shares, bought at an open of 410 with slippage and commission, and marked at 419.81.
FINAL_EQUITY = 100_000 - 121 * 410 * 1.0005 * 1.001 + 121 * 419.81


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(STORES / "format-1", tmp_path / "runs")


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


def test_what_is_written_today_is_format_1(tmp_path):
    """If this fails, raise `FORMAT` and write the migration. Leave these expectations alone."""
    span = {"start": "2012-12-01", "end": "2012-12-20"}
    suite = {"sample": "AAPL", "agents": ["llm"], "controls": [], "repeats": 1, **span}
    evals.evaluate(suite, models=[bull()], store=tmp_path, workers=1)
    assert json.loads((tmp_path / "tradetrial.json").read_text())["format"] == 1
    with duckdb.connect(tmp_path / "tradetrial.duckdb", read_only=True) as connection:
        columns = connection.execute(
            "SELECT table_name || '.' || column_name || ' ' || data_type FROM duckdb_columns "
            "ORDER BY table_name, column_index"
        ).fetchall()
    pinned = (STORES / "format-1.txt").read_text().splitlines()
    assert [each for (each,) in columns] == sorted(pinned, key=lambda line: line.split(".")[0])

    names = (file.relative_to(tmp_path).as_posix() for file in tmp_path.rglob("*.*"))
    shapes = {
        re.sub(r"\w+\.parquet", "TABLE.parquet", re.sub(r"\b[a-z0-9]{10,}/", "ID/", name))
        for name in names
        if not name.endswith(".lock")
    }
    assert shapes == {
        *("tradetrial.json", "tradetrial.duckdb", ".replies", "ID/spec.json", "ID/journal.jsonl"),
        *("ID/tables/TABLE.parquet", "ID/tables/run.json", "ID/tables/checksums.json"),
        *("_store/markets/ID/TABLE.parquet", "_store/markets/ID/checksums.json"),
        *("_store/suites/ID/TABLE.parquet", "_store/suites/ID/suite.json"),
        *(f"_store/{each}/TABLE.parquet" for each in ("tables", "markets/_store", "suites/_store")),
    }
    for name in ("journal.jsonl", "tables/run.json"):
        old, new = (next(each.glob(f"*/{name}")) for each in (STORES / "format-1", tmp_path))
        keys = [json.JSONDecoder().raw_decode(each.read_text())[0].keys() for each in (old, new)]
        assert keys[0] <= keys[1]
