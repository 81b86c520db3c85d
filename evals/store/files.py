"""Writing files so that a reader, a kill or a full disk never meets half of one."""

import os
import shutil
import time
import uuid
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from ...sim.errors import TradetrialError

T = TypeVar("T")


class StoreError(TradetrialError):
    """A store, or a run in it, cannot be found, read or written."""


@contextmanager
def errors_naming(target: Path) -> Generator[None]:
    """Make the error of a failed write name `target`, if it names no file or only a draft."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or ".draft" in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise


@contextmanager
def staged(target: Path, aside: Path | None = None) -> Generator[Path]:
    """Give a draft path at which to build a file or folder, which then replaces `target`.

    The draft is beside `target`, or in the folder `aside`. After an error `target` is unchanged.
    """
    draft = _hidden_sibling((aside or target.parent) / target.name)
    try:
        with errors_naming(target):
            yield draft
            for file in filter(Path.is_file, draft.rglob("*")) if draft.is_dir() else [draft]:
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
            if draft.is_dir() and target.exists():
                _swap(draft, target)
            else:
                _rename(draft, target)
    finally:
        _erase(draft)
        # DuckDB's log stays beside a database that it could not finish.
        _erase(draft.with_name(f"{draft.name}.wal"))


def read_with_retries(flags: Path, read: Callable[[], T]) -> T:
    """Call `read`, and call it again after a `StoreError` that a writer may have caused.

    Each writer has a file in the folder `flags` for as long as it writes.
    """

    def changed() -> int:
        return flags.stat().st_mtime_ns if flags.exists() else 0

    for _ in range(4):
        before = changed()
        try:
            return read()
        except StoreError:
            if changed() == before and not any(flags.glob("*")):
                raise
    return read()


def write_text(target: Path, text: str) -> None:
    """Replace a file in one step. One that already has this text is not touched."""
    if target.is_file() and target.read_bytes() == text.encode():
        return
    with staged(target) as draft:
        draft.write_bytes(text.encode())


def remove(target: Path, via: Path) -> None:
    """Take a folder out of readers' sight in one step, by moving it under `via`, and erase it."""
    if target.exists():
        doomed = _hidden_sibling(via / target.name)
        _rename(target, doomed)
        _erase(doomed)


def clear_drafts(folder: Path, of: str = "*") -> None:
    """Erase the drafts of the name `of`, or of any name, that a killed writer left.

    The caller makes sure that nobody else is writing them.
    """
    for draft in folder.glob(f".{of}.*.draft*"):
        _erase(draft)


def restore(target: Path) -> None:
    """Put back a folder whose writer was killed between the two renames that replace it."""
    old = _set_aside(target)
    if old.exists() and not target.exists():
        _rename(old, target)
    _erase(old)


def _swap(draft: Path, target: Path) -> None:
    restore(target)
    try:
        _rename(target, _set_aside(target))
        _rename(draft, target)
    finally:
        restore(target)


def _set_aside(path: Path) -> Path:
    return path.with_name(f".{path.name}.replaced")


def _rename(source: Path, target: Path) -> None:
    # Windows refuses for as long as a query has one of the files open.
    for _ in range(100 if os.name == "nt" else 0):
        try:
            source.replace(target)
        except PermissionError:
            time.sleep(0.1)
        else:
            return
    source.replace(target)


def _hidden_sibling(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")


def _erase(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
