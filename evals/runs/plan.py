"""A plan is all that decides a run's result. It can be stored, read back and changed."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, cast

from ...agents.fingerprint import fingerprint, own_source
from ...agents.models import Models, ModelSpec, ScriptedModel, identify, models_from_json
from ...agents.models.roles import read_roles
from ...agents.models.sources import resolve
from ...agents.risk.rulebook import load_rulebook
from ...agents.trace import Trace
from ...agents.user_code import is_reference
from ...graphs.registry import (
    DESIGNS,
    build_agent,
    describe,
    rules_apart,
    uses_model,
    with_settings,
)
from ...graphs.runtime.handover import Leg, relay
from ...graphs.runtime.prepare import Prepared, prepare
from ...graphs.runtime.saved_proposals import SavedProposals, read_proposal, recorded
from ...sim.bar_data import cut
from ...sim.data import ReadOptions, load
from ...sim.errors import SettingError, unknown
from ...sim.market import Market
from ...sim.settings import Settings
from ...sim.values import read_count, read_switch
from ...tools.masking.names import read_names
from .lineage import ForkPoint, Parent

_PYTHON = "(a Python object)"
"""Stands in a stored spec for what only pickle could have saved."""

_TRAFFIC = ("api_key_env", "price", "concurrency", "timeout", "retries")

_ELSEWHERE = {
    "dry_run": "a function that takes the same arguments: dry_run(agent, data, ...)",
    "role_model": "roles={ROLE: MODEL}",
    "reply_format": "format=",
    "no_mask": "mask=False",
    "whole_shares": "fractional=False",
    "symbols": 'the second argument: load(["AAPL", "MSFT"])',
    "sample": 'the second argument: sample("AAPL")',
}
"""The few flags of `tradetrial run` that are no keyword."""


@dataclass(frozen=True, eq=False)
class Plan:
    """Make one with `plan` or `Run.plan`, and vary it with `dataclasses.replace`."""

    agent: Any
    market: Market
    settings: Settings
    model: Any = None
    roles: Mapping[str, Any] = field(default_factory=dict[str, Any])
    rulebook: Any = None
    """In place of the agent's own."""
    mask: bool = True
    aliases: Mapping[str, Any] | None = None
    repeat: int = 0
    callbacks: tuple[Any, ...] = ()
    parent: Parent | None = None
    turns: tuple[ForkPoint, ...] = ()
    """A fork's changes, oldest first."""

    def legs(self) -> list["Plan"]:
        """The plan as it stands at the start, and after each turn."""
        legs: list[Plan] = [replace(self, parent=None, turns=())]
        for turn in self.turns:
            legs.append(replace(legs[-1], **turn.changes))
        return legs

    def run_id(self) -> str:
        """The same for the same work, wherever and whenever it is done."""
        market, _ = cut(self.market, self.settings)
        parts: list[object] = [own_source(), self.agent, self.rulebook, market, self.repeat]
        parts.append(dict(self.settings))
        if models := self.models():
            parts += [models.identity(), self.mask, self.aliases if self.mask else None]
        parts += self.parent or ()
        for turn, leg in zip(self.turns, self.legs()[1:], strict=True):
            parts += [turn.time.isoformat(), turn.decision, leg.run_id()]
        return as_run_id(parts)

    def models(self, **options: Any) -> Models | None:
        """Models for one execution, or None for an agent that asks none, whatever was given."""
        if not any(uses_model(leg.agent) for leg in self.legs()):
            return None
        return Models(self.model, roles=self.roles, repeat=self.repeat, **options)

    def prepare(self, models: Models | None, trace: Trace) -> Prepared:
        """A fresh copy of the agent, behind its gate and mask."""
        if self.turns:
            turns = ForkPoint(datetime.min), *self.turns
            legs = [
                Leg(turn.time, leg.agent, leg._prepare_leg(models, trace), turn.decision)
                for turn, leg in zip(turns, self.legs(), strict=True)
            ]
            return relay(legs, trace)
        if isinstance(self.agent, SavedProposals):
            return recorded(self.agent, load_rulebook(self.rulebook), trace)
        return prepare(
            self.agent,
            models=models,
            trace=trace,
            rulebook=self.rulebook,
            mask=self.mask,
            aliases=self.aliases,
            callbacks=self.callbacks,
        )

    def _prepare_leg(self, models: Models | None, trace: Trace) -> Prepared:
        return self.prepare(models and models.with_models(self.model, self.roles), trace)

    def spec(self) -> dict[str, Any]:
        """The plan as JSON, without its market. It holds no key, no code and no pickle."""
        own_code = [key for key, value in self.settings if callable(value)]
        settings = self.settings.model_dump(mode="json", exclude=set(own_code))
        rulebook = None if self.rulebook is None else self.rulebook.to_json()
        turns = [
            {
                "time": turn.time.isoformat(),
                "changes": list(turn.changes),
                "decision": turn.decision and json.dumps(turn.decision.to_dict()),
                "plan": leg.spec(),
            }
            for turn, leg in zip(self.turns, self.legs()[1:], strict=True)
        ]
        derived = {"parent": self.parent, "turns": turns} if self.parent else {}
        return derived | {
            "agent": described(self.agent),
            "settings": settings | dict.fromkeys(own_code, _PYTHON),
            "models": (models := self.models()) and models.to_json(),
            "rulebook": _PYTHON if rulebook is None and self.rulebook is not None else rulebook,
            "mask": self.mask,
            "aliases": self.aliases,
            "repeat": self.repeat,
        }

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any], market: Market, **given: Any) -> "Plan":
        """The plan that `spec` came from. `given` replaces its agent, rulebook or settings."""
        saved, (model, roles) = spec["agent"], models_from_json(spec["models"])
        values = {"rulebook": spec["rulebook"], **spec["settings"]}
        trades = "saved" not in saved or saved["saved"]["steers"]
        values["agent"] = _PYTHON if trades and saved["settings"] is None else None
        turns = tuple(_turn(each, market, values, given) for each in spec.get("turns", ()))
        values |= {key: value for key, value in given.items() if value is not None}
        if missing := [key for key, value in values.items() if _is_placeholder(value)]:
            raise SettingError(
                f"The run's {missing[0]} was a Python object, and the store keeps no code. "
                f"Pass it again, as {missing[0]}= in Python"
                + (f" or with --{missing[0]}." if missing[0] in ("agent", "rulebook") else ".")
            )
        agent, rulebook = values.pop("agent"), values.pop("rulebook")
        if trades and agent is None:
            agent = build_agent(saved["name"], saved["settings"])
        return cls(
            agent=SavedProposals.from_json(saved, agent) if "saved" in saved else _agent(agent),
            market=market,
            settings=Settings.of(**values),
            model=model,
            roles=roles,
            rulebook=None if rulebook is None else load_rulebook(rulebook),
            mask=spec["mask"],
            aliases=spec["aliases"],
            repeat=spec["repeat"],
            parent=Parent(*spec["parent"]) if "parent" in spec else None,
            turns=turns,
        )


def plan(
    agent: Any,
    data: Any,
    *,
    set: Mapping[str, Any] | None = None,
    model: Any = None,
    roles: Mapping[str, Any] | None = None,
    rulebook: Any = None,
    mask: bool = True,
    aliases: Any = None,
    repeat: int | str = 0,
    feeds: Any = None,
    benchmark: Any = None,
    callbacks: Any = (),
    **settings: Any,
) -> Plan:
    """Check the arguments of `run`, and load its data. Nothing is asked or stored."""
    reading = {key: settings.pop(key) for key in ReadOptions.model_fields if key in settings}
    sampling = {key: settings.pop(key) for key in ModelSpec.model_fields if key in settings}
    for key in sorted(settings.keys() - Settings.model_fields.keys()):
        if key in _ELSEWHERE:
            raise SettingError(f"In Python, {key} is {_ELSEWHERE[key]}.")
        fields = (name for each in (Settings, ModelSpec, ReadOptions) for name in each.model_fields)
        raise SettingError(unknown("setting", key, [*fields, *(plan.__kwdefaults__ or ())]))
    checked = Settings.of(**settings)
    repeat, mask = read_count("repeat", repeat, 0), read_switch("mask", mask)
    model = with_sampling(model, sampling)
    set, rulebook = rules_apart(set or {}, rulebook)
    agent = _agent(agent, set)
    model = None if model is None else resolve(model)
    roles = read_roles(roles or {}, model)
    check_roles(agent, roles)
    rulebook = None if rulebook is None else load_rulebook(rulebook)
    aliases = None if aliases is None else read_names(aliases)
    span = {"start": checked.start, "end": checked.end}
    market = load(data, feeds=feeds, benchmark=benchmark, **span, **reading)
    return Plan(
        agent,
        market,
        checked,
        model,
        roles,
        rulebook,
        mask,
        aliases,
        repeat,
        tuple(callbacks),
    )


def as_run_id(parts: object) -> str:
    digest = bytes.fromhex(fingerprint(parts, _model_identity))
    # Not hexadecimal, since a spreadsheet takes an id such as 1234e5 for a number.
    return base64.b32encode(digest)[:12].decode().lower()


def described(agent: Any) -> dict[str, Any]:
    if isinstance(agent, SavedProposals):
        return agent.to_json()
    name, settings = describe(agent)
    label = name
    if is_reference(name):
        # Replay may be called from any folder.
        label, name = Path(name).name, str(Path(name).expanduser().absolute())
    return {"label": label, "name": name, "settings": settings}


def _turn(
    saved: Mapping[str, Any], market: Market, first: Mapping[str, Any], given: dict[str, Any]
) -> ForkPoint:
    """A stored turn. It takes out of `given` a Python object that it lacks and `first` does not."""
    spec = saved["plan"]
    lacks = {"agent": spec["agent"]["settings"] is None, "rulebook": spec["rulebook"] == _PYTHON}
    passed: dict[str, Any] = {"agent": "cash", "rulebook": "none", "commission": 0, "slippage": 0}
    for key in lacks.keys() & saved["changes"]:
        passed[key] = given.pop(key, None) if lacks[key] and first[key] != _PYTHON else None
    leg = Plan.from_spec(spec, market, **passed)
    return ForkPoint(
        datetime.fromisoformat(saved["time"]),
        {key: getattr(leg, key) for key in saved["changes"]},
        saved["decision"] and read_proposal(saved["decision"]),
    )


def with_sampling(model: Any, sampling: Mapping[str, Any]) -> Any:
    """`model` with some fields of `ModelSpec` set."""
    if not sampling:
        return model
    if not isinstance(model, str | Mapping | ModelSpec):
        raise SettingError(f"{next(iter(sampling))} needs a model that is given by its name.")
    return ModelSpec.of(cast(Any, model), **sampling)


def _agent(agent: Any, settings: Mapping[str, Any] | None = None) -> Any:
    if isinstance(agent, str):
        return build_agent(agent, settings)
    return with_settings(agent, settings) if settings else agent


def check_roles(agent: Any, roles: Mapping[str, Any]) -> None:
    """A mistyped role would run on the default model. Only a built-in design's roles are known."""
    if roles and type(agent) in DESIGNS.values():
        known = list(agent.roles | {"reflection": None})
        for role in roles.keys() - known:
            raise SettingError(unknown("role", role, known))


def _is_placeholder(value: object) -> bool:
    return isinstance(value, str) and value == _PYTHON


def _model_identity(value: Any) -> Any:
    """A model inside an agent counts by what decides its replies, and not by its key or price."""
    kind = cast("type[object]", type(value))
    if kind in (ModelSpec, ScriptedModel) or (
        hasattr(kind, "_generate") and hasattr(kind, "bind_tools")
    ):
        return json.dumps(identify(value), sort_keys=True)
    if kind is dict and isinstance(value.get("model"), str):
        return {key: each for key, each in value.items() if key not in _TRAFFIC}
    return value
