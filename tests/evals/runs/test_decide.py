import asyncio
import importlib
import json
from pathlib import Path

import pytest

from support.kit import answer
from support.server import Server
from tradetrial.evals import decide, run
from tradetrial.sim import TradetrialError, sample

LISTED = json.loads((Path(__file__).parents[3] / "langgraph.json").read_text())["graphs"]
REPLY = answer(weight=1) | {"report": "Fine."}


def test_one_decision_is_shown_whole_and_paid_for_once(tmp_path):
    with Server(REPLY) as server:
        options = {"model": server.model(), "store": tmp_path}
        made = decide("hybrid", sample(), at="2012-06-02", **options)
        decide("hybrid", sample(), at="2012-06-02", **options)
        assert len(server.requests) == 1
        run("hybrid", sample(), start="2012-06-02", limit=2, **options)
        assert len(server.requests) == 2
    assert (str(made.time.date()), made.status) == ("2012-06-04", "tuned")
    assert made.approved["orders"][0]["weight"] == 0.5


def test_a_decision_that_cannot_be_paid_for_is_an_error(tmp_path):
    with Server(REPLY) as server, pytest.raises(TradetrialError, match="max-cost"):
        decide(
            "hybrid",
            sample(),
            at="2012",
            model=server.model(price="9,9"),
            max_cost=1e-9,
            store=tmp_path,
        )


@pytest.mark.parametrize("name", LISTED)
def test_each_graph_for_studio_makes_a_decision_from_its_settings(name, tmp_path):
    module, _, attribute = LISTED[name].partition(":")
    graph = getattr(importlib.import_module(module), attribute)
    assert {"data", "at", "model"} <= graph.get_context_jsonschema()["properties"].keys()
    with Server(REPLY | {"strategy": "dip" if name == "tuner" else "grid"}) as server:
        chosen = {"model": "openai:scripted", "base_url": server.url, "store": str(tmp_path)}
        state = asyncio.run(graph.ainvoke({}, context=chosen))
    assert graph.name == name
    assert "proposal" in graph.get_output_jsonschema()["properties"]
    assert state["decision"].status in ("ok", "tuned")
