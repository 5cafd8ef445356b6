"""The deal and the turns of the EPR pair game. What a look shows never changes what is legal."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import permutations
from typing import Annotated, NamedTuple, Self

from pydantic import BeforeValidator, Field

from qhw._util.advice import way_out
from qhw._util.text import counted, one_of, quoted
from qhw.games.labels import GameKeys
from qhw.games.position import Entry, Illegal, Position
from qhw.games.words import choice, numbered, words
from qhw.program.ops import SETUP, Op

SINGLES = ("zero", "one", "plus", "minus")
SIGNS = {"number": "01", "mark": "+-"}
EIGENSTATES = {"number": ("zero", "one"), "mark": ("plus", "minus")}
"""For each basis, the card that always shows its first sign, and the card that always shows its second."""

_PREPARATION = {"zero": (), "one": ("x",), "plus": ("h",), "minus": ("x", "h")}


def _card_list(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


class EprKeys(GameKeys):
    players: int = Field(default=2, ge=2, le=4)
    cards: Annotated[list[str], BeforeValidator(_card_list)]


class CardMove(NamedTuple):
    """One parsed move, with cards counted from 0. Its fields, in this order, go into the game's content hash."""

    verb: str
    cards: tuple[int, ...] = ()
    basis: str = ""
    outcome: tuple[int, ...] = ()

    def text(self) -> str:
        """Write the move in its usual spelling."""
        spoken = [self.verb, *(str(card + 1) for card in self.cards)]
        if self.basis:
            spoken.append(self.basis)
        if self.outcome:
            spoken += ["=", "".join(SIGNS[self.basis][value] for value in self.outcome)]
        return " ".join(spoken)


class Played(NamedTuple):
    """A move, with who made it and what came of it."""

    move: CardMove
    player: int
    named: tuple[int, ...] = ()  # the cards that an answer was about
    right: bool = False


@dataclass(frozen=True, eq=False)
class EprPosition(Position):
    """The deal, and the state of play. `extra` is the player who may now give an extra answer."""

    players: int
    cards: Sequence[str]
    partner: Mapping[int, int]
    log: tuple[Played, ...] = ()
    taken: frozenset[int] = frozenset()
    turn: int = 0
    looks: tuple[CardMove, ...] = ()  # those of this turn
    extra: int | None = None

    takes_open_outcomes = True

    @classmethod
    def opening(cls, keys: EprKeys) -> Self:
        """Deal the cards. Raises Illegal."""
        try:
            return cls(keys.players, *_deal(keys.cards))
        except Illegal as fault:
            raise Illegal(f"cards: {fault.reason}", key="cards") from None

    @property
    def mover(self) -> int:
        return self.turn if self.extra is None else self.extra

    @property
    def pairs_left(self) -> int:
        return (len(self.partner) - len(self.taken)) // 2

    @property
    def all_looks(self) -> list[tuple[int, CardMove]]:
        """Each look so far, after its number among the moves."""
        return [(number, played.move) for number, played in enumerate(self.log, 1) if played.move.verb == "look"]

    def to_move(self) -> str:
        return f"player {self.mover + 1}"

    def verdict(self) -> str | None:
        return None if self.pairs_left else self.to_move()  # the last pair's taker would have an extra answer

    def is_undecided(self) -> bool:
        return any(not look.outcome for _, look in self.all_looks)

    def cells(self, seat: str | None) -> list[list[str]]:
        return [["-" if card in self.taken else str(card + 1) for card in range(len(self.cards))]]

    def legal_moves(self) -> list[str]:
        """They depend on the cards taken and the turn, and never on the deal."""
        pairs = list(permutations(range(len(self.cards)), 2))
        moves = [CardMove("look", pair, basis) for pair in pairs for basis in SIGNS]
        moves += [*(CardMove("extra", pair) for pair in pairs), CardMove("answer"), CardMove("pass")]
        return [move.text() for move in moves if not self.objection(move)]

    def clicks(self, move: str) -> tuple[str, Sequence[str]]:
        verb, *words = move.split()
        return words.pop() if verb == "look" else verb, words

    def why_not_clicks(self, button: str, cells: Sequence[str]) -> str:
        cards = tuple(numbered(cell, first=1, count=len(self.cards), what="card") for cell in cells)
        return self.objection(CardMove("look" if button in SIGNS else button, cards)) or "choose two cards first"

    def why_over(self) -> str:
        first, second = sorted(card + 1 for card in self.log[-1].named)
        return f"{self.to_move().capitalize()} took the last pair, cards {first} and {second}."

    def parse(self, entry: str) -> CardMove:
        return _move(entry, len(self.cards))

    def read(self, entry: str, *, qubits: int) -> Entry:
        move = self.parse(entry)
        if reason := self.objection(move):
            raise Illegal(reason)
        is_open = move.verb == "look" and not move.outcome
        return Entry(move._replace(outcome=()).text(), None if is_open else move.outcome, self.ops(move))

    def write(self, move: str, outcome: tuple[int, ...]) -> str:
        return self.parse(move)._replace(outcome=outcome).text()

    def after(self, move: str, outcome: tuple[int, ...] | None) -> Self:
        return self.play(self.parse(move)._replace(outcome=outcome or ()))

    def setup_ops(self) -> list[Op]:
        return self._prepare(range(len(self.cards)), SETUP)

    def ops(self, move: CardMove) -> list[Op]:
        """A look's cards are put back only when another look follows, though that counts as part of the first."""
        if move.verb != "look":
            return []
        ops = []
        for number, look in self.all_looks[-1:]:
            disturbed = sorted({*look.cards, *(self.partner.get(card, card) for card in look.cards)})
            ops += [Op("reset", (card,), number) for card in disturbed] + self._prepare(disturbed, number)
        ops += [Op("h", (card,)) for card in move.cards if move.basis == "mark"]
        return ops + [Op("measure", (card,), bit=bit) for bit, card in enumerate(move.cards)]

    def play(self, move: CardMove) -> Self:
        """Return the position after a legal move."""
        named = {"answer": self.looks[0].cards if self.looks else (), "extra": move.cards}.get(move.verb, ())
        right = bool(named) and self.partner.get(named[0]) == named[1]
        log = (*self.log, Played(move, self.mover, named, right))
        if move.verb == "look":
            return replace(self, log=log, looks=(*self.looks, move))
        turn = (self.turn + 1) % self.players if self.extra is None else self.turn
        if right:
            return replace(self, log=log, looks=(), turn=turn, extra=self.mover, taken=self.taken.union(named))
        return replace(self, log=log, looks=(), turn=turn, extra=turn if move.verb == "answer" else None)

    def explain(self, move: str, outcome: tuple[int, ...] | None) -> str:
        """Explain a move by what it showed, and never by the deal."""
        after, who = self.after(move, outcome), self.to_move().capitalize()
        (verb, cards, basis, outcome), _, named, right = after.log[-1]
        if verb == "pass" and self.extra is not None:  # as which a miss is shown to the others
            return f"{who} took no pair with the extra answer. Nobody else is told if that was a miss or a pass."
        if verb == "pass":
            return f"{who} passed."
        both = f"cards {one_of((card + 1 for card in named or cards), 'and')}"
        if verb == "look":
            measured = f"{who} measured {both} in the {'Z' if basis == 'number' else 'X'} basis"
            if not outcome:
                return f"{measured}, and the outcome is yet to be decided."
            seen = " and ".join(SIGNS[basis][value] for value in outcome)
            if len(set(outcome)) == 1:
                return f"{measured} and saw {seen}: they agree, as a pair always does and other cards may."
            return f"{measured} and saw {seen}: a pair always agrees, so they are not one."
        if right:
            prize = "wins" if after.verdict() else "has an extra answer"
            return f"{who} was right that {both} are a pair, so takes them and {prize}."
        if verb == "extra":
            return f"{who} missed, for {both} are not a pair; to the others it looks like a pass."
        return f"{who} was wrong that {both} are a pair, so {after.to_move()} has an extra answer."

    def _prepare(self, cards: Sequence[int], move: int) -> list[Op]:
        """Return the gates that take these cards from |0> to their starting states."""
        ops = []
        for card in cards:
            if card not in self.partner:
                ops += [Op(gate, (card,), move) for gate in _PREPARATION[self.cards[card]]]
            elif card < self.partner[card]:
                ops += [Op("h", (card,), move), Op("cx", (card, self.partner[card]), move)]
        return ops

    def objection(self, move: CardMove) -> str | None:
        """Say why a move is illegal, or return None if it is legal."""
        player = self.to_move()
        if self.verdict():
            return f"the game is over: {player} took the last pair"
        if gone := self.taken.intersection(move.cards):
            return f"card {min(gone) + 1} has been taken"
        if self.extra is not None:
            return None if move.verb in ("extra", "pass") else f'{player} has an extra answer: "extra A B" or "pass"'
        if move.verb == "extra":
            return f"{player} has not earned an extra answer"
        if move.verb != "look":
            return None if self.looks else f"{player} must look at two cards first"
        if len(self.looks) == 2:
            return f"{player} has looked twice, and must answer or pass"
        if self.looks and set(move.cards) != set(self.looks[0].cards):
            first, second = self.looks[0].cards
            return f"a turn's second look must be at the same cards, {first + 1} and {second + 1}"
        return None


def _deal(written: list[str]) -> tuple[list[str], dict[int, int]]:
    """Check the written cards. Return them in their usual spelling, and the partner of each card that is in a pair."""
    if len(written) == 1:
        raise Illegal("list the cards, as in [pair a, zero, pair a, minus]" + way_out("only `qhw play` deals them"))
    if not 4 <= len(written) <= 8:
        raise Illegal(f"a game has 4 to 8 cards, not {len(written)}")
    cards = [re.sub(r"^pair[\s_-]*(?=\w)", "pair ", card.strip().casefold()) for card in written]
    for card in cards:
        if not re.fullmatch(r"pair \w+", card):
            choice(card, (*SINGLES, "pair a"), what="card")
    pairs = Counter(card for card in cards if card not in SINGLES)
    if not pairs:
        raise Illegal('a game needs a pair at least: two cards called "pair a"')
    for card, count in pairs.items():
        if count != 2:
            raise Illegal(f"{quoted(card)} names {counted(count, 'card')}, and a pair is two")
    places = range(len(cards))
    return cards, {a: b for a in places for b in places if a != b and cards[a] == cards[b] and cards[a] in pairs}


@lru_cache(maxsize=1024)
def _move(text: str, card_count: int) -> CardMove:
    spoken, recorded, seen = text.replace(":", "=").partition("=")
    verb, *rest = words(spoken) or [""]
    usage = {"look": "look 1 3 number", "extra": "extra 1 3", "answer": "answer", "pass": "pass"}
    _, *example_arguments = usage[choice(verb, usage, what="move")].split()
    if len(rest) != len(example_arguments) or (recorded and verb != "look"):
        raise Illegal(f"{verb} is not written like that", advice=f', but as in "{usage[verb]}"')
    cards = tuple(numbered(word, first=1, count=card_count, what="card") for word in rest[:2])
    if len(set(cards)) < len(cards):
        raise Illegal(f"{verb} needs two different cards")
    if verb != "look":
        return CardMove(verb, cards)
    signs = SIGNS[choice(rest[2], SIGNS, what="basis")]
    seen = re.sub(r"[\s,=]", "", seen.replace("\u2212", "-"))
    if recorded and (len(seen) != 2 or set(seen) - set(signs)):
        raise Illegal(
            f"a look at the {rest[2]} shows {signs[0]} or {signs[1]} for each of two cards, not {quoted(seen)}"
        )
    return CardMove(verb, cards, rest[2], tuple(map(signs.index, seen)))
