import os
import subprocess
import sys
import textwrap
import types

import pytest

from tradetrial.agents.fingerprint import fingerprint
from tradetrial.sim.errors import AgentError

# Each is a notebook cell that defines `agent`, with EDIT where a user changes something.
CELLS = {
    "constant": "def agent(view): return EDIT",
    "default": "def agent(view, size=EDIT): return size",
    "keyword default": "def agent(view, *, size=EDIT): return size",
    "global": "SIZE = EDIT\ndef agent(view): return SIZE",
    "global in a comprehension": "SIZE = EDIT\ndef agent(view): return [SIZE for _ in view]",
    "closure": "def make(size): return lambda view: size\nagent = make(EDIT)",
    "helper's helper": """
        def inner(): return EDIT
        def outer(): return inner() or outer()
        def agent(view): return outer()
    """,
    "docstring": "def agent(view):\n    'Sized EDIT.'",
    "partial": "import functools\nagent = functools.partial(lambda view, size: size, size=EDIT)",
    "partial method": """
        import functools
        class Agent:
            def sized(self, view, size): return size
            decide = functools.partialmethod(sized, size=EDIT)
        agent = Agent()
    """,
    "cached helper": """
        import functools
        @functools.cache
        def size(): return EDIT
        def agent(view): return size()
    """,
    "compiled helper": """
        import numba
        @numba.njit
        def size(): return EDIT
        def agent(view): return size()
    """,
    "base class": """
        class Base:
            @staticmethod
            def size(): return EDIT
        class Agent(Base):
            def decide(self, view): return super().size()
        agent = Agent()
    """,
    "property": """
        class Agent:
            @property
            def size(self): return EDIT
        agent = Agent()
    """,
    "attribute beside a lock, a logger and a cycle": """
        import logging, sys, threading
        class Agent:
            def __init__(self):
                self.size, self.me, self.out = EDIT, self, sys.stdout
                self.lock, self.log = threading.Lock(), logging.getLogger("mine")
        agent = Agent()
    """,
    "slots": """
        class Agent:
            __slots__ = ("size",)
        agent = Agent()
        agent.size = EDIT
    """,
    "dataclass": """
        import dataclasses
        @dataclasses.dataclass(frozen=True)
        class Agent:
            size: int
            score: object = lambda view: 0
            names: frozenset = frozenset("abcdef")
        agent = Agent(EDIT)
    """,
    "pydantic field": """
        import pydantic
        class Answer(pydantic.BaseModel):
            size: int = pydantic.Field(description="About EDIT.")
        def agent(view): return Answer.model_json_schema()
    """,
    "enum": """
        import enum
        class Size(enum.Enum):
            SMALL = EDIT
        def agent(view): return Size.SMALL
    """,
    "middle of a long array": """
        import numpy as np
        weights = np.zeros(10_000)
        weights[5_000] = EDIT
        def agent(view): return weights
    """,
    "frame": """
        import pandas as pd
        days = pd.date_range("2020", periods=2, tz="America/New_York")
        signals = pd.DataFrame({"note": ["a", None], "size": [0, EDIT]}, index=days)
        def agent(view): return signals
    """,
    "seed": """
        import random, numpy as np
        dice = random.Random(0), np.random.default_rng(EDIT)
        def agent(view): return dice
    """,
    "graph node": """
        import typing
        from langgraph.graph import START, StateGraph
        class State(typing.TypedDict):
            size: int
        graph = StateGraph(State).add_node("size", lambda state: {"size": EDIT})
        agent = graph.add_edge(START, "size").compile()
    """,
    "graph edge": """
        from langgraph.graph import START, StateGraph
        graph = StateGraph(dict).add_node("n1", lambda s: s).add_node("n2", lambda s: s)
        agent = graph.add_edge(START, "nEDIT").compile()
    """,
    "graph branch": """
        from langgraph.graph import START, StateGraph
        graph = StateGraph(dict).add_node("n1", lambda s: s).add_node("n2", lambda s: s)
        agent = graph.add_conditional_edges(START, lambda s: "nEDIT").compile()
    """,
}


def agent_of(source, edit=1):
    cell = types.ModuleType("notebook")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "notebook", cell)
        exec(textwrap.dedent(source).replace("EDIT", str(edit)), vars(cell))
    return cell.agent


@pytest.mark.parametrize("source", CELLS.values(), ids=CELLS)
def test_an_edit_changes_the_fingerprint_and_running_the_cell_again_does_not(source):
    first = fingerprint(agent_of(source, 1))
    assert fingerprint(agent_of(source, 1)) == first
    assert fingerprint(agent_of(source, 2)) != first


def test_fingerprints_are_the_same_in_another_process():
    script = (
        f"import runpy; test = runpy.run_path({__file__!r})\n"
        "for cell in test['CELLS'].values(): print(test['fingerprint'](test['agent_of'](cell)))"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    theirs = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    ours = {name: fingerprint(agent_of(cell)) for name, cell in CELLS.items()}
    assert dict(zip(CELLS, theirs.split(), strict=True)) == ours


def test_comments_layout_and_unrelated_names_do_not_count():
    plain = agent_of("def agent(view): return view.size")
    noisy = agent_of("size = 3\n\ndef agent(view):\n    # why\n    return view.size")
    assert fingerprint(plain) == fingerprint(noisy)


@pytest.mark.parametrize(
    "source",
    [
        "def agent(view): return open('prompt.j2').read()",
        "import pathlib\nPROMPT = pathlib.Path('prompt.j2').resolve()\nagent = lambda view: PROMPT",
        "import my_sizes\ndef agent(view): return my_sizes.size()",
        "def agent(view):\n    from my_sizes import size\n    return size()",
    ],
)
def test_a_file_counts_by_its_content_and_not_its_place(source, tmp_path, monkeypatch):
    def in_folder(name, size):
        folder = tmp_path / name
        folder.mkdir()
        (folder / "prompt.j2").write_text(f"Buy {size}.")
        (folder / "my_sizes.py").write_text(f"def size(): return {size}")
        monkeypatch.chdir(folder)
        monkeypatch.syspath_prepend(folder)
        try:
            return fingerprint(agent_of(source))
        finally:
            sys.modules.pop("my_sizes", None)

    assert in_folder("here", 1) == in_folder("there", 1) != in_folder("edited", 2)


def test_values_that_print_alike_are_told_apart():
    values = [1, 1.0, True, "1", b"1", [1], {1}, {1: None}, [[1]], None, "None", ["a", "b"], ["ab"]]
    assert len({fingerprint(value) for value in values}) == len(values)


def test_endless_nesting_is_refused_in_one_line():
    chain = []
    for _ in range(5_000):
        chain = [chain]
    with pytest.raises(AgentError, match="nested too deeply"):
        fingerprint(chain)
