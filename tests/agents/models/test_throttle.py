import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from support.asking import HOLD, ask, in_turn
from support.server import CUT, Raw, Server, error
from tradetrial.agents.models import Interrupted, Models
from tradetrial.agents.models.backends.http import retry_after
from tradetrial.agents.models.errors import Fault
from tradetrial.agents.models.throttle import Throttle


@pytest.mark.parametrize(
    "fault",
    [
        error(429),
        error(500),
        error(529),
        CUT,
        Raw(b"<html>Bad gateway</html>", 502),
        Raw(b'{"choices": [{"mess'),
        Raw({"choices": []}),
        Raw({"error": {"code": 429, "message": "Slow down"}}),
        Raw({"error": "upstream fell over"}),
    ],
)
def test_a_passing_fault_is_tried_again_and_leaves_no_row(fault):
    with Server(in_turn(fault, fault, HOLD)) as server:
        models = Models(server.model())
        assert ask(models).text == HOLD
    assert len(server.requests) == 3
    assert [row.node for row in models.trace.model_calls] == ["probe", "analyst"]


def test_a_lasting_outage_interrupts_after_the_retries():
    with (
        Server(error(503, "Down\n\x1b[31mfor now")) as server,
        pytest.raises(Interrupted) as raised,
    ):
        ask(Models(server.model(retries=3)))
    assert len(server.requests) == 4
    assert str(raised.value).isprintable()
    assert "same command to resume" in str(raised.value)


def test_a_server_that_goes_away_mid_run_interrupts():
    with Server(HOLD) as server:
        models = Models(server.model())
        ask(models)
    with pytest.raises(Interrupted):
        ask(models, 1)


@pytest.mark.parametrize("trickle", [False, True])
def test_a_stall_or_a_trickle_ends_at_the_time_out(trickle):
    def slow(body):
        if trickle:
            return Raw(
                b" " for _ in itertools.takewhile(lambda _: not stop(0.02), itertools.count())
            )
        return stop(30) and HOLD

    with Server(slow) as server:
        stop = server.closing.wait
        models = Models(server.model(timeout=0.3, retries=1))
        with pytest.raises(Interrupted, match=r"no reply in 0\.3 s"):
            ask(models)
    assert len(server.requests) == 2


def test_retry_after_is_obeyed():
    times = []
    replies = in_turn(error(429, headers={"Retry-After": "0.3"}), HOLD)
    with Server(lambda body: times.append(time.monotonic()) or replies(body)) as server:
        ask(Models(server.model()))
    assert times[1] - times[0] >= 0.3


def test_retry_after_is_read_in_each_of_its_forms():
    assert retry_after({"retry-after": "130"}) == 130
    assert retry_after({"retry-after-ms": "250"}) == 0.25
    assert 55 < retry_after({"retry-after": formatdate(time.time() + 60, usegmt=True)}) <= 60
    assert [retry_after({"retry-after": each}) for each in ("soon", "nan", "a, b")] == [None] * 3


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (error(429, headers={"Retry-After": "86400"}), "86400 s"),
        (Raw({"error": {"message": "Pay up", "code": "insufficient_quota"}}, 429), "out of credit"),
        (error(402), "out of credit"),
    ],
)
def test_what_waiting_cannot_cure_interrupts_at_once(reply, said):
    with Server(reply) as server, pytest.raises(Interrupted, match=said):
        ask(Models(server.model()))
    assert len(server.requests) == 1


def many_runs(server, count, **settings):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: ask(Models(server.model(**settings))).text, range(count)))


def test_thirty_two_runs_really_go_at_once():
    everyone = threading.Barrier(32, timeout=30)
    with Server(lambda body: everyone.wait() >= 0 and HOLD) as server:
        assert many_runs(server, 32, retries=0) == [HOLD] * 32


def test_runs_share_one_limit_on_concurrency():
    with Server(lambda body: time.sleep(0.02) or HOLD) as server:
        many_runs(server, 12, concurrency=3)
    assert server.most_at_once <= 3


def test_a_server_that_takes_few_at_once_still_answers_everyone():
    slots = threading.Semaphore(3)

    def limited(body):
        if not slots.acquire(blocking=False):
            return error(429)
        time.sleep(0.03)
        slots.release()
        return HOLD

    with Server(limited) as server:
        assert many_runs(server, 32) == [HOLD] * 32
    assert len(server.requests) < 32 * 3


def test_a_burst_of_429s_halves_the_limit_once_and_successes_win_it_back():
    throttle = Throttle(8)
    slots = [throttle.slot() for _ in range(8)]
    for slot in slots:
        slot.__enter__()
    for slot in slots:
        slot.__exit__(Fault, Fault("throttled", ""), None)
    assert throttle.limit == 4
    for _ in range(30):
        with throttle.slot():
            pass
    assert throttle.limit == 8
