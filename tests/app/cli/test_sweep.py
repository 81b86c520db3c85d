import json
import shlex

import pytest

from support import shared
from tradetrial.app.cli.main import invoke
from tradetrial.sim import sample

YEAR = "--sample AAPL --start 2012 --end 2012"


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    return lambda command: (invoke(shlex.split(command)), *capsys.readouterr())


def test_json_is_a_list_whose_rows_equal_the_run_command(shell):
    status, out, _ = shell(
        f"sweep {YEAR} --grid fast=5:9 --grid slow=20,40 --set fraction=1 --json"
    )
    rows = json.loads(out, parse_constant=pytest.fail)
    assert status == 0
    assert [(row["fast"], row["slow"]) for row in rows[:3]] == [(5, 20), (5, 40), (6, 20)]
    (best,) = (row for row in rows if row["best"])
    assert best["sharpe"] == max(row["sharpe"] for row in rows)
    assert 0 < best["deflated_sharpe"] < 1
    assert 0 < best["overfitting"] < 1
    sets = "--set fast=9 --set slow=40 --set fraction=1"
    single = json.loads(shell(f"run --agent sma_cross {YEAR} {sets} --json")[1])
    for key in ("final_equity", "sharpe", "max_drawdown", "fills", "decisions"):
        assert rows[9][key] == single[key]


def test_the_row_of_the_defaults_is_the_known_answer_on_real_prices(shell):
    data = shared("prices/largecaps/AAPL.csv")
    out = shell(f"sweep --data {data} --start 2023 --end 2023 --grid fast=5:29 --json")[1]
    row = json.loads(out)[5]
    assert (row["fast"], round(row["final_equity"], 2), row["fills"]) == (10, 114_197.53, 9)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("fast=5:7", [5, 6, 7]),
        ("fast=5:16:5", [5, 10, 15]),
        ("fast = [2, 5 : 6, 20,]", [2, 5, 6, 20]),
        ("fraction=0.1:0.3:0.1", [0.1, 0.2, 0.3]),
        ("fraction=10%:30%:10%,1", [0.1, 0.2, 0.3, 1]),
    ],
)
def test_ranges_are_inclusive_and_mix_with_lists(shell, text, values):
    rows = json.loads(shell(f"sweep {YEAR} --grid '{text}' --json")[1])
    assert [row[text.partition("=")[0].strip()] for row in rows] == values


def test_the_table_reports_luck_and_the_heat_map_is_one_file(shell, tmp_path):
    status, out, _ = shell(f"sweep {YEAR} --grid fast=5:29 --plot map.html")
    assert status == 0
    assert out.startswith("In sample, the best of 25 by sharpe")
    assert "Deflated Sharpe" in out
    assert "Probability of overfitting" in out
    assert "heatmap" in (tmp_path / "map.html").read_text(encoding="utf-8")
    assert [each.name for each in tmp_path.iterdir()] == ["map.html"]


def test_a_walk_forward_leads_with_the_result_out_of_sample(shell):
    command = "sweep --sample AAPL --grid fast=5:9 --walk-forward 4"
    found = json.loads(shell(f"{command} --json")[1])
    assert (len(found["folds"]), len(found["in_sample"])) == (4, 5)
    out = shell(command)[1]
    assert out.startswith("Out of sample")
    assert f"return {found['out_of_sample']['total_return']:+.1%}" in out.splitlines()[1]


def test_a_sweep_whose_every_set_failed_exits_with_the_reason(shell):
    status, _, err = shell(f"sweep {YEAR} --grid fast=5:6 --cash 10")
    assert status == 1
    assert err.splitlines()[-1].startswith("2 of 2 sets failed. Every entry rounded to zero")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "--grid"),
        ("--grid fast", "KEY=FIRST:LAST"),
        ("--grid fast=29:5", "must rise"),
        ("--grid fast=5:29:0", "must rise"),
        ("--grid fast=5:", "FIRST:LAST"),
        ("--grid fast=5-29", "for fast"),
        ("--grid fraction=0.1:0.5", "needs a step"),
        ("--grid fast=2:999999999999", "at most 100,000"),
        ("--grid fast=5:6 --grid fast=7:8", "given twice"),
        ("--grid fast=5:6 --plot nowhere/map.html", "--plot"),
        ("--grid fast=5:6 --agent nowhere.py:x", "Cannot read nowhere.py"),
    ],
)
def test_bad_input_gets_one_line(shell, flags, cause):
    status, out, err = shell(f"sweep {YEAR} {flags}")
    assert status
    assert (out, len(err.splitlines())) == ("", 1)
    assert cause in err


def test_a_note_on_the_data_is_given_once(shell, caplog):
    sample().frame("AAPL").loc["2012"].assign(target=1).to_csv("AAPL.csv")
    status, _, err = shell("sweep --data AAPL.csv --grid fast=5,6")
    assert (status, (err + caplog.text).count("'target' looks ahead")) == (0, 1)


def test_many_parameters_fit_80_columns_with_dates_and_figures_whole(shell):
    grid = "--grid depth=1%,2% --grid take_profit=0.05 --grid stop_loss=0.03 --grid period=10"
    out = shell(f"sweep {YEAR} --agent dip {grid} --walk-forward 1 --metric max_drawdown_bars")[1]
    assert max(map(len, out.splitlines())) <= 80
    assert "\n2012-07-02 " in out


def test_choosing_by_alpha_needs_a_benchmark(shell):
    status, _, err = shell(f"sweep {YEAR} --grid fast=5,6 --metric alpha")
    assert (status, "--benchmark" in err) == (1, True)
