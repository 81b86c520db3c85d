"""Suites: many runs beside their controls, and a verdict on whether each agent added anything."""

from ..store.suite_rows import Check, Comparison, LeaderboardRow, SuiteRecord, SuiteRun
from .compare import compare
from .evaluate import Forecast, SuiteProgress, SuiteStopped, dry_run_suite, evaluate
from .result import Evaluation
from .storage import list_suites, open_suite
from .suite_file import ready_suites

__all__ = [
    "Check",
    "Comparison",
    "Evaluation",
    "Forecast",
    "LeaderboardRow",
    "SuiteProgress",
    "SuiteRecord",
    "SuiteRun",
    "SuiteStopped",
    "compare",
    "dry_run_suite",
    "evaluate",
    "list_suites",
    "open_suite",
    "ready_suites",
]
