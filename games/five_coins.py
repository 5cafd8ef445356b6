"""Five Coins, a quantum game for two in one file. Copy it to make a game of your own.

qhw play --plugin games/five_coins.py --rules five-coins
qhw check --plugin games/five_coins.py --rules five-coins
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import pi
from random import Random
from typing import Any, ClassVar

from qiskit import QuantumCircuit

import qhw

SIDES = ("heads", "tails")
FACES = "HT"  # a coin is |0⟩ for heads, and |1⟩ for tails


@dataclass(frozen=True)
class Coins(qhw.Position):
    """What the rules need to know between two moves. qhw keeps the quantum state."""

    tricks: tuple[int, ...]  # how many spins, tilts and links each side has left
    faces: tuple[str, ...] = ("",) * 5  # empty until the coin is revealed
    turn: int = 0

    def to_move(self) -> str:
        return SIDES[self.turn]

    def legal_moves(self) -> list[str]:
        hidden = [coin for coin in range(1, 6) if not self.faces[coin - 1]]
        moves = [f"reveal {coin}" for coin in hidden]
        if self.tricks[self.turn]:
            moves += [f"spin {coin}" for coin in hidden]
            moves += [f"tilt {coin}" for coin in hidden]
            moves += [f"link {a} {b}" for a in hidden for b in hidden if abs(a - b) == 1]
        return moves

    def why_illegal(self, move: str) -> str | None:
        if move.startswith(("spin", "tilt", "link")) and not self.tricks[self.turn]:
            return f"{self.to_move()} has no trick left, and can only reveal"
        for coin, face in enumerate(self.faces, 1):
            if face and str(coin) in move.split():
                return f"coin {coin} has been revealed, and is fixed for good"
        return "a coin can be linked only to its neighbour" if move.startswith("link") else None

    def prepare(self, circuit: QuantumCircuit) -> None:
        circuit.x([1, 4])  # coin 1 is qubit 0
        circuit.h(2)

    def gates(self, move: str, circuit: QuantumCircuit) -> None:
        verb, *coins = move.split()
        qubits = [int(coin) - 1 for coin in coins]
        if verb == "spin":
            circuit.h(qubits[0])
        elif verb == "tilt":
            circuit.ry(pi / 3, qubits[0])
        elif verb == "link":
            circuit.cx(qubits[0], qubits[1])
        elif verb == "reveal":
            circuit.measure(qubits[0], 0)

    def after(self, move: str, outcome: tuple[int, ...]) -> "Coins":
        verb, coin, *_ = move.split()
        faces, tricks = list(self.faces), list(self.tricks)
        if verb == "reveal":
            faces[int(coin) - 1] = FACES[outcome[0]]
        else:
            tricks[self.turn] -= 1
        return replace(self, faces=tuple(faces), tricks=tuple(tricks), turn=1 - self.turn)

    def verdict(self) -> str | None:
        return next((side for side, face in zip(SIDES, FACES, strict=True) if self.faces.count(face) == 3), None)

    def why_over(self) -> str:
        return f"Three coins show {self.verdict()}."

    def cells(self, seat: str | None) -> list[tuple[str, ...]]:
        return [self.faces]

    def remarks(self, seat: str | None) -> list[str]:
        return [f"Tricks left: heads {self.tricks[0]}, tails {self.tricks[1]}"]


def hasty(position: Coins, rng: Random) -> str:
    """Reveal any coin, and never play a trick."""
    return rng.choice([move for move in position.legal_moves() if move.startswith("reveal")])


class FiveCoins(qhw.Rules):
    name = "five-coins"
    description = (
        "Five quantum coins lie in a row: heads, tails, one that spins, heads and tails. The first side to have three "
        "coins revealed with its own face wins.",
        "On your turn you may reveal a coin, which measures it and fixes it for good. Or you may use up a trick: spin "
        "a coin with a Hadamard, tilt it by 60 degrees, or link it to its neighbour with a CNOT, which flips the "
        "neighbour where it is tails.",
    )
    sides = SIDES
    marks = FACES
    qubit_noun = "coin"
    keys: ClassVar = {"tricks": 3}
    variants: ClassVar = {"Three tricks each": {}, "Five tricks each": {"tricks": 5}}
    strategies: ClassVar = {"hasty": hasty}

    def start(self, keys: Mapping[str, Any]) -> Coins:
        if not 0 <= keys["tricks"] <= 10:
            raise ValueError("tricks: a side may have from 0 to 10")
        return Coins(tricks=(keys["tricks"],) * 2)
