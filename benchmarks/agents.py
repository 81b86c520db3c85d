"""What asking side by side gains: independent decisions, and the analysts of a debate.

Run it with: python -m benchmarks agents
"""

import json
import multiprocessing
import sys
import time
import zlib
from dataclasses import replace
from pathlib import Path

import pandas as pd

from tradetrial.agents import Analyst
from tradetrial.agents.models import Models
from tradetrial.agents.trace import Trace
from tradetrial.graphs import debate, hybrid
from tradetrial.graphs.runtime.prepare import prepare
from tradetrial.sim import Settings, Simulation, load, sample

REPLY_SECONDS = 0.5
DECISIONS = 250
DEBATES = 4


def serve(pipe):
    """In a process of its own. The model `slow` takes its time, and any other answers at once."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    from support.server import Server

    def answer(body):
        time.sleep(REPLY_SECONDS * (body["model"] == "slow"))
        buys = zlib.crc32(body["messages"][-1]["content"].encode()) % 2
        order = {"action": "buy", "weight": 0.4} if buys else {"action": "sell"}
        return json.dumps({"report": "No change.", "confidence": 0.6, "orders": [order]})

    with Server(answer) as server:
        pipe.send(server.url)
        pipe.recv()


def play(agent, market, url, name, **settings):
    """A run's seconds, result and model calls."""
    trace = Trace()
    models = Models({"model": f"openai:{name}", "base_url": url}, trace=trace)
    started = time.perf_counter()
    ready = prepare(agent, models=models, trace=trace)
    result = ready.run(Simulation(market, Settings.of(start="2012", **settings)))
    calls = [call for call in trace.model_calls if call.decision_id is not None]
    return time.perf_counter() - started, result, calls


def independent(url):
    agent = hybrid(analyst=Analyst(sees_account=False), memory=None)
    span = {"every": "day", "limit": DECISIONS}
    # A revision could depend on the account, so allowing one makes the decisions go in a row.
    _, in_a_row, _ = play(replace(agent, revisions=1), sample(), url, "quick", **span)
    started = time.process_time()
    seconds, at_once, calls = play(agent, sample(), url, "slow", **span)
    used = time.process_time() - started
    assert len(calls) == DECISIONS
    assert len(at_once.fills) > 0
    assert at_once.fills.equals(in_a_row.fills)
    limit = DECISIONS * REPLY_SECONDS
    print(f"{DECISIONS} independent decisions, {REPLY_SECONDS * 1000:.0f} ms a reply")
    print(f"  {seconds:.2f} s, against {limit:.0f} s of replies in a row: {limit / seconds:.1f}x")
    print(f"  {used:.2f} s of CPU time")


def longest_path(url):
    known = {"symbol": ["AAPL"], "published_utc": ["2011-12-30"]}
    feeds = {
        "news": pd.DataFrame(known | {"headline": ["A quiet day"]}),
        "fundamentals": pd.DataFrame(
            {"symbol": ["AAPL"], "filing_date": "2011-10-26", "sales": 1.0}
        ),
    }
    agent, market = debate(rounds=2, memory=None), load(sample(), feeds=feeds)
    play(agent, market, url, "quick", limit=1)
    seconds, _, calls = play(agent, market, url, "slow", limit=DEBATES)
    assert len(calls) == 8 * DEBATES
    path, each = 6 * REPLY_SECONDS, seconds / DEBATES
    print("A debate of two rounds: 8 calls, of which 6 are on its longest path")
    print(f"  {each:.2f} s, against {path:.1f} s for that path: {each / path:.2f}x")


def main():
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    url = ours.recv()
    independent(url)
    longest_path(url)
    ours.send("done")


if __name__ == "__main__":
    main()
