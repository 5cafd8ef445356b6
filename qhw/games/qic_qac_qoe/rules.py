"""The circuit of a Qic Qac Qoe history."""

from qhw.games.grid.board_key import UNKNOWN, BoardKey, Checkpoint, Path
from qhw.games.grid.notation import Move
from qhw.games.grid.records import record_final
from qhw.games.grid.rules import GridRules
from qhw.games.qic_qac_qoe.history import SIDES, History, read_history
from qhw.games.rules import UNFINISHED, Compiled, Illegal, Options
from qhw.program.affine import Affine
from qhw.program.clifford import support_of
from qhw.program.corrections import track_pauli_frame
from qhw.program.ops import CLOSING, Fixed, Op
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


RULES = QicQacQoe()


def _ops(history: History) -> list[Op]:
    ops = [Op("h", (square,)) for square in range(9)]
    bit = 0
    for move in history.moves:
        if move.verb == "measure":
            ops.append(Op("measure", move.squares, move.number, bit))
            bit += 1
        elif move.verb == "teleport":
            ops += _teleport(move, bit)
            bit += 2
        else:
            ops += [Op(gate, move.squares, move.number) for gate in _GATES[move.verb]]
    if history.closes:
        unlocked = [square for square in range(9) if square not in history.locked]
        ops += [Op("measure", (square,), CLOSING, bit + index) for index, square in enumerate(unlocked)]
    return ops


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
