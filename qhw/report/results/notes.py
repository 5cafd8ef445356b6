"""The notes and warnings that go with a game's result."""

from qhw import limits
from qhw._util.advice import option
from qhw._util.text import counted, one_of, percent
from qhw.analysis import ideal
from qhw.analysis.bias import StuckBits
from qhw.analysis.mitigation import Mitigation
from qhw.analysis.sources import PredictionSize
from qhw.analysis.summary import GameSummary
from qhw.planning.plan import Plan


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
    if game.stuck:
        warnings.append(_stuck_warning(game.stuck))
    return warnings


def lasting_warnings(plan: Plan, game: int) -> list[str]:
    """What the user was told before the run, and still bears on a game's result. It all follows from the plan."""
    warnings = list(plan.programs[game].warnings)
    if plan.origin == "hardware" and plan.slots_by_game[game]:
        if plan.config.dynamical_decoupling and not plan.is_decoupled(game):
            warnings.append("it has no dynamical decoupling, which IBM refuses for a circuit with `if` blocks")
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
