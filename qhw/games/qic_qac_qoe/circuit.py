"""The circuit of a written game of Qic Qac Qoe."""

from collections.abc import Sequence
from dataclasses import replace

from qhw.games.compiled import Compiled, Options
from qhw.games.grid.board_key import UNKNOWN, Checkpoint, Path
from qhw.games.grid.notation import GridMove
from qhw.games.grid.position import GridPosition
from qhw.games.grid.rules import record_final
from qhw.games.position import Illegal
from qhw.games.qic_qac_qoe.position import ANCILLA, SIDES, QicQacQoeKeys, QicQacQoePosition, join_pairs
from qhw.program.clifford import steerable_support
from qhw.program.corrections import in_software
from qhw.program.ops import CLOSING, Fixed, Op, bit_count, shifted
from qhw.program.parts import Measurement, Part
from qhw.program.support import Support


def compile_moves(keys: QicQacQoeKeys, texts: Sequence[str], options: Options) -> Compiled:
    """Check the moves and the record, and build the game's one part. Raises Illegal."""
    position = QicQacQoePosition.opening(keys)
    notation, ops = position.notation, position.setup_ops()
    written, final = notation.moves(texts), notation.board(keys.final)
    for move in join_pairs(written):
        if reason := position.objection(move):
            raise Illegal(reason, move=move.number)
        ops += shifted(position.ops(move), move=move.number, first_bit=bit_count(ops))
        position = position.play(move)
    closes, closing = keys.finish or position.must_be_read or not position.free, bit_count(ops)
    if closes:
        ops += [Op("measure", (square,), CLOSING, bit) for bit, square in enumerate(position.free, closing)]
    elif final:
        raise Illegal('final: it records the closing readout, which "finish: false" leaves out', key="final")

    measured = [op for op in ops if op.bit is not None]
    board = [UNKNOWN] * (ANCILLA + 1)  # the last bit that each qubit gave
    for bit, op in enumerate(measured):
        board[op.qubits[0]] = bit
    support = steerable_support(ops)
    recorded: Fixed = ()
    if options.history != "ignore":
        recorded = _recorded(position, board, support)
        recorded = record_final(recorded, final, board=board, closing=closing, support=support, notation=notation)
    labels = [*position.qubits(), "ancilla"]
    sent, corrections = (tuple(ops), ()) if options.feed_forward else in_software(ops)
    part = Part(
        wires=wires_of(position),
        ops=sent,
        measurements=tuple(Measurement(op.move, labels[op.qubits[0]]) for op in measured),
        support=support,
        key=replace(position.key, paths=(Path((), (Checkpoint(len(texts), tuple(board[:ANCILLA])),)),)).key(),
        corrections=corrections,
        recorded=recorded,
    )
    how = "conditional gates in the circuit" if options.feed_forward else "XORs in software, not gates"
    if not options.feed_forward and any(op.when for op in sent):
        how = "conditional gates in the circuit, because software cannot carry them past a gate that is not Clifford"
    notes = (f"Teleport corrections are {how}.",) if board[ANCILLA] != UNKNOWN else ()
    # Stored runs are matched by the content, so it must not change. It has no numbers, as `zh` may be two entries.
    content = [closes, [move[1:] for move in position.played], sorted(final.items())]
    if keys.bias != 0.5:
        content.append(keys.bias)
    return Compiled((part,), content, notes, _warnings(keys, written))


def wires_of(position: GridPosition) -> tuple[str, ...]:
    ancilla = ["ancilla"] if any(move.verb == "teleport" for move in position.played) else []
    return *(f"square {name}" for name in position.qubits()), *ancilla


def _recorded(position: GridPosition, board: list[int], support: Support) -> Fixed:
    """Collect the recorded outcomes as bits. Raises Illegal at the first that the circuit cannot give."""
    moves = {move: move.outcome for move in position.played if move.outcome is not None}
    recorded = tuple((board[move.squares[0]], outcome) for move, outcome in moves.items())
    if recorded and support.hull_given(recorded) is None:
        move = next(move for count, move in enumerate(moves, 1) if support.hull_given(recorded[:count]) is None)
        square, side = position.notation.label(move.squares[0]), SIDES[1 - moves[move]]
        raise Illegal(f"that cannot have happened: square {square} is certain to read {side}", move=move.number)
    return recorded


def _warnings(keys: QicQacQoeKeys, moves: list[GridMove]) -> tuple[str, ...]:
    is_original_log = any(move.verb == "sigmaz" for move in moves)
    names_square_nine = any(8 in move.squares for move in moves)  # which a count from 0 does not have
    if not is_original_log or names_square_nine or "first_square" in keys.model_fields_set:
        return ()
    return (
        "squares were counted from 1, but sigmaz marks the original game's logs, which count from 0; "
        'add "first_square: 0" if this is such a log, or "first_square: 1" if it is not',
    )
