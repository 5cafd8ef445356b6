"""The rule set epr."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property
from random import Random
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from qhw._util.text import counted
from qhw.files.validation import validate_keys
from qhw.games.bank_states import StateName, ghz_state, standardise
from qhw.games.compiled import UNFINISHED, Compiled, Exact, Judgement, Options
from qhw.games.epr.circuit import compile_moves
from qhw.games.epr.playout import EprPlayout
from qhw.games.epr.position import SIGNS, SINGLES, EprKeys, EprPosition
from qhw.games.epr.reasoning import choose, first_possible_deal, justify, pair_chances, possible_pairings, seen_by
from qhw.games.epr.sheets import look_counts, look_sheets
from qhw.games.hints import Hint
from qhw.games.history import History
from qhw.games.labels import LABEL_KEYS, GameKeys, player_of
from qhw.games.pictures import Cell, Picture, Sheet, View
from qhw.games.position import Illegal
from qhw.games.rules import Rules
from qhw.games.states import State, name_groups
from qhw.program.bits import Bits
from qhw.program.kets import Observer
from qhw.program.ops import Op
from qhw.program.parts import Game, Part


class Deal(GameKeys):
    """The keys of a game whose cards are drawn at random: `cards` is then a number."""

    players: int = Field(default=2, ge=2, le=4)
    cards: int = Field(default=6, ge=4, le=8)
    pairs: int = Field(default=2, ge=1, le=4)


def _bayes(position: EprPosition, rng: Random) -> str:
    return choose(seen_by(position, position.mover), rng).text()


class Epr(Rules):
    """A card game in which the players measure hidden qubits to find the entangled pairs."""

    name = "epr"
    title = "The EPR pair game"
    summary = (
        "Some of the face-down cards are entangled pairs.",
        "Look at two cards' numbers or marks. A pair always agrees, in both.",
        "Whoever finds the last pair wins.",
    )
    preview = ("look 2 6 mark",)
    sides = ("player 1", "player 2", "player 3", "player 4")
    qubit_noun = "card"
    board_key = "Each row is a look, at the cards numbered on its left."
    keys = EprKeys
    variants: ClassVar = {
        "6 cards, 2 pairs": {},
        "4 cards, 1 pair": {"cards": 4, "pairs": 1},
        "8 cards, 3 pairs": {"cards": 8, "pairs": 3},
        "3 players": {"players": 3, "cards": 8, "pairs": 3},
        "4 players": {"players": 4, "cards": 8, "pairs": 3},
    }
    secret_keys = ("cards",)
    strategies: ClassVar = {"bayes": _bayes}
    strengths: ClassVar = {"random": "Easy", "bayes": "Strong"}
    playout = EprPlayout

    @cached_property
    def verdicts(self) -> tuple[str, ...]:
        return (*self.sides, UNFINISHED)

    @property
    def new_game_keys(self) -> type[GameKeys]:
        return Deal

    def start(self, keys: EprKeys) -> EprPosition:
        return EprPosition.opening(keys)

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

    def sides_at(self, position: EprPosition) -> Sequence[str]:
        return self.sides[: position.players]

    # Running whole games

    def compile(self, game: Game, options: Options) -> Compiled:
        return compile_moves(self.start(self.read_keys(game.settings)), game.moves, options)

    def move_kinds(self, game: Game) -> list[str]:
        start = self.start(self.read_keys(game.settings))
        return [start.parse(move).verb for move in game.moves]

    def judge(self, part: Part, bits: Bits) -> Judgement:
        looks = part.key["looks"]
        text = np.full((len(bits), max(3 * len(looks) - 1, 1)), ord("/") if looks else 0, dtype=np.uint8)
        for bit in range(2 * len(looks)):
            zero, one = SIGNS[looks[bit // 2]["basis"]].encode()
            text[:, bit + bit // 2] = np.where(bits[:, bit], one, zero)
        verdicts = np.full(len(bits), self.verdicts.index(part.key["verdict"]))
        return Judgement(text.view(f"S{text.shape[1]}").ravel(), verdicts, np.ones(len(bits), dtype=np.bool_))

    def exact(self, parts: Sequence[Part]) -> Exact:
        return replace(super().exact(parts), verdicts={parts[0].key["verdict"]: Fraction(1)})

    def picture(self, part: Part, board: str) -> Picture:
        rows, labels = [], []
        for look, seen in zip(part.key["looks"], board.split("/"), strict=False):
            rows.append([Cell(sign, SIGNS[look["basis"]].index(sign)) for sign in seen])
            labels.append(",".join(str(card + 1) for card in look["cards"]))
        return Picture(rows, row_labels=labels)

    def count(self, part: Part, bits: Bits) -> dict[str, int]:
        return look_counts(part, bits)

    def sheets(self, part: Part, counts: Mapping[str, int]) -> list[Sheet]:
        return look_sheets(part, counts)

    # Live play

    def last_move_tells(self, history: History) -> bool:
        """Declining an extra answer counts too, or the mark would tell a miss from a pass."""
        position = _position_of(history)
        had_extra_answer = _position_of(history.earlier()).extra is not None
        return had_extra_answer or not (position.log[-1].move.verb == "pass" or position.is_undecided())

    def likely_decisions(self, position: EprPosition) -> range:
        return _likely_looks(
            self, players=position.players, cards=len(position.cards), pairs=len(position.partner) // 2
        )

    def bank_rates(self, position: EprPosition) -> tuple[dict[StateName, float], bool]:
        return dict.fromkeys(self.bank_decoys(), 8), True

    def bank_decoys(self) -> Sequence[StateName]:
        """A look takes two cards. It can measure a coin, a pair, half of one in either basis, or a certain card."""
        others = standardise(("XZ", "ZX"), (True, False))[0], standardise(("Z",), (True,))[0]
        return 2 * (ghz_state(1, measured=1), ghz_state(2, measured=2), ghz_state(2, measured=1), *others)

    def chance_to_win(self, history: History, move: str) -> float:
        """The history's deal is made up, so the chance comes from what has been seen."""
        position = _position_of(history)
        named = position.after(move, None).log[-1].named
        if position.pairs_left > 1 or not named:
            return 0
        return pair_chances(seen_by(position, position.mover))[frozenset(named)]

    def advise(self, history: History, rng: Random) -> Hint:
        position = _position_of(history)
        known = seen_by(position, position.mover)
        move = choose(known, rng)
        return Hint(move.text(), justify(known, move))

    # What the players are shown

    def view(self, history: History, *, aids: bool) -> View:
        position, picture = _position_of(history), super().view(history, aids=aids).picture
        picture = Picture([[Cell(cell.text) for cell in row] for row in picture.rows])
        if winner := position.verdict():
            deal = ", ".join(f"{card + 1} {kind}" for card, kind in enumerate(position.cards))
            taker = player_of(winner, history.game).capitalize()
            return View(picture, [f"{taker} took the last pair, and wins.", f"The cards: {deal}"])
        lines = [
            f"Cards {last.named[0] + 1} and {last.named[1] + 1} are {'a pair' if last.right else 'not a pair'}."
            for last in position.log[-1:]
            if last.right or last.move.verb == "answer"  # a missed extra answer is not announced
        ]
        lines.append(f"{counted(position.pairs_left, 'pair')} left")
        if position.extra is not None:
            lines.append('An extra answer: "extra A B" or "pass". To the others, a miss looks like a pass.')
        return View(picture, lines, private=position.extra is not None)

    def describe_board(self, history: History) -> dict[str, Any]:
        """A card has a `face` only once the game is over. Its `partners` are those that it may still be paired with."""
        position, player = _position_of(history), self.sides.index(history.seat) if history.seat else None
        possible = frozenset().union(*possible_pairings(seen_by(position, player)))
        holder = {card: self.sides[each.player] for each in position.log if each.right for card in each.named}
        cards = [
            {
                "name": str(card + 1),
                "taken": card in position.taken,
                "holder": holder.get(card),
                "face": kind if history.is_over else None,
                "partners": sorted(str(other + 1) for pair in possible if card in pair for other in pair - {card}),
            }
            for card, kind in enumerate(position.cards)
        ]
        answers = [
            {"move": number, "side": self.sides[mover], "cards": [str(card + 1) for card in named], "right": right}
            for number, (_, mover, named, right) in enumerate(position.log, 1)
            if named
        ]
        looks = [
            {"move": number, "cards": [str(card + 1) for card in look.cards], "basis": look.basis, "signs": list(signs)}
            for (number, look), signs in zip(position.all_looks, self.board(history).split("/"), strict=False)
        ]
        pairs_left = None if history.is_over else f"{counted(position.pairs_left, 'pair')} left"
        return {"kind": "cards", "cards": cards, "looks": looks, "answers": answers, "pairs_left": pairs_left}

    def board(self, history: History) -> str:
        looks = _position_of(history).all_looks
        return "/".join("".join(SIGNS[look.basis][value] for value in look.outcome) or "??" for _, look in looks)

    def odds(self, history: History) -> Mapping[str, Fraction]:
        """Only answers win the game, so no readout would change the verdict."""
        return {history.verdict: Fraction(1)}

    def state(self, history: History) -> State:
        """Each look puts the cards back, so the state is always that of the deal."""
        position = _position_of(history)
        groups = Observer(position.setup_ops(), {}, qubits=len(position.cards)).groups()
        if not history.hidden:
            return State(name_groups(groups, history.qubits))
        note = "The cards on the table are hidden. A pair's state is shown once it has been taken."
        taken = [group for group in groups if group.qubits[0] in position.taken]
        return State(name_groups(taken, history.qubits), notes=(note,))

    def circuit(self, history: History) -> tuple[Sequence[Op], Sequence[str]]:
        ops, wires = super().circuit(history)
        if not history.hidden:
            return ops, wires
        # The real circuit resets the partners of the cards that were looked at, so here every card is dealt again.
        deal = Op("deal?", tuple(range(len(wires))))
        masked, looks = [deal], _position_of(history).all_looks
        for number, look in looks:
            masked += [Op("h", (card,), number) for card in look.cards if look.basis == "mark"]
            masked += [op for op in ops if op.move == number and op.bit is not None]
            masked.append(deal._replace(move=number))
        return masked[:-1] if looks else masked, wires

    def explain(self, history: History) -> str:
        assert history.last
        return history.last.before.explain(*history.last.entry[:2])

    def rules_help(self, position: EprPosition) -> list[str]:
        return [
            f"Each of the {len(position.cards)} cards is a qubit. Among them you must find "
            f"{counted(len(position.partner) // 2, 'entangled pair')}, in the state (|00⟩ + |11⟩)/√2. "
            "Every other card is |0⟩, |1⟩, |+⟩ or |-⟩.",
            "A look measures two cards: their number (0 or 1, the Z basis) or their mark (+ or -, the X basis). A pair "
            "always agrees, in both. After a look the cards go back to their starting state.",
            "On your turn, look once or twice at the same two cards. Then answer that they are a pair, or pass.",
            "A right answer takes the pair and earns you an extra answer, about any two cards. A wrong one gives the "
            "next player an extra answer. Missing an extra answer costs nothing, and to the others it looks like a "
            "pass. Whoever takes the last pair wins.",
        ]

    def move_help(self, position: EprPosition) -> str:
        return '"look A B number" or "look A B mark", once or twice; then "answer" or "pass". Or "extra A B" if earned'

    def moves_seen(self, history: History, seat: str | None) -> tuple[str, ...]:
        """To all but its own player, a missed extra answer looks like a pass."""
        return tuple(
            "pass" if move.verb == "extra" and not right and self.sides[mover] != seat else move.text()
            for move, mover, _, right in _position_of(history).log
        )

    def disguise(self, history: History) -> Game:
        settings, player = dict(history.game.settings), self.sides.index(history.seat) if history.seat else None
        if history.hidden:
            settings["cards"] = first_possible_deal(seen_by(_position_of(history), player))
        return replace(history.game, settings=settings, moves=self.moves_seen(history, history.seat))


def _position_of(history: History) -> EprPosition:
    assert isinstance(history.position, EprPosition)
    return history.position


@cache
def _likely_looks(rules: Epr, **keys: int) -> range:
    """The rules set no bound on looks. These games are dealt afresh, and so tell nothing of any game's hidden cards."""
    rng, games = Random(0), 40 if keys["cards"] <= 6 else 20  # the computer weighs every deal, so more cards are slow
    looks = []
    for _ in range(games):
        playout = EprPlayout(
            History.of(rules, Game(rules.name, "", "", rules.deal(keys, rng)[0], ())), rng, record=True
        )
        while not (position := playout.position).verdict():
            move = _bayes(position, rng)
            playout.position = position.after(move, playout.outcome_of(move, ()))
        looks.append(len(position.all_looks))
    looks.sort()
    return range(looks[games // 20], looks[-1 - games // 20] + 1)
