import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas as pd
import pytest

from tradetrial import evals
from tradetrial.evals import StoreError
from tradetrial.evals.store import VIEWS, parquet
from tradetrial.evals.store.schema import ALL_VIEWS
from tradetrial.sim import Proposal, ProposedOrder, sample

YEAR = {"start": "2012-01-01", "end": "2012-12-31"}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "runs"


def rule_run(store, agent="sma_cross", **options):
    return evals.run(agent, sample(), store=store, **YEAR | options)


def plain(store, query):
    """Ask with none of our code."""
    with duckdb.connect(store / "tradetrial.duckdb", read_only=True) as connection:
        return connection.execute(query).fetchall()


def written(store):
    return {file: file.stat().st_mtime_ns for file in store.rglob("*.*") if file.suffix != ".lock"}


def test_plain_duckdb_can_query_every_table_even_those_that_no_run_filled(store):
    run = rule_run(store)
    counts = {name: plain(store, f"SELECT count(*) FROM {name}")[0][0] for name in VIEWS}
    assert counts["runs"] == 1
    assert counts["equity"] == counts["decisions"] == 250
    assert counts["fills"] == len(run.fills) > 0
    assert counts["model_calls"] == counts["memories"] == 0
    assert plain(store, "SELECT max(time) FROM prices JOIN runs USING (market)")[0][0].year == 2012


def test_a_stored_run_has_the_tables_that_it_returned(store):
    run = rule_run(store)
    stored = evals.open_run(run.run_id, store=store)
    for name in evals.store.TABLES:
        pd.testing.assert_frame_equal(stored.table(name), run.table(name), check_dtype=False)
    assert stored.metrics == run.metrics
    assert stored.market.digest() == sample().until("2012-12-31").digest()
    assert len(stored.plot().data) > 3


def test_what_is_undefined_is_null_to_plain_duckdb(store):
    rule_run(store, "buy_and_hold")
    query = "SELECT exit_time, exit_price, exit_reason, forked_at, win_rate FROM trades, runs"
    assert plain(store, query) == [(None,) * 5]


def test_the_same_run_again_writes_nothing(store):
    first, before = rule_run(store), written(store)
    assert rule_run(store).run_id == first.run_id
    assert written(store) == before


def test_a_second_run_shares_the_market_and_leaves_the_views_alone(store):
    rule_run(store)
    before = written(store)
    rule_run(store, "buy_and_hold")
    assert before.items() <= written(store).items()
    assert len(plain(store, "SELECT DISTINCT market FROM prices")) == 1
    assert len(plain(store, "SELECT * FROM runs")) == 2


@pytest.mark.parametrize("read_only", [True, False])
def test_an_open_reader_blocks_no_run_and_sees_it(store, read_only):
    rule_run(store)
    script = (
        f"import duckdb, sys; reader = duckdb.connect(sys.argv[1], read_only={read_only})\n"
        "for _ in sys.stdin: print(len(reader.execute('FROM runs').fetchall()), flush=True)"
    )
    command = [sys.executable, "-c", script, store / "tradetrial.duckdb"]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1) as reader:
        reader.stdin.write("\n")
        assert reader.stdout.readline() == "1\n"
        rule_run(store, "buy_and_hold")
        assert len(evals.sql("FROM runs", store=store)) == 2
        assert reader.communicate("\n")[0] == "2\n"


def test_runs_side_by_side_in_a_new_store_all_land(store):
    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda n: rule_run(store, cash=1e5 + n % 6), range(8)))
    assert {run.status for run in runs} == {"ok"}
    assert plain(store, "SELECT count(*), count(DISTINCT run_id) FROM equity") == [(1500, 6)]


def test_the_second_of_two_identical_runs_waits(store):
    opened, plan = evals.Store(store, create=True), evals.plan("sma_cross", sample(), **YEAR)
    waiting = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        with opened.writing(plan.run_id()):
            tell = lambda state: state.waiting and waiting.set()  # noqa: E731
            second = pool.submit(evals.execute, plan, store=opened, progress=tell)
            assert waiting.wait(30)
            assert not second.done()
        assert second.result().status == "ok"


@pytest.mark.parametrize(
    "name", ["it's [2024] year=1 100%", "回测 é" + "?*" * (sys.platform != "win32")]
)
def test_any_command_repairs_a_moved_store_and_keeps_the_users_views(store, name):
    rule_run(store)
    with duckdb.connect(store / "tradetrial.duckdb") as connection:
        connection.execute("CREATE VIEW mine AS SELECT agent FROM runs")
    moved = store.rename(store.with_name(name))
    assert evals.trace(store=moved).fills
    copy = shutil.copyfile(moved / "tradetrial.duckdb", store.with_name("tradetrial.duckdb"))
    assert plain(copy.parent, "FROM mine") == [("sma_cross",)]
    assert len(evals.sql("FROM equity", store=moved)) == 250


def test_a_copy_of_a_store_shows_its_own_runs(store):
    rule_run(store)
    copy = shutil.copytree(store, store.with_name("copy"))
    rule_run(copy, "buy_and_hold")
    assert [len(plain(each, "FROM runs")) for each in (store, copy)] == [1, 2]


def test_a_full_disk_leaves_no_part_of_a_run_and_the_same_call_finishes_it(store, monkeypatch):
    write = parquet.write

    def fail_late(file, *rest, **more):
        if file.name == "equity.parquet":
            raise OSError(28, "No space left on device")
        write(file, *rest, **more)

    with monkeypatch.context() as patch:
        patch.setattr(parquet, "write", fail_late)
        run = rule_run(store)
    assert run.status == "interrupted"
    assert "No space left" in run.message
    assert plain(store, "FROM fills") == plain(store, "FROM runs") == []
    assert not list(store.rglob("*.draft"))
    assert rule_run(store).status == "ok"


def test_a_write_that_the_system_refuses_is_named_in_its_own_words(store):
    resource = pytest.importorskip("resource")
    rule_run(store)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    plan = evals.plan("sma_cross", sample("IBM"))
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        run = evals.execute(plan, store=store)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert run.message.startswith(f"Cannot write to {store}: File too large.")
    assert len(plain(store, "FROM runs")) == len(plain(store, "SELECT DISTINCT market FROM prices"))


def test_a_folder_that_holds_other_things_keeps_them(store):
    theirs = store / "tensorboards" / "events.txt"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("mine")
    evals.delete(rule_run(store))
    assert theirs.read_text() == "mine"
    assert evals.runs(store=store).empty


def test_a_database_that_is_not_ours_is_never_replaced(store):
    store.mkdir()
    (store / "tradetrial.duckdb").write_text("mine")
    with pytest.raises(StoreError, match="not a store"):
        rule_run(store)
    assert [file.read_text() for file in store.iterdir()] == ["mine"]


def test_a_newer_format_is_refused_and_left_unharmed(store):
    rule_run(store)
    (store / "tradetrial.json").write_text(json.dumps({"format": 99}))
    before = written(store)
    for attempt in (lambda: rule_run(store, "cash"), lambda: evals.runs(store=store)):
        with pytest.raises(StoreError, match=r"format 99.*Upgrade"):
            attempt()
    assert written(store) == before


def test_reading_a_store_that_is_not_there_makes_none(store):
    with pytest.raises(StoreError, match="no store"):
        evals.sql("SELECT 1", store=store)
    assert not store.exists()


def test_a_run_is_found_by_id_prefix_name_or_as_the_latest(store):
    first, second = rule_run(store, name="base"), rule_run(store, "buy_and_hold")

    def find(text):
        return evals.open_run(text, store=store).run_id

    assert find(first.run_id) == find(first.run_id[:6].upper()) == find("base") == first.run_id
    assert find("latest") == second.run_id
    assert rule_run(store).name == "base"
    assert find("latest") == first.run_id
    rule_run(store, name="renamed")
    assert plain(store, "SELECT name FROM runs WHERE name IS NOT NULL") == [("renamed",)]
    for wrong in ("", "..", "../runs", "renamd", first.run_id[:3]):
        with pytest.raises(StoreError, match="Unknown run"):
            find(wrong)


def test_deleting_a_run_keeps_the_market_for_as_long_as_another_needs_it(store):
    first, second = rule_run(store), rule_run(store, "buy_and_hold")
    with pytest.raises(StoreError):
        evals.delete(first.run_id, "nonesuch", store=store)
    assert evals.delete("latest", store=store) == [second.run_id]
    assert evals.replay("latest", store=store).run_id == first.run_id
    with first.store.writing(first.run_id), ThreadPoolExecutor(1) as pool:
        assert "is running" in str(pool.submit(evals.delete, first).exception())
    evals.delete(first)
    assert plain(store, "FROM prices") == plain(store, "FROM fills") == []


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM runs",
        "COPY runs TO 'runs/out.csv'",
        "SELECT 1; COPY runs TO 'runs/out.csv'; SELECT 2",
        "EXPLAIN ANALYZE COPY runs TO 'runs/out.csv'",
        "COPY (PIVOT (SELECT 'a' AS s) ON s) TO 'runs/out.csv'",
        "ATTACH 'runs/out.csv'",
        "FROM read_text('notes.txt')",
        "SELEC 1",
        "",
    ],
)
def test_sql_only_reads_and_only_the_store(store, query, monkeypatch):
    monkeypatch.chdir(store.parent)
    (store.parent / "notes.txt").write_text("private")
    rule_run(store)
    before = written(store)
    with pytest.raises(StoreError) as refusal:
        evals.sql(query)
    assert "\n" not in str(refusal.value)
    assert written(store) == before


def test_sql_takes_every_kind_of_question(store):
    rule_run(store)
    assert set(evals.sql("SHOW TABLES", store=store)["name"]) == set(ALL_VIEWS)
    assert "price" in set(evals.sql("describe FILLS;", store=store)["column_name"])
    assert list(evals.sql("PIVOT (SELECT side FROM fills) ON side", store=store)) == ["buy", "sell"]


def talker(text):
    return lambda view: Proposal([ProposedOrder("AAPL", "buy", weight=0.1)], text)


@pytest.mark.parametrize("text", ["'); DROP TABLE runs; --", "涨\n\x00\x1b[2J", "half \ud83d"])
def test_any_text_is_stored_as_text(store, text):
    run = rule_run(store, talker(text), limit=1, name=text)
    expected = text.encode(errors="backslashreplace").decode()
    assert plain(store, "SELECT name, reasoning FROM runs, decisions") == [(expected, expected)]
    assert evals.replay(run, agent=talker(text)).status == "ok"


def test_a_duckdb_export_stands_alone(store, tmp_path):
    kept, _ = rule_run(store), rule_run(store, "buy_and_hold", end="2012-06-30")
    counts = evals.export(tmp_path / "one.duckdb", kept.run_id, store=store)
    shutil.rmtree(store)
    with duckdb.connect(tmp_path / "one.duckdb", read_only=True) as connection:
        held = {name: len(connection.execute(f"FROM {name}").fetchall()) for name in ALL_VIEWS}
    assert held == counts
    assert (held["runs"], held["equity"], held["fills"]) == (1, 250, len(kept.fills))


def test_a_parquet_export_holds_every_run(store, tmp_path):
    rule_run(store), rule_run(store, "buy_and_hold")
    evals.export(tmp_path / "out", format="parquet", store=store)
    assert len(duckdb.read_parquet(str(tmp_path / "out" / "equity.parquet"))) == 500


@pytest.mark.parametrize("text", ["=1+1", "+1", "-A1", "@SUM(A1)", "\t=1", ' =A1,"涨"\nb'])
def test_a_csv_export_holds_no_formula_and_keeps_numbers_as_numbers(store, tmp_path, text):
    run = rule_run(store, talker(text), start="2012-10-01", limit=30)
    evals.export(tmp_path / "out", format="csv", store=store)
    assert (tmp_path / "out" / "decisions.csv").read_bytes().startswith(b"\xef\xbb\xbfrun_id,")
    assert set(pd.read_csv(tmp_path / "out" / "decisions.csv")["reasoning"]) == {"'" + text}
    [total] = pd.read_csv(tmp_path / "out" / "runs.csv")["total_return"]
    assert total == pytest.approx(run.metrics.total_return)
    assert total < 0
    assert pd.read_csv(tmp_path / "out" / "steps.csv", skip_blank_lines=False).empty


@pytest.mark.parametrize(("name", "format"), [("out.duckdb", None), ("out", "csv")])
def test_an_export_overwrites_only_when_told_to(store, tmp_path, name, format):
    rule_run(store)
    evals.export(tmp_path / name, format=format, store=store)
    rule_run(store, "buy_and_hold")
    with pytest.raises(StoreError, match="exists"):
        evals.export(tmp_path / name, format=format, store=store)
    assert evals.export(tmp_path / name, format=format, store=store, overwrite=True)["runs"] == 2
    with pytest.raises(StoreError, match="store's own"):
        evals.export(store / "tradetrial.duckdb", store=store, overwrite=True)
