"""A value means the same in a flag, in a suite's file and in Python."""

import json
from operator import attrgetter
from pathlib import Path

import pytest

from support.server import Server
from tradetrial import evals
from tradetrial.agents.models.spec import ModelKeywords, ModelSpec, Price
from tradetrial.app.cli.main import invoke
from tradetrial.sim import Commission, SettingError, Settings, Slippage, sample
from tradetrial.sim.settings import SettingsKeywords

SPAN = {"start": "2012-01-03", "end": "2012-01-13"}
OWN = """
from dataclasses import dataclass

@dataclass
class own:
    depth: float = 0.0
    bars: int = 0
    note: str = ""
    careful: bool = False

    def decide(self, view):
        return None
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(OWN)


@pytest.fixture(scope="module")
def model():
    with Server({"reasoning": "Wait.", "confidence": 0.5, "orders": []}) as server:
        yield {"model": "openai:test", "base_url": server.url, "price": "1,2"}


def keywords(key, value, usual):
    """`set.fast` stands for the key `fast` under `set`."""
    group, _, inner = key.partition(".")
    return SPAN | usual | {group: {inner: value} if inner else value}


def flags(keys):
    switches = {("shorts", "yes"): "--shorts", ("mask", "off"): "--no-mask"}
    words = []
    for key, value in keys.items():
        if key == "set":
            words += [f"--set={name}={each}" for name, each in value.items()]
        else:
            words.append(switches.get((key, value), f"--{key.replace('_', '-')}={value}"))
    return words


def by_flag(agent, keys):
    return invoke(["run", "--agent", agent, "--sample", "AAPL", "--json", *flags(keys)])


def by_suite(agent, keys):
    # A JSON file is a YAML file in which all text is quoted, so YAML reads none of it.
    Path("suite.yaml").write_text(json.dumps({"agents": [agent], "sample": "AAPL"} | keys))
    return evals.evaluate("suite.yaml", workers=1)


def by_python(agent, keys):
    return evals.plan(agent, sample("AAPL"), **keys)


@pytest.mark.parametrize(
    ("agent", "key", "text", "place", "value"),
    [
        ("dip", "cash", "$25k", "settings.cash", 25_000.0),
        ("dip", "lot", "1,000", "settings.lot", 1000.0),
        ("dip", "warmup", "1k", "settings.warmup", 1000),
        ("dip", "volume_cap", "10%", "settings.volume_cap", 0.1),
        ("dip", "borrow_fee", "25bp", "settings.borrow_fee", 0.0025),
        ("dip", "commission", "0.5%", "settings.commission", Commission(0.005)),
        (
            "dip",
            "commission",
            "per_share=0.005, minimum=$1",
            "settings.commission",
            Commission(per_share=0.005, minimum=1),
        ),
        ("dip", "slippage", "rate=5bp,impact=10%", "settings.slippage", Slippage(0.0005, 0.1)),
        ("dip", "shorts", "yes", "settings.shorts", True),
        ("dip", "end", "Jan 20 2012", "settings.end", "2012-01-20"),
        ("dip", "set.depth", "3%", "agent.depth", 0.03),
        ("sma_cross", "set.slow", "1k", "agent.slow", 1000),
        ("own.py:own", "set.depth", "5%", "agent.depth", 0.05),
        ("own.py:own", "set.bars", "1k", "agent.bars", 1000),
        ("own.py:own", "set.note", "5%", "agent.note", "5%"),
        ("own.py:own", "set.careful", "true", "agent.careful", True),
        ("hybrid", "set.memory", "false", "agent.memory", None),
        ("llm", "mask", "off", "mask", False),
        ("llm", "repeat", "2", "repeat", 2),
        ("llm", "temperature", "50%", "model.spec.temperature", 0.5),
        ("llm", "max_tokens", "2k", "model.spec.max_tokens", 2000),
        ("llm", "price", "$0.25/$2", "model.spec.price", Price(input=0.25, output=2)),
    ],
)
def test_a_value_is_the_same_and_finds_the_same_run(agent, key, text, place, value, model, capsys):
    usual = model if agent in ("llm", "hybrid") else {}
    keys = keywords(key, text, usual)
    planned = by_python(agent, keys)
    assert attrgetter(place)(planned) == value
    run_id = by_python(agent, keywords(key, value, usual)).run_id()
    assert planned.run_id() == run_id
    assert by_flag(agent, keys) == 0
    assert json.loads(capsys.readouterr().out)["run_id"] == run_id
    assert [each.run_id for each in by_suite(agent, keys).runs if each.role == "agent"] == [run_id]


@pytest.mark.parametrize(
    ("key", "text", "advice", "status"),
    [
        ("cash", "lots", "give a number such as 100000 or 2.50", 2),
        ("cash", "100.000", "it could be 100 or 100000. Write either", 2),
        ("cash", "-5k", "input should be greater than 0", 1),
        ("warmup", "2.5", "give a whole number such as 20", 2),
        (
            "volume_cap",
            "0,1",
            "give a number such as 0.001 or 0.1%. The decimal mark is a point",
            2,
        ),
        ("volume_cap", "150%", "input should be less than or equal to 1", 1),
        ("commission", "5", "give a rate of 0 or more and less than 1 (0.001 means 0.1%)", 1),
        ("commission", "minimum=few", "give a number such as 100000 or 2.50", 2),
        ("slippage", "rate=1%,impact", "write 'impact' as PART=NUMBER", 2),
        ("end", "01/02/2012", "write the date as YYYY-MM-DD", 1),
        ("price", "1", "give dollars for a million input and output tokens, as in 0.25,2", 1),
        ("max_tokens", "0", "input should be greater than or equal to 1", 1),
        ("max_cost", "plenty", "give a number such as 100000 or 2.50", 2),
        ("repeat", "-1", "give a whole number, 0 or more", 1),
    ],
)
def test_a_bad_value_is_refused_for_the_same_cause(key, text, advice, status, model, capsys):
    keys = keywords(key, text, model)
    with pytest.raises(SettingError) as in_python:
        evals.run("llm", sample("AAPL"), **keys)
    with pytest.raises(SettingError) as in_suite:
        by_suite("llm", keys)
    assert str(in_suite.value) == str(in_python.value)
    assert f" for {key}" in str(in_python.value)
    assert str(in_python.value).endswith(f": {advice}.")
    assert by_flag("llm", keys) == status
    assert capsys.readouterr().err.endswith(f" for --{key.replace('_', '-')}: {advice}.\n")


@pytest.mark.parametrize("key", ["shorts", "mask"])
def test_a_switch_that_is_neither_on_nor_off_is_refused(key):
    for way in by_suite, by_python:
        with pytest.raises(SettingError, match=f"'maybe' for {key}: give true or false"):
            way("dip", SPAN | {key: "maybe"})


def test_a_bad_value_in_a_file_is_not_laid_on_a_flag(capsys):
    Path("suite.yaml").write_text("sample: AAPL\nagents: [{agent: dip, cash: lots}]")
    assert invoke(["eval", "--cash", "5k"]) == 1
    assert "'lots' for cash:" in capsys.readouterr().err


def test_a_bad_flag_is_not_laid_on_a_markets_file(capsys):
    Path("market.yaml").write_text("traders: [{rule: value, count: 2}]")
    assert invoke(["market", "market.yaml", "--rounds", "few"]) == 2
    assert capsys.readouterr().err.startswith("Error: Bad value 'few' for --rounds:")


def test_the_name_of_a_row_does_not_depend_on_spelling():
    vary = {"depth": ["3%"], "commission": ["0.5%", "minimum=1k"], "cash": ["5k"]}
    rows = evals.dry_run_suite(agents=["dip"], sample="AAPL", vary=vary, **SPAN)
    assert [row.name for row in rows[:2]] == [
        "dip / depth=0.03, cash=5000.0, commission=0.005",
        "dip / depth=0.03, cash=5000.0, commission={'minimum': 1000.0}",
    ]


def test_the_keyword_types_have_exactly_the_fields_of_their_models():
    assert SettingsKeywords.__optional_keys__ == set(Settings.model_fields)
    assert ModelKeywords.__optional_keys__ == set(ModelSpec.model_fields) - {"model"}
