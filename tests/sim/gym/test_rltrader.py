import subprocess
import sys

import pandas as pd
import pytest

from tradetrial.sim import DataError, Environment, sample

ROWS = [["20240102", 9, 12, 8, 10, 500], ["20240103", 10, 13, 9, 11, 600]]


@pytest.mark.parametrize("names", [["date", "open", "high", "low", "close", "volume"], None])
def test_the_cursor_walks_to_the_end_and_starts_again(names):
    chart = Environment(pd.DataFrame(ROWS, columns=names))
    assert (chart.idx, chart.observation, chart.get_price()) == (-1, None, None)
    assert [chart.observe().tolist() for _ in ROWS] == ROWS
    assert (chart.observe(), chart.idx, chart.get_price()) == (None, 1, 11)
    chart.reset()
    chart.observe()
    assert chart.get_price() == 10


def test_a_new_chart_starts_from_its_first_row_and_is_priced_by_its_close():
    chart = Environment()
    with pytest.raises(DataError, match="set_chart_data"):
        chart.observe()
    chart.set_chart_data(sample())
    assert chart.observe()["close"] == chart.get_price()
    chart.set_chart_data(pd.DataFrame({"Close": [7], "Open": 1, "High": 8, "Low": 1, "Volume": 99}))
    chart.observe()
    assert (chart.idx, chart.get_price()) == (0, 7)


def test_gymnasium_is_imported_only_when_the_environment_is_asked_for():
    code = "import sys, tradetrial.evals; assert 'gymnasium' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
