"""The games that the first page offers. Each of the `variants` is a choice of keys for a new table."""

from typing import Any

OFFERS: list[dict[str, Any]] = [
    {
        "rules": "q3t",
        "title": "Quantum tic-tac-toe",
        "summary": [
            "Each square is a qubit, and stays grey until it is measured as White or Black.",
            "Measure a square, or entangle a coloured square with a grey one to give it a second chance.",
            "Three in a row wins.",
        ],
        "variants": [
            {"title": "Classic", "settings": {}},
            {"title": "With Hadamards", "settings": {"hadamard": True}},
            {"title": "Hidden phases", "settings": {"hadamard": True, "phases": "random"}},
            {"title": "4 by 4", "settings": {"size": 4}},
        ],
    },
    {
        "rules": "qic-qac-qoe",
        "title": "Qic Qac Qoe",
        "summary": [
            "Steer the squares towards O or X with gates, swaps and teleportation.",
            "A measurement locks a square for good.",
            "After 20 moves, or when all nine are locked, more lines win.",
        ],
        "variants": [],
    },
    {
        "rules": "epr",
        "title": "The EPR pair game",
        "summary": [
            "Some of the face-down cards are entangled pairs.",
            "Look at two cards' numbers or marks. A pair always agrees, in both.",
            "Whoever finds the last pair wins.",
        ],
        "variants": [
            {"title": "6 cards, 2 pairs", "settings": {}},
            {"title": "4 cards, 1 pair", "settings": {"cards": 4, "pairs": 1}},
            {"title": "8 cards, 3 pairs", "settings": {"cards": 8, "pairs": 3}},
            {"title": "3 players", "settings": {"players": 3, "cards": 8, "pairs": 3}},
            {"title": "4 players", "settings": {"players": 4, "cards": 8, "pairs": 3}},
        ],
    },
    {
        "rules": "chess",
        "title": "Truly Quantum Chess",
        "summary": [
            "After a quantum move, a piece has both moved and stayed.",
            "Where two pieces meet on one square, a measurement picks one.",
            "There is no check. Take the king to win.",
        ],
        "variants": [],
    },
]


def title_of(rules: str) -> str:
    return next((str(offer["title"]) for offer in OFFERS if offer["rules"] == rules), rules)
