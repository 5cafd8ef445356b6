"""Where a run's errors are, as tables: by qubit, by move, by measured readout error, and round by round."""

from collections.abc import Iterator
from math import ceil

from qhw._util.advice import option
from qhw._util.text import counted, percent
from qhw.analysis.blame import CLOSING_READOUT, MoveBlame
from qhw.analysis.readout import ReadoutComparison, ReadoutGap
from qhw.analysis.rest import RestCheck
from qhw.analysis.run_comparison import RoundErrors, RunComparison
from qhw.report.text.blocks import TextTable
from qhw.report.text.phrases import first_few, p_text, span

_MOST_ROUND_ROWS = 32
_MOST_RANKED = 5
_START_TESTS = {
    "first_round": "impossible in round 1, and in later rounds",
    "previous_shot": "impossible after a shot of many 1s, and of few",
    "prepared_zero": "a typical 0 read as 1, and as published",
}
_ERRORS = '± is two standard errors. With so many qubits to suspect, "beyond chance" takes five.'


def blame_tables(run: RunComparison) -> Iterator[TextTable]:
    """The qubits and moves that err most, and the qubits that are most biased."""
    if run.misordered_by:
        return
    baseline = "ideal"
    if run.plan.device and len(run.batch.unpredicted) < len(run.games):
        baseline = "predicted"
        yield _suspects_table(run)
    if moves := [move for move in run.blame.moves[:_MOST_RANKED] if move.observed]:
        if len(run.games) > 1:
            moves += run.blame.kinds_of_move[:_MOST_RANKED]
        rows = [[_where(m), m.text, percent(m.observed), percent(m.predicted), _signed(m.excess)] for m in moves]
        headers = ["where", "move", "failed", baseline, "excess"]
        yield TextTable("Moves, by the checks that fail there", headers, rows, left=2)
    if run.blame.biases:
        yield _bias_table(run, baseline)


def _suspects_table(run: RunComparison) -> TextTable:
    rows = [
        [" or ".join(map(str, each.qubits)), _significance(each.significant), _signed(each.excess, each.sigma)]
        for each in run.blame.suspects[:_MOST_RANKED]
    ]
    title = "Qubits, by readout error above the calibration"
    return TextTable(title, ["qubit", "", "excess"], rows, list(_advice(run)), left=2)


def qubit_names(run: RunComparison) -> dict[int, str]:
    """A logical qubit goes by its wire's name, if all the games name their wires alike."""
    if run.plan.device:
        return {}
    wires = {program.parts[0].wires for program in run.plan.programs}
    return dict(enumerate(wires.pop())) if len(wires) == 1 else {}


def _bias_table(run: RunComparison, baseline: str) -> TextTable:
    biases, names = run.blame.biases, qubit_names(run)
    rows = [
        [
            names.get(each.qubit, str(each.qubit)),
            _significance(each.significant),
            _signed(each.observed, each.sigma),
            _signed(each.predicted),
        ]
        for each in biases[:_MOST_RANKED]
    ]
    headers = ["qubit" if run.plan.device else "logical qubit", "", "bias", baseline]
    remark = f"Raw measurements of 1, above the ideal share: the {len(rows)} most surprising of {len(biases)}."
    return TextTable("Bias towards 1 (+) or 0 (-)", headers, rows, [remark, _ERRORS], left=2)


def _where(move: MoveBlame) -> str:
    if not move.move:  # a kind of move, pooled over the games
        return "all games"
    if move.text == CLOSING_READOUT:
        return move.game
    return f"{move.game}, move {move.move}"


def _significance(significant: bool) -> str:
    return "beyond chance" if significant else "within chance"


def _advice(run: RunComparison) -> Iterator[str]:
    blame = run.blame
    if any(len(suspect.qubits) > 1 for suspect in blame.suspects[:_MOST_RANKED]):
        yield f'The checks cannot tell apart qubits joined by "or". More games, or {option("verify", True)}, can.'
    if blame.unchecked_qubits:
        yield f"No check covers {counted(len(blame.unchecked_qubits), 'qubit')}: {first_few(blame.unchecked_qubits)}."
    if blame.avoid_qubits:
        avoid = sorted({*blame.avoid_qubits, *run.plan.config.avoid_qubits})
        yield f"Suggested for the next run: avoid_qubits: {avoid}"


def _signed(share: float, sigma: float | None = None) -> str:
    return f"{share:+z.1%}" + ("" if sigma is None else f" ± {2 * sigma:.1%}")


def device_tables(run: RunComparison, *, most_qubits: int | None = None) -> Iterator[TextTable]:
    if run.readout:
        yield _readout_table(run.readout, most_qubits)
    if run.rounds:
        yield _rounds_table(run.rounds)
    if run.rest:
        yield _rest_table(run.rest)


def _gap_sentence(gap: ReadoutGap | None) -> str:
    if gap is None:
        return "No game has a check and a prediction, so there is no gap between the two for these errors to explain."
    figures = (
        f"{percent(gap.observed)} of the shots are impossible. The published errors predict "
        f"{percent(gap.from_published)}, and the measured ones {percent(gap.from_measured)}"
    )
    if gap.explained is None:
        return f"{figures}; the gap to the prediction is within chance."
    if gap.explained <= 0:
        return f"{figures}, so the measured errors explain none of the gap."
    if gap.explained >= 1:
        return f"{figures}, so the measured errors explain all of the gap."
    return f"{figures}, so the measured errors explain {gap.explained:.0%} of the gap."


def _rounds_sentence(rounds: RoundErrors) -> str:
    played = len(rounds.impossible)
    if rounds.p_value is None:
        return "There are too few rounds or errors to test for a rise."
    if rounds.rises:
        return (
            f"The error rises with the rounds (p {p_text(rounds.p_value)}). "
            f"The device bore {counted(rounds.borne, 'round')} of {played}: up to there, no rise shows."
        )
    return f"The error does not rise beyond chance (p {p_text(rounds.p_value)}): the device bore all {played} rounds."


def _readout_table(readout: ReadoutComparison, most: int | None) -> TextTable:
    rows = [
        [str(each.qubit), each.gate]
        + [percent(errors[value]) for value in (0, 1) for errors in (each.measured, each.published)]
        for each in readout.qubits[:most]
    ]
    remarks = [_gap_sentence(readout.gap)]
    if len(rows) < len(readout.qubits):
        remarks.append(
            f"These {len(rows)} of {len(readout.qubits)} differ most. The report and the JSON have them all."
        )
    headers = ["qubit", "measurement", "0 as 1", "published", "1 as 0", "published"]
    return TextTable("Readout errors, as measured in this run", headers, rows, remarks, left=2)


def _rounds_table(rounds: RoundErrors) -> TextTable:
    step = ceil(len(rounds.impossible) / _MOST_ROUND_ROWS)
    numbered = list(enumerate(rounds.impossible, 1))[::step]
    rows = [[str(number), percent(share.value), span(share.low, share.high)] for number, share in numbered]
    remarks = [_rounds_sentence(rounds)]
    if rounds.first_tested > 1:
        remarks.append("The test starts at round 2, because only the later rounds have the errors of a reset.")
    return TextTable("Impossible shots, round by round", ["round", "impossible", "95% interval"], rows, remarks)


def _rest_table(rest: RestCheck) -> TextTable:
    rows = [
        [_START_TESTS[test.method], percent(test.exposed), percent(test.control), p_text(test.p_value)]
        for test in rest.tests
    ]
    if rest.worse is None:
        remark = (
            "This run cannot tell whether qubits started worse for that rest. "
            f"One with {option('mitigate', True)} can, and so can a study that varies rep_delay_us."
        )
    elif not rest.worse:
        remark = "Qubits started no worse for that rest, as far as these shots can tell."
    elif len(rest.tests) == 1 and rest.tests[0].method == "prepared_zero":
        remark = "Qubits started worse for that rest, unless their readout has drifted. Try a longer one."
    else:
        remark = "Qubits started worse for that rest. Try a longer one."
    title = f"How qubits started, after a rest of {rest.rep_delay_us:g} µs"
    return TextTable(title, ["test", "exposed", "control", "p"], rows, [remark])
