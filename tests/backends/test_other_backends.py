"""A user's own Qiskit BackendV2 as the backend."""

import gc
from pathlib import Path

import pytest
from qiskit.circuit.library import CZGate, RXGate, RXXGate, RYGate, RZGate, iSwapGate
from qiskit.providers import JobStatus
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error

import qhw
from qhw.backends.qiskit_backend import service, targets
from tests.backends.vendors import THETA, Vendor, as_in_a_new_process
from tests.support import AUTHORS_SAMPLE, CASE_FILES, SECOND_CHANCE, assert_fits, legal_cases


def noisy_aer(error=0.01):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(error, 2), ["cx"])
    noise.add_all_qubit_readout_error(ReadoutError([[1 - error, error], [error, 1 - error]]))
    return AerSimulator(noise_model=noise)


def fake_fez():
    from qiskit_ibm_runtime.fake_provider import FakeFez

    backend = FakeFez()
    backend.sim = noisy_aer()  # Qiskit takes over 20 s to build the noise model of all 156 qubits
    backend.set_options(noise_model=backend.sim.options.noise_model)
    return backend


def small_cases(per_file):
    """Aer takes a state vector for each noisy shot, so the widest games are left out."""
    chosen = []
    for file in CASE_FILES:
        narrow = (
            case for case in legal_cases(file) if all(c.num_qubits <= 9 for c in qhw.compile(case["game"]).values())
        )
        chosen += [case for case, _ in zip(narrow, range(per_file), strict=False)]
    return chosen


@pytest.fixture(autouse=True)
def _fresh_and_quick(monkeypatch):
    as_in_a_new_process()
    monkeypatch.setattr("qhw.execution.device_run._FIRST_POLL_SECONDS", 0.01)


@pytest.mark.parametrize("make", [lambda: GenericBackendV2(10, seed=1), fake_fez, noisy_aer])
def test_simulators_run_the_cases_and_are_labelled_as_such(cli, make):
    cases = small_cases(3)
    result = qhw.run([case["game"] for case in cases], backend=make(), yes=True, shots=48, seed=1)
    assert (result.origin, result.qpu_seconds) == ("simulated", 0)
    assert 0 < sum(game.impossible for game in result.games) < 0.25 * 48 * len(cases)
    for case, game in zip(cases, result.games, strict=True):
        assert set(game.filtered.boards) <= set(case["boards"]), game.name
    cli("report", "latest", "--out", "r.html")
    cli("export", "latest", "--out", "t.csv")
    outputs = [cli(command, "latest").out for command in ("show", "status", "compare")]
    for text in *outputs, Path("r.html").read_text():
        assert f"simulated on {result.backend}" in text
        assert "QPU time" not in text
    assert "(simulated)" in cli("runs").out
    assert f"{result.backend},simulated" in Path("t.csv").read_text()


@pytest.mark.parametrize(
    "make",
    [
        Vendor,
        lambda: Vendor(([RXGate(THETA), RYGate(THETA)], CZGate())),
        lambda: Vendor(([RXGate(THETA), RZGate(THETA)], iSwapGate())),
        lambda: noisy_aer(0),
    ],
)
def test_odd_gates_give_the_exact_answer(make):
    cases = small_cases(3)
    result = qhw.run([case["game"] for case in cases], backend=make(), yes=True, shots=200, pack=1, seed=1)
    for case, game in zip(cases, result.games, strict=True):
        assert game.impossible == 0, game.name
        assert_fits(game.boards, case["boards"], game.name)


def test_if_blocks_rounds_and_twirling_are_translated_too():
    settings = {"feed_forward": True, "twirl": True, "mitigate": True, "rounds": 2, "shots": 64}
    (game,) = qhw.run(AUTHORS_SAMPLE, backend=noisy_aer(0), yes=True, **settings).games
    assert (game.shots, game.impossible) == (64, 0)


def test_a_wrong_translation_and_gates_that_cannot_serve_are_refused(monkeypatch):
    with pytest.raises(qhw.InputError, match="Qiskit cannot make"):
        qhw.estimate(SECOND_CHANCE, backend=Vendor(([RXGate(THETA)], RXXGate(THETA))))
    monkeypatch.setattr(targets, "transpile", lambda circuit, **_: circuit.copy_empty_like())
    backend = Vendor()
    with pytest.raises(qhw.InputError, match="Qiskit cannot make"):
        qhw.run(SECOND_CHANCE, backend=backend, yes=True)
    assert not backend.sent


def test_compile_gives_the_backends_own_gates():
    (circuit,) = qhw.compile(SECOND_CHANCE, backend=Vendor()).values()
    assert {"r", "rxx", "measure"} <= set(circuit.count_ops()) <= {"r", "rz", "rxx", "measure", "reset"}


def test_a_remote_backend_needs_a_yes_and_gets_no_invented_bill(cli):
    backend = Vendor(max_circuits=1)
    games = [SECOND_CHANCE, AUTHORS_SAMPLE]
    assert "cannot tell what qiskit:vendor_q_1 charges" in qhw.estimate(games, backend=backend).warnings[-1]
    with pytest.raises(qhw.InputError, match=r"send 2 jobs .* yes=True"):
        qhw.run(games, backend=backend, pack=1)
    assert not backend.sent
    result = qhw.run(games, backend=backend, pack=1, shots=20, yes=True)
    assert (result.origin, result.qpu_seconds, result.bill, len(backend.sent)) == ("hardware", None, "missing", 2)
    shown = cli("show", "latest").out
    assert "on qiskit:vendor_q_1, QPU time charged unknown" in shown
    assert "not final" not in shown
    assert "IBM" not in shown + cli("status", "latest").out


def test_a_seed_repeats_a_simulator_and_repeats_differ(cli):
    def boards(**settings):
        return qhw.run(AUTHORS_SAMPLE, backend=noisy_aer(), yes=True, shots=50, **settings).games[0].boards

    once = boards(seed=1)
    assert once == boards(seed=1) != boards(seed=2)
    assert boards(seed=1, repeats=2) != {board: 2 * count for board, count in once.items()}


def test_a_submitted_job_outlives_the_callers_hold_on_the_backend():
    run = qhw.submit(SECOND_CHANCE, backend=noisy_aer(), yes=True, shots=20)
    gc.collect()
    assert qhw.collect(run).games[0].shots == 20
    assert not service._sent


def test_a_job_whose_submission_fails_is_sent_again_only_on_request():
    backend = Vendor()
    backend.fault = ConnectionError("the line dropped")
    with pytest.raises(qhw.BackendError, match=r"may still run: .* the line dropped"):
        qhw.run(SECOND_CHANCE, backend=backend, yes=True, shots=20)
    backend.fault = None
    with pytest.raises(qhw.BackendError, match="retry_failed=True"):
        qhw.collect("latest")
    with pytest.raises(qhw.InputError, match="yes=True"):
        qhw.collect("latest", retry_failed=True)
    assert len(backend.sent) == 1
    assert qhw.collect("latest", retry_failed=True, yes=True).games[0].shots == 20
    assert len(backend.sent) == 2


@pytest.mark.parametrize("state", [JobStatus.QUEUED, JobStatus.DONE])
def test_another_process_says_what_it_cannot_resume(cli, state):
    first, second = Vendor(), Vendor()
    first.state = state
    qhw.submit(SECOND_CHANCE, backend=first, yes=True, shots=20)
    as_in_a_new_process()
    assert "another Python process sent it" in cli("collect", "latest", code=1).err
    assert "is a Python object" in cli("collect", "latest", "--retry-failed", "--yes", code=2).err
    with pytest.raises(qhw.BackendError, match="may still run"):
        qhw.collect("latest", backend=second)
    with pytest.raises(qhw.InputError, match="this is qiskit:aer_simulator"):
        qhw.collect("latest", backend=AerSimulator())
    assert not second.sent
    assert qhw.collect("latest", backend=second, retry_failed=True, yes=True).games[0].shots == 20


def test_another_process_fetches_a_job_that_the_backend_can_retrieve():
    first, second = Vendor(), Vendor()
    qhw.submit(SECOND_CHANCE, backend=first, yes=True, shots=20)
    as_in_a_new_process()
    second.retrieve_job = lambda job_id: {"1": first.sent[0]}[job_id]
    assert qhw.collect("latest", backend=second).games[0].shots == 20
    assert not second.sent


def test_a_simulation_that_fails_gives_its_reason():
    with pytest.raises(qhw.BackendError, match=r"(?s)failed: .*memory"):
        qhw.run(AUTHORS_SAMPLE, backend=AerSimulator(method="density_matrix", max_memory_mb=1), yes=True)


def test_what_is_no_usable_backend_is_refused(cli, ibm):
    from qiskit_ibm_runtime import QiskitRuntimeService

    for backend, said in (AerSimulator, "not the class AerSimulator"), (5, "not int"):
        with pytest.raises(qhw.InputError, match=said):
            qhw.run(SECOND_CHANCE, backend=backend, yes=True)
    with pytest.raises(qhw.InputError, match='by its name, "ibm_hanoi"'):
        qhw.run(SECOND_CHANCE, backend=QiskitRuntimeService().backend("ibm_hanoi"), yes=True)
    assert "is a Python object" in cli("run", SECOND_CHANCE, "--backend", "qiskit:aer_simulator", code=2).err


def test_a_simulator_whose_target_has_no_errors_is_held_to_the_ideal_and_its_report_says_how_to_repeat_it():
    run = qhw.run(SECOND_CHANCE, backend=noisy_aer(), shots=2000, yes=True, seed=1).run
    assert "is not ideal" in qhw.compare(run)["runs"][0]["sentence"]
    page = qhw.report(run, out="r.html").read_text()
    assert "also predicts them" not in page
    assert "which no command can name" in page
