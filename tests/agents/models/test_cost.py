import errno
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.asking import HOLD, ask, in_turn
from support.server import Server, completion
from tradetrial.agents.models import Budget, Interrupted, ModelError, Models, pricing
from tradetrial.agents.models.sources import resolve
from tradetrial.evals.runs import journal as journal_file
from tradetrial.evals.runs.journal import FileJournal
from tradetrial.sim.errors import SettingError

PRICE = (1, 10)
CALL = 0.002
"""The server reports 1,000 tokens in and 100 out: 0.001 + 0.001 dollars at PRICE."""


@pytest.fixture
def server():
    with Server(HOLD) as server:
        yield server


@pytest.fixture
def start(server, tmp_path):
    def models(run="a", **options):
        return Models(server.model(price=PRICE), journal=FileJournal(tmp_path, run), **options)

    return models


def until_stopped(models):
    with pytest.raises(Interrupted, match="Raise --max-cost"):
        _ = [ask(models, day) for day in range(1000)]
    return models.usage


def cost_of(answer, name="openai:gpt-5-mini", **settings):
    with Server(answer) as server:
        models = Models(server.model(name, **settings))
        ask(models)
    return models.trace.model_calls[-1].cost_usd, models.usage.cost_usd


def test_a_listed_model_is_priced_with_its_cached_tokens():
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    usage["prompt_tokens_details"] = {"cached_tokens": 800}
    # OpenAI's list: 0.25 in, 0.025 cached and 2 out, for a million tokens.
    assert cost_of(completion(HOLD, usage=usage))[0] == pytest.approx(50e-6 + 20e-6 + 200e-6)


def test_thinking_that_is_counted_only_in_the_total_is_paid_for():
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1600}
    assert cost_of(completion(HOLD, usage=usage), price=PRICE)[0] == pytest.approx(0.007)


def test_a_cost_that_the_server_states_is_taken():
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "cost": 0.0123}
    assert cost_of(completion(HOLD, usage=usage), "openrouter:some/model")[0] == 0.0123


def test_an_unknown_cost_is_none_and_not_zero():
    assert cost_of(HOLD, "openai:my-own-finetune") == (None, None)
    assert cost_of(completion(HOLD, usage=None)) == (None, None)


def test_a_budget_with_an_unknown_price_is_refused_before_any_call(server):
    with pytest.raises(SettingError, match=r"price of openai:scripted is unknown.*--price"):
        Models(server.model(), budget=Budget(1))
    assert server.seen == []


def test_repeats_are_separate_samples_with_the_cache_on(tmp_path):
    with Server(in_turn("one", "two", "three", "extra")) as server:

        def sample(repeat):
            journal = FileJournal(tmp_path, f"run{repeat}")
            return ask(Models(server.model(seed=1), journal=journal, repeat=repeat)).text

        assert [sample(repeat) for repeat in (0, 1, 2, 0, 1, 2)] == ["one", "two", "three"] * 2
    assert [body["seed"] for body in server.requests] == [1, 2, 3]


def test_each_caller_gets_its_own_sample(start, server):
    models = start()
    for who in ({}, {}, {"day": 1}, {"node": "reflection"}, {"attempt": 1}):
        ask(models, **who)
    assert len(server.requests) == 4


def test_a_resumed_run_pays_for_no_reply_twice_and_its_cost_carries_over(start, server):
    first = start()
    ask(first, 0)
    resumed = start()
    assert resumed.usage.cost_usd == pytest.approx(2 * CALL)
    ask(resumed, 0)
    ask(resumed, 1)
    assert len(server.seen) == 3
    assert (resumed.usage.calls, resumed.usage.cached_calls) == (1, 2)
    assert resumed.usage.cost_usd == pytest.approx(3 * CALL)
    assert resumed.trace.model_calls[:2] == first.trace.model_calls


def test_a_reply_of_another_run_adds_nothing_and_is_copied(start, server, tmp_path):
    ask(start("a"))
    other = start("b", budget=Budget(0))
    ask(other)
    assert (other.usage.calls, other.usage.cost_usd) == (0, 0)
    assert [(row.cached, row.cost_usd) for row in other.trace.model_calls] == [(True, 0)] * 2
    (tmp_path / "a" / "journal.jsonl").unlink()
    again = start("b", offline=True)
    ask(again)
    assert again.trace.model_calls == other.trace.model_calls


def test_offline_never_asks(start, server):
    ask(start())
    with pytest.raises(ModelError, match=r"No reply .* is saved for analyst on 2023-01-03"):
        ask(start(offline=True), 1)
    assert len(server.requests) == 1


def test_a_budget_is_used_up_but_not_passed_and_a_higher_one_resumes(start, server):
    assert 0.016 < until_stopped(start(budget=Budget(0.02))).cost_usd <= 0.02
    assert until_stopped(start(budget=Budget(0.02))).calls == 0
    assert 0.036 < until_stopped(start(budget=Budget(0.04))).cost_usd <= 0.04
    assert len(server.seen) * CALL <= 0.04


@pytest.mark.parametrize("usage", [{"prompt_tokens": 100, "completion_tokens": 300}, None])
def test_a_shared_budget_holds_with_many_calls_in_flight(tmp_path, usage):
    budget = Budget(0.1)
    answer = completion("word " * 190, usage=usage)
    with Server(lambda body: time.sleep(0.01) or answer) as server:
        model = server.model(price=PRICE, max_tokens=300)
        ask(Models(model, journal=FileJournal(tmp_path, "probed")), -1)

        def run(repeat):
            journal = FileJournal(tmp_path, f"run{repeat}")
            until_stopped(Models(model, journal=journal, repeat=repeat, budget=budget))

        with ThreadPoolExecutor(16) as pool:
            list(pool.map(run, range(16)))
    assert server.most_at_once > 1
    assert 0.09 < budget.spent <= 0.1
    assert (len(server.requests) - 1) * 0.0031 <= 0.1


def test_a_reply_that_the_budget_cut_is_paid_for_but_asked_again(tmp_path):
    def wordy(body):
        tokens = min(2000, body["max_tokens"])
        usage = {"prompt_tokens": 100, "completion_tokens": tokens}
        return completion(HOLD, usage=usage, finish_reason="stop" if tokens == 2000 else "length")

    with Server(wordy) as server:

        def start(dollars):
            journal = FileJournal(tmp_path, "run")
            return Models(server.model(price=PRICE), journal=journal, budget=Budget(dollars))

        paid = until_stopped(start(0.01)).cost_usd
        assert 0.008 < paid <= 0.01
        resumed = start(1)
        assert ask(resumed).text == HOLD
    assert resumed.usage.cost_usd == pytest.approx(paid + 0.0201)


def test_a_dry_run_estimates_and_needs_no_key_no_server_and_no_disk(tmp_path):
    models = Models("openai:gpt-5-mini", journal=FileJournal(tmp_path, "run"), dry_run=True)
    assert [json.loads(ask(models, day).text) for day in range(10)] == [{"action": "hold"}] * 10
    usage = models.usage
    assert usage.calls == 11
    assert usage.cost_usd == pytest.approx((usage.input_tokens / 4 + usage.output_tokens * 2) / 1e6)
    assert usage.cost_usd > 0
    assert list(tmp_path.iterdir()) == []


def test_a_dry_run_counts_only_what_is_not_saved(start, tmp_path):
    ask(start("a"))
    dry = start("b", dry_run=True)
    ask(dry, 0)
    ask(dry, 1)
    assert (dry.usage.calls, dry.usage.cached_calls) == (1, 2)
    assert not (tmp_path / "b").exists()


def test_a_full_disk_interrupts_before_the_reply_is_used(start, monkeypatch):
    models = start()
    ask(models)

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(journal_file, "_sync", full)
    with pytest.raises(Interrupted, match="No space left on device"):
        ask(models, 1)
    assert len(models.trace.model_calls) == 2


def test_every_listed_model_costs_what_the_price_list_says():
    """Flat rates are looked up once and applied here, so the list itself is the reference."""
    from genai_prices import Usage, calc_price
    from genai_prices.data_snapshot import get_snapshot

    sellers = [p for p in get_snapshot().providers if p.id in ("openai", "anthropic", "deepseek")]
    for seller in sellers:
        for model in seller.models:
            source = resolve(f"{seller.id}:{model.id}")
            for size in (1000, 300_000):
                usage = Usage(
                    input_tokens=size,
                    output_tokens=70,
                    cache_read_tokens=300,
                    cache_write_tokens=200,
                )
                try:
                    listed = calc_price(usage, model.id, provider_id=seller.id).total_price
                except LookupError:
                    continue
                assert pricing.cost(source, size, 70, 300, 200) == pytest.approx(float(listed))
    assert len(sellers) == 3
