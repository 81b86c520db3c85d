"""How much of a run may be asked at once, and how all of that is stopped."""

import signal
import threading
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from typing import Any

from ...agents.models import Models
from ...agents.models.sources import MOST_AT_ONCE, ModelSource, resolve


def _sources(models: Models | None, own: Iterable[Any]) -> list[ModelSource]:
    saved: Any = models.to_json() if models else {"default": None, "roles": {}}
    given = filter(None, [saved["default"], *saved["roles"].values()])
    # A mapping that names no model only adjusts the default.
    whole: list[Any] = [
        each for each in filter(None, own) if type(each) is not dict or "model" in each
    ]
    return [*map(ModelSource.from_json, given), *map(resolve, whole)]


def pace(models: Models | None, own: Iterable[Any]) -> tuple[int, bool]:
    """The most decisions to have under way, and whether all calls must be made in turn.

    More decisions than a server takes would only queue, and Ctrl-C would have to wait for them.
    A scripted list of replies is read in order, so its callers cannot race.
    """
    sources = _sources(models, own)
    limits = [source.concurrency for source in sources if source.spec]
    in_turn = any(source.identity.get("in_turn") for source in sources)
    return 1 if in_turn else max(limits, default=MOST_AT_ONCE), in_turn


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
