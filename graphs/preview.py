"""Seeing a prompt without paying for it."""

import json
from dataclasses import dataclass
from typing import Any

from ..agents.models import Models, ScriptedModel
from ..agents.trace import Trace
from ..sim import Settings, Simulation, load
from ..sim.errors import AgentError, SettingError
from .registry import build_agent
from .runtime.prepare import prepare, uses_model


@dataclass(frozen=True)
class Prompt:
    node: str
    messages: list[dict[str, Any]]
    settings: dict[str, Any]
    """The answer's schema and the tools, as they are sent."""

    def __str__(self) -> str:
        return "\n\n".join(f"[{self.node}: {m['role']}]\n{m['content']}" for m in self.messages)


class Preview(list[Prompt]):
    """The requests of one decision, in order. Printing it shows their text."""

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self))


def preview(
    agent: Any,
    data: Any,
    *,
    at: Any,
    format: Any = "schema",
    rulebook: Any = None,
    mask: bool = True,
    aliases: Any = None,
    feeds: Any = None,
    benchmark: Any = None,
    **settings: Any,
) -> Preview:
    """The prompts of a run's first decision, were it to start on the first bar from `at`.

    No model is asked and nothing is stored. Where one model's reply is part of the next one's
    prompt, a stand-in takes its place. `format="text"` shows what a text-only model is sent.
    """
    agent = build_agent(agent) if isinstance(agent, str) else agent
    if not uses_model(agent):
        raise SettingError("The agent asks no model, so it has no prompt to preview.")
    checked, trace = Settings.of(**settings | {"start": at, "limit": 1}), Trace()
    market = load(data, feeds=feeds, benchmark=benchmark, start=checked.start, end=checked.end)
    stand_in = ScriptedModel("HOLD", name="preview", format=format)
    models = _OneModel(stand_in, trace=trace, dry_run=True)
    ready = prepare(
        agent, models=models, trace=trace, rulebook=rulebook, mask=mask, aliases=aliases
    )
    try:
        ready.run(Simulation(market, checked))
    except AgentError:
        # A user's node may make nothing of the stand-in's reply, and its prompt is still wanted.
        if not trace.model_calls:
            raise
    calls = trace.model_calls
    return Preview(Prompt(c.node, json.loads(c.prompt), json.loads(c.settings)) for c in calls)


class _OneModel(Models):
    """Every role gets the stand-in, whatever model its part names."""

    def role(self, name: str, own: Any = None) -> Any:
        return super().role(name)
