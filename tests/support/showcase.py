"""A small suite whose decisions cover every status, and in which every text is hostile."""

import re

from tradetrial import evals
from tradetrial.agents.models import Reply, ScriptedModel, ToolCall
from tradetrial.sim import load, sample

SCRIPT = "<script>window.pwned=1</script><img src=//outside.invalid/x onerror=window.pwned=1>"
HOSTILE = f"=1+1 </script></template>{SCRIPT} \x1b[2J\x1b]0;x\x07 \u202e {{{{ 7*7 }}}}"
SYMBOL = "<b>A&B"
SUITE = f"study {SCRIPT}"

# Weekly decisions of early 2012, by the number of their bar.
TUNED, TOOL, SOLD, VETOED, ERROR, STOPPED = 0, 4, 13, 18, 23, 28


def script(request):
    text = "\n".join(str(each.get("content")) for each in request.messages[1:])
    if request.schema and "lessons" in request.schema["properties"]:
        return {"lessons": [f"Lesson {len(text) % 2} {HOSTILE}"]}
    bar = int(re.findall(r"Now: bar (\d+)", text)[-1])
    if bar == ERROR:
        return HOSTILE
    if bar == TOOL and request.messages[-1]["role"] != "tool":
        return Reply(tool_calls=[ToolCall("1", "rsi", '{"symbol": "ASSET_1"}')], reasoning="Zebra")
    order, confidence = {
        TUNED: ({"action": "buy", "weight": 0.9, "stop_loss": 0.05}, 0.9),
        SOLD: ({"action": "sell"}, 0.9),
        VETOED: ({"action": "buy", "weight": 0.3}, 0.1),
        STOPPED: ({"action": "buy", "weight": 0.4, "stop_loss": 0.02}, 0.9),
    }.get(bar, ({"action": "hold"}, 0.9))
    orders = [{"symbol": "ASSET_1", **order}]
    why = f"{HOSTILE} ASSET_1 on bar {bar}."
    return {"reasoning": why, "confidence": confidence, "orders": orders}


def build(store):
    """Run the suite, and give the id of the first run of each row by its name."""
    prices = load({SYMBOL: sample().frame("AAPL").loc["2011-10":]})
    rules = [{"MinConfidence": 0.5}, {"MaxWeight": 0.5}]
    agents = [
        {"agent": "hybrid", "name": "gated", "rulebook": rules},
        {"agent": "hybrid", "name": "free", "rulebook": "none"},
    ]
    suite = {"name": SUITE, "description": HOSTILE, "data": prices, "agents": agents, "repeats": 2}
    suite |= {"start": "2012-01", "end": "2012-03", "models": [ScriptedModel(script)]}
    found = evals.evaluate(suite, store=store)
    assert found.passed, found.failures
    return {each.name.partition(" /")[0]: each.run_id for each in reversed(found.runs)}
