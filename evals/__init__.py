"""Runs, and the store that keeps them."""

from .duel import demo
from .execution import Progress
from .planning import Plan, plan
from .replaying import ReplayError, replay
from .results import Run, delete, open_run, runs
from .running import Estimate, RunStopped, dry_run, execute, run
from .store import Record, Store, StoreError, export, sql
from .sweeps import Sweep, sweep
from .tracing import DecisionTrace, trace

__all__ = [
    "DecisionTrace",
    "Estimate",
    "Plan",
    "Progress",
    "Record",
    "ReplayError",
    "Run",
    "RunStopped",
    "Store",
    "StoreError",
    "Sweep",
    "delete",
    "demo",
    "dry_run",
    "execute",
    "export",
    "open_run",
    "plan",
    "replay",
    "run",
    "runs",
    "sql",
    "sweep",
    "trace",
]
