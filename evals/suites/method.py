"""How a suite was judged, in words, for a page's Method and a table's caption."""

from .tables import SuiteTables


def method(suite: SuiteTables) -> dict[str, list[str]]:
    """Sentences under headings. The first under each can stand alone.

    They state only what was done for this suite.
    """
    if not suite.rows:
        return {}
    level = f"{suite.record.alpha * 100:g}%"
    test = (
        "Repeats, markets and periods are averaged by day. Sharpe ratios are compared with those "
        f"of the controls and of random timing by a block bootstrap, at the {level} level, "
        "corrected for the number of agents."
    )
    if suite.is_from_first_release:
        rotation = "Random timing holds the agent's own positions, rotated to other days."
        return {"Controls": [rotation], "Verdict": [test, "Version 0.1.0 judged this suite."]}
    rate = suite.record.risk_free
    found = {
        "Controls": _controls(suite),
        "Verdict": [
            f"{test} Better is above every control; worse is below random timing, or below both "
            "buy-and-hold and cash.",
            "An agent is also worse if it is ruined. It is the same if its daily returns copy a "
            "control's. The smallest gap is the true lead in Sharpe ratio that these days would "
            "show four times in five.",
        ],
        "Skill": [
            "Skill is a one-sided t-test of each decision's scores or holdings against the "
            "returns that followed, corrected for the number of agents and for its two parts: "
            "selection and timing.",
            "Selection is measured apart from styles and from what the agent always liked. "
            "Timing is its view of the whole market. An IC is a correlation, from -1 to 1.",
        ],
        "Risk-free rate": [
            f"Cash earns the risk-free rate ({rate}), and Sharpe ratios subtract it."
            if rate
            else "Sharpe ratios subtract no risk-free rate."
        ],
    }
    if suite.attributions:
        found["Attribution"] = [
            "The parts of a return add up on every day. Styles and regimes come from earlier "
            "prices alone. Intervals are not corrected for their number."
        ]
    if names := [*dict.fromkeys(each.factor for each in suite.factor_terms)][1:]:
        found["Factors"] = [
            f"Alpha is the intercept of a regression of daily returns on {', '.join(names)}, "
            "with Newey and West's standard errors."
        ]
    return found


def _controls(suite: SuiteTables) -> list[str]:
    lines = [
        "Random timing holds the agent's earlier positions in random symbols, through the same "
        "broker, and uses the past alone. With one symbol in each run, it takes them from the "
        "agent's other runs, where there are some."
    ]
    if names := [row.name for row in suite.rows if row.role == "control"]:
        lines.append(f"The other controls are: {'; '.join(names)}.")
    if any(row.stand_in for row in suite.rows):
        lines.append(
            "A model must also beat its stand-ins: the same agent, gate and cadence, with a "
            "fixed rule in the model's place."
        )
    return lines
