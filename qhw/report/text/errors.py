"""What a run found out about its device, as tables: its measured readout errors, and its error round by round."""

from collections.abc import Iterator
from math import ceil

from qhw._util.text import counted, percent
from qhw.analysis.readout import ReadoutComparison, ReadoutGap
from qhw.analysis.run_comparison import RoundErrors, RunComparison
from qhw.report.text.comparisons import TextTable, p_text
from qhw.report.text.phrases import span

_MOST_ROUND_ROWS = 32


def device_tables(run: RunComparison, *, most_qubits: int | None = None) -> Iterator[TextTable]:
    if run.readout:
        yield _readout_table(run.readout, most_qubits)
    if run.rounds:
        yield _rounds_table(run.rounds)


def gap_sentence(gap: ReadoutGap | None) -> str:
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


def rounds_sentence(rounds: RoundErrors) -> str:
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
    remarks = [gap_sentence(readout.gap)]
    if len(rows) < len(readout.qubits):
        remarks.append(
            f"These {len(rows)} of {len(readout.qubits)} differ most. The report and the JSON have them all."
        )
    headers = ["qubit", "measurement", "0 as 1", "published", "1 as 0", "published"]
    return TextTable("Readout errors, as measured in this run", headers, rows, remarks, left=2)


def _rounds_table(rounds: RoundErrors) -> TextTable:
    step = ceil(len(rounds.impossible) / _MOST_ROUND_ROWS)
    numbered = list(enumerate(rounds.impossible, 1))[::step]
    rows = [[str(number), percent(share), span(low, high)] for number, (share, low, high) in numbered]
    remarks = [rounds_sentence(rounds)]
    if rounds.first_tested > 1:
        remarks.append("The test starts at round 2, because only the later rounds have the errors of a reset.")
    return TextTable("Impossible shots, round by round", ["round", "impossible", "95% interval"], rows, remarks)
