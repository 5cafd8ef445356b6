"""Clifford circuits on Stim."""

from collections.abc import Iterator, Sequence
from math import expm1
from typing import NamedTuple

import numpy as np
import stim

from qhw.backends.noise import Decay, Noise, draw_shots
from qhw.backends.wait_effects import effects_of, long_decays
from qhw.program.bits import Bits, ones
from qhw.program.clifford import feedback_line, guard_bits, is_applied, is_feedback, stim_line
from qhw.program.ops import Op, bit_count, compact, used_qubits


def sample(ops: Sequence[Op], noise: Sequence[Noise], *, shots: int, rng: np.random.Generator) -> Bits:
    """Sample a circuit with each op's noise, a row for each shot. The caller applies `readout_errors`."""
    ops, columns = compact(ops)
    if guard_bits(ops):
        by_bit = _BranchingSampler(ops, noise, shots, rng).sample().T
    else:
        by_bit = _sample_without_guards(ops, noise, shots, rng)
    return np.asfortranarray(by_bit[np.argsort(columns)].T)


def _sample_without_guards(ops: Sequence[Op], noise: Sequence[Noise], shots: int, rng: np.random.Generator) -> Bits:
    """A row for each bit. Stim has no one-sided noise, so hidden measurements say which shots may relax afterwards."""
    decays = long_decays(noise)
    effects = effects_of(ops, list(decays))
    one_sided = {site: effects[site] for site in decays if effects[site].is_one_sided}
    lines: list[str] = []
    order: list[int] = []
    for position, (op, op_noise) in enumerate(zip(ops, noise, strict=True)):
        lines += _op_lines(op, op_noise, feedback_line(op, order=order) if op.when else stim_line(op))
        if op.bit is not None:
            order.append(op.bit)
        for decay in op_noise.decays:
            if effect := one_sided.get((position, decay.operand)):
                lines.append(f"M {op.qubits[decay.operand]}")
                order.append(effect.bit)
            else:
                lines.append(_twirled(op, decay))
    sampler = stim.Circuit("\n".join(lines)).compile_sampler(seed=int(rng.integers(2**63)))
    packed = np.ascontiguousarray(sampler.sample(shots, bit_packed=True).T)
    by_bit = np.zeros((bit_count(ops) + len(decays), shots), dtype=np.bool_)
    for index, bit in enumerate(order):
        by_bit[bit] = packed[index // 8] & (1 << index % 8) > 0
    for site, effect in one_sided.items():
        hit = draw_shots(-expm1(-decays[site].over_t1), shots, rng)
        fallen = hit[by_bit[effect.bit, hit]]
        for bit in ones(effect.of_x):
            by_bit[bit, fallen] ^= True
    return by_bit


def _op_lines(op: Op, noise: Noise, line: str | None) -> list[str]:
    """An op's Stim `line` with its noise, but for decay. A skipped op has no line and no error."""
    lines = [f"X_ERROR({chance:.6g}) {op.qubits[operand]}" for operand, chance in noise.flips_before]
    if line is not None:
        lines.append(f"M({noise.early_readout_error:.6g}) {op.qubits[0]}" if noise.early_readout_error else line)
        if noise.pauli_error:
            lines.append(f"DEPOLARIZE{len(op.qubits)}({noise.pauli_error:.6g}) {' '.join(map(str, op.qubits))}")
        if noise.flip_after:
            lines.append(f"X_ERROR({noise.flip_after:.6g}) {op.qubits[0]}")
    for precession in noise.precessions:
        lines.append(f"Z_ERROR({precession.phase_flip():.6g}) {op.qubits[precession.operand]}")
    return lines


def _twirled(op: Op, decay: Decay) -> str:
    return "PAULI_CHANNEL_1({:.6g},{:.6g},{:.6g}) {}".format(*decay.paulis(), op.qubits[decay.operand])


class _Branch(NamedTuple):
    """The shots that have taken the same side of every condition so far."""

    position: int  # of the next op
    values: dict[int, int]  # of the bits that conditions have read
    rows: np.ndarray[tuple[int], np.dtype[np.intp]]
    reference: stim.TableauSimulator  # one noiseless run of the gates that these shots have met
    xs: Bits  # with `zs`, each shot's Pauli frame, which is how it differs from the reference: qubits by shots
    zs: Bits


class _BranchingSampler:
    """Stim has no `if`, so the shots are split wherever a condition reads a bit. Each keeps its Pauli frame."""

    def __init__(self, ops: Sequence[Op], noise: Sequence[Noise], shots: int, rng: np.random.Generator) -> None:
        self.ops, self.noise, self.rng = ops, noise, rng
        self.qubits = len(used_qubits(ops))
        self.bits = np.zeros((shots, bit_count(ops)), dtype=np.bool_)
        self._segments: dict[tuple[int, int, tuple[bool, ...]], stim.Circuit] = {}

    def sample(self) -> Bits:
        shots = len(self.bits)
        # A Z does nothing to |0>. Drawing one at random is how a frame makes later measurements random.
        xs = np.zeros((self.qubits, shots), dtype=np.bool_)
        zs = self.rng.integers(2, size=xs.shape, dtype=np.bool_)
        waiting = [_Branch(0, {}, np.arange(shots), stim.TableauSimulator(seed=self._seed()), xs, zs)]
        while waiting:
            waiting += self._advance(waiting.pop())
        return self.bits

    def _advance(self, branch: _Branch) -> Iterator[_Branch]:
        """Simulate a branch until it ends or forks, and yield its forks."""
        frames, start = self._load_frames(branch), branch.position
        for position, op in enumerate(self.ops[start:], start):
            if op.when and is_feedback(op):
                # The reference never gets a Pauli correction. It goes into the frames of the shots that call for it.
                self._simulate(branch, frames, start, position)
                start = position
                mask = np.zeros_like(branch.xs)
                mask[op.qubits[0]] = self.bits[branch.rows, op.when[0][0]]
                frames.broadcast_pauli_errors(pauli=stim_line(op)[0], mask=mask)
            elif op.when and (bit := _undecided_bit(op, branch.values)) is not None:
                self._simulate(branch, frames, start, position)
                xs, zs, *_ = frames.to_numpy(output_xs=True, output_zs=True)
                for value in (0, 1):
                    mine = self.bits[branch.rows, bit] == bool(value)
                    if mine.any():
                        values, reference = branch.values | {bit: value}, branch.reference.copy(seed=self._seed())
                        yield _Branch(position, values, branch.rows[mine], reference, xs[:, mine], zs[:, mine])
                return
        self._simulate(branch, frames, start, len(self.ops))

    def _load_frames(self, branch: _Branch) -> stim.FlipSimulator:
        frames = stim.FlipSimulator(batch_size=len(branch.rows), num_qubits=self.qubits, seed=self._seed())
        _, drawn_zs, *_ = frames.to_numpy(output_zs=True)  # a new simulator has random Zs of its own, to be undone
        frames.broadcast_pauli_errors(pauli="X", mask=branch.xs)
        frames.broadcast_pauli_errors(pauli="Z", mask=branch.zs ^ drawn_zs)
        return frames

    def _simulate(self, branch: _Branch, frames: stim.FlipSimulator, start: int, end: int) -> None:
        circuit = self._segment(start, end, branch.values)
        frames.do(circuit)
        branch.reference.do(circuit.without_noise())
        if count := circuit.num_measurements:
            record = np.array(branch.reference.current_measurement_record())
            flips = frames.get_measurement_flips()[-count:]
            self.bits[branch.rows, len(record) - count : len(record)] = flips.T ^ record[-count:]

    def _segment(self, start: int, end: int, values: dict[int, int]) -> stim.Circuit:
        """Some ops as a circuit, without their Pauli corrections. Most branches share it."""
        ops = self.ops[start:end]
        applied = tuple(not op.when or is_feedback(op) or is_applied(op, values) for op in ops)
        key = start, end, applied
        if key not in self._segments:
            lines: list[str] = []
            for op, noise, runs in zip(ops, self.noise[start:end], applied, strict=True):
                line = "" if op.when and is_feedback(op) else stim_line(op)
                lines += _op_lines(op, noise, line if runs else None)
                lines += (_twirled(op, decay) for decay in noise.decays)
            self._segments[key] = stim.Circuit("\n".join(lines))
        return self._segments[key]

    def _seed(self) -> int:
        return int(self.rng.integers(2**63))


def _undecided_bit(op: Op, values: dict[int, int]) -> int | None:
    """A bit that must be known before it is clear whether the op is applied."""
    if any(values.get(bit, value) != value for bit, value in op.when):
        return None
    return next((bit for bit, _ in op.when if bit not in values), None)
