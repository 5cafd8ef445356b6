"""The rule set qic-qac-qoe."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from random import Random
from typing import ClassVar

from qhw._util.text import one_of
from qhw.games.compiled import Compiled, Options
from qhw.games.grid.playout import GridPlayout
from qhw.games.grid.rules import GridRules
from qhw.games.grid.showing import position_of
from qhw.games.history import History
from qhw.games.qic_qac_qoe.circuit import compile_moves, wires_of
from qhw.games.qic_qac_qoe.position import MOVE_LIMIT, SIDES, VERBS, QicQacQoeKeys, QicQacQoePosition, join_pairs
from qhw.games.states import Group, State
from qhw.games.words import words
from qhw.program.ops import Op
from qhw.program.parts import Game

_GATE_NAMES = {"h": "The Hadamard", "zh": "Z and then the Hadamard", "cnot": "The CNOT"}


class QicQacQoePlayout(GridPlayout):
    position: QicQacQoePosition

    def play_move(self, *, entangle: bool) -> str | None:
        return None if self.position.must_be_read else super().play_move(entangle=entangle)

    def choose_move(self) -> str:
        free = self.position.free
        verb = self.rng.choice([verb for verb, count in VERBS.items() if count <= len(free)])
        return self.spell(verb, *self.rng.sample(free, VERBS[verb]))

    def entangling_moves(self, group: set[int]) -> list[str]:
        free = self.position.free
        turns = (self.spell(verb, square) for verb in ("h", "zh") for square in free if square not in group)
        return self.joining_cnots(group, free, free) or list(turns)

    def entangled_bounds(self, moves: int) -> tuple[int, int]:
        # One move turns a square out of |+>, and then each CNOT onto it brings in its control.
        return 1, min(max(moves, 1), 9)

    def most_moves(self) -> int:
        return MOVE_LIMIT


class QicQacQoe(GridRules):
    """Tic-tac-toe with gates as moves, in which the side with more lines on the full board wins."""

    name = "qic-qac-qoe"
    title = "Qic Qac Qoe"
    summary = (
        "Steer the squares towards O or X with gates, swaps and teleportation.",
        "A measurement locks a square for good.",
        f"After {MOVE_LIMIT} moves, or when all nine are locked, more lines win.",
    )
    description = (
        "Each square is a qubit. O is |0⟩ and X is |1⟩, and they all start in |+⟩, with even odds.",
        "On your turn you may measure a square, which shows its mark and locks it. No move may touch a locked square.",
        "Or you may play a gate. A Hadamard (h) takes |+⟩ to O, and Z and then a Hadamard (zh) takes it to X. A CNOT "
        "flips its target where its control is X. A swap exchanges two squares. A teleport sends one square's state to "
        "another, and locks the first with a random mark.",
        f"The game ends when all nine squares are locked, or after move {MOVE_LIMIT}. Every square is then read, and "
        "the side with more lines wins.",
    )
    preview = ("measure 1 = x", "measure 5 = o", "zh 9", "h 6", "cnot 2 6")
    sides = SIDES
    marks = "OX"
    keys = QicQacQoeKeys
    playout = QicQacQoePlayout
    move_limit = MOVE_LIMIT
    strengths: ClassVar = {"random": "Easy", "greedy": "Strong"}
    can_play_blind = True
    is_slow = True  # `greedy` works out the odds after every legal move

    def start(self, keys: QicQacQoeKeys) -> QicQacQoePosition:
        return QicQacQoePosition.opening(keys)

    def compile(self, game: Game, options: Options) -> Compiled:
        return compile_moves(self.read_keys(game.settings), game.moves, options)

    def move_kinds(self, game: Game) -> list[str]:
        moves = join_pairs(self.start(self.read_keys(game.settings)).notation.moves(game.moves))
        verbs = {move.number: move.verb for move in moves}
        # The only entry without a move of its own is the `hadamard` that completes a `sigmaz`.
        return [verbs.get(number, "zh") for number in range(1, len(game.moves) + 1)]

    def entries_of_move(self, entry: str) -> int:
        return 2 if words(entry)[:1] == ["sigmaz"] else 1

    def most_decisions(self, position: QicQacQoePosition) -> int:
        return 9  # every decision locks a square at least

    def circuit(self, history: History) -> tuple[Sequence[Op], Sequence[str]]:
        return history.ops, wires_of(position_of(history))

    def move_help(self, position: QicQacQoePosition) -> str:
        return '"measure S", "h S" (+ to O), "zh S" (+ to X), "cnot C T", "swap A B" or "teleport FROM TO"'

    @cached_property
    def strategy_names(self) -> tuple[str, ...]:
        return "greedy", "random"

    def computer_move(self, history: History, strategy: str, rng: Random) -> str:
        """`greedy` takes the move with the best odds. Among equal moves it measures, which makes a mark safe."""
        side, moves = history.position.to_move(), history.legal_moves()
        (opponent,) = set(SIDES) - {side}
        rng.shuffle(moves)

        def worth(move: str) -> tuple[Fraction, bool]:
            odds = history.after(move).odds or {}
            return odds.get(side, Fraction()) - odds.get(opponent, Fraction()), move.startswith("measure")

        return moves[0] if strategy == "random" else max(moves, key=worth)

    def explain(self, history: History) -> str:
        """Explain a move by the states on either side of it."""
        position = position_of(history)
        move, notation = position.played[-1], position.notation
        if position.must_be_read and sum(each.measures for each in position.played) < 9:  # that has left no state
            return f"The last move was {notation.text(move)}, and then every square was read."
        unread = {key: value for key, value in history.game.settings.items() if key != "final"}
        before, after = history.earlier().state, history.rewritten(settings=unread).state
        first, last = notation.label(move.squares[0]), notation.label(move.squares[-1])
        mark = "a mark that is not known yet" if move.outcome is None else self.marks[move.outcome]
        if move.verb == "swap":
            return f"Squares {first} and {last} exchanged their states."
        if move.verb == "teleport":
            return f"The state of square {first} replaced that of square {last}, and {first} was locked with {mark}."
        if move.verb != "measure":
            return _explain_gate(_GATE_NAMES[move.verb], first, last, before, after)
        sentence, was = f"Square {first} was measured, and locked with {mark}", _group_of(before, first)
        if others := [square for square in was.members if square != first]:
            tie = "entangled" if was.entangled else "correlated"
            sentence += f"; it was {tie} with {one_of(others, 'and')}, so the state changed there too"
        return f"{sentence}."


def _explain_gate(gate: str, first: str, last: str, before: State, after: State) -> str:
    was, now = _group_of(before, last), _group_of(after, last)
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
