"""Storing shots that were taken elsewhere as a run like any other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qhw import limits
from qhw._util.advice import option
from qhw._util.text import counted, one_of, quoted
from qhw.config import Config
from qhw.errors import InputError
from qhw.files.results import Selection, parse_bit_order
from qhw.files.results.matching import GameShots, match_results
from qhw.games import rules_named
from qhw.games.compiled import OwnBits
from qhw.planning.plan import Chunk, Job, Plan, Slot
from qhw.planning.planner import new_plan
from qhw.program.bits import Bits, in_chunks, mask_of, pack
from qhw.program.clifford import circuit_support
from qhw.program.ops import CLOSING
from qhw.program.parts import Part, Program
from qhw.program.support import AffineSupport, Case
from qhw.program.tables import CircuitSupport
from qhw.store.store import Store

_MOST_NAMED = 3


class _Imported(NamedTuple):
    """One game's shots, with the program that judges them."""

    program: Program
    bits: Bits
    notes: list[str]


def import_run(
    store: Store,
    programs: Sequence[Program],
    result: object,
    config: Config,
    *,
    listed: str | None,
    register: str | None,
    circuit: int | None,
    bit_order: str | None,
) -> Plan:
    """Store games' shots as one run. Raises InputError with every mismatch, and then stores nothing.

    `result` is a file, a folder, a list of files or a Python object. `listed` names the square of each bit, for a
    result that did not come from qhw's own circuit.
    """
    squares = None
    if listed is not None:
        squares = listed.casefold().replace(",", " ").split() or [""]  # an empty list is refused as an unknown square
    plan = new_plan(programs, config.model_copy(update={"repeats": 1, "verify": config.verify and not squares}))
    selection = Selection(0, circuit, register, parse_bit_order(bit_order))
    matches, faults, notes = match_results([each.game.name for each in plan.programs], result, circuit=circuit)
    games, total_bits = [], 0
    for index, match in sorted(matches.items()):
        try:
            games.append(_read_game(plan.programs[index], match, selection, squares))
            total_bits += games[-1].bits.size
        except InputError as fault:
            faults.append(f"{quoted(plan.programs[index].game.name)}: {fault}" if len(programs) > 1 else str(fault))
        if total_bits > limits.RESULT_BITS:
            raise InputError(f"the results pass the limit of {limits.RESULT_BITS:,} bits in all; import fewer at once")
    if faults:
        raise InputError("\n".join(faults))

    most_shots = max(len(game.bits) for game in games)
    plan = replace(
        plan,
        origin="imported",
        backend="imported",
        config=plan.config.model_copy(update={"shots": most_shots}),
        programs=tuple(game.program for game in games),
        circuits=tuple((Slot(n, 0, (len(game.bits),), game.program.parts[0].ops),) for n, game in enumerate(games)),
        jobs=(Job(tuple(range(len(games))), 0, most_shots),),
        notes=(*notes, *_merge_notes(games)),
    )
    with store.transaction():
        plan = store.add(plan)
        store.add_shots(plan.run, _chunks(games), completing=0)
    return plan


def _read_game(program: Program, match: GameShots, selection: Selection, squares: Sequence[str] | None) -> _Imported:
    part = program.parts[0]
    if len(program.parts) > 1:
        raise InputError(
            "the game's guards make several circuits; "
            f"compile it, and reconcile it, with {option('feed_forward', True)}"
        )
    if not part.width:
        raise InputError("the game reads no qubit, so there is nothing to reconcile")
    own, width = rules_named(program.game.rules).own_bits(part), len(squares or part.measurements)
    if own and not squares:
        selection, width = replace(selection, registers=own.registers), own.width
    bits, choices = match.read(replace(selection, width=width))
    notes = list(choices)
    if squares:
        if bits.shape[1] > len(squares):
            notes.append(f"Each shot has {bits.shape[1]:,} bits, and those after bit {len(squares) - 1} were ignored.")
        part, bits = _expand_square_bits(program, squares, bits, match.source)
        program = replace(program, parts=(part,), notes=())
        if part.recorded:
            notes.append("The recorded outcomes are taken as given.")
    elif own:
        part, bits = _expand_own_bits(part, own, bits, match.source)
        if part.assumed:
            notes.append("These are shots of the circuit as it is written, so they lack the bits that qhw would add.")
            program = replace(program, parts=(part,), notes=())
    elif bits.shape[1] != part.width:
        raise InputError(
            f"{match.source}: its shots have {counted(bits.shape[1], 'bit')}, and the circuit of the game has "
            f"{part.width}. Give the settings that it was compiled with or, for another circuit, "
            f"name the squares with {option('bits')}"
        )
    return _Imported(program, bits, notes)


def _merge_notes(games: Sequence[_Imported]) -> Iterator[str]:
    """Each note once. One that does not hold for all the games says for which it does."""
    names_by_note: dict[str, list[str]] = {}
    for game in games:
        for note in dict.fromkeys(game.notes):
            names_by_note.setdefault(note, []).append(quoted(game.program.game.name))
    for note, names in names_by_note.items():
        if len(names) == len(games):
            yield note
        else:
            yield f"{one_of(names, 'and') if len(names) <= _MOST_NAMED else counted(len(names), 'game')}: {note}"


def _chunks(games: Sequence[_Imported]) -> Iterator[tuple[Chunk, int, bytes]]:
    for index, game in enumerate(games):
        for number, piece in enumerate(in_chunks(game.bits)):
            yield Chunk(index, 0, 0, number), len(piece), pack(piece)


def _expand_own_bits(part: Part, own: OwnBits, given: Bits, path: str) -> tuple[Part, Bits]:
    """The part and its shots, of a circuit as its author wrote it, or with the further bits that `compile` adds."""
    places, added = own.places(part.width), part.width - len(own.written)
    if given.shape[1] not in (own.width, own.width + added):
        compiled = f", or {own.width + added} as qhw compiles it with these settings" if added else ""
        raise InputError(
            f"{path}: its shots have {counted(given.shape[1], 'bit')}, and the circuit {own.width}{compiled}"
        )
    for place in sorted(set(range(own.width)) - set(own.written)):
        if ones := int(given[:, place].sum()):
            raise InputError(
                f"{path}: bit {place} is 1 in {counted(ones, 'shot')}, and the circuit measures nothing into it; "
                "is this another circuit's result?"
            )
    if given.shape[1] == own.width + added:
        return part, given[:, places]
    bits = np.pad(given[:, list(own.written)], ((0, 0), (0, added)))
    unseen = mask_of(range(len(own.written), part.width))
    if isinstance(part.support, AffineSupport) and len(part.support.cases) > 1:  # a case needs its bits to be seen
        part = replace(part, support=circuit_support(part.ops))
    return replace(_without_bits(part, unseen), assumed=unseen), bits


def _without_bits(part: Part, unseen: int) -> Part:
    """The part whose shots have 0 for the bits of a mask, whatever was measured."""
    if isinstance(part.support, AffineSupport):
        space = part.on_record.mapped(part.width, lambda word: word & ~unseen)
        return replace(part, support=AffineSupport((Case((), space),)))
    if isinstance(part.support, CircuitSupport):
        seen = tuple(None if unseen >> bit & 1 else source for bit, source in enumerate(part.support.bits))
        return replace(part, support=replace(part.support, bits=seen))
    return part


def _expand_square_bits(program: Program, squares: Sequence[str], given: Bits, path: str) -> tuple[Part, Bits]:
    """The part and its shots, where the file holds only the last measurement of each of some squares."""
    (part,) = program.parts
    last = {measurement.square.casefold(): bit for bit, measurement in enumerate(part.measurements)}
    for square in squares:
        if square not in last:
            read = one_of(sorted(last) if len(last) <= 20 else [*sorted(last)[:20], "others"], "and")
            raise InputError(f"{option('bits')}: {quoted(square)} is never read in the game, which reads {read}")
        if squares.count(square) > 1:
            raise InputError(f"{option('bits')}: {quoted(square)} is listed twice")
    if given.shape[1] < len(squares):
        raise InputError(
            f"{path}: its shots have {counted(given.shape[1], 'bit')}, and {option('bits')} lists {len(squares)}"
        )
    present = [last[square] for square in squares]
    missing = sorted(set(range(part.width)) - set(present))
    bits = np.zeros((len(given), part.width), dtype=np.bool_)
    bits[:, present] = given[:, : len(squares)]

    space = part.on_record
    judged, recorded, unseen = rules_named(program.game.rules).judged_bits(part), dict(part.recorded), 0
    for bit in missing:
        # A value that the recorded outcomes fix may replace an earlier measurement, but never a square's last one.
        value = space.parity(1 << bit)
        if bit in recorded or (value is not None and bit not in last.values() and recorded):
            bits[:, bit] = value
        elif bit in judged:
            move = part.measurements[bit].move
            when = "in the closing readout" if move == CLOSING else f"at move {move}"
            raise InputError(
                f"{option('bits')}: a board needs the reading of {part.wire_of(bit)} {when}, which the file lacks"
            )
        else:
            unseen |= 1 << bit
    if isinstance(part.support, AffineSupport) and len(part.support.cases) > 1:
        raise InputError(f"{option('bits')}: the guards of this game read outcomes that are open, so record them")
    return replace(_without_bits(part, unseen), corrections=(), assumed=mask_of(missing)), bits
