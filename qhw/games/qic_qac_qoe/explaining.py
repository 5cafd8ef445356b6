"""Qic Qac Qoe in words: its rules, and what a move did."""

from qhw._util.text import one_of
from qhw.games.grid.notation import Move, Notation
from qhw.games.qic_qac_qoe.history import MOVE_LIMIT
from qhw.games.states import Group, State

RULES_HELP = (
    "Each square is a qubit. O is |0⟩ and X is |1⟩, and they all start in |+⟩, with even odds.",
    "On your turn you may measure a square, which shows its mark and locks it. No move may touch a locked square.",
    "Or you may play a gate. A Hadamard (h) takes |+⟩ to O, and Z and then a Hadamard (zh) takes it to X. A CNOT flips "
    "its target where its control is X. A swap exchanges two squares. A teleport sends one square's state to another, "
    "and locks the first with a random mark.",
    f"The game ends when all nine squares are locked, or after move {MOVE_LIMIT}. Every square is then read, and the "
    "side with more lines wins.",
)
_GATES = {"h": "The Hadamard", "zh": "Z and then the Hadamard", "cnot": "The CNOT"}


def explain_move(move: Move, notation: Notation, before: State, after: State) -> str:
    """Explain a move by the states on either side of it."""
    first, last = notation.label(move.squares[0]), notation.label(move.squares[-1])
    mark = "a mark that is not known yet" if move.outcome is None else notation.sides[move.outcome].upper()
    was, now = _group_of(before, last), _group_of(after, last)
    if move.verb == "swap":
        return f"Squares {first} and {last} exchanged their states."
    if move.verb == "teleport":
        return f"The state of square {first} replaced that of square {last}, and {first} was locked with {mark}."
    if move.verb == "measure":
        sentence = f"Square {first} was measured, and locked with {mark}"
        if others := [square for square in was.members if square != first]:
            tie = "entangled" if was.entangled else "correlated"
            sentence += f"; it was {tie} with {one_of(others, 'and')}, so the state changed there too"
        return f"{sentence}."
    gate = _GATES[move.verb]
    touched = dict.fromkeys([first, last])
    changed = [square for square in touched if _group_of(before, square) != _group_of(after, square)]
    if not changed:
        return f"{gate} left the state as it was."
    if len(was.members) == len(now.members) == 1 and changed == [last]:
        return f"{gate} took square {last} from {was} to {now}."
    if len(was.members) == len(now.members) == 1:
        return f"{gate} left its target alone, and kicked a phase back onto its control, square {first}."
    groups = {group.members: group for group in (_group_of(after, square) for square in touched)}
    left = (f"{' '.join(members)} in {group}" for members, group in groups.items())
    if now.entangled and first in now.members and first not in was.members:
        return f"{gate} entangled squares {first} and {last}, and left {one_of(left, 'and')}."
    return f"{gate} left {one_of(left, 'and')}."


def _group_of(state: State, square: str) -> Group:
    return next(group for group in state.groups if square in group.members)
