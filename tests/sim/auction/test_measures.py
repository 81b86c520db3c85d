import pytest

from tradetrial.sim.auction import Crash, crashes, measure

FALLING = [360 - 24 * n for n in range(15)]


def test_a_flat_price_over_a_falling_value_has_a_rad_of_0_875():
    found = measure([360] * 15, FALLING)
    assert found.rad == found.rd == 0.875
    assert (found.amplitude, found.duration, found.crashes) == (pytest.approx(336 / 360), 14, 0)


def test_rounds_without_a_trade_count_for_the_mean_value_alone():
    found = measure([12, None, 5, 8], [10, 20, 6, 4], volume=9, shares=6)
    # The gaps are 2, -1 and 4, and the mean value is 10.
    assert (found.rad, found.rd) == pytest.approx((7 / 30, 5 / 30))
    assert (found.amplitude, found.peak, found.duration) == (0.5, 0.4, 1)
    assert (found.turnover, found.traded_rounds) == (1.5, 3)


def test_with_no_trade_the_measures_are_undefined_and_not_zero():
    found = measure([None, None], [2, 1])
    assert (found.rad, found.rd, found.amplitude, found.duration) == (None,) * 4


@pytest.mark.parametrize(
    ("prices", "values", "expected"),
    [
        ([10, 20, 13, 10, 10, 20, 14], [10] * 7, [Crash(2, 4, 0.5), Crash(6, 7, 0.3)]),
        ([20, None, None, None, None, None, None, 10], [10] * 8, [Crash(1, 8, 0.5)]),
        (FALLING, FALLING, []),
        ([10, 5, 5], [10, 5, 5], []),
        ([10, 10], [10, 30], []),
        (list(range(40, 20, -1)), [10] * 20, []),
    ],
    ids=["two", "over a freeze", "with the value", "shock", "value jumps", "slow slide"],
)
def test_a_crash_is_a_quick_fall_that_the_value_does_not_share(prices, values, expected):
    assert crashes(prices, values) == expected
