"""What a user and a maintainer are told when IBM refuses a job, or times it otherwise than qhw does."""

import json
import logging
import shlex
import zipfile

import pytest
from qiskit import qasm3

import qhw
from qhw.app.rehearsal import find_fault
from qhw.backends.ibm import service
from qhw.backends.provider import JobStatus
from qhw.execution.watcher import Watcher
from qhw.store.bundle_checks import validate_run
from qhw.store.bundles import read_bundle
from tests.standin import CRN, TOKEN
from tests.support import AUTHORS_SAMPLE, IN_MEMORY, KINGSTON, SECOND_CHANCE, SMALL_DEVICE, qqq

TELEPORT = qqq("zh 1", "h 1", "teleport 1 2", "teleport 2 3", "h 3", "measure 3", finish=False)
WITH_IF = 'OPENQASM 3; include "stdgates.inc"; qubit[2] q; bit[2] c; h q[0]; c[0] = measure q[0]; if (c[0]) x q[1]; '


def advised_flags(text):
    return shlex.split(text.partition("start a new run with ")[2].partition("\n")[0])


def test_a_refused_measure_2_is_answered_with_the_flag_that_gets_the_job_through(cli, ibm, write):
    ibm.refused, flags = {"measure_2"}, (write(TELEPORT), *KINGSTON, "--shots", 10)
    assert advised_flags(cli("run", *flags, code=1).err) == ["--no-measure-2"]
    assert cli("status", "latest", "--json").json["jobs"][0]["try_with"] == {"measure_2": False}
    assert advised_flags(cli("status", "latest").out) == ["--no-measure-2"]
    with pytest.raises(qhw.BackendError, match="start a new run with measure_2=False"):
        qhw.collect("latest")
    cli("run", *flags, "--no-measure-2")


@pytest.mark.parametrize(
    ("game", "flags", "name", "advice"),
    [
        (TELEPORT, "", "reset", "--deferred"),
        (TELEPORT, "--rounds 2", "reset", "--deferred --rounds 1"),
        (qqq("h 1", "measure 1", finish=False), "--rounds 2", "reset", "--rounds 1"),
        (TELEPORT, "--feed-forward", "if_else", "--no-feed-forward"),
        (WITH_IF + "c[1] = measure q[1];", "", "if_else", "--deferred"),
        (TELEPORT, "--feed-forward --dynamical-decoupling", "delay", "--no-dynamical-decoupling"),
    ],
)
def test_the_advised_flags_keep_the_named_instruction_out(cli, acme, write, game, flags, name, advice):
    def is_sent():
        *_, job = acme.jobs.values()
        return any(op.gate == name or (op.when and name == "if_else") for ops in job.submission.circuits for op in ops)

    file = write(game, "game.qasm" if isinstance(game, str) else "game.yaml")
    acme.endings = [JobStatus("failed", f"Error code 1517; The instruction '{name}' on qubits (0,) is not supported")]
    command = "run", file, *IN_MEMORY, "--shots", 4, *flags.split()
    assert advised_flags(cli(*command, code=1).err) == advice.split()
    assert is_sent()
    cli(*command, *advice.split())
    assert not is_sent()


@pytest.mark.parametrize(
    ("reason", "advice"),
    [
        ("Connection reset by peer", ""),
        ("if_else is not supported", ""),  # this job has none
        ("Mid-circuit measurements are not supported", "--deferred"),
        ("The repetition delay is too short", "--rep-delay-us 250"),
        ("The instruction cx on qubits ({}, {}) is not supported", "--avoid-qubits {},{},26"),
    ],
)
def test_advice_is_given_only_for_what_the_job_has(cli, acme, write, reason, advice):
    def fail(job):
        pair.extend(sorted(next(op.qubits for op in job.submission.circuits[0] if op.gate == "cx")))
        job.ending = JobStatus("failed", reason.format(*pair))

    acme.on_accept, pair = fail, []
    flags = "--shots", 4, "--rep-delay-us", 20, "--avoid-qubits", 26
    assert advised_flags(cli("run", write(TELEPORT), *IN_MEMORY, *flags, code=1).err) == advice.format(*pair).split()


def test_debug_logs_every_request_and_neither_key_nor_token(cli, ibm):
    routes = []
    ibm.on_request, ibm.broken, ibm.leak = routes.append, {"POST /jobs": 400}, f'"reset", {TOKEN} or eyJhbGci.eyJpYXQ.x'
    outcome = cli("run", AUTHORS_SAMPLE, *SMALL_DEVICE, "--shots", 10, "--debug", "--json", code=1)
    assert outcome.err.count(" HTTP/1.1") == len(routes)
    for wanted in (
        '/jobs HTTP/1.1" 400',
        "'max_execution_time': ",
        'for "reset", [API key] or [token];',
        "start a new run with --deferred",
    ):
        assert wanted in outcome.err
    assert TOKEN not in outcome.err
    assert "eyJ" not in outcome.err
    assert outcome.json["error"]["kind"] == "backend"
    assert "debug: " in cli("--debug", "backends").err
    assert "debug: " not in cli("backends").err
    assert not logging.getLogger("urllib3.connectionpool").handlers


@pytest.mark.parametrize("is_queued", [True, False])
def test_a_failed_run_is_exported_with_all_that_was_sent_and_said(cli, ibm, write, monkeypatch, tmp_path, is_queued):
    monkeypatch.setattr("qhw.app.handing_over.rehearse", lambda data, _: list(map(validate_run, read_bundle(data))))
    reply = f"no reset for ada@example.org, {TOKEN}, stand-in, {CRN} or made-up-account"
    if is_queued:
        ibm.endings = [("Failed", 1517, reply)]
    else:
        ibm.broken, ibm.leak = {"POST /jobs": 400}, reply
    flags = "--shots", 10, "--rep-delay-us", 40, "--dynamical-decoupling", "--feed-forward"
    cli("run", write(TELEPORT), *SMALL_DEVICE, *flags, code=1)
    cli("export", "latest", "--out", "failed.qhw")
    with zipfile.ZipFile("failed.qhw") as archive:
        everything = "".join(archive.read(name).decode() for name in archive.namelist())
        job = json.loads(archive.read("run-1.jobs.jsonl"))
    for private in "example.org", "made-up", "stand-in", "crn:", str(tmp_path):
        assert private not in everything
    assert "no reset for [private]" in job["reply"]
    assert job["options"] == {"shots": 10, "max_execution_time": 14, "rep_delay": 40e-6, "scheduler_timing": True}
    assert {"qhw", "qiskit", "qiskit-ibm-runtime", "python"} <= set(job["versions"])
    if is_queued:
        (sent,) = ibm.circuits(*ibm.jobs.values())
        assert job["circuits"] == [qasm3.dumps(sent)]

    monkeypatch.setenv("QHW_HOME", str(tmp_path / "maintainer"))
    cli("import", "failed.qhw")
    assert "no reset for [private]" in cli("status", "latest").out


def test_a_failed_probe_can_be_handed_over(cli, acme, monkeypatch, tmp_path):
    acme.endings = [JobStatus("failed", "an internal error")] * 2
    assert "For a bug report: qhw export" in cli("probe", *IN_MEMORY, code=1).err
    cli("export", "latest", "--out", "failed.qhw")
    monkeypatch.setenv("QHW_HOME", str(tmp_path / "maintainer"))
    assert find_fault((tmp_path / "failed.qhw").read_bytes(), tmp_path, Watcher()) is None


def test_ibms_schedule_is_kept_and_status_says_when_ours_was_off(cli, ibm, write, monkeypatch):
    command = "run", write(TELEPORT), *KINGSTON, "--shots", 10, "--feed-forward"
    cli(*command, "--repeats", 2)
    assert [job["params"]["options"]["scheduler_timing"] for job in ibm.jobs.values()] == [True, False]
    first, second = (job["schedule"] for job in cli("status", "latest", "--json").json["jobs"])
    assert (first["off"], second) == (False, None)
    assert first["seconds"] == pytest.approx(first["expected_seconds"], abs=20e-9)
    assert "was off" not in cli("status", "latest").out

    ibm.stage_seconds += 2e-6
    cli(*command)
    times = f"{first['seconds'] * 1e6 + 2 * 2:.2f} µs by IBM's, and {first['expected_seconds'] * 1e6:.2f} µs by qhw's"
    assert f"qhw's schedule was off: a circuit of job 1 took {times}" in cli("status", "latest").out
    cli("export", "latest", "--out", "run.qhw")
    with zipfile.ZipFile("run.qhw") as archive:
        assert json.loads(archive.read("run-1.jobs.jsonl"))["schedules"][0].startswith("main,INIT_")
    cli("delete", "latest", "--yes")

    monkeypatch.setattr(service, "_MOST_SCHEDULE_BYTES", 1000)
    cli("submit", SECOND_CHANCE, *SMALL_DEVICE, "--shots", 10)
    assert not list(ibm.jobs.values())[-1]["params"]["options"]["scheduler_timing"]


@pytest.mark.parametrize("timing", [None, {"timing": ""}, {"timing": "main,sx_0,Qubit 0,7"}, {"timing": 3}])
def test_a_schedule_in_another_form_is_left_out(timing):
    assert service.read_schedules([{"compilation": {"scheduler_timing": timing}}], 4e-9) == []
