"""Passing one context variable on to new threads, which Python starts with an empty context."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
V = TypeVar("V")


def pass_to_threads(variable: ContextVar[V | None]) -> None:
    """From now on, a new thread or a pool's task gets `variable` from the code that started it.

    This wraps `Thread.start` and `ThreadPoolExecutor.submit` for the whole process. While the
    variable is None, both do just what they did before.
    """
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    @functools.wraps(start)
    def start_with_variable(self: threading.Thread) -> None:
        if (value := variable.get()) is not None:
            self.run = functools.partial(_call_with, variable, value, self.run)
        start(self)

    @functools.wraps(submit)
    def submit_with_variable(
        self: ThreadPoolExecutor, task: Callable[..., T], /, *args: object, **kwargs: object
    ) -> Future[T]:
        if (value := variable.get()) is None:
            return submit(self, task, *args, **kwargs)
        task = functools.partial(_call_with, variable, value, task, *args, **kwargs)
        # Only the task gets the value: a worker that is started for it may serve others later.
        return _call_with(variable, None, submit, self, task)

    threading.Thread.start = start_with_variable
    ThreadPoolExecutor.submit = submit_with_variable


def _call_with(
    variable: ContextVar[V],
    value: V,
    function: Callable[..., T],
    /,
    *args: object,
    **kwargs: object,
) -> T:
    token = variable.set(value)
    try:
        return function(*args, **kwargs)
    finally:
        variable.reset(token)
