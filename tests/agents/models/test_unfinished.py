"""A reply that is cut short or empty is asked for again, within bounds, and is never an answer."""

import pytest

from support.asking import HOLD, ask, in_turn
from support.server import Server, completion, error, is_probe
from tradetrial.agents.models import Budget, Interrupted, ModelError, Models, retries
from tradetrial.agents.models.errors import Fault
from tradetrial.evals.runs.journal import FileJournal


def needing(tokens, text="", reasoning="Hmm."):
    """A model that finishes its reply after this many tokens."""

    def answer(body):
        usage = {"prompt_tokens": 100, "completion_tokens": min(tokens, body["max_tokens"])}
        if tokens <= body["max_tokens"]:
            return completion(HOLD, usage=usage)
        return completion(text, reasoning_content=reasoning, usage=usage, finish_reason="length")

    return answer


def limits(server):
    return [body["max_tokens"] for body in server.requests]


@pytest.fixture
def start(tmp_path):
    def models(server, run="run", budget=None, **settings):
        model = server.model(price=(1, 10), **settings)
        return Models(model, journal=FileJournal(tmp_path, run), budget=budget)

    return models


def test_only_the_call_that_was_cut_gets_more_room(start):
    with Server(lambda body: needing(20_000 if day == 1 else 100)(body)) as server:
        models = start(server)
        for day in range(3):
            assert ask(models, day).text == HOLD
        assert ask(start(server), 1).text == HOLD
    assert limits(server) == [8192, 8192, 16_384, 32_768, 8192]
    assert models.usage.output_tokens == 100 + 100 + (8192 + 16_384 + 20_000) + 100


def test_a_model_that_always_needs_more_room_soon_starts_with_it(start):
    with Server(needing(150)) as server:
        models = start(server, max_tokens=100)
        for day in range(5):
            ask(models, day)
    assert limits(server) == [100, 200] * 3 + [200, 200]


@pytest.mark.parametrize("text", ["", '{"action": "bu', "<think>" + "so " * 9000])
def test_growth_is_bounded_and_is_paid_for_once(start, text):
    with Server(needing(100_000, text)) as server:
        for run in ("run", "run", "other"):
            with pytest.raises(ModelError, match=r"65,536 tokens.*Raise --max-tokens"):
                ask(start(server, run))
        assert ask(start(server, "raised", max_tokens=16_384)).text == HOLD
    assert limits(server) == [8192, 16_384, 32_768, 65_536, 131_072]


def test_a_server_that_allows_no_more_room_gets_the_remedy(start):
    replies = in_turn(needing(9000)({"max_tokens": 8192}), error(400, "max_tokens is too large"))
    with Server(replies) as server, pytest.raises(ModelError, match="limit of 8,192 tokens"):
        ask(start(server))


def test_more_room_stays_within_the_budget(start):
    with Server(needing(30_000)) as server:
        models = start(server, budget=Budget(0.3))
        with pytest.raises(Interrupted, match="Raise --max-cost"):
            ask(models)
        assert 0.24 < models.usage.cost_usd <= 0.3
        asked = len(server.requests)
        assert ask(start(server, budget=Budget(1))).text == HOLD
    assert limits(server)[asked:] == [32_768]


@pytest.mark.parametrize("settings", [{}, {"max_tokens": 8192}, {"max_tokens": 9000}])
def test_a_ramble_gets_no_more_room_until_the_user_gives_it(start, settings):
    with Server(needing(10_000, "so " * 8192, None)) as server:
        for run in ("run", "run", "other"):
            assert ask(start(server, run, **settings)).text.startswith("so so")
        assert len(server.requests) == 1
        assert ask(start(server, "raised", max_tokens=20_000)).text == HOLD


def test_empty_replies_are_tried_again_for_over_a_minute(monkeypatch):
    class Clock:
        seconds = 0

        def wait(self, seconds):
            self.seconds += seconds

    def attempt(timeouts):
        if clock.seconds < 65:
            raise Fault("empty", "the reply is empty")
        return "answered"

    clock = Clock()
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.5)
    monkeypatch.setattr(retries._jitter, "uniform", min)
    assert retries.with_retries(attempt, 6, clock, reached=True) == "answered"


def test_empty_replies_are_paid_for_but_answer_nothing(start):
    with Server(in_turn("", " \n", completion(None), HOLD)) as server:
        assert ask(start(server)).text == HOLD
        resumed = start(server)
        assert ask(resumed).text == ask(start(server, "other")).text == HOLD
    assert len(server.requests) == 4
    assert resumed.usage.cost_usd == pytest.approx(5 * 0.002)


def test_a_model_that_never_says_anything_is_an_error(start):
    with Server("") as server:
        for _ in range(2):
            with pytest.raises(ModelError, match="only empty replies"):
                ask(start(server))
        assert len(server.requests) == 2 * 9
        server.answer = HOLD
        assert ask(start(server)).text == HOLD


def test_an_empty_probe_counts_only_if_the_server_answers_something_else(start):
    with Server("", answer_probe=False) as server:
        with pytest.raises(ModelError, match="only empty replies"):
            ask(start(server))
        assert start(server).usage.cost_usd == pytest.approx(10 * 0.002)
        server.answer = lambda body: "" if is_probe(body) else HOLD
        assert ask(start(server)).text == HOLD
    assert len(server.seen) - len(server.requests) == 2 * 9


@pytest.mark.parametrize("outage", [True, False])
def test_silence_to_one_request_is_the_models_own_once_the_server_answers_others(start, outage):
    def resume():
        models = start(server)
        return [ask(models, day).text for day in range(2)]

    with Server(HOLD) as server:
        ask(start(server))
        server.answer = lambda body: "" if outage or "tools" in body else "Hello."
        for _ in range(3 if outage else 1):
            with pytest.raises(Interrupted, match="the reply is empty"):
                resume()
        if outage:
            server.answer = HOLD
        assert resume() == resume() == [HOLD, HOLD if outage else ""]
