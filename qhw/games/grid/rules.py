"""What the rules of both tic-tac-toe games share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from math import fsum, lcm
from random import Random
from typing import Any, ClassVar

import numpy as np

from qhw._util.text import percent
from qhw.games.compiled import Exact, ExactChance, Judgement, exact_chance
from qhw.games.grid import judging, showing
from qhw.games.grid.board_key import UNKNOWN, BoardKey, winning_squares
from qhw.games.grid.notation import Notation
from qhw.games.grid.position import GridPosition
from qhw.games.hints import Hint
from qhw.games.history import History
from qhw.games.pictures import Cell, Picture, View, in_rows
from qhw.games.position import Illegal
from qhw.games.rules import Rules
from qhw.games.states import State, name_groups
from qhw.program.affine import Affine
from qhw.program.bits import Bits, from_words
from qhw.program.ops import CLOSING, Fixed, Op, bit_count
from qhw.program.parts import Game, Part
from qhw.program.support import Support
from qhw.program.tables import TableSupport


class GridRules(Rules):
    """A subclass lists its `sides` as the one that is bit 0, and then the one that is bit 1."""

    qubit_noun = "square"
    odds_title = "Odds, if all were measured now"
    live_keys: ClassVar[Mapping[str, Any]] = {"finish": False}
    ending_keys = ("final",)
    either_side_opens = True

    def sides_at(self, position: GridPosition) -> Sequence[str]:
        return self.sides if position.first == 0 else self.sides[::-1]

    # Running whole games

    def judge(self, part: Part, bits: Bits) -> Judgement:
        return judging.judge(part, bits, self.marks)

    def exact(self, parts: Sequence[Part]) -> Exact:
        if isinstance(parts[0].support, TableSupport):
            return super().exact(parts)
        return judging.exact(parts, self.verdicts, self.marks)

    def expected_squares(self, boards: Mapping[str, ExactChance]) -> dict[str, ExactChance]:
        fractions = [chance for chance in boards.values() if isinstance(chance, Fraction)]
        if len(fractions) < len(boards):
            means = (fsum(chance * board.count(mark) for board, chance in boards.items()) for mark in self.marks)
            return dict(zip(self.sides, map(exact_chance, means), strict=True))
        unit = lcm(*{chance.denominator for chance in fractions})
        weights = [chance.numerator * unit // chance.denominator for chance in fractions]
        return {
            side: Fraction(sum(weight * board.count(mark) for board, weight in zip(boards, weights, strict=True)), unit)
            for side, mark in zip(self.sides, self.marks, strict=True)
        }

    def judged_bits(self, part: Part) -> set[int]:
        paths = BoardKey.of(part.key).paths
        shown = {bit for path in paths for checkpoint in path.checkpoints for bit in checkpoint.bits}
        return shown - {UNKNOWN} | {bit for path in paths for bit, _ in path.when}

    def picture(self, part: Part, board: str) -> Picture:
        marks = [None if mark == "." else self.marks.index(mark) for mark in board.replace("/", "")]
        winning = winning_squares(marks, part.key["size"], part.key["line"], by_count=part.key["by_count"])
        cells = [
            Cell(".") if mark is None else Cell(self.marks[mark], mark, square in winning)
            for square, mark in enumerate(marks)
        ]
        return Picture(in_rows(cells, part.key["size"]))

    def overview(self, part: Part, shares: Mapping[str, float]) -> Picture:
        marks = np.array([board.replace("/", "") for board in shares]).view("U1").reshape(len(shares), -1)
        weights = np.fromiter(shares.values(), dtype=float)
        first, known = weights @ (marks == self.marks[0]), weights @ (marks != ".")
        cells = [Cell("", share=float(a / b)) if b else Cell(".") for a, b in zip(first, known, strict=True)]
        return Picture(in_rows(cells, part.key["size"]), f"How often each square is {self.marks[0]}, when it is known")

    # Live play

    def conclude(self, history: History) -> History:
        """Read the squares that are left, if the game's last move calls for that or its key `final` records it."""
        position = showing.position_of(history)
        written = self.read_keys(history.game.settings).final if "final" in history.game.settings else None
        unread = [square for square, mark in enumerate(position.marks) if mark is None]
        if not unread or not (position.must_be_read or (written and not position.verdict())):
            return history
        bit_of = {square: bit for bit, square in enumerate(unread, bit_count(history.ops))}
        final = position.notation.board(written)
        closed = replace(
            history,
            ops=(*history.ops, *(Op("measure", (square,), CLOSING, bit) for square, bit in bit_of.items())),
            recorded=(*history.recorded, *((bit, final[square]) for square, bit in bit_of.items() if square in final)),
        )
        shot = closed.on_record.offset
        marks = tuple(
            shot >> bit_of[square] & 1 if mark is None else mark for square, mark in enumerate(position.marks)
        )
        return replace(closed, position=replace(position, marks=marks, is_open=position.is_open or not written))

    def record(self, game: Game, part: Part, shot: int) -> Game:
        recorded = super().record(game, part, shot)
        if len(recorded.moves) < len(game.moves) or all(each.move != CLOSING for each in part.measurements):
            return recorded
        (board,) = self.judge(part, from_words([shot], width=part.width)).boards
        return replace(recorded, settings=recorded.settings | {"final": board.decode()})

    def last_move_tells(self, history: History) -> bool:
        """An h that gives a square a colour shows something of the hidden phases."""
        assert history.last
        entry = history.last.entry
        shows_phase = history.hidden and entry.outcome == () and bit_count(entry.ops)
        return bool(entry.outcome or shows_phase or "final" in history.game.settings)

    # What the players are shown

    def view(self, history: History, *, aids: bool) -> View:
        return showing.view(history, aids=aids)

    def describe_board(self, history: History) -> dict[str, Any]:
        return showing.describe_board(history)

    def board(self, history: History) -> str:
        board = super().board(history)
        return re.sub(f"[{self.marks}]", "?", board) if history.position.is_undecided() else board

    def odds(self, history: History) -> Mapping[str, ExactChance] | None:
        position = showing.position_of(history)
        if (verdict := position.verdict()) and not position.is_open:
            return {verdict: Fraction(1)}
        if showing.parities_are_secret(history):
            return None
        readout, key = showing.readout(history), position.key
        odds = judging.readout_odds(readout, key) if isinstance(readout, Affine) else judging.table_odds(readout, key)
        return {self.verdicts[verdict]: chance for verdict, chance in odds.items()} if odds else None

    def state(self, history: History) -> State:
        ops, wires = self.circuit(history)
        groups = name_groups(history.groups(ops, qubits=len(wires)), history.qubits, letters=self.marks)
        if all(group.possible_states == 1 for group in groups):
            return State(groups)
        if history.hidden:
            cause = "the phases are hidden"
        elif history.position.is_undecided():
            cause = "an outcome is not known yet"
        else:
            cause = "a teleport's reset threw away an entangled square"
        how = "each has some chance" if any(group.weights for group in groups) else "they are equally likely"
        return State(groups, notes=(f"Where several states are given, {how}, because {cause}.",))

    # The computer. These suit a game that is judged only once every square has been read.

    def chance_to_win(self, history: History, move: str) -> float:
        after = history.after(move)
        return float((after.odds or {}).get(history.position.to_move(), 0)) if after.position.verdict() else 0

    def advise(self, history: History, rng: Random) -> Hint:
        move = self.computer_move(history, self.strategy_names[0], rng)
        after, side = history.after(move), history.position.to_move()
        verb, squares = history.position.clicks(move)
        was, now = showing.chances_of_one(history), showing.chances_of_one(after)

        def describe_change(square: str) -> str:
            if now[square] in (0, 1):
                return f"It makes square {square} sure to show {self.marks[int(now[square])]}."
            old, new = (percent(each[square] if side == self.sides[1] else 1 - each[square]) for each in (was, now))
            return f"It takes the chance that square {square} is yours from {old} to {new}."

        effects = [describe_change(square) for square in now if now[square] != was[square]]
        if verb == "measure":
            chance = was[squares[0]]
            mark = f"its {self.marks[int(chance)]}" if chance in (0, 1) else "whichever mark it shows"
            effects = [f"It locks square {squares[0]} with {mark}, so that no gate can change it."]
        (other,) = set(self.sides) - {side}
        changes = []
        for name, who in ("your chance", side), (f"{other.capitalize()}'s", other):
            old, new = (percent(float((each.odds or {}).get(who, 0))) for each in (history, after))
            changes.append(f"{name} stays at {new}" if old == new else f"{name} goes from {old} to {new}")
        return Hint(move, " ".join([*effects[:2], f"If all were then measured, {changes[0]}, and {changes[1]}."]))


def record_final(
    recorded: Fixed,
    final: Mapping[int, int],
    *,
    board: Sequence[int],
    closing: int,
    support: Support,
    notation: Notation,
    branch: Fixed = (),
) -> Fixed:
    """Add a `final` board to the recorded outcomes. Raises Illegal if that board is impossible.

    `board` gives each square's bit, and bits from `closing` on belong to the closing readout. A square that was
    measured earlier is added only if the record does not fix it yet: steering it otherwise would hide its noise.
    """
    for square, value in sorted(final.items(), key=lambda item: board[item[0]]):
        bit, name = board[square], f"final: square {notation.label(square)}"
        if bit == UNKNOWN:
            raise Illegal(f"{name} is never read, for the game ends with no closing readout", key="final")
        so_far = support.hull_given((*recorded, *branch))
        certain = so_far.parity(1 << bit) if so_far else None
        if certain not in (None, value):
            raise Illegal(f"{name} cannot be {notation.sides[value]}, given the rest of the record", key="final")
        if certain is None or bit >= closing:
            recorded = (*recorded, (bit, value))
    return recorded
