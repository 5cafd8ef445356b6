"""One circuit for one trace, or for several, with their guards as `if` blocks."""

from collections.abc import Sequence

from qhw.games.grid.board_key import UNKNOWN, BoardKey, Checkpoint, Path
from qhw.games.q3t.history import History
from qhw.games.q3t.traces import Trace
from qhw.program.clifford import support_of
from qhw.program.ops import CLOSING, Fixed, Op
from qhw.program.parts import Measurement, Part


def assemble(history: History, traces: Sequence[Trace], *, closing: Sequence[bool], last_record: int) -> Part:
    """Build the part that plays these traces. `closing` says which of them end with a closing readout.

    A device cannot measure inside an `if`, so a square that any trace measures at a move is measured in all of them.
    """
    ops = [Op("h", (square,)) for square in history.squares]
    ops += [Op("z", (square,)) for square, sign in enumerate(history.phases) if sign == "-"]
    bits: dict[tuple[int, int], int] = {}

    def measure(move: int, squares: Sequence[int]) -> None:
        for square in dict.fromkeys(squares):
            bits[move, square] = len(bits)
            ops.append(Op("measure", (square,), move, bits[move, square]))

    def outcomes(pairs: Sequence[tuple[int, int]]) -> Fixed:
        return tuple((bits[number, history.moves[number - 1].squares[0]], value) for number, value in pairs)

    merged = len(traces) > 1
    for index, move in enumerate(history.moves):
        steps = [trace.steps[index] for trace in traces if index < len(trace.steps)]
        if move.verb != "measure" and any(step.played for step in steps):
            open_clauses = [clause for clause in move.guard if merged and history.moves[clause[0] - 1].outcome is None]
            gate = "cx" if move.verb == "cnot" else move.verb
            ops.append(Op(gate, move.squares, move.number, when=outcomes(open_clauses)))
        measure(move.number, [square for step in steps for square in step.measured])
    closed = [trace for trace, closes in zip(traces, closing, strict=True) if closes]
    measure(CLOSING, [square for square in history.squares if any(square not in trace.coloured for trace in closed)])

    paths = tuple(
        Path(outcomes([*trace.when.items()]) if merged else (), _checkpoints(history, trace, bits, closes=closes))
        for trace, closes in zip(traces, closing, strict=True)
    )
    played = history.moves[: max(len(trace.steps) for trace in traces)]
    return Part(
        wires=tuple(f"square {history.notation.label(square)}" for square in history.squares),
        ops=tuple(ops),
        measurements=tuple(Measurement(move, history.notation.label(square)) for move, square in bits),
        support=support_of(ops),
        key=BoardKey(history.keys.size, history.line, by_count=False, last_record=last_record, paths=paths).key(),
        recorded=outcomes([(move.number, move.outcome) for move in played if move.outcome is not None]),
        branch=() if merged else outcomes([*traces[0].when.items()]),
    )


def _checkpoints(
    history: History, trace: Trace, bits: dict[tuple[int, int], int], *, closes: bool
) -> tuple[Checkpoint, ...]:
    """List the boards to judge: where a line fills up, after the last move, and after the closing readout."""
    key = BoardKey(history.keys.size, history.line, by_count=False, last_record=0, paths=())
    board = [UNKNOWN for _ in history.squares]
    checkpoints = [] if trace.steps else [Checkpoint(0, tuple(board))]
    for move, step in zip(history.moves, trace.steps, strict=False):
        earlier = set(board)
        if step.played:
            board[move.squares[-1]] = UNKNOWN
        for square in step.measured:
            board[square] = bits[move.number, square]
        checkpoint = Checkpoint(move.number, tuple(board))
        if move.number == len(trace.steps) or (step.measured and key.line_bits(checkpoint, earlier=earlier)):
            checkpoints.append(checkpoint)
    if closes:
        whole = (bits[CLOSING, square] if bit == UNKNOWN else bit for square, bit in enumerate(board))
        checkpoints.append(Checkpoint(len(history.moves) + 1, tuple(whole)))
    return tuple(checkpoints)
