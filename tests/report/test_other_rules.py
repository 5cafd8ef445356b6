"""The report of a rule set that it has never heard of, and of one that is no longer installed."""

from fractions import Fraction

import numpy as np
import pytest

import qhw
from qhw.games import registry
from qhw.games.compiled import Compiled, Exact, Judgement
from qhw.games.pictures import Cell, Picture
from qhw.games.rules import Rules
from qhw.program.bits import from_words, to_words
from qhw.program.clifford import support_of
from qhw.program.ops import CLOSING, Op
from qhw.program.parts import Measurement, Part
from tests.report.test_visible_text import Visible
from tests.support import SECOND_CHANCE

BOARDS = "tower, <left>", "château ≥ 2", "0.5", "nothing to draw"


class Race(Rules):
    """Each move is a gate. The two qubits are then a number, which picks the board and the verdict."""

    name = "race"
    verdicts = ("McCoy", "the B team", "time", "Ünal")
    sides = ("McCoy", "the B team", "Ünal")

    def start(self, keys):
        raise NotImplementedError

    def compile(self, game, options):
        ops = [Op(gate, tuple(map(int, on)), n) for n, (gate, *on) in enumerate(map(str.split, game.moves), 1)]
        ops += [Op("measure", (qubit,), CLOSING, qubit) for qubit in (0, 1)]
        measurements = (Measurement(CLOSING, "hare"), Measurement(CLOSING, "tortoise"))
        return Compiled((Part(("hare", "old tortoise"), tuple(ops), measurements, support_of(ops), {}),), game.moves)

    def move_kinds(self, game):
        return [move.split()[0] for move in game.moves]

    def judge(self, part, bits):
        words = np.array(to_words(bits[:, :2]), dtype=np.intp)
        return Judgement(np.array([board.encode() for board in BOARDS])[words], words, np.ones(len(bits), dtype=bool))

    def exact(self, parts):
        words = np.flatnonzero(parts[0].support.possible(from_words(range(4), width=2)))
        return Exact(*({names[word]: Fraction(1, len(words)) for word in words} for names in (BOARDS, self.verdicts)))

    def picture(self, part, board):
        if board == "nothing to draw":
            return Picture([])
        return Picture([[Cell("flag", 2, marked=True)], [Cell(board, 0), Cell("7")]], row_labels=["top", "low"])


def race(*moves, name="race"):
    return {"rules": "race", "name": name, "moves": list(moves)}


@pytest.fixture
def installed():
    registry._loaded["race"] = Race()  # `qhw.register` would refuse such sides


def page_of(run):
    return " ".join(Visible(qhw.report(run, out="r.html").read_text()).text.split())


@pytest.mark.parametrize(
    ("played", "said"),
    [
        ([race("z 0")], "McCoy wins."),
        ([race("x 0")], "The B team wins."),
        ([race("y 1")], "The verdict is time."),
        ([race("x 1", name="a"), race("x 0", "cy 0 1", name="b")], "outcomes: Ünal wins (1 game) and time (1 game)."),
    ],
)
def test_only_a_side_is_said_to_win(installed, played, said):
    assert said in page_of(qhw.run(played, shots=20, seed=1).run)


def test_any_boards_and_verdicts_are_shown_everywhere(installed, cli):
    result = qhw.run(race("sx 0", "h 1", "cz 0 1"), backend="fake_manila", shots=200, seed=1, mitigate=True)
    page = page_of(result.run)
    for text in cli("show", "latest").out, Visible(result._repr_html_()).text, page:
        assert [word for word in (*BOARDS, *Race.verdicts) if word not in text] == []
    assert "in a line of Ünal" in page
    assert [word for word in ("square", "cards", "not measured") if word in page] == []
    assert cli("compare", "latest").out.count("the B team") == 1
    assert [label.get_text() for label in result.plot().axes[0].get_yticklabels()] == list(Race.verdicts)
    row = result.to_pandas().iloc[0]
    assert (row.verdict_time, row.the_B_team) == tuple(map(result.games[0].verdicts.get, ("time", "the B team")))


def test_qubits_without_numbers_are_certified_by_name(installed):
    result = qhw.certify(race("h 0", "cy 0 1"), shots=200, seed=1)
    assert result.to_json()["games"][0]["states"][0]["squares"] == ["hare", "old tortoise"]
    assert "hare and old tortoise were entangled" in page_of(result.run)


@pytest.mark.parametrize("start", [qhw.run, qhw.certify])
def test_a_run_whose_rules_are_gone_says_which_they_are(installed, cli, start):
    run = start([race("h 0"), SECOND_CHANCE], shots=10, seed=1).run
    del registry._loaded["race"]
    commands = [["show"], ["report", "--out", "r.html"], ["export", "--out", "t.csv"]]
    if start is qhw.run:
        commands += [["compare"], *(["export", "--out", "t.csv", "--per", per] for per in ("shot", "repeat"))]
    for command, *flags in commands:
        assert 'rules "race"' in cli(command, run, *flags, code=2).err, flags
    assert "second-chance" in cli("show", run, "--game", "second-chance").out
