"""The sentences that close a comparison."""

from collections.abc import Collection

from qhw._util.advice import Call, Placeholder
from qhw._util.text import counted, one_of, percent
from qhw.analysis.blame import QubitBias
from qhw.analysis.game_comparison import Fit
from qhw.analysis.pooling import BatchSummary
from qhw.analysis.run_comparison import RunComparison, SideBySide
from qhw.planning.plan import Plan
from qhw.planning.simulating import IDEAL
from qhw.program.witnesses import is_certifiable
from qhw.report.results.comparison_json import TEST_NAMES


def uncertainty_phrase(repeats: int) -> str:
    """What the intervals allow for."""
    if repeats == 1:
        return "shot noise only"
    return f"the spread between {repeats} repeats, or shot noise if larger"


def run_conclusion(run: RunComparison, *, with_caveat: bool = True) -> str:
    """How the run stands against its calibration, or against the ideal if it has no prediction."""
    batch, device = run.batch, run.plan.device
    # A Qiskit backend's target may give no errors at all, and then it has no calibration to speak of.
    prediction = batch.fit_to_prediction if device and any(gate.error for gate in device.gates) else None
    fit = prediction or batch.fit_to_exact
    if fit is None:
        return "Nothing random was read, and no shot is impossible, so there is nothing to test."
    stuck = [bias for bias in run.blame.biases if bias.looks_stuck]
    if stuck and fit.rejected:
        finding = _stuck_finding(stuck)
    elif prediction is None:
        finding = _finding_against_ideal(batch, fit)
    else:
        finding = _finding_against_prediction(batch, fit)
    sentence = f"{_subject(run.plan)} {finding}."
    caveat = coherence_caveat(run)
    return f"{sentence} {caveat}" if caveat and with_caveat else sentence


def coherence_caveat(run: RunComparison) -> str:
    """Shots that fit must not pass for proof of a quantum device, where coin flips would have fitted too."""
    measured = [game for game in run.games if not game.computed]
    blind = sum(not game.tests_coherence for game in measured)
    fit = run.batch.fit_to_prediction or run.batch.fit_to_exact
    if not blind or fit is None or fit.rejected:
        return ""
    which = f"{blind} of these {len(measured)} games"
    if blind == len(measured):
        which = "this game" if blind == 1 else "these games"
    programs = (summary.program for summary in run.summaries if not summary.computed)
    untestable = dict.fromkeys(program.game.rules for program in programs if not is_certifiable(program))
    which_games = f" on games other than {one_of(untestable, 'and')}" if untestable else ""
    return (
        f"But a classical device, with no coherence at all, would give the same shots for {which}; "
        f"to tell the two apart, use `{Call('certify', Placeholder('GAMES'))}`{which_games}."
    )


def side_by_side_conclusion(runs: SideBySide, differences: Collection[str]) -> str:
    """Whether the runs differ in their impossible shots. `differences` names the settings that they do not share."""
    gap = runs.gap
    if not runs.games:
        return "These runs share no game, going by the rules and moves."
    if gap is None:
        return "These runs share no game that has a check in all of them."
    if gap.within_drift:
        size = "within the spread between repeats"
    elif gap.beyond_shot_noise:
        size = "more than shot noise"
    else:
        size = "within chance"
    sentence = (
        f"On {counted(gap.games, 'shared game')} with checks, {gap.worst_run} has {percent(gap.worst_share)} "
        f"impossible shots and {gap.best_run} has {percent(gap.best_share)}: the difference is {size}."
    )
    if "verify" in differences or "feed_forward" in differences:
        sentence += " Their circuits differ, so the shares do not rank the devices."
    return sentence


def _subject(plan: Plan) -> str:
    if plan.origin == "hardware":
        return plan.backend
    if plan.origin == "imported":
        return "The source of these shots"
    return "The noiseless simulator" if plan.backend == IDEAL else f"Simulated {plan.backend}"


def _stuck_finding(stuck: list[QubitBias]) -> str:
    value = 1 if sum(bias.observed for bias in stuck) > 0 else 0
    where = f"qubit {stuck[0].qubit}" if len(stuck) == 1 else counted(len(stuck), "qubit")
    return f"is far from ideal: it is biased towards {value} on {where}, and may be stuck there"


def _finding_against_ideal(batch: BatchSummary, fit: Fit) -> str:
    impossible = batch.impossible.observed
    if impossible and impossible.value:
        return f"is not ideal: {percent(impossible.value)} of its shots are impossible"
    if fit.rejected:
        return f"differs from ideal in its {TEST_NAMES[fit.worst]}, by more than chance"
    return "is ideal, to within chance"


def _finding_against_prediction(batch: BatchSummary, fit: Fit) -> str:
    ratio, impossible = batch.noise_ratio, batch.impossible.observed
    if not fit.rejected:
        finding = "is as noisy as its calibration predicts, to within chance"
        if impossible is None:
            finding += ", but no game has a check, so most errors cannot show"
        return finding
    if ratio is None or impossible is None or impossible.low <= (batch.impossible.predicted or 0) <= impossible.high:
        return f"differs from what its calibration predicts in its {TEST_NAMES[fit.worst]}, by more than chance"
    if ratio < 0.1:
        return "has under a tenth of the noise that its calibration predicts, which is more than chance"
    return f"is {_times(ratio)} as noisy as its calibration predicts, which is more than chance"


def _times(ratio: float) -> str:
    if 1.85 <= ratio <= 2.15:
        return "twice"
    if abs(ratio - 1) > 0.25:
        return f"{ratio:.1f} times"
    return f"{ratio:.2f} times"
