"""Which states some games will meet, and how often: from the rules where they say, and otherwise from random play."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from itertools import combinations_with_replacement
from math import ceil
from random import Random

from qhw.games import host_named, playout_named
from qhw.live.state_circuits import State, circuit_for, weighted_state
from qhw.live.states import find_recipe, ghz_state, look_states
from qhw.program.parts import Game

CLASS_SIZE = 15
"""The games that the bank is filled for, unless it is told otherwise."""

_MOST_QUBITS = 12  # of a state that is worth taking beforehand
_MOST_MOVES = 60  # of one sampled game
_SAMPLED_MOVES = 2_000
_GAMES_WITHOUT_NEWS = 12  # sampling ends once so many games in a row have met no new state
_ENTANGLING_SHARE = 0.3  # of the sampled moves; people entangle on purpose, and random moves seldom do
_MARGIN = 1.5
_SPARE_SHOTS = 8


def forecast(game: Game, *, games: int) -> dict[State, int]:
    """How many possible shots of each state should serve so many games that begin as this one does."""
    rates = _known_rates(game)
    # Plain Q3T meets no other state, and chess is too slow to replay.
    is_known = game.rules == "chess" or (game.rules == "q3t" and not game.settings.get("hadamard"))
    sampled = {} if is_known else _sampled_rates(game.rules, json.dumps(game.settings))
    for state, rate in sampled.items():
        if len(circuit_for(state).wires) <= _MOST_QUBITS:
            rates[state] = max(rates.get(state, 0), _MARGIN * rate)
    return {state: ceil(games * rate) + _SPARE_SHOTS for state, rate in rates.items()}


def _known_rates(game: Game) -> dict[State, float]:
    """States that random play might miss and people will not, each with its uses in one game."""
    if game.rules == "q3t":
        squares = int(game.settings.get("size", 3)) ** 2
        sizes = range(1, min(squares, _MOST_QUBITS) + 1)  # every square may fall alone, and larger groups are rarer
        return {ghz_state(size, measured=size): squares / size**1.5 for size in sizes}
    if game.rules == "epr":
        return dict.fromkeys(look_states(), 8)
    if game.rules == "chess":  # a quantum move halves a board's weight, and a collapse rescales what is left
        splits: list[tuple[int, ...]] = [
            (whole - share, share) for whole in (*range(2, 17), 32) for share in range(1, whole // 2 + 1)
        ]
        for ways, whole in (3, 16), (4, 8):
            splits += [each for each in combinations_with_replacement(range(whole, 0, -1), ways) if sum(each) == whole]
        return {weighted_state([Fraction(share, sum(shares)) for share in shares]): 2 for shares in splits}
    return {}


@lru_cache(maxsize=16)
def _sampled_rates(rules: str, keys_as_json: str) -> dict[State, float]:
    """The seed is fixed, so a bank that has been filled for some games is found to be full when it is asked again."""
    start = Game(rules, "", "", json.loads(keys_as_json), ())
    rng, uses = Random(0), Counter[State]()
    games = moves = last_news = 0
    while moves < _SAMPLED_MOVES and games - last_news < _GAMES_WITHOUT_NEWS:
        game, known = random_game(start, rng), len(uses)
        for waiting in moments_of_decision(game):
            if recipe := find_recipe(waiting):
                uses.update(recipe.states)
        games, moves = games + 1, moves + len(game.moves)
        if len(uses) > known:
            last_news = games
    return {state: count / games for state, count in uses.items()}


def random_game(start: Game, rng: Random) -> Game:
    playout = playout_named(start.rules)(start, rng, record=True)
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
    if host_named(game.rules).is_undecided(game):
        yield game
