"""Chess moves as they are written: by their squares, or in long or short algebraic notation."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from qhw._util.text import quoted
from qhw.files.decoding import Malformed
from qhw.files.move_lists import ExportedGame, MoveSyntax
from qhw.games.chess.board import KINDS, SIDES, piece_name, square_name, square_number
from qhw.games.chess.pgn import has_headers, read_scores
from qhw.games.position import Illegal
from qhw.games.words import choice, each_move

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
_RESULTS = ("1-0", "0-1", "1/2-1/2", "1\u20442-1\u20442")
USAGE = 'a move is written "e2e4", "Nf3", "q e2e4", "q g8h6f5", "castle left", "castle right", "capitulate" or "tie"'

_FIGURINES = str.maketrans("♔♕♖♗♘♚♛♜♝♞\u00d7", "KQRBNKQRBNx", "♙♟")
_SEPARATORS = re.compile(r"[\s,:_\u2013\u2014-]")
_BY_SQUARES = re.compile(r"(q|quantum)?((?:[a-h][1-8]){2,3})")
_QUANTUM = re.compile(r"quantum|q(?=[\s,:_])", re.IGNORECASE)
_PROMOTION = re.compile(r"(?<=[a-h][1-8])\s*[=/(]?\s*([qrbn])\)?$", re.IGNORECASE)
_ALGEBRAIC = re.compile(r"(?P<file>[a-h])?(?P<rank>[1-8])?(?P<takes>x)?(?P<end>[a-h][1-8])")
# A record follows "=" or a colon, but "=Q" is a promotion and "e4:f5" is the article's way to write a capture.
_RECORD = re.compile(r"=(?!\s*[qrbn](?!\w))|:(?=\s*[a-h][1-8]\s*(?:white|black))", re.IGNORECASE)
_TOKEN = re.compile(
    r"""
    \{[^{}]*\} | [1-9]\d*(?:\s?[.)]+|(?=\s)) | \.+ | \*  # comments, move numbers and PGN's open result
    | (?P<move>
        (?: castle[\s_-]*\w+
          | (?:q|quantum)\s[a-h][1-8](?:\s[a-h][1-8]\b){1,2}
          | (?:(?:q|quantum)\s)? (?:[kqrbn]\s(?=[a-hx]))? [^\s,;={]+ (?:\s[-x:\u2013]\s[^\s,;={]+)*
        )
        (?: \s?=\s?[qrbn](?!\w) )?
        (?: \s?[+\#!?]+ )?
        (?: \s?[=:]*(?:[\s,]*[a-h][1-8]\s?(?:white|black)\s\w+)+ | \s?=.* )?
    )
    | (?P<stray>[^\s,;])
    """,
    re.IGNORECASE | re.VERBOSE,
)

Collapses = tuple[tuple[int, str], ...]
"""As recorded: a square, and the piece drawn for it."""


class Move(NamedTuple):
    """A move with its squares known. Its fields, in this order, go into the game's content hash."""

    verb: str  # "move", "q", or the whole of a named move
    path: tuple[int, ...] = ()
    collapses: Collapses = ()

    @property
    def kind(self) -> str:
        return {"q": "quantum move", "castle left": "castle", "castle right": "castle"}.get(self.verb, self.verb)

    def text(self) -> str:
        """Write the move in its usual spelling."""
        path = "".join(map(square_name, self.path))
        text = {"move": path, "q": f"q {path}"}.get(self.verb, self.verb)
        if self.collapses:
            text += " = " + ", ".join(f"{square_name(square)} {piece_name(piece)}" for square, piece in self.collapses)
        return text


class Pattern(NamedTuple):
    """What algebraic notation says of a move. The boards supply the rest."""

    verb: str
    piece: str  # its letter in lower case, or "" for any piece
    starts: tuple[int, ...]
    end: int
    captures: bool


class WrittenMove(NamedTuple):
    """A move as far as it can be understood without the boards."""

    text: str
    meaning: Move | tuple[Pattern, ...]  # a move given in full, or the ways to read the notation
    collapses: Collapses
    promotes: bool


class ChessSyntax(MoveSyntax):
    """A line may hold a whole score: "1. e4 e5 2. Nf3"."""

    def exported_games(self, text: str, suffix: str) -> list[ExportedGame]:
        return read_scores(text, is_pgn=True) if suffix == ".pgn" or has_headers(text) else []

    def clean_block(self, block: str) -> str:
        score, *others = read_scores(block, is_pgn=has_headers(block))
        if score.fault or others:
            raise Malformed(score.fault or "these moves are of several games; save them as a .pgn file")
        return score.moves

    def strip_comment(self, line: str) -> str:
        before = line.partition("#")[0]
        if _is_given_in_full(before):
            return before
        return re.split(r"(?<!\S)#", line, maxsplit=1)[0]  # a "#" that touches algebraic notation marks a mate

    def split(self, text: str) -> list[str]:
        if _is_given_in_full(text):  # which may hold spaces, as "e2 e4" does
            return [text]
        score = read_scores(text.replace(" #", "#"), is_pgn=False)[0]  # any comment is gone, so this marks a mate
        tokens = list(_TOKEN.finditer(text if score.fault else score.moves))
        moves = [token["move"] for token in tokens if token["move"]]
        if any(token["stray"] for token in tokens) or not any(re.search(r"\d|o-o", move, re.I) for move in moves):
            return [text] if moves else []  # kept whole, to be read or refused as one move
        return moves


def parse_moves(texts: Sequence[str]) -> list[WrittenMove]:
    """Parse every move. Raises Illegal for those that are misspelt."""
    return each_move(texts, lambda _, text: parse_move(text))


@lru_cache(maxsize=4096)
def parse_move(text: str) -> WrittenMove:
    spoken, *record = _RECORD.split(text, maxsplit=1)
    collapses = _collapses(record[0].casefold()) if record else ()
    spoken = spoken.translate(_FIGURINES).strip().rstrip("+#!? ")
    if spoken in _RESULTS:
        raise Illegal('a result is not a move: leave it out, or end the game with "capitulate" or "tie"')
    if promotion := _PROMOTION.search(spoken):
        if promotion[1] not in "Qq":
            raise Illegal("a pawn always becomes a queen, so leave the piece out")
        spoken = spoken[: promotion.start()]
    return WrittenMove(text, _move_in_full(spoken) or _patterns(spoken), collapses, promotes=bool(promotion))


def _is_given_in_full(text: str) -> bool:
    try:
        return _move_in_full(_RECORD.split(text, maxsplit=1)[0]) is not None
    except Illegal:
        return False


def _move_in_full(spoken: str) -> Move | None:
    """A named move, or one that is given by its squares alone, in any case and spacing."""
    joined = _SEPARATORS.sub("", spoken.casefold())
    if joined in _NAMED:
        return Move(_NAMED[joined])
    if not (found := _BY_SQUARES.fullmatch(joined)):
        return None
    path = tuple(map(square_number, re.findall("..", found[2])))
    if len(path) == 3 and not found[1]:
        raise Illegal("only a quantum move has two legs", advice=f': "q {found[2]}"')
    return Move("q" if found[1] else "move", path)


def _patterns(spoken: str) -> tuple[Pattern, ...]:
    """List the ways to understand a move in algebraic notation. Raises Illegal if there is none."""
    quantum = _QUANTUM.match(spoken)
    verb = "q" if quantum else "move"
    body = _SEPARATORS.sub("", spoken[quantum.end() :] if quantum else spoken)
    letter, rest = body[:1], body[1:].casefold()
    by_piece = _pattern(verb, letter.lower(), rest) if letter.lower() in KINDS else None
    by_pawn = _pattern(verb, "", body.casefold())
    if by_piece and by_pawn:
        # "Bxc3" is a bishop's move and "bxc3" a pawn's. "BXC3" could be either.
        if letter == "b" or rest[0].isdigit():
            by_piece = None
        elif not body.isupper():
            by_pawn = None
    patterns = [by_piece, by_pawn]
    if re.fullmatch(r"q[a-h][1-8]", spoken):  # the queen's move, or a pawn's quantum one
        patterns.append(_pattern("q", "", rest))
    elif re.fullmatch(r"Q [a-h][1-8]", spoken):
        patterns.append(_pattern("move", "q", body))
    if not any(patterns):
        raise Illegal("that is no move", advice=f": {USAGE}")
    return tuple(pattern for pattern in patterns if pattern)


def _pattern(verb: str, piece: str, squares: str) -> Pattern | None:
    """`squares` is what follows the piece's letter: "f3", "bxd2" or "b8c6"."""
    if not (found := _ALGEBRAIC.fullmatch(squares)):
        return None
    file, rank, end = found["file"], found["rank"], found["end"]
    if piece in ("", "p") and not (file and rank):
        # A pawn names its file only when it takes, and then that is a neighbouring one.
        if rank or (found["takes"] and not file) or (file and abs(ord(file) - ord(end[0])) != 1):
            return None
        piece, file = "p", file or end[0]
    starts = tuple(square_number(f + r) for r in rank or "12345678" for f in file or "abcdefgh")
    return Pattern(verb, piece, starts, square_number(end), captures=bool(found["takes"]))


def _collapses(text: str) -> Collapses:
    """Parse a record such as "f5 black knight, c3 white pawn"."""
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
