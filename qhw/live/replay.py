"""The positions that a written game passed through."""

from dataclasses import replace

from qhw.errors import InputError
from qhw.games import host_named
from qhw.games.rules import as_input_error
from qhw.live.view import GameView
from qhw.program.parts import Game


def positions_of(game: Game) -> list[GameView]:
    """Return the start of a legal game, and the position after each move.

    Raises InputError if any move but the last leaves an outcome open.
    """
    with as_input_error(game.source):
        host = host_named(game.rules)
        games = [replace(game, settings={**game.settings, **host.live_keys})]
        while games[-1].moves:
            games.append(host.before_last_move(games[-1]))
        games.reverse()
        for each in games[:-1]:
            if host.is_undecided(each):
                raise InputError(
                    f"{game.source}: move {len(each.moves)} leaves an outcome open, so there is no one game to step "
                    "through; record it, or let `qhw play` decide it"
                )
        return [GameView(each, waiting=host.is_undecided(each)) for each in games]
