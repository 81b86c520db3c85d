"""The store's suites and runs."""

from pathlib import Path

from ....evals.store import Record
from ....evals.suites import list_suites
from ..rendering import Page
from ..stored_runs import change_stamp, open_store

PAGE_ROWS = 100


def page(folder: Path, query: str = "", number: int = 1) -> Page:
    """Page `number` of the runs that match every word of `query`, under the list of suites."""
    store = open_store(folder)
    stamp = change_stamp(store) if store else ""
    records = store.records() if store else []
    found = [record for record in records if _matches(record, query)]
    found.sort(key=lambda record: record.status != "running")
    values = {
        "folder": folder,
        "suites": list_suites(store=store) if store else [],
        "stored": len(records),
        "total": len(found),
        "records": found[(number - 1) * PAGE_ROWS : number * PAGE_ROWS],
        "query": query,
        "number": number,
        "page_rows": PAGE_ROWS,
    }
    return Page("home", "Runs", values, stamp)


def _matches(record: Record, query: str) -> bool:
    fields = record.run_id, record.name, record.agent, record.model, record.symbols, record.status
    text = " ".join(filter(None, fields)).casefold()
    return all(word in text for word in query.casefold().split())
