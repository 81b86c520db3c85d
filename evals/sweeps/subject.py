"""What is swept: a way to make an agent from a parameter set."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from ...agents.parts import build, read_settings
from ...agents.user_code import is_reference, load_object
from ...graphs.agent_kinds import uses_model
from ...graphs.registry import build_agent
from ...sim.errors import SettingError
from .grid import Parameters


@dataclass(frozen=True)
class Subject:
    agent: Any
    """As the user gave it, so that a worker can load a file's agent from the file."""
    fixed: Mapping[str, Any]
    rulebook: Any = None

    def maker(self) -> Callable[[Parameters], Any]:
        """The function that makes the agent for a parameter set."""
        make = _factory(self._loaded())
        fixed = read_settings(make, self.fixed)

        def made(parameters: Parameters) -> Any:
            try:
                return make(**fixed, **parameters)
            except (TypeError, ValidationError):
                # `build` words the fault, and is too slow to call for every set.
                return build(make, **fixed, **parameters)

        return made

    def _loaded(self) -> Any:
        if is_reference(self.agent):
            return load_object(self.agent, "agent")
        if not isinstance(self.agent, str):
            return self.agent
        refuse_models(usual := build_agent(self.agent))
        kind: Any = usual.__class__
        return kind


def refuse_models(agent: Any) -> None:
    if uses_model(agent):
        raise SettingError(
            "A sweep has no budget and saves no replies, so it takes rule strategies only. To "
            "vary an agent that asks a model, use a suite."
        )


def _factory(agent: Any) -> Callable[..., Any]:
    if isinstance(agent, type):
        return agent
    refuse_models(agent)
    if dataclasses.is_dataclass(agent):
        instance: Any = agent
        return _with_signature(functools.partial(dataclasses.replace, instance), type(instance))
    if not inspect.isfunction(agent):
        raise SettingError(
            f"A {type(agent).__name__} object has no parameters that a sweep can set. Give its "
            "class, or make it a dataclass."
        )
    if next(iter(inspect.signature(agent).parameters), None) != "view":
        return agent

    def bound(**parameters: Any) -> Any:
        inspect.signature(agent).bind(None, **parameters)
        return functools.partial(agent, **parameters)

    return _with_signature(bound, agent, skip=1)


def _with_signature(make: Any, like: Any, skip: int = 0) -> Callable[..., Any]:
    """Give `make` the name and the parameters of `like`, for messages about unknown ones."""
    parameters = list(inspect.signature(like).parameters.values())[skip:]
    make.__name__, make.__signature__ = like.__name__, inspect.Signature(parameters)
    return make
