"""The positions that a written game passed through."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from random import Random

from qhw._util.advice import fault_in
from qhw.errors import InputError
from qhw.games import compile_game, rules_named
from qhw.games.compiled import Options
from qhw.games.history import History
from qhw.games.rules import as_input_error
from qhw.live.view import GameView
from qhw.program.bits import from_words
from qhw.program.parts import Game, Part
from qhw.program.tables import ListedSupport, TableSupport

DRAWN = "The file leaves outcomes open. This is one way that they can fall, simulated without noise."
_MOST_DRAWS = 1_000


def steps_of(game: Game) -> list[History]:
    """Return the start of a legal game, and its history after each move.

    Raises InputError if any move but the last leaves an outcome open.
    """
    with as_input_error(game.source):
        rules = rules_named(game.rules)
        whole = History.of(rules, rules.with_live_keys(game))
        settings = {
            key: value for key, value in whole.game.settings.items() if key not in (*rules.ending_keys, "resigned")
        }
        steps, played = [], 0
        while played < len(game.moves):
            steps.append(whole.rewritten(settings=settings | dict(rules.live_keys), moves=game.moves[:played]))
            if steps[-1].is_undecided:
                raise InputError(
                    f"{game.source}: move {played} leaves an outcome open, so there is no one game to step "
                    "through; record it, or let `qhw play` decide it"
                )
            played += rules.entries_of_move(game.moves[played])
        return [*steps, whole]


def positions_of(game: Game) -> list[GameView]:
    return [GameView(step.game, waiting=step.is_undecided) for step in steps_of(game)]


def moves_between(steps: Iterable[Sequence[str]]) -> list[str]:
    """Given the moves so far at each step, return those that were added. One may be written as several entries."""
    return ["; ".join(later[len(earlier) :]) for earlier, later in pairwise(steps)]


def draw_open_outcomes(game: Game, rng: Random) -> Game | None:
    """Return one way that a legal game can fall, drawn with the ideal chances, or None if it leaves nothing open."""
    with as_input_error(game.source):
        rules = rules_named(game.rules)
        game = rules.with_live_keys(game)
        parts = compile_game(game, Options(needs_circuit=False)).parts
        if len(parts) == 1 and not History.of(rules, game).is_undecided:
            return None
        weights = [float(each.weight) * each.kept("steer") for each in parts] if len(parts) > 1 else [1]
        for _ in range(_MOST_DRAWS):
            (part,) = rng.choices(parts, weights)
            shot = _draw_shot(part, rng)
            if rules.judge(part, from_words([shot], width=part.width)).reached[0]:
                return rules.record(game, part, shot)
    raise InputError(fault_in(game.source, "nearly every way that its open outcomes can fall ends the game too early"))


def _draw_shot(part: Part, rng: Random) -> int:
    if isinstance(part.support, ListedSupport):
        return rng.choices(part.support.rows, [float(chance) for chance in part.support.chances])[0]
    if isinstance(part.support, TableSupport) and (on_record := part.support.given(part.selected)):
        return on_record.draw(rng)
    space = part.on_record  # all the outcomes of a Clifford circuit are equally likely
    shot = space.offset
    for direction in space.directions:
        if rng.getrandbits(1):
            shot ^= direction
    return shot
