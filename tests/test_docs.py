"""The examples in the README and the manual work, and every link leads somewhere."""

import re
import shlex
import sys
import types
from pathlib import Path

import pytest
import typer

from tradetrial.app.cli import build, invoke

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FENCED = re.compile(r"^```.*?^```$", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!\w+:|#)([^)#\s]+)")
SHELL = re.compile(r"^```sh\n(.*?)^```$", re.DOTALL | re.MULTILINE)
NEEDS_MORE = re.compile(
    r"--(model|symbols|data|suite|at|memorisation|repeats)\b|\.(yaml|csv)|my-suite|bundle"
    r"|^tradetrial (demo|view)"
)
"""A model, Yahoo, the reader's own files or runs, a browser, or more time than a test has."""


def text(page):
    return page.read_text(encoding="utf-8")


def title(page):
    return page.relative_to(ROOT).as_posix()


def commands(page):
    lines = "".join(SHELL.findall(text(page))).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith("tradetrial ")]


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(text(page))], ids=title)
def test_the_examples_on_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Dataclasses and LangGraph's state types look their module up by name.
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    source = text(page)
    for block in BLOCK.finditer(source):
        lines_above = "\n" * source.count("\n", 0, block.start(1))
        exec(compile(lines_above + block[1], str(page), "exec"), vars(module))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=title)
def test_the_commands_on_a_page_parse_and_those_that_can_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known = typer.main.get_command(build()).commands
    for _, name, *arguments in commands(page):
        known[name].make_context(name, arguments)
    runnable = [each for each in commands(page) if not NEEDS_MORE.search(" ".join(each))]
    # Several of them look at a run that the reader has made.
    gated = shlex.split("tradetrial run --agent dip --sample IBM --start 2013 --rulebook default")
    for _, *arguments in [gated, *runnable] if runnable else []:
        assert invoke([re.sub(r"^RUN\w*", "latest", each) for each in arguments]) == 0, arguments


@pytest.mark.parametrize("page", PAGES, ids=title)
def test_links_lead_to_files_that_exist(page):
    targets = LINK.findall(FENCED.sub("", text(page)))
    assert [target for target in targets if not (page.parent / target).exists()] == []
