"""`rep_delay_us`: what is sent and billed, and whether a run can tell that qubits started worse."""

import numpy as np
import pytest

import qhw
from qhw.analysis.rest import _compare_starts
from tests.support import IN_MEMORY, SECOND_CHANCE

# Its first bit is certain, so a qubit that starts in |1> makes the shot impossible. Its second is a coin toss.
CERTAIN = 'OPENQASM 3; include "stdgates.inc"; qubit q; bit[2] c; c[0] = measure q; h q; c[1] = measure q;'


def test_the_rest_is_sent_and_the_estimate_follows_the_bill(cli, ibm):
    flags = SECOND_CHANCE, "--backend", "ibm_hanoi", "--shots", 50_000
    usual, short = (
        cli("estimate", *flags, *more, "--json").json["qpu_seconds"] for more in ((), ("--rep-delay-us", 50))
    )
    assert usual - short == 10
    assert cli("run", *flags, "--rep-delay-us", 50, "--yes", "--json").json["qpu_seconds"] == short
    assert [job["params"]["options"]["rep_delay"] for job in ibm.jobs.values()] == [50e-6]


@pytest.mark.parametrize(
    ("backend", "rest", "said"),
    [
        ("fake_miami", 50, "rests for 1000 to 4000 µs, and 50 is outside"),
        ("fake_hanoi", 500.5, "rests for 0 to 500 µs"),
        ("fake_hanoi", -1, "rep-delay-us"),
        ("fake_hanoi", "nan", "rep-delay-us"),
    ],
)
def test_a_rest_outside_the_devices_range_is_refused(cli, backend, rest, said):
    assert said in cli("run", SECOND_CHANCE, "--backend", backend, "--rep-delay-us", rest, code=2).err


def test_arms_with_different_rests_go_in_jobs_of_their_own_and_cannot_be_simulated(acme):
    study = {"games": SECOND_CHANCE, "settings": {"backend": "acme_one"}, "vary": {"rep_delay_us": [250, 0]}}
    qhw.study(study, shots=10, yes=True)
    assert [job.submission.rep_delay_seconds for job in acme.jobs.values()] == [250e-6, 0]
    with pytest.raises(qhw.InputError, match=r"rep_delay_us would change nothing.* is not simulated"):
        qhw.study(study, shots=10, simulate=True)


def remember_the_last_shot(bits, rng):
    bits[1:, 0] ^= bits[:-1, 1] & (rng.random(len(bits) - 1) < 0.1)


def start_flipped(bits, rng):
    bits[:, 0] ^= rng.random(len(bits)) < 0.1


@pytest.mark.parametrize(
    ("flags", "harm", "method", "worse"),
    [
        ("", remember_the_last_shot, "previous_shot", True),
        ("", start_flipped, "previous_shot", False),  # as a bad readout would, whatever the rest
        ("--rounds 4", start_flipped, "first_round", True),
        ("--rounds 4", None, "first_round", False),
        ("--mitigate", start_flipped, "prepared_zero", True),
        ("--mitigate", None, "prepared_zero", False),
        ("--twirl", start_flipped, None, None),
    ],
)
def test_compare_says_whether_qubits_started_worse(cli, acme, write, flags, harm, method, worse):
    def harmed_shots(*arguments, **keywords):
        results = [next(chunks).copy() for chunks in clean_shots(*arguments, **keywords)]
        for bits in results if harm else ():
            harm(bits, rng)
        return [iter([bits]) for bits in results]

    clean_shots, acme.shots, rng = acme.shots, harmed_shots, np.random.default_rng(1)
    cli("run", write(CERTAIN, "game.qasm"), *IN_MEMORY, "--shots", 2000, "--rep-delay-us", 20, *flags.split())
    rest = cli("compare", "latest", "--json").json["runs"][0]["rest"]
    assert ([test["method"] for test in rest["tests"]], rest["worse"]) == ([method] if method else [], worse)
    said = {True: "Qubits started worse", False: "Qubits started no worse", None: "This run cannot tell"}[worse]
    assert said in cli("compare", "latest").out


def test_games_that_differ_in_their_errors_raise_no_more_false_alarms_than_the_level():
    rng = np.random.default_rng(0)

    def chunks():
        return ((rng.random(500) < exposed, rng.random(500) < error) for exposed, error in ((0.2, 0.01), (0.8, 0.2)))

    alarms = sum(_compare_starts("previous_shot", chunks()).p_value <= 0.05 for _ in range(1000))
    assert 20 < alarms < 60
