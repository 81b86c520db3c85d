import ast
import os
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from support.cells import run_cell
from tradetrial import evals
from tradetrial.agents.fingerprint import fingerprint
from tradetrial.sim import sample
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
    "enum with methods, in a set": """
        import enum
        class Side(enum.IntFlag):
            BUY, SELL = enum.auto(), enum.auto()
        class Style(enum.StrEnum):
            FAST, SLOW, FLAT = "fast", "slow", "flat"
            def size(self): return Side.BUY | Side.SELL if self is Style.FAST else EDIT
        agent = {Style.FAST, Style.SLOW, Style.FLAT}, Side.BUY | Side.SELL
    """,
    "dataclass's factory": """
        import dataclasses, typing
        @dataclasses.dataclass(slots=True, frozen=True, order=True)
        class Plan:
            KINDS: typing.ClassVar[int] = 3
            seed: dataclasses.InitVar[int] = 0
            sizes: list[int] | None = dataclasses.field(default_factory=lambda: [EDIT])
        def agent(view): return Plan()
    """,
    "named tuple": """
        import collections, typing
        Pair = collections.namedtuple("Pair", "low high", defaults=[0])
        class Plan(typing.NamedTuple):
            band: Pair
            size: int = EDIT
        agent = Plan, Pair(1)
    """,
    "hints": """
        import abc, collections.abc, typing as t
        T = t.TypeVar("T")
        class Sizer(t.Protocol[T]):
            def size(self, view: T) -> int: ...
        class Base(abc.ABC, t.Generic[T]):
            @abc.abstractmethod
            def decide(self, view): ...
        class State(t.TypedDict, total=False):
            notes: t.Annotated[list[str], lambda old, new: old + new]
            side: t.Required[t.Optional[t.Literal["buy", EDIT]]]
            later: t.List["State"] | None
            sizers: tuple[Sizer[int], t.Callable[[int], t.Any], collections.abc.Mapping, Base, ...]
        agent = State
    """,
    "class docstring": """
        class Agent:
            '''Buys.

            At most:
                EDIT
            '''
            def __init__(self): self.size = 0
            def __call__(self, view): return self.__class__
        agent = Agent()
    """,
    "constructor": """
        class Size(int):
            def __new__(cls): return super().__new__(cls, EDIT)
        def agent(view): return Size()
    """,
    "f-string": """
        def agent(view, width=3):
            return f"{view!r:>{width}}" " {of} " f"{view=} {{}} {view:.EDITf}{view:} é\\n" "" f""
    """,
    "call on a module": "import math\ndef agent(view): return math.sqrt(EDIT)",
    "second lambda on a line": "agent = (lambda: 0, lambda: lambda: EDIT)[1]()",
    "lambda in a comprehension": "agent = [lambda view: size for size in (0, EDIT)]",
    "statements": """
        import contextlib
        @contextlib.contextmanager
        def quiet(): yield EDIT
        async def agent(view, /, *sizes, **options):
            class Local:
                size: int = 0
            def inner(size: float = 1.5) -> None: ...
            try:
                with quiet() as size: return {**options, 1: [each async for each in view]}
            except* ValueError: pass
            match view:
                case {"size": None, **rest} | [1, *rest] if (size := rest[1:]): return Local
    """,
    "dispatch": """
        import functools
        @functools.singledispatch
        def agent(view): return 0
        @agent.register(int)
        def _(view): return EDIT
    """,
    "pattern among values of the standard library": """
        import collections, datetime, decimal, itertools, pathlib, queue, random, re, threading
        agent = [
            re.compile("buy EDIT"), pathlib.Path, pathlib.Path("out"), random.Random(0),
            datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC), decimal.Decimal("0.1"),
            collections.deque([1], 3), collections.defaultdict(list), collections.Counter("ab"),
            itertools.count(), threading.Event(), threading.RLock(), queue.Queue(), range(3), max,
        ]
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


def agent_of(source, edit=1, **options):
    return run_cell(source, edit, **options).agent


@pytest.mark.parametrize("keep_source", [True, False], ids=["source", "bytecode"])
@pytest.mark.parametrize("source", CELLS.values(), ids=CELLS)
def test_an_edit_changes_the_fingerprint_and_running_the_cell_again_does_not(source, keep_source):
    first, again, edited = (
        fingerprint(agent_of(source, edit, keep_source=keep_source)) for edit in (1, 1, 2)
    )
    assert first == again != edited


# If these must change, the stored identities of scripts and of users' model classes change too.
PINNED = {
    "closure": "6d3f11792a6e",
    "base class": "86dbec1b5638",
    "dataclass's factory": "b19c238d5369",
    "named tuple": "7a2911f9cce8",
    "enum with methods, in a set": "43c3d9fd5502",
    "hints": "f386bbfbd998",
    "class docstring": "fbcbacc0edeb",
    "f-string": "e28b230e5dc0",
    "call on a module": "699c23da0d9d",
    "lambda in a comprehension": "ef827f189425",
    "statements": "e982c6121274",
    "dispatch": "4d51b0330dae",
    "pattern among values of the standard library": "668f35f7e950",
}


def test_fingerprints_are_the_same_on_every_python():
    assert {name: fingerprint(agent_of(CELLS[name]))[:12] for name in PINNED} == PINNED


def test_fingerprints_are_the_same_in_another_process():
    script = (
        f"import runpy; test = runpy.run_path({__file__!r})\n"
        "for cell in test['CELLS'].values(): print(test['fingerprint'](test['agent_of'](cell)))"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    theirs = subprocess.check_output(
        [sys.executable, "-c", script], env=environment, cwd=Path(__file__).parents[1], text=True
    )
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


def test_line_breaks_brackets_and_quotes_do_not_count():
    plain = "def agent(view):\n    if view: pass\n    return max(view, 'a b')"
    spread = 'def agent(view):\n  if (view):\n    pass\n  return max(\n view,\n "a" " b",\n)'
    assert fingerprint(agent_of(plain)) == fingerprint(agent_of(spread))


def imported(file, text):
    file.write_text(text)
    return runpy.run_path(str(file))["agent"]


def test_a_file_and_a_cell_with_the_same_code_count_the_same(tmp_path):
    source = CELLS["call on a module"].replace("EDIT", "1")
    assert fingerprint(imported(tmp_path / "a.py", source)) == fingerprint(agent_of(source))


@pytest.mark.parametrize("edited", ["2", "1.0", "True", "(1, 2)"])
def test_running_code_never_takes_the_fingerprint_of_its_edited_file(tmp_path, edited):
    file, source = tmp_path / "mine.py", "def agent(view): return lambda: "
    old = imported(file, source + "1")
    new = imported(file, source + edited)
    assert fingerprint(old) != fingerprint(new) == fingerprint(agent_of(source + edited))


def test_an_edit_elsewhere_in_an_imported_file_changes_nothing(tmp_path):
    file, source = tmp_path / "mine.py", "def agent(view): return 1\n"
    running = imported(file, source)
    file.write_text(f"# A note.\ndef other(): return 2\n{source}")
    assert fingerprint(running) == fingerprint(agent_of(source))


def test_a_file_is_parsed_once_and_its_warnings_are_not_repeated(tmp_path, monkeypatch, recwarn):
    source = "def size(): return 'once' is 1\ndef agent(view): return size()"
    agent, parsed, parse = imported(tmp_path / "mine.py", source), [], ast.parse
    recwarn.clear()
    monkeypatch.setattr(ast, "parse", lambda *given: parsed.append(given) or parse(*given))
    assert fingerprint(agent) == fingerprint(agent)
    assert (len(parsed), len(recwarn)) == (1, 0)


# Each writes mylog.csv.
WRITERS = {
    "literal": "def agent(view): open('mylog.csv', 'a')",
    "local": "def agent(view):\n  f = 'signals.csv'\n  f = 'mylog.csv'\n  open(f, mode='w')",
    "global": "LOG = Path('mylog.csv').resolve()\ndef agent(view): LOG.open('a')",
    "default": "def agent(view, log='mylog.csv'): Path(log).write_text('')",
    "closure": "agent = (lambda log: lambda view: view.to_csv(log, mode='a'))('mylog.csv')",
    "partial": "agent = partial(lambda view, log: np.savetxt(log, view), log='mylog.csv')",
    "setting": "SET = {'log': 'mylog.csv'}\ndef agent(view): logging.FileHandler(SET['log'])",
    "keyword": "def agent(view): logging.basicConfig(filename='mylog.csv')",
    "folder": "HERE = Path.cwd()\ndef agent(view): (HERE / 'mylog.csv').write_bytes(b'')",
    "unknown folder": "def agent(view): open(os.path.join(os.getcwd(), 'mylog.csv'), 'x')",
    "same name elsewhere": """
        def agent(view):
            view.to_json('mylog.csv')
            view.to_csv(Path('out') / 'signals.csv')
            view.to_csv(f'{view}.csv')
    """,
    "helper": """
        def note(path, text): print(text, file=open(path, 'a'))
        def agent(view): note('mylog.csv', 'signals.csv')
    """,
    "attribute": """
        class Signals:
            def __init__(self): self.path = 'signals.csv'
            def read(self): return open(self.path, 'rb').read()
        class Base:
            def decide(self, view): open(self.path, 'a')
        @dataclass(slots=True)
        class Agent(Base):
            path: str
            signals: Signals
        agent = Agent('mylog.csv', Signals())
    """,
    "attribute of an object that is built later": """
        class Log:
            def __init__(self, name): self.path = Path(name)
            def add(self): self.path.open(mode='a')
        def agent(view): Log('mylog.csv').add()
    """,
}
WRITERS_IMPORT = """
import logging, os, numpy as np
from dataclasses import dataclass
from functools import partial
from pathlib import Path
def read(): return open('signals.csv').read(), Path('signals.csv').open('r')
"""


@pytest.mark.parametrize("source", WRITERS.values(), ids=WRITERS)
def test_a_written_file_counts_by_name_and_a_read_one_by_content(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cell = run_cell(WRITERS_IMPORT + textwrap.dedent(source))

    def after_writing(name, text):
        Path(name).write_text(text)
        return fingerprint([cell.agent, cell.read])

    first = after_writing("signals.csv", "buy")
    assert after_writing("mylog.csv", "1") == after_writing("mylog.csv", "2") == first
    assert after_writing("signals.csv", "sell") != first


def test_a_file_that_is_open_for_writing_counts_by_name(tmp_path):
    log = tmp_path / "mylog.csv"
    with log.open("a") as file:
        first = fingerprint([log, file])
        print("bought", file=file, flush=True)
        assert fingerprint([log, file]) == first


def test_an_agent_that_keeps_a_log_is_the_same_run_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(
        "from pathlib import Path\n"
        "def agent(view):\n"
        "    with open('mylog.csv', 'a') as log:\n"
        "        print(view.time, file=log)\n"
        "    (Path(__file__).parent / 'last.txt').write_text(str(view.time))\n"
    )
    first, again = (evals.run("mine.py", sample(), start="2012", limit=3) for _ in range(2))
    assert len(Path("mylog.csv").read_text().splitlines()) == 6
    assert first.run_id == again.run_id


def test_values_that_print_alike_are_told_apart():
    values = [1, 1.0, True, "1", b"1", [1], {1}, {1: None}, [[1]], None, "None", ["a", "b"], ["ab"]]
    assert len({fingerprint(value) for value in values}) == len(values)


def test_endless_nesting_is_refused_in_one_line():
    chain = []
    for _ in range(5_000):
        chain = [chain]
    with pytest.raises(AgentError, match="nested too deeply"):
        fingerprint(chain)
