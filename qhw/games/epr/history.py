"""The deal and the turns of the EPR pair game. What a look shows never changes what is legal."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import permutations
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from qhw._util.advice import way_out
from qhw._util.text import counted, quoted
from qhw.files.validation import validate_keys
from qhw.games.labels import GameKeys
from qhw.games.rules import Illegal
from qhw.games.words import choice, each_move, numbered, words
from qhw.program.parts import Game

SINGLES = ("zero", "one", "plus", "minus")
SIGNS = {"number": "01", "mark": "+-"}
EIGENSTATES = {"number": ("zero", "one"), "mark": ("plus", "minus")}
"""For each basis, the card that always shows its first sign, and the card that always shows its second."""


def _card_list(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


class EprKeys(GameKeys):
    players: int = Field(default=2, ge=2, le=4)
    cards: Annotated[list[str], BeforeValidator(_card_list)]


class Move(NamedTuple):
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

    move: Move
    player: int
    named: tuple[int, ...] = ()  # the cards that an answer was about
    right: bool = False


@dataclass
class Table:
    """The state of play. `extra` is the player who may now give an extra answer."""

    players: int
    cards: list[str]
    partner: dict[int, int]
    log: list[Played] = field(default_factory=list)
    taken: set[int] = field(default_factory=set)
    turn: int = 0
    looks: list[Move] = field(default_factory=list)
    extra: int | None = None
    winner: int | None = None

    @property
    def mover(self) -> int:
        return self.turn if self.extra is None else self.extra

    def content(self) -> list[Any]:
        """Return what goes into the content hash. Stored runs are matched by it, so it must not change."""
        deal = [self.partner.get(card, kind) for card, kind in enumerate(self.cards)]
        return [self.players, deal, [played.move for played in self.log]]

    def play(self, move: Move) -> None:
        """Make a move. Raises Illegal, and then nothing has changed."""
        if reason := self._why_illegal(move):
            raise Illegal(reason)
        player = self.mover
        named: tuple[int, ...] = ()
        if move.verb == "answer":
            named = self.looks[0].cards
        elif move.verb == "extra":
            named = move.cards
        right = bool(named) and self.partner.get(named[0]) == named[1]
        self.log.append(Played(move, player, named, right))
        if move.verb == "look":
            self.looks.append(move)
            return

        if self.extra is None:  # an ordinary turn has ended
            self.turn = (self.turn + 1) % self.players
            self.looks = []
        if right:
            self.extra = player
            self.taken.update(named)
            if self.taken == set(self.partner):
                self.winner = player
        elif move.verb == "answer":
            self.extra = self.turn
        else:
            self.extra = None

    def legal_moves(self) -> list[Move]:
        """List the moves that may come next. They depend on the cards taken and the turn, and never on the deal."""
        pairs = list(permutations(range(len(self.cards)), 2))
        moves = [Move("look", pair, basis) for pair in pairs for basis in SIGNS]
        moves += [*(Move("extra", pair) for pair in pairs), Move("answer"), Move("pass")]
        return [move for move in moves if self.allows(move)]

    def allows(self, move: Move) -> bool:
        return self._why_illegal(move) is None

    def _why_illegal(self, move: Move) -> str | None:
        player = f"player {self.mover + 1}"
        if self.winner is not None:
            return f"the game is over: player {self.winner + 1} took the last pair"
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


def read_table(game: Game) -> Table:
    """Deal the cards and play the moves. Raises Illegal, or KeyFaults for a bad key."""
    keys = validate_keys(EprKeys, game.settings, other_keys=("name",))
    try:
        table = Table(keys.players, *_deal(keys.cards))
    except Illegal as fault:
        raise Illegal(f"cards: {fault.reason}", key="cards") from None
    moves = each_move(game.moves, lambda _, text: _move(text, card_count=len(table.cards)))
    for number, move in enumerate(moves, 1):
        try:
            table.play(move)
        except Illegal as fault:
            raise Illegal(fault.reason, move=number) from None
    return table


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


def _move(text: str, *, card_count: int) -> Move:
    spoken, recorded, seen = text.replace(":", "=").partition("=")
    verb, *rest = words(spoken) or [""]
    usage = {"look": "look 1 3 number", "extra": "extra 1 3", "answer": "answer", "pass": "pass"}
    _, *example_arguments = usage[choice(verb, usage, what="move")].split()
    if len(rest) != len(example_arguments) or (recorded and verb != "look"):
        raise Illegal(f'{verb} is written as in "{usage[verb]}"')
    cards = tuple(numbered(word, first=1, count=card_count, what="card") for word in rest[:2])
    if len(set(cards)) < len(cards):
        raise Illegal(f"{verb} needs two different cards")
    if verb != "look":
        return Move(verb, cards)
    signs = SIGNS[choice(rest[2], SIGNS, what="basis")]
    seen = re.sub(r"[\s,=]", "", seen.replace("\u2212", "-"))
    if recorded and (len(seen) != 2 or set(seen) - set(signs)):
        raise Illegal(
            f"a look at the {rest[2]} shows {signs[0]} or {signs[1]} for each of two cards, not {quoted(seen)}"
        )
    return Move(verb, cards, rest[2], tuple(map(signs.index, seen)))
