"""A computer player. It is handed only what its seat has seen, never the deal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, product
from random import Random
from typing import NamedTuple

from qhw._util.text import percent
from qhw.games.epr.position import EIGENSTATES, SIGNS, SINGLES, CardMove, EprPosition

Pair = frozenset[int]


class Knowledge(NamedTuple):
    """What one player knows. `answers` says, for each two cards that have been named, whether they were a pair."""

    cards: int
    pairs: int
    looks: list[CardMove]
    answers: dict[Pair, bool]
    this_turn: Sequence[CardMove]
    has_extra_answer: bool


def seen_by(position: EprPosition, player: int | None) -> Knowledge:
    """Collect what a player or an onlooker has seen: every look and answer, except another's missed extra answer."""
    answers = {
        frozenset(played.named): played.right
        for played in position.log
        if played.named and (played.right or played.move.verb == "answer" or played.player == player)
    }
    looks = [played.move for played in position.log if played.move.outcome]
    return Knowledge(
        len(position.cards), len(position.partner) // 2, looks, answers, position.looks, position.extra is not None
    )


def pair_chances(known: Knowledge) -> dict[Pair, float]:
    """For each two cards on the table, compute the probability that they are a pair, by Bayes's rule over all deals."""
    taken = {card for pair, right in known.answers.items() if right for card in pair}
    chances = dict.fromkeys(map(frozenset, combinations(sorted(set(range(known.cards)) - taken), 2)), 0.0)
    total = 0.0
    for pairing in possible_pairings(known):
        likelihood = _likelihood(pairing, known)
        total += likelihood
        for pair in chances.keys() & pairing:
            chances[pair] += likelihood
    return {pair: chance / total for pair, chance in chances.items()}


def possible_pairings(known: Knowledge) -> list[frozenset[Pair]]:
    """List the ways to pair the cards that nothing seen has ruled out."""
    found = {pair for pair, right in known.answers.items() if right}
    disagreed = {frozenset(look.cards) for look in known.looks if len(set(look.outcome)) > 1}
    refuted = disagreed | (known.answers.keys() - found)
    shown = {(card, look.basis, v) for look in known.looks for card, v in zip(look.cards, look.outcome, strict=True)}
    # A card on its own is certain in one basis, so one that has shown all four signs is half of a pair.
    halves = {card for card, signs in Counter(card for card, _, _ in shown).items() if signs == 4}
    return [
        pairing
        for pairing in _all_pairings(known.cards, known.pairs)
        if refuted.isdisjoint(pairing) and found <= pairing and not halves.difference(*pairing)
    ]


def first_possible_deal(known: Knowledge) -> list[str]:
    """Make up a deal that agrees with all that has been seen."""
    pairing = possible_pairings(known)[0]
    paired = {card: f"pair {'abcd'[index]}" for index, pair in enumerate(sorted(map(sorted, pairing))) for card in pair}
    ruled_out = {
        (card, EIGENSTATES[look.basis][1 - value])
        for look in known.looks
        for card, value in zip(look.cards, look.outcome, strict=True)
    }
    return [
        paired.get(card) or next(kind for kind in SINGLES if (card, kind) not in ruled_out)
        for card in range(known.cards)
    ]


def choose(known: Knowledge, rng: Random) -> CardMove:
    """Look at the likeliest pair, and answer if it is then at least as likely as not."""
    chances = pair_chances(known)
    best = rng.choice([pair for pair, chance in chances.items() if chance > max(chances.values()) - 1e-9])
    if known.has_extra_answer:
        return CardMove("extra", tuple(sorted(best)))  # a miss costs nothing
    cards = known.this_turn[0].cards if known.this_turn else tuple(sorted(best))
    chance = chances[frozenset(cards)]
    if len(known.this_turn) == 2 or (known.this_turn and not 0 < chance < 0.99):
        return CardMove("answer" if chance >= 0.5 else "pass")
    tried = Counter(look.basis for look in known.looks if set(look.cards) == set(cards))
    return CardMove("look", cards, min(SIGNS, key=tried.__getitem__))


def justify(known: Knowledge, move: CardMove) -> str:
    """Say why `choose` took a move."""
    cards = move.cards or known.this_turn[0].cards
    chance, both = pair_chances(known)[frozenset(cards)], f"cards {min(cards) + 1} and {max(cards) + 1}"
    odds = f"By all that you have seen, {both} are a pair with a chance of {percent(chance)}"
    if not chance:
        odds = f"{both.capitalize()} cannot be a pair"
    if move.verb == "pass":
        return f"{odds}, and a wrong answer would give the next player an extra one."
    if move.verb == "answer":
        return f"{odds}, so an answer is at least as likely to be right as wrong."
    if move.verb == "extra":
        return f"{odds}. No two cards are likelier, and a miss costs nothing."
    if known.this_turn:
        return f"{odds}. A pair agrees in both bases, so a look at their {move.basis}s tests that again."
    return f"{odds}, and no two are likelier. If their {move.basis}s differ, they are ruled out."


@cache
def _all_pairings(cards: int, pairs: int) -> list[frozenset[Pair]]:
    return list(map(frozenset, _pairings(range(cards), pairs)))


def _pairings(cards: Sequence[int], pairs: int) -> Iterator[set[Pair]]:
    if not pairs:
        yield set()
        return
    for a, b in combinations(cards, 2):
        for rest in _pairings([card for card in cards if card > a and card != b], pairs - 1):
            yield {frozenset((a, b)), *rest}


def _likelihood(pairing: frozenset[Pair], known: Knowledge) -> float:
    """Return how much likelier the looks are under this pairing than if every outcome were a fair coin."""
    likelihood = 1.0
    for look in known.looks:
        if frozenset(look.cards) in pairing:
            agreed = len(set(look.outcome)) == 1
            likelihood *= 2 if agreed else 0
    # A card outside the pairs is zero, one, plus or minus, each with a probability of 1/4.
    for card in set(range(known.cards)).difference(*pairing):
        shown = [(look.basis, look.outcome[look.cards.index(card)]) for look in known.looks if card in look.cards]
        total = 0
        for own_basis, own_value in product(SIGNS, (0, 1)):
            values = [value for basis, value in shown if basis == own_basis]
            if all(value == own_value for value in values):
                total += 2 ** len(values)
        likelihood *= total / 4
    return likelihood
