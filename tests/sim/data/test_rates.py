"""Files of interest rates and of factor returns, in the forms that their publishers use."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from support import shared
from tradetrial.sim import DataError, ReadOptions
from tradetrial.sim.data.factors import read_factors
from tradetrial.sim.data.rates import read_risk_free

NOTES = "Made from a database.  It\r\nhas a factor, and a rate\r\n\r\n"
DAILY = NOTES + (
    ",Mkt-RF,SMB,RF\r\n20240102,  -0.70,  0.50,  0.02\r\n20240103,  1.10,-99.99,  0.02\r\n"
    "20240104,  0.30, -0.40,  0.01\r\n\r\nCopyright 2025 A and B\r\n"
)
MOMENTUM = NOTES + ",Mom   \r\n20240103,   0.60\r\n20240104,  -0.90\r\n\r\nCopyright 2025 A\r\n"
MONTHLY = NOTES + (
    ",Mkt-RF,RF\r\n202401,  0.70,  0.47\r\n202402,  5.10,  0.42\r\n202403,  -2.80,  0.43\r\n\r\n"
    " Annual Factors: January-December \r\n,Mkt-RF,RF\r\n  2024,  19.80,  5.26\r\n\r\n"
    "Copyright A\r\n"
)
DAYS = "2024-01-02", "2024-01-03", "2024-01-04"


@pytest.fixture
def file(tmp_path):
    def write(text, name="rates.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def plain(name, *cells, dates=DAYS):
    return f"date,{name}\n" + "".join(f"{d},{c}\n" for d, c in zip(dates, cells, strict=False))


def read(source):
    rate = read_risk_free(source, ReadOptions.of())[0]
    return dict(zip(rate.dates.astype(str).tolist(), rate.rates.tolist(), strict=True))


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (DAILY, 1.0002**252 - 1),
        (plain("DTB3", "0.05", "0.04"), 0.0005),
        (plain("rate", "5.25", "5.3"), 0.0525),
        (plain("rate", "0.0525", "0.053"), 0.0525),
        (plain("rate", "0.05%", "0.04%"), 0.0005),
        (plain("3-month yield (%)", "0.5", "0.4"), 0.005),
        (plain("decimal_a_year", "0.05", "0.05"), 0.05),
        (plain("percent_a_day", "0.02", "0.02"), 1.0002**252 - 1),
        (plain("Mkt-RF,RF", "-0.007,0.0002", "0.011,0.0002"), 1.0002**252 - 1),
    ],
)
def test_each_unit_becomes_a_yearly_rate(file, text, first):
    assert read(file(text))["2024-01-02"] == pytest.approx(first)


@pytest.mark.parametrize("holiday", [".", ""])
def test_freds_holidays_have_no_rate(file, holiday):
    text = f"observation_date,DGS3MO\n2024-01-01,{holiday}\n2024-01-02,5.46\n2024-01-03,5.48\n"
    assert read(file(text)) == pytest.approx({"2024-01-02": 0.0546, "2024-01-03": 0.0548})


def test_freds_monthly_average_is_known_only_after_its_month(file):
    text = "DATE,TB3MS\n2024-01-01,5.22\n2024-02-01,5.24\n"
    assert read(file(text)) == pytest.approx({"2024-02-01": 0.0522, "2024-03-01": 0.0524})


def test_a_month_earns_frenchs_monthly_return(file):
    rate = read_risk_free(file(MONTHLY), ReadOptions.of())[0]
    firsts = np.array(["2024-01-01", "2024-02-01", "2024-03-01"], "datetime64[us]")
    assert rate.returns(firsts) == pytest.approx([0, 0.0047, 0.0042])


def test_frenchs_rounding_is_noted(file):
    assert "rounds RF to 0.01% a day" in read_risk_free(file(DAILY), ReadOptions.of())[1][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (plain("rate", "0.05", "0.04"), "line 2: the unit of 0.05 is not clear.*percent_a_year"),
        (plain("RF", "0.02", "0.02"), "not clear"),
        (plain("rate", "0.0002", "0.00021"), "not clear"),
        (plain("DTB3", "0.0525", "0.0531"), "not clear"),
        (plain("rate", "5.2", "520"), "line 3: 520 would be 520% a year"),
        (plain("rate", "5.2%", "5.3"), "line 3: .* Write them all alike"),
        (plain("rate", "5.2", "high"), "line 3: rate is 'high', not a number"),
        (plain("rate", "5.2", "5.3", dates=(DAYS[0], "2024-13-45")), "line 3: .* is not a date"),
        (plain("rate", "5.2", "5.3", dates=DAYS[:1] * 2), "gives 2024-01-02 again"),
        (plain("DTB3,DGS10", "5.2,4", "5.3,4"), "one column of rates"),
        (MOMENTUM, "one column of rates"),
        ("2024-01-02,5.2\n2024-01-03,5.3\n", "has no header"),
    ],
)
def test_a_doubtful_rate_is_refused(file, text, message):
    with pytest.raises(DataError, match=message):
        read(file(text))


def test_frenchs_files_are_joined_by_date(file):
    found = read_factors([file(DAILY), file(MOMENTUM, "momentum.csv")])
    assert (found.names, tuple(found.dates.astype(str))) == (("Mkt-RF", "SMB", "Mom"), DAYS)
    expected = [[-0.007, 0.005, np.nan], [0.011, np.nan, 0.006], [0.003, -0.004, -0.009]]
    np.testing.assert_allclose(found.returns, expected)
    assert found.risk_free == pytest.approx([0.0002, 0.0002, 0.0001])


def test_a_zipped_monthly_file_is_read_without_its_years(tmp_path):
    with zipfile.ZipFile(tmp_path / "Factors_CSV.zip", "w") as archive:
        archive.writestr("Factors.CSV", MONTHLY)
    found = read_factors(tmp_path / "Factors_CSV.zip")
    assert found.dates.astype(str).tolist() == ["2024-01-31", "2024-02-29", "2024-03-31"]
    assert found.returns[:, 0] == pytest.approx([0.007, 0.051, -0.028])


@pytest.mark.parametrize("scale", [1, 100])
def test_a_dataframe_may_be_in_decimals_or_in_percent(scale):
    frame = pd.DataFrame({"carry": [0.004, -0.006, 0.005], "RF": 0.0002}, pd.to_datetime(DAYS))
    found = read_factors(frame * scale)
    assert found.returns[:, 0] == pytest.approx(frame["carry"].tolist())
    assert found.risk_free == pytest.approx([0.0002] * 3)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([DAILY, MONTHLY], "must all be daily"),
        ([DAILY, DAILY], "the factor Mkt-RF a second time"),
        (
            [plain("Mkt-RF,Mom", "1.1,0.006", "-0.9,-0.004")],
            "Mom could be in percent or in decimals",
        ),
        ([plain("Mkt-RF,RF", "0.011,0.02", "-0.009,0.02")], "RF is over 100% a year"),
    ],
)
def test_doubtful_factors_are_refused(file, texts, message):
    with pytest.raises(DataError, match=message):
        read_factors([file(text, f"{number}.csv") for number, text in enumerate(texts)])


def test_frenchs_own_files_are_read_as_they_are():
    found = read_factors(sorted(shared("factors").glob("*.csv")))
    assert found.names == ("Mom", "Mkt-RF", "SMB", "HML", "RMW", "CMA")
    assert str(found.dates[-1]) == "2025-11-28"
    assert found.returns[-1] == pytest.approx([0.0018, 0.0054, -0.0035, 0.0036, -0.0073, -0.0001])
    assert found.risk_free[-1] == pytest.approx(0.0002)
