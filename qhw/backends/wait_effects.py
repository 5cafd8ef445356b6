"""Which bits of a Clifford circuit an error in each wait would flip, and so where Pauli noise is true to a wait.

Relaxation is one-sided: it flips a qubit only if that is in 1. This shows only where the circuit's bits tell the value
that the qubit had. A hidden measurement there disturbs nothing, and says which shots to flip. Elsewhere the Pauli twirl
is right to first order.

Precession is a sum of I and Z. Its twirl is right as long as the checks tell apart the waits in which a Z happened.
"""

from collections.abc import Sequence
from math import expm1, sqrt
from typing import NamedTuple

from qhw.backends.noise import Decay, Noise
from qhw.program.clifford import guard_bits, pauli_images, pauli_of
from qhw.program.ops import Op, bit_count

_SHORT_WAIT = 1e-3
"""In units of T1. The twirl of a shorter wait moves no chance by over half of this."""

Site = tuple[int, int]
"""An op's position, and the operand that waits after it."""


class Effect(NamedTuple):
    """What errors in a wait do. The circuit's own bits are followed by a hidden one for each wait."""

    bit: int  # the hidden one: the qubit's value as the wait starts
    of_x: int  # as a mask of bits
    of_z: int
    syndrome: int  # of a Z: 0 if it breaks no check, and linear in the error
    is_one_sided: bool  # whether the bits can show that only a 1 relaxes


def long_decays(noise: Sequence[Noise]) -> dict[Site, Decay]:
    """The waits in which it matters that relaxation is one-sided."""
    decays = ((position, decay) for position, each in enumerate(noise) for decay in each.decays)
    return {(position, decay.operand): decay for position, decay in decays if decay.over_t1 >= _SHORT_WAIT}


def twirling_error(ops: Sequence[Op], noise: Sequence[Noise]) -> float:
    """About the most by which the Stim sampler could miss the chance of an event, for a Clifford circuit."""
    losses = {site: -expm1(-decay.over_t1) for site, decay in long_decays(noise).items()}
    precessions = ((position, each) for position, op_noise in enumerate(noise) for each in op_noise.precessions)
    amplitudes = {(position, each.operand): sqrt(each.phase_flip()) for position, each in precessions}
    if guard_bits(ops):  # errors then have no fixed effect, so all are twirled
        return max(losses.values(), default=0) / 2 + sum(amplitudes.values())

    effects = effects_of(ops, sorted({*losses, *amplitudes}))
    *_, second, first = 0.0, 0.0, *sorted(loss for site, loss in losses.items() if not effects[site].is_one_sided)
    error = first * second / 2
    seen: list[int] = []
    for site in sorted(amplitudes, key=amplitudes.__getitem__, reverse=True):
        if new_checks := _reduce(seen, effects[site].syndrome):
            seen.append(new_checks)
        elif effects[site].of_z:
            # This Z interferes with the larger ones that break the same checks, or with no error if it breaks none.
            error += 2 * amplitudes[site] * (max(amplitudes.values()) if effects[site].syndrome else 1)
    return error


def effects_of(ops: Sequence[Op], sites: Sequence[Site]) -> dict[Site, Effect]:
    """Go backwards through a circuit without guards, as Stim does for a detector error model. `sites` are in order."""
    width = bit_count(ops)
    hidden, found = list(enumerate(sites, width)), {}
    of_x = {qubit: 0 for op in ops for qubit in op.qubits}
    of_z = dict(of_x)
    of_bit = [1 << bit for bit in range(width)]  # with all that its corrections flip
    harmless = []  # the effects of a Z on a qubit that is in 0 or 1. They span the ways that the bits are random
    for position in reversed(range(len(ops)) if sites else ()):
        op = ops[position]
        while hidden and hidden[-1][1][0] == position:
            bit, site = hidden.pop()
            qubit = op.qubits[site[1]]
            found[site] = bit, of_x[qubit], of_z[qubit]
            of_x[qubit] ^= 1 << bit
        qubit = op.qubits[0]
        if op.when:
            pauli = pauli_of(op)
            of_bit[op.when[0][0]] ^= (pauli != "Z") * of_x[qubit] ^ (pauli != "X") * of_z[qubit]
        elif op.bit is not None or op.gate == "reset":
            harmless.append(of_z[qubit])
            of_x[qubit], of_z[qubit] = 0 if op.bit is None else of_x[qubit] ^ of_bit[op.bit], 0
        else:
            after = [of_pauli[each] for each in op.qubits for of_pauli in (of_x, of_z)]
            for changed, factors in pauli_images(op.gate, op.angles, len(op.qubits)):
                effect = 0
                for factor in factors:
                    effect ^= after[factor]
                (of_z if changed % 2 else of_x)[op.qubits[changed // 2]] = effect

    own, untold = 2**width - 1, 0  # `untold` has the hidden bits that are random even when the others are known
    basis: list[int] = []
    for effect in (*harmless, *of_z.values()):
        if (effect := _reduce(basis, effect)) & own:
            basis.append(effect)
        else:
            untold |= effect
    effects = {}
    for site, (bit, x, z) in found.items():
        broken_by_x, broken_by_z = _reduce(basis, x), _reduce(basis, z)
        is_told = not (untold | broken_by_z) >> bit & 1 and not broken_by_z & own
        effects[site] = Effect(bit, x, z & own, broken_by_z & own, is_told and bool(broken_by_x & (own | 1 << bit)))
    return effects


def _reduce(basis: Sequence[int], vector: int) -> int:
    """What is left of a vector outside a span. No vector of the basis has the lowest bit of an earlier one."""
    for other in basis:
        if vector & other & -other:
            vector ^= other
    return vector
