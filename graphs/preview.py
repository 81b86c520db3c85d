"""Seeing a prompt without paying for it."""

import json
from dataclasses import dataclass
from typing import Unpack

from ..agents.models import Format, Message, ModelLike, Models, RunModel, ScriptedModel
from ..agents.risk.rulebook import RulebookLike
from ..agents.trace import Trace
from ..sim import Settings, Simulation, load
from ..sim.data import DataSource
from ..sim.data.feeds import FeedSources
from ..sim.errors import AgentError, SettingError
from ..sim.settings import TradingKeywords, When
from ..tools import Mask
from ..tools.masking.names import AliasesLike
from .agent_kinds import AgentLike, uses_model
from .registry import build_agent
from .runtime.prepare import prepare


@dataclass(frozen=True)
class Prompt:
    """One request to a model."""

    node: str
    messages: list[Message]
    settings: dict[str, object]
    """The answer's schema and the tools, as they are sent."""

    def __str__(self) -> str:
        return "\n\n".join(f"[{self.node}: {m['role']}]\n{m['content']}" for m in self.messages)


class Preview(list[Prompt]):
    """The requests of one decision, in order. Printing it shows their text."""

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self))


def preview(
    agent: AgentLike,
    data: DataSource,
    *,
    at: When,
    format: Format = "schema",
    rulebook: RulebookLike | None = None,
    mask: bool = True,
    aliases: AliasesLike | None = None,
    feeds: "FeedSources | None" = None,
    benchmark: "DataSource | None" = None,
    **settings: Unpack[TradingKeywords],
) -> Preview:
    """The prompts of a run's first decision, were it to start on the first bar from `at`.

    No model is asked and nothing is stored. Where one model's reply is part of the next one's
    prompt, a stand-in takes its place. `format="text"` shows what a text-only model is sent.
    """
    agent = build_agent(agent)
    if not uses_model(agent):
        raise SettingError("The agent asks no model, so it has no prompt to preview.")
    checked, trace = Settings.of(**{**settings, "start": at, "limit": 1}), Trace()
    market = load(data, feeds=feeds, benchmark=benchmark, start=checked.start, end=checked.end)
    stand_in = ScriptedModel("HOLD", name="preview", format=format)
    models = _OneModel(stand_in, trace=trace, dry_run=True)
    ready = prepare(agent, models=models, trace=trace, rulebook=rulebook, mask=Mask(mask, aliases))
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

    def role(self, name: str, own: "ModelLike | None" = None) -> RunModel:
        return super().role(name)
