"""Where downloads are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(kind: str) -> Path:
    return Path(os.environ.get("TRADETRIAL_CACHE") or user_cache_path("tradetrial"), kind)
