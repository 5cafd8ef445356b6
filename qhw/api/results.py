"""The public results. `qhw.report.results` has their data, and here they gain their tables, plots and HTML.

Matplotlib and the templates are imported on first use, so that a plain run does not wait for them.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from qhw._util.frozen import Frozen, Value
from qhw._util.text import counted, percent
from qhw.errors import InputError
from qhw.program.parts import Program
from qhw.report.results.certificates import CertifiedGame
from qhw.report.results.export import exact_frame, game_frame, run_frame
from qhw.report.results.judged import Counts, ExactGame, JudgedGame, JudgedRun, pooled_impossible
from qhw.report.results.probes import JudgedProbe
from qhw.report.text import games as text
from qhw.report.text.blocks import Block, Heading, Paragraph, faint, plain
from qhw.report.text.certificates import assumptions, certificate_blocks, states_table
from qhw.report.text.phrases import run_title
from qhw.report.text.probes import chip_map

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

ALL_ROWS = "to_pandas() has every row."
_MOST_BOARDS_PRINTED = 8


def html_of(blocks: Iterable[Block], **layout: Any) -> str:
    from qhw.report.page.notebook import notebook_html

    return notebook_html(blocks, **layout)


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
        if not self._program or not self:
            return None
        return html_of([Heading(self._program.game.name), text.boards_gallery(self._program, self)])


class ExactResult(ExactGame):
    __doc__ = ExactGame.__doc__

    def to_pandas(self, per: str = "board") -> DataFrame:
        """A table of the exact chances, with a row for each "board" or "verdict"."""
        return exact_frame([self], per=per)

    def plot(self) -> Figure:
        """The verdicts' chances as a Matplotlib figure."""
        from qhw.report.draw.plots import plot_exact

        return plot_exact(self)

    def _repr_html_(self) -> str:
        return html_of(text.exact_blocks(self))


class ExactResults(list[ExactResult]):
    """A list with an `ExactResult` for each game."""

    def to_pandas(self, per: str = "verdict") -> DataFrame:
        """A table of the exact chances, with a row for each "verdict" or "board" of each game."""
        return exact_frame(self, per=per)

    def __repr__(self) -> str:
        return super().__repr__() if len(self) <= 3 else f"[{self[0]!r}, and {len(self) - 1:,} more]"

    def _repr_html_(self) -> str:
        if 0 < len(self) <= 2:
            return html_of(block for game in self for block in text.exact_blocks(game))
        heading = Heading(counted(len(self), "game"), "on a perfect device")
        return html_of([heading, text.exact_table(self), Paragraph(ALL_ROWS, "faint")])


@dataclass(frozen=True)
class _FromRun:
    """What a game must know of its run, to be shown alone."""

    _source: str = field(default="", repr=False, compare=False, kw_only=True)  # where its shots came from, in words
    _origin: str = field(default="", repr=False, compare=False, kw_only=True)


@dataclass(frozen=True)
class GameResult(_FromRun, JudgedGame):
    __doc__ = JudgedGame.__doc__

    def to_pandas(self) -> DataFrame:
        """A table with a row for each board. The run's own `to_pandas` adds the settings and the circuit."""
        return game_frame(self)

    def plot(self) -> Figure:
        """The verdicts with their 95% intervals, beside the ideal, as a Matplotlib figure."""
        from qhw.report.draw.plots import plot_game

        return plot_game(self, self._source)

    def _repr_html_(self) -> str:
        blocks = text.game_blocks(self, history="", origin=self._origin)
        return html_of([*blocks, *plain(text.warning_lines([self])), *faint([self._source])])


@dataclass(frozen=True)
class Certificate(_FromRun, CertifiedGame):
    __doc__ = CertifiedGame.__doc__

    def to_pandas(self) -> DataFrame:
        """A table with a row for each state."""
        return game_frame(self)

    def plot(self) -> Figure:
        """Each state's fidelity bound with its confidence limit, as a Matplotlib figure."""
        from qhw.report.draw.plots import plot_certificate

        return plot_certificate(self, self._source)

    def _repr_html_(self) -> str:
        blocks = [*certificate_blocks(self), *([states_table(self)] if self.states else [])]
        return html_of([*blocks, *plain(text.warning_lines([self])), *faint([*assumptions([self]), self._source])])


class GameResults(tuple[Any, ...]):
    """A run's games: a tuple that prints briefly however many they are."""

    def __repr__(self) -> str:
        return super().__repr__() if len(self) <= 3 else f"({self[0]!r}, and {len(self) - 1:,} more)"


Played = TypeVar("Played", bound=GameResult | Certificate, default=GameResult)


class RunResult(JudgedRun[Played], Generic[Played]):
    __doc__ = JudgedRun.__doc__

    def to_pandas(self, per: str = "game") -> DataFrame:
        """A tidy table with the columns of `export`: the figures, the settings and the size of each circuit.

        A row is a "game", "board", "shot" or "repeat"; or for a run of `certify`, a "game", "state" or "shot".
        Shots and repeats are read from the store.
        """
        if self._plan is None:
            raise InputError(f'this result does not hold its run\'s settings; use qhw.show("{self.run}").to_pandas()')
        return run_frame(self._plan, self, per=per)

    def plot(self) -> Figure:
        """A Matplotlib figure with error bars: of one game's verdicts or states, or of each game of a batch."""
        from qhw.report.draw.plots import plot_run

        return plot_run(self, run_title(self))

    def __repr__(self) -> str:
        origin = self.origin if self.origin == "imported" else f"{self.origin} ({self.backend})"
        words = [counted(len(self.games), "game"), origin, self.state]
        share, checked = pooled_impossible(game for game in self.games if isinstance(game, GameResult))
        if checked:
            words.append(f"{percent(share)} of the checked shots impossible")
        if self.purpose == "certify":
            passed = [game for game in self.games if isinstance(game, Certificate) and game.certified]
            words.append(f"{len(passed):,} certified")
        return f"<RunResult {self.run}: {', '.join(words)}>"

    def _repr_html_(self) -> str:
        state = [] if self.state == "done" else [f"This run is {self.state}."]
        return html_of([*text.run_blocks(self, for_more=ALL_ROWS), *plain([*state, *text.warning_lines(self.games)])])


class ProbeResult(JudgedProbe, RunResult[Any]):
    __doc__ = JudgedProbe.__doc__

    def plot(self) -> Figure:
        """The map of the chip, as a Matplotlib figure."""
        from qhw.report.draw.diagrams import probe_drawing

        return probe_drawing(chip_map(self)).captioned(run_title(self)).to_figure()

    def __repr__(self) -> str:
        failed = [name for name, passed in self.checks.items() if passed is False]
        found = f"failed checks {failed}, suspects {list(self.suspects)}"
        return f"<ProbeResult {self.run}: {self.origin} ({self.backend}), {self.state}, {found}>"


def public_exact(game: ExactGame) -> ExactResult:
    return ExactResult(**vars(replace(game, boards=Boards.of(game._program, game.boards))))


def public_run(run: JudgedRun[Any]) -> RunResult[Any]:
    if isinstance(run, JudgedProbe):
        return ProbeResult(**vars(run))
    source = run_title(run)

    def public(game: JudgedGame | CertifiedGame) -> GameResult | Certificate:
        if isinstance(game, CertifiedGame):
            return Certificate(**vars(game), _source=source, _origin=run.origin)
        filtered = Counts(Boards.of(game._program, game.filtered.boards), game.filtered.verdicts)
        game = replace(game, boards=Boards.of(game._program, game.boards), filtered=filtered)
        return GameResult(**vars(game), _source=source, _origin=run.origin)

    return RunResult(**vars(replace(run, games=GameResults(map(public, run.games)))))
