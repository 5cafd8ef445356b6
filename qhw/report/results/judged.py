"""What a run found, read-only, and as the JSON that `--json` prints.

The methods that draw or tabulate a result import their modules late, since those build on this one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from qhw._util.frozen import Frozen, Value
from qhw._util.text import counted, percent
from qhw.errors import InputError
from qhw.games import rules_named
from qhw.games.labels import author_of, tags_of
from qhw.games.pictures import Sheet
from qhw.planning.plan import Plan
from qhw.program.parts import Program
from qhw.report.results.certificates import Certificate
from qhw.report.results.labels import labels_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

Interval = tuple[float, float]

_MOST_BOARDS_PRINTED = 8


class Boards(Frozen[Value]):
    """The counts or chances of a game's boards: a read-only dict that a notebook shows as pictures."""

    _program: Program | None = None

    @classmethod
    def of(cls, program: Program, boards: Mapping[str, Value] | None) -> Boards[Value] | None:
        if boards is None:
            return None
        drawable = cls(boards)
        drawable._program = program
        return drawable

    def __reduce__(self) -> Any:
        return type(self), (dict(self),), vars(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        shown = repr(dict(islice(self.items(), _MOST_BOARDS_PRINTED)))
        hidden = len(self) - _MOST_BOARDS_PRINTED
        printer.text(f"{shown} and {hidden:,} more" if hidden > 0 else shown)

    def _repr_html_(self) -> str | None:
        from qhw.report.page.notebook import boards_html

        return boards_html(self._program, self) if self._program else None


class _Labels:
    """What a game's file says of it, for the results that keep their program."""

    _program: Program

    @property
    def author(self) -> str | None:
        """The game's author, if it names one."""
        return author_of(self._program.game)

    @property
    def tags(self) -> tuple[str, ...]:
        """The game's tags."""
        return tags_of(self._program.game)


@dataclass(frozen=True)
class ExactResult(_Labels):
    """A game's chances on a perfect device, worked out without running it.

    Attributes:
        name: The game's name.
        rules: The name of its rule set.
        boards: The chance of each final board, or None if there are too many to list.
        verdicts: The chance of each verdict, or None if they cannot be worked out.
        reason: Why `boards` or `verdicts` is None, if either is.
    """

    name: str
    rules: str
    boards: Mapping[str, Fraction] | None = field(repr=False)
    verdicts: Mapping[str, Fraction] | None
    reason: str | None
    _program: Program = field(repr=False)

    def to_pandas(self, per: str = "board") -> DataFrame:
        """A table of the exact chances, with a row for each "board" or "verdict"."""
        return ExactResults([self]).to_pandas(per)

    def plot(self) -> Figure:
        """The verdicts' chances as a Matplotlib figure."""
        from qhw.report.draw.plots import plot_exact

        return plot_exact(self)

    def _repr_html_(self) -> str:
        from qhw.report.page.notebook import exact_html

        return exact_html(self)

    @property
    def expected_squares(self) -> Mapping[str, Fraction] | None:
        """The mean number of squares of each colour on the final board. It needs a tic-tac-toe game, and `boards`."""
        return rules_named(self.rules).expected_squares(self.boards) if self.boards else None

    def to_json(self) -> dict[str, Any]:
        """The result as `--json` prints it, in plain dicts and lists."""
        document: dict[str, Any] = {
            "name": self.name,
            "rules": self.rules,
            "boards": _texts(self.boards),
            "verdicts": _texts(self.verdicts),
            **labels_json(self),
        }
        if squares := self.expected_squares:
            document["expected_squares"] = _texts(squares)
        if self.reason:
            document["reason"] = self.reason
        return document


class ExactResults(list[ExactResult]):
    """A list with an `ExactResult` for each game."""

    def to_pandas(self, per: str = "verdict") -> DataFrame:
        """A table of the exact chances, with a row for each "verdict" or "board" of each game."""
        from qhw.report.results.tidy import exact_frame

        return exact_frame(self, per=per)

    def __repr__(self) -> str:
        if len(self) <= 3:
            return super().__repr__()
        return f"[{self[0]!r}, and {len(self) - 1:,} more]"

    def _repr_html_(self) -> str:
        from qhw.report.page.notebook import exact_batch_html

        return exact_batch_html(self)


@dataclass(frozen=True)
class Counts:
    """How many shots gave each board (None if there are too many to list) and each verdict."""

    boards: Mapping[str, int] | None
    verdicts: Mapping[str, int]


@dataclass(frozen=True)
class Chance:
    """An estimated chance, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Mitigated:
    """A game's outcomes with its readout errors undone.

    `source` says where those errors came from: "measured" in the same job, "published" in the calibration, or "none"
    for a simulator that has none. `boards` are chances, and are None if there are too many to list.
    """

    source: str
    boards: Mapping[str, float] | None = field(repr=False)
    verdicts: Mapping[str, Chance]

    def to_json(self) -> dict[str, Any]:
        boards = (
            None if self.boards is None else {board: float(f"{chance:.9g}") for board, chance in self.boards.items()}
        )
        verdicts = {name: {key: round(x, 6) for key, x in vars(each).items()} for name, each in self.verdicts.items()}
        return {"source": self.source, "boards": boards, "verdicts": verdicts}


@dataclass(frozen=True)
class GameResult(_Labels):
    """What one game's shots showed. The counts in `boards` and in `verdicts` each add up to `kept`.

    Attributes:
        name: The game's name.
        rules: The name of its rule set.
        source: Where the game was read from.
        state: "done", "predicted", or the state of a job whose shots are not in yet.
        shots: The number of shots, over all the repeats that are complete.
        checks: The number of parity checks on a shot. With none, no error can be detected.
        steered: The number of random recorded outcomes that were steered to match the record.
        impossible: The shots that fail a check, which a perfect device never gives.
        kept: The shots that match the recorded outcomes, impossible ones included.
        boards: The kept shots by final board, commonest first, or None if there are too many boards to list.
        verdicts: The kept shots by verdict.
        filtered: The `boards` and `verdicts` of the kept shots that are not impossible.
        intervals: The 95% interval of each verdict's share of `kept`, and of the share of `shots` that are
            "impossible".
        ideal: Each verdict's chance on a perfect device. It is empty if the chances are unknown.
        ideal_is_sampled: Whether `ideal` was estimated from noiseless shots, for want of an exact answer.
        computed: Whether nothing in the game was uncertain, so that nothing was measured.
        notes: Sentences on how to read the result.
        warnings: Sentences on what went wrong, such as a qubit that looks stuck.
        ideal_shots: The number of noiseless shots behind a sampled `ideal`, or None if it is exact.
        mitigated: The `boards` and `verdicts` as chances with the readout errors undone, if that was asked for.
    """

    name: str
    rules: str
    source: str
    state: str
    shots: int
    checks: int
    steered: int
    impossible: int
    kept: int
    boards: Mapping[str, int] | None = field(repr=False)
    verdicts: Mapping[str, int]
    filtered: Counts = field(repr=False)
    intervals: Mapping[str, Interval] = field(repr=False)
    ideal: Mapping[str, Fraction] = field(repr=False)
    ideal_is_sampled: bool = field(repr=False)
    computed: bool = field(repr=False)
    notes: Sequence[str] = field(repr=False)
    warnings: Sequence[str] = field(repr=False)
    _sheets: Sequence[Sheet] = field(repr=False)
    _program: Program = field(repr=False)
    ideal_shots: int | None = field(default=None, repr=False)
    mitigated: Mitigated | None = field(default=None, repr=False)
    _origin: str = field(default="", repr=False, compare=False)  # where its shots came from, for a picture of it alone

    @property
    def impossible_share(self) -> Chance | None:
        """The share of the shots that are impossible, or None if the game has no check or no shots."""
        if not self.checks or not self.shots:
            return None
        return Chance(self.impossible / self.shots, *self.intervals["impossible"])

    @property
    def verdict_shares(self) -> dict[str, Chance]:
        """Each verdict's share of the kept shots. A computed game's intervals have no width."""
        shares = {}
        for verdict, interval in self.intervals.items():
            if verdict != "impossible" and self.kept:
                share = self.verdicts.get(verdict, 0) / self.kept
                shares[verdict] = Chance(share, share, share) if self.computed else Chance(share, *interval)
        return shares

    def to_pandas(self) -> DataFrame:
        """A table with a row for each board. The run's own `to_pandas` adds the settings and the circuit."""
        from qhw.report.results.tidy import boards_frame

        return boards_frame(self)

    def plot(self) -> Figure:
        """The verdicts with their 95% intervals, beside the ideal, as a Matplotlib figure."""
        from qhw.report.draw.plots import plot_game

        return plot_game(self, self._origin)

    def _repr_html_(self) -> str:
        from qhw.report.page.notebook import game_html

        return game_html(self, origin=self._origin)

    def ideal_chance(self, verdict: str) -> float | None:
        """The chance of `verdict` on a perfect device, or None if it is unknown."""
        return float(self.ideal.get(verdict, 0)) if self.ideal else None

    def to_json(self) -> dict[str, Any]:
        """The result as `--json` prints it, in plain dicts and lists."""
        ideal: dict[str, Any] = {"verdicts": _texts(self.ideal), "sampled": self.ideal_is_sampled}
        if self.ideal_is_sampled:
            ideal |= {"shots": self.ideal_shots, "known": bool(self.ideal)}
        plain = "name", "rules", "source", "state", "shots", "checks", "steered", "impossible", "kept", "computed"
        return {key: getattr(self, key) for key in plain} | {
            "boards": _plain(self.boards),
            "verdicts": _plain(self.verdicts),
            "filtered": {"boards": _plain(self.filtered.boards), "verdicts": _plain(self.filtered.verdicts)},
            "intervals": {name: [round(end, 6) for end in ends] for name, ends in self.intervals.items()},
            "ideal": ideal,
            "mitigated": self.mitigated.to_json() if self.mitigated else None,
            "tables": {sheet.name: sheet.rows for sheet in self._sheets},
            "notes": list(self.notes),
            "warnings": list(self.warnings),
            **labels_json(self),
        }


class GameResults(tuple[Any, ...]):
    """A run's games: a tuple that prints briefly however many they are."""

    def __repr__(self) -> str:
        if len(self) <= 3:
            return super().__repr__()
        return f"({self[0]!r}, and {len(self) - 1:,} more)"


Game = TypeVar("Game", GameResult, Certificate, default=GameResult)


@dataclass(frozen=True)
class RunResult(Generic[Game]):
    """A run, with the result of each of its games.

    Attributes:
        run: The run's id, which `show`, `collect` and `compare` take.
        backend: The name of the device or simulator.
        origin: "hardware", "simulated", "imported", or "predicted" for a simulation of the run's circuits.
        history: How recorded outcomes were treated: "steer", "postselect" or "ignore".
        state: "done" once all the shots are in; until then, how far the run has got.
        seed: The seed of the run's randomness.
        label: The label that the run was given, if any.
        simulator: The simulators that drew the shots, joined by " and ", or None if none did.
        repeats: How many times each game was run, in separate jobs.
        qpu_seconds: The QPU time charged so far, or None if a job has run and the provider gives no figure for it.
        notes: Sentences about the run as a whole.
        games: A `GameResult` for each game, in the order given. For a run of `certify`, a `Certificate`.
        bill: How sure `qpu_seconds` is: "exact", "pending", "approximate" or "missing".
        purpose: "play", "certify" for a run that tested its games' states, or "bank" for one that has no games.
    """

    run: str
    backend: str
    origin: str
    history: str
    state: str
    seed: int
    label: str | None
    simulator: str | None
    repeats: int
    qpu_seconds: float | None
    notes: Sequence[str] = field(repr=False)
    games: Sequence[Game]
    bill: str = field(default="exact", repr=False)
    purpose: str = field(default="play", repr=False)
    _plan: Plan | None = field(default=None, repr=False, compare=False)

    def to_pandas(self, per: str = "game") -> DataFrame:
        """A tidy table with the columns of `export`: the figures, the settings and the size of each circuit.

        A row is a "game", "board", "shot" or "repeat"; or for a run of `certify`, a "game", "state" or "shot".
        Shots and repeats are read from the store.
        """
        from qhw.report.results.tidy import run_frame

        if self._plan is None:
            raise InputError(f'this result does not hold its run\'s settings; use qhw.show("{self.run}").to_pandas()')
        return run_frame(self._plan, self, per=per)

    def plot(self) -> Figure:
        """A Matplotlib figure with error bars: of one game's verdicts or states, or of each game of a batch."""
        from qhw.report.draw.plots import plot_run

        return plot_run(self)

    def __repr__(self) -> str:
        origin = self.origin if self.origin == "imported" else f"{self.origin} ({self.backend})"
        words = [counted(len(self.games), "game"), origin, self.state]
        checked = [game for game in self.games if isinstance(game, GameResult) and game.impossible_share]
        if checked:
            share = sum(game.impossible for game in checked) / sum(game.shots for game in checked)
            words.append(f"{percent(share)} of the checked shots impossible")
        if self.purpose == "certify":
            passed = [game for game in self.games if isinstance(game, Certificate) and game.certified]
            words.append(f"{len(passed):,} certified")
        return f"<RunResult {self.run}: {', '.join(words)}>"

    def _repr_html_(self) -> str:
        from qhw.report.page.notebook import run_html

        return run_html(self)

    def to_json(self) -> dict[str, Any]:
        """The result as `--json` prints it, in plain dicts and lists."""
        public = {name: value for name, value in vars(self).items() if name != "_plan"}
        return {"format": 1, **public, "notes": list(self.notes), "games": [game.to_json() for game in self.games]}


def _plain(counts: Mapping[str, int] | None) -> dict[str, int] | None:
    return None if counts is None else dict(counts)


def _texts(chances: Mapping[str, Fraction] | None) -> dict[str, str] | None:
    return None if chances is None else {name: str(chance) for name, chance in chances.items()}
