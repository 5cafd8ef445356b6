"""Ideals that must be sampled, and those that cannot be known for want of kept shots."""

import csv
from fractions import Fraction
from pathlib import Path

import pytest

import qhw
from qhw.analysis import statistics
from qhw.games import rules_named
from qhw.games.compiled import Exact
from tests.support import SECOND_CHANCE, assert_fits, legal_cases, q3t

SQUARES = {"black": (1, 2, 9, 10, 13, 14), "white": (3, 4, 7, 8, 15, 16, 19, 20)}
RECORDS = [
    f"measure {square} = {side}" for square, side in sorted((s, side) for side in SQUARES for s in SQUARES[side])
]
FOURTEEN_RECORDS = q3t(*RECORDS, "measure 30", "cnot 36 30 if move 15 = white", size=6, line=4)
RARE_RECORD = q3t(*(f"measure {square}" for square in range(1, 16)), "measure 16 = white", size=4, line=3)


def test_a_post_selected_run_has_the_right_sampled_ideal(cli, write):
    (game,) = cli("run", write(FOURTEEN_RECORDS), "--history", "postselect", "--shots", 300_000, "--json").json["games"]
    chances = {name: float(Fraction(chance)) for name, chance in game["ideal"]["verdicts"].items()}
    assert chances == pytest.approx({"white": 0.315, "black": 0.146, "draw": 0.539}, abs=0.01)
    assert (game["ideal"]["shots"], game["ideal"]["known"]) == (50_000, True)
    assert "is ideal, to within chance" in cli("compare", "latest").out


@pytest.fixture
def unsolvable(monkeypatch):
    """Treat small games as too large to solve, so that their sampled ideal can be held against the true one."""
    # Callers look it up in this module. One that imported it by name would keep the patch after the test.
    monkeypatch.setattr("qhw.analysis.ideal.exact_of", lambda program: Exact(None, None, "too many"))


@pytest.mark.parametrize("history", ["steer", "postselect"])
@pytest.mark.parametrize("feed_forward", [False, True])
def test_a_sampled_ideal_fits_the_exact_one_for_every_guarded_game(unsolvable, history, feed_forward):
    cases = [
        case for name in ("strategies", "q3t-extended") for case in legal_cases(name) if " if " in str(case["game"])
    ]
    recorded_after_a_guard = q3t("measure 5", "cnot 1 5 if move 1 = white", "measure 1 = white", "measure 9 = white")
    games = [*(case["game"] for case in cases), recorded_after_a_guard]
    answers = [exact.verdicts for exact in map(solve, games)]
    result = qhw.run(games, history=history, feed_forward=feed_forward, shots=10)
    assert len(games) > 3
    for game, answer in zip(result.games, answers, strict=True):
        assert_fits({name: int(chance * game.ideal_shots) for name, chance in game.ideal.items()}, answer, game.name)


def solve(game):
    program = qhw.exact(game)[0]._program
    return rules_named(program.game.rules).exact(program.parts)


def test_a_sampled_ideal_states_its_kept_shots_and_is_tested_with_them(cli, write, unsolvable, monkeypatch):
    sizes, fit = [], statistics.fit_to_sample

    def noting(observed, other, *arguments, **keywords):
        sizes.append(sum(other.values()))
        return fit(observed, other, *arguments, **keywords)

    monkeypatch.setattr(statistics, "fit_to_sample", noting)
    ends_early_in_a_quarter = q3t("measure 1", "measure 2", "measure 3", "measure 4 = white")
    shots = cli("run", write(ends_early_in_a_quarter), "--json").json["games"][0]["ideal"]["shots"]
    assert shots == pytest.approx(37_500, abs=500)
    for verb in "show", "compare":
        assert f"sampled, from {shots:,} noiseless shots" in cli(verb, "latest").out
    assert sizes == [shots]


def test_an_ideal_from_too_few_shots_is_unknown_everywhere(cli, unsolvable, monkeypatch):
    monkeypatch.setattr("qhw.analysis.ideal.SAMPLE_SHOTS", 30)
    result = qhw.run([q3t(name=name) for name in "abc"], backend="fake_kingston", shots=100)
    assert result.to_json()["games"][0]["ideal"] == {"verdicts": {}, "sampled": True, "shots": 30, "known": False}
    assert "(unknown)" in cli("show", "latest").out
    for verb in "show", "compare":
        assert "The ideal is unknown" in cli(verb, "latest", "--game", "a").out
    (run,) = qhw.compare()["runs"]
    assert {row["exact"] for each in (run["batch"], *run["games"]) for row in each["verdicts"].values()} == {None}
    cli("report", "latest", "--out", "r.html")
    assert "Verdicts against an unknown ideal" in Path("r.html").read_text()
    cli("export", "latest", "--out", "t.csv")
    rows = csv.DictReader(Path("t.csv").read_text().splitlines())
    assert {(row["white_ideal"], row["ideal_shots"]) for row in rows} == {("", "30")}


@pytest.mark.parametrize("games", [[RARE_RECORD], [RARE_RECORD] * 3])
def test_a_finished_run_that_kept_no_shot_is_reported_and_exported(cli, unsolvable, games):
    qhw.run(SECOND_CHANCE, shots=10)
    cli("export", "latest", "--out", "usual.csv", "--per", "board")
    assert {game.kept for game in qhw.run(games, shots=100, seed=1).games} == {0}
    assert "unknown" in cli("compare", "latest").out
    cli("report", "latest", "--out", "r.html", "--plots", "plots", "--plot-format", "svg")
    assert "no shot was kept" in Path("r.html").read_text()
    assert "has no board" in cli("export", "latest", "--out", "t.csv", "--per", "board").err
    assert Path("t.csv").read_text().splitlines() == Path("usual.csv").read_text().splitlines()[:1]
