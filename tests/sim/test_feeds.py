import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from tradetrial.sim.feeds import Feed

SYMBOLS = st.sampled_from(["A", "B", None])


def feed(hours, symbols):
    known_at = np.array(hours, "datetime64[h]").astype("datetime64[us]")
    about = pd.array(symbols, "str")
    return Feed(
        "news", pd.DataFrame({"known_at": known_at, "symbol": about, "n": range(len(hours))})
    )


@given(
    rows=st.lists(st.tuples(st.integers(0, 9), SYMBOLS), max_size=12),
    now=st.integers(-1, 10),
    symbol=SYMBOLS,
    limit=st.none() | st.integers(0, 5),
)
def test_until_gives_the_newest_rows_known_and_none_later(rows, now, symbol, limit):
    rows.sort(key=lambda row: row[0])
    seen = feed([hour for hour, _ in rows], [about for _, about in rows])
    known = [
        n
        for n, (hour, about) in enumerate(rows)
        if hour <= now and (symbol is None or about in (symbol, None))
    ]
    newest = known[::-1][:limit][::-1]
    assert seen.until(np.datetime64(now, "h"), symbol, limit)["n"].tolist() == newest


def test_the_rows_given_share_no_memory_with_later_ones():
    whole = feed([1, 2, 3], ["A"] * 3)
    given_rows = whole.until(np.datetime64(2, "h"))
    assert not np.shares_memory(given_rows["n"].to_numpy(), whole.rows["n"].to_numpy())
