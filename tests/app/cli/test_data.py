import json

import pytest

from tradetrial.app.cli.main import invoke

PRICES = """Date,Open,High,Low,Close,Adj Close,Volume,[bold]Score\x1b[2J
2024-01-03,10,11,9,11.5,5.75,100,1
2024-01-02,10,11,9,10.25,5.1,100,2
2024-01-01,null,null,null,null,null,null,
"""


@pytest.fixture
def data(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ACME.csv").write_text(PRICES)
    return lambda *arguments: (invoke(["data", *arguments]), *capsys.readouterr())


def test_json_gives_each_symbols_figures_as_the_file_has_them(data):
    status, out, _ = data("ACME.csv", "--json")
    figures = json.loads(out)["symbols"]["ACME"]
    assert status == 0
    assert [figures[key] for key in ("rows", "first", "last", "first_close", "last_close")] == [
        2,
        "2024-01-02",
        "2024-01-03",
        10.25,
        11.5,
    ]


def test_the_report_says_how_the_file_was_read_and_what_is_odd(data, tmp_path):
    (tmp_path / "news.csv").write_text("date,headline\n2024-01-02,Up\n,Undated\n")
    _, out, _ = data("ACME.csv", "--feed", "news=news.csv")
    for fact in (
        "adj_close = 'Adj Close'",
        "Features: [bold]Score\\x1b[2J",
        "line 4: skipped",
        "line 2: the open or close is outside",
        "withheld",
    ):
        assert fact in out


def test_a_readers_option_is_a_flag(data, tmp_path):
    (tmp_path / "eu.csv").write_text("date,close\n01/02/2024,5\n")
    status, out, err = data("eu.csv")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert "--date-order dmy" in err
    assert "2024-02-01" in data("eu.csv", "--date-order", "dmy")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "Name a price file"),
        (("none.csv",), "There is no file"),
        (("ACME.csv", "--symbols", "ACNE"), "Did you mean 'ACME'"),
        (("ACME.csv", "--feed", "news.csv"), "KIND=FILE"),
    ],
)
def test_bad_input_gets_one_line(data, arguments, cause):
    status, _, err = data(*arguments)
    assert status != 0
    assert cause in err
    assert err.count("\n") == 1
