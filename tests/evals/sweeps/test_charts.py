import numpy as np
import pytest

from tradetrial.agents.strategies import sma_cross
from tradetrial.evals import sweep
from tradetrial.sim import SettingError, backtest, sample

GRID = {"fast": [5, 10, 100], "slow": [20, 200], "fraction": [0.2, 0.5, 1]}


def test_a_cell_is_the_median_over_the_other_parameters_and_the_best_is_ringed():
    found = sweep("sma_cross", sample(), GRID)
    heat, ring = found.plot("total_return").data
    assert (heat.x, heat.y) == (("5", "10", "100"), ("20", "200"))
    runs = [backtest(sma_cross(100, 20, fraction), sample()) for fraction in GRID["fraction"]]
    assert heat.z[0][2] == np.median([each.metrics.total_return for each in runs])
    assert (ring.x, ring.y) == ((str(found.best["fast"]),), (str(found.best["slow"]),))
    assert found.plot(y="fast").data[0].x == ("20", "200")
    with pytest.raises(SettingError, match="Did you mean 'slow'"):
        found.plot(x="slw")


def test_a_walk_forward_shows_its_out_of_sample_equity_first():
    found = sweep("sma_cross", sample(), {"fast": [5, 10]}, walk_forward=3)
    figure = found.plot()
    assert figure.layout.annotations[0].text.startswith("Out of sample")
    assert figure.data[-1].y[-1] == found.out_of_sample.metrics.final_equity


def test_values_stay_text():
    found = sweep(lambda label: sma_cross(), sample(), {"label": ["<b>a</b>", "b"]})
    assert "<b>" not in str(found.plot().data) + found.plot().layout.annotations[0].text
