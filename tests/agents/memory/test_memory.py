import pytest

from support.kit import HOLD, answer, trial
from support.markets import market
from tradetrial.agents import Memory, ScriptedModel
from tradetrial.evals import open_run, replay, run
from tradetrial.graphs import build_agent, hybrid
from tradetrial.sim import SettingError, sample


def reflecting(*lists):
    """Buys, and at each reflection gives the next list of lessons."""
    waiting = list(lists)

    def script(request):
        if request.schema["title"] != "lessons":
            return answer(weight=0.3)
        lessons = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        return lessons if isinstance(lessons, str) else {"lessons": lessons}

    return script


def rows(played, kind, event):
    return [row for row in played.trace.memories if (row.kind, row.event) == (kind, event)]


def test_an_outcome_and_its_lesson_are_not_recalled_until_the_outcome_is_known():
    data = market([100, 100, 100, 100, 100, 77, 77, 77])
    agent = hybrid(memory=Memory(horizon=5, reflect_every=1), rulebook="none")
    played = trial(agent, reflecting(["It crashed."]), data, every="day")
    assert ["-23.0%," in each.split("Now:")[0] for each in played.prompts()].index(True) == 5
    assert ["It crashed." in each for each in played.prompts()].index(True) == 6
    times = played.result.equity["time"]
    recalled = rows(played, "episode", "recalled")
    assert all(row.decision_id >= row.source_decision_id + 5 for row in recalled)
    assert all(row.known_at <= times[row.decision_id] for row in played.trace.memories)


def test_reflection_keeps_revises_and_drops_lessons():
    played = trial(
        hybrid(), reflecting(["Keep me.", "Drop me."], ["Keep me.", "New."]), end="2012-03"
    )
    changes = [
        (row.event, row.text)
        for row in played.trace.memories
        if row.kind == "lesson" and row.event != "recalled"
    ]
    assert changes == [
        ("added", "Keep me."),
        ("added", "Drop me."),
        ("kept", "Keep me."),
        ("added", "New."),
        ("dropped", "Drop me."),
    ]
    assert "New." in played.prompts()[-1]
    assert "Drop me." not in played.prompts()[-1]


def test_an_unusable_reflection_leaves_the_lessons_and_is_no_error():
    played = trial(hybrid(), reflecting(["Keep me."], "I'd rather not."), end="2012-03")
    assert len(rows(played, "lesson", "failed")) == 1
    assert "Keep me." in played.prompts()[-1]
    assert played.result.metrics.errors == 0


def test_a_like_market_is_recalled_before_a_recent_one():
    rising, falling = [1.01] * 60, [0.99] * 60
    closes = [100.0]
    for move in rising + falling + rising:
        closes.append(closes[-1] * move)
    agent = hybrid(memory=Memory(recall=1, reflect_every="never", horizon=30))
    played = trial(agent, HOLD, market(closes), every=10)
    last = rows(played, "episode", "recalled")[-2]
    assert last.decision_id == 170
    assert last.source_decision_id <= 60


def test_the_prompt_is_no_longer_in_year_ten_than_in_year_one():
    def wordy(request):
        return answer(weight=0.3) | {
            "reasoning": "word " * 999,
            "lessons": [f"{n} " * 999 for n in range(9)],
        }

    played = trial(hybrid(), wordy, start="2003", every="month")
    sizes = {}
    for call in played.trace.model_calls:
        sizes[call.decision_id] = sizes.get(call.decision_id, 0) + len(call.prompt + call.settings)
    sizes = list(sizes.values())
    assert max(sizes[-12:]) <= 1.02 * max(sizes[:12])
    assert max(sizes) <= 8_000


@pytest.fixture
def earlier(tmp_path):
    model = ScriptedModel(reflecting(["ASSET_1 likes to rise."]))
    return run(
        hybrid(),
        sample("MSFT"),
        start="2011",
        end="2011-03",
        model=model,
        store=tmp_path,
        name="first",
    )


@pytest.mark.parametrize(("symbol", "named"), [("MSFT", "ASSET_1"), ("AAPL", "another asset")])
def test_memory_starts_from_an_earlier_run(earlier, symbol, named):
    agent = hybrid(memory=Memory(start_from=earlier))
    played = trial(agent, data=sample(symbol), start="2012", limit=1)
    assert f"{named} likes to rise." in played.prompts()[0]
    assert len(rows(played, "episode", "recalled")) == 3
    assert "MSFT" not in played.everything_sent


def test_memory_never_starts_from_a_run_that_ended_later(earlier):
    with pytest.raises(SettingError, match="would know the future"):
        trial(hybrid(memory=Memory(start_from=earlier)), start="2011-03-30")


@pytest.mark.parametrize("name", ["hybrid", "mine.py"])
def test_a_run_that_names_its_memory_replays_without_the_earlier_run(
    earlier, tmp_path, monkeypatch, name
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("from tradetrial.graphs import hybrid\nagent = hybrid()\n")
    agent = build_agent(
        name, {"memory.start_from": "first"}, lambda each: open_run(each, store=tmp_path)
    )
    done = run(agent, sample("MSFT"), start="2012", limit=1, model=ScriptedModel(HOLD))
    assert "likes to rise" in done.model_calls["prompt"].iloc[-1]
    assert replay(done.run_id).status == "ok"


def test_a_memory_gives_no_figure_for_an_indicator_that_was_not_known_yet():
    assert "- RSI n/a, 20 bars n/a: hold" in trial(hybrid(), warmup=0, limit=3).prompts()[-1]
