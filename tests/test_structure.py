"""The source has no import cycle, one name for one thing, and a docstring on each public name."""

import ast
import graphlib
import importlib
import importlib.util
import inspect
import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
LAYERS = ["sim", "tools", "agents", "graphs", "evals", "app"]
FILES = sorted(
    f for layer in LAYERS for ending in ("py", "pyi") for f in (ROOT / layer).rglob(f"*.{ending}")
)
PACKAGES = [
    *("sim", "sim.data", "sim.gym", "tools", "agents", "agents.models", "agents.rules"),
    *("agents.strategies", "graphs", "evals", "evals.stats", "app.viewer"),
]


def module_name(file):
    parts = file.relative_to(ROOT).with_suffix("").parts
    return ".".join(("tradetrial", *parts)).removesuffix(".__init__")


def import_graph(sources):
    """Each module's imports, wherever they stand. `sources` has (name, package, text)."""
    modules, graph = {name for name, _, _ in sources}, defaultdict(set)
    for name, package, text in sources:
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names:
                    inner = f"{base}.{alias.name}"
                    graph[name] |= {inner if inner in modules else base} & modules - {name}
    return graph


def test_no_module_imports_itself_through_others():
    sources = [
        (module_name(file), module_name(file.with_name("__init__.py")), file.read_text("utf-8"))
        for file in FILES
    ]
    graph = import_graph(sources)
    assert "tradetrial.graphs.nodes" in graph["tradetrial.graphs.design"]  # Inside a function.
    graphlib.TopologicalSorter(graph).prepare()


def test_a_cycle_through_a_function_would_be_found():
    sources = [("p.a", "p", "from .b import x"), ("p.b", "p", "def f():\n    from . import a")]
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(import_graph(sources)).prepare()


def definitions():
    """Each public class and function at the top of a module, with its file."""
    for file in FILES:
        for node in ast.parse(file.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.name.startswith("_"):
                yield file.relative_to(ROOT).as_posix(), node


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for file, node in definitions():
        if isinstance(node, ast.ClassDef):
            homes[node.name].append(file)
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}


def test_each_module_and_each_public_class_and_function_has_a_docstring():
    written = defaultdict(bool)
    for file, node in definitions():
        written[file, node.name] |= bool(ast.get_docstring(node))  # Overloads share one.
    assert [place for place, has_one in written.items() if not has_one] == []
    modules = (file for file in FILES if file.suffix == ".py")
    assert [f for f in modules if not ast.get_docstring(ast.parse(f.read_text("utf-8")))] == []


@pytest.mark.parametrize("package", PACKAGES)
def test_an_exported_function_names_the_types_of_its_parameters(package):
    module = importlib.import_module(f"tradetrial.{package}")
    functions = filter(inspect.isfunction, (getattr(module, name) for name in module.__all__))
    vague = [
        f"{function.__name__}({name})"
        for function in functions
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.annotation is parameter.empty
        or re.fullmatch(r"(typing\.)?Any( \| None)?", str(parameter.annotation))
    ]
    assert vague == []
