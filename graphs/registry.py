"""Agents by name, and back: how `--agent` and `--set`, suites and stored runs spell them."""

import dataclasses
import datetime
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

from ..agents import Analyst, Bound, Memory, ModelSpec, Rulebook, Speaker, load_rulebook
from ..agents.memory.memory import Episode, Lesson, Past, past_of
from ..agents.parts import build, changed, read_settings, settings_of
from ..agents.strategies import STRATEGIES
from ..agents.strategies.tuning import strategy_name
from ..agents.triggers import TRIGGERS
from ..agents.user_code import is_reference, load_object
from ..sim.errors import SettingError, unknown
from ..tools import Tool
from .design import Design
from .designs.commander import commander
from .designs.debate import debate
from .designs.hybrid import hybrid, llm
from .designs.tuner import tuner
from .runtime.prepare import uses_model

__all__ = [
    "AGENTS",
    "DESIGNS",
    "build_agent",
    "describe",
    "nested",
    "rules_apart",
    "uses_model",
    "with_settings",
]

DESIGNS: dict[str, type[Design]] = {d.__name__: d for d in (hybrid, llm, tuner, commander, debate)}
AGENTS: dict[str, type[Any]] = DESIGNS | STRATEGIES

_PLAIN_PARTS = (Analyst, Memory, Speaker, Bound, Past, Episode, Lesson)
_from_files: dict[int, tuple[Any, str, dict[str, Any]]] = {}


class _HoldsCode(Exception):
    pass


def nested(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Turn dotted keys, such as `analyst.persona`, into mappings within mappings."""
    found: dict[str, Any] = {}
    # In order of their keys, a whole comes before its parts.
    for key in sorted(settings, key=lambda each: str(each).count(".")):
        *path, last = str(key).split(".")
        if path[:1] == ["rulebook"] and not isinstance(found.get("rulebook", {}), Mapping):
            changes = nested({str(key).removeprefix("rulebook."): settings[key]})
            found["rulebook"] = load_rulebook(found["rulebook"]).amended(changes)
            continue
        within = found
        for name in path:
            if not isinstance(inner := within.get(name) or {}, Mapping):
                raise SettingError(f"{name} is given a value, and also {key}.")
            within[name] = dict(cast(Any, inner))
            within = within[name]
        within[last] = settings[key]
    return found


def _adjusts(base: Any, value: Any) -> bool:
    """Whether `value` changes some settings of `base`, as opposed to naming something else."""
    if not isinstance(value, Mapping) or not value:
        return False
    keys = list(cast(Mapping[str, Any], value))
    if isinstance(base, Mapping):
        return all(_adjusts(cast(Any, base).get(key), value[key]) for key in keys)
    if isinstance(base, Rulebook):
        return not {"default", "rules"} & {*keys}
    names_a_strategy = any(key in STRATEGIES or is_reference(key) for key in keys)
    return type(base) in _PLAIN_PARTS or (dataclasses.is_dataclass(base) and not names_a_strategy)


def _updated(base: Any, settings: Mapping[str, Any]) -> Any:
    """A dataclass or mapping with some of its values, or their own fields, replaced."""
    if isinstance(base, Rulebook):
        return base.amended(settings)
    values = dict(cast(Any, base) if isinstance(base, Mapping) else settings_of(base))
    changes: dict[str, object] = {}
    for key, value in settings.items():
        inner = key != "model" and _adjusts(values.get(key), value)
        changes[key] = _updated(values[key], value) if inner else value
    return values | changes if isinstance(base, Mapping) else changed(base, changes)


def rules_apart(settings: Mapping[str, Any], rulebook: Any) -> tuple[Mapping[str, Any], Any]:
    """Where `rulebook` stands in place of the agent's own, `rulebook.NAME` changes that one."""
    values = nested(settings)
    if rulebook is None or not isinstance(values.get("rulebook"), Mapping):
        return settings, rulebook
    changes = values.pop("rulebook")
    return values, load_rulebook(rulebook).amended(changes)


def with_settings(agent: Any, settings: Mapping[str, Any]) -> Any:
    """A copy of a dataclass with some settings changed, which are spelled as for `--set`."""
    if not dataclasses.is_dataclass(agent):
        raise SettingError(f"{strategy_name(agent)} has no settings: that needs a dataclass.")
    return _updated(agent, nested(settings))


def build_agent(
    name: str,
    settings: Mapping[str, Any] | None = None,
    find_run: Callable[[str], Any] | None = None,
) -> Any:
    """A built-in agent, or what `FILE.py:NAME` names. `find_run` opens `memory.start_from`."""
    values = nested(settings or {})
    memory: Any = values.get("memory")
    earlier = cast(Any, memory).get("start_from") if isinstance(memory, dict) else None
    if find_run and isinstance(earlier, str | int):
        values["memory"] = memory | {"start_from": past_of(find_run(str(earlier)))}
    if not is_reference(name):
        if (make := AGENTS.get(name.lower().replace("-", "_"))) is None:
            if Path(f"{name}.py").is_file():
                raise SettingError(f"Unknown agent {name!r}. Did you mean '{name}.py'?")
            raise SettingError(unknown("agent", name, AGENTS))
        return _updated(make(), values) if issubclass(make, Design) else build(make, **values)
    agent = load_object(name, "agent")
    if isinstance(agent, type):
        agent = build(agent, **values)
    elif values and not dataclasses.is_dataclass(agent):
        raise SettingError(f"{name} has no settings: --set needs a class or a dataclass.")
    elif values:
        agent = _updated(agent, values)
    _from_files[id(agent)] = agent, name, read_settings(type(cast(object, agent)), values)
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
    if hasattr(agent, "nodes"):
        name = "graph" if agent.name == "LangGraph" else agent.name
    return name, None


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
    if kind is Tool and value.is_built_in:
        return value.name
    if kind is datetime.datetime:
        return value.isoformat()
    raise _HoldsCode


def _model(model: Any) -> Any:
    """A part's own model, without the credentials that its URL may hold."""
    if isinstance(model, ModelSpec):
        return model.model_dump(mode="json", exclude_defaults=True)
    written = _plain(model)
    if isinstance(model, Mapping) and (url := written.get("base_url")):
        written["base_url"] = ModelSpec.of("any", base_url=url).model_dump()["base_url"]
    return written
