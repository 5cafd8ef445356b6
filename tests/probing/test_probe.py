"""`qhw probe`, through IBM's client and the stand-in, and what later runs make of it."""

import csv
import time
from types import SimpleNamespace

import pytest
from qiskit.providers.fake_provider import GenericBackendV2

import qhw
from qhw.program.ops import used_qubits
from qhw.store.store import Store
from tests.backends.vendors import LikeBraket
from tests.support import ALL_NINE, AUTHORS_SAMPLE, KINGSTON, SECOND_CHANCE, SMALL_DEVICE, qqq

HANOI = {"backend": "ibm_hanoi", "yes": True, "seed": 1}
PASSED = {"bit_order": True, "measure_2": None, "reset": True, "if_else": True, "rounds": True, "bill": True}


def qubits_of(run="latest"):
    with Store() as store:
        return used_qubits(op for slot in store.plan(run).slots for op in slot.ops)


def test_rogues_are_named_and_the_next_runs_avoid_them(cli, ibm):
    qhw.run(ALL_NINE, backend="fake_kingston", shots=1)
    misreading, precessing = qubits_of()[1], qubits_of()[5]
    ibm.misreads, ibm.detunings = {misreading: (0.26, 0.12)}, {precessing: -60_000}

    shown = cli("probe", *KINGSTON, "--shots", 4096, "--key", "monday")
    probe = cli("show", "latest", "--json").json
    assert (len(ibm.jobs), ibm.seconds_used, probe["qpu_seconds"]) == (2, 9, 9)
    assert probe["checks"] == PASSED | {"measure_2": True}
    assert (probe["suspects"], probe["suspect_couplers"]) == (sorted([misreading, precessing]), [])
    qubits = {each["qubit"]: each for each in probe["qubits"]}
    assert qubits[misreading]["readout_0"]["low"] < 0.26 < qubits[misreading]["readout_0"]["high"]
    assert qubits[misreading]["readout_1"]["value"] == pytest.approx(0.12, abs=0.02)
    assert [qubit for qubit, each in qubits.items() if each.get("precession_hz")] == [precessing]
    assert qubits[precessing]["precession_hz"] == pytest.approx(-60_000, rel=0.03)
    assert f"[{misreading:3}]" in shown.out

    result = qhw.run(ALL_NINE, backend="ibm_kingston", yes=True)
    assert not {misreading, precessing} & set(qubits_of())
    assert result.games[0].impossible == 0
    assert probe["run"] in " ".join(result.notes)

    ignoring = qhw.run(ALL_NINE, backend="ibm_kingston", yes=True, probe=False)
    assert ignoring.games[0].impossible_share.value > 0.15
    assert probe["run"] not in " ".join(ignoring.notes)
    # On the same qubits, the probe's figures foretell what the calibration does not.
    again = qhw.run(ALL_NINE, backend="ibm_kingston", yes=True, layout_from=ignoring.run)
    assert all(f"qubit {each}" in again.games[0].warnings[0] for each in (misreading, precessing))
    assert not result.games[0].warnings
    assert "Placed" not in " ".join(again.notes)
    impossible = [qhw.compare(each.run)["runs"][0]["batch"]["impossible"] for each in (ignoring, again)]
    assert impossible[0]["predicted"] < impossible[0]["observed"]["low"] - 0.05
    assert impossible[1]["predicted"] == pytest.approx(impossible[1]["observed"]["value"], abs=0.05)

    simulated = qhw.run(ALL_NINE, calibration="monday", layout_from=ignoring.run)
    assert (simulated.backend, simulated.origin) == ("fake_kingston", "simulated")
    assert simulated.games[0].impossible_share.value > 0.15


@pytest.mark.parametrize(
    ("fault", "value", "checks", "advice"),
    [
        ("ignored", {"reset"}, {"reset": False, "rounds": None}, "rounds=1"),
        ("ignored", {"if_else"}, {"if_else": False}, "feed_forward=False"),
        ("refused", {"reset"}, {"reset": False, "if_else": None, "rounds": None}, "deferred=True"),
        ("refused", {"delay"}, {}, None),
    ],
)
def test_a_fault_fails_its_own_check_and_leaves_the_other_results(ibm, fault, value, checks, advice):
    setattr(ibm, fault, value)
    ibm.misreads = {7: (0.2, 0.2)}
    probe = qhw.probe(**HANOI)
    assert (probe.checks, probe.suspects, probe.trusted) == (PASSED | checks, [7], True)
    if advice:
        (name,) = value
        assert advice in probe.explanations[name]
        assert "The fault is the chip's" in probe.explanations[name]
        game = qqq("teleport 1 9", "h 9", "measure 9", finish=False)
        warnings = qhw.estimate(game, backend="ibm_hanoi", feed_forward=True, rounds=2).warnings
        assert any(f"it needs {name}" in warning for warning in warnings)
    if fault == "refused":
        assert f'skip="{min(value)}"' in " ".join(probe.notes)
        assert qhw.probe(**HANOI, skip=value).state == "done"


def test_reversed_bits_neither_pass_nor_blame_a_qubit(cli, ibm, monkeypatch):
    ibm.reversed_bits = True
    earlier = qhw.run(AUTHORS_SAMPLE, **HANOI)
    assert qhw.compare(earlier.run)["runs"][0]["blame"]["avoid_qubits"]

    probe = qhw.probe(**HANOI)
    assert probe.checks == dict.fromkeys(PASSED) | {"bit_order": False, "bill": True}
    assert (probe.suspects, probe.figures, probe.trusted) == ([], (), False)
    assert "back to front. The fault is qhw's" in probe.explanations["bit_order"]

    later = cli("run", SECOND_CHANCE, *SMALL_DEVICE)
    assert later.err.count("come in a wrong order") == 2  # before the question, and with the result
    assert "are not used" in later.out
    for run in earlier.run, "latest":
        compared = qhw.compare(run)["runs"][0]
        assert compared["blame"]["suspects"] == compared["blame"]["leans"] == []
        assert "cannot be judged" in compared["sentence"]
    assert "cannot be trusted" in cli("estimate", SECOND_CHANCE, "--calibration", probe.run, code=2).err

    with monkeypatch.context() as patch:  # the fault is in the software, so it does not pass in a day
        patch.setattr("qhw.probing.recall._DAY_SECONDS", -1)
        assert "in a wrong order" in qhw.estimate(SECOND_CHANCE, backend="ibm_hanoi").warnings[0]

    ibm.reversed_bits = False
    assert qhw.probe(**HANOI).checks["bit_order"]
    assert not qhw.run(SECOND_CHANCE, **HANOI).games[0].warnings


def test_a_later_part_goes_by_the_checks_of_its_own_day(cli, ibm):
    games = [qqq(f"teleport 1 {to}", f"measure {to}", finish=False, name=f"to {to}") for to in (2, 3, 4)]
    qhw.submit(games, **HANOI, feed_forward=True, pack=1, shots=4000, spend=4, key="month")
    ibm.ignored = {"if_else"}
    qhw.probe(**HANOI, shots=128)
    assert '"to 3": it needs if_else' in cli("collect", "month", "--spend", 4, code=3).err
    assert [any("if_else" in each for each in game.warnings) for game in qhw.show("month").games[:2]] == [False, True]
    ibm.ignored, ibm.reversed_bits = set(), True
    reversing = qhw.probe(**HANOI, shots=128).run
    cli("collect", "month", "--spend", 4)
    assert f"run {reversing} showed that bits come in a wrong order" in cli("compare", "month").out


def test_a_wrong_bill_fails_its_check(ibm):
    ibm.on_request = lambda route: [job.update(_seconds=11) for job in ibm.jobs.values() if job["_seconds"]]
    probe = qhw.probe(**HANOI)
    assert probe.checks == PASSED | {"bill": False}
    assert "22 s were billed, for an estimate of 9 s" in probe.explanations["bill"]


def test_a_slow_device_takes_fewer_shots_and_one_job():
    estimate = qhw.probe(backend="fake_miami", estimate=True)
    assert (estimate.jobs, estimate.qpu_seconds, estimate.shots) == (1, 10, 172)


def test_a_probe_is_a_run_like_any_other(cli, acme, tmp_path, monkeypatch):
    assert "2 jobs" in cli("probe", "--backend", "acme_one", code=2).err  # for want of consent
    assert not acme.jobs
    acme.hold = True
    flags = "--backend", "acme_one", "--yes", "--key", "monday"
    cli("probe", *flags, "--timeout", 0, code=3)
    assert set(cli("show", "monday", "--json", code=3).json["checks"].values()) == {None}
    assert "is not collected" in qhw.estimate(SECOND_CHANCE, backend="acme_one").warnings[0]
    acme.hold = False
    probe = cli("probe", *flags, "--json").json
    assert (len(acme.jobs), probe["checks"]["bit_order"], probe["purpose"]) == (2, True, "probe")

    assert "a probe: done" in cli("status", "monday").out
    assert [run["is_probe"] for run in qhw.runs()] == [True]
    cli("report", "monday", "--out", "probe.html", "--plots", "plots", "--plot-format", "svg")
    assert "by the largest error of each" in (tmp_path / "probe.html").read_text()
    assert (tmp_path / "plots" / f"{probe['run']}-chip.svg").exists()
    cli("export", "monday", "--out", "probe.csv")
    rows = list(csv.DictReader((tmp_path / "probe.csv").open()))
    assert sum(row["figure"] == "coupler" for row in rows) == len(probe["couplers"]) > 0
    result = qhw.show("monday")
    assert len(result.to_pandas()) == len(rows)
    assert "<svg" in result._repr_html_()
    assert "is a probe" in cli("show", "monday", "--predicted", code=2).err

    cli("export", "monday", "--out", "probe.qhw")
    cli("delete", "monday", "--yes")
    assert qhw.estimate(SECOND_CHANCE, backend="acme_one").probe is None
    (run,) = qhw.import_runs("probe.qhw")
    assert "was imported, so" in cli("show", run).out
    assert cli("show", run, "--json").json["qubits"] == probe["qubits"]
    assert qhw.estimate(SECOND_CHANCE, backend="acme_one").probe is None  # a colleague's is used only if it is named
    assert qhw.estimate(SECOND_CHANCE, backend="acme_one", calibration=run).probe == run


def test_calibration_takes_a_run_with_mitigate(cli, ibm, write):
    ibm.readout_error = 0.05
    plain, mitigated = (qhw.run(ALL_NINE, **HANOI, mitigate=each).run for each in (False, True))
    same_qubits = {"backend": "ibm_hanoi", "layout_from": plain}
    config = write(f"calibration: {mitigated}", "configs/measured.yaml")
    published, measured = (qhw.estimate(ALL_NINE, **same_qubits, config=each) for each in (None, config))
    assert published.expected_error < 0.25 < 0.5 < measured.expected_error
    run = qhw.run(ALL_NINE, **same_qubits, yes=True, config=config).run
    impossible = qhw.compare(run)["runs"][0]["batch"]["impossible"]
    assert impossible["predicted"] == pytest.approx(impossible["observed"]["value"], abs=0.06)

    simulated = qhw.probe(backend="ibm_hanoi", simulate=True).run
    assert qhw.estimate(ALL_NINE, backend="ibm_hanoi").probe is None
    assert qhw.estimate(ALL_NINE, backend="ibm_hanoi", simulate=True).probe == simulated
    for run, backend, cause in [
        (plain, "ibm_hanoi", "measured no errors"),
        (simulated, "ibm_hanoi", "was simulated"),
        (mitigated, "fake_manila", "was on ibm_hanoi"),
        (mitigated, "ideal", "has no chip"),
        ("20200101-abcdef", "ibm_hanoi", "no stored run matches"),
    ]:
        assert cause in cli("estimate", ALL_NINE, "--backend", backend, "--calibration", run, code=2).err


def test_simulators_without_a_chip_are_probed_too():
    ideal, classical = qhw.probe(), qhw.probe(backend="classical")
    assert ideal.checks == classical.checks == PASSED | {"bill": None}
    assert (ideal.suspects, len(classical.suspects), len(classical.suspect_couplers)) == ([], 8, 7)


@pytest.mark.parametrize(
    "backend", [LikeBraket(qubits=10), GenericBackendV2(5, control_flow=True, seed=1)], ids=lambda each: each.name
)
def test_so_is_any_qiskit_backend(backend):
    probe = qhw.probe(backend=backend, yes=True, shots=200, seed=1)
    has_more = "reset" in backend.operation_names
    assert probe.checks == PASSED | {"bill": None} | dict.fromkeys(("reset", "if_else", "rounds"), has_more or None)
    assert (probe.suspects, len({figure.qubits for figure in probe.figures if figure.name == "readout_0"})) == (
        [],
        backend.num_qubits,
    )
    result = qhw.run(SECOND_CHANCE, backend=backend, yes=True, shots=100, copies=2, seed=1)
    assert probe.run in result.notes[0]
    assert [copy.shots for copy in result.games[0].copies] == [100, 100]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"skip": "rest"}, 'did you mean "reset"'),
        ({"twirl": True}, "takes no twirl"),
        ({"avoid_qubits": "0-4"}, "no working qubit left"),
        ({"avoid_qubits": "9"}, "has no qubit 9"),
    ],
)
def test_a_bad_request_stores_nothing(arguments, cause):
    with pytest.raises(qhw.InputError, match=cause):
        qhw.probe(backend="fake_manila", **arguments)
    assert not qhw.runs()


def test_the_figures_last_for_a_day(cli, monkeypatch):
    manila = {"backend": "fake_manila"}
    probe, now = qhw.probe(**manila).run, time.time()
    qhw.probe(**manila, noise_scale=5)  # this is of another chip, in effect
    monkeypatch.setattr("qhw.probing.recall.time", SimpleNamespace(time=lambda: now + 23 * 3600))
    assert probe in cli("estimate", SECOND_CHANCE, "--backend", "fake_manila").out
    monkeypatch.setattr("qhw.probing.recall.time", SimpleNamespace(time=lambda: now + 25 * 3600))
    assert qhw.estimate(SECOND_CHANCE, **manila).probe is None
    assert qhw.estimate(SECOND_CHANCE, **manila, calibration=probe).probe == probe


def test_a_probe_that_is_collected_later_is_the_same_public_result():
    probe = qhw.probe(shots=16)
    collected = qhw.collect(probe.run)
    assert isinstance(collected, qhw.ProbeResult)
    assert collected.to_pandas().equals(probe.to_pandas())
