"""Qic Qac Qoe with any gates and a biased board, against a state vector that shares no code with qhw."""

import io
import re
from dataclasses import replace
from fractions import Fraction
from functools import cache
from math import pi
from random import Random

import pytest
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import Operator

import qhw
from qhw.compiler.checking import validate_answer
from qhw.compiler.chip import Chip
from qhw.compiler.placing import place
from qhw.devices.snapshots import snapshot
from qhw.games import compile_game, rules_named
from qhw.games.compiled import Options, chance_text, exact_chance
from qhw.program.parts import Game
from tests.reference import Reference
from tests.support import assert_fits, cases, qqq

STANDARD = {name: gate for name, gate in get_standard_gate_name_mapping().items() if hasattr(gate, "__array__")}
del STANDARD["global_phase"]
STANDARD.pop("delay", None)


def anything(*moves, **keys):
    return qqq(*moves, **{"gates": "any", **keys})


def compiled(game, **options):
    settings = {key: value for key, value in game.items() if key not in ("rules", "moves")}
    return compile_game(Game(game["rules"], "", "", settings, tuple(game["moves"])), Options(**options))


@cache
def random_game(seed):
    """A game with recorded and open outcomes and teleports, and its boards and verdicts."""
    rng = Random(seed)
    game = anything(name=f"g{seed}", bias=rng.choice([0.5, 0.5, 0.3, 1]), finish=seed % 4 == 0)
    reference, free = Reference("qic-qac-qoe", bias=game["bias"]), rng.sample(range(9), 6)
    while len(game["moves"]) < 12 and len(free) > 1 and len(reference.branches) < 16:
        name = rng.choice([*rng.sample(sorted(STANDARD), 10), "zh", "measure", "measure", "measure", "teleport"])
        gate = STANDARD.get(name)
        count = gate.num_qubits if gate else 1 + (name == "teleport")
        if count > len(free):
            continue
        squares, angles = rng.sample(free, count), [round(rng.uniform(-3, 3), 2) for _ in gate.params] if gate else []
        reference.play(Operator(gate.base_class(*angles)).data if gate else name, squares, {})
        move = name + (f"({', '.join(map(str, angles))})" if angles else "") + "".join(f" {s + 1}" for s in squares)
        if name in ("measure", "teleport"):
            free.remove(squares[0])
            if rng.random() < 0.4:
                value = rng.choice(reference.possible_outcomes())
                reference.record(value)
                move += f" = {'ox'[value]}"
        game["moves"].append(move)
    return game, *reference.answer(game["finish"])


def test_exact_equals_every_case(cli, write):
    expected = cases("qic-qac-qoe-gates")
    found = cli("exact", write([case["game"] for case in expected]), "--json").json["games"]
    for case, game in zip(expected, found, strict=True):
        assert {board: float(Fraction(p)) for board, p in game["boards"].items()} == pytest.approx(
            case["boards"], abs=2e-12
        )
        texts = [*game["boards"].values(), *game["verdicts"].values(), *game["expected_squares"].values()]
        assert all(re.fullmatch(r"\d+(/\d+)?|\d\.\d{12}", text) for text in texts)
    assert set(found[0]["boards"].values()) == {"1/16"}
    assert found[1]["boards"]["..O/O../OOO"] == "0.167105185108"


def test_a_chance_is_a_fraction_only_if_it_is_one_and_is_never_written_as_zero():
    texts = [chance_text(exact_chance(value)) for value in (0.7 * 0.3, 0.25 + 1e-11, 0.5**0.5, 1e-20, 1.0)]
    assert texts == ["21/100", "0.250000000010", "0.707106781187", "1.00000000000e-20", "1"]


def test_random_games_agree_with_the_reference_exactly_and_on_the_ideal_simulator():
    games, boards, verdicts = zip(*map(random_game, range(24)), strict=True)
    for found, *expected in zip(qhw.exact(games), boards, verdicts, strict=True):
        assert [found.boards, found.verdicts] == [pytest.approx(each, abs=1e-12) for each in expected], found.name
    for history, count in ("steer", 24), ("postselect", 6):
        settings = {"shots": 1500, "seed": 1, "history": history, "verify": history == "postselect"}
        kept = qhw.estimate(games[:count], **settings).kept_shots
        for found, expected in zip(qhw.run(games[:count], **settings).games, boards, strict=False):
            assert not found.impossible
            share = kept[found.name] / 1500
            assert_fits({True: found.kept, False: 1500 - found.kept}, {True: share, False: 1 - share}, found.name)
            if found.kept:
                assert_fits(found.boards, expected, found.name)


def test_random_games_agree_with_the_reference_through_the_stand_in(ibm):
    games, boards, _ = zip(*map(random_game, range(1, 4)), strict=True)
    run = qhw.run(games, backend="ibm_kingston", yes=True, seed=1, shots=400, twirl=True, rounds=2)
    for found, expected in zip(run.games, boards, strict=True):
        assert not found.impossible
        assert_fits(found.boards, expected, found.name)


def test_a_default_game_keeps_its_circuit_and_its_hash():
    moves = "h 1", "cnot 2 1", "teleport 1 3 = x", "measure 2"
    usual = compiled(qqq(*moves))
    assert usual.content == "ef8ef66755b11f6cfc7c"
    assert compiled(anything(*moves, bias=0.5)).parts == usual.parts
    assert compiled(anything(*moves, bias=0.5)).content == usual.content
    others = [qqq(*moves, bias=0.7), anything("ry(pi/3) 1"), anything("ry(pi/4) 1"), anything("rx(pi/3) 1")]
    assert len({usual.content, *(compiled(game).content for game in others)}) == 5
    alike = "ry(pi/3) 1", "RY ( π / 3 ) 1", f"ry({pi / 3}) 1", "ry(2pi/6), 1", "ry(2*asin(sqrt(1/4))) 1"
    assert len({compiled(anything(move)).content for move in alike}) == 1


@pytest.mark.parametrize(
    ("game", "said"),
    [
        (qqq("t 1"), 'needs the key "gates: any"'),
        (qqq("t 1", "s 1", gates=["t", "ry"]), "move 2.*allows only t and ry"),
        (qqq(gates=["t", "tof"]), '"tof", which is none of'),
        (qqq(bias=1.5), "bias.*less than or equal to 1"),
        (anything("ry 1"), r'takes 1 angle in brackets, as in "ry\(pi/3\) 1"'),
        (anything("t(1) 1"), "takes no angle"),
        (anything("ry(1/0) 1"), "is no angle"),
        (anything("ry(9**9**9) 1"), "is no angle"),
        (anything("ry(1e999) 1"), "is no angle"),
        (anything("ccx 1 2"), "takes 3 squares"),
        (anything("ccx 1 2 1"), "different squares"),
        (anything("t 1 = x"), "reads nothing"),
        (anything("reset 1"), "unknown move"),
        (anything("measure 3", "ccx 1 2 3"), "square 3 has been locked"),
        (anything("t 1", "tdg 1", "h 1", "measure 2 = x", "measure 1 = x"), "move 5.*square 1 is certain to read o"),
        (anything("ry(pi/2pi) 1"), "two ways"),
        (anything("ry(1/2 π) 1"), "two ways"),
        (qqq("measure 1 = o", bias=1), "certain to read x"),
        ({"rules": "q3t", "moves": ["t 1"]}, "unknown move"),
    ],
)
def test_a_bad_game_is_refused_with_its_cause(game, said):
    with pytest.raises(qhw.InputError, match=said):
        qhw.check(game)


def test_what_cannot_be_steered_is_post_selected_and_the_estimate_says_so(cli, write):
    steered, selected = anything("t 1", "measure 1 = x", name="a"), anything("ry(pi/3) 1", "measure 1 = o", name="b")
    a, b = qhw.run([steered, selected], shots=1000, seed=1).games
    assert (a.steered, a.kept, b.steered) == (1, 1000, 0)
    assert 40 < b.kept < 100
    assert qhw.estimate([steered, selected], shots=1000).kept_shots == pytest.approx({"a": 1000, "b": 66.987298})
    few = cli("estimate", write(selected), "--shots", 1000)
    assert "about 67 of 1,000 shots" in few.out
    assert "few shots will be kept" in few.err
    assert not cli("estimate", write(selected), "--shots", 10_000).err


def test_shots_that_only_noise_lets_through_are_called_noise():
    rare, usual = (anything("t 1", "measure 1 = x", bias=bias, name=str(bias)) for bias in (1e-5, 0.3))
    (warning,) = qhw.estimate([rare, usual], backend="fake_kingston").warnings
    assert warning.startswith('"1e-05": the kept shots will be mostly noise')
    noisy, sound = qhw.run([rare, usual], backend="fake_kingston", seed=1).games
    assert f"the {noisy.kept} kept shots are mostly noise: a perfect device would keep about 0.041" in noisy.warnings[0]
    assert not sound.warnings


def test_a_chance_that_only_rounds_to_1_is_no_fraction():
    (game,) = qhw.exact(anything(bias=1e-13))
    assert {type(chance) for chance in game.verdicts.values()} == {float}


def test_a_live_game_that_needs_deferring_says_how_to_resume_it(cli, monkeypatch):
    def play(typed, *flags, code):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        return cli("play", "m.yaml", *flags, code=code)

    new = "--rules", "qic-qac-qoe", "--set", "gates=any", "--backend", "fake_miami", "--computer", "none"
    assert "qhw play m.yaml --deferred" in play("teleport 1 2", *new, code=2).err
    assert "decides: teleport 1 2" in play("quit", "--deferred", code=3).out
    assert "decides: teleport 3 4" in play("teleport 3 4", code=3).out


def test_a_teleport_needs_an_if_only_where_its_correction_meets_a_gate_that_is_not_clifford():
    (before,), (after,) = (
        compiled(anything(*moves)).parts for moves in (["t 1", "teleport 1 2"], ["teleport 1 2", "t 2"])
    )
    assert (bool(before.corrections), any(op.when for op in before.ops)) == (True, False)
    assert (bool(after.corrections), any(op.when for op in after.ops)) == (False, True)


def test_kets_have_complex_amplitudes_and_mixtures_their_chances():
    game = qhw.Game("qic-qac-qoe", gates="any", moves=["t 1", "ry(pi/6) 2", "h 3", "cnot 2 3", "s 4"])
    assert str(game.state).splitlines()[:3] == [
        "2 3: 0.5|OO⟩ + 0.866|XX⟩",
        "1: 0.707|O⟩ + (0.5+0.5i)|X⟩",
        "4: (|O⟩ + i|X⟩)/√2",
    ]
    assert game.state.groups[0].kets == (pytest.approx({"O": 0.5**0.5, "X": 0.5 + 0.5j}),)
    game.play("teleport 1 2")
    assert "3: |X⟩ (75.0%) or |O⟩ (25.0%)" in str(game.state)
    assert "2: 0.707|O⟩ + (0.5+0.5i)|X⟩" in str(game.state)


@pytest.mark.parametrize(("bias", "gates"), [(0.6, {"ry", "cx", "cz", "h", "measure"}), (0.01, {"ry", "measure"})])
def test_a_live_move_is_decided_with_its_true_chance_however_unlikely_the_record(bias, gates):
    """The group is replayed while that keeps enough shots, and otherwise the square is prepared afresh."""
    moves = "measure 9 = x", "cnot 1 2", "cz 2 3", "h 3", "measure 1 = x", "measure 2 = o", "measure 3"
    game = anything(*moves, bias=bias, finish=False)
    program = compiled(game, decides=True)
    assert {op.gate for op in program.parts[0].ops} == gates
    assert program.parts[0].kept("steer") > 1 / 16
    assert rules_named("qic-qac-qoe").exact(program.parts).boards == pytest.approx(dict(qhw.exact(game)[0].boards))


def test_a_whole_game_is_played_live_generated_and_replayed():
    keys = {"gates": "any", "bias": 0.7}
    game, rng = qhw.Game("qic-qac-qoe", **keys, seed=1), Random(1)
    game.play("ccx 1 2 3")
    while game.to_move:
        game.play(game.hint("random", rng))
    assert qhw.exact(qqq(*game.moves, **game.keys))[0].verdicts == {game.verdict: 1}
    made = qhw.generate("qic-qac-qoe", 6, "6-9", 1, keys=keys, entangled="3-4")
    assert any("(" in move for each in made for move in each["moves"])
    for each in made:
        groups = [group for view in qhw.replay(each) for group in view.state.groups if group.entangled]
        assert 3 <= max(len(group.members) for group in groups) <= 4
    listed = qhw.generate("qic-qac-qoe", 5, 8, 1, keys={"gates": ["t"]})
    verbs = {move.split()[0] for each in listed for move in each["moves"]}
    assert verbs == {"t", "measure", "h", "zh", "cnot", "swap", "teleport"}


def test_certify_says_that_it_needs_a_clifford_circuit(cli, write):
    assert "not Clifford" in cli("certify", write(anything("t 1", "h 2", "cnot 1 2"))).out
    assert "not Clifford" not in cli("certify", write(anything("s 1", "cz 1 2", "iswap 2 3"))).out


def test_the_check_of_a_routed_circuit_sees_a_wrong_angle_and_a_lost_correction():
    (part,) = compiled(anything("ry(1) 1", "teleport 1 2", "ccx 3 4 5", "cnot 2 5", finish=True)).parts
    ((placed,),) = place([part.ops], Chip(snapshot("fake_hanoi")), 1)
    assert validate_answer(placed, part) is None
    assert "exact answer" in validate_answer(placed, replace(part, corrections=()))
    turned = [op._replace(angles=(1.0001,)) if op.angles else op for op in part.ops]
    assert "exact answer" in validate_answer(turned, part)


def test_counts_from_elsewhere_need_not_have_the_ancilla(write):
    game = anything("ry(pi/6) 1", "h 3", "cnot 1 3", "teleport 1 2", "measure 2", "measure 3", finish=False)
    counts = write('{"000": 2, "111": 6, "011": 1, "001": 1}', "counts.json")
    (found,) = qhw.reconcile(game, counts, bits=["1", "2", "3"], bit_order="left").games
    assert (found.impossible, found.boards["XXX/.../..."], found.checks) == (1, 6, 1)


def test_a_live_move_on_a_device_takes_one_job_however_it_is_post_selected(acme):
    moves = ["cnot 1 2", "cnot 2 3", "measure 1 = o", "measure 2 = x"]
    game = qhw.Game("qic-qac-qoe", bias=0.7, moves=moves, backend="acme_one", yes=True, seed=1)
    game.play("measure 3")
    (run,) = qhw.runs()
    (decided,) = qhw.show(run["run"]).games
    assert decided.shots == round(32 / (0.3 * 0.7))
    assert game.board in decided.boards
