"""Multiplexed Y rotations: a qubit is turned by an angle that depends on a few others, its parents.

A rotation need only be right on boards that occur, which is what keeps it short.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import pi

import numpy as np
from numpy.typing import NDArray

from qhw.program.affine import select
from qhw.program.bits import mask_of, ones, word_parity
from qhw.program.ops import Op

MOST_PARENTS = 11
_MOST_SPARSE_ROWS = 64

Angles = Mapping[int, float]
"""For each value of the other qubits that occurs, the angle to turn by."""

Terms = dict[int, float]
"""Angles, each added or taken away by the parity of a mask of the parents."""


def cost(ops: Sequence[Op]) -> tuple[int, int]:
    """Rank a circuit by its CNOTs, and then by all its gates."""
    return sum(op.gate == "cx" for op in ops), len(ops)


def find_parents(angles: Angles, candidates: Sequence[int]) -> list[int]:
    """Qubits that are enough to tell the angle, found by leaving out each candidate in turn."""
    needed = mask_of(candidates)
    for candidate in candidates:
        seen: dict[int, float] = {}
        without = needed ^ (1 << candidate)
        if all(seen.setdefault(row & without, angle) == angle for row, angle in angles.items()):
            needed = without
    return list(ones(needed))


def multiplexed_rotation(angles: Angles, parents: Sequence[int], qubit: int, *, from_zero: bool = True) -> list[Op]:
    """Build the cheapest circuit that rotates `qubit` by the angle that its parents select.

    `from_zero` says that the qubit is still in |0>, which leaves more circuits to choose from.
    """
    by_parents = {select(row, parents): angle for row, angle in angles.items()}
    endings = range(2 ** len(parents)) if from_zero and len(parents) <= 4 else (0,)
    return min((_rotation(by_parents, parents, qubit, ending) for ending in endings), key=cost)


def _rotation(angles: Angles, parents: Sequence[int], qubit: int, ending: int) -> list[Op]:
    """Build a multiplexed rotation that leaves out its last CNOTs, from the parents in the mask `ending`.

    That flips the qubit where those parents have odd parity, and the angles are chosen to make up for it.
    """
    wanted = {row: pi - angle if word_parity(row, ending) else angle for row, angle in angles.items()}
    if len(wanted) <= _MOST_SPARSE_ROWS:
        terms = _sparse_terms(wanted, len(parents))
    else:
        terms = _dense_terms(wanted, len(parents))
    # Going from one mask to the next costs a CNOT for each bit that differs, so always visit the nearest.
    tour, left = [0], set(terms) - {0, ending}
    while left:
        tour.append(min(left, key=lambda mask: ((mask ^ tour[-1]).bit_count(), mask)))
        left.remove(tour[-1])
    ops = []
    for before, mask in pairwise([0, *tour, ending]):
        ops += [Op("cx", (parents[index], qubit)) for index in ones(before ^ mask)]
        angle = terms.pop(mask, 0.0)
        if abs(angle) > 1e-12:
            ops.append(Op("ry", (qubit,), angles=(round(angle, 13),)))
    return ops


def _signs(rows: Sequence[int], masks: Sequence[int]) -> NDArray[np.float64]:
    return np.where(np.bitwise_count(np.bitwise_and.outer(rows, masks)) % 2, -1.0, 1.0)


def _sparse_terms(angles: Angles, parents: int) -> Terms:
    """Find few terms by orthogonal least squares: keep taking the parity that explains most of the residual."""
    masks = sorted(range(2**parents), key=int.bit_count)
    signs, target = _signs(list(angles), masks), np.array(list(angles.values()))
    columns, residual, chosen = signs.copy(), target.copy(), list[int]()
    while np.abs(residual).max() > 1e-10:
        norms = np.linalg.norm(columns, axis=0)
        gains = np.where(norms > 1e-6, np.abs(residual @ columns) / np.maximum(norms, 1e-6), 0)
        # Start with the constant term, which needs no CNOT. Among equal gains, the first mask needs the fewest.
        chosen.append(int(np.argmax(gains >= gains.max() * (1 - 1e-9))) if chosen else 0)
        axis = columns[:, chosen[-1]] / norms[chosen[-1]]
        residual -= axis * (axis @ residual)
        columns -= np.outer(axis, axis @ columns)
    solution = np.linalg.lstsq(signs[:, chosen], target)[0] if chosen else ()
    return {masks[index]: float(angle) for index, angle in zip(chosen, solution, strict=True) if abs(angle) > 1e-12}


def _dense_terms(angles: Angles, parents: int) -> Terms:
    """Find the terms by a Walsh-Hadamard transform."""
    spectrum = np.array(list(angles.values())) @ _signs(list(angles), range(2**parents)) / 2**parents
    return {mask: float(angle) for mask, angle in enumerate(spectrum) if abs(angle) > 1e-12}
