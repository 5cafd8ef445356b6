"""Seeded games of every rule set, played to their ends. WHOLE_GAMES=100 plays that many of each."""

import os
from random import Random

import pytest

import qhw

GAMES = int(os.environ.get("WHOLE_GAMES", 0))


def choose(game, rng):
    """Four in five moves of chess are quantum. That could go on for ever, so after 40 a side gives up its boards."""
    legal = [move for move in game.legal_moves() if move != "capitulate"]
    if game.rules != "chess":
        kind = rng.choice(sorted({move.split()[0] for move in legal}))
        return rng.choice([move for move in legal if move.split()[0] == kind])
    quantum = [move for move in legal if move.startswith("q ")]
    if len(game.moves) >= 40 or not legal:
        return "capitulate"
    ordinary = [move for move in legal if not move.startswith("q ")]
    return rng.choice(quantum if quantum and (rng.random() < 0.8 or not ordinary) else ordinary)


@pytest.mark.parametrize(
    ("rules", "seed"),
    [
        (rules, seed)
        for rules, few in {"q3t": 3, "qic-qac-qoe": 3, "epr": 2, "chess": 1}.items()
        for seed in range(GAMES or few)
    ],
)
def test_a_game_reaches_its_end_and_can_be_run_whole(rules, seed):
    game, rng = qhw.Game(rules, seed=seed), Random(seed)
    while game.to_move:
        game.play(choose(game, rng))
    game.save("whole.yaml")
    (result,) = qhw.run("whole.yaml", shots=8, seed=seed).games
    assert ({name for name, count in result.verdicts.items() if count}, result.impossible) == ({game.verdict}, 0)
