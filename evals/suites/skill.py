"""The leaderboard's second answer: does the agent know anything?"""

from dataclasses import replace

from ...sim import Result, Simulation
from ...sim.market import Floats
from ..formatting import p_value
from ..runs.result import Run
from ..stats.skill import RunEvidence, Skill, SkillTest, run_evidence
from ..store.suite_rows import LeaderboardRow
from .decision_windows import DecisionWindows


def evidence_of(
    run: Run | Result, simulation: Simulation, weights: Floats, bars: int
) -> RunEvidence:
    """What a suite keeps of a run for the skill tests. It was meant to last `bars` bars."""
    if weights.shape[1] < 2:
        return RunEvidence()
    windows = DecisionWindows(run, simulation.bar_data, weights, bars)
    holdings = windows.holdings(from_open=simulation.settings.fill == "open")
    # An agent may know the overnight gap that it cannot earn.
    if (scores := windows.scores(from_open=False)) is None:
        return run_evidence([holdings])
    answered = (run.decisions["status"] != "error").to_numpy(bool)[windows.decisions]
    # Scores for its picks alone would leave out the choice of those picks.
    usual = 2 * scores.known.sum() >= holdings.known[answered].sum()
    return run_evidence([scores, holdings] if usual else [holdings, scores])


def with_skill(row: LeaderboardRow, skill: Skill | None, alpha: float) -> LeaderboardRow:
    """A row with its skill tests filled in. A control has none."""
    if skill is None:
        return row
    selection, timing = skill.selection, skill.timing
    return replace(
        row,
        skill="shown" if skill.shown else "not_shown",
        skill_sentence=_sentence(row, skill, alpha),
        selection_ic=selection and selection.ic,
        selection_p=selection and selection.p_value,
        selection_from=selection and selection.source,
        timing_ic=timing and timing.ic,
        timing_p=timing and timing.p_value,
        timing_from=timing and timing.source,
        standing_ic=skill.standing_ic,
    )


def _sentence(row: LeaderboardRow, skill: Skill, alpha: float) -> str | None:
    name = row.name
    both = {"picking symbols": skill.selection, "timing the market": skill.timing}
    tests = {what: test for what, test in both.items() if test}
    if row.decisions == row.errors:
        return None
    if not tests:
        why = (
            "within a run its exposure hardly changed, and any picks were fixed or followed a style"
        )
        across = " Its choices between runs are not tested for skill." * (row.runs > 1)
        return f"{name} has no skill to test: {why}.{across}"
    if skill.shown:
        passed = (_result(what, test) for what, test in tests.items() if test.p_value <= alpha)
        return f"{name} shows skill at {' and at '.join(passed)}."
    if not any(test.detectable for test in tests.values()):
        return f"{name} changed its mind on too few decisions for a test of skill."
    results = (_result(what, test) for what, test in tests.items() if test.detectable)
    sizes = [f"{min(test.detectable, 1):.2f}" for test in tests.values() if test.detectable]
    least = sizes[0] if len(sizes) == 1 else "{} for the first, or {} for the second".format(*sizes)
    missed = f"These decisions could well miss an IC under {least}."
    return f"{name} has not shown skill at {' or at '.join(results)}. {missed}"


def _result(what: str, test: SkillTest) -> str:
    return f"{what} (IC {test.ic:+.3f} from its {test.source}, p {p_value(test.p_value)})"
