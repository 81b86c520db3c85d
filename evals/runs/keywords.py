"""The groups of keyword arguments that `run` and its relatives take."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, TypedDict

from ...agents.models import Budget, ModelLike
from ...agents.models.spec import ModelKeywords
from ...agents.risk.rulebook import RulebookLike
from ...graphs.agent_kinds import AgentLike
from ...graphs.overrides import Overrides
from ...sim.data import DataSource, RiskFreeSource
from ...sim.data.feeds import FeedSources
from ...sim.data.options import ReadKeywords
from ...sim.settings import CommissionLike, SettingsKeywords, SlippageLike, TradingKeywords, When
from ...tools.masking.names import AliasesLike

if TYPE_CHECKING:
    from langchain_core.callbacks import BaseCallbackHandler

StoreLike = str | PathLike[str]
"""A store's folder, or an open `Store`."""

MaxCost = float | str | Budget | None
"""The most dollars to pay. Runs that are given the same `Budget` share it."""


class ConditionKeywords(TradingKeywords, ModelKeywords, ReadKeywords, total=False):
    """The options of `plan`, other than the model, the start and the number of decisions."""

    set: Overrides | None
    """Changes to the agent's settings, such as `{"analyst.persona": "cautious"}`."""
    roles: Mapping[str, object] | None
    """A role's own model or setting: `{"reflection": "local", "analyst.seed": 1}`."""
    rulebook: RulebookLike | None
    """In place of the agent's own."""
    mask: bool
    aliases: AliasesLike | None
    """Other names of each symbol, to mask in the text of feeds."""
    repeat: int | str
    """Another number takes a fresh sample of the model's replies."""
    feeds: "FeedSources | None"
    benchmark: "DataSource | None"
    risk_free: "RiskFreeSource | None"
    """What cash earns: a yearly rate such as `"4%"`, or a file or Series of rates."""
    callbacks: "Sequence[BaseCallbackHandler]"
    """LangChain callbacks, which every node is given."""


class DecisionKeywords(ConditionKeywords, total=False):
    """The options of `plan`, other than the start and the number of decisions."""

    model: "ModelLike | None"


class PlanKeywords(DecisionKeywords, total=False):
    """All the options of `plan` and `run`."""

    start: When | None
    limit: int | str | None


class OwnCosts(TypedDict, total=False):
    """A run's cost functions. They are Python objects, which the store does not keep."""

    commission: CommissionLike | None
    slippage: SlippageLike | None


class OwnCode(OwnCosts, total=False):
    """All the Python objects of a stored run, to pass again."""

    agent: "AgentLike | None"
    rulebook: RulebookLike | None


class PlanChanges(SettingsKeywords, total=False):
    """What to replace in a stored run's plan."""

    agent: "AgentLike | None"
    rulebook: RulebookLike | None
