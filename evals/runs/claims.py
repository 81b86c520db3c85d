"""Who asks for a reply that several runs want at once. The others wait, and then find it saved."""

import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_POLL_SECONDS = 0.05

_held: dict[Path, threading.Event] = {}
"""The claims of this process, whose threads need not poll a file. Each is set when it ends."""


@contextmanager
def claim(file: Path, check: Callable[[], object]) -> Generator[bool]:
    """Yields True, and holds `file`, or else False once another thread has let go of it.

    Another process is waited for, and its claim ends when it dies. `check` may raise to end a wait.
    """
    mine = threading.Event()
    if (holder := _held.setdefault(file, mine)) is not mine:
        while not holder.wait(_POLL_SECONDS):
            check()
        yield False
        return
    try:
        with _locked(file, check):
            yield True
    finally:
        del _held[file]
        mine.set()


@contextmanager
def _locked(file: Path, check: Callable[[], object]) -> Generator[None]:
    lock = FileLock(file)
    # Where no file can be locked, two processes may both pay, which is no reason to stop.
    with suppress(OSError, NotImplementedError):
        while not lock.is_locked:
            with suppress(Timeout):
                lock.acquire(timeout=_POLL_SECONDS, poll_interval=_POLL_SECONDS)
            if not lock.is_locked:
                check()
    try:
        yield
    finally:
        with suppress(OSError):
            file.unlink()
        lock.release()
