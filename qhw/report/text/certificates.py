"""Certificates in sentences and tables."""

from collections.abc import Iterable, Iterator, Sequence

from qhw._util.text import counted
from qhw.report.results.certificates import CertifiedGame, round_down, when
from qhw.report.text.blocks import BLANK, Block, Heading, Paragraph, TextTable, faint, plain, spaced
from qhw.report.text.copies import copies_sentences, copies_tables
from qhw.report.text.phrases import byline, with_labels

_ASSUMPTIONS = (
    "The test trusts the device's one-qubit gates and measurements, and counts every shot, unfiltered and unmitigated. "
    "It closes no loophole: the qubits sit side by side, and the bases are chosen beforehand.",
    'Each "at least" is a confidence limit. The chance that this run certifies any state falsely is at most 5%.',
)
_CHSH_ASSUMPTION = (
    "A CHSH value is worked out from the pair's two measured correlations, for the best angles. "
    "It was not measured at those angles, so it is no Bell test."
)
_ANSWERS = {True: "yes", False: "no", None: "not tested"}


def certificates_blocks(certificates: Sequence[CertifiedGame], *, for_more: str) -> Iterator[Block]:
    """A few games in full, or a batch as one table, and then what the test assumes."""
    if len(certificates) <= 4:
        for each in certificates:
            yield from (BLANK, *certificate_blocks(each))
    else:
        summary = summary_table(certificates)
        yield from spaced([summary._replace(title="", remarks=())])
        yield from (BLANK, *plain([*summary.remarks, *copies_sentences(certificates)]), Paragraph(for_more, "faint"))
    yield from (BLANK, *faint(assumptions(certificates)))


def certificate_blocks(certificate: CertifiedGame) -> Iterator[Block]:
    yield Heading(certificate.name, certificate.rules, byline(certificate, counted(certificate.shots, "shot")))
    yield Paragraph(
        headline(certificate), "strong" if certificate.reason else "good" if certificate.certified else "bad"
    )
    yield from (*plain(findings(certificate)), *faint(certificate.notes), *spaced(copies_tables(certificate)))


def headline(certificate: CertifiedGame) -> str:
    if certificate.reason:
        return f"Not tested: {certificate.reason}."
    states = certificate.states
    passed = sum(state.certified for state in states)
    if not certificate.certified:
        return f"Not certified: {passed} of {counted(len(states), 'state')} passed."
    if all(len(state.squares) == 1 for state in states):
        return f"Certified as coherent: {passed} of {counted(passed, 'state')} passed. The game entangles nothing."
    return f"Certified: {passed} of {counted(passed, 'state')} passed."


def findings(certificate: CertifiedGame) -> Iterator[str]:
    """A sentence for each state. Lone squares are many and alike, so those that passed share one."""
    yield from (state.sentence for state in certificate.states if len(state.squares) > 1)
    lone = [state for state in certificate.states if len(state.squares) == 1]
    passed = [state for state in lone if state.certified]
    if len(passed) > 1:
        least = round_down(min(state.fidelity.low for state in passed))
        yield (
            f"{len(passed)} lone superpositions were coherent: fidelity at least {least}. "
            "Without coherence it could not pass 0.5."
        )
    yield from (state.sentence for state in lone if not state.certified or len(passed) == 1)


def assumptions(certificates: Iterable[CertifiedGame]) -> list[str]:
    states = [state for certificate in certificates for state in certificate.states]
    if not states:
        return []
    return [*_ASSUMPTIONS, _CHSH_ASSUMPTION] if any(state.chsh for state in states) else list(_ASSUMPTIONS)


def summary_table(certificates: Sequence[CertifiedGame]) -> TextTable:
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
            '"Largest certified" counts qubits. "All at least" is the lowest confidence limit of a fidelity.'
        )
    headers = ["game", "certified", "states passed", "largest certified", "all at least"]
    return with_labels(TextTable("Games", headers, rows, remarks, left=2), certificates)


def states_table(certificate: CertifiedGame) -> TextTable:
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
