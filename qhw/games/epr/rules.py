"""The circuit of an EPR pair game, and what its looks show. Look i is measured into bits 2i and 2i + 1."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np

from qhw import limits
from qhw.games.epr.history import EIGENSTATES, SIGNS, Table, read_table
from qhw.games.epr.sheets import look_counts, look_sheets
from qhw.games.pictures import Cell, Picture, Sheet
from qhw.games.rules import TOO_MANY_BOARDS, UNFINISHED, Compiled, Exact, Illegal, Judgement, Options, Rules
from qhw.program.bits import Bits, from_words
from qhw.program.clifford import support_of
from qhw.program.ops import SETUP, Fixed, Op
from qhw.program.parts import Game, Measurement, Part

_PREPARATION = {"zero": (), "one": ("x",), "plus": ("h",), "minus": ("x", "h")}


class Epr(Rules):
    """A card game in which the players measure hidden qubits to find the entangled pairs."""

    name = "epr"
    verdicts = ("player 1", "player 2", "player 3", "player 4", UNFINISHED)
    qubit_noun = "card"
    board_key = "Each row is a look, at the cards numbered on its left."

    def compile(self, game: Game, options: Options) -> Compiled:
        table = read_table(game)
        looks = [(number, move) for number, (move, *_) in enumerate(table.log, 1) if move.verb == "look"]
        ops = prepare_cards(table, range(len(table.cards)), SETUP)
        recorded: Fixed = ()
        for index, (number, look) in enumerate(looks):
            ops += [Op("h", (card,), number) for card in look.cards if look.basis == "mark"]
            ops += [Op("measure", (card,), number, 2 * index + side) for side, card in enumerate(look.cards)]
            disturbed = sorted({*look.cards, *(table.partner.get(card, card) for card in look.cards)})
            if index < len(looks) - 1:
                ops += [Op("reset", (card,), number) for card in disturbed] + prepare_cards(table, disturbed, number)
            if look.outcome and options.history != "ignore":
                _validate_outcome(table, number)
                recorded += tuple(enumerate(look.outcome, 2 * index))
        key = {
            "verdict": UNFINISHED if table.winner is None else self.verdicts[table.winner],
            "looks": [
                {
                    "cards": list(look.cards),
                    "basis": look.basis,
                    "pair": table.partner.get(look.cards[0]) == look.cards[1],
                }
                for _, look in looks
            ],
        }
        measurements = tuple(Measurement(number, str(card + 1)) for number, look in looks for card in look.cards)
        wires = tuple(f"card {card + 1}" for card in range(len(table.cards)))
        part = Part(wires, tuple(ops), measurements, support_of(ops), key, recorded=recorded)
        note = "The verdict follows from the answers and the deal; only the looks are measured."
        return Compiled((part,), table.content(), (note,))

    def move_kinds(self, game: Game) -> list[str]:
        return [played.move.verb for played in read_table(game).log]

    def legal_moves(self, game: Game) -> list[str]:
        table = read_table(game)
        for number, played in enumerate(table.log, 1):
            if played.move.outcome:
                _validate_outcome(table, number)
        return [move.text() for move in table.legal_moves()]

    def judge(self, part: Part, bits: Bits) -> Judgement:
        looks = part.key["looks"]
        text = np.full((len(bits), max(3 * len(looks) - 1, 1)), ord("/") if looks else 0, dtype=np.uint8)
        for bit in range(2 * len(looks)):
            zero, one = SIGNS[looks[bit // 2]["basis"]].encode()
            text[:, bit + bit // 2] = np.where(bits[:, bit], one, zero)
        verdicts = np.full(len(bits), self.verdicts.index(part.key["verdict"]))
        return Judgement(text.view(f"S{text.shape[1]}").ravel(), verdicts, np.ones(len(bits), dtype=np.bool_))

    def exact(self, parts: Sequence[Part]) -> Exact:
        (part,) = parts
        verdicts = {part.key["verdict"]: Fraction(1)}
        space = part.on_record
        if 2 ** len(space.directions) > limits.EXACT_BOARDS:
            return Exact(None, verdicts, TOO_MANY_BOARDS)
        words = [space.offset]
        for direction in space.directions:
            words += [word ^ direction for word in words]
        boards = self.judge(part, from_words(words, width=part.width)).boards.astype(str).tolist()
        return Exact(dict.fromkeys(sorted(boards), Fraction(1, len(words))), verdicts)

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


RULES = Epr()


def prepare_cards(table: Table, cards: Sequence[int], move: int) -> list[Op]:
    """Return the gates that take these cards from |0> to their starting states."""
    ops = []
    for card in cards:
        if card not in table.partner:
            ops += [Op(gate, (card,), move) for gate in _PREPARATION[table.cards[card]]]
        elif card < table.partner[card]:
            ops += [Op("h", (card,), move), Op("cx", (card, table.partner[card]), move)]
    return ops


def _validate_outcome(table: Table, number: int) -> None:
    """Raise Illegal if the deal rules out the outcome that is recorded for a look."""
    look = table.log[number - 1].move
    if table.partner.get(look.cards[0]) == look.cards[1] and len(set(look.outcome)) > 1:
        raise Illegal("that cannot have happened: the cards are a pair, and always agree", move=number)
    certain = EIGENSTATES[look.basis]
    for card, value in zip(look.cards, look.outcome, strict=True):
        if table.cards[card] == certain[1 - value]:
            raise Illegal(f"that cannot have happened: card {card + 1} is {table.cards[card]}", move=number)
