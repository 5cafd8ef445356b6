"""The `moves` of a game file as one text for each move, whether they came as a list, a block or a pasted Python log."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qhw import limits
from qhw.files.decoding import Malformed
from qhw.files.documents import FileError, Node

_LONGEST_ENTRY = limits.MOVES * 20  # a whole game may stand on one line
_MOST_IN_TUPLE = 8
_QUOTES = re.compile("['\"\u2018\u2019\u201c\u201d]")
_BRACKETED = re.compile(r"[(\[]\s*([^\W\d_][^()\[\]]*)[)\]]")
_NUMPY_NUMBER = re.compile(r"\bnp\.u?int\d+\((\d+)\)")
_PUNCTUATION = " \t,;()[]"


class ExportedGame(NamedTuple):
    """A game from a file in its rules' own notation. `moves` is a block of text that starts on `line`."""

    line: int
    moves: str
    tags: dict[str, str]
    fault: str = ""


class MoveSyntax:
    """Where one move ends and the next begins. Rules whose players write several on a line have their own."""

    def exported_games(self, text: str, suffix: str) -> list[ExportedGame]:
        """The games in a file that is not YAML or JSON, if these rules have a notation for whole files."""
        return []

    def clean_block(self, block: str) -> str:
        """Blank out whatever spans lines and is no move, and keep the line breaks. Raises Malformed."""
        return block

    def strip_comment(self, line: str) -> str:
        return line.partition("#")[0]

    def split(self, text: str) -> list[str]:
        return [text]


def read_moves(node: Node, syntax: MoveSyntax, *, source: str) -> list[tuple[str, int]]:
    """Each move's text, and its line."""
    if isinstance(node.value, tuple):
        raise FileError(source, node.line, 'moves must be a list, with "- " before each, or a block of text')
    if isinstance(node.value, str):
        try:
            entries = _lines(syntax.clean_block(node.value), node.line, syntax)
        except Malformed as fault:
            raise FileError(source, node.line, str(fault)) from None
    else:
        entries = _items(node.value or [])
    moves: list[tuple[str, int]] = []
    for entry, line in entries:
        for move in split_entry(entry, syntax) if len(entry) <= _LONGEST_ENTRY else [entry]:
            if len(move) > limits.TEXT_LENGTH:
                raise FileError(source, line, f"move {len(moves) + 1} is over {limits.TEXT_LENGTH} characters long")
            if len(moves) == limits.MOVES:
                raise FileError(source, line, f"the game has more than the limit of {limits.MOVES:,} moves")
            moves.append((move, line))
    return moves


def split_entry(entry: str, syntax: MoveSyntax) -> list[str]:
    """The moves in one list entry, one line of a block, or one answer at a prompt."""
    text = " ".join(unicodedata.normalize("NFKC", entry).split())
    return [move for piece in _unpack_tuples(text) if piece for move in syntax.split(piece)]


def _unpack_tuples(text: str) -> list[str]:
    """`[('h', 4), ('cnot', 0, 4)]` as "h 4" and "cnot 0 4". Any other text is left as it is."""
    bare = _QUOTES.sub("", _NUMPY_NUMBER.sub(r"\1", text))
    if _BRACKETED.sub("", bare).strip(_PUNCTUATION):
        return [text]
    return [" ".join(inside.replace(",", " ").split()) for inside in _BRACKETED.findall(bare)]


def _lines(block: str, first_line: int, syntax: MoveSyntax) -> Iterator[tuple[str, int]]:
    for offset, line in enumerate(block.split("\n")):
        text = line.lstrip().removeprefix("- ")
        yield syntax.strip_comment(text), first_line + offset if first_line else 0


def _items(nodes: Sequence[Node]) -> Iterator[tuple[str, int]]:
    """Within [ ], YAML cuts `('cnot', 0, 4)` at its commas, so the pieces are joined until the bracket closes."""
    start = 0
    while start < len(nodes):
        pieces = [_as_words(nodes[start])]
        if pieces[0].count("(") > pieces[0].count(")"):
            pieces = _up_to_closing_bracket(nodes[start : start + _MOST_IN_TUPLE]) or pieces
        yield ", ".join(pieces), nodes[start].line
        start += len(pieces)


def _up_to_closing_bracket(nodes: Sequence[Node]) -> list[str] | None:
    """Return the entries up to the one that closes the first one's bracket, or None if they are no tuple."""
    pieces: list[str] = []
    depth = 0
    for text in map(_as_words, nodes):
        if pieces and " " in text:  # another move, and no argument
            return None
        pieces.append(text)
        depth += text.count("(") - text.count(")")
        if depth <= 0:
            return pieces
    return None


def _as_words(node: Node) -> str:
    """Flatten `[cnot, 1, 5]` or `{cnot: [1, 5]}` into words. YAML parses `measure 5: W` as a mapping too."""
    if isinstance(node.value, list):
        return " ".join(_as_words(item)[: _LONGEST_ENTRY + 1] for item in node.value[: limits.TEXT_LENGTH])
    if isinstance(node.value, tuple):
        pairs = ((_as_words(key), _as_words(value)) for key, value in node.value[: limits.TEXT_LENGTH])
        return " ".join(
            f"{key} = {value}" if value and re.search(r"\d", key) else f"{key} {value}" for key, value in pairs
        )
    return node.value or ""
