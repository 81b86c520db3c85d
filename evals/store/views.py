"""The views that show every run's files as one table each."""

import hashlib
import json
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .files import StoreError, staged
from .parquet import OLDEST_READER, database, identifier, literal, pattern, write_rows
from .schema import ALL_VIEWS, SUITE_TABLES

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

DATABASE = "tradetrial.duckdb"
OWN = "_store"
"""The folder for all that belongs to no single run."""


def stamp(root: Path) -> str:
    """Changes whenever the views must: they hold the store's absolute path and its columns."""
    return hashlib.sha256(json.dumps([str(root), ALL_VIEWS]).encode()).hexdigest()[:16]


def create(connection: "DuckDBPyConnection", root: Path, names: Iterable[str] = ALL_VIEWS) -> None:
    for name in names:
        files = pattern(root, _place(name, "*"))
        columns = ", ".join(map(identifier, ALL_VIEWS[name]))
        connection.execute(
            f"CREATE OR REPLACE VIEW {name} AS SELECT {columns} "
            f"FROM read_parquet({files}, union_by_name = true, hive_partitioning = false)"
        )


def rebuild(root: Path) -> None:
    """Write the database anew and rename it into place, so that no reader's lock is in the way."""
    # A glob that matches nothing is an error, so each view has a file with no rows.
    for name, columns in ALL_VIEWS.items():
        template = root / _place(name, OWN)
        template.parent.mkdir(parents=True, exist_ok=True)
        with staged(template) as draft:
            write_rows(draft, [], columns)
    with staged(root / DATABASE) as draft, database() as connection:
        # Starting from the old file keeps any tables and views that its user added.
        with suppress(FileNotFoundError, PermissionError):
            shutil.copyfile(root / DATABASE, draft)
        alias, inherited = identifier(draft.name), draft.exists()
        try:
            connection.execute(f"ATTACH {literal(draft)} AS {alias} ({OLDEST_READER})")
        except Exception as error:
            if not inherited:
                raise
            raise StoreError(
                f"{root / DATABASE} cannot be opened. Delete it: the runs are not in it."
            ) from error
        try:
            create(connection.execute(f"USE {alias}; BEGIN"), root)
            connection.execute("COMMIT")
        finally:
            connection.execute(f"USE memory; DETACH {alias}")


def _place(view: str, owner: str) -> str:
    if view in SUITE_TABLES:
        return f"{OWN}/suites/{owner}/{view}.parquet"
    if view == "prices":
        return f"{OWN}/markets/{owner}/bars.parquet"
    return f"{owner}/tables/{view}.parquet"
