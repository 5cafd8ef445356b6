"""`copies`: a game on several sets of qubits, of which a probe in the same job chooses one."""

import csv
from collections import Counter

import numpy as np
import pytest

import qhw
from qhw.program.ops import used_qubits
from qhw.store.bank import BankedShots
from qhw.store.store import Store
from tests.support import ALL_NINE, CIRCUITS, SECOND_CHANCE, assert_fits, q3t, qqq

KINGSTON = {"backend": "ibm_kingston", "yes": True, "seed": 1}
HANOI = KINGSTON | {"backend": "ibm_hanoi"}
DIAGONAL = CIRCUITS / "diagonal.yaml"
TWO_TELEPORTS = qqq("teleport 1 5", "teleport 5 9", "h 9", "measure 9", finish=False)


def stored(run="latest"):
    with Store() as store:
        return store.plan(run)


def usual_qubits(game, chip, **settings):
    qhw.submit(game, backend=f"fake_{chip}", shots=1, **settings)
    return used_qubits(op for slot in stored().slots for op in slot.ops)


def test_three_copies_get_round_a_misreading_qubit_for_under_twice_the_bill(cli, ibm):
    rogue = usual_qubits(ALL_NINE, "kingston")[1]
    ibm.misreads = {rogue: (0.26, 0.12)}
    foreseen = qhw.estimate(ALL_NINE, backend="ibm_kingston").with_copies
    once, copied = qhw.run(ALL_NINE, **KINGSTON), qhw.run(ALL_NINE, **KINGSTON, copies=3)
    assert once.games[0].impossible_share.value > 0.18
    assert copied.games[0].impossible == 0
    assert (len(ibm.jobs), once.qpu_seconds, copied.qpu_seconds) == (2, 3, 5)
    assert foreseen == {"copies": 3, "qpu_seconds": 5}

    best, second, worst = copies = copied.games[0].copies
    assert [(each.chosen, each.shots, each.suspects) for each in copies] == [
        (True, 4096, []),
        (False, 4096, []),
        (False, 4096, [rogue]),
    ]
    assert len({*best.qubits, *second.qubits, *worst.qubits}) == 27
    assert worst.impossible / worst.shots == pytest.approx(once.games[0].impossible_share.value, abs=0.04)
    assert best.boards == copied.games[0].boards
    assert "1, chosen" in cli("show", "latest").out
    assert qhw.compare()["runs"][0]["games"][0]["qubits"] == best.qubits
    qhw.run(ALL_NINE, **KINGSTON, layout_from=copied.run, shots=1)
    assert used_qubits(stored().slots[0].ops) == best.qubits


@pytest.mark.parametrize(("feed_forward", "hertz"), [(True, 60_000), (False, -100_000)])
def test_and_round_a_precessing_one(ibm, feed_forward, hertz):
    """Every qubit of the usual place precesses, so it does not matter which of them waits."""
    rogues = usual_qubits(TWO_TELEPORTS, "hanoi", feed_forward=feed_forward)
    ibm.detunings = dict.fromkeys(rogues, hertz)
    once, copied = (qhw.run(TWO_TELEPORTS, **HANOI, feed_forward=feed_forward, copies=each) for each in (1, 3))
    assert once.games[0].impossible_share.value > 0.05
    assert copied.games[0].impossible == 0
    assert copied.qpu_seconds <= 2 * once.qpu_seconds


def test_choosing_does_not_flatter_a_result(ibm):
    """On qubits that are all alike, the chosen copy is the luckiest of three a third of the time."""
    ibm.readout_error = 0.08
    pair = q3t("measure 5", "cnot 1 5", "measure 1", finish=False)
    games = [pair | {"name": f"pair {number}"} for number in range(60)]
    judged = qhw.run(games, **HANOI, copies=3, shots=200).games
    impossible = np.array([[copy.impossible for copy in game.copies] for game in judged])
    gaps = impossible[:, 0] - impossible[:, 1:].mean(axis=1)
    error = gaps.std() / np.sqrt(len(gaps))
    assert abs(gaps.mean()) < 3 * error
    assert (impossible.min(axis=1) - impossible.mean(axis=1)).mean() < -4 * error  # as choosing by the shots would


@pytest.mark.parametrize(
    "settings",
    [{"rounds": 4, "repeats": 2}, {"twirl": True, "mitigate": True, "pack": 1}, {"feed_forward": True, "shots": 30}],
    ids=str,
)
def test_every_copy_keeps_its_own_shots(ibm, settings):
    rogue = usual_qubits(DIAGONAL, "hanoi")[0]
    ibm.misreads = {rogue: (0.4, 0.4)}
    games = [DIAGONAL, CIRCUITS / "paper-table-1.yaml"]
    result = qhw.run(games, **HANOI | {"shots": 1001, "copies": 2} | settings)
    assert len(ibm.jobs) == result.repeats
    assert any(copy.suspects for game in result.games for copy in game.copies)
    for game, exact in zip(result.games, qhw.exact(games), strict=True):
        assert game.shots == settings.get("shots", 1001) * result.repeats
        assert_fits(game.boards, exact.boards)
        assert [copy.shots for copy in game.copies] == [game.shots] * 2
        assert [copy.impossible for copy in game.copies if not copy.suspects] in ([0], [0, 0])


def test_certify_the_bank_and_a_study_take_the_best_copy(ibm):
    rogue = usual_qubits(DIAGONAL, "hanoi")[0]
    ibm.misreads = {rogue: (0.4, 0.4)}
    (certificate,) = qhw.certify(DIAGONAL, **HANOI, copies=2, shots=500).games
    assert certificate.certified
    assert [(copy.suspects, copy.least_fidelity == 1) for copy in certificate.copies] == [([], True), ([rogue], False)]

    qhw.bank("epr", 1, **HANOI, copies=2)
    with Store() as store:
        plan, banked = store.plan("latest"), BankedShots(store)
        states = {part.key["state"] for part in plan.programs[0].parts}
        sources = [supply.source for state in states for supply in banked.supplies("hardware ibm_hanoi", state)]
    assert rogue in used_qubits(op for slot in plan.slots for op in slot.ops)
    assert len(sources) == len(plan.programs[0].parts)
    assert not any(rogue in source["qubits"] for source in sources)

    study = {"games": str(DIAGONAL), "settings": {"backend": "ibm_hanoi", "shots": 1000}, "vary": {"copies": [1, 3]}}
    arms = qhw.study(study, yes=True).to_json()["arms"]
    assert [(arm["settings"]["copies"], arm["impossible"]["value"] > 0.2) for arm in arms] == [(3, False), (1, True)]


def test_copies_are_stored_exported_and_reported(cli, tmp_path):
    run = cli("run", DIAGONAL, "--backend", "fake_hanoi", "--copies", 3, "--shots", 500, "--json").json
    (copies,) = (game["copies"] for game in run["games"])
    assert len({copy["impossible"] for copy in copies}) > 1
    cli("export", "latest", "--per", "copy", "--out", "copies.csv")
    rows = list(csv.DictReader((tmp_path / "copies.csv").open()))
    assert [int(row["impossible"]) for row in rows] == [copy["impossible"] for copy in copies]
    assert Counter(qhw.show("latest").to_pandas("shot").impossible)[True] == copies[0]["impossible"]
    cli("report", "latest", "--out", "page.html")
    assert "1, chosen" in (tmp_path / "page.html").read_text()
    cli("export", "latest", "--out", "run.qhw")
    cli("delete", "latest", "--yes")
    assert cli("show", *qhw.import_runs("run.qhw"), "--json").json["games"][0]["copies"] == copies


def test_copies_show_reversed_bits_by_themselves(ibm):
    ibm.reversed_bits = True
    assert "come in a wrong order" in qhw.run(SECOND_CHANCE, **HANOI, copies=3).games[0].warnings[0]


def test_copies_that_all_fail_point_to_the_probe(ibm):
    ibm.ignored = {"if_else"}
    assert "also checks the instructions" in qhw.run(TWO_TELEPORTS, **HANOI, feed_forward=True, copies=2)._repr_html_()


def test_what_cannot_be_copied_says_so(cli):
    assert "3 copies of it do not fit" in cli("run", ALL_NINE, "--backend", "fake_hanoi", "--copies", 3, code=2).err
    assert qhw.estimate(ALL_NINE, backend="fake_hanoi").with_copies["copies"] == 2
    assert "so copies does nothing" in cli("run", SECOND_CHANCE, "--copies", 3).out
    refusal = qhw.estimate(ALL_NINE, backend="fake_kingston", copies=3, shots=50_000, max_qpu_seconds=10).refusal
    shots = int(refusal.partition("shots=")[2].partition(";")[0])
    assert 8 <= qhw.estimate(ALL_NINE, backend="fake_kingston", copies=3, shots=shots).qpu_seconds <= 9
