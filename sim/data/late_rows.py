"""Joining a feed's new rows to the stored ones, some of them stamped before the last decision."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..feeds import Feed

LATE_BY_DAYS = 30
"""A row that is older is history filled in, and an agent would take it for today's news."""

_DETAILS = ("known_at", "summary", "source")
_Flags = NDArray[np.bool_]


def with_new_rows(feed: Feed, fresh: Feed, closed: np.datetime64) -> tuple[Feed, list[str]]:
    """`feed` and the rows that it lacks, with notes. A late one is known just after `closed`."""
    stored = feed.rows
    rows = fresh.rows.reindex(columns=stored.columns).astype(stored.dtypes)
    last, stamps = pd.Timestamp(closed), rows["known_at"]
    passed: _Flags = (stamps <= last).to_numpy(bool)
    late = np.zeros(len(rows), bool)
    late[passed] = _lacking(stored, rows[passed])
    oldest = last - pd.Timedelta(days=LATE_BY_DAYS)
    history = late & ((stamps < oldest) & (stamps <= stored["known_at"].max())).to_numpy()
    late &= ~history
    notes: list[str] = []
    if late.any():
        notes.append(
            f"The {feed.kind} feed has {_counted(late)} stamped before the last stored close."
            " Such a row is known from the next bar."
        )
    if history.any():
        notes.append(
            f"The {feed.kind} feed has {_counted(history)} over {LATE_BY_DAYS} days late."
            " Such a row is left out."
        )
    rows = rows.assign(known_at=stamps.mask(late, last + pd.Timedelta(microseconds=1)))
    return replace(
        feed, rows=pd.concat([stored, rows.iloc[np.flatnonzero(late | ~passed)]], ignore_index=True)
    ), notes


def _counted(rows: _Flags) -> str:
    return f"{rows.sum():,} new row{'s' * int(rows.sum() != 1)}"


def _lacking(stored: pd.DataFrame, rows: pd.DataFrame) -> _Flags:
    """Which of `rows` are not stored, as they are or in another version.

    A stored row stands for one of them at most, so a headline that comes every day is new each day.
    """
    columns = [str(name) for name in stored.columns]
    story = [name for name in columns if name not in _DETAILS and stored[name].dtype.kind != "f"]
    versions = (
        columns,
        ["known_at", *story],  # Its summary or its figures were corrected.
        story,  # It came late and was stored under a later time, or it was stamped again.
        ["known_at", "symbol"],  # Its headline was corrected.
    )
    lacking = np.ones(len(rows), bool)
    # A file of the last few days says nothing about the rows before them.
    free = (stored["known_at"] >= rows["known_at"].min()).to_numpy(bool, copy=True)
    for names in versions:
        if lacking.any() and free.any():
            theirs, ours = _keys(rows.loc[lacking, names]), _keys(stored.loc[free, names])
            lacking[np.flatnonzero(lacking)[theirs.isin(ours)]] = False
            free[np.flatnonzero(free)[ours.isin(theirs)]] = False
    return lacking


def _keys(rows: pd.DataFrame) -> pd.MultiIndex:
    """Each row's content, and how many rows before it have the same."""
    content = pd.util.hash_pandas_object(rows, index=False).reset_index(drop=True)
    return pd.MultiIndex.from_arrays([content, content.groupby(content).cumcount()])
