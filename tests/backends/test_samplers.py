"""Each sampler against exact density matrices, under noise so loud that losing any one kind of it shows."""

from collections import defaultdict
from functools import reduce
from itertools import product
from math import exp, sqrt
from random import Random

import numpy as np
import pytest
from qiskit.quantum_info import DensityMatrix, Kraus, Operator, Pauli

import qhw
from qhw.backends import aer_sampler, engines, sparse_sampler, stim_sampler
from qhw.backends.noise import Decay, Noise
from qhw.backends.simulation import simulation_seconds
from qhw.backends.trajectories import Trajectories
from qhw.devices.precession import Precession
from qhw.devices.snapshots import snapshot
from qhw.program.circuits import instruction
from qhw.program.clifford import is_feedback
from qhw.program.gates import GAME_GATES
from qhw.program.ops import Op, bit_count, compact, light_cone_order, used_qubits
from qhw.store.store import Store
from tests.support import ROOT, legal_cases

WIDE_CHESS = ROOT / "benchmarks" / "wide-chess.json"
ROTATIONS = (
    *(Op("ry", (0,), angles=(0.9,)), Op("x", (2,)), Op("sx", (1,)), Op("cz", (0, 1)), Op("rz", (1,), angles=(0.4,))),
    *(Op("sx", (1,)), Op("ecr", (1, 2)), Op("sx", (2,)), Op("cz", (1, 2)), Op("cx", (2, 0)), Op("swap", (0, 1))),
    *(Op("ry", (0,), angles=(0.5,)), *(Op("measure", (qubit,), bit=2 - qubit) for qubit in range(3))),
)
BRANCHES = (
    *(Op("h", (0,)), Op("h", (1,)), Op("cx", (1, 2)), Op("x", (3,)), Op("measure", (0,), bit=0)),
    *(Op("h", (1,), when=((0, 1),)), Op("h", (2,), when=((0, 1),)), Op("measure", (1,), bit=1)),
    *(Op("x", (2,), when=((1, 1),)), Op("cx", (3, 2), when=((0, 0), (1, 1))), Op("reset", (0,)), Op("cx", (0, 3))),
    *(Op("measure", (3,), bit=3), Op("measure", (2,), bit=2)),
)
KINDS = {
    "gates": lambda op: {"pauli_error": 0.04 * len(op.qubits)} if op.bit is None and op.gate != "reset" else {},
    "short T2": lambda op: {"decays": (Decay(0, 0.08, 0.2),)},
    "long T2": lambda op: {"decays": (Decay(len(op.qubits) - 1, 0.2, 0.14),)},
    "longest T2": lambda op: {"decays": (Decay(0, 0.2, 0.1),)},
    "no T1": lambda op: {"decays": (Decay(0, 0.0, 0.3),)},
    "no coherence": lambda op: {"decays": (Decay(0, 0.1, 100.0),)},
    "initial states": lambda op: {"flips_before": ((0, 0.2),)} if op.gate == "x" and not op.when else {},
    "resets": lambda op: {"flip_after": 0.2} if op.gate == "reset" else {},
    "guard bits": lambda op: {"early_readout_error": 0.2} if op.bit in (0, 1) else {},
}


def pauli_channel(chances):
    return Kraus([sqrt(chance) * Pauli(label).to_matrix() for label, chance in chances.items()])


def bit_flip(chance):
    return pauli_channel({"I": 1 - chance, "X": chance})


def relaxation(decay, *, twirled):
    if twirled:
        return pauli_channel({"I": 1 - sum(decay.paulis()), **dict(zip("XYZ", decay.paulis(), strict=True))})
    left, phase_flip = exp(-decay.over_t1), (1 - exp(decay.over_t1 / 2 - decay.over_t2)) / 2
    damping = Kraus([np.diag([1, sqrt(left)]), np.array([[0, sqrt(1 - left)], [0, 0]])])
    return damping.compose(pauli_channel({"I": 1 - phase_flip, "Z": phase_flip}))


def outcomes_of(op, noise, word, state):
    """The records that the op can leave, each with its state, whose trace is its probability."""
    played = all(word >> bit & 1 == value for bit, value in op.when)
    if op.bit is not None:
        for value, wrong in product((0, 1), repeat=2):
            chance = noise.early_readout_error if wrong else 1 - noise.early_readout_error
            yield (
                word | (value ^ wrong) << op.bit,
                chance * state.evolve(Operator(np.diag([1 - value, value])), op.qubits),
            )
        return
    if played:
        state = state.reset(op.qubits) if op.gate == "reset" else state.evolve(instruction(op), op.qubits)
    if played or is_feedback(op):
        identity, *errors = map("".join, product("IXYZ", repeat=len(op.qubits)))
        chances = {identity: 1 - noise.pauli_error} | dict.fromkeys(errors, noise.pauli_error / len(errors))
        state = state.evolve(pauli_channel(chances), op.qubits)
    yield word, state.evolve(bit_flip(noise.flip_after), op.qubits[:1])


def exact_chances(ops, noise, *, twirled=False):
    states = {0: DensityMatrix.from_label("0" * len(used_qubits(ops)))}
    for op, op_noise in zip(ops, noise, strict=True):
        outcomes = defaultdict(list)
        for word, state in states.items():
            for operand, chance in op_noise.flips_before:
                state = state.evolve(bit_flip(chance), [op.qubits[operand]])
            for new_word, new_state in outcomes_of(op, op_noise, word, state):
                outcomes[new_word].append(new_state)
        states = {word: reduce(DensityMatrix.__add__, parts) for word, parts in outcomes.items()}
        for decay in op_noise.decays:
            channel = relaxation(decay, twirled=twirled)
            states = {word: state.evolve(channel, [op.qubits[decay.operand]]) for word, state in states.items()}
    return np.array([states[word].trace().real for word in range(2 ** bit_count(ops))])


def assert_samples_exactly(sampler, ops, kind, *, shots):
    noise = [Noise(**KINDS[kind](op)) if kind else Noise() for op in ops]
    exact = exact_chances(ops, noise, twirled=sampler is stim_sampler)
    bits = sampler.sample(ops, noise, shots=shots, rng=np.random.default_rng(1))
    shares = np.bincount(bits @ 2 ** np.arange(bits.shape[1]), minlength=len(exact)) / shots
    tolerance = 4 * np.sqrt(np.abs(exact * (1 - exact)) / shots) + 1e-9
    assert (abs(shares - exact) <= tolerance).all()
    if kind:
        assert (abs(exact_chances(ops, [Noise()] * len(ops)) - exact) > 2 * tolerance).any(), "the noise must show"


@pytest.fixture
def sampler(request, monkeypatch):
    """The sparse sampler keeps these small states as whole vectors, unless it is told not to."""
    if request.param == "sparse":
        monkeypatch.setattr(sparse_sampler, "_state_sizes", lambda steps: (True, []))
    return {"stim": stim_sampler, "aer": aer_sampler}.get(request.param, sparse_sampler)


@pytest.fixture
def rows(monkeypatch):
    """How many states there are before each step of the sparse sampler."""
    counts, step = [], Trajectories.step
    monkeypatch.setattr(Trajectories, "step", lambda self, *op: counts.append(self.rows.max() + 1) or step(self, *op))
    return counts


@pytest.mark.parametrize("sampler", ["dense", "sparse", "aer"], indirect=True)
@pytest.mark.parametrize("kind", [None, "gates", "short T2", "long T2", "longest T2", "no T1", "initial states"])
def test_rotations_are_sampled_exactly(sampler, kind):
    assert_samples_exactly(sampler, ROTATIONS, kind, shots=40_000)


@pytest.mark.parametrize("sampler", ["dense", "sparse", "stim"], indirect=True)
@pytest.mark.parametrize("kind", [None, *KINDS])
def test_conditions_and_resets_are_sampled_exactly(sampler, kind):
    assert_samples_exactly(sampler, BRANCHES, kind, shots=40_000)


def random_noise(rng, op):
    operand, over_t1 = rng.randrange(len(op.qubits)), rng.uniform(0, 0.04)
    return Noise(
        pauli_error=0.01 * (op.bit is None and op.gate != "reset" and len(op.qubits) < 3),
        decays=(Decay(operand, over_t1, over_t1 * rng.uniform(0.5, 2)),),
        early_readout_error=0.05 * (op.bit == 0),
        precessions=(Precession(operand, rng.uniform(-0.5, 0.5), 0.0),),
    )


def random_gate(rng, qubits, when=()):
    """Any standard gate, on the first of these qubits."""
    name = rng.choice([name for name, gate in GAME_GATES.items() if gate.matrix and gate.qubits <= len(qubits)])
    gate = GAME_GATES[name]
    return Op(
        name, tuple(qubits[: gate.qubits]), angles=tuple(rng.uniform(-3, 3) for _ in range(gate.angles)), when=when
    )


def assert_alike(ours, theirs):
    """Every parity of the bits has the same mean in both."""
    masks = np.array(list(product((0, 1), repeat=ours.shape[1]))).T
    means = [(bits @ masks % 2).mean(axis=0) for bits in (ours, theirs)]
    spread = np.sqrt(means[0] * (1 - means[0]) * (1 / len(ours) + 1 / len(theirs)))
    assert (abs(means[0] - means[1]) <= 4 * spread).all()
    assert (abs(means[0] - 0.5) > 8 * spread)[1:].any(), "the bits must not be mere coins"


@pytest.mark.parametrize(("sampler", "seed"), [("dense", 0), ("dense", 1), ("sparse", 2)], indirect=["sampler"])
def test_random_noisy_circuits_of_any_gates_agree_with_aer(sampler, seed):
    rng = Random(seed)
    ops = [Op("ry", (qubit,), angles=(rng.uniform(0, 2),)) for qubit in range(3)]
    for bit in range(2):
        ops += [random_gate(rng, rng.sample(range(3), 3)) for _ in range(3)]
        ops += [Op("measure", (rng.randrange(3),), bit=bit), random_gate(rng, rng.sample(range(3), 3), ((bit, 1),))]
        ops += [Op("reset", (rng.randrange(3),), when=((0, 0),) * bit)]
    ops += [Op("measure", (qubit,), bit=2 + qubit) for qubit in range(3)]
    noise = [random_noise(rng, op) for op in ops]
    theirs = aer_sampler.sample(ops, noise, shots=1500, rng=np.random.default_rng(seed))
    assert_alike(sampler.sample(ops, noise, shots=20_000, rng=np.random.default_rng(seed)), theirs)


def test_twenty_entangled_qubits_agree_with_aer_on_each_few_of_their_bits():
    """Aer is given only what those bits depend on, which it can do in a moment."""
    rng = Random(1)
    ops = [Op("ry", (qubit,), angles=(rng.uniform(0.3, 1.3),)) for qubit in range(20)]
    ops += [Op("cry", (qubit, qubit + 1), angles=(1.0,)) for qubit in (*range(0, 19, 2), *range(1, 19, 2))]
    ops += [random_gate(rng, [qubit]) for qubit in range(20)]
    ops += [Op("measure", (qubit,), bit=qubit) for qubit in rng.sample(range(20), 20)]
    noise = [random_noise(rng, op)._replace(early_readout_error=0.0) for op in ops]
    ours = sparse_sampler.sample(ops, noise, shots=2000, rng=np.random.default_rng(1))
    for bits in (0, 1, 2), (9, 10), (17, 18, 19):
        kept = [position for position, op in enumerate(ops) if op.bit in (None, *bits)]
        cone = [kept[position] for position in sorted(light_cone_order([ops[position] for position in kept]))]
        few, columns = compact([ops[position] for position in cone])
        theirs = aer_sampler.sample(few, [noise[p] for p in cone], shots=20_000, rng=np.random.default_rng(1))
        assert_alike(ours[:, columns], theirs)


def test_aers_matrix_product_states_relax_as_a_density_matrix_does(monkeypatch):
    monkeypatch.setattr(engines, "_DENSE_QUBITS", 2)
    assert engines.aer_method(ROTATIONS, [Noise(0.1)] * len(ROTATIONS)) == "matrix_product_state"
    assert_samples_exactly(aer_sampler, ROTATIONS, "long T2", shots=2_000)


@pytest.mark.parametrize("sampler", ["dense", "sparse"], indirect=True)
def test_shots_that_outgrow_memory_are_taken_in_halves(sampler, rows, monkeypatch):
    monkeypatch.setattr(sparse_sampler, "_MOST_BYTES", 20_000)
    assert_samples_exactly(sampler, ROTATIONS, "gates", shots=20_001)
    assert len(rows) > 2 * len(ROTATIONS)
    assert max(rows) < 20_000 / 8


def test_shots_with_the_same_errors_share_a_state(rows):
    noise = [Noise(pauli_error=0.5 * (op.gate == "ecr")) for op in ROTATIONS]
    sparse_sampler.sample(ROTATIONS, noise, shots=10_000, rng=np.random.default_rng(1))
    assert 16 <= max(rows) <= 16 * 4  # the errors of one gate, times the outcomes of two measurements


def test_qubits_that_wait_in_a_rotated_basis_stay_sparse():
    targets = range(1, 31)
    ops = [Op("ry", (0,), angles=(1.0,)), *(Op("h", (target,)) for target in targets)]
    ops += [Op("cz", (0, target)) for target in targets] * 3
    ops += [Op("measure", (qubit,), bit=qubit) for qubit in (0, *targets)]
    noise = [Noise(decays=(Decay(len(op.qubits) - 1, 1e-4, 0.7e-4),)) for op in ops]
    assert sparse_sampler.work_of(ops, noise).shared_updates < 4 * sparse_sampler._SPARSE_WEIGHT * len(ops)


def test_stim_plays_each_shot_once_however_many_branches(monkeypatch):
    played = []
    play = stim_sampler._BranchingSampler._simulate

    def counting(self, branch, frames, start, end):
        played.append(len(branch.rows) * (end - start))
        play(self, branch, frames, start, end)

    monkeypatch.setattr(stim_sampler._BranchingSampler, "_simulate", counting)
    ops = [op for coin in range(6) for op in (Op("h", (coin,)), Op("measure", (coin,), bit=coin))]
    ops += [Op("x", (6,), when=((coin, 0),)) for coin in range(6)] + [Op("measure", (6,), bit=6)]
    bits = stim_sampler.sample(ops, [Noise()] * len(ops), shots=1000, rng=np.random.default_rng(1))
    assert len(np.unique(bits, axis=0)) == 64
    assert not (bits.sum(axis=1) % 2).any()
    assert sum(played) == 1000 * len(ops)


def test_wide_chess_runs_on_sparse_states_unless_aer_is_asked_for(cli):
    def run(game, *flags):
        document = cli("run", game, "--backend", "fake_kingston", "--seed", 1, "--json", *flags).json
        return document["simulator"], document["games"][0]["impossible"] / document["games"][0]["shots"]

    simulator, impossible = run(WIDE_CHESS)
    assert simulator == "sparse"
    assert "simulated on sparse state vectors" in cli("show", "latest").out
    assert run(WIDE_CHESS, "--simulator", "aer", "--shots", 150) == ("aer", pytest.approx(impossible, abs=0.12))
    assert impossible > 0.15
    small = next(case["game"] for case in legal_cases("chess") if case["game"]["name"] == "article-min-collapse")
    assert qhw.run(small, shots=10).simulator == "sparse"


def test_wide_chess_without_noise_gives_its_exact_boards():
    (game,), (exact,) = qhw.run(WIDE_CHESS, shots=20_000, seed=1).games, qhw.exact(WIDE_CHESS)
    shares = {board: count / 20_000 for board, count in game.boards.items()}
    assert shares == pytest.approx({board: float(chance) for board, chance in exact.boards.items()}, abs=0.012)


def test_the_cost_grows_with_the_shots_and_tells_the_simulators_apart():
    with Store() as store:
        plan = store.plan(qhw.run(WIDE_CHESS, backend="fake_kingston", shots=1).run)
    ops, device = plan.slots_by_game[0][0].ops, snapshot("fake_kingston")
    assert simulation_seconds(ops, device, 4096) < 2 < 20 < simulation_seconds(ops, device, 4096, engine="aer")
    assert simulation_seconds(ops, device, 10**8) > 60
