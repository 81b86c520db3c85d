"""Running agents behind the gate and the mask, with no store."""

import json
from dataclasses import dataclass

from support.markets import FREE, market
from tradetrial.agents import Rulebook, ScriptedModel
from tradetrial.agents.models import Models, Reply, ToolCall
from tradetrial.agents.trace import Trace
from tradetrial.graphs.runtime.prepare import prepare
from tradetrial.sim import Result, Settings, Simulation, sample
from tradetrial.tools import Mask

HOLD = {"reasoning": "Nothing to do.", "confidence": 0.5, "orders": []}


@dataclass
class Played:
    result: Result
    trace: Trace
    mask: Mask | None

    @property
    def statuses(self):
        return list(self.result.decisions["status"])

    def said(self, verdict):
        return [(row.rule, row.reason) for row in self.trace.rulings if row.verdict == verdict]

    def prompts(self, node="analyst"):
        """The text of each request that a node sent."""
        sent = [json.loads(call.prompt) for call in self.trace.model_calls if call.node == node]
        return ["\n".join(message["content"] for message in each) for each in sent]

    @property
    def everything_sent(self):
        return "\n".join(call.prompt + call.settings for call in self.trace.model_calls)


def answer(action="buy", symbol="ASSET_1", confidence=0.9, **fields):
    order = {"symbol": symbol, "action": action, **fields}
    return {"reasoning": "It looks right.", "confidence": confidence, "orders": [order]}


def calls(name, /, **arguments):
    return Reply(tool_calls=[ToolCall("call_1", name, json.dumps(arguments))])


def trial(agent, script=HOLD, data=None, *, rulebook=None, mask=True, aliases=None, **settings):
    """By default, on AAPL in 2012."""
    if data is None:
        data, settings = sample(), {"start": "2012", "end": "2012"} | settings
    model = script if isinstance(script, ScriptedModel) else ScriptedModel(script)
    trace, callbacks = Trace(), settings.pop("callbacks", ())
    options = {"rulebook": rulebook, "mask": Mask(mask, aliases), "callbacks": callbacks}
    ready = prepare(agent, models=Models(model, trace=trace), trace=trace, **options)
    return Played(ready.run(Simulation(data, Settings.of(**settings))), trace, ready.mask)


def gated(rules, script, bars=(100,) * 6, **settings):
    """Answer on each bar what `script` holds for it, with 10,000 of cash and no costs."""
    data = market(bars if isinstance(bars, dict) else list(bars))
    settings = {"cash": 10_000} | FREE | settings
    return trial(
        lambda view: script.get(view.bar), data=data, rulebook=Rulebook(*rules), **settings
    )


def held(result):
    """Each symbol's signed shares at the end."""
    fills = result.fills
    signed = fills["shares"].where(fills["side"] == "buy", -fills["shares"])
    return {key: n for key, n in signed.groupby(fills["symbol"]).sum().round(6).items() if n}
