"""`load`: any source of prices to a checked market."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..market import ACTIONS, FIELDS, Market
from .options import ReadOptions


def load(source, *, feeds=None, benchmark=None, start=None, end=None, **options):
    ReadOptions.of(**options)
    market = source if isinstance(source, Market) else _market(_frames(source))
    return market if benchmark is None else replace(market, benchmark=load(benchmark))


def _frames(source, name=None):
    if isinstance(source, pd.DataFrame):
        frame = source.rename(columns=lambda column: column.lower().replace(" ", "_"))
        frame = frame.set_index("date") if "date" in frame else frame
        return {name or "ASSET": frame.set_axis(pd.to_datetime(frame.index).as_unit("us"))}
    if isinstance(source, Mapping):
        return {key: _frames(part, key)[key] for key, part in source.items()}
    if isinstance(source, list | tuple):
        return {key: frame for part in source for key, frame in _frames(part).items()}
    path = Path(source)
    if path.is_dir():
        return _frames(sorted(path.glob("*.csv")))
    return _frames(pd.read_csv(path), name or path.stem)


def _market(frames):
    times = np.unique(np.concatenate([frame.index.to_numpy() for frame in frames.values()]))
    bars = np.empty((len(frames), 5, len(times)))
    actions = {}
    for row, frame in enumerate(frames.values()):
        if "adj_close" in frame and "splits" not in frame:
            frame = frame.assign(adjustments=frame["adj_close"] / frame["close"])
        frame = frame.reindex(times)
        for index, name in enumerate(FIELDS):
            bars[row, index] = frame.get(name, np.nan if name == "volume" else frame["close"])
        for name, nothing in ACTIONS.items():
            if name in frame:
                values = frame[name].ffill().bfill() if name == "adjustments" else frame[name]
                grid = actions.setdefault(name, np.full((len(frames), len(times)), nothing))
                grid[row] = values.fillna(nothing)
    return Market(tuple(frames), times, bars, **actions)
