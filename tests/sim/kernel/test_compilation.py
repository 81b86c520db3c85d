"""The compiled broker is kept on disk."""

import importlib
import subprocess
import sys

from support.markets import market, order, play
from tradetrial.sim.kernel import compilation

SCRIPT = """
import sys
from tradetrial.sim import backtest, synthetic
result = backtest(lambda view: view.asset.buy(shares=1), synthetic(bars=5), fill="close")
print(result.metrics.fills, "scipy.linalg" in sys.modules)
"""


def test_a_later_process_neither_compiles_nor_loads_the_compiler_s_libraries():
    play(market([1, 1]), {0: order("buy", shares=1)}, fill="close")
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["5", "False"], "")


def test_an_edit_beside_an_entry_point_compiles_it_again(tmp_path, monkeypatch):
    (tmp_path / "entry_point.py").write_text("def amount():\n    return AMOUNT")
    monkeypatch.syspath_prepend(tmp_path)
    entry_point = importlib.import_module("entry_point")

    def compiled(amount):
        # numba freezes a global's value in the machine code, as it does a function that is called.
        entry_point.AMOUNT = amount
        compilation._source_digest.cache_clear()
        return compilation.build(entry_point.amount, ())[0]()

    assert [compiled(1), compiled(2)] == [1, 1]
    (tmp_path / "constants.py").write_text("AMOUNT = 2")
    assert compiled(2) == 2
