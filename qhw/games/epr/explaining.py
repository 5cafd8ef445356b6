"""The EPR pair game in words: its rules, and what a move did."""

from qhw._util.text import counted
from qhw.games.epr.history import SIGNS, Table


def rules_help(table: Table) -> list[str]:
    return [
        f"Each of the {len(table.cards)} cards is a qubit. Among them you must find "
        f"{counted(len(table.partner) // 2, 'entangled pair')}, in the state (|00⟩ + |11⟩)/√2. Every other card is "
        "|0⟩, |1⟩, |+⟩ or |-⟩.",
        "A look measures two cards: their number (0 or 1, the Z basis) or their mark (+ or -, the X basis). A pair "
        "always agrees, in both. After a look the cards go back to their starting state.",
        "On your turn, look once or twice at the same two cards. Then answer that they are a pair, or pass.",
        "A right answer takes the pair and earns you an extra answer, about any two cards. A wrong one gives the next "
        "player an extra answer. Missing an extra answer costs nothing. Whoever takes the last pair wins.",
    ]


def explain_last_move(table: Table) -> str:
    """Explain the last move by what it showed, and never by the deal."""
    move, player, named, right = table.log[-1]
    who = f"Player {player + 1}"
    if move.verb == "pass":
        return f"{who} passed."
    first, second = (card + 1 for card in named or move.cards)
    cards = f"cards {first} and {second}"
    if move.verb == "look":
        measured = f"{who} measured {cards} in the {'Z' if move.basis == 'number' else 'X'} basis"
        if not move.outcome:
            return f"{measured}, and the outcome is yet to be decided."
        seen = " and ".join(SIGNS[move.basis][value] for value in move.outcome)
        if len(set(move.outcome)) == 1:
            return f"{measured} and saw {seen}: they agree, as a pair always does and other cards may."
        return f"{measured} and saw {seen}: a pair always agrees, so they are not one."
    if right:
        prize = "wins" if table.winner is not None else "has an extra answer"
        return f"{who} was right that {cards} are a pair, so takes them and {prize}."
    if move.verb == "extra":
        return f"{who} missed, for {cards} are not a pair; to the others it looks like a pass."
    return f"{who} was wrong that {cards} are a pair, so player {table.mover + 1} has an extra answer."
