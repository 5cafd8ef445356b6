"""What an observer knows of the state of a Clifford circuit, as kets for each group of qubits.

The observer may have missed things: an outcome that was not recorded, what a reset threw away, or whether a `z?` gate
was applied. Each of those is kept on a qubit of the environment, so that the whole stays a pure stabilizer state. A
group that is entangled with the environment is then in one of several states, which are equally likely.
"""

import cmath
from collections.abc import Mapping, Sequence
from math import sqrt, tau
from typing import NamedTuple

import stim

from qhw.program.clifford import pauli_of, stim_line
from qhw.program.gates import BadOp
from qhw.program.ops import Op
from qhw.program.stabilizers import find_groups, joined_qubits

MAYBE_Z = "z?"
"""A gate that is Z or nothing, with even odds."""

MOST_TERMS = 32
MOST_KETS = 4

Ket = dict[str, complex]
"""Amplitudes by bit string, with the group's first qubit on the left. One that is real is a float."""


class KnownGroup(NamedTuple):
    """Qubits that are independent of all the others, and that do not split in two."""

    qubits: tuple[int, ...]
    entangled: bool  # if not, there is one qubit, or the qubits are only correlated as coins can be
    possible_states: int
    kets: list[Ket]  # one for each possible state, or none if there would be too much to read
    stabilizers: list[str]  # generators, with "±" for a sign that is not known; none if it is not Clifford
    weights: tuple[float, ...] = ()  # the chance of each possible state, where they need not be equal


class Observer:
    """Follows a circuit, knowing only the `known` bits. A gate that depends on another bit must be a Pauli gate,
    and depend on that one alone, or the state would be no stabilizer state: that raises BadOp.
    """

    def __init__(self, ops: Sequence[Op], known: Mapping[int, int], *, qubits: int) -> None:
        ops = [
            op._replace(when=tuple(each for each in op.when if each[0] not in known)) if op.when else op
            for op in ops
            if not op.when or all(known.get(bit, value) == value for bit, value in op.when)
        ]
        self._ops, self._qubits = ops, qubits
        missed = [op for op in ops if op.gate in ("reset", MAYBE_Z) or (op.bit is not None and op.bit not in known)]
        self._first = len(missed)  # the environment's qubits come before the circuit's own
        self._tableau = tableau = stim.TableauSimulator(seed=0)
        tableau.set_num_qubits(self._first + qubits)
        self._coins: list[int] = []  # the qubits that say whether each `z?` was applied
        unused = iter(range(self._first))
        holder: dict[int, int] = {}  # of each unknown bit
        for op in ops:
            targets = tuple(self._first + qubit for qubit in op.qubits)
            if op.when:
                (bit, value), *others = op.when
                if others or not (pauli := pauli_of(op)):
                    raise BadOp(op, "depends on outcomes that are not known, so the state cannot be written down")
                tableau.do(stim.Circuit(f"C{pauli} {holder[bit]} {targets[0]}"))
                if not value:
                    tableau.do(stim.Circuit(f"{pauli} {targets[0]}"))
            elif op.gate == MAYBE_Z:
                self._coins.append(next(unused))
                tableau.h(self._coins[-1])
                tableau.cz(self._coins[-1], targets[0])
            elif op.gate == "reset":
                tableau.swap(targets[0], next(unused))
            elif op.bit is not None and op.bit in known:
                tableau.postselect_z(targets[0], desired_value=bool(known[op.bit]))
            elif op.bit is not None:
                holder[op.bit] = next(unused)
                tableau.cx(targets[0], holder[op.bit])
            else:
                tableau.do(stim.Circuit(stim_line(op._replace(qubits=targets))))

    def guess_z_gates(self) -> list[bool]:
        """Say for each `z?` whether it was applied, in the first way that agrees with the known bits."""
        tableau = self._tableau.copy()
        applied = []
        for coin in self._coins:
            applied.append(tableau.peek_z(coin) == -1)
            tableau.postselect_z(coin, desired_value=applied[-1])
        return applied

    def groups(self) -> list[KnownGroup]:
        """Split the state into its smallest independent groups."""
        # For one who missed nothing the state is pure, and its stabilizers differ from this observer's only in sign.
        witnessed = [Op("id", (qubit,)) for qubit in range(self._qubits)]  # these name the idle qubits
        for op in self._ops:
            if op.gate == "reset":
                witnessed.append(Op("measure", op.qubits))
            if op.gate != MAYBE_Z:
                witnessed.append(op)
        factors = find_groups(witnessed)

        # Stim eliminates qubit by qubit, so the generators that spare the environment span all that is known.
        supports = (stabilizer.pauli_indices() for stabilizer in self._tableau.canonical_stabilizers())
        known = [[index - self._first for index in support] for support in supports if support[0] >= self._first]

        groups = []
        for members in joined_qubits([*known, *(factor.qubits for factor in factors)], self._qubits):
            own = [factor for factor in factors if factor.qubits[0] in members]
            generators = [
                _spread(stabilizer, [members.index(qubit) for qubit in factor.qubits], len(members))
                for factor in own
                for stabilizer in factor.stabilizers
            ]
            unknown_signs = len(members) - sum(support[0] in members for support in known)
            groups.append(self._group(members, generators, 2**unknown_signs, entangled=len(own) < len(members)))
        return groups

    def _group(
        self, members: list[int], unsigned: list[stim.PauliString], count: int, *, entangled: bool
    ) -> KnownGroup:
        places = [self._first + qubit for qubit in members]
        observables = [_spread(generator, places, self._tableau.num_qubits) for generator in unsigned]
        stabilizers = [
            {1: "+", -1: "-", 0: "±"}[self._tableau.peek_observable_expectation(observable)] + _letters(generator)
            for generator, observable in zip(unsigned, observables, strict=True)
        ]
        kets = []
        if count <= MOST_KETS:
            for signs in _possible_signs(self._tableau, observables):
                if ket := _ket([sign * generator for sign, generator in zip(signs, unsigned, strict=True)]):
                    kets.append(ket)
        kets.sort(key=lambda ket: [(bits, cmath.phase(amplitude) % tau) for bits, amplitude in ket.items()])
        return KnownGroup(tuple(members), entangled, count, kets, stabilizers)


def _spread(paulis: stim.PauliString, places: Sequence[int], width: int) -> stim.PauliString:
    """Put the Paulis at these places among `width` qubits, and drop their sign."""
    spread = stim.PauliString(width)
    for index in paulis.pauli_indices():
        spread[places[index]] = paulis[index]
    return spread


def _letters(paulis: stim.PauliString) -> str:
    return str(paulis)[1:].replace("_", "I")


def _possible_signs(tableau: stim.TableauSimulator, observables: Sequence[stim.PauliString]) -> list[list[int]]:
    """List the ways that a measurement of these commuting observables could fall."""
    signs = []
    for index, observable in enumerate(observables):
        if sign := tableau.peek_observable_expectation(observable):
            signs.append(sign)
            continue
        ways = []
        for negative in (False, True):
            branch = tableau.copy()
            branch.postselect_observable(observable, desired_value=negative)
            ways += [signs + rest for rest in _possible_signs(branch, observables[index:])]
        return ways
    return [signs]


def _ket(stabilizers: list[stim.PauliString]) -> Ket | None:
    """Write out a stabilizer state, or return None if it has too many terms.

    A state vector would not do, for a group may have over a hundred qubits and only two terms.
    """
    tableau = stim.TableauSimulator(seed=0)
    tableau.set_state_from_stabilizers(stabilizers)
    start = tuple(tableau.measure_many(*range(len(stabilizers))))
    amplitudes: dict[tuple[bool, ...], complex] = {start: 1}
    for stabilizer in stabilizers:
        # It leaves the state as it is, so it carries each term onto another.
        images = dict(_apply(stabilizer, bits, amplitude) for bits, amplitude in amplitudes.items())
        amplitudes |= images
        if len(amplitudes) > MOST_TERMS:
            return None
    scale = amplitudes[min(amplitudes)] * sqrt(len(amplitudes))
    ket = {"".join(str(int(bit)) for bit in bits): amplitudes[bits] / scale for bits in sorted(amplitudes)}
    return {bits: amplitude if amplitude.imag else amplitude.real for bits, amplitude in ket.items()}


def _apply(paulis: stim.PauliString, bits: tuple[bool, ...], amplitude: complex) -> tuple[tuple[bool, ...], complex]:
    """Apply a Pauli string to one term of a ket. Y is iXZ."""
    flipped = list(bits)
    amplitude *= paulis.sign * 1j ** len(paulis.pauli_indices("Y"))
    for qubit in paulis.pauli_indices("YZ"):
        if bits[qubit]:
            amplitude = -amplitude
    for qubit in paulis.pauli_indices("XY"):
        flipped[qubit] = not bits[qubit]
    return tuple(flipped), amplitude
