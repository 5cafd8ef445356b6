"""From a written game of Q3T to its parts: which branches are legal, still playing, and true to the record."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from qhw.games.compiled import Compiled, Options, weigh_branches
from qhw.games.grid.board_key import BoardKey
from qhw.games.grid.rules import record_final
from qhw.games.grid.walk import last_ending
from qhw.games.position import Illegal
from qhw.games.q3t.circuit import Trace, WrittenGame, assemble, traces
from qhw.games.q3t.position import Q3TKeys, opening
from qhw.program.ops import CLOSING
from qhw.program.parts import Part


class _Branch(NamedTuple):
    """One way that the guards can fall, with its circuit."""

    trace: Trace
    part: Part
    ended_at: int | None  # the move by which every outcome has ended the game

    def plays(self, move: int) -> bool:
        """Whether some outcome lets the game get as far as this move."""
        return self.ended_at is None or self.ended_at >= move


def read_game(keys: Q3TKeys, texts: Sequence[str]) -> WrittenGame:
    """Parse a game's moves. Raises Illegal."""
    start = opening(keys)
    moves = tuple(start.notation.moves(texts))
    for move in moves:
        start.validate(move, moves)
    return WrittenGame(start, moves, keys.finish, start.notation.board(keys.final))


def compile_branches(game: WrittenGame, options: Options) -> Compiled:
    """Build one circuit if that can serve every branch of the guards, and otherwise one for each. Raises Illegal."""
    # Stored runs are matched by the content, so it must not change.
    key = game.start.key
    content = [key.size, key.line, game.start.phases, game.finish, game.moves, sorted(game.final.items())]
    if options.history == "ignore":
        game = replace(game, moves=tuple(move._replace(outcome=None) for move in game.moves), final={})
    branches = _surviving_branches(game)
    if len(branches) == 1:
        note = "The record leaves one branch of the guards, so they were settled before the run, and steered."
        return Compiled((branches[0].part,), content, (note,) if branches[0].part.branch else ())
    obstacle = _obstacle_to_merging(game, branches) if options.feed_forward else ""
    if options.feed_forward and not obstacle:
        closing = [game.finish and branch.ended_at is None for branch in branches]
        last_record = branches[0].part.key["last_record"]
        part = assemble(game, [branch.trace for branch in branches], closing=closing, last_record=last_record)
        return Compiled((part,), content)
    note = (
        f"The guards ran as a circuit for each branch{obstacle}. "
        "The weights of the branches come from theory, not from readings."
    )
    return Compiled(weigh_branches([branch.part for branch in branches], options), content, (note,))


def _surviving_branches(game: WrittenGame) -> list[_Branch]:
    """Find the branches that agree with the record. Raises Illegal at the first move that is not legal in them all."""
    last_record = max((move.number for move in game.moves if move.outcome is not None), default=0)
    branches = [_branch(game, trace, last_record) for trace in traces(game)]
    faults = [branch.trace.fault for branch in branches if branch.trace.fault and branch.ended_at is None]
    if not any(branch.plays(len(game.moves)) for branch in branches):
        end = max(branch.ended_at or 0 for branch in branches)
        faults.append(Illegal(f"the game is over after move {end}, however the outcomes fall", move=end + 1))
    if faults:
        raise min(faults, key=lambda fault: fault.move)
    branches = [branch for branch in branches if branch.plays(last_record)]
    return _ending_on_final(game, branches) if game.final else branches


def _branch(game: WrittenGame, trace: Trace, last_record: int) -> _Branch:
    closes = game.finish and not trace.fault
    part = assemble(game, [trace], closing=[closes], last_record=last_record)
    ended_at = _ending(part, moves=len(game.moves))
    if closes and ended_at is not None:
        part = assemble(game, [trace], closing=[False], last_record=last_record)
    return _Branch(trace, part, ended_at)


def _ending(part: Part, *, moves: int) -> int | None:
    key = BoardKey.of(part.key)
    before_closing = tuple(point for point in key.paths[0].checkpoints if point.move <= moves)
    return last_ending(part.on_record, key, before_closing)


def _ending_on_final(game: WrittenGame, branches: list[_Branch]) -> list[_Branch]:
    """The branches that play to the end and can show the `final` board, with that board in their record."""
    if not game.finish:
        raise Illegal('final: it records the closing readout, which "finish: false" leaves out', key="final")
    last_move = len(game.moves)
    if any(branch.ended_at is None for branch in branches):
        last_move += 1  # the closing readout
    fault = Illegal("final: with this board, the game would have ended earlier", key="final")
    found = []
    for trace, part, _ in (branch for branch in branches if branch.plays(last_move)):
        board = BoardKey.of(part.key).paths[0].checkpoints[-1].bits
        closing = sum(measurement.move != CLOSING for measurement in part.measurements)
        try:
            recorded = record_final(
                part.recorded,
                game.final,
                board=board,
                closing=closing,
                support=part.support,
                notation=game.start.notation,
                branch=part.branch,
            )
        except Illegal as refusal:
            fault = refusal
            continue
        part = replace(part, recorded=recorded, key=part.key | {"last_record": last_move})
        branch = _Branch(trace, part, _ending(part, moves=len(game.moves)))
        if branch.plays(last_move):
            found.append(branch)
    if not found:
        raise fault
    return found


def _obstacle_to_merging(game: WrittenGame, branches: list[_Branch]) -> str:
    """Return why one circuit cannot serve every branch, as the end of a sentence, or "" if it can."""
    if game.final:
        return ', because "final" records a different reading in each'
    last_hadamard = max((move.number for move in game.moves if move.verb == "h"), default=0)
    boards: list[set[int]] = [set() for _ in branches]
    # One circuit measures a square in every branch or in none. Where the square is grey that collapses it, which
    # a later h would reveal.
    for index, move in enumerate(game.moves[: max(last_hadamard - 1, 0)]):
        live = [
            (branch.trace.steps[index], board)
            for branch, board in zip(branches, boards, strict=True)
            if index < len(branch.trace.steps)
        ]
        read = {square for step, _ in live for square in step.measured}
        for step, board in live:
            if step.played:
                board.discard(move.squares[-1])
            board |= set(step.measured)
            if read - board:
                return f", because move {move.number} reads a square in only some, and a device cannot read in an `if`"
    return ""
