"""What of a logical circuit a device has to run. No measurement is dropped, and no gate that one depends on."""

from collections.abc import Sequence

from qhw.program.gates import to_cnots
from qhw.program.ops import Op


def simplify(ops: Sequence[Op]) -> list[Op]:
    """The circuit with each swap as a renaming, with `cx` as its only gate on two qubits, and without the ops that no
    measurement depends on.
    """
    wire: dict[int, int] = {}
    renamed: list[Op] = []
    for op in ops:
        qubits = tuple(wire.get(qubit, qubit) for qubit in op.qubits)
        if op.gate == "swap" and not op.when:
            wire.update(zip(op.qubits, qubits[::-1], strict=True))
        else:
            renamed += to_cnots(op if qubits == op.qubits else op._replace(qubits=qubits))
    return _without_fresh_resets(_without_unseen(renamed))


def _without_unseen(ops: list[Op]) -> list[Op]:
    """Drop the ops outside every measurement's past light cone."""
    watched: set[int] = set()
    kept = []
    for op in reversed(ops):
        if op.bit is not None or not watched.isdisjoint(op.qubits):
            kept.append(op)
            forgets = op.gate == "reset" and not op.when
            watched = watched.difference(op.qubits) if forgets else watched.union(op.qubits)
    return kept[::-1]


def _without_fresh_resets(ops: list[Op]) -> list[Op]:
    """Drop the resets of qubits that are still in their initial state."""
    touched: set[int] = set()
    kept = []
    for op in ops:
        if op.gate != "reset" or op.qubits[0] in touched:
            kept.append(op)
            touched.update(op.qubits)
    return kept
