"""The solver against a plain search that shares no code with it, and the strategies in matches."""

from fractions import Fraction
from functools import cache
from math import sqrt
from pathlib import Path
from random import Random

import pytest

import qhw
from qhw.games.q3t.solver import Solver
from tests.support import SMALL_DEVICE, q3t

pytestmark = [pytest.mark.xdist_group("solver"), pytest.mark.usefixtures("solved")]

SOLVERS = {}


@pytest.fixture(autouse=True)
def _load_each_table_once(monkeypatch):
    """`solve` would read its table from the disk for each position. The optimal strategy still does read it."""

    def solver(quantum, **keywords):
        if quantum not in SOLVERS:
            SOLVERS[quantum] = Solver(quantum, **keywords)
        return SOLVERS[quantum]

    monkeypatch.setattr("qhw.games.q3t.solution.Solver", solver)


LINES = (0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)

# Here a position is the set of full boards that it can still become. A board is a number below 512, with a bit for each
# square, and a set of boards is a mask of 512 bits.
EVERY_BOARD = 2**512 - 1
BLACK_ON = [sum(1 << board for board in range(512) if board >> square & 1) for square in range(9)]
CNOTS = [[f"cnot {control} {target}" for target in range(1, 10)] for control in range(1, 10)]


def colours(boards):
    marks = [None] * 9
    for square, black in enumerate(BLACK_ON):
        if boards & black == boards:
            marks[square] = 1
        elif not boards & black:
            marks[square] = 0
    return marks


def score(boards):
    """None while the game goes on."""
    marks = colours(boards)
    owners = {marks[a] for a, b, c in LINES if marks[a] == marks[b] == marks[c]}
    white, black = 0 in owners, 1 in owners
    return white - black if white or black or None not in marks else None


def moves(boards, *, quantum):
    """Each move, with its equally likely results. Of squares that agree on every board, the first stands for all."""
    marks = colours(boards)
    alike = {boards & BLACK_ON[square]: square for square in range(8, -1, -1) if marks[square] is None}
    coloured = [square for square in range(9) if marks[square] is not None and quantum]
    for black, grey in alike.items():
        white = boards ^ black
        yield f"measure {grey + 1}", [white, black]
        for target in coloured:
            # Flipping the target changes a board's number by 2**target, which shifts the mask by as much.
            flipped = black >> 2**target if marks[target] else black << 2**target
            yield CNOTS[grey][target], [white | flipped]


@cache
def value(packed, side, powers):
    """The mask comes as bytes, because as numbers these sparse masks have colliding hashes."""
    boards = int.from_bytes(packed)
    if (ended := score(boards)) is not None:
        return ended  # halving whole numbers nine times is exact in floating point
    return (max, min)[side](move_values(boards, side, powers).values())


def move_values(boards, side, powers):
    values = {}
    for move, results in moves(boards, quantum=powers[side]):
        total = 0
        for result in results:
            total += value(result.to_bytes(64), 1 - side, powers)
        values[move] = total / len(results)
    return values


def late_position(rng, *, groups):
    while True:
        boards, history = EVERY_BOARD, []
        while score(boards) is None:
            if boards.bit_count() == 2**groups:
                return boards, history
            verb = rng.choice(["measure", "measure", "measure", "cnot"])
            legal = list(moves(boards, quantum=True))
            move, results = rng.choice([each for each in legal if each[0].startswith(verb)] or legal)
            boards = results[coin := rng.randrange(len(results))]
            history.append(move + f" = {coin}" * (len(results) > 1))


@pytest.mark.parametrize(("white", "black"), [("quantum", "quantum"), ("classical", "quantum")])
def test_the_solver_agrees_with_a_plain_search_on_late_positions(cli, write, white, black):
    rng, powers = Random(1), (white == "quantum", black == "quantum")
    for first, groups in [(1, 2), *[(0, 1), (1, 1)] * 3]:
        boards, history = late_position(rng, groups=groups)

        game = write(q3t(*history, first=("white", "black")[first]))
        found = cli("solve", game, "--white", white, "--black", black, "--json").json
        side = (first + len(history)) % 2
        searched = {move: str(Fraction(worth)) for move, worth in move_values(boards, side, powers).items()}
        assert searched
        assert searched.items() <= found["moves"].items()
        assert found["value"] == str(Fraction(value(boards.to_bytes(64), side, powers)))


def test_the_whole_classical_game_agrees_with_the_plain_search(cli):
    found = cli("solve", "--white", "classical", "--black", "classical", "--json").json["value"]
    assert found == str(Fraction(value(EVERY_BOARD.to_bytes(64), 0, (False, False)))) == "3/256"


def test_optimal_against_itself_scores_the_value(cli, monkeypatch):
    monkeypatch.setattr("qhw.live.contest.Contest._write_games", lambda _: None)  # the 40 games below test the files
    solved = Fraction(cli("solve", "--json").json["value"])
    assert (solved, cli("solve", "--first", "black", "--json").json["value"]) == (Fraction(-41, 256), "-5/512")
    match = cli("match", "--white", "optimal", "--black", "optimal", "--games", 20_000, "--seed", 1, "--json").json
    lead = (match["verdicts"]["white"] - match["verdicts"]["black"]) / 20_000
    assert lead == pytest.approx(float(solved), abs=3 / sqrt(20_000))
    assert match["jobs"] <= 9


def test_solve_refuses_what_it_has_not_solved(cli, write):
    assert 'needs its outcome, as in "measure 1 = white"' in cli("solve", write(q3t("measure 1")), code=2).err
    assert "only the plain game" in cli("solve", write(q3t(size=4)), code=2).err


def test_a_match_writes_games_that_replay_to_its_verdicts(cli):
    terms = "--white", "random", "--black", "entangler", "--games", 40, "--out", "games"
    match = cli("match", *terms, "--backend", "fake_almaden", "--seed", 1, "--json").json
    endings = [dict(game.verdicts) for game in qhw.exact("games")]
    assert {verdict: endings.count({verdict: 1}) for verdict in match["verdicts"]} == match["verdicts"]
    assert len(endings) == 40
    assert match["passed_over"] > 0
    assert "is in use" in cli("match", *terms, code=2).err


def test_a_match_on_a_device_resumes_and_pays_for_each_round_once(cli, ibm):
    terms = "match", "--white", "classical", "--black", "entangler", "--out", "games", *SMALL_DEVICE
    assert "max_qpu_seconds is 10" in cli(*terms, "--games", 6, "--max-qpu-seconds", 10, code=2).err
    ibm.on_accept = lambda job: setattr(ibm, "hold", len(ibm.jobs) == 3)
    assert "qhw match --white classical" in cli(*terms, "--games", 6, "--timeout", 3, code=3).err
    assert "unfinished match" in cli(*terms, "--games", 7, code=2).err
    ibm.hold, ibm.on_accept = False, lambda job: None
    match = cli(*terms, "--games", 6, "--json").json
    assert len(ibm.jobs) == match["jobs"] <= 9
    assert match["qpu_seconds"] == pytest.approx(ibm.seconds_used, abs=0.01)
    assert len(list(Path("games").iterdir())) == 6


def test_a_match_that_changes_backend_names_each_and_keeps_its_bill(cli, ibm):
    terms = "match", "--white", "classical", "--black", "entangler", "--games", 3
    ibm.hold = True
    for folder in "text", "json":
        cli(*terms, "--out", folder, *SMALL_DEVICE, "--timeout", 0, code=3)
    ibm.hold = False
    shown = cli(*terms, "--out", "text", "--backend", "ideal").out
    assert "on ibm_hanoi (1 job) and simulated on ideal (" in shown
    assert f"{round(ibm.seconds_used, 3)} s of QPU time" in shown
    match = cli(*terms, "--out", "json", "--backend", "ideal", "--json").json
    assert (match["backend"], match["jobs_by_backend"]) == ("mixed", {"ibm_hanoi": 1, "ideal": match["jobs"] - 1})
    assert match["qpu_seconds"] == pytest.approx(ibm.seconds_used / 2, abs=0.01)
    assert {run["run"] for run in cli("runs", "--label", "match json", "--json").json["runs"]} == set(match["runs"])


def test_a_simulated_match_stops_for_a_timeout_or_ctrl_c_and_resumes_to_the_same_end(cli, monkeypatch):
    def press_ctrl_c(*_):
        raise KeyboardInterrupt

    terms = "match", "--white", "random", "--black", "entangler", "--games", 5, "--seed", 1
    unbroken = cli(*terms, "--json").json
    for rounds in "1 round", "2 rounds":
        assert f"timeout passed after {rounds}" in cli(*terms, "--out", "games", "--timeout", 0, code=3).err
    with monkeypatch.context() as patched:
        patched.setattr("qhw.live.decisions.Decider.draw_shots", press_ctrl_c)
        assert "To resume: qhw match --white random" in cli(*terms, "--out", "games", code=3).err
    resumed = cli(*terms, "--out", "games", "--json").json
    assert all(resumed[key] == unbroken[key] for key in ("verdicts", "decisions", "jobs"))
