"""Checking that a run from a stranger's file has the types and the shape of one that qhw stored."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from qhw import limits
from qhw._util.text import quoted
from qhw.backends.engines import AUTO_RULES
from qhw.backends.provider import Bill
from qhw.config import Config
from qhw.devices.device import Device
from qhw.errors import InputError
from qhw.planning.plan import READOUT, STUDY_PREFIX, Arm, Plan
from qhw.program.affine import Affine
from qhw.program.bits import CHUNK_SHOTS
from qhw.program.gates import GATES, BadOp, check_ops
from qhw.program.ops import CLOSING, Op, bit_count
from qhw.program.parts import Part, Program
from qhw.program.tables import CircuitSupport, ListedSupport
from qhw.program.witnesses import Witness
from qhw.store import codec
from qhw.store.bundles import PortableRun

_STRICT = ConfigDict(strict=True, allow_inf_nan=False, revalidate_instances="always", hide_input_in_errors=True)
_LARGEST = 2**34  # as a time, it is in the year 2500
_Amount = Annotated[float, Field(ge=0, le=_LARGEST)]
_LONGEST_MESSAGE = 50_000
_RUN_ID = re.compile(r"[0-9]{8}-[0-9a-f]{6}")


class _RemoteJob(BaseModel):
    model_config = _STRICT

    id: str = Field(max_length=limits.TEXT_LENGTH)
    status: Literal["done", "failed", "cancelled", "unknown"]
    duplicate: bool
    seconds: _Amount | None
    created: str | None
    started: str | None
    finished: str | None
    bill: Bill
    execution_seconds: _Amount | None
    ran_too_long: bool
    reason: str = Field(default="", max_length=_LONGEST_MESSAGE)


class _Attempt(BaseModel):
    model_config = _STRICT

    time: _Amount
    state: Literal["sending", "accepted", "refused", "absent"]
    max_seconds: int | None = Field(ge=0, le=_LARGEST)
    error: str | None = Field(default=None, max_length=_LONGEST_MESSAGE)
    jobs: list[_RemoteJob]


class _Job(BaseModel):
    model_config = _STRICT

    collected: _Amount | None
    calibration: codec.Json | None
    attempts: list[_Attempt]


class _Record(BaseModel):
    model_config = _STRICT

    plan: codec.Json
    cancelled: bool
    jobs: list[_Job]
    chunks: list[list[int]]


def validate_run(run: PortableRun) -> None:
    """Raise InputError for the first fault. What only a game's rules can judge, such as a part's `key`, is left."""
    try:
        record = _Record.model_validate(run.record)
        plan = codec.decode_plan(record.plan)
        devices = [codec.decode_device(job.calibration) for job in record.jobs if job.calibration]
        # The codec trusts its input, so what it built is held against the classes' own annotations.
        TypeAdapter(tuple[Plan, list[Device]], config=_STRICT).validate_python((plan, devices))
        datetime.fromisoformat(plan.created)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{quoted('.'.join(map(str, fault['loc'])))} is invalid: {fault['msg']}") from None
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        raise InputError("its plan is malformed") from None
    for faults in _plan_faults(plan), _device_faults(plan, devices), _shot_faults(plan, record, len(run.shots)):
        if fault_found := next(faults, None):
            raise InputError(fault_found)


def _plan_faults(plan: Plan) -> Iterator[str]:
    if not _RUN_ID.fullmatch(plan.run):
        yield f"{quoted(plan.run)} is not a run's id"
    if plan.carries:
        yield "it holds the jobs of other runs"
    if plan.study and not _is_arm(plan.study):
        yield "its place in its study is malformed"
    if plan.config.seed is None:
        yield "it has no seed"
    if not 1 <= len(plan.programs) <= limits.GAMES:
        yield f"it must have 1 to {limits.GAMES:,} games"
    if len({program.game.name for program in plan.programs}) < len(plan.programs):
        yield "two of its games have one name"
    for program in plan.programs:
        lacks_circuit = not program.parts and program.purpose not in ("certify", "probe")
        if lacks_circuit or len(program.game.moves) > limits.MOVES:
            yield f"game {quoted(program.game.name)} has no circuit, or too many moves"
        for part in program.parts:
            if fault := next(_part_faults(part, program), None):
                yield f"game {quoted(program.game.name)} has a malformed {fault}"
    if not all(plan.circuits) or not 1 <= plan.variants <= limits.SHOTS or plan.auto_rule not in AUTO_RULES:
        yield "a circuit is empty, or has no variant"
    for slot in (slot for circuit in plan.circuits for slot in circuit):
        if len(slot.shots) != plan.config.repeats or min(slot.shots) < 0 or not 1 <= slot.rounds <= limits.ROUNDS:
            yield "a circuit's shots do not fit its settings"
        if not (0 <= slot.copy < limits.COPIES and 1 <= slot.splits <= limits.SHOTS):
            yield "a circuit has too many copies"
        chip = len(plan.device.qubits) if plan.device else 0
        if not all(op.gate in GATES and len(op.qubits) == 1 and 0 <= op.qubits[0] < chip for op in slot.between_rounds):
            yield "what a circuit does between its rounds does not fit its device"
        if slot.game == READOUT:
            if slot.part not in range(len(plan.circuits)) or not _is_circuit(slot.ops, qubits=chip, moves=0):
                yield "a circuit that tests the device does not fit it"
            continue
        if slot.game not in range(len(plan.programs)) or slot.part not in range(len(plan.programs[slot.game].parts)):
            yield "a circuit belongs to none of its games"
        program = plan.programs[slot.game]
        part, moves = program.parts[slot.part], len(program.game.moves)
        if not _is_circuit(slot.ops, qubits=chip or len(part.wires), moves=moves) or bit_count(slot.ops) != part.width:
            yield "a circuit does not fit its game or its device"
        if max(slot.shots) > plan.config.shots:
            yield "a circuit's shots do not fit its settings"
    sent = Counter((circuit, job.repeat) for job in plan.jobs for circuit in job.circuits)
    if len(sent) != len(plan.circuits) * plan.config.repeats or not all(
        times == 1 and circuit in range(len(plan.circuits)) and repeat in range(plan.config.repeats)
        for (circuit, repeat), times in sent.items()
    ):
        yield "its jobs do not hold each circuit once in each repeat"
    for job in plan.jobs:
        if not all(0 <= each <= _LARGEST for each in (job.shots, job.seconds, job.max_seconds, job.shared or 0)):
            yield "a job has an impossible figure"


def _part_faults(part: Part, program: Program) -> Iterator[str]:
    """Name what is out of range. A negative mask has endless bits, and a negative index would count from the end."""
    bits, support, moves = range(part.width), part.support, len(program.game.moves)

    def are_masks(*masks: int) -> bool:
        return all(mask >= 0 and mask.bit_length() <= part.width for mask in masks)

    def are_values(*fixed: tuple[int, int]) -> bool:
        return all(bit in bits and value in (0, 1) for bit, value in fixed)

    if not _is_circuit(part.ops, qubits=len(part.wires), moves=moves) or bit_count(part.ops) != part.width:
        yield "circuit"
    if not 0 <= part.weight <= 1:
        yield "weight"
    if not all(CLOSING <= each.move <= moves and (each.repeats or 0) in bits for each in part.measurements):
        yield "list of measurements"
    if not all(bit in bits and are_masks(sources) for bit, sources in part.corrections):
        yield "correction"
    if not are_values(*part.recorded, *part.branch):
        yield "record of its outcomes"
    if isinstance(support, ListedSupport):
        is_sound = support.width == part.width and 0 < len(support.rows) == len(support.chances)
        is_sound = is_sound and are_masks(*support.rows) and all(0 <= chance <= 1 for chance in support.chances)
    elif isinstance(support, CircuitSupport):
        is_sound = support.width == part.width and _is_circuit(support.ops, qubits=len(part.wires), moves=moves)
        is_sound = is_sound and {*support.bits, *support.branching} <= {None, *range(bit_count(support.ops))}
    else:
        is_sound = bool(support.cases) and all(
            are_values(*case.when)
            and are_masks(case.space.offset, *case.space.directions)
            and case.space == Affine.spanning(part.width, case.space.offset, case.space.directions)
            for case in support.cases
        )
    if not is_sound:
        yield "set of possible outcomes"
    if not are_masks(part.assumed):
        yield "mask of assumed bits"
    if program.purpose == "certify":
        witness = Witness.of(part)
        fits = all(are_masks(mask) and parity in (0, 1) for mask, parity in witness.checks)
        if not (fits and CLOSING <= witness.move <= moves and 0 <= witness.state < len(program.parts)):
            yield "test of a state"


def _is_arm(arm: Arm) -> bool:
    has_id = arm.study.startswith(STUDY_PREFIX) and _RUN_ID.fullmatch(arm.study.removeprefix(STUDY_PREFIX))
    return bool(has_id) and 0 <= arm.number < arm.arms <= limits.ARMS and set(arm.settings) <= set(Config.model_fields)


def _is_circuit(ops: Sequence[Op], *, qubits: int, moves: int) -> bool:
    try:
        check_ops(ops, qubits=qubits, on_device=True)
    except BadOp:
        return False
    return all(CLOSING <= op.move <= moves for op in ops)


def _device_faults(plan: Plan, calibrations: list[Device]) -> Iterator[str]:
    as_measured = [plan.measured.apply(each) for each in calibrations] if plan.measured else []
    for device in filter(None, [plan.device, *set(plan.later_devices.values()), *calibrations, *as_measured]):
        chances = [gate.error for gate in device.gates]
        chances += [chance for qubit in device.qubits for chance in (*qubit.readout_errors, qubit.init_error)]
        seconds = [device.rep_delay_seconds, device.delay_step_seconds or 0, *(gate.seconds for gate in device.gates)]
        seconds += [time or 0 for qubit in device.qubits for time in (qubit.t1_seconds, qubit.t2_seconds)]
        hertz = [each for qubit in device.qubits for each in (abs(qubit.precession_hz), qubit.precession_spread_hz)]
        if not all(0 <= each <= 1 for each in chances) or not all(0 <= each <= _LARGEST for each in seconds + hertz):
            yield "a calibration has an impossible figure"
        if not all(0 <= qubit < len(device.qubits) for gate in device.gates for qubit in gate.qubits):
            yield "a calibration has a gate on a qubit that it lacks"


def _shot_faults(plan: Plan, record: _Record, size: int) -> Iterator[str]:
    """Every shot that a collected job should have must be there, or the store would later look damaged."""
    if len(record.jobs) != len(plan.jobs):
        yield "its jobs' records do not fit its plan"
    if any(
        len(chunk) != 6 or chunk[0] < READOUT or min(chunk[1:]) < 0 or max(chunk) > _LARGEST for chunk in record.chunks
    ):
        yield "the list of its shots is malformed"
    if sum(chunk[-1] for chunk in record.chunks) != size:
        yield "its shots do not fit their list"
    listed = {tuple(key): (shots, chunk_size) for *key, shots, chunk_size in record.chunks}
    if len(listed) < len(record.chunks):
        yield "some of its shots are listed twice"
    for job, stored in zip(plan.jobs, record.jobs, strict=True):
        if stored.collected is None:
            continue
        for slot in plan.slots_of(job):
            shot_size = (bit_count(slot.ops) + 7) // 8
            for number, start in enumerate(range(0, slot.shots[job.repeat], CHUNK_SHOTS)):
                shots, chunk_size = listed.get(slot.chunk(job.repeat, number), (0, 0))
                if shots < min(slot.shots[job.repeat] - start, CHUNK_SHOTS) or chunk_size != shots * shot_size:
                    yield "some of its shots are missing"
