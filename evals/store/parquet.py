"""DataFrames to and from Parquet, through a DuckDB in memory."""

import functools
import glob
import os
import re
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .files import StoreError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Columns = Mapping[str, str]
"""Each column's DuckDB type, by name."""

OLDEST_READER = "STORAGE_VERSION 'v1.0.0'"
"""Without this, older DuckDB clients refuse the files that we make."""


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def pattern(folder: Path, within: str = "") -> str:
    """A glob under `folder`, in which the folder's own name is taken as it is."""
    return literal(Path(glob.escape(str(folder)), within))


def nulls(columns: Columns) -> str:
    """A query for no rows of these columns."""
    listed = ", ".join(f"NULL::{kind} AS {identifier(name)}" for name, kind in columns.items())
    return f"SELECT {listed} WHERE false"


@contextmanager
def database(*, shared: bool = True) -> Generator["DuckDBPyConnection"]:
    """A connection for one thread, whose faults come out as `StoreError` or `OSError`.

    Starting a database costs more than writing a table, so work that leaves nothing behind in it
    shares one.
    """
    import duckdb

    try:
        with _shared(os.getpid()).cursor() if shared else _start() as connection:
            yield connection
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        if code := re.search(r'"errno":"(\d+)"', str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
        # After a blank line, DuckDB repeats the query.
        raise StoreError(" ".join(str(error).partition("\n\n")[0].split())) from error


@functools.cache
def _shared(process: int) -> "DuckDBPyConnection":
    return _start(threads=1, enable_external_file_cache=False)


def _start(**options: int | bool) -> "DuckDBPyConnection":
    import duckdb

    config = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
    return duckdb.connect(config={**config, **options})


def write(
    file: Path, frame: pd.DataFrame, columns: Columns | None = None, **constants: str
) -> None:
    """Write `frame`, cast to `columns` if they are given, after a column for each constant."""
    chosen = [f"{literal(value)} AS {name}" for name, value in constants.items()]
    if columns is None:
        chosen.append("*")
    else:
        names = {identifier(name): kind for name, kind in columns.items() if name not in constants}
        chosen += [f"{name}::{kind} AS {name}" for name, kind in names.items()]
    # Hunting for repeats among prices takes longer than writing them, so the hunt ends early.
    options = "FORMAT parquet, DICTIONARY_SIZE_LIMIT 1024, WRITE_BLOOM_FILTER false"
    with database() as connection:
        connection.register("frame", encodable(frame))
        connection.execute(
            f"COPY (SELECT {', '.join(chosen)} FROM frame) TO {literal(file)} ({options})"
        )


def write_row(file: Path, row: Mapping[str, object], columns: Columns) -> None:
    """Write one row, in a fifth of the time that it would take as a DataFrame."""
    listed = ", ".join(f"?::{kind} AS {identifier(name)}" for name, kind in columns.items())
    values = [_escaped(each) if isinstance(each, str) else each for each in map(row.get, columns)]
    with database() as connection:
        connection.execute(f"COPY (SELECT {listed}) TO {literal(file)} (FORMAT parquet)", values)


def read(
    file: Path | None, columns: Columns | None = None, where: Mapping[str, int] = {}
) -> pd.DataFrame:
    """Read a file, or no rows for None. Any of `columns` that an older file lacks is null."""
    parts = [nulls(columns)] if columns else []
    if file is not None:
        tests = "".join(f" AND {identifier(name)} = {value:d}" for name, value in where.items())
        source = f"read_parquet({pattern(file)}, hive_partitioning = false)"
        parts.append(f"SELECT * FROM {source} WHERE true{tests}")
    with database() as connection:
        return connection.execute(" UNION ALL BY NAME ".join(parts)).df()


def encodable(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with its text as it will be stored."""
    for name, kind in frame.dtypes.items():
        if isinstance(kind, pd.StringDtype):
            texts = (each for each in set(np.asarray(frame[name])) if isinstance(each, str))
            fixed = {text: _escaped(text) for text in texts if _escaped(text) != text}
            frame = frame.replace({name: fixed}) if fixed else frame
    return frame


def _escaped(text: str) -> str:
    """JSON can carry half of an emoji from a model, and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
