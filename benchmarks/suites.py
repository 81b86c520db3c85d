"""What a suite adds to the time that its model takes, and its memory as the runs go by.

Run it with: python -m benchmarks.suites [memory] [time] [payment]
The model is a scripted double, behind a loopback server where time is measured.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.server import Server
from support.traders import scripted, served
from tradetrial import evals

RUNS, DECISIONS, REPLY_SECONDS = 32, 52, 0.5
YEAR = {"sample": "AAPL", "start": "2012-01-01", "end": "2012-12-28"}


def slow_reply(body):
    time.sleep(REPLY_SECONDS)
    return served(body)


def measure_time():
    """Time `tradetrial eval` against one run's calls in a row."""
    with tempfile.TemporaryDirectory() as folder, Server(slow_reply) as server:
        store, suite = Path(folder, "runs"), Path(folder, "suite.yaml")
        keys = YEAR | {"agents": ["hybrid"], "models": [server.model()], "repeats": RUNS}
        suite.write_text(json.dumps(keys), "utf-8")
        command = [sys.executable, "-m", "tradetrial.app", "eval", suite, "--json", "--store"]
        # The first command of an installation compiles the simulator, once.
        warm = [*command, Path(folder, "warm"), "--repeats", "1", "--limit", "1"]
        subprocess.run(warm, check=True, capture_output=True)
        server.seen.clear()
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.time()
        printed = subprocess.run([*command, store], check=True, capture_output=True).stdout
        whole, after = time.time() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        stored = max(file.stat().st_mtime for file in store.glob("*/tables/run.json")) - began
        [row] = [each for each in json.loads(printed)["leaderboard"] if each["model"]]
        assert (row["ok_runs"], row["decisions"], row["errors"]) == (RUNS, RUNS * DECISIONS, 0)
        calls = len(server.requests) / RUNS
    limit = calls * REPLY_SECONDS
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{RUNS} runs of {DECISIONS} decisions, at {REPLY_SECONDS} s a reply")
    print(f"  one run's {calls:g} calls in a row  {limit:5.1f} s")
    print(f"  to the last run stored       {stored:5.1f} s  {stored / limit:.2f}x")
    print(f"  to the verdict               {whole:5.1f} s  {whole / limit:.2f}x")
    print(f"  CPU {cpu:.1f} s; load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


def measure_payment():
    """Print the calls that a suite of variants pays for, beside its distinct requests."""
    keys = YEAR | {"end": "2012-03-30", "agents": ["llm"], "repeats": 2}
    keys |= {"vary": {"commission": [0, 0.001, 0.002]}}
    with Server(slow_reply) as server, tempfile.TemporaryDirectory() as store:
        evals.evaluate(keys, model=server.model(seed=1), store=store)
    sent = [json.dumps(each.body) for each in server.seen]
    ratio = len(sent) / len(set(sent))
    print(
        f"Three commissions: {len(sent)} calls, {len(set(sent))} distinct, {ratio:.2f}x (target 1x)"
    )


def peak_megabytes():
    scale = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / scale


def measure_memory():
    """Print the process's peak memory as a long suite goes on."""
    marks = deque([100, 250, 500, 750])

    def watch(state):
        if marks and state.runs_done >= marks[0]:
            print(f"  after {marks.popleft():3} runs    {peak_megabytes():4.0f} MB", flush=True)

    model = scripted()
    model.requests = deque(maxlen=1)  # The double would keep every prompt.
    print("Peak memory in a suite of 1,000 one-year runs, each deciding once a quarter")
    with tempfile.TemporaryDirectory() as store:
        keys = YEAR | {"agents": ["llm"], "every": 63, "repeats": 1000, "store": store}
        found = evals.evaluate(keys, model=model, progress=watch)
    assert found["llm / scripted:cross"].ok_runs == 1000
    print(f"  with the verdict  {peak_megabytes():4.0f} MB")


def main():
    parts = {"memory": measure_memory, "time": measure_time, "payment": measure_payment}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
