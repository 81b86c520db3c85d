"""The store: a folder of runs that plain DuckDB can query."""

from .files import StoreError
from .query import export, sql
from .record import Record
from .schema import TABLES, VIEWS
from .store import Store

__all__ = ["TABLES", "VIEWS", "Record", "Store", "StoreError", "export", "sql"]
