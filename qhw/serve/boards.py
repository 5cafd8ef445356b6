"""The three kinds of board that the page draws: a tic-tac-toe grid, a table of cards, and a chessboard."""

import re
from collections import defaultdict
from fractions import Fraction
from itertools import pairwise
from typing import Any

from qhw import limits
from qhw.games.chess.board import EMPTY, from_fen, square_name
from qhw.games.hosts import HIDDEN
from qhw.games.states import Group, State
from qhw.games.words import words
from qhw.live.view import GameView, picture_of

_MOST_SEPARATE_BOARDS = 24


def describe_grid(view: GameView, state: State) -> dict[str, Any]:
    """Describe the squares row by row, and the links that join each group of them."""
    rows = picture_of(view, aids=False).picture.rows
    cells = [cell for row in rows for cell in row]
    first = int(view.keys.get("first_square", 1))
    group_of = {member: group for group in state.groups for member in group.members}
    last_played = words(view.moves[-1].partition("=")[0]) if view.moves else []
    squares = []
    for index, (cell, mark) in enumerate(zip(cells, view.board.replace("/", ""), strict=True)):
        name = str(first + index)
        certain = _certain_mark(group_of[name]) if name in group_of else None
        if mark == "?" and certain:  # while one outcome is awaited, the board's text leaves out all the others too
            mark = certain
        squares.append(
            {
                "name": name,
                "mark": None if mark == "." else mark,
                "certain": certain,
                "ket": _short_ket(group_of[name]) if name in group_of else None,
                "winning": cell.marked and mark != "?",
                "last": name in last_played,
            }
        )
    groups = [
        {"members": list(group.members), "entangled": group.entangled, "links": _describe_links(group)}
        for group in state.groups
        if len(group.members) > 1
    ]
    return {"kind": "grid", "size": len(rows), "squares": squares, "groups": groups}


def _certain_mark(group: Group) -> str | None:
    """Return the mark that a lone square is sure to show, if there is one."""
    terms = {term for ket in group.kets for term in ket}
    return terms.pop() if len(group.members) == 1 and len(terms) == 1 else None


def _short_ket(group: Group) -> str | None:
    """Name the state of a lone square, if the players know it well enough."""
    if len(group.members) > 1:
        return None
    if mark := _certain_mark(group):
        return f"|{mark}⟩"
    return {"+X": "|+⟩", "-X": "|\u2212⟩", "±X": "|±⟩"}.get("".join(group.stabilizers))


def _describe_links(group: Group) -> list[dict[str, Any]]:
    """Join each member to the next, and say if the two are sure to come out "alike" or "opposite"."""
    terms = [term for ket in group.kets for term in ket]
    links = []
    for first, second in pairwise(range(len(group.members))):
        agreements = {term[first] == term[second] for term in terms}
        relation = None
        if len(agreements) == 1:
            relation = "alike" if agreements.pop() else "opposite"
        links.append({"ends": [group.members[first], group.members[second]], "relation": relation})
    return links


def describe_cards(view: GameView) -> dict[str, Any]:
    """Describe the cards of EPR, and every look so far. A card has a `face` only once the game is over."""
    drawn = picture_of(view, aids=False)
    (cells,) = drawn.picture.rows
    faces = view.keys["cards"]
    if faces == HIDDEN or view.verdict == "unfinished":
        faces = [None] * len(cells)
    elif isinstance(faces, str):
        faces = faces.split(",")
    cards = [
        {"name": str(number), "taken": cell.text == "-", "face": face.strip().casefold() if face else None}
        for number, (cell, face) in enumerate(zip(cells, faces, strict=True), 1)
    ]
    numbered = [(number, words(move)) for number, move in enumerate(view.moves, 1)]
    looked = [(number, spoken) for number, spoken in numbered if spoken[0] == "look"]
    shown = view.board.split("/") if looked else []
    looks = [
        {"move": number, "cards": [str(int(card)) for card in spoken[1:3]], "basis": spoken[3], "signs": list(signs)}
        for (number, spoken), signs in zip(looked, shown, strict=True)
    ]
    pairs_left = next((line for line in drawn.lines if line.endswith(" left")), None)
    return {"kind": "cards", "cards": cards, "looks": looks, "pairs_left": pairs_left}


def describe_chessboard(view: GameView, state: State) -> dict[str, Any]:
    """Describe the chance of each piece on each square, and the heaviest of the separate boards."""
    chances: dict[tuple[int, str], Fraction] = defaultdict(Fraction)
    for each in state.boards:
        for square, piece in enumerate(from_fen(each.board)):
            if piece != EMPTY:
                chances[square, piece] += each.weight
    pieces = [
        {"square": square_name(square), "piece": piece, "chance": float(chance)}
        for (square, piece), chance in sorted(chances.items(), key=lambda item: -item[1])
    ]
    boards = [
        {"placement": from_fen(each.board), "weight": float(each.weight), "label": each.label}
        for each in state.boards[:_MOST_SEPARATE_BOARDS]
    ]
    last = re.findall(r"[a-h][1-8]", view.moves[-1].partition("=")[0]) if view.moves else []
    counts = {"board_count": len(state.boards), "most_boards": limits.CHESS_BOARDS}
    return {"kind": "chess", "pieces": pieces, "last": last, "boards": boards, **counts}
