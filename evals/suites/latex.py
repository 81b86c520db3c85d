"""A suite's tables as LaTeX, for the packages booktabs and graphicx."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import get_args

from ...sim.errors import SettingError, unknown
from ..formatting import plain
from ..store.suite_rows import BreakdownKind
from .method import method
from .section import Section
from .tables import SuiteTables
from .text_tables import heading, results, sections

_NAME_WIDTH, _CAPTION_WIDTH = 24, 80
_PAGE_LINES = 48
"""Of small type, a caption's among them, on the shortest usual page."""

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"
_SIGNS = "geq leq neq approx pm to Delta times"
_MATHS = dict(zip("αβγδεζηθικλμνξπρστ≥≤≠≈±→Δ\xd7", f"{_GREEK} {_SIGNS}".split(), strict=True))
_ESCAPES = {
    **{each: f"\\{each}" for each in "&%$#_{}"},
    # After the end of a row, [ and * would be read as its options.
    **{each: f"{{{each}}}" for each in "[]*`"},
    **{each: f"$\\{name}$" for each, name in _MATHS.items()},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "²": "$^2$",
    "…": r"\dots{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "ł": r"\l{}",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
}
_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip(_MARKS, "`'^~=u.\"rHvc", strict=True))


def escaped(text: str) -> str:
    """Text in which nothing is a command, and that any engine can set."""
    text = unicodedata.normalize("NFC", " ".join(plain(text).split()))
    return "".join(map(_character, re.findall(r"-(?=-)-*|.", text)))


def _character(each: str) -> str:
    if each.isascii() or each in _ESCAPES:
        return _ESCAPES.get(each, "{}".join(each))
    letter, *marks = unicodedata.normalize("NFD", each)
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    # pdfLaTeX stops at a letter that it does not know. XeLaTeX and LuaLaTeX have this command.
    return rf"\ifdefined\Umathchar{{}}{each}\else{{[U+{ord(each):04X}]}}\fi{{}}"


def latex(suite: SuiteTables, titles: Sequence[str] = ()) -> str:
    """The tables with these titles or, with none, that of the results."""
    if not suite.rows:
        raise SettingError(f"Suite {suite.record.name} has no results yet. Finish it first.")
    main = results(suite)
    tables = {"results": main} | {
        each.title.lower(): each
        for each in sections(suite, get_args(BreakdownKind))
        if each.headers
    }
    blocks = [r"% Needs \usepackage{booktabs,graphicx}"]
    for title in titles or ["results"]:
        if (section := tables.get(str(title).lower())) is None:
            raise SettingError(unknown("table", title, tables))
        caption = [heading(suite)[-1], section.caption]
        if section is main:
            stated = method(suite)
            keys = "Verdict", "Controls", "Skill", "Risk-free rate"
            caption += [stated[key][0] for key in keys if key in stated]
        named = f"{section.title} ({suite.record.name})"
        blocks += _floats(section, named, " ".join(filter(None, caption)))
    return "\n".join(blocks) + "\n"


def _floats(section: Section, title: str, caption: str) -> Iterator[str]:
    """One table, and more if its rows would not fit a page."""
    pages: list[list[str]] = [[]]
    room = _PAGE_LINES - 1.3 * len(caption) / _CAPTION_WIDTH
    for row in section.rows:
        lines = _lines(row, section.text_columns)
        if len(lines) > room and pages[-1]:
            pages.append([])
            room = _PAGE_LINES
        pages[-1] += [*[r"\addlinespace[2pt]"] * bool(pages[-1]), *lines]
        room -= len(lines) + 0.25
    sides = "l" * section.text_columns + "r" * (len(section.headers) - section.text_columns)
    headers = [
        "\n".join(textwrap.wrap(each, 10, break_long_words=False)) for each in section.headers
    ]
    label, title = "-".join(re.findall("[a-z0-9]+", title.lower())), escaped(title)
    first = rf"\caption[{title}]{{{title}. \footnotesize {escaped(caption)}}}\label{{tab:{label}}}"
    later = r"Table~\thetable, continued.\par"
    for number, body in enumerate(pages):
        yield "\n".join(
            [
                r"\begin{table}[htbp]",
                r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
                later if number else first,
                rf"\smallskip\sbox0{{\begin{{tabular}}{{@{{}}{sides}@{{}}}}",
                r"\toprule",
                *_lines(headers, len(headers)),
                r"\midrule",
                *body,
                r"\bottomrule",
                r"\end{tabular}}",
                r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi",
                r"\end{table}",
            ]
        )


def _lines(row: Sequence[str], text_columns: int) -> list[str]:
    """A row as lines of the table. A long name is folded, and a range stands under its figure."""
    cells = [
        [escaped(part) for line in cell.split("\n") for part in textwrap.wrap(line, _NAME_WIDTH)]
        if place < text_columns
        else [re.sub(r"-(?=\d)", "$-$", escaped(line)) for line in cell.split("\n")]
        for place, cell in enumerate(row)
    ]
    return [rf"{' & '.join(line)} \\" for line in zip_longest(*cells, fillvalue="")]
