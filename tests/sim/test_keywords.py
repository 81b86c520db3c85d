"""A TypedDict of keywords repeats the fields of another class, and must keep up with it."""

import inspect
from dataclasses import fields

from tradetrial.sim import ProposedOrder, ReadOptions, Settings, TradingEnv
from tradetrial.sim.data import ReadKeywords
from tradetrial.sim.gym.keywords import EnvKeywords, VectorEnvKeywords
from tradetrial.sim.order_validation import BRACKETS
from tradetrial.sim.proposals import OrderKeywords, StopKeywords


def test_read_keywords_are_exactly_the_fields_of_read_options():
    assert set(ReadKeywords.__annotations__) == set(ReadOptions.model_fields)


def test_order_keywords_are_the_fields_of_an_order_after_its_symbol_and_action():
    assert set(OrderKeywords.__annotations__) == {each.name for each in fields(ProposedOrder)[2:]}
    assert set(StopKeywords.__annotations__) == set(BRACKETS)


def test_an_environment_names_each_of_its_keywords_once():
    own = set(inspect.signature(TradingEnv).parameters) - {"data", "settings"}
    passed_on = {
        *Settings.model_fields,
        *ReadOptions.model_fields,
        "benchmark",
        "risk_free",
        "trade_on_close",
    }
    assert set(EnvKeywords.__annotations__) == passed_on - own - {"every", "limit"}
    assert set(VectorEnvKeywords.__annotations__) == own | set(EnvKeywords.__annotations__)
