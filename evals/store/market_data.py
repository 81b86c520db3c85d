"""The prices and feeds that runs were made from: a folder for each digest, which they share."""

from pathlib import Path
from urllib.parse import quote, unquote

from ...sim.data.market_tables import from_tables, to_tables
from ...sim.market import Market
from . import checksums, files, parquet

_LABELS = {"bars": ("market", "symbol"), "benchmark_bars": ("symbol",)}
"""The order of the bars says whose they are, and these would take most of the memory."""


def read(folder: Path) -> Market:
    """The market that is stored in a folder. Raises `Damaged` if a file is lost or altered."""
    names = {"market.parquet", "bars.parquet", *checksums.checksums(folder)}
    found = sorted({*folder.glob("*.parquet"), *(folder / name for name in names)})
    for file in found:
        if not checksums.has_file(file):
            raise checksums.Damaged(file)
    tables = {unquote(file.stem): file for file in found}
    return from_tables(
        {name: parquet.read(file, without=_LABELS.get(name, ())) for name, file in tables.items()}
    )


def write(folder: Path, market: Market, aside: Path) -> None:
    """Store a market in a folder.

    Its draft is built in `aside`, because the `prices` view would find one among the markets.
    """
    with files.staged(folder, aside=aside) as draft:
        draft.mkdir()
        for name, rows in to_tables(market).items():
            label = {"market": folder.name} if name == "bars" else {}
            parquet.write(draft / f"{quote(name, safe='')}.parquet", rows, None, **label)
        checksums.write_checksums(draft)
        files.remove(folder, aside)
