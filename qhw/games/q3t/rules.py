"""From a Q3T history to its parts: which branches are legal, still playing, and true to the record."""

from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import product
from typing import NamedTuple

from qhw.games.caching import cached_by_history
from qhw.games.grid.board_key import BoardKey
from qhw.games.grid.notation import Move
from qhw.games.grid.records import record_final
from qhw.games.grid.rules import GridRules
from qhw.games.grid.walk import last_ending
from qhw.games.q3t.circuit import assemble
from qhw.games.q3t.history import SIDES, History, read_history
from qhw.games.q3t.traces import Trace, traces
from qhw.games.rules import UNFINISHED, Compiled, Illegal, Options
from qhw.program.ops import CLOSING
from qhw.program.parts import Game, Part


class _Branch(NamedTuple):
    """One way that the guards can fall, with its circuit."""

    trace: Trace
    part: Part
    ended_at: int | None  # the move by which every outcome has ended the game

    def plays(self, move: int) -> bool:
        """Whether some outcome lets the game get as far as this move."""
        return self.ended_at is None or self.ended_at >= move


class Q3T(GridRules):
    """Nagy and Nagy's quantum tic-tac-toe, with the paper's extensions."""

    name = "q3t"
    verdicts = (*SIDES, "draw", UNFINISHED)

    def compile(self, game: Game, options: Options) -> Compiled:
        if options.history == "ignore":
            written = read_history(game)
            history = written.opened()
            branches = _surviving_branches(history)
        else:
            history, branches = _read_branches(game)
            written = history
        if len(branches) == 1:
            return Compiled((branches[0].part,), written.content(), _settled_note(branches[0]))
        obstacle = _obstacle_to_merging(history, branches) if options.feed_forward else ""
        if options.feed_forward and not obstacle:
            closing = [history.keys.finish and branch.ended_at is None for branch in branches]
            last_record = branches[0].part.key["last_record"]
            part = assemble(history, [branch.trace for branch in branches], closing=closing, last_record=last_record)
            return Compiled((part,), written.content())
        note = (
            f"The guards ran as a circuit for each branch{obstacle}. "
            "The weights of the branches come from theory, not from readings."
        )
        return Compiled(_weigh([branch.part for branch in branches], options), written.content(), (note,))

    def move_kinds(self, game: Game) -> list[str]:
        return [move.verb for move in read_history(game).moves]

    def legal_moves(self, game: Game) -> list[str]:
        history, branches = _read_branches(game)
        playing = [branch.trace for branch in branches if branch.ended_at is None]
        if not playing or history.final:
            return []
        grey = [square for square in history.squares if all(square not in trace.coloured for trace in playing)]
        coloured = [square for square in history.squares if all(square in trace.coloured for trace in playing)]
        moves = [Move(0, "measure", (square,)) for square in grey]
        moves += [Move(0, "cnot", pair) for pair in product(grey, coloured)]
        if history.keys.hadamard:
            moves += [Move(0, "h", (square,)) for square in history.squares]
        return [history.notation.text(move) for move in moves]


RULES = Q3T()


@partial(cached_by_history, games=8)  # a live move is checked, compiled and asked for its successors, one after another
def _read_branches(game: Game) -> tuple[History, list[_Branch]]:
    history = read_history(game)
    return history, _surviving_branches(history)


def _surviving_branches(history: History) -> list[_Branch]:
    """Find the branches that agree with the record. Raises Illegal at the first move that is not legal in them all."""
    last_record = max((move.number for move in history.moves if move.outcome is not None), default=0)
    branches = [_branch(history, trace, last_record) for trace in traces(history)]
    faults = [branch.trace.fault for branch in branches if branch.trace.fault and branch.ended_at is None]
    if not any(branch.plays(len(history.moves)) for branch in branches):
        end = max(branch.ended_at or 0 for branch in branches)
        faults.append(Illegal(f"the game is over after move {end}, however the outcomes fall", move=end + 1))
    if faults:
        raise min(faults, key=lambda fault: fault.move)
    branches = [branch for branch in branches if branch.plays(last_record)]
    return _ending_on_final(history, branches) if history.final else branches


def _branch(history: History, trace: Trace, last_record: int) -> _Branch:
    closes = history.keys.finish and not trace.fault
    part = assemble(history, [trace], closing=[closes], last_record=last_record)
    ended_at = _ending(part, moves=len(history.moves))
    if closes and ended_at is not None:
        part = assemble(history, [trace], closing=[False], last_record=last_record)
    return _Branch(trace, part, ended_at)


def _ending(part: Part, *, moves: int) -> int | None:
    key = BoardKey.of(part.key)
    before_closing = tuple(point for point in key.paths[0].checkpoints if point.move <= moves)
    return last_ending(part.on_record, key, before_closing)


def _ending_on_final(history: History, branches: list[_Branch]) -> list[_Branch]:
    """The branches that play to the end and can show the `final` board, with that board in their record."""
    if not history.keys.finish:
        raise Illegal('final: it records the closing readout, which "finish: false" leaves out', key="final")
    last_move = len(history.moves)
    if any(branch.ended_at is None for branch in branches):
        last_move += 1  # the closing readout
    fault = Illegal("final: with this board, the game would have ended earlier", key="final")
    found = []
    for trace, part, _ in (branch for branch in branches if branch.plays(last_move)):
        space = part.support.hull.given(part.branch)
        assert space is not None
        board = BoardKey.of(part.key).paths[0].checkpoints[-1].bits
        closing = sum(measurement.move != CLOSING for measurement in part.measurements)
        try:
            recorded = record_final(
                part.recorded, history.final, board=board, closing=closing, space=space, notation=history.notation
            )
        except Illegal as refusal:
            fault = refusal
            continue
        part = replace(part, recorded=recorded, key=part.key | {"last_record": last_move})
        branch = _Branch(trace, part, _ending(part, moves=len(history.moves)))
        if branch.plays(last_move):
            found.append(branch)
    if not found:
        raise fault
    return found


def _obstacle_to_merging(history: History, branches: list[_Branch]) -> str:
    """Return why one circuit cannot serve every branch, as the end of a sentence, or "" if it can."""
    if history.final:
        return ', because "final" records a different reading in each'
    last_hadamard = max((move.number for move in history.moves if move.verb == "h"), default=0)
    boards: list[set[int]] = [set() for _ in branches]
    # One circuit measures a square in every branch or in none. Where the square is grey that collapses it, which
    # a later h would reveal.
    for index, move in enumerate(history.moves[: max(last_hadamard - 1, 0)]):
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


def _weigh(parts: list[Part], options: Options) -> tuple[Part, ...]:
    """Give each branch its probability as its share of the shots.

    Post-selection itself drops shots by the probability of the record, so in that mode the record is not counted twice.
    """
    chances = []
    for part in parts:
        recorded = [bit for bit, _ in part.recorded]
        coins = part.support.free_bits([*recorded, *(bit for bit, _ in part.branch)])
        if options.history == "postselect":
            coins -= set(recorded)
        chances.append(Fraction(1, 2 ** len(coins)))
    return tuple(replace(part, weight=chance / sum(chances)) for part, chance in zip(parts, chances, strict=True))


def _settled_note(branch: _Branch) -> tuple[str, ...]:
    note = "The record leaves one branch of the guards, so they were settled before the run, and steered."
    return (note,) if branch.part.branch else ()
