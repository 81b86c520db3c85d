"""Where downloads are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(kind: str) -> Path:
    """The folder for one kind of download, under `TRADETRIAL_CACHE` or the user's cache."""
    return Path(os.environ.get("TRADETRIAL_CACHE") or user_cache_path("tradetrial"), kind)
