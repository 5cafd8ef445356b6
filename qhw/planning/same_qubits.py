"""Keeping a study's arms on the same qubits, so that a gap between them is no matter of which qubits each one got.

The arm that needs the most is placed first, and is the model for the others. A circuit that is the model's, less some
measurements or corrections, keeps every wire's qubit. Any other is routed again, within the model's qubits.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from qhw.compiler.chip import Chip
from qhw.compiler.placing import DoesNotFit, place
from qhw.config import Config
from qhw.planning.plan import READOUT, Plan, Slot
from qhw.planning.planner import new_plan
from qhw.planning.studies import chip_of
from qhw.planning.written_circuits import in_device_time
from qhw.program.ops import Op, has_conditions, used_qubits
from qhw.program.parts import Part, Program

_Placed = tuple[tuple[int, int], list[Slot]]
"""A part's copies, after the circuit that they are in: the model's circuit, and a turn if parts must take turns."""


def placement_key(config: Config) -> Hashable:
    """Arms can share a placement only if this is equal: the chip, and the settings that are about placement."""
    return chip_of(config.backend), config.pack, config.avoid_qubits, config.layout_from, config.probe


def placement_order(config: Config) -> tuple[int, ...]:
    """A key to sort arms by. One with these settings on goes first, as its qubits also serve with them off."""
    return -config.copies, not config.deferred, not config.feed_forward, not config.verify, not config.measure_2


def join_reset_games(programs: Sequence[Program]) -> list[Program]:
    """Deferring splits a group where it resets a qubit. The pieces must stay together if the whole is to fit there."""
    return [
        replace(program, joined=any(op.gate == "reset" for part in program.parts for op in part.ops))
        for program in programs
    ]


def models_for(config: Config, placed: Sequence[Plan]) -> list[Plan]:
    """The arms that are placed already, with those first whose circuits are most like this config's."""
    keys = "deferred", "feed_forward", "history"
    return sorted(placed, key=lambda plan: [getattr(plan.config, key) != getattr(config, key) for key in keys])


def adapt_placement(model: Plan, programs: Sequence[Program], config: Config) -> Plan:
    """The model as it would be with these programs and this config, to stand in for `layout_from`.

    Raises DoesNotFit.
    """
    own = new_plan(programs, config)
    by_game: dict[int, dict[int, _Placed]] = defaultdict(dict)
    for number, circuit in enumerate(model.circuits):
        for slot in (slot for slot in circuit if slot.game != READOUT):
            by_game[slot.game].setdefault(slot.part, ((number, 0), []))[1].append(slot)

    adapted = list(own.programs)
    circuits: dict[tuple[int, int], list[Slot]] = defaultdict(list)
    for game, placed in by_game.items():
        try:
            parts = list(_adapt_game(model, own, game, placed))
        except DoesNotFit:  # the model has the game's narrow form, which the planner will ask for next
            adapted[game] = _without_repeats(model.programs[game], config)
            parts = list(_adapt_game(model, replace(own, programs=tuple(adapted)), game, placed))
        for key, slots in parts:
            circuits[key] += slots
    return replace(model, programs=tuple(adapted), circuits=tuple(tuple(circuits[key]) for key in sorted(circuits)))


def _without_repeats(program: Program, config: Config) -> Program:
    parts = (replace(part, ops=_reduced(part.ops, part, config, conditions=True)) for part in program.parts)
    return replace(program, parts=tuple(parts))


def _adapt_game(model: Plan, own: Plan, game: int, placed: dict[int, _Placed]) -> Iterator[_Placed]:
    config, parts, theirs = own.config, own.programs[game].parts, model.programs[game].parts
    turns: dict[int, int] = defaultdict(int)
    for index, part in enumerate(parts):
        if part.pinned or not part.width:
            continue
        # Without feed-forward, each branch of a guard is a part. They take turns on the qubits of the one circuit.
        like = index if len(parts) == len(theirs) and index in placed else list(placed)[index % len(placed)]
        (number, _), copies = placed[like]
        turn, turns[like] = turns[like], turns[like] + 1
        slots = [replace(slot, part=index) for slot in copies]
        conditions = has_conditions(part.ops)
        if _reduced(theirs[like].ops, theirs[like], config, conditions=conditions) == part.ops:
            ops = [_reduced(slot.ops, theirs[like], config, conditions=conditions) for slot in slots]
        else:
            try:
                ops = [_place_within(used_qubits(slot.ops), model, own, slot, copies=1)[0] for slot in slots]
            except DoesNotFit:  # it needs some of its neighbours' qubits, so it gets a circuit of its own
                ops, number, turn = _place_near(model, own, slots), len(model.circuits) + game, index
        yield (number, turn), [replace(slot, ops=each) for slot, each in zip(slots, ops, strict=True)]


def _reduced(ops: Sequence[Op], part: Part, config: Config, *, conditions: bool) -> tuple[Op, ...]:
    """A part's ops, placed or not, without what the config leaves out. Without `conditions`, its corrections go too."""
    can_drop = not conditions and all(len(op.qubits) == 1 for op in part.ops if op.when)
    return tuple(
        op._replace(gate="measure") if op.gate == "measure_2" and not config.measure_2 else op
        for op in ops
        if not (op.when and can_drop)
        if config.verify or op.bit is None or part.measurements[op.bit].repeats is None
    )


def _place_within(qubits: Collection[int], model: Plan, own: Plan, slot: Slot, *, copies: int) -> list[tuple[Op, ...]]:
    """The ops of each copy of the slot's part, as `own` has it. Raises DoesNotFit."""
    device = model.device
    assert device
    logical = replace(slot, ops=own.part_of(slot).ops)
    chip = Chip(device, avoid=set(range(len(device.qubits))).difference(qubits), measure_2=own.config.measure_2)
    return place([in_device_time(own, logical, device).ops], chip, 1, copies=copies)[0]


def _place_near(model: Plan, own: Plan, copies: Sequence[Slot]) -> list[tuple[Op, ...]]:
    """Widen the model's qubits by one coupler at a time, until the part fits. Raises DoesNotFit."""
    assert model.device
    barred = {*own.config.avoid_qubits, *(model.measured.suspects if model.measured else ())}
    qubits = set(used_qubits(op for slot in copies for op in slot.ops))
    while beside := {b for a, b in model.device.couplers if a in qubits} - qubits - barred:
        qubits |= beside
        with suppress(DoesNotFit):
            return _place_within(qubits, model, own, copies[0], copies=len(copies))
    raise DoesNotFit([0])
