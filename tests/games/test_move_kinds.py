"""Spellings of one move are one kind of move."""

import pytest

from qhw.app.loading import load
from qhw.games import rules_named
from qhw.games.compiled import Options
from tests.support import chess, epr, q3t, qqq


@pytest.mark.parametrize(
    ("game", "kinds"),
    [
        (q3t("Measure5=W", "CX 1, 5", "hadamard 2", "H3", hadamard=True), ["measure", "cnot", "h", "h"]),
        (qqq("sigmaz 1", "hadamard 1", "hadamard 2", "zh 3", "cx 1 2"), ["zh", "zh", "h", "zh", "cnot"]),
        (epr("LOOK 1 3 number", "look 1,3 mark", "answer"), ["look", "look", "answer"]),
        (
            chess("e2e4", "quantum g8f6", "g1-f3", "q a7a6", "f1e2", "b7b6", "O-O", "tie"),
            ["move", "quantum move", "move", "quantum move", "move", "move", "castle", "tie"],
        ),
    ],
)
def test_each_written_move_has_its_usual_kind(game, kinds):
    (program,) = load([game], Options()).accepted(skip_invalid=False)
    assert rules_named(game["rules"]).move_kinds(program.game) == kinds
