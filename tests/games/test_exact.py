import re
from fractions import Fraction
from functools import cache
from math import isclose
from random import Random
from typing import ClassVar, NamedTuple

import pytest

import qhw
from tests.reference import Reference
from tests.support import CASE_FILES, CIRCUITS, assert_fits, cases, chess, legal_cases, q3t, qqq, texts


@pytest.mark.parametrize("file", CASE_FILES)
def test_exact_equals_every_case(cli, write, file):
    expected = legal_cases(file)
    document = cli("exact", write([case["game"] for case in expected]), "--json").json
    assert document["format"] == 1
    assert document["games"] == [exact_json(case) for case in expected]


def exact_json(case):
    name, rules, boards = case["game"]["name"], case["game"]["rules"], case["boards"]
    entry = {"name": name, "rules": rules, "boards": boards, "verdicts": case["verdicts"], "author": None, "tags": []}
    if sides := {"q3t": ("white", "black"), "qic-qac-qoe": ("o", "x")}.get(rules):
        entry["expected_squares"] = {
            side: str(sum(Fraction(chance) * board.count(side[0].upper()) for board, chance in boards.items()))
            for side in sides
        }
    return entry


@pytest.mark.parametrize("case", [case for case in cases("chess") if "refused_at_move" in case])
def test_illegal_cases_are_refused_at_their_move(case):
    with pytest.raises(qhw.InputError, match=f"move {case['refused_at_move']}, "):
        qhw.exact(case["game"])


class History(NamedTuple):
    game: dict
    boards: dict
    verdicts: dict
    illegal: str | None  # a move that would be illegal next, if one came up


class QuickReference(Reference):
    """Judges each set of marks once for all games of the same rules."""

    judged: ClassVar = {}

    def _verdict(self, marks):
        key = self.is_q3t, tuple(marks)
        if key not in self.judged:
            self.judged[key] = super()._verdict(marks)
        return self.judged[key]


@cache
def random_history(seed):
    """A legal game, with the chances that the state vector gives it."""
    rng = Random(seed)
    rules = rng.choice(["q3t", "q3t", "qic-qac-qoe"])
    game = {"rules": rules, "finish": rng.random() < 0.5, "moves": []}
    verbs = ["measure", "h", "zh", "cnot", "cnot", "swap", "teleport"]
    if rules == "q3t":
        game |= {"hadamard": rng.random() < 0.5, "phases": "".join(rng.choices("+-", k=9))}
        verbs = ["measure", "measure", "cnot", "cnot", "cnot"]
        if game["hadamard"]:
            verbs.append("h")
    reference, measurements, illegal = QuickReference(rules, game.get("phases", "+" * 9)), [], None
    squares_in_play = rng.choice([range(9), (0, 1, 2, 4, 8)])  # few squares make lines, and so early endings
    for _ in range(rng.randrange(40)):
        if len(reference.branches) > 24 or len(game["moves"]) == 14:
            break
        verb = rng.choice(verbs)
        squares = rng.sample(squares_in_play, 2 if verb in ("cnot", "swap", "teleport") else 1)
        guarded = rules == "q3t" and verb != "measure" and rng.random() < 0.4
        guard = {
            move: rng.randrange(2)
            for move in rng.sample(measurements, min(rng.randint(1, 2), len(measurements)))
            if guarded
        }
        text = " ".join([verb, *(str(square + 1) for square in squares)])
        if guard:
            text += " if " + " and ".join(f"move {move} = {value}" for move, value in guard.items())
        if not reference.is_legal(verb, squares, guard):
            illegal = text
            continue
        reference.play(verb, squares, guard)
        if verb == "measure":
            measurements.append(reference.moves)
        if verb in ("measure", "teleport") and rng.random() < 0.4:
            reference.record(value := rng.choice(reference.possible_outcomes()))
            text += f" = {value}"
        game["moves"].append(text)
        illegal = None
    return History(game, *reference.answer(game["finish"]), illegal)


def assert_close(exact, expected, game):
    assert exact.keys() == expected.keys(), game
    assert all(isclose(chance, expected[name], rel_tol=1e-6) for name, chance in exact.items()), game


def test_random_histories_agree_with_the_state_vector():
    histories = [random_history(seed) for seed in range(200)]
    results = qhw.exact([history.game for history in histories])
    for (game, boards, verdicts, illegal), exact in zip(histories, results, strict=True):
        assert_close(exact.boards, boards, game)
        assert_close(exact.verdicts, verdicts, game)
        if illegal:
            with pytest.raises(qhw.InputError, match=f"move {len(game['moves']) + 1}, "):
                qhw.check(game | {"moves": [*game["moves"], illegal]})


@pytest.mark.parametrize(
    ("first_seed", "feed_forward", "mode"),
    [(0, False, "steer"), (1, False, "postselect"), (2, True, "steer"), (3, True, "postselect")],
)
def test_random_histories_run_as_the_state_vector_says(first_seed, feed_forward, mode):
    histories = [random_history(seed) for seed in range(first_seed, 150, 4)]
    games = [history.game for history in histories]
    run = qhw.run(games, seed=1, shots=8192, feed_forward=feed_forward, history=mode, verify=True)
    for (game, boards, verdicts, _), result in zip(histories, run.games, strict=True):
        assert result.impossible == 0, game
        assert_fits(result.boards, boards, game)
        assert_close(result.ideal, verdicts, game)
    qhw.compile(games, backend="fake_kingston", feed_forward=feed_forward)  # which holds the routing against the answer


def test_equal_states_merge():
    (exact,) = qhw.exact(q3t(*["measure 1", "h 1"] * 40, "measure 1", hadamard=True, finish=False))
    assert texts(exact.boards) == {"B../.../...": "1/2", "W../.../...": "1/2"}


@pytest.mark.parametrize(
    ("game", "board"),
    [
        (q3t("measure 5 = white", "cnot 1 5", final="WBW/WWB/BWB"), "WBW/WWB/BWB"),
        (q3t("measure 1", final="bwb wbb wbw"), "BWB/WBB/WBW"),
        (q3t("measure 5", "cnot 1 5 if move 1 = white", final="WBW/BBW/BWB"), "WBW/BBW/BWB"),
        (q3t("measure 1", "measure 2", "measure 3", final="WWW/BBW/WBB"), None),
        (q3t("measure 5 = white", "cnot 1 5", final="WBW/WBB/BWB"), None),
        (q3t("measure 1 = white", final="BWW/WWW/WWW"), None),
        (q3t("measure 1", final="WWW/WWW/WWW", finish=False), None),
        (qqq("h 1", final="OXO/XOX/XOX"), "OXO/XOX/XOX"),
        (qqq("h 1", final="XXO/XOX/XOX"), None),
    ],
)
@pytest.mark.parametrize("feed_forward", [False, True])
def test_final_records_the_closing_board(game, board, feed_forward):
    if board is None:
        with pytest.raises(qhw.InputError, match="final"):
            qhw.check(game)
    else:
        assert qhw.exact(game)[0].boards == {board: 1}
        assert qhw.run(game, shots=64, seed=1, feed_forward=feed_forward).games[0].boards == {board: 64}


def test_qic_qac_qoe_ends_after_twenty_moves_whatever_finish_says():
    assert qhw.exact(qqq(*["h 1"] * 19, finish=False))[0].verdicts == {"unfinished": 1}
    assert len(qhw.exact(qqq(*["sigmaz 1", "hadamard 1"] * 20, finish=False))[0].boards) == 512


def test_three_hadamards_win():
    assert qhw.exact(q3t("h 1", "h 2", "h 3", hadamard=True))[0].boards == {"WWW/.../...": 1}


def test_a_large_board_wins_on_its_own_run_length():
    moves = [f"measure {1 + 12 * step} = black" for step in range(5)]
    assert qhw.exact(q3t(*moves, size=11))[0].verdicts == {"black": 1}
    assert qhw.exact(q3t(*moves, size=11, line=6, finish=False))[0].verdicts == {"unfinished": 1}


def test_too_many_boards_are_said_so_and_sampled(cli, write):
    file = write(q3t("measure 61 = white", "cnot 1 61", "measure 1", size=11))
    (exact,) = cli("exact", file, "--json").json["games"]
    assert exact["boards"] is None
    assert "16,384 boards" in exact["reason"]
    (game,) = cli("run", file, "--backend", "fake_kingston", "--seed", 1, "--json").json["games"]
    assert game["ideal"]["sampled"]
    assert float(Fraction(game["ideal"]["verdicts"]["draw"])) == pytest.approx(
        game["verdicts"]["draw"] / 4096, abs=0.03
    )
    assert 0 < game["impossible"] < 200
    assert "ideal, sampled" in cli("show", "latest").out


def test_the_articles_chess_figures():
    def chance(name, holds):
        return sum(
            p for board, p in qhw.exact(CIRCUITS / f"chess-{name}.yaml")[0].boards.items() if holds(board.split("/"))
        )

    assert chance("collapse", lambda ranks: ranks[6] == "PPPPPPPP") == Fraction(2, 3)
    assert chance("collapse", lambda ranks: ranks[4] == "4P3") == Fraction(1, 3)
    assert chance("entangled-queen", lambda ranks: ranks[4:6] == ["4P3", "5Q2"]) == Fraction(1, 2)
    assert texts(qhw.exact(CIRCUITS / "chess-half-king.yaml")[0].verdicts) == {"white": "1/2", "black": "1/2"}


@pytest.mark.parametrize(
    ("name", "white", "black"),
    [("paper-two-squares", "3/4", "5/4"), ("paper-table-1", "9/8", "15/8"), ("paper-table-2", "2", "1")],
)
def test_the_expected_squares_are_the_papers(cli, name, white, black):
    (game,) = cli("exact", CIRCUITS / f"{name}.yaml", "--json").json["games"]
    assert game["expected_squares"] == {"white": white, "black": black}
    assert re.search(f"Expected squares: white {white}.*, black {black}", cli("exact", CIRCUITS / f"{name}.yaml").out)


def test_only_tic_tac_toe_has_expected_squares():
    grid, other = qhw.exact([{"rules": "qic-qac-qoe", "moves": ["zh 1"]}, chess("e2e4")])
    assert (grid.expected_squares, other.expected_squares) == ({"o": 4, "x": 5}, None)
