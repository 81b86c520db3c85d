"""Stops a LangChain model call that would go around the journal and the budget."""

import logging
import sys
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import cast

from ...sim.errors import AgentError
from .import_hook import after_import
from .json_values import as_object
from .thread_context import pass_to_threads

JOURNALLED = "tradetrial"
"""The LangChain type of the model that users' nodes are given."""

_CALLBACK_HOOKS = "langchain_core.tracers.context"
"""LangChain imports this module, and reads the hooks in it, before it calls any model."""


@dataclass(slots=True)
class _Guard:
    outer: "_Guard | None"
    caught: AgentError | None = None
    ended: bool = False


_guard: ContextVar[_Guard | None] = ContextVar("tradetrial_guard", default=None)


@contextmanager
def guard() -> Generator[None]:
    """Inside this, any LangChain model but the run's own raises AgentError before it is called.

    The guard also covers the threads that are started inside it, and the tasks that are given to
    a `ThreadPoolExecutor`. Other threads are left alone. It imports nothing, and may be nested.
    """
    _set_up()
    if _CALLBACK_HOOKS in sys.modules:
        _add_callback()
    own = _Guard(_in_force())
    token = _guard.set(own)
    try:
        yield
    finally:
        own.ended = True
        _guard.reset(token)
    if own.caught:  # The agent may have swallowed the error and carried on.
        raise own.caught


@contextmanager
def unguarded() -> Generator[None]:
    """Lift every guard, for a call that the journal and the budget do see."""
    token = _guard.set(None)
    try:
        yield
    finally:
        _guard.reset(token)


def _in_force() -> _Guard | None:
    """The innermost guard that has not ended. A thread may outlive the one it was started in."""
    found = _guard.get()
    while found and found.ended:
        found = found.outer
    return found


@cache
def _set_up() -> None:
    after_import(_CALLBACK_HOOKS, _add_callback)
    pass_to_threads(_guard)


@cache
def _add_callback() -> None:
    from langchain_core.callbacks.base import BaseCallbackHandler
    from langchain_core.tracers.context import register_configure_hook

    class GuardCallback(BaseCallbackHandler):
        raise_error = True
        run_inline = True

        @property
        def ignore_chain(self) -> bool:
            return True

        def on_llm_start(self, serialized: object, *_: object, **details: object) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
            _check_call(serialized, details.get("invocation_params"))

        on_chat_model_start = on_llm_start  # pyright: ignore[reportAssignmentType]

        def get(self) -> BaseCallbackHandler | None:
            """LangChain asks this, as it would a context variable, for a callback to add."""
            return self if _in_force() else None

    # LangChain logs a callback's error before raising it, which would say the same thing twice.
    logging.getLogger("langchain_core.callbacks.manager").addFilter(
        lambda record: "escape the journal" not in record.getMessage()
    )
    register_configure_hook(cast("ContextVar[object]", GuardCallback()), inheritable=False)


def _check_call(model: object, parameters: object) -> None:
    current = _in_force()
    if current and (as_object(parameters) or {}).get("_type") != JOURNALLED:
        name = (as_object(model) or {}).get("name", "a model")
        current.caught = AgentError(
            f"The agent called {name} directly, so its replies would escape the journal and the "
            "budget. Use runtime.context.model in a graph's node, and pass your model to the run "
            "as model=."
        )
        raise current.caught
