"""Clifford circuits on Stim."""

from collections.abc import Sequence

import numpy as np
import stim

from qhw.backends.noise import Noise
from qhw.program.bits import Bits, matches
from qhw.program.clifford import feedback_line, is_applied, is_feedback, stim_line
from qhw.program.ops import Fixed, Op, branches, compacted


def sample(ops: Sequence[Op], noise: Sequence[Noise], *, shots: int, rng: np.random.Generator) -> Bits:
    ops, order = compacted(ops)
    seed = int(rng.integers(2**63))
    bits = np.empty((shots, len(order)), dtype=np.bool_)
    claims = np.zeros(shots, dtype=np.intp)
    # Stim has no `if`, so each branch is simulated. With one seed they agree until they part, so a shot has one branch.
    for branch in branches([op for op in ops if op.when and not is_feedback(op)]):
        sampled = stim.Circuit(_text(ops, noise, branch)).compile_sampler(seed=seed).sample(shots)
        mine = matches(sampled, branch)
        np.copyto(bits, sampled, where=mine[:, None])
        claims += mine
    assert (claims == 1).all(), "Stim's branches fell out of step"
    return np.asfortranarray(bits[:, np.argsort(order)])


def _text(ops: Sequence[Op], noise: Sequence[Noise], branch: Fixed) -> str:
    values = dict(branch)
    lines: list[str] = []
    read = 0
    for op, (pauli_error, _, decays, early_misread, flips_before, flip_after) in zip(ops, noise, strict=True):
        for operand, chance in flips_before:
            lines.append(f"X_ERROR({chance:.6g}) {op.qubits[operand]}")
        played = not op.when or is_feedback(op) or is_applied(op, values)
        if op.when:
            lines.append("TICK")  # or Stim would fuse lines across it, differently in each branch
        if early_misread:
            lines.append(f"M({early_misread:.6g}) {op.qubits[0]}")
        elif played:
            lines.append(feedback_line(op, order=range(read)) if op.when and is_feedback(op) else stim_line(op))
        read += op.bit is not None
        if played and pauli_error:
            lines.append(f"DEPOLARIZE{len(op.qubits)}({pauli_error:.6g}) {' '.join(map(str, op.qubits))}")
        if flip_after:
            lines.append(f"X_ERROR({flip_after:.6g}) {op.qubits[0]}")
        for decay in decays:
            lines.append("PAULI_CHANNEL_1({:.6g},{:.6g},{:.6g}) {}".format(*decay.paulis(), op.qubits[decay.operand]))
    return "\n".join(lines)
