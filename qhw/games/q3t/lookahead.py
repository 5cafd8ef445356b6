"""A player for any game of Q3T, who looks at its own move and the reply, and can say why it chose a move."""

from collections import Counter
from dataclasses import replace
from functools import cache
from random import Random
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np
import stim
from numpy.typing import NDArray

from qhw._util.text import counted, one_of, percent
from qhw.games.grid.board_key import lines
from qhw.games.grid.notation import GridMove
from qhw.games.history import History
from qhw.games.q3t.position import GATES, SIDES, Q3TPosition
from qhw.program.ops import SETUP

_MOST_SQUARES = 12  # on a large board, only moves on the squares that matter most are weighed
_MOST_CANDIDATES = 8  # whose replies are tried
_MOST_HADAMARDS = 3  # on one square
_WIN = 100.0  # in lines


class Sight(NamedTuple):
    """A position as the players know it.

    Which squares a move colours never depends on the phases, but the colours do. So those come from `known`, in which
    each hidden phase is entangled with a spare qubit, and a colour that hangs on one is as open as any outcome.
    """

    position: Q3TPosition
    known: stim.TableauSimulator

    @classmethod
    def of(cls, history: History) -> Self:
        position = history.position
        assert isinstance(position, Q3TPosition)
        if not history.hidden:
            return cls(position, position.tableau)
        known, squares = stim.TableauSimulator(seed=0), len(position.marks)
        for square in range(squares):
            known.h(square, squares + square)
            known.cz(square, squares + square)
        for op in history.ops:
            if op.bit is not None:
                known.postselect_z(op.qubits[0], desired_value=bool(history.on_record.offset >> op.bit & 1))
            elif op.move != SETUP:
                getattr(known, op.gate)(*op.qubits)
        return cls(position, known)

    def ways_to_fall(self, move: GridMove) -> list["Sight"]:
        """List what a move can lead to. They are all equally likely."""
        after, known = self.position.play(move._replace(outcome=0) if move.measures else move), self.known.copy()
        if not move.measures:
            getattr(known, GATES[move.verb])(*move.squares)
        ways = [(list(after.marks), known)]
        for square in after.just_read:
            if not ways[0][1].peek_z(square):
                twins = [(marks.copy(), tableau.copy()) for marks, tableau in ways]
                for colour, half in enumerate((ways, twins)):
                    for _, tableau in half:
                        tableau.postselect_z(square, desired_value=bool(colour))
                ways += twins
            for marks, tableau in ways:
                marks[square] = int(tableau.peek_z(square) < 0)
        return [Sight(replace(after, marks=tuple(marks)), tableau) for marks, tableau in ways]

    def chance_to_win(self, move: GridMove, side: int) -> float:
        return fmean(way.position.verdict() == SIDES[side] for way in self.ways_to_fall(move))


def best_move(sight: Sight, rng: Random) -> str:
    """Rank the moves by the lines that they promise, and choose among the best few by the opponent's best reply."""
    side, moves = sight.position.side, _moves_that_matter(sight.position)
    rng.shuffle(moves)
    ways = {move: sight.ways_to_fall(move) for move in moves}
    repeats = Counter(move.squares for move in sight.position.played if move.verb == "h")

    def stalls(move: GridMove) -> bool:
        """Hadamards can go on for ever, so each must change a colour, and a square gets only a few."""
        (square, *_), after = move.squares, ways[move][0].position
        is_idle = after.marks[square] == sight.position.marks[square] or repeats[move.squares] >= _MOST_HADAMARDS
        return move.verb == "h" and is_idle and not after.verdict()

    moves = [move for move in moves if not stalls(move)]
    moves.sort(key=lambda move: -fmean(_lead(way.position, side) for way in ways[move]))

    def after_reply(way: Sight) -> float:
        if way.position.verdict():
            return 2 * _lead(way.position, side)  # a win now is better than one later
        replies = (way.ways_to_fall(reply) for reply in _moves_that_matter(way.position) if reply.verb != "cnot")
        return min(fmean(_lead(each.position, side) for each in falls) for falls in replies)

    best = max(moves[:_MOST_CANDIDATES], key=lambda move: fmean(map(after_reply, ways[move])))
    return sight.position.notation.text(best)


def justify(sight: Sight, move: GridMove) -> str:
    """Say what a move does for the side that plays it, and which threat it meets."""
    position, side = sight.position, sight.position.side
    sentences = [_effect(sight, move)]
    if chance := sight.chance_to_win(move, side):
        sentences.append(f"That wins at once with a chance of {percent(chance)}.")
    threat, danger = _best_finish(sight, 1 - side)
    if threat and (left := fmean(_danger(way, 1 - side) for way in sight.ways_to_fall(move))) < danger:
        cure = f"cuts that chance from {percent(danger)} to {percent(left)}" if left else "stops that"
        sentences.append(f'{SIDES[1 - side].title()} could win with "{position.notation.text(threat)}", and it {cure}.')
    return " ".join(sentences)


def _effect(sight: Sight, move: GridMove) -> str:
    position, label = sight.position, sight.position.notation.label
    side, square = position.side, move.squares[-1]
    ways, name, was = sight.ways_to_fall(move), label(square), position.marks[square]
    runs = [run for run in lines(position.key.size, position.key.line) if square in run]
    yours = counted(sum(all(position.marks[each] != 1 - side for each in run) for run in runs), "line")
    colours = {way.position.marks[square] for way in ways}
    if move.verb == "cnot":
        tie = f"it will fall {'opposite to' if was else 'the same as'} square {label(move.squares[0])}"
        if was == side:
            return f"It ties your square {name} to another, so that one measurement decides both: {tie}."
        return f"It turns {SIDES[1 - side].title()}'s square {name} grey, which gives you a second chance there: {tie}."
    if colours == {None}:
        return f"It turns the {SIDES[was or 0]} square {name} grey again, with even odds."
    if colours == {side}:
        return f"It makes square {name} {SIDES[side]} for certain. You can still complete {yours} through it."
    if colours == {1 - side}:
        return f"It gives square {name} away, and the other moves risk more."
    others = [label(each) for each in ways[0].position.just_read if each != square]
    fixes = f", and also decides {one_of(others, 'and')}" if others else ""
    return f"It gives you even odds on square {name}{fixes}. You can still complete {yours} through {name}."


def _best_finish(sight: Sight, side: int) -> tuple[GridMove | None, float]:
    """Find the move with which a side would be likeliest to win at once, if it were to play now."""
    chances = {move: sight.chance_to_win(move, side) for move in _moves_that_matter(sight.position)}
    best = max(chances, key=chances.__getitem__)
    return (best if chances[best] else None), chances[best]


def _danger(sight: Sight, side: int) -> float:
    verdict = sight.position.verdict()
    return verdict == SIDES[side] if verdict else _best_finish(sight, side)[1]


def _moves_that_matter(position: Q3TPosition) -> list[GridMove]:
    """List the legal moves on the squares whose lines are nearest to complete, for either side."""
    runs, black = _runs(position.key.size, position.key.line), _chances_of_black(position)
    weights = np.zeros(len(position.marks))
    np.add.at(weights, runs, (black[runs].prod(axis=1) + (1 - black[runs]).prod(axis=1))[:, None])
    ranked = np.argsort(-weights, kind="stable").tolist()
    grey = [square for square in ranked if position.marks[square] is None][:_MOST_SQUARES]
    coloured = [square for square in ranked if position.marks[square] is not None][:_MOST_SQUARES]
    moves = [GridMove(0, "measure", (square,)) for square in grey]
    moves += [GridMove(0, "h", (square,)) for square in grey + coloured if position.hadamard]
    return moves + [GridMove(0, "cnot", (control, target)) for control in grey[:3] for target in coloured]


def _lead(position: Q3TPosition, side: int) -> float:
    """How many more lines a side can expect than the other, if every grey square were a coin of its own."""
    if verdict := position.verdict():
        return {SIDES[side]: _WIN, "draw": 0.0}.get(verdict, -_WIN)
    black = _chances_of_black(position)[_runs(position.key.size, position.key.line)]
    lead = float(black.prod(axis=1).sum() - (1 - black).prod(axis=1).sum())
    return lead if side else -lead


def _chances_of_black(position: Q3TPosition) -> NDArray[np.float64]:
    return np.array([0.5 if mark is None else mark for mark in position.marks], dtype=np.float64)


@cache
def _runs(size: int, line: int) -> NDArray[np.intp]:
    return np.array(lines(size, line))
