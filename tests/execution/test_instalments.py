"""`--spend`: no shot may be lost or paid for twice, and no day may pass its limit."""

import csv
import json
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from itertools import count
from pathlib import Path
from unittest import mock

import pytest

import qhw
from qhw._util.timeouts import NoAnswer
from qhw.backends.provider import DeviceSchedule, JobStatus
from qhw.devices.snapshots import snapshot
from qhw.devices.timing import schedule
from qhw.execution.device_run import DeviceRun
from qhw.program.ops import used_qubits
from qhw.store.database import Database
from qhw.store.schedules import furthest_lengths
from qhw.store.store import Store
from tests.memory_provider import DEVICE, outage, refusal
from tests.standin import device
from tests.support import AUTHORS_SAMPLE, IN_MEMORY, SMALL_DEVICE, q3t

DAY = timedelta(days=1).total_seconds()


class Killed(BaseException):
    """Nothing in qhw catches this, so it leaves the store as SIGKILL would."""


def kill(*_, **__):
    raise Killed


def pairs(count):
    """Games of two entangled squares, with three measurements."""
    squares = [(1 + n % 4, 5 + n % 5) for n in range(count)]
    return [
        q3t(f"measure {a} = white", f"cnot {b} {a}", f"measure {a}", finish=False, name=f"game-{n}")
        for n, (a, b) in enumerate(squares)
    ]


def lines(games):
    return "".join(json.dumps(game) + "\n" for game in games)


@pytest.fixture
def slow(acme, monkeypatch):
    """A device that rests for so long that a circuit of 32 shots takes a second, and that bills accordingly."""
    acme.today = replace(snapshot("fake_hanoi"), name=DEVICE, rep_delay_seconds=1 / 32)
    acme.seconds_each = 1 / 32
    monkeypatch.setattr(acme, "device", lambda _: acme.today)
    return acme


@pytest.fixture
def six(write):
    """With `slow`, two of these games fit in `--spend 5`."""
    return write(lines(pairs(6)), "six.jsonl"), *IN_MEMORY, "--shots", 32, "--pack", 1


def shots_of(document):
    return [game["shots"] for game in document["games"]]


def test_500_games_in_daily_parts_of_20_seconds(cli, ibm, monkeypatch):
    monkeypatch.setitem(device.snapshot("ibm_hanoi", "conf"), "default_rep_delay", 200_000)
    monkeypatch.setitem(device.snapshot("ibm_hanoi", "conf"), "rep_delay_range", [0, 200_000])
    Path("games.jsonl").write_text(lines(pairs(500)))
    submit = "submit", "games.jsonl", *SMALL_DEVICE, "--shots", 6, "--key", "month", "--spend", 20
    collect = "collect", "month", "--spend", 20, "--json"

    def killed(command, at):
        with mock.patch(at, kill), pytest.raises(Killed):
            cli(*command)

    def next_day():
        bills.append(ibm.seconds_used - sum(bills))
        ibm.clock.sleep(DAY)

    bills = []
    killed(submit, "qhw.store.ledger.Ledger.record_remote_job")  # IBM has the job, and the store has not its id
    cli(*submit)
    first = cli("collect", "month", "--json", code=3).json
    assert first["error"]["kind"] == "waiting"
    assert (set(shots_of(first)), len(ibm.jobs)) == ({0, 6}, 1)
    next_day()
    killed(collect, "qhw.store.ledger.Ledger.record_attempt")  # released, and not sent
    killed(collect, "qhw.store.store.Store.add_shots")  # paid for, and not stored
    cli(*collect, code=3)
    cli(*submit)
    next_day()
    killed(collect, "qhw.app.workflow.run_result")  # stored, and not shown
    cli(*collect, code=3)
    next_day()
    last = cli(*collect).json
    next_day()

    assert all(17 <= bill <= 20 for bill in bills[:-1]), bills
    assert all(job["cost"] <= 20 for job in ibm.jobs.values())
    assert (ibm.statuses, last["qpu_seconds"]) == (["Completed"] * 4, ibm.seconds_used)
    assert (shots_of(last), sum(game["impossible"] for game in last["games"])) == ([6] * 500, 0)
    measured = sum(circuit.num_clbits for job in ibm.jobs.values() for circuit in ibm.circuits(job))
    assert measured == 3 * 500
    arrived = shots_of(first).count(6)
    assert last["games"][:arrived] == first["games"][:arrived]


def test_a_kill_at_any_write_and_the_same_command_again_send_one_part(slow):
    qhw.submit(pairs(60), backend=DEVICE, shots=32, pack=1, spend=5, key="k", yes=True)
    query = Database.query

    def query_until(last):
        writes = count()

        def or_kill(self, sql, *values):
            if sql.startswith(("INSERT", "UPDATE", "REPLACE", "COMMIT")) and next(writes) == last:
                kill()
            return query(self, sql, *values)

        return or_kill

    with pytest.raises(qhw.NotFinished):
        qhw.collect("k")
    for day in count():
        slow.clock.sleep(DAY)
        with mock.patch.object(Database, "query", query_until(day)), pytest.raises((Killed, qhw.NotFinished)) as stop:
            qhw.collect("k", spend=5)
        if stop.type is not Killed:
            break
        with pytest.raises(qhw.NotFinished) as rest:
            qhw.collect("k", spend=5)
        assert slow.statuses == ["done"] * (day + 2)
        assert sum(game.shots for game in rest.value.result.games) == 64 * (day + 2)
    assert day > 10


@pytest.mark.parametrize("target", ["k", "--all"])
@pytest.mark.parametrize(
    ("fault", "code"),
    [({"hold": True}, 3), ({"broken": {"status": outage()}}, 1), ({"broken": {"status": KeyboardInterrupt()}}, 3)],
    ids=["timeout", "outage", "interrupt"],
)
def test_a_command_that_ended_without_its_part_only_finishes_it_when_repeated(cli, slow, six, target, fault, code):
    collect = "collect", target, "--spend", 5, "--timeout", 60
    cli("run", *six, "--spend", 5, "--key", "k", code=3)
    slow.on_accept = lambda _: vars(slow).update(fault)
    cli(*collect, code=code)
    slow.hold, slow.broken = False, {}
    cli(*collect, code=3)
    assert slow.statuses == ["done"] * 2
    cli(*collect, code=code)  # the last part, which plain `collect` finishes
    slow.hold, slow.broken = False, {}
    cli("collect", "k")
    assert (slow.statuses, qhw.collect(all=True)) == (["done"] * 3, [])


def test_all_that_is_killed_after_its_part_sends_no_other_when_repeated(cli, slow, six):
    cli("run", *six, "--spend", 5, code=3)
    cli("submit", *six)
    slow.on_call = lambda method: method == "status" and slow.statuses[2:] == ["done"] and kill()
    with pytest.raises(Killed):
        cli("collect", "--all", "--spend", 5)
    slow.on_call = lambda _: None
    cli("collect", "--all", "--spend", 5, code=3)
    assert slow.statuses == ["done"] * 3


@pytest.mark.parametrize("method", ["status", "shots", "quota"])
def test_a_wait_outlives_a_passing_hang(cli, slow, six, method):
    def hang_twice(called):
        if called == method and next(calls) < 2:
            raise NoAnswer("no answer")

    cli("submit", *six, "--spend", 5)
    calls, slow.on_call = count(), hang_twice
    assert shots_of(cli("collect", "latest", "--spend", 5, "--json", code=3).json) == [32] * 4 + [0] * 2
    assert len(slow.jobs) == 2


def test_a_later_part_is_placed_by_its_own_day(cli, slow, six):
    def qubits(job):
        return {qubit for ops in job.submission.circuits for qubit in used_qubits(ops)}

    cli("run", *six, "--spend", 5, code=3)
    spoilt, monday = qubits(slow.jobs["acme-job-1"]), slow.today.calibrated
    gates = tuple(gate._replace(error=1.0) if spoilt & set(gate.qubits) else gate for gate in slow.today.gates)
    slow.today = replace(slow.today, gates=gates, calibrated="2027-01-05T06:00:00+00:00")
    games = cli("collect", "latest", "--spend", 5, "--json", code=3).json["games"]
    assert not spoilt & qubits(slow.jobs["acme-job-2"])
    assert [game["calibrated"] for game in games[:4]] == [monday] * 2 + [slow.today.calibrated] * 2
    assert [game["state"] for game in games] == ["done"] * 4 + ["waiting"] * 2

    compared = cli("compare", "latest", "--json").json["runs"][0]
    assert [game["impossible"]["predicted"] < 0.1 for game in compared["games"]] == [True] * 4
    assert "ran under 2 calibrations" in cli("compare", "latest").out
    assert "2 of 6 games" in cli("show", "latest", code=3).err
    assert "not finished" in cli("export", "latest", "--out", "a.qhw", code=2).err
    cli("collect", "latest", "--spend", 5)
    cli("export", "latest", "--out", "a.csv")
    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert Counter(row["calibrated"] for row in rows) == {monday: 2, slow.today.calibrated: 4}
    assert all(float(row["fault_chance"]) < 0.2 for row in rows)
    with Store() as store:
        assert store.plan("latest").later_devices == dict.fromkeys(range(2, 6), slow.today)


@pytest.mark.parametrize(
    ("command", "settings"),
    [
        ("run", {"rounds": 2, "shots": 64}),
        ("run", {"rounds": "auto", "twirl": True, "shots": 1024}),
        ("run", {"mitigate": True, "twirl": True}),
        ("run", {"repeats": 2, "verify": True}),
        ("run", {"deferred": True, "dynamical_decoupling": True}),
        ("run", {"copies": 2, "shots": 256, "spend": 50}),
        ("certify", {}),
    ],
    ids=str,
)
def test_parts_give_what_the_whole_run_would(slow, command, settings):
    settings = {"backend": DEVICE, "shots": 32, "pack": 1, "yes": True, "key": "k"} | settings
    spend = settings.pop("spend", 8)
    with pytest.raises(qhw.NotFinished) as stop:
        getattr(qhw, command)(pairs(7), spend=spend, **settings)
    assert stop.value.kind == "waiting"
    for _ in range(7):
        assert max(job.seconds for job in slow.jobs.values()) <= spend
        sent = len(slow.jobs)
        try:
            result = qhw.collect("k", spend=spend)
            break
        except qhw.NotFinished:
            assert len(slow.jobs) > sent
        finally:
            assert sum(job.submission.max_seconds for job in list(slow.jobs.values())[sent:]) <= spend
    assert [game.shots for game in result.games] == [settings["shots"] * settings.get("repeats", 1)] * 7
    assert all(game.certified if command == "certify" else game.impossible == 0 for game in result.games)
    if "mitigate" in settings:
        assert {game.mitigated.source for game in result.games} == {"measured"}
        assert all(
            abs(game.mitigated.verdicts[v].value - s.value) < 0.01
            for game in result.games
            for v, s in game.verdict_shares.items()
        )


def test_a_later_parts_schedule_is_held_against_its_own_day(cli, slow, six, monkeypatch):
    def schedules(job_id):
        return [DeviceSchedule(schedule(ops, slow.today).seconds, "") for ops in slow.jobs[job_id].submission.circuits]

    monkeypatch.setattr(slow, "schedules", schedules)
    cli("run", *six, "--spend", 5, code=3)
    slow.today = replace(slow.today, gates=tuple(gate._replace(seconds=2 * gate.seconds) for gate in slow.today.gates))
    cli("collect", "latest", "--spend", 5, code=3)
    with Store() as store:
        assert [each.is_off for each in furthest_lengths(store, store.plan("latest").run).values()] == [False, False]


def test_a_later_part_keeps_the_runs_rest_and_echoes(slow):
    slow.today = replace(slow.today, rep_delay_range_seconds=(0, 1))
    settings = {"shots": 64, "pack": 1, "rep_delay_us": 1e6 / 64, "dynamical_decoupling": True}
    slow.seconds_each = 1 / 64
    qhw.submit(pairs(4), backend=DEVICE, spend=5, yes=True, **settings)
    assert qhw.collect("latest", spend=5).qpu_seconds == 8
    with Store() as store:
        assert [slot.decoupled for slot in store.plan("latest").slots] == [True] * 4


def test_a_repeat_keeps_its_qubits_and_waits_while_they_are_dead(cli, slow, six):
    cli("run", *six, "--repeats", 2, "--spend", 5, code=3)
    first, working = slow.jobs["acme-job-1"].submission.circuits, slow.today
    used = set(used_qubits(first[0]))
    gates = tuple(gate._replace(error=1.0) if used & set(gate.qubits) else gate for gate in working.gates)
    slow.today = replace(working, gates=gates)
    assert shots_of(cli("collect", "latest", "--spend", 5, "--json", code=3).json) == [32] * 4 + [0] * 2
    slow.today = working
    assert shots_of(cli("collect", "latest", "--spend", 5, "--json", code=3).json) == [64] * 2 + [32] * 2 + [0] * 2
    assert slow.jobs["acme-job-3"].submission.circuits == first


def test_a_part_keeps_to_the_quota_and_counts_what_is_queued(cli, slow, six):
    def error(*words, code=2):
        return cli(*words, "--json", code=code).json["error"]

    assert error("submit", *six, "--spend", 3) == {
        "kind": "budget",
        "message": 'game "game-0" alone would take about 3 s of QPU time. With slack, so that no job is stopped at its '
        "limit: --spend 4",
    }
    assert error("submit", *six, "--spend", 5, "--max-qpu-seconds", 10)["kind"] == "budget"
    assert "--spend SECONDS" in error("submit", *six, "--max-qpu-seconds", 5)["message"]
    assert error("submit", *six, "--spend", "nan")["kind"] == "input"
    assert not qhw.runs()
    slow.seconds_used, slow.hold = 596, True
    assert "until it is renewed" in cli("submit", *six, "--spend", 100, "--key", "k").err
    assert error("estimate", *six[:3], "--spend", 100, "--check")["kind"] == "quota"
    assert error("collect", "k", "--spend", 5, "--timeout", 60, code=3)["kind"] == "not_finished"
    slow.hold = False
    spent = cli("collect", "k", "--spend", 5, "--json", code=2).json
    assert (spent["error"]["kind"], shots_of(spent), len(slow.jobs)) == ("quota", [32] * 2 + [0] * 4, 1)
    slow.seconds_used = 0
    assert shots_of(cli("collect", "k", "--spend", 100, "--json").json) == [32] * 6


def test_a_failed_part_can_be_reported_while_the_rest_waits(cli, slow, six):
    slow.endings = [JobStatus("failed", "no")]
    cli("run", *six, "--spend", 5, code=1)
    assert cli("compare", "latest", "--json", code=3).json["error"]["kind"] == "job"
    assert "its state is failed" in cli("export", "latest", "--per", "shot", "--out", "a.csv", code=3).err
    cli("export", "latest", "--out", "a.qhw")
    assert shots_of(cli("collect", "latest", "--spend", 5, "--json", code=1).json)[2:4] == [32, 32]
    cli("import", "a.qhw")


def test_failed_and_cancelled_parts(cli, slow, six):
    slow.endings = [JobStatus("failed", "no"), JobStatus("failed", "no")]
    cli("submit", *six, "--spend", 5, "--key", "k")
    assert "Still to send: 2 of 6 games" in cli("collect", "k", "--spend", 5, code=1).err
    assert [len(qhw.runs(state=state)) for state in ("failed", "waiting", "done")] == [1, 1, 0]
    cli("cancel", "k")
    cli("collect", "k", "--spend", 5, code=1)
    assert len(slow.jobs) == 2
    retry = "collect", "k", "--spend", 5, "--retry-failed", "--yes", "--json"
    assert shots_of(cli(*retry, code=1).json) == [32] * 2 + [0] * 4
    assert shots_of(cli("collect", "k", "--retry-failed", "--yes", "--json", code=3).json) == [32] * 4 + [0] * 2
    assert shots_of(cli(*retry).json) == [32] * 6


def test_after_a_part_was_stopped_at_its_limit_the_next_is_smaller(slow):
    slow.endings = [JobStatus("failed", "stopped", ran_too_long=True)]
    qhw.submit(pairs(14), backend=DEVICE, shots=32, pack=1, spend=10, yes=True)
    with pytest.raises(qhw.BackendError):
        qhw.collect("latest", spend=10)
    assert [(len(job.submission.circuits), job.submission.max_seconds) for job in slow.jobs.values()] == [
        (7, 10),
        (3, 10),
    ]


def test_a_run_that_was_agreed_to_whole_does_not_pass_a_later_spend(cli, slow, six):
    slow.submit_faults = [(0, refusal())]
    cli("submit", *six, code=1)
    assert "--spend 9" in cli("collect", "latest", "--spend", 5, code=2).err
    assert not slow.jobs
    cli("collect", "latest", "--spend", 9)


def test_of_two_commands_at_once_the_one_with_the_older_plan_sends_nothing(cli, slow, six):
    cli("submit", *six, "--spend", 5)

    refresh = DeviceRun.refresh

    def refresh_second(self, deadline):
        patch.undo()
        with pytest.raises(qhw.NotFinished):
            qhw.collect("latest", spend=5)
        return refresh(self, deadline)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DeviceRun, "refresh", refresh_second)
        assert shots_of(cli("collect", "latest", "--spend", 50, "--json", code=3).json) == [32] * 4 + [0] * 2
    assert len(slow.jobs) == 2


def test_a_simulation_is_free_so_it_is_run_whole(cli):
    words = AUTHORS_SAMPLE, "--backend", "fake_hanoi", "--shots", 10, "--spend", 0, "--json"
    assert cli("run", *words).json["state"] == "done"
    assert cli("estimate", *words, "--check", code=2).json["error"]["kind"] == "budget"
