"""The wrong answers of each test on each qubit, and what can be told from so many."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from math import hypot
from typing import NamedTuple

import numpy as np

from qhw._util.intervals import Chance
from qhw.planning.plan import READOUT, Plan, Slot
from qhw.planning.scheduling import prepared_values
from qhw.program.bits import Bits
from qhw.store.store import Store, read_slot

Key = tuple[str, tuple[int, ...]]
"""A test and its qubits."""


class Count(NamedTuple):
    errors: int
    shots: int

    @property
    def share(self) -> float:
        return self.errors / self.shots


Counts = Mapping[Key, Count]

BACKWARDS: Key = "backwards", ()
"""All the bits of the readout tests, as if each circuit's had come in the reverse order."""


def count_errors(plan: Plan, store: Store, jobs: Iterable[int]) -> dict[Key, Count]:
    """Pooled over some collected jobs. The circuits of `mitigate` count as tests of readout."""
    sums: dict[Key, list[int]] = defaultdict(lambda: [0, 0])
    for job in (plan.jobs[number] for number in jobs):
        for slot in (slot for slot in plan.slots_of(job) if slot.game == READOUT):
            for key, wrong in _wrong_answers(slot, np.concatenate(list(read_slot(store, plan, job, slot)))):
                sums[key][0] += int(wrong.sum())
                sums[key][1] += wrong.size
    return {key: Count(*each) for key, each in sums.items() if each[1]}


def _wrong_answers(slot: Slot, bits: Bits) -> Iterator[tuple[Key, Bits]]:
    if slot.test in ("", "readout", "measure_2"):
        for bit, (qubit, gate), value in prepared_values(slot):
            yield (f"{'readout' if gate == 'measure' else gate}_{value}", (qubit,)), bits[:, bit] != value
            if gate == "measure":
                yield BACKWARDS, bits[:, -1 - bit] != value
        return
    last_bit = {op.qubits[0]: op.bit for op in slot.ops if op.bit is not None}
    if slot.test not in ("coupler", "rounds"):
        yield from (((slot.test, (qubit,)), bits[:, bit]) for qubit, bit in last_bit.items())
        return
    is_first = np.arange(len(bits)) % slot.rounds == 0
    for pair in dict.fromkeys(tuple(sorted(op.qubits)) for op in slot.ops if len(op.qubits) == 2):
        wrong = ~(bits[:, last_bit[pair[0]]] & bits[:, last_bit[pair[1]]])
        if slot.test == "coupler":
            yield ("coupler", pair), wrong
        else:
            yield from ((("first_round", pair), wrong[is_first]), (("later_rounds", pair), wrong[~is_first]))


def estimate(formula: Callable[..., float], counts: Sequence[Count], *, tail: float = 0.025) -> Chance:
    """A figure that follows from the shares of some counts, with limits that each miss it with the chance `tail`.

    Each share is moved to its own exact limits in turn, and the effects add in quadrature. That is the method of
    variance estimates recovery, which stays sound where errors are few.
    """
    shares = [count.share for count in counts]
    value, falls, rises = formula(*shares), [], []
    for index, count in enumerate(counts):
        ends = [formula(*shares[:index], end, *shares[index + 1 :]) for end in _clopper_pearson(count, tail)]
        falls.append(value - min(value, *ends))
        rises.append(max(value, *ends) - value)
    # Taking readout errors off can leave under 0 or over 1, which is luck and must not pull the other limit along.
    low, high = min(value, 1) - hypot(*falls), max(value, 0) + hypot(*rises)
    return Chance(*(min(max(each, 0.0), 1.0) for each in (value, low, high)))


def pool(*counts: Count) -> Count:
    return Count(sum(count.errors for count in counts), sum(count.shots for count in counts))


@lru_cache(maxsize=4096)
def _clopper_pearson(count: Count, tail: float) -> tuple[float, float]:
    from scipy.special import betaincinv

    errors, shots = count
    low = betaincinv(errors, shots - errors + 1, tail) if errors else 0.0
    high = betaincinv(errors + 1, shots - errors, 1 - tail) if errors < shots else 1.0
    return float(low), float(high)
