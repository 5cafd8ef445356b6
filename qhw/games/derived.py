"""Compiling, judging and solving a game from its positions alone, by following every way that its outcomes can fall."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from qhw import limits
from qhw.games.compiled import (
    TOO_MANY_BOARDS,
    UNFINISHED,
    Compiled,
    Exact,
    ExactChance,
    Judgement,
    Options,
    exact_chances,
    weigh_branches,
    whole_shots,
)
from qhw.games.pictures import board_text
from qhw.games.position import Entry, Illegal, Position
from qhw.program.bits import Bits, distinct_words, from_words, lowest_bit, to_words
from qhw.program.clifford import steerable_support
from qhw.program.corrections import in_software
from qhw.program.ops import Fixed, Op, bit_count, shifted
from qhw.program.parts import Measurement, Part
from qhw.program.state_vectors import Chances, TooLarge
from qhw.program.tables import TableSupport


class _Branch(NamedTuple):
    """Ways for the outcomes to fall that have called for the same gates."""

    ops: tuple[Op, ...]
    playing: Mapping[int, Position]  # by the bits so far, for the games that go on
    entries: tuple[Entry, ...] = ()
    recorded: Fixed = ()
    when: Fixed = ()  # the open outcomes that tell it from the other branches


def compile_positions(
    start: Position, keys: Mapping[str, Any], moves: Sequence[str], wires: Sequence[str], options: Options
) -> Compiled:
    """Compile a history, with one circuit for each set of gates that its open outcomes call for. Raises Illegal."""
    setup = tuple(start.setup_ops())
    if bit_count(setup):
        raise Illegal("the rules measure a qubit before the first move, and only a move may measure", key="rules")
    branches = [_Branch(setup, {} if start.verdict() else {0: start})]
    for number, text in enumerate(moves, 1):
        try:
            branches = _play(branches, text.partition("=")[0] if options.history == "ignore" else text, number, wires)
        except Illegal as fault:
            raise fault.at(number) from None
        except TooLarge as fault:
            raise Illegal(str(fault), move=number) from None
    parts = [_assemble(branch, start, keys, wires, options) for branch in branches]
    content = [keys, [entry[:2] for entry in max((branch.entries for branch in branches), key=len)]]
    notes = ["Corrections are XORs in software, not gates."] if any(part.corrections for part in parts) else []
    if len(parts) > 1:
        notes.append(
            "Some gates depend on open outcomes, so a circuit ran for each branch. The weights of the branches come "
            "from theory, not from readings."
        )
    return Compiled(weigh_branches(parts, options), content, tuple(notes))


def _play(branches: Sequence[_Branch], text: str, number: int, wires: Sequence[str]) -> list[_Branch]:
    """Play a move, which must be legal in every game that goes on."""
    games = sum(len(branch.playing) for branch in branches)
    if not games:
        raise Illegal("the game is over by then, however the outcomes fall")
    after = []
    for branch in branches:
        try:
            entries = {word: position.read(text, qubits=len(wires)) for word, position in branch.playing.items()}
        except Illegal as fault:
            if games == 1:
                raise
            raise Illegal(f"{fault.cause}, in one of the ways that the open outcomes can fall") from None
        if not entries and "=" not in text:  # a game that is over stays, unless the record shows that play went on
            after.append(branch)
        for alike, entry in _split(branch, entries):
            after += _advance(alike, entry, number)
    if not after:
        raise Illegal("that cannot have happened, given the moves before it")
    if len(after) > limits.GUARD_BRANCHES:
        raise Illegal(f"the open outcomes call for more than {limits.GUARD_BRANCHES} circuits; record some of them")
    return after


def _split(branch: _Branch, entries: Mapping[int, Entry]) -> Iterator[tuple[_Branch, Entry]]:
    """Divide a branch by open outcomes, until all the games of each piece give the move the same gates."""
    if not branch.playing:
        return
    first = next(iter(branch.playing))
    differences = [word ^ first for word in branch.playing if entries[word].ops != entries[first].ops]
    if not differences:
        yield branch, entries[first]
        return
    bit = lowest_bit(min(differences, key=int.bit_count)).bit_length() - 1
    for value in 0, 1:
        playing = {word: position for word, position in branch.playing.items() if word >> bit & 1 == value}
        yield from _split(branch._replace(playing=playing, when=(*branch.when, (bit, value))), entries)


def _advance(branch: _Branch, entry: Entry, number: int) -> list[_Branch]:
    """Return the branch after a move, or nothing if the move's recorded outcome cannot occur in it."""
    first, width = bit_count(branch.ops), bit_count(entry.ops)
    added = shifted(entry.ops, move=number, first_bit=first)
    ops = (*branch.ops, *added)
    recorded = (*branch.recorded, *enumerate(entry.outcome or (), first))
    reached = {
        word: branch.playing[word % 2**first].after(entry.move, _bits_of(word, first, width))
        for word in (_outcomes(branch, ops, recorded, entry) if width else branch.playing)
    }
    playing = {word: position for word, position in reached.items() if not position.verdict()}
    return [_Branch(ops, playing, (*branch.entries, entry), recorded, branch.when)] if reached else []


def _outcomes(branch: _Branch, ops: Sequence[Op], recorded: Fixed, entry: Entry) -> list[int]:
    """List the ways that the bits can have fallen after a move that measures, in the games that were going on."""
    first, support = bit_count(branch.ops), steerable_support(ops)
    if isinstance(support, TableSupport):
        if listed := support.outcomes((*recorded, *branch.when), most=limits.EXACT_BOARDS):
            return [word for word in to_words(listed[0]) if word % 2**first in branch.playing]
    else:
        coins = sum(lowest_bit(direction) >> first > 0 for direction in support.hull.directions)
        if entry.outcome is not None or len(branch.playing) << coins <= limits.EXACT_BOARDS:
            known = (tuple(enumerate((*_bits_of(word, 0, first), *(entry.outcome or ())))) for word in branch.playing)
            return [word for ways in map(support.hull.given, known) if ways for word in ways.words()]
    raise Illegal(f"the open outcomes can fall in more than {limits.EXACT_BOARDS:,} ways; record some of them")


def _bits_of(word: int, first: int, width: int) -> tuple[int, ...]:
    return tuple(word >> bit & 1 for bit in range(first, first + width))


def _assemble(
    branch: _Branch, start: Position, keys: Mapping[str, Any], wires: Sequence[str], options: Options
) -> Part:
    sent, corrections = (branch.ops, ()) if options.feed_forward else in_software(branch.ops)
    key = {
        "keys": dict(keys),
        "moves": [[entry.move, bit_count(entry.ops)] for entry in branch.entries],
        "last_record": max((number for number, entry in enumerate(branch.entries, 1) if entry.outcome), default=0),
        "columns": len(next(iter(start.cells(None)), ())),
    }
    names = start.qubits()
    measurements = tuple(Measurement(op.move, names[op.qubits[0]]) for op in branch.ops if op.bit is not None)
    support = steerable_support(branch.ops)
    return Part(tuple(wires), sent, measurements, support, key, corrections, branch.recorded, branch.when)


def judge_positions(start: Position, verdicts: Sequence[str], part: Part, bits: Bits) -> Judgement:
    """Play the moves with each shot's outcomes. Noise may end a game early, or leave a later move illegal."""
    words, index, _ = distinct_words(whole_shots(part, bits))
    endings: dict[int, tuple[bytes, int, bool]] = {}
    pending = [(start, words, 0, 0)]  # a position, the shots that lead to it, and the moves and bits that they took
    while pending:
        position, shots, played, first = pending.pop()
        verdict, (move, width) = position.verdict(), [*part.key["moves"], (None, 0)][played]
        if verdict or move is None or move not in position.legal_moves():
            board = board_text(position.cells(None)).encode()
            ending = board, verdicts.index(verdict or UNFINISHED), played >= part.key["last_record"]
            endings |= dict.fromkeys(shots, ending)
            continue
        by_outcome = defaultdict(list)
        for shot in shots:
            by_outcome[shot >> first & (2**width - 1)].append(shot)
        for outcome, alike in by_outcome.items():
            pending.append((position.after(move, _bits_of(outcome, 0, width)), alike, played + 1, first + width))
    return Judgement(*(np.array(column)[index] for column in zip(*map(endings.get, words), strict=True)))


def exact_by_judging(judge: Callable[[Part, Bits], Judgement], verdicts: Sequence[str], parts: Sequence[Part]) -> Exact:
    """Judge every outcome that agrees with the record. Those of one Clifford circuit are equally likely."""
    if any(isinstance(part.support, TableSupport) for part in parts):
        return _exact_from_tables(judge, verdicts, parts)
    if sum(2 ** len(part.on_record.directions) for part in parts) > limits.EXACT_BOARDS:
        return Exact(None, None, TOO_MANY_BOARDS)
    most_coins = max(len(part.support.hull.directions) for part in parts)
    by_board, by_verdict = Counter[str](), Counter[str]()
    for part in parts:
        weight = 2 ** (most_coins - len(part.support.hull.directions))
        for board, verdict, reached in zip(
            *judge(part, from_words(part.on_record.words(), width=part.width)), strict=True
        ):
            if reached:
                by_board[board.decode()] += weight
                by_verdict[verdicts[verdict]] += weight
    total = by_board.total()
    boards = {board: Fraction(by_board[board], total) for board in sorted(by_board)}
    return Exact(boards, {verdict: Fraction(by_verdict[verdict], total) for verdict in sorted(by_verdict)})


def _exact_from_tables(
    judge: Callable[[Part, Bits], Judgement], verdicts: Sequence[str], parts: Sequence[Part]
) -> Exact:
    by_board: dict[str, float] | None = defaultdict(float)
    by_verdict = np.zeros(len(verdicts))
    for part in parts:
        if not (listed := outcomes_on_record(part)):
            return Exact(None, None, TOO_MANY_BOARDS)
        judged = judge(part, listed[0])
        chances = listed[1][judged.reached]
        by_verdict += [chances[judged.verdicts[judged.reached] == index].sum() for index in range(len(verdicts))]
        boards, index = np.unique(judged.boards[judged.reached], return_inverse=True)
        if by_board is None or len(by_board) + len(boards) > limits.EXACT_BOARDS:
            by_board = None
            continue
        for board, chance in zip(boards.tolist(), np.bincount(index, chances).tolist(), strict=True):
            by_board[board.decode()] += chance

    def scaled(chances: Iterable[tuple[str, float]]) -> dict[str, ExactChance]:
        shares = {name: chance / total for name, chance in sorted(chances) if chance}
        return dict(zip(shares, exact_chances(list(shares.values())), strict=True))

    total = float(by_verdict.sum())
    found = scaled(zip(verdicts, by_verdict.tolist(), strict=True))
    return Exact(None, found, TOO_MANY_BOARDS) if by_board is None else Exact(scaled(by_board.items()), found)


def outcomes_on_record(part: Part) -> tuple[Bits, Chances] | None:
    """The outcomes that agree with the part's record and branch, and their chances. None if there are too many."""
    if isinstance(part.support, TableSupport):
        return part.support.outcomes(part.selected, most=limits.OUTCOMES)
    if 2 ** len((space := part.on_record).directions) > limits.EXACT_BOARDS:
        return None
    rows = from_words(space.words(), width=part.width)
    return rows, np.full(len(rows), 0.5 ** len(part.support.hull.directions))
