"""Suites and sweeps on a real Dask cluster of two processes."""

import os
import signal
import socket
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from support.server import Server
from support.traders import served
from tradetrial.evals import evaluate, sweep
from tradetrial.sim import SettingError
from tradetrial.sim.data import sample

BASE = {"sample": "AAPL", "start": "2012-04", "end": "2012-06", "agents": ["llm"]}


@pytest.fixture(scope="module")
def distributed():
    return pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client(distributed):
    quiet = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    # Even with no dashboard, the scheduler would serve a few pages on port 8787 of every address.
    quiet["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    unwatched = {"worker.profile.enabled": False, "admin.tick.interval": "500ms"}
    with (
        pytest.importorskip("dask.config").set(
            {f"distributed.{k}": v for k, v in unwatched.items()}
        ),
        distributed.LocalCluster(n_workers=2, threads_per_worker=3, **quiet) as cluster,
        distributed.Client(cluster, set_as_default=False) as joined,
    ):
        yield joined


def test_workers_share_the_budget_and_the_limit_on_calls(client):
    def slowly(body):
        threading.Event().wait(0.05)
        return served(body)

    with Server(slowly) as server:
        # The server counts 1,000 tokens in, so a call costs a cent.
        keys = BASE | {"model": server.model(price="10,0", concurrency=2), "repeats": 4}
        short = evaluate(keys, max_cost=0.3, cluster=client)
        assert 15 < len(server.seen) <= 30
        assert {each.status for each in short.failures} == {"interrupted"}
        assert evaluate(keys, max_cost=1, cluster=client).passed
        assert (len(server.requests), server.most_at_once <= 2) == (4 * 13, True)


def test_a_sweep_gives_the_same_table(distributed, client):
    Path("mine.py").write_text("from tradetrial.agents import sma_cross as agent\n")
    grid = {"fast": range(3, 15), "slow": [20, 30]}
    local = sweep("sma_cross", sample(), grid, start=2012)
    with distributed.get_task_stream(client) as stream:
        away = sweep("mine.py", sample(), grid, start=2012, cluster=client.scheduler.address)
    assert away.table.equals(local.table)
    assert stream.data


def test_results_equal_the_local_ones_though_a_worker_is_killed_midway(client):
    Path("mine.py").write_text("from tradetrial.agents import dip\nagent = dip(depth=0.01)\n")
    victims, lock = [], threading.Lock()

    def answer(body):
        with lock:
            if victims and len(server.requests) >= 6 * 13 + 30:
                os.kill(victims.pop(), signal.SIGKILL if os.name == "posix" else signal.SIGTERM)
        return served(body)

    with Server(answer) as server:
        keys = BASE | {"agents": ["llm", "mine.py:agent"], "model": server.model(), "repeats": 6}
        local = evaluate(keys, store="local")
        victims.append(min(client.run(os.getpid).values()))
        away = evaluate(keys, store="away", cluster=client.scheduler.address)
    assert victims == []
    assert away.passed
    assert (away.runs, away.comparisons) == (local.runs, local.comparisons)
    timeless = [[replace(row, latency=None) for row in each.rows] for each in (away, local)]
    assert timeless[0] == timeless[1]
    # Only the calls that were in flight on the dead worker's three threads are made again.
    assert len(server.requests) <= 2 * 6 * 13 + 3


@pytest.mark.usefixtures("distributed")
def test_an_address_with_no_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("tradetrial.evals.parallel.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(SettingError, match="Cannot reach a Dask scheduler"):
            evaluate(BASE, agents=["dip"], cluster=address)
