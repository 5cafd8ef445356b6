"""Playing either tic-tac-toe game live."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from random import Random
from typing import Any

from qhw._util.text import one_of, percent
from qhw.games.grid.notation import Move, Notation
from qhw.games.grid.rules import GridRules
from qhw.games.hosts import OUTCOME_IS_NOT_YOURS, Host, View
from qhw.games.pictures import Cell, in_rows
from qhw.games.rules import UNFINISHED, Illegal, Options
from qhw.program.ops import CLOSING
from qhw.program.parts import Game, Part


class GridHost(Host):
    def __init__(self, rules: GridRules) -> None:
        self.rules = rules

    @abstractmethod
    def moves(self, game: Game) -> tuple[Notation, Sequence[Move]]: ...

    def deal(self, settings: Mapping[str, Any], rng: Random) -> tuple[dict[str, Any], tuple[str, ...]]:
        return {**settings, "finish": False}, ()

    def spelt(self, game: Game) -> str:
        notation, moves = self.moves(game)
        if moves[-1].outcome is not None or moves[-1].guard:
            raise Illegal(
                "a live move takes no guard, for the earlier outcomes are known"
                if moves[-1].guard
                else OUTCOME_IS_NOT_YOURS
            )
        return notation.text(moves[-1])

    def is_undecided(self, game: Game) -> bool:
        closes = any(reading.move == CLOSING for reading in self.part(game).measurements)
        return any(move.is_open for move in self.moves(game)[1]) or (closes and "final" not in game.settings)

    def record(self, game: Game, part: Part, shot: int) -> Game:
        notation, moves = self.moves(game)
        values = {reading[:2]: shot >> bit & 1 for bit, reading in enumerate(part.measurements)}
        texts = list(game.moves)
        for move in filter(lambda move: move.is_open, moves):
            texts[move.number - 1] = notation.text(
                move._replace(outcome=values[move.number, notation.label(move.squares[0])])
            )
        closes = any(move == CLOSING for move, _ in values)
        return replace(
            game,
            moves=tuple(texts),
            settings=game.settings | {"final": self.rules.outcome(part, shot)[0]} if closes else game.settings,
        )

    def view(self, game: Game, *, hidden: Sequence[str]) -> View:
        (notation, moves), part, undecided = self.moves(game), self.part(game), self.is_undecided(game)
        board, verdict = self.rules.outcome(part, part.on_record.offset)
        picture = self.rules.picture(part, board)
        cells = [Cell("?") if undecided and cell.side is not None else cell for row in picture.rows for cell in row]
        if verdict != UNFINISHED:
            ending = (
                "Every square is now read."
                if undecided
                else "A draw."
                if verdict == "draw"
                else f"{verdict.title()} wins."
            )
            return View(picture._replace(rows=in_rows(cells, notation.size)), [ending], None)
        # Hidden signs show in the parities and the odds, but only once an h has been played.
        discreet = bool(hidden) and any(move.verb == "h" for move in moves)
        closed = self.part(game, finish=True)
        tags, lines = self._ties(closed, discreet=discreet)
        for square, label in enumerate(map(notation.label, range(len(cells)))):
            if cells[square].text == ".":
                cells[square] = Cell(label + tags.get(label, ""))
        if discreet:
            lines.append("The odds, and whether tied squares are alike, would betray the hidden phases.")
        elif odds := self.odds(closed):
            lines.append(
                "If all were read now: " + ", ".join(f"{name} {percent(float(p))}" for name, p in odds.items())
            )
        return View(picture._replace(rows=in_rows(cells, notation.size)), lines, self.sides(game)[len(moves) % 2])

    def part(self, game: Game, *, finish: bool = False) -> Part:
        parts = self.rules.compile(replace(game, settings=game.settings | {"finish": finish}), Options()).parts
        if len(parts) > 1:
            raise Illegal("a history with guards on open outcomes cannot be played on", key="moves")
        return parts[0]

    def odds(self, closed: Part) -> Mapping[str, Fraction]:
        return self.rules.in_order(self.rules.exact([closed]).verdicts or {})

    def _ties(self, closed: Part, *, discreet: bool) -> tuple[dict[str, str], list[str]]:
        """A tag for each unread square that is tied to another or is certain, and lines that explain the tags."""
        space = closed.on_record
        groups: dict[tuple[int, ...], list[tuple[str, int]]] = defaultdict(list)
        for bit, reading in enumerate(closed.measurements):
            if reading.move == CLOSING:
                groups[tuple(each >> bit & 1 for each in space.directions)].append(
                    (reading.square, space.offset >> bit & 1)
                )
        tags: dict[str, str] = {}
        lines = []
        if certain := groups.pop((0,) * len(space.directions), None):
            lines.append(
                "Certain, though not yet read: " + ", ".join(f"{s} is {self.rules.marks[v]}" for s, v in certain)
            )
        for index, members in enumerate(group for group in groups.values() if len(group) > 1):
            letter, first = chr(ord("a") + index % 26) * (index // 26 + 1), members[0][1]
            opposite = [square for square, value in members if value != first and not discreet]
            alike = [square for square, _ in members if square not in opposite]
            tags |= dict.fromkeys(alike, letter) | dict.fromkeys(opposite, f"{letter}'")
            tie = f" opposite to {one_of(opposite, 'and')}" if opposite else " tied" if discreet else " alike"
            lines.append(f"Entangled group {letter}: {one_of(alike, 'and')}{tie}")
        return tags, lines
