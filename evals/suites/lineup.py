"""Agents by models by variants, and the controls that each of them needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...agents.models.roles import read_roles
from ...agents.prompts.templates import variables
from ...agents.risk.rulebook import load_rulebook
from ...graphs.agent_kinds import uses_model
from ...graphs.design import Design
from ...sim.errors import SettingError, unknown
from ..runs.keywords import StoreLike
from ..runs.plan import Plan, plan
from . import values
from .entries import BENCHMARK, Cell, Entry, unique
from .keys import RUN, SAMPLING, SIMULATION, picked
from .recipes import (
    MOST_ENTRIES,
    Contender,
    Recipe,
    label,
    read_agent,
    read_models,
    read_variants,
    said,
    setting_names,
    strategies,
)

RULE = "sma_cross"
"""The rule strategy that a design with none of its own is held against."""

_REWORDED = Path(__file__).with_name("reworded.j2")


@dataclass(frozen=True)
class Way:
    """A plan on the suite's first market, and how another process would make its agent."""

    plan: Plan
    recipe: Recipe


def rule_controls(way: Way) -> dict[str, Recipe]:
    """What would trade behind the same gate if the model were taken away."""
    agent, rulebook = way.plan.agent, way.recipe.rulebook
    if not uses_model(agent):
        return {}
    if rulebook is None:
        rulebook = agent.rulebook if isinstance(agent, Design) else "default"
    own = {name: replace(way.recipe, rulebook=rulebook, part=name) for name in strategies(agent)}
    return own or {RULE: Recipe(RULE, rulebook=rulebook)}


def control_name(name: str, rulebook: Any) -> str:
    return f"{name} (gated)" if load_rulebook(rulebook).rules else name


class Lineup:
    def __init__(self, keys: Mapping[str, Any], cell: Cell, store: StoreLike) -> None:
        self.ways: dict[Entry, Way] = {}
        self.reworded: dict[Entry, Way] = {}
        self._keys, self._cell, self._store = keys, cell, store
        self._by_run: dict[str, Entry] = {}
        self._names = {BENCHMARK, "random timing"}
        agents = [read_agent(each) for each in values.listed(keys.get("agents", "hybrid"))]
        if not agents:
            raise SettingError("The suite lists no agents.")
        variants, models = read_variants(keys.get("vary")), read_models(keys)
        plain = [Recipe(each["agent"], each.get("set", {})).agent(store) for each in agents]
        _require_known([keys, *variants], plain)
        added: list[tuple[Entry, dict[str, Any], dict[str, Any]]] = []
        for own, agent in zip(agents, plain, strict=True):
            for model in self._models_of(agent, models):
                for variant in variants:
                    changes = _applying(variant, agent)
                    merged = _merged(_applying(picked(keys, RUN), agent), own, changes)
                    sampling = picked(own, SAMPLING) | picked(changes, SAMPLING)
                    words = variant.get("name") if said(changes) else None
                    words = words or said(changes) or None
                    if entry := self._agent(own, agents, merged, model, sampling, words):
                        added.append((entry, own, merged))
        # The suite's thresholds are for the models. Rules are listed to be compared with.
        guarded = [each[0] for each in added if each[0].model] or [each[0] for each in added]
        for entry, own, merged in added:
            self._equip(entry, own, merged)
            shared: dict[str, Any] = keys.get("thresholds", {}) if entry in guarded else {}
            entry.thresholds = shared | own.get("thresholds", {})

    @staticmethod
    def _models_of(agent: Any, models: list[Contender]) -> Sequence[Contender | None]:
        if isinstance(agent, Design) and agent.analyst.model is not None:
            # The suite's models would not be asked, and must not get its row.
            return read_models({"models": [agent.analyst.model]})
        return models if uses_model(agent) and models else [None]

    def _way(self, recipe: Recipe, keys: Mapping[str, Any], model: Any = None) -> Way:
        agent, rulebook = recipe.build(self._store)
        options = picked(keys, SIMULATION)
        options.update(start=self._cell.start, end=self._cell.end)
        if uses_model(agent):
            options |= picked(keys, ("mask", "aliases"))
            options |= {"model": model, "roles": read_roles(keys.get("role_model", {}), model)}
        return Way(plan(agent, self._cell.market, rulebook=rulebook, **options), recipe)

    def _enter(self, way: Way, entry: Entry) -> Entry:
        """`entry`, or the earlier one that would make the very same runs."""
        found = self._by_run.setdefault(way.plan.run_id(), entry)
        if found is entry:
            entry.name, self.ways[entry] = unique(entry.name, self._names), way
        if len(self.ways) > MOST_ENTRIES:
            raise SettingError(
                f"The suite has over {MOST_ENTRIES} agents, models, variants and controls. To try "
                "many values of a rule's parameters, use a sweep."
            )
        return found

    def _agent(
        self,
        own: dict[str, Any],
        agents: list[dict[str, Any]],
        keys: dict[str, Any],
        model: Contender | None,
        sampling: dict[str, Any],
        variant: str | None,
    ) -> Entry | None:
        recipe, agent = Recipe(own["agent"], keys["set"], keys.get("rulebook")), label(own["agent"])
        way = self._way(recipe, keys, model and model.with_keys(sampling))
        source = way.plan.source
        if uses_model(way.plan.agent) and model is None and not way.plan.roles:
            raise SettingError(
                f"{agent} needs a model. List some under models, or pass --model, such as local."
            )
        twice = sum(label(each["agent"]) == agent for each in agents) > 1
        telling = said(picked(own, RUN)) if twice else ""
        parts = own.get("name") or f"{agent} {telling}".strip(), model and model.name, variant
        entry = Entry(" / ".join(filter(None, parts)), "agent", agent, variant=variant)
        if source and model:
            entry.model, entry.scripted, entry.cutoff = source.label, source.scripted, model.cutoff
        return entry if self._enter(way, entry) is entry else None

    def _control(self, name: str, recipe: Recipe, keys: Mapping[str, Any]) -> Entry:
        way = self._way(recipe, keys)
        if uses_model(way.plan.agent):
            raise SettingError(f"{name} asks a model, so it cannot be a control or a twin.")
        usual = picked(self._keys, SIMULATION)
        apart = {key: v for key, v in picked(keys, SIMULATION).items() if v != usual.get(key)}
        title = " / ".join(filter(None, (control_name(name, recipe.rulebook), said(apart))))
        return self._enter(way, Entry(title, "control", name))

    def _equip(self, entry: Entry, own: dict[str, Any], keys: dict[str, Any]) -> None:
        way = self.ways[entry]
        # Controls pay what the agent pays, and decide as often as the suite's other rules do.
        alone = {key: value for key, value in keys.items() if key != "every"}
        usual = alone | picked(self._keys, ("every",))
        controls = [self._control("buy_and_hold", Recipe("buy_and_hold"), usual)]
        for name, recipe in rule_controls(way).items():
            # Under a tuner or a commander, a strategy keeps its own pace.
            controls.append(self._control(name, recipe, alone if recipe.part else usual))
        for each in map(read_agent, values.listed(self._keys.get("controls"))):
            controls.append(self._listed_control(each, each.get("rulebook"), usual))
        if "twin" in own:
            rulebook = next(iter(rule_controls(way).values()), way.recipe).rulebook
            pace = {"every": keys.get("every") or getattr(way.plan.agent, "every", "week")}
            entry.twin = self._listed_control(read_agent(own["twin"]), rulebook, keys | pace)
            controls.append(entry.twin)
        entry.controls = [each for each in dict.fromkeys(controls) if each is not entry]
        wording = own.get("reword", self._keys.get("reword") if entry.model else None)
        if wording not in (None, False):
            self.reworded[entry] = self._reword(entry, wording)

    def _listed_control(self, own: dict[str, Any], rulebook: Any, keys: dict[str, Any]) -> Entry:
        recipe = Recipe(own["agent"], own.get("set", {}), rulebook)
        name = own.get("name") or f"{label(own['agent'])} {said(picked(own, ['set']))}".strip()
        return self._control(name, recipe, keys | picked(own, SIMULATION))

    def _reword(self, entry: Entry, wording: Any) -> Way:
        way = self.ways[entry]
        if not isinstance(agent := way.plan.agent, Design):
            raise SettingError(f"{entry.name} is no built-in design, so give it reword: false.")
        if wording is True:
            own = agent.analyst.prompt or ""
            if variables(own) - {"rules"}:
                raise SettingError(f"{entry.name} has its own template: give reword a second one.")
            wording = f"{own.strip()}\n\n{_REWORDED.read_text('utf-8')}".lstrip()
        recipe = way.recipe
        if isinstance(recipe.source, str):
            recipe = replace(recipe, settings={**recipe.settings, "analyst.prompt": wording})
        else:
            analyst = replace(agent.analyst, prompt=wording)
            recipe = Recipe(replace(agent, analyst=analyst), rulebook=way.plan.rulebook)
        return Way(replace(way.plan, agent=recipe.agent(self._store)), recipe)


def _root(setting: str) -> str:
    return setting.partition(".")[0]


def _require_known(layers: list[Mapping[str, Any]], agents: list[Any]) -> None:
    """A shared setting goes to the agents that have it. One that none has is a typo."""
    known = list(dict.fromkeys(name for agent in agents for name in setting_names(agent)))
    for layer in layers:
        for key in layer.get("set", {}):
            if _root(key) not in known:
                raise SettingError(unknown("setting", _root(key), [*known, *RUN]))


def _applying(keys: Mapping[str, Any], agent: Any) -> dict[str, Any]:
    """Those of `keys` that mean something to this agent."""
    names = setting_names(agent)
    settings = {key: each for key, each in keys.get("set", {}).items() if _root(key) in names}
    known = RUN if uses_model(agent) else (*SIMULATION, "rulebook")
    return picked(keys, known) | {"set": settings}


def _merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    for layer in layers:
        merged |= picked(layer, RUN)
        for key, value in _dotted(layer.get("set", {})).items():
            # A part that is switched off or on takes its earlier settings with it.
            if value is not True:
                settings = {k: v for k, v in settings.items() if not k.startswith(f"{key}.")}
            if not any(k.startswith(f"{key}.") for k in settings):
                if isinstance(settings.get(_root(key)), bool):
                    del settings[_root(key)]
                settings[key] = value
    return merged | {"set": settings}


def _dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The analyst's and the memory's settings one by one, so that layers can add to each other."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if key in ("analyst", "memory") and isinstance(value, dict) and value:
            inner = values.mapping(settings[key], key)
            flat |= {f"{key}.{name}": each for name, each in inner.items()}
        else:
            flat[key] = value
    return flat
