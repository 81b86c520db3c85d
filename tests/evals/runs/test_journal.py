import shutil
import subprocess
import sys
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from tradetrial.agents.models.journal import SavedReply
from tradetrial.evals.runs.journal import INDEX, FileJournal


def entry(key, text="HOLD"):
    return SavedReply(key, text, tool_calls=[])


def test_a_reply_comes_back_exactly_whatever_it_holds(tmp_path):
    saved = entry("aa", 'line\nbreak\r\u2028 "买入" \0')
    FileJournal(tmp_path, "run").save(saved)
    assert FileJournal(tmp_path, "run").recall("aa") == saved
    assert FileJournal(tmp_path, "other").borrow("aa") == saved
    assert FileJournal(tmp_path, "other").recall("aa") is None


def test_looking_writes_nothing(tmp_path):
    journal = FileJournal(tmp_path / "runs", "run")
    assert (journal.recall("aa"), journal.borrow("aa"), journal.entries()) == (None, None, [])
    assert list(tmp_path.iterdir()) == []


@settings(max_examples=40)
@given(lost=st.integers(2, 300), padding=st.sampled_from([b"", b"\0" * 9]))
def test_a_torn_last_line_loses_only_itself(tmp_path_factory, lost, padding):
    store = tmp_path_factory.mktemp("store")
    journal = FileJournal(store, "run")
    journal.save(entry("aa"))
    journal.save(entry("bb"))
    for path in (journal.path, store / INDEX / "bb"):
        path.write_bytes(path.read_bytes()[:-lost] + padding)
    FileJournal(store, "run").save(entry("bbcc"))
    assert [each.key for each in FileJournal(store, "run").entries()] == ["aa", "bbcc"]
    other = FileJournal(store, "other")
    assert (other.borrow("bb"), other.borrow("bbcc")) == (None, entry("bbcc"))


def test_a_deleted_or_rewritten_run_lends_nothing_wrong(tmp_path):
    for run in ("a", "b"):
        FileJournal(tmp_path, run).save(entry("aa", run))
    shutil.rmtree(tmp_path / "a")
    FileJournal(tmp_path, "a").save(entry("zz"))
    assert FileJournal(tmp_path, "c").borrow("aa").text == "b"


def test_a_moved_store_still_lends_its_replies(tmp_path):
    FileJournal(tmp_path / "old", "a").save(entry("aa"))
    (tmp_path / "old").rename(tmp_path / "new place")
    assert FileJournal(tmp_path / "new place", "b").borrow("aa") == entry("aa")


def test_a_lookup_opens_only_the_run_that_has_the_reply(tmp_path, monkeypatch):
    for run in range(50):
        FileJournal(tmp_path, f"run{run}").save(entry(f"aa{run}"))
    journal, opened, real = FileJournal(tmp_path, "new"), [], Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, *a, **k: opened.append(path) or real(path, *a, **k)
    )
    assert journal.borrow("aa3") == entry("aa3")
    assert journal.borrow("aa50") is None
    assert [path.parent.name for path in opened] == [INDEX, "run3", INDEX]


def test_two_processes_save_side_by_side(tmp_path):
    program = """
import sys
from tradetrial.agents.models.journal import SavedReply
from tradetrial.evals.runs.journal import FileJournal
journal = FileJournal(".", sys.argv[1])
for number in range(200):
    journal.save(SavedReply(f"aa{sys.argv[1]}{number}"))
"""
    writers = [subprocess.Popen([sys.executable, "-c", program, run], cwd=tmp_path) for run in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    reader = FileJournal(tmp_path, "c")
    assert all(reader.borrow(f"aa{run}{number}") for run in "ab" for number in range(200))
