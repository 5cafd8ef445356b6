"""Whether a circuit can tell a quantum device from one that loses all coherence after every gate."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from qhw.program.affine import select
from qhw.program.clifford import support_of
from qhw.program.matrices import matrix
from qhw.program.ops import Op
from qhw.program.parts import Part
from qhw.program.support import TableSupport


def needs_coherence(part: Part) -> bool:
    """Whether such a classical device would give the part's measurements another distribution."""
    if isinstance(part.support, TableSupport):
        return _differs_from_table(part.ops, part.support)
    # On a classical device a Hadamard forgets the qubit's value, and tosses a coin.
    coins: list[Op] = []
    touched: set[int] = set()
    for op in part.ops:
        if op.gate == "h" and op.qubits[0] in touched:
            coins.append(op._replace(gate="reset"))
        coins.append(op)
        if op.gate == "reset":
            touched.discard(op.qubits[0])
        else:
            touched.update(op.qubits)
    return len(coins) > len(part.ops) and support_of(coins) != support_of(part.ops)


def _differs_from_table(ops: Sequence[Op], support: TableSupport) -> bool:
    """Follow the classical device's chances gate by gate. Such a circuit measures every qubit, and only at its end."""
    chances = {0: 1.0}
    for op in ops:
        if op.gate == "cx":
            control, target = op.qubits
            chances = {state ^ (state >> control & 1) << target: chance for state, chance in chances.items()}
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
