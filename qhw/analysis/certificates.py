"""From the shots of a `certify` run to a lower bound on each state's fidelity.

A state that passes all its stabilizers is the ideal one. So the fidelity is at least 1 less the sum, over the state's
circuits, of the share of shots that fail any stabilizer. No state that splits in two has a fidelity above 1/2 with an
entangled group, and no classical mixture has one above 1/2 with a lone superposition.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from math import sqrt

import numpy as np

from qhw.analysis.reconcile import Shots
from qhw.planning.plan import Plan
from qhw.program.bits import Bits, parity
from qhw.program.parts import Program
from qhw.program.witnesses import Witness

FALSE_CERTIFICATE_CHANCE = 0.05
CLASSICAL_FIDELITY = 0.5

_CHSH_PER_FIDELITY = 2 * sqrt(2)


@dataclass(frozen=True)
class Bound:
    value: float
    low: float  # its one-sided confidence limit


@dataclass(frozen=True)
class StateTest:
    witnesses: list[Witness]  # one for each basis
    shots: int  # in each basis
    failures: list[int]
    fidelity: Bound

    @property
    def certified(self) -> bool:
        return self.fidelity.low > CLASSICAL_FIDELITY

    @property
    def chsh(self) -> Bound | None:
        """For a pair: its two correlations add up to twice the bound, and the best CHSH is √2 times that sum."""
        if len(self.witnesses[0].wires) != 2:
            return None
        return Bound(_CHSH_PER_FIDELITY * self.fidelity.value, _CHSH_PER_FIDELITY * self.fidelity.low)


def level_for(plan: Plan) -> float:
    """Each state's share of the chance of a false certificate (Bonferroni), whichever games are being shown."""
    states = sum(len({Witness.of(part).state for part in program.parts}) for program in plan.programs)
    return FALSE_CERTIFICATE_CHANCE / max(states, 1)


def failing_shots(witness: Witness, raw: Bits) -> Bits:
    failed = np.zeros(len(raw), dtype=np.bool_)
    for mask, expected in witness.checks:
        failed |= parity(raw, mask) != bool(expected)
    return failed


def bound_fidelities(program: Program, chunks: Iterable[Shots], *, level: float) -> list[StateTest]:
    """Every shot counts, unfiltered and unmitigated, or the bound would be void. Without shots there are no tests."""
    witnesses = [Witness.of(part) for part in program.parts]
    shots: Counter[int] = Counter()
    failures: Counter[int] = Counter()
    for chunk in chunks:
        shots[chunk.part] += len(chunk.raw)
        failures[chunk.part] += int(failing_shots(witnesses[chunk.part], chunk.raw).sum())
    parts_of: dict[int, list[int]] = defaultdict(list)
    for part, witness in enumerate(witnesses):
        parts_of[witness.state].append(part)
    tests = []
    for parts in parts_of.values():
        if each := shots[parts[0]]:
            failed = [failures[part] for part in parts]
            tests.append(StateTest([witnesses[part] for part in parts], each, failed, _bound(failed, each, level)))
    return tests


def _bound(failures: list[int], shots: int, level: float) -> Bound:
    """Clopper and Pearson's limit on the mean failure rate. It holds for unequal rates too (Hoeffding, 1956)."""
    from scipy.special import betaincinv  # a plain run imports this module, and should not wait for SciPy

    failed, trials = sum(failures), shots * len(failures)
    most = float(betaincinv(failed + 1, trials - failed, 1 - level)) if failed < trials else 1.0
    return Bound(max(1 - failed / shots, 0.0), max(1 - len(failures) * most, 0.0))
