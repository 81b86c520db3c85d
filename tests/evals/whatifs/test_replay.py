"""What a replay says when a run comes out differently."""

import pandas as pd

from tradetrial.evals.whatifs.table_comparison import first_difference


def test_long_values_are_shown_from_where_they_part():
    old, new = (pd.DataFrame({"proposal": ["x" * 200 + word]}) for word in ("buy", "sell"))
    lead = "…" + "x" * 30
    assert first_difference(old, new) == f"in row 0, proposal was {lead}buy and is now {lead}sell"
