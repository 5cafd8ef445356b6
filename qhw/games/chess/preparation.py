"""A circuit whose readings have given chances: each qubit is turned by an angle that depends on a few earlier ones.

Nothing in this game interferes, so phases do not matter, and a rotation need only be right on boards that occur.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from math import asin, lcm, pi, sqrt

import numpy as np
from numpy.typing import NDArray

from qhw import limits
from qhw.games.rules import Illegal
from qhw.program.affine import select
from qhw.program.bits import ones
from qhw.program.ops import Op

_MOST_PARENTS = 11
_MOST_SPARSE_ROWS = 64
_TOO_DEEP = f"the boards are so entangled that their circuit passes the limit of {limits.CHESS_GATES:,} two-qubit gates"

Terms = dict[int, float]
"""Angles, each added or taken away by the parity of a mask of the parents."""


def preparation(table: Mapping[int, Fraction], *, width: int) -> list[Op]:
    scale = lcm(*(chance.denominator for chance in table.values()))
    weights = {row: int(chance * scale) for row, chance in table.items()}
    ops: list[Op] = []
    for qubit in range(width):
        angles = _angles(weights, qubit)
        parents = min((_parents(angles, order) for order in (range(qubit), range(qubit)[::-1])), key=len)
        if len(parents) > _MOST_PARENTS:
            raise Illegal(_TOO_DEEP, key="moves")
        by_parents = {select(prefix, parents): angle for prefix, angle in angles.items()}
        endings = range(2 ** len(parents)) if len(parents) <= 4 else (0,)
        ops += min((_rotation(by_parents, parents, qubit, ending) for ending in endings), key=_cost)
        if _cost(ops)[0] > limits.CHESS_GATES:
            raise Illegal(_TOO_DEEP, key="moves")
    return ops


def _cost(ops: Sequence[Op]) -> tuple[int, int]:
    return sum(op.gate == "cx" for op in ops), len(ops)


def _angles(weights: Mapping[int, int], qubit: int) -> dict[int, float]:
    """For each value of the earlier qubits, the turn that gives this one its chance of being 1."""
    split: dict[int, list[int]] = {}
    for row, weight in weights.items():
        split.setdefault(row % 2**qubit, [0, 0])[row >> qubit & 1] += weight
    return {prefix: 2 * asin(sqrt(one / (zero + one))) for prefix, (zero, one) in split.items()}


def _parents(angles: Mapping[int, float], order: range) -> list[int]:
    """Earlier qubits that are enough to tell the angle, found by leaving out each in turn."""
    needed = 2 ** len(order) - 1
    for candidate in order:
        seen: dict[int, float] = {}
        without = needed ^ 1 << candidate
        if all(seen.setdefault(prefix & without, angle) == angle for prefix, angle in angles.items()):
            needed = without
    return list(ones(needed))


def _rotation(angles: Mapping[int, float], parents: Sequence[int], qubit: int, ending: int) -> list[Op]:
    """A multiplexed rotation. It ends flipped by the parity of `ending`, which spares the CNOTs to undo that."""
    wanted = {row: pi - angle if (row & ending).bit_count() % 2 else angle for row, angle in angles.items()}
    terms = (_sparse_terms if len(wanted) <= _MOST_SPARSE_ROWS else _dense_terms)(wanted, len(parents))
    tour, left = [0], set(terms) - {0, ending}
    while left:
        tour.append(min(left, key=lambda mask: ((mask ^ tour[-1]).bit_count(), mask)))
        left.remove(tour[-1])
    ops = []
    for before, mask in pairwise([0, *tour, ending]):
        ops += [Op("cx", (parents[index], qubit)) for index in ones(before ^ mask)]
        if abs(angle := terms.pop(mask, 0.0)) > 1e-12:
            ops.append(Op("ry", (qubit,), angles=(round(angle, 13),)))
    return ops


def _signs(rows: Sequence[int], masks: Sequence[int]) -> NDArray[np.float64]:
    return np.where(np.bitwise_count(np.bitwise_and.outer(rows, masks)) % 2, -1.0, 1.0)


def _sparse_terms(angles: Mapping[int, float], parents: int) -> Terms:
    """Orthogonal least squares: take the parity that explains most of what is left, until nothing is."""
    masks = sorted(range(2**parents), key=int.bit_count)
    signs, target = _signs(list(angles), masks), np.array(list(angles.values()))
    columns, residual, chosen = signs.copy(), target.copy(), list[int]()
    while np.abs(residual).max() > 1e-10:
        norms = np.linalg.norm(columns, axis=0)
        gains = np.where(norms > 1e-6, np.abs(residual @ columns) / np.maximum(norms, 1e-6), 0)
        # The constant term costs no gate, and of equal gains the first has the fewest.
        chosen.append(int(np.argmax(gains >= gains.max() * (1 - 1e-9))) if chosen else 0)
        axis = columns[:, chosen[-1]] / norms[chosen[-1]]
        residual -= axis * (axis @ residual)
        columns -= np.outer(axis, axis @ columns)
    solution = np.linalg.lstsq(signs[:, chosen], target)[0] if chosen else ()
    return {masks[index]: float(angle) for index, angle in zip(chosen, solution, strict=True) if abs(angle) > 1e-12}


def _dense_terms(angles: Mapping[int, float], parents: int) -> Terms:
    spectrum = np.array(list(angles.values())) @ _signs(list(angles), range(2**parents)) / 2**parents
    return {mask: float(angle) for mask, angle in enumerate(spectrum) if abs(angle) > 1e-12}
