"""How many looks a game is likely to take. The rules set no bound, and on a device each look is a job."""

from dataclasses import replace
from functools import cache
from random import Random

from qhw.games.epr.playout import EprPlayout
from qhw.games.epr.reasoning import choose, seen_by
from qhw.games.hosts import Host
from qhw.program.parts import Game


@cache
def likely_looks(host: Host, **keys: int) -> range:
    """The games are dealt afresh from the keys, so the answer tells nothing of any game's hidden cards."""
    rng, games = Random(0), 40 if keys["cards"] <= 6 else 20  # the computer weighs every deal, so more cards are slow
    looks = sorted(_count_looks(host, Game("epr", "", "", keys, ()), rng) for _ in range(games))
    left_out = games // 20
    return range(looks[left_out], looks[-1 - left_out] + 1)


def _count_looks(host: Host, game: Game, rng: Random) -> int:
    playout = EprPlayout(replace(game, settings=host.deal(game.settings, rng)[0]), rng, record=True)
    table = playout.table
    while table.winner is None:
        move = choose(seen_by(table, table.mover), rng)
        table.play(move._replace(outcome=playout.draw_outcome(move)) if move.verb == "look" else move)
    return len([played for played in table.log if played.move.verb == "look"])
