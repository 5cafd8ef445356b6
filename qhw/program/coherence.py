"""Whether a circuit can tell a quantum device from one that loses all coherence after every gate."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np

from qhw.program.affine import select
from qhw.program.clifford import support_of
from qhw.program.gates import GATES, matrix, to_cnots
from qhw.program.ops import Op, bit_count
from qhw.program.parts import Part
from qhw.program.state_vectors import ClassicalBranches, TooLarge, outcome_tables
from qhw.program.tables import CircuitSupport, ListedSupport


def needs_coherence(part: Part) -> bool:
    """Whether such a classical device would give the part's measurements another distribution."""
    if isinstance(part.support, ListedSupport):
        return _differs_from_table(part.ops, part.support)
    if isinstance(part.support, CircuitSupport):
        return _differs_from_circuit(part.support.ops)
    # On a classical device a gate such as the Hadamard forgets the qubit's value, and tosses a coin.
    coins: list[Op] = []
    touched: set[int] = set()
    tossed = False
    # One on several qubits is taken apart, to find which qubit that is.
    steps = (to_cnots(op) if _tosses_a_coin(op.gate, op.angles) else [op] for op in part.ops)
    for op in chain.from_iterable(steps):
        if op.qubits[0] in touched and _tosses_a_coin(op.gate, op.angles):
            coins.append(op._replace(gate="reset", angles=()))
            tossed = True
        coins.append(op)
        if op.gate == "reset" and not op.when:
            touched.discard(op.qubits[0])
        else:
            touched.update(op.qubits)
    return tossed and support_of(coins) != support_of(part.ops)


def checks_coherence(part: Part) -> bool:
    """Whether such a classical device would give impossible shots, and not just other chances."""
    if isinstance(part.support, CircuitSupport):
        return _differs_from_circuit(part.support.ops, in_support=True)
    return needs_coherence(part)


@lru_cache(maxsize=64)
def _tosses_a_coin(gate: str, angles: tuple[float, ...]) -> bool:
    return GATES[gate].matrix is not None and abs(matrix(gate, angles)[:, 0]).max() < 0.9


def _differs_from_circuit(ops: Sequence[Op], *, in_support: bool = False) -> bool:
    try:
        classical = outcome_tables(ops, (), ClassicalBranches)
    except TooLarge:  # it spreads over more outcomes than the quantum circuit, which was within the limit
        return True
    quantum = CircuitSupport(tuple(ops), tuple(range(bit_count(ops))))
    pairs = ((quantum.select(bits).chances_of(rows), chances) for bits, rows, chances in classical)
    gaps = (theirs[ours < 1e-12] if in_support else abs(ours - theirs) for ours, theirs in pairs)
    return any(gap.sum() > 1e-9 for gap in gaps)


def _differs_from_table(ops: Sequence[Op], support: ListedSupport) -> bool:
    """Follow the classical device's chances gate by gate. Such a circuit measures every qubit, and only at its end."""
    chances = {0: 1.0}
    for op in ops:
        if len(op.qubits) == 2:  # each of a game's gates on two qubits only permutes their values, with phases
            a, b = op.qubits
            changes = abs(matrix(op.gate)).argmax(axis=0) ^ np.arange(4)
            flips = [(change >> 1) << a | (change & 1) << b for change in changes.tolist()]
            chances = {state ^ flips[2 * (state >> a & 1) + (state >> b & 1)]: p for state, p in chances.items()}
        elif op.bit is None:
            chances = _flip_at_random(chances, op.qubits[0], abs(matrix(op.gate, op.angles)[1, 0]) ** 2)
        if len(chances) > len(support.rows):  # random flips can only spread the chances further
            return True
    qubit_of = {op.bit: op.qubits[0] for op in ops if op.bit is not None}
    qubits = [qubit_of[bit] for bit in range(support.width)]
    measured = {select(state, qubits): chance for state, chance in chances.items()}
    classical = [measured.get(row, 0.0) for row in support.rows]
    return not np.allclose(classical, [float(chance) for chance in support.chances], rtol=0, atol=1e-9)


def _flip_at_random(chances: dict[int, float], qubit: int, flip: float) -> dict[int, float]:
    after: dict[int, float] = defaultdict(float)
    for state, chance in chances.items():
        if flip < 1 - 1e-12:
            after[state] += chance * (1 - flip)
        if flip > 1e-12:
            after[state ^ 1 << qubit] += chance * flip
    return after
