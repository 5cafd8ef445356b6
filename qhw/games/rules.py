"""A rule set: a game's facts as data, its first position, and all that qhw derives from those."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from random import Random
from typing import Any, ClassVar

from qhw._util.advice import fault_in
from qhw.errors import InputError
from qhw.files.move_lists import MoveSyntax
from qhw.files.validation import KeyFaults, validate_keys
from qhw.games import derived, hints
from qhw.games.bank_states import StateName
from qhw.games.compiled import UNFINISHED, Compiled, Exact, ExactChance, Judgement, Options, OwnBits, Statement
from qhw.games.history import Glimpse, History
from qhw.games.labels import LABEL_KEYS, GameKeys, keys_model
from qhw.games.pictures import Cell, Picture, Sheet, View, board_text, named_cells, split_board
from qhw.games.playout import Playout
from qhw.games.position import Illegal, Position
from qhw.games.states import State, name_groups, short_chance, short_ket
from qhw.program.bits import Bits
from qhw.program.ops import Op
from qhw.program.parts import Game, Part

Strategy = Callable[[Any, Random], str]
"""Chooses a legal move for a position."""


@contextmanager
def as_input_error(source: str = "") -> Iterator[None]:
    """Turn Illegal and KeyFaults into InputError, for a game that has no lines to point at."""
    try:
        yield
    except (Illegal, KeyFaults) as fault:
        reasons = [fault.reason] if isinstance(fault, Illegal) else fault.reasons.values()
        raise InputError("\n".join(fault_in(source, reason) if source else reason for reason in reasons)) from None


class Rules(ABC):
    """A game. Subclass this, set the attributes, and write `start`. `qhw init` writes an example to copy.

    Attributes:
        name: What a game file calls these rules, in lower case with hyphens.
        title: What people call them. By default it is made from the name.
        description: The rules in words, as a few short paragraphs.
        sides: The sides, in lower case and in the order of play. The verdicts are these, "draw" and "unfinished".
        marks: The letters for 0 and 1 in a ket. A cell that shows one takes the colour of the first or second side.
        qubit_noun: What the players call a qubit, such as "square".
        keys: The keys that a game may set, each with its default, which also gives its type.
        variants: The choices of keys that the browser offers, by their titles.
        secret_keys: Those of the keys that are hidden until the game is over. `draw_secrets` draws them.
        strategies: The computer's ways to play, as functions of a position and a `random.Random`. The first is its
            default, and "random" is always there.
    """

    name: ClassVar[str]
    title: ClassVar[str] = ""
    description: ClassVar[Sequence[str]] = ()
    sides: ClassVar[Sequence[str]]
    marks: ClassVar[str] = "01"
    qubit_noun: ClassVar[str] = "qubit"
    keys: ClassVar[Mapping[str, Any] | type[GameKeys]] = {}
    variants: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    secret_keys: ClassVar[Sequence[str]] = ()
    strategies: ClassVar[Mapping[str, Strategy]] = {}

    @abstractmethod
    def start(self, keys: Any) -> Position:
        """Return the first position, for a dict with a value for every key. Raise ValueError to refuse the keys."""

    def draw_secrets(self, keys: Mapping[str, Any], rng: Random) -> Mapping[str, Any]:
        """Draw a value for each of the `secret_keys`, for a game that is played live or generated."""
        return {}

    # The rest is not public. It is what qhw derives, and the games that come with it override what they do better.

    summary: ClassVar[Sequence[str]] = ()  # for the browser's first page; by default the description's first paragraph
    preview: ClassVar[Sequence[str]] = ()  # moves that lead to a board for that page
    syntax: ClassVar[MoveSyntax] = MoveSyntax()
    board_key: ClassVar[str] = ""  # how to read a `picture`, if the colours of its sides do not say enough
    odds_title: ClassVar[str] = ""  # without one, the browser shows no odds
    move_limit: ClassVar[int | None] = None  # the move that ends every game, to count down to
    strengths: ClassVar[Mapping[str, str]] = {}  # what the browser calls each strategy, the weakest first
    secrets_help: ClassVar[str] = ""  # a paragraph for a game with secrets, if the description has none
    offers: ClassVar[Sequence[str]] = ()  # moves that need the other side's consent
    resignations: ClassVar[Sequence[str]] = ()  # moves that give up
    live_keys: ClassVar[Mapping[str, Any]] = {}  # what every live game sets, whatever the user asked for
    ending_keys: ClassVar[Sequence[str]] = ()  # those that record how the closing readout fell
    seats_computer: ClassVar[bool] = True  # whether the computer takes a side without being asked
    either_side_opens: ClassVar[bool] = False  # by the key `first`
    can_play_blind: ClassVar[bool] = False
    is_slow: ClassVar[bool] = False  # whether a move, or the computer's, can take a second with the usual keys
    playout: ClassVar[type[Playout]] = Playout

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls) and "title" not in vars(cls):
            cls.title = str(cls.name).replace("-", " ").capitalize()

    # Setting up

    @cached_property
    def verdicts(self) -> tuple[str, ...]:
        return (*self.sides, "draw", UNFINISHED)

    @cached_property
    def _keys_model(self) -> type[GameKeys]:
        return self.keys if isinstance(self.keys, type) else keys_model(self.keys)

    @property
    def new_game_keys(self) -> type[GameKeys]:
        """The model of the keys that `deal` takes, from which the browser makes its form."""
        return self._keys_model

    def read_keys(self, settings: Mapping[str, Any]) -> Any:
        """Check a game's keys, and fill in the defaults. Raises KeyFaults."""
        keys = validate_keys(self._keys_model, settings, other_keys=("name",))
        return keys if isinstance(self.keys, type) else keys.model_dump(exclude=set(LABEL_KEYS))

    def start_with(self, settings: Mapping[str, Any]) -> Position:
        """Return the first position of a game with these keys. Raises Illegal or KeyFaults."""
        keys = self.read_keys(settings)
        try:
            return self.start(keys)
        except (ValueError, InputError) as refusal:
            raise Illegal(str(refusal), key=next((key for key in settings if key in str(refusal)), "")) from refusal

    def deal(self, settings: Mapping[str, Any], rng: Random) -> tuple[dict[str, Any], tuple[str, ...]]:
        """Complete the keys that the user set, drawing what is random. Also return the names of the hidden keys."""
        drawn = self.draw_secrets(self.read_keys(settings), rng) if self.secret_keys else {}
        drawn = {key: value for key, value in drawn.items() if key not in settings}
        return {**settings, **drawn}, tuple(drawn)

    def with_live_keys(self, game: Game) -> Game:
        """Return the game as it is played live. One that records its ending is over, and keeps the keys for that."""
        if any(game.settings.get(key) for key in self.ending_keys):
            return game
        return replace(game, settings={**game.settings, **self.live_keys})

    def sides_at(self, position: Any) -> Sequence[str]:
        """Name the sides that take part, in the order of play."""
        return self.sides

    # Running whole games

    def compile(self, game: Game, options: Options) -> Compiled:
        """Compile a history. Raises Illegal if it breaks the rules, and KeyFaults for a bad key."""
        start = self.start_with(game.settings)
        wires = [f"{self.qubit_noun} {name}" for name in start.qubits()]
        return derived.compile_positions(start, self.read_keys(game.settings), game.moves, wires, options)

    def statements(self, game: Game) -> Sequence[Statement]:
        """The ops of a game that is written as a circuit, so that what a device cannot do is refused by its line."""
        return ()

    def own_bits(self, part: Part) -> OwnBits | None:
        """How a game that is written as a circuit lays out its bits."""
        return None

    def judge(self, part: Part, bits: Bits) -> Judgement:
        """Turn corrected and steered shots into boards. Every mark must come from a measured bit, never from theory."""
        with as_input_error(f"the rules {self.name} have changed since this game was run"):
            return derived.judge_positions(self.start_with(part.key["keys"]), self.verdicts, part, bits)

    def exact(self, parts: Sequence[Part]) -> Exact:
        """Compute the ideal probability of each board and each verdict."""
        return derived.exact_by_judging(self.judge, self.verdicts, parts)

    def move_kind(self, move: str) -> str:
        return word if (word := move.casefold().split()[0]).isalpha() else "move"

    def move_kinds(self, game: Game) -> list[str]:
        """Return the kind of each written move of a legal game, in its usual spelling: "cnot" for `CX 1, 5`."""
        return [self.move_kind(move.partition("=")[0]) for move in game.moves]

    def judged_bits(self, part: Part) -> set[int]:
        """The bits that a board or a verdict may depend on."""
        return set(range(part.width))

    def in_order(self, chances: Mapping[str, ExactChance]) -> dict[str, ExactChance]:
        """Sort the probabilities of verdicts into the order of `verdicts`."""
        return {verdict: chances[verdict] for verdict in self.verdicts if verdict in chances}

    def picture(self, part: Part, board: str) -> Picture:
        """Describe one board as cells to draw."""
        return Picture(self._coloured(split_board(board, columns=part.key["columns"])))

    def overview(self, part: Part, shares: Mapping[str, float]) -> Picture | None:
        """Summarise many boards, given with their shares of the shots, in one picture if the game has one."""
        return None

    def expected_squares(self, boards: Mapping[str, ExactChance]) -> dict[str, ExactChance] | None:
        """The mean number of squares of each side on boards with these probabilities, if sides hold squares."""
        return None

    def count(self, part: Part, bits: Bits) -> dict[str, int]:
        """Count the events that this game reports on, in one chunk of shots. The caller adds up the chunks."""
        return {}

    def sheets(self, part: Part, counts: Mapping[str, int]) -> list[Sheet]:
        """Lay out the totals from `count` as tables for the reader."""
        return []

    def _coloured(self, rows: Sequence[Sequence[str | Cell]]) -> list[list[Cell]]:
        side_of = {mark: side for side, mark in enumerate(self.marks)}
        return [[cell._replace(side=side_of.get(cell.text)) for cell in row] for row in named_cells(rows)]

    # Live play

    def entries_of_move(self, entry: str) -> int:
        """Return how many entries of a file the move takes that begins with this one."""
        return 1

    def conclude(self, history: History) -> History:
        """Apply the `ending_keys`, which come after the last move."""
        return history

    def record(self, game: Game, part: Part, shot: int) -> Game:
        """Return the game with its open outcomes filled in from one possible shot of `part`."""
        outcomes: dict[int, tuple[int, ...]] = defaultdict(tuple)
        for bit, measurement in enumerate(part.measurements):
            if measurement.repeats is None:
                outcomes[measurement.move] += (shot >> bit & 1,)
        first_open = min((number for number in outcomes if number > 0 and "=" not in game.moves[number - 1]), default=1)
        settings = {key: value for key, value in game.settings.items() if key not in self.ending_keys}
        history = History.of(self, replace(game, settings=settings, moves=game.moves[: first_open - 1]))
        # A written history may end before its last move, with the outcomes of this shot.
        while (played := len(history.game.moves)) < len(game.moves) and not history.position.verdict():
            texts = game.moves[played : played + self.entries_of_move(game.moves[played])]
            if bits := outcomes.get(played + 1):
                entry = history.read("; ".join(texts))
                texts = (history.position.write(entry.move, bits),) if entry.outcome is None else texts
            history = history.rewritten(moves=(*history.game.moves, *texts))
        return history.game

    def last_move_tells(self, history: History) -> bool:
        """Whether the last move may have shown the players an outcome or a secret, which an undo cannot take back."""
        has_ending = any(key in history.game.settings for key in self.ending_keys)
        return "=" in history.game.moves[-1] or has_ending or bool(history.hidden and not history.is_undecided)

    def most_decisions(self, position: Any) -> int | None:
        """Return how many times a whole game can need the backend, or None if no bound is known."""
        return None

    def likely_decisions(self, position: Any) -> range | None:
        """Where there is no bound, return how many nine in ten games between computers need, if that can be told."""
        return None

    def bank_rates(self, position: Any) -> tuple[dict[StateName, float], bool]:
        """Return states that random play might miss and people will not, each with its uses in one game.

        Also say whether random play need be tried for others.
        """
        return {}, True

    def bank_decoys(self) -> Sequence[StateName] | None:
        """List what a decision could need with other secrets, or return None if the bank would give them away."""
        return None if self.secret_keys else ()

    def validate_for_bank(self) -> None:
        if self.bank_decoys() is None:
            raise InputError(f"{self.name} cannot use the bank: the states that it took could give its secrets away")

    # What the players are shown

    def view(self, history: History, *, aids: bool) -> View:
        """Draw the position for a terminal or a notebook. A cell with nothing to show has its name, to type."""
        rows = self._coloured(history.position.cells(history.seat))
        rows = [[Cell(cell.name) if cell.text == "." else cell for cell in row] for row in rows]
        state = str(history.state).splitlines() if aids and history.to_move and not history.hidden else []
        return View(Picture(rows), [*state, *self._remarks_and_secrets(history), *history.ending()])

    def describe_board(self, history: History) -> dict[str, Any]:
        """Describe the board as JSON for the browser. Its `kind` names the script that draws it."""
        rows = self._coloured(history.position.cells(history.seat))
        kets = {
            group.members[0]: short_ket(group) or short_chance(group, self.marks[1]) for group in history.state.groups
        }
        return {
            "kind": "cells",
            "rows": [
                [
                    {"name": c.name, "text": c.text, "side": c.side, "marked": c.marked, "ket": kets.get(c.name)}
                    for c in row
                ]
                for row in rows
            ],
            "groups": [list(group.members) for group in history.state.groups if group.entangled],
            "measured": bool(history.game.moves) and "=" in history.game.moves[-1],
            "remarks": self._remarks_and_secrets(history),
        }

    def _remarks_and_secrets(self, history: History) -> list[str]:
        keys = history.game.settings if history.is_over else {}
        secrets = (f"The secret {key.replace('_', ' ')} was {keys[key]}." for key in self.secret_keys if key in keys)
        return [*history.position.remarks(history.seat), *secrets]

    def board(self, history: History) -> str:
        """Write the board as `exact` does."""
        return board_text(history.position.cells(history.seat))

    def odds(self, history: History) -> Mapping[str, ExactChance] | None:
        """Return each verdict's probability if all were read now, or None if that is secret or cannot be told."""
        return {history.verdict: Fraction(1)} if history.is_over else None

    def state(self, history: History) -> State:
        """Return the quantum state, as far as the players may know it."""
        if history.hidden:
            return State(notes=("The state is not shown, because it could give away what is hidden.",))
        groups = history.groups(history.ops, qubits=len(history.qubits))
        return State(name_groups(groups, history.qubits, letters=self.marks))

    def circuit(self, history: History) -> tuple[Sequence[Op], Sequence[str]]:
        """Return the circuit so far, and the names of its wires. A gate whose name ends in "?" stands for a secret."""
        return history.ops, [f"{self.qubit_noun} {name}" for name in history.qubits]

    def explain(self, history: History) -> str:
        """Say in a sentence what the last move did."""
        assert history.last
        if history.is_undecided and history.last.entry.outcome is None:
            return f'The outcome of "{history.game.moves[history.last.entries_before]}" is still open.'
        return history.last.before.explain(history.last.entry.move, history.last.entry.outcome)

    def why_over(self, history: History) -> str | None:
        """Say in a sentence why a game that was played out has its verdict."""
        return history.position.why_over()

    def lot(self, history: History) -> Mapping[str, ExactChance]:
        """Return the chance that each verdict had, if the game ended with a draw of lots between them."""
        return {}

    def rules_help(self, position: Any) -> Sequence[str]:
        """Explain the rules of this very game, in a few short paragraphs."""
        return [self.description] if isinstance(self.description, str) else self.description

    def move_help(self, position: Any) -> str:
        """Explain in a line how moves are written."""
        kinds = {self.move_kind(move): move for move in reversed([] if position.verdict() else position.legal_moves())}
        examples = ", ".join(f'"{move}"' for move in reversed(kinds.values()))
        return f"words and numbers, as in {examples}" if examples else "none is left"

    def moves_seen(self, history: History, seat: str | None) -> tuple[str, ...]:
        """Return the moves as a side, or an onlooker, has seen them."""
        return history.game.moves

    def disguise(self, history: History) -> Game | None:
        """Return a legal game that the history's seat cannot tell from it, or None to show the seat only a `Glimpse`.

        Each hidden key gets a stand-in value, which is chosen from what the seat has seen and from nothing else. So
        whatever is worked out from the result is safe to show.
        """
        return None

    # The computer

    @cached_property
    def strategy_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.strategies, "random"]))

    def validate_strategy(self, position: Any, strategy: str) -> str | None:
        """Return the reason why the computer cannot use this strategy here, or None if it can."""
        return "it would see what is hidden" if isinstance(position, Glimpse) and strategy != "random" else None

    def chance_to_win(self, history: History, move: str) -> float:
        """Return the chance that a legal move wins the game at once, for all that the history's seat knows."""
        return sum(chance for after, chance in hints.ways_to_fall(history, move) if after.verdict == history.to_move)

    def advise(self, history: History, rng: Random) -> hints.Hint:
        """Recommend a move and say why, where no move is sure to win at once."""
        return hints.advise_with_care(history, rng)

    def computer_move(self, history: History, strategy: str, rng: Random) -> str:
        """Choose a move for the side whose turn it is."""
        if strategy in self.strategies:
            return self.strategies[strategy](history.position, rng)
        return rng.choice(history.legal_moves())

    def computer_accepts(self, position: Any, offer: str) -> bool:
        """Whether the computer agrees to one of the `offers`, made by the side whose turn it is."""
        return False

    def replays_strategies(self, position: Any) -> bool:
        """Whether the strategies are so quick and so sure to repeat themselves that a match need not store moves."""
        return False
