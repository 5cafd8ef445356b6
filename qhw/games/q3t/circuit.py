"""Following a written game through each way that its guards can fall, and building the circuit for one or for several.

Which squares have a colour does not depend on how earlier measurements fell, unless a guard tests them. So one pass
serves all the outcomes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from qhw import limits
from qhw.games.grid.board_key import UNKNOWN, Checkpoint, Path
from qhw.games.grid.notation import GridMove
from qhw.games.position import Illegal
from qhw.games.q3t.position import GATES, SIDES, Q3TPosition
from qhw.program.clifford import support_of
from qhw.program.ops import CLOSING, Fixed, Op
from qhw.program.parts import Measurement, Part


@dataclass(frozen=True)
class WrittenGame:
    """A game whose keys and moves are well formed. Whether each move is legal is found by `traces`."""

    start: Q3TPosition
    moves: tuple[GridMove, ...]
    finish: bool
    final: dict[int, int]


class Step(NamedTuple):
    """What one move did. A move whose guard failed was not `played`."""

    played: bool
    measured: tuple[int, ...] = ()


class Trace(NamedTuple):
    """A game as it runs for one way that its guards can fall, up to its first illegal move."""

    position: Q3TPosition
    when: dict[int, int]  # open measurements, and the outcomes assumed for them
    steps: tuple[Step, ...] = ()
    fault: Illegal | None = None


def traces(game: WrittenGame) -> list[Trace]:
    """Play the game once for each way that its guards can fall."""
    pending, done = [Trace(game.start, {})], []
    while pending:
        position, when, steps, fault = trace = pending.pop()
        if fault or len(steps) == len(game.moves):
            done.append(trace)
            continue
        number, verb, squares, _, guard = game.moves[len(steps)]
        move = GridMove(number, verb, squares)
        known = [when.get(source, game.moves[source - 1].outcome) for source, _ in guard]
        if any(outcome not in (None, wanted) for outcome, (_, wanted) in zip(known, guard, strict=True)):
            pending.append(trace._replace(steps=(*steps, Step(played=False))))
        elif None in known:  # the guard names an open measurement, so follow both of its outcomes
            source, _ = guard[known.index(None)]
            pending += [trace._replace(when=when | {source: outcome}) for outcome in (1, 0)]
            if len(pending) + len(done) > limits.GUARD_BRANCHES:
                raise Illegal(f"the guards pass the limit of {limits.GUARD_BRANCHES} branches", move=number)
        elif reason := position.objection(move):
            if when:
                assumed = (f"move {source} = {SIDES[outcome]}" for source, outcome in sorted(when.items()))
                reason += f", in the branch where {' and '.join(assumed)}"
            pending.append(trace._replace(fault=Illegal(reason, move=number)))
        else:
            position = position.play(move)
            pending.append(Trace(position, when, (*steps, Step(played=True, measured=position.just_read))))
    return done


def assemble(game: WrittenGame, traces: Sequence[Trace], *, closing: Sequence[bool], last_record: int) -> Part:
    """Build the part that plays these traces. `closing` says which of them end with a closing readout.

    A device cannot measure inside an `if`, so a square that any trace measures at a move is measured in all of them.
    """
    ops, names = game.start.setup_ops(), game.start.qubits()
    bits: dict[tuple[int, int], int] = {}

    def measure(move: int, squares: Sequence[int]) -> None:
        for square in dict.fromkeys(squares):
            bits[move, square] = len(bits)
            ops.append(Op("measure", (square,), move, bits[move, square]))

    def outcomes(pairs: Sequence[tuple[int, int]]) -> Fixed:
        return tuple((bits[number, game.moves[number - 1].squares[0]], value) for number, value in pairs)

    merged = len(traces) > 1
    for index, move in enumerate(game.moves):
        steps = [trace.steps[index] for trace in traces if index < len(trace.steps)]
        if move.verb in GATES and any(step.played for step in steps):
            open_clauses = [clause for clause in move.guard if merged and game.moves[clause[0] - 1].outcome is None]
            ops.append(Op(GATES[move.verb], move.squares, move.number, when=outcomes(open_clauses)))
        measure(move.number, [square for step in steps for square in step.measured])
    closed = [trace for trace, closes in zip(traces, closing, strict=True) if closes]
    measure(CLOSING, sorted(square for trace in closed for square in trace.position.grey))

    paths = tuple(
        Path(outcomes([*trace.when.items()]) if merged else (), _checkpoints(game, trace, bits, closes=closes))
        for trace, closes in zip(traces, closing, strict=True)
    )
    played = game.moves[: max(len(trace.steps) for trace in traces)]
    return Part(
        wires=tuple(f"square {name}" for name in names),
        ops=tuple(ops),
        measurements=tuple(Measurement(move, names[square]) for move, square in bits),
        support=support_of(ops),
        key=replace(game.start.key, last_record=last_record, paths=paths).key(),
        recorded=outcomes([(move.number, move.outcome) for move in played if move.outcome is not None]),
        branch=() if merged else outcomes([*traces[0].when.items()]),
    )


def _checkpoints(
    game: WrittenGame, trace: Trace, bits: dict[tuple[int, int], int], *, closes: bool
) -> tuple[Checkpoint, ...]:
    """List the boards to judge: where a line fills up, after the last move, and after the closing readout."""
    board = [UNKNOWN for _ in game.start.marks]
    checkpoints = [] if trace.steps else [Checkpoint(0, tuple(board))]
    for move, step in zip(game.moves, trace.steps, strict=False):
        earlier = set(board)
        if step.played:
            board[move.squares[-1]] = UNKNOWN
        for square in step.measured:
            board[square] = bits[move.number, square]
        checkpoint = Checkpoint(move.number, tuple(board))
        if move.number == len(trace.steps) or (step.measured and game.start.key.line_bits(checkpoint, earlier=earlier)):
            checkpoints.append(checkpoint)
    if closes:
        whole = (bits[CLOSING, square] if bit == UNKNOWN else bit for square, bit in enumerate(board))
        checkpoints.append(Checkpoint(len(game.moves) + 1, tuple(whole)))
    return tuple(checkpoints)
