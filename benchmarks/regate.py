"""L6: passing a run's saved proposals through a rulebook, against replaying the run.

Both sides start from what the store has handed over, and write nothing.

Run it with: python -m benchmarks regate
"""

import statistics
import tempfile
import time
import zlib

from tradetrial import evals
from tradetrial.agents import ScriptedModel
from tradetrial.evals.runs.execution import Execution
from tradetrial.evals.runs.journal import FileJournal
from tradetrial.evals.whatifs.regate import regated, simulate
from tradetrial.sim import sample

ROUNDS = 21


def trader(request):
    """A test double that sends an order at every decision, so that the gate always has work."""
    if "lessons" in request.schema["properties"]:
        return {"lessons": ["Keep positions small."]}
    roll = zlib.crc32(request.messages[-1]["content"].encode())
    order = {"action": "buy", "weight": (2 + roll % 7) / 10} if roll % 3 else {"action": "sell"}
    orders = [{"symbol": "ASSET_1", **order}]
    return {"reasoning": "A roll of the dice.", "confidence": 0.7, "orders": orders}


def compare(store, every, start):
    options = {"model": ScriptedModel(trader), "every": every, "start": start, "end": "2012"}
    run = evals.run("hybrid", sample(), store=store, **options)
    journal = FileJournal(store, run.run_id)

    def replay():
        execution = Execution(run.executed, run.run_id, journal=journal, offline=True)
        execution.run()
        return execution.result

    def regate():
        return simulate(regated(run))

    assert replay().metrics == regate().metrics == run.metrics
    times = {replay: [], regate: []}
    for _ in range(ROUNDS):
        for side, taken in times.items():
            started = time.process_time()
            side()
            taken.append(time.process_time() - started)
    slow, fast = (statistics.median(taken) for taken in times.values())
    print(
        f"L6, {run.metrics.decisions} decisions, one a {every}: replay {slow * 1e3:.0f} ms of CPU, "
        f"regate {fast * 1e3:.1f} ms ({slow / fast:.1f}x)"
    )


def main():
    with tempfile.TemporaryDirectory() as store:
        compare(store, "week", "2008")
        compare(store, "day", "2012")


if __name__ == "__main__":
    main()
