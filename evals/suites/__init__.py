"""Suites: many runs beside their controls, and a verdict on whether each agent added anything."""

from ..store.suite_rows import Check, Comparison, LeaderboardRow, SuiteRecord, SuiteRun
from .compare import compare
from .estimates import RowEstimate, dry_run_suite
from .evaluate import SuiteProgress, SuiteStopped, evaluate
from .keywords import SuiteKeywords
from .result import Evaluation
from .storage import list_suites, open_suite
from .suite_file import ready_suites

__all__ = [
    "Check",
    "Comparison",
    "Evaluation",
    "LeaderboardRow",
    "RowEstimate",
    "SuiteKeywords",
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
