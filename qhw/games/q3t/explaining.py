"""Q3T in words: its rules, and what a move did."""

from qhw._util.text import one_of
from qhw.games.q3t.history import SIDES, History
from qhw.program.parts import Part


def rules_help(history: History) -> list[str]:
    paragraphs = [
        "Each square is a qubit. White is |0⟩ and Black is |1⟩, and a square is grey while its colour is not fixed. "
        "They all start grey, with even odds.",
        "On your turn you may measure a grey square. It falls to either colour, whoever measured it, and so does every "
        "square that is entangled with it.",
        "Or you may play a CNOT from a grey square to a coloured one, which turns grey again. If it was white it will "
        "come out the same as the grey one, and if it was black, the opposite.",
    ]
    if history.keys.hadamard:
        paragraphs.append(
            "Or you may play a Hadamard on any square. It turns a coloured square grey, and a lone grey one white if "
            "its phase is +, or black if it is -."
        )
    ending = f"A line of {history.line} in your colour wins. Lines for both sides draw, as does a full board with none."
    return [*paragraphs, ending]


def explain_last_move(history: History, part: Part) -> str:
    """Explain the last move of a game whose outcomes are all recorded, by the colours that the board has shown."""
    move = history.moves[-1]
    if move not in history.played:
        return "The move was skipped, because its guard failed."
    first, last = history.notation.label(move.squares[0]), history.notation.label(move.squares[-1])
    shot = part.on_record.offset
    colours = [(each.move, each.square, SIDES[shot >> bit & 1]) for bit, each in enumerate(part.measurements)]
    gained = {square: colour for number, square, colour in colours if number == move.number}
    if move.verb == "measure":
        sentence = f"Square {first} was measured, and fell {gained.pop(first)}"
        if gained:
            others = one_of((f"{square} as {colour}" for square, colour in gained.items()), "and")
            sentence += f"; through entanglement, that also fixed {others}"
        return f"{sentence}."

    # The square had a colour if it has been read since the last gate that targeted it.
    gates = [
        each.number for each in history.played[:-1] if each.verb != "measure" and each.squares[-1] == move.squares[-1]
    ]
    since = max(gates, default=0)
    was = next((colour for number, square, colour in colours if square == last and since <= number < move.number), None)
    if move.verb == "cnot":
        tie = "the same as" if was == SIDES[0] else "opposite to"
        return f"Square {last} was {was}, and the CNOT made it grey again: it will come out {tie} square {first}."
    if gained:
        return f"The Hadamard made the two halves of square {last} interfere, which left it {gained[last]} for certain."
    if was:
        return f"Square {last} was {was}, and the Hadamard made it grey again, with even odds."
    return f"Square {last} is entangled, so the Hadamard left it grey, and changed how it is tied to the others."
