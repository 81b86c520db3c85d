"""All that decides a market's result, read from a file or from arguments."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, TypedDict, TypeVar, Unpack, cast

from pydantic import BaseModel, Field, ValidationError

from ...agents.models import ModelLike, Models, ModelSpec, models_from_json
from ...agents.models.registry import ModelsJson
from ...agents.models.roles import read_roles
from ...agents.models.sources import ModelSource
from ...agents.models.spec import ModelKeywords
from ...graphs.auction.simulation import Team
from ...graphs.design import Design
from ...graphs.overrides import is_mapping
from ...sim.auction import PRESETS, Event, Terms
from ...sim.errors import SettingError, invalid, unknown
from ...sim.values import Count
from ...sim.yaml_files import read_yaml
from ..runs.plan import ModelAccess, with_sampling
from ..runs.run_id import as_run_id, own_source
from .teams import MOST_TRADERS, TeamJson, read_team, team_from_json, team_to_json

MOST_TURNS = 5_000_000
"""Traders times rounds."""
MOST_DECISIONS = 200_000
"""The same, of those that are no rule traders."""
MOST_REPEATS = 1_000

M = TypeVar("M", bound=BaseModel)


MarketSource = str | os.PathLike[str] | Mapping[str, object]
"""A YAML file, a preset's name, or a mapping of a market's keys."""


class MarketKeywords(ModelKeywords, total=False):
    """The keys of a market, as keyword arguments. Here `seed` is the market's own."""

    rounds: int | str | None
    dividends: float | Sequence[float] | None
    buyback: float | None
    interest: float | str | None
    opening_price: float | None
    events: Sequence[Event | Mapping[str, object]] | None
    board: bool | None
    show_value: bool | None
    preset: str | None
    traders: Sequence[object] | None
    """Each is a mapping of a team's keys, or an agent."""
    repeats: int | str | None
    name: str | None
    model: "ModelLike | None"
    roles: Mapping[str, object] | None
    """Teams' own models, by team."""


class AuctionSpec(TypedDict):
    """A market's plan, as its `spec.json` has it. It holds no key, no code and no pickle."""

    terms: dict[str, Any]
    teams: list[TeamJson]
    models: ModelsJson | None
    repeat: int


@dataclass(frozen=True, eq=False)
class AuctionPlan:
    """One repeat of a market of agents."""

    terms: Terms
    teams: tuple[Team, ...]
    model: "ModelLike | ModelSource | None" = None
    roles: "Mapping[str, ModelLike | ModelSource]" = field(
        default_factory=dict[str, "ModelLike | ModelSource"]
    )
    """Teams' own models, by team."""
    repeat: int = 0

    def experiment(self) -> str:
        """What all repeats of the market share."""
        models = self.models()
        return as_run_id(
            [own_source(), self.terms.model_dump(), self.teams, models and models.identity()]
        )

    def models(self, **access: Unpack[ModelAccess]) -> Models | None:
        """Models for one execution, or None if no team asks one."""
        if all(team.kind != "llm" for team in self.teams):
            return None
        return Models(self.model, roles=self.roles, repeat=self.repeat, **access)

    def spec(self) -> AuctionSpec:
        """The plan as JSON."""
        return {
            "terms": self.terms.model_dump(mode="json"),
            "teams": [team_to_json(team) for team in self.teams],
            "models": (models := self.models()) and models.to_json(),
            "repeat": self.repeat,
        }

    @classmethod
    def from_spec(cls, spec: AuctionSpec, given: Mapping[str, object]) -> "AuctionPlan":
        """`given` is the `agent` and `rulebook` that the store could not keep."""
        for key in sorted(given.keys() - {"agent", "rulebook"}):
            raise SettingError(unknown("argument", key, ("agent", "rulebook")))
        model, roles = models_from_json(spec["models"])
        return cls(
            Terms(**spec["terms"]),
            tuple(team_from_json(each, **given) for each in spec["teams"]),
            model,
            roles,
            spec["repeat"],
        )


class _Keys(BaseModel, extra="ignore"):
    """A market's keys, other than its terms and its model's settings."""

    preset: str = "ssw"
    traders: Annotated[list[object], Field(min_length=1, max_length=1_000)] | None = None
    repeats: Annotated[Count, Field(ge=1, le=MOST_REPEATS)] = 1
    name: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    roles: dict[str, object] = Field(default_factory=dict[str, object])
    events: list[object] = Field(default_factory=list[object])


_KNOWN = (*Terms.model_fields, *_Keys.model_fields, *ModelSpec.model_fields)


def plan_auction(
    source: MarketSource | None, given: Mapping[str, object]
) -> tuple[list[AuctionPlan], str | None]:
    """A plan for each repeat, and the name of their runs. `given` replaces the source's keys."""
    if isinstance(source, str) and source in PRESETS:
        source = {"preset": source}
    given = {key: each for key, each in given.items() if each is not None}
    if not isinstance(source, str | os.PathLike):
        if source is not None and not is_mapping(cast(object, source)):
            raise SettingError("A market is a YAML file, a preset's name or a mapping of its keys.")
        return _plans({**(source or {}), **given}, Path())
    path = Path(source).expanduser()
    content: object = read_yaml(path, "market")
    try:
        if not is_mapping(content):
            raise SettingError("It must hold keys, such as rounds: and traders:.")
        dropped = _replaced_with(given.get("model"))
        return _plans({k: v for k, v in content.items() if k not in dropped} | given, path.parent)
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from None


def _replaced_with(model: object) -> set[str]:
    """A file's server, key and price belong to its own model, and go when that is replaced."""
    if model is None:
        return set()
    return {"base_url", "api_key_env", "price", *(model if is_mapping(model) else ())} - {"seed"}


def _checked(kind: type[M], values: object) -> M:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise invalid(error, kind.model_fields) from None


def _plans(values: dict[str, object], folder: Path) -> tuple[list[AuctionPlan], str | None]:
    for key in values:
        if key not in _KNOWN:
            raise SettingError(unknown("key", key, _KNOWN))
    ready = "traders" not in values
    if ready:
        usual = read_yaml(Path(__file__).with_name("default_traders.yaml"), "market")
        values = cast(dict[str, object], usual) | values
    values = {key: each for key, each in values.items() if each is not None}
    keys, model = _checked(_Keys, values), _model(values)
    if keys.traders is None:
        raise SettingError("It lists no traders. Write one a line, such as: - rule: value")
    terms = _terms(keys, values)
    value = terms.payouts().value(terms.rounds, terms.interest) / 100
    teams, roles = list[Team](), dict[str, object]()
    for number, entry in enumerate(keys.traders, 1):
        persona = entry.get("persona") if ready and is_mapping(entry) else None
        if persona and not (model or persona in keys.roles):
            continue
        try:
            team, own = read_team(entry, value, folder, {each.name for each in teams})
        except SettingError as error:
            raise SettingError(f"Entry {number} of traders: {error}") from None
        teams.append(team)
        roles |= {} if own is None else {team.name: own}
    plan = AuctionPlan(terms, tuple(teams), model, read_roles(roles | keys.roles, model))
    _check(plan)
    return [replace(plan, repeat=repeat) for repeat in range(keys.repeats)], keys.name


def _model(values: Mapping[str, object]) -> "ModelLike | None":
    """The default model with its settings. `seed` is the market's."""
    named = ModelSpec.model_fields.keys() - {"model", "seed"}
    sampling = {key: each for key, each in values.items() if key in named}
    return with_sampling(cast("ModelLike | None", values.get("model")), sampling)


def _terms(keys: _Keys, values: Mapping[str, object]) -> Terms:
    if keys.preset.lower() not in PRESETS:
        raise SettingError(unknown("preset", keys.preset, PRESETS))
    own = {key: each for key, each in values.items() if key in Terms.model_fields}
    events: list[Event] = []
    for number, event in enumerate(keys.events, 1):
        try:
            events.append(_checked(Event, event))
        except SettingError as error:
            raise SettingError(f"Entry {number} of events: {error}") from None
    return _checked(Terms, PRESETS[keys.preset.lower()] | own | {"events": events})


def _check(plan: AuctionPlan) -> None:
    rounds, traders = plan.terms.rounds, sum(team.count for team in plan.teams)
    deciding = sum(team.count for team in plan.teams if team.kind != "rule")
    if not 2 <= traders <= MOST_TRADERS:
        raise SettingError(f"A market has 2 to {MOST_TRADERS:,} traders, and this has {traders:,}.")
    for count, most, who in (traders, MOST_TURNS, ""), (deciding, MOST_DECISIONS, "LLM or own "):
        if count * rounds > most:
            raise SettingError(
                f"{count:,} {who}traders for {rounds:,} rounds is over the limit of {most:,} turns."
            )
    asking = [team for team in plan.teams if team.kind == "llm"]
    for role in plan.roles.keys() - {team.name for team in asking}:
        raise SettingError(unknown("team with a model", role, [team.name for team in asking]))
    models = plan.models()
    for team in asking:
        own = team.agent.analyst.model if isinstance(team.agent, Design) else None
        if models and not (plan.model or own or team.name in plan.roles):
            raise SettingError(
                f"The team {team.name} needs a model. Pass one with --model, such as local or "
                "openai:gpt-5-mini, or give the team its own."
            )
