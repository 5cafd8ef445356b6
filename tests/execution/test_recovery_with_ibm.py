"""Each kind of fault once through IBM's real client, and those that need a real process or disk.

test_recovery.py tries their combinations and timings on a provider in memory.
"""

import json
import resource
import signal
import threading
from collections import Counter
from concurrent.futures import wait

import pytest

from qhw.store.store import Store
from tests.standin import CRN, PAID_CRN
from tests.support import AUTHORS_SAMPLE, SECOND_CHANCE, SMALL_DEVICE, spawn

TWO_JOBS = SECOND_CHANCE, AUTHORS_SAMPLE, *SMALL_DEVICE, "--shots", 20, "--repeats", 2
ONE_JOB = SECOND_CHANCE, *SMALL_DEVICE, "--shots", 40


def assert_paid_once(ibm, document, *, jobs):
    assert [game["shots"] for game in document["games"]] == [40] * jobs
    uncancelled = [job for job in ibm.jobs.values() if job["state"]["status"] != "Cancelled"]
    assert Counter(job["tags"][-1].split("-")[3] for job in uncancelled) == {str(n + 1): 1 for n in range(jobs)}
    assert document["qpu_seconds"] == pytest.approx(ibm.seconds_used, abs=0.01)


@pytest.mark.parametrize(
    ("faults", "made"),
    [
        ([(1, 504)], 2),
        ([(1, 500)] * 6, 2),
        ([(1, "drop")], 2),
        ([(0, 503)], 2),
        ([(0, 429)] * 2, 2),
        ([(3, 500)], 4),  # as if the client or a proxy had repeated the post
    ],
)
def test_a_failed_submission_ends_with_one_job(cli, ibm, faults, made):
    ibm.post_faults = list(faults)
    assert_paid_once(ibm, cli("run", *TWO_JOBS, "--json").json, jobs=2)
    assert len(ibm.jobs) == made


def test_nothing_is_sent_again_while_the_listing_is_down(cli, ibm):
    ibm.post_faults, ibm.broken = [(1, 504)], {"GET /jobs": 403}
    cli("run", *ONE_JOB, code=1)
    cli("collect", "latest", "--retry-failed", "--yes", code=1)
    ibm.broken = {}
    assert_paid_once(ibm, cli("collect", "latest", "--json").json, jobs=1)
    assert len(ibm.jobs) == 1


def test_sigkill_between_a_jobs_acceptance_and_the_reply(cli, ibm):
    def kill(_):
        process.kill()
        process.wait()

    ibm.on_accept = kill
    process = spawn("run", *TWO_JOBS)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    ibm.on_accept = lambda _: None
    assert_paid_once(ibm, cli("collect", "latest", "--json").json, jobs=2)
    assert len(ibm.jobs) == 2


def test_two_collects_at_once(cli, ibm):
    ibm.broken = {"POST /jobs": 403}
    cli("submit", *TWO_JOBS, code=1)
    ibm.broken = {}
    # Hold both at their last request before the lock, so that they do arrive together.
    together, waiting = threading.Barrier(2, timeout=120), [1, 2]
    ibm.on_request = lambda route: route == "GET /backends" and waiting and waiting.pop() and together.wait()
    processes = [spawn("collect", "latest", "--json") for _ in range(2)]
    first, second = (json.loads(process.communicate()[0]) for process in processes)
    assert first["games"] == second["games"]
    assert_paid_once(ibm, first, jobs=2)
    assert len(ibm.jobs) == 2


def test_a_timeout_and_ctrl_c_leave_the_job_running(cli, ibm):
    ibm.hold = True
    outcome = cli("run", *ONE_JOB, "--timeout", 0, "--json", code=3)
    resume = f"qhw collect {outcome.json['run']}"
    assert resume in outcome.err
    assert cli("status", "latest", "--json").json["state"] == "queued"
    assert "not all is in" in cli("show", "latest", code=3).err
    assert "PREDICTED, not measured" in cli("show", "latest", "--predicted").out
    assert cli("show", "latest", "--predicted", "--json").json["origin"] == "predicted"

    polled = threading.Event()
    ibm.on_request = lambda route: route == "GET /jobs/{id}" and polled.set()
    process = spawn("collect", "latest", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert polled.wait(120)
    process.send_signal(signal.SIGINT)
    assert resume in process.communicate()[1]
    assert (process.returncode, ibm.statuses) == (3, ["Queued"])
    ibm.hold = False
    assert_paid_once(ibm, cli("collect", "latest", "--json").json, jobs=1)


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        (("Failed", 1517, "a qubit fell over"), "a qubit fell over"),
        (("Cancelled - Ran too long", None, None), 'unknown status "Cancelled - ran too long"'),
        (("Limbo", None, None), 'unknown status "Limbo"'),
        (("Cancelled", 1217, "the batch has expired"), "the batch has expired"),
    ],
)
def test_one_failed_job_leaves_the_other_and_is_sent_again_only_on_request(cli, ibm, ending, said):
    ibm.endings = [ending, None]
    for outcome in cli("run", *TWO_JOBS, "--json", code=1), cli("collect", "latest", "--json", code=1):
        assert said in outcome.err
        assert "--retry-failed" in outcome.err
        assert [game["shots"] for game in outcome.json["games"]] == [20, 20]
    assert "--yes" in cli("collect", "latest", "--retry-failed", code=2).err
    assert len(ibm.jobs) == 2
    assert [game["shots"] for game in cli("collect", "latest", "--retry-failed", "--yes", "--json").json["games"]] == [
        40,
        40,
    ]
    assert len(ibm.jobs) == 3


def test_a_refusal_part_way_leaves_the_rest_to_be_sent(cli, ibm):
    ibm.post_faults = [(1, None), (0, 400)]
    assert "HTTP 400" in cli("run", *TWO_JOBS, code=1).err
    assert_paid_once(ibm, cli("collect", "latest", "--json").json, jobs=2)


@pytest.mark.parametrize("route", ["POST /jobs", "GET /jobs/{id}"])
def test_the_timeout_ends_the_wait_for_a_turn(cli, ibm, monkeypatch, route):
    monkeypatch.setenv("QHW_PATIENCE", "1")
    ibm.broken = {route: 429}
    assert "To resume: qhw collect" in cli("run", *ONE_JOB, "--timeout", 1, code=3).err
    ibm.broken = {}
    assert_paid_once(ibm, cli("collect", "latest", "--json").json, jobs=1)


@pytest.mark.parametrize(
    ("route", "fault", "said"),
    [
        ("POST /jobs", "hang", "no answer in 10 s while qhw was submitting"),
        ("GET /jobs/{id}/results", "hang", "no answer in 10 s while qhw was fetching"),
        ("POST /jobs", 500, "did not reach IBM"),
        ("GET /jobs/{id}", 503, "HTTP 503"),
    ],
)
def test_a_service_that_hangs_or_is_down_ends_the_command_and_the_run_resumes(
    cli, ibm, monkeypatch, route, fault, said
):
    def wait_until_the_server_hangs(futures, seconds):
        while not (outcome := wait(futures, 0.01)).done and not ibm.hanging.is_set():
            pass
        ibm.hanging.clear()
        return outcome

    monkeypatch.setattr("qhw._util.timeouts.wait", wait_until_the_server_hangs)
    ibm.broken = {route: fault}
    message = cli("run", *ONE_JOB, code=1).err
    assert said in message
    assert "To resume: qhw collect" in message
    ibm.broken = {}
    assert_paid_once(ibm, cli("collect", "latest", "--json").json, jobs=1)


def test_a_network_failure_is_not_called_a_wrong_key_and_collected_runs_need_no_network(cli, ibm):
    done = cli("run", *ONE_JOB, "--json").json
    ibm.hold = True
    waiting = cli("submit", *ONE_JOB, "--json").json["run"]
    ibm.stop()
    assert "check the network" in cli("collect", waiting, code=1).err
    assert "showing what was last stored" in cli("status", waiting).err
    assert cli("collect", done["run"], "--json").json == done
    assert not cli("status", done["run"]).err


def test_collect_keeps_to_the_runs_instance(cli, ibm, monkeypatch):
    ibm.post_faults, ibm.broken = [(1, 504)], {"GET /jobs": 403}
    cli("submit", *ONE_JOB, code=1)
    ibm.broken, ibm.instances = {}, {PAID_CRN: ("other", "paygo")}
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", PAID_CRN)
    assert f"cannot use the instance {CRN}" in cli("collect", "latest", code=2).err
    ibm.instances[CRN] = "stand-in", "free"
    assert_paid_once(ibm, cli("collect", "latest", "--json").json, jobs=1)
    assert len(ibm.jobs) == 1


def test_cancel_stops_the_jobs_and_collect_does_not_revive_them(cli, ibm):
    ibm.hold = True
    cli("submit", *TWO_JOBS)
    assert cli("cancel", "latest", "--json").json["state"] == "cancelled"
    assert "was cancelled" in cli("collect", "latest", code=1).err
    assert ibm.statuses == ["Cancelled"] * 2
    ibm.hold = False
    assert_paid_once(ibm, cli("collect", "latest", "--retry-failed", "--yes", "--json").json, jobs=2)


def test_a_full_disk_loses_nothing(cli, ibm):
    cli("submit", SECOND_CHANCE, *SMALL_DEVICE, "--shots", 60_000)
    with Store() as store:
        size = store.database.path.stat().st_size
    process = spawn("collect", "latest", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
    message = process.communicate()[1]
    assert process.returncode == 1
    assert "the disk is not full" in message
    assert "To resume: qhw collect" in message
    assert cli("collect", "latest", "--json").json["games"][0]["shots"] == 60_000
    assert len(ibm.jobs) == 1


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda job: job.update(_instance="gone"), "Job not found"),
        (lambda job: job.update(state={"status": "Completed"}, _result='{"schema_version": "v2.0"}'), "has run, but"),
    ],
)
def test_a_job_that_is_gone_or_unreadable_does_not_hold_up_the_next(cli, ibm, spoil, said):
    cli("submit", *TWO_JOBS)
    spoil(next(iter(ibm.jobs.values())))
    outcome = cli("collect", "latest", "--json", code=1)
    assert said in outcome.err
    assert [game["shots"] for game in outcome.json["games"]] == [20, 20]
    assert len(ibm.jobs) == 2


@pytest.mark.parametrize(
    "ending",
    [
        ("Cancelled", 1305, "Ran too long"),
        ("Failed", 1305, "Exceeded the maximum execution time"),
        ("Cancelled", 1305, None),
        ("Cancelled - Ran too long", None, None),
    ],
)
def test_a_job_that_ran_too_long_is_sent_again_only_with_a_higher_limit(cli, ibm, ending):
    ibm.endings = [ending]
    cli("run", *ONE_JOB, "--max-qpu-seconds", 4, code=1)
    assert "--max-qpu-seconds 6" in cli("collect", "latest", "--retry-failed", "--yes", code=2).err
    cli("collect", "latest", "--retry-failed", "--yes", "--max-qpu-seconds", 12)
    assert [job["cost"] for job in ibm.jobs.values()] == [4, 12]


def test_a_bill_that_comes_late_is_fetched_later(cli, ibm):
    ibm.broken = {"GET /jobs/{id}/metrics": 403}
    shown = cli("run", *ONE_JOB).out
    assert "bill is not final" in shown
    assert "0 s of QPU time" not in shown
    ibm.broken = {}
    assert_paid_once(ibm, cli("collect", "latest", "--json").json, jobs=1)


def test_a_job_that_is_still_listed_is_not_taken_for_gone(cli, ibm):
    cli("submit", *ONE_JOB)
    ibm.broken = {"GET /jobs/{id}": 404}
    cli("collect", "latest", "--retry-failed", "--yes", code=1)
    ibm.broken = {}
    assert_paid_once(ibm, cli("collect", "latest", "--json").json, jobs=1)


def test_cancel_says_when_it_cannot_be_sure(cli, ibm):
    ibm.hold, ibm.post_faults, ibm.hidden_listings = True, [(1, 504)], 999
    cli("submit", *ONE_JOB, "--timeout", 0, code=3)
    assert "never confirmed" in cli("cancel", "latest").err
    ibm.hidden_listings, ibm.broken = 0, {"POST /jobs/{id}/cancel": 403}
    assert "may still run" in cli("cancel", "latest", code=1).err
    ibm.broken = {}
    cli("cancel", "latest")
    assert ibm.statuses == ["Cancelled"]
