"""Stopping all the model calls of a run at once."""

import signal
import threading
from collections.abc import Generator
from contextlib import contextmanager

from ...agents.models import Models


@contextmanager
def stopping(models: Models | None) -> Generator[None]:
    """At a fault or Ctrl-C within, other threads give up their retries and send nothing more."""

    def stop() -> None:
        if models:
            models.stop()

    def restore() -> None:
        for each in taken:
            signal.signal(each, signal.default_int_handler)

    # LangGraph waits for its parallel nodes before it lets a KeyboardInterrupt out.
    def interrupt(*_: object) -> None:
        restore()
        stop()
        raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    taken = [each for each in signals if signal.getsignal(each) is signal.default_int_handler]
    for each in taken:
        signal.signal(each, interrupt)
    try:
        yield
    except BaseException:
        stop()
        raise
    finally:
        restore()
