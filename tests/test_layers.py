"""Each folder imports only from those above it, and a command loads only what it needs."""

import ast
import importlib.metadata
import importlib.util
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
LAYERS = ["sim", "tools", "agents", "graphs", "evals", "app"]
MODEL_LIBRARIES = {"langchain_core", "langchain_openai", "langgraph", "openai", "xllamacpp"}
KNOWS_NOTHING_OF = {
    # It reads users' Parquet files with DuckDB.
    "sim": MODEL_LIBRARIES,
    "tools": MODEL_LIBRARIES | {"duckdb"},
    "agents": {"duckdb"},
    "graphs": {"duckdb"},
    "evals": {"rich", "typer", "fastapi"},
}
NOT_FOR_RULES = MODEL_LIBRARIES | {"plotly", "yfinance", "huggingface_hub", "genai_prices"}
HEAVY = NOT_FOR_RULES | {"numpy", "pandas", "numba", "duckdb", "talib", "scipy", "jinja2"}


def imports(layer):
    """Each import in a folder as (where, the module's full name, whether it is relative)."""
    for file in (ROOT / layer).rglob("*.py"):
        package = ".".join(("tradetrial", *file.relative_to(ROOT).parent.parts))
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield f"{file}:{node.lineno}", alias.name, False
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names:
                    yield f"{file}:{node.lineno}", f"{base}.{alias.name}", node.level > 0


def libraries_loaded_by(arguments, folder):
    command = [sys.executable, "-X", "importtime", "-m", "tradetrial.app", *arguments]
    log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "typer" in loaded
    return loaded


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_from_those_above_it_and_relatively(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    wrong = [
        (where, name)
        for where, name, relative in imports(layer)
        if name.startswith("tradetrial.") and not (relative and name.split(".")[1] in allowed)
    ]
    assert wrong == []


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_folder_leaves_alone_the_libraries_of_those_below_it(layer):
    banned = KNOWS_NOTHING_OF[layer]
    assert [each for each in imports(layer) if each[1].partition(".")[0] in banned] == []


def test_every_library_that_the_source_imports_is_declared():
    def names(requirements):
        return {re.match(r"[\w-]+", each)[0].lower().replace("_", "-") for each in requirements}

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    for_users = [each for name in extras.keys() - {"dev", "bench"} for each in extras[name]]
    declared = names([*project["dependencies"], *for_users])
    providers = importlib.metadata.packages_distributions()
    used = {name.partition(".")[0] for layer in LAYERS for _, name, _ in imports(layer)}
    used -= {"tradetrial", *sys.stdlib_module_names}
    assert [each for each in used if not names(providers.get(each, [each])) & declared] == []


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"]], ids=" ".join)
def test_help_imports_no_heavy_library(arguments, tmp_path):
    assert libraries_loaded_by(arguments, tmp_path) & HEAVY == set()


def test_a_rule_run_imports_nothing_for_models_or_charts(tmp_path):
    (tmp_path / "X.csv").write_text("date,close\n2023-01-03,10\n2023-01-04,11\n2023-01-05,12\n")
    arguments = ["run", "--agent", "buy_and_hold", "--data", "X.csv"]
    assert libraries_loaded_by(arguments, tmp_path) & NOT_FOR_RULES == set()
