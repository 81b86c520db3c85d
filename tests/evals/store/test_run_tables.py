"""Small tables are read by Arrow and large ones by DuckDB, and nobody can tell which."""

from datetime import datetime

import pandas as pd
import pytest

from tradetrial.evals import StoreError
from tradetrial.evals.store import checksums, parquet, run_tables

KINDS = {"n": "BIGINT", "x": "DOUBLE", "b": "BOOLEAN", "t": "TIMESTAMP", "s": "VARCHAR"}
FULL = {"n": 2**60 + 1, "x": -0.1, "b": True, "t": datetime(1969, 7, 20, 20, 17, 0, 1), "s": "é\n"}
ROWS = [{"run_id": "a", "id": 0, **FULL}, {"run_id": "a", "id": 1}, {"run_id": "a", **FULL}]
COLUMNS = {"id": "BIGINT", **KINDS}


@pytest.fixture
def file(tmp_path):
    parquet.write_rows(tmp_path / "t.parquet", ROWS, {"run_id": "VARCHAR", **COLUMNS})
    checksums.write_checksums(tmp_path)
    return tmp_path / "t.parquet"


@pytest.mark.parametrize(
    ("where", "count"), [({}, 3), ({"id": 0}, 1), ({"id": 1}, 1), ({"id": 7}, 0)], ids=str
)
def test_both_readers_give_the_same_rows_and_types(file, monkeypatch, where, count):
    # The file is older than the last five columns.
    columns = COLUMNS | {f"new_{name}": kind for name, kind in KINDS.items()}
    small = run_tables.read_table(file, columns, where)
    monkeypatch.setattr(run_tables, "SMALL", 0)
    pd.testing.assert_frame_equal(
        small, run_tables.read_table(file, columns, where), check_exact=True
    )
    assert len(small) == count


def test_values_come_back_as_written_and_can_be_changed(file):
    rows = run_tables.read_table(file, COLUMNS, {"id": 0})
    assert rows.to_dict("records") == [{"id": 0, **FULL}]
    rows.loc[0, "x"] = 1.0
    assert rows["x"].tolist() == [1.0]


def test_a_table_with_no_file_has_the_types_of_one_with_no_rows(file):
    none = run_tables.read_table(file, COLUMNS, {"id": 7})
    pd.testing.assert_frame_equal(run_tables.read_table(file.with_stem("other"), COLUMNS, {}), none)


@pytest.mark.parametrize("sums_lost", [False, True])
def test_a_file_that_is_no_table_is_named(file, sums_lost):
    if sums_lost:
        file.with_name(checksums.CHECKSUMS).unlink()
    file.write_bytes(b"PAR1 and no more PAR1")
    with pytest.raises(StoreError, match=r"t\.parquet"):
        run_tables.read_table(file, COLUMNS, {})
