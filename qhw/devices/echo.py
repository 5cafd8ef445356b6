"""Dynamical decoupling: two X pulses in each wait, so that a qubit unwinds the phase that it gathers.

The pulses are timed by qhw's own schedule, and every gap is then written out as a delay. The circuit therefore runs the
same whether a backend schedules early or late, and it may have `if` blocks, for which IBM's own decoupling is refused.
"""

from collections.abc import Container, Iterator, Sequence
from itertools import combinations_with_replacement, groupby
from math import pi
from typing import NamedTuple

from qhw.devices.device import Device
from qhw.devices.timing import FEED_FORWARD_SECONDS, schedule
from qhw.program.ops import TIMING_OPS, Op

_SHORTEST_WAIT_SECONDS, _SHORTEST_WAIT_PULSES = 250e-9, 8
"""In a wait below either, two pulses on a Heron chip err more than a precession of 30 kHz does."""

_DIAGONAL = {"id", "rz", "u1", "cz", *TIMING_OPS}


class _Timed(NamedTuple):
    """An op, with its times in steps of the device's grid."""

    start: int
    end: int
    op: Op


class _Segment(NamedTuple):
    """A stage of `if` blocks, or the ops between two stages. Only the second kind can take pulses."""

    is_stage: bool
    start: int
    end: int
    ops: list[_Timed]


def add_echoes(ops: Sequence[Op], qubits: Container[int], device: Device) -> list[Op]:
    """The placed circuit with an echo in each wait of these qubits that is worth one. It lasts as long as before.

    A circuit's own delays and barriers are waits like any other. If no wait is worth an echo, nothing is changed.
    """
    if not qubits or not (step := device.delay_step_seconds):
        return list(ops)
    segments = _segments(_with_room_before_stages(ops, qubits, device), device, step)
    timeline = [(number, timed) for number, segment in enumerate(segments) for timed in segment.ops]
    latest: dict[int, tuple[int, _Timed]] = {}  # by qubit, an op after which its phase matters, and that op's segment
    for (number, timed), exposed in zip(timeline, _exposed([timed.op for _, timed in timeline]), strict=True):
        for qubit in timed.op.qubits:
            if qubit in latest:
                first, before = latest.pop(qubit)
                _add_echo(segments[first : number + 1], qubit, before, timed.start, device, step)
            if qubit in exposed and qubit in qubits:
                latest[qubit] = number, timed
    if sum(len(segment.ops) for segment in segments) == len(timeline):
        return list(ops)
    return [op for segment in segments for op in _with_delays(segment, step)]


def _is_flip(op: Op) -> bool:
    return op.gate == "x" or (op.gate, op.angles) == ("u3", (pi, 0.0, pi))


def _exposed(ops: Sequence[Op]) -> list[set[int]]:
    """For each op, those of its qubits whose phase matters until their next op.

    It does not while a qubit is sure to be in |0> or |1>, nor when all that is left is to measure or reset it. Pulses
    there would only add their errors, and let a |0> relax.
    """

    def turned(ops: Sequence[Op]) -> Iterator[tuple[set[int], set[int]]]:
        """Each op's qubits that have left the Z basis since their last collapse: before the op, and after it."""
        outside: set[int] = set()
        for op in ops:
            before = outside.intersection(op.qubits)
            if op.bit is not None or (op.gate == "reset" and not op.when):
                outside.discard(op.qubits[0])
            elif op.gate not in _DIAGONAL and not _is_flip(op):
                outside.update(op.qubits[1:] if op.gate == "cx" else op.qubits)
            yield before, outside.intersection(op.qubits)

    from_the_end = reversed(list(turned(ops[::-1])))
    return [so_far & to_come for (_, so_far), (to_come, _) in zip(turned(ops), from_the_end, strict=True)]


def _with_room_before_stages(ops: Sequence[Op], qubits: Container[int], device: Device) -> list[Op]:
    """No pulse can be played during a stage, so its echo needs as long a wait beside it.

    A qubit that would be busy right up to a stage gets a delay there, as far as that makes the circuit no longer.
    """
    roomy: list[Op] = []
    done = 0
    for is_stage, group in groupby(zip(ops, _exposed(ops), strict=True), key=lambda each: bool(each[0].when)):
        part, exposed = zip(*group, strict=True)
        roomy += part
        done += len(part)
        if is_stage or done == len(ops):
            continue
        earliest = schedule(part[::-1], device)  # backwards and late is forwards and early
        last_ops = zip(part, exposed, earliest.leads[::-1], strict=True)
        slack = {q: earliest.seconds - end if q in own else 0.0 for op, own, end in last_ops for q in op.qubits}
        for qubit, seconds in slack.items():
            wanted = FEED_FORWARD_SECONDS + 4 * device.gate(device.x_gate(qubit)).seconds
            if seconds > 0 and qubit in qubits:
                roomy.append(Op("delay", (qubit,), angles=(min(seconds, wanted),)))
    return roomy


def _segments(ops: Sequence[Op], device: Device, step: float) -> list[_Segment]:
    """The schedule on the grid. It holds what the delays and barriers say, so they are left out."""
    length, _, leads = schedule(ops, device)
    segments: list[_Segment] = []
    for is_stage, group in groupby(zip(ops, leads, strict=True), key=lambda each: bool(each[0].when)):
        timed = []
        for op, lead in group:
            start = round((length - lead) / step)
            timed.append(_Timed(start, start + round(device.gate(op).seconds / step), op))
        acting = [each for each in timed if each.op.gate not in TIMING_OPS or is_stage]
        segments.append(_Segment(is_stage, min(each.start for each in timed), max(each.end for each in timed), acting))
    return segments


def _add_echo(
    segments: Sequence[_Segment], qubit: int, before: _Timed, until: int, device: Device, step: float
) -> None:
    """Put pulses half a wait apart, as near to a quarter and three quarters of it as the stages allow."""
    pulse = device.x_gate(qubit)._replace(move=before.op.move)
    wait, length = until - before.end, max(round(device.gate(pulse).seconds / step), 1)
    least = max(_SHORTEST_WAIT_PULSES * length, _SHORTEST_WAIT_SECONDS / step)
    if wait < least or device.gate(pulse).error >= 1:
        return
    windows = []  # a segment, and the first and the last step at which a pulse may start in it
    for segment in segments:
        first, last = max(segment.start, before.end), min(segment.end, until) - length
        if not segment.is_stage and first <= last:
            windows.append((segment, first, last))
    ideal, choices = before.end + wait // 4 - length // 2, []
    for (one, first, last), (other, other_first, other_last) in combinations_with_replacement(windows, 2):
        apart = min(max(wait // 2, other_first - last), other_last - first)
        start = min(max(ideal, first, other_first - apart), last, other_last - apart)
        left_over = abs(wait - 2 * apart)
        if apart >= length and wait - left_over >= least:
            choices.append(((left_over, abs(start - ideal)), [(one, start), (other, start + apart)]))
    for segment, start in min(choices, key=lambda choice: choice[0])[1] if choices else ():
        segment.ops.append(_Timed(start, start + length, pulse))


def _with_delays(segment: _Segment, step: float) -> Iterator[Op]:
    """The ops in the order of their starts, with a delay wherever one of their qubits has nothing to do."""
    if segment.is_stage:  # anything between two blocks would make them two stages
        yield from (timed.op for timed in segment.ops)
        return
    busy_until: dict[int, int] = {}

    def delay(qubit: int, until: int) -> Iterator[Op]:
        if (steps := until - busy_until.get(qubit, segment.start)) > 0:
            yield Op("delay", (qubit,), angles=(steps * step,))

    for start, end, op in sorted(segment.ops, key=lambda timed: timed.start):
        for qubit in op.qubits:
            yield from delay(qubit, start)
            busy_until[qubit] = end
        yield op
    for qubit in busy_until:
        yield from delay(qubit, segment.end)
