"""Large, regular text files: pandas parses them in pieces, on every core."""

import io
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .names import SYMBOL, roles, vocabulary
from .stamps import NAIVE_ISO
from .table import Column, Table, texts

PIECE = 4 * 2**20

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?|null|NaN|")
_SYMBOL = vocabulary(symbol=SYMBOL)


def read_bulk(path: Path, head: Table, skip: int) -> Table | None:
    """The table whose first rows are `head`, or None if later ones are of other types."""
    codes = roles(head.names, _SYMBOL).get("symbol", [])
    cells = [texts(column) for column in head.columns]
    dates = [at for at, own in enumerate(cells) if all(map(NAIVE_ISO.fullmatch, own))]
    types = {
        at: np.float64 if at not in codes and all(map(_NUMBER.fullmatch, own)) else object
        for at, own in enumerate(cells)
        if at not in dates
    }
    form: dict[str, Any] = {
        "sep": head.delimiter,
        "header": None,
        "dtype": types,
        "low_memory": False,
    }
    form |= {"parse_dates": dates, "date_format": "ISO8601", "skip_blank_lines": False}
    missing = {at: ["", "null", "NaN"] for at in range(len(cells)) if types.get(at) is not object}

    def parse(span: tuple[int, int]) -> list[NDArray[Any]]:
        with path.open("rb") as file:
            file.seek(span[0])
            piece = file.read(span[1] - span[0])
        if piece.count(head.delimiter.encode(), piece.rfind(b"\n") + 1) not in (0, len(cells) - 1):
            raise ValueError("The last line breaks off.")
        try:
            # Looking for missing values costs a tenth of the time, and most pieces have none.
            frame = _read(piece, form | {"na_filter": False})
        except ValueError:
            frame = _read(piece, form | {"na_values": missing, "keep_default_na": False})
        columns = [values.to_numpy() for _, values in frame.items()]
        if len(columns) != len(cells) or any(columns[at].dtype.kind != "M" for at in dates):
            raise ValueError("The piece has other columns than the head.")
        return columns

    cuts = _cuts(path, skip)
    try:
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            columns = _joined(pool.map(parse, pairwise(cuts)), len(cuts) - 1)
    except (ValueError, LookupError):
        return None
    origin = replace(head.origin, numbers=np.arange(skip + 1, skip + 1 + len(columns[0])))
    return replace(head, origin=origin, columns=columns)


def _read(piece: bytes, form: dict[str, Any]) -> pd.DataFrame:
    return cast(pd.DataFrame, pd.read_csv(io.BytesIO(piece), **form))


def _joined(pieces: Iterator[list[NDArray[Any]]], count: int) -> list[Column]:
    """Each column end to end. A piece is copied as it comes, so that its memory is used again."""
    whole: list[NDArray[Any]] = []
    rows = 0
    for done, piece in enumerate(pieces):
        end = rows + len(piece[0])
        if not whole or end > len(whole[0]):
            room = rows + (count - done) * len(piece[0]) * 5 // 4
            earlier, whole = whole, [np.empty(room, part.dtype) for part in piece]
            for column, kept in zip(whole, earlier, strict=False):
                column[:rows] = kept[:rows]
        for column, part in zip(whole, piece, strict=True):
            column[rows:end] = part
        rows = end
    if not whole:
        raise ValueError("There are no rows.")
    return [column[:rows] for column in whole]


def _cuts(path: Path, skip: int) -> list[int]:
    """Offsets of line starts, from the first line of data to the end of the file."""
    size = path.stat().st_size
    with path.open("rb") as file:
        for _ in range(skip):
            file.readline()
        cuts = [file.tell()]
        while cuts[-1] < size:
            file.seek(cuts[-1] + PIECE)
            file.readline()
            cuts.append(min(file.tell(), size))
    return cuts
