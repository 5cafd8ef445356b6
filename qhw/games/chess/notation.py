"""Chess moves as they are written."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from qhw.games.chess.board import KINDS, SIDES, piece_name, square_name, square_number
from qhw.games.rules import Illegal
from qhw.games.words import choice, each_move
from qhw.text import quoted

_NAMED = {
    "castleleft": "castle left",
    "castleright": "castle right",
    "ooo": "castle left",
    "000": "castle left",
    "oo": "castle right",
    "00": "castle right",
    "capitulate": "capitulate",
    "tie": "tie",
}
USAGE = 'a move is written "e2e4", "q e2e4", "q g8h6f5", "castle left", "castle right", "capitulate" or "tie"'


class Move(NamedTuple):
    verb: str  # "move", "q", or the whole of a named move
    path: tuple[int, ...] = ()
    collapses: tuple[tuple[int, str], ...] = ()  # as recorded: a square, and the piece drawn for it

    @property
    def kind(self) -> str:
        return {"q": "quantum move", "castle left": "castle", "castle right": "castle"}.get(self.verb, self.verb)

    def text(self) -> str:
        path = "".join(map(square_name, self.path))
        drawn = ", ".join(f"{square_name(square)} {piece_name(piece)}" for square, piece in self.collapses)
        return {"move": path, "q": f"q {path}"}.get(self.verb, self.verb) + (drawn and f" = {drawn}")


def read_moves(texts: Sequence[str]) -> list[Move]:
    return each_move(texts, lambda _, text: _move(text.casefold()))


def _move(text: str) -> Move:
    # A colon stands for "=", except in the article's own "e4:f5".
    spoken, recorded, drawn = re.sub(r":(?=\s*[a-h][1-8]\s*(white|black))", "=", text).partition("=")
    spoken = re.sub(r"[\s,:_\u2013-]", "", spoken)
    collapses = _collapses(drawn) if recorded else ()
    if spoken in _NAMED:
        return Move(_NAMED[spoken], (), collapses)
    if re.fullmatch(r"q?([a-h][1-8])+[qrbn]", spoken):
        raise Illegal("a pawn always becomes a queen, so leave the piece out")
    if not (found := re.fullmatch(r"(q|quantum)?((?:[a-h][1-8]){2,3})", spoken)):
        raise Illegal(USAGE)
    path = tuple(map(square_number, re.findall("..", found[2])))
    if len(path) == 3 and not found[1]:
        raise Illegal(f'only a quantum move has two legs: "q {found[2]}"')
    return Move("q" if found[1] else "move", path, collapses)


def _collapses(text: str) -> tuple[tuple[int, str], ...]:
    letters = {kind: letter for letter, kind in KINDS.items()}
    collapses: dict[int, str] = {}
    for entry in re.split(r"[,\s]+(?=[a-h][1-8])", text.strip(" =,")):
        if not (found := re.fullmatch(r"([a-h][1-8])\s*(\w+)\s+(\w+)", entry)):
            raise Illegal(f'a collapse is recorded as in "f5 black knight", not {quoted(entry)}')
        if (square := square_number(found[1])) in collapses:
            raise Illegal(f"the collapse on {found[1]} is recorded twice")
        letter = letters[choice(found[3], letters, what="piece")]
        collapses[square] = letter.upper() if choice(found[2], SIDES, what="colour") == "white" else letter
    return tuple(sorted(collapses.items()))
