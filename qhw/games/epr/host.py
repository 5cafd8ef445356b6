"""Playing the EPR pair game live, with hidden cards."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from random import Random
from typing import Any

from pydantic import Field

from qhw._util.text import counted
from qhw.files.validation import validate_keys
from qhw.games.epr.explaining import explain_last_move, rules_help
from qhw.games.epr.game_length import likely_looks
from qhw.games.epr.history import SIGNS, SINGLES, Table, read_table
from qhw.games.epr.reasoning import choose, first_possible_deal, seen_by
from qhw.games.epr.rules import RULES, prepare_cards
from qhw.games.hosts import OUTCOME_IS_NOT_YOURS, Host, View
from qhw.games.labels import LABEL_KEYS, GameKeys
from qhw.games.pictures import Cell, Picture
from qhw.games.rules import UNFINISHED, Illegal
from qhw.games.states import State, name_groups
from qhw.program.kets import Observer
from qhw.program.ops import SETUP, Op
from qhw.program.parts import Game, Part


class Deal(GameKeys):
    """The keys of a game whose cards are drawn at random: `cards` is then a number."""

    players: int = Field(default=2, ge=2, le=4)
    cards: int = Field(default=6, ge=4, le=8)
    pairs: int = Field(default=2, ge=1, le=4)


class EprHost(Host):
    strategies = ("bayes",)
    secret_keys = ("cards",)
    move_pattern = r"(look|extra|answer|pass)\b"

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

    def likely_decisions(self, game: Game) -> range:
        table = read_table(game)
        return likely_looks(self, players=table.players, cards=len(table.cards), pairs=len(table.partner) // 2)

    def move_help(self, game: Game) -> str:
        return '"look A B number" or "look A B mark", once or twice; then "answer" or "pass". Or "extra A B" if earned'

    def rules_help(self, game: Game) -> list[str]:
        return rules_help(read_table(game))

    def explain_last_move(self, game: Game, *, hidden: Sequence[str]) -> str:
        return explain_last_move(read_table(game))

    def sides(self, game: Game) -> Sequence[str]:
        return [f"player {player + 1}" for player in range(read_table(game).players)]

    def _view(self, game: Game, *, hidden: Sequence[str], aids: bool = True) -> View:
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

    def board(self, game: Game) -> str:
        looks = (played.move for played in read_table(game).log if played.move.verb == "look")
        return "/".join("".join(SIGNS[look.basis][value] for value in look.outcome) or "??" for look in looks)

    def _verdict(self, game: Game) -> str:
        winner = read_table(game).winner
        return UNFINISHED if winner is None else self.rules.verdicts[winner]

    def odds(self, game: Game, *, hidden: Sequence[str]) -> Mapping[str, Fraction]:
        """Only answers win the game, so no readout would change the verdict."""
        return {self._verdict(game): Fraction(1)}

    def state(self, game: Game, *, hidden: Sequence[str]) -> State:
        """Each look puts the cards back, so the state is always that of the deal."""
        table = read_table(game)
        cards = range(len(table.cards))
        observer = Observer(prepare_cards(table, cards, SETUP), {}, qubits=len(cards))
        groups = observer.groups()
        notes: tuple[str, ...] = ()
        if hidden:
            groups = [group for group in groups if group.qubits[0] in table.taken]
            notes = ("The cards on the table are hidden. A pair's state is shown once it has been taken.",)
        return State(name_groups(groups, [str(card + 1) for card in cards]), notes=notes)

    def circuit(self, game: Game, *, hidden: Sequence[str]) -> tuple[Sequence[Op], Sequence[str]]:
        ops, wires = super().circuit(game, hidden=hidden)
        if not hidden:
            return ops, wires
        # The real circuit resets the partners of the cards that were looked at, so here every card is dealt again.
        deal = Op("deal?", tuple(range(len(wires))))
        masked = [deal]
        looks = [(n, played.move) for n, played in enumerate(read_table(game).log, 1) if played.move.verb == "look"]
        for index, (number, look) in enumerate(looks):
            if look.basis == "mark":
                masked += [Op("h", (card,), number) for card in look.cards]
            masked += [op for op in ops if op.move == number and op.bit is not None]
            if index < len(looks) - 1:
                masked.append(deal._replace(move=number))
        return masked, wires

    def last_move_tells(self, game: Game, *, hidden: Sequence[str]) -> bool:
        """Declining an extra answer counts too, or the mark would tell a miss from a pass."""
        had_extra_answer = read_table(self.before_last_move(game)).extra is not None
        return had_extra_answer or read_table(game).log[-1].move.verb != "pass"

    def spell_last_move(self, game: Game) -> str:
        move = read_table(game).log[-1].move
        if move.outcome:
            raise Illegal(OUTCOME_IS_NOT_YOURS)
        return move.text()

    def _is_undecided(self, game: Game) -> bool:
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
        return super().public(replace(game, moves=_moves_seen(read_table(game), None)), hidden=hidden)

    def disguise(self, game: Game, *, hidden: Sequence[str], seat: str | None) -> Game:
        table = read_table(game)
        player = self.sides(game).index(seat) if seat else None
        settings = dict(game.settings)
        if hidden:
            settings["cards"] = first_possible_deal(seen_by(table, player))
        return replace(game, settings=settings, moves=_moves_seen(table, player))


HOST = EprHost(RULES)


def _moves_seen(table: Table, player: int | None) -> tuple[str, ...]:
    """To all but its own player, a missed extra answer looks like a pass."""
    return tuple(
        "pass" if move.verb == "extra" and not right and mover != player else move.text()
        for move, mover, _, right in table.log
    )
