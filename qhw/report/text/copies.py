"""The copies of a game, or of a batch, as tables and sentences."""

from collections.abc import Sequence

from qhw._util.advice import Call
from qhw._util.text import counted, percent
from qhw.games import rules_named
from qhw.report.results.certificates import CertifiedGame
from qhw.report.results.judged import JudgedGame
from qhw.report.text.blocks import TextTable
from qhw.report.text.phrases import first_few

_BEYOND_CHANCE_SHOTS = 10
_HOW = "The copy with the fewest faults, by a probe in the same job, is the result. Its own shots had no say."


def copies_tables(game: JudgedGame | CertifiedGame) -> list[TextTable]:
    """One table, or none for a game that was placed once."""
    if not game.copies:
        return []
    columns: dict[str, Sequence[str]] = {
        "copy": [f"{rank}, chosen" if copy.chosen else str(rank) for rank, copy in enumerate(game.copies, 1)],
        "qubits": [_spans(copy.qubits) for copy in game.copies],
        "suspects": [first_few(copy.suspects) for copy in game.copies],
        "faults": [percent(copy.fault_chance) for copy in game.copies],
    }
    remarks, chosen = [_HOW], game.copies[0]
    if isinstance(game, CertifiedGame):
        columns["least fidelity"] = [f"{copy.least_fidelity:.3f}" for copy in game.copies]
    else:
        if game.checks:
            columns["impossible"] = [percent((copy.impossible or 0) / max(copy.shots, 1)) for copy in game.copies]
        if (chosen.impossible or 0) > 2 * chosen.fault_chance * chosen.shots + _BEYOND_CHANCE_SHOTS:
            remarks.append(
                f"Far more shots are impossible than those faults explain. `{Call('probe')}` also checks the "
                "instructions, such as `if`."
            )
        ranked = sorted(game.verdicts, key=lambda name: -game.verdicts[name])
        commonest = ranked[:2] if rules_named(game.rules).sides else []
        for verdict in (name for name in game.verdicts if name in commonest):
            shares = ((copy.verdicts or {}).get(verdict, 0) / (copy.kept or 1) for copy in game.copies)
            columns[f"{verdict} " if verdict in columns else verdict] = list(map(percent, shares))
    return [TextTable("Copies", list(columns), list(zip(*columns.values(), strict=True)), remarks, left=3)]


def copies_sentences(games: Sequence[JudgedGame] | Sequence[CertifiedGame]) -> list[str]:
    """For a batch, which has no room for a table of each."""
    if not (copied := [game for game in games if game.copies]):
        return []
    sentence = f"Each result is that of the game's best of {len(copied[0].copies)} copies, by a probe in the same job."
    for label, is_chosen in ("passed over", False), ("chosen all the same", True):
        if found := [copy for game in copied for copy in game.copies if copy.suspects and copy.chosen == is_chosen]:
            qubits = first_few(sorted({qubit for copy in found for qubit in copy.suspects}))
            sentence += f" With suspect qubits ({qubits}), and {label}: {counted(len(found), 'placement')}."
    return [sentence]


def _spans(qubits: Sequence[int]) -> str:
    """Such as "3, 17, 20-23", as `avoid_qubits` takes them."""
    spans: list[list[int]] = []
    for qubit in qubits:
        if spans and spans[-1][-1] == qubit - 1:
            spans[-1].append(qubit)
        else:
            spans.append([qubit])
    return ", ".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)
