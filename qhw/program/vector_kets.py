"""What an observer knows of the state of a circuit that is not Clifford, as kets for each group of qubits.

The state is an array with an axis for each qubit, after one for all that the observer has missed. Measure all but two
qubits along directions in general position: those two are then left correlated if, and only if, the state does not
split between them. That finds the groups without trying every way to split them.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from qhw import limits
from qhw.program.gates import Matrix
from qhw.program.kets import MOST_KETS, MOST_TERMS, Ket, KnownGroup
from qhw.program.ops import Op, connected_groups, used_qubits
from qhw.program.state_vectors import TooLarge, follow

_NEGLIGIBLE = 1e-9
_MOST_MIXED_QUBITS = 8  # of a mixture whose kets are worked out

_DIRECTIONS = np.array([[1, (0.9 + 0.2 * (0.618 * n % 1)) * np.exp(1j * n**1.5)] for n in range(1, 65)])


def known_groups(ops: Sequence[Op], known: Mapping[int, int], *, qubits: int) -> list[KnownGroup]:
    """Split the state into its smallest independent groups, knowing only the `known` bits. Raises TooLarge."""
    ops = [*(Op("id", (qubit,)) for qubit in range(qubits)), *ops]  # these name the idle qubits
    groups = []
    for positions in connected_groups(ops, through_bits=True):
        joined = [ops[position] for position in positions]
        members, vectors = used_qubits(joined), list[Matrix]()
        for branches in follow(joined, known):
            if (len(vectors) + len(branches.bits)) << len(members) > limits.AMPLITUDES:
                raise TooLarge(f"its state has more than the limit of {limits.AMPLITUDES:,} amplitudes")
            vectors += list(branches.with_last(members).states.reshape(-1, *(2,) * len(members)))
        state = np.array(vectors)
        for places, entangled in _split(state):
            count, kets, weights = _mixture(_reduced(state, places))
            groups.append(KnownGroup(tuple(members[place] for place in places), entangled, count, kets, [], weights))
    return sorted(groups, key=lambda group: group.qubits)


def _reduced(state: Matrix, places: Sequence[int]) -> Matrix:
    """Vectors of the qubits at these places, as rows, once the others have been measured along their directions."""
    for place in reversed(range(state.ndim - 1)):
        if place not in places:
            zero, one = np.moveaxis(state, 1 + place, 0)
            state = zero + _DIRECTIONS[place, 1] * one
    reduced: Matrix = state.reshape(len(state), -1) / np.linalg.norm(state)
    return reduced


def _split(state: Matrix) -> Iterator[tuple[list[int], bool]]:
    """Yield the places of each group, and whether it is entangled."""
    group = [{place} for place in range(state.ndim - 1)]
    entangled: set[int] = set()
    for a, b in sorted(combinations(range(len(group)), 2), key=lambda pair: pair[1] - pair[0]):
        if b in group[a] and not entangled.isdisjoint(group[a]):
            continue
        vectors = _reduced(state, (a, b))
        pair = (vectors.T @ vectors.conj()).reshape(2, 2, 2, 2)
        if abs(pair - np.einsum("ajcj,ibid->abcd", pair, pair)).max() > _NEGLIGIBLE:
            joined = group[a] | group[b]
            group = [joined if place in joined else members for place, members in enumerate(group)]
            if np.linalg.eigvalsh(pair.swapaxes(1, 3).reshape(4, 4))[0] < -_NEGLIGIBLE / 10:  # Peres's test
                entangled.add(a)
    for place, members in enumerate(group):
        if place == min(members):
            yield sorted(members), not entangled.isdisjoint(members)


def _mixture(vectors: Matrix) -> tuple[int, list[Ket], tuple[float, ...]]:
    """How many orthogonal states the vectors mix, and those states with their chances, if they are few and short."""
    _, roots, states = np.linalg.svd(vectors, full_matrices=False)
    count, size = int((roots > _NEGLIGIBLE**0.5).sum()), vectors.shape[1]
    if count > MOST_KETS or (count > 1 and size > 2**_MOST_MIXED_QUBITS):
        return count, [], ()
    states = states[:count]
    if count > 1:  # equally likely states can be written in any basis, so tip the balance towards the simplest
        tipped = np.diag(roots[:count] ** 2) - 1e-11 * (states.conj() * np.arange(size)) @ states.T
        states = np.linalg.eigh(tipped)[1].T[::-1] @ states
    kets = [_ket(state, 1e-4 if count > 1 else _NEGLIGIBLE) for state in states]
    return count, kets if all(kets) else [], tuple((roots[:count] ** 2).tolist())


def _ket(vector: Matrix, least: float) -> Ket:
    """Write out a state with its first amplitude positive, or return nothing if it has too many terms."""
    terms = np.flatnonzero(abs(vector) > least)
    if len(terms) > MOST_TERMS:
        return {}
    amplitudes = (vector[terms] * abs(vector[terms[0]]) / vector[terms[0]]).round(12).tolist()
    texts = (format(term, f"0{len(vector).bit_length() - 1}b") for term in terms.tolist())
    return {text: value if value.imag else value.real for text, value in zip(texts, amplitudes, strict=True)}
