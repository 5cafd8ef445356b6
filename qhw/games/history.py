"""A game as far as it has been played: its text, the position that it has reached, and its circuit so far."""

from __future__ import annotations

import pickle
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from qhw.games.compiled import UNFINISHED, ExactChance
from qhw.games.labels import HIDDEN, LABEL_KEYS, player_of, resigned_of, winner_by_resignation
from qhw.games.pictures import Cell, View
from qhw.games.position import Entry, Illegal, Position
from qhw.games.states import State
from qhw.program.affine import Affine
from qhw.program.clifford import is_steerable, steerable_support
from qhw.program.gates import BadOp
from qhw.program.kets import KnownGroup, Observer
from qhw.program.ops import Fixed, Op, bit_count, shifted
from qhw.program.parts import Game
from qhw.program.state_vectors import TooLarge
from qhw.program.vector_kets import known_groups

if TYPE_CHECKING:
    from qhw.games.rules import Rules

_REMEMBERED, _REMEMBERED_IF_SLOW = 4_096, 128  # a few positions for each table of a full server
_MOVES_BACK = 8  # how far back to look for a position that is remembered, before starting afresh


class LastMove(NamedTuple):
    entry: Entry
    before: Position
    entries_before: int  # among the written moves


@dataclass(frozen=True, eq=False)
class History:
    """A legal game and its position. Each outcome is recorded in the game's text as soon as a shot has decided it.

    `hidden` names the keys that the players may not know, which nothing that is shown may give away.
    """

    rules: Rules
    game: Game
    position: Position
    qubits: Sequence[str] = ()
    ops: tuple[Op, ...] = ()
    recorded: Fixed = ()
    last: LastMove | None = None
    is_halted: bool = False  # at an open outcome, which the position cannot go past
    hidden: tuple[str, ...] = ()
    seat: str | None = None  # whose view this is
    movers: tuple[str, ...] = ()  # the side that made each move

    @classmethod
    def of(cls, rules: Rules, game: Game, hidden: Sequence[str] = ()) -> History:
        """Play a game, from the latest of its positions that is remembered. Raises Illegal, or KeyFaults."""
        ignored = (*LABEL_KEYS, *rules.ending_keys, *rules.live_keys)
        keys = {key: value for key, value in game.settings.items() if key not in ignored}
        memory, moves = _MEMORY[rules], tuple(game.moves)
        tag = pickle.dumps(keys)  # a dict cannot be hashed
        recent = (memory.get((tag, moves[:count])) for count in range(len(moves), -1, -1)[:_MOVES_BACK])
        history = next(filter(None, recent), None)
        if history is None:
            start = rules.start_with(keys)
            history = cls(rules, replace(game, moves=()), start, tuple(start.qubits()), tuple(start.setup_ops()))
        while (played := len(history.game.moves)) < len(moves):
            if played == len(moves) - 1:  # the last move is often written again, with its outcome
                _remember(history, tag)
            history = history._play(moves[played : played + rules.entries_of_move(moves[played])])
        _remember(history, tag)
        return rules.conclude(replace(history, game=game, hidden=tuple(hidden)))

    def read(self, text: str) -> Entry:
        """Parse the next move. Raises Illegal."""
        if self.position.verdict() and not self.position.is_undecided():
            raise Illegal("the game is over")
        try:
            entry = self.position.read(text, qubits=len(self.qubits))
        except BadOp as fault:
            raise Illegal(f"the rules {self.rules.name} gave a bad circuit: {fault}") from None
        return entry

    def _play(self, texts: tuple[str, ...]) -> History:
        index, position = len(self.game.moves), self.position
        game = replace(self.game, moves=(*self.game.moves, *texts))
        if self.is_halted:
            return replace(self, game=game)
        try:
            entry = self.read("; ".join(texts))
            is_halted = entry.outcome is None and not position.takes_open_outcomes
            after = position if is_halted else position.after(entry.move, entry.outcome)
        except Illegal as fault:
            raise fault.at(index + 1) from None
        first = bit_count(self.ops)
        ops = (*self.ops, *shifted(entry.ops, move=index + 1, first_bit=first))
        recorded = (*self.recorded, *enumerate(entry.outcome or () if entry.ops else (), first))
        last, movers = LastMove(entry, position, index), (*self.movers, position.to_move())
        return History(self.rules, game, after, self.qubits, ops, recorded, last, is_halted, movers=movers)

    def after(self, move: str) -> History:
        """Try a move in a game that goes on, without remembering the position. Raises Illegal."""
        return self.rules.conclude(replace(self._play((move,)), hidden=self.hidden))

    def rewritten(self, **changes: Any) -> History:
        """Return the history of this game with other `moves` or `settings`."""
        return History.of(self.rules, replace(self.game, **changes), self.hidden)

    def earlier(self) -> History:
        """Return the history as it stood one move ago."""
        settings = {key: value for key, value in self.game.settings.items() if key not in self.rules.ending_keys}
        count = self.last.entries_before if self.last and not self.is_halted else len(self.game.moves) - 1
        return self.rewritten(settings=settings | dict(self.rules.live_keys), moves=self.game.moves[:count])

    # How the game stands

    @property
    def sides(self) -> Sequence[str]:
        """The sides, in the order of play."""
        return self.rules.sides_at(self.position)

    @cached_property
    def last_side_left(self) -> str | None:
        """The side that has won because all the others resigned."""
        return winner_by_resignation(self.sides, self.game)

    @property
    def is_undecided(self) -> bool:
        """Whether play needs an outcome that only a shot can give."""
        return not self.last_side_left and (self.is_halted or self.position.is_undecided())

    @property
    def to_move(self) -> str | None:
        """The side whose turn it is, or None if no move is left."""
        return None if self.last_side_left or self.position.verdict() else self.position.to_move()

    @property
    def is_over(self) -> bool:
        return self.to_move is None and not self.is_undecided

    @property
    def verdict(self) -> str:
        """The verdict, which is "unfinished" until the last outcome has been decided."""
        return self.last_side_left or (not self.is_undecided and self.position.verdict()) or UNFINISHED

    @property
    def is_won_by_stand_in(self) -> bool:
        """Whether the verdict names a seat that was played on after its side resigned."""
        return self.verdict in resigned_of(self.game)

    def legal_moves(self) -> list[str]:
        """List the moves that the side to move may play, leaving out those that are only offers."""
        return [move for move in self.position.legal_moves() if move not in self.rules.offers] if self.to_move else []

    # What the players are shown

    @cached_property
    def on_record(self) -> Affine:
        """The affine hull of the outcomes of the circuit so far that agree with the record."""
        space = steerable_support(self.ops).hull_given(self.recorded)
        assert space is not None, "compiling has checked the record"
        return space

    @property
    def known(self) -> dict[int, int]:
        """The value of each bit that the record settles."""
        space = self.on_record
        return {bit: value for bit in range(space.width) if (value := space.parity(1 << bit)) is not None}

    def groups(self, ops: Sequence[Op], *, qubits: int) -> list[KnownGroup]:
        """Find the state after ops that make this game's measurements, as far as its record settles it."""
        if is_steerable(self.ops):
            return Observer(ops, self.known, qubits=qubits).groups()
        return known_groups(ops, dict(self.recorded), qubits=qubits)

    @cached_property
    def state(self) -> State:
        try:
            return self.rules.state(self)
        except TooLarge as fault:
            return State(notes=(f"The state is not shown, because {fault}.",))

    @cached_property
    def odds(self) -> Mapping[str, ExactChance] | None:
        return self.rules.odds(self)

    def view(self, *, aids: bool = True) -> View:
        """Describe the position. The `aids` are the groups and the odds, which a player could work out from memory."""
        view = self.rules.view(self, aids=aids)._replace(side=self.to_move)
        if self.last_side_left:
            return View(view.picture, [self.explain()])
        return view

    def explain(self) -> str:
        """Say in a sentence what happened last."""
        if self.last_side_left:
            return f"{resigned_of(self.game)[-1].capitalize()} resigned, so {self.last_side_left} wins."
        return self._with_stand_in(self.rules.explain(self)) if self.game.moves else "No move has been played yet."

    def _with_stand_in(self, words: str) -> str:
        if not self.is_won_by_stand_in:
            return words
        return f"{words} {self.verdict.capitalize()} had resigned, so the win is a stand-in's.".lstrip()

    def rules_help(self) -> list[str]:
        on_secrets = [self.rules.secrets_help] if self.hidden and self.rules.secrets_help else []
        return [*self.rules.rules_help(self.position), *on_secrets]

    def why_over(self) -> str | None:
        """Say why the game has ended as it has, if it is over and its rules can tell."""
        if self.last_side_left:
            return f"{resigned_of(self.game)[-1].capitalize()} resigned."
        return (self._with_stand_in(self.rules.why_over(self) or "") or None) if self.is_over else None

    def ending(self) -> list[str]:
        """Say who has won, and why, if the game is over."""
        if not self.is_over:
            return []
        result = "A draw." if self.verdict == "draw" else f"{player_of(self.verdict, self.game).capitalize()} wins."
        return [f"{result} {self.why_over() or ''}".rstrip()]

    def public(self) -> Game:
        """Return the game with its secrets masked, as it may be written down while it is still being played."""
        settings = {key: HIDDEN if key in self.hidden else value for key, value in self.game.settings.items()}
        return replace(self.game, settings=settings, moves=self.rules.moves_seen(self, None))

    def seen_by(self, seat: str | None) -> History:
        """Return a history that `seat`, or an onlooker, cannot tell from this one, and that holds no secret."""
        if self.is_over:  # the cards are on the table
            return replace(self, hidden=(), seat=seat)
        hidden = tuple(dict.fromkeys([*self.hidden, *(self.rules.secret_keys if seat else ())]))
        whole = replace(self, hidden=hidden, seat=seat)
        if not (hidden or self.rules.secret_keys):
            return whole
        if game := self.rules.disguise(whole):
            return replace(History.of(self.rules, game, hidden), seat=seat)
        if not hidden:
            return whole
        return replace(Glimpse.of(whole).history(self.rules, whole.public(), hidden, seat), movers=self.movers)


@dataclass(frozen=True)
class Glimpse(Position):
    """What one seat sees of a position with secrets, copied out of it. It cannot be played on."""

    side: str
    legal: Mapping[str, tuple[str, Sequence[str]]]  # each move, with its clicks
    rows: Sequence[Sequence[str | Cell]]
    lines: Sequence[str]
    sentence: str
    is_waiting: bool

    @classmethod
    def of(cls, history: History) -> Self:
        position, seat = history.position, history.seat
        legal = {move: position.clicks(move) for move in history.legal_moves()}
        rows, lines = position.cells(seat), position.remarks(seat)
        return cls(position.to_move(), legal, rows, lines, history.explain(), history.is_undecided)

    def history(self, rules: Rules, game: Game, hidden: Sequence[str], seat: str | None) -> History:
        last = LastMove(Entry("", ()), self, 0)
        return History(rules, game, self, last=last, is_halted=self.is_waiting, hidden=tuple(hidden), seat=seat)

    def to_move(self) -> str:
        return self.side

    def legal_moves(self) -> Sequence[str]:
        return list(self.legal)

    def after(self, move: str, outcome: tuple[int, ...]) -> Self:
        raise TypeError("a seat's view of a game with secrets cannot be played on")

    def verdict(self) -> None:
        return None

    def cells(self, seat: str | None) -> Sequence[Sequence[str | Cell]]:
        return self.rows

    def clicks(self, move: str) -> tuple[str, Sequence[str]]:
        return self.legal[move]

    def remarks(self, seat: str | None) -> Sequence[str]:
        return self.lines

    def explain(self, move: str, outcome: tuple[int, ...]) -> str:
        return self.sentence


_MEMORY: dict[Rules, OrderedDict[tuple[bytes, tuple[str, ...]], History]] = defaultdict(OrderedDict)
_REMEMBERING = threading.Lock()


def _remember(history: History, tag: bytes) -> None:
    """A server loads a table afresh for each request, and must not play its whole game again each time."""
    memory, key = _MEMORY[history.rules], (tag, history.game.moves)
    with _REMEMBERING:
        memory[key] = history
        memory.move_to_end(key)
        if len(memory) > (_REMEMBERED_IF_SLOW if history.rules.is_slow else _REMEMBERED):
            memory.popitem(last=False)
