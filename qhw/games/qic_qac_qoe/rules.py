"""The rule set qic-qac-qoe."""

from collections.abc import Sequence
from functools import cached_property
from itertools import permutations
from random import Random
from typing import ClassVar

from qhw._util.text import one_of, percent
from qhw.games.compiled import Compiled, Options
from qhw.games.grid.gate_words import UNITARY, spell_gate, split_gate
from qhw.games.grid.playout import GridPlayout
from qhw.games.grid.rules import GridRules
from qhw.games.grid.showing import position_of
from qhw.games.history import History
from qhw.games.qic_qac_qoe.circuit import compile_moves, wires_of
from qhw.games.qic_qac_qoe.position import (
    ANGLES,
    MOVE_LIMIT,
    SIDES,
    VERBS,
    QicQacQoeKeys,
    QicQacQoePosition,
    join_pairs,
    spellings,
)
from qhw.games.states import Group, State
from qhw.games.words import words
from qhw.program.ops import Op
from qhw.program.parts import Game

_GATE_NAMES = {"h": "The Hadamard", "zh": "Z and then the Hadamard", "cnot": "The CNOT"}
_MOST_TRIED = 300  # by `greedy`: every move on one square, and some of the others


class QicQacQoePlayout(GridPlayout):
    position: QicQacQoePosition

    def play_move(self, *, entangle: bool) -> str | None:
        return None if self.position.must_be_read else super().play_move(entangle=entangle)

    def choose_move(self) -> str:
        free = self.position.free
        gates = [name for name in self.position.gates_allowed if UNITARY[name].qubits <= len(free)]
        if gates and self.rng.getrandbits(1):  # half of the moves, so that squares are still measured
            return self._gate_move(gates, free)
        verb = self.rng.choice([verb for verb, count in VERBS.items() if count <= len(free)])
        return self.spell(verb, *self.rng.sample(free, VERBS[verb]))

    def _gate_move(self, gates: Sequence[str], squares: Sequence[int]) -> str:
        """Draw a size of gate, and then a gate. Drawn from one list, most would be costly gates on several squares."""
        sizes = sorted({UNITARY[name].qubits for name in gates})
        (size,) = self.rng.choices(sizes, [4.0**-size for size in sizes])
        name = self.rng.choice([name for name in gates if UNITARY[name].qubits == size])
        angles = [self.rng.choice(ANGLES) for _ in range(UNITARY[name].angles)]
        return self.spell(spell_gate(name, angles), *self.rng.sample(squares, size))

    def entangling_moves(self, group: set[int]) -> list[str]:
        free = self.position.free
        if not self.is_clifford:  # then few CNOTs fail to entangle, and there is no quick way to tell which
            pairs = permutations(free, 2)
            return [self.spell("cnot", a, b) for a, b in pairs if not group or (a not in group and b in group)]
        turns = (self.spell(verb, square) for verb in ("h", "zh") for square in free if square not in group)
        return self.joining_cnots(group, free, free) or list(turns)

    def entangled_bounds(self, moves: int) -> tuple[int, int]:
        # One move turns a square out of |+>, and then each CNOT onto it brings in its control.
        sizes = [UNITARY[name].qubits for name in self.position.gates_allowed]
        if self.position.shows_chances:  # the first move may entangle too
            return 1, min(max(moves * max([2, *sizes]), 1) if sizes else moves + 1, 9)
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
    variants: ClassVar = {
        "Classic": {},
        "Any gates": {"gates": "any"},
        "Any gates, on a board that favours X": {"gates": "any", "bias": 0.7},
    }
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
        verbs = {move.number: split_gate(move.verb)[0] for move in moves}
        # The only entry without a move of its own is the `hadamard` that completes a `sigmaz`.
        return [verbs.get(number, "zh") for number in range(1, len(game.moves) + 1)]

    def entries_of_move(self, entry: str) -> int:
        return 2 if words(entry)[:1] == ["sigmaz"] else 1

    def most_decisions(self, position: QicQacQoePosition) -> int:
        return 9  # every decision locks a square at least

    def circuit(self, history: History) -> tuple[Sequence[Op], Sequence[str]]:
        return history.ops, wires_of(position_of(history))

    def move_help(self, position: QicQacQoePosition) -> str:
        usual = '"measure S", "h S" (+ to O), "zh S" (+ to X), "cnot C T", "swap A B" or "teleport FROM TO"'
        return f"{usual}; or {_gates_help(position)}" if position.gates_allowed else usual

    def rules_help(self, position: QicQacQoePosition) -> Sequence[str]:
        opening, *rest, ending = self.description
        if position.bias != 0.5:
            opening = (
                f"Each square is a qubit. O is |0⟩ and X is |1⟩, and each starts with {percent(position.bias)} for X."
            )
        if position.gates_allowed:
            rest.append(f"In this game you may also play {_gates_help(position)}. A gate's controls come first.")
        return [opening, *rest, ending]

    @cached_property
    def strategy_names(self) -> tuple[str, ...]:
        return "greedy", "random"

    def computer_move(self, history: History, strategy: str, rng: Random) -> str:
        """`greedy` takes the move with the best odds. Among equal moves it measures, which makes a mark safe."""
        side, moves = history.position.to_move(), history.legal_moves()
        (opponent,) = set(SIDES) - {side}
        rng.shuffle(moves)
        if len(moves) > _MOST_TRIED and strategy != "random":
            moves = sorted(moves, key=lambda move: min(move.count(" "), 2))[:_MOST_TRIED]

        def worth(move: str) -> tuple[float, bool]:
            odds = history.after(move).odds or {}
            return round(float(odds.get(side, 0) - odds.get(opponent, 0)), 12), move.startswith("measure")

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
            return _explain_gate(move.verb, [notation.label(square) for square in move.squares], before, after)
        sentence, was = f"Square {first} was measured, and locked with {mark}", _group_of(before, first)
        if others := [square for square in was.members if square != first]:
            tie = "entangled" if was.entangled else "correlated"
            sentence += f"; it was {tie} with {one_of(others, 'and')}, so the state changed there too"
        return f"{sentence}."


def _gates_help(position: QicQacQoePosition) -> str:
    if position.notation.gates == tuple(UNITARY):
        return 'any of Qiskit\'s standard gates, such as "t 1", "ry(pi/3) 5", "cz 1 2" or "ccx 1 2 3"'
    labels = position.qubits()
    return one_of(
        f'"{spellings(name)[0]} {" ".join(labels[: UNITARY[name].qubits])}"' for name in position.gates_allowed
    )


def _explain_gate(verb: str, touched: Sequence[str], before: State, after: State) -> str:
    gate, first, last = _GATE_NAMES.get(verb, f"The gate {verb}"), touched[0], touched[-1]
    was, now = _group_of(before, last), _group_of(after, last)
    changed = [square for square in touched if _group_of(before, square) != _group_of(after, square)]
    if not changed:
        return f"{gate} left the state as it was."
    if len(was.members) == len(now.members) == 1 and changed == [last]:
        return f"{gate} took square {last} from {was} to {now}."
    if len(was.members) == len(now.members) == 1 and verb == "cnot":
        return f"{gate} left its target alone, and kicked a phase back onto its control, square {first}."
    groups = {group.members: group for group in (_group_of(after, square) for square in touched)}
    left = (f"{' '.join(members)} in {group}" for members, group in groups.items())
    if now.entangled and first in now.members and first not in was.members:
        joined = one_of([square for square in touched if square in now.members], "and")
        return f"{gate} entangled squares {joined}, and left {one_of(left, 'and')}."
    return f"{gate} left {one_of(left, 'and')}."


def _group_of(state: State, square: str) -> Group:
    return next(group for group in state.groups if square in group.members)
