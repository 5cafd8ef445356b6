"""Which states some games will meet, and how often: from the rules where they say, and otherwise from random play."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from math import ceil
from random import Random
from typing import NamedTuple

from qhw.games import history_of
from qhw.games.bank_states import MOST_QUBITS, StateName, circuit_for
from qhw.games.rules import Rules
from qhw.live.recipes import find_recipe
from qhw.program.clifford import is_steerable
from qhw.program.parts import Game

CLASS_SIZE = 15
"""The games that the bank is filled for, unless it is told otherwise."""

_MOST_MOVES = 60  # of one sampled game
_SAMPLED_MOVES = 2_000
_GAMES_WITHOUT_NEWS = 12  # sampling ends once so many games in a row have met no new state
_ENTANGLING_SHARE = 0.3  # of the sampled moves; people entangle on purpose, and random moves seldom do
_MARGIN = 1.5
_SPARE_SHOTS = 8


def forecast(game: Game, *, games: int) -> dict[StateName, int]:
    """How many possible shots of each state should serve so many games that begin as this one does."""
    start = history_of(game)
    rates, needs_sampling = start.rules.bank_rates(start.position)
    sampled = _sample(start.rules, json.dumps(game.settings)).rates if needs_sampling else {}
    for state, rate in sampled.items():
        if len(circuit_for(state).wires) <= MOST_QUBITS:
            rates[state] = max(rates.get(state, 0), _MARGIN * rate)
    return {state: ceil(games * rate) + _SPARE_SHOTS for state, rate in rates.items()}


def share_not_clifford(game: Game) -> float:
    """The share of such games' outcomes that the bank cannot serve, because it holds only stabilizer states."""
    start = history_of(game)
    _, needs_sampling = start.rules.bank_rates(start.position)
    return _sample(start.rules, json.dumps(game.settings)).not_clifford if needs_sampling else 0.0


class _Sample(NamedTuple):
    rates: dict[StateName, float]  # uses in one game
    not_clifford: float  # the share of the decisions


@lru_cache(maxsize=16)
def _sample(rules: Rules, keys_as_json: str) -> _Sample:
    """The seed is fixed, so a bank that has been filled for some games is found to be full when it is asked again."""
    start = Game(rules.name, "", "", json.loads(keys_as_json), ())
    rng, uses = Random(0), Counter[StateName]()
    games = moves = last_news = decisions = not_clifford = 0
    while moves < _SAMPLED_MOVES and games - last_news < _GAMES_WITHOUT_NEWS:
        game, known = random_game(start, rng), len(uses)
        for waiting in moments_of_decision(game):
            if recipe := find_recipe(waiting):
                uses.update(recipe.states)
            else:
                not_clifford += not is_steerable(history_of(waiting).ops)
            decisions += 1
        games, moves = games + 1, moves + len(game.moves)
        if len(uses) > known:
            last_news = games
    return _Sample({state: count / games for state, count in uses.items()}, not_clifford / max(decisions, 1))


def random_game(start: Game, rng: Random) -> Game:
    history = history_of(start)
    playout = history.rules.playout(history, rng, record=True)
    moves: list[str] = []
    while len(moves) < _MOST_MOVES and (move := playout.play_move(entangle=rng.random() < _ENTANGLING_SHARE)):
        moves.append(move)
    return replace(start, moves=tuple(moves))


def moments_of_decision(game: Game) -> Iterator[Game]:
    """The game as it stood each time that it waited for an outcome, a closing readout included."""
    for number, move in enumerate(game.moves):
        entered, recorded, _ = move.partition(" = ")
        if recorded:
            yield replace(game, moves=(*game.moves[:number], entered))
    if history_of(game).is_undecided:
        yield game
