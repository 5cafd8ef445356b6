"""Playing the EPR pair game live, with hidden cards."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from pydantic import Field

from qhw._util.text import counted
from qhw.files.validation import validate_keys
from qhw.games.epr.history import SINGLES, read_table
from qhw.games.epr.reasoning import choose, seen_by
from qhw.games.hosts import OUTCOME_IS_NOT_YOURS, Host, View
from qhw.games.labels import LABEL_KEYS, GameKeys
from qhw.games.pictures import Cell, Picture
from qhw.games.rules import Illegal
from qhw.program.parts import Game, Part


class Deal(GameKeys):
    """The keys of a game whose cards are drawn at random: `cards` is then a number."""

    players: int = Field(default=2, ge=2, le=4)
    cards: int = Field(default=6, ge=4, le=8)
    pairs: int = Field(default=2, ge=1, le=4)


class EprHost(Host):
    strategies = ("bayes",)

    def deal(self, settings: Mapping[str, Any], rng: Random) -> tuple[dict[str, Any], tuple[str, ...]]:
        if not str(settings.get("cards", 6)).isdigit():  # a written deal is no secret
            return dict(settings), ()
        deal = validate_keys(Deal, settings)
        if 2 * deal.pairs > deal.cards:
            raise Illegal(f"pairs: {deal.pairs} pairs do not fit in {deal.cards} cards", key="pairs")
        cards = [f"pair {letter}" for letter in "abcd"[: deal.pairs]] * 2
        cards += rng.choices(SINGLES, k=deal.cards - len(cards))
        rng.shuffle(cards)
        labels = {key: settings[key] for key in LABEL_KEYS if key in settings}
        return {**labels, "players": deal.players, "cards": cards}, ("cards",)

    def move_help(self, game: Game) -> str:
        return '"look 1 3 number" or "look 1 3 mark", once or twice; then "answer" or "pass". Or "extra 1 3" if earned'

    def sides(self, game: Game) -> Sequence[str]:
        return [f"player {player + 1}" for player in range(read_table(game).players)]

    def view(self, game: Game, *, hidden: Sequence[str]) -> View:
        table = read_table(game)
        cells = [Cell("-" if card in table.taken else str(card + 1)) for card in range(len(table.cards))]
        if table.winner is not None:
            deal = ", ".join(f"{card + 1} {kind}" for card, kind in enumerate(table.cards))
            return View(
                Picture([cells]),
                [f"Player {table.winner + 1} took the last pair, and wins.", f"The cards: {deal}"],
                None,
            )
        lines = []
        if table.log:
            last = table.log[-1]
            if last.right or last.move.verb == "answer":  # a missed extra answer is not announced
                finding = "a pair" if last.right else "not a pair"
                lines.append(f"Cards {last.named[0] + 1} and {last.named[1] + 1} are {finding}.")
        pairs_left = (len(table.partner) - len(table.taken)) // 2
        lines.append(f"{counted(pairs_left, 'pair')} left")
        if table.extra is not None:
            lines.append('An extra answer: "extra A B" or "pass". To the others, a miss looks like a pass.')
        return View(Picture([cells]), lines, f"player {table.mover + 1}", private=table.extra is not None)

    def spell_last_move(self, game: Game) -> str:
        move = read_table(game).log[-1].move
        if move.outcome:
            raise Illegal(OUTCOME_IS_NOT_YOURS)
        return move.text()

    def is_undecided(self, game: Game) -> bool:
        return any(move.verb == "look" and not move.outcome for move, *_ in read_table(game).log)

    def record(self, game: Game, part: Part, shot: int) -> Game:
        moves = [played.move for played in read_table(game).log]
        for bit in range(0, part.width, 2):
            index = part.measurements[bit].move - 1
            moves[index] = moves[index]._replace(outcome=(shot >> bit & 1, shot >> (bit + 1) & 1))
        return replace(game, moves=tuple(move.text() for move in moves))

    def computer_move(self, game: Game, strategy: str, rng: Random) -> str:
        table = read_table(game)
        return choose(seen_by(table, table.mover), rng).text()

    def public(self, game: Game, *, hidden: Sequence[str]) -> Game:
        log = read_table(game).log
        moves = ("pass" if played.move.verb == "extra" and not played.right else played.move.text() for played in log)
        return super().public(replace(game, moves=tuple(moves)), hidden=hidden)


HOST = EprHost()
