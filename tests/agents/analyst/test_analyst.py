import pytest

from support.kit import HOLD, answer, calls, trial
from tradetrial.agents import Analyst, Rulebook, ScriptedModel, rules
from tradetrial.agents.models import Reply
from tradetrial.graphs import hybrid, llm
from tradetrial.sim import AgentError, SettingError


def prompt(**settings):
    return trial(llm(analyst=Analyst(**settings)), limit=1).prompts()[0]


def test_personas_examples_and_indicators_reach_the_prompt():
    shown = prompt(
        persona="cautious", examples=[("It fell.", HOLD)], indicators="ADX, BBANDS(20, 2)"
    )
    for words in "You are cautious", "It fell.", "Nothing to do.", "ADX: ", "upperband":
        assert words in shown


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_template_file_is_each_decision_s_message(tmp_path, encoding):
    path = tmp_path / "mine.j2"
    path.write_bytes(
        "Preis für {{ view.asset.symbol }}:\r\n{{ view.asset.price }}".encode(encoding)
    )
    assert prompt(prompt=path).endswith("\nPreis für ASSET_1:\n100.0")


def test_a_prompt_that_reads_nothing_is_an_instruction_for_the_whole_run():
    shown = prompt(prompt="Trade like a turtle.")
    assert shown.index("Trade like a turtle.") < shown.index("ASSET_1: price")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"persona": "cautios"}, "Did you mean 'cautious'"),
        ({"prompt": "{{ breifing }}"}, "Did you mean 'briefing'"),
        ({"prompt": "Fine.\n{% if %}"}, "Line 2 of the prompt"),
        ({"prompt": "absent.j2"}, "Cannot read the prompt file"),
        ({"tools": "rsi, macdd"}, "Did you mean 'macd'"),
        ({"indicators": ["RSY(3)"]}, "Unknown indicator"),
    ],
)
def test_a_mistaken_setting_is_named_before_any_run(settings, words):
    with pytest.raises(SettingError, match=words):
        Analyst(**settings)


@pytest.mark.parametrize(
    "reads", ["view.asset.prise", "view._bar_data.bars", "view.__class__.__mro__"]
)
def test_a_template_reads_only_the_public_view(reads):
    with pytest.raises(AgentError, match=r"The prompt .*\(line 2\)"):
        prompt(prompt="One.\n{{ " + reads + " }}")


def test_the_tool_loop_is_bounded():
    model = ScriptedModel(lambda request: calls("rsi") if request.tools else HOLD)
    played = trial(llm(analyst=Analyst(tool_rounds=2)), model, limit=1)
    assert (len(played.trace.tool_calls), len(model.requests), played.statuses) == (2, 3, ["ok"])


def test_endless_tool_calls_are_an_error():
    played = trial(llm(), calls("nonesuch"), limit=1)
    assert played.statuses == ["error"]
    assert [use.error for use in played.trace.tool_calls] == [True] * 3


@pytest.mark.parametrize("bad", ["", "I would not buy; sell", Reply(refusal="I cannot advise.")])
def test_an_unusable_reply_gets_one_repair_and_is_then_an_error(bad):
    repaired = trial(hybrid(), [bad, answer(weight=0.1)], limit=1)
    assert (repaired.statuses, len(repaired.result.fills)) == (["tuned"], 1)
    failed = trial(hybrid(), [bad, bad, answer(weight=0.1)], limit=1)
    assert (failed.statuses, len(failed.result.orders)) == (["error"], 0)


def test_a_veto_goes_back_for_a_revision_only_when_that_is_allowed():
    book = Rulebook(rules.MinConfidence(0.8))
    script = [answer(weight=0.1, confidence=0.2), answer(weight=0.2)]
    assert trial(hybrid(rulebook=book), script, limit=1).statuses == ["vetoed"]
    revised = trial(hybrid(rulebook=book, revisions=1), script, limit=1)
    assert "a confidence of 0.2 is under 0.8" in revised.prompts()[1]
    assert revised.result.orders["weight"].tolist() == [0.2]
    stubborn = trial(hybrid(rulebook=book, revisions=2), script[0], limit=1)
    assert (stubborn.statuses, len(stubborn.prompts())) == (["vetoed"], 3)


def test_a_model_that_only_writes_text_trades_shares_at_the_price_shown():
    model = ScriptedModel("Reason: cheap.\nAction: BUY(412)", format="text")
    # 412 shares at 100 are 41,200, which at the real 411.23 is 100 whole shares.
    assert trial(hybrid(), model, limit=1).result.fills["shares"].tolist() == [100]
