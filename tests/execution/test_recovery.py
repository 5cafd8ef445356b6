"""Faults of a provider and of the process. No result may be lost, and no job paid for twice."""

from collections import Counter
from dataclasses import replace
from itertools import count

import pytest

from qhw._util.timeouts import NoAnswer
from qhw.backends.provider import JobStatus
from tests.memory_provider import outage, rate_limit, refusal
from tests.support import AUTHORS_SAMPLE, IN_MEMORY, SECOND_CHANCE

ONE_JOB = SECOND_CHANCE, *IN_MEMORY, "--shots", 40
TWO_JOBS = *ONE_JOB, AUTHORS_SAMPLE, "--pack", 1
RETRY = "collect", "latest", "--retry-failed", "--yes"
RAN_TOO_LONG = JobStatus("failed", "stopped at its limit", ran_too_long=True)


@pytest.fixture(autouse=True)
def _one_circuit_a_job(acme):
    acme.limits = replace(acme.limits, circuits=1)


def shots_of(outcome):
    return [game["shots"] for game in outcome.json["games"]]


def assert_paid_once(acme, outcome, *, jobs):
    assert shots_of(outcome) == [40] * jobs
    uncancelled = [job for job in acme.jobs.values() if job.status.status != "cancelled"]
    assert Counter(job.number for job in uncancelled) == dict.fromkeys(range(1, jobs + 1), 1)
    assert outcome.json["qpu_seconds"] == acme.seconds_used


def test_hardware_is_known_by_its_provider_and_not_by_its_name(cli, acme):
    assert "--yes" in cli("run", SECOND_CHANCE, "--backend", "acme_one", code=2).err
    assert not acme.jobs
    document = cli("run", *ONE_JOB, "--json").json
    assert (document["origin"], document["backend"], document["games"][0]["impossible"]) == ("hardware", "acme_one", 0)


@pytest.mark.parametrize(
    ("faults", "made"),
    [
        ([(1, outage())], 2),
        ([(1, outage())] * 6, 2),
        ([(0, outage())], 2),
        ([(0, refusal(too_fast=True))] * 2, 2),
        ([(1, refusal(too_fast=True))], 2),  # a repeated post was refused, after the first had made a job
        ([(6, outage())], 7),
        ([(2, None)], 3),
    ],
)
def test_a_failed_submission_ends_with_one_job(cli, acme, faults, made):
    acme.submit_faults = list(faults)
    assert_paid_once(acme, cli("run", *TWO_JOBS, "--json"), jobs=2)
    assert len(acme.jobs) == made


def test_a_job_that_is_listed_late_is_waited_for(cli, acme):
    acme.submit_faults, acme.hidden_listings = [(1, outage())], 3
    assert_paid_once(acme, cli("run", *ONE_JOB, "--json"), jobs=1)
    assert len(acme.jobs) == 1


def test_a_job_that_never_shows_up_is_sent_again_only_after_a_grace_period(cli, acme):
    acme.submit_faults, start = [(0, outage())], acme.clock.now()
    assert "has not shown up in Acme's listing" in cli("run", *ONE_JOB).err
    (job,) = acme.jobs.values()
    assert job.time - start >= 15


def test_nothing_is_sent_again_while_the_listing_is_down(cli, acme):
    acme.submit_faults, acme.broken = [(1, outage())], {"find_by_tag": outage()}
    cli("run", *ONE_JOB, code=1)
    cli(*RETRY, code=1)
    acme.broken = {}
    assert_paid_once(acme, cli("collect", "latest", "--json"), jobs=1)
    assert len(acme.jobs) == 1


def test_a_duplicate_that_ran_is_charged(cli, acme):
    def finish(job):
        acme.advance(job)
        acme.advance(job)

    acme.submit_faults, acme.on_accept = [(2, outage())], finish
    outcome = cli("run", *ONE_JOB, "--json")
    assert (shots_of(outcome), outcome.json["qpu_seconds"]) == ([40], 4)
    assert "duplicate" in outcome.err
    assert "duplicate" in cli("status", "latest").out


class Killed(BaseException):
    """Nothing in qhw catches this, so the store is left as a kill would leave it."""


def test_a_kill_at_any_request_loses_nothing_and_repeats_nothing(cli, acme):
    killed_at = []

    def count_down(step):
        if step != "device" and next(steps_left) == 0:
            killed_at.append(step)
            raise Killed

    for steps in count(1):  # the first request, for the quota, comes before the run is stored
        acme.jobs, acme.seconds_used, steps_left = {}, 0, count(steps, -1)
        acme.on_call, acme.on_accept = count_down, lambda _: count_down("accepted")
        try:
            cli("run", *TWO_JOBS)
            break
        except Killed:
            assert_paid_once(acme, cli("collect", "latest", "--json"), jobs=2)
            assert len(acme.jobs) == 2
    assert {"submit", "accepted", "find_by_tag", "status", "shots", "charge", "calibration"} <= set(killed_at)


@pytest.mark.parametrize(
    "ending", [JobStatus(status, "a qubit fell over") for status in ("failed", "cancelled", "unknown")]
)
def test_one_failed_job_leaves_the_other_and_is_sent_again_only_on_request(cli, acme, ending):
    acme.endings = [ending, None]
    for outcome in cli("run", *TWO_JOBS, "--json", code=1), cli("collect", "latest", "--json", code=1):
        assert "a qubit fell over" in outcome.err
        assert "--retry-failed" in outcome.err
        assert shots_of(outcome) == [0, 40]
    assert cli("compare", "latest", "--json").json["runs"][0]["batch"]["missing"] == ["second-chance"]
    assert "--yes" in cli("collect", "latest", "--retry-failed", code=2).err
    assert len(acme.jobs) == 2
    assert shots_of(cli(*RETRY, "--json")) == [40, 40]
    assert len(acme.jobs) == 3


def test_a_retry_that_fails_is_not_retried_again(cli, acme):
    acme.endings = [JobStatus("failed", "no")] * 5
    cli("run", *ONE_JOB, code=1)
    cli(*RETRY, code=1)
    assert len(acme.jobs) == 2


def test_a_process_waits_its_turn_for_as_long_as_it_takes(cli, acme):
    acme.submit_faults = [(0, refusal(too_fast=True))] * 12
    outcome, waits = cli("run", *ONE_JOB, "--json"), acme.clock.waits
    assert_paid_once(acme, outcome, jobs=1)
    assert "Acme takes 5 jobs a minute" in outcome.err
    assert sum(waits[:12]) > 240
    assert len(set(waits[6:12])) == 6  # jitter
    assert max(waits) <= 60


@pytest.mark.parametrize("broken", [{"submit": refusal(too_fast=True)}, {"status": rate_limit()}])
def test_the_timeout_ends_the_wait_for_a_turn(cli, acme, broken):
    acme.broken = broken
    assert "To resume: qhw collect" in cli("run", *ONE_JOB, "--timeout", 600, code=3).err
    assert sum(acme.clock.waits) <= 600
    acme.broken = {}
    assert_paid_once(acme, cli("collect", "latest", "--json"), jobs=1)


@pytest.mark.parametrize("method", ["submit", "status", "shots"])
@pytest.mark.parametrize("error", [outage, lambda: NoAnswer("no answer")])
def test_a_service_that_hangs_or_is_down_ends_the_command_and_the_run_resumes(cli, acme, method, error):
    acme.broken = {method: error()}
    message = cli("run", *ONE_JOB, code=1).err
    assert str(error()) in message
    assert "To resume: qhw collect" in message
    assert "IBM" not in message
    acme.broken = {}
    assert_paid_once(acme, cli("collect", "latest", "--json"), jobs=1)


def test_a_quota_spent_meanwhile_stops_the_sending(cli, acme):
    acme.broken = {"submit": refusal()}
    cli("submit", *ONE_JOB, code=1)
    acme.broken, acme.seconds_used = {}, 600
    assert "the quota has 0 s left" in cli("collect", "latest", code=1).err
    assert not acme.jobs


def test_a_spent_quota_does_not_keep_back_what_is_paid_for(cli, acme):
    acme.submit_faults = [(1, None), (0, refusal())]
    cli("submit", *TWO_JOBS, code=1)
    acme.seconds_used = 600
    cli("status", "latest")
    outcome = cli("collect", "latest", "--json", code=1)
    assert "quota" in outcome.err
    assert shots_of(outcome) == [40, 0]


def test_a_job_that_is_unreadable_does_not_hold_up_the_next(cli, acme):
    cli("submit", *TWO_JOBS)
    acme.jobs["acme-job-1"].readable = False
    outcome = cli("collect", "latest", "--json", code=1)
    assert "has run, but the result of job acme-job-1 is garbled" in outcome.err
    assert (shots_of(outcome), len(acme.jobs)) == ([0, 40], 2)


def test_a_job_that_is_gone_can_be_sent_again(cli, acme):
    cli("submit", *ONE_JOB)
    acme.jobs.clear()
    assert "may still run" in cli("collect", "latest", code=1).err
    assert_paid_once(acme, cli(*RETRY, "--json"), jobs=1)


def test_cancel_reaches_a_job_that_is_listed_late(cli, acme):
    acme.hold, acme.submit_faults, acme.hidden_listings = True, [(1, outage())], 3
    cli("submit", *ONE_JOB, "--timeout", 0, code=3)
    assert cli("cancel", "latest", "--json").json["state"] == "cancelled"
    assert acme.statuses == ["cancelled"]


def test_cancel_says_when_it_cannot_be_sure(cli, acme):
    acme.hold, acme.submit_faults, acme.hidden_listings = True, [(1, outage())], 999
    cli("submit", *ONE_JOB, "--timeout", 0, code=3)
    assert "Acme never confirmed job 1" in cli("cancel", "latest").err
    acme.hidden_listings = 0
    cli("cancel", "latest")
    assert acme.statuses == ["cancelled"]


def test_a_retry_that_was_refused_is_not_sent_later_with_the_old_limit(cli, acme):
    acme.endings = [RAN_TOO_LONG]
    cli("run", *ONE_JOB, "--max-qpu-seconds", 4, code=1)
    acme.submit_faults = [(0, refusal())]
    cli(*RETRY, "--max-qpu-seconds", 12, code=1)
    assert "no slack" in cli("collect", "latest", code=2).err
    cli(*RETRY, "--max-qpu-seconds", 9)
    assert [job.submission.max_seconds for job in acme.jobs.values()] == [4, 9]
