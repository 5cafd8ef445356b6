"""The real IBM client against the stand-in: what is sent, and what is refused."""

import json
import os
import stat
import subprocess
from copy import deepcopy
from pathlib import Path

import pexpect
import pytest
from qiskit_ibm_runtime import Batch, QiskitRuntimeService
from qiskit_ibm_runtime.executor_sampler import Sampler

import qhw
from qhw._util.timeouts import Deadline
from qhw.backends.ibm import client
from qhw.backends.registry import IBM
from qhw.devices.snapshots import snapshot
from qhw.store.store import Store
from tests.standin import CRN, PAID_CRN, TOKEN
from tests.support import (
    AUTHORS_SAMPLE,
    CASE_FILES,
    IN_MEMORY,
    KINGSTON,
    SECOND_CHANCE,
    SMALL_DEVICE,
    assert_fits,
    command,
    legal_cases,
    spawn,
)


@pytest.mark.parametrize("feed_forward", [False, True])
@pytest.mark.parametrize("file", CASE_FILES)
def test_cases_run_on_the_stand_in(cli, ibm, write, monkeypatch, file, feed_forward):
    monkeypatch.setenv("QHW_PATIENCE", "1")  # the stand-in simulates within one request
    chosen = legal_cases(file)[: 24 if file == "tictactoe" else None]
    games = write([case["game"] for case in chosen])
    document = cli("run", games, *KINGSTON, "--shots", 256, "--feed-forward", feed_forward, "--json").json
    assert (document["origin"], len(ibm.jobs)) == ("hardware", 1)
    for case, game in zip(chosen, document["games"], strict=True):
        assert game["impossible"] == 0, game["name"]
        assert_fits(game["boards"], case["boards"], game["name"])


def test_a_run_shows_its_cost_tags_its_job_and_stores_its_records(cli, ibm):
    outcome = cli("run", SECOND_CHANCE, *KINGSTON, "--json")
    ((job_id, job),) = ibm.jobs.items()
    for said in (
        "about 3 s of QPU time on ibm_kingston",
        "stand-in (open plan, free, 600 s left)",
        "5 jobs waiting",
        job_id,
    ):
        assert said in outcome.err
    status = cli("status", "latest", "--json").json
    (attempt,) = status["jobs"][0]["attempts"]
    assert attempt["tag"] in job["tags"]
    assert attempt["jobs"][0]["finished"]
    assert status["qpu_seconds"] == pytest.approx(job["_seconds"])
    assert job["cost"] == 16
    assert "session_id" not in job
    with Store() as store:
        plan = store.plan("latest")
        assert plan.device.gates == store.calibrations(plan.run)[0].gates == snapshot("fake_kingston").gates
        assert (plan.instance["crn"], plan.device.rep_delay_seconds) == (CRN, 250e-6)


def test_earlier_calibrations_leave_out_failures_and_duplicates(ibm):
    def with_short_t1(properties):
        properties = deepcopy(properties)
        next(entry for entry in properties["qubits"][0] if entry["name"] == "T1").update(value=7, unit="us")
        return properties

    def earlier_t1s():
        provider = IBM.connect(None, None, Deadline())
        found = provider.earlier_calibrations("ibm_hanoi")
        assert provider.device("ibm_hanoi").qubits == snapshot("fake_hanoi").qubits
        return [device.qubits[0].t1_seconds for device in found]

    ibm.earlier_calibrations = [None, with_short_t1, with_short_t1]
    assert earlier_t1s() == [pytest.approx(7e-6)]
    assert not ibm.earlier_calibrations
    ibm.earlier_calibrations = [lambda properties: properties] * 3
    assert earlier_t1s() == []  # IBM gives the present calibration for any date since it was made


def test_a_snapshot_is_placed_as_its_device_is(ibm):
    simulated, real = (qhw.compile(AUTHORS_SAMPLE, backend=name) for name in ("fake_kingston", "ibm_kingston"))
    assert simulated == real


@pytest.mark.parametrize(("answer", "jobs", "code"), [("y", 1, 0), ("", 0, 2)])
def test_the_user_is_asked(ibm, answer, jobs, code):
    program, *arguments = command("run", SECOND_CHANCE, "--backend", "ibm_hanoi", "--shots", 10)
    terminal = pexpect.spawn(program, arguments, timeout=120)
    terminal.expect_exact("Spend it? [y/N]")
    assert not ibm.jobs
    terminal.sendline(answer)
    terminal.expect(pexpect.EOF)
    assert (len(ibm.jobs), terminal.wait()) == (jobs, code)


def test_without_a_terminal_or_a_yes_nothing_is_sent(cli, acme):
    assert "--yes" in cli("run", SECOND_CHANCE, "--backend", "acme_one", code=2).err
    with pytest.raises(qhw.InputError, match="yes=True"):
        qhw.run(SECOND_CHANCE, backend="acme_one")
    assert not acme.jobs
    assert cli("runs", "--json").json["runs"] == []


@pytest.mark.parametrize(
    ("environment", "flags", "message"),
    [
        ({"QISKIT_IBM_TOKEN": "made-up-wrong-key"}, [], "IBM rejected the API key"),
        ({"QISKIT_IBM_TOKEN": ""}, [], "no IBM account is set up; run `qhw login`"),
        ({}, ["--account", "nobody"], 'no saved IBM account is called "nobody"'),
        ({}, ["--instance", "elsewhere"], "cannot use the instance elsewhere"),
        ({}, ["--backend", "ibm_atlantis"], 'unknown device "ibm_atlantis"; this instance has ibm_kingston'),
        ({}, ["--backend", "ibm_miami"], "ibm_miami cannot reset a qubit"),
    ],
)
def test_refusals_give_one_message(cli, ibm, monkeypatch, environment, flags, message):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    backend = [] if "--backend" in flags else ["--backend", "ibm_kingston"]
    outcome = cli("run", AUTHORS_SAMPLE, "--yes", *backend, *flags, code=2)
    assert message in outcome.err
    assert outcome.err.count("\n") == 1
    assert not ibm.jobs


def test_a_job_that_ibm_would_cut_off_is_refused(cli, ibm):
    assert "three hours" in cli("estimate", SECOND_CHANCE, "--backend", "ibm_miami", "--shots", "5e6", code=2).err


def test_least_busy_takes_only_a_device_that_can_run_the_games(cli, ibm):
    def chosen(game, *flags):
        return cli("estimate", game, "--backend", "least_busy", "--json", *flags).json["backend"]

    assert chosen(SECOND_CHANCE) == "ibm_miami"
    assert chosen(SECOND_CHANCE, "--max-qpu-seconds", 5) == chosen(AUTHORS_SAMPLE) == "ibm_kingston"
    ibm.queues["ibm_kingston"] = None
    assert chosen(AUTHORS_SAMPLE) == "ibm_fez"
    assert not ibm.jobs


def test_a_paid_instance_is_used_only_if_named(cli, ibm, monkeypatch):
    def instance(*flags):
        return cli("estimate", SECOND_CHANCE, "--backend", "ibm_kingston", "--json", *flags).json["instance"]["crn"]

    monkeypatch.delenv("QISKIT_IBM_INSTANCE")
    ibm.instances = {PAID_CRN: ("company", "paygo")} | ibm.instances
    assert (instance(), instance("--instance", "company")) == (CRN, PAID_CRN)
    del ibm.instances[CRN]
    assert '--instance "company"' in cli("run", SECOND_CHANCE, *KINGSTON, code=2).err


def test_backends(cli, ibm):
    ibm.seconds_used = 100
    document = cli("backends", "--json").json
    assert document["qpu_seconds_left"] == 500
    assert [(each["name"], each["queue"], each["supports"]) for each in document["backends"]] == [
        ("ibm_kingston", 5, ["reset", "if_else", "measure_2"]),
        ("ibm_fez", 9, ["reset", "if_else"]),
        ("ibm_miami", 0, []),
        ("ibm_hanoi", 30, ["reset", "if_else"]),
    ]
    assert "500 s left" in cli("backends").out
    assert "fake_kingston" in cli("backends", "--snapshots").out


def test_login_tries_the_key_at_a_hidden_prompt_and_saves_it(ibm, tmp_path):
    environment = {
        name: value for name, value in os.environ.items() if name not in ("QISKIT_IBM_TOKEN", "QISKIT_IBM_INSTANCE")
    }
    environment["HOME"] = str(tmp_path)
    saved = tmp_path / ".qiskit" / "qiskit-ibm.json"
    wrong = spawn("login", env=environment, stdin=subprocess.PIPE)
    assert "rejected the API key" in wrong.communicate("made-up-wrong-key\n")[1]
    assert wrong.returncode == 2
    assert not any("wrong" in path.read_text() for path in saved.parent.glob("*"))

    program, *arguments = command("login")
    terminal = pexpect.spawn(program, arguments, env=environment, timeout=120, encoding="utf-8")
    terminal.expect("API key")
    terminal.sendline(TOKEN)
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
    assert TOKEN not in terminal.before
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert (
        json.loads(spawn("run", SECOND_CHANCE, *SMALL_DEVICE, "--json", env=environment).communicate()[0])["state"]
        == "done"
    )


def test_login_keeps_the_key_that_it_replaces_and_never_repeats_one(cli, ibm, typing, monkeypatch, tmp_path):
    saved = tmp_path / "accounts.json"
    monkeypatch.setattr("qiskit_ibm_runtime.accounts.management._DEFAULT_ACCOUNT_CONFIG_JSON_FILE", str(saved))
    typing(TOKEN)
    old = {"channel": "ibm_quantum_platform", "token": "made-up-old-key", "url": os.environ["QISKIT_IBM_URL"]}
    saved.write_text(json.dumps({"default-ibm-quantum-platform": old | {"is_default_account": True}}))
    assert '"replaced-1"' in cli("login").out
    assert {
        name: (each["token"], bool(each.get("is_default_account")))
        for name, each in json.loads(saved.read_text()).items()
    } == {
        "default-ibm-quantum-platform": (TOKEN, True),
        "replaced-1": ("made-up-old-key", False),
    }
    assert TOKEN not in cli("login", TOKEN, code=2).err


def test_a_run_of_games_that_are_already_waiting_draws_a_warning(cli, acme):
    acme.seconds_used = 595
    first = cli("submit", SECOND_CHANCE, *IN_MEMORY, "--json").json["run"]
    assert "may yet take 3 s of the 5 s" in cli("estimate", AUTHORS_SAMPLE, "--backend", "acme_one").err
    assert f"qhw collect {first}" in cli("run", SECOND_CHANCE, "--backend", "acme_one", code=2).err
    cli("collect", first)
    acme.seconds_used = 0
    assert first not in cli("run", SECOND_CHANCE, "--backend", "acme_one", code=2).err


def test_many_waiting_runs_of_the_same_games_draw_one_warning(cli, acme):
    acme.hold = True
    *_, last = (cli("submit", SECOND_CHANCE, *IN_MEMORY) for _ in range(3))
    assert last.err.count("has the same games") == 1
    assert "like 1 earlier run" in last.err


def test_the_key_is_in_no_file_log_or_message(cli, ibm, caplog):
    import zlib

    caplog.set_level("DEBUG")
    ibm.leak, ibm.broken = TOKEN, {"POST /jobs": 400}
    outcomes = [cli("run", SECOND_CHANCE, *SMALL_DEVICE, code=1)]
    assert "[API key]" in outcomes[0].err
    ibm.broken = {}
    outcomes += [
        cli(*arguments)
        for arguments in (
            ["collect", "latest"],
            ["status", "latest", "--json"],
            ["report", "latest", "--out", "r.html"],
        )
    ]
    with Store() as store:
        blobs = store.database.query("SELECT plan FROM runs UNION ALL SELECT calibration FROM collected")
    stored = [path.read_bytes() for path in Path().rglob("*") if path.is_file()] + [
        zlib.decompress(blob) for (blob,) in blobs
    ]
    assert not any(TOKEN.encode() in data for data in stored)
    assert TOKEN not in caplog.text + "".join(each.out + each.err for each in outcomes)


def test_circuits_go_in_a_qpy_version_that_ibm_takes(cli, ibm, monkeypatch):
    cli("run", SECOND_CHANCE, *SMALL_DEVICE, "--shots", 10)
    assert [job["params"]["quantum_program"]["circuits"]["qpy_version"] for job in ibm.jobs.values()] == [17]
    monkeypatch.setattr(client, "cap_qpy_version", lambda service: None)
    assert "QPY version 18" in cli("run", SECOND_CHANCE, *SMALL_DEVICE, "--shots", 10, code=1).err


def test_several_jobs_keep_to_the_rate_limit(cli, ibm, monkeypatch):
    monkeypatch.setenv("QHW_PATIENCE", "1")
    ibm.jobs_per_minute = 5
    document = cli("run", SECOND_CHANCE, *SMALL_DEVICE, "--repeats", 7, "--shots", 10, "--json").json
    assert document["games"][0]["shots"] == 70
    assert (len(ibm.jobs), ibm.refusals_for_rate) == (7, 0)
    assert sum(job["cost"] for job in ibm.jobs.values()) <= 60


def test_jobs_outlive_the_ten_minutes_of_a_free_batch(cli, ibm):
    ibm.seconds_between_jobs = 700
    backend = QiskitRuntimeService().backend("ibm_hanoi")
    circuit = qhw.compile(SECOND_CHANCE, backend="fake_hanoi")["second-chance"]
    sampler = Sampler(mode=Batch(backend))
    in_a_batch = [sampler.run([circuit], shots=10) for _ in range(2)]
    assert [job.status() for job in in_a_batch] == ["RUNNING", "ERROR"]
    assert (
        cli("run", SECOND_CHANCE, *SMALL_DEVICE, "--repeats", 3, "--shots", 10, "--json").json["games"][0]["shots"]
        == 30
    )


@pytest.mark.hardware
def test_on_a_real_device(request):
    """About 3 QPU seconds. The run goes in your own store, so `qhw collect latest` resumes it."""
    device = request.config.getoption("--device")
    result = qhw.run([SECOND_CHANCE, AUTHORS_SAMPLE], backend=device, shots=1000, max_qpu_seconds=10, yes=True)
    assert result.origin == "hardware"
    for game in result.games:
        assert game.shots == 1000
        assert game.impossible < 300
        assert not game.warnings
