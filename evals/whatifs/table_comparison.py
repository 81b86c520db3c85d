"""Where two versions of a table first differ."""

import os

import numpy as np
import pandas as pd

from ..formatting import moment

# Processors differ in the last bits of a sum.
_TOLERANCE = 1e-9


def differing_cell(old: pd.DataFrame, new: pd.DataFrame) -> tuple[int, str] | None:
    """The row and column at which two versions of a table first part, in the rows of both."""
    if old.equals(new):
        return None
    count, found = min(len(old), len(new)), list[tuple[int, str]]()
    for column in old.columns.intersection(new.columns) if count else ():
        was, now = old[column].array[:count], new[column].array[:count]
        if pd.api.types.is_numeric_dtype(now):
            before, after = (each.to_numpy(float, na_value=np.nan) for each in (was, now))
            same = np.isclose(before, after, rtol=_TOLERANCE, atol=_TOLERANCE, equal_nan=True)
        else:
            same = np.asarray(was == now) | (was.isna() & now.isna())
        if not same.all():
            found.append((int(same.argmin()), column))
    return min(found, key=lambda each: each[0], default=None)


def first_difference(old: pd.DataFrame, new: pd.DataFrame) -> str | None:
    """Where two versions of a table first part, in words, or None if they agree."""
    if cell := differing_cell(old, new):
        row, column = cell
        where = f"on {moment(old['time'].iloc[row])}" if "time" in old else f"in row {row}"
        was, now = _where_they_part(*(str(table[column].iloc[row]) for table in (old, new)))
        return f"{where}, {column} was {was} and is now {now}"
    return None if len(old) == len(new) else f"it had {len(old)} rows and now has {len(new)}"


def _where_they_part(*texts: str) -> list[str]:
    start = max(0, len(os.path.commonprefix(texts)) - 30)  # noqa: RUF071 - these are no paths
    end = start + 80
    return ["…" * (start > 0) + each[start:end] + "…" * (len(each) > end) for each in texts]
