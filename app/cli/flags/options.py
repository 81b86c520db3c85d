"""The flags that several commands take, in groups, each with the library's arguments for it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...terminal.output import note
from .groups import given
from .values import names, nested, pairs

if TYPE_CHECKING:
    from ....sim.market import Market


def flag(
    shape: str, description: str, read: Callable[[str], Any] | None = None, *names: str
) -> Any:
    return typer.Option(
        *names, metavar=shape, description=description, parser=read, show_default=False
    )


def flag_of(setting: str) -> str:
    """The flag that gives a setting: `--volume-cap` for `volume_cap`."""
    return "--reply-format" if setting == "format" else f"--{setting.replace('_', '-')}"


StoreFlag = Annotated[
    Path, typer.Option(metavar="FOLDER", description="The folder that keeps the runs.")
]
RunArgument = Annotated[
    str,
    typer.Argument(
        metavar="RUN", description="A run's id or the start of it, its name, or latest."
    ),
]
OwnAgentFlag = Annotated[
    str | None, flag("FILE.py:NAME", "Your own agent, if its file has moved or was not kept.")
]
OwnRulebookFlag = Annotated[str | None, flag("FILE", "Its rulebook, if that has your own rules.")]
DryRunFlag = Annotated[
    bool, typer.Option("--dry-run", description="Only estimate calls, tokens and dollars.")
]
DEFAULT_STORE = Path("runs")

Text = str | None
Texts = list[str] | None

_SOURCES = ("data", "symbols", "sample", "feed")


@dataclass(frozen=True)
class DataFlags:
    title = "Data"

    data: Annotated[Texts, flag("FILE", "A price file or a folder of them. Repeatable.")] = None
    symbols: Annotated[
        Text, flag("A,B", "Symbols to fetch from Yahoo or, with --data, to pick from it.")
    ] = None
    sample: Annotated[Text, flag("A,B", "Symbols from the sample prices, such as AAPL.")] = None
    feed: Annotated[Texts, flag("KIND=FILE", "A feed, such as news=news.csv. Repeatable.")] = None
    benchmark: Annotated[Text, flag("FILE|SYMBOL", "What alpha and beta are measured by.")] = None
    encoding: Annotated[Text, flag("NAME", "For files that are not UTF-8, such as gbk.")] = None
    columns: Annotated[
        Text, flag("LIST", "Columns in order (date,close), or by name (date=Tag,close=Kurs).")
    ] = None
    date_order: Annotated[Text, flag("dmy|mdy|ymd", "How to read 01/02/2024.")] = None
    decimal: Annotated[Text, flag(".|,", "The decimal mark, where 1,234 is ambiguous.")] = None
    sheet: Annotated[Text, flag("NAME", "The sheet of a workbook to read.")] = None
    exchange: Annotated[
        Text, flag("NAME", "Whose close decides which feed rows are known: XNYS, XLON, 24/7.")
    ] = None
    timezone: Annotated[Text, flag("ZONE", "Of intraday bars and feeds that name none.")] = None
    jumps: Annotated[Text, flag("real|split", "What a jump that looks like a split is.")] = None
    dividends: Annotated[
        Text, flag("paid|included", "Whether a file's prices already include its dividends.")
    ] = None

    def load(self, start: str | None = None, end: str | None = None) -> "Market":
        from ....agents.user_code import is_reference, load_object
        from ....sim.data import load, sample, yahoo

        sources: list[Any] = [
            load_object(each, "market") if is_reference(each) else Path(each).expanduser()
            for each in self.data or ()
        ]
        if self.sample is not None:
            sources.append(sample(*names(self.sample)))
        symbols = names(self.symbols)
        if not sources and not symbols:
            raise typer.BadParameter(
                "Name the prices with --data FILE, --symbols AAPL (Yahoo) or --sample AAPL."
            )
        how = given(self, but=(*_SOURCES, "benchmark"))
        source = sources or yahoo(symbols, start=start, end=end, **how)
        market = load(source, start=start, end=end, **self.reading())
        return market.select(symbols) if sources and symbols else market

    def load_aloud(self, start: str | None, end: str | None) -> "Market":
        """`load`, with each note on the data printed once, be it a warning or not."""
        from ....sim.data.symbol_history import quietly

        with quietly():
            market = self.load(start, end)
        for line in market.notes:
            note(f"Note: {line}")
        return market

    def reading(self) -> dict[str, Any]:
        """The arguments of `load`, other than the prices."""
        feeds = {
            kind: Path(file).expanduser() for kind, file in pairs(self.feed, "KIND=FILE").items()
        }
        return {"feeds": feeds or None} | given(self, but=_SOURCES)


@dataclass(frozen=True)
class SimulationFlags:
    title = "Simulator"

    start: Annotated[Text, flag("DATE", "The first day. Earlier bars warm up indicators.")] = None
    end: Annotated[Text, flag("DATE", "The last day, inclusive.")] = None
    warmup: Annotated[Text, flag("N", "Earlier bars to use. [default: all]")] = None
    every: Annotated[
        Text, flag("WHEN", "bar, day, week, month, signal or N bars. [default: week for an LLM]")
    ] = None
    limit: Annotated[Text, flag("N", "Make only the first N decisions.")] = None
    cash: Annotated[Text, flag("AMOUNT", "To start with. [default: 100,000]")] = None
    commission: Annotated[
        Text, flag("RATE", "Of traded value, or as per_share=0.005,minimum=1. [default: 0.1%]")
    ] = None
    slippage: Annotated[
        Text, flag("RATE", "Of the price, or as rate=0.05%,impact=0.1. [default: 0.05%]")
    ] = None
    fill: Annotated[Text, flag("open|close", "The next open, or this close. [default: open]")] = (
        None
    )
    fractional: Annotated[
        bool | None,
        typer.Option(
            "--fractional/--whole-shares",
            description="[default: fractions where data trades every day]",
        ),
    ] = None
    lot: Annotated[Text, flag("SHARES", "Trade in multiples of this.")] = None
    volume_cap: Annotated[Text, flag("SHARE", "The most of a bar's volume to trade.")] = None
    shorts: Annotated[bool | None, typer.Option("--shorts", description="Allow short sales.")] = (
        None
    )
    leverage: Annotated[Text, flag("TIMES", "The most positions over equity. [default: 1]")] = None
    maintenance: Annotated[
        Text, flag("SHARE", "Liquidate when equity is below this of positions.")
    ] = None
    borrow_fee: Annotated[Text, flag("RATE", "A year, on shares sold short. [default: 1%]")] = None
    interest: Annotated[Text, flag("RATE", "A year, on borrowed cash. [default: 5%]")] = None

    def arguments(self) -> dict[str, Any]:
        return given(self)


@dataclass(frozen=True)
class AgentFlags:
    title = "Agent"

    agent: Annotated[
        Text, flag("NAME", "A built-in agent, or your own as FILE.py:NAME. [default: hybrid]")
    ] = None
    settings: Annotated[
        Texts,
        flag(
            "KEY=VALUE",
            "A setting: fast=5, analyst.persona=cautious, rulebook.MaxWeight=25%. Repeatable.",
            None,
            "--set",
        ),
    ] = None
    rulebook: Annotated[
        Text, flag("FILE", "default, none or a YAML file, in place of the agent's rules.")
    ] = None
    mask: Annotated[
        bool | None,
        typer.Option(
            "--mask/--no-mask", description="Hide names, dates and price levels from the model."
        ),
    ] = None
    aliases: Annotated[
        Path | None, flag("FILE", "Other names of each symbol, to mask in the text of feeds.")
    ] = None

    def build(self, default: str = "hybrid", store: Path = DEFAULT_STORE) -> Any:
        """The agent. `store` holds the run that `--set memory.start_from=RUN` names."""
        from ....evals import open_run
        from ....graphs.registry import build_agent

        name = default if self.agent is None else self.agent
        return build_agent(name, self._apart()[0], lambda run: open_run(run, store=store))

    def arguments(self) -> dict[str, Any]:
        """All but the agent itself."""
        return given(self, but=("agent", "settings")) | {"rulebook": self._apart()[1]}

    def _apart(self) -> tuple[Mapping[str, Any], Any]:
        from ....graphs.overrides import rules_apart

        return rules_apart(nested(self.settings), self.rulebook)


@dataclass(frozen=True)
class ModelFlags:
    title = "Model"

    model: Annotated[
        Text, flag("PROVIDER:NAME", "Such as openai:gpt-5-mini, ollama:qwen3 or local.")
    ] = None
    base_url: Annotated[Text, flag("URL", "An OpenAI-compatible server.")] = None
    api_key_env: Annotated[Text, flag("VARIABLE", "The variable that holds its key.")] = None
    role_model: Annotated[
        Texts,
        flag("ROLE=MODEL", "A role's own model or setting: reflection=local, analyst.seed=1."),
    ] = None
    temperature: Annotated[Text, flag("NUMBER", "Of sampling. [default: 0.2]")] = None
    max_tokens: Annotated[Text, flag("N", "The limit on one reply.")] = None
    reasoning_effort: Annotated[Text, flag("LEVEL", "Such as low, medium or high.")] = None
    seed: Annotated[Text, flag("N", "The model's sampling seed.")] = None
    format: Annotated[
        Text,
        flag("WAY", "schema, tool, json or text. [default: probed]", None, "--reply-format"),
    ] = None
    price: Annotated[Text, flag("IN,OUT", "Dollars for a million tokens, such as 0.25,2.")] = None
    max_cost: Annotated[Text, flag("DOLLARS", "The most to pay. Raise it later to resume.")] = None
    concurrency: Annotated[Text, flag("N", "The most calls at once.")] = None
    timeout: Annotated[Text, flag("SECONDS", "For one attempt at a call.")] = None
    retries: Annotated[Text, flag("N", "Of a call that fails. [default: 6]")] = None

    def arguments(self, default: str | None = None) -> dict[str, Any]:
        """`model`, `roles` and `max_cost`, as `evals.run` takes them."""
        from ....agents.models.roles import read_roles
        from ....sim.values import read_amount

        spec = given(self, but=("role_model", "max_cost"))
        if default:
            spec.setdefault("model", default)
        if spec and "model" not in spec:
            raise typer.BadParameter(f"{flag_of(next(iter(spec)))} needs --model.")
        roles = read_roles(pairs(self.role_model, "ROLE=MODEL"), spec)
        max_cost = None if self.max_cost is None else read_amount("max_cost", self.max_cost)
        return {"model": spec or None, "roles": roles, "max_cost": max_cost}
