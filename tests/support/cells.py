"""Running text as a notebook runs a cell."""

import ast
import itertools
import linecache
import sys
import textwrap
import types

import pytest

_numbers = itertools.count()


def run_cell(source, edit=1, *, keep_source=True):
    """The cell's variables, with `edit` in place of the word EDIT."""
    text, file = textwrap.dedent(source).replace("EDIT", str(edit)), f"<cell {next(_numbers)}>"
    if keep_source:
        linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    cell = types.ModuleType("notebook")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "notebook", cell)
        # Statement by statement, as IPython does.
        for statement in ast.parse(text).body:
            exec(compile(ast.Module([statement], []), file, "exec"), vars(cell))
    return cell
