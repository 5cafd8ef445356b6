"""Estimates, time limits and bills, held against published records of real jobs."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import qhw
from qhw.backends.ibm.billing import IBM_LIMITS, read_charge, read_quota
from qhw.backends.provider import Quota
from qhw.devices.snapshots import snapshot
from qhw.planning.jobs import Allowance, Load, bill_for, typical_bill, with_time_limits
from qhw.planning.plan import Job
from tests.support import AUTHORS_SAMPLE, KINGSTON, SECOND_CHANCE, SMALL_DEVICE


@pytest.mark.parametrize(("executions", "billed"), [(296_000, 83), (432_000, 118)])
def test_estimates_come_within_a_tenth_of_recorded_bills(executions, billed):
    for game in SECOND_CHANCE, AUTHORS_SAMPLE:
        assert qhw.estimate(game, backend="fake_kingston", shots=executions).qpu_seconds == pytest.approx(billed, 0.1)


def test_the_recorded_job_with_if_blocks_is_priced_from_its_schedule():
    # 26 circuits of 8,192 shots on ibm_kingston, which lasted 343.8 µs on average and rested for 50 µs.
    assert bill_for([Load(8192, 19, 343.8e-6 + 50e-6)] * 26, IBM_LIMITS, "ibm_kingston") == pytest.approx(86, 0.03)


@pytest.mark.parametrize(("circuits", "seconds", "billed"), [(3, 0.065, 3), (37, 0.979, 4)])
def test_the_recorded_jobs_on_phoenix_are_priced_as_they_were_billed(circuits, seconds, billed):
    # They had 2,048 shots a circuit. qhw's own 10 µs an execution is more than that device needs.
    for overhead in 10e-6, 6.5e-6:
        loads = [Load(2048, 0, seconds / circuits / 2048 - overhead)] * circuits
        assert bill_for(loads, IBM_LIMITS, "ibm_phoenix") == billed
        assert bill_for(loads, IBM_LIMITS, "ibm_kingston") == billed - 1


def test_a_job_on_phoenix_is_not_stopped_at_its_limit(cli, ibm):
    ibm.queues["ibm_phoenix"] = 0
    flags = SECOND_CHANCE, "--backend", "ibm_phoenix", "--yes", "--shots", 100
    assert "--max-qpu-seconds 4" in cli("run", *flags, "--max-qpu-seconds", 3, code=2).err
    cli("run", *flags, "--max-qpu-seconds", 4)
    status = cli("status", "latest", "--json").json
    assert (status["estimated_seconds"], status["qpu_seconds"]) == (3, 3)
    assert typical_bill(32, replace(snapshot("fake_miami"), name="ibm_phoenix"), IBM_LIMITS) == 3


def test_each_job_is_billed_in_whole_seconds():
    estimate = qhw.estimate(SECOND_CHANCE, backend="fake_kingston", shots=1500, repeats=23)
    assert estimate.qpu_seconds == 69
    assert "15 repeats would fit" in estimate.refusal
    assert estimate.refusal.endswith("92")


def test_adjacent_if_blocks_are_billed_as_one_stage(cli, ibm, write):
    moves = ["teleport 1 2", "teleport 2 3", "teleport 3 4", "teleport 4 5"]
    games = write([{"rules": "qic-qac-qoe", "finish": False, "moves": moves}] * 12)
    flags = *KINGSTON[:2], "--feed-forward", "--pack", 12
    estimate = cli("estimate", games, *flags, "--shots", 150_000, "--json").json
    cli("run", games, *flags, "--yes", "--shots", 10)
    (job,) = ibm.jobs.values()
    assert [circuit.count_ops()["if_else"] for circuit in ibm.circuits(job)] == [72]
    assert 260e-6 + 3 * 600e-9 < job["_execution_seconds"] / 10 < 260e-6 + 72 * 600e-9
    assert estimate["qpu_seconds"] == pytest.approx(1.7 + 15_000 * job["_execution_seconds"], abs=1.5)


@given(st.lists(st.integers(2, 400), min_size=1, max_size=30), st.floats(0, 5000))
def test_limits_leave_slack_and_stay_within_the_budget(bills, budget):
    jobs = with_time_limits([Job((), 0, 1, float(bill)) for bill in bills], IBM_LIMITS, budget=budget)
    assert all(job.max_seconds >= max(job.seconds + 1, 1.1 * job.seconds - 1e-9) for job in jobs)
    assert (sum(job.max_seconds for job in jobs) <= budget) == Allowance(budget, Quota()).covers(bills)


@pytest.mark.parametrize(
    ("flags", "used", "bound", "bill", "limit"),
    [(["--max-qpu-seconds", 5], 0, "max_qpu_seconds is 5", 4, 5), ([], 595, "5 s of its quota", 5, 20)],
)
def test_a_refusal_for_cost_names_the_most_shots_that_fit(cli, ibm, flags, used, bound, bill, limit):
    ibm.seconds_used = used
    message = cli("submit", SECOND_CHANCE, *KINGSTON, "--shots", 100_000, *flags, code=2).err
    assert bound in message
    shots = int(re.search(r"--shots (\d+)", message)[1])
    cli("submit", SECOND_CHANCE, *KINGSTON, "--shots", shots + 1, *flags, code=2)
    assert not ibm.jobs
    cli("run", SECOND_CHANCE, *KINGSTON, "--shots", shots, *flags)
    assert [(job["_seconds"], job["cost"]) for job in ibm.jobs.values()] == [(bill, limit)]


def test_a_budget_that_only_equals_the_estimate_is_refused(cli, ibm):
    assert "--max-qpu-seconds 4" in cli("run", SECOND_CHANCE, *KINGSTON, "--max-qpu-seconds", 3, code=2).err
    assert not ibm.jobs


def test_status_shows_the_execution_time_and_the_bill_beside_the_estimate(cli, ibm):
    cli("run", SECOND_CHANCE, *SMALL_DEVICE)
    (job,) = ibm.jobs.values()
    status = cli("status", "latest", "--json").json
    assert (status["estimated_seconds"], status["qpu_seconds"], status["bill"]) == (3, 3, "exact")
    assert status["execution_seconds"] == pytest.approx(job["_execution_seconds"], abs=0.001)
    assert "3 s estimated, 1.08 s executed, 3 s of QPU time charged" in cli("status", "latest").out


@pytest.mark.parametrize(
    ("units", "bill", "seconds", "said"),
    [
        ({"resource units", "metric"}, "exact", 2, ", 2 s of QPU time charged"),
        ({"resource units"}, "approximate", 2, "about 2 s of QPU time charged (approximate"),
        (set(), "missing", None, "QPU time charged unknown"),
    ],
)
def test_a_bill_in_resource_units_is_read_and_a_missing_one_is_not_zero(cli, ibm, units, bill, seconds, said):
    ibm.usage_units = units
    outcome = cli("run", SECOND_CHANCE, *SMALL_DEVICE, "--shots", 10)
    assert said in outcome.out
    assert ("cannot check" in outcome.err) == (not units)
    assert said in cli("status", "latest").out
    for document in cli("show", "latest", "--json").json, cli("runs", "--json").json["runs"][0]:
        assert (document["bill"], document["qpu_seconds"]) == (bill, seconds)


def test_a_quota_in_resource_units_is_checked(cli, ibm):
    ibm.usage_units, ibm.seconds_used = {"resource units"}, 595
    assert "has about 5 s of its quota" in cli("run", SECOND_CHANCE, *SMALL_DEVICE, "--shots", 50_000, code=2).err
    assert not ibm.jobs
    estimate = qhw.estimate(SECOND_CHANCE, backend="ibm_hanoi")
    assert (estimate.qpu_seconds_left, estimate.qpu_seconds_left_approximate) == (5, True)


@pytest.mark.parametrize(
    ("usage", "quota"),
    [
        ({"usage_limit_ru": None, "usage_allocation_ru": 10, "usage_consumed_ru": 4}, Quota(360, True)),
        ({"usage_limit_seconds": 600, "usage_limit_ru": 10, "usage_consumed_ru": 11}, Quota(0, True)),
        ({"usage_limit_seconds": 600}, Quota()),
        ({"usage_limit_reached": True}, Quota(0)),
    ],
)
def test_a_quota_with_fields_missing(usage, quota):
    assert read_quota(usage) == quota


def test_a_pending_charge_is_not_final():
    assert read_charge({"usage": {"status": "pending", "value": 0.1, "qpu_charge_time_seconds": 6}}).seconds is None


def test_a_metric_that_cannot_be_seconds_is_not_taken_for_them():
    usage = {"status": "complete", "value": 0.05, "details": [{"metric": {"id": "made-up", "value": 4096}}]}
    assert read_charge({"usage": usage})[:2] == ("approximate", 3)
