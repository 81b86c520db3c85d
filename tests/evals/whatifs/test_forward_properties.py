"""A hundred days of a forward test, with all that can go wrong on the way."""

import contextlib
import json
import random
import zlib
from collections import Counter

import pytest

from support.markets import gappy
from support.server import Server, completion, error
from support.upgrades import assert_keeps, past_of, upgrade
from tradetrial import evals
from tradetrial.agents.models import Interrupted, retries
from tradetrial.evals.runs.journal import FileJournal
from tradetrial.evals.store import files

FIRST, DAYS = 40, 100


class Killed(BaseException):
    """Stands for kill -9: `forward` has no handler that stores anything on the way out."""


def kill_at(patch, owner, name, count):
    """End the command just after the nth call of a function."""
    real, calls = getattr(owner, name), iter(range(count, -1, -1))

    def fatal(*arguments):
        real(*arguments)
        if next(calls, None) == 0:
            raise Killed

    patch.setattr(owner, name, fatal)


def trader(body):
    roll = zlib.crc32(json.dumps(body["messages"]).encode())
    if "lessons" in body["response_format"]["json_schema"]["schema"]["properties"]:
        return {"lessons": [f"Lesson {roll}."]}
    order = {"action": "buy", "weight": 0.2 + roll % 3 / 10} if roll % 4 else {"action": "sell"}
    orders = [{"symbol": f"ASSET_{1 + roll // 7 % 2}", **order}]
    return {"reasoning": f"Roll {roll}.", "confidence": 0.9, "orders": orders}


def cut_short(body):
    usage = {"prompt_tokens": 1000, "completion_tokens": body["max_tokens"]}
    return completion("", finish_reason="length", reasoning_content="Let me see", usage=usage)


GLITCHES = {
    "empty": lambda _: completion(""),
    "cut": cut_short,
    "down": lambda _: error(503),
    "prose": lambda _: "Hmm.",
}


@pytest.mark.parametrize("seed", [2])
def test_no_past_row_ever_changes_and_the_test_can_always_go_on(seed, monkeypatch, tmp_path):
    chance, store = random.Random(seed), tmp_path / "runs"
    true = {"A": gappy(seed, FIRST + DAYS), "B": gappy(seed + 100, FIRST + DAYS)}
    stale_until, glitches, met = dict.fromkeys(true, 0), [], Counter()

    def publish(day):
        for symbol, bars in true.items():
            if day >= stale_until[symbol]:
                bars[:day].to_csv(tmp_path / f"{symbol}.csv")

    def answer(body):
        return GLITCHES[glitches.pop()](body) if glitches else trader(body)

    monkeypatch.setattr(retries, "FIRST_WAIT", 0)
    with Server(answer) as server:
        publish(FIRST)
        paths = [tmp_path / f"{symbol}.csv" for symbol in true]
        options = {"model": server.model(retries=1), "start": true["A"].index[35], "every": 3}
        run = evals.run("hybrid", paths, name="paper", store=store, **options)
        past = past_of(run)
        for day in range(FIRST + 1, FIRST + DAYS + 1):
            events = "skip", "kill", "stale", "corrected", "adjusted", "glitch", "prompt", "calm"
            [event] = chance.choices(events, (50, 12, 4, 6, 4, 14, 6, 4))
            if day == FIRST + DAYS:
                event, stale_until = "calm", dict.fromkeys(true, 0)
                glitches.clear()
            met[event] += 1
            symbol = chance.choice("AB")
            if event == "stale":
                stale_until[symbol] = day + chance.choice([2, 11, 25])
            elif event == "corrected":
                true[symbol].iloc[day - chance.randint(2, 4), :4] *= 1.04
            elif event == "adjusted":
                true[symbol].iloc[: day - 1, :4] *= 0.99
            elif event == "glitch":
                glitches[:] = [chance.choice([*GLITCHES])] * 2
            elif event == "prompt":
                upgrade(monkeypatch, f"run{day}")
            publish(day)
            if event == "skip":
                continue
            with monkeypatch.context() as patch, contextlib.suppress(Killed):
                if event == "kill":
                    place = chance.choice([(FileJournal, "save"), (files, "_rename")])
                    kill_at(patch, *place, chance.randrange(1 if "save" in place else 6))
                try:
                    evals.forward("paper", store=store)
                except Interrupted:
                    met["outage"] += 1
            run = evals.open_run("paper", store=store)
            assert_keeps(run, past)
            past = past_of(run)

    assert min(met[each] for each in (*events, "outage")) >= 1
    assert run.record.last_bar == true["A"].index[-1]
    assert len(run.fills) > 10
    saved = [each for each in FileJournal(store, run.run_id).entries() if each.position]
    asked = Counter(each.position for each in saved if not each.discarded)
    assert set(asked.values()) == {1}, "nothing was asked twice"
    assert len(asked) == run.model_calls["decision_id"].count()
