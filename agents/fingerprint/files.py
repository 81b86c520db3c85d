"""The files that count by their content when an agent names them."""

import hashlib
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# Other files, such as logs, are more likely what an agent writes than what it reads.
FILE_NAME = re.compile(
    r"[^\n\0]{1,250}\.(j2|jinja2?|tmpl|prompt|md|txt|ya?ml|toml|json|csv|parquet|py)", re.IGNORECASE
)

ANY_FOLDER = "*"
"""Starts a path whose folder is not known, as in `*/mylog.csv`."""


@dataclass(frozen=True)
class FileContents:
    """Stands for the content of those of `names` that are files in `folder`."""

    names: Sequence[str]
    folder: Path = Path()


class InputFiles:
    """Reads the files that one fingerprint covers, which are all but those in `written`."""

    def __init__(self, written: Collection[str] = ()) -> None:
        self.read: set[Path] = set()
        self._written = written

    def digest(self, name: str, folder: Path = Path()) -> bytes | None:
        """A digest of the file's content, or None if `name` names no such file."""
        if FILE_NAME.fullmatch(name):
            with suppress(OSError, ValueError, RuntimeError):
                path = folder / Path(name).expanduser()
                if path.is_file() and not is_among(path, self._written):
                    self.read.add(path)
                    with path.open("rb") as file:
                        return hashlib.file_digest(file, "sha256").digest()
        return None


def is_among(file: Path, names: Collection[str]) -> bool:
    """Whether one of `names` is a path to `file`."""
    for name in names:
        with suppress(OSError, ValueError, RuntimeError):
            _, unknown, tail = str(Path(name)).rpartition(ANY_FOLDER)
            if unknown and tail.startswith(os.sep) and str(file.absolute()).endswith(tail):
                return True
            if not unknown and file.samefile(Path(name).expanduser()):
                return True
    return False
