"""kill -9 loses only the calls in flight."""

import hashlib
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time

import pytest

from support.server import Server
from tradetrial.evals import run
from tradetrial.sim.data import sample

SPAN = {"start": "2011-01-01", "end": "2012-12-31"}
KILLS = 20

# Each line on stdin starts the run in a new process, forked so that warming up is done once.
LAUNCHER = f"""
import gc, os, sys
gc.disable()
from tradetrial.evals import run
from tradetrial.sim.data import sample

options = {{"model": "openai:gpt-5-mini", "base_url": sys.argv[1]}}
run("hybrid", sample(), store="warm-up", start="2010", limit=1, **options)
print("warm", flush=True)
for line in sys.stdin:
    if (child := os.fork()) == 0:
        print(os.getpid(), flush=True)
        run("hybrid", sample(), **options, **{SPAN})
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def digest(messages):
    return hashlib.sha256(json.dumps(messages).encode()).hexdigest()


def trader(body):
    """Its orders depend on the whole prompt, so any drift after a resume shows in the fills."""
    asked = digest(body["messages"])
    if "lessons" in json.dumps(body["response_format"]):
        return {"lessons": [f"Lesson {asked}"]}
    buy = {"action": "buy", "weight": int(asked[:2], 16) / 600 + 0.05, "stop_loss": 0.05}
    order = {"symbol": "ASSET_1"} | (buy if asked[2] < "8" else {"action": "sell"})
    return {"reasoning": asked, "confidence": 0.5, "orders": [order]}


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and SIGKILL")
def test_a_run_killed_at_twenty_points_ends_like_an_unbroken_one(tmp_path):
    chance = random.Random(4)
    asked_again, due = [], threading.Event()

    def saved():
        return "".join(path.read_text() for path in tmp_path.glob("runs/*/journal.jsonl"))

    def answer(body):
        if digest(body["messages"]) in saved():
            asked_again.append(body)
        if len(server.requests) >= kill_at:
            due.set()
        return trader(body)

    with Server(trader) as server:
        options = {"model": server.model("openai:gpt-5-mini"), **SPAN}
        unbroken = run("hybrid", sample(), store=tmp_path / "unbroken", **options)
        needed = len(server.requests)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", LAUNCHER, server.url]
        with subprocess.Popen(command, cwd=tmp_path, **pipes) as launcher:
            assert launcher.stdout.readline() == "warm\n"
            server.seen.clear()
            server.answer = answer
            for _ in range(KILLS):
                kill_at = len(server.requests) + chance.randint(1, 4)
                due.clear()
                print(file=launcher.stdin, flush=True)
                child = int(launcher.stdout.readline())
                assert due.wait(120)
                # Up to a call later: while it waits, while it saves, or while it trades.
                time.sleep(chance.uniform(0, 0.004))
                os.kill(child, signal.SIGKILL)
                assert int(launcher.stdout.readline()) == -signal.SIGKILL
        resumed = run("hybrid", sample(), store=tmp_path / "runs", **options)

    assert (resumed.status, resumed.run_id) == ("ok", unbroken.run_id)
    assert len(unbroken.fills) > 20
    assert resumed.fills.equals(unbroken.fills)
    calls = [each.model_calls.drop(columns="seconds") for each in (resumed, unbroken)]
    assert calls[0].equals(calls[1])
    assert resumed.usage.cached_calls >= KILLS
    assert resumed.usage.cost_usd == pytest.approx(unbroken.usage.cost_usd)
    assert asked_again == []
    assert len(server.requests) <= needed + KILLS
