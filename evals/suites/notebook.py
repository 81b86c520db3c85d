"""What a notebook shows for a suite: both answers for each agent, and then its tables."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..formatting import plain
from .tables import SuiteTables
from .text_tables import QUESTIONS, answers, heading, sections, useful_breakdowns

if TYPE_CHECKING:
    from jinja2 import Template


def suite_card(suite: SuiteTables) -> str:
    """HTML with no script, in the notebook's own colours. Every value stays text."""
    return _template().render(
        record=suite.record,
        heading=heading(suite),
        questions=QUESTIONS,
        answers=answers(suite),
        sections=[s for s in sections(suite, useful_breakdowns(suite)) if s.title != "Verdicts"],
    )


@cache
def _template() -> "Template":
    import jinja2

    templates = jinja2.Environment(
        autoescape=True, finalize=plain, undefined=jinja2.StrictUndefined
    )
    return templates.from_string(Path(__file__).with_name("notebook.j2").read_text("utf-8"))
