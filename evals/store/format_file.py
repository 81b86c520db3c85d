"""The file that makes a folder a store. It names the format, and what the views were built for.

Format 2 only adds to format 1: columns, tables, and keys of JSON files and journal lines. Readers
fill in what an older file lacks, so the migration raises the marker and rewrites nothing else.
"""

import json
from pathlib import Path
from typing import NamedTuple

from . import views
from .files import StoreError, write_text

FORMAT = 2
MARKER = "tradetrial.json"


class Marker(NamedTuple):
    """What the file says."""

    format: int = FORMAT
    """The newest format of any file in the store. A release that is older must refuse it."""
    views: str | None = None
    """The stamp of the stored views."""


def start(folder: Path, *, create: bool) -> None:
    """Mark a folder that has no marker, or say why it cannot become a store."""
    root = folder.resolve()
    if root.exists() and not root.is_dir():
        raise StoreError(f"{folder} is a file, and a store is a folder.")
    taken = [name for name in (views.DATABASE, views.SHARED_FOLDER) if (root / name).exists()]
    # Another process that is starting the same store writes the marker before all else.
    if (root / MARKER).is_file():
        return
    if (root / views.SHARED_FOLDER / "markets").is_dir():
        raise _unreadable(folder, "missing")
    if not create:
        raise StoreError(f"There is no store at {folder}. Name one with --store.")
    if taken:
        raise StoreError(
            f"{folder} holds {taken[0]} but no {MARKER}, so it is not a store. "
            "Name another folder with --store."
        )
    root.mkdir(parents=True, exist_ok=True)
    write(root, Marker())


def write(root: Path, marker: Marker) -> None:
    """Replace the marker in one step."""
    write_text(root / MARKER, json.dumps(marker._asdict()))


def read(folder: Path) -> Marker:
    """A store's marker. Raises `StoreError` for a newer format."""
    try:
        marker = json.loads((folder / MARKER).read_bytes())
        newer = marker["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise _unreadable(folder, "damaged") from None
    if newer:
        raise StoreError(
            f"{folder} has format {marker['format']}, and this release reads up to {FORMAT}. "
            "Upgrade tradetrial."
        )
    return Marker(marker["format"], marker.get("views"))


def _unreadable(folder: Path, state: str) -> StoreError:
    return StoreError(
        f"{folder / MARKER} is {state}. The runs are unharmed: "
        f'write {{"format": {FORMAT}}} in it, if this release made them.'
    )
