"""Playing either tic-tac-toe game live."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from string import ascii_lowercase
from typing import Any, ClassVar

from qhw._util.text import one_of, percent
from qhw.games.caching import cached_by_history
from qhw.games.grid.notation import Move, Notation
from qhw.games.grid.rules import GridRules
from qhw.games.hosts import OUTCOME_IS_NOT_YOURS, Host, View
from qhw.games.pictures import Cell, in_rows
from qhw.games.rules import UNFINISHED, Illegal, Options
from qhw.games.states import State, name_groups, observer_of
from qhw.program.ops import CLOSING
from qhw.program.parts import Game, Part


class GridHost(Host):
    """What live games of Q3T and Qic Qac Qoe share."""

    rules: GridRules
    live_keys: ClassVar[Mapping[str, Any]] = {"finish": False}
    either_side_opens = True
    ending_keys = ("final",)
    move_pattern = r"(measure|cnot|h|zh|swap|teleport|sigmaz)\b"

    def __init__(self, rules: GridRules) -> None:
        super().__init__(rules)
        self._parts_of = cached_by_history(lambda game: rules.compile(game, Options()).parts)
        self._outcome_of = cached_by_history(self._judge_record)

    @abstractmethod
    def moves(self, game: Game) -> tuple[Notation, Sequence[Move]]:
        """Return the game's notation, and the moves that have used a turn."""

    def spell_last_move(self, game: Game) -> str:
        notation, moves = self.moves(game)
        if moves[-1].guard:
            raise Illegal("a live move takes no guard, for the earlier outcomes are known")
        if moves[-1].outcome is not None:
            raise Illegal(OUTCOME_IS_NOT_YOURS)
        return notation.text(moves[-1])

    def _is_undecided(self, game: Game) -> bool:
        closes = any(measurement.move == CLOSING for measurement in self.part(game).measurements)
        return any(move.is_open for move in self.moves(game)[1]) or (closes and "final" not in game.settings)

    def record(self, game: Game, part: Part, shot: int) -> Game:
        notation, moves = self.moves(game)
        outcomes = {(each.move, each.square): shot >> bit & 1 for bit, each in enumerate(part.measurements)}
        texts = list(game.moves)
        for move in moves:
            if move.is_open:
                outcome = outcomes[move.number, notation.label(move.squares[0])]
                texts[move.number - 1] = notation.text(move._replace(outcome=outcome))
        settings = dict(game.settings)
        if any(move == CLOSING for move, _ in outcomes):
            settings["final"], _ = self.rules.outcome(part, shot)
        recorded = replace(game, moves=tuple(texts), settings=settings)
        if any(move.is_open for move in moves[:-1]):  # a written history, which may have ended before its last move
            try:
                self.part(recorded)
            except Illegal as fault:
                return replace(recorded, moves=recorded.moves[: fault.move - 1])
        return recorded

    def before_last_move(self, game: Game) -> Game:
        return self.with_live_keys(super().before_last_move(game))

    def _view(self, game: Game, *, hidden: Sequence[str], aids: bool = True) -> View:
        notation, _ = self.moves(game)
        part = self.part(game)
        undecided = self._is_undecided(game)
        board, verdict = self._outcome_of(game)
        picture = self.rules.picture(part, board)
        cells = [Cell("?") if undecided and cell.side is not None else cell for row in picture.rows for cell in row]
        if verdict != UNFINISHED:
            if undecided:
                ending = "Every square is now read."
            elif verdict == "draw":
                ending = "A draw."
            else:
                ending = f"{verdict.title()} wins."
            return View(picture._replace(rows=in_rows(cells, notation.size)), [ending], None)
        tags, lines = self._aids(game, hidden) if aids else ({}, [])
        for square, label in enumerate(map(notation.label, range(len(cells)))):
            if cells[square].text == ".":
                cells[square] = Cell(label + tags.get(label, ""))
        return View(picture._replace(rows=in_rows(cells, notation.size)), lines, self.next_side(game))

    def _to_move(self, game: Game) -> str | None:
        _, verdict = self._outcome_of(game)
        return self.next_side(game) if verdict == UNFINISHED else None

    def next_side(self, game: Game) -> str:
        """Name the side that would move next, whether or not the game is over."""
        return self.sides(game)[len(self.moves(game)[1]) % 2]

    def board(self, game: Game) -> str:
        board, _ = self._outcome_of(game)
        return re.sub(f"[{self.rules.marks}]", "?", board) if self._is_undecided(game) else board

    def _verdict(self, game: Game) -> str:
        _, verdict = self._outcome_of(game)
        return UNFINISHED if self._is_undecided(game) else verdict

    def odds(self, game: Game, *, hidden: Sequence[str]) -> Mapping[str, Fraction] | None:
        if self._parities_are_secret(game, hidden):
            return None
        return self._odds_of(self.part(game, finish=True))

    def state(self, game: Game, *, hidden: Sequence[str]) -> State:
        notation, _ = self.moves(game)
        ops, _ = self.circuit(game, hidden=hidden)
        names = [notation.label(square) for square in range(notation.size**2)]
        groups = name_groups(observer_of(self.part(game), ops).groups(), names, letters=self.rules.marks)
        if all(group.possible_states == 1 for group in groups):
            return State(groups)
        if hidden:
            cause = "the phases are hidden"
        elif self._is_undecided(game):
            cause = "an outcome is not known yet"
        else:
            cause = "a teleport's reset threw away an entangled square"
        return State(groups, notes=(f"Where several states are given, they are equally likely, because {cause}.",))

    def part(self, game: Game, *, finish: bool = False) -> Part:
        """Compile the game as it stands, with a closing readout if `finish`, or if the game records one."""
        settings = game.settings | {"finish": finish or bool(game.settings.get("final"))}
        parts = self._parts_of(replace(game, settings=settings))
        if len(parts) > 1:
            raise Illegal("a history with guards on open outcomes cannot be played on", key="moves")
        return parts[0]

    def _judge_record(self, game: Game) -> tuple[str, str]:
        """Return the board and the verdict of one shot that agrees with the record."""
        part = self.part(game)
        return self.rules.outcome(part, part.on_record.offset)

    def _odds_of(self, closed: Part) -> Mapping[str, Fraction] | None:
        verdicts = self.rules.exact([closed]).verdicts
        return self.rules.in_order(verdicts) if verdicts else None

    def _parities_are_secret(self, game: Game, hidden: Sequence[str]) -> bool:
        """Hidden signs show in the parities and the odds, but only once an h has been played."""
        return bool(hidden) and any(move.verb == "h" for move in self.moves(game)[1])

    def _aids(self, game: Game, hidden: Sequence[str]) -> tuple[dict[str, str], list[str]]:
        """Return a tag for each square that is tied to another, and lines on the groups and the odds."""
        discreet = self._parities_are_secret(game, hidden)
        closed = self.part(game, finish=True)
        # A square that is entangled with nothing may still be correlated, and colours alone miss some entanglement.
        entangled = [group.members for group in self.state(game, hidden=hidden).groups if group.entangled]
        tags, lines = self._ties(closed, {square for members in entangled for square in members}, discreet=discreet)
        for members in entangled:
            if len({tags.get(square, square).rstrip("'") for square in members}) > 1:
                lines.append(f"Entangled in a way that no two colours show in full: {one_of(members, 'and')}")
        if discreet:
            lines.append("The odds, and whether tied squares are alike, would betray the hidden phases.")
        elif odds := self._odds_of(closed):
            chances = (f"{name} {percent(float(chance))}" for name, chance in odds.items())
            lines.append(f"If all were read now: {', '.join(chances)}")
        return tags, lines

    def _ties(self, closed: Part, entangled: set[str], *, discreet: bool) -> tuple[dict[str, str], list[str]]:
        """Find the unmeasured squares that are correlated or certain. Return a tag for each, and lines that explain.

        If `discreet`, do not say whether correlated squares are alike or opposite.
        """
        space = closed.on_record
        # Squares are perfectly correlated when the same random bits flip them.
        groups: dict[tuple[int, ...], list[tuple[str, int]]] = defaultdict(list)
        for bit, measurement in enumerate(closed.measurements):
            if measurement.move == CLOSING:
                flipped_by = tuple(direction >> bit & 1 for direction in space.directions)
                groups[flipped_by].append((measurement.square, space.offset >> bit & 1))
        tags: dict[str, str] = {}
        lines = []
        never_flipped = (0,) * len(space.directions)
        if certain := groups.pop(never_flipped, None):
            marks = ", ".join(f"{square} is {self.rules.marks[value]}" for square, value in certain)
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
