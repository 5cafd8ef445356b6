"""A move to suggest, with a reason that a player can follow. It works from one seat's view, and so knows no secret."""

import inspect
from itertools import islice
from math import isclose
from random import Random
from typing import NamedTuple

from qhw import limits
from qhw._util.text import percent
from qhw.games.history import Glimpse, History
from qhw.program.bits import to_words
from qhw.program.clifford import steerable_support
from qhw.program.ops import bit_count
from qhw.program.tables import TableSupport

_MOST_REPLIES = 2_000  # that are tried in looking for a safe move


class Hint(NamedTuple):
    move: str
    why: str


def suggest(history: History, rng: Random) -> Hint:
    """Suggest a move that is sure to win at once if there is one, and otherwise what the rules advise."""
    if isinstance(history.position, Glimpse):
        return Hint(rng.choice(history.legal_moves()), "The computer cannot judge this game, but this move is legal.")
    if move := sure_win(history):
        return Hint(move, "It wins the game at once, and leaves nothing to luck.")
    return history.rules.advise(history, rng)


def sure_win(history: History) -> str | None:
    wins = (move for move in history.legal_moves() if isclose(history.rules.chance_to_win(history, move), 1))
    return next(wins, None)


def ways_to_fall(history: History, move: str) -> list[tuple[History, float]]:
    """List the games that a legal move can lead to, one for each of its outcomes, with their chances."""
    after = history.after(move)
    if not after.is_undecided:
        return [(after, 1)]
    support = steerable_support(after.ops)
    if isinstance(support, TableSupport):
        listed = support.outcomes(history.recorded, most=limits.EXACT_BOARDS)
        ways = list(zip(to_words(listed[0]), listed[1].tolist(), strict=True)) if listed else []
    else:
        space = support.hull.given(history.recorded)
        ways = [(word, 1) for word in space.words()] if space else []
    bits, total = range(bit_count(history.ops), bit_count(after.ops)), sum(weight for _, weight in ways)
    written = ((history.position.write(move, tuple(word >> bit & 1 for bit in bits)), weight) for word, weight in ways)
    return [(history.after(text), weight / total) for text, weight in written]


def advise_with_care(history: History, rng: Random) -> Hint:
    """Take the move of the game's own strategy, unless it lets the next side win at once and another does not."""
    rules, legal = history.rules, history.legal_moves()
    strategy = rules.strategy_names[0]
    first = rules.computer_move(history, strategy, rng)
    if blunder := _punishment(history, first):
        others = islice(rng.sample(legal, len(legal)), _MOST_REPLIES // len(legal))
        if safe := next((move for move in others if not _punishment(history, move)), None):
            return Hint(safe, f'It is safe for now. After "{first}", {blunder}.')
    if chance := rules.chance_to_win(history, first):
        return Hint(first, f"It wins at once with a chance of {percent(chance)}.")
    why = (
        f"The computer sees nothing better, though {blunder}." if blunder else "It leaves no sure win to the next side."
    )
    if strategy != "random":
        idea = (inspect.getdoc(rules.strategies[strategy]) or "").partition("\n")[0]
        why += f' The strategy "{strategy}" would play it. {idea}'
    return Hint(first, why.rstrip())


def _punishment(history: History, move: str) -> str | None:
    """Say how another side could be sure to win after this move, at once or with its reply."""
    for after, _ in ways_to_fall(history, move):
        if after.is_over and after.verdict not in (history.to_move, "draw"):
            return f"{after.verdict} could win on the spot"
        if after.to_move != history.to_move and (reply := sure_win(after)):
            return f'{after.to_move} could win with "{reply}"'
    return None
