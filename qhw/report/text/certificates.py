"""Certificates as tables: of text for the terminal and the page, and of values for export."""

from collections.abc import Iterator, Sequence
from typing import Any

from qhw._util.text import counted
from qhw.report.results.certificates import Certificate, round_down, when
from qhw.report.results.labels import with_labels
from qhw.report.text.comparisons import TextTable

_ANSWERS = {True: "yes", False: "no", None: "not tested"}


def summary_table(certificates: Sequence[Certificate]) -> TextTable:
    rows = []
    for each in certificates:
        row = [each.name, _ANSWERS[each.certified], "", "", ""]
        if each.states:
            passed = [state for state in each.states if state.certified]
            largest = max((len(state.squares) for state in passed), default=0)
            lowest = min(state.fidelity.low for state in each.states)
            row[2:] = f"{len(passed)} of {len(each.states)}", str(largest), round_down(lowest)
        rows.append(row)
    tested = [each for each in certificates if each.certified is not None]
    remarks = [f"Of {counted(len(tested), 'game')} tested, {sum(bool(each.certified) for each in tested)} passed."]
    remarks += dict.fromkeys(f"Not tested: {each.reason}." for each in certificates if each.reason)
    if tested:
        remarks.append(
            '"Largest certified" counts squares. "All at least" is the lowest confidence limit of a fidelity.'
        )
    headers = ["game", "certified", "states passed", "largest certified", "all at least"]
    headers, rows, left = with_labels(headers, rows, certificates, left=2)
    return TextTable("Games", headers, rows, remarks, left=left)


def states_table(certificate: Certificate) -> TextTable:
    rows = [
        [
            when(state),
            ", ".join(map(str, state.squares)),
            _ANSWERS[state.certified],
            f"{state.fidelity.value:.3f}",
            round_down(state.fidelity.low),
            f"{state.chsh.value:.2f}" if state.chsh else "",
        ]
        for state in certificate.states
    ]
    remark = (
        "The bound is 1 less the share of shots that failed in each basis, so it scatters with the shots. "
        'The column "at least" allows for that, and decides.'
    )
    return TextTable("States", ["before", "group", "certified", "bound", "at least", "CHSH"], rows, [remark], left=3)


def state_rows(certificate: Certificate) -> Iterator[dict[str, Any]]:
    for state in certificate.states:
        yield {
            "move": state.move,
            "closing": state.closing,
            "branch": state.branch,
            "squares": " ".join(map(str, state.squares)),
            "size": len(state.squares),
            "shots": state.shots,
            "fidelity": state.fidelity.value,
            "fidelity_low": state.fidelity.low,
            "chsh": state.chsh.value if state.chsh else None,
            "chsh_low": state.chsh.low if state.chsh else None,
            "certified": state.certified,
        }
