"""A live tic-tac-toe board, for a terminal and for a browser, with what ties its squares together."""

from collections import defaultdict
from itertools import pairwise
from string import ascii_lowercase
from typing import Any

from qhw._util.text import counted, one_of, percent
from qhw.games.grid.board_key import winning_squares
from qhw.games.grid.position import GridPosition
from qhw.games.history import History
from qhw.games.pictures import Cell, Picture, View, in_rows
from qhw.games.states import Group, certain_mark, short_ket
from qhw.program.affine import Affine
from qhw.program.clifford import steerable_support
from qhw.program.ops import CLOSING, Op, bit_count
from qhw.program.tables import TableSupport


def position_of(history: History) -> GridPosition:
    assert isinstance(history.position, GridPosition)
    return history.position


def readout(history: History) -> Affine | TableSupport:
    """The boards that reading every square now could give, with square i as bit i."""
    first, squares = bit_count(history.ops), range(len(history.qubits))
    closing = [Op("measure", (square,), CLOSING, first + square) for square in squares]
    support = steerable_support([*history.ops, *closing])
    boards = (support if isinstance(support, TableSupport) else support.hull).given(history.recorded)
    assert boards is not None, "compiling has checked the record"
    if isinstance(boards, Affine):
        return boards.mapped(len(squares), lambda word: word >> first)
    return boards.select(range(first, boards.width))


def chances_of_one(history: History) -> dict[str, float]:
    """For each square that has not been read, the chance that it would now give the second mark."""
    boards, unread = (
        readout(history),
        [square for square, mark in enumerate(position_of(history).marks) if mark is None],
    )
    if isinstance(boards, Affine):
        parities = {square: boards.parity(1 << square) for square in unread}
        return {history.qubits[square]: 0.5 if value is None else value for square, value in parities.items()}
    return {history.qubits[square]: round(boards.chance_of_odd(1 << square), 12) for square in unread}


def parities_are_secret(history: History) -> bool:
    """Hidden signs show in the parities and the odds, but only once an h has been played."""
    return bool(history.hidden) and any(move.verb == "h" for move in position_of(history).played)


def _cells(position: GridPosition) -> list[Cell]:
    key, cells = position.key, [cell for row in position.cells(None) for cell in row]
    if position.is_open:
        return [cell if cell.side is None else Cell("?", name=cell.name) for cell in cells]
    winning = winning_squares(position.marks, key.size, key.line, by_count=key.by_count)
    return [cell._replace(marked=square in winning) for square, cell in enumerate(cells)]


def view(history: History, *, aids: bool) -> View:
    position = position_of(history)
    cells = _cells(position)
    if position.verdict():
        lines = history.ending() or ["Every square is now read."]
    else:
        tags, lines = _aids(history) if aids else ({}, [])
        if limit := history.rules.move_limit:
            lines.append(f"{counted(limit - len(position.played), 'move')} left, and then every square is read")
        cells = [Cell(cell.name + tags.get(cell.name, "")) if cell.text == "." else cell for cell in cells]
    return View(Picture(in_rows(cells, position.key.size)), lines)


def _aids(history: History) -> tuple[dict[str, str], list[str]]:
    """Return a tag for each square that is tied to another, and lines on the groups and the odds."""
    discreet = parities_are_secret(history)
    # A square that is entangled with nothing may still be correlated, and colours alone miss some entanglement.
    entangled = [group.members for group in history.state.groups if group.entangled]
    tags, lines = _ties(history, {square for members in entangled for square in members}, discreet=discreet)
    for members in entangled:
        if len({tags.get(square, square).rstrip("'") for square in members}) > 1:
            lines.append(f"Entangled in a way that no two colours show in full: {one_of(members, 'and')}")
    if position_of(history).shows_chances:
        by_chance = defaultdict(list)
        for square, chance in chances_of_one(history).items():
            by_chance[percent(chance)].append(square)
        listed = "; ".join(f"{chance} on {one_of(squares, 'and')}" for chance, squares in by_chance.items())
        lines += [f"Chance of {history.rules.marks[1]}: {listed}"] if listed else []
    if discreet:
        lines.append("The odds, and whether tied squares are alike, would betray the hidden phases.")
    elif history.odds:
        chances = (f"{name} {percent(float(chance))}" for name, chance in history.odds.items())
        lines.append(f"If all were read now: {', '.join(chances)}")
    return tags, lines


def _ties(history: History, entangled: set[str], *, discreet: bool) -> tuple[dict[str, str], list[str]]:
    """Find the unmeasured squares that are correlated or certain. Return a tag for each, and lines that explain.

    If `discreet`, do not say whether correlated squares are alike or opposite.
    """
    boards = readout(history)
    space = boards if isinstance(boards, Affine) else boards.hull
    # Squares are perfectly correlated when the same random bits flip them.
    groups: dict[tuple[int, ...], list[tuple[str, int]]] = defaultdict(list)
    for square, mark in enumerate(position_of(history).marks):
        if mark is None:
            flipped_by = tuple(direction >> square & 1 for direction in space.directions)
            groups[flipped_by].append((history.qubits[square], space.offset >> square & 1))
    tags: dict[str, str] = {}
    lines = []
    never_flipped = (0,) * len(space.directions)
    if certain := groups.pop(never_flipped, None):
        marks = ", ".join(f"{square} is {history.rules.marks[value]}" for square, value in certain)
        lines.append(f"Certain, though not yet read: {marks}")
    for index, members in enumerate(group for group in groups.values() if len(group) > 1):
        letter = ascii_lowercase[index % 26] * (index // 26 + 1)  # after z comes aa
        _, first_value = members[0]
        opposite = [square for square, value in members if value != first_value and not discreet]
        alike = [square for square, _ in members if square not in opposite]
        tags |= dict.fromkeys(alike, letter) | dict.fromkeys(opposite, f"{letter}'")
        if discreet:
            tie = "tied"
        elif opposite:
            tie = f"opposite to {one_of(opposite, 'and')}"
        else:
            tie = "alike"
        kind = "Entangled" if entangled.issuperset(alike) else "Correlated"
        lines.append(f"{kind} group {letter}: {one_of(alike, 'and')} {tie}")
    return tags, lines


def describe_board(history: History) -> dict[str, Any]:
    """Describe the squares row by row, and the links that join each group of them."""
    position = position_of(history)
    group_of = {member: group for group in history.state.groups for member in group.members}
    last_played = [history.qubits[square] for move in position.played[-1:] for square in move.squares]
    chances = chances_of_one(history) if position.shows_chances else {}
    squares = []
    for cell in _cells(position):
        group = group_of.get(cell.name)
        certain = certain_mark(group) if group else None
        # While one outcome is awaited, the cells leave out all the others too.
        mark = certain if cell.text == "?" and certain else cell.text
        squares.append(
            {
                "name": cell.name,
                "mark": None if mark == "." else mark,
                "certain": certain,
                "ket": short_ket(group) if group else None,
                "chance": chances.get(cell.name),
                "winning": cell.marked,
                "last": cell.name in last_played,
            }
        )
    groups = [
        {"members": list(group.members), "entangled": group.entangled, "links": _describe_links(group)}
        for group in history.state.groups
        if len(group.members) > 1
    ]
    lines = [
        {"side": side, "squares": [history.qubits[square] for square in run]}
        for side, runs in zip(position.notation.sides, position.whole_lines(), strict=True)
        for run in runs
    ]
    return {
        "kind": "grid",
        "size": position.key.size,
        "marks": history.rules.marks,
        "measured": position.must_be_read or any(move.measures for move in position.played[-1:]),
        "squares": squares,
        "groups": groups,
        "lines": lines,
    }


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
