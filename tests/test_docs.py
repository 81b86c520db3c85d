"""Every `python` block in the README and the manual runs, and every link leads somewhere."""

import re
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FENCED = re.compile(r"^```.*?^```$", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!\w+:|#)([^)#\s]+)")


def text(page):
    return page.read_text(encoding="utf-8")


def title(page):
    return page.relative_to(ROOT).as_posix()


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


@pytest.mark.parametrize("page", PAGES, ids=title)
def test_links_lead_to_files_that_exist(page):
    targets = LINK.findall(FENCED.sub("", text(page)))
    assert [target for target in targets if not (page.parent / target).exists()] == []
