"""Suites: many runs beside their controls, and a verdict on whether each agent added anything."""

from ..store.suite_rows import Check, Comparison, Standing, SuiteRecord, SuiteRun
from .comparing import compare
from .evaluating import Forecast, SuiteProgress, SuiteStopped, dry_run_suite, evaluate
from .evaluation import Evaluation
from .keeping import list_suites, open_suite
from .reading import ready_suites

__all__ = [
    "Check",
    "Comparison",
    "Evaluation",
    "Forecast",
    "Standing",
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
