"""The circuit of a Qic Qac Qoe history."""

from itertools import permutations

from qhw.games.grid.board_key import UNKNOWN, BoardKey, Checkpoint, Path
from qhw.games.grid.notation import Move
from qhw.games.grid.records import record_final
from qhw.games.grid.rules import GridRules
from qhw.games.qic_qac_qoe.history import SIDES, VERBS, History, read_history
from qhw.games.rules import UNFINISHED, Compiled, Illegal, Options
from qhw.program.affine import Affine
from qhw.program.clifford import support_of
from qhw.program.corrections import track_pauli_frame
from qhw.program.ops import CLOSING, Fixed, Op, bit_count
from qhw.program.parts import Game, Measurement, Part

ANCILLA = 9
_GATES = {"h": ("h",), "zh": ("z", "h"), "cnot": ("cx",), "swap": ("swap",)}


class QicQacQoe(GridRules):
    """Tic-tac-toe with gates as moves, in which the side with more lines on the full board wins."""

    name = "qic-qac-qoe"
    verdicts = (*SIDES, "draw", UNFINISHED)

    def compile(self, game: Game, options: Options) -> Compiled:
        written = read_history(game)
        history = written.opened() if options.history == "ignore" else written
        ops = _ops(history)
        measured = [op for op in ops if op.bit is not None]
        board = [UNKNOWN] * (ANCILLA + 1)  # the last bit that each qubit gave
        for bit, op in enumerate(measured):
            board[op.qubits[0]] = bit
        support = support_of(ops)
        recorded = record_final(
            _recorded(history, board, support.hull),
            history.final,
            board=board,
            closing=sum(op.move != CLOSING for op in measured),
            space=support.hull,
            notation=history.notation,
        )
        labels = [*map(history.notation.label, range(9)), "ancilla"]
        sent, corrections = (tuple(ops), ()) if options.feed_forward else track_pauli_frame(ops)
        path = Path((), (Checkpoint(len(game.moves), tuple(board[:ANCILLA])),))
        teleports = board[ANCILLA] != UNKNOWN
        wires = [f"square {label}" for label in labels[:ANCILLA]]
        if teleports:
            wires.append(labels[ANCILLA])
        part = Part(
            wires=tuple(wires),
            ops=sent,
            measurements=tuple(Measurement(op.move, labels[op.qubits[0]]) for op in measured),
            support=support,
            key=BoardKey(size=3, line=3, by_count=True, last_record=0, paths=(path,)).key(),
            corrections=corrections,
            recorded=recorded,
        )
        how = "if blocks in the circuit" if options.feed_forward else "XORs in software, not gates"
        notes = (f"Teleport corrections are {how}.",) if teleports else ()
        return Compiled((part,), written.content(), notes, written.warnings)

    def move_kinds(self, game: Game) -> list[str]:
        verbs = {move.number: move.verb for move in read_history(game).moves}
        # The only entry without a move of its own is the `hadamard` that completes a `sigmaz`.
        return [verbs.get(number, "zh") for number in range(1, len(game.moves) + 1)]

    def legal_moves(self, game: Game) -> list[str]:
        self.compile(game, Options())  # only the circuit can tell whether the record is possible
        history = read_history(game)
        if history.is_over or history.final:
            return []
        free = [square for square in range(9) if square not in history.locked]
        moves = (Move(0, verb, squares) for verb, count in VERBS.items() for squares in permutations(free, count))
        return [history.notation.text(move) for move in moves]


RULES = QicQacQoe()


def _ops(history: History) -> list[Op]:
    ops = [Op("h", (square,)) for square in range(9)]
    for move in history.moves:
        ops += ops_of_move(move, bit=bit_count(ops))
    if history.closes:
        unlocked = [square for square in range(9) if square not in history.locked]
        ops += [Op("measure", (square,), CLOSING, bit) for bit, square in enumerate(unlocked, bit_count(ops))]
    return ops


def ops_of_move(move: Move, *, bit: int) -> list[Op]:
    """Return a move's gates and measurements. The outcome that locks a square goes into `bit`."""
    if move.verb == "measure":
        return [Op("measure", move.squares, move.number, bit)]
    if move.verb == "teleport":
        return _teleport(move, bit)
    return [Op(gate, move.squares, move.number) for gate in _GATES[move.verb]]


def _teleport(move: Move, bit: int) -> list[Op]:
    """The textbook circuit. It measures the source into `bit`, and the ancilla into the next."""
    source, target = move.squares
    ops = [
        Op("reset", (target,)),
        Op("reset", (ANCILLA,)),
        Op("h", (ANCILLA,)),
        Op("cx", (ANCILLA, target)),
        Op("cx", (source, ANCILLA)),
        Op("h", (source,)),
        Op("measure", (source,), bit=bit),
        Op("measure", (ANCILLA,), bit=bit + 1),
        Op("x", (target,), when=((bit + 1, 1),)),
        Op("z", (target,), when=((bit, 1),)),
    ]
    return [op._replace(move=move.number) for op in ops]


def _recorded(history: History, board: list[int], space: Affine) -> Fixed:
    """Collect the recorded outcomes as bits. Raises Illegal at the first that the circuit cannot give."""
    recorded: Fixed = ()
    for move in history.moves:
        if move.outcome is not None:
            recorded = (*recorded, (board[move.squares[0]], move.outcome))
            if space.given(recorded) is None:
                square, side = history.notation.label(move.squares[0]), SIDES[1 - move.outcome]
                raise Illegal(f"that cannot have happened: square {square} is certain to read {side}", move=move.number)
    return recorded
