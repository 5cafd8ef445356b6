"""Storing shots that were taken elsewhere as a run like any other."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qhw._util.advice import option
from qhw._util.text import counted, one_of, printable, quoted
from qhw.config import Config
from qhw.errors import InputError
from qhw.files.decoding import STDIN
from qhw.files.results import Request, parse_bit_order, read_shots
from qhw.games import rules_named
from qhw.planning.plan import Chunk, Job, Plan, Slot
from qhw.planning.planner import new_plan
from qhw.program.bits import CHUNK_SHOTS, Bits, mask_of, pack
from qhw.program.ops import CLOSING
from qhw.program.parts import Part, Program
from qhw.program.support import AffineSupport, Case
from qhw.store.store import Store


def import_run(
    store: Store,
    programs: Sequence[Program],
    path: str,
    config: Config,
    *,
    listed: str | None,
    register: str | None,
    circuit: int | None,
    bit_order: str | None,
) -> Plan:
    """Store the shots in a result file as a run of one game.

    `listed` names the square of each bit, for a result that did not come from qhw's own circuit.
    """
    squares = None
    if listed is not None:
        squares = listed.casefold().replace(",", " ").split() or [""]  # an empty list is refused as an unknown square
    if len(programs) > 1:
        raise InputError(f"{programs[0].game.source}: a result belongs to one game, and {len(programs)} were given")
    plan = new_plan(programs, config.model_copy(update={"repeats": 1, "verify": config.verify and not squares}))
    (program,) = plan.programs
    part, name = program.parts[0], quoted(program.game.name)
    if len(program.parts) > 1:
        raise InputError(
            f"the guards of {name} make several circuits; "
            f"compile it, and reconcile it, with {option('feed_forward', True)}"
        )
    if not part.width:
        raise InputError(f"{name} reads no qubit, so there is nothing to reconcile")
    request = Request(len(squares or part.measurements), circuit, register, parse_bit_order(bit_order))
    bits, choices = read_shots(path, request)
    source = "standard input" if path == STDIN else printable(os.fsencode(path).decode(errors="replace"))
    notes = [f"The shots come from {source}; qhw cannot tell what measured them.", *choices]
    if squares:
        if bits.shape[1] > len(squares):
            notes.append(f"Each shot has {bits.shape[1]:,} bits, and those after bit {len(squares) - 1} were ignored.")
        part, bits = _expand_square_bits(program, squares, bits, path)
        program = replace(program, parts=(part,), notes=())
        if part.recorded:
            notes.append("The recorded outcomes are taken as given.")
    elif bits.shape[1] != part.width:
        raise InputError(
            f"{path}: its shots have {counted(bits.shape[1], 'bit')}, and the circuit of {name} has {part.width}. "
            "Give the settings that it was compiled with or, for another circuit, "
            f"name the squares with {option('bits')}"
        )
    plan = replace(
        plan,
        origin="imported",
        backend="imported",
        config=plan.config.model_copy(update={"shots": len(bits)}),
        programs=(program,),
        circuits=((Slot(0, 0, (len(bits),), part.ops),),),
        jobs=(Job((0,), 0, len(bits)),),
        notes=tuple(notes),
    )
    pieces = (bits[start : start + CHUNK_SHOTS] for start in range(0, len(bits), CHUNK_SHOTS))
    with store.transaction():
        plan = store.add(plan)
        store.add_shots(plan.run, ((Chunk(0, 0, 0, n), len(p), pack(p)) for n, p in enumerate(pieces)), completing=0)
    return plan


def _expand_square_bits(program: Program, squares: Sequence[str], given: Bits, path: str) -> tuple[Part, Bits]:
    """The part and its shots, where the file holds only the last measurement of each of some squares."""
    (part,) = program.parts
    last = {measurement.square: bit for bit, measurement in enumerate(part.measurements)}
    for square in squares:
        if square not in last:
            read = one_of(sorted(last) if len(last) <= 20 else [*sorted(last)[:20], "others"], "and")
            raise InputError(
                f"{option('bits')}: {quoted(square)} is never read in {quoted(program.game.name)}, which reads {read}"
            )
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
    if isinstance(part.support, AffineSupport):
        if len(part.support.cases) > 1:
            raise InputError(f"{option('bits')}: the guards of this game read outcomes that are open, so record them")
        part = replace(part, support=AffineSupport((Case((), space.mapped(part.width, lambda word: word & ~unseen)),)))
    return replace(part, corrections=(), assumed=mask_of(missing)), bits
