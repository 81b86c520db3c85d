import json
import subprocess
import sys

import pytest

from support.asking import HOLD, ask
from support.server import Server
from tradetrial.agents.models import (
    ModelError,
    Models,
    ModelSpec,
    Price,
    ScriptedModel,
    identify,
    models_from_json,
)
from tradetrial.sim.errors import SettingError


@pytest.mark.parametrize(
    ("model", "provider", "name"),
    [
        ("openai:gpt-5-mini", "openai", "gpt-5-mini"),
        ("OpenAI: gpt-5-mini", "openai", "gpt-5-mini"),
        ("ollama:qwen3:8b", "ollama", "qwen3:8b"),
        ("openrouter:qwen/qwen3-8b:free", "openrouter", "qwen/qwen3-8b:free"),
        ("local", "local", "HuggingFaceTB/SmolLM2-360M-Instruct"),
        ("local:Qwen/Qwen3-0.6B-GGUF:Q8_0", "local", "Qwen/Qwen3-0.6B-GGUF:Q8_0"),
        (r"C:\models\small.GGUF", "local", r"C:\models\small.GGUF"),
        ({"model": "qwen3:8b", "base_url": "http://localhost:8000/v1"}, "openai", "qwen3:8b"),
    ],
)
def test_one_string_names_provider_and_model(model, provider, name):
    spec = ModelSpec.of(model)
    assert (spec.provider, spec.name) == (provider, name)


@pytest.mark.parametrize(
    ("model", "said"),
    [
        ("gpt-5-mini", "names no provider"),
        ("opnai:gpt-5", "Did you mean 'openai'"),
        ("openai:", "has no name"),
        ({"model": "local", "base_url": "http://localhost:1"}, "no base URL"),
        ({"model": "openai:x", "base_url": "localhost:8000"}, "full address"),
        ({"model": "openai:x", "base_url": "http://localhost:port"}, "full address"),
        ({"model": "local", "temprature": 1}, "Did you mean 'temperature'"),
        ({"model": "local", "temperature": float("nan")}, "temperature"),
        ({"model": "local", "max_tokens": 0}, "max_tokens"),
        ({"model": "local", "reasoning_effort": "hihg"}, "Did you mean 'high'"),
        ({"model": "local", "price": "3"}, "as in 0.25,2"),
        ({"temperature": 1}, "needs a value for model"),
        (42, "not a model"),
    ],
)
def test_a_bad_model_setting_gets_one_line(model, said):
    with pytest.raises(SettingError, match=said) as raised:
        Models(model)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("price", ["0.25,2", "$0.25 / $2", (0.25, 2), {"input": 0.25, "output": 2}])
def test_a_price_is_read_as_people_write_it(price):
    assert ModelSpec.of("openai:x", price=price).price == Price(input=0.25, output=2)


def test_identity_holds_what_changes_replies_and_nothing_else():
    base = {"model": "openai:x", "base_url": "http://localhost:1/v1"}
    same = [
        {"concurrency": 3, "timeout": 9, "retries": 0, "price": (1, 2), "api_key_env": "SOME_KEY"},
        {"temperature": 0.2},
        {"base_url": "http://me:pw@localhost:1/v1/?key=1"},
        {"base_url": "http://localhost:1/v1/chat/completions"},
    ]
    other = [
        {"temperature": 0},
        {"seed": 0},
        {"max_tokens": 50},
        {"format": "json"},
        {"reasoning_effort": "low"},
        {"model": "openai:y"},
        {"base_url": "http://localhost:2/v1"},
    ]
    assert all(identify(base | change) == identify(base) for change in same)
    assert all(identify(base | change) != identify(base) for change in other)


def test_a_gguf_file_is_known_by_its_content_and_not_its_folder(tmp_path):
    for folder, content in (("a", b"1"), ("b", b"1"), ("c", b"2")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "m.gguf").write_bytes(b"GGUF" + content * 999)
    a, b, c = (identify(tmp_path / folder / "m.gguf") for folder in "abc")
    assert a == b != c
    (tmp_path / "page.gguf").write_text("<html>")
    with pytest.raises(ModelError, match="not a GGUF"):
        identify(tmp_path / "page.gguf")
    with pytest.raises(ModelError, match="Cannot read"):
        identify(tmp_path / "absent.gguf")


def test_a_role_beats_a_parts_own_model_which_beats_the_default():
    default, role, own = (ScriptedModel(name, name=name) for name in ("default", "role", "own"))
    models = Models(default, roles={"reflection": role})
    assert models.role("reflection", own).label == "scripted:role"
    assert models.role("analyst", own).label == "scripted:own"
    assert models.role("analyst").label == "scripted:default"
    with pytest.raises(SettingError, match="analyst needs a model"):
        Models(None).role("analyst")


def test_a_role_can_change_only_the_sampling():
    with Server(HOLD) as server:
        models = Models(server.model(seed=7), roles={"reflection": {"temperature": 1}})
        ask(models)
        ask(models, node="reflection")
    assert [(body["temperature"], body["seed"]) for body in server.requests] == [(0.2, 7), (1, 7)]


def test_saved_models_come_back_the_same_without_the_environment(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com/")
    models = Models("azure:gpt-5", roles={"reflection": ScriptedModel(["a", "b"])})
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT")
    default, roles = models_from_json(json.loads(json.dumps(models.to_json())))
    again = Models(default, roles=roles)
    assert again.identity() == models.identity()
    assert models.identity()["default"]["endpoint"] == "https://mine.openai.azure.com/openai/v1"


def test_a_run_with_no_models_reads_back_as_none():
    assert models_from_json(None) == models_from_json(Models().to_json()) == (None, {})


@pytest.mark.parametrize(
    ("default", "roles", "own", "wanted"),
    [
        (None, {}, [], (64, False)),
        ("ollama:qwen3", {}, [None, {"temperature": 1}], (2, False)),
        ("local", {"reflection": {"model": "openai:gpt-5", "concurrency": 5}}, [], (5, False)),
        ("local", {}, ["ollama:qwen3", ScriptedModel("a")], (2, False)),
        ("openai:gpt-5", {"reflection": ScriptedModel(["a", "b"])}, [], (1, True)),
        ("openai:gpt-5", {}, [ScriptedModel(["a", "b"])], (1, True)),
    ],
)
def test_calls_go_as_wide_as_the_widest_server_unless_a_list_is_read(default, roles, own, wanted):
    assert Models(default, roles=roles).concurrency(own) == wanted


def test_the_package_is_light_enough_for_rule_runs():
    program = "import sys, tradetrial.agents.models; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"langchain_core", "openai", "httpx2", "genai_prices", "gguf"} & set(loaded)


def test_a_compatible_server_needs_no_sdk_and_saved_replies_no_price_list(tmp_path):
    program = """
import sys
from datetime import datetime
from tradetrial.agents.models import Caller, Models, Request
from tradetrial.evals.runs.journal import FileJournal
models = Models({"model": "openai:gpt-5", "base_url": sys.argv[1]}, journal=FileJournal(".", "a"))
request = Request([{"role": "user", "content": "?"}])
models.role("analyst").ask(request, Caller(datetime(2023, 1, 2), 0, "analyst", 0))
print(sorted({"openai", "langchain_openai", "genai_prices"} & sys.modules.keys()))
"""
    with Server(HOLD) as server:
        command = [sys.executable, "-c", program, server.url]
        live, saved = (subprocess.check_output(command, cwd=tmp_path, text=True) for _ in "12")
    assert live.strip() == "['genai_prices']"
    assert saved.strip() == "[]"


@pytest.mark.parametrize(
    "given",
    [
        {"model": "openai:r,base_url=http://me:sk-marker0123456789@localhost/v1"},
        {"model": "openai:r", "base_url": "http://localhost/sk-marker0123456789/v1"},
    ],
)
def test_a_key_where_it_would_be_stored_is_refused_and_not_repeated(given):
    with pytest.raises(SettingError, match="--") as refusal:
        ModelSpec(**given)
    assert "marker" not in str(refusal.value)
