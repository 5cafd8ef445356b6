"""Portable Game Notation: telling the moves of a score from its headers, comments, variations and result."""

import re
from dataclasses import dataclass, field

from qhw import limits
from qhw._util.text import quoted
from qhw.files.move_lists import ExportedGame

_HEADER = r'\[\s*(?P<key>[A-Z]\w*)\s+"(?P<value>.{0,500}?)"\s*\]'
_STARTS_WITH_HEADER = re.compile(rf"(?:\s|[%;].*\n|\{{[^}}]*\}})*+{_HEADER}")
_NUMBERED = re.compile(r"(?<!\S)\d+ ?\.")
_TOKEN = re.compile(
    rf"""(?P<header>{_HEADER})
    | (?P<comment> \{{[^}}]*\}} | (?<!\S)\#.* | ^%.* | \$\d+ )
    | (?P<unclosed> \{{[^}}]* )
    | (?P<semicolon> ; (?=(?P<rest>.{{0,300}})) )
    | (?P<result> (?<![\w-])(?:1-0|0-1|1/2-1/2|\u00bd-\u00bd)(?![\w-]) | \* )
    | \([QRBNqrbn]\) | \s+ | \w+ | .""",
    re.VERBOSE | re.MULTILINE,
)
_MOVE_WORDS = "castle|left|right|quantum|capitulate|tie|white|black|king|queen|rook|bishop|knight|pawn|ooo?"
_PROSE = re.compile(rf"(?<![^\s;])(?!(?:{_MOVE_WORDS})\b)[^\W\d_]{{2,}}\b", re.IGNORECASE)
_DANGLING = re.compile(r"(?<!\S)(\d+ ?\.+|q)((?:[ \t]|\{\})*+\n(?:\s|\{\})*+)")
_KEPT_HEADERS = ("Event", "Site", "Date", "Round", "White", "Black", "Result")
_USUAL_START = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w"


@dataclass
class _Score:
    line: int
    headers: dict[str, str] = field(default_factory=dict)
    pieces: list[str] = field(default_factory=list)
    has_moves: bool = False
    has_ended: bool = False
    fault: str = ""

    def export(self) -> ExportedGame:
        fault = self.fault
        if (variant := self.headers.get("Variant", "standard")).lower() not in ("standard", "chess", "from position"):
            fault = f"this is a game of {quoted(variant)}, whose rules qhw does not have"
        elif not self.headers.get("FEN", _USUAL_START).startswith(_USUAL_START):
            fault = "its FEN header sets up a position, and qhw starts every game from the usual one"
        # A line is split into moves by itself, and only the number tells "4. d4 d5" from the move "d4 d5".
        moves = _DANGLING.sub(r"\2 \1 ", "".join(self.pieces))
        tags = {key.lower(): self.headers[key] for key in _KEPT_HEADERS if self.headers.get(key, "").strip("?.*")}
        return ExportedGame(self.line, moves, tags, fault)


def has_headers(text: str) -> bool:
    return bool(_STARTS_WITH_HEADER.match(text))


def read_scores(text: str, *, is_pgn: bool) -> list[ExportedGame]:
    """The games in a text. Each keeps its line breaks, and has "{}" in place of whatever is not a move.

    Moves that were typed, and not exported as PGN, may have semicolons between them, and keep any result.
    """
    is_score = is_pgn or bool(_NUMBERED.search(text))
    scores, line, depth, position = [_Score(1)], 1, 0, 0
    while len(scores) <= limits.GAMES and (token := _TOKEN.match(text, position)):
        kind, piece = token.lastgroup, token[0]
        if kind == "semicolon" and (is_pgn or (is_score and _is_remark(token["rest"]))):
            end = text.find("\n", position)
            kind, piece = "comment", text[position : end if end >= 0 else None]
        position += len(piece)
        is_blank = kind == "comment" or piece.isspace()
        if is_pgn and not is_blank and (scores[-1].has_ended or (kind == "header" and scores[-1].has_moves)):
            scores[-1].fault = "a variation's ( is never closed" if depth else ""
            scores.append(_Score(line))
            depth = 0
        score = scores[-1]
        depth += is_score and piece == "("
        if is_pgn and kind == "header":
            score.headers[token["key"]] = re.sub(r"\\(.)", r"\1", token["value"])
        elif is_pgn and kind == "result" and not depth:
            score.has_ended = True
        elif kind == "unclosed":
            score.fault = "a comment's { is never closed"
        elif kind == "comment" or depth:
            score.pieces.append("\n" * piece.count("\n") + "{}" * (not depth and piece[0] not in "#;"))
        else:
            score.pieces.append(piece)
            score.has_moves |= not is_blank
        if depth and piece == ")":
            depth -= 1
            score.pieces.append(" {} " * (not depth))
        line += piece.count("\n")
    if depth:
        scores[-1].fault = "a variation's ( is never closed"
    return [score.export() for score in scores]


def _is_remark(rest: str) -> bool:
    """Whether what follows a semicolon is words. YAML may have folded further moves onto the same line."""
    return bool(_PROSE.search(rest)) and not _NUMBERED.search(rest)
