"""A store that someone else made runs none of their code, and gets none of your keys."""

import json

import pytest

from tradetrial import evals
from tradetrial.evals import StoreError
from tradetrial.evals.store import signatures
from tradetrial.sim import sample


@pytest.fixture
def become(tmp_path, monkeypatch):
    return lambda user: monkeypatch.setattr(
        signatures, "user_state_path", lambda _: tmp_path / user
    )


def test_a_strangers_run_loads_code_only_when_told_to(tmp_path, become, monkeypatch):
    file, store = tmp_path / "theirs.py", tmp_path / "runs"
    file.write_text("def agent(view):\n    return None\n")
    become("author")
    evals.run(f"{file}:agent", sample(), start="2012-12", store=store)
    assert evals.replay(store=store).status == "ok"
    become("reader")
    with pytest.raises(StoreError, match=r"another user.*theirs\.py"):
        evals.replay(store=store)
    assert evals.replay(store=store, agent=f"{file}:agent").status == "ok"
    monkeypatch.setenv("TRADETRIAL_TRUST", "1")
    assert evals.replay(store=store).status == "ok"


def test_a_strangers_spec_names_no_key_and_an_altered_one_is_a_strangers(tmp_path, become):
    become("author")
    spec = json.dumps({"models": [{"base_url": "http://localhost:1", "api_key_env": "SECRET"}]})
    signatures.sign(tmp_path, spec)
    assert "SECRET" in str(signatures.safe_spec(tmp_path, spec, agent_given=False))
    assert "SECRET" not in str(
        signatures.safe_spec(tmp_path, spec.replace(":1", ":2"), agent_given=False)
    )
    with pytest.raises(StoreError, match=r"rule\.py"):
        signatures.safe_spec(
            tmp_path, json.dumps({"rulebook": [{"rule.py:x": {}}]}), agent_given=True
        )
