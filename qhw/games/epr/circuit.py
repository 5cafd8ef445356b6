"""The circuit of an EPR pair game. Look i is measured into bits 2i and 2i + 1."""

from collections.abc import Sequence

from qhw.games.compiled import UNFINISHED, Compiled, Options
from qhw.games.epr.position import EIGENSTATES, CardMove, EprPosition
from qhw.games.position import Illegal
from qhw.games.words import each_move
from qhw.program.clifford import support_of
from qhw.program.ops import Fixed, bit_count, shifted
from qhw.program.parts import Measurement, Part


def compile_moves(position: EprPosition, texts: Sequence[str], options: Options) -> Compiled:
    """Check the moves and the record, and build the game's one part. Raises Illegal."""
    ops, moves = position.setup_ops(), each_move(texts, lambda _, text: position.parse(text))
    for number, move in enumerate(moves, 1):
        if reason := position.objection(move):
            raise Illegal(reason, move=number)
        ops += shifted(position.ops(move), move=number, first_bit=bit_count(ops))
        position = position.play(move)
    recorded: Fixed = ()
    for index, (number, look) in enumerate(position.all_looks):
        if look.outcome and options.history != "ignore":
            _validate_outcome(position, look, number)
            recorded += tuple(enumerate(look.outcome, 2 * index))
    looks = [
        {"cards": list(look.cards), "basis": look.basis, "pair": position.partner.get(look.cards[0]) == look.cards[1]}
        for _, look in position.all_looks
    ]
    measurements = tuple(Measurement(op.move, str(op.qubits[0] + 1)) for op in ops if op.bit is not None)
    wires = tuple(f"card {name}" for name in position.qubits())
    key = {"verdict": position.verdict() or UNFINISHED, "looks": looks}
    part = Part(wires, tuple(ops), measurements, support_of(ops), key, recorded=recorded)
    # Stored runs are matched by the content, so it must not change.
    content = [position.players, [position.partner.get(card, kind) for card, kind in enumerate(position.cards)], moves]
    return Compiled(
        (part,), content, ("The verdict follows from the answers and the deal; only the looks are measured.",)
    )


def _validate_outcome(position: EprPosition, look: CardMove, number: int) -> None:
    """Raise Illegal if the deal rules out the outcome that is recorded for a look."""
    if position.partner.get(look.cards[0]) == look.cards[1] and len(set(look.outcome)) > 1:
        raise Illegal("that cannot have happened: the cards are a pair, and always agree", move=number)
    certain = EIGENSTATES[look.basis]
    for card, value in zip(look.cards, look.outcome, strict=True):
        if position.cards[card] == certain[1 - value]:
            raise Illegal(f"that cannot have happened: card {card + 1} is {position.cards[card]}", move=number)
