"""`tradetrial demo`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ...progress import progress_line
from ...terminal.backtest import as_json
from ...terminal.decisions import render
from ...terminal.leaderboards import render_sections
from ...terminal.output import JsonFlag, note, print_json, show
from ...terminal.summaries import exit_unless_ok, spending, store_flag
from ..flags import DEFAULT_STORE, ModelFlags, StoreFlag, flag, grouped

if TYPE_CHECKING:
    from ....evals import DecisionTrace, Run

SMALL_MODEL = (
    "A model this small shows the machinery, not skill: read nothing into its return. "
    "To try a real contender, pass --model, such as openai:gpt-5-mini or ollama:qwen3."
)
ONE_SAMPLE = "One symbol, one year and one sample cannot tell skill from luck."

_SECTIONS = ("Leaderboard", "Conditions", "Behaviour", "Notes", "Verdicts")


@grouped
def demo(
    models: ModelFlags,
    out: Annotated[
        Path | None, flag("FILE", "The report. [default: demo.html in the store]")
    ] = None,
    store: StoreFlag = DEFAULT_STORE,
    json: JsonFlag = False,
) -> None:
    """An LLM against fair controls, with a verdict. It needs no key."""
    from .... import evals
    from ....evals.suites.text_tables import sections
    from ... import viewer

    model = models.model or "local"
    asked = replace(models, model=model).arguments()
    note(f"A year of real prices, 100,000 each: {model} against its controls.")
    try:
        with progress_line() as progress:
            runs = evals.demo(
                model=asked["model"] or model,
                roles=asked["roles"],
                max_cost=models.budget(),
                store=store,
                progress=progress,
            )
    except evals.RunStopped as stop:
        exit_unless_ok(stop.run, stopped=True)
        raise
    hybrid = runs[0]
    report = viewer.report(hybrid, out or store / "demo.html", against=runs[1:], overwrite=not out)
    decision = _example_decision(hybrid)
    caveat = SMALL_MODEL if model == "local" else ONE_SAMPLE
    judged = runs.evaluation
    if json:
        told = {"decision": decision, "report": report, "note": caveat}
        [row] = [each for each in judged.rows if each.role == "agent"]
        verdict = {"verdict": row.verdict, "sentence": row.sentence, "evaluation": judged.to_dict()}
        print_json({"runs": [as_json(run) for run in runs], **told, **verdict})
    else:
        show(*(render(decision) if decision else ()), "", spending(hybrid), "")
        show(f"Open the report: {report}", f"Browse every run: tradetrial view{store_flag(store)}")
        show(f"Any decision: tradetrial trace {hybrid.run_id} --at 2012-06-01{store_flag(store)}")
        shown = replace(judged, notes=(*judged.notes, caveat))
        render_sections(each for each in sections(shown) if each.title in _SECTIONS)
    exit_unless_ok(hybrid)


def _example_decision(run: "Run") -> "DecisionTrace | None":
    """The first decision with an order that the gate changed, or else the most similar one."""
    from .... import evals

    decisions = run.decisions
    if decisions.empty:
        return None
    gated = decisions["status"].isin(["tuned", "vetoed"])
    ordered = decisions["decision_id"].isin(run.orders["decision_id"].dropna())
    best = int((gated.astype(int) + 2 * ordered.astype(int)).to_numpy().argmax())
    return evals.trace(run, decision_id=int(decisions["decision_id"].iloc[best]))
