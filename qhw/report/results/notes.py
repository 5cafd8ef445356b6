"""The sentences that a result's JSON carries: a game's notes and warnings, and a comparison's conclusions."""

from __future__ import annotations

from collections.abc import Collection
from math import sqrt
from typing import TYPE_CHECKING

from qhw import limits
from qhw._util.advice import Call, Placeholder, option
from qhw._util.text import counted, one_of, percent, roughly
from qhw.analysis import ideal
from qhw.analysis.bias import StuckBits
from qhw.analysis.mitigation import Mitigation
from qhw.analysis.sources import PredictionSize
from qhw.analysis.summary import GameSummary
from qhw.planning.plan import Plan
from qhw.planning.simulating import IDEAL
from qhw.planning.warnings import bit_order_warning, probe_warnings
from qhw.program.witnesses import is_certifiable

if TYPE_CHECKING:  # these import SciPy, which a plain run should not wait for
    from qhw.analysis.blame import QubitBias
    from qhw.analysis.game_comparison import Fit
    from qhw.analysis.pooling import BatchSummary
    from qhw.analysis.run_comparison import RunComparison, SideBySide

# What the sentences and the JSON call each test that `Fit.worst` can name.
TEST_NAMES = {"impossible": "impossible shots", "boards": "boards", "verdicts": "verdicts", "bias": "lean"}


def game_notes(game: GameSummary) -> list[str]:
    """What a reader should know of how the figures were made."""
    notes = list(game.program.notes)
    if game.boards is None:
        notes.append(
            f"More than {limits.LISTED_BOARDS:,} different boards came up, so they are not listed; "
            "export has each shot."
        )
    if game.ideal.timed_out:
        notes.append("The timeout passed before the ideal was sampled. Showing the run again gives it.")
    elif game.ideal.shots is not None:
        notes.append(describe_sample(game.ideal.shots))
    if game.mitigation and not game.computed:
        notes += mitigation_notes(game.mitigation)
    return notes


def mitigation_notes(mitigation: Mitigation) -> list[str]:
    """Where the readout errors came from, and what was left unmended."""
    if mitigation.source == "none":
        return ["This simulator has no readout errors, so mitigation changes nothing."]
    if not mitigation.verdicts:
        return ["There are no mitigated figures: too few shots were kept for the errors of so many bits."]
    if mitigation.source == "measured":
        notes = ["Mitigated with the readout errors that the same job measured."]
    else:
        notes = ["Mitigated from the published calibration, not from measured errors; the intervals take it on trust."]
    notes.append("Mitigation cannot mend gate errors, or bits that an `if` acted on.")
    if mitigation.bits_in_conditions:
        notes.append(f"Left as measured: {counted(mitigation.bits_in_conditions, 'bit')} that an `if` acted on.")
    if mitigation.hopeless_qubits:
        notes.append(
            f"Left as measured: qubits that err too often to mend ({one_of(mitigation.hopeless_qubits, 'and')})."
        )
    return notes


def game_warnings(game: GameSummary, history: str) -> list[str]:
    """What went wrong with the game's shots."""
    warnings = []
    if game.shots and not game.kept:
        warnings.append(_nothing_kept_warning(game, history))
    elif not any(part.assumed for part in game.program.parts):  # else the record was taken as given
        expected = game.shots * game.program.kept(history)
        if game.kept > max(2 * expected, expected + 4 * sqrt(expected) + 2):  # the second is beyond chance
            warnings.append(
                f"the {game.kept:,} kept shots are mostly noise: a perfect device would keep about "
                f"{roughly(expected)}. The rest match the record only through errors, so the boards cannot be trusted"
            )
    if game.stuck:
        warnings.append(_stuck_warning(game.stuck))
    return warnings


def lasting_warnings(plan: Plan, game: int, misordered_by: str | None) -> list[str]:
    """What the user was told before the run, and still bears on a game's result; and what a probe has shown."""
    warnings = [*plan.programs[game].warnings, *probe_warnings(plan, game)]
    if misordered_by and plan.slots_by_game[game]:
        warnings.insert(0, bit_order_warning(plan.backend, misordered_by))
    if plan.origin == "hardware" and plan.slots_by_game[game]:
        if plan.config.dynamical_decoupling and not plan.is_decoupled(game):
            warnings.append("it has no dynamical decoupling, although that was asked for")
        if (fault := plan.fault_chance(game) or 0) > 0.5:
            warnings.append(f"by the calibration {percent(fault)} of its shots have a fault, so noise may drown it")
    return warnings


def describe_sample(shots: int) -> str:
    """Say that the ideal is an estimate from so many kept shots, or that they were too few."""
    if shots < ideal.LEAST_KEPT_SHOTS:
        return (
            f"The ideal is unknown: there are too many boards to work it out, and only {shots:,} of "
            f"{ideal.SAMPLE_SHOTS:,} noiseless shots were kept, where an estimate needs {ideal.LEAST_KEPT_SHOTS}."
        )
    return f"The ideal is sampled, from {shots:,} noiseless shots."


def describe_cut_prediction(size: PredictionSize) -> str:
    """Say why a prediction took fewer shots than were wanted."""
    if not size.shots:
        return "Not predicted, because simulating it would take too long."
    return f"Predicted from about {size.shots:,} shots, because simulating {size.wanted:,} would take too long."


def _stuck_warning(stuck: StuckBits) -> str:
    return (
        f"{stuck.biased} of {stuck.random} random measurements are biased: {stuck.wire} gave {stuck.value} in "
        f"{percent(stuck.observed)} of the shots, where {percent(stuck.ideal)} is ideal. "
        f"The device may be stuck at {stuck.value}; checks can miss that"
    )


def _nothing_kept_warning(game: GameSummary, history: str) -> str:
    shots, coins = game.shots, game.random_records
    if history == "postselect" and coins:
        odds = f"{2**coins:,}" if coins < 40 else f"2^{coins}"
        return (
            f"no shot was kept: only 1 in {odds} falls as recorded by chance, and there were {shots:,}. "
            f"Use {option('history', 'steer')}, which loses none that way, or take more shots"
        )
    return (
        f"no shot was kept: in all {counted(shots, 'shot')}, a measurement went against the record or the game "
        f"ended before it. Take more shots, or use {option('history', 'ignore')} to see what was measured"
    )


def uncertainty_phrase(repeats: int) -> str:
    """What the intervals allow for."""
    if repeats == 1:
        return "shot noise only"
    return f"the spread between {repeats} repeats, or shot noise if larger"


def run_conclusion(run: RunComparison, *, with_caveat: bool = True) -> str:
    """How the run stands against its calibration, or against the ideal if it has no prediction."""
    if run.misordered_by:
        return f"These shots cannot be judged, for run {run.misordered_by} showed that bits come in a wrong order."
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
    needs = "" if all(map(is_certifiable, programs)) else " on games whose circuits are Clifford"
    return (
        f"But a classical device, with no coherence at all, would give the same shots for {which}; "
        f"to tell the two apart, use `{Call('certify', Placeholder('GAMES'))}`{needs}."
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
        return "has under a tenth of the noise that its calibration predicts, and chance cannot explain that"
    return f"is {_times(ratio)} as noisy as its calibration predicts, and chance cannot explain that"


def _times(ratio: float) -> str:
    if 1.85 <= ratio <= 2.15:
        return "twice"
    if abs(ratio - 1) > 0.25:
        return f"{ratio:.1f} times"
    return f"{ratio:.2f} times"
