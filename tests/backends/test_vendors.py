"""The ways of other vendors' clients: what they are, what they refuse, and how they count."""

import csv
from contextlib import nullcontext
from functools import wraps
from json import JSONDecodeError
from pathlib import Path
from types import SimpleNamespace

import pytest
from qiskit.exceptions import QiskitError
from qiskit.providers import JobError, JobStatus
from qiskit.providers.basic_provider import BasicSimulator
from qiskit_aer import AerSimulator

import qhw
from tests.backends.vendors import (
    LikeBraket,
    LikeIonQ,
    Vendor,
    VendorJob,
    WrappedIonQ,
    as_in_a_new_process,
    goes_on_after_measuring,
)
from tests.support import ALL_NINE, AUTHORS_SAMPLE, CIRCUITS, SECOND_CHANCE, assert_fits

HALF_KING = CIRCUITS / "chess-half-king.yaml"
BRANCHES = CIRCUITS / "paper-table-1.yaml"


@pytest.fixture(autouse=True)
def _fresh():
    as_in_a_new_process()


def named(module, name, **attributes):
    return type(name, (Vendor,), {"__module__": module, "run": Vendor.run, **attributes})(name="default", qubits=2)


def with_fields(error, **fields):
    vars(error).update(fields)
    return error


@pytest.mark.parametrize(
    ("backend", "origin"),
    [
        (named("qiskit_braket_provider.providers.braket_backend", "BraketLocalBackend"), "simulated"),
        (named("qiskit_braket_provider", "BraketAwsBackend", _device=SimpleNamespace(type="SIMULATOR")), "simulated"),
        (named("qiskit_braket_provider", "BraketAwsBackend", _device=SimpleNamespace(type="QPU")), "hardware"),
        (named("iqm.qiskit_iqm.iqm_provider", "IQMFacadeBackend"), "simulated"),
        (named("iqm.qiskit_iqm.iqm_provider", "IQMBackend"), "hardware"),
        (Vendor(name="offline_simulator_noise", qubits=2), "simulated"),
        (BasicSimulator(), "simulated"),
    ],
)
def test_the_vendors_simulators_are_recognised(backend, origin):
    assert qhw.estimate(HALF_KING, backend=backend).hardware == (origin == "hardware")


def test_a_caller_settles_a_guess_but_cannot_pass_a_simulator_off_as_hardware():
    result = qhw.run(HALF_KING, backend=Vendor(), origin="simulated", yes=True, shots=9)
    assert (result.origin, result.qpu_seconds) == ("simulated", 0)
    result = qhw.run(HALF_KING, backend=Vendor(name="mockingbird"), origin="hardware", yes=True, shots=9)
    assert (result.origin, result.qpu_seconds) == ("hardware", None)
    for backend, origin in (AerSimulator(), "hardware"), ("fake_fez", "hardware"), ("ibm_fez", "simulated"):
        with pytest.raises(qhw.InputError, match=f"cannot be stored as {origin}"):
            qhw.run(HALF_KING, backend=backend, origin=origin, yes=True)


def test_all_the_examples_run_where_measurements_must_come_last(cli):
    examples = sorted(CIRCUITS.glob("*.yaml"))
    result = qhw.run(examples, backend=LikeBraket(), yes=True, shots=200, pack=1)
    for example, game in zip(examples, result.games, strict=True):
        assert (game.shots, game.impossible) == (200, 0), game.name
        assert_fits(game.verdicts, qhw.exact(example)[0].verdicts, game.name)
        assert any("deferred" in note for note in game.notes) == (game.rules != "chess"), game.name


def test_deferring_goes_with_the_other_settings_and_refuses_what_it_cannot_do(cli):
    backend = LikeBraket(qubits=12)
    settings = {"verify": True, "twirl": True, "mitigate": True, "rounds": "auto", "shots": 32}
    (game,) = qhw.run(SECOND_CHANCE, backend=backend, yes=True, **settings).games
    assert (game.shots, game.impossible) == (32, 0)
    assert "deferred" in cli("compare", "latest").out
    for game, settings, cause in [
        (ALL_NINE, {}, "only at the end of a circuit, so the game needs 17 qubits, and there are 12"),
        (HALF_KING, {"rounds": 2}, "so it plays one round"),
    ]:
        with pytest.raises(qhw.InputError, match=cause):
            qhw.run(game, backend=backend, yes=True, **settings)
    assert len(backend.sent) == 1
    assert qhw.run(AUTHORS_SAMPLE, backend=LikeBraket(), yes=True, shots=32, feed_forward=True).games[0].impossible == 0


@pytest.mark.parametrize(("make", "jobs"), [(LikeIonQ, 3), (WrappedIonQ, 1)])
def test_a_circuit_with_a_mid_circuit_measurement_goes_alone(make, jobs):
    backend = make()
    run = qhw.submit([SECOND_CHANCE, HALF_KING, AUTHORS_SAMPLE], backend=backend, yes=True, shots=20, pack=1)
    as_in_a_new_process()
    assert [(game.shots, game.impossible) for game in qhw.collect(run, backend=backend).games] == [(20, 0)] * 3
    assert (len(qhw.status(run)["jobs"]), len(backend.sent)) == (jobs, 3)


def test_ionq_really_takes_a_second_measurement():
    backend = LikeIonQ()
    qhw.run(HALF_KING, backend=backend, yes=True, shots=8, verify=True)
    assert goes_on_after_measuring(*backend.inputs)


def test_a_job_whose_sending_broke_off_sends_only_the_rest():
    backend, settings = LikeIonQ(), {"mitigate": True, "shots": 8}
    assert "it gets 2 jobs in all" in qhw.estimate(SECOND_CHANCE, backend=backend, **settings).warnings[0]
    backend.run = lambda *given, **options: 1 / 0 if backend.sent else LikeIonQ.run(backend, *given, **options)
    with pytest.raises(qhw.BackendError, match=r"may still run: .* the rest of a job, after 1: ZeroDivisionError"):
        qhw.run(SECOND_CHANCE, backend=backend, yes=True, **settings)
    del backend.run
    assert qhw.collect("latest", retry_failed=True, yes=True).games[0].shots == 8
    assert len(backend.sent) == 2


@pytest.mark.parametrize(
    ("off_by", "settings", "shots"),
    [
        ((-2,), {"pack": 2}, [38, 38]),
        ((3, -1), {"pack": 1}, [43, 39]),
        ((-1,), {"pack": 2, "rounds": 2, "repeats": 2}, [76, 76]),
    ],
)
def test_rounded_counts_are_kept_with_a_note(off_by, settings, shots):
    result = qhw.run([SECOND_CHANCE, HALF_KING], backend=LikeIonQ(off_by), yes=True, **{"shots": 40} | settings)
    assert [game.shots for game in result.games] == (shots or [80 - result._plan.variants] * 2)
    assert not any(game.impossible for game in result.games)
    assert any("do not add up" in note for note in result.notes)


def test_rounded_counts_go_through_every_command(cli, monkeypatch, tmp_path):
    result = qhw.run([HALF_KING, BRANCHES], backend=LikeIonQ((-3,)), yes=True, shots=40, pack=1, seed=1)
    assert result.games[0].shots == 37
    cli("export", "latest", "--out", "run.qhw")
    cli("report", "latest", "--out", "page.html")
    for text in cli("show", "latest").out, cli("compare", "latest").out, Path("page.html").read_text():
        assert "off by up to 3" in " ".join(text.split())
    cli("export", "latest", "--per", "shot", "--out", "shots.csv")
    with Path("shots.csv").open() as file:
        assert len(list(csv.DictReader(file))) == sum(game.shots for game in result.games)


def test_a_live_game_gets_a_fair_outcome_from_counts():
    backend = LikeIonQ((-1,), qubits=3)
    games = [qhw.Game("q3t", moves=["measure 5"], finish=False, backend=backend, yes=True, seed=n) for n in range(12)]
    assert len({tuple(game.moves) for game in games}) == 2


@pytest.mark.parametrize(
    ("error", "is_rejected"),
    [
        (ValueError("not this"), True),
        (JobError("not this"), True),
        (with_fields(QiskitError("not this"), status_code=403), True),
        (with_fields(QiskitError("not this"), status_code=500), False),
        (with_fields(QiskitError("not this"), _cause=TimeoutError()), False),
        (JSONDecodeError("not this", "", 0), False),
        (KeyError("not this"), False),
    ],
)
def test_a_rejected_job_is_not_said_to_be_running_and_none_is_sent_again_unasked(cli, error, is_rejected):
    backend = Vendor(qubits=2)
    backend.fault = error
    for attempt in lambda: qhw.run(HALF_KING, backend=backend, yes=True, shots=8), lambda: qhw.collect("latest"):
        with pytest.raises(qhw.BackendError, match="not this") as raised:
            attempt()
        assert ("may still run" in str(raised.value)) != is_rejected
    assert len(backend.sent) == 1
    assert (raised.value.result.qpu_seconds == 0) == is_rejected


@pytest.mark.parametrize(("status", "posts"), [(502, 1), (429, 2)])
def test_a_post_is_repeated_only_if_it_cannot_have_made_a_job(monkeypatch, status, posts):
    backend, attempts = LikeIonQ(qubits=2), []

    def post(_, *given, **options):
        attempts.append(given)
        if len(attempts) == 1:
            raise with_fields(QiskitError("not now"), _cause=with_fields(QiskitError(), status_code=status))
        return LikeIonQ.run(backend, *given, **options)

    @wraps(post)
    def post_again(*given, **options):
        try:
            return post(*given, **options)
        except QiskitError:
            return post(*given, **options)

    backend.client = type("Client", (), {"submit_job": post_again})()
    backend.run = lambda *given, **options: backend.client.submit_job(*given, **options)
    monkeypatch.setattr("qhw._util.timeouts.Clock.sleep", lambda *_: None)
    with pytest.raises(qhw.BackendError, match="may still run") if posts == 1 else nullcontext():
        qhw.run(HALF_KING, backend=backend, yes=True, shots=8)
    assert (len(attempts), vars(backend.client)) == (posts, {})


def raise_once(job):
    if not vars(job).get("has_raised"):
        job.has_raised = True
        raise JobError("too many gates")
    return JobStatus.ERROR


@pytest.mark.parametrize(
    "methods",
    [{"status": raise_once, "result": lambda _: None}, {"error_message": lambda _: "too many gates"}],
)
def test_a_failed_job_keeps_its_reason(cli, monkeypatch, methods):
    for name, method in methods.items():
        monkeypatch.setattr(VendorJob, name, method, raising=False)
    backend = Vendor(qubits=2)
    backend.state = JobStatus.ERROR
    with pytest.raises(qhw.BackendError, match=r"failed: .*too many gates"):
        qhw.run(HALF_KING, backend=backend, yes=True, shots=8)
    as_in_a_new_process()
    assert "too many gates" in qhw.status("latest")["jobs"][0]["reason"]
    assert "too many gates" in cli("show", "latest", code=1).out
