"""A computer player. It is handed only what its seat has seen, never the deal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from math import prod
from random import Random
from typing import NamedTuple

from qhw.games.epr.history import SIGNS, Move, Table

Pair = frozenset[int]


class Knowledge(NamedTuple):
    cards: int
    pairs: int
    looks: list[Move]
    answers: dict[Pair, bool]
    this_turn: list[Move]
    has_extra_answer: bool


def seen_by(table: Table, player: int) -> Knowledge:
    """Every look and answer is public, but for another player's missed extra answer."""
    answers = {
        frozenset(played.named): played.right
        for played in table.log
        if played.named and (played.right or played.move.verb == "answer" or played.player == player)
    }
    looks = [played.move for played in table.log if played.move.verb == "look"]
    return Knowledge(len(table.cards), len(table.partner) // 2, looks, answers, table.looks, table.extra is not None)


def pair_chances(known: Knowledge) -> dict[Pair, float]:
    """Bayes's rule over every way to pair the cards up, for the pairs still on the table."""
    taken = {card for pair, right in known.answers.items() if right for card in pair}
    chances = dict.fromkeys(map(frozenset, combinations(sorted(set(range(known.cards)) - taken), 2)), 0.0)
    total = 0.0
    for pairing in _pairings(list(range(known.cards)), known.pairs):
        if all((pair in pairing) == right for pair, right in known.answers.items()):
            total += (likelihood := _likelihood(pairing, known))
            for pair in chances.keys() & pairing:
                chances[pair] += likelihood
    return {pair: chance / total for pair, chance in chances.items()}


def choose(known: Knowledge, rng: Random) -> Move:
    chances = pair_chances(known)
    best = rng.choice([pair for pair, chance in chances.items() if chance > max(chances.values()) - 1e-9])
    if known.has_extra_answer:
        return Move("extra", tuple(sorted(best)))  # a miss costs nothing
    cards = known.this_turn[0].cards if known.this_turn else tuple(sorted(best))
    chance = chances[frozenset(cards)]
    if len(known.this_turn) == 2 or (known.this_turn and not 0 < chance < 0.99):
        return Move("answer" if chance >= 0.5 else "pass")
    tried = Counter(look.basis for look in known.looks if set(look.cards) == set(cards))
    return Move("look", cards, min(SIGNS, key=tried.__getitem__))


def _pairings(cards: Sequence[int], pairs: int) -> Iterator[set[Pair]]:
    if not pairs:
        yield set()
        return
    for a, b in combinations(cards, 2):
        for rest in _pairings([card for card in cards if card > a and card != b], pairs - 1):
            yield {frozenset((a, b)), *rest}


def _likelihood(pairing: set[Pair], known: Knowledge) -> float:
    """Of the looks, relative to fair coins. A card outside the pairs is any of the four plain ones."""
    of_pairs = prod(2.0 * (len(set(look.outcome)) == 1) for look in known.looks if frozenset(look.cards) in pairing)
    for card in set(range(known.cards)).difference(*pairing):
        shown = [(look.basis, look.outcome[look.cards.index(card)]) for look in known.looks if card in look.cards]
        kinds = (prod(2 * (v == value) for b, v in shown if b == basis) for basis in SIGNS for value in (0, 1))
        of_pairs *= sum(kinds) / 4
    return of_pairs
