"""Who asks for a reply that several runs want at once. The others wait, and then find it saved."""

import os
import threading
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import lock_descriptor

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
    with ExitStack() as stack:
        # Where no file can be locked, two processes may both pay, which is no reason to stop.
        with suppress(OSError):
            while not _try_lock(file, stack):
                time.sleep(_POLL_SECONDS)
                check()
        yield


def _try_lock(file: Path, stack: ExitStack) -> bool:
    """Lock `file` until `stack` closes. Each call pays for this, and a `FileLock` costs more."""
    try:
        descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o666)
    except FileNotFoundError:
        file.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o666)
    with ExitStack() as opened:
        opened.callback(os.close, descriptor)
        # The last holder may have removed the file since it was opened here.
        if not (lock_descriptor(descriptor, blocking=False) and os.fstat(descriptor).st_nlink):
            return False
        stack.enter_context(opened.pop_all())
    stack.callback(_remove, file)
    return True


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
