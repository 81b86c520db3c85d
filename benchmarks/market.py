"""A round of 50 LLM traders beside one reply, and 1,000 rule traders for 1,000 rounds.

Run it with: python -m benchmarks market
"""

import itertools
import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tradetrial import evals

REPLY_SECONDS, TRADERS, ROUNDS = 0.5, 50, 6
PERSONAS = ("aggressive", "conservative", "value", "momentum", "contrarian")
RULES = {"value": 300, "momentum": 500, "noise": 150, "market_maker": 50}


def serve(pipe):
    """In a process of its own, so that the server's work does not hold the market's threads up."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    from support.server import Server

    sides = itertools.cycle([("buy", 1.5), ("sell", 1.4)])

    def answer(body):
        action, limit = next(sides)
        server.seen.clear()
        time.sleep(REPLY_SECONDS)
        order = {"action": action, "shares": 1, "limit": limit}
        return {"reasoning": "A test double.", "confidence": 0.5, "orders": [order], "post": "Hi."}

    with Server(answer) as server:
        pipe.send(server.url)
        pipe.recv()


def llm_rounds(url, store):
    ends = []
    run = evals.market(
        traders=[{"persona": each, "count": TRADERS // len(PERSONAS)} for each in PERSONAS],
        rounds=ROUNDS,
        board=True,
        model={"model": "openai:scripted", "base_url": url},
        store=store,
        progress=lambda state: ends.append((time.perf_counter(), time.process_time())),
    )
    assert run.status == "ok"
    assert run.measures.volume == ROUNDS * TRADERS // 2
    walls, cpus = ([b[n] - a[n] for a, b in itertools.pairwise(ends)] for n in (0, 1))
    wall, cpu = statistics.median(walls[1:]), statistics.median(cpus[1:])
    print(f"A round of {TRADERS} LLM traders, with memories, the board and the journal")
    print(f"  one reply                     {REPLY_SECONDS:.2f} s")
    print(f"  a round, median of {ROUNDS - 1}          {wall:.2f} s {wall / REPLY_SECONDS:.2f}x")
    print(f"  CPU time of that round        {cpu:.2f} s")
    print(f"  round 1, with probe, imports  {walls[0]:.2f} s")


def rule_rounds(store, rounds):
    ends, traders = [], sum(RULES.values())
    started = time.process_time()
    run = evals.market(
        traders=[{"rule": name, "count": count} for name, count in RULES.items()],
        rounds=rounds,
        dividends=0,
        buyback=10,
        store=store,
        progress=lambda state: ends.append(time.process_time()),
    )
    whole = time.process_time() - started
    assert run.traders["shares"].sum() == 10 * traders
    assert (run.traders["cash"] * 100).round().sum() == 20_000 * traders
    print(f"\n{traders:,} rule traders for {rounds:,} rounds: {len(run.book):,} orders, CPU time")
    print(f"  the rounds alone              {ends[-1] - ends[0]:.2f} s")
    print(f"  with every order stored       {whole:.2f} s")


def main():
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        llm_rounds(ours.recv(), folder)
        for rounds in 100, 1_000:
            rule_rounds(folder, rounds)


if __name__ == "__main__":
    main()
