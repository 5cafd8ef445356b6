"""A circuit of `ry` and `cx` whose measurements have given chances. Nothing interferes, so phases do not matter.

Two methods are tried, and the one with fewer CNOTs is kept. The first turns each qubit in order, by an angle that
depends on earlier ones. The second suits sparse tables, such as that of a piece spread over many squares. It works
backwards from the table to |0...0>, merging rows as Gleinig and Hoefler's sparse state preparation does.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from itertools import islice
from math import asin, inf, lcm, sqrt
from operator import or_
from typing import NamedTuple

from qhw import limits
from qhw.program.bits import ones
from qhw.program.ops import Op
from qhw.program.rotations import MOST_PARENTS, Angles, cost, find_parents, multiplexed_rotation

_LONG_CHAIN = 8  # of qubits that copy one another
_SAMPLED_ROWS = 32  # whose differences from all the others are counted
_FEW_ROWS = 128  # more than these, brought in one by one, would pass the limit on gates
_SEARCH_EFFORT = 30_000  # rows times qubits times candidates, for each step backwards

Weights = Mapping[int, int]
"""Each row of bits that occurs, with a whole weight."""


class _RotationStep(NamedTuple):
    """A rotation of `qubit`, and then a CNOT from it to each qubit of `targets`. It splits rows in two."""

    qubit: int
    targets: int
    angles: Angles
    parents: list[int]
    before: Weights
    from_zero: bool

    @property
    def estimated_cost(self) -> int:
        return self.targets.bit_count() + (1 << len(self.parents)) - 1

    def ops(self) -> list[Op]:
        rotation = multiplexed_rotation(self.angles, self.parents, self.qubit, from_zero=self.from_zero)
        return rotation + [Op("cx", (self.qubit, target)) for target in ones(self.targets)]


def prepare_sparse(table: Mapping[int, Fraction], *, width: int) -> list[Op] | None:
    """Build a circuit that gives each row of bits its probability. Return None if it passes the limit on gates."""
    weights = _whole_weights(table)
    best = _prepare_in_order(weights, width, most_gates=limits.CHESS_GATES)
    if best is None:
        return _prepare_by_merging(weights, most_gates=limits.CHESS_GATES)
    if (gates := cost(best)[0]) > width:  # at one CNOT a qubit, there is next to nothing to gain
        return _prepare_by_merging(weights, most_gates=gates - 1) or best
    return best


def prepare_dense(table: Mapping[int, Fraction], *, width: int) -> list[Op]:
    """Build the circuit for a table of few qubits, which takes up to about 2**width CNOTs."""
    ops = _prepare_in_order(_whole_weights(table), width, most_gates=inf)
    assert ops is not None, "the limit on boards keeps the parents few enough"
    return ops


def _whole_weights(table: Mapping[int, Fraction]) -> Weights:
    scale = lcm(*(chance.denominator for chance in table.values()))
    return {row: int(chance * scale) for row, chance in table.items()}


def _prepare_in_order(weights: Weights, width: int, *, most_gates: float) -> list[Op] | None:
    """Rotate each qubit in turn, conditioned on earlier ones. Return None if that passes `most_gates` CNOTs."""
    ops: list[Op] = []
    copied_from = _two_ended_chains(weights, width)
    for qubit in range(width):
        angles = _angles(weights, qubit, given=2**qubit - 1)
        parents = [copied_from[qubit]] if qubit in copied_from else _fewest_parents(angles, range(qubit))
        if len(parents) > MOST_PARENTS:
            return None
        ops += multiplexed_rotation(angles, parents, qubit)
        if cost(ops)[0] > most_gates:
            return None
    return ops


def _two_ended_chains(weights: Weights, width: int) -> dict[int, int]:
    """For each qubit of a long run of copies, the one to copy. Growing at both ends halves a chain's depth.

    A tree would be shallower still, but a chain fits a device's couplers without swaps.
    """
    first = next(iter(weights))
    copies: dict[tuple[int, ...], list[int]] = {}
    for qubit in range(width):
        copies.setdefault(tuple((row ^ first) >> qubit & 1 for row in weights), []).append(qubit)
    chains = (chain for chain in copies.values() if len(chain) >= _LONG_CHAIN)
    return {qubit: source for chain in chains for source, qubit in zip(chain, chain[2:], strict=False)}


def _prepare_by_merging(weights: Weights, *, most_gates: int) -> list[Op] | None:
    """Build the circuit from its end, undoing one step at a time. Return None if it passes `most_gates` CNOTs."""
    ops: list[Op] = []
    while qubits := list(ones(reduce(or_, weights))):
        step = _last_step(weights, qubits)
        if step is None:
            return None
        ops = step.ops() + ops
        if cost(ops)[0] > most_gates:
            return None
        weights = step.before
    return ops


def _last_step(weights: Weights, qubits: list[int]) -> _RotationStep | None:
    """Choose a cheap last step: one that brings in a whole qubit or, if all those are costly, a single row."""
    tries = max(4, _SEARCH_EFFORT // (len(weights) * len(qubits)))
    splits = list(islice(_splits(weights), tries))
    steps = []
    for qubit, targets in [*((qubit, 0) for qubit in qubits[::-1][:tries]), *splits]:
        steps.append(_qubit_step(weights, qubits, qubit, targets))
        if steps[-1].estimated_cost <= 1:
            break
    if len(weights) <= _FEW_ROWS and all(len(step.parents) > 2 for step in steps):
        steps += [_row_step(weights, qubits, qubit, targets) for qubit, targets in splits]

    def cost_of_progress(step: _RotationStep) -> float:
        rows_gained = 1 - len(step.before) / len(weights)
        qubits_gained = 1 / len(qubits) if step.from_zero else 0
        return step.estimated_cost / (rows_gained + qubits_gained)

    return min((step for step in steps if len(step.parents) <= MOST_PARENTS), key=cost_of_progress, default=None)


def _splits(weights: Weights) -> Iterator[tuple[int, int]]:
    """The bits in which two rows differ, as a qubit to turn and targets to flip. Short and common ones come first."""
    counts = Counter(a ^ b for a in sorted(weights)[-_SAMPLED_ROWS:] for b in weights if a != b)

    def rank(bits: int) -> tuple[int, int, int]:
        return bits.bit_count(), -counts[bits], -bits

    for bits in sorted(counts, key=rank):
        for qubit in list(ones(bits))[::-1][:2]:
            yield qubit, bits ^ (1 << qubit)


def _qubit_step(weights: Weights, qubits: list[int], qubit: int, targets: int) -> _RotationStep:
    """The step before which `qubit` is 0 in every row."""
    turned = _undo_cnots(weights, qubit, targets)
    others = ~(1 << qubit)
    before: Counter[int] = Counter()
    for row, weight in turned.items():
        before[row & others] += weight
    angles = _angles(turned, qubit, given=others)
    parents = _fewest_parents(angles, [other for other in qubits if other != qubit])
    return _RotationStep(qubit, targets, angles, parents, before, from_zero=True)


def _row_step(weights: Weights, qubits: list[int], qubit: int, targets: int) -> _RotationStep:
    """The step that splits one row in two, and turns no other."""
    before = _undo_cnots(weights, qubit, targets)
    bit = 1 << qubit
    row = next(row for row in before if not row & bit and row | bit in before)
    angles = {other & ~bit: 0.0 for other in before}
    angles[row] = _angle(before[row], before[row | bit])
    before[row] += before.pop(row | bit)
    parents = _fewest_parents(angles, [other for other in qubits if other != qubit])
    return _RotationStep(qubit, targets, angles, parents, before, from_zero=False)


def _undo_cnots(weights: Weights, control: int, targets: int) -> dict[int, int]:
    return {row ^ targets if row >> control & 1 else row: weight for row, weight in weights.items()}


def _angles(weights: Weights, qubit: int, *, given: int) -> Angles:
    """For each value of the qubits in the mask `given`, the turn that gives this one its chance of being 1."""
    split: dict[int, list[int]] = {}
    for row, weight in weights.items():
        split.setdefault(row & given, [0, 0])[row >> qubit & 1] += weight
    return {value: _angle(zero, one) for value, (zero, one) in split.items()}


def _angle(zero: int, one: int) -> float:
    return 2 * asin(sqrt(one / (zero + one)))


def _fewest_parents(angles: Angles, candidates: Sequence[int]) -> list[int]:
    return min(find_parents(angles, candidates), find_parents(angles, candidates[::-1]), key=len)
