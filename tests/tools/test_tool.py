import json

import pytest
import talib

from support.kit import HOLD, calls, trial
from tradetrial.agents import Analyst
from tradetrial.graphs import llm
from tradetrial.sim import AgentError, SettingError, sample
from tradetrial.tools import tool

CLOSES = sample().frame("AAPL")["close"].loc[:"2012-01-03"]


def use(name, tools=None, /, **arguments):
    agent = llm(analyst=Analyst(tools=tools))
    [used] = trial(agent, [calls(name, **arguments), HOLD], mask=False, limit=1).trace.tool_calls
    return used


def test_any_indicator_by_name_gives_ta_lib_s_values():
    wanted = talib.CMO(CLOSES.to_numpy(), 9)[-5:]
    used = use("indicator", name="cmo", period=9)
    assert json.loads(used.result)["cmo"] == pytest.approx(wanted, abs=0.01)


def test_history_ends_at_the_decision():
    assert use("price_history", bars=60).result.splitlines()[-1].startswith("2012-01-03")


@pytest.mark.parametrize(
    "arguments", [{"end": "2012-1-5"}, {"date": "2013-01-01"}, {"bars": -5}, {"ago": -1}]
)
def test_asking_for_a_later_date_brings_back_no_prices(arguments):
    used = use("price_history", **arguments)
    assert used.error
    assert "close" not in used.result


def test_a_tool_is_described_by_its_docstring_and_hints():
    @tool
    def gap(view, symbol: str, bars: int = 5, label="x"):
        """How far it moved."""

    assert gap.description == "How far it moved."
    assert gap.parameters(("A", "B")) == {
        "type": "object",
        "additionalProperties": False,
        "required": ["symbol"],
        "properties": {
            "symbol": {"type": "string", "enum": ["A", "B"]},
            "bars": {"type": "integer", "default": 5},
            "label": {"type": "string", "default": "x"},
        },
    }


def ratio(view, over: int = 1):
    if over > 100:
        raise ValueError("Ask for 100 or fewer.")
    return 1 / over


@pytest.mark.parametrize("over", [0, 101, "many"])
def test_what_the_model_s_arguments_cause_goes_back_to_the_model(over):
    assert use("ratio", [ratio], over=over).error


@pytest.mark.parametrize(
    "body",
    [
        lambda view: view.asset.prise,
        lambda view: view.asset.history(5)["Close"],
        lambda view: view.asset.indicator("RSY"),
    ],
)
def test_a_mistake_in_a_tool_stops_the_run_and_names_its_line(body):
    def mistaken(view, symbol: str):
        return body(view)

    with pytest.raises(
        AgentError, match=rf"mistaken .*test_tool.py line {body.__code__.co_firstlineno}"
    ):
        use("mistaken", [mistaken])


def test_a_long_result_is_cut():
    def flood(view):
        return "x" * 1_000_000

    assert len(use("flood", [flood]).result) < 4_100


def no_view(symbol: str): ...


def open_ended(view, **more): ...


@pytest.mark.parametrize("function", [lambda view: 1, no_view, open_ended])
def test_a_function_that_cannot_be_a_tool_is_refused_at_once(function):
    with pytest.raises(SettingError, match=r"test_tool\.py line"):
        tool(function)
