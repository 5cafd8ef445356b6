"""The positions that a written game passed through."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from random import Random

from qhw.errors import InputError
from qhw.games import compile_game, host_named
from qhw.games.rules import Options, as_input_error
from qhw.live.view import GameView
from qhw.program.bits import from_words
from qhw.program.parts import Game, Part
from qhw.program.support import TableSupport

DRAWN = "The file leaves outcomes open. This is one way that they can fall, simulated without noise."
_MOST_DRAWS = 1_000


def positions_of(game: Game) -> list[GameView]:
    """Return the start of a legal game, and the position after each move.

    Raises InputError if any move but the last leaves an outcome open.
    """
    with as_input_error(game.source):
        host = host_named(game.rules)
        games = [host.with_live_keys(game)]
        while games[-1].moves:
            settings = {key: value for key, value in games[-1].settings.items() if key != "resigned"}
            games.append(host.before_last_move(replace(games[-1], settings=settings)))
        games.reverse()
        for each in games[:-1]:
            if host.is_undecided(each):
                raise InputError(
                    f"{game.source}: move {len(each.moves)} leaves an outcome open, so there is no one game to step "
                    "through; record it, or let `qhw play` decide it"
                )
        return [GameView(each, waiting=host.is_undecided(each)) for each in games]


def moves_between(positions: Sequence[GameView]) -> list[str]:
    """Return the move that leads to each position after the first. A file may write one move as several entries."""
    return ["; ".join(later.moves[len(earlier.moves) :]) for earlier, later in pairwise(positions)]


def draw_open_outcomes(game: Game, rng: Random) -> Game | None:
    """Return one way that a legal game can fall, drawn with the ideal chances, or None if it leaves nothing open."""
    with as_input_error(game.source):
        host = host_named(game.rules)
        game = host.with_live_keys(game)
        parts = compile_game(game, Options(needs_circuit=False)).parts
        if len(parts) == 1 and not host.is_undecided(game):
            return None
        for _ in range(_MOST_DRAWS):
            (part,) = rng.choices(parts, [float(each.weight) for each in parts])
            shot = _draw_shot(part, rng)
            if host.rules.judge(part, from_words([shot], width=part.width)).reached[0]:
                return host.record(game, part, shot)
    raise InputError(f"{game.source}: nearly every way that its open outcomes can fall ends the game too early")


def _draw_shot(part: Part, rng: Random) -> int:
    if isinstance(part.support, TableSupport):
        return rng.choices(part.support.rows, [float(chance) for chance in part.support.chances])[0]
    space = part.on_record  # all the outcomes of a Clifford circuit are equally likely
    shot = space.offset
    for direction in space.directions:
        if rng.getrandbits(1):
            shot ^= direction
    return shot
