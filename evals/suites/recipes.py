"""A suite's agents, models and variants as they were written, before they are crossed."""

import dataclasses
import inspect
import itertools
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from ...agents.models import ModelSpec
from ...agents.models.sources import resolve
from ...agents.risk.rulebook import load_rulebook
from ...agents.setting_values import guess
from ...agents.user_code import is_reference
from ...graphs.agent_kinds import uses_model
from ...graphs.overrides import rules_apart, with_settings
from ...graphs.registry import AGENTS, build_agent, describe
from ...sim.errors import SettingError
from ..runs.keywords import StoreLike
from ..runs.lookup import open_run
from . import values
from .entries import model_name, unique
from .keys import AGENT, MODEL, RUN, SAMPLING, SUITE, picked, read_keys, spelled

MOST_ENTRIES = 200


@dataclass(frozen=True)
class Recipe:
    """How to make an agent and its rulebook. Another process can follow it, and load the files."""

    source: Any
    """A name, `FILE.py:NAME`, or the agent itself."""
    settings: Mapping[str, Any] = field(default_factory=dict[str, Any])
    rulebook: Any = None
    part: str | None = None
    """The name of the agent's strategy that is wanted in its place."""

    def agent(self, store: StoreLike) -> Any:
        agent, settings = self.source, rules_apart(self.settings, self.rulebook)[0]
        if isinstance(agent, str):
            agent = build_agent(agent, settings, lambda run: open_run(run, store=store))
        elif settings and not dataclasses.is_dataclass(agent):
            raise SettingError(f"{label(agent)} is no dataclass, so the suite cannot change it.")
        elif settings:
            agent = with_settings(agent, settings)
        return strategies(agent)[self.part] if self.part else agent

    def build(self, store: StoreLike) -> tuple[Any, Any]:
        agent = self.agent(store)
        given = rules_apart(self.settings, self.rulebook)[1]
        rulebook = None if given is None else load_rulebook(given)
        # To a rule strategy no rules and no rulebook are the same, and must be the same run.
        return agent, rulebook if uses_model(agent) or (rulebook and rulebook.rules) else None


def strategies(agent: Any) -> dict[str, Any]:
    """The rule strategies that a tuner or a commander steers, by name."""
    if type(agent) is AGENTS["tuner"]:
        return {describe(agent.strategy)[0]: agent.strategy}
    return dict(agent.strategies) if type(agent) is AGENTS["commander"] else {}


def label(source: Any) -> str:
    name = source if isinstance(source, str) else describe(source)[0]
    return Path(name).name if is_reference(name) else name


def setting_names(agent: Any) -> list[str]:
    if not dataclasses.is_dataclass(agent):
        kind = cast("type[object]", type(agent))
        coded = hasattr(agent, "decide") or hasattr(agent, "signals")
        return list(inspect.signature(kind).parameters) if coded else []
    return [each.name for each in dataclasses.fields(agent)]


def read_agent(given: Any) -> dict[str, Any]:
    """`NAME`, `{NAME: {SETTING: VALUE}}`, `{agent: NAME, ...}`, or from Python an agent."""
    if given is None or isinstance(given, int | float | list):
        raise SettingError(f"Bad value {given!r:.60} for an agent: give its name, such as hybrid.")
    if not isinstance(given, Mapping):
        return {"agent": given}
    keys = cast(Mapping[Any, Any], given)
    if len(keys) == 1 and spelled(name := next(iter(keys))) not in AGENT:
        return {"agent": str(name), "set": values.settings(keys[name], str(name))}
    named = keys.get("agent", keys.get("name"))
    kind = AGENTS.get(named) if isinstance(named, str) else None
    for key in setting_names(kind) if kind else ():
        if key in keys and key not in AGENT:
            raise SettingError(f"{key} is a setting of {named}. Write it as set: {{{key}: ...}}.")
    own = read_keys(keys, AGENT, "agent")
    if "agent" not in own and (kind or is_reference(named)):
        own["agent"] = own.pop("name")
    if "agent" not in own:
        raise SettingError("An agent that is written as a mapping needs agent: NAME.")
    inner = read_agent(own["agent"])
    return own | inner | ({"set": inner["set"] | own.get("set", {})} if "set" in inner else {})


def said(keys: Mapping[str, Any]) -> str:
    """Settings in a few words, such as `memory=false, fast=5`."""

    def word(value: Any) -> str:
        if isinstance(value, bool) or value is None:
            return str(value).lower()
        text = str(value) if type(value) in (str, int, float, list, dict) else label(value)
        text = Path(text).name if Path(text).is_absolute() else " ".join(text.split())
        return text if len(text) <= 24 else f"{text[:21]}..."

    flat = {key: guess(each) for key, each in keys.get("set", {}).items()}
    flat |= {key: each for key, each in keys.items() if key != "set"}
    # An address may hold a password.
    return ", ".join(key if "url" in key else f"{key}={word(each)}" for key, each in flat.items())


def read_variants(given: Any) -> list[dict[str, Any]]:
    """A mapping of lists gives every combination. A list gives the plain run, and then each."""
    if isinstance(given, Mapping):
        varied = values.mapping(cast(object, given), "vary")
        axes = {key: values.listed(each) for key, each in varied.items()}
        if not 0 < math.prod(map(len, axes.values())) <= MOST_ENTRIES:
            raise SettingError(f"vary must give from 1 to {MOST_ENTRIES} combinations.")
        given = [dict(zip(axes, each, strict=True)) for each in itertools.product(*axes.values())]
        return [_variant(each) for each in given]
    return [{}, *(_variant(values.mapping(each, "vary")) for each in values.listed(given))]


def _variant(given: dict[str, Any]) -> dict[str, Any]:
    """A key that is not one of `run`'s is a setting of the agent."""
    known = ("name", *RUN)
    for key in given:
        if spelled(key) in (*SUITE, "agent", "model") and spelled(key) not in known:
            raise SettingError(f"{key} cannot be varied. List agents, models, markets or periods.")
    own = read_keys({key: v for key, v in given.items() if spelled(key) in known}, known, "variant")
    others = {key: value for key, value in given.items() if spelled(key) not in known}
    return own | {"set": own.get("set", {}) | values.settings(others, "vary")}


@dataclass(frozen=True)
class Contender:
    """One of the suite's models."""

    model: Any
    name: str
    cutoff: str | None

    def with_keys(self, keys: Mapping[str, Any]) -> Any:
        """The model under an agent's or a variant's own sampling settings."""
        if not isinstance(self.model, ModelSpec):
            return self.model
        return _spec(dict(self.model), picked(keys, SAMPLING))


def _spec(shared: Mapping[str, Any], own: Mapping[str, Any]) -> ModelSpec:
    """A key goes only to the server that it was given for."""
    local = str(own.get("model")).partition(":")[0].lower() == "local"
    apart = ("base_url", "api_key_env") if local or "base_url" in own else ()
    return ModelSpec.of({key: each for key, each in shared.items() if key not in apart} | dict(own))


def read_models(keys: Mapping[str, Any]) -> list[Contender]:
    found: list[tuple[Any, dict[str, Any]]] = []
    for given in values.listed(keys.get("models")):
        own: dict[str, Any] = {"model": given}
        if isinstance(given, Mapping):
            own = read_keys(cast(Any, given), MODEL, "model")
        if isinstance(model := own.get("model", ""), str | Path):
            model = _spec(picked(keys, SAMPLING), picked(own, SAMPLING) | {"model": str(model)})
        found.append((model, own))
    labels = [resolve(model).label for model, _ in found]
    short = Counter(model_name(each) for each in set(labels))
    contenders: list[Contender] = []
    taken: set[str] = set()
    for (model, own), full in zip(found, labels, strict=True):
        name = model_name(full) if short[model_name(full)] == 1 else full
        telling = picked(own, ("temperature", "reasoning_effort", "max_tokens", "seed", "format"))
        name += f" {said(telling)}" if telling and labels.count(full) > 1 else ""
        if "name" in own:
            name = own["name"] + " (scripted)" * resolve(model).scripted
        cutoff = own.get("cutoff", keys.get("cutoff"))
        contenders.append(Contender(model, unique(name, taken), cutoff))
    return contenders
