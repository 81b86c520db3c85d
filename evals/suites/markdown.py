"""A suite's result as Markdown."""

import re
from collections.abc import Sequence

from ..store.suite_rows import BreakdownKind
from .tables import SuiteTables
from .text_tables import heading, sections


def _escaped(text: str) -> str:
    """Nothing in it is markup, a link or the end of a cell."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+", " ", text)
    text = re.sub(r"[\\`*\[\]<>|~&#$!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", text)
    return re.sub(r"(?<=www)\.|^[-+](?= )|(?<=^\d)[.)](?= )", r"\\\g<0>", text)


def markdown(suite: SuiteTables, by: Sequence[BreakdownKind] = ()) -> str:
    """The heading and the sections as a Markdown document."""

    def line(cells: Sequence[str]) -> str:
        folded = (re.sub(r"\n(.*)", r" (\1)", each) for each in cells)
        return f"| {' | '.join(map(_escaped, folded))} |"

    blocks = [f"# {_escaped(suite.record.name)}", *map(_escaped, heading(suite))]
    for section in sections(suite, by):
        blocks.append(f"## {section.title}")
        if headers := section.headers:
            figures = len(headers) - section.text_columns
            rule = "|---" * section.text_columns + "|--:" * figures + "|"
            blocks.append("\n".join([line(headers), rule, *map(line, section.rows)]))
        blocks.append("\n".join(f"- {_escaped(each)}" for each in section.lines))
        blocks.append(_escaped(section.caption or ""))
    return "\n\n".join(filter(None, blocks)) + "\n"
