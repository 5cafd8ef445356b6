"""Plans and calibrations as the JSON that the store keeps. `docs/reference/store.md` describes it.

Every stored name is spelt out here, so a field can be renamed in the code without changing the format. A field that
was added after format 1 is read with `get`, and its default is what older runs did.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import groupby
from typing import Any

from qhw.config import Config
from qhw.devices.device import Device, Gate, Qubit
from qhw.devices.measured import Adjustment, Measured
from qhw.planning.plan import Arm, CarriedArm, Job, Plan, Slot
from qhw.program.affine import Affine
from qhw.program.ops import Op
from qhw.program.parts import Game, Measurement, Part, Program
from qhw.program.support import AffineSupport, Case, Support
from qhw.program.tables import CircuitSupport, ListedSupport

Json = dict[str, Any]


def encode_plan(plan: Plan) -> Json:
    return {
        "run": plan.run,
        "created": plan.created,
        "origin": plan.origin,
        "backend": plan.backend,
        "provider": plan.provider,
        "config": plan.config.model_dump(mode="json"),
        "versions": plan.versions,
        "programs": [_encode_program(program) for program in plan.programs],
        "circuits": [[_encode_slot(slot) for slot in circuit] for circuit in plan.circuits],
        "jobs": [_encode_job(job, plan) for job in plan.jobs],
        "device": encode_device(plan.device) if plan.device else None,
        "instance": plan.instance,
        "notes": plan.notes,
        "variants": plan.variants,
        "auto_rule": plan.auto_rule,
        "study": _encode_arm(plan.study) if plan.study else None,
        "carries": [[cargo.run, cargo.games, cargo.circuits] for cargo in plan.carries],
        "released": plan.released,
        "later_devices": _encode_later_devices(plan.later_devices),
    }


def decode_plan(stored: Json) -> Plan:
    # Decoupling was once an option of a whole job on IBM's devices, which simulations ignored.
    jobs = [job for job in stored["jobs"] if job["decoupled"] and stored["origin"] == "hardware"]
    decoupled = {index for job in jobs for index in job["circuits"]}
    return Plan(
        run=stored["run"],
        created=stored["created"],
        origin=stored["origin"],
        backend=stored["backend"],
        provider=stored.get("provider", "ibm" if stored["origin"] == "hardware" else None),
        config=Config.model_validate({k: v for k, v in stored["config"].items() if k in Config.model_fields}),
        versions=stored["versions"],
        programs=tuple(map(_decode_program, stored["programs"])),
        circuits=tuple(
            tuple(_decode_slot(slot, in_decoupled_job=index in decoupled) for slot in circuit)
            for index, circuit in enumerate(stored["circuits"])
        ),
        jobs=tuple(map(_decode_job, stored["jobs"])),
        device=decode_device(stored["device"]) if stored["device"] else None,
        instance=stored["instance"],
        notes=tuple(stored["notes"]),
        variants=stored.get("variants", 1),
        auto_rule=stored.get("auto_rule", 2 if stored.get("may_use_sparse") else 1),
        study=_decode_arm(stored["study"]) if stored.get("study") else None,
        carries=tuple(CarriedArm(run, games, circuits) for run, games, circuits in stored.get("carries", ())),
        released=stored.get("released"),
        later_devices=_decode_later_devices(stored.get("later_devices", ())),
    )


def encode_device(device: Device) -> Json:
    return {
        "name": device.name,
        "calibrated": device.calibrated,
        "operations": device.operations,
        "rep_delay_seconds": device.rep_delay_seconds,
        "dt_seconds": device.dt_seconds,
        "qubits": [_encode_qubit(qubit) for qubit in device.qubits],
        "gates": [[gate.name, gate.qubits, gate.error, gate.seconds] for gate in device.gates],
        "measured": _encode_measured(device.measured) if device.measured else None,
        "delay_step_seconds": device.delay_step_seconds,
        "rep_delay_range_seconds": device.rep_delay_range_seconds,
        "usual_rep_delay_seconds": device.usual_rep_delay_seconds,
    }


def decode_device(stored: Json) -> Device:
    rests = stored.get("rep_delay_range_seconds")
    return Device(
        name=stored["name"],
        calibrated=stored["calibrated"],
        operations=tuple(stored["operations"]),
        rep_delay_seconds=stored["rep_delay_seconds"],
        dt_seconds=stored.get("dt_seconds"),
        qubits=tuple(_decode_qubit(*qubit) for qubit in stored["qubits"]),
        gates=tuple(Gate(name, tuple(qubits), error, seconds) for name, qubits, error, seconds in stored["gates"]),
        measured=_decode_measured(stored["measured"]) if stored.get("measured") else None,
        delay_step_seconds=stored.get("delay_step_seconds", 4e-9),  # that of every Heron chip
        rep_delay_range_seconds=(rests[0], rests[1]) if rests else None,
        usual_rep_delay_seconds=stored.get("usual_rep_delay_seconds"),
    )


def _encode_game(game: Game) -> Json:
    return {
        "rules": game.rules,
        "name": game.name,
        "source": game.source,
        "settings": game.settings,
        "moves": game.moves,
    }


def _decode_game(stored: Json) -> Game:
    return Game(stored["rules"], stored["name"], stored["source"], stored["settings"], tuple(stored["moves"]))


def _encode_qubit(qubit: Qubit) -> list[object]:
    precession = qubit.precession_hz, qubit.precession_spread_hz
    return [qubit.t1_seconds, qubit.t2_seconds, qubit.readout_errors, qubit.position, qubit.init_error, *precession]


def _decode_qubit(
    t1: float | None,
    t2: float | None,
    errors: list[float],
    position: list[float] | None,
    init_error: float = 0.0,
    precession_hz: float = 0.0,
    spread_hz: float = 0.0,
) -> Qubit:
    place = (position[0], position[1]) if position else None
    return Qubit(t1, t2, (errors[0], errors[1]), place, init_error, precession_hz, spread_hz)


def _encode_later_devices(by_game: dict[int, Device]) -> list[Json]:
    """The games of one instalment share one object, and are next to each other."""
    groups = (list(games) for _, games in groupby(by_game, key=lambda game: id(by_game[game])))
    return [{"games": games, "device": encode_device(by_game[games[0]])} for games in groups]


def _decode_later_devices(stored: Iterable[Json]) -> dict[int, Device]:
    groups = ((each["games"], decode_device(each["device"])) for each in stored)
    return {game: device for games, device in groups for game in games}


def _encode_measured(measured: Measured) -> Json:
    return {
        "run": measured.run,
        "adjustments": [[each.figure, each.qubits, each.published, each.measured] for each in measured.adjustments],
        "suspects": measured.suspects,
        "failed": measured.failed,
        "has_precession": measured.has_precession,
    }


def _decode_measured(stored: Json) -> Measured:
    adjustments = (Adjustment(name, tuple(qubits), old, new) for name, qubits, old, new in stored["adjustments"])
    suspects, failed = tuple(stored["suspects"]), tuple(stored["failed"])
    return Measured(stored["run"], tuple(adjustments), suspects, failed, stored["has_precession"])


def _encode_arm(arm: Arm) -> Json:
    return {
        "id": arm.study,
        "arm": arm.number,
        "arms": arm.arms,
        "settings": arm.settings,
    }


def _decode_arm(stored: Json) -> Arm:
    return Arm(stored["id"], stored["arm"], stored["arms"], stored["settings"])


def _encode_job(job: Job, plan: Plan) -> Json:
    return {
        "circuits": job.circuits,
        "repeat": job.repeat,
        "shots": job.shots,
        "seconds": job.seconds,
        "max_seconds": job.max_seconds,
        "decoupled": any(slot.decoupled for slot in plan.slots_of(job)),
        "shared": job.shared,
    }


def _decode_job(stored: Json) -> Job:
    return Job(
        circuits=tuple(stored["circuits"]),
        repeat=stored["repeat"],
        shots=stored["shots"],
        seconds=stored["seconds"],
        max_seconds=stored["max_seconds"],
        shared=stored.get("shared"),
    )


def _encode_slot(slot: Slot) -> Json:
    return {
        "game": slot.game,
        "part": slot.part,
        "shots": slot.shots,
        "ops": _encode_ops(slot.ops),
        "rounds": slot.rounds,
        "between_rounds": _encode_ops(slot.between_rounds),
        "twirled_rounds": slot.twirled_rounds,
        "decoupled": slot.decoupled,
        "test": slot.test,
        "copy": slot.copy,
        "splits": slot.splits,
    }


def _decode_slot(stored: Json, *, in_decoupled_job: bool) -> Slot:
    return Slot(
        game=stored["game"],
        part=stored["part"],
        shots=tuple(stored["shots"]),
        ops=_decode_ops(stored["ops"]),
        rounds=stored.get("rounds", 1),
        between_rounds=_decode_ops(stored.get("between_rounds", ())),
        twirled_rounds=stored.get("twirled_rounds", 1),
        decoupled=stored.get("decoupled", in_decoupled_job and stored["game"] >= 0),
        test=stored.get("test", ""),
        copy=stored.get("copy", 0),
        splits=stored.get("splits", 1),
    )


def _encode_program(program: Program) -> Json:
    return {
        "game": _encode_game(program.game),
        "content": program.content,
        "parts": [_encode_part(part) for part in program.parts],
        "notes": program.notes,
        "warnings": program.warnings,
        "purpose": program.purpose,
    }


def _decode_program(stored: Json) -> Program:
    return Program(
        game=_decode_game(stored["game"]),
        content=stored["content"],
        parts=tuple(map(_decode_part, stored["parts"])),
        notes=tuple(stored["notes"]),
        warnings=tuple(stored.get("warnings", ())),
        purpose=stored.get("purpose", "play"),
    )


def _encode_part(part: Part) -> Json:
    return {
        "wires": part.wires,
        "ops": _encode_ops(part.ops),
        "readings": [[each.move, each.square, each.repeats] for each in part.measurements],
        "support": _encode_support(part.support),
        "key": part.key,
        "corrections": part.corrections,
        "recorded": part.recorded,
        "branch": part.branch,
        "weight": str(part.weight),
        "assumed": part.assumed,
        "pinned": part.pinned,
        "spare_wires": part.spare_wires,
    }


def _decode_part(stored: Json) -> Part:
    return Part(
        wires=tuple(stored["wires"]),
        ops=_decode_ops(stored["ops"]),
        measurements=tuple(Measurement(move, square, repeats) for move, square, repeats in stored["readings"]),
        support=_decode_support(stored["support"]),
        key=stored["key"],
        corrections=_pairs(stored["corrections"]),
        recorded=_pairs(stored["recorded"]),
        branch=_pairs(stored["branch"]),
        weight=Fraction(stored["weight"]),
        assumed=stored["assumed"],
        pinned=stored.get("pinned", False),
        spare_wires=stored.get("spare_wires", 0),
    )


def _encode_support(support: Support) -> Json:
    if isinstance(support, ListedSupport):
        chances = [str(chance) for chance in support.chances]
        return {"kind": "table", "width": support.width, "rows": support.rows, "chances": chances}
    if isinstance(support, CircuitSupport):
        return {
            "kind": "circuit",
            "ops": _encode_ops(support.ops),
            "bits": support.bits,
            "branching": support.branching,
        }
    cases = []
    for case in support.cases:
        space = {"width": case.space.width, "offset": case.space.offset, "directions": case.space.directions}
        cases.append({"when": case.when, "space": space})
    return {"kind": "affine", "cases": cases}


def _decode_support(stored: Json) -> Support:
    if stored["kind"] == "table":
        return ListedSupport(stored["width"], tuple(stored["rows"]), tuple(map(Fraction, stored["chances"])))
    if stored["kind"] == "circuit":
        return CircuitSupport(_decode_ops(stored["ops"]), tuple(stored["bits"]), tuple(stored["branching"]))
    cases = []
    for case in stored["cases"]:
        space = case["space"]
        cases.append(Case(_pairs(case["when"]), Affine(space["width"], space["offset"], tuple(space["directions"]))))
    return AffineSupport(tuple(cases))


def _encode_ops(ops: Iterable[Op]) -> list[Sequence[object]]:
    return [(op.gate, op.qubits, op.move, op.bit, op.angles, op.when) for op in ops]


def _decode_ops(stored: Iterable[list[Any]]) -> tuple[Op, ...]:
    return tuple(
        Op(gate, tuple(qubits), move, bit, tuple(angles), _pairs(when) if when else ())
        for gate, qubits, move, bit, angles, when in stored
    )


def _pairs(stored: Iterable[list[int]]) -> tuple[tuple[int, int], ...]:
    return tuple((first, second) for first, second in stored)
