"""Stops a LangChain model call that would go around the journal and the budget."""

from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from ...sim.errors import AgentError

JOURNALLED = "tradetrial"
"""The LangChain type of the model that users' nodes are given."""

_watcher: ContextVar[Any] = ContextVar("tradetrial_guard", default=None)


@contextmanager
def guard() -> Generator[None]:
    """Inside this, any LangChain model but the run's own raises AgentError before it is called."""
    watcher = _watcher_type()()
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
    if watcher.caught:  # The node may have swallowed the error and carried on.
        raise watcher.caught


@contextmanager
def unguarded() -> Generator[None]:
    token = _watcher.set(None)
    try:
        yield
    finally:
        _watcher.reset(token)


@cache
def _watcher_type() -> type[Any]:
    import logging

    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.tracers.context import register_configure_hook

    class Watcher(BaseCallbackHandler):
        raise_error = True
        run_inline = True
        ignore_chain = True  # pyright: ignore[reportIncompatibleMethodOverride, reportAssignmentType]
        caught: AgentError | None = None

        def on_chat_model_start(self, serialized: dict[str, Any], *_: Any, **more: Any) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
            if more.get("invocation_params", {}).get("_type") != JOURNALLED:
                self.caught = AgentError(
                    f"The agent called {serialized.get('name', 'a model')} directly, so its "
                    "replies would escape the journal and the budget. Use runtime.context.model "
                    "in the node, and pass your model to the run as model=."
                )
                raise self.caught

        on_llm_start = on_chat_model_start  # pyright: ignore[reportAssignmentType]

    # LangChain logs a handler's error before raising it, which would say the same thing twice.
    logging.getLogger("langchain_core.callbacks.manager").addFilter(
        lambda record: "escape the journal" not in record.getMessage()
    )
    register_configure_hook(_watcher, inheritable=False)
    return Watcher
