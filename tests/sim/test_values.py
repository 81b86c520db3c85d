import pytest

from tradetrial.sim.errors import Unreadable
from tradetrial.sim.values import amount, count, pairs, ratio, switch


@pytest.mark.parametrize(
    "text", ["100000", "100,000", "$100,000.00", "100k", "0.1M", "1e5", "100_000", " 100 000 "]
)
def test_cash_is_read_as_people_write_it(text):
    assert amount(text) == 100_000


@pytest.mark.parametrize("text", ["0.001", ".001", "0.1%", "0.1 %", "10bp", "10 bps", "1e-3"])
def test_a_rate_is_the_same_float_however_it_is_written(text):
    assert ratio(text) == 0.001


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (amount, "100.000"),
        (amount, "100,00"),
        (amount, "1.000,50"),
        (amount, "nan"),
        (amount, "1e999"),
        (amount, ""),
        (ratio, "0,001"),
        (ratio, "1,000%"),
        (ratio, "inf"),
        (count, "2.5"),
        (switch, "maybe"),
        (pairs, ["minimum="]),
        (pairs, ["minimum=1", "minimum=2"]),
    ],
)
def test_what_is_ambiguous_or_no_value_is_refused(read, text):
    with pytest.raises(Unreadable):
        read(text)
