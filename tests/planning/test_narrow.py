"""A game that is too wide for its device or simulator runs in its narrow form, where its rules have one."""

import pytest

import qhw
from qhw.app.loading import load
from qhw.config import Config
from qhw.games.compiled import Options
from qhw.planning.passes import narrow
from tests.memory_provider import DEVICE

HOPS = "g1f3 g8f6 f3g1h3 f6e4 h3f4 e4c3 f4d3 c3a4 d3b4 a4c3b5 b4d3c5 b5a3 c5b3"
ON_FIVE_QUBITS = {"backend": "fake_manila", "noise_scale": 0, "seed": 1}


def knights(hops):
    """Two knights, whose usual circuit takes two qubits more than they have hops."""
    return {"name": f"hops-{hops}", "rules": "chess", "moves": [f"q {hop}" for hop in HOPS.split()[:hops]]}


def is_narrow(game):
    return game.checks == 0 and any("has no checks" in note for note in game.notes)


def test_only_the_games_that_do_not_fit_are_narrowed_and_their_chances_hold():
    games = [knights(2), knights(4), knights(5)]
    result = qhw.run(games, shots=20_000, **ON_FIVE_QUBITS)
    assert list(map(is_narrow, result.games)) == [False, True, True]
    for game, written in zip(result.games, games, strict=True):
        (exact,) = qhw.exact(written)
        shares = {board: count / game.shots for board, count in game.boards.items()}
        assert shares == pytest.approx({board: float(chance) for board, chance in exact.boards.items()}, abs=0.015)


def test_a_narrow_run_is_verified_once_and_lends_its_layout():
    first = qhw.run(knights(4), shots=8, verify=True, **ON_FIVE_QUBITS)
    second = qhw.run(knights(4), shots=8, verify=True, layout_from=first.run, **ON_FIVE_QUBITS)
    assert first.games[0].checks == second.games[0].checks == 4


def test_a_device_that_is_short_of_qubits_gets_the_narrow_form(acme):
    spare = list(range(6, len(acme.device(DEVICE).qubits)))
    (game,) = qhw.run(knights(8), backend=DEVICE, avoid_qubits=spare, shots=8, yes=True).games
    assert is_narrow(game)
    assert len(acme.jobs) == 1


def test_groups_that_routing_joins_past_the_simulators_limit_are_narrowed(monkeypatch):
    monkeypatch.setattr("qhw.limits.STATE_VECTOR_QUBITS", 4)
    on_the_chip = {"backend": "fake_guadalupe", "noise_scale": 0, "shots": 8}
    assert not is_narrow(qhw.run(knights(6), **on_the_chip).games[0])
    # The eight qubits that are left do not divide into two connected groups of four.
    assert is_narrow(qhw.run(knights(6), avoid_qubits=list(range(8, 16)), **on_the_chip).games[0])


def test_every_game_that_fits_in_no_form_is_named():
    with pytest.raises(qhw.InputError, match=r"(?s)hops-12.*does not fit.*hops-13.*does not fit") as refusal:
        qhw.run([knights(12), knights(4), knights(13)], **ON_FIVE_QUBITS)
    assert "hops-4" not in str(refusal.value)


def test_a_program_that_was_compiled_otherwise_is_not_replaced():
    (program,) = load([knights(4)], Options(needs_circuit=False)).accepted(skip_invalid=False)
    assert narrow(program, Config()) is None
