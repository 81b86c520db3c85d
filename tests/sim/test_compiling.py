"""The compiled broker is kept on disk."""

import subprocess
import sys

from support.markets import market, order, play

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
