"""Agents by name, and back: how `--agent` and `--set`, suites and stored runs spell them."""

import dataclasses
import datetime
from collections.abc import Callable, Mapping
from typing import Any, cast

from ..agents import Analyst, Bound, Memory, ModelSpec, Rulebook, Speaker
from ..agents.loading import is_reference, load_object
from ..agents.memory import Episode, Lesson, Past
from ..agents.parts import build, settings_of
from ..agents.steering import strategy_name
from ..agents.strategies import STRATEGIES
from ..agents.triggers import TRIGGERS
from ..sim.errors import SettingError, unknown
from ..tools import Tool
from .debating import debate
from .design import Design
from .designs import commander, hybrid, llm, tuner
from .preparing import uses_model

__all__ = ["AGENTS", "DESIGNS", "build_agent", "describe", "uses_model"]

DESIGNS: dict[str, type[Design]] = {d.__name__: d for d in (hybrid, llm, tuner, commander, debate)}
AGENTS: dict[str, type[Any]] = DESIGNS | STRATEGIES

_PLAIN_PARTS = (Analyst, Memory, Speaker, Bound, Past, Episode, Lesson)
_from_files: dict[int, tuple[Any, str, dict[str, Any]]] = {}


class _HoldsCode(Exception):
    pass


def _nested(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Turn dotted keys, such as `analyst.persona`, into mappings within mappings."""
    found: dict[str, Any] = {}
    for key, value in settings.items():
        *path, last = str(key).split(".")
        within = found
        for name in path:
            # `strategy=dip` with `strategy.depth=0.03` names a strategy and then adjusts it.
            if isinstance(named := within.get(name), str):
                within[name] = {named: {}}
            within = within[name] = dict(within.get(name) or {})
            if name == "strategy" and last not in STRATEGIES and len(path) == 1:
                named = next(iter(within), "dip")
                within = within[named] = dict(within.get(named) or {})
        within[last] = value
    return found


def _updated(base: Any, settings: Mapping[str, Any]) -> Any:
    """A dataclass with some of its fields, or their own fields, replaced."""
    values = dict(settings_of(base))
    for key, value in settings.items():
        inner = isinstance(value, Mapping) and type(values.get(key)) in _PLAIN_PARTS
        values[key] = _updated(values[key], cast(Any, value)) if inner else value
    return build(cast(Any, type(base)), **values)


def build_agent(
    name: str,
    settings: Mapping[str, Any] | None = None,
    find_run: Callable[[str], Any] | None = None,
) -> Any:
    """A built-in agent, or what `FILE.py:NAME` names. `find_run` opens `memory.start_from`."""
    values = _nested(settings or {})
    memory: Any = values.get("memory")
    if (
        find_run
        and isinstance(memory, dict)
        and isinstance(run := cast(Any, memory).get("start_from"), str)
    ):
        values["memory"] = memory | {"start_from": find_run(run)}
    if not is_reference(name):
        if (make := AGENTS.get(name.lower().replace("-", "_"))) is None:
            raise SettingError(unknown("agent", name, AGENTS))
        return _updated(make(), values) if name in DESIGNS else build(make, **values)
    agent = load_object(name, "agent")
    if isinstance(agent, type):
        agent = build(agent, **values)
    elif values and not dataclasses.is_dataclass(agent):
        raise SettingError(f"{name} has no settings: --set needs a class or a dataclass.")
    elif values:
        agent = _updated(agent, values)
    _from_files[id(agent)] = agent, name, values
    return agent


def describe(agent: Any) -> tuple[str, dict[str, Any] | None]:
    """A name and settings that `build_agent` takes. The settings are None if that cannot be."""
    name = strategy_name(agent)
    try:
        if id(agent) in _from_files:
            _, name, settings = _from_files[id(agent)]
            return name, _plain(settings)
        if AGENTS.get(name) is type(agent):
            return name, _plain(settings_of(agent))
    except _HoldsCode:
        return name, None
    return ("graph" if agent.name == "LangGraph" else agent.name) if hasattr(
        agent, "nodes"
    ) else name, None


def _plain(value: Any) -> Any:
    kind = cast(Any, type(value))
    triggers = {make: name for name, make in TRIGGERS.items()}
    if value is None or kind in (str, bool, int, float):
        return value
    if kind in (list, tuple):
        return [_plain(each) for each in value]
    if isinstance(value, Mapping):
        pairs = cast(Mapping[str, Any], value).items()
        return {key: _model(each) if key == "model" else _plain(each) for key, each in pairs}
    if kind in _PLAIN_PARTS:
        return _plain(settings_of(value))
    if kind in triggers or STRATEGIES.get(kind.__name__) is kind:
        return {triggers.get(kind, kind.__name__): _plain(settings_of(value))}
    if kind is Rulebook and (rules := value.to_json()) is not None:
        return _plain(rules)
    if kind is Tool and value.function.__module__.startswith("tradetrial."):
        return value.name
    if kind is datetime.datetime:
        return value.isoformat()
    raise _HoldsCode


def _model(model: Any) -> Any:
    return (
        model.model_dump(mode="json", exclude_defaults=True)
        if isinstance(model, ModelSpec)
        else _plain(model)
    )
