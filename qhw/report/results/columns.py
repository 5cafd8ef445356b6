"""The columns that say how a game was run: its labels, the time, the settings, and the size of its circuit."""

from collections.abc import Sequence
from typing import Any

from qhw.devices.timing import merge, schedule
from qhw.games.labels import author_of, tags_of
from qhw.planning.plan import Plan, Slot
from qhw.program.ops import Op, bit_count, has_conditions

TidyRow = dict[str, Any]

# Only settings that can bear on a result. A table is passed around, so it names no account and no path.
_SETTINGS = (
    "label",
    "history",
    "repeats",
    "seed",
    "simulator",
    "feed_forward",
    "deferred",
    "pack",
    "copies",
    "verify",
    "measure_2",
    "idle_noise",
    "mitigate",
    "twirl",
    "rep_delay_us",
    "noise_scale",
    "layout_from",
)
_CIRCUIT_COLUMNS = ("depth", "two_qubit_gates", "measurements", "duration_seconds")


def identity_columns(plan: Plan, game: int) -> TidyRow:
    """The columns that open every row."""
    played = plan.programs[game].game
    origin = plan.origin if plan.slots_by_game[game] else "computed"
    return {"run": plan.run, "backend": plan.backend, "origin": origin, "game": played.name, "rules": played.rules}


def fact_columns(plan: Plan, game: int, *, calibrated: str | None = None, part: int | None = None) -> TidyRow:
    """The columns that close every row. They describe the circuit of one `part`, or else the game's largest."""
    played, config = plan.programs[game].game, plan.config
    slots = [slot for slot in plan.slots_by_game[game] if part in (None, slot.part)]
    return {
        "author": author_of(played),
        "tags": ", ".join(tags_of(played)) or None,
        "moves": len(played.moves),
        "time": plan.created,
        "calibrated": calibrated or (plan.device.calibrated if plan.device else None),
        **{name: getattr(config, name) for name in _SETTINGS},
        "avoid_qubits": ", ".join(map(str, config.avoid_qubits)) or None,
        # These two may differ from what the config asked for.
        "rounds": plan.rounds,
        "dynamical_decoupling": plan.is_decoupled(game),
        **_circuit_columns(plan, slots),
    }


def _circuit_columns(plan: Plan, slots: Sequence[Slot]) -> TidyRow:
    if plan.origin == "imported":  # qhw never saw the circuit that ran
        return dict.fromkeys(_CIRCUIT_COLUMNS)
    figures = (
        max((_depth(slot.ops) for slot in slots), default=0),
        max((len([op for op in slot.ops if len(op.qubits) > 1 and op.gate != "barrier"]) for slot in slots), default=0),
        max((bit_count(slot.ops) for slot in slots), default=0),
        _longest_seconds(plan, slots),
    )
    return dict(zip(_CIRCUIT_COLUMNS, figures, strict=True))


def _depth(ops: Sequence[Op]) -> int:
    """The longest chain of ops that share a qubit, or where one is conditional on another's outcome."""
    qubit_depth: dict[int, int] = {}
    bit_depth: dict[int, int] = {}
    for op in ops:
        before = [qubit_depth.get(qubit, 0) for qubit in op.qubits] + [bit_depth[bit] for bit, _ in op.when]
        depth = max(before) + 1
        qubit_depth.update(dict.fromkeys(op.qubits, depth))
        if op.bit is not None:
            bit_depth[op.bit] = depth
    return max(qubit_depth.values(), default=0)


def _longest_seconds(plan: Plan, slots: Sequence[Slot]) -> float | None:
    if plan.device is None:
        return None
    longest = 0.0
    for slot in slots:
        ops: Sequence[Op] = slot.ops
        if has_conditions(ops):  # it shares its stages with its neighbours, so it lasts as long as they all do
            circuit = next(circuit for circuit in plan.circuits if any(each is slot for each in circuit))
            ops = merge([each.ops for each in circuit])
        longest = max(longest, schedule(ops, plan.device).seconds)
    return round(longest, 12)
