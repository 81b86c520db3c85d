"""What a suite adds to the time that its model takes, and its memory at ten times the runs.

Run it with: python -m benchmarks.suites [time] [memory]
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
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.server import Server
from support.traders import scripted, served
from tradetrial import evals

RUNS, DECISIONS, REPLY_SECONDS = 32, 52, 0.5
YEAR = {"sample": "AAPL", "start": "2012-01-01", "end": "2012-12-28"}


def slowly(body):
    time.sleep(REPLY_SECONDS)
    return served(body)


def measure_time():
    with tempfile.TemporaryDirectory() as folder, Server(slowly) as server:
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


def peak_megabytes(runs):
    model = scripted()
    model.requests = deque(maxlen=1)  # The double would keep every prompt.
    with tempfile.TemporaryDirectory() as store:
        found = evals.evaluate(
            YEAR, agents=["llm"], model=model, repeats=runs, limit=13, store=store
        )
    assert found.passed
    assert found["llm / scripted:cross"].ok_runs == runs
    usage = resource.getrusage(resource.RUSAGE_SELF)
    scale = 2**20 if sys.platform == "darwin" else 2**10
    return usage.ru_maxrss / scale, usage.ru_utime + usage.ru_stime


def measure_memory():
    print("Peak memory of a suite, at 13 decisions a run")
    for runs in (100, 1000):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            peak, cpu = fresh.submit(peak_megabytes, runs).result()
        print(f"  {runs:5,} runs  {peak:5.0f} MB  CPU {cpu:.0f} s", flush=True)


def main():
    parts = {"time": measure_time, "memory": measure_memory}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
