"""Playing random games of a rule set, to tell its author where the rules contradict themselves."""

import traceback
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import product
from random import Random
from typing import Any

from qhw._util.text import one_of, printable, quoted
from qhw.errors import InputError
from qhw.files.validation import KeyFaults
from qhw.games import compile_game, rules_named
from qhw.games.compiled import Options
from qhw.games.history import History
from qhw.games.pictures import board_text, named_cells
from qhw.games.position import Illegal, Position
from qhw.games.rules import Rules, as_input_error
from qhw.program.gates import BadOp, check_ops
from qhw.program.ops import bit_count
from qhw.program.parts import Game
from qhw.program.state_vectors import TooLarge

_GAMES, _MOVES, _MOVES_IF_SLOW = 100, 2_000, 200  # of each variant, whichever runs out first
_LONGEST_GAME = 500
_MOVES_TRIED = 4  # in each position, beside the one that is played
_MOST_BITS_TRIED = 4


@dataclass(frozen=True)
class Audit:
    """What the random games showed. Each of the `faults` names the moves that led to it."""

    games: int
    moves: int
    verdicts: dict[str, int]
    faults: list[str]
    warnings: list[str]

    def raise_faults(self) -> None:
        if self.faults:
            raise InputError("\n".join(map(printable, self.faults)))


class _Contradiction(Exception):
    pass


def audit_rules(name: str) -> Audit:
    """Play the usual game and each variant. The seed is fixed, so a fault shows again until it is mended."""
    with as_input_error():
        rules = rules_named(name)
    verdicts, faults, played = Counter[str](), dict[str, str](), 0
    for keys in [{}, *filter(None, rules.variants.values())]:
        rng, allowance = Random(0), played + (_MOVES_IF_SLOW if rules.is_slow else _MOVES)
        for _ in range(_GAMES):
            moves: list[str] = []
            try:
                verdicts[_play(rules, keys, rng, moves)] += 1
            except Exception as error:
                where = f"after {'; '.join(moves)}" if moves else "at the start"
                where += "".join(f", with {key}={value}" for key, value in keys.items())
                cause, message = _describe(error, rules)
                if cause not in faults or len(f"{where}: {message}") < len(faults[cause]):  # the shortest way to it
                    faults[cause] = f"{where}: {message}"
            if (played := played + max(len(moves), 1)) > allowance:
                break
    warnings = (
        [] if faults else [*_misspelt(rules, Rules), *_misspelt(rules.start_with(rules.deal({}, rng)[0]), Position)]
    )
    if not faults and not rules.is_slow and (losers := [side for side in rules.sides[:2] if side not in verdicts]):
        warnings.append(f"{one_of(losers, 'and')} won none of the games")
    return Audit(verdicts.total(), played, dict(verdicts.most_common()), list(faults.values()), warnings)


def _misspelt(subject: object, base: type) -> Iterator[str]:
    """Find names that nearly override one of qhw's, which then keeps its default without a word."""
    kind = type(subject)
    inherited = [name for name in vars(base) if getattr(kind, name, None) is getattr(base, name, None)]
    for name in vars(kind):
        if not name.startswith("_") and not hasattr(base, name):
            for meant in get_close_matches(name, inherited, n=1, cutoff=0.9):
                yield f"qhw never uses {kind.__name__}.{name}; did you mean {meant}?"


def _describe(error: Exception, rules: Rules) -> tuple[str, str]:
    """Return what tells this fault from others, and its message."""
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, _Contradiction | Illegal | KeyFaults | BadOp | TooLarge):
        message = "; ".join(error.reasons.values()) if isinstance(error, KeyFaults) else str(error)
        return str([frame.lineno for frame in frames if frame.filename == __file__][-2:]), message
    file = type(rules).start.__code__.co_filename
    frame = next((frame for frame in reversed(frames) if frame.filename == file), frames[-1])
    place = f"{frame.name}() raised {type(error).__name__} at line {frame.lineno} of {frame.filename}"
    is_index = type(error).__name__ == "CircuitError" and "range" in str(error)
    on_qubits = " The circuit has a qubit for each cell, unless qubits() names others." if is_index else ""
    return place, f"{place}: {error}{on_qubits}"


def _require(condition: object, message: str) -> None:
    if not condition:
        raise _Contradiction(message)


def _play(rules: Rules, keys: Mapping[str, Any], rng: Random, moves: list[str]) -> str:
    """Play one game, checking each position, and return its verdict. `moves` shows how far it got."""
    settings, hidden = rules.deal(keys, rng)
    game = rules.with_live_keys(Game(rules.name, "audit", "", settings, ()))
    first = rules.start_with(settings)
    _require(isinstance(first, Position), f"start() returned {type(first).__name__}, which is no qhw.Position")
    _check_board(first)
    start = History.of(rules, game, hidden)
    _require(len(set(start.qubits)) == len(start.qubits), "qubits() gives two qubits one name")
    _require(
        not first.verdict(), f"verdict() is {quoted(first.verdict())} before any move; return None while play goes on"
    )
    _require(not bit_count(start.ops), "prepare() measures a qubit, and only a move may measure")
    check_ops(start.ops, qubits=len(start.qubits))
    if hidden:
        other = rules.start_with(rules.deal(keys, rng)[0])
        same = _looks(other) == _looks(first)
        _require(same, "cells(None) or legal_moves() differs between two deals, so an onlooker could see the secret")
    playout = rules.playout(start, rng, record=True)
    while not playout.position.verdict() and (playout.position.legal_moves() or not rules.ending_keys):
        _check_turn(replace(start, position=playout.position), rng)
        _require(len(moves) < _LONGEST_GAME or rules.is_slow, f"the game has not ended after {_LONGEST_GAME} moves")
        if len(moves) >= _LONGEST_GAME or (move := playout.play_move(entangle=False)) is None:
            break
        moves.append(move)
    return _check_record(start.rewritten(moves=tuple(moves)))


def _looks(position: Position) -> tuple[object, ...]:
    """All that an onlooker can learn of a position."""
    turn = (position.to_move(), [*position.legal_moves()]) if not position.verdict() else ()
    return board_text(position.cells(None)), position.verdict(), [*position.remarks(None)], turn


def _check_board(position: Position) -> None:
    rows = position.cells(None)
    is_grid = rows and not isinstance(rows, str) and all(isinstance(row, Sequence) and row for row in rows)
    _require(is_grid, 'cells() must return rows of cells, as in [["a", "b"]]')
    names = [cell.name for row in named_cells(rows) for cell in row]
    _require(len(set(names)) == len(names), "cells() gives two cells one name")


def _check_turn(history: History, rng: Random) -> None:
    rules, position = history.rules, history.position
    side, legal, before = position.to_move(), position.legal_moves(), _looks(position)
    _require(side in rules.sides, f"to_move() gave {quoted(side)}, which is not {one_of(rules.sides)}")
    _require(isinstance(legal, Sequence) and not isinstance(legal, str), "legal_moves() must return a list of texts")
    _require(legal, f"{side} has no legal move, yet verdict() is None; end the game, or allow a pass")
    for move in legal:
        is_plain = isinstance(move, str) and move == " ".join(move.casefold().split()) and not set(move) & set("=;#")
        _require(move and is_plain, f"the move {move!r} must be in lower case, with single spaces and no =, ; or #")
    _require(len(set(legal)) == len(legal), "legal_moves() lists a move twice")
    if not rules.is_slow:
        _check_clicks(position, legal)
    for move in rng.sample(legal, min(len(legal), _MOVES_TRIED)):
        _check_move(history, move)
    for name, strategy in () if position.takes_open_outcomes else rules.strategies.items():  # qhw's own are slow
        move = strategy(position, rng)
        _require(move in legal, f"the strategy {name} chose {quoted(move)}, which is not legal")
    _require(_looks(position) == before, "a method changed the position; after() must return a new one")


def _check_clicks(position: Position, legal: Sequence[str]) -> None:
    names, move_of = {cell.name for row in named_cells(position.cells(None)) for cell in row}, dict[object, str]()
    for move in legal:
        button, cells = position.clicks(move)
        _require(names.issuperset(cells), f"clicks({quoted(move)}) names a cell that cells() does not have")
        same = move_of.setdefault((button, *cells), move)
        _require(same == move, f"{quoted(same)} and {quoted(move)} take the same clicks; write clicks() to part them")


def _check_move(history: History, move: str) -> None:
    """Noise can give any outcome, so the rules must take those too that theory rules out."""
    position, qubits = history.position, len(history.qubits)
    try:
        entry = position.read(move, qubits=qubits)
        if position.takes_open_outcomes:  # qhw's own games write their outcomes in their own ways
            return
        check_ops(entry.ops, qubits=qubits)
    except BadOp as fault:
        raise _Contradiction(f"gates({quoted(move)}): {fault}") from None
    _require(position.read(move, qubits=qubits) == entry, f"gates({quoted(move)}) differs from one call to the next")
    width = bit_count(entry.ops)
    for bits in product((0, 1), repeat=min(width, _MOST_BITS_TRIED)):
        outcome = bits + (0,) * (width - len(bits))
        after, call = position.after(move, outcome), f"after({quoted(move)}, {outcome})"
        _require(isinstance(after, Position), f"{call} returned {type(after).__name__}, which is no qhw.Position")
        _check_board(after)
        allowed = (*history.rules.sides, "draw")
        verdict = after.verdict()
        _require(verdict in (None, *allowed), f"verdict() gave {quoted(verdict)} {call}, and not {one_of(allowed)}")
        is_repeated = _looks(position.after(move, outcome)) == _looks(after)
        _require(is_repeated, f"{call} differs from one call to the next: it changes the position, or draws at random")


def _check_record(history: History) -> str:
    """The circuit of a recorded game must give the verdict that its positions gave."""
    for seat in None, *history.sides:
        seen = history.seen_by(seat)
        seen.view(), seen.explain(), seen.why_over(), seen.rules_help(), seen.rules.describe_board(seen)
    exact = history.rules.exact(compile_game(history.game, Options(needs_circuit=False)).parts)
    if exact.verdicts and not history.is_undecided:
        found = one_of(exact.verdicts)
        _require(history.verdict in exact.verdicts, f"play ended in {history.verdict}, and the circuit gives {found}")
    return history.verdict
