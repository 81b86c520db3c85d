import dataclasses

import pandas as pd
import pytest
import typer

from support.yahoo import chart, serve_yahoo
from tradetrial.agents.models import ModelSpec
from tradetrial.app.cli.flags import DataFlags, ModelFlags, SimulationFlags
from tradetrial.app.cli.flags.values import nested
from tradetrial.sim import SettingError, Settings
from tradetrial.sim.data import ReadOptions


@pytest.mark.parametrize(
    ("group", "model"),
    [(SimulationFlags, Settings), (DataFlags, ReadOptions), (ModelFlags, ModelSpec)],
)
def test_every_setting_has_a_flag(group, model):
    assert set(model.model_fields) <= {each.name for each in dataclasses.fields(group)}


def test_set_takes_dotted_keys_and_yaml_and_leaves_prose_alone():
    given = ["a.b=10", "a.c=0.001", "a={d: [1, x]}", "on=true", "off=null", "stop=0.05"]
    assert nested([*given, "persona=Rule #1: never lose", "at=12:30"]) == {
        "a": {"b": 10, "c": 0.001, "d": [1, "x"]},
        "on": True,
        "off": None,
        "stop": 0.05,
        "persona": "Rule #1: never lose",
        "at": "12:30",
    }


@pytest.mark.parametrize("given", [["fast"], ["a=1", "a=2"], ["a=1", "a.b=2"], ["a=[1,"]])
def test_set_refuses_what_it_cannot_read(given):
    with pytest.raises((typer.BadParameter, SettingError)):
        nested(given)


def test_a_role_shares_the_server_and_its_key_only_within_one_provider():
    main = {"model": "openai:a", "base_url": "http://localhost:1/v1", "api_key_env": "MINE"}
    roles = ["bull=openai:b", "bear=anthropic:c", "trader=openai:d", "trader.base_url=http://x"]
    assert ModelFlags(**main, price="1,2", role_model=roles).arguments()["roles"] == {
        "bull": main | {"model": "openai:b"},
        "bear": {"model": "anthropic:c"},
        "trader": {"model": "openai:d", "base_url": "http://x"},
    }


def test_a_private_server_named_without_a_provider_keeps_its_roles():
    main = {"model": "qwen3:8b", "base_url": "http://localhost:1/v1"}
    roles = ["bull=llama3", "news=openai:b", "bear=w.gguf"]
    assert ModelFlags(**main, role_model=roles).arguments()["roles"] == {
        "bull": main | {"model": "llama3"},
        "news": main | {"model": "openai:b"},
        "bear": {"model": "w.gguf"},
    }


def test_reader_options_reach_yahoo(monkeypatch, tmp_path):
    days = pd.bdate_range("2024-01-01", periods=30).strftime("%Y-%m-%d")
    closes = {day: (100 + at % 2) / (1 + (at > 24)) for at, day in enumerate(days)}
    with serve_yahoo(monkeypatch, tmp_path) as server:
        server.replies["HALF"] = chart(closes)
        assert DataFlags(symbols="HALF", jumps="real").load().splits.max() == 1
        assert DataFlags(symbols="HALF", jumps="split").load().splits.max() == 2
