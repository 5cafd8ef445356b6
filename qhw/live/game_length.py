"""How many outcomes a game is likely to need, where its rules set no bound."""

from dataclasses import replace
from functools import cache
from random import Random

from qhw.games import host_named
from qhw.games.epr.history import read_table
from qhw.games.epr.playout import EprPlayout
from qhw.games.epr.reasoning import choose, seen_by
from qhw.program.parts import Game


def likely_decisions(game: Game) -> range | None:
    """The range that holds nine in ten whole games between computers, or None if it cannot be told in a moment.

    The games are dealt afresh, so the answer tells nothing of the hidden cards.
    """
    if game.rules != "epr":
        return None
    table = read_table(game)
    return _likely_looks(players=table.players, cards=len(table.cards), pairs=len(table.partner) // 2)


@cache
def _likely_looks(**keys: int) -> range:
    rng, games = Random(0), 40 if keys["cards"] <= 6 else 20  # the computer weighs every deal, so more cards are slow
    looks = sorted(_count_looks(Game("epr", "", "", keys, ()), rng) for _ in range(games))
    left_out = games // 20
    return range(looks[left_out], looks[-1 - left_out] + 1)


def _count_looks(game: Game, rng: Random) -> int:
    host = host_named(game.rules)
    playout = EprPlayout(replace(game, settings=host.deal(game.settings, rng)[0]), rng, record=True)
    table = playout.table
    while table.winner is None:
        move = choose(seen_by(table, table.mover), rng)
        table.play(move._replace(outcome=playout.draw_outcome(move)) if move.verb == "look" else move)
    return len([played for played in table.log if played.move.verb == "look"])
