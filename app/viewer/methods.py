"""The method of a run or a suite as a write-up would state it, and how to reproduce it."""

import json
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import yaml

from ...agents.risk.rulebook import Rulebook
from ...evals.store import Store
from ...evals.suites import Evaluation, SuiteRun
from ...graphs.registry import AGENTS, build_agent, describe
from ...sim import Settings
from ..terminal.decisions import message_text
from ..terminal.summaries import cadence, span
from .filters import setting
from .stored_runs import ShownRun

_MOST_ROWS_READ = 24
_TRAFFIC = ("price", "concurrency", "timeout", "retries")
_BOOKS = ("default", "none")
_MASKING = {
    "masked": "The model saw aliases for symbols, no dates, and prices rebased to 100.",
    "partly masked": "Symbols, dates and prices were masked, but feeds may give them away.",
    "unmasked": "None: the model saw real symbols, dates and prices, and may remember them.",
}


@dataclass(frozen=True)
class Method:
    facts: dict[str, list[str]]
    prompts: dict[str, str]
    """The first request of each node, with its instructions and examples."""
    commands: dict[str, str]
    """Each under what it is for."""


def run_method(run: ShownRun) -> Method:
    commands = {"Check it offline, from the saved replies": f"tradetrial replay {run.run_id}"}
    if run.status == "interrupted":
        commands = {"Finish it first, with the command that started it": run_command(run) or ""}
    elif command := run_command(run):
        commands["Run it again, or in another store with fresh replies"] = command
    facts = dict(_facts(run))
    facts["Exclusions"] = [run.message or "None. A decision that is an error places no order."]
    return Method(facts | {"Software": [_software()]}, _prompts(run), commands)


def suite_method(store: Store, evaluation: Evaluation, stored: Sequence[SuiteRun]) -> Method:
    """Conditions are read from one run of each row, and named by row where rows differ."""
    record = evaluation.record
    firsts = {each.name: each.run_id for each in reversed(stored) if each.status == "ok"}
    ranked = [row.name for row in evaluation.standings if row.name in firsts]
    names = (ranked or sorted(firsts))[:_MOST_ROWS_READ]
    runs = {name: ShownRun(store.find(firsts[name] or ""), store) for name in names}
    whose: dict[str, dict[str, list[str]]] = {}
    for name, run in runs.items():
        for title, lines in _facts(run, alone=False):
            for text in lines:
                whose.setdefault(title, {}).setdefault(text, []).append(name)
    facts = {"Data": [f"{record.data}."]}
    for title, texts in whose.items():
        facts[title] = [
            text if len(own) == len(runs) else f"{text.removesuffix('.')} [{'; '.join(own)}]"
            for text, own in texts.items()
        ]
    lost = Counter(each.name for each in evaluation.failures)
    facts["Exclusions"] = [
        f"{name}: {count:,} of its runs did not end well, and count towards no figure."
        for name, count in lost.items()
    ] or [
        "None so far." if record.status == "running" else f"None of the {record.runs_due:,} runs."
    ]
    level = f"{record.alpha * 100:g}%"
    facts["Statistics"] = [
        "Repeats, markets and periods are averaged by day. Sharpe ratios are compared with those "
        f"of the controls and of random timing by a block bootstrap, at the {level} level, "
        "corrected for the number of agents."
    ]
    prompts: dict[str, str] = {}
    for name, run in runs.items():
        own = _prompts(run).items()
        prompts |= {f"{name}, {node}": text for node, text in own if text not in prompts.values()}
    keys = {"name": record.name} | json.loads(record.spec)
    text = yaml.safe_dump(keys, sort_keys=False, allow_unicode=True, default_flow_style=None)
    commands = {
        "Save this as suite.yaml": text,
        "Run it": "tradetrial eval suite.yaml",
        "Bundle it, for someone else to replay offline": (
            f"tradetrial export bundle --suite {record.suite_id}\n"
            f"tradetrial replay --suite {record.suite_id} --store bundle"
        ),
    }
    if record.spec == "{}":
        # `compare` judged runs that were made by hand, and stored no suite.
        replays = "\n".join(f"tradetrial replay {each.run_id}" for each in stored)
        commands = {"Check each run offline, from its saved replies": replays}
    return Method(facts | {"Software": [_software()]}, prompts, commands)


def _software() -> str:
    return f"This page was made by tradetrial {version('tradetrial')}."


def _facts(run: ShownRun, *, alone: bool = True) -> Iterator[tuple[str, list[str]]]:
    record, settings = run.record, run.spec["settings"]
    if alone:
        names = record.symbols.replace(",", ", ")
        feeds = [f"Feeds: {', '.join(run.market.feeds)}."] if run.market.feeds else []
        digest = record.require_market()[:12]
        source = f"{names}, {span(record)}, from {record.data} (digest {digest})."
        yield "Data", [source, *feeds, *run.market.notes]
        changed = ", ".join(f"{key}={setting(value)}" for key, value in _own_settings(run))
        who = f"{record.agent} with {changed}" if changed else record.agent
        yield "Agent", [f"{who}, deciding {cadence(record)}."]
    when = "the next open" if settings["fill"] == "open" else "the same close"
    costs = f"Commission {_cost(settings['commission'])}, slippage {_cost(settings['slippage'])}."
    limits = f"{'Shorts allowed' if settings['shorts'] else 'No shorts'}, "
    limits += f"leverage {settings['leverage']:g}." if settings["leverage"] > 1 else "no leverage."
    yield "Costs", [f"Cash {record.cash:,.0f}. {costs} Orders fill at {when}. {limits}"]
    yield "Rulebook", [_rulebook(run)]
    if record.model:
        yield "Models", list(_models(run))
        yield "Masking", [_MASKING.get(record.masking or "", "Not recorded.")]


def _cost(parts: Any) -> str:
    if isinstance(parts, str):
        return parts
    others = (f"{key.replace('_', ' ')} {v:g}" for key, v in parts.items() if v and key != "rate")
    return " and ".join([f"{parts['rate'] * 100:g}%", *others])


def _rulebook(run: ShownRun) -> str:
    if run.record.rulebook != "default":
        return f"{run.record.rulebook}."
    rules: Any = Rulebook.default().to_json()
    named = (
        f"{name}({', '.join(f'{v:g}' for v in values.values())})".removesuffix("()")
        for rule in rules
        for name, values in rule.items()
    )
    return f"default: {', '.join(named)}."


def _models(run: ShownRun) -> Iterator[str]:
    calls = run.model_calls.dropna(subset="decision_id").drop_duplicates(["model", "model_version"])
    for model, answered, sent in calls[["model", "model_version", "settings"]].to_numpy().tolist():
        # A request's seed is derived from the run's, which the command states.
        values = ((key, value) for key, value in json.loads(sent).items() if key != "seed")
        sampling = [f"{key} {value}" for key, value in values if type(value) in (int, float, str)]
        named = f", which answered as {answered}" if isinstance(answered, str) else ""
        double = " It is a scripted test double, and no LLM." * model.startswith("scripted")
        yield f"{', '.join([model + named, *sampling])}.{double}"


def _prompts(run: ShownRun) -> dict[str, str]:
    if not run.record.model:
        return {}
    calls = run.model_calls.dropna(subset="decision_id").drop_duplicates("node")
    pairs = calls[["node", "prompt"]].to_numpy().tolist()
    return {
        node: "\n\n".join(f"[{each['role']}]\n{message_text(each)}" for each in json.loads(sent))
        for node, sent in pairs
    }


def _own_settings(run: ShownRun) -> list[tuple[str, Any]]:
    """The agent's settings that are not its defaults."""
    name = run.spec["agent"]["name"]
    own: dict[str, Any] = run.spec["agent"]["settings"] or {}
    usual: Mapping[str, Any] = (describe(build_agent(name))[1] or {}) if name in AGENTS else {}
    return list(_departures(own, usual))


def _departures(own: Mapping[str, Any], usual: Mapping[str, Any]) -> Iterable[tuple[str, Any]]:
    for key, value in own.items():
        before: Any = usual.get(key)
        if value == before and key in usual:
            continue
        # A part with other keys, as another strategy has, is given whole.
        if isinstance(value, dict) and isinstance(before, dict) and {*value} == {*before}:  # pyright: ignore[reportUnknownArgumentType]
            yield from ((f"{key}.{part}", v) for part, v in _departures(own[key], usual[key]))
        else:
            yield key, value


def run_command(run: ShownRun) -> str | None:
    """The command that makes the same run, or None if it was derived or made in Python."""
    spec, record, market = run.spec, run.record, run.market
    models: dict[str, Any] = spec["models"] or {}
    sources: dict[str, Any] = {"": models.get("default"), **models.get("roles", {})}
    made_in_python = any(each and not each["spec"] for each in sources.values()) or any(
        isinstance(spec["settings"][key], str) for key in ("commission", "slippage")
    )
    derived = record.parent is not None
    if derived or made_in_python or spec["agent"]["settings"] is None or "DataFrame" in record.data:
        return None
    flags: list[tuple[str, Any]] = [("agent", spec["agent"]["label"])]
    flags += [("set", f"{key}={_typed(value)}") for key, value in _own_settings(run)]
    if spec["rulebook"] is not None:
        flags.append(
            ("rulebook", record.rulebook if record.rulebook in _BOOKS else "RULEBOOK.yaml")
        )
    flags += _data_flags(record.data, record.symbols)
    flags += [("feed", f"{kind}=FILE") for kind in market.feeds]
    flags += [("benchmark", market.benchmark.symbols[0])] if market.benchmark else []
    usual = Settings().model_dump(mode="json")
    for key, value in spec["settings"].items():
        if value != usual.get(key):
            flags.append(("whole_shares", True) if value is False else (key, _typed_cost(value)))
    for role, source in sources.items():
        sampling: dict[str, Any] = source["spec"] if source else {}
        for key, value in sampling.items():
            if value is None or key in _TRAFFIC:
                continue
            if role:
                flags.append(("role_model", f"{role}{'' if key == 'model' else '.' + key}={value}"))
            else:
                flags.append(("reply_format" if key == "format" else key, value))
    flags += [("no_mask", True)] if models and not spec["mask"] else []
    flags += [("aliases", "FILE")] if spec["aliases"] else []
    flags += [("repeat", spec["repeat"])] if spec["repeat"] else []
    words = (
        word
        for key, value in flags
        for word in (f"--{key.replace('_', '-')}", *([] if value is True else [str(value)]))
    )
    return shlex.join(["tradetrial", "run", *words])


def _data_flags(source: str, symbols: str) -> list[tuple[str, str]]:
    if source in ("sample prices", "Yahoo"):
        return [("symbols" if source == "Yahoo" else "sample", symbols)]
    if source.endswith(" more") or source.startswith("synthetic"):
        return [("data", "FOLDER"), ("symbols", symbols)]
    files = source.split(", ")
    named_by_files = sorted(Path(each).stem for each in files) == sorted(symbols.split(","))
    return [("data", each) for each in files] + [("symbols", symbols)] * (not named_by_files)


def _typed(value: Any) -> str:
    """As --set reads it. Text is quoted where it could be taken for anything else."""
    is_word = isinstance(value, str) and value.isidentifier() and yaml.safe_load(value) == value
    return value if is_word else json.dumps(value, ensure_ascii=False)


def _typed_cost(value: Any) -> Any:
    if not isinstance(value, dict):
        return f"{value:.15g}" if isinstance(value, float) else value
    parts = cast("dict[str, float]", value)
    return ",".join(f"{key}={each!r}" for key, each in parts.items() if each or key == "rate")
